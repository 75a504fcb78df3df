/* When PIRLS is done, and when the normal equations can be trusted. A step's `gain` is step' H
 * step, the squared Newton decrement (Boyd and Vandenberghe 2004, section 9.5): by the quadratic
 * model, the penalized deviance will fall by that much. */
#ifndef GN_BASE_FAMILY_CONVERGENCE_H
#define GN_BASE_FAMILY_CONVERGENCE_H

#include "base/family/response.h"

#include <float.h>

/* What a step and its point say about progress, all in units of the penalized deviance. */
typedef struct gn_convergence {
    double objective;
    double gain, last_gain; /* that this step and the one before promise */
    double floor;           /* the gain that rounding alone can promise */
    double noise;           /* the rounding in the objective */
    double scale;           /* what counts as a unit */
} gn_convergence;

/* `rounding` is GN_SUM_ROUNDING plus the sum of H(j, j) beta(j)^2, for cancellation within eta. */
GN_FORMULA gn_convergence gn_convergence_at(const gn_response *response, double objective,
                                            double rounding, double gain, double last_gain) {
    double floor = 16 * DBL_EPSILON * DBL_EPSILON * rounding;
    double noise = 1e-12 * objective + 2 * sqrt(fabs(objective)) * sqrt(floor) + floor;
    double scale = response->known_scale > 0
                       ? response->known_scale
                       : gn_greater(objective / response->rows, response->least_scale);
    gn_convergence convergence = {objective, gain, last_gain, floor, noise, scale};
    return convergence;
}

typedef enum gn_stage { GN_GO_ON, GN_LAST_STEP, GN_SETTLED } gn_stage;

/* A small gain is final only once it falls as fast as Newton's does near an optimum, or has stopped
 * falling. A steady fall means that coefficients are still running off, as under separation. */
GN_FORMULA gn_stage gn_stage_of(const gn_convergence *convergence, double tolerance) {
    double gain = convergence->gain;
    double small = tolerance * convergence->scale;
    if (gain <= 1e-8 * small + convergence->floor / 1000) {
        return GN_SETTLED;
    }
    bool fast = gain <= small && gain <= 1e-3 * convergence->last_gain;
    bool stuck = gain <= small + convergence->noise && gain >= 0.9 * convergence->last_gain;
    return fast || stuck || gain <= 1e-5 * small + convergence->floor ? GN_LAST_STEP : GN_GO_ON;
}

/* Armijo's rule, for a step cut to `length`. */
GN_FORMULA bool gn_gains_enough(const gn_convergence *convergence, double length,
                                double objective) {
    return objective <=
           convergence->objective - 1e-4 * length * convergence->gain + convergence->noise;
}

/* The inflation of H is the sum of its variance inflation factors: the trace of its inverse once it
 * is scaled to a unit diagonal. Steps from the normal equations converge below the first limit.
 * Their edf and logdet lose about the inflation times eps, so those need the second. */
#define GN_STEP_INFLATION 1e11
#define GN_RESULT_INFLATION 1e8

/* What brings a Hessian's diagonal entry to 1 or -1. Zero stays, and NaN or infinity gives NaN. */
GN_FORMULA double gn_hessian_scale(double diagonal) {
    if (!isfinite(diagonal)) {
        return NAN;
    }
    return diagonal == 0 ? 1 : 1 / sqrt(fabs(diagonal));
}

/* Beyond this gn_hessian_scale, squares in X'WX may have underflowed. */
#define GN_LARGEST_SCALE 1e140

#endif
