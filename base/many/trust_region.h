/* From a trial's score to the next trial: whether it is the best so far, how far the best one's
 * working model can be trusted (Nocedal and Wright 2006, Numerical Optimization, section 4.1), and
 * when to stop or to jump to another basin. */
#ifndef GN_BASE_MANY_TRUST_REGION_H
#define GN_BASE_MANY_TRUST_REGION_H

#include "base/many/point.h"

/* The approach ends when the score has this much left to gain, and no rougher beta is judged. */
#define GN_NEAR_GAIN 0.5

/* The steps that a jump may take from where it landed, to make up a loss. */
enum { GN_MOST_HOPS = 3 };

GN_TEAM_STEP void gn_give_up(gn_selection *state) { state->awaiting = GN_GAVE_UP; }

GN_TEAM_STEP bool gn_is_ripe(const gn_point_score *point, double enough_gain) {
    return point->gain <= enough_gain && point->wander <= 100 * enough_gain;
}

/* The result is at the working model's beta where the descent stands. */
GN_TEAM_CALL void gn_ask_for_result(gn_selection *state) {
    state->score = state->descent.value;
    gn_aim(state, 1);
    gn_ask(state, GN_AWAITS_RESULT, GN_FISHER);
}

GN_TEAM_STEP void gn_begin_trial(gn_selection *state, double promise) {
    state->enough_gain = gn_clamped(promise / 3, state->descent.tolerance / 10, GN_NEAR_GAIN);
    state->trial_iterations = state->shortenings = 0;
    gn_aim(state, 1);
}

/* The most by which two points' coordinates differ. */
GN_TEAM_STEP double gn_distance(const double *a, const double *b, int count) {
    double distance = 0;
    for (int j = 0; j < count; j++) {
        distance = gn_greater(fabs(a[j] - b[j]), distance);
    }
    return distance;
}

/* ---- From the best point ---- */

/* The step that is left can be taken unseen if it is short, and if by the rate at which each slope
 * last fell, none will be left. */
GN_TEAM_STEP bool gn_has_converged(const gn_selection *state, double promise) {
    const gn_descent *descent = &state->descent;
    double tolerance = descent->tolerance;
    bool converged = promise <= 10 * tolerance && gn_is_ripe(&state->at_best, tolerance / 10) &&
                     state->at_best.drift <= tolerance + state->at_best.noise / 10;
    for (int j = 0; j < descent->work.count; j++) {
        double slope = fabs(state->best_gradient[j]);
        double rate = gn_clamped(slope / fabs(state->last_gradient[j]), 0.05, 1);
        double step = fabs(descent->x[j] - state->best.x[j]);
        double left = step < state->radius / 2 ? gn_lesser(slope, step) : slope;
        left *= step < 0.1 ? rate : 1;
        converged = converged && left <= tolerance + 10 * gn_gradient_noise(descent);
    }
    return converged && gn_step_size(&descent->work) <= tolerance;
}

/* The size of a step that changes the weights by a factor of about e: one of 1 in eta, or under a
 * power link one of eta's own size. */
GN_TEAM_STEP double gn_reach(const gn_working_fit *work) {
    const gn_row_model *rows = &work->model->rows;
    const double *step = gn_is_power_link(rows->link) ? work->point.beta : work->numbers.constant;
    return gn_is_linear(rows->family, rows->link)
               ? INFINITY
               : work->precision * gn_team_form(work->point.gram, step, work->n);
}

/* A response with so few counts that means run off has a rugged score, which mostly says how far
 * they ran. Its search ends at the best point after several times the usual number of passes. */
GN_TEAM_STEP bool gn_is_spent(const gn_selection *state) {
    return state->passes > 30 + 10 * state->descent.work.count;
}

GN_TEAM_STEP void gn_jump_or_conclude(gn_selection *state) {
    gn_descent *descent = &state->descent;
    double value = descent->value;
    gn_team_copy(descent->x, state->bottom, descent->work.count);
    state->jumping =
        state->jumps_left > 0 && !gn_is_spent(state) &&
        (gn_try_without_each(descent) || gn_scan_all(descent, gn_reach(&descent->work)));
    if (state->jumping) {
        state->jumps_left--;
        state->hops = 0;
        gn_begin_trial(state, 10 * GN_LEAST_SCAN_GAIN);
        return;
    }
    gn_stand_at(descent, state->bottom);
    descent->value = value;
    gn_ask_for_result(state);
}

GN_TEAM_STEP double gn_best_unit(const gn_selection *state, int j) {
    return sqrt(fabs(state->best_hessian[j + j * state->descent.work.count]));
}

/* The descent stands at `best`, with its slopes and no correction. */
GN_TEAM_CALL void gn_propose(gn_selection *state) {
    gn_descent *descent = &state->descent;
    int count = descent->work.count;
    if (state->at_best.saturated && gn_is_spent(state)) {
        if (gn_is_ripe(&state->at_best, descent->tolerance / 10)) {
            gn_ask_for_result(state);
        } else {
            gn_begin_trial(state, 0);
        }
        return;
    }
    GN_EACH(i, count * count) {
        descent->correction[i] =
            state->learnt[i] * gn_best_unit(state, i % count) * gn_best_unit(state, i / count);
        descent->slopes.hessian[i] += descent->correction[i];
    }
    gn_descend_within(descent, state->radius, state->radius);
    double promise = state->at_best.value - descent->value;
    bool stalled = state->radius < descent->tolerance / 10;
    if (stalled || state->trials >= descent->work.model->max_iterations) {
        if (!(gn_largest(state->best_gradient, count) <=
              (stalled ? 100 : 1) * descent->tolerance)) {
            gn_give_up(state);
            return;
        }
    } else if (!gn_has_converged(state, promise)) {
        gn_begin_trial(state, promise);
        return;
    }
    gn_jump_or_conclude(state);
}

