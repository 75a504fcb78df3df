/* Arguments of the kernels that keep a whole item of the Cholesky ops on the chip. */
#ifndef GN_GPU_CHOLESKY_CHOL_ARGUMENTS_H
#define GN_GPU_CHOLESKY_CHOL_ARGUMENTS_H

#include "gpu/runtime/arguments.h"

enum {
    GN_CHOL_THREAD_MAX_N = 4,
    GN_CHOL_SMALL_THREADS = 128, /* a block of the thread and warp kernels */
    GN_CHOL_PACK_BYTES = 16,     /* the widest load, by which columns are padded */
    GN_CHOL_TILE = 8,
    GN_CHOL_NARROW_PANEL = 64,
    GN_CHOL_WIDE_PANEL = 128,
    GN_CHOL_TILE_THREADS = 256 /* at most; a block has a thread for each row that it holds */
};

/* Operands that the op does not have are absent. */
typedef struct gn_chol_arguments {
    gamnum_view a, b, l, x, inverse, logdet;
    gn_sink sink;
    int factored; /* `a` holds the factor already */
    int strips;   /* of the block kernel: tile rows of workspace, at most one a warp */
} gn_chol_arguments;

#endif
