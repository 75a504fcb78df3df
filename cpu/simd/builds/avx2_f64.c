#define GN_SIMD_BUILD gn_simd_avx2_f64
#define VECTOR_BYTES 32
#define REAL_BYTES 8
#include "cpu/simd/builds/kernels.h"
