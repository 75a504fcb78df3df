/* Calls from pageable host memory, against a plain offload to cuSOLVER. */
#include "tests/bench/gpu/on_device.h"

#include <math.h>
#include <stdlib.h>

typedef struct problem {
    bench_row *row;
    gamnum_view a, b;
    gamnum_view square, column;           /* gamnum's outputs */
    gamnum_view peer_square, peer_column; /* the peer's */
} problem;

static problem make_problem(bench_row *row) {
    int64_t n = row->size[1];
    problem made = {.row = row};
    gamnum_view *squares[] = {&made.a, &made.square, &made.peer_square};
    gamnum_view *columns[] = {&made.b, &made.column, &made.peer_column};
    for (int index = 0; index < 3; index++) {
        *squares[index] = bench_batch(row->type, n, n, 1);
        *columns[index] = bench_batch(row->type, n, 1, 1);
    }
    random_spd(made.a, 1);
    random_fill(made.b, 2);
    return made;
}

typedef struct offload {
    void *square, *column, *work, *host_work;
    int *info;
    size_t work_bytes, host_bytes;
} offload;

static offload copy_in(const problem *p) {
    offload device = {0};
    CUDA(cudaMalloc(&device.square, (size_t)gn_bytes(p->a)));
    CUDA(cudaMalloc(&device.column, (size_t)gn_bytes(p->b)));
    CUDA(cudaMalloc((void **)&device.info, sizeof(int)));
    CUDA(cudaMemcpy(device.square, p->a.data, (size_t)gn_bytes(p->a), cudaMemcpyHostToDevice));
    return device;
}

static void add_workspace(offload *device) {
    CUDA(cudaMalloc(&device->work, device->work_bytes));
    device->host_work = must_allocate((int64_t)device->host_bytes + 1, 1);
}

static void copy_out(const problem *p, const offload *device) {
    int info = 0;
    CUDA(cudaMemcpy(&info, device->info, sizeof info, cudaMemcpyDeviceToHost));
    CUDA(info);
    CUDA(cudaMemcpy(p->peer_square.data, device->square, (size_t)gn_bytes(p->a),
                    cudaMemcpyDeviceToHost));
    CUDA(cudaMemcpy(p->peer_column.data, device->column, (size_t)gn_bytes(p->b),
                    cudaMemcpyDeviceToHost));
    CUDA(cudaFree(device->square));
    CUDA(cudaFree(device->column));
    CUDA(cudaFree(device->info));
    CUDA(cudaFree(device->work));
    free(device->host_work);
}

static void peer_solve(void *data) {
    const problem *p = data;
    const int64_t n = p->a.rows;
    const cudaDataType type = cuda_type(p->a.type);
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    offload d = copy_in(p);
    CUDA(cudaMemcpy(d.column, p->b.data, (size_t)gn_bytes(p->b), cudaMemcpyHostToDevice));
    CUDA(cusolverDnXpotrf_bufferSize(vendor.solver, vendor.params, lower, n, type, d.square, n,
                                     type, &d.work_bytes, &d.host_bytes));
    add_workspace(&d);
    CUDA(cusolverDnXpotrf(vendor.solver, vendor.params, lower, n, type, d.square, n, type, d.work,
                          d.work_bytes, d.host_work, d.host_bytes, d.info));
    CUDA(cusolverDnXpotrs(vendor.solver, vendor.params, lower, n, 1, type, d.square, n, type,
                          d.column, n, d.info));
    copy_out(p, &d);
}

static void peer_syevd(void *data) {
    const problem *p = data;
    const int64_t n = p->a.rows;
    const cudaDataType type = cuda_type(p->a.type);
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    offload d = copy_in(p);
    CUDA(cusolverDnXsyevd_bufferSize(vendor.solver, vendor.params, CUSOLVER_EIG_MODE_VECTOR, lower,
                                     n, type, d.square, n, type, d.column, type, &d.work_bytes,
                                     &d.host_bytes));
    add_workspace(&d);
    CUDA(cusolverDnXsyevd(vendor.solver, vendor.params, CUSOLVER_EIG_MODE_VECTOR, lower, n, type,
                          d.square, n, type, d.column, type, d.work, d.work_bytes, d.host_work,
                          d.host_bytes, d.info));
    copy_out(p, &d);
}

static void our_solve(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_chol_solve(p->row->context, p->a, p->b, p->column, p->square,
                                            gamnum_none()));
}

static void our_syevd(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_syevd(p->row->context, p->a, p->column, p->square, gamnum_none()));
}

static void compare(problem *p, void (*ours)(void *), void (*peer)(void *)) {
    const bench_side sides[] = {{"gamnum", ours, NULL}, {"offload", peer, NULL}, {0}};
    bench_compare(p->row, sides, p);
}

static double residual_limit(const problem *p) {
    return 20 * (double)p->a.rows * epsilon_of(p->a.type);
}

static double solution_error(const problem *p) {
    return device_solution_error(bench_upload(p->a), bench_upload(p->b), bench_upload(p->column),
                                 residual_limit(p));
}

static void run_roundtrip(bench_row *row) {
    problem p = make_problem(row);
    compare(&p, our_solve, peer_solve);
    row->error =
        fmax(solution_error(&p),
             device_factor_error(bench_upload(p.a), bench_upload(p.square), residual_limit(&p)));
}

static void run_solution(bench_row *row) {
    problem p = make_problem(row);
    p.square = gamnum_none();
    compare(&p, our_solve, peer_solve);
    row->error = solution_error(&p);
}

static void run_syevd(bench_row *row) {
    problem p = make_problem(row);
    compare(&p, our_syevd, peer_syevd);
    row->error = eigen_error(p.a, p.column, p.square);
}

const bench_suite bench_gpu_roundtrip = {"gpu-roundtrip", run_roundtrip, 2,
                                         "f64:1x1024 f64:1x4096 f64:1x8192 f64:1x16384"};
const bench_suite bench_gpu_roundtrip_solution = {"gpu-roundtrip-solution", run_solution, 2,
                                                  "f64:1x4096 f64:1x8192"};
const bench_suite bench_gpu_syevd = {"gpu-syevd", run_syevd, 2, "f64:1x2048 f64:1x4096"};
