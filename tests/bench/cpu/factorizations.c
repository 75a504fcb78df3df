/* Batched calls against a loop over LAPACKE. Both sides work in place. */
#include "base/elements.h"
#include "tests/bench/bench.h"

#include <lapacke.h>

typedef struct problem {
    bench_row *row;
    int n;
    gamnum_view a, b;         /* never written */
    gamnum_view our_a, our_b; /* the column becomes x, tau or the eigenvalues */
    gamnum_view outcomes;
    gamnum_view peer_a, peer_b, peer_work;
    int *peer_integers, peer_integer_count;
} problem;

static problem make_problem(bench_row *row, void (*fill)(gamnum_view view, uint64_t seed)) {
    int64_t count = row->size[0];
    int64_t n = row->size[1];
    problem made = {.row = row, .n = (int)n, .peer_integer_count = 3 + 5 * (int)n};
    gamnum_view *squares[] = {&made.a, &made.our_a, &made.peer_a};
    gamnum_view *columns[] = {&made.b, &made.our_b, &made.peer_b};
    for (int index = 0; index < 3; index++) {
        *squares[index] = bench_batch(row->type, n, n, count);
        *columns[index] = bench_batch(row->type, n, 1, count);
    }
    made.outcomes = bench_batch(GAMNUM_OUTCOME, 1, 1, count);
    made.peer_work = bench_batch(row->type, (64 + 2 * n) * n, 1, 1);
    made.peer_integers = bench_batch(GAMNUM_F32, made.peer_integer_count, 1, 1).data;
    fill(made.a, 1);
    random_fill(made.b, 2);
    return made;
}

static void restore_ours(void *data) {
    const problem *p = data;
    gn_copy(p->a, p->our_a, GN_ALL);
    gn_copy(p->b, p->our_b, GN_ALL);
}

static void restore_peers(void *data) {
    const problem *p = data;
    gn_copy(p->a, p->peer_a, GN_ALL);
    gn_copy(p->b, p->peer_b, GN_ALL);
}

#define PEER_LOOP(p, routine, ...)                                                                 \
    for (int64_t item = 0; item < (p)->a.count; item++) {                                          \
        int info = (p)->a.type == GAMNUM_F32                                                       \
                       ? LAPACKE_s##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__)                  \
                       : LAPACKE_d##routine##_work(LAPACK_COL_MAJOR, __VA_ARGS__);                 \
        if (info != 0) {                                                                           \
            bench_require((p)->row, GAMNUM_INVALID_ARGUMENT);                                      \
        }                                                                                          \
    }
#define ITEM(view) gn_at(view, 0, 0, item)

static void our_cholesky(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_cholesky_lower(p->row->context, p->our_a, p->our_a, p->outcomes));
}

static void peer_cholesky(void *data) {
    const problem *p = data;
    PEER_LOOP(p, potrf, 'L', p->n, ITEM(p->peer_a), p->n);
}

static void our_solve(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_chol_solve(p->row->context, p->our_a, p->our_b, p->our_b,
                                            gamnum_none(), p->outcomes));
}

static void peer_solve(void *data) {
    const problem *p = data;
    PEER_LOOP(p, posv, 'L', p->n, 1, ITEM(p->peer_a), p->n, ITEM(p->peer_b), p->n);
}

static void our_qr(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_qr(p->row->context, p->our_a, p->our_a, p->our_b, p->outcomes));
}

static void peer_qr(void *data) {
    const problem *p = data;
    PEER_LOOP(p, geqrf, p->n, p->n, ITEM(p->peer_a), p->n, ITEM(p->peer_b), p->peer_work.data,
              (int)p->peer_work.rows);
}

static void our_eigen(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_syevd(p->row->context, p->our_a, p->our_b, p->our_a, p->outcomes));
}

static void peer_eigen(void *data) {
    const problem *p = data;
    PEER_LOOP(p, syevd, 'V', 'L', p->n, ITEM(p->peer_a), p->n, ITEM(p->peer_b), p->peer_work.data,
              (int)p->peer_work.rows, p->peer_integers, p->peer_integer_count);
}

static void compare(problem *p, void (*ours)(void *), const char *name, void (*peer)(void *)) {
    const bench_side sides[] = {{"gamnum", ours, restore_ours}, {name, peer, restore_peers}, {0}};
    bench_compare(p->row, sides, p);
}

static void run_cholesky(bench_row *row) {
    problem p = make_problem(row, random_spd);
    compare(&p, our_cholesky, "potrf", peer_cholesky);
    row->error = cholesky_error(p.a, p.our_a);
}

static void run_solve(bench_row *row) {
    problem p = make_problem(row, random_spd);
    compare(&p, our_solve, "posv", peer_solve);
    row->error = solve_error(p.a, p.b, p.our_b);
}

static void run_qr(bench_row *row) {
    problem p = make_problem(row, random_fill);
    compare(&p, our_qr, "geqrf", peer_qr);
    row->error = qr_error(p.a, p.our_a, p.our_b);
}

static void run_eigen(bench_row *row) {
    problem p = make_problem(row, random_fill);
    compare(&p, our_eigen, "syevd", peer_eigen);
    row->error = eigen_error(p.a, p.our_b, p.our_a);
}

const bench_suite bench_cpu_cholesky = {
    "cpu-cholesky", run_cholesky, 2,
    "f64:466000x3 f64:262144x4 f64:65536x8 f64:16384x16 f64:4096x32 f64:1677x50 f64:1024x64 "
    "f64:256x128 f64:1x2048"};
const bench_suite bench_cpu_solve = {"cpu-solve", run_solve, 2,
                                     "f64:262144x4 f64:16384x16 f64:4096x32"};
const bench_suite bench_cpu_qr = {"cpu-qr", run_qr, 2, "f64:4096x32"};
const bench_suite bench_cpu_eigen = {"cpu-eigen", run_eigen, 2, "f64:65536x3 f64:16384x8"};
