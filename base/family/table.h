/* The family table: every fact about a family that the library, its kernels or R act on.
 *
 * A family NAME also has, in a header included below, its formulas for one row of data:
 *
 *   gn_NAME_unit                 the deviance, the score and both working weights (gn_unit)
 *   gn_NAME_weight_derivatives   the log likelihood's third and fourth derivatives, negated
 *   gn_NAME_theta_derivatives    if its thetas can be estimated
 *
 * and a case in gn_variance_power and in saturated.h. A family that lacks a column, a formula or a
 * case does not compile.
 */
#ifndef GN_BASE_FAMILY_TABLE_H
#define GN_BASE_FAMILY_TABLE_H

#include "base/family/beta.h"
#include "base/family/negbin.h"
#include "base/family/poisson.h"
#include "base/family/power_variance.h"
#include "base/family/scaled_t.h"

#include <float.h>

#define GN_LINK_BIT(LINK) (1U << GAMNUM_LINK_##LINK)
#define GN_MEAN_LINKS                                                                              \
    (GN_LINK_BIT(IDENTITY) | GN_LINK_BIT(LOG) | GN_LINK_BIT(INVERSE) | GN_LINK_BIT(SQRT) |         \
     GN_LINK_BIT(INVERSE_SQUARE) | GN_LINK_BIT(POWER))
#define GN_TAIL_LINKS                                                                              \
    (GN_LINK_BIT(LOGIT) | GN_LINK_BIT(PROBIT) | GN_LINK_BIT(CLOGLOG) | GN_LINK_BIT(CAUCHIT))

/* The columns are the family's enum value and name, `scale` (GN_WITH_SCALE or GN_NO_SCALE), the
 * link that gets vector and GPU code of its own, the blocks of that GPU kernel which fit a
 * multiprocessor, `thetas` (GN_ESTIMATED or GN_GIVEN), and then the fields of gn_family from
 * theta_count on. A family outside GN_FAST_FAMILIES has no such link, and one outside
 * GN_LIGHT_FAMILIES has long formulas, which are slow to compile many times over. */
// clang-format off
#define GN_LIGHT_FAMILIES(X) \
    X(GAUSSIAN, gaussian, GN_WITH_SCALE, IDENTITY, 6, GN_GIVEN, 0, "gaussian", \
      GN_REAL, GN_PRECISION, false, IDENTITY, IDENTITY, GN_MEAN_LINKS) \
    X(BINOMIAL, binomial, GN_NO_SCALE, LOGIT, 5, GN_GIVEN, 0, "binomial", \
      GN_PROPORTION, GN_TRIALS, true, LOGIT, LOGIT, GN_TAIL_LINKS | GN_LINK_BIT(LOG)) \
    X(POISSON, poisson, GN_NO_SCALE, LOG, 6, GN_GIVEN, 0, "poisson", \
      GN_NOT_NEGATIVE, GN_REPEATS, true, LOG, LOG, GN_MEAN_LINKS) \
    X(GAMMA, gamma, GN_WITH_SCALE, LOG, 5, GN_GIVEN, 0, "Gamma", \
      GN_POSITIVE, GN_PRECISION, false, INVERSE, INVERSE, GN_MEAN_LINKS) \
    X(NEGBIN, negbin, GN_NO_SCALE, LOG, 5, GN_ESTIMATED, 1, "Negative Binomial", \
      GN_NOT_NEGATIVE, GN_REPEATS, true, LOG, DEFAULT, GN_MEAN_LINKS) \
    X(QUASIPOISSON, quasipoisson, GN_WITH_SCALE, LOG, 5, GN_GIVEN, 0, "quasipoisson", \
      GN_NOT_NEGATIVE, GN_PRECISION, false, LOG, LOG, GN_MEAN_LINKS) \
    X(QUASIBINOMIAL, quasibinomial, GN_WITH_SCALE, LOGIT, 5, GN_GIVEN, 0, "quasibinomial", \
      GN_PROPORTION, GN_PRECISION, false, LOGIT, LOGIT, GN_TAIL_LINKS | GN_LINK_BIT(LOG))

#define GN_FAST_FAMILIES(X) \
    GN_LIGHT_FAMILIES(X) \
    X(TWEEDIE, tweedie, GN_WITH_SCALE, LOG, 5, GN_ESTIMATED, 1, "Tweedie", \
      GN_NOT_NEGATIVE, GN_REPEATS, false, LOG, DEFAULT, GN_MEAN_LINKS) \
    X(BETA, beta, GN_NO_SCALE, LOGIT, 4, GN_ESTIMATED, 1, "Beta regression", \
      GN_FRACTION, GN_REPEATS, false, LOGIT, DEFAULT, GN_TAIL_LINKS) \
    X(SCALED_T, scaled_t, GN_NO_SCALE, IDENTITY, 5, GN_ESTIMATED, 2, "Scaled t", \
      GN_REAL, GN_REPEATS, false, IDENTITY, DEFAULT, GN_MEAN_LINKS)

