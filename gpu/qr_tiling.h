/* Fitting columns into a block's registers, and launching the kernels that work on them there. */
#ifndef GN_GPU_QR_TILING_H
#define GN_GPU_QR_TILING_H

#include "gpu/kernels/qr.h"
#include "gpu/lane.h"

typedef struct gn_qr_tiling {
    gamnum_type type;
    int depth; /* 0 where the columns are too long for any tile */
    gn_qr_team team;
    int resident; /* teams that the whole device holds at once */
} gn_qr_tiling;

/* The quickest tiling for a view's columns, which may take them in several passes. With
 * `shared_warp`, small teams share a warp; otherwise a team is whole warps. */
gn_qr_tiling gn_qr_tiling_for_columns(const gn_lane *lane, gamnum_view view, bool shared_warp);

/* The quickest tiling that has all of `cols` columns, for `count` items of `rows` rows that go
 * through it in as many passes as they need. */
gn_qr_tiling gn_qr_tiling_for_rows(const gn_lane *lane, gamnum_type type, int64_t rows,
                                   int64_t cols, int64_t count);

static inline int64_t gn_qr_tile_rows(gn_qr_tiling tiling) {
    return (int64_t)tiling.depth * tiling.team.lanes;
}

static inline int64_t gn_qr_tile_cols(gn_qr_tiling tiling) {
    return (int64_t)GN_QR_SLOTS * tiling.team.groups;
}

/* The longest column that a tile holds. */
int64_t gn_qr_most_tile_rows(gamnum_type type);

/* Whether one tile holds a whole item. */
bool gn_qr_fits_tile(const gn_lane *lane, gamnum_view view);

/* Launches the tiling's instance of the kernel `name`. */
void gn_qr_launch_tiles(gn_lane *lane, const char *module, const char *name, gn_qr_tiling tiling,
                        int64_t teams, const void *arguments);

#endif
