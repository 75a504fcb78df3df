/* Fitting columns into a block's registers, and launching the kernels that work on them there. */
#ifndef GN_GPU_QR_QR_TILING_H
#define GN_GPU_QR_QR_TILING_H

#include "gpu/qr/qr_arguments.h"
#include "gpu/runtime/lease.h"

typedef struct gn_qr_tiling {
    gamnum_type type;
    int depth, thread_cols; /* 0 where no tile will do */
    gn_qr_team team;
    int resident;           /* teams that the whole device holds at once */
    int64_t extra_elements; /* of shared memory, for the kernel's own use */
} gn_qr_tiling;

/* Each kernel has tiles of its own. Only the first needs all of an item's columns at once. */
typedef enum gn_qr_use { GN_QR_FOR_WHOLE, GN_QR_FOR_PANEL, GN_QR_FOR_APPLY } gn_qr_use;

/* The quickest tiling that has all of a view's rows. */
gn_qr_tiling gn_qr_tiling_for_columns(const gn_lease *lease, gamnum_view view, gn_qr_use use);

/* The quickest tiling that has all of `cols` columns, for `count` items of `rows` rows that go
 * through it in as many passes as they need. */
gn_qr_tiling gn_qr_tiling_for_rows(const gn_lease *lease, gamnum_type type, int64_t rows,
                                   int64_t cols, int64_t count);

static inline int64_t gn_qr_tile_rows(gn_qr_tiling tiling) {
    return (int64_t)tiling.depth * tiling.team.row_threads;
}

static inline int64_t gn_qr_tile_cols(gn_qr_tiling tiling) {
    return (int64_t)tiling.thread_cols * tiling.team.groups;
}

/* The longest column that a tile holds. */
int64_t gn_qr_most_tile_rows(gamnum_type type);

/* Launches the tiling's instance of the kernel `name`. */
void gn_qr_launch_tiles(gn_lease *lease, const char *module, const char *name, gn_qr_tiling tiling,
                        int64_t teams, const void *arguments);

#endif
