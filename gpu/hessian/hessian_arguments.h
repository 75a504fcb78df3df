#ifndef GN_GPU_HESSIAN_HESSIAN_ARGUMENTS_H
#define GN_GPU_HESSIAN_HESSIAN_ARGUMENTS_H

#include "base/family/convergence.h"
#include "base/roles.h"
#include "gpu/runtime/arguments.h"

enum { GN_HESSIAN_THREADS = 128 };

/* Adds sp times the square to each item of `copies`, which are disjoint parts of one matrix. */
typedef struct gn_add_block_arguments {
    gamnum_view square, copies;
    double sp;
} gn_add_block_arguments;

typedef struct gn_scaling_arguments {
    gamnum_view gram, penalty, dropped, result, scale;
    double ridge;
} gn_scaling_arguments;

/* result = diag(scale) matrix, times diag(scale) too if `both_sides`. They may be the same. */
typedef struct gn_unscale_arguments {
    gamnum_view matrix, scale, result;
    int both_sides;
} gn_unscale_arguments;

/* In the terms of cpu/hessian/traces.c. Entry (a, k) of `parts` is line a's part of the trace with
 * penalty k, and the last column has its part of its own penalty's trace. */
typedef struct gn_traces_arguments {
    gamnum_view products, parts, traces;
    const int64_t *columns, *first_lines;
} gn_traces_arguments;

/* One step of pivoted Cholesky, which leaves rows and columns in their places. `rest` has been
 * updated by the earlier panels. The step reads column `step` % 2 of `pivots`, the diagonal of what
 * is left, and writes the other; a row that has been the pivot has -1 there. It sets a column of
 * `panel` and a row of `root`. */
typedef struct gn_pivot_arguments {
    gamnum_view rest, panel, pivots, scale, root;
    int64_t step;
} gn_pivot_arguments;

#endif
