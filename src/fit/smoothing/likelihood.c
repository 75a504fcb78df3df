#include "src/fit/smoothing/likelihood.h"

#include "src/fit/model.h"

/* The first two derivatives of log(d mu / d eta). */
typedef struct density_slopes {
    double first, second;
} density_slopes;

static density_slopes binomial_density_slopes(gamnum_link link, double eta, gn_tails tails) {
    double square = 1 + eta * eta;
    switch (link) {
    case GAMNUM_LINK_PROBIT: return (density_slopes){-eta, -1};
    case GAMNUM_LINK_CAUCHIT:
        return (density_slopes){-2 * eta / square, 2 * (square - 2) / square / square};
    case GAMNUM_LINK_CLOGLOG:
        return (density_slopes){1 - tails.failure.slope, -tails.failure.slope};
    default: return (density_slopes){1, 0};
    }
}

static double binomial_weight_slope(gamnum_link link, double y, double eta, gn_unit unit) {
    if (link == GAMNUM_LINK_LOGIT) {
        return unit.newton * (1 - 2 * (y - unit.score));
    }
    gn_tails tails = gn_binomial_tails(link, eta);
    density_slopes density = binomial_density_slopes(link, eta, tails);
    gn_tail success = tails.success;
    gn_tail failure = tails.failure;
    double of_success =
        success.curvature * (density.first - 2 * success.slope) - success.slope * density.second;
    double of_failure =
        failure.curvature * (density.first + 2 * failure.slope) + failure.slope * density.second;
    return y * of_success + (y < 1 ? (1 - y) * of_failure : 0);
}

double gn_weight_slope(const gn_row_model *model, double y, double eta, gn_unit unit) {
    if (model->family == GAMNUM_FAMILY_BINOMIAL) {
        return binomial_weight_slope(model->link, y, eta, unit);
    }
    gn_mean mean = gn_mean_at(model->link, eta);
    double square = model->family == GAMNUM_FAMILY_NEGBIN ? mean.mu / (mean.mu + model->theta)
                                                          : model->family == GAMNUM_FAMILY_GAMMA;
    /* The variance grows as this power of the mean. */
    double power = model->family == GAMNUM_FAMILY_GAUSSIAN ? 0 : 1 + square;
    double excess = mean.bend - power;
    double of_residual = excess * (excess + mean.bend - 1) - square * (1 - square);
    return mean.log_slope *
           (unit.fisher * (mean.bend + 2 * excess) - unit.score * mean.log_slope * of_residual);
}

/* ---- The saturated model ---- */

/* f(x) = x log x - x - log Gamma(x), with x f'(x) and x (x f'(x))'. Stirling's series keeps the
 * digits that the three terms would cancel. */
typedef struct stirling {
    double value, slope, curvature;
} stirling;

static stirling stirling_at(double x) {
    static const double series[] = {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188};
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
    stirling f = {log(raised / (2 * GN_PI)) / 2, 0.5, 0};
    double power = 1 / raised;
    for (int k = 0; k < 5; k++) {
        double order = 2 * k + 1;
        f.value -= series[k] * power;
        f.slope += order * series[k] * power;
        f.curvature -= order * order * series[k] * power;
        power /= raised * raised;
    }
    if (raised == x) {
        return f;
    }
    double share = x / raised;
    double slope = x * log(share) + share * f.slope + inverses;
    return (stirling){f.value + x * log(x) - raised * log(raised) + raised - x + log(product),
                      slope,
                      slope + x * (1 - share) + share * share * (f.curvature - f.slope) - squares};
}

/* The log probability of a Poisson count at a mean equal to it. */
static double poisson_peak(double count) {
    return count > 0 ? stirling_at(count).value - log(count) : 0;
}

/* A binomial weight counts trials, a gaussian or gamma one divides the scale, and the others repeat
 * the row. */
static double row_constant(const gamnum_model *model, double y, double prior_weight) {
    switch (model->family) {
    case GAMNUM_FAMILY_BINOMIAL:
        return y > 0 && y < 1
                   ? poisson_peak(prior_weight * y) + poisson_peak(prior_weight * (1 - y)) -
                         poisson_peak(prior_weight)
                   : 0;
    case GAMNUM_FAMILY_POISSON: return prior_weight * poisson_peak(y);
    case GAMNUM_FAMILY_NEGBIN:
        return prior_weight * (poisson_peak(y) + stirling_at(model->theta).value -
                               stirling_at(y + model->theta).value);
    case GAMNUM_FAMILY_GAMMA: return -log(y);
    default: return 0;
    }
}

double gn_saturated_constant(const gamnum_model *model) {
    double total = 0;
    for (int64_t i = 0; i < model->y.rows; i++) {
        double prior_weight = gn_prior_weight(model, i);
        total +=
            prior_weight > 0 ? row_constant(model, gn_element(model->y, i, 0), prior_weight) : 0;
    }
    return total;
}

void gn_saturated_by_scale(const gamnum_model *model, double precision,
                           double terms[GN_SCALE_TERMS]) {
    terms[GN_SCALE_VALUE] = terms[GN_SCALE_SLOPE] = terms[GN_SCALE_CURVATURE] = 0;
    for (int64_t i = 0, end = 0; i < model->y.rows; i = end) {
        double prior_weight = gn_prior_weight(model, i);
        while (end < model->y.rows && gn_prior_weight(model, end) == prior_weight) {
            end++;
        }
        if (prior_weight > 0) {
            double shape = prior_weight * precision;
            stirling f = model->family == GAMNUM_FAMILY_GAMMA
                             ? stirling_at(shape)
                             : (stirling){log(shape / (2 * GN_PI)) / 2, 0.5, 0};
            terms[GN_SCALE_VALUE] += (double)(end - i) * f.value;
            terms[GN_SCALE_SLOPE] += (double)(end - i) * f.slope;
            terms[GN_SCALE_CURVATURE] += (double)(end - i) * f.curvature;
        }
    }
}
