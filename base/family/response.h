/* What a response says about how to fit it, and when a fit is done. Both C and CUDA C++ compile
 * this. */
#ifndef GN_BASE_FAMILY_RESPONSE_H
#define GN_BASE_FAMILY_RESPONSE_H

#include "base/family/family.h"

#include <float.h>

/* Sums over the rows of positive weight. */
enum { GN_TALLY_ROWS, GN_TALLY_WEIGHT, GN_TALLY_Y, GN_TALLY_AT_EDGE, GN_TALLY_COUNT };

typedef struct gn_response {
    gn_row_model start; /* of a fit from the data */
    double rows;        /* of positive weight */
    double mean_weight;
    double known_scale; /* what counts as a unit of deviance; 0 if the fit estimates that */
    double edge_scale;  /* the response's size, if a finite eta can reach the range's edge; or 0 */
    bool canonical;     /* Newton's weights are Fisher's */
} gn_response;

GN_FORMULA bool gn_has_free_scale(gamnum_family family) {
    return family == GAMNUM_FAMILY_GAUSSIAN || family == GAMNUM_FAMILY_GAMMA;
}

GN_FORMULA gamnum_link gn_default_link(gamnum_family family) {
    switch (family) {
    case GAMNUM_FAMILY_GAUSSIAN: return GAMNUM_LINK_IDENTITY;
    case GAMNUM_FAMILY_BINOMIAL: return GAMNUM_LINK_LOGIT;
    case GAMNUM_FAMILY_GAMMA: return GAMNUM_LINK_INVERSE;
    default: return GAMNUM_LINK_LOG;
    }
}

GN_FORMULA bool gn_in_range(gamnum_family family, double y) {
    switch (family) {
    case GAMNUM_FAMILY_GAUSSIAN: return true;
    case GAMNUM_FAMILY_BINOMIAL: return y >= 0 && y <= 1;
    case GAMNUM_FAMILY_GAMMA: return y > 0;
    default: return y >= 0;
    }
}

GN_FORMULA void gn_tally_row(gamnum_family family, double y, double prior_weight,
                             double tally[GN_TALLY_COUNT]) {
    tally[GN_TALLY_ROWS] += prior_weight > 0;
    tally[GN_TALLY_WEIGHT] += prior_weight;
    tally[GN_TALLY_Y] += prior_weight * fabs(y);
    tally[GN_TALLY_AT_EDGE] += prior_weight > 0 && y == (family == GAMNUM_FAMILY_BINOMIAL ? 1 : 0);
}

/* A power link weighs a tiny starting mean so heavily that the first step would chase it. */
GN_FORMULA double gn_least_start(gamnum_family family, gamnum_link link, double mean) {
    if (family == GAMNUM_FAMILY_GAUSSIAN) {
        return link == GAMNUM_LINK_IDENTITY ? 0 : mean / 100;
    }
    if (link == GAMNUM_LINK_IDENTITY || link == GAMNUM_LINK_SQRT) {
        return mean / 2;
    }
    return family == GAMNUM_FAMILY_GAMMA ? 0 : fmin(0.1, mean);
}

GN_FORMULA gn_response gn_response_of(gamnum_family family, gamnum_link link, double theta,
                                      const double tally[GN_TALLY_COUNT]) {
    double rows = tally[GN_TALLY_ROWS];
    double weight = tally[GN_TALLY_WEIGHT];
    double events = tally[GN_TALLY_Y];
    double mean = events > 0 ? events / weight : 1;
    bool binomial = family == GAMNUM_FAMILY_BINOMIAL;
    bool canonical = family != GAMNUM_FAMILY_NEGBIN && link == gn_default_link(family);
    gn_row_model start = {family, link,  canonical ? GN_FISHER : GN_NEWTON,
                          1,      theta, gn_least_start(family, link, mean),
                          1,      0};
    gn_response response = {start, rows, weight / rows, 0, 0, canonical};
    if (!gn_has_free_scale(family)) {
        double rarer = binomial ? fmin(events, weight - events) : events;
        response.known_scale = fmin(1.0, (rarer > 0 ? rarer : weight) / rows);
        bool reachable = binomial ? link == GAMNUM_LINK_LOG : link != GAMNUM_LINK_LOG;
        response.edge_scale = reachable && tally[GN_TALLY_AT_EDGE] > 0 ? mean : 0;
    }
    return response;
}

/* NaN where the fit leaves no degrees of freedom to estimate it. */
GN_FORMULA double gn_scale_estimate(const gn_response *response, double pearson, double edf) {
    double residual_df = response->rows - edf;
    if (response->known_scale > 0) {
        return 1;
    }
    return residual_df > 1e-8 * response->rows ? pearson / residual_df : NAN;
}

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
    double scale = response->known_scale > 0 ? response->known_scale : objective / response->rows;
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

/* The trace of the inverse of H, scaled to a unit diagonal, is its inflation. Increments from the
 * normal equations converge below the first limit. Their edf and logdet lose about the inflation
 * times eps, so those are taken from them only below the second. */
#define GN_STEP_INFLATION 1e11
#define GN_RESULT_INFLATION 1e8

/* Beyond this gn_hessian_scale, squares in X'WX may have underflowed. */
#define GN_LARGEST_SCALE 1e140

#endif
