/* What the REML score needs of a family beyond its deviance. */
#ifndef GN_FIT_SMOOTHING_LIKELIHOOD_H
#define GN_FIT_SMOOTHING_LIKELIHOOD_H

#include "base/family/family.h"

/* The derivative in eta of a row's observed weight, given what gn_unit_at says of the row. */
double gn_weight_slope(const gn_row_model *model, double y, double eta, gn_unit unit);

/* The part of the saturated model's log likelihood that is free of the scale, over these rows. */
double gn_saturated_constant(const gamnum_model *model);

/* The rest of it, for gaussian and gamma, with its two derivatives in log(1 / scale). */
enum { GN_SCALE_VALUE, GN_SCALE_SLOPE, GN_SCALE_CURVATURE, GN_SCALE_TERMS };
void gn_saturated_by_scale(const gamnum_model *model, double precision,
                           double terms[GN_SCALE_TERMS]);

#endif
