/* Arguments of the kernels around a reduced-precision Cholesky factor. Each takes its items from
 * the grid's y. */
#ifndef GN_GPU_CHOLESKY_CHOL_REDUCED_ARGUMENTS_H
#define GN_GPU_CHOLESKY_CHOL_REDUCED_ARGUMENTS_H

#include "gpu/runtime/arguments.h"

enum {
    GN_REDUCED_THREADS = 256,
    GN_RESIDUAL_ROWS = 32,
    GN_REFINE_SHARED_BYTES = sizeof(double) * 2 * (GN_REDUCED_THREADS + GN_RESIDUAL_ROWS)
};

typedef struct gn_scale_arguments {
    gamnum_view from;
    gamnum_view to;     /* of floats */
    gamnum_view scales; /* n x 1 doubles, the diagonal of D */
    int undo;           /* to = D^-1 from, rather than D from D */
} gn_scale_arguments;

/* The grid's z is the right-hand side. */
typedef struct gn_refine_arguments {
    gamnum_view a, b, x, residual, scales;
    gamnum_view step;                /* of floats: the scaled residual, and then the correction */
    gamnum_view sizes;               /* 1 x k: what each column of `step` was divided by */
    unsigned long long *worst_error; /* the bits of a double, which order as its value does */
} gn_refine_arguments;

#endif
