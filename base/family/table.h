/* The family table: every fact about a family that the library, its kernels or R act on.
 *
 * A family NAME also has a header, included below, with its formulas for one row of data:
 *
 *   gn_NAME_unit                 the deviance, the score and both working weights (gn_unit)
 *   gn_NAME_weight_derivatives   the log likelihood's third and fourth derivatives, negated
 *   gn_NAME_saturated            the part of the saturated log likelihood that is free of the scale
 *
 * and, if it has a scale:
 *
 *   gn_NAME_saturated_by_scale   the rest of that, as a function of prior weight / scale
 *   gn_NAME_variance_slope       V'(mu) / V(mu)
 *
 * family.h calls them all by name, so a family that lacks a column or a formula does not compile.
 */
#ifndef GN_BASE_FAMILY_TABLE_H
#define GN_BASE_FAMILY_TABLE_H

#include "base/family/binomial.h"
#include "base/family/gamma.h"
#include "base/family/gaussian.h"
#include "base/family/negbin.h"
#include "base/family/poisson.h"

#define GN_LINK_BIT(LINK) (1U << GAMNUM_LINK_##LINK)
#define GN_3_LINKS(A, B, C) (GN_LINK_BIT(A) | GN_LINK_BIT(B) | GN_LINK_BIT(C))

/* The columns are the family's enum value and name, `scale` (GN_WITH_SCALE or GN_NO_SCALE), the
 * link that gets vector and GPU code of its own, the blocks of that GPU kernel which fit a
 * multiprocessor, and then the fields of gn_family from r_name on. */
// clang-format off
#define GN_FAMILIES(X) \
    X(GAUSSIAN, gaussian, GN_WITH_SCALE, IDENTITY, 6, "gaussian", GN_REAL, false, false, \
      IDENTITY, IDENTITY, GN_3_LINKS(IDENTITY, LOG, INVERSE)) \
    X(BINOMIAL, binomial, GN_NO_SCALE, LOGIT, 5, "binomial", GN_PROPORTION, true, false, \
      LOGIT, LOGIT, GN_3_LINKS(LOGIT, PROBIT, CLOGLOG) | GN_LINK_BIT(CAUCHIT) | GN_LINK_BIT(LOG)) \
    X(POISSON, poisson, GN_NO_SCALE, LOG, 6, "poisson", GN_NOT_NEGATIVE, true, false, \
      LOG, LOG, GN_3_LINKS(LOG, IDENTITY, SQRT)) \
    X(GAMMA, gamma, GN_WITH_SCALE, LOG, 5, "Gamma", GN_POSITIVE, false, false, \
      INVERSE, INVERSE, GN_3_LINKS(INVERSE, IDENTITY, LOG)) \
    X(NEGBIN, negbin, GN_NO_SCALE, LOG, 5, "Negative Binomial", GN_NOT_NEGATIVE, true, true, \
      LOG, DEFAULT, GN_3_LINKS(LOG, IDENTITY, SQRT))
// clang-format on

/* Each picks one of its two arguments, and the other is never compiled. */
#define GN_WITH_SCALE(with, without) with
#define GN_NO_SCALE(with, without) without

/* Of the response. A proportion's prior weight counts its trials. */
typedef enum gn_range { GN_REAL, GN_POSITIVE, GN_NOT_NEGATIVE, GN_PROPORTION } gn_range;

typedef struct gn_family {
    const char *name; /* NULL for a value that is no family */
    bool has_scale;
    gamnum_link fast_link;
    const char *r_name; /* the `family` of R's object, up to any parenthesis */
    gn_range range;
    bool counts; /* y, or a proportion's successes, should be whole numbers */
    bool has_theta;
    gamnum_link default_link;
    gamnum_link canonical_link; /* where Newton's weights are Fisher's; DEFAULT if none is */
    unsigned links;             /* GN_LINK_BITs */
} gn_family;

/* A switch, not an array, so that kernels can read it and a constant family folds away. */
GN_FORMULA gn_family gn_family_of(gamnum_family family) {
#define GN_CASE(ID, name, scale, FAST, blocks, r_name, range, counts, theta, USUAL, CANONICAL,     \
                links)                                                                             \
    case GAMNUM_FAMILY_##ID: {                                                                     \
        gn_family row = {                                                                          \
            #name, scale(true, false),  GAMNUM_LINK_##FAST,      r_name, range, counts,            \
            theta, GAMNUM_LINK_##USUAL, GAMNUM_LINK_##CANONICAL, links};                           \
        return row;                                                                                \
    }
    switch ((int)family) { GN_FAMILIES(GN_CASE) }
#undef GN_CASE
    gn_family none = {NULL,
                      false,
                      GAMNUM_LINK_DEFAULT,
                      NULL,
                      GN_REAL,
                      false,
                      false,
                      GAMNUM_LINK_DEFAULT,
                      GAMNUM_LINK_DEFAULT,
                      0};
    return none;
}

GN_FORMULA bool gn_in_range(gamnum_family family, double y) {
    switch (gn_family_of(family).range) {
    case GN_REAL: return true;
    case GN_POSITIVE: return y > 0;
    case GN_NOT_NEGATIVE: return y >= 0;
    default: return y >= 0 && y <= 1;
    }
}

/* What a response must do, for messages. */
GN_FORMULA const char *gn_range_rule(gn_range range) {
    switch (range) {
    case GN_REAL: return "be finite";
    case GN_POSITIVE: return "be positive";
    case GN_NOT_NEGATIVE: return "not be negative";
    default: return "be a proportion from 0 to 1";
    }
}

/* The end of the range that some link reaches at a finite eta, which is always eta = 0. */
GN_FORMULA double gn_reachable_edge(gamnum_family family) {
    return gn_family_of(family).range == GN_PROPORTION ? 1 : 0;
}

/* Such a fit is least squares: the working weights do not depend on beta. */
GN_FORMULA bool gn_is_linear(gamnum_family family, gamnum_link link) {
    return link == GAMNUM_LINK_IDENTITY && link == gn_family_of(family).canonical_link;
}

#endif
