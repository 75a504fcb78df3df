#include "cpu/simd/levels.h"

#include "base/system/vector_width.h"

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
    int bytes = gn_widest_vector_bytes();
    gn_simd_level best = bytes == 64   ? GN_SIMD_AVX512
                         : bytes == 32 ? GN_SIMD_AVX2
                                       : GN_SIMD_BASELINE;
    gn_simd_level allowed = highest_allowed;
    return best < allowed ? best : allowed;
}

const gn_simd_kernels *gn_simd(gamnum_type type) {
    return builds[gn_simd_level_in_use()][type == GAMNUM_F32];
}
