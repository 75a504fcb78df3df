/* The families with V = mu^power and a scale (Jorgensen 1987, JRSSB 49, 127-162): gamma at power 2,
 * inverse gaussian at 3, and Tweedie and quasi at theta. */
#ifndef GN_BASE_FAMILY_POWER_VARIANCE_H
#define GN_BASE_FAMILY_POWER_VARIANCE_H

#include "base/family/gaussian.h"

/* ---- Gamma, whose shape is prior weight / scale ---- */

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

/* ---- Inverse gaussian ---- */

GN_FORMULA gn_unit gn_inverse_gaussian_unit(const gn_row_model *model, double y, double eta) {
    gn_mean mean = gn_mean_at(model, eta);
    gn_variance variance = {1 / (mean.mu * mean.mu), -1, 2};
    double excess = (y - mean.mu) / mean.mu;
    gn_unit unit = gn_positive_unit(model->link, y, eta, mean, variance, excess * excess / (2 * y));
    unit.pearson = excess * excess / mean.mu;
    return unit;
}

GN_FORMULA gn_weight_derivatives gn_inverse_gaussian_weight_derivatives(const gn_row_model *model,
                                                                        double y, double eta,
                                                                        gn_unit unit) {
    (void)y;
    return gn_power_weight_derivatives(gn_mean_at(model, eta), 3, 0, unit);
}

/* ---- Tweedie, where a prior weight repeats the row ---- */

/* At y = 0 and a power near 2, mu underflows long before `size` is small. */
typedef struct gn_tweedie_mean {
    gn_mean mean;
    double log_mu;
    double size;          /* mu^(2 - power) */
    double ratio, excess; /* y / mu, and that less 1 */
} gn_tweedie_mean;

GN_FORMULA gn_tweedie_mean gn_tweedie_mean_at(const gn_row_model *model, double y, double eta) {
    gn_tweedie_mean at;
    at.mean = gn_mean_at(model, eta);
    at.log_mu = model->link == GAMNUM_LINK_LOG ? eta : log(at.mean.mu);
    at.size = exp((2 - model->theta[0]) * at.log_mu);
    at.ratio = y > 0 ? y / at.mean.mu : 0;
    at.excess = y > 0 ? (y - at.mean.mu) / at.mean.mu : -1;
    return at;
}

/* (x^power - 1) / power, which is log x at 0. */
GN_FORMULA double gn_box_cox(double log_x, double power) {
    return power == 0 ? log_x : expm1(power * log_x) / power;
}

GN_FORMULA gn_unit gn_tweedie_unit(const gn_row_model *model, double y, double eta) {
    double power = model->theta[0];
    gn_tweedie_mean at = gn_tweedie_mean_at(model, y, eta);
    double log_ratio = log(at.ratio);
    double misfit = at.ratio * gn_box_cox(log_ratio, 1 - power) - gn_box_cox(log_ratio, 2 - power);
    double at_zero = power < 2 ? 1 / (2 - power) : NAN;
    bool in_range = model->link == GAMNUM_LINK_LOG || eta > 0;
    gn_unit unit;
    unit.half_deviance = in_range && y >= 0 ? at.size * (y > 0 ? misfit : at_zero) : NAN;
    unit.score = at.size * at.excess * at.mean.log_slope;
    unit.fisher = at.size * at.mean.log_slope * at.mean.log_slope;
    unit.newton = unit.fisher * (1 + at.mean.bend - power + (power - at.mean.bend) * at.ratio);
    unit.pearson = at.size * at.excess * at.excess;
    unit.saturated =
        y == 0 && (2 - power) * (at.log_mu - log(model->least_start)) < GN_LOG_SATURATION;
    return unit;
}

GN_FORMULA gn_weight_derivatives gn_tweedie_weight_derivatives(const gn_row_model *model, double y,
                                                               double eta, gn_unit unit) {
    (void)y;
    return gn_power_weight_derivatives(gn_mean_at(model, eta), model->theta[0], 0, unit);
}

/* Entry m, up to 2, is `factor` times the integral of x^m exp(-rate x) from 0 to `end`. */
GN_FORMULA gn_jet gn_decay_moments(double factor, double rate, double end) {
    double z = -rate * end;
    double last = exp(z);
    double of_unit[3] = {0, 0, 0}; /* the same from 0 to 1, of x^m exp(z x) */
    if (fabs(z) < 0.25) {
        double term = 1;
        GN_UNROLLED for (int k = 0; k < 13; k++) {
            of_unit[2] += term * (1.0 / (k + 3));
            term *= z * (1.0 / (k + 1));
        }
        of_unit[1] = (last - z * of_unit[2]) / 2;
        of_unit[0] = last - z * of_unit[1];
    } else {
        of_unit[0] = (last - 1) / z;
        of_unit[1] = (last - of_unit[0]) / z;
        of_unit[2] = (last - 2 * of_unit[1]) / z;
    }
    double times = factor * end;
    gn_jet moments = {
        {times * of_unit[0], times * end * of_unit[1], times * end * end * of_unit[2], 0, 0}};
    return moments;
}

/* With s = log mu, the half deviance is the integral from log y to s of
 *
 *     g(v) = exp((2 - power) v) - y exp((1 - power) v),
 *
 * and each derivative in the power multiplies g by -v. */
GN_FORMULA gn_theta_derivatives gn_tweedie_theta_derivatives(const gn_row_model *model, double y,
                                                             double eta) {
    double power = model->theta[0];
    double a = 2 - power;
    double b = 1 - power;
    gn_tweedie_mean at = gn_tweedie_mean_at(model, y, eta);
    double s = at.log_mu;
    double moments[3] = {1 / a, 1 / (a * a), 2 / (a * a * a)}; /* of s - v, over `size` */
    if (y > 0) {
        double end = -log(at.ratio);
        gn_jet of_mean = gn_decay_moments(1, a, end);
        gn_jet of_y = gn_decay_moments(at.ratio, b, end);
        GN_UNROLLED for (int m = 0; m < 3; m++) { moments[m] = of_mean.at[m] - of_y.at[m]; }
    }
    double g[3] = {-at.excess, a - b * at.ratio, a * a - b * b * at.ratio};
    gn_jet once = {
        {moments[1] - s * moments[0], -s * g[0], -s * g[1] - g[0], -s * g[2] - 2 * g[1], 0}};
    gn_jet twice = {{s * (s * moments[0] - 2 * moments[1]) + moments[2], s * s * g[0],
                     s * (s * g[1] + 2 * g[0]), 0, 0}};
    once = gn_jet_times(power * at.size, once);
    twice = gn_jet_sum(once, power * power * at.size, twice);
    gn_theta_derivatives result = gn_no_theta_derivatives();
    gn_set_theta(&result, 0, gn_compose(once, gn_log_mean_jet(at.mean)));
    gn_set_theta_pair(&result, 0, gn_compose(twice, gn_log_mean_jet(at.mean)));
    return result;
}

/* ---- Quasi, whose mean may have either sign at a power of 0 ---- */

GN_FORMULA gn_unit gn_quasi_unit(const gn_row_model *model, double y, double eta) {
    return model->theta[0] == 0 ? gn_gaussian_unit(model, y, eta) : gn_tweedie_unit(model, y, eta);
}

GN_FORMULA gn_weight_derivatives gn_quasi_weight_derivatives(const gn_row_model *model, double y,
                                                             double eta, gn_unit unit) {
    return model->theta[0] == 0 ? gn_gaussian_weight_derivatives(model, y, eta, unit)
                                : gn_tweedie_weight_derivatives(model, y, eta, unit);
}

#endif
