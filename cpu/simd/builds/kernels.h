/* One build of every SIMD kernel, for VECTOR_BYTES and REAL_BYTES, named GN_SIMD_BUILD. Headers
 * that are not kernels come first, so that they are compiled for every processor. */
#include "base/eigen.h"
#include "cpu/determinant.h"
#include "cpu/simd/levels.h"
#include "cpu/simd/lookahead.h"

#include <float.h>
#include <math.h>
#include <string.h>

#if VECTOR_BYTES == 16 || defined(__x86_64__)

#include "cpu/simd/vector.h"

#include "cpu/simd/lane_cholesky.h"
#include "cpu/simd/lane_eigen.h"
#include "cpu/simd/lane_qr.h"
#include "cpu/simd/tile_cholesky.h"

#if REAL_BYTES == 8
#include "cpu/simd/design_products.h"
#include "cpu/simd/design_rows.h"
#include "cpu/simd/run_groups.h"
#include "cpu/simd/run_products.h"
#endif

const gn_simd_kernels GN_SIMD_BUILD = {
    .name = LEVEL_NAME,
    .lanes = LANES,
    .lane_cholesky = lane_cholesky_method,
    .tile_cholesky = tile_cholesky_method,
    .lane_qr = lane_qr_method,
    .lane_eigen = lane_eigen_method,
#if REAL_BYTES == 8
    .design = {block_product, block_transposed_product, block_gram, EVALUATE_ROWS, write_rows,
               add_outer_products, add_bilinear_forms, meet_groups},
#endif
};

#if VECTOR_BYTES > 16 && defined(__clang__)
#pragma clang attribute pop
#endif

#endif
