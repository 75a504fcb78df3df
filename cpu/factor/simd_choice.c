/* Which jobs the SIMD kernels take. */
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/simd/levels.h"

enum {
    /* The lane kernels transpose every element in and out, which costs most where the factor is
     * a separate output: the tiles can write that while they work. */
    LANE_FACTOR_ORDER = 23,
    LANE_ORDER = 48,

    /* The scaling of base/eigen.h holds this far. */
    LANE_EIGEN_ORDER = 128,

    /* A group should stay in the L2 cache, but nothing else reads an interleaved batch
     * a cache line at a time. */
    LANE_BYTES = 768 << 10,
    INTERLEAVED_LANE_BYTES = 16 << 20,

    /* The tile kernel gives a matrix one thread. The more matrices it works on at once, the larger
     * the order up to which it beats a threaded BLAS. Its solves are not blocked for the caches. */
    NARROW_TILE_ORDER = 256,
    TILE_ORDER = 1024,
    TILE_ORDER_PER_THREAD = 256,
    LARGEST_TILE_ORDER = 2048,
    TILE_FACTOR_ORDER = 4096,
    TILE_RHS_COUNT = 1 << 20,
};

static bool is_interleaved(const gn_job *job) { return job->operand[0].item_stride == 1; }

/* Half the lanes must have an item. */
static bool fits_lanes(const gn_job *job) {
    int lanes = gn_simd(job->type)->lanes;
    double elements = (double)job->m * (double)(job->n + job->k);
    return job->count > 1 && 2 * job->count >= lanes &&
           elements * lanes * (double)gn_type_size(job->type) <=
               (is_interleaved(job) ? INTERLEAVED_LANE_BYTES : LANE_BYTES);
}

static bool lanes_suit_cholesky(const gn_job *job) {
    bool separate = job->op->id == GN_OP_CHOLESKY_LOWER && !gn_job_in_place(job, GN_CHOL_L);
    int order = separate ? LANE_FACTOR_ORDER : LANE_ORDER;
    return (job->n <= order || is_interleaved(job)) && fits_lanes(job);
}

static bool lanes_suit_eigen(const gn_job *job) {
    return job->n <= LANE_EIGEN_ORDER && fits_lanes(job);
}

static bool tiles_suit_cholesky(const gn_job *job) {
    bool factored = job->op->id == GN_OP_CHOL_BACKSOLVE;
    if (job->k > TILE_RHS_COUNT || (factored && job->k == 0)) {
        return false;
    }
    /* For one right-hand side, copying a large factor into panels costs more than the solve. */
    if (gn_simd_level_in_use() == GN_SIMD_BASELINE || (factored && job->k == 1)) {
        return job->n <= NARROW_TILE_ORDER;
    }
    if (job->op->id == GN_OP_CHOLESKY_LOWER && gn_blas_threads() == 1) {
        return job->n <= TILE_FACTOR_ORDER;
    }
    int64_t lead = gn_blas_threads() > 1 ? gn_min(job->count, job->settings.threads) - 2 : 0;
    return job->n <= gn_min(TILE_ORDER + lead * TILE_ORDER_PER_THREAD, LARGEST_TILE_ORDER);
}

#define RUN(kernel)                                                                                \
    static gamnum_status run_##kernel(const gn_job *job, gn_result *result) {                      \
        gn_range_method method = gn_simd(job->type)->kernel(job);                                  \
        return gn_cpu_run_slices(job, &method, result);                                            \
    }
RUN(lane_cholesky)
RUN(tile_cholesky)
RUN(lane_qr)
RUN(lane_eigen)

const gn_cpu_kernel gn_cpu_lane_cholesky = {"simd_lanes", GN_CHOLESKY_OPS, lanes_suit_cholesky,
                                            run_lane_cholesky};
const gn_cpu_kernel gn_cpu_tile_cholesky = {"simd_tiles", GN_CHOLESKY_OPS, tiles_suit_cholesky,
                                            run_tile_cholesky};
const gn_cpu_kernel gn_cpu_lane_qr = {"simd_lanes", GN_QR_OPS, fits_lanes, run_lane_qr};
const gn_cpu_kernel gn_cpu_lane_eigen = {"simd_lanes", GN_OP_BIT(SYEVD), lanes_suit_eigen,
                                         run_lane_eigen};
