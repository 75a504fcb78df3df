/* From a response's moments to its first point, from a step to the next, and from a point's pass to
 * its working model. */
#ifndef GN_BASE_MANY_POINT_H
#define GN_BASE_MANY_POINT_H

#include "base/family/response.h"
#include "base/many/state.h"

/* Where a mean can run off to the edge of its range, as in a lineage with no counts, the fit has no
 * optimum. A ridge of this fraction of X'WX at the start gives it one, with means about 1e-10 of
 * the response's own, and moves any other fit by no more than that. */
#define GN_RIDGE 1e-11

/* With a count or two, the score falls without end as sp or theta goes to zero, since more means
 * then run off. So a penalty keeps at least this precision in its roughest shape's eta, and a
 * negative binomial's theta stays above this over the rows' weight. One count that is not zero, of
 * any size, has its best theta higher. */
#define GN_LEAST_PRECISION 1e-4
#define GN_LEAST_THETA 0.01

/* The mean of a response that is all zeros. */
#define GN_EMPTY_MEAN 1e-12

GN_TEAM_STEP bool gn_has_free_theta(const gn_batch_model *model) {
    bool any = false;
    for (int t = 0; t < model->theta_count; t++) {
        any = any || !model->thetas[t].fixed;
    }
    return any;
}

GN_TEAM_STEP bool gn_can_run_off(const gn_row_model *rows) {
    return gn_range_at(rows) == GN_NOT_NEGATIVE || gn_range_at(rows) == GN_PROPORTION;
}

/* ---- The thetas' coordinates, which are those of gamnum_theta ---- */

GN_TEAM_STEP double gn_theta_coordinate(gamnum_theta theta, double value) {
    return log((value - theta.lower) / (isinf(theta.upper) ? 1 : theta.upper - value));
}

/* Its value, and the derivatives of its log. */
GN_TEAM_STEP gn_log_derivatives gn_theta_at(gamnum_theta theta, double x) {
    double fraction = isinf(theta.upper) ? 0 : 1 / (1 + exp(-x));
    double above = isinf(theta.upper) ? exp(x) : fraction * (theta.upper - theta.lower);
    double slope = above / (theta.lower + above) * (1 - fraction);
    gn_log_derivatives free = {theta.lower + above, slope, slope * (1 - 2 * fraction - slope)};
    gn_log_derivatives fixed = {theta.value, 0, 0};
    return theta.fixed ? fixed : free;
}

/* ---- Asking for passes ---- */

GN_TEAM_STEP void gn_ask(gn_selection *state, gn_awaiting awaiting, gn_weights weights) {
    gn_pass *pass = &state->pass;
    bool slopes = awaiting == GN_AWAITS_SLOPES;
    bool fisher = awaiting == GN_AWAITS_FISHER;
    state->awaiting = awaiting;
    pass->kind = slopes ? GN_SLOPE_PASS : GN_FIT_PASS;
    pass->rows.weights = gn_is_canonical(&pass->rows) ? GN_FISHER : weights;
    pass->rows.fisher_fraction = 0;
    pass->with_thetas = weights == GN_NEWTON && gn_has_free_theta(state->descent.work.model);
    pass->with_saturated = false;
    pass->beta = state->here.beta;
    pass->gram = fisher ? state->here.fisher : state->here.gram;
    pass->scores = slopes || fisher ? state->here.trace_slopes : state->here.scores;
}

/* For the fit pass that is asked for: weights that are all positive. */
GN_TEAM_STEP void gn_make_weights_safe(gn_pass *pass) {
    pass->rows.fisher_fraction = pass->rows.weights == GN_NEWTON ? 1 : 0;
}

/* Puts `here` at the line's length. */
GN_TEAM_CALL void gn_go_along_line(gn_selection *state) {
    const gn_batch_model *model = state->descent.work.model;
    const gn_line *line = &state->line;
    GN_EACH(a, model->n) { state->here.beta[a] = line->beta[a] + line->length * line->step[a]; }
    for (int t = 0; t < model->theta_count; t++) {
        double x = line->to[t] + (1 - line->length) * (line->from[t] - line->to[t]);
        GN_ONCE { state->here.x[model->penalty_count + t] = x; }
        state->pass.rows.theta[t] = gn_theta_at(model->thetas[t], x).value;
    }
    double back = line->moves_thetas ? 1 - line->length : 0;
    if (model->scale == 0) {
        state->pass.precision =
            exp(back * line->from[GN_LOG_PRECISION] + (1 - back) * line->to[GN_LOG_PRECISION]);
    }
    gn_ask(state, GN_AWAITS_FIT, GN_NEWTON);
    state->pass.with_saturated =
        !gn_is_gcv(model) && (model->scale == 0 || gn_has_free_theta(model));
}

