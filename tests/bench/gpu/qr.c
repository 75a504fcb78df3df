/* The suites gpu-qr, gpu-qr-magma and gpu-qr-tall. */
#include "base/parallel.h"
#include "tests/bench/gpu/magma.h"
#include "tests/bench/gpu/on_device.h"

#include <math.h>

/* A peer is left out when a trial on a part of the work puts it this many times behind the other.
 */
enum { HOPELESS = 2, TRIAL_ORDER = 256, TRIAL_ITEMS = 4 };

typedef struct problem {
    bench_row *row;
    gamnum_view a, result, tau, outcomes;
    gamnum_view work, work_tau; /* the peers', which factor in place */
    void *items, *item_taus;
    void *device_memory, *host_memory;
    size_t device_bytes, host_bytes;
    int *info;
    const bench_magma *magma;
    void *magma_memory;
    int magma_bytes;
} problem;

static problem make_problem(bench_row *row, gamnum_view a) {
    problem made = {.row = row, .a = a, .info = bench_device_bytes((size_t)a.count * sizeof(int))};
    made.outcomes = bench_device_batch(GAMNUM_OUTCOME, 1, 1, a.count);
    made.work = bench_device_batch(a.type, a.rows, a.cols, a.count);
    made.work_tau = bench_device_batch(a.type, a.cols, 1, a.count);
    made.items = bench_item_pointers(made.work);
    made.item_taus = bench_item_pointers(made.work_tau);
    cudaDataType type = cuda_type(a.type);
    CUDA(cusolverDnXgeqrf_bufferSize(vendor.solver, vendor.params, a.rows, a.cols, type,
                                     made.work.data, a.rows, type, made.work_tau.data, type,
                                     &made.device_bytes, &made.host_bytes));
    made.device_memory = bench_device_bytes(made.device_bytes);
    made.host_memory = bench_batch(GAMNUM_F64, (int64_t)made.host_bytes / 8 + 1, 1, 1).data;
    return made;
}

static void restore(void *data) {
    const problem *p = data;
    bench_copy(p->a, p->work);
}

static void run_qr(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_qr(p->row->context, p->a, p->result, p->tau, p->outcomes));
}

static void run_r(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_qr_r(p->row->context, p->a, p->result, p->outcomes));
}

static void run_batched(void *data) {
    const problem *p = data;
    int info = 0;
    int n = (int)p->work.rows;
    int leading = (int)p->work.col_stride;
    int count = (int)p->work.count;
    CUDA(p->work.type == GAMNUM_F32
             ? cublasSgeqrfBatched(vendor.blas, n, n, p->items, leading, p->item_taus, &info, count)
             : cublasDgeqrfBatched(vendor.blas, n, n, p->items, leading, p->item_taus, &info,
                                   count));
    CUDA(cudaDeviceSynchronize());
}

static void run_loop(void *data) {
    const problem *p = data;
    cudaDataType type = cuda_type(p->work.type);
    for (int64_t item = 0; item < p->work.count; item++) {
        CUDA(cusolverDnXgeqrf(vendor.solver, vendor.params, p->work.rows, p->work.cols, type,
                              gn_at(p->work, 0, 0, item), p->work.col_stride, type,
                              gn_at(p->work_tau, 0, 0, item), type, p->device_memory,
                              p->device_bytes, p->host_memory, p->host_bytes, p->info));
    }
    CUDA(cudaDeviceSynchronize());
}

static void run_magma(void *data) {
    problem *p = data;
    int n = (int)p->work.rows;
    CUDA(p->magma->dgeqrf_batched_work(n, n, p->items, n, p->item_taus, p->info, p->magma_memory,
                                       &p->magma_bytes, (int)p->work.count, p->magma->queue));
    CUDA(cudaDeviceSynchronize());
}

static double trial_seconds(problem whole, void (*run)(void *data), gamnum_view part) {
    problem trial = whole;
    trial.work = part;
    double best = INFINITY;
    for (int round = 0; round < 2; round++) {
        restore(&whole);
        double start = gn_seconds();
        run(&trial);
        best = fmin(best, gn_seconds() - start);
    }
    return best;
}

/* A copy in double, with zeros below the diagonal. */
static gamnum_view upper_part(gamnum_view view) {
    gamnum_view r = device_doubles(view);
    for (int64_t col = 0; col + 1 < r.rows; col++) {
        CUDA(cudaMemset2D(gn_at(r, col + 1, col, 0), (size_t)r.item_stride * sizeof(double), 0,
                          (size_t)(r.rows - col - 1) * sizeof(double), (size_t)r.count));
    }
    return r;
}

