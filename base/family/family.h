/* The families and links: what one row adds to a fit. Both C and CUDA C++ compile this. */
#ifndef GN_BASE_FAMILY_FAMILY_H
#define GN_BASE_FAMILY_FAMILY_H

#include "include/gamnum.h"

#include <math.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define GN_FORMULA static __host__ __device__ __forceinline__
#elif !defined(GN_FORMULA)
#define GN_FORMULA static inline
#endif

#define GN_PI 3.14159265358979323846

/* A mean this close to a response at the edge of its range is saturated. */
#define GN_SATURATION 1e-9

/* Expected or observed curvature. pirls_qr reaches the negative observed weights by negating. */
typedef enum gn_weights { GN_FISHER, GN_NEWTON, GN_NEWTON_NEGATED } gn_weights;

typedef struct gn_row_model {
    gamnum_family family;
    gamnum_link link; /* never the default */
    gn_weights weights;

    /* How far, from 0 to 1, a Newton weight below Fisher's is raised toward it. One above is kept,
     * since there Fisher's would overshoot. */
    double fisher_fraction;

    double theta;
    double least_start; /* a starting mean where the response cannot be one */

    /* The share of the start from the data that is still in eta: 1 at first, with beta = 0, and 0
     * once a whole step has stayed in range. The score then also asks a step to replace it. */
    double start_fraction;

    /* Responses at the edge of their range move this far inside, which is a logarithmic barrier. */
    double barrier;
} gn_row_model;

enum {
    GN_SUM_DEVIANCE,
    GN_SUM_PEARSON,  /* gaussian and gamma only */
    GN_SUM_ROUNDING, /* times eps^2, about the deviance that rounding eta and the mean can cause */
    GN_SUM_INVALID,  /* these three count rows */
    GN_SUM_SATURATED,
    GN_SUM_NEGATIVE,
    GN_SUM_COUNT
};

/* The score is minus half the derivative of the row's deviance in eta. */
typedef struct gn_row {
    double eta, weight, score;
} gn_row;

/* A row of prior weight one. The deviance is NaN where eta is out of range. */
typedef struct gn_unit {
    double half_deviance, score, fisher, newton, pearson;
    bool saturated;
} gn_unit;

/* Unlike fmin and fmax, these become vector instructions. */
GN_FORMULA double gn_lesser(double a, double b) { return a < b ? a : b; }
GN_FORMULA double gn_greater(double a, double b) { return a > b ? a : b; }

