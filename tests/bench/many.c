/* Fits of many responses, against a script that times itself: negative binomial ones against R on
 * the CPU, and Poisson ones against PyTorch on the GPU. */
#include "base/parallel.h"
#include "tests/bench/bench.h"

#include <math.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef BENCH_SOURCES
#define BENCH_SOURCES "tests/bench"
#endif

enum { MOST_ROUNDS = 25 };

static const double theta = 2;
static const double ridge = 1;

typedef struct contest {
    gamnum_family family;
    double (*draw)(double mu, uint64_t index);
    const char *peer;
    char *interpreter, *script;
    bool peer_repeats; /* it is slow to start, so one run gives its median */
} contest;

typedef struct problem {
    const bench_row *row;
    const contest *contest;
    gamnum_view x, y, peer_beta;
} problem;

/* With theta = 2, a negative binomial count is the sum of two geometric ones. */
static double draw_negbin(double mu, uint64_t index) {
    double log_odds = -log1p(theta / mu);
    return floor(log((1 + random_at(3, index)) / 2) / log_odds) +
           floor(log((1 + random_at(4, index)) / 2) / log_odds);
}

static double draw_poisson(double mu, uint64_t index) {
    double chance = exp(-mu);
    double left = (1 + random_at(3, index)) / 2 - chance;
    int count = 0;
    while (left > 0 && chance > 0) {
        chance *= mu / ++count;
        left -= chance;
    }
    return count;
}

static problem make_problem(const bench_row *row, const contest *rules) {
    int64_t count = row->size[0];
    int64_t n = row->size[1];
    int64_t p = row->size[2];
    problem made = {row, rules, bench_batch(GAMNUM_F64, n, p, 1),
                    bench_batch(GAMNUM_F64, n, count, 1), bench_batch(GAMNUM_F64, p, count, 1)};
    random_fill(made.x, 1);
    random_fill(made.peer_beta, 2);
    for (int64_t i = 0; i < n; i++) {
        set_element(made.x, i, 0, 0, 1);
    }
    gn_gemm(1.5 / sqrt((double)p), made.x, GN_AS_IS, made.peer_beta, GN_AS_IS, 0, made.y);
    double *y = made.y.data;
    for (int64_t i = 0; i < n * count; i++) {
        y[i] = rules->draw(exp(2 + y[i]), (uint64_t)i);
    }
    return made;
}

static void insist(bool done, const char *what) {
    if (!done) {
        (void)fprintf(stderr, "many fits: could not %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static bool put(gamnum_view view, FILE *file) {
    return fwrite(view.data, (size_t)gn_bytes(view), 1, file) == 1;
}

static double peer_ms(const problem *p) {
    char path[] = "many-fits-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "wb");
    const double header[] = {(double)p->x.rows, (double)p->x.cols, (double)p->y.cols, theta, ridge};
    insist(file && put(gamnum_vector(header, 5), file) && put(p->x, file) && put(p->y, file) &&
               fclose(file) == 0,
           "write the problem to the current folder");
    char *arguments[] = {p->contest->interpreter, p->contest->script, path, NULL};
    pid_t child = 0;
    int status = 1;
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    if (posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) == 0) {
        waitpid(child, &status, 0);
    }
    file = fopen(path, "rb");
    unlink(path);
    double ms = 0;
    insist(status == 0 && file && fread(&ms, sizeof ms, 1, file) == 1 &&
               fread(p->peer_beta.data, (size_t)gn_bytes(p->peer_beta), 1, file) == 1 &&
               fclose(file) == 0,
           "run the peer's script");
    return ms;
}

static double our_ms(const problem *p, const gamnum_model *model, gamnum_fits **fits) {
    gamnum_fits_free(*fits);
    gamnum_design *design = NULL;
    double start = gn_seconds();
    bench_require(p->row, gamnum_design_create(p->row->context, p->x, &design));
    bench_require(p->row, gamnum_pirls_many(design, model, fits));
    gamnum_design_free(design);
    return 1e3 * (gn_seconds() - start);
}

static double worst_eta_gap(const problem *p, const gamnum_fits *fits) {
    gamnum_view ours = bench_batch(GAMNUM_F64, p->x.rows, 1, 1);
    gamnum_view peers = bench_batch(GAMNUM_F64, p->x.rows, 1, 1);
    double worst = 0;
    for (int64_t k = 0; k < fits->count; k++) {
        gn_gemv(1, p->x, GN_AS_IS, gamnum_vector(fits->beta + k * fits->p, fits->p), 0, ours);
        gn_gemv(1, p->x, GN_AS_IS, gn_block(p->peer_beta, 0, k, fits->p, 1), 0, peers);
        worst = fmax(worst, relative_gap(ours, peers));
    }
    return worst;
}

static void run_contest(bench_row *row, const contest *rules) {
    problem p = make_problem(row, rules);
    gamnum_penalty penalty = {dense_identity(p.x.cols, p.x.cols), 0, ridge};
    bench_defer(free, penalty.s.data);
    const gamnum_model model = {.size = sizeof model,
                                .family = rules->family,
                                .theta = rules->family == GAMNUM_FAMILY_NEGBIN ? theta : 0,
                                .y = p.y,
                                .penalties = &penalty,
                                .penalty_count = 1};
    gamnum_fits *fits = NULL;
    double repeated_ms = rules->peer_repeats ? peer_ms(&p) : 0;
    our_ms(&p, &model, &fits);
    double ms[2][MOST_ROUNDS];
    int rounds = 0;
    for (double start = gn_seconds(); rounds < MOST_ROUNDS && bench_goes_on(rounds, start);
         rounds++) {
        ms[1][rounds] = rules->peer_repeats ? repeated_ms : peer_ms(&p);
        ms[0][rounds] = our_ms(&p, &model, &fits);
    }
    row->ms = bench_median(ms[0], rounds);
    row->peer_ms = bench_median(ms[1], rounds);
    row->peer = rules->peer;
    row->error = worst_eta_gap(&p, fits) / 1e-6;
    gamnum_fits_free(fits);
}

static void run_on_cpu(bench_row *row) {
    run_contest(row, &(contest){GAMNUM_FAMILY_NEGBIN, draw_negbin, "R loop", "Rscript",
                                BENCH_SOURCES "/many_peer.R", false});
}

static void run_on_gpu(bench_row *row) {
    run_contest(row, &(contest){GAMNUM_FAMILY_POISSON, draw_poisson, "PyTorch", "python3",
                                BENCH_SOURCES "/many_peer.py", true});
}

const bench_suite bench_cpu_many = {"cpu-many", run_on_cpu, 3, "f64:2000x500x20"};
const bench_suite bench_gpu_many = {"gpu-many", run_on_gpu, 3,
                                    "f64:16384x500x20 f64:16384x2000x32 f64:4096x5000x64"};
