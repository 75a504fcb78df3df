/* A response's outputs, from its last pass, in the caller's coefficients. */
#ifndef GN_BASE_MANY_RESULTS_H
#define GN_BASE_MANY_RESULTS_H

#include "base/family/convergence.h"
#include "base/many/point.h"

GN_TEAM_STEP double *gn_output_at(const gamnum_view *view, int row, int col) {
    return (double *)view->data + row * view->row_stride + col * view->col_stride;
}

/* square (p x p) = T' A T, for n x p T. */
GN_TEAM_CALL void gn_deliver_square(const gn_selection *state, double *a, double *t,
                                    const gamnum_view *square) {
    const gn_batch_model *model = state->descent.work.model;
    int n = model->n;
    gn_team_multiply(a, t, n, model->p, state->spread);
    for (int j = 0; j < model->p; j++) {
        gn_dots dots;
        gn_begin_dots(&dots, t, n, n, j + 1, gn_column(state->spread, n, j));
        GN_EACH(i, j + 1) {
            *gn_output_at(square, i, j) = *gn_output_at(square, j, i) = gn_dot_at(&dots, i);
        }
    }
}

/* A column of the coefficients = diag(basis' A' T). */
GN_TEAM_CALL void gn_deliver_diagonal(const gn_selection *state, double *a, double *t,
                                      const gamnum_view *coefficients, int column) {
    const gn_working_fit *work = &state->descent.work;
    int n = work->n;
    gn_team_multiply(a, t, n, work->model->p, state->spread);
    GN_EACH(i, work->model->p) {
        *gn_output_at(coefficients, i, column) =
            gn_inner(gn_column(work->numbers.basis, n, i), gn_column(state->spread, n, i), n);
    }
}

/* The factor's place takes F' = X'WX H^-1, and then (2 F - F F)'. */
GN_TEAM_STEP void gn_deliver_coefficients(const gn_selection *state, double scale,
                                          const gamnum_view *coefficients) {
    const gn_working_fit *work = &state->descent.work;
    int n = work->n;
    gn_deliver_diagonal(state, work->trace_inverse, work->numbers.basis, coefficients, GN_BATCH_SE);
    GN_EACH(i, work->model->p) {
        double *se = gn_output_at(coefficients, i, GN_BATCH_SE);
        *se = *se > 0 ? sqrt(scale * *se) : 0;
        *gn_output_at(coefficients, i, GN_BATCH_BETA) =
            gn_inner(gn_column(work->numbers.basis, n, i), state->here.beta, n);
    }
    gn_team_multiply(state->here.gram, work->trace_inverse, n, n, work->factor);
    gn_deliver_diagonal(state, work->factor, work->numbers.coordinates, coefficients, GN_BATCH_EDF);
    gn_team_multiply(work->trace_inverse, state->here.gram, n, n, work->lower);
    gn_team_multiply(work->lower, work->factor, n, n, state->best.gram);
    GN_EACH(i, n * n) { work->factor[i] = 2 * work->factor[i] - state->best.gram[i]; }
    gn_deliver_diagonal(state, work->factor, work->numbers.coordinates, coefficients,
                        GN_BATCH_EDF1);
}

/* The criterion as mgcv gives it. */
GN_TEAM_STEP double gn_reported_score(const gn_selection *state, double deviance, double edf) {
    const gn_working_fit *work = &state->descent.work;
    const gn_batch_model *model = work->model;
    double rows = work->rows;
    if (gn_is_gcv(model)) {
        double left = rows - model->gamma * edf;
        return model->scale > 0 ? (deviance + model->scale * (2 * model->gamma * edf - rows)) / rows
                                : rows * deviance / (left * left);
    }
    double unpenalized = model->criterion == GAMNUM_CRITERION_REML ? model->unpenalized : 0;
    return state->score - work->precision * state->at_here.ridge_term / (2 * model->gamma) +
           (model->score_shift - unpenalized * log(2 * GN_PI / model->gamma)) / 2;
}

