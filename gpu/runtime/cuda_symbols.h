/* Every CUDA function that we call, as X(name, version suffix, parameters). The suffix pins the
 * ABI: bare cuMemAlloc is the 32-bit one, while cuCtxSynchronize_v2 takes an extra argument. All
 * exist in CUDA 12.0 and 13. */
#ifndef GN_GPU_RUNTIME_CUDA_SYMBOLS_H
#define GN_GPU_RUNTIME_CUDA_SYMBOLS_H

#include "gpu/runtime/cuda_types.h"

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GN_DRIVER_SYMBOLS(X) \
    X(cuInit, , (unsigned)) \
    X(cuDriverGetVersion, , (int *)) \
    X(cuGetErrorString, , (CUresult, const char **)) \
    X(cuDeviceGetCount, , (int *)) \
    X(cuDeviceGet, , (CUdevice *, int)) \
    X(cuDeviceGetName, , (char *, int, CUdevice)) \
    X(cuDeviceGetAttribute, , (int *, CUdevice_attribute, CUdevice)) \
    X(cuDeviceTotalMem, _v2, (size_t *, CUdevice)) \
    X(cuDevicePrimaryCtxRetain, , (CUcontext *, CUdevice)) \
    X(cuCtxPushCurrent, _v2, (CUcontext)) \
    X(cuCtxPopCurrent, _v2, (CUcontext *)) \
    X(cuMemGetInfo, _v2, (size_t *, size_t *)) \
    X(cuMemAlloc, _v2, (CUdeviceptr *, size_t)) \
    X(cuMemFree, _v2, (CUdeviceptr)) \
    X(cuMemHostAlloc, , (void **, size_t, unsigned)) \
    X(cuPointerGetAttribute, , (void *, CUpointer_attribute, CUdeviceptr)) \
    X(cuMemcpyHtoDAsync, _v2, (CUdeviceptr, const void *, size_t, CUstream)) \
    X(cuMemcpyDtoHAsync, _v2, (void *, CUdeviceptr, size_t, CUstream)) \
    X(cuMemcpyDtoDAsync, _v2, (CUdeviceptr, CUdeviceptr, size_t, CUstream)) \
    X(cuMemcpy3DAsync, _v2, (const CUDA_MEMCPY3D *, CUstream)) \
    X(cuMemsetD8Async, , (CUdeviceptr, unsigned char, size_t, CUstream)) \
    X(cuStreamCreateWithPriority, , (CUstream *, unsigned, int)) \
    X(cuStreamSynchronize, , (CUstream)) \
    X(cuStreamWaitEvent, , (CUstream, CUevent, unsigned)) \
    X(cuEventCreate, , (CUevent *, unsigned)) \
    X(cuEventRecord, , (CUevent, CUstream)) \
    X(cuEventSynchronize, , (CUevent)) \
    X(cuModuleLoadData, , (CUmodule *, const void *)) \
    X(cuModuleGetFunction, , (CUfunction *, CUmodule, const char *)) \
    X(cuFuncGetAttribute, , (int *, CUfunction_attribute, CUfunction)) \
    X(cuFuncSetAttribute, , (CUfunction, CUfunction_attribute, int)) \
    X(cuLaunchKernel, , (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                         unsigned, CUstream, void **, void **))

#define GN_TYPED_SOLVER_SYMBOLS(X, T, real) \
    X(cusolverDn##T##potrfBatched, , (cusolverDnHandle_t, cublasFillMode_t, int, real **, int, \
                                      int *, int)) \
    X(cusolverDn##T##ormqr_bufferSize, , (cusolverDnHandle_t, cublasSideMode_t, \
        cublasOperation_t, int, int, int, const real *, int, const real *, const real *, int, \
        int *)) \
    X(cusolverDn##T##ormqr, , (cusolverDnHandle_t, cublasSideMode_t, cublasOperation_t, int, int, \
        int, const real *, int, const real *, real *, int, real *, int, int *))

