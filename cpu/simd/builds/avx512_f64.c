#define GN_SIMD_BUILD gn_simd_avx512_f64
#define VECTOR_BYTES 64
#define REAL_BYTES 8
#include "cpu/simd/builds/kernels.h"
