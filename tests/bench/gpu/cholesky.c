/* The Cholesky family on device memory, against cuSOLVER and MAGMA. */
#include "tests/bench/gpu/magma.h"
#include "tests/bench/gpu/on_device.h"

#include <math.h>
#include <stdlib.h>

/* Past this count a loop of single factorizations takes seconds, and is nowhere near the faster. */
enum { LONGEST_LOOP = 64 };

/* FP16 and TF32 both have ten bits after the point. */
static const double update_epsilon = 0x1p-10;

typedef struct problem {
    bench_row *row;
    const bench_magma *magma;
    int n, count;
    gamnum_view a, b; /* never written; b is absent, one column, or the identity */
    gamnum_view result, outcomes;
    gamnum_view peer_a, peer_b; /* the peers work in place */
    void *a_pointers, *b_pointers;
    int *info;
    void *work, *host_work;
    size_t work_bytes, host_work_bytes;
} problem;

static problem make_problem(bench_row *row, gamnum_view b) {
    int64_t count = row->size[0];
    int64_t n = row->size[1];
    problem p = {.row = row, .n = (int)n, .count = (int)count, .b = b};
    p.a = device_random_definite(row->type, n, count, 1);
    p.result = bench_device_batch(row->type, n, gn_present(b) ? b.cols : n, count);
    p.outcomes = bench_device_batch(GAMNUM_OUTCOME, 1, 1, count);
    p.peer_a = bench_device_batch(row->type, n, n, count);
    p.a_pointers = bench_item_pointers(p.peer_a);
    if (gn_present(b)) {
        p.peer_b = bench_device_batch(row->type, n, b.cols, count);
        p.b_pointers = bench_item_pointers(p.peer_b);
    }
    p.info = bench_device_bytes((size_t)count * sizeof(int));
    cudaDataType type = cuda_type(row->type);
    CUDA(cusolverDnXpotrf_bufferSize(vendor.solver, vendor.params, CUBLAS_FILL_MODE_LOWER, n, type,
                                     p.peer_a.data, n, type, &p.work_bytes, &p.host_work_bytes));
    p.work = bench_device_bytes(p.work_bytes);
    p.host_work = bench_batch(GAMNUM_F32, (int64_t)p.host_work_bytes + 1, 1, 1).data;
    return p;
}

static problem make_solve_problem(bench_row *row) {
    return make_problem(row, device_random(row->type, row->size[1], 1, row->size[0], 2));
}

/* ---- The peers ---- */

static void restore_peers(void *data) {
    const problem *p = data;
    bench_copy(p->a, p->peer_a);
    if (gn_present(p->b)) {
        bench_copy(p->b, p->peer_b);
    }
}

static void queue_batched_factor(const problem *p) {
    CUDA(p->a.type == GAMNUM_F32
             ? cusolverDnSpotrfBatched(vendor.solver, CUBLAS_FILL_MODE_LOWER, p->n, p->a_pointers,
                                       p->n, p->info, p->count)
             : cusolverDnDpotrfBatched(vendor.solver, CUBLAS_FILL_MODE_LOWER, p->n, p->a_pointers,
                                       p->n, p->info, p->count));
}

static void peer_batched(void *data) {
    queue_batched_factor(data);
    CUDA(cudaDeviceSynchronize());
}

static void peer_magma(void *data) {
    const problem *p = data;
    CUDA(p->magma->dpotrf_batched(MAGMA_LOWER, p->n, p->a_pointers, p->n, p->info, p->count,
                                  p->magma->queue));
    CUDA(cudaDeviceSynchronize());
}

/* Solves too, where there is a right-hand side. */
static void peer_loop(void *data) {
    const problem *p = data;
    cudaDataType type = cuda_type(p->a.type);
    for (int item = 0; item < p->count; item++) {
        void *a = gn_at(p->peer_a, 0, 0, item);
        CUDA(cusolverDnXpotrf(vendor.solver, vendor.params, CUBLAS_FILL_MODE_LOWER, p->n, type, a,
                              p->n, type, p->work, p->work_bytes, p->host_work, p->host_work_bytes,
                              p->info + item));
        if (gn_present(p->b)) {
            CUDA(cusolverDnXpotrs(vendor.solver, vendor.params, CUBLAS_FILL_MODE_LOWER, p->n, 1,
                                  type, a, p->n, type, gn_at(p->peer_b, 0, 0, item), p->n,
                                  p->info + item));
        }
    }
    CUDA(cudaDeviceSynchronize());
}

static void peer_batched_solve(void *data) {
    const problem *p = data;
    queue_batched_factor(p);
    CUDA(p->a.type == GAMNUM_F32
             ? cusolverDnSpotrsBatched(vendor.solver, CUBLAS_FILL_MODE_LOWER, p->n, 1,
                                       p->a_pointers, p->n, p->b_pointers, p->n, p->info, p->count)
             : cusolverDnDpotrsBatched(vendor.solver, CUBLAS_FILL_MODE_LOWER, p->n, 1,
                                       p->a_pointers, p->n, p->b_pointers, p->n, p->info,
                                       p->count));
    CUDA(cudaDeviceSynchronize());
}

static void peer_batched_inverse(void *data) {
    const problem *p = data;
    queue_batched_factor(p);
    for (int sweep = 0; sweep < 2; sweep++) {
        CUDA(cublasDtrsmBatched(vendor.blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER,
                                sweep == 0 ? CUBLAS_OP_N : CUBLAS_OP_T, CUBLAS_DIAG_NON_UNIT, p->n,
                                p->n, &(double){1}, p->a_pointers, p->n, p->b_pointers, p->n,
                                p->count));
    }
    CUDA(cudaDeviceSynchronize());
}

