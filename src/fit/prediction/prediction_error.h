/* A fit's estimated prediction error (Wood 2008, JRSSB 70, 495-518). With D the deviance of n rows,
 * and edf = trace(H^-1 X'WX) at Fisher's weights,
 *
 *   GCV = n D / (n - gamma edf)^2,   UBRE = D / n - scale + 2 gamma scale edf / n.
 *
 * The score is n log(GCV) / (2 gamma) or n UBRE / (2 gamma scale), less a constant. Both are then
 * about D / (2 gamma scale) + edf. The gradient is exact. The Hessian leaves out the terms in the
 * weights' change that would each cost a pass over X.
 *
 * The calls are collective, and the leading shard alone gets the score. */
#ifndef GN_FIT_PREDICTION_PREDICTION_ERROR_H
#define GN_FIT_PREDICTION_PREDICTION_ERROR_H

#include "src/fit/search/criterion.h"

typedef struct gn_prediction_error {
    gn_fitter *fitter;
    const double *data; /* diag(X'WX) at the start */
    double known_scale; /* 0 for GCV */
    double floor;       /* added to GCV's deviance; 0 until the first score */
    bool has_had_room;  /* some true fit has had gamma edf below n */

    /* Of the last score. */
    gn_fit_state state;
    gn_inverse inverse; /* at Fisher's weights */
    double deviance, edf;
    double room;                        /* n - gamma edf, or 0 if that is not surely positive */
    double precision;                   /* twice the score's slope in D */
    double edf_weight;                  /* its slope in edf */
    double *row_slopes;                 /* n: of edf in each eta, through its weight */
    double *edf_gradient;               /* p: the same in beta, which is X' times those */
    double *e_beta;                     /* E beta */
    double *e_adjoint;                  /* E H^-1 (the score's gradient in beta) */
    gamnum_view pulls, moves;           /* of pulls.h; and H^-1 times those, at Newton's weights */
    gamnum_view e_moves;                /* E times those */
    double *step, *e_step;              /* that the fit left untaken, and E times it */
    double *square_slopes;              /* see gn_solver_invert_with_slopes */
    double *deviance_terms, *edf_terms; /* of each entry of the gradient */
    double *edf_move;                   /* H^-1 edf_gradient */
    void *memory;
} gn_prediction_error;

/* It keeps `data`. A zeroed one may be closed, and one that failed to open must be. */
gamnum_status gn_prediction_error_open(gn_prediction_error *error, gn_fitter *fitter,
                                       const double *data);
void gn_prediction_error_close(gn_prediction_error *error);

/* At the fitter's `here`, which it may leave at Fisher's weights. On a working fit, edf follows the
 * weights to first order, by the last true score's edf_gradient. */
gamnum_status gn_prediction_error_score(gn_prediction_error *error, gn_fit_state state,
                                        gn_score *score);

static inline bool gn_is_past_pole(const gn_prediction_error *error) {
    return error->known_scale == 0 && error->room == 0;
}

#endif
