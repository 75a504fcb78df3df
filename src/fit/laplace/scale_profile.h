/* The terms of laplace.h's score that hold the scale, at their minimum over it if it is unknown. */
#ifndef GN_FIT_LAPLACE_SCALE_PROFILE_H
#define GN_FIT_LAPLACE_SCALE_PROFILE_H

#include "src/fit/family/saturated_total.h"
#include "src/fit/pirls/fitter.h"

typedef struct gn_scale_profile {
    const gn_fitter *fitter;
    gn_saturated_total saturated;
    double unpenalized; /* M */

    double precision;        /* 1 / (scale gamma) */
    double value, curvature; /* the latter in log precision; infinite if the scale is known */
    double deviance;         /* Dp, with any floor */
    double gap;              /* in log precision, from the saturated total's to this one */

    double best_precision, best_value; /* for Tweedie: 1 / scale at the least value so far, or 0 */
} gn_scale_profile;

/* `restricted` is for REML. A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_scale_profile_open(gn_scale_profile *profile, const gn_fitter *fitter,
                                    double unpenalized, bool restricted);
void gn_scale_profile_close(gn_scale_profile *profile);

/* `roughly` allows Taylor's series from a sum over the rows that is a hundredth off. It is
 * collective. */
gamnum_status gn_profile_scale(gn_scale_profile *profile, double deviance, bool roughly);

/* Derivatives of ls / gamma at that scale, in the variables of saturated_total.h. */
double gn_saturated_slope(const gn_scale_profile *profile, int64_t j);
double gn_saturated_curvature(const gn_scale_profile *profile, int64_t j, int64_t k);

#endif
