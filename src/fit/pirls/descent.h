/* PIRLS at fixed smoothing parameters. Both calls are collective. */
#ifndef GN_FIT_PIRLS_DESCENT_H
#define GN_FIT_PIRLS_DESCENT_H

#include "src/fit/pirls/fitter.h"

/* Sets `here` to beta, or to a start from the data if beta is absent or out of range. */
gamnum_status gn_start(gn_fitter *fitter, gamnum_view beta);

/* Iterates from `here`. On GAMNUM_NOT_CONVERGED, that is the best point found. */
gamnum_status gn_descend(gn_fitter *fitter);

/* The same, but it may end as soon as a step promises less than `gain` times the scale. */
gamnum_status gn_descend_roughly(gn_fitter *fitter, double gain);

/* gn_start, if the model has a start. */
static inline gamnum_status gn_start_at_models_beta(gn_fitter *fitter) {
    return gn_present(fitter->model->start) ? gn_start(fitter, fitter->model->start) : GAMNUM_OK;
}

#endif
