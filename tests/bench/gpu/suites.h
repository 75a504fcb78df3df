/* What the GPU suites share. The peers call CUDA's libraries directly, on the default stream. */
#ifndef TESTS_BENCH_GPU_SUITES_H
#define TESTS_BENCH_GPU_SUITES_H

#include "tests/bench/bench.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

typedef struct bench_vendor {
    cublasHandle_t blas;
    cusolverDnHandle_t solver;
    cusolverDnParams_t params;
} bench_vendor;

extern bench_vendor vendor;

/* Ends the program unless a call to the runtime, cuBLAS or cuSOLVER returns zero. */
#define CUDA(call) bench_require_zero((int)(call), #call)
void bench_require_zero(int status, const char *call);

static inline cudaDataType cuda_type(gamnum_type type) {
    return type == GAMNUM_F32 ? CUDA_R_32F : CUDA_R_64F;
}

/* All this memory lasts until the row ends. Views are packed. */
void *bench_device_bytes(size_t bytes);
gamnum_view bench_device_batch(gamnum_type type, int64_t rows, int64_t cols, int64_t count);
gamnum_view bench_upload(gamnum_view host);
gamnum_view bench_download(gamnum_view device);

/* A device array with a pointer to each item, for the batched routines. */
void *bench_item_pointers(gamnum_view device);

/* Copies between packed views in any memory, and waits. */
void bench_copy(gamnum_view from, gamnum_view to);

#endif
