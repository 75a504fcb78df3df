/* Gamma functions for the saturated log likelihoods, by Stirling's series (Abramowitz and Stegun
 * 6.1.41), which keeps the digits that x log x - x - log Gamma(x) would cancel. */
#ifndef GN_BASE_FAMILY_STIRLING_H
#define GN_BASE_FAMILY_STIRLING_H

#include "base/family/formula.h"

/* Of f(x) = x log x - x - log Gamma(x). A small x is first raised to 12 by Gamma's recurrence. */
GN_FORMULA gn_log_derivatives gn_stirling(double x) {
    const double series[] = {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188};
    double raised = x;
    double product = 1;
    double inverses = 0;
    double squares = 0;
    for (int k = 1; raised < 12; k++) {
        product *= raised;
        inverses += x / raised;
        squares += x / raised * (x / raised);
        raised = x + k;
    }
    gn_log_derivatives f = {log(raised / (2 * GN_PI)) / 2, 0.5, 0};
    double power = 1 / raised;
    for (int k = 0; k < 5; k++) {
        double order = 2 * k + 1;
        f.value -= series[k] * power;
        f.first += order * series[k] * power;
        f.second -= order * order * series[k] * power;
        power /= raised * raised;
    }
    if (raised == x) {
        return f;
    }
    double ratio = x / raised;
    double first = x * log(ratio) + ratio * f.first + inverses;
    gn_log_derivatives lowered = {
        f.value + x * log(x) - raised * log(raised) + raised - x + log(product), first,
        first + x * (1 - ratio) + ratio * ratio * (f.second - f.first) - squares};
    return lowered;
}

/* The log probability of a Poisson count at a mean equal to it. */
GN_FORMULA double gn_poisson_peak(double count) {
    return count > 0 ? gn_stirling(count).value - log(count) : 0;
}

#endif
