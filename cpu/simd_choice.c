/* Which jobs the SIMD kernels take. */
#include "cpu/backend.h"
#include "cpu/lapack.h"
#include "cpu/simd/levels.h"

enum {
    LANE_ORDER = 23,        /* above it, tiles are faster */
    LANE_BYTES = 768 << 10, /* a group's matrices should stay in the second-level cache */
    TILE_ORDER = 256,
    TILE_SIDES = 1 << 16,
};

/* The elements that the lanes hold for each item. */
static bool fits_lanes(const gn_job *job, double elements) {
    return elements * gn_simd(job->type)->lanes * (double)gn_type_size(job->type) <= LANE_BYTES;
}

static bool lanes_suit_cholesky(const gn_job *job) {
    return job->n <= LANE_ORDER && job->count > 2 &&
           fits_lanes(job, (double)job->n * (double)(job->n + job->k));
}

static bool tiles_suit_cholesky(const gn_job *job) {
    return (job->op->id != GN_OP_CHOL_BACKSOLVE || job->k > 0) && job->n <= TILE_ORDER;
}

static bool lanes_suit_qr(const gn_job *job) {
    return 2 * job->count >= gn_simd(job->type)->lanes && job->count > 1 &&
           fits_lanes(job, (double)job->m * (double)(job->n + job->k));
}

#define RUN(kernel)                                                                                \
    static gamnum_status run_##kernel(const gn_job *job, gn_result *result) {                      \
        gn_range_method method = gn_simd(job->type)->kernel(job);                                  \
        return gn_cpu_spread(job, &method, result);                                                \
    }
RUN(lane_cholesky)
RUN(tile_cholesky)
RUN(lane_qr)

const gn_cpu_kernel gn_cpu_lane_cholesky = {"simd_lanes", GN_CHOLESKY_OPS, lanes_suit_cholesky,
                                            run_lane_cholesky};
const gn_cpu_kernel gn_cpu_tile_cholesky = {"simd_tiles", GN_CHOLESKY_OPS, tiles_suit_cholesky,
                                            run_tile_cholesky};
const gn_cpu_kernel gn_cpu_lane_qr = {"simd_lanes", GN_QR_OPS, lanes_suit_qr, run_lane_qr};
