#include "src/fit/laplace/laplace_criterion.h"

#include "src/fit/laplace/exact_hessian.h"
#include "src/fit/laplace/working_model.h"

#include <string.h>

/* A few milliseconds. */
static const double cheap_hessian_flops = 1e8;

static gamnum_status open_laplace(void *laplace, gn_fitter *fitter, double *data) {
    return gn_laplace_open(laplace, fitter, data);
}

static void close_laplace(void *laplace) { gn_laplace_close(laplace); }

static gamnum_status score_laplace(void *laplace, gn_fit_state fit, gn_score *score) {
    return gn_laplace_score(laplace, fit, score);
}

static void add_thetas(void *laplace, gn_score *score) { gn_laplace_add_thetas(laplace, score); }

/* The score's Hessian has the scale profiled out, which this undoes. */
static void add_scale_to_hessian(const gn_laplace *laplace, const gn_score *score,
                                 double *hessian) {
    int64_t count = gn_parameter_count(laplace->fitter);
    int64_t order = count + 1;
    double curvature = laplace->profile.curvature;
    double *last = hessian + count * order;
    for (int64_t j = 0; j < count; j++) {
        last[j] = isfinite(curvature) ? -score->penalty_term[j] : 0;
    }
    last[count] = isfinite(curvature) ? curvature : 0;
    for (int64_t k = 0; k < count; k++) {
        for (int64_t j = 0; j < count; j++) {
            hessian[j + k * order] = score->hessian[j + k * count] + last[j] * last[k] / curvature;
        }
        hessian[count + k * order] = last[k];
    }
}

static gamnum_status report(void *state, const gn_score *score, bool exact) {
    const gn_laplace *laplace = state;
    const gn_fitter *fitter = laplace->fitter;
    gamnum_fit *fit = fitter->fit;
    int64_t count = gn_parameter_count(fitter);
    fit->reml_scale = 1 / (laplace->profile.precision * fitter->model->gamma);
    fit->reml_hessian_is_exact = exact || gn_exact_hessian_flops(fitter) <= cheap_hessian_flops;
    add_scale_to_hessian(laplace, score, fit->reml_hessian);
    gamnum_view moves = laplace->moves;
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, moves.data, gn_elements(moves)));
    memcpy(fit->beta_derivatives, moves.data, (size_t)(fit->p * count) * sizeof(double));
    gamnum_view hessian = gamnum_matrix(fit->reml_hessian, count + 1, count + 1);
    return fit->reml_hessian_is_exact ? gn_complete_hessian(laplace, hessian) : GAMNUM_OK;
}

const gn_criterion gn_laplace_criterion = {
    sizeof(gn_laplace),        open_laplace, close_laplace, score_laplace, add_thetas,
    &gn_laplace_working_model, report,       false};
