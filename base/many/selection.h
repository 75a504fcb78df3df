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
#include "base/many/trust_region.h"

#include <string.h>

enum {
    GN_MOST_APPROACH_MOVES = 5,
    GN_LARGEST_FIRST_SCAN = 64, /* beyond this order, a scan costs more than the passes it spares */
    GN_MOST_JUMPS = 3,
    GN_MOST_TRIAL_ITERATIONS = 60, /* enough for a mean to run off */
    GN_MOST_PASSES = 400
};

/* A point's score is not to be judged while its beta has this much effect left on the weights. */
#define GN_MOST_DRIFT 0.25

/* Newton's step lowers a mean that runs off by a factor of e, however far it has to go. */
#define GN_RUNNING_LENGTH 8.0

/* ---- A trial ---- */

/* The descent stands at `here`. */
GN_TEAM_CALL void gn_step_in_beta(gn_selection *state) {
    int most = state->descent.work.model->max_iterations;
    if (++state->trial_iterations >
        (most < GN_MOST_TRIAL_ITERATIONS ? most : GN_MOST_TRIAL_ITERATIONS)) {
        gn_reject(state);
        return;
    }
    double gain = state->at_here.gain;
    bool running = gain < 0.02 && gain > 0.33 * state->last_gain &&
                   gain < 0.41 * state->last_gain && state->line.length == 1 &&
                   gn_can_run_off(&state->pass.rows);
    bool safe = state->pass.rows.weights == GN_FISHER || state->pass.rows.fisher_fraction > 0;
    gn_aim(state, running ? GN_RUNNING_LENGTH : 1);
    state->line.is_safe = safe;
    state->last_gain = gain;
}

GN_TEAM_CALL void gn_judge(gn_selection *state) {
    gn_descent *descent = &state->descent;
    const gn_working_fit *work = &descent->work;
    gn_point_score *here = &state->at_here;
    if (!gn_stand_at(descent, state->here.x)) {
        gn_reject(state);
        return;
    }
    here->drift = fabs(gn_inner(state->here.trace_slopes, work->step, work->n)) / 2;
    if (here->drift > GN_MOST_DRIFT) {
        state->enough_gain = here->gain / 300;
        gn_step_in_beta(state);
        return;
    }
    gn_forget_correction(descent);
    gn_find_slopes(descent);
    state->trials++;
    here->value = descent->value;
    here->noise = gn_value_noise(descent) + (here->gain + here->drift) / 10;
    gn_take_score(state);
}

GN_TEAM_CALL void gn_ask_for_slopes(gn_selection *state) {
    const gn_working_fit *work = &state->descent.work;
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
    if (first && model->n <= GN_LARGEST_FIRST_SCAN && gn_scan_all(descent, INFINITY)) {
        gn_find_slopes(descent);
        gn_descend_within(descent, GN_LONGEST_STEP, 0);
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

/* A step that made the fit worse, or left the range. Negative weights can bring H near to singular,
 * and then no length helps. Such a step from the best point is lost. From any other, the search
 * goes back there for a safe one, and approaches no further. */
GN_TEAM_STEP void gn_shorten(gn_selection *state) {
    gn_line *line = &state->line;
    line->length /= 3;
    bool hopeless = line->length < (line->is_safe ? 1e-6 : 0.02);
    if (++state->shortenings > GN_MOST_TRIAL_ITERATIONS / 2 ||
        (hopeless && (line->is_safe || (state->has_best && state->trial_iterations == 0)))) {
        gn_reject(state);
    } else if (hopeless) {
        state->approaching = false;
        line->length = 0;
        line->enough = INFINITY;
        gn_team_copy(line->x, state->here.x, state->descent.work.count);
        gn_go_along_line(state);
        gn_make_weights_safe(&state->pass);
    } else {
        gn_go_along_line(state);
    }
}

/* What Newton's step promises, with what a change of precision leaves the expansion unsure of. */
GN_TEAM_STEP double gn_gain_at_point(const gn_working_fit *work) {
    const gn_expansion *at = work->point.at;
    double change = gn_is_gcv(work->model) ? 0 : work->log_precision - at->log_precision;
    return gn_step_size(work) +
           work->precision * gn_weighted_inner(work->step, work->penalty, work->step, work->n) +
           fabs(at->saturated.hessian[GN_LOG_PRECISION][GN_LOG_PRECISION]) * change * change;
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
        gn_balance_sp(state);
    } else if (!(gn_merit(state, &state->here) <= state->line.enough)) {
        gn_shorten(state);
        return;
    }
    bool stands = gn_stand_at(descent, state->here.x);
    state->at_here.gain = gn_gain_at_point(&descent->work);
    state->at_here.wander = descent->work.precision *
                            gn_team_form(state->ridge, descent->work.step, model->n) / GN_RIDGE;
    if (model->scale == 0 && sums[GN_FIT_DEVIANCE] <= 1e-16 * sums[GN_FIT_ROUNDING]) {
        gn_give_up(state); /* the residuals are near to rounding */
    } else if (!stands && !raised && state->pass.rows.weights == GN_NEWTON) {
        gn_ask(state, GN_AWAITS_FIT, GN_NEWTON);
        gn_make_weights_safe(&state->pass);
    } else if (!stands) {
        gn_reject(state);
    } else if (state->is_empty) {
        gn_ask_for_result(state); /* all zeros have no optimum, and no use for any curve */
    } else if (state->approaching && gn_approach(state)) {
        return;
    } else if (raised || !gn_is_ripe(&state->at_here, state->enough_gain)) {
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
    gn_working_fit *work = &state->descent.work;
    memset(__builtin_assume_aligned(state, sizeof(double)), 0, sizeof *state); /* for nvcc */
    gn_lay_out_selection(state, model, workspace);
    work->numbers = gn_batch_numbers_in(model, numbers);
    work->precision = state->pass.precision = model->scale > 0 ? 1 / model->scale : 1;
    work->log_precision = log(work->precision);
    state->descent.tolerance = 10 * sqrt(model->tolerance);
    gn_forget_correction(&state->descent);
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
