/* The Poisson distribution, with V = mu. A prior weight repeats the row. */
#ifndef GN_BASE_FAMILY_POISSON_H
#define GN_BASE_FAMILY_POISSON_H

#include "base/family/power_link.h"
#include "base/family/stirling.h"

GN_FORMULA gn_unit gn_poisson_unit(const gn_row_model *model, double y, double eta) {
    gn_mean mean = gn_mean_at(model->link, eta);
    gn_variance variance = {1, 1, 0};
    double half_deviance = y > 0 ? y * gn_log_gap((mean.mu - y) / y, mean.mu / y) : mean.mu;
    return gn_positive_unit(model->link, y, eta, mean, variance, half_deviance);
}

GN_FORMULA gn_weight_derivatives gn_poisson_weight_derivatives(const gn_row_model *model, double y,
                                                               double eta, gn_unit unit) {
    (void)y;
    return gn_power_weight_derivatives(gn_mean_at(model->link, eta), 1, 0, unit);
}

GN_FORMULA double gn_poisson_saturated(double y, double prior_weight, double theta) {
    (void)theta;
    return prior_weight * gn_poisson_peak(y);
}

#endif
