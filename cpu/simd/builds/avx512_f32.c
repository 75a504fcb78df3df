#define GN_SIMD_BUILD gn_simd_avx512_f32
#define VECTOR_BYTES 64
#define REAL_BYTES 4
#include "cpu/simd/builds/kernels.h"
