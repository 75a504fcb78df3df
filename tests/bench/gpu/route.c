/* `auto` after calibration against the faster forced side, over a sweep of ops and shapes. */
#include "base/parallel.h"
#include "tests/bench/step.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef enum sweep_op { SOLVE, SYEVD, FIT } sweep_op;
enum { AUTO, CPU, GPU, SIDES };

typedef struct trial {
    bench_row *row;
    sweep_op op;
    gamnum_view a, b, vectors, column;
    gamnum_fit *fit[SIDES];
    double last_seconds[SIDES];
} trial;

static void run_side(trial *t, int side) {
    static const char *const devices[] = {"auto", "cpu", "gpu"};
    gamnum_context *context = t->row->context;
    const gamnum_view none = gamnum_none();
    const double start = gn_seconds();
    bench_require(t->row, gamnum_set_option(context, "device", devices[side]));
    if (t->op == SOLVE) {
        bench_require(t->row, gamnum_chol_solve(context, t->a, t->b, t->column, none, none));
    } else if (t->op == SYEVD) {
        bench_require(t->row, gamnum_syevd(context, t->a, t->column, t->vectors, none));
    } else {
        const gamnum_model model = {
            .size = sizeof model, .family = GAMNUM_FAMILY_BINOMIAL, .y = t->b};
        gamnum_design *design = NULL;
        gamnum_fit_free(t->fit[side]);
        bench_require(t->row, gamnum_design_create(context, t->a, &design));
        bench_require(t->row, gamnum_pirls(design, &model, &t->fit[side]));
        gamnum_design_free(design);
    }
    t->last_seconds[side] = gn_seconds() - start;
}

/* A short call is slowed by what the other side left in the caches, and by OpenBLAS's threads,
 * which spin for 2^28 cycles after a long one. */
static void settle(trial *t, int side) {
    if (t->last_seconds[side] > 0.02) {
        return;
    }
    if (t->last_seconds[CPU] > 0.003) {
        nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    }
    run_side(t, side);
}

static void run_auto(void *t) { run_side(t, AUTO); }
static void run_cpu(void *t) { run_side(t, CPU); }
static void run_gpu(void *t) { run_side(t, GPU); }
static void settle_auto(void *t) { settle(t, AUTO); }
static void settle_cpu(void *t) { settle(t, CPU); }
static void settle_gpu(void *t) { settle(t, GPU); }

static double error_of(const trial *t) {
    if (t->op != FIT) {
        return t->op == SOLVE ? solve_error(t->a, t->b, t->column)
                              : eigen_error(t->a, t->column, t->vectors);
    }
    return relative_gap(gamnum_vector(t->fit[AUTO]->eta, t->a.rows),
                        gamnum_vector(t->fit[CPU]->eta, t->a.rows)) /
           1e-6;
}

static int64_t gpu_calls(const gamnum_context *context) {
    return gamnum_call_count(context, "chol_solve", GAMNUM_GPU) +
           gamnum_call_count(context, "syevd", GAMNUM_GPU);
}

/* `length` is the items of a batch, or the rows of a fit. */
static void try_shape(bench_row *worst, sweep_op op, int64_t length, int64_t n) {
    static const char *const names[] = {"chol_solve", "syevd", "fit"};
    bench_row row = {.context = worst->context, .type = GAMNUM_F64, .size = {length, n}};
    trial t = {.row = &row, .op = op};
    if (op == FIT) {
        step_problem problem = make_step_problem(&row);
        t.a = problem.x;
        t.b = problem.y;
    } else {
        t.a = bench_batch(GAMNUM_F64, n, n, length);
        t.b = bench_batch(GAMNUM_F64, n, 1, length);
        t.column = bench_batch(GAMNUM_F64, n, 1, length);
        t.vectors = op == SYEVD ? bench_batch(GAMNUM_F64, n, n, length) : gamnum_none();
        random_spd(t.a, 1);
        random_fill(t.b, 2);
    }
    const int64_t before = gpu_calls(row.context);
    run_auto(&t);
    const bool chose_gpu = gpu_calls(row.context) > before;
    const bench_side sides[] = {{"auto", run_auto, settle_auto},
                                {"cpu", run_cpu, settle_cpu},
                                {"gpu", run_gpu, settle_gpu},
                                {0}};
    bench_compare(&row, sides, &t);
    worst->error = fmax(worst->error, error_of(&t));
    printf("# %s %ldx%ld: auto (%s) %.4g ms, %s %.4g ms, ratio %.2f\n", names[op], (long)length,
           (long)n, chose_gpu ? "gpu" : "cpu", row.ms, row.peer, row.peer_ms, row.peer_ms / row.ms);
    if (worst->ms == 0 || row.peer_ms / row.ms < worst->peer_ms / worst->ms) {
        worst->ms = row.ms;
        worst->peer_ms = row.peer_ms;
        worst->peer = row.peer;
    }
    for (int side = 0; side < SIDES; side++) {
        gamnum_fit_free(t.fit[side]);
    }
    bench_release();
}

/* In a folder of its own, so that the user's calibration is left as it is. */
static void calibrate(const bench_row *row) {
    char folder[] = "/tmp/gamnum-route-XXXXXX";
    bench_require(row, mkdtemp(folder) && setenv("XDG_CONFIG_HOME", folder, 1) == 0
                           ? GAMNUM_OK
                           : GAMNUM_IO_ERROR);
    const double start = gn_seconds();
    bench_require(row, gamnum_calibrate(row->context));
    printf("# calibrated in %.1f s, into %s\n", gn_seconds() - start, folder);
}

static void run_route(bench_row *row) {
    calibrate(row);
    row->error = 0;
    for (int64_t p = 64; p <= 4096; p *= 2) {
        try_shape(row, SOLVE, 1, p);
        try_shape(row, SYEVD, 1, p);
    }
    for (int64_t n = 8; n <= 512; n *= 4) {
        try_shape(row, SOLVE, gn_ceil_div(1 << 20, 8 * n * n), n);
        try_shape(row, SOLVE, (256 << 20) / (8 * n * n), n);
    }
    for (int64_t rows = 1000; rows <= 1000000; rows *= 10) {
        try_shape(row, FIT, rows, 20);
        try_shape(row, FIT, rows, 200);
    }
}

const bench_suite bench_route = {"route", run_route, 0, "f64:worst"};
