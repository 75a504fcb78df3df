/* One fit in progress. Every call here is collective. */
#ifndef GN_FIT_PIRLS_FITTER_H
#define GN_FIT_PIRLS_FITTER_H

#include "src/fit/solver/solver.h"

typedef struct gn_fitter {
    gn_data data;
    gamnum_design *design;
    const gamnum_model *model;
    gn_penalties *penalties;
    gn_solver *solver;
    bool for_reml; /* whose score needs the last pass at Newton's weights */
    gn_response response;
    int64_t p;
    gamnum_fit *fit;

    gn_point points[2], *here, *next;
    double *first_beta; /* of the current descent */
    int64_t last_weights_id;
    const gn_point *eta_point;   /* whose eta the fit holds, or NULL */
    gn_step step;                /* from `here` */
    double last_fisher_fraction; /* that an indefinite Hessian needed */
    void *memory;
} gn_fitter;

/* True if X'WX changes, and as a dense product would take milliseconds. All shards agree on it. */
static inline bool gn_has_costly_hessian(const gn_fitter *fitter) {
    double p = (double)fitter->p;
    return !gn_has_constant_weights(&fitter->data) && fitter->response.rows * p * p >= 1e8;
}

/* What a pass does besides finding the score and the totals. */
enum {
    GN_FOR_STEP = 1,    /* it lets the solver prepare for a step from this point */
    GN_WITH_ETA = 2,    /* it writes the fit's eta */
    GN_SAME_WEIGHTS = 4 /* the Hessian that the solver has for this point may stay */
};

/* One pass over X at a point whose rows and beta are set. */
gamnum_status gn_evaluate(gn_fitter *fitter, gn_point *point, unsigned extras);

/* Makes `next` the current point. */
void gn_accept_next(gn_fitter *fitter);

/* Makes sure that the fit's eta is that of `here`. */
gamnum_status gn_need_eta(gn_fitter *fitter);

/* Brings the solver and `here` up to date with the penalties' sp, with no pass over X. */
gamnum_status gn_adopt_sp(gn_fitter *fitter);

/* Evaluates `here` again at the data's thetas, where it may be out of range. */
gamnum_status gn_adopt_thetas(gn_fitter *fitter);

/* Evaluates `here` again with Newton's weights raised this far toward Fisher's. */
gamnum_status gn_raise_weights(gn_fitter *fitter, double fisher_fraction);

/* Sets the step from `here`, raising the weights while the Hessian is indefinite. */
gamnum_status gn_find_step(gn_fitter *fitter);

/* What the step that was found last promises. */
gn_convergence gn_convergence_here(const gn_fitter *fitter, double last_gain);

#endif
