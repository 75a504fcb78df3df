/* The Poisson distribution, with V = mu, where a prior weight repeats the row; and quasipoisson,
 * which adds a scale. */
#ifndef GN_BASE_FAMILY_POISSON_H
#define GN_BASE_FAMILY_POISSON_H

#include "base/family/power_link.h"

GN_FORMULA gn_unit gn_poisson_unit(const gn_row_model *model, double y, double eta) {
    gn_mean mean = gn_mean_at(model, eta);
    gn_variance variance = {1, 1, 0};
    double half_deviance = y > 0 ? y * gn_log_gap((mean.mu - y) / y, mean.mu / y) : mean.mu;
    return gn_positive_unit(model->link, y, eta, mean, variance, half_deviance);
}

GN_FORMULA gn_weight_derivatives gn_poisson_weight_derivatives(const gn_row_model *model, double y,
                                                               double eta, gn_unit unit) {
    (void)y;
    return gn_power_weight_derivatives(gn_mean_at(model, eta), 1, 0, unit);
}

GN_FORMULA gn_unit gn_quasipoisson_unit(const gn_row_model *model, double y, double eta) {
    gn_unit unit = gn_poisson_unit(model, y, eta);
    double mu = gn_mean_at(model, eta).mu;
    unit.pearson = y > 0 ? (y - mu) * ((y - mu) / mu) : mu;
    unit.saturated = y == 0 && mu < GN_SATURATION * model->least_start;
    return unit;
}

#define gn_quasipoisson_weight_derivatives gn_poisson_weight_derivatives

#endif
