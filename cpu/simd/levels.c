#include "cpu/simd/levels.h"

#include <stdatomic.h>

extern const gn_simd_kernels gn_simd_baseline_f64, gn_simd_baseline_f32;
extern const gn_simd_kernels gn_simd_avx2_f64, gn_simd_avx2_f32;
extern const gn_simd_kernels gn_simd_avx512_f64, gn_simd_avx512_f32;

static const gn_simd_kernels *const builds[][2] = {
    [GN_SIMD_BASELINE] = {&gn_simd_baseline_f64, &gn_simd_baseline_f32},
#ifdef __x86_64__
    [GN_SIMD_AVX2] = {&gn_simd_avx2_f64, &gn_simd_avx2_f32},
    [GN_SIMD_AVX512] = {&gn_simd_avx512_f64, &gn_simd_avx512_f32},
#endif
};

static _Atomic gn_simd_level highest_allowed = GN_SIMD_AVX512;

void gn_simd_limit(gn_simd_level level) { highest_allowed = level; }

gn_simd_level gn_simd_level_in_use(void) {
#ifdef __x86_64__
    if (highest_allowed >= GN_SIMD_AVX2 && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma")) {
        bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                    __builtin_cpu_supports("avx512vl");
        return wide && highest_allowed >= GN_SIMD_AVX512 ? GN_SIMD_AVX512 : GN_SIMD_AVX2;
    }
#endif
    return GN_SIMD_BASELINE;
}

const gn_simd_kernels *gn_simd(gamnum_type type) {
    return builds[gn_simd_level_in_use()][type == GAMNUM_F32];
}
