#define GN_SIMD_BUILD gn_simd_baseline_f64
#define VECTOR_BYTES 16
#define REAL_BYTES 8
#include "cpu/simd/builds/kernels.h"