/* ---- gamnum ---- */

static void our_cholesky(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_cholesky_lower(p->row->context, p->a, p->result, p->outcomes));
}

static void our_solve(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_chol_solve(p->row->context, p->a, p->b, p->result, gamnum_none(),
                                            p->outcomes));
}

static void our_inverse(void *data) {
    const problem *p = data;
    bench_require(
        p->row, gamnum_chol_inverse(p->row->context, p->a, p->result, gamnum_none(), p->outcomes));
}

/* ---- Errors ---- */

static double residual_limit(const problem *p) { return 20 * p->n * epsilon_of(p->a.type); }

static double solution_error(const problem *p) {
    return device_solution_error(p->a, p->b, p->result, residual_limit(p));
}

/* ---- The suites ---- */

/* gamnum's inputs need no restoring, but it starts from the same cache and clock as the peers. */
static void compare(problem *p, void (*ours)(void *), const char *name, void (*peer)(void *)) {
    const bench_side sides[] = {{"gamnum", ours, restore_peers}, {name, peer, restore_peers}, {0}};
    bench_compare(p->row, sides, p);
}

static void run_cholesky(bench_row *row) {
    problem p = make_problem(row, gamnum_none());
    bench_side sides[4] = {{"gamnum", our_cholesky, restore_peers}};
    int used = 1;
    /* Alone, a matrix this large takes potrfBatched seconds. */
    if (p.count > 1 || p.n <= 4096) {
        sides[used++] = (bench_side){"potrfBatched", peer_batched, restore_peers};
    }
    if (p.count <= LONGEST_LOOP || p.n > 1024) {
        sides[used++] = (bench_side){"Xpotrf", peer_loop, restore_peers};
    }
    bench_compare(row, sides, &p);
    row->error = device_factor_error(p.a, p.result, residual_limit(&p));
}

static void run_against_magma(bench_row *row) {
    const bench_magma *magma = bench_need_magma(row);
    if (magma) {
        problem p = make_problem(row, gamnum_none());
        p.magma = magma;
        compare(&p, our_cholesky, "dpotrf_batched", peer_magma);
        row->error = device_factor_error(p.a, p.result, residual_limit(&p));
    }
}

static void run_solve(bench_row *row) {
    problem p = make_solve_problem(row);
    compare(&p, our_solve, "potrfBatched+potrsBatched", peer_batched_solve);
    row->error = solution_error(&p);
}

static void run_inverse(bench_row *row) {
    bench_require(row, row->type == GAMNUM_F64 ? GAMNUM_OK : GAMNUM_UNSUPPORTED);
    problem p = make_problem(row, device_identity(row->size[1], row->size[0]));
    compare(&p, our_inverse, "potrfBatched+trsmBatched", peer_batched_inverse);
    row->error = solution_error(&p);
}

/* FP16, unless the environment names another format. */
static void reduce_precision(const bench_row *row) {
    if (!getenv("GAMNUM_PRECISION")) {
        bench_require(row, gamnum_set_option(row->context, "precision", "fp16"));
    }
}

static void run_tensor(bench_row *row) {
    problem p = make_problem(row, gamnum_none());
    reduce_precision(row);
    compare(&p, our_cholesky, "Xpotrf", peer_loop);
    row->error = device_factor_error(p.a, p.result, 2 * update_epsilon);
}

static void run_refined(bench_row *row) {
    problem p = make_solve_problem(row);
    reduce_precision(row);
    compare(&p, our_solve, "Xpotrf+Xpotrs", peer_loop);
    row->error = solution_error(&p);
}

const bench_suite bench_gpu_cholesky = {
    "gpu-cholesky", run_cholesky, 2,
    "f64:1048576x3 f64:1048576x4 f64:262144x8 f64:65536x16 f64:16384x32 f64:16384x50 f64:16384x64 "
    "f64:4096x100 f64:256x128 f64:64x256 f64:16x512 f64:640x512 f64:4x1024 f64:60x1024 f64:2x2048 "
    "f64:8x2048 f64:2x4096 f64:1x4096 f64:1x16384 f32:4096x32 f32:1024x64 f32:256x128 f32:64x256 "
    "f32:16x512 f32:640x512 f32:4x1024 f32:60x1024 f32:2x2048 f32:8x2048 f32:1x4096 f32:2x4096 "
    "f32:1x8192 f32:1x16384 f32:1x32768"};
const bench_suite bench_gpu_cholesky_magma = {
    "gpu-cholesky-magma", run_against_magma, 2,
    "f64:1000000x3 f64:30000x24 f64:20000x40 f64:16384x64 f64:1000x300 f64:640x512"};
const bench_suite bench_gpu_solve = {"gpu-solve", run_solve, 2,
                                     "f64:1048576x4 f64:16384x32 f64:16384x64"};
const bench_suite bench_gpu_inverse = {"gpu-inverse", run_inverse, 2, "f64:1048576x4 f64:16384x32"};
const bench_suite bench_gpu_cholesky_tensor = {"gpu-cholesky-tensor", run_tensor, 2,
                                               "f32:1x8192 f32:1x16384 f32:1x32768"};
const bench_suite bench_gpu_solve_refined = {"gpu-solve-refined", run_refined, 2,
                                             "f64:1x16384 f64:1x32768"};
