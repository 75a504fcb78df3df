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
    return range == GN_POSITIVE ? 0 : fmin(0.1, mean);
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
    gn_response response = {start, rows, weight / rows, 0, 0};
    bool proportion = facts.range == GN_PROPORTION;
    if (!facts.has_scale) {
        double rarer = proportion ? fmin(events, weight - events) : events;
        response.known_scale = fmin(1.0, (facts.counts && rarer > 0 ? rarer : weight) / rows);
    }
    bool reachable = proportion
                         ? start.link == GAMNUM_LINK_LOG
                         : gn_range_at(&start) == GN_NOT_NEGATIVE && gn_link_power(&start) > 0;
    response.edge_scale = reachable && tally[GN_TALLY_AT_EDGE] > 0 ? mean : 0;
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

#endif
