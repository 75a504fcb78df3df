/* The binomial distribution: y is a proportion, and the prior weight counts its trials.
 * Quasibinomial adds a scale. */
#ifndef GN_BASE_FAMILY_BINOMIAL_H
#define GN_BASE_FAMILY_BINOMIAL_H

#include "base/family/tails.h"

/* p - y - y log(p / y), which is never negative, so that the two outcomes do not cancel. */
GN_FORMULA double gn_divergence(double y, double log_p) {
    double log_ratio = log_p - log(y);
    return y * (expm1(log_ratio) - log_ratio);
}

GN_FORMULA gn_unit gn_binomial_unit(const gn_row_model *model, double y, double eta) {
    gn_tails tails = gn_binomial_tails(model->link, eta);
    gn_tail success = tails.success;
    gn_tail failure = tails.failure;
    bool binary = y * (1 - y) == 0;
    gn_unit unit;
    unit.half_deviance =
        binary ? -(y * success.log_p + (1 - y) * failure.log_p)
               : gn_divergence(y, success.log_p) + gn_divergence(1 - y, failure.log_p);
    unit.score = y * success.slope - (1 - y) * failure.slope;
    unit.fisher = success.slope * failure.slope;
    unit.newton = y * success.curvature + (1 - y) * failure.curvature;
    unit.pearson = 0;
    unit.saturated = binary && unit.half_deviance < GN_SATURATION;
    return unit;
}

/* Of an outcome's curvature c = h (h - sign d1), where h is its slope and d1 is (log F')'. The sign
 * is 1 for a success and -1 for a failure, and h' = -sign c. */
GN_FORMULA gn_weight_derivatives gn_tail_derivatives(gn_tail tail, double sign,
                                                     gn_density_derivatives density) {
    double slope = sign * tail.slope;
    double factor = density.first - 2 * slope;
    gn_weight_derivatives result = {0, 0, 0};
    result.first = tail.curvature * factor - slope * density.second;
    result.second = result.first * factor + 2 * tail.curvature * (density.second + tail.curvature) -
                    slope * density.third;
    return result;
}

GN_FORMULA gn_weight_derivatives gn_binomial_weight_derivatives(const gn_row_model *model, double y,
                                                                double eta, gn_unit unit) {
    if (model->link == GAMNUM_LINK_LOGIT) {
        double first = unit.newton * (1 - 2 * (y - unit.score));
        gn_weight_derivatives logit = {first, unit.newton * (1 - 6 * unit.newton), first};
        return logit;
    }
    gn_tails tails = gn_binomial_tails(model->link, eta);
    gn_density_derivatives density = gn_density_derivatives_at(model->link, eta, tails);
    gn_weight_derivatives success = gn_tail_derivatives(tails.success, 1, density);
    gn_weight_derivatives failure = gn_tail_derivatives(tails.failure, -1, density);
    gn_weight_derivatives result = {y * success.first + (y < 1 ? (1 - y) * failure.first : 0),
                                    y * success.second + (y < 1 ? (1 - y) * failure.second : 0),
                                    tails.success.slope * tails.failure.curvature -
                                        tails.success.curvature * tails.failure.slope};
    return result;
}

/* The floor keeps a saturated row from 0 / 0. */
GN_FORMULA gn_unit gn_quasibinomial_unit(const gn_row_model *model, double y, double eta) {
    gn_unit unit = gn_binomial_unit(model, y, eta);
    unit.pearson = unit.score * unit.score / gn_greater(unit.fisher, 1e-250);
    return unit;
}

#define gn_quasibinomial_weight_derivatives gn_binomial_weight_derivatives

#endif
