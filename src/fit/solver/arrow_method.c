#include "src/fit/solver/arrow_method.h"

#include "base/elements.h"
#include "base/parallel.h"
#include "base/workspace.h"
#include "src/fit/arrow/inverse.h"
#include "src/fit/elimination/products.h"
#include "src/fit/elimination/traces.h"
#include "src/fit/hat.h"
#include "src/route/router.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Of a dense QR: about a second. */
static const double most_handed_over_flops = 1e10;

enum { ROWS_A_TASK = 1 << 13 };

static gamnum_status open_chosen(gn_solver *solver, const gn_arrow_choice *choice) {
    gamnum_design *design = solver->design;
    gn_arrow *arrow = solver->arrow = calloc(1, sizeof *arrow);
    GN_CHECK(arrow ? GAMNUM_OK : gn_no_memory(design->context));
    GN_CHECK(gn_layout_open(&arrow->layout, design, solver->penalties, choice));
    const gn_arrow_shape *shape = &arrow->layout.shape;
    double p = (double)solver->p;
    arrow->trial_flops = choice->trial_flops;
    arrow->may_hand_over =
        !choice->forced && p * p * (choice->rows + 4 * p) <= most_handed_over_flops;
    gn_format(arrow->note, sizeof arrow->note,
              "arrow solver: %" PRId64 " blocks of order up to %" PRId64 ", and %" PRId64
              " shared columns",
              shape->block_count, shape->most_order, shape->q);
    int64_t rows = arrow->layout.shared_penalties.rows;
    arrow->memory =
        GN_WORKSPACE(GN_ARRAY(arrow->eta, design->x.rows), GN_MATRIX(arrow->v, shape->q, shape->q),
                     GN_MATRIX(arrow->shared_hat, rows, rows), GN_ARRAY(arrow->hat_places, rows));
    return arrow->memory ? GAMNUM_OK : gn_no_memory(design->context);
}

gamnum_status gn_arrow_open(gn_solver *solver) {
    gn_arrow_choice choice;
    gamnum_status status = gn_choose_arrow(solver->design, solver->penalties, &choice);
    status = status == GAMNUM_OK && choice.taken ? open_chosen(solver, &choice) : status;
    free(choice.memory);
    return status;
}

void gn_arrow_close(gn_solver *solver) {
    gn_arrow *arrow = solver->arrow;
    if (arrow) {
        gn_layout_close(&arrow->layout);
        gn_arrow_factor_close(&arrow->factor);
        free(arrow->gram.memory);
        free(arrow->spare.memory);
        free(arrow->memory);
        free(arrow);
    }
    solver->arrow = NULL;
}

/* ---- X'WX ---- */

/* It keeps eta, so that a point that is turned down costs no X'WX. */
static gamnum_status run_pass(gn_solver *solver, const gn_point *at, gn_job job) {
    gn_arrow *arrow = solver->arrow;
    if (solver->gram_id == at->weights_id) {
        return gn_route(solver->design->context, &job);
    }
    gamnum_view kept = gamnum_vector(arrow->eta, solver->design->x.rows);
    gamnum_view asked = job.operand[GN_DESIGN_RESULT];
    job.operand[GN_DESIGN_RESULT] = gn_present(asked) ? asked : kept;
    GN_CHECK(gn_route(solver->design->context, &job));
    if (gn_present(asked)) {
        gn_copy(asked, kept, GN_ALL);
    }
    arrow->eta_id = at->weights_id;
    return GAMNUM_OK;
}

static gamnum_status need_gram(gn_solver *solver, const gn_point *at) {
    gn_arrow *arrow = solver->arrow;
    if (solver->gram_id == at->weights_id) {
        return GAMNUM_OK;
    }
    if (arrow->eta_id != at->weights_id) {
        double sums[GN_SUM_COUNT];
        gn_job job = gn_pass_job(solver->data, &gn_op_pirls_pass, &at->rows, at);
        job.operand[GN_DESIGN_SUMS] = gamnum_matrix(sums, 1, GN_SUM_COUNT);
        GN_CHECK(run_pass(solver, at, job));
    }
    gn_weigh_rows(solver->data, at, arrow->eta);
    arrow->eta_id = arrow->factor_id = 0;
    solver->gram_id = at->weights_id;
    return gn_arrow_gram(&arrow->layout, arrow->eta, &arrow->gram);
}

