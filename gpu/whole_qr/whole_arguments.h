/* The arguments of the kernels that take a QR from input to outcome in one launch. */
#ifndef GN_GPU_WHOLE_QR_WHOLE_ARGUMENTS_H
#define GN_GPU_WHOLE_QR_WHOLE_ARGUMENTS_H

#include "gpu/qr/qr_arguments.h"

typedef struct gn_qr_whole_arguments {
    gamnum_view a, result;
    gamnum_view tau; /* absent: the result is R alone */
    gn_sink sink;
    int in_place;
} gn_qr_whole_arguments;

typedef struct gn_qr_small_arguments {
    gn_qr_whole_arguments whole;
    gn_qr_team team;
} gn_qr_small_arguments;

/* The square kernels exist for each X(largest order, a team's lanes down a column and across a
 * row, blocks on a multiprocessor). */
#define GN_QR_SQUARES(X)                                                                           \
    X(4, 1, 4, 16)                                                                                 \
    X(8, 2, 2, 8)                                                                                  \
    X(12, 2, 4, 10)                                                                                \
    X(16, 4, 4, 10)                                                                                \
    X(24, 4, 4, 8)                                                                                 \
    X(32, 4, 4, 4)                                                                                 \
    X(48, 4, 8, 4)                                                                                 \
    X(64, 4, 16, 4)                                                                                \
    X(104, 8, 16, 2)                                                                               \
    X(128, 8, 32, 1)

/* A block is one team, or two warps of several. */
#define GN_QR_SQUARE_THREADS(team_size) ((team_size) > 32 ? (team_size) : 64)

/* A strip is WIDTH columns. It has a slot for each SLOT_ROWS rows, in which each warp has 8. */
enum {
    GN_QR_STRIP_WIDTH = 32,
    GN_QR_STRIP_THREADS = 256,
    GN_QR_SLOT_ROWS = 64,
    GN_QR_STRIP_SLOTS = 9,
    GN_QR_SLOT_BYTES = GN_QR_SLOT_ROWS * GN_QR_STRIP_WIDTH * 8,
    GN_QR_STRIP_T_BYTES = GN_QR_STRIP_WIDTH * GN_QR_STRIP_WIDTH * 8,
    GN_QR_STRIP_SUM_BYTES = 10 * GN_QR_STRIP_T_BYTES + 7 * GN_QR_STRIP_WIDTH * 8
};

typedef struct gn_qr_strips_arguments {
    gn_qr_whole_arguments whole;
    char *panels;       /* for each block and strip: T, then the slots of V */
    gamnum_view backup; /* in place: an item for each block */
} gn_qr_strips_arguments;

#endif
