/* Exponential families whose link is a power of the mean or its logarithm. With V the variance
 * function, the score is (y - mu) mu' / V (McCullagh and Nelder 1989, section 2.5). The formulas
 * here are its derivatives, written in ratios that neither overflow nor cancel. */
#ifndef GN_BASE_FAMILY_POWER_LINK_H
#define GN_BASE_FAMILY_POWER_LINK_H

#include "base/family/formula.h"

typedef struct gn_mean {
    double mu;
    double log_slope; /* mu' / mu */
    double bend;      /* mu'' mu / mu'^2 */
} gn_mean;

GN_FORMULA bool gn_is_power_link(gamnum_link link) {
    return link == GAMNUM_LINK_IDENTITY || link == GAMNUM_LINK_INVERSE ||
           link == GAMNUM_LINK_SQRT || link == GAMNUM_LINK_INVERSE_SQUARE ||
           link == GAMNUM_LINK_POWER;
}

/* eta is mu to this power; 0 under any other link. */
GN_FORMULA double gn_link_power(const gn_row_model *model) {
    switch (model->link) {
    case GAMNUM_LINK_IDENTITY: return 1;
    case GAMNUM_LINK_INVERSE: return -1;
    case GAMNUM_LINK_SQRT: return 0.5;
    case GAMNUM_LINK_INVERSE_SQUARE: return -2;
    case GAMNUM_LINK_POWER: return model->link_power;
    default: return 0;
    }
}

GN_FORMULA gn_mean gn_mean_of(double mu, double log_slope, double bend) {
    gn_mean mean = {mu, log_slope, bend};
    return mean;
}

GN_FORMULA gn_mean gn_mean_at(const gn_row_model *model, double eta) {
    double power = model->link_power;
    switch (model->link) {
    case GAMNUM_LINK_IDENTITY: return gn_mean_of(eta, 1 / eta, 0);
    case GAMNUM_LINK_INVERSE: return gn_mean_of(1 / eta, -1 / eta, 2);
    case GAMNUM_LINK_SQRT: return gn_mean_of(eta * eta, 2 / eta, 0.5);
    case GAMNUM_LINK_INVERSE_SQUARE: return gn_mean_of(1 / sqrt(eta), -0.5 / eta, 3);
    case GAMNUM_LINK_POWER: return gn_mean_of(exp(log(eta) / power), 1 / (power * eta), 1 - power);
    default: return gn_mean_of(exp(eta), 1, 1);
    }
}

GN_FORMULA double gn_power_link_of(const gn_row_model *model, double mu) {
    switch (model->link) {
    case GAMNUM_LINK_IDENTITY: return mu;
    case GAMNUM_LINK_INVERSE: return 1 / mu;
    case GAMNUM_LINK_SQRT: return sqrt(mu);
    case GAMNUM_LINK_INVERSE_SQUARE: return 1 / (mu * mu);
    case GAMNUM_LINK_POWER: return exp(model->link_power * log(mu));
    default: return log(mu);
    }
}

/* The derivatives of log mu in eta, without its value. */
GN_FORMULA gn_jet gn_log_mean_jet(gn_mean mean) {
    double slope = mean.log_slope;
    double rate = (mean.bend - 1) * slope;
    gn_jet jet = {
        {0, slope, rate * slope, 2 * rate * rate * slope, 6 * rate * rate * rate * slope}};
    return jet;
}

/* mu with its derivatives in eta. */
GN_FORMULA gn_jet gn_mean_jet(const gn_row_model *model, double eta) {
    gn_jet jet = {{eta, 1, 0, 0, 0}};
    if (model->link != GAMNUM_LINK_IDENTITY) {
        gn_mean mean = gn_mean_at(model, eta);
        jet.at[0] = mean.mu;
        GN_UNROLLED for (int k = 0; k < 4; k++) {
            jet.at[k + 1] = jet.at[k] * mean.log_slope * (1 + k * (mean.bend - 1));
        }
    }
    return jet;
}

/* Of a response of either sign, whose mean has run to 0 because it cannot cross it. */
GN_FORMULA bool gn_mean_has_vanished(const gn_row_model *model, double y, double mu) {
    return model->link != GAMNUM_LINK_IDENTITY && y * mu <= 0 && fabs(mu) < GN_SATURATION * fabs(y);
}

/* ratio - 1 - log(ratio), given both ratio - 1 and ratio to full precision. Near 1, the excess
 * knows what rounding took from the ratio. */
GN_FORMULA double gn_log_gap(double excess, double ratio) {
    double rounding = fabs(excess) < 0.25 ? (excess - (ratio - 1)) * (1 - excess) : 0;
    return excess - log(ratio) - rounding;
}

/* The same to full relative precision, which a derivative that vanishes with the excess needs. */
GN_FORMULA double gn_precise_log_gap(double excess, double ratio) {
    if (!(fabs(excess) < 0.01)) {
        return gn_log_gap(excess, ratio);
    }
    double sum = 0;
    for (int k = 9; k >= 2; k--) {
        sum = 1.0 / k - excess * sum;
    }
    return excess * excess * sum;
}

/* A variance function V = a mu + b mu^2, at one mean. */
typedef struct gn_variance {
    double mean_over_variance;
    double linear, quadratic; /* each term's fraction of V */
} gn_variance;

/* For a family with a positive mean and such a variance. */
GN_FORMULA gn_unit gn_positive_unit(gamnum_link link, double y, double eta, gn_mean mean,
                                    gn_variance variance, double half_deviance) {
    double mu = mean.mu;
    double slope = mean.log_slope;
    double curvature =
        y * (variance.quadratic + (1 - mean.bend)) + mu * (variance.linear - (1 - mean.bend));
    gn_unit unit;
    unit.half_deviance = link != GAMNUM_LINK_LOG && eta <= 0 ? NAN : half_deviance;
    unit.score = (y - mu) * variance.mean_over_variance * slope;
    unit.fisher = mu * variance.mean_over_variance * slope * slope;
    unit.newton = curvature * variance.mean_over_variance * slope * slope;
    unit.pearson = 0;
    unit.saturated = y == 0 && mu < GN_SATURATION;
    return unit;
}

/* `power` is d log V / d log mu, and `quadratic` is as in gn_variance, or 0 where the power is
 * constant. The Newton weight is fisher - score a, where a = d log(mu' / V) / d eta. */
GN_FORMULA gn_weight_derivatives gn_power_weight_derivatives(gn_mean mean, double power,
                                                             double quadratic, gn_unit unit) {
    double slope = mean.log_slope;
    double power_change = quadratic * (1 - quadratic); /* d power / d log mu */
    double excess = mean.bend - power;                 /* a / slope */
    double growth = mean.bend - 1;                     /* slope' / slope^2 */
    double a_first = excess * growth - power_change;   /* a' / slope^2 */
    double a_second = 2 * growth * a_first - power_change * (growth + 1 - 2 * quadratic);
    double of_score = excess * (excess + mean.bend - 1) - power_change;
    double of_fisher = (excess + mean.bend) * (excess + mean.bend) + a_first + mean.bend * growth;
    gn_weight_derivatives result;
    result.first = slope * (unit.fisher * (mean.bend + 2 * excess) - unit.score * slope * of_score);
    result.second = slope * (result.first * excess +
                             slope * (unit.fisher * of_fisher + 2 * unit.newton * a_first -
                                      unit.score * slope * a_second));
    result.fisher_first = slope * unit.fisher * (mean.bend + excess);
    return result;
}

#endif
