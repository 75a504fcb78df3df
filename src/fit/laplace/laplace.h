/* The Laplace-approximate REML or ML score of a converged fit, and its derivatives:
 *
 *   (Dp / (2 scale) - ls) / gamma + (log |H| - log |S|+ - M log(2 pi scale / gamma)) / 2
 *
 * Dp is the penalized deviance, ls the saturated log likelihood, and H = X'WX + S at the observed
 * weights (Wood 2011, JRSSB 73, 3-36). M is p - rank S for REML. For ML it is 0, and H is that of
 * unpenalized.h. With S(j) a penalty times its sp, beta moves by -H^-1 S(j) beta for each unit of
 * log sp(j), and by H^-1 X' d score for a theta (Wood, Pya and Saefken 2016, JASA 111, 1548-1563).
 * The weights move with it. The gradient is exact. The Hessian leaves out the terms in the weights'
 * change that would each cost a pass over X.
 *
 * The calls are collective, and the leading shard alone gets the score. */
#ifndef GN_FIT_LAPLACE_LAPLACE_H
#define GN_FIT_LAPLACE_LAPLACE_H

#include "src/fit/laplace/scale_profile.h"
#include "src/fit/laplace/unpenalized.h"
#include "src/fit/search/criterion.h"
#include "src/fit/search/parameters.h"

typedef struct gn_laplace {
    gn_fitter *fitter;
    const double *data; /* diag(X'WX) at the start */
    gn_penalty_logdet penalty_logdet;
    gn_unpenalized unpenalized; /* none under REML */
    double floor;    /* added to a deviance that sets the scale; 0 until the first score */
    int64_t *owners; /* the penalty of each row of E */

    /* Of the last score. */
    gn_fit_state state;
    gn_inverse inverse;
    gn_scale_profile profile;
    double *row_variances;   /* n: diag(X H^-1 X') */
    gamnum_view row_pulls;   /* n rows: X' times these are the last columns of `pulls` */
    double *row_sums;        /* see laplace.c */
    double *logdet_gradient; /* p: of log |H| in beta, through the weights */
    double *e_beta;          /* E beta */
    double *e_logdet;        /* E H^-1 logdet_gradient */
    double *e_column;        /* scratch: E times one more vector */

    /* A column -S(j) beta for each penalty, X' d score for each theta, and last logdet_gradient.
     * The moves are H^-1 times those, so a parameter's is the derivative of beta in its log. */
    gamnum_view pulls, moves;
    void *memory;
} gn_laplace;

/* It keeps `data`, and gives every shard the leader's. A zeroed one may be closed, and one that
 * failed to open must be. */
gamnum_status gn_laplace_open(gn_laplace *laplace, gn_fitter *fitter, double *data);
void gn_laplace_close(gn_laplace *laplace);

/* At the fitter's `here`, over the penalties. On a working fit, log |H| follows the weights to
 * first order, by the last true score's logdet_gradient. */
gamnum_status gn_laplace_score(gn_laplace *laplace, gn_fit_state state, gn_score *score);

/* Sets the thetas' entries in that score, once it has room for them. It is not collective. */
void gn_laplace_add_thetas(const gn_laplace *laplace, gn_score *score);

#endif
