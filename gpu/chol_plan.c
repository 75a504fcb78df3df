#include "gpu/chol_plan.h"

#include "gpu/kernels/chol.h"

/* The first row that admits the job, and that the card has the shared memory for. Measured on an
 * H100. Each kernel takes any smaller n too, at a cost that falls with n. */
static const struct {
    int64_t max_n, min_count;
    gn_chol_method method;
} methods[] = {
    {GN_CHOL_THREAD_MAX_N, 1, GN_CHOL_BY_THREAD},
    {32, 1, GN_CHOL_BY_WARP},
    {GN_CHOL_ON_CHIP_MAX_N, 1, GN_CHOL_BY_BLOCK},
    {6144, 1, GN_CHOL_BY_PANELS},
};

int64_t gn_chol_tile_bytes(int64_t rows, int64_t cols, int64_t strips) {
    int64_t across = gn_ceil_div(cols, GN_CHOL_TILE);
    int64_t tiles = (gn_ceil_div(rows, GN_CHOL_TILE) + strips) * across - across * (across - 1) / 2;
    return (tiles * GN_CHOL_TILE + across + 1) * GN_CHOL_TILE * (int64_t)sizeof(double);
}

static bool fits_on_chip(const gn_lane *lane, const gn_job *job) {
    /* An item's right-hand sides are solved in turn, so many of them need many items. */
    return (job->k <= 32 || job->k <= job->count / 32) &&
           gn_chol_tile_bytes(job->n, job->n, 1) <= lane->max_shared_bytes;
}

gn_chol_method gn_chol_method_for(const gn_lane *lane, const gn_job *job) {
    for (size_t row = 0; row < sizeof methods / sizeof *methods; row++) {
        if (job->n <= methods[row].max_n && job->count >= methods[row].min_count &&
            (methods[row].method == GN_CHOL_BY_PANELS || fits_on_chip(lane, job))) {
            return methods[row].method;
        }
    }
    return GN_CHOL_BY_VENDOR;
}

/* Wide panels take fewer launches, and narrow ones let two blocks share a multiprocessor. */
int64_t gn_chol_panel_width(const gn_lane *lane, int64_t n, int64_t count) {
    bool wide = count * n <= 256 * (int64_t)lane->multiprocessors &&
                gn_chol_tile_bytes(GN_CHOL_TILE_THREADS, 128, 0) <= lane->max_shared_bytes;
    return wide ? 128 : 64;
}
