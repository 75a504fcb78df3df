/* The careful method: it gets a triangle R with R'R = X'WX, by a QR of the weighted rows if need
 * be, and leaves the rest to augmented_qr.h. */
#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/hat.h"
#include "src/fit/solver/method.h"
#include "src/route/router.h"

#include <stdlib.h>

static gamnum_status run_pass(gn_solver *solver, const gn_point *at, gn_job job) {
    return solver->gram_has_root ? gn_dense_run_pass(solver, at, job)
                                 : gn_route(solver->design->context, &job);
}

/* Each shard's triangle goes in turn to the leader, which folds it into its own. */
static gamnum_status gather_triangles(gn_solver *solver, gamnum_view r) {
    gamnum_design *design = solver->design;
    gamnum_view sent = gn_packed_like(r, solver->qr.factor.data);
    for (int sender = 1; sender < design->shard.count; sender++) {
        gn_copy(r, sent, GN_ALL);
        GN_CHECK(gn_shards_broadcast(design, sender, sent.data, gn_elements(sent)));
        GN_CHECK(gn_lapack_status(design->context, gn_leads(design) ? gn_tpqrt(r, sent) : 0));
    }
    return GAMNUM_OK;
}

static gamnum_status form_triangle(gn_solver *solver, const gn_point *at, const gn_row_model *rows,
                                   gamnum_view r) {
    gn_job job = gn_pass_job(solver->data, &gn_op_pirls_qr, rows, at);
    job.operand[GN_DESIGN_ROOT] = r;
    job.note = solver->why;
    GN_CHECK(gn_route(solver->design->context, &job));
    return gather_triangles(solver, r);
}

static gamnum_status find_rank(gn_solver *solver, const gn_point *at) {
    gn_augmented_qr *qr = &solver->qr;
    gamnum_view at_prior_weights = qr->r;
    if (!gn_has_constant_weights(solver->data)) {
        at_prior_weights = qr->downdate;
        GN_CHECK(form_triangle(solver, at, NULL, at_prior_weights));
    }
    solver->rank_known = true;
    return gn_leads(solver->design)
               ? gn_augmented_qr_find_rank(qr, at_prior_weights, solver->dropped)
               : GAMNUM_OK;
}

/* Where only a huge penalty is to blame, Cholesky of X'WX gives the triangle, and saves a QR pass.
 * The limit leaves room for the inflation being an estimate. */
static gamnum_status triangle_from_gram(gn_solver *solver, const gn_point *at) {
    gn_solve_report *report = &solver->report;
    GN_CHECK(gn_need_gram(solver, at));
    gamnum_status status = GAMNUM_OK;
    if (gn_leads(solver->design)) {
        status = gn_normal_triangle(&solver->normal, solver->why, solver->qr.r, &report->inflation);
    }
    GN_CHECK(gn_send_report(solver, status));
    solver->gram_has_root =
        report->status == GAMNUM_OK && report->inflation < GN_RESULT_INFLATION / 10;
    solver->rank_known |= solver->gram_has_root;
    solver->qr.has_downdate = false;
    return GAMNUM_OK;
}

static gamnum_status triangles_from_rows(gn_solver *solver, const gn_point *at) {
    gn_augmented_qr *qr = &solver->qr;
    gn_row_model rows = at->rows;
    GN_CHECK(form_triangle(solver, at, &rows, qr->r));
    GN_CHECK(solver->rank_known ? GAMNUM_OK : find_rank(solver, at));
    qr->has_downdate = gn_has_negative_weights(at);
    rows.weights = GN_NEWTON_NEGATED;
    return qr->has_downdate ? form_triangle(solver, at, &rows, qr->downdate) : GAMNUM_OK;
}

