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

/* A file that inlines these many times, and meets only some families, may first list those. */
#ifndef GN_COMPILED_FAMILIES
#define GN_COMPILED_FAMILIES GN_FAMILIES
#endif

GN_FORMULA gn_unit gn_family_unit(const gn_row_model *model, double y, double eta) {
#define GN_CASE(ID, name, ...)                                                                     \
    case GAMNUM_FAMILY_##ID: return gn_##name##_unit(model, y, eta);
    switch (model->family) {
        GN_COMPILED_FAMILIES(GN_CASE)
    default: __builtin_unreachable();
    }
#undef GN_CASE
}

/* `unit` is what gn_unit_at says of the row. */
GN_FORMULA gn_weight_derivatives gn_weight_derivatives_at(const gn_row_model *model, double y,
                                                          double eta, gn_unit unit) {
#define GN_CASE(ID, name, ...)                                                                     \
    case GAMNUM_FAMILY_##ID: return gn_##name##_weight_derivatives(model, y, eta, unit);
    switch (model->family) {
        GN_COMPILED_FAMILIES(GN_CASE)
    default: __builtin_unreachable();
    }
#undef GN_CASE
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
    GN_COMPILED_FAMILIES(GN_CASE)
#undef GN_CASE
    return gn_no_theta_derivatives();
}

/* (y - mu) V'(mu) / V(mu), which stays finite where mu rounds to a y at the edge of its range. */
GN_FORMULA double gn_skew_at(const gn_row_model *model, double y, double eta) {
    gn_range range = gn_family_of(model->family).range;
    if (range == GN_PROPORTION || range == GN_FRACTION) {
        gn_tails tails = gn_binomial_tails(model->link, eta);
        return (y > 0 ? y * exp(-tails.success.log_p) : 0) +
               (y < 1 ? (1 - y) * exp(-tails.failure.log_p) : 0) - 2;
    }
    double mu = gn_mean_at(model, eta).mu;
    double power = gn_variance_power(model, mu);
    return power == 0 || y == 0 ? -power : power * (y - mu) / mu;
}

/* |y - mu| / sqrt(V(mu)) in any family. Where it can, it forms no mu, which may round to y. */
GN_FORMULA double gn_pearson_at(const gn_row_model *model, double y, double eta, gn_unit unit) {
    double theta = model->theta[0];
    if (model->family == GAMNUM_FAMILY_BETA) {
        return sqrt((1 + theta) * gn_quasibinomial_unit(model, y, eta).pearson);
    }
    if (model->family == GAMNUM_FAMILY_SCALED_T) {
        return sqrt(unit.pearson * gn_greater(1 - 2 / theta, 0));
    }
    if (gn_family_of(model->family).has_scale) {
        return sqrt(unit.pearson);
    }
    return unit.score == 0 ? 0 : fabs(unit.score) / sqrt(unit.fisher);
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
    if (range == GN_PROPORTION || range == GN_FRACTION) {
        return gn_proportion_start(model->link, y,
                                   range == GN_FRACTION ? model->theta[0] : prior_weight);
    }
    bool any_sign = range == GN_REAL &&
                    (model->link == GAMNUM_LINK_IDENTITY || model->link == GAMNUM_LINK_INVERSE);
    double mu = any_sign && y <= -model->least_start ? y : gn_greater(y, model->least_start);
    return gn_power_link_of(model, mu);
}

/* ---- One row ---- */

/* A response at the edge of its range moves behind the barrier. */
GN_FORMULA double gn_behind_barrier(const gn_row_model *model, double y) {
    double edge = gn_reachable_edge(model->family);
    return y != edge ? y : edge > 0 ? y - model->barrier : y + model->barrier;
}

GN_FORMULA bool gn_is_at_barrier(const gn_row_model *model, double y, double eta) {
    double edge = gn_reachable_edge(model->family);
    return model->barrier > 0 && y == edge &&
           (edge > 0 ? fabs(eta) : gn_mean_at(model, eta).mu) < 1e5 * model->barrier;
}

GN_FORMULA gn_unit gn_unit_at(const gn_row_model *model, double y, double eta) {
    gn_unit unit = gn_family_unit(model, gn_behind_barrier(model, y), eta);
    unit.saturated = unit.saturated || gn_is_at_barrier(model, y, eta);
    return unit;
}

GN_FORMULA double gn_working_weight(const gn_row_model *model, gn_unit unit) {
    if (model->weights == GN_FISHER) {
        return unit.fisher;
    }
    double safe =
        model->family == GAMNUM_FAMILY_SCALED_T ? gn_t_em_weight(model, unit) : unit.fisher;
    double raised = (1 - model->fisher_fraction) * unit.newton + model->fisher_fraction * safe;
    double curvature = unit.newton < safe ? raised : unit.newton;
    return model->weights == GN_NEWTON ? curvature : -curvature;
}

/* A row's eta, and how much of it is borrowed from the start from the data. */
typedef struct gn_mixed_eta {
    double eta, borrowed;
} gn_mixed_eta;

/* `xb` is the row of X times beta. */
GN_FORMULA gn_mixed_eta gn_mix_start(const gn_row_model *model, double y, double prior_weight,
                                     double offset, double xb) {
    gn_mixed_eta mixed = {xb + offset, 0};
    if (model->start_fraction > 0 && prior_weight != 0) {
        double start = gn_start_eta(model, y, prior_weight);
        mixed.borrowed = model->start_fraction * (start - offset);
        mixed.eta = xb + (1 - model->start_fraction) * offset + model->start_fraction * start;
    }
    return mixed;
}

/* The rest of gn_row_at, for code that calls one family's gn_NAME_unit and so compiles no other. */
GN_FORMULA gn_row gn_row_from_unit(const gn_row_model *model, gn_unit unit, double prior_weight,
                                   double offset, double xb, gn_mixed_eta mixed,
                                   double sums[GN_SUM_COUNT]) {
    gn_row row = {mixed.eta, 0, 0};
    if (prior_weight == 0) {
        return row;
    }
    double deviance = 2 * prior_weight * unit.half_deviance;
    double weight = prior_weight * gn_working_weight(model, unit);
    double score = prior_weight * unit.score + weight * mixed.borrowed;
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

/* A row of zero prior weight adds nothing to `sums`, and one that is out of range is only counted;
 * the weight and score of both are zero. */
GN_FORMULA gn_row gn_row_at(const gn_row_model *model, double y, double prior_weight, double offset,
                            double xb, double sums[GN_SUM_COUNT]) {
    gn_mixed_eta mixed = gn_mix_start(model, y, prior_weight, offset, xb);
    if (prior_weight == 0) {
        gn_row unused = {mixed.eta, 0, 0};
        return unused;
    }
    return gn_row_from_unit(model, gn_unit_at(model, y, mixed.eta), prior_weight, offset, xb, mixed,
                            sums);
}

#endif