static gamnum_status gram_diagonal(gn_solver *solver, const gn_point *at, double *diagonal) {
    GN_CHECK(need_gram(solver, at));
    gn_arrow_diagonal(&solver->arrow->layout.shape, &solver->arrow->gram, diagonal);
    for (int64_t j = 0; j < solver->p; j++) {
        diagonal[j] = diagonal[j] != 0 ? fabs(diagonal[j]) : 1;
    }
    return GAMNUM_OK;
}

/* ---- Steps ---- */

static void take_sp(gn_solver *solver, const gn_point *at) {
    (void)at;
    solver->arrow->factor_id = 0;
}

static gamnum_status refactor(gn_solver *solver) {
    gn_arrow *arrow = solver->arrow;
    gn_factor_request request = {&arrow->gram, solver->dropped, !solver->rank_known,
                                 arrow->has_negative_weights, arrow->note};
    return gn_arrow_factorize(&arrow->layout, request, &arrow->factor);
}

static gamnum_status factorize(gn_solver *solver, const gn_point *at) {
    gn_arrow *arrow = solver->arrow;
    arrow->has_negative_weights = gn_has_negative_weights(at);
    GN_CHECK(refactor(solver));
    solver->report.lost = (double)arrow->factor.lost;
    solver->report.inflation = arrow->factor.used_qr ? INFINITY : 0;
    return GAMNUM_OK;
}

/* Where columns are dependent, or the weights span many digits. */
static bool needs_more_digits(const gn_solver *solver, const gn_point *at) {
    bool needs =
        solver->report.lost > 0 || at->rows.barrier > 0 || at->totals[GN_SUM_SATURATED] > 0;
    for (int64_t j = 0; j < solver->p; j++) {
        needs |= solver->dropped[j] != 0;
    }
    return needs;
}

gamnum_status gn_arrow_need_factor(gn_solver *solver, const gn_point *at) {
    gn_arrow *arrow = solver->arrow;
    GN_CHECK(need_gram(solver, at));
    if (arrow->factor_id == at->weights_id) {
        return GAMNUM_OK;
    }
    arrow->factor_id = 0;
    gamnum_status status = gn_leads(solver->design) ? factorize(solver, at) : GAMNUM_OK;
    GN_CHECK(status == GAMNUM_NOT_FINITE ? status : gn_send_report(solver, status));
    /* Newton's weights may vanish on rows that do inform the fit, so they must lose no column. */
    if (solver->report.status != GAMNUM_OK ||
        (gn_may_be_indefinite(at) && solver->report.lost > 0)) {
        return GAMNUM_NOT_POSITIVE_DEFINITE;
    }
    if (arrow->may_hand_over && needs_more_digits(solver, at)) {
        gn_switch_method(solver, &gn_normal_method, NULL);
        return GAMNUM_OK;
    }
    solver->used_qr |= solver->report.inflation > 0;
    solver->rank_known = true;
    arrow->factor_id = at->weights_id;
    return GAMNUM_OK;
}

static gamnum_status solve(gn_solver *solver, gamnum_view right, gamnum_view solution) {
    const gn_arrow *arrow = solver->arrow;
    return gn_arrow_solve(&arrow->layout.shape, &arrow->factor.parts, right, solution);
}

static gamnum_status solve_for_step(gn_solver *solver, const gn_point *at) {
    gn_solve_report *report = &solver->report;
    int64_t p = solver->p;
    gn_arrow_diagonal(&solver->arrow->layout.shape, &solver->arrow->gram, solver->change);
    report->gain = report->beta_size = 0;
    for (int64_t j = 0; j < p; j++) {
        report->beta_size += fabs(solver->change[j]) * at->beta[j] * at->beta[j];
    }
    memcpy(solver->gradient, at->score, (size_t)p * sizeof(double));
    gn_penalties_apply(solver->penalties, at->beta, NULL, solver->gradient);
    GN_CHECK(solve(solver, gamnum_vector(solver->gradient, p), gamnum_vector(solver->change, p)));
    for (int64_t j = 0; j < p; j++) {
        report->gain += solver->change[j] * solver->gradient[j];
    }
    return GAMNUM_OK;
}

static gamnum_status find_step(gn_solver *solver, const gn_point *at) {
    GN_CHECK(gn_arrow_need_factor(solver, at));
    if (solver->switched) {
        return GAMNUM_OK;
    }
    return gn_send_report(solver,
                          gn_leads(solver->design) ? solve_for_step(solver, at) : GAMNUM_OK);
}

/* ---- The inverse ---- */

