/* What CUDA's libraries are called, and where the system looks for them. Without a name for cuBLAS,
 * it is looked up through cuSOLVER, which depends on it. */
#ifndef GN_BASE_SYSTEM_CUDA_NAMES_H
#define GN_BASE_SYSTEM_CUDA_NAMES_H

#ifdef _WIN32
#define GN_CUDA_DRIVER "nvcuda.dll"
#define GN_CUDA_12_SOLVER "cusolver64_11.dll"
#define GN_CUDA_13_SOLVER "cusolver64_12.dll"
#define GN_CUDA_12_BLAS "cublas64_12.dll"
#define GN_CUDA_13_BLAS "cublas64_13.dll"
#define GN_CUDA_PATH_ADVICE "set CUDA_PATH to the toolkit's folder, or put their own on PATH"
#else
#define GN_CUDA_DRIVER "libcuda.so.1"
#define GN_CUDA_12_SOLVER "libcusolver.so.11"
#define GN_CUDA_13_SOLVER "libcusolver.so.12"
#define GN_CUDA_12_BLAS NULL
#define GN_CUDA_13_BLAS NULL
#define GN_CUDA_PATH_ADVICE                                                                        \
    "put their folder on LD_LIBRARY_PATH, and take any \"stubs\" folder off it"
#endif

/* Why this system can have no CUDA at all, or "". */
#ifdef __APPLE__
#define GN_WHY_NO_CUDA "macOS has no CUDA"
#else
#define GN_WHY_NO_CUDA ""
#endif

#endif
