/* Arguments of the kernels that factor large batches, whose orders may differ. */
#ifndef GN_GPU_CHOLESKY_BATCH_CHOL_BATCH_ARGUMENTS_H
#define GN_GPU_CHOLESKY_BATCH_CHOL_BATCH_ARGUMENTS_H

#include "gpu/cholesky/chol_arguments.h"

enum {
    GN_FRAGMENT_THREADS = 128,
    GN_LEFT_WIDTH = 64,
    GN_LEFT_THREADS = 2 * GN_LEFT_WIDTH,
    GN_LEFT_STAGES = 6,
    GN_RAGGED_THREADS = 256 /* at most */
};

/* The order of the leading block that chol_fragments factors. Whole squares follow it. */
#define GN_FIRST_SQUARE(order) (((order)-1) % GN_LEFT_WIDTH + 1)

typedef struct gn_factor_arguments {
    gamnum_view a, l;      /* column-major batches, or the columns of a ragged one */
    const int64_t *starts; /* ragged: count + 1 offsets, as in gn_ragged; otherwise NULL */
    const int32_t *items;  /* optional: which `count` items to take */
    int64_t count;
    gn_sink sink;
    int least_order;   /* chol_fragments leaves smaller items alone, and those too large for it */
    int step;          /* of chol_left */
    int squares;       /* its blocks for each item */
    int self_checking; /* or else LAPACK-like, with l the same as a */
} gn_factor_arguments;

/* Operands that the op does not have are absent. */
typedef struct gn_ragged_arguments {
    gamnum_view a, b, l, x;
    gamnum_view factor, solution; /* where they are worked out: an operand, or scratch */
    const int64_t *square_starts, *side_starts;
    gn_sink sink;
    int factored; /* `factor` is the input; otherwise the sink has its outcomes */
} gn_ragged_arguments;

#endif
