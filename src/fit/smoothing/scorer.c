#include "src/fit/smoothing/scorer.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/laplace/laplace_criterion.h"
#include "src/fit/prediction/prediction_criterion.h"

#include <stdlib.h>
#include <string.h>

static const gn_criterion *criterion_of(const gamnum_model *model) {
    return model->criterion == GAMNUM_CRITERION_GCV ? &gn_prediction_criterion
                                                    : &gn_laplace_criterion;
}

gamnum_status gn_scorer_open(gn_scorer *scorer, gn_fitter *fitter) {
    gamnum_context *context = fitter->design->context;
    const gn_criterion *criterion = criterion_of(fitter->model);
    *scorer = (gn_scorer){.fitter = fitter, .criterion = criterion};
    if (!criterion->add_thetas && gn_has_free_thetas(fitter)) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "criterion", 0,
                          "reml: GCV estimates no theta: fix each, or use REML or ML");
    }
    const gamnum_custom_family *custom = fitter->model->custom;
    if (custom && !custom->saturated && criterion == &gn_laplace_criterion) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "custom", 0,
                          "reml: REML and ML need the custom family's saturated likelihood");
    }
    int64_t count = gn_parameter_count(fitter);
    gn_score *score = &scorer->score;
    gn_score *in_logs = &scorer->in_logs;
    char *state = NULL;
    scorer->memory = GN_WORKSPACE(
        GN_ARRAY(state, (int64_t)criterion->size), GN_ARRAY(scorer->data, fitter->p),
        GN_ARRAY(score->penalty_term, count), GN_ARRAY(score->gradient, count),
        GN_ARRAY_2D(score->hessian, count, count), GN_ARRAY(in_logs->penalty_term, count),
        GN_ARRAY(in_logs->gradient, count), GN_ARRAY_2D(in_logs->hessian, count, count));
    scorer->state = state;
    return scorer->memory ? gn_solver_gram_diagonal(fitter->solver, fitter->here, scorer->data)
                          : gn_no_memory(context);
}

void gn_scorer_close(gn_scorer *scorer) {
    if (scorer->state) {
        scorer->criterion->close(scorer->state);
    }
    free(scorer->memory);
}

gamnum_status gn_scorer_begin(gn_scorer *scorer) {
    return scorer->criterion->open(scorer->state, scorer->fitter, scorer->data);
}

/* From the penalties alone to all the parameters, with zeros for the thetas. */
static void widen(gn_score *score, int64_t narrow, int64_t wide) {
    for (int64_t i = wide * wide - 1; i >= 0; i--) {
        int64_t j = i % wide;
        int64_t k = i / wide;
        score->hessian[i] = j < narrow && k < narrow ? score->hessian[j + k * narrow] : 0;
    }
    for (int64_t j = narrow; j < wide; j++) {
        score->gradient[j] = score->penalty_term[j] = 0;
    }
}

/* The search takes penalty_term for the size of the terms that cancel in a gradient. A theta's are
 * about one for each row. */
static void convert(gn_scorer *scorer) {
    const gn_fitter *fitter = scorer->fitter;
    const gn_score *in_logs = &scorer->in_logs;
    gn_score *score = &scorer->score;
    int64_t count = gn_parameter_count(fitter);
    gn_score arrays = *score;
    *score = *in_logs;
    score->penalty_term = arrays.penalty_term;
    score->gradient = memcpy(arrays.gradient, in_logs->gradient, (size_t)count * sizeof(double));
    score->hessian =
        memcpy(arrays.hessian, in_logs->hessian, (size_t)(count * count) * sizeof(double));
    gamnum_view hessian = gamnum_matrix(score->hessian, count, count);
    gn_to_coordinates(fitter, score->gradient, hessian);
    for (int64_t j = 0; j < count; j++) {
        score->penalty_term[j] = j < fitter->penalties->count
                                     ? in_logs->penalty_term[j] * gn_log_slope(fitter, j)
                                     : fitter->response.rows + 2 * fabs(score->gradient[j]);
    }
    bool finite = isfinite(score->value) && gn_all_finite(hessian, GN_ALL) &&
                  gn_all_finite(gamnum_vector(score->gradient, count), GN_ALL);
    score->value = finite ? score->value : INFINITY;
}

gamnum_status gn_scorer_score(gn_scorer *scorer, gn_fit_state fit) {
    gn_fitter *fitter = scorer->fitter;
    scorer->score.value = NAN;
    GN_CHECK(scorer->criterion->score(scorer->state, fit, &scorer->in_logs));
    if (gn_leads(fitter->design)) {
        widen(&scorer->in_logs, fitter->penalties->count, gn_parameter_count(fitter));
        if (fit != GN_WORKING_FIT && gn_has_free_thetas(fitter)) {
            scorer->criterion->add_thetas(scorer->state, &scorer->in_logs);
        }
        convert(scorer);
    }
    return gn_shards_broadcast(fitter->design, 0, &scorer->score.value, 1);
}

void gn_scorer_hold_sp(gn_scorer *scorer) {
    int64_t count = gn_parameter_count(scorer->fitter);
    int64_t penalties = scorer->fitter->penalties->count;
    gamnum_view hessian = gamnum_matrix(scorer->score.hessian, count, count);
    gn_fill(gamnum_vector(scorer->score.gradient, penalties), 0);
    gn_fill(gn_block(hessian, 0, 0, penalties, count), 0);
    gn_fill(gn_block(hessian, 0, 0, count, penalties), 0);
}

gamnum_status gn_scorer_scan(gn_scorer *scorer, const double *coordinates, double resolution,
                             double *step, double *gain) {
    const gn_fitter *fitter = scorer->fitter;
    const double *sp = fitter->penalties->sp;
    for (int64_t j = 0; j < fitter->penalties->count; j++) {
        if (gn_is_free(fitter, j) && fitter->model->penalties[j].min_sp > 0) {
            step[j] = log(gn_value_at(fitter, j, coordinates[j] + step[j]) / sp[j]);
        }
    }
    GN_CHECK(gn_scan(scorer->criterion->working_model, scorer->state, fitter->design->context,
                     resolution, step, gain));
    for (int64_t j = 0; j < fitter->penalties->count; j++) {
        if (gn_is_free(fitter, j) && fitter->model->penalties[j].min_sp > 0) {
            step[j] = gn_coordinate_of(fitter, j, sp[j] * exp(step[j])) - coordinates[j];
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_scorer_report(gn_scorer *scorer, bool exact) {
    const gn_fitter *fitter = scorer->fitter;
    gamnum_fit *fit = fitter->fit;
    int64_t count = gn_parameter_count(fitter);
    fit->reml = scorer->score.value;
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, &fit->reml, 1));
    if (!isfinite(fit->reml)) {
        return GAMNUM_OK;
    }
    GN_CHECK(scorer->criterion->report(scorer->state, &scorer->in_logs, exact));
    gamnum_view hessian = gamnum_matrix(fit->reml_hessian, count + 1, count + 1);
    gn_to_coordinates(fitter, scorer->in_logs.gradient, hessian);
    for (int64_t j = 0; j < count; j++) {
        double slope = gn_is_free(fitter, j) ? gn_log_slope(fitter, j) : 1;
        for (int64_t i = 0; i < fit->p; i++) {
            fit->beta_derivatives[i + j * fit->p] *= slope;
        }
    }
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, &fit->reml, 1));
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, fit->beta_derivatives, fit->p * count));
    return gn_shards_broadcast(fitter->design, 0, hessian.data, gn_elements(hessian));
}
