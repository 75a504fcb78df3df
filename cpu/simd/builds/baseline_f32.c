#define GN_SIMD_BUILD gn_simd_baseline_f32
#define VECTOR_BYTES 16
#define REAL_BYTES 4
#include "cpu/simd/builds/kernels.h"
