/* One response's search for its smoothing parameters and thetas, between the passes of pass.h.
 *
 * Each step goes to the bottom of the last point's working model, in beta, sp, thetas and scale at
 * once. At first, while it approaches, the search takes every such step. Then each point is a
 * trial: beta converges as far as the step's promise needs, a slope pass makes the score's gradient
 * exact, and the score judges the step within a trust region. A scan of the working model picks the
 * basin during the approach, and looks for a better one at the end. */
#ifndef GN_BASE_MANY_SELECTION_H
#define GN_BASE_MANY_SELECTION_H

#include "base/many/results.h"

#include <string.h>

enum {
    GN_MOST_APPROACH_MOVES = 5,
    GN_MOST_JUMPS = 3,
    GN_MOST_TRIAL_ITERATIONS = 60, /* enough for a mean to run off */
    GN_MOST_PASSES = 400
};

/* The approach ends when the score has this much left to gain. */
#define GN_NEAR_GAIN 0.5

/* A jump must promise this much, since each costs a trial. */
#define GN_LEAST_JUMP_GAIN 0.005

/* A point's score is not to be judged while its beta has this much effect left on the weights. */
#define GN_MOST_DRIFT 0.05

GN_TEAM_STEP void gn_give_up(gn_selection *state) { state->awaiting = GN_GAVE_UP; }

/* The working model's step from its point, squared in X'WX over the scale. */
GN_TEAM_STEP double gn_step_size(const gn_working_model *work) {
    return work->precision * gn_team_form(work->point.gram, work->step, work->n);
}

/* The result is at the working model's beta where the descent stands. */
GN_TEAM_CALL void gn_conclude(gn_selection *state) {
    state->score = state->descent.value;
    gn_aim(state);
    gn_ask(state, GN_AWAITS_RESULT, GN_FISHER);
}

/* ---- From the best point to the next trial ---- */

/* The step that is left can be taken unseen if it is short, and if by the rate at which each slope
 * last fell, none will be left. */
GN_TEAM_STEP bool gn_has_converged(const gn_selection *state, double promise) {
    const gn_descent *descent = &state->descent;
    double tolerance = descent->tolerance;
    bool converged = promise <= 10 * tolerance && state->at_best.gain <= tolerance / 10 &&
                     state->at_best.drift <= tolerance + state->at_best.noise / 10;
    for (int j = 0; j < descent->work.count; j++) {
        double slope = fabs(state->best_gradient[j]);
        double rate = gn_clamp(slope / fabs(state->last_gradient[j]), 0.05, 1);
        double step = fabs(descent->x[j] - state->best.x[j]);
        double left = step < state->radius / 2 ? gn_lesser(slope, step) : slope;
        converged = converged && rate * left <= tolerance + 10 * gn_gradient_noise(descent);
    }
    return converged && gn_step_size(&descent->work) <= tolerance;
}

GN_TEAM_STEP void gn_begin_trial(gn_selection *state, double promise) {
    state->enough_gain = gn_clamp(promise / 3, state->descent.tolerance / 10, GN_NEAR_GAIN);
    state->trial_iterations = state->shortenings = 0;
    gn_aim(state);
}

GN_TEAM_STEP void gn_jump_or_conclude(gn_selection *state) {
    gn_descent *descent = &state->descent;
    double value = descent->value;
    gn_team_copy(descent->x, state->bottom, descent->work.count);
    state->jumping = state->jumps_left > 0 && gn_scan_all(descent, GN_LONGEST_STEP) &&
                     descent->value < value - GN_LEAST_JUMP_GAIN - state->at_best.noise;
    if (state->jumping) {
        state->jumps_left--;
        gn_begin_trial(state, gn_lesser(value - descent->value, GN_LEAST_JUMP_GAIN));
        return;
    }
    gn_stand_at(descent, state->bottom);
    descent->value = value;
    gn_conclude(state);
}

