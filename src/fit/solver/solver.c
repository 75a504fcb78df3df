#include "src/fit/solver/solver.h"

#include "base/workspace.h"
#include "src/fit/solver/arrow_method.h"

#include <stdlib.h>
#include <string.h>

void gn_solver_restart(gn_solver *solver) {
    solver->method = solver->arrow ? &gn_arrow_method : &gn_normal_method;
    solver->gram_id = solver->qr_id = 0;
    solver->gram_has_root = solver->penalties->rows > 0;
    solver->rank_known = false;
    memset(solver->dropped, 0, (size_t)solver->p * sizeof *solver->dropped);
}

static gamnum_status open_dense(gn_solver *solver) {
    gamnum_status status = gn_normal_open(&solver->normal, solver->design);
    solver->normal.dropped = solver->dropped;
    solver->normal.penalties = solver->penalties;
    return status;
}

/* The arrow method's only switch is to the dense ones, which start again. */
static gamnum_status follow_switch(gn_solver *solver) {
    if (!solver->switched || !solver->arrow) {
        return GAMNUM_OK;
    }
    gn_arrow_close(solver);
    gn_solver_restart(solver);
    return open_dense(solver);
}

gamnum_status gn_solver_open(gn_solver **made, gn_data *data, const gn_penalties *penalties) {
    gamnum_design *design = data->design;
    int64_t p = design->x.cols;
    gn_solver *solver = *made = malloc(sizeof *solver);
    if (!solver) {
        return gn_no_memory(design->context);
    }
    *solver = (gn_solver){.data = data, .design = design, .penalties = penalties, .p = p};
    solver->memory =
        GN_WORKSPACE(GN_ARRAY_2D(solver->change, p, 2), GN_ARRAY(solver->gradient, p),
                     GN_ARRAY(solver->inverse.traces, penalties->count),
                     GN_ARRAY_2D(solver->inverse.squares, penalties->count, penalties->count));
    if (!solver->memory) {
        return gn_no_memory(design->context);
    }
    solver->dropped = solver->change + p;
    GN_CHECK(gn_arrow_open(solver));
    gn_solver_restart(solver);
    return solver->arrow ? GAMNUM_OK : open_dense(solver);
}

void gn_solver_close(gn_solver *solver) {
    if (solver) {
        gn_arrow_close(solver);
        gn_normal_close(&solver->normal);
        gn_augmented_qr_close(&solver->qr);
        free(solver->inverse.memory);
        free(solver->memory);
        free(solver);
    }
}

bool gn_solver_is_arrow(const gn_solver *solver, gn_arrow_facts *facts) {
    const gn_arrow *arrow = solver->arrow;
    if (arrow) {
        *facts = (gn_arrow_facts){arrow->layout.shape.q, arrow->trial_flops, arrow->may_hand_over};
    }
    return arrow != NULL;
}

void gn_solver_take_sp(gn_solver *solver, const gn_point *at) {
    solver->method->take_sp(solver, at);
}

gamnum_status gn_solver_run_pass(gn_solver *solver, const gn_point *at, gn_job job) {
    return solver->method->run_pass(solver, at, job);
}

gamnum_status gn_solver_find_step(gn_solver *solver, const gn_point *at, gn_step *step) {
    do {
        solver->switched = false;
        GN_CHECK(solver->method->find_step(solver, at));
        GN_CHECK(follow_switch(solver));
    } while (solver->switched);
    const gn_solve_report *report = &solver->report;
    *step = (gn_step){solver->change, solver->dropped, report->gain, report->beta_size,
                      (int64_t)report->lost};
    return GAMNUM_OK;
}

gamnum_status gn_solver_gram_diagonal(gn_solver *solver, const gn_point *at, double *diagonal) {
    return solver->method->gram_diagonal(solver, at, diagonal);
}

/* ---- The inverse ---- */

/* In log sp, for a forward difference. It balances that against the last inverse's rounding. */
static double difference_step(const gn_solver *solver) {
    return fmin(fmax(10 * sqrt(DBL_EPSILON * solver->inverse.report.rounding_growth), 1e-4), 0.05);
}

/* Leaves the factor as it was, and the squares at the raised sp in `slopes`. */
static gamnum_status invert_at_raised_sp(gn_solver *solver, double step, double *slopes) {
    const gn_penalties *penalties = solver->penalties;
    const gn_method *method = solver->inverse.method;
    size_t bytes = (size_t)penalties->count * sizeof(double);
    memcpy(slopes, penalties->sp, bytes);
    for (int64_t j = 0; j < penalties->count; j++) {
        penalties->sp[j] = fmin(penalties->sp[j] * exp(step), DBL_MAX);
    }
    gamnum_status status = method->refactor(solver);
    status = status == GAMNUM_OK ? method->invert(solver) : status;
    memcpy(penalties->sp, slopes, bytes);
    memcpy(slopes, solver->inverse.squares, bytes * (size_t)penalties->count);
    return status == GAMNUM_OK ? method->refactor(solver) : status;
}