#define GN_FAMILIES(X) \
    GN_FAST_FAMILIES(X) \
    X(INVERSE_GAUSSIAN, inverse_gaussian, GN_WITH_SCALE, DEFAULT, 0, GN_GIVEN, 0, \
      "inverse.gaussian", GN_POSITIVE, GN_PRECISION, false, INVERSE_SQUARE, INVERSE_SQUARE, \
      GN_MEAN_LINKS) \
    X(QUASI, quasi, GN_WITH_SCALE, DEFAULT, 0, GN_GIVEN, 1, "quasi", \
      GN_REAL, GN_PRECISION, false, IDENTITY, DEFAULT, GN_MEAN_LINKS)

/* A family's enum value, the theta's index, and the fields of gn_theta. */
#define GN_THETAS(X) \
    X(NEGBIN, 0, "theta", 0, INFINITY, "a positive, finite theta", 0, INFINITY) \
    X(TWEEDIE, 0, "power", 1, 2, "a theta, its power, above 1 and at most 2", 1.01, 1.99) \
    X(BETA, 0, "theta", 0, INFINITY, "a positive, finite theta", 0, INFINITY) \
    X(SCALED_T, 0, "df", 0, INFINITY, "positive, finite degrees of freedom", 3, INFINITY) \
    X(SCALED_T, 1, "sigma", 0, INFINITY, "a positive, finite sigma", 0, INFINITY) \
    X(QUASI, 0, "power", -DBL_MIN, INFINITY, "a finite theta, its power, of 0 or more", 0, INFINITY)
// clang-format on

/* Each picks one of its two arguments, and the other is never compiled. */
#define GN_WITH_SCALE(with, without) with
#define GN_NO_SCALE(with, without) without
#define GN_ESTIMATED(estimated, given) estimated
#define GN_GIVEN(estimated, given) given

/* Of the response. A fraction is a proportion other than 0 and 1. */
typedef enum gn_range {
    GN_REAL,
    GN_POSITIVE,
    GN_NOT_NEGATIVE,
    GN_PROPORTION,
    GN_FRACTION
} gn_range;

/* A prior weight repeats its row, counts its trials, or divides its scale. In the last case, and in
 * no other, the saturated log likelihood has a part that is free of y and holds all of the scale.
 */
typedef enum gn_weighting { GN_REPEATS, GN_TRIALS, GN_PRECISION } gn_weighting;

typedef struct gn_family {
    const char *name; /* NULL for a value that is no family */
    bool has_scale;
    gamnum_link fast_link; /* DEFAULT if none is */
    bool estimates_thetas;
    int theta_count;
    const char *r_name; /* the `family` of R's object, up to any parenthesis */
    gn_range range;     /* at its widest: see gn_range_at */
    gn_weighting weighting;
    bool counts; /* y, or a proportion's successes, should be whole numbers */
    gamnum_link default_link;
    gamnum_link canonical_link; /* where Newton's weights are Fisher's; DEFAULT if none is */
    unsigned links;             /* GN_LINK_BITs */
} gn_family;

/* A switch, not an array, so that kernels can read it and a constant family folds away. */
GN_FORMULA gn_family gn_family_of(gamnum_family family) {
#define GN_CASE(ID, name, scale, FAST, blocks, thetas, theta_count, r_name, range, weighting,      \
                counts, USUAL, CANONICAL, links)                                                   \
    case GAMNUM_FAMILY_##ID: {                                                                     \
        gn_family row = {#name,                                                                    \
                         scale(true, false),                                                       \
                         GAMNUM_LINK_##FAST,                                                       \
                         thetas(true, false),                                                      \
                         theta_count,                                                              \
                         r_name,                                                                   \
                         range,                                                                    \
                         weighting,                                                                \
                         counts,                                                                   \
                         GAMNUM_LINK_##USUAL,                                                      \
                         GAMNUM_LINK_##CANONICAL,                                                  \
                         links};                                                                   \
        return row;                                                                                \
    }
    switch (family) { GN_FAMILIES(GN_CASE) }
#undef GN_CASE
    gn_family none = {NULL,
                      false,
                      GAMNUM_LINK_DEFAULT,
                      false,
                      0,
                      NULL,
                      GN_REAL,
                      GN_REPEATS,
                      false,
                      GAMNUM_LINK_DEFAULT,
                      GAMNUM_LINK_DEFAULT,
                      0};
    return none;
}