/* As qr_error. Q comes from gamnum_qr_q, which the tests hold against LAPACK. */
static double factorization_error(const problem *p) {
    int64_t n = p->a.rows;
    double n_eps = (double)n * epsilon_of(p->a.type);
    bench_require(p->row, gamnum_qr_q(p->row->context, p->result, p->tau, p->work, gamnum_none()));
    gamnum_view q = device_doubles(p->work);
    gamnum_view residual = device_doubles(p->a);
    gamnum_view identity = device_identity(n, q.count);
    gamnum_view defect = device_doubles(identity);
    device_subtract_product(q, upper_part(p->result), residual);
    device_subtract_product(gamnum_transposed(q), q, defect);
    return fmax(device_worst_error(residual, 20 * n_eps, p->a, gamnum_none()),
                device_worst_error(defect, 100 * n_eps, identity, gamnum_none()));
}

/* |A'A - R'R| over 20 n eps |A'A|, with n the columns and not the far more numerous rows. */
static double triangle_error(const problem *p) {
    gamnum_view a = device_doubles(p->a);
    gamnum_view r = device_doubles(p->result);
    gamnum_view defect = bench_device_batch(GAMNUM_F64, a.cols, a.cols, 1);
    gamnum_view gram = device_doubles(defect);
    device_subtract_product(gamnum_transposed(a), a, gram);
    device_subtract_product(gamnum_transposed(upper_part(r)), r, defect);
    device_subtract_product(gram, device_identity(a.cols, 1), defect);
    return device_worst_error(defect, 20 * (double)a.cols * epsilon_of(p->a.type), gram,
                              gamnum_none());
}

static problem make_square_problem(bench_row *row) {
    int64_t count = row->size[0];
    int64_t n = row->size[1];
    problem p = make_problem(row, device_random(row->type, n, n, count, 1));
    p.result = bench_device_batch(row->type, n, n, count);
    p.tau = bench_device_batch(row->type, n, 1, count);
    return p;
}

static void square_row(bench_row *row) {
    problem p = make_square_problem(row);
    int64_t count = p.a.count;
    int64_t n = p.a.rows;
    int64_t order = gn_min(n, TRIAL_ORDER);
    int64_t items = gn_min(count, TRIAL_ITEMS);
    double batched = trial_seconds(p, run_batched, gn_block(p.work, 0, 0, order, order)) *
                     pow((double)n / (double)order, 3);
    double loop =
        trial_seconds(p, run_loop, gn_items(p.work, 0, items)) * (double)count / (double)items;
    bench_side sides[4] = {{"gamnum", run_qr, NULL}};
    int used = 1;
    if (batched < HOPELESS * loop) {
        sides[used++] = (bench_side){"geqrfBatched", run_batched, restore};
    }
    if (loop < HOPELESS * batched) {
        sides[used] = (bench_side){"Xgeqrf", run_loop, restore};
    }
    bench_compare(row, sides, &p);
    row->error = factorization_error(&p);
}

static void magma_row(bench_row *row) {
    const bench_magma *magma = bench_need_magma(row);
    if (!magma) {
        return;
    }
    problem p = make_square_problem(row);
    p.magma = magma;
    p.magma_bytes = -1;
    run_magma(&p);
    p.magma_memory = bench_device_bytes((size_t)p.magma_bytes);
    bench_compare(
        row, (bench_side[]){{"gamnum", run_qr, NULL}, {"dgeqrf_batched", run_magma, restore}, {0}},
        &p);
    row->error = factorization_error(&p);
}

static void tall_row(bench_row *row) {
    gamnum_view a = device_random(row->type, row->size[0], row->size[1], 1, 1);
    problem p = make_problem(row, a);
    p.result = bench_device_batch(a.type, gn_min(a.rows, a.cols), a.cols, 1);
    bench_compare(row, (bench_side[]){{"gamnum", run_r, NULL}, {"Xgeqrf", run_loop, restore}, {0}},
                  &p);
    row->error = triangle_error(&p);
}

const bench_suite bench_gpu_qr = {
    "gpu-qr", square_row, 2,
    "f64:4096x32 f64:40x176 f64:40x352 f64:640x512 f64:60x1024 f64:8x2048 f64:2x4096 "
    "f32:20x32 f32:40x176 f32:40x352 f32:640x512 f32:60x1024 f32:8x2048 f32:2x4096"};

const bench_suite bench_gpu_qr_magma = {
    "gpu-qr-magma", magma_row, 2, "f64:100000x8 f64:30000x16 f64:4096x32 f64:1000x100 f64:640x512"};

const bench_suite bench_gpu_qr_tall = {"gpu-qr-tall", tall_row, 2, "f64:1000000x100"};
