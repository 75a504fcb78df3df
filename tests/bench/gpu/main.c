/* The GPU suites, with eight host threads. */
#include "tests/bench/gpu/suites.h"

#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define SUITES(X) \
    X(gpu_roundtrip) X(gpu_roundtrip_solution) X(gpu_syevd) X(gpu_step) X(gpu_fit) X(route) \
    X(gpu_cholesky) X(gpu_solve) X(gpu_inverse) X(gpu_cholesky_tensor) X(gpu_solve_refined) \
    X(gpu_cholesky_magma) X(gpu_cholesky_ragged) \
    X(gpu_many) \
    X(gpu_eigen) \
    X(gpu_qr) X(gpu_qr_magma) \
    X(gpu_qr_tall)

// clang-format on

SUITES(BENCH_DECLARE)

bench_vendor vendor;

void bench_require_zero(int status, const char *call) {
    if (status != 0) {
        (void)fprintf(stderr, "%s returned %d\n", call, status);
        exit(EXIT_FAILURE);
    }
}

static void release_device(void *data) { CUDA(cudaFree(data)); }

void *bench_device_bytes(size_t bytes) {
    void *data = NULL;
    CUDA(cudaMalloc(&data, bytes ? bytes : 1));
    CUDA(cudaMemset(data, 0, bytes));
    bench_defer(release_device, data);
    return data;
}

gamnum_view bench_device_batch(gamnum_type type, int64_t rows, int64_t cols, int64_t count) {
    gamnum_view view = gamnum_on_device(gamnum_batch(type, NULL, rows, cols, count));
    view.data = bench_device_bytes((size_t)gn_bytes(view));
    return view;
}

void bench_copy(gamnum_view from, gamnum_view to) {
    CUDA(cudaMemcpy(to.data, from.data, (size_t)gn_bytes(from), cudaMemcpyDefault));
    CUDA(cudaDeviceSynchronize());
}

gamnum_view bench_upload(gamnum_view host) {
    gamnum_view device = bench_device_batch(host.type, host.rows, host.cols, host.count);
    bench_copy(host, device);
    return device;
}

gamnum_view bench_download(gamnum_view device) {
    gamnum_view host = zero_batch(device.type, device.rows, device.cols, device.count);
    bench_defer(free, host.data);
    bench_copy(device, host);
    return host;
}

void *bench_item_pointers(gamnum_view device) {
    void **pointers = must_allocate(device.count, sizeof(void *));
    for (int64_t item = 0; item < device.count; item++) {
        pointers[item] = gn_at(device, 0, 0, item);
    }
    size_t bytes = (size_t)device.count * sizeof(void *);
    void *sent = bench_device_bytes(bytes);
    CUDA(cudaMemcpy(sent, pointers, bytes, cudaMemcpyHostToDevice));
    free(pointers);
    return sent;
}

static void start(void) {
    struct cudaDeviceProp card;
    int driver = 0;
    int solver = 0;
    int blas = 0;
    CUDA(cudaGetDeviceProperties(&card, 0));
    CUDA(cublasCreate(&vendor.blas));
    CUDA(cusolverDnCreate(&vendor.solver));
    CUDA(cusolverDnCreateParams(&vendor.params));
    CUDA(cudaDriverGetVersion(&driver));
    CUDA(cusolverGetVersion(&solver));
    CUDA(cublasGetVersion(vendor.blas, &blas));
    printf("# GPU: %s; CUDA %d, cuSOLVER %d, cuBLAS %d\n", card.name, driver, solver, blas);
}

int main(int argc, char **argv) {
    static const bench_suite *const suites[] = {SUITES(BENCH_ADDRESS) NULL};
    return bench_main(&(bench_program){suites, "gpu", "8", start}, argc, argv);
}
