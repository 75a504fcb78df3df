#ifndef GN_GPU_DESIGN_DESIGN_ARGUMENTS_H
#define GN_GPU_DESIGN_DESIGN_ARGUMENTS_H

#include "base/family/convergence.h"
#include "gpu/runtime/arguments.h"

enum { GN_ROW_THREADS = 128, GN_ROW_BLOCKS_A_PROCESSOR = 6 };

/* Without y, only eta = X beta is formed. Every other view is optional. */
typedef struct gn_rows_arguments {
    gamnum_view x, beta, y, prior_weight, offset;
    gamnum_view eta, weight, root_weight, score;
    gamnum_view sums; /* GN_SUM_COUNT x 1, an item for each block */
    gn_row_model model;
} gn_rows_arguments;

/* With product = X lower(V). */
typedef struct gn_variances_arguments {
    gamnum_view x, v, product, result;
} gn_variances_arguments;

enum { GN_TOTAL_ROWS = 32, GN_MOST_TOTAL_WARPS = 32, GN_MOST_TOTALS = 3 };

/* Adds the items of `partial` to the lower triangle of `total`, in a fixed order. */
typedef struct gn_total {
    gamnum_view partial, total;
    int64_t blocks;
} gn_total;

typedef struct gn_totals_arguments {
    gn_total total[GN_MOST_TOTALS];
} gn_totals_arguments;

#endif