static gamnum_status invert(gn_solver *solver) {
    gn_arrow *arrow = solver->arrow;
    gn_inverse_parts *inverse = &solver->inverse;
    inverse->report.logdet = arrow->factor.logdet;
    inverse->report.rounding_growth = arrow->factor.rounding_growth;
    gn_shared_inverse(&arrow->factor.parts, arrow->v);
    return gn_arrow_traces(&arrow->layout, &arrow->factor, arrow->v, arrow->shared_hat,
                           inverse->traces, inverse->squares);
}

gamnum_status gn_arrow_invert_into_spare(gn_solver *solver) {
    gn_arrow *arrow = solver->arrow;
    GN_CHECK(gn_need_matrix(&arrow->layout.shape, &arrow->spare));
    if (!gn_leads(solver->design)) {
        return GAMNUM_OK;
    }
    gn_copy(arrow->v, arrow->spare.shared, GN_ALL);
    return gn_complete_inverse(&arrow->layout.shape, &arrow->factor.parts, &arrow->spare);
}

static gamnum_status forms_of_spare(gn_solver *solver, double *forms) {
    gn_arrow *arrow = solver->arrow;
    GN_CHECK(gn_shards_broadcast(solver->design, 0, arrow->spare.squares, arrow->spare.length));
    return gn_arrow_row_forms(&arrow->layout, &arrow->spare, forms);
}

static gamnum_status row_variances(gn_solver *solver, double *variances) {
    GN_CHECK(gn_arrow_invert_into_spare(solver));
    return forms_of_spare(solver, variances);
}

gamnum_status gn_arrow_sandwich_gram(const gn_arrow *arrow, const gn_arrow_matrix *matrix) {
    memcpy(matrix->squares, arrow->gram.squares, (size_t)arrow->gram.length * sizeof(double));
    return gn_arrow_sandwich(&arrow->layout.shape, &arrow->factor.parts, arrow->v, matrix);
}

static gamnum_status subtract_sandwiched_gram(gn_arrow *arrow) {
    gn_arrow_matrix part = {0};
    GN_CHECK(gn_need_matrix(&arrow->layout.shape, &part));
    gamnum_status status = gn_arrow_sandwich_gram(arrow, &part);
    for (int64_t i = 0; i < part.length; i++) {
        arrow->spare.squares[i] -= part.squares[i];
    }
    free(part.memory);
    return status;
}

/* H^-1 S H^-1 = H^-1 - H^-1 X'WX H^-1, which does not hold the penalty. That may be huge. */
static gamnum_status penalty_forms(gn_solver *solver, double *forms) {
    GN_CHECK(gn_arrow_invert_into_spare(solver));
    GN_CHECK(gn_leads(solver->design) ? subtract_sandwiched_gram(solver->arrow) : GAMNUM_OK);
    return forms_of_spare(solver, forms);
}

static gamnum_status sandwich(gn_solver *solver, const double *w, double *forms, double *traces) {
    gn_arrow *arrow = solver->arrow;
    GN_CHECK(gn_arrow_gram(&arrow->layout, w, &arrow->spare));
    if (gn_leads(solver->design)) {
        GN_CHECK(
            gn_arrow_sandwich(&arrow->layout.shape, &arrow->factor.parts, arrow->v, &arrow->spare));
        GN_CHECK(gn_traces_with_penalties(&arrow->layout, &arrow->spare, traces));
    }
    return forms_of_spare(solver, forms);
}

static gamnum_status penalty_hat(gn_solver *solver, const int64_t *places, gamnum_view hat) {
    gn_arrow *arrow = solver->arrow;
    for (int64_t i = 0; i < arrow->shared_hat.rows; i++) {
        arrow->hat_places[i] = places[arrow->layout.shared_rows[i]];
    }
    gn_place_hat(arrow->shared_hat, arrow->hat_places, hat);
    return GAMNUM_OK;
}

static bool has_hat(const gn_solver *solver, int64_t penalty) {
    return solver->arrow->layout.local_penalties[penalty] < 0;
}

const gn_method gn_arrow_method = {.take_sp = take_sp,
                                   .run_pass = run_pass,
                                   .gram_diagonal = gram_diagonal,
                                   .find_step = find_step,
                                   .refactor = refactor,
                                   .invert = invert,
                                   .solve = solve,
                                   .row_variances = row_variances,
                                   .penalty_forms = penalty_forms,
                                   .penalty_hat = penalty_hat,
                                   .has_hat = has_hat,
                                   .sandwich = sandwich,
                                   .conclude = gn_arrow_conclude};
