#include "src/fit/laplace/report.h"

#include "base/workspace.h"
#include "src/fit/laplace/exact_hessian.h"
#include "src/fit/pirls/descent.h"
#include "src/fit/pirls/pirls.h"

#include <stdlib.h>
#include <string.h>

/* A few milliseconds. */
static const double cheap_hessian_flops = 1e8;

static gamnum_status share_moves(const gn_laplace *laplace) {
    gamnum_fit *fit = laplace->fitter->fit;
    gamnum_view moves = laplace->moves;
    GN_CHECK(gn_shards_broadcast(laplace->fitter->design, 0, moves.data, gn_elements(moves)));
    memcpy(fit->beta_derivatives, moves.data,
           (size_t)(fit->p * fit->penalty_count) * sizeof(double));
    return GAMNUM_OK;
}

/* The score's Hessian has the scale profiled out, which this undoes. */
static void add_scale_to_hessian(const gn_laplace *laplace, const gn_score *score,
                                 double *hessian) {
    const gamnum_penalty *penalties = laplace->fitter->model->penalties;
    int64_t count = laplace->fitter->penalties->count;
    int64_t order = count + 1;
    double curvature = laplace->profile.curvature;
    double *last = hessian + count * order;
    for (int64_t j = 0; j < count; j++) {
        last[j] = isfinite(curvature) && !penalties[j].fixed ? -score->penalty_term[j] : 0;
    }
    last[count] = isfinite(curvature) ? curvature : 0;
    for (int64_t k = 0; k < count; k++) {
        for (int64_t j = 0; j < count; j++) {
            hessian[j + k * order] =
                penalties[j].fixed || penalties[k].fixed
                    ? 0
                    : score->hessian[j + k * count] + last[j] * last[k] / curvature;
        }
        hessian[count + k * order] = last[k];
    }
}

static gamnum_status report(const gn_laplace *laplace, const gn_score *score, bool exact) {
    gamnum_design *design = laplace->fitter->design;
    gamnum_fit *fit = laplace->fitter->fit;
    int64_t order = fit->penalty_count + 1;
    fit->reml = score->value;
    fit->reml_scale = 1 / laplace->profile.precision;
    GN_CHECK(gn_shards_broadcast(design, 0, &fit->reml, 1));
    if (!isfinite(fit->reml)) {
        return GAMNUM_OK;
    }
    add_scale_to_hessian(laplace, score, fit->reml_hessian);
    GN_CHECK(share_moves(laplace));
    GN_CHECK(exact ? gn_complete_hessian(laplace, gamnum_matrix(fit->reml_hessian, order, order))
                   : GAMNUM_OK);
    fit->reml_hessian_is_exact = exact;
    return gn_shards_broadcast(design, 0, fit->reml_hessian, order * order);
}

gamnum_status gn_report_reml(gn_laplace *laplace, const gn_score *score) {
    return report(laplace, score, gn_exact_hessian_flops(laplace->fitter) <= cheap_hessian_flops);
}

static gamnum_status score_once(gn_fitter *fitter, gn_laplace *laplace, gn_score *score,
                                double *data) {
    GN_CHECK(gn_solver_gram_diagonal(fitter->solver, fitter->here, data));
    GN_CHECK(gn_present(fitter->model->start) ? gn_start(fitter, fitter->model->start) : GAMNUM_OK);
    GN_CHECK(gn_laplace_open(laplace, fitter, data));
    fitter->fit->reml_iterations = 1;
    GN_CHECK(gn_descend(fitter));
    GN_CHECK(gn_laplace_score(laplace, score));
    return report(laplace, score, true);
}

static gamnum_status keep_smoothing(gn_fitter *fitter) {
    int64_t count = fitter->penalties->count;
    gn_laplace laplace = {0};
    gn_score score = {0};
    double *data = NULL;
    void *memory =
        GN_WORKSPACE(GN_ARRAY(data, fitter->p), GN_ARRAY(score.penalty_term, count),
                     GN_ARRAY(score.gradient, count), GN_ARRAY_2D(score.hessian, count, count));
    gamnum_status status =
        memory ? score_once(fitter, &laplace, &score, data) : gn_no_memory(fitter->design->context);
    gn_laplace_close(&laplace);
    free(memory);
    return status;
}

gamnum_status gamnum_reml_at(gamnum_design *design, const gamnum_model *model, gamnum_fit **fit) {
    return gn_fit_call(design, model, keep_smoothing, fit);
}