GN_FORMULA bool gn_is_light(gamnum_family family) {
#define GN_CASE(ID, ...) case GAMNUM_FAMILY_##ID:
    switch (family) {
        GN_LIGHT_FAMILIES(GN_CASE)
        return true;
    default: return false;
    }
#undef GN_CASE
}

typedef struct gn_theta {
    const char *name;
    double above, most;  /* a value must be finite, above the first and at most the second */
    const char *rule;    /* the same, for messages */
    double lower, upper; /* of an estimate, unless the caller has others */
} gn_theta;

GN_FORMULA gn_theta gn_theta_of(gamnum_family family, int index) {
#define GN_CASE(ID, own_index, ...)                                                                \
    if (family == GAMNUM_FAMILY_##ID && index == (own_index)) {                                    \
        gn_theta theta = {__VA_ARGS__};                                                            \
        return theta;                                                                              \
    }
    GN_THETAS(GN_CASE)
#undef GN_CASE
    gn_theta none = {NULL, 0, 0, NULL, 0, 0};
    return none;
}

GN_FORMULA bool gn_theta_is_valid(gamnum_family family, int index, double value) {
    gn_theta theta = gn_theta_of(family, index);
    return value > theta.above && value <= theta.most && isfinite(value);
}

GN_FORMULA bool gn_thetas_are_valid(const gn_row_model *model) {
    bool valid = true;
    for (int index = 0; index < GN_MOST_THETAS; index++) {
        valid = valid && (index >= gn_family_of(model->family).theta_count ||
                          gn_theta_is_valid(model->family, index, model->theta[index]));
    }
    return valid;
}

/* d log V / d log mu, where y is no proportion or fraction. */
GN_FORMULA double gn_variance_power(const gn_row_model *model, double mu) {
    switch (model->family) {
    case GAMNUM_FAMILY_GAUSSIAN:
    case GAMNUM_FAMILY_SCALED_T: return 0;
    case GAMNUM_FAMILY_POISSON:
    case GAMNUM_FAMILY_QUASIPOISSON: return 1;
    case GAMNUM_FAMILY_NEGBIN: return 1 + mu / (mu + model->theta[0]);
    case GAMNUM_FAMILY_GAMMA: return 2;
    case GAMNUM_FAMILY_INVERSE_GAUSSIAN: return 3;
    case GAMNUM_FAMILY_TWEEDIE:
    case GAMNUM_FAMILY_QUASI: return model->theta[0];
    case GAMNUM_FAMILY_BINOMIAL:
    case GAMNUM_FAMILY_QUASIBINOMIAL:
    case GAMNUM_FAMILY_BETA: break;
    }
    return NAN;
}

/* From a power of 2 on, the deviance at y = 0 is infinite. */
GN_FORMULA gn_range gn_range_at(const gn_row_model *model) {
    bool has_power = model->family == GAMNUM_FAMILY_TWEEDIE || model->family == GAMNUM_FAMILY_QUASI;
    if (has_power && model->theta[0] > 0) {
        return model->theta[0] < 2 ? GN_NOT_NEGATIVE : GN_POSITIVE;
    }
    return gn_family_of(model->family).range;
}

GN_FORMULA bool gn_range_holds(gn_range range, double y) {
    switch (range) {
    case GN_REAL: return true;
    case GN_POSITIVE: return y > 0;
    case GN_NOT_NEGATIVE: return y >= 0;
    case GN_FRACTION: return y > 0 && y < 1;
    default: return y >= 0 && y <= 1;
    }
}

GN_FORMULA bool gn_in_range(gamnum_family family, double y) {
    return gn_range_holds(gn_family_of(family).range, y);
}

/* What a response must do, for messages. */
GN_FORMULA const char *gn_range_rule(gn_range range) {
    switch (range) {
    case GN_REAL: return "be finite";
    case GN_POSITIVE: return "be positive";
    case GN_NOT_NEGATIVE: return "not be negative";
    case GN_FRACTION: return "be above 0 and below 1";
    default: return "be a proportion from 0 to 1";
    }
}

/* The end of the range that some link reaches at a finite eta, which is always eta = 0. */
GN_FORMULA double gn_reachable_edge(gamnum_family family) {
    return gn_family_of(family).range == GN_PROPORTION ? 1 : 0;
}

/* Then y can be in any units, and the weights' derivatives are linear in a gn_unit. */
GN_FORMULA bool gn_has_units(gamnum_family family) {
    return gn_family_of(family).has_scale && gn_family_of(family).range != GN_PROPORTION;
}

/* Such a fit is least squares: the working weights do not depend on beta. */
GN_FORMULA bool gn_is_linear(gamnum_family family, gamnum_link link) {
    return link == GAMNUM_LINK_IDENTITY && link == gn_family_of(family).canonical_link;
}

#endif
