/* The SIMD kernels are written once and built for each instruction set and element type. Each
 * build is a file such as avx2_f64.c, which includes kernels.h and needs no compiler flags.
 *
 * To add a kernel, write a header of static functions on the types of vector.h, include it in
 * kernels.h, and give it a field here. */
#ifndef GN_CPU_SIMD_LEVELS_H
#define GN_CPU_SIMD_LEVELS_H

#include "cpu/items.h"
#include "cpu/simd/design_kernels.h"

typedef enum gn_simd_level { GN_SIMD_BASELINE, GN_SIMD_AVX2, GN_SIMD_AVX512 } gn_simd_level;

typedef struct gn_simd_kernels {
    const char *name;
    int lanes; /* elements in a vector */
    gn_range_method (*lane_cholesky)(const gn_job *job);
    gn_range_method (*tile_cholesky)(const gn_job *job);
    gn_range_method (*lane_qr)(const gn_job *job);
    gn_range_method (*lane_eigen)(const gn_job *job);
    gn_block_kernels design; /* double only */
} gn_simd_kernels;

/* The best that this processor runs. */
gn_simd_level gn_simd_level_in_use(void);
const gn_simd_kernels *gn_simd(gamnum_type type);

/* For tests: caps the level for the whole process. */
void gn_simd_limit(gn_simd_level level);

#endif
