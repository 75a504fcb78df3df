/* What a response says about how to fit it. */
#ifndef GN_BASE_FAMILY_RESPONSE_H
#define GN_BASE_FAMILY_RESPONSE_H

#include "base/family/family.h"

/* Sums over the rows of positive weight. */
enum { GN_TALLY_ROWS, GN_TALLY_WEIGHT, GN_TALLY_Y, GN_TALLY_AT_EDGE, GN_TALLY_COUNT };

typedef struct gn_response {
    gn_row_model start; /* of a fit from the data */
    double rows;        /* of positive weight */
    double mean_weight;
    double known_scale; /* what counts as a unit of deviance; 0 if the fit estimates that */
    double edge_scale;  /* the response's size, if a finite eta can reach the range's edge; or 0 */

    /* Under separation an estimated scale runs to 0 with the deviance. Convergence is then judged
     * by this. */
    double least_scale;
} gn_response;

GN_FORMULA void gn_tally_row(gamnum_family family, double y, double prior_weight,
                             double tally[GN_TALLY_COUNT]) {
    tally[GN_TALLY_ROWS] += prior_weight > 0;
    tally[GN_TALLY_WEIGHT] += prior_weight;
    tally[GN_TALLY_Y] += prior_weight * fabs(y);
    tally[GN_TALLY_AT_EDGE] += prior_weight > 0 && y == gn_reachable_edge(family);
}

/* A power link weighs a tiny starting mean so heavily that the first step would chase it. */
GN_FORMULA double gn_least_start(const gn_row_model *model, double mean) {
    gn_range range = gn_range_at(model);
    if (range == GN_REAL) {
        return model->link == GAMNUM_LINK_IDENTITY ? 0 : mean / 100;
    }
    if (gn_link_power(model) > 0 || (range == GN_NOT_NEGATIVE && gn_link_power(model) < 0)) {
        return mean / 2;
    }
    if (range == GN_POSITIVE) {
        return 0;
    }
    return gn_has_units(model->family) ? mean / 10 : fmin(0.1, mean);
}

/* Of `start`, it reads the family, the link and their parameters. */
GN_FORMULA gn_response gn_response_of(gn_row_model start, const double tally[GN_TALLY_COUNT]) {
    gn_family facts = gn_family_of(start.family);
    double rows = tally[GN_TALLY_ROWS];
    double weight = tally[GN_TALLY_WEIGHT];
    double events = tally[GN_TALLY_Y];
    double mean = events > 0 ? events / weight : 1;
    start.weights = start.link == facts.canonical_link ? GN_FISHER : GN_NEWTON;
    start.fisher_fraction = start.start_fraction = 1;
    start.least_start = gn_least_start(&start, mean);
    start.barrier = 0;
    gn_response response = {start, rows, weight / rows, 0, 0, 0};
    bool proportion = facts.range == GN_PROPORTION;
    if (!facts.has_scale) {
        double rarer = proportion ? fmin(events, weight - events) : events;
        response.known_scale = fmin(1.0, (facts.counts && rarer > 0 ? rarer : weight) / rows);
    }
    bool has_zeros = gn_range_at(&start) == GN_NOT_NEGATIVE && tally[GN_TALLY_AT_EDGE] > 0;
    bool reachable = proportion ? start.link == GAMNUM_LINK_LOG && tally[GN_TALLY_AT_EDGE] > 0
                                : has_zeros && gn_link_power(&start) > 0;
    response.edge_scale = reachable ? mean : 0;
    if (facts.has_scale && (proportion || has_zeros)) {
        double size = proportion ? gn_lesser(mean, 1 - mean)
                                 : exp((2 - gn_variance_power(&start, mean)) * log(mean));
        response.least_scale = 1e-4 * response.mean_weight * (size > 0 ? size : 1);
    }
    return response;
}

GN_FORMULA double gn_clamped(double value, double least, double most) {
    return fmin(fmax(value, least), most);
}

/* Where to start an estimate between its bounds. The variance of y includes what the model will
 * explain, so this errs toward a wide distribution, where the score is not yet flat. */
GN_FORMULA double gn_theta_start(gamnum_family family, int index, double mean, double variance,
                                 double lower, double upper) {
    double start = 1.5;
    if (family == GAMNUM_FAMILY_NEGBIN) {
        start = gn_clamped(mean * mean / fmax(variance - mean, 0.0), 0.5, 10 * fmax(mean, 1.0));
    } else if (family == GAMNUM_FAMILY_BETA) {
        start = gn_clamped(mean * (1 - mean) / variance - 1, 0.5, 1e6);
    } else if (family == GAMNUM_FAMILY_SCALED_T) {
        start = index == 0 ? 6 : variance > 0 ? sqrt(variance) : 1;
    }
    double margin = fmin((upper - lower) / 10, lower / 2);
    return gn_clamped(start, lower + margin, isinf(upper) ? upper : upper - (upper - lower) / 10);
}

/* NaN where the fit leaves no degrees of freedom to estimate it. */
GN_FORMULA double gn_scale_estimate(const gn_response *response, double pearson, double edf) {
    double residual_df = response->rows - edf;
    if (response->known_scale > 0) {
        return 1;
    }
    return residual_df > 1e-8 * response->rows ? pearson / residual_df : NAN;
}

#endif
