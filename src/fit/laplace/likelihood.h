/* The saturated model's log likelihood, summed over a model's rows. */
#ifndef GN_FIT_LAPLACE_LIKELIHOOD_H
#define GN_FIT_LAPLACE_LIKELIHOOD_H

#include "base/family/formula.h"

enum { GN_SCALE_VALUE, GN_SCALE_SLOPE, GN_SCALE_CURVATURE, GN_SCALE_TERMS };

typedef struct gn_saturated_model {
    const gamnum_model *model;
    int threads;
    double precision; /* of the last sum over the rows; 0 at first */
    gn_log_derivatives last;
} gn_saturated_model;

/* The part that is free of the scale. */
double gn_total_saturated(const gn_saturated_model *saturated);

/* The rest of it at precision = 1 / scale, with its two derivatives in log precision. `roughly`
 * allows Taylor's series from a sum nearby. */
void gn_saturated_by_scale_at(gn_saturated_model *saturated, double precision, bool roughly,
                              double terms[GN_SCALE_TERMS]);

#endif