/* The descent stands at `best`, with its slopes. */
GN_TEAM_CALL void gn_propose(gn_selection *state) {
    gn_descent *descent = &state->descent;
    gn_descend_within(descent, state->radius, state->radius);
    double promise = state->at_best.value - descent->value;
    bool stalled = state->radius < descent->tolerance / 10;
    if (stalled || state->trials >= descent->work.model->max_iterations) {
        double slope = gn_largest(state->best_gradient, descent->work.count);
        if (!(slope <= (stalled ? 100 : 1) * descent->tolerance)) {
            gn_give_up(state);
            return;
        }
    } else if (!gn_has_converged(state, promise)) {
        gn_team_copy(descent->slopes.gradient, state->expected_gradient, descent->work.count);
        gn_begin_trial(state, promise);
        return;
    }
    gn_jump_or_conclude(state);
}

GN_TEAM_STEP double gn_trial_distance(const gn_selection *state) {
    double distance = 0;
    for (int j = 0; j < state->descent.work.count; j++) {
        distance = gn_greater(fabs(state->here.x[j] - state->best.x[j]), distance);
    }
    return distance;
}

/* The best point's beta may have been rougher than was thought, so its noise grows. */
GN_TEAM_CALL void gn_reject(gn_selection *state) {
    gn_descent *descent = &state->descent;
    if (!state->has_best) {
        gn_give_up(state);
        return;
    }
    if (state->jumping) {
        state->jumps_left = 0;
        state->jumping = false;
    } else {
        state->radius = gn_lesser(gn_trial_distance(state), state->radius) / 3;
        state->at_best.noise *= 3;
    }
    gn_team_zero(descent->correction, descent->work.count * descent->work.count);
    descent->work.point = state->best;
    gn_stand_at(descent, state->best.x);
    gn_find_slopes(descent);
    gn_propose(state);
}

/* Where the counts are few, the weights' own curvature matters, and steps fall short or overshoot.
 * It is learnt from a short step that left much of the gradient, by Powell's symmetric update in
 * the scale of the Hessian's diagonal. */
GN_TEAM_STEP void gn_learn_correction(gn_selection *state) {
    gn_descent *descent = &state->descent;
    int count = descent->work.count;
    double *misfit = state->expected_gradient;
    double *direction = descent->scales;
    double length = 0;
    double along = 0;
    double left = 0;
    GN_EACH(j, count) {
        double step = state->here.x[j] - state->best.x[j];
        double curvature = fabs(gn_curvature(descent, j));
        misfit[j] = descent->slopes.gradient[j] - misfit[j];
        direction[j] = curvature * step;
        length += direction[j] * step;
        along += misfit[j] * step;
        left += curvature > descent->tolerance ? misfit[j] * misfit[j] / curvature : 0;
    }
    length = gn_team_sum(length);
    along = gn_team_sum(along) / length;
    left = gn_team_sum(left) / length;
    if (state->jumping || gn_trial_distance(state) > 1 || state->at_best.gain > length / 10) {
        gn_team_zero(descent->correction, count * count);
        return;
    }
    for (int k = 0; left > 1e-3 && left < INFINITY && k < count; k++) {
        GN_EACH(j, count) {
            double change =
                misfit[j] * direction[k] + direction[j] * (misfit[k] - along * direction[k]);
            descent->correction[j + k * count] += change / length;
            descent->slopes.hessian[j + k * count] += change / length;
        }
    }
}

GN_TEAM_STEP void gn_accept(gn_selection *state) {
    gn_descent *descent = &state->descent;
    int count = descent->work.count;
    if (state->has_best) {
        gn_learn_correction(state);
    }
    bool afresh = !state->has_best || state->jumping;
    GN_EACH(j, count) {
        state->last_gradient[j] = afresh ? 0 : state->best_gradient[j];
        state->best_gradient[j] = descent->slopes.gradient[j];
    }
    state->radius = afresh ? GN_LONGEST_STEP : gn_lesser(2 * state->radius, GN_LONGEST_STEP);
    state->has_best = true;
    state->jumping = false;
    state->at_best = state->at_here;
    gn_team_copy((double *)state->here.at, (double *)state->best.at, state->point_length);
    descent->work.point = state->best;
    gn_propose(state);
}

