#include "src/fit/prediction/prediction_criterion.h"

#include "src/fit/prediction/prediction_error.h"
#include "src/fit/prediction/working_error.h"
#include "src/fit/search/parameters.h"

#include <string.h>

static gamnum_status open_error(void *error, gn_fitter *fitter, double *data) {
    return gn_prediction_error_open(error, fitter, data);
}

static void close_error(void *error) { gn_prediction_error_close(error); }

static gamnum_status score_error(void *error, gn_fit_state fit, gn_score *score) {
    return gn_prediction_error_score(error, fit, score);
}

/* From the search's units to those of GCV or UBRE. */
static void report_score(const gn_prediction_error *error, const gn_score *score) {
    const gn_fitter *fitter = error->fitter;
    gamnum_fit *fit = fitter->fit;
    int64_t count = gn_parameter_count(fitter);
    double n = fitter->response.rows;
    double unit = 2 * fitter->model->gamma / n;
    double scale = error->known_scale;
    fit->reml = scale > 0 ? error->deviance / n + scale * (unit * error->edf - 1)
                          : error->deviance / error->room * (n / error->room);
    double slope = unit * (scale > 0 ? scale : fit->reml);
    for (int64_t k = 0; k < count; k++) {
        for (int64_t j = 0; j < count; j++) {
            double of_log = scale > 0 ? 0 : unit * score->gradient[j] * score->gradient[k];
            fit->reml_hessian[j + k * (count + 1)] =
                slope * (score->hessian[j + k * count] + of_log);
        }
    }
    memcpy(fit->beta_derivatives, error->moves.data, (size_t)gn_bytes(error->moves));
}

static gamnum_status report(void *state, const gn_score *score, bool exact) {
    (void)exact;
    const gn_prediction_error *error = state;
    const gn_fitter *fitter = error->fitter;
    if (!gn_leads(fitter->design)) {
        return GAMNUM_OK;
    }
    if (gn_is_past_pole(error)) {
        return gn_fail(fitter->design->context, GAMNUM_INVALID_ARGUMENT,
                       "reml: GCV needs more rows than gamma times the edf, but there are %.0f "
                       "rows, gamma is %g and the edf are %.4g",
                       fitter->response.rows, fitter->model->gamma, error->edf);
    }
    report_score(error, score);
    return GAMNUM_OK;
}

const gn_criterion gn_prediction_criterion = {
    sizeof(gn_prediction_error), open_error, close_error, score_error, NULL,
    &gn_working_error,           report,     true};
