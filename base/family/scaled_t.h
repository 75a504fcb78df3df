/* (y - mu) / sigma has Student's t distribution on df degrees of freedom, and the thetas are df and
 * sigma. A prior weight repeats the row. The half deviance is (df + 1) g, where
 *
 *     g = log(1 + (y - mu)^2 / c) / 2,   c = df sigma^2. */
#ifndef GN_BASE_FAMILY_SCALED_T_H
#define GN_BASE_FAMILY_SCALED_T_H

#include "base/family/power_link.h"
#include "base/family/stirling.h"

typedef struct gn_t_residual {
    double square;       /* ((y - mu) / sigma)^2 */
    double inner, outer; /* the fractions of c + (y - mu)^2 that are c and the rest */
    double weight;       /* 1 over that sum */
    double pull;         /* weight (mu - y), which is g's slope in mu */
} gn_t_residual;

GN_FORMULA gn_t_residual gn_t_residual_at(const gn_row_model *model, double y, double mu) {
    double df = model->theta[0];
    double per_sigma = 1 / model->theta[1];
    double z = (mu - y) * per_sigma;
    double share = 1 / (df + z * z);
    gn_t_residual r = {z * z, df * share, z * z * share, share * per_sigma * per_sigma,
                       z * share * per_sigma};
    return r;
}

/* In eta. */
GN_FORMULA gn_jet gn_t_half_deviance(const gn_row_model *model, gn_t_residual r, gn_jet mu) {
    double df = model->theta[0];
    gn_jet g = {{log1p(r.square / df) / 2, r.pull, r.weight * (r.inner - r.outer),
                 2 * r.pull * r.weight * (r.outer - 3 * r.inner),
                 6 * r.weight * r.weight * (8 * r.inner * r.outer - 1)}};
    g = gn_jet_times(df + 1, g);
    return model->link == GAMNUM_LINK_IDENTITY ? g : gn_compose(g, mu);
}

/* Fisher's weight in mu (Lange, Little and Taylor 1989, JASA 84, 881-896). */
GN_FORMULA double gn_t_information(const gn_row_model *model) {
    return (model->theta[0] + 1) / (model->theta[0] + 3) / model->theta[1] / model->theta[1];
}

/* Its `pearson` is the residual's `square`, since the variance need not be finite. */
GN_FORMULA gn_unit gn_scaled_t_unit(const gn_row_model *model, double y, double eta) {
    gn_jet mu = gn_mean_jet(model, eta);
    gn_t_residual r = gn_t_residual_at(model, y, mu.at[0]);
    gn_jet half = gn_t_half_deviance(model, r, mu);
    gn_unit unit;
    unit.half_deviance = model->link == GAMNUM_LINK_SQRT && eta <= 0 ? NAN : half.at[0];
    unit.score = -half.at[1];
    unit.fisher = gn_t_information(model) * mu.at[1] * mu.at[1];
    unit.newton = half.at[2];
    unit.pearson = r.square;
    unit.saturated = gn_mean_has_vanished(model, y, mu.at[0]);
    return unit;
}

/* The weight of the EM algorithm, in the same paper. Its quadratic in mu lies above the deviance,
 * as Fisher's need not, and unlike Fisher's it lets go of an outlier. */
GN_FORMULA double gn_t_em_weight(const gn_row_model *model, gn_unit unit) {
    return unit.fisher * (model->theta[0] + 3) / (model->theta[0] + unit.pearson);
}

GN_FORMULA gn_weight_derivatives gn_scaled_t_weight_derivatives(const gn_row_model *model, double y,
                                                                double eta, gn_unit unit) {
    (void)unit;
    gn_jet mu = gn_mean_jet(model, eta);
    gn_jet half = gn_t_half_deviance(model, gn_t_residual_at(model, y, mu.at[0]), mu);
    gn_weight_derivatives result = {half.at[3], half.at[4],
                                    2 * gn_t_information(model) * mu.at[1] * mu.at[2]};
    return result;
}

/* With a dot for a derivative in log c, that in log df is df (g + g.) + g., and the sum in brackets
 * has its own formula, since its terms cancel as df grows. */
GN_FORMULA gn_theta_derivatives gn_scaled_t_theta_derivatives(const gn_row_model *model, double y,
                                                              double eta) {
    double df = model->theta[0];
    gn_jet mu = gn_mean_jet(model, eta);
    gn_t_residual r = gn_t_residual_at(model, y, mu.at[0]);
    double u = r.outer;
    double v = r.inner;
    double both = r.pull * r.weight;
    gn_jet dot = {{-u / 2, -r.pull * v, r.weight * v * (3 * u - v), 12 * both * v * (v - u), 0}};
    gn_jet two_dots = {{u * v / 2, r.pull * v * (v - u),
                        r.weight * v * ((u - v) * (3 * u - v) - 4 * u * v), 0, 0}};
    gn_jet sum = {{gn_precise_log_gap(-u, v) / 2, r.pull * u, r.weight * u * (3 * v - u),
                   both * (2 * u * u - 16 * u * v + 6 * v * v), 0}};
    gn_jet sum_dot = {{-u * u / 2, -2 * r.pull * u * v, 6 * r.weight * u * v * (u - v), 0, 0}};
    gn_theta_derivatives result = gn_no_theta_derivatives();
    gn_set_theta(&result, 0, gn_compose(gn_jet_sum(dot, df, sum), mu));
    gn_set_theta(&result, 1, gn_compose(gn_jet_times(2 * (df + 1), dot), mu));
    gn_set_theta_pair(&result, 0,
                      gn_compose(gn_jet_sum(two_dots, df, gn_jet_sum(sum, 1, sum_dot)), mu));
    gn_set_theta_pair(&result, 1,
                      gn_compose(gn_jet_times(2, gn_jet_sum(two_dots, df, sum_dot)), mu));
    gn_set_theta_pair(&result, 2, gn_compose(gn_jet_times(4 * (df + 1), two_dots), mu));
    return result;
}

/* The log density of t at 0, with its derivatives in log df. */
GN_FORMULA gn_log_derivatives gn_t_peak(double df) {
    gn_log_derivatives peak = gn_remainder_change(df / 2, 0.5);
    double gap = df * gn_precise_log_gap(1 / df, 1 + 1 / df);
    double share = 1 / (df + 1);
    peak.value -= (log(2 * GN_PI) + gap) / 2;
    peak.first += (share - gap) / 2;
    peak.second += (share * share - gap) / 2;
    return peak;
}

#endif
