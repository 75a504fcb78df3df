/* The negative binomial distribution, with V = mu + mu^2 / theta. A prior weight repeats the row.
 */
#ifndef GN_BASE_FAMILY_NEGBIN_H
#define GN_BASE_FAMILY_NEGBIN_H

#include "base/family/power_link.h"
#include "base/family/stirling.h"

/* Two terms that are never negative, so that nothing cancels at a huge theta. */
GN_FORMULA double gn_negbin_half_deviance(double y, double mu, double theta) {
    double excess = (y - mu) / (mu + theta);
    double ratio = (y + theta) / (mu + theta);
    double of_count = y > 0 ? y * gn_log_gap(-excess * theta / y, ratio * mu / y) : -excess * theta;
    return theta * gn_log_gap(excess, ratio) + of_count;
}

GN_FORMULA gn_unit gn_negbin_unit(const gn_row_model *model, double y, double eta) {
    gn_mean mean = gn_mean_at(model->link, eta);
    double linear = model->theta / (mean.mu + model->theta);
    gn_variance variance = {linear, linear, mean.mu / (mean.mu + model->theta)};
    return gn_positive_unit(model->link, y, eta, mean, variance,
                            gn_negbin_half_deviance(y, mean.mu, model->theta));
}

GN_FORMULA gn_weight_derivatives gn_negbin_weight_derivatives(const gn_row_model *model, double y,
                                                              double eta, gn_unit unit) {
    (void)y;
    gn_mean mean = gn_mean_at(model->link, eta);
    double quadratic = mean.mu / (mean.mu + model->theta);
    return gn_power_weight_derivatives(mean, 1 + quadratic, quadratic, unit);
}

GN_FORMULA double gn_negbin_saturated(double y, double prior_weight, double theta) {
    return prior_weight *
           (gn_poisson_peak(y) + gn_stirling(theta).value - gn_stirling(y + theta).value);
}

#endif
