/* The few CUDA types and constants that we use, so that no toolkit is needed to build. A test
 * holds them against the real headers. */
#ifndef GN_GPU_RUNTIME_CUDA_TYPES_H
#define GN_GPU_RUNTIME_CUDA_TYPES_H

#include <stddef.h>
#include <stdint.h>

#define GN_CUDA_CONSTANTS(X)                                                                       \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                 \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                                           \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                                                          \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87)                               \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                   \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                      \
    X(CU_FUNC_ATTRIBUTE_PTX_VERSION, 5)                                                            \
    X(CU_FUNC_ATTRIBUTE_BINARY_VERSION, 6)                                                         \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                      \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                  \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                                                                \
    X(CU_MEMORYTYPE_HOST, 1)                                                                       \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CUDA_R_32F, 0)                                                                               \
    X(CUDA_R_64F, 1)                                                                               \
    X(CUDA_R_16F, 2)                                                                               \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3)                                                               \
    X(CUBLAS_STATUS_INVALID_VALUE, 7)                                                              \
    X(CUBLAS_STATUS_NOT_SUPPORTED, 15)                                                             \
    X(CUBLAS_FILL_MODE_LOWER, 0)                                                                   \
    X(CUBLAS_FILL_MODE_UPPER, 1)                                                                   \
    X(CUBLAS_OP_N, 0)                                                                              \
    X(CUBLAS_OP_T, 1)                                                                              \
    X(CUBLAS_SIDE_LEFT, 0)                                                                         \
    X(CUBLAS_SIDE_RIGHT, 1)                                                                        \
    X(CUBLAS_DIAG_NON_UNIT, 0)                                                                     \
    X(CUBLAS_DEFAULT_MATH, 0)                                                                      \
    X(CUBLAS_PEDANTIC_MATH, 2)                                                                     \
    X(CUBLAS_GEMM_DEFAULT, -1)                                                                     \
    X(CUBLAS_COMPUTE_32F, 68)                                                                      \
    X(CUBLAS_COMPUTE_32F_PEDANTIC, 69)                                                             \
    X(CUBLAS_COMPUTE_64F_PEDANTIC, 71)                                                             \
    X(CUBLAS_COMPUTE_64F, 70)                                                                      \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                                            \
    X(CUSOLVER_STATUS_ALLOC_FAILED, 2)                                                             \
    X(CUSOLVER_STATUS_INVALID_VALUE, 3)                                                            \
    X(CUSOLVER_STATUS_NOT_SUPPORTED, 9)                                                            \
    X(CUSOLVER_EIG_MODE_NOVECTOR, 0)                                                               \
    X(CUSOLVER_EIG_MODE_VECTOR, 1)                                                                 \
    X(MAJOR_VERSION, 0)                                                                            \
    X(MINOR_VERSION, 1)                                                                            \
    X(PATCH_LEVEL, 2)

/* Laid out as CUDA_MEMCPY3D. */
typedef struct gn_copy_side {
    size_t x_bytes, y, z, level;
    int memory_type;
    void *host;
    unsigned long long device;
    void *array, *reserved;
    size_t pitch, height;
} gn_copy_side;

typedef struct gn_copy_3d {
    gn_copy_side from, to;
    size_t width_bytes, height, depth;
} gn_copy_3d;

#ifndef GN_REAL_CUDA_HEADERS

#define GN_CUDA_CONSTANT(name, value) name = (value),
enum { GN_CUDA_CONSTANTS(GN_CUDA_CONSTANT) };
#undef GN_CUDA_CONSTANT

typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct cublasContext *cublasHandle_t;
typedef struct cusolverDnContext *cusolverDnHandle_t;
typedef struct cusolverDnParams *cusolverDnParams_t;
typedef gn_copy_3d CUDA_MEMCPY3D;
typedef int CUresult, CUdevice, CUdevice_attribute, CUfunction_attribute, CUpointer_attribute;
typedef int cudaDataType, libraryPropertyType, cusolverStatus_t, cusolverEigMode_t;
typedef int cublasStatus_t, cublasFillMode_t, cublasOperation_t, cublasSideMode_t, cublasMath_t;
typedef int cublasDiagType_t, cublasComputeType_t, cublasGemmAlgo_t;

#endif

#endif
