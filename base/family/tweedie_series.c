/* A Tweedie variable is the sum of a Poisson number of gamma variables, and its density is a series
 * over that number j (Dunn and Smyth 2005, Statistics and Computing 15, 267-280). At mu = y,
 *
 *     count = precision y^(2 - power) / (2 - power)   is the Poisson mean,
 *     shape = (2 - power) / (power - 1)               is that of each gamma variable,
 *
 * and with Stirling's remainder r, the log of y times term j is
 *
 *     log(shape) / 2 - log(2 pi) - r(j) - r(j shape) - (1 + shape) (j log(j / count) - j + count).
 *
 * The terms form a bell about `count`, of variance count / (1 + shape). Until the last function, a
 * gn_surface is the log of their sum in u = log count and v = log shape. */
#include "base/family/tweedie_series.h"

#include "base/family/power_link.h"
#include "base/family/stirling.h"

/* The log of the smallest term that counts, beside the first. */
static const double negligible = -42;

/* From this count (1 + shape) on, Laplace's method is good to 1e-12, and the series' second
 * derivatives would lose more than that to cancellation. */
static const double laplace_reach = 3e5;

enum { MOST_TERMS_A_SIDE = 100 };

typedef struct mixture {
    double count, log_count, shape;
} mixture;

/* Without its constant. */
static gn_surface log_term(mixture m, double j) {
    gn_jet of_gamma = gn_stirling_remainder(j * m.shape);
    double divergence = m.count > 1e-100 ? j * gn_precise_log_gap((m.count - j) / j, m.count / j)
                                         : j * (log(j) - m.log_count - 1);
    double tilt = 1 + m.shape;
    return (gn_surface){.value =
                            -gn_stirling_remainder(j).at[0] - of_gamma.at[0] - tilt * divergence,
                        .u = tilt * (j - m.count),
                        .v = -of_gamma.at[1] - m.shape * divergence,
                        .uu = -tilt * m.count,
                        .uv = m.shape * (j - m.count),
                        .vv = -of_gamma.at[2] - m.shape * divergence};
}

/* Sums relative to the term at the peak. Where the bell is wide, every stride-th term gives the
 * same sum to rounding, as the trapezoid rule does for any smooth bell. */
static gn_surface by_series(mixture m) {
    double stride = fmax(floor(sqrt(m.count / (1 + m.shape)) / 2), 1);
    double middle = fmax(floor(m.count), 1);
    gn_surface peak = log_term(m, middle);
    gn_surface next = log_term(m, middle + 1);
    if (next.value > peak.value) {
        peak = next;
        middle++;
    }
    gn_surface sum = {1, 0, 0, peak.uu, peak.uv, peak.vv};
    for (int side = -1; side <= 1; side += 2) {
        for (int k = 1; k <= MOST_TERMS_A_SIDE && middle + side * k * stride >= 1; k++) {
            gn_surface term = log_term(m, middle + side * k * stride);
            if (!(term.value - peak.value > negligible)) {
                break;
            }
            double size = exp(term.value - peak.value);
            double u = term.u - peak.u;
            double v = term.v - peak.v;
            sum.value += size;
            sum.u += size * u;
            sum.v += size * v;
            sum.uu += size * (term.uu + u * u);
            sum.uv += size * (term.uv + u * v);
            sum.vv += size * (term.vv + v * v);
        }
    }
    double u = sum.u / sum.value;
    double v = sum.v / sum.value;
    return (gn_surface){.value = peak.value + log(stride * sum.value * sqrt(m.shape) / (2 * GN_PI)),
                        .u = peak.u + u,
                        .v = peak.v + v + 0.5,
                        .uu = sum.uu / sum.value - u * u,
                        .uv = sum.uv / sum.value - u * v,
                        .vv = sum.vv / sum.value - v * v};
}

/* The sum as an integral over j, by Laplace's method with its first correction,
 * ((r'^2 - r'') / 2 - 1 / 24) / (count (1 + shape)), where r is both remainders in log j. */
static gn_surface by_laplace(mixture m) {
    gn_jet of_gamma = gn_stirling_remainder(fmin(m.count * m.shape, 1e300));
    gn_jet both = gn_jet_sum(gn_stirling_remainder(fmin(m.count, 1e300)), 1, of_gamma);
    const double *g = of_gamma.at;
    const double *r = both.at;
    gn_surface c = {.value = (r[1] * r[1] - r[2]) / 2 - 1.0 / 24,
                    .u = r[1] * r[2] - r[3] / 2,
                    .v = r[1] * g[2] - g[3] / 2,
                    .uu = r[2] * r[2] + r[1] * r[3] - r[4] / 2,
                    .uv = r[2] * g[2] + r[1] * g[3] - g[4] / 2,
                    .vv = g[2] * g[2] + r[1] * g[3] - g[4] / 2};
    double small = 1 / (m.count * (1 + m.shape));
    double q = m.shape / (1 + m.shape);
    return (gn_surface){.value = (m.log_count + log(q / (2 * GN_PI))) / 2 - r[0] + small * c.value,
                        .u = 0.5 - r[1] + small * (c.u - c.value),
                        .v = (1 - q) / 2 - g[1] + small * (c.v - q * c.value),
                        .uu = -r[2] + small * (c.uu - 2 * c.u + c.value),
                        .uv = -g[2] + small * (c.uv - q * c.u - c.v + q * c.value),
                        .vv = -q * (1 - q) / 2 - g[2] +
                              small * (c.vv - 2 * q * c.v + q * (2 * q - 1) * c.value)};
}

gn_surface gn_tweedie_saturated(double log_y, double power, double precision) {
    if (power == 2) {
        gn_log_derivatives gamma = gn_stirling(precision);
        return (gn_surface){.value = gamma.value - log_y, .v = gamma.first, .vv = gamma.second};
    }
    double to_two = 1 / (2 - power);
    double to_one = 1 / (power - 1);
    double log_count = (2 - power) * log_y + log(precision) + log(to_two);
    mixture m = {exp(log_count), log_count, (2 - power) * to_one};
    bool wide = m.count * to_one >= laplace_reach && m.count >= 3 * to_one;
    gn_surface f = wide ? by_laplace(m) : by_series(m);

    /* The slopes of log count and log shape in the power, and then f's derivatives in it. */
    double du = to_two - log_y;
    double dv = -to_two - to_one;
    double first = f.u * du + f.v * dv;
    double second = f.uu * du * du + 2 * f.uv * du * dv + f.vv * dv * dv +
                    (f.u - f.v) * to_two * to_two + f.v * to_one * to_one;
    return (gn_surface){.value = f.value - log_y,
                        .u = power * first,
                        .v = f.u,
                        .uu = power * (first + power * second),
                        .uv = power * (f.uu * du + f.uv * dv),
                        .vv = f.uu};
}
