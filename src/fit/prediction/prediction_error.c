/* With S = E'E, e = E beta, A = E H^-1 E', m(j) the derivative of beta in log sp(j), and (j) for
 * one penalty's rows, the slopes in log sp(j) are
 *
 *   of D:    -2 e'E m(j)
 *   of edf:  sum over k of |A(j, k)|^2  -  trace A(j, j)  +  u'm(j)
 *
 * where u = X'(w' diag(X H^-1 S H^-1 X')), and w' is each Fisher weight's slope in eta. So it takes
 * two passes over X however many penalties there are, and one more where the moves need Newton's
 * weights and edf needs Fisher's. */
#include "src/fit/prediction/prediction_error.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/family/rows.h"
#include "src/fit/search/pulls.h"
#include "src/fit/search/rounding.h"
#include "src/fit/vectors.h"
#include "src/route/router.h"

#include <stdlib.h>
#include <string.h>

/* For each row, above any GCV score that doubles can give. */
static const double past_pole_score = 2000;

gamnum_status gn_prediction_error_open(gn_prediction_error *error, gn_fitter *fitter,
                                       const double *data) {
    const gamnum_model *model = fitter->model;
    int64_t p = fitter->p;
    int64_t rows = fitter->penalties->rows;
    int64_t count = fitter->penalties->count;
    int64_t n = gn_has_constant_weights(&fitter->data) ? 0 : fitter->design->x.rows;
    *error = (gn_prediction_error){.fitter = fitter, .data = data};
    if (!gn_estimates_scale(model)) {
        error->known_scale = model->scale > 0 ? model->scale : 1;
    }
    error->memory =
        GN_WORKSPACE(GN_ARRAY(error->row_slopes, n), GN_ARRAY(error->edf_gradient, p),
                     GN_ARRAY(error->e_beta, rows), GN_ARRAY(error->e_adjoint, rows),
                     GN_MATRIX(error->pulls, p, count), GN_MATRIX(error->moves, p, count),
                     GN_MATRIX(error->e_moves, rows, count), GN_ARRAY(error->step, p),
                     GN_ARRAY(error->e_step, rows), GN_ARRAY_2D(error->square_slopes, count, count),
                     GN_ARRAY(error->deviance_terms, count), GN_ARRAY(error->edf_terms, count),
                     GN_ARRAY(error->edf_move, p));
    return error->memory ? GAMNUM_OK : gn_no_memory(fitter->design->context);
}

void gn_prediction_error_close(gn_prediction_error *error) { free(error->memory); }

static const double *column(gamnum_view matrix, int64_t index) {
    return gn_at(matrix, 0, index, 0);
}

static gamnum_status use_weights(gn_fitter *fitter, gn_weights weights) {
    gn_point *here = fitter->here;
    if (here->rows.weights != weights) {
        here->rows.weights = weights;
        here->rows.fisher_fraction = 0;
        GN_CHECK(gn_evaluate(fitter, here, GN_FOR_STEP | GN_WITH_ETA));
    }
    return gn_find_step(fitter);
}

/* ---- The deviance ---- */

/* Unlike the penalized deviance, D changes to first order with the step that the fit left untaken.
 */
static gamnum_status find_deviance(gn_prediction_error *error) {
    const gn_fitter *fitter = error->fitter;
    const gn_penalties *penalties = fitter->penalties;
    memcpy(error->step, fitter->step.change, (size_t)fitter->p * sizeof(double));
    gn_find_pulls(fitter, error->e_beta, error->e_step, error->pulls);
    double fall = fitter->step.gain;
    for (int64_t i = 0; i < penalties->rows; i++) {
        fall += error->e_step[i] * (2 * error->e_beta[i] - error->e_step[i]);
    }
    double deviance = fitter->here->totals[GN_SUM_DEVIANCE] - fall;
    error->deviance = error->known_scale > 0 ? deviance : fmax(deviance, 0);
    if (penalties->rows > 0) {
        GN_CHECK(gn_solver_solve(fitter->solver, error->pulls, error->moves));
        gn_penalty_root_times(penalties, error->moves, error->e_moves);
    }
    return GAMNUM_OK;
}