/* ---- Binomial: each outcome from its own tail, so that 1 - mu is never formed ---- */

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
    if (x < 25) {
        hazard_less_x = density / q - x;
    } else { /* Laplace's continued fraction, since q soon underflows */
        for (int term = 10; term > 0; term--) {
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
        gn_tail success = {gn_log_complement(rate), slope, slope * (slope - 1 + rate)};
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

/* p - y - y log(p / y), which is never negative, so that the two outcomes do not cancel. */
GN_FORMULA double gn_divergence(double y, double log_p) {
    double log_ratio = log_p - log(y);
    return y * (expm1(log_ratio) - log_ratio);
}

GN_FORMULA gn_unit gn_binomial_unit(gamnum_link link, double y, double eta) {
    gn_tails tails = gn_binomial_tails(link, eta);
    gn_tail success = tails.success;
    gn_tail failure = tails.failure;
    bool binary = y * (1 - y) == 0;
    gn_unit unit;
    unit.half_deviance =
        binary ? -(y * success.log_p + (1 - y) * failure.log_p)
               : gn_divergence(y, success.log_p) + gn_divergence(1 - y, failure.log_p);
    unit.score = y * success.slope - (1 - y) * failure.slope;
    unit.fisher = success.slope * failure.slope;
    unit.newton = y * success.curvature + (1 - y) * failure.curvature;
    unit.pearson = 0;
    unit.saturated = binary && unit.half_deviance < GN_SATURATION;
    return unit;
}

/* ---- The other families, whose links are powers of the mean or its logarithm ---- */

typedef struct gn_mean {
    double mu;
    double log_slope; /* mu' / mu */
    double bend;      /* mu'' mu / mu'^2 */
} gn_mean;

GN_FORMULA bool gn_is_power_link(gamnum_link link) {
    return link == GAMNUM_LINK_IDENTITY || link == GAMNUM_LINK_INVERSE || link == GAMNUM_LINK_SQRT;
}

GN_FORMULA gn_mean gn_mean_of(double mu, double log_slope, double bend) {
    gn_mean mean = {mu, log_slope, bend};
    return mean;
}

GN_FORMULA gn_mean gn_mean_at(gamnum_link link, double eta) {
    switch (link) {
    case GAMNUM_LINK_IDENTITY: return gn_mean_of(eta, 1 / eta, 0);
    case GAMNUM_LINK_INVERSE: return gn_mean_of(1 / eta, -1 / eta, 2);
    case GAMNUM_LINK_SQRT: return gn_mean_of(eta * eta, 2 / eta, 0.5);
    default: return gn_mean_of(exp(eta), 1, 1);
    }
}

GN_FORMULA gn_unit gn_gaussian_unit(gamnum_link link, double y, double eta) {
    gn_unit unit = {0, y - eta, 1, 1, 0, false};
    double residual = y - eta;
    if (link != GAMNUM_LINK_IDENTITY) {
        gn_mean mean = gn_mean_at(link, eta);
        double slope = mean.mu * mean.log_slope;
        residual = y - mean.mu;
        unit.score = residual * slope;
        unit.fisher = slope * slope;
        unit.saturated = y * mean.mu <= 0 && fabs(mean.mu) < GN_SATURATION * fabs(y);
        unit.newton = unit.fisher - unit.score * mean.log_slope * mean.bend;
    }
    unit.pearson = residual * residual;
    unit.half_deviance = unit.pearson / 2;
    return unit;
}

/* ratio - 1 - log(ratio), given both ratio - 1 and ratio to full precision. Near 1, the excess
 * knows what rounding took from the ratio. */
GN_FORMULA double gn_log_gap(double excess, double ratio) {
    double rounding = fabs(excess) < 0.25 ? (excess - (ratio - 1)) * (1 - excess) : 0;
    return excess - log(ratio) - rounding;
}

GN_FORMULA double gn_negbin_half_deviance(double y, double mu, double theta) {
    double excess = (y - mu) / (mu + theta);
    double ratio = (y + theta) / (mu + theta);
    double of_count = y > 0 ? y * gn_log_gap(-excess * theta / y, ratio * mu / y) : -excess * theta;
    return theta * gn_log_gap(excess, ratio) + of_count;
}

/* Poisson, negbin and gamma. `square` is the share of the variance that grows as mu^2. */
GN_FORMULA gn_unit gn_positive_unit(const gn_row_model *model, double y, double eta) {
    gn_mean mean = gn_mean_at(model->link, eta);
    double mu = mean.mu;
    double mean_over_variance = 1;
    double square = 0;
    double linear = 1;
    gn_unit unit;
    unit.pearson = 0;
    if (model->family == GAMNUM_FAMILY_POISSON) {
        unit.half_deviance = y > 0 ? y * gn_log_gap((mu - y) / y, mu / y) : mu;
    } else if (model->family == GAMNUM_FAMILY_NEGBIN) {
        mean_over_variance = linear = model->theta / (mu + model->theta);
        square = mu / (mu + model->theta);
        unit.half_deviance = gn_negbin_half_deviance(y, mu, model->theta);
    } else {
        mean_over_variance = 1 / mu;
        square = 1;
        linear = 0;
        unit.pearson = (y - mu) / mu * ((y - mu) / mu);
        unit.half_deviance = gn_log_gap((y - mu) / mu, y / mu);
    }
    if (model->link != GAMNUM_LINK_LOG && eta <= 0) {
        unit.half_deviance = NAN;
    }
    double slope = mean.log_slope;
    double curvature = y * (square + (1 - mean.bend)) + mu * (linear - (1 - mean.bend));
    unit.score = (y - mu) * mean_over_variance * slope;
    unit.fisher = mu * mean_over_variance * slope * slope;
    unit.newton = curvature * mean_over_variance * slope * slope;
    unit.saturated = y == 0 && mu < GN_SATURATION;
    return unit;
}

/* ---- The start from the data ---- */

GN_FORMULA double gn_binomial_start(gamnum_link link, double y, double prior_weight) {
    double trials = gn_lesser(prior_weight, 1e8);
    double successes = trials * y + 0.5;
    double failures = trials * (1 - y) + 0.5;
    double logit = log(successes / failures);
    switch (link) {
    case GAMNUM_LINK_LOGIT: return logit;
    case GAMNUM_LINK_PROBIT: /* near enough to the normal quantile for a start */
        return logit / sqrt(2.4 + 0.45 * fabs(logit));
    case GAMNUM_LINK_CAUCHIT: return tan(GN_PI * (successes / (trials + 1) - 0.5));
    case GAMNUM_LINK_CLOGLOG: return log(log1p(successes / failures));
    default: return -log1p(failures / successes);
    }
}

GN_FORMULA double gn_start_eta(const gn_row_model *model, double y, double prior_weight) {
    if (model->family == GAMNUM_FAMILY_BINOMIAL) {
        return gn_binomial_start(model->link, y, prior_weight);
    }
    bool any_sign = model->family == GAMNUM_FAMILY_GAUSSIAN && model->link != GAMNUM_LINK_LOG;
    double mu = any_sign && y <= -model->least_start ? y : gn_greater(y, model->least_start);
    switch (model->link) {
    case GAMNUM_LINK_IDENTITY: return mu;
    case GAMNUM_LINK_INVERSE: return 1 / mu;
    case GAMNUM_LINK_SQRT: return sqrt(mu);
    default: return log(mu);
    }
}

/* ---- One row ---- */

GN_FORMULA gn_unit gn_unit_at(const gn_row_model *model, double y, double eta) {
    if (model->family == GAMNUM_FAMILY_GAUSSIAN) {
        return gn_gaussian_unit(model->link, y, eta);
    }
    bool binomial = model->family == GAMNUM_FAMILY_BINOMIAL;
    double barrier = y == (binomial ? 1 : 0) ? model->barrier : 0;
    gn_unit unit = binomial ? gn_binomial_unit(model->link, y - barrier, eta)
                            : gn_positive_unit(model, y + barrier, eta);
    /* Every edge that can be reached is at eta = 0. */
    unit.saturated = unit.saturated || fabs(eta) < 1e5 * barrier;
    return unit;
}

GN_FORMULA double gn_curvature(const gn_row_model *model, gn_unit unit) {
    if (model->weights == GN_FISHER) {
        return unit.fisher;
    }
    double raised =
        (1 - model->fisher_fraction) * unit.newton + model->fisher_fraction * unit.fisher;
    double curvature = unit.newton < unit.fisher ? raised : unit.newton;
    return model->weights == GN_NEWTON ? curvature : -curvature;
}

/* `xb` is the row of X times beta. A row of zero prior weight adds nothing to `sums`, and one that
 * is out of range is only counted; the weight and score of both are zero. */
GN_FORMULA gn_row gn_row_at(const gn_row_model *model, double y, double prior_weight, double offset,
                            double xb, double sums[GN_SUM_COUNT]) {
    gn_row row = {xb + offset, 0, 0};
    if (prior_weight == 0) {
        return row;
    }
    double borrowed = 0;
    if (model->start_fraction > 0) {
        double start = gn_start_eta(model, y, prior_weight);
        borrowed = model->start_fraction * (start - offset);
        row.eta = xb + (1 - model->start_fraction) * offset + model->start_fraction * start;
    }
    gn_unit unit = gn_unit_at(model, y, row.eta);
    double deviance = 2 * prior_weight * unit.half_deviance;
    double weight = prior_weight * gn_curvature(model, unit);
    double score = prior_weight * unit.score + weight * borrowed;
    if (!isfinite(deviance + weight + score + row.eta)) {
        sums[GN_SUM_INVALID] += 1;
        return row;
    }
    double fisher = prior_weight * unit.fisher;
    double mean_rounding = gn_is_power_link(model->link) ? 0 : fisher;
    sums[GN_SUM_DEVIANCE] += deviance;
    sums[GN_SUM_PEARSON] += prior_weight * unit.pearson;
    sums[GN_SUM_ROUNDING] += fisher * xb * xb + fisher * offset * offset + mean_rounding;
    sums[GN_SUM_SATURATED] += unit.saturated;
    sums[GN_SUM_NEGATIVE] += weight < 0;
    row.weight = weight;
    row.score = score;
    return row;
}

/* What brings a Hessian's diagonal entry to 1 or -1. Zero stays, and NaN or infinity gives NaN. */
GN_FORMULA double gn_hessian_scale(double diagonal) {
    if (!isfinite(diagonal)) {
        return NAN;
    }
    return diagonal == 0 ? 1 : 1 / sqrt(fabs(diagonal));
}

#endif
