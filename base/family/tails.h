/* The binomial links. With mu = F(eta), each outcome comes from its own tail of F, so that 1 - mu
 * is never formed and nothing is clipped. */
#ifndef GN_BASE_FAMILY_TAILS_H
#define GN_BASE_FAMILY_TAILS_H

#include "base/family/formula.h"

/* An outcome's log probability, the size of its slope in eta, and minus its second derivative. */
typedef struct gn_tail {
    double log_p, slope, curvature;
} gn_tail;

typedef struct gn_tails {
    gn_tail success, failure;
} gn_tails;

/* For a link that is symmetric about zero, from the outcomes at |eta|. */
GN_FORMULA gn_tails gn_mirrored(double eta, gn_tail likely, gn_tail unlikely) {
    gn_tails tails = {eta >= 0 ? likely : unlikely, eta >= 0 ? unlikely : likely};
    return tails;
}

GN_FORMULA gn_tails gn_logit_tails(double eta) {
    double odds = exp(-fabs(eta));
    double p = 1 / (1 + odds);
    gn_tail likely = {-log1p(odds), odds * p, odds * p * p};
    gn_tail unlikely = {likely.log_p - fabs(eta), p, likely.curvature};
    return gn_mirrored(eta, likely, unlikely);
}

GN_FORMULA gn_tails gn_probit_tails(double eta) {
    double x = fabs(eta);
    double log_density = -(x * x + log(2 * GN_PI)) / 2;
    double density = exp(log_density);
    double q = erfc(x / sqrt(2.0)) / 2;
    double hazard_less_x = 0;
    if (x < 5) {
        hazard_less_x = density / q - x;
    } else { /* Laplace's continued fraction, since that difference cancels and q soon underflows */
        GN_ROLLED for (int term = 28; term > 0; term--) {
            hazard_less_x = term / (x + hazard_less_x);
        }
    }
    double hazard = x + hazard_less_x;
    double slope = density / (1 - q);
    gn_tail likely = {log1p(-q), slope, slope * (slope + x)};
    gn_tail unlikely = {log_density - log(hazard), hazard, hazard * hazard_less_x};
    return gn_mirrored(eta, likely, unlikely);
}

GN_FORMULA gn_tails gn_cauchit_tails(double eta) {
    double x = fabs(eta);
    double q = atan2(1.0, x) / GN_PI;
    double density = 1 / (GN_PI * (1 + x * x));
    double bend = 2 * x / (1 + x * x);
    double slope = density / (1 - q);
    double hazard = density / q;
    gn_tail likely = {log1p(-q), slope, slope * (slope + bend)};
    gn_tail unlikely = {log(q), hazard, hazard * (hazard - bend)};
    return gn_mirrored(eta, likely, unlikely);
}

/* log(1 - exp(-x)) */
GN_FORMULA double gn_log_complement(double x) {
    return x < 0.7 ? log(-expm1(-x)) : log1p(-exp(-x));
}

GN_FORMULA gn_tails gn_cloglog_tails(double eta) {
    double rate = exp(gn_lesser(eta, 700.0));
    gn_tails tails = {{eta - rate / 2, 1 - rate / 2, rate / 2}, {-rate, rate, rate}};
    if (rate > 1e-8) {
        double slope = rate / expm1(rate);
        double square =
            rate * rate; /* slope - 1 + rate cancels, so a small rate takes its series */
        double series =
            rate / 2 + square * (1.0 / 12 - square * (1.0 / 720 - square * (1.0 / 30240)));
        gn_tail success = {gn_log_complement(rate), slope,
                           slope * (rate < 0.03 ? series : slope - 1 + rate)};
        tails.success = success;
    }
    return tails;
}

GN_FORMULA gn_tails gn_log_tails(double eta) {
    double odds = 1 / expm1(-eta);
    gn_tails tails = {{eta < 0 ? eta : NAN, 1, 0},
                      {gn_log_complement(-eta), odds, odds * (1 + odds)}};
    return tails;
}

GN_FORMULA gn_tails gn_binomial_tails(gamnum_link link, double eta) {
    switch (link) {
    case GAMNUM_LINK_LOGIT: return gn_logit_tails(eta);
    case GAMNUM_LINK_PROBIT: return gn_probit_tails(eta);
    case GAMNUM_LINK_CAUCHIT: return gn_cauchit_tails(eta);
    case GAMNUM_LINK_CLOGLOG: return gn_cloglog_tails(eta);
    default: return gn_log_tails(eta);
    }
}

/* The first three derivatives of log F'(eta). */
typedef struct gn_density_derivatives {
    double first, second, third;
} gn_density_derivatives;

GN_FORMULA gn_density_derivatives gn_density_derivatives_at(gamnum_link link, double eta,
                                                            gn_tails tails) {
    double square = 1 + eta * eta;
    double rate = tails.failure.slope;
    gn_density_derivatives probit = {-eta, -1, 0};
    gn_density_derivatives cauchit = {-2 * eta / square, 2 * (square - 2) / square / square,
                                      4 * eta / square * (4 - square) / square / square};
    gn_density_derivatives cloglog = {1 - rate, -rate, -rate};
    gn_density_derivatives of_log = {1, 0, 0};
    switch (link) {
    case GAMNUM_LINK_PROBIT: return probit;
    case GAMNUM_LINK_CAUCHIT: return cauchit;
    case GAMNUM_LINK_CLOGLOG: return cloglog;
    default: return of_log;
    }
}

#endif
