/* The beta distribution with shapes theta mu and theta (1 - mu) (Ferrari and Cribari-Neto 2004,
 * J. Appl. Stat. 31, 799-815). A prior weight repeats the row.
 *
 * Its likelihood does not peak at mu = y, and the peak has no closed form. So the half deviance is
 * measured here from a bound on it, and gn_deviance_excess has the difference, which is free of mu.
 * With (p, z) each of (mu, y) and (1 - mu, 1 - y), and r Stirling's remainder, it is the sum of
 *
 *     theta (p log(p / z) - p + z) - log(2 p) / 2 + r(theta p). */
#ifndef GN_BASE_FAMILY_BETA_H
#define GN_BASE_FAMILY_BETA_H

#include "base/family/binomial.h"
#include "base/family/power_link.h"
#include "base/family/stirling.h"

/* One of those two terms. */
typedef struct gn_beta_side {
    gn_jet log_p;                 /* in eta */
    gn_jet divergence, remainder; /* its first and last parts, in log p */
    double shape;
} gn_beta_side;

/* `sign` is 1 for mu and -1 for 1 - mu. */
GN_FORMULA gn_beta_side gn_beta_side_at(const gn_row_model *model, double y, double eta,
                                        gn_tails tails, double sign) {
    gn_tail own = sign > 0 ? tails.success : tails.failure;
    gn_tail other = sign > 0 ? tails.failure : tails.success;
    bool logit = model->link == GAMNUM_LINK_LOGIT;
    gn_weight_derivatives of_logit = {sign * own.curvature * (own.slope - other.slope),
                                      own.curvature * (1 - 6 * own.curvature), 0};
    gn_weight_derivatives higher =
        logit ? of_logit
              : gn_tail_derivatives(own, sign, gn_density_derivatives_at(model->link, eta, tails));
    double p = logit ? other.slope : exp(own.log_p);
    double z = sign > 0 ? y : 1 - y;
    double shape = model->theta[0] * p;
    double pull = -shape * log(z / p);
    gn_beta_side side = {
        {{own.log_p, sign * own.slope, -own.curvature, -higher.first, -higher.second}},
        {{shape * gn_log_gap((z - p) / p, z / p), pull, pull + shape, pull + 2 * shape,
          pull + 3 * shape}},
        gn_stirling_remainder(shape),
        shape};
    return side;
}

/* In eta. */
GN_FORMULA gn_jet gn_beta_half_deviance(gn_beta_side side) {
    gn_jet term = gn_jet_sum(side.divergence, 1, side.remainder);
    term.at[0] -= (side.log_p.at[0] + 0.693147180559945309) / 2;
    term.at[1] -= 0.5;
    return gn_compose(term, side.log_p);
}

/* shape^2 trigamma(shape), which is Fisher's weight in log p. */
GN_FORMULA double gn_beta_information(gn_beta_side side) {
    return side.shape + 0.5 + side.remainder.at[2] - side.remainder.at[1];
}

GN_FORMULA gn_unit gn_beta_unit(const gn_row_model *model, double y, double eta) {
    gn_tails tails = gn_binomial_tails(model->link, eta);
    gn_unit unit = {0, 0, 0, 0, 0, false};
    GN_UNROLLED for (int sign = 1; sign >= -1; sign -= 2) {
        gn_beta_side side = gn_beta_side_at(model, y, eta, tails, sign);
        gn_jet term = gn_beta_half_deviance(side);
        unit.half_deviance += term.at[0];
        unit.score -= term.at[1];
        unit.newton += term.at[2];
        unit.fisher += side.log_p.at[1] * side.log_p.at[1] * gn_beta_information(side);
    }
    return unit;
}

GN_FORMULA gn_weight_derivatives gn_beta_weight_derivatives(const gn_row_model *model, double y,
                                                            double eta, gn_unit unit) {
    (void)unit;
    gn_tails tails = gn_binomial_tails(model->link, eta);
    gn_weight_derivatives result = {0, 0, 0};
    GN_UNROLLED for (int sign = 1; sign >= -1; sign -= 2) {
        gn_beta_side side = gn_beta_side_at(model, y, eta, tails, sign);
        gn_jet term = gn_beta_half_deviance(side);
        double slope = side.log_p.at[1];
        double growth = side.shape + side.remainder.at[3] - side.remainder.at[2];
        result.first += term.at[3];
        result.second += term.at[4];
        result.fisher_first +=
            slope * (2 * side.log_p.at[2] * gn_beta_information(side) + slope * slope * growth);
    }
    return result;
}

/* The divergence is linear in theta, and the remainder sees log theta as it sees log p. */
GN_FORMULA gn_jet gn_beta_theta_change(gn_beta_side side, int times) {
    gn_jet change = side.divergence;
    GN_UNROLLED for (int order = 0; order + times < 5; order++) {
        change.at[order] += side.remainder.at[order + times];
    }
    return gn_compose(change, side.log_p);
}

GN_FORMULA gn_theta_derivatives gn_beta_theta_derivatives(const gn_row_model *model, double y,
                                                          double eta) {
    gn_tails tails = gn_binomial_tails(model->link, eta);
    gn_beta_side up = gn_beta_side_at(model, y, eta, tails, 1);
    gn_beta_side down = gn_beta_side_at(model, y, eta, tails, -1);
    gn_theta_derivatives result = gn_no_theta_derivatives();
    gn_set_theta(&result, 0,
                 gn_jet_sum(gn_beta_theta_change(up, 1), 1, gn_beta_theta_change(down, 1)));
    gn_set_theta_pair(&result, 0,
                      gn_jet_sum(gn_beta_theta_change(up, 2), 1, gn_beta_theta_change(down, 2)));
    return result;
}

/* The bound on the log likelihood at y = 1/2, with its derivatives in log theta. */
GN_FORMULA gn_log_derivatives gn_beta_bound(double theta) {
    gn_jet r = gn_stirling_remainder(theta);
    gn_log_derivatives bound = {log(2 * theta / GN_PI) / 2 + r.at[0], 0.5 + r.at[1], r.at[2]};
    return bound;
}

#endif