/* What the line must lower, at the working model's penalty: the penalized deviance or, if the
 * thetas move, minus twice the penalized log likelihood. */
GN_TEAM_CALL double gn_merit(const gn_selection *state, const gn_working_point *point) {
    const gn_working_fit *work = &state->descent.work;
    double penalized = point->at->deviance.value +
                       gn_weighted_inner(point->beta, work->penalty, point->beta, work->n);
    return state->line.moves_thetas
               ? exp(point->at->log_precision) * penalized - 2 * point->at->saturated.value
               : penalized;
}

/* Sets out from the working model's point for where the descent stands. The criterion's optimum in
 * the thetas is not the merit's, so that may then rise a little. */
GN_TEAM_CALL void gn_aim(gn_selection *state, double length) {
    const gn_working_fit *work = &state->descent.work;
    const gn_working_point *from = &work->point;
    const gn_batch_model *model = work->model;
    gn_line *line = &state->line;
    line->moves_thetas = false;
    for (int t = 0; t < model->theta_count; t++) {
        line->from[t] = from->x[model->penalty_count + t];
        line->to[t] = state->descent.x[model->penalty_count + t];
        line->moves_thetas = line->moves_thetas || line->from[t] != line->to[t];
    }
    line->from[GN_LOG_PRECISION] = from->at->log_precision;
    line->to[GN_LOG_PRECISION] = work->log_precision;
    line->length = length;
    state->last_gain = 0;
    double merit = gn_merit(state, from);
    double bias = model->gamma * fabs(gn_inner(from->at->trace_slopes, work->z, GN_MOST_THETAS));
    double rounding = sqrt(fabs(merit)) * sqrt(state->rounding);
    line->enough = merit + (line->moves_thetas ? 1 + 2 * bias
                                               : 1e-12 * fabs(merit) + 8 * DBL_EPSILON * rounding);
    line->is_safe = false;
    gn_team_copy(from->x, line->x, work->count);
    gn_team_copy(from->beta, line->beta, work->n);
    gn_team_copy(work->step, line->step, work->n);
    gn_team_copy(state->descent.x, state->here.x, work->count);
    gn_go_along_line(state);
}

/* ---- The start ---- */

/* The variance is about the offset's fit. A negative binomial's excess starts at no less than half
 * of its standard error. */
GN_TEAM_STEP double gn_first_theta(const gn_batch_model *model, int index, const double *moments) {
    gamnum_theta theta = model->thetas[index];
    double weight = moments[GN_MOMENT_WEIGHT];
    double rate = moments[GN_MOMENT_Y] / moments[GN_MOMENT_M];
    double mean = moments[GN_MOMENT_Y] / weight;
    double squares = rate * rate * moments[GN_MOMENT_MM];
    double variance =
        gn_greater(moments[GN_MOMENT_YY] - 2 * rate * moments[GN_MOMENT_YM] + squares, 0) / weight;
    double least_excess = gn_lesser(1 / sqrt(2 * squares), 1);
    double dispersed = 1 / gn_greater(weight * (variance - mean) / squares, least_excess);
    if (model->rows.family == GAMNUM_FAMILY_NEGBIN && dispersed > theta.lower &&
        dispersed < theta.upper) {
        return dispersed;
    }
    return gn_theta_start(model->rows.family, index, mean, variance, theta.lower, theta.upper);
}

/* The constant that, added to the offset, fits the response's mean. */
GN_TEAM_STEP double gn_first_level(const gn_selection *state, const double *moments) {
    const gn_row_model *rows = &state->pass.rows;
    double weight = moments[GN_MOMENT_WEIGHT];
    double mean = state->is_empty ? GN_EMPTY_MEAN : moments[GN_MOMENT_Y] / weight;
    double offset = moments[GN_MOMENT_OFFSET] / weight;
    if (gn_range_at(rows) == GN_PROPORTION || gn_range_at(rows) == GN_FRACTION) {
        return gn_proportion_start(rows->link, mean, weight) - offset;
    }
    return rows->link == GAMNUM_LINK_LOG ? log(mean * weight / moments[GN_MOMENT_M])
                                         : gn_power_link_of(rows, mean) - offset;
}

/* Until the first pass has measured an unknown scale, the saturated likelihood is a normal one's.
 */
