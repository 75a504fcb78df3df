/* The saturated model's log likelihood, summed over a model's rows. */
#ifndef GN_FIT_SMOOTHING_LIKELIHOOD_H
#define GN_FIT_SMOOTHING_LIKELIHOOD_H

#include "include/gamnum.h"

/* The part that is free of the scale. */
double gn_total_saturated(const gamnum_model *model);

/* The rest of it at precision = 1 / scale, with its two derivatives in log precision. */
enum { GN_SCALE_VALUE, GN_SCALE_SLOPE, GN_SCALE_CURVATURE, GN_SCALE_TERMS };
void gn_total_saturated_by_scale(const gamnum_model *model, double precision,
                                 double terms[GN_SCALE_TERMS]);

#endif