/* ---- edf ---- */

/* Saturated rows have left the model. Where they alone hold a penalized coefficient, edf says only
 * how far the fit chased it. */
static void differentiate_block(const gn_family_block *block, void *shared, double *sums) {
    const gamnum_family_rows *rows = &block->rows;
    double *forms = (double *)shared + rows->first;
    for (int64_t i = 0; i < rows->count; i++) {
        sums[0] += block->saturated[i] ? forms[i] * rows->fisher[i] : 0;
        bool counts = !block->saturated[i] && rows->fisher_eta[i] != 0;
        forms[i] = counts ? forms[i] * rows->fisher_eta[i] / block->eta_unit[i] : 0;
    }
}

/* Sets edf_gradient. */
static gamnum_status differentiate_edf(gn_prediction_error *error, bool *separated) {
    gn_fitter *fitter = error->fitter;
    gamnum_design *design = fitter->design;
    GN_CHECK(gn_need_eta(fitter));
    GN_CHECK(gn_solver_penalty_forms(fitter->solver, error->row_slopes));
    double saturated_forms = 0;
    gn_row_sweep sweep = {.detail = GN_ROW_GRADIENT,
                          .visit = differentiate_block,
                          .shared = error->row_slopes,
                          .sums = &saturated_forms,
                          .sum_count = 1};
    GN_CHECK(gn_sweep_rows(&fitter->data, &fitter->here->rows, fitter->fit->eta, &sweep));
    GN_CHECK(gn_shards_sum(design, &saturated_forms, 1));
    *separated |= saturated_forms > 1e-4;

    gn_job job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_V] = gamnum_vector(error->row_slopes, design->x.rows);
    job.operand[GN_DESIGN_XTV] = gamnum_vector(error->edf_gradient, fitter->p);
    GN_CHECK(gn_route(design->context, &job));
    return gn_shards_sum(design, error->edf_gradient, fitter->p);
}

/* edf is the rank less trace A. That comes off last, so that the room keeps its digits where the
 * fit nearly interpolates. */
static void find_edf(gn_prediction_error *error) {
    const gn_fitter *fitter = error->fitter;
    double gamma = fitter->model->gamma;
    double rank = (double)(fitter->p - fitter->step.lost);
    for (int64_t j = 0; j < fitter->p; j++) {
        rank -= fitter->step.dropped[j] != 0;
    }
    double trace = -gn_dot(fitter->p, error->edf_gradient, error->step);
    for (int64_t j = 0; j < fitter->penalties->count; j++) {
        trace += error->inverse.traces[j];
    }
    error->edf = rank - trace;
    double room = fitter->response.rows - gamma * rank + gamma * trace;
    double rounding =
        4 * DBL_EPSILON * gamma * fabs(trace) * fmax(error->inverse.rounding_growth, 1);
    error->room = room > rounding ? room : 0;
}

/* ---- The score ---- */

/* Past GCV's pole at gamma edf = n, a search that has yet to find any room is led back by edf. */
static double find_value(gn_prediction_error *error) {
    double n = error->fitter->response.rows;
    double gamma = error->fitter->model->gamma;
    error->edf_weight = 1;
    if (error->known_scale > 0) {
        error->precision = 1 / (gamma * error->known_scale);
        return error->precision * error->deviance / 2 + error->edf;
    }
    if (gn_is_past_pole(error)) {
        error->precision = 0;
        return error->has_had_room ? INFINITY : past_pole_score * n / gamma + error->edf;
    }
    error->has_had_room |= error->state == GN_CONVERGED_FIT;
    double deviance = error->deviance + error->floor;
    error->precision = n / gamma / deviance;
    error->edf_weight = n / error->room;
    return n / gamma * (log(deviance) / 2 - log(error->room));
}

