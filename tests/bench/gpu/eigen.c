/* The suite gpu-eigen: batches of symmetric eigenproblems, with vectors, on device memory. */
#include "tests/bench/gpu/on_device.h"

typedef struct problem {
    bench_row *row;
    gamnum_view a, values, vectors, outcomes;
    gamnum_view peer_a, peer_values; /* the peer works in place */
    void *work, *host_work;
    size_t work_bytes, host_work_bytes;
    int *info;
} problem;

static void restore(void *data) {
    const problem *p = data;
    bench_copy(p->a, p->peer_a);
}

static void ours(void *data) {
    const problem *p = data;
    bench_require(p->row, gamnum_syevd(p->row->context, p->a, p->values, p->vectors, p->outcomes));
}

static void peer(void *data) {
    const problem *p = data;
    cudaDataType type = cuda_type(p->a.type);
    CUDA(cusolverDnXsyevBatched(vendor.solver, vendor.params, CUSOLVER_EIG_MODE_VECTOR,
                                CUBLAS_FILL_MODE_LOWER, p->a.rows, type, p->peer_a.data, p->a.rows,
                                type, p->peer_values.data, type, p->work, p->work_bytes,
                                p->host_work, p->host_work_bytes, p->info, p->a.count));
    CUDA(cudaDeviceSynchronize());
}

static void run(bench_row *row) {
    int64_t count = row->size[0];
    int64_t n = row->size[1];
    problem p = {.row = row,
                 .a = device_random(row->type, n, n, count, 1),
                 .values = bench_device_batch(row->type, n, 1, count),
                 .vectors = bench_device_batch(row->type, n, n, count),
                 .outcomes = bench_device_batch(GAMNUM_OUTCOME, 1, 1, count),
                 .peer_a = bench_device_batch(row->type, n, n, count),
                 .peer_values = bench_device_batch(row->type, n, 1, count),
                 .info = bench_device_bytes((size_t)count * sizeof(int))};
    cudaDataType type = cuda_type(row->type);
    CUDA(cusolverDnXsyevBatched_bufferSize(vendor.solver, vendor.params, CUSOLVER_EIG_MODE_VECTOR,
                                           CUBLAS_FILL_MODE_LOWER, n, type, p.peer_a.data, n, type,
                                           p.peer_values.data, type, &p.work_bytes,
                                           &p.host_work_bytes, count));
    p.work = bench_device_bytes(p.work_bytes);
    p.host_work = bench_batch(GAMNUM_F64, (int64_t)p.host_work_bytes / 8 + 1, 1, 1).data;
    bench_compare(row, (bench_side[]){{"gamnum", ours, NULL}, {"XsyevBatched", peer, restore}, {0}},
                  &p);
    row->error =
        eigen_error(bench_download(p.a), bench_download(p.values), bench_download(p.vectors));
}

const bench_suite bench_gpu_eigen = {"gpu-eigen", run, 2,
                                     "f64:16384x3 f64:16384x8 f64:4096x16 f64:4096x32"};