GN_TEAM_CALL bool gn_start_from_moments(gn_selection *state) {
    gn_working_fit *work = &state->descent.work;
    const gn_batch_model *model = work->model;
    const double *moments = state->pass.sums;
    work->rows = moments[GN_MOMENT_ROWS];
    state->is_empty = moments[GN_MOMENT_Y] == 0 && model->has_intercept &&
                      model->rows.link == GAMNUM_LINK_LOG &&
                      gn_range_at(&model->rows) == GN_NOT_NEGATIVE;
    state->level = gn_first_level(state, moments);
    state->typical_mean =
        moments[GN_MOMENT_Y] / moments[GN_MOMENT_M] * moments[GN_MOMENT_MM] / moments[GN_MOMENT_M];
    if (moments[GN_MOMENT_UNUSABLE] > 0 || work->rows <= model->unpenalized ||
        !isfinite(state->level)) {
        return false;
    }
    GN_EACH(a, model->n) { state->here.beta[a] = state->level * work->numbers.constant[a]; }
    for (int t = 0; t < model->theta_count; t++) {
        gamnum_theta theta = model->thetas[t];
        double value =
            theta.fixed || theta.value != 0 ? theta.value : gn_first_theta(model, t, moments);
        state->pass.rows.theta[t] = value;
        GN_ONCE {
            state->here.x[model->penalty_count + t] =
                theta.fixed ? 0 : gn_theta_coordinate(theta, value);
            state->descent.floor[model->penalty_count + t] =
                model->rows.family == GAMNUM_FAMILY_NEGBIN
                    ? log(GN_LEAST_THETA / moments[GN_MOMENT_WEIGHT])
                    : -INFINITY;
        }
    }
    state->pass.rows.least_start =
        gn_least_start(&state->pass.rows, fabs(moments[GN_MOMENT_Y]) / moments[GN_MOMENT_WEIGHT]);
    gn_team_zero((double *)state->pass.saturated, sizeof(gn_saturated) / sizeof(double));
    GN_ONCE { state->pass.saturated->gradient[GN_LOG_PRECISION] = work->rows / 2; }
    gn_ask(state, GN_AWAITS_FIT, GN_NEWTON);
    gn_make_weights_safe(&state->pass);
    state->pass.with_saturated = model->scale > 0 && !gn_is_gcv(model);
    return true;
}

/* Each sp starts where it balances the data, or where the caller says if that is not far off. */
GN_TEAM_CALL void gn_balance_sp(gn_selection *state) {
    const gn_working_fit *work = &state->descent.work;
    const gn_row_model *rows = &work->model->rows;
    double information = gn_team_form(state->here.gram, work->numbers.constant, work->n);
    bool has_floor = gn_can_run_off(rows) && !gn_is_power_link(rows->link) && information > 0;
    double lowest = has_floor ? log(GN_LEAST_PRECISION / information) : -INFINITY;
    for (int j = 0; j < work->model->penalty_count; j++) {
        gn_balance balance = gn_balance_of(work, j);
        double excess = gn_sp_fact(work, GN_SP_GIVEN, j) - gn_sp_fact(work, GN_SP_LEAST, j);
        double x = excess > 0 ? gn_clamped(log(excess), balance.mean - 15, balance.mean + 15)
                              : balance.mean;
        GN_ONCE {
            state->here.x[j] = state->is_empty ? balance.mean + 25 : x;
            state->descent.floor[j] = balance.least < INFINITY ? balance.least + lowest : -INFINITY;
        }
    }
}

/* ---- After a pass ---- */

/* Fills the upper triangle too. */
GN_TEAM_CALL void gn_add_ridge_to(const gn_selection *state, double *gram) {
    int n = state->descent.work.n;
    for (int b = 0; b < n; b++) {
        GN_EACH(i, n - b) {
            int a = b + i;
            gram[b + a * n] = gram[a + b * n] = gram[a + b * n] + state->ridge[a + b * n];
        }
    }
}

GN_TEAM_STEP void gn_choose_ridge(const gn_selection *state) {
    int n = state->descent.work.n;
    double fraction = gn_can_run_off(&state->pass.rows) ? GN_RIDGE : 0;
    for (int b = 0; b < n; b++) {
        GN_EACH(a, n) {
            state->ridge[a + b * n] = fraction * state->here.gram[a > b ? a + b * n : b + a * n];
        }
    }
}

/* Returns what it adds to the deviance. */
GN_TEAM_CALL double gn_add_ridge(const gn_selection *state) {
    const gn_working_fit *work = &state->descent.work;
    double *gone = work->beta;
    double term = 0;
    gn_add_ridge_to(state, state->here.gram);
    GN_EACH(a, work->n) {
        gone[a] = state->here.beta[a] - state->level * work->numbers.constant[a];
    }
    GN_EACH(a, work->n) {
        double pull = gn_inner(gn_column(state->ridge, work->n, a), gone, work->n);
        state->here.scores[a] -= pull;
        term += pull * gone[a];
    }
    return gn_team_sum(term);
}

