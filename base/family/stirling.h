/* Gamma functions by the remainder of Stirling's formula,
 *
 *     r(x) = log Gamma(x) - (x - 1/2) log x + x - log(2 pi) / 2,
 *
 * which keeps the digits that differences of log Gamma would cancel. Its series is Abramowitz and
 * Stegun's 6.1.40. */
#ifndef GN_BASE_FAMILY_STIRLING_H
#define GN_BASE_FAMILY_STIRLING_H

#include "base/family/formula.h"

enum { GN_STIRLING_REACH = 10, GN_STIRLING_TERMS = 7 };

/* Here and in the next, entry k is x^k times the k-th derivative in x. This is r(x + shift). */
GN_FORMULA gn_jet gn_stirling_series(double x, double shift) {
    const double series[GN_STIRLING_TERMS] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                              1.0 / 1188, -691.0 / 360360, 1.0 / 156};
    double inverse = 1 / (x + shift);
    double factor = inverse;
    gn_jet r;
    GN_UNROLLED for (int order = 0; order < 5; order++) {
        double sum = 0;
        GN_UNROLLED for (int term = GN_STIRLING_TERMS - 1; term >= 0; term--) {
            double coefficient = series[term];
            GN_UNROLLED for (int k = 0; k < order; k++) { coefficient *= 2 * term + 1 + k; }
            sum = sum * (inverse * inverse) + coefficient;
        }
        r.at[order] = factor * sum;
        factor *= -x * inverse;
    }
    return r;
}

/* r(x) - r(x + GN_STIRLING_REACH), by Gamma's recurrence. */
GN_FORMULA gn_jet gn_stirling_descent(double x) {
    double raised = x + GN_STIRLING_REACH;
    double product = 1;
    double powers[4] = {0, 0, 0, 0};
    GN_UNROLLED for (int k = 1; k < GN_STIRLING_REACH; k++) {
        double inverse = 1 / (x + k);
        double t = x * inverse;
        product *= raised * inverse;
        powers[0] += t;
        powers[1] += t * t;
        powers[2] += t * t * t;
        powers[3] += t * t * (t * t);
    }
    double ratio = x / raised;
    double log_ratio = log(ratio);
    double square = ratio * ratio;
    gn_jet r = {{log(product) - (x + 0.5) * log_ratio - GN_STIRLING_REACH,
                 -x * log_ratio - (ratio + 1) / 2 - powers[0],
                 x * (ratio - 1) + (square + 1) / 2 + powers[1],
                 x * (1 - square) - square * ratio - 1 - 2 * powers[2],
                 2 * x * (square * ratio - 1) + 3 * (square * square + 1) + 6 * powers[3]}};
    return r;
}

/* r(x) with its derivatives in log x. */
GN_FORMULA gn_jet gn_stirling_remainder(double x) {
    bool small = x < GN_STIRLING_REACH;
    gn_jet scaled = gn_stirling_series(x, small ? GN_STIRLING_REACH : 0);
    if (small) {
        scaled = gn_jet_sum(scaled, 1, gn_stirling_descent(x));
    }
    gn_jet exponential = {{1, 1, 1, 1, 1}};
    return gn_compose(scaled, exponential);
}

/* Of x log x - x - log Gamma(x). */
GN_FORMULA gn_log_derivatives gn_stirling(double x) {
    gn_jet r = gn_stirling_remainder(x);
    gn_log_derivatives f = {log(x / (2 * GN_PI)) / 2 - r.at[0], 0.5 - r.at[1], -r.at[2]};
    return f;
}

/* r(x + step) - r(x), with its derivatives in log x. */
GN_FORMULA gn_log_derivatives gn_remainder_change(double x, double step) {
    gn_jet here = gn_stirling_remainder(x);
    gn_jet there = gn_stirling_remainder(x + step);
    double share = x / (x + step);
    double rest = step / (x + step);
    gn_log_derivatives change = {there.at[0] - here.at[0], share * there.at[1] - here.at[1],
                                 share * (share * there.at[2] + rest * there.at[1]) - here.at[2]};
    return change;
}

/* The log probability of a Poisson count at a mean equal to it. */
GN_FORMULA double gn_poisson_peak(double count) {
    return count > 0 ? gn_stirling(count).value - log(count) : 0;
}

#endif