static gamnum_status invert(gn_solver *solver, double *slopes) {
    gn_inverse_parts *parts = &solver->inverse;
    int64_t count = slopes ? solver->penalties->count : 0;
    double step = difference_step(solver);
    GN_CHECK(count > 0 ? invert_at_raised_sp(solver, step, slopes) : GAMNUM_OK);
    parts->report = (gn_inverse_report){0};
    GN_CHECK(parts->method->invert(solver));
    for (int64_t i = 0; i < count * count; i++) {
        slopes[i] = (slopes[i] - parts->squares[i]) / step;
    }
    return GAMNUM_OK;
}

gamnum_status gn_solver_invert(gn_solver *solver, const gn_point *at, gn_inverse *inverse) {
    return gn_solver_invert_with_slopes(solver, at, inverse, NULL);
}

gamnum_status gn_solver_invert_with_slopes(gn_solver *solver, const gn_point *at,
                                           gn_inverse *inverse, double *slopes) {
    gn_inverse_parts *parts = &solver->inverse;
    /* A QR that is still up to date is the more accurate. */
    parts->method = solver->qr_id == at->weights_id ? &gn_qr_method : solver->method;
    GN_CHECK(gn_leads(solver->design) ? invert(solver, slopes) : GAMNUM_OK);
    GN_CHECK(GN_BROADCAST_STRUCT(solver->design, parts->report));
    *inverse = (gn_inverse){parts->report.logdet, parts->report.rounding_growth, parts->traces,
                            parts->squares, gn_would_cancel(parts)};
    return GAMNUM_OK;
}

gamnum_status gn_solver_row_variances(gn_solver *solver, double *variances) {
    return solver->inverse.method->row_variances(solver, variances);
}

gamnum_status gn_solver_penalty_forms(gn_solver *solver, double *forms) {
    return solver->inverse.method->penalty_forms(solver, forms);
}

gamnum_status gn_solver_solve(gn_solver *solver, gamnum_view right, gamnum_view solution) {
    return solver->inverse.method->solve(solver, right, solution);
}

bool gn_solver_has_hat(const gn_solver *solver, int64_t penalty) {
    return !solver->method->has_hat || solver->method->has_hat(solver, penalty);
}

gamnum_status gn_solver_penalty_hat(gn_solver *solver, const int64_t *places, gamnum_view hat) {
    return solver->inverse.method->penalty_hat(solver, places, hat);
}

gamnum_status gn_solver_inverse_root(gn_solver *solver, gamnum_view root) {
    GN_CHECK(gn_leads(solver->design) ? solver->inverse.method->inverse_root(solver, root)
                                      : GAMNUM_OK);
    return gn_shards_broadcast(solver->design, 0, root.data, gn_elements(root));
}

gamnum_status gn_solver_sandwich(gn_solver *solver, const double *w, double *forms,
                                 double *traces) {
    return solver->inverse.method->sandwich(solver, w, forms, traces);
}

/* ---- The result ---- */

gamnum_status gn_solver_conclude(gn_solver *solver, const gn_point *at, double most_inflation,
                                 gamnum_fit *fit) {
    gamnum_design *design = solver->design;
    int64_t p = solver->p;
    do {
        solver->switched = false;
        GN_CHECK(solver->method->conclude(solver, at, most_inflation, fit));
        GN_CHECK(follow_switch(solver));
    } while (solver->switched);
    GN_CHECK(gn_shards_broadcast(design, 0, &fit->logdet, 1));
    GN_CHECK(gn_shards_broadcast(design, 0, solver->dropped, p));
    GN_CHECK(gn_shards_broadcast(design, 0, fit->coefficient_edf, p));
    if (fit->covariance) {
        GN_CHECK(gn_shards_broadcast(design, 0, fit->covariance, p * p));
        for (int64_t j = 0; j < p; j++) {
            fit->se[j] = fit->covariance[j + j * p];
        }
        fit->coefficient_edf1 = NULL;
    }
    if (fit->covariance_root) {
        GN_CHECK(gn_shards_broadcast(design, 0, fit->covariance_root, p * p));
        GN_CHECK(gn_shards_broadcast(design, 0, fit->information_root, p * p));
    }
    fit->used_qr = solver->used_qr;
    fit->rank = p;
    for (int64_t j = 0; j < p; j++) {
        if (solver->dropped[j] != 0) {
            fit->dropped[p - fit->rank--] = j;
        }
    }
    return GAMNUM_OK;
}
