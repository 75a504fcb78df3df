/* Arguments of the kernels of the blocked Cholesky factorization. */
#ifndef GN_GPU_CHOLESKY_CHOL_PANEL_ARGUMENTS_H
#define GN_GPU_CHOLESKY_CHOL_PANEL_ARGUMENTS_H

#include "gpu/cholesky/chol_arguments.h"

enum { GN_CHOL_FINISH_THREADS = 256, GN_CHOL_FINISH_COLUMNS = GN_CHOL_FINISH_THREADS / 32 };

typedef struct gn_panel_arguments {
    gamnum_view panel;    /* from the diagonal down */
    gamnum_view diagonal; /* gets the factor of the top square, which other blocks still read */
    gamnum_view halves;   /* optional: gets the rows below the square in FP16, whatever its type */
    gn_sink sink;
    int first_column;
    int block_rows; /* below the square */
} gn_panel_arguments;

enum {
    GN_UPDATE_THREADS = 128,
    GN_UPDATE_TILE = 64,
    GN_UPDATE_STAGES = 3,
    GN_UPDATE_STAGE_BYTES = 128,  /* of each row of A */
    GN_UPDATE_PADDING_BYTES = 32, /* of each column, against bank conflicts */
};

/* Both views are column-major, and A has a multiple of 32 columns. */
typedef struct gn_update_arguments {
    gamnum_view a, c;
    int tiles_across; /* the grid's x covers this many columns of tiles */
    int aligned;      /* every column of A starts at a multiple of GN_CHOL_PACK_BYTES */
} gn_update_arguments;

typedef struct gn_finish_arguments {
    gamnum_view a;
    gamnum_view diagonals; /* the panels' squares, side by side */
    int gemm_width;        /* updates wrote above the diagonal in squares of this order */
} gn_finish_arguments;

#endif
