/* A family's derivatives for every row, on the host and a block at a time, whether they come from
 * the table's formulas or from a custom family's callback. */
#ifndef GN_FIT_FAMILY_ROWS_H
#define GN_FIT_FAMILY_ROWS_H

#include "src/fit/pass.h"

#include <stdlib.h>

/* The groups of gamnum_family_rows. Each brings those before it. */
typedef enum gn_row_detail { GN_ROW_WEIGHTS, GN_ROW_GRADIENT, GN_ROW_HESSIAN } gn_row_detail;

typedef struct gn_family_block {
    /* A row of zero prior weight has zeros. The thetas' arrays are NULL unless they were asked for,
     * and a built-in family's are derivatives in the log of each theta. */
    gamnum_family_rows rows;

    /* With a scale, y can be in any units, and a weight's derivatives may be beyond a double's
     * range. So in newton_eta, fisher_eta and newton_eta_eta, eta counts in multiples of this. */
    double *eta_unit;
    bool *saturated;
} gn_family_block;

typedef struct gn_row_sweep {
    gn_row_detail detail;
    bool with_thetas;

    /* Several threads may call it at once. It adds to `sums`, which are its block's own. */
    void (*visit)(const gn_family_block *block, void *shared, double *sums);
    void *shared;

    /* Set to the totals over this shard's rows, which do not depend on the threads. */
    double *sums;
    int64_t sum_count;
} gn_row_sweep;

/* A custom family is evaluated at the data's thetas, and the others at those of `model`. */
gamnum_status gn_sweep_rows(const gn_data *data, const gn_row_model *model, const double *eta,
                            const gn_row_sweep *sweep);

static inline int64_t gn_pair_count(int64_t thetas) { return thetas * (thetas + 1) / 2; }

/* The column for thetas j and k, in either order. */
static inline int64_t gn_pair_column(int64_t j, int64_t k, int64_t thetas) {
    return gn_pair_count(thetas) - gn_pair_count(thetas - gn_min(j, k)) + llabs(j - k);
}

#endif
