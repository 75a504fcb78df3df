#include "src/fit/solver/solver.h"

#include "base/workspace.h"
#include "src/fit/solver/arrow_method.h"
#include "src/route/router.h"

#include <stdlib.h>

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
    gn_forget_hessian(solver);
    return solver->arrow ? GAMNUM_OK : gn_open_dense(solver);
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

void gn_solver_restart(gn_solver *solver) { gn_forget_hessian(solver); }

void gn_solver_take_sp(gn_solver *solver, const gn_point *at) {
    if (solver->arrow) {
        solver->arrow->factor_id = 0;
        return;
    }
    gn_normal_forget_factor(&solver->normal);
    solver->qr_id = 0;
    /* The old sp may have been what ruled the normal equations out, and a try costs no pass. */
    if (solver->gram_id == at->weights_id) {
        solver->method = &gn_normal_method;
    }
}

gamnum_status gn_solver_run_pass(gn_solver *solver, const gn_point *at, gn_job job) {
    if (solver->arrow && solver->gram_id != at->weights_id) {
        return gn_arrow_run_pass(solver, at, job);
    }
    if (solver->gram_id == at->weights_id || !solver->method->wants_gram(solver)) {
        return gn_route(solver->design->context, &job);
    }
    solver->gram_id = at->weights_id;
    return gn_normal_form(&solver->normal, job);
}

gamnum_status gn_solver_find_step(gn_solver *solver, const gn_point *at, gn_step *step) {
    do {
        solver->switched = false;
        GN_CHECK(solver->method->find_step(solver, at));
    } while (solver->switched);
    const gn_solve_report *report = &solver->report;
    *step = (gn_step){solver->change, solver->dropped, report->gain, report->beta_size,
                      (int64_t)report->lost};
    return GAMNUM_OK;
}

gamnum_status gn_solver_gram_diagonal(gn_solver *solver, const gn_point *at, double *diagonal) {
    if (solver->arrow) {
        return gn_arrow_gram_diagonal(solver, at, diagonal);
    }
    GN_CHECK(gn_need_gram(solver, at));
    return gn_leads(solver->design) ? gn_normal_diagonal(&solver->normal, diagonal) : GAMNUM_OK;
}

/* ---- The inverse ---- */

gamnum_status gn_solver_invert(gn_solver *solver, const gn_point *at, gn_inverse *inverse) {
    gn_inverse_parts *parts = &solver->inverse;
    /* A QR that is still up to date is the more accurate. */
    parts->method = solver->qr_id == at->weights_id ? &gn_qr_method : solver->method;
    parts->report = (gn_inverse_report){0};
    GN_CHECK(gn_leads(solver->design) ? parts->method->invert(solver) : GAMNUM_OK);
    GN_CHECK(GN_BROADCAST_STRUCT(solver->design, parts->report));
    *inverse = (gn_inverse){parts->report.logdet, parts->report.rounding_growth, parts->traces,
                            parts->squares, gn_would_cancel(parts)};
    return GAMNUM_OK;
}

gamnum_status gn_solver_row_variances(gn_solver *solver, double *variances) {
    return solver->inverse.method->row_variances(solver, variances);
}

gamnum_status gn_solver_solve(gn_solver *solver, gamnum_view right, gamnum_view solution) {
    return solver->inverse.method->solve(solver, right, solution);
}

bool gn_solver_has_hat(const gn_solver *solver, int64_t penalty) {
    return !solver->arrow || solver->arrow->layout.local_penalties[penalty] < 0;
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
    return gn_arrow_sandwich_forms(solver, w, forms, traces);
}

/* ---- The result ---- */

gamnum_status gn_solver_conclude(gn_solver *solver, const gn_point *at, double most_inflation,
                                 gamnum_fit *fit) {
    gamnum_design *design = solver->design;
    int64_t p = solver->p;
    do {
        solver->switched = false;
        GN_CHECK(solver->method->conclude(solver, at, most_inflation, fit));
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
