/* What one response's search keeps between its passes, and where that lies in the workspace. */
#ifndef GN_BASE_MANY_STATE_H
#define GN_BASE_MANY_STATE_H

#include "base/family/table.h"
#include "base/many/scan.h"

/* What the pass that is asked for is to give. */
typedef enum gn_awaiting {
    GN_AWAITS_MOMENTS,
    GN_AWAITS_FIT,
    GN_AWAITS_FISHER,
    GN_AWAITS_SLOPES,
    GN_AWAITS_RESULT,
    GN_FINISHED,
    GN_GAVE_UP
} gn_awaiting;

/* A step from one point's beta, thetas and precision, which is shortened until the fit is better.
 * The smoothing parameters are those of its end all along. */
typedef struct gn_line {
    double *x, *beta, *step; /* the first two are of its start */
    double from[GN_SATURATED_VARIABLES], to[GN_SATURATED_VARIABLES];
    double length;
    bool moves_thetas;
    bool is_safe;  /* in beta alone, and by weights that are all positive */
    double enough; /* of gn_merit */
} gn_line;

/* A point's score, and how far its beta is from converged. */
typedef struct gn_point_score {
    double value, noise;
    double gain;   /* that Newton's step promises the deviance, over the scale */
    double wander; /* the same at the start's weights, which sees means that run off */
    double drift;  /* that step's effect on the score through the weights */
    double ridge_term;
    bool saturated; /* in some row */
} gn_point_score;

typedef struct gn_selection {
    gn_pass pass;
    gn_awaiting awaiting;
    gn_descent descent;
    gn_line line;

    gn_working_point here, best;
    int point_length;
    gn_point_score at_here, at_best;
    double *best_gradient, *best_hessian; /* of the working model there */
    double *last_gradient;                /* at the best before it */
    double *bottom;                       /* of that working model */
    double *learnt; /* the correction, where the Hessian is scaled to a unit diagonal */

    /* The penalty (beta - start)' ridge (beta - start), for start = level x constant. */
    double *ridge;
    double level;
    double typical_mean; /* at the start, weighted by itself */

    bool is_empty; /* every y is zero */
    bool approaching, has_best, jumping;
    double radius;      /* of the trust region */
    double enough_gain; /* that the present trial's beta may have left */
    double last_gain;   /* of the whole Newton step in beta alone that led here, or 0 */
    double rounding;    /* as GN_SUM_ROUNDING, at the last fit pass */
    int passes, iterations, trials, trial_iterations, shortenings, moves, jumps_left, hops;
    double score;   /* of the result */
    double *spread; /* n x p, for the results; it takes the ridge's place */
} gn_selection;

GN_FORMULA bool gn_is_canonical(const gn_row_model *rows) {
    return rows->link == gn_family_of(rows->family).canonical_link;
}

GN_FORMULA bool gn_needs_fisher_pass(const gn_batch_model *model) {
    return model->criterion == GAMNUM_CRITERION_GCV && !gn_is_canonical(&model->rows);
}

typedef struct gn_carver {
    double *memory; /* NULL to count */
    int64_t used;
} gn_carver;

GN_FORMULA double *gn_take(gn_carver *carver, int64_t length) {
    carver->used += length;
    return carver->memory ? carver->memory + (carver->used - length) : NULL;
}

GN_FORMULA gn_working_point gn_take_point(gn_carver *carver, const gn_batch_model *model) {
    int64_t n = model->n;
    gn_working_point point;
    point.at = (gn_expansion *)gn_take(carver, sizeof(gn_expansion) / sizeof(double));
    point.x = gn_take(carver, model->penalty_count + model->theta_count);
    point.beta = gn_take(carver, n);
    point.scores = gn_take(carver, n * GN_PASS_SCORES);
    point.trace_slopes = gn_take(carver, n * GN_PASS_SCORES);
    point.gram = gn_take(carver, n * n);
    point.fisher = gn_needs_fisher_pass(model) ? gn_take(carver, n * n) : point.gram;
    return point;
}

GN_FORMULA void gn_take_working_arrays(gn_carver *carver, const gn_batch_model *model,
                                       gn_working_fit *work, gn_derivatives *slopes) {
    int64_t n = model->n;
    int64_t count = work->count;
    bool gcv = model->criterion == GAMNUM_CRITERION_GCV;
    bool two_kinds = gn_needs_fisher_pass(model);
    work->sp = gn_take(carver, model->penalty_count);
    work->penalty = gn_take(carver, n);
    work->beta = gn_take(carver, n);
    work->factor = gn_take(carver, n * n);
    work->step = gn_take(carver, n);
    work->trace_factor = two_kinds ? gn_take(carver, n * (n + 1)) : work->factor;
    work->lower = gn_take(carver, n * n);
    work->trace_inverse = gn_take(carver, n * n);
    work->form = gn_take(carver, gcv ? n * n : 0);
    slopes->inverse = two_kinds || model->criterion == GAMNUM_CRITERION_ML ? gn_take(carver, n * n)
                                                                           : work->trace_inverse;
    slopes->gradient = gn_take(carver, count);
    slopes->hessian = gn_take(carver, count * count);
    slopes->shares = gn_take(carver, n * count);
    slopes->pulls = gn_take(carver, n * count);
    slopes->moves = gn_take(carver, n * count);
    slopes->traces = gn_take(carver, n * count);
    slopes->linear = gn_take(carver, n);
    slopes->adjoint = gn_take(carver, n);
    slopes->parts = gn_take(carver, 2 * count);
}

/* Returns the workspace's length. */
GN_FORMULA int64_t gn_lay_out_selection(gn_selection *state, const gn_batch_model *model,
                                        double *workspace) {
    gn_carver carver = {workspace, 0};
    gn_descent *descent = &state->descent;
    int64_t n = model->n;
    int count = model->penalty_count + model->theta_count;
    state->here = gn_take_point(&carver, model);
    state->point_length = (int)carver.used;
    state->best = gn_take_point(&carver, model);
    descent->work.model = model;
    descent->work.n = model->n;
    descent->work.count = count;
    gn_take_working_arrays(&carver, model, &descent->work, &descent->slopes);
    descent->correction = gn_take(&carver, (int64_t)count * count);
    descent->system = gn_take(&carver, (int64_t)count * (count + 1));
    descent->x = gn_take(&carver, count);
    descent->floor = gn_take(&carver, count);
    descent->least = gn_take(&carver, count);
    descent->most = gn_take(&carver, count);
    descent->trial = gn_take(&carver, count);
    descent->kept = gn_take(&carver, count);
    descent->scales = gn_take(&carver, count);
    state->best_gradient = gn_take(&carver, count);
    state->last_gradient = gn_take(&carver, count);
    state->best_hessian = gn_take(&carver, (int64_t)count * count);
    state->learnt = gn_take(&carver, (int64_t)count * count);
    state->bottom = gn_take(&carver, count);
    state->line.x = gn_take(&carver, count);
    state->line.beta = gn_take(&carver, n);
    state->line.step = gn_take(&carver, n);
    state->pass.sums = gn_take(&carver, GN_PASS_SUMS);
    state->pass.saturated = (gn_saturated *)gn_take(&carver, sizeof(gn_saturated) / sizeof(double));
    state->ridge = state->spread = gn_take(&carver, n * model->p);
    return carver.used;
}

/* In doubles. */
GN_FORMULA int64_t gn_selection_workspace_length(const gn_batch_model *model) {
    gn_selection state;
    return gn_lay_out_selection(&state, model, NULL);
}

#endif
