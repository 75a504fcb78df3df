/* The saturated model's log likelihood, on the host. A row's log likelihood is this less
 * prior weight x precision x half deviance, where the precision is 1 / scale. */
#ifndef GN_BASE_FAMILY_SATURATED_H
#define GN_BASE_FAMILY_SATURATED_H

#include "base/family/formula.h"

/* The variables are the log of each theta, and then that of the precision. */
enum { GN_LOG_PRECISION = GN_MOST_THETAS, GN_SATURATED_VARIABLES };

typedef struct gn_saturated {
    double value;
    double gradient[GN_SATURATED_VARIABLES];
    double hessian[GN_SATURATED_VARIABLES][GN_SATURATED_VARIABLES]; /* both triangles */
} gn_saturated;

/* Adds that of the rows from `first` to before `end`. `weights` is optional, and a family with no
 * scale ignores the precision. Where the family's weighting is GN_PRECISION, a precision of 0
 * leaves out each row's gn_saturated_by_scale. */
void gn_sum_saturated(const gn_row_model *model, gamnum_view y, gamnum_view weights, int64_t first,
                      int64_t end, double precision, gn_saturated *sum);

/* Where the family's weighting is GN_PRECISION, the part of a row's that depends on the scale, at
 * prior weight / scale; otherwise zeros. */
gn_log_derivatives gn_saturated_by_scale(gamnum_family family, double precision);

/* sum += times x term */
void gn_saturated_add(gn_saturated *sum, double times, const gn_saturated *term);

#endif