static gamnum_status need_factor(gn_solver *solver, const gn_point *at) {
    gn_augmented_qr *qr = &solver->qr;
    if (solver->qr_id == at->weights_id) {
        return GAMNUM_OK;
    }
    if (!qr->memory) {
        GN_CHECK(gn_augmented_qr_open(qr, solver->design->context, solver->penalties));
    }
    solver->used_qr = true;
    solver->qr_id = 0;
    GN_CHECK(solver->gram_has_root ? triangle_from_gram(solver, at) : GAMNUM_OK);
    GN_CHECK(solver->gram_has_root ? GAMNUM_OK : triangles_from_rows(solver, at));
    gamnum_status status =
        gn_leads(solver->design) ? gn_augmented_qr_factor(qr, solver->dropped) : GAMNUM_OK;
    if (status == GAMNUM_NOT_FINITE) {
        return status;
    }
    solver->report.lost = (double)qr->lost;
    GN_CHECK(gn_send_report(solver, status));
    /* Newton's weights may vanish on rows that do inform the fit, so they must lose no column. */
    if (solver->report.status != GAMNUM_OK ||
        (gn_may_be_indefinite(at) && solver->report.lost > 0)) {
        return GAMNUM_NOT_POSITIVE_DEFINITE;
    }
    solver->qr_id = at->weights_id;
    return GAMNUM_OK;
}

static gamnum_status solve(gn_solver *solver, const gn_point *at) {
    gn_solve_report *report = &solver->report;
    report->inflation = solver->qr.inflation;
    report->beta_size = 0;
    for (int64_t j = 0; j < solver->p; j++) {
        double size = at->beta[j] * solver->qr.data_norms[j];
        report->beta_size += size * size;
    }
    return gn_augmented_qr_solve(&solver->qr, at->beta, at->score, solver->change, &report->gain);
}

static gamnum_status find_step(gn_solver *solver, const gn_point *at) {
    GN_CHECK(need_factor(solver, at));
    GN_CHECK(gn_send_report(solver, gn_leads(solver->design) ? solve(solver, at) : GAMNUM_OK));
    /* Dropping columns, or calmer weights, may have cured the normal equations for the next step.
     */
    if (solver->report.inflation < GN_RESULT_INFLATION && solver->report.lost == 0 &&
        !gn_has_constant_weights(solver->data)) {
        solver->method = &gn_normal_method;
    }
    return GAMNUM_OK;
}

static gamnum_status inverse_root(gn_solver *solver, gamnum_view root) {
    gn_augmented_qr_inverse_root(&solver->qr, root);
    return GAMNUM_OK;
}

static gamnum_status need_matrices(gn_solver *solver) {
    gn_inverse_parts *parts = &solver->inverse;
    int64_t p = solver->p;
    int64_t rows = solver->penalties->rows;
    if (!parts->memory) {
        parts->memory = GN_WORKSPACE(GN_MATRIX(parts->whole, p, p), GN_MATRIX(parts->root, p, p),
                                     GN_MATRIX(parts->times_penalties, p, rows),
                                     GN_MATRIX(parts->penalty_hat, rows, rows));
    }
    return parts->memory ? GAMNUM_OK : gn_no_memory(solver->design->context);
}

static gamnum_status solve_each(gn_solver *solver, gamnum_view right, gamnum_view solution) {
    const gn_inverse_parts *parts = &solver->inverse;
    gamnum_view half = gn_packed_like(right, gn_zeros(gn_elements(right)));
    if (!gn_present(half)) {
        return gn_no_memory(solver->design->context);
    }
    gn_gemm(1, parts->root, GN_TRANSPOSE, right, GN_AS_IS, 0, half);
    gn_gemm(1, parts->root, GN_AS_IS, half, GN_AS_IS, 0, solution);
    free(half.data);
    return GAMNUM_OK;
}

static gamnum_status row_variances(gn_solver *solver, double *variances) {
    gamnum_design *design = solver->design;
    const gn_inverse_parts *parts = &solver->inverse;
    GN_CHECK(need_matrices(solver));
    gamnum_view matrix = gn_would_cancel(parts) ? parts->root : parts->whole;
    GN_CHECK(gn_shards_broadcast(design, 0, matrix.data, gn_elements(matrix)));
    if (gn_would_cancel(parts)) {
        return gn_root_variances(design, matrix, variances);
    }
    gn_job job = gn_by_row_job(design, &gn_op_design_variances, matrix,
                               gamnum_vector(variances, design->x.rows));
    return gn_route(design->context, &job);
}

