#include "src/fit/pirls/pirls.h"

#include "base/workspace.h"
#include "src/fit/pirls/descent.h"
#include "src/fit/pirls/result.h"

#include <stdlib.h>
#include <string.h>

static gamnum_status allocate(gn_fitter *fitter) {
    int64_t p = fitter->p;
    gn_point *here = fitter->here = &fitter->points[0];
    gn_point *next = fitter->next = &fitter->points[1];
    GN_CHECK(gn_data_open(&fitter->data, fitter->design, fitter->model));
    for (int64_t k = 0; k < fitter->model->theta_count; k++) {
        fitter->data.thetas[k] = fitter->model->custom ? fitter->model->thetas[k].value
                                                       : fitter->response.start.theta[k];
    }
    GN_CHECK(gn_solver_open(&fitter->solver, &fitter->data, fitter->penalties));
    fitter->fit = gn_fit_allocate(fitter);
    int64_t n = fitter->model->custom ? fitter->design->x.rows : 0;
    fitter->memory = GN_WORKSPACE(
        GN_ARRAY(fitter->first_beta, p), GN_ARRAY(here->beta, p), GN_ARRAY(next->beta, p),
        GN_ARRAY(here->score, p + GN_TOTAL_COUNT), GN_ARRAY(next->score, p + GN_TOTAL_COUNT),
        GN_ARRAY(here->eta, n), GN_ARRAY(next->eta, n), GN_ARRAY(here->newton, n),
        GN_ARRAY(next->newton, n), GN_ARRAY(here->fisher, n), GN_ARRAY(next->fisher, n));
    if (!fitter->fit || !fitter->memory) {
        return gn_no_memory(fitter->design->context);
    }
    here->totals = here->score + p;
    next->totals = next->score + p;
    return GAMNUM_OK;
}

/* The result's status is left GAMNUM_OK by any failure that does not fill it. */
static gamnum_status run(gn_fitter *fitter, gn_smoothing_fn smoothing) {
    gamnum_context *context = fitter->design->context;
    GN_CHECK(smoothing ? GAMNUM_OK : gn_require_thetas(context, fitter->model));
    GN_CHECK(gn_read_response(fitter->design, fitter->model, &fitter->response));
    GN_CHECK(allocate(fitter));
    char message[sizeof context->message] = "";
    GN_CHECK(gn_start(fitter, smoothing ? gamnum_none() : fitter->model->start));
    gamnum_status status = smoothing ? smoothing(fitter) : gn_descend(fitter);
    if (status != GAMNUM_OK) {
        if (status != GAMNUM_NOT_CONVERGED || fitter->here->rows.start_fraction > 0) {
            return status;
        }
        memcpy(message, context->message, sizeof message);
    }
    GN_CHECK(gn_conclude(fitter));
    fitter->fit->status = status;
    return gn_fail(context, status, "%s", message);
}

gamnum_status gn_pirls(gamnum_design *design, const gamnum_model *model, gn_penalties *penalties,
                       gn_smoothing_fn smoothing, gamnum_fit **fit) {
    gn_fitter fitter = {.design = design,
                        .model = model,
                        .penalties = penalties,
                        .for_reml = smoothing != NULL,
                        .p = design->x.cols};
    gamnum_status status = run(&fitter, smoothing);
    if (fitter.fit && fitter.fit->status == status) {
        *fit = fitter.fit;
    } else {
        gamnum_fit_free(fitter.fit);
    }
    gn_solver_close(fitter.solver);
    gn_data_close(&fitter.data);
    free(fitter.memory);
    return status;
}

static gamnum_status check_and_fit(gamnum_design *design, const gamnum_model *given,
                                   gn_smoothing_fn smoothing, gamnum_fit **fit) {
    gamnum_context *context = design->context;
    if (!fit) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "pirls: fit is NULL");
    }
    gamnum_model model;
    GN_CHECK(gn_read_model(context, given, false, &model));
    gn_penalties penalties;
    gamnum_status status = gn_penalties_open(&penalties, context, design->x.cols, &model);
    if (status == GAMNUM_OK) {
        status = gn_pirls(design, &model, &penalties, smoothing, fit);
    }
    gn_penalties_close(&penalties);
    return status;
}

gamnum_status gn_fit_call(gamnum_design *design, const gamnum_model *model,
                          gn_smoothing_fn smoothing, gamnum_fit **fit) {
    if (fit) {
        *fit = NULL;
    }
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    gamnum_status status = gn_shards_finish(design, check_and_fit(design, model, smoothing, fit));
    if (fit && *fit && (*fit)->status != status) {
        gamnum_fit_free(*fit);
        *fit = NULL;
    }
    return status;
}

gamnum_status gamnum_pirls(gamnum_design *design, const gamnum_model *model, gamnum_fit **fit) {
    return gn_fit_call(design, model, NULL, fit);
}