#define GN_SOLVER_SYMBOLS(X) \
    X(cusolverGetProperty, , (libraryPropertyType, int *)) \
    X(cusolverDnCreate, , (cusolverDnHandle_t *)) \
    X(cusolverDnSetStream, , (cusolverDnHandle_t, CUstream)) \
    X(cusolverDnCreateParams, , (cusolverDnParams_t *)) \
    X(cusolverDnXpotrf_bufferSize, , (cusolverDnHandle_t, cusolverDnParams_t, cublasFillMode_t, \
        int64_t, cudaDataType, const void *, int64_t, cudaDataType, size_t *, size_t *)) \
    X(cusolverDnXpotrf, , (cusolverDnHandle_t, cusolverDnParams_t, cublasFillMode_t, int64_t, \
        cudaDataType, void *, int64_t, cudaDataType, void *, size_t, void *, size_t, int *)) \
    X(cusolverDnXsyevd_bufferSize, , (cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, \
        cublasFillMode_t, int64_t, cudaDataType, const void *, int64_t, cudaDataType, \
        const void *, cudaDataType, size_t *, size_t *)) \
    X(cusolverDnXsyevd, , (cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, \
        cublasFillMode_t, int64_t, cudaDataType, void *, int64_t, cudaDataType, void *, \
        cudaDataType, void *, size_t, void *, size_t, int *)) \
    X(cusolverDnXgeqrf_bufferSize, , (cusolverDnHandle_t, cusolverDnParams_t, int64_t, int64_t, \
        cudaDataType, const void *, int64_t, cudaDataType, const void *, cudaDataType, size_t *, \
        size_t *)) \
    X(cusolverDnXgeqrf, , (cusolverDnHandle_t, cusolverDnParams_t, int64_t, int64_t, cudaDataType, \
        void *, int64_t, cudaDataType, void *, cudaDataType, void *, size_t, void *, size_t, \
        int *)) \
    GN_TYPED_SOLVER_SYMBOLS(X, D, double) \
    GN_TYPED_SOLVER_SYMBOLS(X, S, float)

/* Newer than CUDA 12.0; NULL where the library lacks them. */
#define GN_OPTIONAL_SOLVER_SYMBOLS(X) \
    X(cusolverDnXsyevBatched_bufferSize, , (cusolverDnHandle_t, cusolverDnParams_t, \
        cusolverEigMode_t, cublasFillMode_t, int64_t, cudaDataType, const void *, int64_t, \
        cudaDataType, const void *, cudaDataType, size_t *, size_t *, int64_t)) \
    X(cusolverDnXsyevBatched, , (cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, \
        cublasFillMode_t, int64_t, cudaDataType, void *, int64_t, cudaDataType, void *, \
        cudaDataType, void *, size_t, void *, size_t, int *, int64_t))

#define GN_TYPED_BLAS_SYMBOLS(X, T, real) \
    X(cublas##T##copy, _v2, (cublasHandle_t, int, const real *, int, real *, int)) \
    X(cublas##T##trsv, _v2, (cublasHandle_t, cublasFillMode_t, cublasOperation_t, \
        cublasDiagType_t, int, const real *, int, real *, int)) \
    X(cublas##T##trsm, _v2, (cublasHandle_t, cublasSideMode_t, cublasFillMode_t, \
        cublasOperation_t, cublasDiagType_t, int, int, const real *, const real *, int, real *, \
        int)) \
    X(cublas##T##trsmBatched, , (cublasHandle_t, cublasSideMode_t, cublasFillMode_t, \
        cublasOperation_t, cublasDiagType_t, int, int, const real *, const real *const *, int, \
        real *const *, int, int))

#define GN_BLAS_SYMBOLS(X) \
    X(cublasGetProperty, , (libraryPropertyType, int *)) \
    X(cublasCreate, _v2, (cublasHandle_t *)) \
    X(cublasSetStream, _v2, (cublasHandle_t, CUstream)) \
    X(cublasSetMathMode, , (cublasHandle_t, cublasMath_t)) \
    X(cublasGemmStridedBatchedEx, , (cublasHandle_t, cublasOperation_t, cublasOperation_t, int, \
        int, int, const void *, const void *, cudaDataType, int, long long, const void *, \
        cudaDataType, int, long long, const void *, void *, cudaDataType, int, long long, int, \
        cublasComputeType_t, cublasGemmAlgo_t)) \
    GN_TYPED_BLAS_SYMBOLS(X, D, double) \
    GN_TYPED_BLAS_SYMBOLS(X, S, float)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#endif
