/* The saturated model's log likelihood, summed over a fit's rows on every shard. Its variables are
 * the model's thetas, as in rows.h, and last the log of the precision, which is 1 / scale. */
#ifndef GN_FIT_FAMILY_SATURATED_TOTAL_H
#define GN_FIT_FAMILY_SATURATED_TOTAL_H

#include "src/fit/pass.h"

typedef struct gn_saturated_total {
    const gn_data *data;
    int64_t order; /* the number of variables */

    /* The last sum: its value, gradient and Hessian lie one after the other. */
    double *value, *gradient, *hessian;
    double precision, *thetas; /* where it was taken; the precision is 0 at first */

    double free_part; /* under GN_PRECISION, what does not depend on the scale */
    void *memory;
} gn_saturated_total;

/* A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_saturated_total_open(gn_saturated_total *total, const gn_data *data);
void gn_saturated_total_close(gn_saturated_total *total);

/* Sums the rows anew, unless the last sum has the data's thetas and is within `reach` of this log
 * precision. Taylor's series must then bridge the gap. It is collective. */
gamnum_status gn_sum_saturated_near(gn_saturated_total *total, const gn_row_model *model,
                                    double precision, double reach);

#endif
