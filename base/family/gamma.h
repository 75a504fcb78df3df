/* The gamma distribution, with V = mu^2 and shape prior weight / scale. */
#ifndef GN_BASE_FAMILY_GAMMA_H
#define GN_BASE_FAMILY_GAMMA_H

#include "base/family/power_link.h"

GN_FORMULA gn_unit gn_gamma_unit(const gn_row_model *model, double y, double eta) {
    gn_mean mean = gn_mean_at(model, eta);
    gn_variance variance = {1 / mean.mu, 0, 1};
    double excess = (y - mean.mu) / mean.mu;
    gn_unit unit =
        gn_positive_unit(model->link, y, eta, mean, variance, gn_log_gap(excess, y / mean.mu));
    unit.pearson = excess * excess;
    return unit;
}

GN_FORMULA gn_weight_derivatives gn_gamma_weight_derivatives(const gn_row_model *model, double y,
                                                             double eta, gn_unit unit) {
    (void)y;
    return gn_power_weight_derivatives(gn_mean_at(model, eta), 2, 0, unit);
}

GN_FORMULA double gn_gamma_variance_slope(const gn_row_model *model, double mu) {
    (void)model;
    return 2 / mu;
}

#endif