/* Far out on a tail, the difference that gave this slope is mostly rounding. Each eigenvalue a of
 * A(j, j) adds a (1 - a) to edf's fall and 2 a^2 (1 - a) to the slope, and there they are alike. */
static void mend_square_slope(const gn_prediction_error *error, int64_t j, double fall) {
    const gn_inverse *inverse = &error->inverse;
    int64_t diagonal = j * (error->fitter->penalties->count + 1);
    if (fall < 1e3 * DBL_EPSILON * inverse->rounding_growth && inverse->traces[j] > 0) {
        error->square_slopes[diagonal] = 2 * fall * inverse->squares[diagonal] / inverse->traces[j];
    }
}

/* The search takes Fellner and Schall's step log(1 - gradient / penalty_term). D rises with the
 * square of a small sp, so that step should be half the log of the two terms' ratio. */
static void find_gradient(gn_prediction_error *error, gn_score *score) {
    const gn_penalties *penalties = error->fitter->penalties;
    int64_t count = penalties->count;
    for (int64_t j = 0; j < count; j++) {
        double held = -error->inverse.traces[j];
        for (int64_t k = 0; k < count; k++) {
            held += error->inverse.squares[k + j * count];
        }
        mend_square_slope(error, j, -held);
        double through_weights = gn_dot(penalties->p, error->edf_gradient, column(error->moves, j));
        double rise =
            -error->precision * gn_dot(penalties->rows, error->e_beta, column(error->e_moves, j));
        double fall = -error->edf_weight * (held + through_weights);
        error->deviance_terms[j] = rise;
        error->edf_terms[j] = -fall;
        score->gradient[j] = rise - fall;
        score->penalty_term[j] = fmax(rise, 0) + sqrt(fmax(rise, 0) * fmax(fall, 0));
    }
}

/* The solver may have Fisher's H by now. A multiple of e(j) restores Newton's u'm(j). */
static void mend_edf_adjoint(const gn_prediction_error *error, int64_t j) {
    const gn_penalties *penalties = error->fitter->penalties;
    int64_t first = gn_first_penalty_row(penalties, j);
    int64_t rank = gn_first_penalty_row(penalties, j + 1) - first;
    const double *e = error->e_beta + first;
    double excess = gn_dot(rank, error->e_adjoint + first, e) +
                    gn_dot(penalties->p, error->edf_gradient, column(error->moves, j));
    double multiple = excess / gn_dot(rank, e, e);
    gn_axpy(rank, isfinite(multiple) ? -multiple : 0, e, error->e_adjoint + first);
}

/* D's gradient in beta is -2 S beta, and the moves add up to -H^-1 S beta. */
static gamnum_status find_adjoint(gn_prediction_error *error) {
    const gn_fitter *fitter = error->fitter;
    const gn_penalties *penalties = fitter->penalties;
    gamnum_view edf_move = gamnum_vector(error->edf_move, fitter->p);
    if (!gn_has_constant_weights(&fitter->data)) {
        GN_CHECK(gn_solver_solve(fitter->solver, gamnum_vector(error->edf_gradient, fitter->p),
                                 edf_move));
    }
    gn_penalty_root_times(penalties, edf_move, gamnum_vector(error->e_adjoint, penalties->rows));
    for (int64_t j = 0; j < penalties->count; j++) {
        mend_edf_adjoint(error, j);
    }
    for (int64_t i = 0; i < penalties->rows; i++) {
        error->e_adjoint[i] *= error->edf_weight;
    }
    for (int64_t j = 0; j < penalties->count; j++) {
        gn_axpy(penalties->rows, error->precision, column(error->e_moves, j), error->e_adjoint);
    }
    return GAMNUM_OK;
}

/* With g the adjoint, beta's second derivative gives -g(j)'E(j) m(k) and the same with j and k
 * swapped. D's curvature in beta is 2 (H - S), and edf's in sp is the slope of |A(j, k)|^2. Each
 * adds its gradient to the diagonal. */
