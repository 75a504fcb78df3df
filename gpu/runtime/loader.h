/* Opens the driver, cuSOLVER and cuBLAS at run time. */
#ifndef GN_GPU_RUNTIME_LOADER_H
#define GN_GPU_RUNTIME_LOADER_H

#include "gpu/runtime/cuda_symbols.h"

#include <stdbool.h>
#include <stdint.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GN_CUDA_POINTER(name, suffix, parameters) int(*name) parameters;
typedef struct gn_cuda_api {
    GN_DRIVER_SYMBOLS(GN_CUDA_POINTER)
    GN_SOLVER_SYMBOLS(GN_CUDA_POINTER)
    GN_OPTIONAL_SOLVER_SYMBOLS(GN_CUDA_POINTER)
    GN_BLAS_SYMBOLS(GN_CUDA_POINTER)
} gn_cuda_api;
#undef GN_CUDA_POINTER

extern gn_cuda_api gn_cuda;

static inline CUdeviceptr gn_address(const void *data) { return (CUdeviceptr)(uintptr_t)data; }

/* Each fills its part of gn_cuda, or writes why it could not. Libraries are never closed. */
bool gn_load_driver(char *why, size_t size);

/* It returns the version of CUDA, 12 or 13, that the libraries are from, or 0. The newer is
 * preferred, unless there is an old card. */
int gn_load_math_libraries(int driver_version, bool old_card, char *why, size_t size);

/* Whether the environment asks cuBLAS to trade precision for speed. Only its
 * pedantic mode refuses, and that is slower, so it is used only then. */
extern bool gn_cublas_is_overridden;

/* The driver's words for an error code. */
const char *gn_driver_message(int code);

#endif
