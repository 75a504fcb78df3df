#include "gpu/cholesky/chol_plan.h"

#include "gpu/backend.h"
#include "gpu/cholesky/chol_arguments.h"

/* A job takes the first method whose limit admits n, if the item fits on the chip; otherwise
 * panels. On an H200 the same limits suit one item and thousands. */
static const struct {
    int64_t max_n;
    gn_chol_method method;
} methods[] = {
    {GN_CHOL_THREAD_MAX_N, GN_CHOL_BY_THREAD},
    {32, GN_CHOL_BY_WARP},
    {224, GN_CHOL_BY_BLOCK},
};

enum {
    /* Up to this many rows for each multiprocessor, launches cost more than arithmetic. */
    FEW_ROWS = 256,
    /* A cuBLAS update computes its top square whole. Above this many elements in those squares,
     * their wasted halves cost more than another launch. */
    LARGEST_GEMM_SQUARES = 1 << 22
};

int64_t gn_chol_tile_bytes(int64_t rows, int64_t cols, int64_t strips) {
    int64_t across = gn_ceil_div(cols, GN_CHOL_TILE);
    int64_t tiles = (gn_ceil_div(rows, GN_CHOL_TILE) + strips) * across - across * (across - 1) / 2;
    return (tiles * GN_CHOL_TILE + across + 1) * GN_CHOL_TILE * (int64_t)sizeof(double);
}

static bool fits_on_chip(const gn_lease *lease, const gn_job *job) {
    /* An item's right-hand sides are solved in turn, so many of them need many items. */
    return (job->k <= 32 || job->k <= job->count / 32) &&
           gn_chol_tile_bytes(job->n, job->n, 1) <= lease->max_shared_bytes;
}

gn_chol_method gn_chol_method_for(const gn_lease *lease, const gn_job *job) {
    for (size_t row = 0; row < sizeof methods / sizeof *methods; row++) {
        if (job->n <= methods[row].max_n && fits_on_chip(lease, job)) {
            return methods[row].method;
        }
    }
    return GN_CHOL_BY_PANELS;
}

bool gn_has_slow_doubles(const gn_lease *lease) {
    const gn_gpu_info *card = &gn_gpu_load()->device[lease->device->index];
    return card->f32_flops > 4 * card->f64_flops;
}

gn_chol_blocking gn_chol_blocking_for(const gn_lease *lease, gamnum_view a,
                                      gn_precision precision) {
    /* Wide panels take fewer launches, and narrow ones let two blocks share a multiprocessor. */
    bool wide =
        a.count * a.rows <= FEW_ROWS * (int64_t)lease->multiprocessors &&
        gn_chol_tile_bytes(GN_CHOL_TILE_THREADS, GN_CHOL_WIDE_PANEL, 0) <= lease->max_shared_bytes;
    int64_t width = wide ? GN_CHOL_WIDE_PANEL : GN_CHOL_NARROW_PANEL;
    gn_chol_blocking blocking = {.width = width, .cublas_depth = INT64_MAX, .gemm_width = width};
    if (precision != GN_PRECISION_FULL) {
        blocking.cublas_depth = GN_CHOL_REDUCED_DEPTH;
    } else if (a.type == GAMNUM_F32 && gn_has_slow_doubles(lease)) {
        blocking.cublas_depth = width;
    }
    while (blocking.cublas_depth < a.rows && 2 * blocking.gemm_width < a.rows &&
           4 * blocking.gemm_width * blocking.gemm_width * a.count <= LARGEST_GEMM_SQUARES) {
        blocking.gemm_width *= 2;
    }
    return blocking;
}
