#include "tests/bench/step.h"

#include "base/parallel.h"

#include <math.h>

enum { ITERATIONS = 12, MOST_FITS = 40, MOST_PEERS = 4 };

step_problem make_step_problem(const bench_row *row) {
    int64_t n = row->size[0];
    int64_t p = row->size[1];
    step_problem made = {bench_batch(GAMNUM_F64, n, p, 1), bench_batch(GAMNUM_F64, n, 1, 1), 1};
    gamnum_view truth = bench_batch(GAMNUM_F64, p, 1, 1);
    random_fill(made.x, 1);
    random_fill(truth, 2);
    gn_gemv(6 / sqrt((double)p), made.x, GN_AS_IS, truth, 0, made.y);
    double *y = made.y.data;
    for (int64_t i = 0; i < n; i++) {
        y[i] = random_at(3, (uint64_t)i) < tanh(y[i] / 2);
    }
    return made;
}

typedef struct stopwatch {
    const step_peer *peers;
    const gamnum_context *context;
    double resumed;
    int64_t factors; /* so far */
    int samples;
    bool factored; /* in the last iteration, whose sample has yet to be kept */
    double ms[1 + MOST_PEERS][MOST_FITS * ITERATIONS];
} stopwatch;

static int64_t count_factors(const gamnum_context *context) {
    return gamnum_call_count(context, "scale_hessian", GAMNUM_CPU) +
           gamnum_call_count(context, "scale_hessian", GAMNUM_GPU);
}

/* A fit may keep its last X'WX, and those iterations would flatter it. So one counts only if it
 * factors, and the next does too, which shows that its pass formed X'WX. */
static int between_iterations(const gamnum_progress *progress, void *data) {
    stopwatch *watch = data;
    double ms = 1e3 * (gn_seconds() - watch->resumed);
    bool factored = progress->iteration > 1 && count_factors(watch->context) > watch->factors;
    watch->samples += watch->factored && factored;
    watch->factored = factored;
    watch->factors = count_factors(watch->context);
    watch->ms[0][watch->samples] = ms;
    for (int peer = 0; watch->peers[peer].name; peer++) {
        double start = gn_seconds();
        watch->peers[peer].iterate(watch->peers[peer].data);
        watch->ms[1 + peer][watch->samples] = 1e3 * (gn_seconds() - start);
    }
    watch->resumed = gn_seconds();
    return 0;
}

/* Both sides have converged by now. */
static double error_against(const step_problem *problem, const step_peer *peer, const double *eta) {
    gamnum_view beta = bench_batch(GAMNUM_F64, problem->x.cols, 1, 1);
    gamnum_view expected = bench_batch(GAMNUM_F64, problem->x.rows, 1, 1);
    peer->fetch(peer->data, beta.data);
    gn_gemv(1, problem->x, GN_AS_IS, beta, 0, expected);
    return relative_gap(gamnum_vector(eta, expected.rows), expected) / 1e-6;
}

static gamnum_model model_of(const step_problem *problem, gamnum_penalty *ridge, stopwatch *watch) {
    int64_t p = problem->x.cols;
    *ridge = (gamnum_penalty){bench_batch(GAMNUM_F64, p, p, 1), 0, problem->ridge};
    for (int64_t j = 0; j < p; j++) {
        set_element(ridge->s, j, j, 0, 1);
    }
    return (gamnum_model){.size = sizeof(gamnum_model),
                          .family = GAMNUM_FAMILY_BINOMIAL,
                          .y = problem->y,
                          .start = bench_batch(GAMNUM_F64, p, 1, 1),
                          .penalties = ridge,
                          .penalty_count = 1,
                          .max_iterations = ITERATIONS,
                          .progress = between_iterations,
                          .progress_data = watch};
}

void compare_steps(bench_row *row, const step_problem *problem, const step_peer *peers) {
    stopwatch watch = {.peers = peers, .context = row->context};
    gamnum_penalty ridge;
    gamnum_model model = model_of(problem, &ridge, &watch);
    gamnum_design *design = NULL;
    gamnum_fit *fit = NULL;
    bench_require(row, gamnum_design_create(row->context, problem->x, &design));
    double start = 0;
    for (int fits = 0; fits < MOST_FITS && (fits < 2 || bench_goes_on(watch.samples, start));
         fits++) {
        for (const step_peer *peer = peers; peer->name; peer++) {
            peer->restart(peer->data);
        }
        gamnum_fit_free(fit);
        gamnum_status status = gamnum_pirls(design, &model, &fit);
        bench_require(row, fit ? GAMNUM_OK : status);
        if (fits == 0) { /* the warm-up */
            watch.samples = 0;
            start = gn_seconds();
        }
    }
    bench_require(row, watch.samples > 0 ? GAMNUM_OK : GAMNUM_INVALID_ARGUMENT);
    row->ms = bench_median(watch.ms[0], watch.samples);
    row->peer_ms = INFINITY;
    for (int peer = 0; peers[peer].name; peer++) {
        double ms = bench_median(watch.ms[1 + peer], watch.samples);
        if (ms < row->peer_ms) {
            row->peer_ms = ms;
            row->peer = peers[peer].name;
            row->error = error_against(problem, &peers[peer], fit->eta);
        }
    }
    gamnum_fit_free(fit);
    gamnum_design_free(design);
}
