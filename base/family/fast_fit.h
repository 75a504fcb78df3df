/* The decisions of the fast path that pirls_many takes for each response. A kernel goes in rounds,
 * from beta = step = 0:
 *
 *   1. trial = beta + length step. A pass there with `rows` gives the sums, X' score and X'WX.
 *   2. gn_judge_trial. On GN_RETRY go to 1. Otherwise beta = trial.
 *   3. On GN_SOLVE: step = H^-1 (X' score - S beta), by Cholesky of H = X'WX + S scaled by
 *      gn_hessian_scale; then gn_judge_step. On GN_RETRY go to 1.
 *   4. On GN_CONCLUDE from either: invert the scaled H, and gn_fast_fit_report.
 *
 * GN_GIVE_UP, or a Cholesky that fails, leaves the response to the careful path. */
#ifndef GN_BASE_FAMILY_FAST_FIT_H
#define GN_BASE_FAMILY_FAST_FIT_H

#include "base/family/convergence.h"

struct gn_op;

typedef struct gn_many_model {
    gamnum_family family;
    gamnum_link link;
    double theta[GN_MOST_THETAS], link_power, tolerance;
    int64_t max_iterations;
    const struct gn_op *solve, *inverse; /* for a kernel that hands its Hessians to other kernels */
} gn_many_model;

/* One response's report. The first is 1 if the others and its beta and se are set, or else 0. */
enum {
    GN_REPORT_FINISHED,
    GN_REPORT_ITERATIONS,
    GN_REPORT_SATURATED,
    GN_REPORT_DEVIANCE,
    GN_REPORT_PENALIZED_DEVIANCE,
    GN_REPORT_EDF,
    GN_REPORT_LOGDET,
    GN_REPORT_SCALE,
    GN_REPORT_COUNT
};

typedef enum gn_verdict { GN_RETRY, GN_SOLVE, GN_CONCLUDE, GN_GIVE_UP } gn_verdict;

/* Enough for separation. */
enum { GN_MOST_FAST_ITERATIONS = 50 };

typedef struct gn_fast_fit {
    gn_response response;
    gn_row_model rows;
    gn_convergence convergence;
    double length;
    double objective, penalty_noise; /* at beta */
    int iterations;
    bool last; /* the next trial is at Fisher's weights, and ends the fit */
} gn_fast_fit;

GN_FORMULA bool gn_row_is_usable(gamnum_family family, double y, double prior_weight,
                                 double offset) {
    return isfinite(y + prior_weight + offset) &&
           (prior_weight == 0 || (prior_weight > 0 && gn_in_range(family, y)));
}

/* From gn_tally_row over the rows. False if the response is for the careful path to refuse. */
GN_FORMULA bool gn_fast_fit_begin(gn_fast_fit *state, const gn_many_model *model, double theta,
                                  const double tally[GN_TALLY_COUNT]) {
    gn_row_model rows = {model->family,     model->link, GN_FISHER, 0, {theta, model->theta[1]},
                         model->link_power, 0,           0,         0};
    state->response = gn_response_of(rows, tally);
    state->rows = state->response.start;
    state->convergence = gn_convergence_at(&state->response, 0, 0, INFINITY, INFINITY);
    state->length = state->objective = state->penalty_noise = 0;
    state->iterations = 0;
    state->last = false;
    return gn_thetas_are_valid(&rows) && tally[GN_TALLY_ROWS] > 0 &&
           isfinite(tally[GN_TALLY_WEIGHT] + tally[GN_TALLY_Y]);
}

/* `penalty` is trial' S trial, and `penalty_size` the sum of S(j, j) trial(j)^2. */
GN_FORMULA gn_verdict gn_judge_trial(gn_fast_fit *state, const double sums[GN_SUM_COUNT],
                                     double penalty, double penalty_size) {
    double objective = sums[GN_SUM_DEVIANCE] + penalty;
    double penalty_noise = 16 * DBL_EPSILON * penalty_size;
    if (sums[GN_SUM_INVALID] > 0 ||
        !isfinite(objective + sums[GN_SUM_ROUNDING] + sums[GN_SUM_PEARSON])) {
        return GN_GIVE_UP;
    }
    /* The start from the data is no yardstick for the first step. */
    bool measured = state->iterations > 0 && state->length > 0;
    if (measured &&
        !gn_gains_enough(&state->convergence, state->length, objective - penalty_noise)) {
        state->length /= 2;
        return state->length < 1.0 / 16 ? GN_GIVE_UP : GN_RETRY;
    }
    state->iterations += state->length > 0;
    state->objective = objective;
    state->penalty_noise = penalty_noise;
    return state->last ? GN_CONCLUDE : GN_SOLVE;
}

/* `gain` is step' (X' score - S beta), and `beta_size` the sum of H(j, j) beta(j)^2. */
GN_FORMULA gn_verdict gn_judge_step(gn_fast_fit *state, const gn_many_model *model,
                                    const double sums[GN_SUM_COUNT], double gain,
                                    double beta_size) {
    state->convergence =
        gn_convergence_at(&state->response, state->objective, sums[GN_SUM_ROUNDING] + beta_size,
                          gain, state->convergence.gain);
    state->convergence.noise += state->penalty_noise;
    gn_stage stage =
        state->iterations == 0 ? GN_GO_ON : gn_stage_of(&state->convergence, model->tolerance);
    if (stage == GN_SETTLED && state->rows.weights == GN_FISHER) {
        return GN_CONCLUDE;
    }
    state->length = stage != GN_SETTLED;
    state->last = stage != GN_GO_ON;
    state->rows.start_fraction = state->rows.fisher_fraction = 0;
    state->rows.weights = state->last ? GN_FISHER : state->rows.weights;
    bool too_long =
        state->iterations >= model->max_iterations || state->iterations >= GN_MOST_FAST_ITERATIONS;
    return !isfinite(gain + beta_size) || (too_long && stage != GN_SETTLED) ? GN_GIVE_UP : GN_RETRY;
}

/* `inflation` is the trace of the scaled H's inverse, and edf is p - trace(H^-1 S). A standard
 * error is then sqrt(report[GN_REPORT_SCALE] H^-1(j, j)). */
GN_FORMULA void gn_fast_fit_report(const gn_fast_fit *state, const double sums[GN_SUM_COUNT],
                                   double inflation, double edf, double logdet,
                                   double report[GN_REPORT_COUNT]) {
    bool accurate = inflation < GN_RESULT_INFLATION && isfinite(edf + logdet) &&
                    state->penalty_noise <= 1e-9 * state->objective;
    report[GN_REPORT_FINISHED] = accurate;
    report[GN_REPORT_ITERATIONS] = state->iterations;
    report[GN_REPORT_SATURATED] = sums[GN_SUM_SATURATED];
    report[GN_REPORT_DEVIANCE] = sums[GN_SUM_DEVIANCE];
    report[GN_REPORT_PENALIZED_DEVIANCE] = state->objective;
    report[GN_REPORT_EDF] = edf;
    report[GN_REPORT_LOGDET] = logdet;
    report[GN_REPORT_SCALE] = gn_scale_estimate(&state->response, sums[GN_SUM_PEARSON], edf);
}

#endif