GN_TEAM_STEP void gn_fill_report(const gn_selection *state, double edf, double logdet,
                                 double report[GN_CHOSEN_COUNT]) {
    const gn_working_fit *work = &state->descent.work;
    const gn_batch_model *model = work->model;
    const double *sums = state->pass.sums;
    double deviance = sums[GN_FIT_DEVIANCE];
    double left = work->rows - edf;
    double scale = left > 1e-8 * work->rows ? sums[GN_FIT_PEARSON] / left : NAN;
    double skew = gn_greater(1 + sums[GN_FIT_SKEW] / work->rows, 0.1);
    report[GN_CHOSEN_ITERATIONS] = state->iterations;
    report[GN_CHOSEN_REML_ITERATIONS] = state->trials;
    report[GN_CHOSEN_ROWS_IN_USE] = work->rows;
    report[GN_CHOSEN_SATURATED] = state->is_empty ? work->rows : sums[GN_FIT_SATURATED];
    report[GN_CHOSEN_DEVIANCE] = deviance;
    report[GN_CHOSEN_PENALIZED_DEVIANCE] =
        deviance + gn_weighted_inner(state->here.beta, work->penalty, state->here.beta, work->n);
    report[GN_CHOSEN_EDF] = edf;
    report[GN_CHOSEN_LOGDET] = logdet + model->hessian_shift;
    report[GN_CHOSEN_SCALE] = model->scale > 0 ? model->scale : scale;
    report[GN_CHOSEN_FLETCHER_SCALE] = model->scale > 0 ? model->scale : scale / skew;
    report[GN_CHOSEN_REML] = gn_reported_score(state, deviance, edf);
    report[GN_CHOSEN_REML_SCALE] = gn_is_gcv(model) ? report[GN_CHOSEN_SCALE] : 1 / work->precision;
}

/* Leaves H^-1 in trace_inverse. False if the fit cannot be trusted: if the normal equations have
 * too few digits left, or the ridge has cost the deviance something. */
GN_TEAM_CALL bool gn_make_report(gn_selection *state, double report[GN_CHOSEN_COUNT]) {
    const gn_working_fit *work = &state->descent.work;
    int n = work->n;
    state->at_here.ridge_term = gn_add_ridge(state);
    if (!gn_solve_working(work, state->here.gram, work->factor)) {
        return false;
    }
    gn_team_invert_factor(work->factor, n, work->lower);
    gn_team_invert(work->lower, n, n, work->trace_inverse);
    double edf = 0;
    double inflation = 0;
    double held = 0; /* the degrees of freedom that the ridge takes */
    GN_EACH(a, n) {
        const double *inverse = gn_column(work->trace_inverse, n, a);
        edf += 1 - work->penalty[a] * inverse[a];
        inflation += (state->here.gram[a + a * n] + work->penalty[a]) * inverse[a];
        held += gn_inner(gn_column(state->ridge, n, a), inverse, n);
    }
    gn_fill_report(state, gn_team_sum(edf), gn_team_logdet(work->factor, n, n), report);
    inflation = gn_team_sum(inflation);
    bool ran_off = gn_team_sum(held) > 1e-3;
    if (ran_off) {
        report[GN_CHOSEN_SATURATED] = gn_greater(report[GN_CHOSEN_SATURATED], 1);
    }
    return inflation < (ran_off ? 100 / GN_RIDGE : GN_STEP_INFLATION) &&
           isfinite(report[GN_CHOSEN_REML] + report[GN_CHOSEN_PENALIZED_DEVIANCE]) &&
           !(ran_off && work->precision * state->at_here.ridge_term > 1e-3);
}

/* Sets the first entry of the report, and if that is 1, all the outputs. */
GN_TEAM_CALL void gn_selection_deliver(gn_selection *state, const gn_batch_outputs *outputs) {
    const gn_working_fit *work = &state->descent.work;
    int penalty_count = work->model->penalty_count;
    double report[GN_CHOSEN_COUNT] = {0};
    bool finished = state->awaiting == GN_FINISHED && gn_make_report(state, report);
    report[GN_CHOSEN_FINISHED] = finished;
    GN_ONCE {
        for (int entry = 0; entry < GN_CHOSEN_COUNT; entry++) {
            *gn_output_at(&outputs->report, 0, entry) = report[entry];
        }
    }
    if (!finished) {
        return;
    }
    GN_EACH(j, work->count) {
        *gn_output_at(&outputs->parameters, j, 0) =
            j < penalty_count ? work->sp[j] : state->pass.rows.theta[j - penalty_count];
    }
    gn_deliver_coefficients(state, report[GN_CHOSEN_SCALE], &outputs->coefficients);
    if (outputs->covariance.data) {
        gn_deliver_square(state, work->trace_inverse, work->numbers.basis, &outputs->covariance);
    }
    if (outputs->information.data) {
        gn_deliver_square(state, state->here.gram, work->numbers.coordinates,
                          &outputs->information);
    }
}

#endif