static gamnum_status solve_root(gn_solver *solver, gamnum_view solution) {
    const gn_inverse_parts *parts = &solver->inverse;
    gn_gemm(1, parts->root, GN_AS_IS, parts->times_penalties, GN_AS_IS, 0, solution);
    return GAMNUM_OK;
}

static gamnum_status penalty_forms(gn_solver *solver, double *forms) {
    return gn_dense_penalty_forms(solver, solve_root, forms);
}

static gamnum_status penalty_hat(gn_solver *solver, const int64_t *places, gamnum_view hat) {
    gn_place_hat(solver->inverse.penalty_hat, places, hat);
    return GAMNUM_OK;
}

static gamnum_status refactor(gn_solver *solver) {
    return gn_augmented_qr_factor(&solver->qr, solver->dropped);
}

/* Through a root of the inverse, rounding grows by only the root of the inflation. */
static gamnum_status invert(gn_solver *solver) {
    gn_augmented_qr *qr = &solver->qr;
    gn_inverse_parts *inverse = &solver->inverse;
    GN_CHECK(need_matrices(solver));
    gn_augmented_qr_inverse_root(qr, inverse->root);
    gn_times_penalty_root(solver->penalties, inverse->root, GN_TRANSPOSE, inverse->times_penalties);
    gn_syrk(1, inverse->times_penalties, GN_TRANSPOSE, 0, inverse->penalty_hat);
    gn_sum_up_hat(solver->penalties, inverse->penalty_hat, inverse->traces, inverse->squares);
    inverse->report.logdet = gn_augmented_qr_logdet(qr);
    inverse->report.rounding_growth = sqrt(qr->inflation);
    if (gn_has_constant_weights(solver->data)) {
        return GAMNUM_OK; /* the rest is for the rows' variances */
    }
    gn_syrk(1, inverse->root, GN_AS_IS, 0, inverse->whole);
    for (int64_t j = 0; j < solver->p; j++) {
        inverse->report.data_inflation +=
            qr->data_norms[j] * gn_element(inverse->whole, j, j) * qr->data_norms[j];
    }
    return GAMNUM_OK;
}

static gamnum_status conclude(gn_solver *solver, const gn_point *at, double most_inflation,
                              gamnum_fit *fit) {
    (void)most_inflation;
    GN_CHECK(need_factor(solver, at));
    solver->qr_id = 0;
    if (!gn_leads(solver->design)) {
        return GAMNUM_OK;
    }
    int64_t p = solver->p;
    if (fit->covariance_root) {
        gn_augmented_qr_inverse_root(&solver->qr, gamnum_matrix(fit->covariance_root, p, p));
    }
    GN_CHECK(gn_augmented_qr_conclude(&solver->qr, solver->dropped, fit->covariance,
                                      fit->coefficient_edf, &fit->logdet));
    for (int64_t j = 0; fit->information_root && j < p; j++) {
        for (int64_t i = 0; i < p; i++) {
            fit->information_root[i + j * p] =
                solver->dropped[j] != 0 ? 0 : gn_element(solver->qr.r, i, j);
        }
    }
    return GAMNUM_OK;
}

const gn_method gn_qr_method = {.take_sp = gn_dense_take_sp,
                                .run_pass = run_pass,
                                .gram_diagonal = gn_dense_gram_diagonal,
                                .find_step = find_step,
                                .refactor = refactor,
                                .invert = invert,
                                .solve = solve_each,
                                .row_variances = row_variances,
                                .penalty_forms = penalty_forms,
                                .penalty_hat = penalty_hat,
                                .inverse_root = inverse_root,
                                .conclude = conclude};
