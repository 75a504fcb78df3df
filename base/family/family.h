/* What one row adds to a fit, by the formulas of its family in table.h. */
#ifndef GN_BASE_FAMILY_FAMILY_H
#define GN_BASE_FAMILY_FAMILY_H

#include "base/family/table.h"

enum {
    GN_SUM_DEVIANCE,
    GN_SUM_PEARSON,  /* in a family with a scale */
    GN_SUM_ROUNDING, /* times eps^2, about the deviance that rounding eta and the mean can cause */
    GN_SUM_INVALID,  /* these three count rows */
    GN_SUM_SATURATED,
    GN_SUM_NEGATIVE,
    GN_SUM_COUNT
};

/* The score is minus half the derivative of the row's deviance in eta. */
typedef struct gn_row {
    double eta, weight, score;
} gn_row;

/* ---- The family's own formulas ---- */

GN_FORMULA gn_unit gn_family_unit(const gn_row_model *model, double y, double eta) {
#define GN_CASE(ID, name, ...)                                                                     \
    case GAMNUM_FAMILY_##ID: return gn_##name##_unit(model, y, eta);
    switch ((int)model->family) { GN_FAMILIES(GN_CASE) }
#undef GN_CASE
    __builtin_unreachable();
}

/* `unit` is what gn_unit_at says of the row. */
GN_FORMULA gn_weight_derivatives gn_weight_derivatives_at(const gn_row_model *model, double y,
                                                          double eta, gn_unit unit) {
#define GN_CASE(ID, name, ...)                                                                     \
    case GAMNUM_FAMILY_##ID: return gn_##name##_weight_derivatives(model, y, eta, unit);
    switch ((int)model->family) { GN_FAMILIES(GN_CASE) }
#undef GN_CASE
    __builtin_unreachable();
}

/* All zeros in a family that estimates no theta. */
GN_FORMULA gn_theta_derivatives gn_theta_derivatives_at(const gn_row_model *model, double y,
                                                        double eta, gn_unit unit) {
    (void)unit;
#define GN_CASE(ID, name, scale, FAST, blocks, thetas, ...)                                        \
    thetas(                                                                                        \
        if (model->family == GAMNUM_FAMILY_##ID) {                                                 \
            return gn_##name##_theta_derivatives(model, y, eta);                                   \
        }, )
    GN_FAMILIES(GN_CASE)
#undef GN_CASE
    return gn_no_theta_derivatives();
}

/* V'(mu) / V(mu), in a family with a scale. */
GN_FORMULA double gn_variance_slope(const gn_row_model *model, double mu) {
#define GN_CASE(ID, name, scale, ...)                                                              \
    scale(                                                                                         \
        if (model->family == GAMNUM_FAMILY_##ID) {                                                 \
            return gn_##name##_variance_slope(model, mu);                                          \
        }, )
    GN_FAMILIES(GN_CASE)
#undef GN_CASE
    return NAN;
}

GN_FORMULA double gn_inverse_link(const gn_row_model *model, double eta) {
    switch (model->link) {
    case GAMNUM_LINK_LOGIT: return eta < 0 ? exp(eta) / (1 + exp(eta)) : 1 / (1 + exp(-eta));
    case GAMNUM_LINK_PROBIT: return erfc(-eta / sqrt(2.0)) / 2;
    case GAMNUM_LINK_CLOGLOG: return -expm1(-exp(eta));
    case GAMNUM_LINK_CAUCHIT: return atan2(1.0, -eta) / GN_PI;
    default: return gn_mean_at(model, eta).mu;
    }
}

/* ---- The start from the data ---- */

GN_FORMULA double gn_proportion_start(gamnum_link link, double y, double prior_weight) {
    double trials = gn_lesser(prior_weight, 1e8);
    double successes = trials * y + 0.5;
    double failures = trials * (1 - y) + 0.5;
    double logit = log(successes / failures);
    switch (link) {
    case GAMNUM_LINK_LOGIT: return logit;
    case GAMNUM_LINK_PROBIT: /* near enough to the normal quantile for a start */
        return logit / sqrt(2.4 + 0.45 * fabs(logit));
    case GAMNUM_LINK_CAUCHIT: return tan(GN_PI * (successes / (trials + 1) - 0.5));
    case GAMNUM_LINK_CLOGLOG: return log(log1p(successes / failures));
    default: return -log1p(failures / successes);
    }
}

GN_FORMULA double gn_start_eta(const gn_row_model *model, double y, double prior_weight) {
    gn_range range = gn_range_at(model);
    if (range == GN_PROPORTION) {
        return gn_proportion_start(model->link, y, prior_weight);
    }
    bool any_sign = range == GN_REAL &&
                    (model->link == GAMNUM_LINK_IDENTITY || model->link == GAMNUM_LINK_INVERSE);
    double mu = any_sign && y <= -model->least_start ? y : gn_greater(y, model->least_start);
    return gn_power_link_of(model, mu);
}

/* ---- One row ---- */

/* gn_family_unit behind the barrier. */
GN_FORMULA gn_unit gn_unit_at(const gn_row_model *model, double y, double eta) {
    double edge = gn_reachable_edge(model->family);
    double barrier = y == edge ? model->barrier : 0;
    gn_unit unit = gn_family_unit(model, edge > 0 ? y - barrier : y + barrier, eta);
    if (barrier > 0) {
        double from_edge = edge > 0 ? fabs(eta) : gn_mean_at(model, eta).mu;
        unit.saturated = unit.saturated || from_edge < 1e5 * barrier;
    }
    return unit;
}

GN_FORMULA double gn_working_weight(const gn_row_model *model, gn_unit unit) {
    if (model->weights == GN_FISHER) {
        return unit.fisher;
    }
    double raised =
        (1 - model->fisher_fraction) * unit.newton + model->fisher_fraction * unit.fisher;
    double curvature = unit.newton < unit.fisher ? raised : unit.newton;
    return model->weights == GN_NEWTON ? curvature : -curvature;
}

/* `xb` is the row of X times beta. A row of zero prior weight adds nothing to `sums`, and one that
 * is out of range is only counted; the weight and score of both are zero. */
GN_FORMULA gn_row gn_row_at(const gn_row_model *model, double y, double prior_weight, double offset,
                            double xb, double sums[GN_SUM_COUNT]) {
    gn_row row = {xb + offset, 0, 0};
    if (prior_weight == 0) {
        return row;
    }
    double borrowed = 0;
    if (model->start_fraction > 0) {
        double start = gn_start_eta(model, y, prior_weight);
        borrowed = model->start_fraction * (start - offset);
        row.eta = xb + (1 - model->start_fraction) * offset + model->start_fraction * start;
    }
    gn_unit unit = gn_unit_at(model, y, row.eta);
    double deviance = 2 * prior_weight * unit.half_deviance;
    double weight = prior_weight * gn_working_weight(model, unit);
    double score = prior_weight * unit.score + weight * borrowed;
    if (!isfinite(deviance + weight + score + row.eta)) {
        sums[GN_SUM_INVALID] += 1;
        return row;
    }
    double fisher = prior_weight * unit.fisher;
    double mean_rounding = gn_is_power_link(model->link) ? 0 : fisher;
    sums[GN_SUM_DEVIANCE] += deviance;
    sums[GN_SUM_PEARSON] += prior_weight * unit.pearson;
    sums[GN_SUM_ROUNDING] += fisher * xb * xb + fisher * offset * offset + mean_rounding;
    sums[GN_SUM_SATURATED] += unit.saturated;
    sums[GN_SUM_NEGATIVE] += weight < 0;
    row.weight = weight;
    row.score = score;
    return row;
}

#endif
