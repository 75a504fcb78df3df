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
    gn_mean mean = gn_mean_at(model, eta);
    double linear = model->theta[0] / (mean.mu + model->theta[0]);
    gn_variance variance = {linear, linear, mean.mu / (mean.mu + model->theta[0])};
    return gn_positive_unit(model->link, y, eta, mean, variance,
                            gn_negbin_half_deviance(y, mean.mu, model->theta[0]));
}

GN_FORMULA gn_weight_derivatives gn_negbin_weight_derivatives(const gn_row_model *model, double y,
                                                              double eta, gn_unit unit) {
    (void)y;
    gn_mean mean = gn_mean_at(model, eta);
    double quadratic = mean.mu / (mean.mu + model->theta[0]);
    return gn_power_weight_derivatives(mean, 1 + quadratic, quadratic, unit);
}

/* In log mu, minus the score is (mu - y) linear, and `linear` and `quadratic` are logistic
 * functions of log theta - log mu. Their product `mixed` is a factor of every derivative, so all
 * keep their digits as theta runs to either end. */
GN_FORMULA gn_theta_derivatives gn_negbin_theta_derivatives(const gn_row_model *model, double y,
                                                            double eta) {
    gn_mean mean = gn_mean_at(model, eta);
    double mu = mean.mu;
    double theta = model->theta[0];
    double linear = theta / (mu + theta);
    double quadratic = mu / (mu + theta);
    double mixed = linear * quadratic;
    double excess = (y - mu) / (mu + theta);
    double ratio = (y + theta) / (mu + theta);
    double of_count = y * (1 - 6 * mixed);
    gn_jet once = {{theta * gn_precise_log_gap(excess, ratio), (mu - y) * mixed,
                    mixed * (2 * mu * linear + y * (quadratic - linear)),
                    mixed * (mu * linear * (4 - 6 * quadratic) - of_count), 0}};
    gn_jet twice = {{once.at[0] - theta * excess * linear * (excess / ratio),
                     once.at[1] * (quadratic - linear),
                     mixed * (mu * linear * (6 * quadratic - 2) + of_count), 0, 0}};
    gn_theta_derivatives result = gn_no_theta_derivatives();
    gn_set_theta(&result, 0, gn_compose(once, gn_log_mean_jet(mean)));
    gn_set_theta_pair(&result, 0, gn_compose(twice, gn_log_mean_jet(mean)));
    return result;
}

/* A count's log probability at mu = y, less the Poisson's, with its derivatives in log theta. */
GN_FORMULA gn_log_derivatives gn_negbin_peak(double y, double theta) {
    gn_log_derivatives peak = gn_remainder_change(theta, y);
    peak.value -= log1p(y / theta) / 2;
    peak.first += y / (y + theta) / 2;
    peak.second -= y / (y + theta) * (theta / (y + theta)) / 2;
    return peak;
}

#endif
