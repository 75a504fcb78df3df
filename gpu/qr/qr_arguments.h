/* The arguments of the QR kernels. */
#ifndef GN_GPU_QR_QR_ARGUMENTS_H
#define GN_GPU_QR_QR_ARGUMENTS_H

#include "gpu/runtime/arguments.h"

/* ---- Tiles in registers ---------------------------------------------------------------------- */

enum {
    GN_QR_THREAD_COLS = 4,
    GN_QR_PANEL_WIDTH = 32,
    GN_QR_FEWEST_PANEL_ROW_THREADS = 16,
    GN_QR_LONG_PANEL_WIDTH = 8, /* of a panel too tall for any tile */
    GN_QR_LONG_PANEL_THREADS = 512,
    GN_QR_SUM_ELEMENTS = 128 /* shared memory for each warp's sums */
};

/* The tile kernels exist for each X(type's suffix, type, depth, thread_cols, most threads in a
 * block). */
#define GN_QR_TILES(X)                                                                             \
    X(f32, float, 4, 4, 512)                                                                       \
    X(f32, float, 8, 4, 512)                                                                       \
    X(f32, float, 12, 4, 512)                                                                      \
    X(f32, float, 16, 4, 512)                                                                      \
    X(f64, double, 4, 4, 512)                                                                      \
    X(f64, double, 8, 4, 384)                                                                      \
    X(f64, double, 12, 4, 256)                                                                     \
    X(f64, double, 16, 4, 256)

/* A team of row_threads x groups threads holds a tile. Each group has `thread_cols` columns, and
 * each of its threads has `depth` rows of them. A block is one team, or one warp of several. */
typedef struct gn_qr_team {
    int row_threads; /* a power of two */
    int groups;
} gn_qr_team;

/* A mailbox is the shared memory through which a thread gets its rows of a reflector, and tau.
 * An odd number of 16-byte words keeps the threads in different banks. */
#define GN_QR_MAILBOX_BYTES(depth, element_size) ((((depth) * (element_size) / 16 + 1) | 1) * 16)

/* Matrix products need V explicit, with its ones and zeros written out. The diagonal blocks of R
 * that those replace go to `saved_r`: block_width x min(m, n), or absent to discard them. With
 * `restore`, they are put back. */
typedef struct gn_qr_explicit_v {
    gamnum_view a, saved_r;
    int64_t first, count; /* columns */
    int block_width;
    int restore;
} gn_qr_explicit_v;

typedef struct gn_qr_panel_arguments {
    gamnum_view panel, tau;
    gamnum_view result; /* the panel again: a compiler that knew would spill its addresses */
    gn_qr_explicit_v explicit_v; /* done afterwards */
    gn_qr_team team;
} gn_qr_panel_arguments;

typedef struct gn_qr_apply_arguments {
    gamnum_view qr, tau, c;
    gn_qr_team team;
    int transpose;
} gn_qr_apply_arguments;

/* ---- Block reflectors ------------------------------------------------------------------------ */

enum {
    GN_QR_MAX_BLOCK_WIDTH = 128,
    GN_QR_THREADS = 256,
    GN_QR_APPLY_T_COLUMNS = 64 /* of w, for each block */
};

/* w = T w, or T' w, for the T of the reflectors V with gram = V'V. */
typedef struct gn_qr_apply_t_arguments {
    gamnum_view gram, tau, w;
    int transpose;
} gn_qr_apply_t_arguments;

/* Scales each column of a by a power of two, to a norm of at most 1; or scales R back. */
typedef struct gn_qr_balance_arguments {
    gamnum_view a;
    int *exponents;
    int undo;
} gn_qr_balance_arguments;

/* A block makes ROWS x COLS of c. Each of the STAGES in shared memory holds DEPTH steps of the
 * inner dimension of both factors. */
enum {
    GN_QR_SPLIT_THREADS = 256,
    GN_QR_SPLIT_STAGES = 3,
    GN_QR_SPLIT_ROWS = 128,
    GN_QR_SPLIT_COLS = 64,
    GN_QR_SPLIT_DEPTH = 32,
    GN_QR_SPLIT_PITCH = 40,
    GN_QR_SPLIT_STAGE = (GN_QR_SPLIT_ROWS + GN_QR_SPLIT_COLS) * GN_QR_SPLIT_PITCH
};

/* For c = a'b and c -= a b, in column-major floats of magnitude 2 at most. */
typedef struct gn_qr_split_arguments {
    gamnum_view a, b, c;
} gn_qr_split_arguments;

/* ---- Triangles ------------------------------------------------------------------------------- */

/* `triangles` has `blocks` triangles, one above another. Each is folded with its own range of
 * the rows of diag(row_scale) [left right]. */
typedef struct gn_qr_fold_arguments {
    gamnum_view left, right, triangles;
    const double *row_scale;
    int64_t blocks, rows_per_block;
    gn_qr_team team;
} gn_qr_fold_arguments;

/* Fills each item of `work` with a triangle above rows of its range, from `offset` on; or takes
 * the triangle back. */
typedef struct gn_qr_work_arguments {
    gn_qr_fold_arguments fold;
    gamnum_view work;
    int64_t offset;
    int take_back;
} gn_qr_work_arguments;

/* Copies the upper part of `from`, or of the identity if that is absent, with zeros below. */
typedef struct gn_qr_upper_arguments {
    gamnum_view from, to;
} gn_qr_upper_arguments;

/* Finds what is not finite in the upper part of r, and the first negligible diagonal entry among
 * its first `ranked` columns. */
typedef struct gn_qr_inspect_arguments {
    gamnum_view r;
    gn_sink sink;
    int64_t ranked;
    double tolerance;
    int first_report; /* the outcomes are not yet set */
} gn_qr_inspect_arguments;

#endif
