/* The Laplace-approximate REML score of a converged fit, and its derivatives in log sp:
 *
 *   Dp / (2 scale) - ls(scale) + log |H| / 2 - log |S|+ / 2 - (p - rank S) log(2 pi scale) / 2
 *
 * Dp is the penalized deviance, ls the saturated log likelihood, and H = X'WX + S at the observed
 * weights. The calls are collective, and the leading shard alone gets the score. */
#ifndef GN_FIT_SMOOTHING_LAPLACE_H
#define GN_FIT_SMOOTHING_LAPLACE_H

#include "src/fit/pirls/fitter.h"
#include "src/fit/smoothing/penalty_logdet.h"

/* The terms of the score that hold the scale, at their minimum over it. */
typedef struct gn_scale_profile {
    double precision;        /* 1 / scale */
    double value, curvature; /* the latter in log precision; infinite if the scale is known */
} gn_scale_profile;

typedef struct gn_laplace {
    gn_fitter *fitter;
    gn_prior prior;
    double unpenalized; /* p - rank S */
    double constant;    /* of ls */
    double floor;       /* added to a deviance that sets the scale; 0 until the first score */
    int64_t *owners;    /* the penalty of each row of E */

    gamnum_view inverse, root;   /* H^-1, and on the QR path K with H^-1 = K K' */
    gamnum_view half, influence; /* H^-1 E' or K'E', and E H^-1 E' */
    double *leverages;           /* n: diag(X H^-1 X'), and then times the weights' slopes */
    double *pull, *spare;        /* p: X' times the latter */
    double *e_beta, *e_pull;     /* E beta, and E H^-1 pull */
    gn_scale_profile profile;    /* of the last score */
    double *memory;
} gn_laplace;

/* `data` is diag(X'WX). A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_laplace_open(gn_laplace *laplace, gn_fitter *fitter, const double *data);
void gn_laplace_close(gn_laplace *laplace);

/* At the fitter's `here`. */
gamnum_status gn_laplace_score(gn_laplace *laplace, gn_score *score);

#endif
