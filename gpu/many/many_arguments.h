#ifndef GN_GPU_MANY_MANY_ARGUMENTS_H
#define GN_GPU_MANY_MANY_ARGUMENTS_H

#include "gpu/many/rough_rounds.h"
#include "gpu/runtime/arguments.h"

enum { GN_MANY_THREADS = 128, GN_MANY_MOST_STEP_THREADS = 256 };

/* A system is these vectors of length p, then a Hessian's lower triangle, packed by columns. */
enum {
    GN_SYSTEM_GRADIENT,
    GN_SYSTEM_DIAGONAL,
    GN_SYSTEM_ROOTS,
    GN_SYSTEM_SPARE,
    GN_SYSTEM_VECTORS
};

/* A slot is a column in the matrix products of a round, and each unfinished response has one.
 * What lasts between rounds is kept by response, and the rest by slot. */
typedef struct gn_many_arguments {
    /* By response; what they share has an item stride of zero. */
    gamnum_view y, prior_weight, offset, theta;
    gamnum_view penalty;            /* packed, with both triangles */
    gamnum_view beta, step, report; /* the standard errors end in the step's place */
    gn_fast_fit *state;
    gn_activity *activity;
    gn_sink sink;

    /* By slot, a column each. `weight` holds X trial until the weights replace it. */
    gamnum_view trial, weight, score, system;
    gamnum_view rough_weight, rough_gram; /* floats, for the weights and X'WX of a rough round */
    double *sums;                         /* GN_SUM_COUNT for each segment of each slot */
    int *response;
    int64_t slots;

    int segments, segment_rows; /* a warp takes one segment of a response's rows */
    gn_many_model model;
    bool at_start; /* every trial is zero, and X trial was not formed */
    bool rough;
} gn_many_arguments;

/* Each row of `products`, in floats or doubles, is the packed lower triangle of x' x for that row
 * of x. */
typedef struct gn_products_arguments {
    gamnum_view x, products;
} gn_products_arguments;

#endif