/* From a function of one variable to the same in another, in which that has these derivatives. */
GN_TEAM_STEP void gn_change_variable(gn_saturated *f, int variable, double first, double second) {
    GN_UNROLLED for (int k = 0; k < GN_SATURATED_VARIABLES; k++) {
        f->hessian[variable][k] *= first;
        f->hessian[k][variable] *= first;
    }
    f->hessian[variable][variable] += second * f->gradient[variable];
    f->gradient[variable] *= first;
}

/* A negative binomial's score is quadratic in 1 / theta where that adds little to the variance, and
 * like theta - log theta where it makes most of it. Other thetas bend only on a tail, where the
 * curvature is about as large as the slope, or up to twice that near a minimum. */
GN_TEAM_STEP double gn_choose_bend(const gn_selection *state, int t) {
    const gn_batch_model *model = state->descent.work.model;
    const gn_expansion *at = state->here.at;
    if (model->rows.family == GAMNUM_FAMILY_NEGBIN) {
        double mean = state->typical_mean + 0.3;
        return 4.0 / 3 * mean / (mean + state->pass.rows.theta[0]) - 1;
    }
    double half_precision = exp(at->log_precision) / 2;
    double slope = half_precision * at->deviance.gradient[t] - at->saturated.gradient[t];
    double curvature = half_precision * at->deviance.hessian[t][t] - at->saturated.hessian[t][t];
    double ratio = fabs(curvature / slope);
    bool on_tail = fabs(slope) < 2 && (curvature > 0 ? ratio > 0.6 && ratio < 2.1 : ratio > 0.3);
    return !on_tail ? 0 : curvature * slope < 0 ? -1 : model->thetas[t].lower > 0 ? 1 : 0;
}

GN_TEAM_STEP void gn_expand_in_theta(const gn_selection *state, int t) {
    const gn_batch_model *model = state->descent.work.model;
    gn_expansion *at = state->here.at;
    gn_log_derivatives of_log =
        gn_theta_at(model->thetas[t], state->here.x[model->penalty_count + t]);
    gn_change_variable(&at->deviance, t, of_log.first, of_log.second);
    gn_change_variable(&at->saturated, t, of_log.first, of_log.second);
    at->bend[t] = model->thetas[t].fixed ? 0 : gn_choose_bend(state, t);
    gn_change_variable(&at->deviance, t, 1, -at->bend[t]);
    gn_change_variable(&at->saturated, t, 1, -at->bend[t]);
}

/* Makes `here` the working model's point, as yet with weights that do not move. */
GN_TEAM_CALL void gn_take_fit_pass(gn_selection *state) {
    gn_working_fit *work = &state->descent.work;
    const gn_batch_model *model = work->model;
    const gn_working_point *here = &state->here;
    const double *sums = state->pass.sums;
    bool with_thetas = state->pass.with_thetas;
    int n = work->n;
    work->point = state->here;
    state->rounding = sums[GN_FIT_ROUNDING] + (gn_has_units(model->rows.family) ? 0 : work->rows);
    state->at_here.saturated = sums[GN_FIT_SATURATED] > 0;
    state->at_here.ridge_term = gn_add_ridge(state);
    gn_team_zero((double *)here->at, sizeof(gn_expansion) / sizeof(double));
    gn_team_zero(here->trace_slopes, n);
    if (here->fisher != here->gram) {
        gn_team_copy(here->gram, here->fisher, n * n);
    }
    GN_ONCE {
        here->at->deviance.value = sums[GN_FIT_DEVIANCE] + state->at_here.ridge_term;
        here->at->saturated = *state->pass.saturated;
        here->at->log_precision = log(state->pass.precision);
        for (int s = 0; with_thetas && s < model->theta_count; s++) {
            here->at->deviance.gradient[s] = sums[GN_FIT_DEVIANCE_THETA + s];
            for (int t = 0; t < model->theta_count; t++) {
                here->at->deviance.hessian[s][t] = sums[GN_FIT_DEVIANCE_PAIR + s + t];
            }
        }
        for (int t = 0; t < model->theta_count; t++) {
            gn_expand_in_theta(state, t);
        }
    }
    for (int t = 0; t < model->theta_count; t++) {
        double slope = gn_theta_at(model->thetas[t], here->x[model->penalty_count + t]).first;
        double *scores = gn_column(here->scores, n, 1 + t);
        GN_EACH(a, n) { scores[a] = with_thetas ? slope * scores[a] : 0; }
    }
}

GN_TEAM_STEP void gn_take_slope_pass(const gn_selection *state) {
    const gn_batch_model *model = state->descent.work.model;
    GN_EACH(t, state->pass.with_thetas ? model->theta_count : 0) {
        state->here.at->trace_slopes[t] =
            gn_theta_at(model->thetas[t], state->here.x[model->penalty_count + t]).first *
            state->pass.sums[t];
    }
}

#endif
