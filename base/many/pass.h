/* A pass over one response's rows, which is all that a back end of reml_many supplies:
 *
 *     gn_selection_begin(&state, &model, numbers, workspace);
 *     do {
 *         the pass that state.pass asks for, by the formulas of rows.h
 *     } while (gn_selection_advance(&state));
 *     gn_selection_deliver(&state, &outputs);
 *
 * selection.h has those calls, for a team of team.h. A row whose y is NaN has zero prior weight. */
#ifndef GN_BASE_MANY_PASS_H
#define GN_BASE_MANY_PASS_H

#include "base/family/saturated.h"
#include "base/many/batch.h"

typedef enum gn_pass_kind {
    GN_TALLY_PASS, /* the sums of gn_add_moments */
    GN_FIT_PASS,   /* the Gram matrix, scores and sums of gn_fit_row, from x' beta */
    GN_SLOPE_PASS  /* the first score and the sums of gn_slope_row, from x' beta and x' form x */
} gn_pass_kind;

enum { GN_PASS_SCORES = 1 + GN_MOST_THETAS };

/* The sums of each kind. m is exp(offset) under the log link, and otherwise 1. All but the first
 * two are weighted. */
enum {
    GN_MOMENT_ROWS,
    GN_MOMENT_UNUSABLE,
    GN_MOMENT_WEIGHT,
    GN_MOMENT_OFFSET,
    GN_MOMENT_Y,
    GN_MOMENT_YY,
    GN_MOMENT_M,
    GN_MOMENT_MM,
    GN_MOMENT_YM
};

/* Derivatives are in the log of each theta, or of each pair. */
enum {
    GN_FIT_DEVIANCE, /* NaN if a row is out of range */
    GN_FIT_PEARSON,
    GN_FIT_SKEW,     /* of (y - mu) V'(mu) / V(mu), in a family with a scale */
    GN_FIT_ROUNDING, /* as GN_SUM_ROUNDING */
    GN_FIT_SATURATED,
    GN_FIT_DEVIANCE_THETA,
    GN_FIT_DEVIANCE_PAIR = GN_FIT_DEVIANCE_THETA + GN_MOST_THETAS,
    GN_PASS_SUMS = GN_FIT_DEVIANCE_PAIR + GN_MOST_THETA_PAIRS
};

/* A slope pass has one for each theta: x' form x times the weight's derivative in its log. */

typedef struct gn_pass {
    gn_pass_kind kind;
    gn_row_model rows;
    bool with_thetas; /* if not, what a row gives for the thetas is never read */

    /* A fit pass may also want the saturated log likelihood of all rows, at this precision. */
    bool with_saturated;
    double precision;

    /* These lie in the workspace. The pass reads the first two, and sets those that its kind has.
     */
    const double *beta; /* n */
    const double *form; /* n x n, with both triangles */
    double *gram;       /* n x n: the lower triangle of X' diag(weight) X; the rest is free */
    double *scores;     /* n x GN_PASS_SCORES: X' times each of a row's scores */
    double *sums;       /* GN_PASS_SUMS */
    gn_saturated *saturated;
} gn_pass;

typedef struct gn_pass_row {
    double weight, scores[GN_PASS_SCORES];
} gn_pass_row;

/* One response's items of the op's outputs. The two squares may be absent. */
typedef struct gn_batch_outputs {
    gamnum_view coefficients, covariance, information, parameters, report;
} gn_batch_outputs;

#endif