/* ---- A trial ---- */

/* The descent stands at `here`. */
GN_TEAM_CALL void gn_step_in_beta(gn_selection *state) {
    int most = state->descent.work.model->max_iterations;
    if (++state->trial_iterations > (most < GN_MOST_TRIAL_ITERATIONS ? most
                                                                     : GN_MOST_TRIAL_ITERATIONS)) {
        gn_reject(state);
    } else {
        gn_aim(state);
    }
}

GN_TEAM_CALL void gn_judge(gn_selection *state) {
    gn_descent *descent = &state->descent;
    const gn_working_model *work = &descent->work;
    gn_verdict_on_point *here = &state->at_here;
    if (!gn_stand_at(descent, state->here.x)) {
        gn_reject(state);
        return;
    }
    here->drift = fabs(gn_dot(state->here.trace_slopes, work->step, work->n)) / 2;
    if (here->drift > GN_MOST_DRIFT) {
        state->enough_gain = here->gain / 300;
        gn_step_in_beta(state);
        return;
    }
    gn_find_slopes(descent);
    state->trials++;
    here->value = descent->value;
    here->noise = gn_value_noise(descent) + (here->gain + here->drift) / 10;
    double noise = here->noise + state->at_best.noise;
    if (!state->has_best || here->value < state->at_best.value + (state->jumping ? -noise : noise)) {
        gn_accept(state);
    } else {
        gn_reject(state);
    }
}

GN_TEAM_CALL void gn_ask_for_slopes(gn_selection *state) {
    const gn_working_model *work = &state->descent.work;
    if (gn_is_linear(work->model->rows.family, work->model->rows.link)) {
        gn_judge(state);
    } else if (gn_stand_at(&state->descent, state->here.x)) {
        gn_ask(state, GN_AWAITS_SLOPES, gn_is_gcv(work->model) ? GN_FISHER : GN_NEWTON);
        state->pass.form = gn_working_form(work);
    } else {
        gn_reject(state);
    }
}

/* The descent stands at `here`. The thetas stay until the saturated likelihood is known. True if it
 * has set out for another point. */
GN_TEAM_STEP bool gn_approach(gn_selection *state) {
    gn_descent *descent = &state->descent;
    const gn_batch_model *model = descent->work.model;
    double value = descent->value;
    bool first = state->moves++ == 0;
    double theta_radius = first && model->scale == 0 ? 0 : GN_LONGEST_STEP;
    gn_find_slopes(descent);
    if (first && !(descent->slopes.inflation < GN_STEP_INFLATION / 10)) {
        gn_give_up(state);
        return true;
    }
    gn_descend_within(descent, 3 * GN_LONGEST_STEP, theta_radius);
    if (first) {
        gn_scan_all(descent, theta_radius);
    }
    double promise = value - descent->value + state->at_here.gain / 2;
    state->approaching =
        first || (promise > GN_NEAR_GAIN && state->moves <= GN_MOST_APPROACH_MOVES);
    if (state->approaching) {
        gn_begin_trial(state, INFINITY);
    } else {
        gn_stand_at(descent, state->here.x);
    }
    return state->approaching;
}

/* A step that made the fit worse, or left the range. */
GN_TEAM_STEP void gn_shorten(gn_selection *state) {
    state->line.length /= 3;
    if (state->line.length < 1e-6 || ++state->shortenings > GN_MOST_TRIAL_ITERATIONS / 2) {
        gn_reject(state);
    } else {
        gn_go_along_line(state);
    }
}

/* What Newton's step promises, with what a change of precision leaves the expansion unsure of. */
GN_TEAM_STEP double gn_gain_at_point(const gn_working_model *work) {
    const gn_expansion *at = work->point.at;
    double change = gn_is_gcv(work->model) ? 0 : work->log_precision - at->log_precision;
    return gn_step_size(work) +
           work->precision * gn_weighted_dot(work->step, work->penalty, work->step, work->n) +
           fabs(at->saturated.hessian[GN_LOG_PRECISION][GN_LOG_PRECISION]) * change * change;
}