static void find_hessian(const gn_prediction_error *error, gn_score *score) {
    const gn_fitter *fitter = error->fitter;
    const gn_penalties *penalties = fitter->penalties;
    int64_t count = penalties->count;
    bool has_logs = error->known_scale == 0 && !gn_is_past_pole(error);
    double log_curvature = has_logs ? fitter->model->gamma / fitter->response.rows : 0;
    gn_fill(gamnum_matrix(score->hessian, count, count), 0);
    for (int64_t j = 0; j < count; j++) {
        int64_t first = gn_first_penalty_row(penalties, j);
        int64_t rank = gn_first_penalty_row(penalties, j + 1) - first;
        for (int64_t k = 0; k < count; k++) {
            const double *e_move = column(error->e_moves, k);
            double of_deviance =
                gn_dot(penalties->p, column(error->pulls, j), column(error->moves, k)) -
                gn_dot(penalties->rows, column(error->e_moves, j), e_move);
            double of_logs = error->edf_terms[j] * error->edf_terms[k] -
                             2 * error->deviance_terms[j] * error->deviance_terms[k];
            double half = (error->precision * of_deviance + log_curvature * of_logs +
                           error->edf_weight * error->square_slopes[j + k * count]) /
                              2 -
                          gn_dot(rank, error->e_adjoint + first, e_move + first);
            score->hessian[j + k * count] += half;
            score->hessian[k + j * count] += half;
        }
        score->hessian[j + j * count] += score->gradient[j];
    }
}

static gamnum_status assemble(gn_prediction_error *error, bool new_search, gn_score *score) {
    const gn_fitter *fitter = error->fitter;
    double rounding = gn_residual_rounding(fitter, error->data);
    if (error->known_scale == 0 && (error->floor == 0 || new_search)) {
        error->floor = gn_deviance_floor(fitter, error->deviance, rounding);
    }
    find_edf(error);
    score->value = find_value(error);
    gn_estimate_noise(fitter, error->deviance + error->floor, error->precision, rounding,
                      error->edf_weight * error->inverse.rounding_growth, score);
    if (error->state == GN_ROUGH_FIT) {
        score->noise += error->precision * fitter->step.gain / 10;
    }
    find_gradient(error, score);
    GN_CHECK(find_adjoint(error));
    find_hessian(error, score);
    return GAMNUM_OK;
}

/* A working fit keeps its weights, unless some are negative: edf then has no meaning. */
gamnum_status gn_prediction_error_score(gn_prediction_error *error, gn_fit_state state,
                                        gn_score *score) {
    gn_fitter *fitter = error->fitter;
    bool leads = gn_leads(fitter->design);
    bool working = state == GN_WORKING_FIT;
    bool new_search = error->state == GN_WORKING_FIT && !working;
    error->state = state;
    gn_weights for_moves = !working                                ? fitter->response.start.weights
                           : gn_has_negative_weights(fitter->here) ? GN_FISHER
                                                                   : fitter->here->rows.weights;
    bool shares_inverse = working || for_moves == GN_FISHER;
    GN_CHECK(use_weights(fitter, for_moves));
    GN_CHECK(gn_solver_invert_with_slopes(fitter->solver, fitter->here, &error->inverse,
                                          shares_inverse ? error->square_slopes : NULL));
    GN_CHECK(leads ? find_deviance(error) : GAMNUM_OK);
    if (!shares_inverse) {
        GN_CHECK(use_weights(fitter, GN_FISHER));
        GN_CHECK(gn_solver_invert_with_slopes(fitter->solver, fitter->here, &error->inverse,
                                              error->square_slopes));
    }
    bool separated = fitter->step.lost > 0 || fitter->here->rows.barrier > 0;
    if (!working && !gn_has_constant_weights(&fitter->data) && fitter->penalties->rows > 0) {
        GN_CHECK(differentiate_edf(error, &separated));
    }
    GN_CHECK(leads ? assemble(error, new_search, score) : GAMNUM_OK);
    score->keeps_meaning = true;
    score->noise = separated ? INFINITY : score->noise;
    return GAMNUM_OK;
}
