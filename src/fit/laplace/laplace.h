/* The Laplace-approximate REML score of a converged fit, and its derivatives in log sp:
 *
 *   Dp / (2 scale) - ls(scale) + log |H| / 2 - log |S|+ / 2 - (p - rank S) log(2 pi scale) / 2
 *
 * Dp is the penalized deviance, ls the saturated log likelihood, and H = X'WX + S at the observed
 * weights (Wood 2011, JRSSB 73, 3-36). With S(j) a penalty times its sp, beta moves by
 * -H^-1 S(j) beta for each unit of log sp(j), and the weights move with it. The gradient is exact.
 * The Hessian leaves out the terms in the weights' change that would each cost a pass over X.
 *
 * The calls are collective, and the leading shard alone gets the score. */
#ifndef GN_FIT_LAPLACE_LAPLACE_H
#define GN_FIT_LAPLACE_LAPLACE_H

#include "src/fit/laplace/likelihood.h"
#include "src/fit/laplace/penalty_logdet.h"
#include "src/fit/pirls/fitter.h"

/* The terms of the score that hold the scale, at their minimum over it. */
typedef struct gn_scale_profile {
    double precision;        /* 1 / scale */
    double value, curvature; /* the latter in log precision; infinite if the scale is known */
    double deviance;         /* Dp, with the floor */
} gn_scale_profile;

typedef struct gn_laplace {
    gn_fitter *fitter;
    const double *data; /* diag(X'WX) at the start */
    gn_penalty_logdet penalty_logdet;
    gn_saturated_model saturated;
    double unpenalized; /* p - rank S */
    double constant;    /* of ls */
    double floor;       /* added to a deviance that sets the scale; 0 until the first score */
    int64_t *owners;    /* the penalty of each row of E */

    /* Of the last score. */
    gn_inverse inverse;
    gn_scale_profile profile;
    double *row_variances;   /* n: diag(X H^-1 X') */
    double *row_slopes;      /* n: the derivative of log |H| in each eta, through its weight */
    double *logdet_gradient; /* p: the same in beta, which is X' times those */
    double *e_beta;          /* E beta */
    double *e_step;          /* scratch of that length */
    double *e_logdet;        /* E H^-1 logdet_gradient */

    /* A column -S(j) beta for each penalty, and last logdet_gradient. The moves are H^-1 times
     * those, so a penalty's is the derivative of beta in its log sp. */
    gamnum_view pulls, moves;
    void *memory;
} gn_laplace;

/* It keeps `data`, and gives every shard the leader's. A zeroed one may be closed, and one that
 * failed to open must be. */
gamnum_status gn_laplace_open(gn_laplace *laplace, gn_fitter *fitter, double *data);
void gn_laplace_close(gn_laplace *laplace);

/* At the fitter's `here`. */
gamnum_status gn_laplace_score(gn_laplace *laplace, gn_score *score);

/* What the fit's untaken step would add to the score through the weights, to first order. */
double gn_laplace_step_term(const gn_laplace *laplace);

/* The score of the working linear model at `here`, which need not have converged. It takes no pass
 * over X: log |H| follows the weights to first order, by the last true score's logdet_gradient. */
gamnum_status gn_laplace_working_score(gn_laplace *laplace, gn_score *score);

/* `factor` times gn_weight_derivatives_at, where only the product need be in a double's range. */
gn_weight_derivatives gn_times_weight_derivatives(double factor, const gn_row_model *rows, double y,
                                                  double eta, gn_unit unit);

#endif