/* All zeros have no optimum, and no use for any curve. */
GN_TEAM_STEP void gn_conclude_empty(gn_selection *state) {
    const gn_working_model *work = &state->descent.work;
    if (state->pass.sums[GN_FIT_SATURATED] < work->rows) {
        gn_give_up(state);
    } else {
        gn_conclude(state);
    }
}

GN_TEAM_STEP void gn_after_fit_pass(gn_selection *state) {
    gn_descent *descent = &state->descent;
    const gn_batch_model *model = descent->work.model;
    const double *sums = state->pass.sums;
    bool first = state->iterations++ == 0;
    bool raised = state->pass.rows.fisher_fraction > 0;
    if (first) {
        gn_choose_ridge(state);
    }
    gn_take_fit_pass(state);
    if (first) {
        gn_choose_first_sp(state);
    } else if (!(gn_merit(state, &state->here) <= state->line.enough)) {
        gn_shorten(state);
        return;
    }
    bool stands = gn_stand_at(descent, state->here.x);
    state->at_here.gain = gn_gain_at_point(&descent->work);
    if (model->scale == 0 && sums[GN_FIT_DEVIANCE] <= 1e-16 * sums[GN_FIT_ROUNDING]) {
        gn_give_up(state); /* the residuals are near to rounding */
    } else if (!stands && !raised && state->pass.rows.weights == GN_NEWTON) {
        gn_ask(state, GN_AWAITS_FIT, GN_NEWTON);
        state->pass.rows.fisher_fraction = 1;
    } else if (!stands) {
        gn_reject(state);
    } else if (state->is_empty) {
        gn_conclude_empty(state);
    } else if (state->approaching && gn_approach(state)) {
        return;
    } else if (raised || !(state->at_here.gain <= state->enough_gain)) {
        gn_step_in_beta(state);
    } else if (gn_needs_fisher_pass(model)) {
        gn_ask(state, GN_AWAITS_FISHER, GN_FISHER);
    } else {
        gn_ask_for_slopes(state);
    }
}

/* ---- The calls of pass.h ---- */

/* The model, the numbers and the workspace must last until the response is delivered. */
GN_TEAM_CALL void gn_selection_begin(gn_selection *state, const gn_batch_model *model,
                                     double *numbers, double *workspace) {
    gn_working_model *work = &state->descent.work;
    memset(state, 0, sizeof *state);
    gn_lay_out_selection(state, model, workspace);
    work->numbers = gn_batch_numbers_in(model, numbers);
    work->precision = state->pass.precision = model->scale > 0 ? 1 / model->scale : 1;
    work->log_precision = log(work->precision);
    state->descent.tolerance = 10 * sqrt(model->tolerance);
    gn_team_zero(state->descent.correction, work->count * work->count);
    state->awaiting = GN_AWAITS_MOMENTS;
    state->pass.kind = GN_TALLY_PASS;
    state->pass.rows = model->rows;
    state->approaching = true;
    state->jumps_left = GN_MOST_JUMPS;
}

/* Takes the pass that was asked for. True if it asks for another. */
GN_TEAM_CALL bool gn_selection_advance(gn_selection *state) {
    switch (state->awaiting) {
    case GN_AWAITS_MOMENTS:
        if (!gn_start_from_moments(state)) {
            gn_give_up(state);
        }
        break;
    case GN_AWAITS_FIT: gn_after_fit_pass(state); break;
    case GN_AWAITS_FISHER:
        gn_add_ridge_to(state, state->here.fisher);
        gn_team_zero(state->here.trace_slopes, state->descent.work.n);
        gn_ask_for_slopes(state);
        break;
    case GN_AWAITS_SLOPES:
        gn_take_slope_pass(state);
        gn_judge(state);
        break;
    default: state->awaiting = GN_FINISHED; break;
    }
    if (++state->passes > GN_MOST_PASSES) {
        gn_give_up(state);
    }
    return state->awaiting < GN_FINISHED;
}

#endif
