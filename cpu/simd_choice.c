/* Which jobs the SIMD kernels take. */
#include "cpu/backend.h"
#include "cpu/lapack.h"
#include "cpu/simd/levels.h"

static bool lanes_suit(const gn_job *job) { return job->n <= 32 && job->k < 100 && job->count > 2; }

static bool tiles_suit(const gn_job *job) {
    return (job->op->id != GN_OP_CHOL_BACKSOLVE || job->k > 0) && job->n <= 256;
}

static gamnum_status run_lanes(const gn_job *job, gn_result *result) {
    gn_range_method method = gn_simd(job->type)->lane_cholesky(job);
    return gn_cpu_spread(job, &method, result);
}

static gamnum_status run_tiles(const gn_job *job, gn_result *result) {
    gn_range_method method = gn_simd(job->type)->tile_cholesky(job);
    return gn_cpu_spread(job, &method, result);
}

const gn_cpu_kernel gn_cpu_lane_cholesky = {"simd_lanes", GN_CHOLESKY_OPS, lanes_suit, run_lanes};
const gn_cpu_kernel gn_cpu_tile_cholesky = {"simd_tiles", GN_CHOLESKY_OPS, tiles_suit, run_tiles};