/* ---- From a trial ---- */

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
        double distance = gn_distance(state->here.x, state->best.x, descent->work.count);
        state->radius = gn_lesser(distance, state->radius) / 3;
        state->at_best.noise *= 3;
    }
    gn_forget_correction(descent);
    descent->work.point = state->best;
    gn_stand_at(descent, state->best.x);
    gn_find_slopes(descent);
    gn_propose(state);
}

GN_TEAM_STEP void gn_accept(gn_selection *state) {
    gn_descent *descent = &state->descent;
    int count = descent->work.count;
    bool afresh = !state->has_best || state->jumping;
    gn_team_zero(state->learnt, afresh ? count * count : 0);
    gn_team_copy(descent->slopes.hessian, state->best_hessian, count * count);
    GN_EACH(j, count) {
        double slope = descent->slopes.gradient[j];
        state->last_gradient[j] = afresh ? 0 : state->best_gradient[j];
        state->best_gradient[j] = slope > 0 && state->here.x[j] <= descent->floor[j] ? 0 : slope;
    }
    state->radius = afresh ? GN_LONGEST_STEP : gn_lesser(2 * state->radius, GN_LONGEST_STEP);
    state->has_best = true;
    state->jumping = false;
    state->at_best = state->at_here;
    gn_team_copy((double *)state->here.at, (double *)state->best.at, state->point_length);
    descent->work.point = state->best;
    gn_propose(state);
}

/* In the scale of the mean of both Hessians; 0 for a coordinate that is fixed or went far. */
GN_TEAM_STEP double gn_secant_unit(const gn_selection *state, int j) {
    bool near = fabs(state->here.x[j] - state->best.x[j]) <= 1.5 &&
                state->best.x[j] > state->descent.floor[j];
    return near ? sqrt(gn_best_unit(state, j) * sqrt(fabs(gn_curvature(&state->descent, j)))) : 0;
}

/* Where the counts are few, the weights' own curvature matters, and steps fall short or overshoot.
 * It is learnt from how the gradient changed, by Powell's symmetric update. */
GN_TEAM_STEP void gn_learn(gn_selection *state) {
    gn_descent *descent = &state->descent;
    int count = descent->work.count;
    double *step = descent->trial;
    double *misfit = descent->scales;
    double length = 0;
    double far = 0;
    GN_EACH(j, count) {
        double change = state->here.x[j] - state->best.x[j];
        step[j] = change * gn_secant_unit(state, j);
        length += step[j] * step[j];
        far += step[j] == 0 ? fabs(change * state->best_gradient[j]) : 0;
    }
    length = gn_team_sum(length);
    if (!(length > 3 * (gn_team_sum(far) + state->at_best.gain + state->at_here.gain))) {
        return;
    }
    double along = 0;
    GN_EACH(j, count) {
        double unit = gn_secant_unit(state, j);
        double change = descent->slopes.gradient[j] - state->best_gradient[j];
        for (int k = 0; k < count; k++) {
            change -=
                (descent->slopes.hessian[k + j * count] + state->best_hessian[k + j * count]) / 2 *
                (state->here.x[k] - state->best.x[k]);
        }
        double explained = gn_inner(gn_column(state->learnt, count, j), step, count);
        misfit[j] = unit > 0 ? (change / unit - explained) / length : 0;
        along += misfit[j] * step[j] / length;
    }
    along = gn_team_sum(along);
    GN_EACH(i, count * count) {
        int j = i % count;
        int k = i / count;
        double sum = state->learnt[i] + (misfit[j] * step[k] + step[j] * misfit[k]) -
                     along * (step[j] * step[k]);
        state->learnt[i] = gn_clamped(sum, -0.95, 3);
    }
}

/* A jump that lost goes on if the working model where it landed has a dip of its own, which may
 * make up the loss. True if it does. */
GN_TEAM_STEP bool gn_hop(gn_selection *state) {
    gn_descent *descent = &state->descent;
    double loss = state->at_here.value - state->at_best.value;
    gn_descend_within(descent, 4 * GN_LONGEST_STEP, GN_LONGEST_STEP);
    double promise = state->at_here.value - descent->value;
    bool hops = state->hops++ < GN_MOST_HOPS && promise > loss / 3 &&
                gn_in_other_basin(descent, state->best.x);
    if (hops) {
        gn_begin_trial(state, promise);
    }
    return hops;
}

/* The descent stands at `here`, with its slopes and no correction. A better beta at the best
 * point's own coordinates always replaces it. */
GN_TEAM_STEP void gn_take_score(gn_selection *state) {
    double noise = state->at_here.noise + state->at_best.noise;
    double margin = state->jumping ? -noise : noise;
    if (state->has_best && !state->jumping) {
        gn_learn(state);
    }
    if (!state->has_best || state->at_here.value < state->at_best.value + margin ||
        gn_distance(state->here.x, state->best.x, state->descent.work.count) == 0) {
        gn_accept(state);
    } else if (!state->jumping || !gn_hop(state)) {
        gn_reject(state);
    }
}

#endif
