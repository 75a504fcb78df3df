/* The usual method: Cholesky of X'WX + S, scaled to a unit diagonal. It solves for the change in
 * beta, so rounding slows convergence but does not move the optimum. Where the inflation
 * (convergence.h) is too large for that, it hands over to the QR method. */
#include "src/fit/solver/method.h"
#include "src/fit/solver/normal_inverse.h"

#include <string.h>

static gamnum_status solve(gn_solver *solver, const gn_point *at) {
    gn_solve_report *report = &solver->report;
    memcpy(solver->gradient, at->score, (size_t)solver->p * sizeof(double));
    gn_penalties_apply(solver->penalties, at->beta, NULL, solver->gradient);
    GN_CHECK(
        gn_normal_solve(&solver->normal, solver->gradient, solver->change, &report->inflation));
    report->gain = report->beta_size = report->lost = 0;
    for (int64_t j = 0; j < solver->p; j++) {
        double scale = solver->normal.scale[j];
        double size = scale > 0 ? at->beta[j] / scale : 0;
        report->gain += solver->change[j] * solver->gradient[j];
        report->beta_size += size * size;
    }
    return GAMNUM_OK;
}

static gamnum_status find_step(gn_solver *solver, const gn_point *at) {
    GN_CHECK(gn_need_gram(solver, at));
    GN_CHECK(gn_send_report(solver, gn_leads(solver->design) ? solve(solver, at) : GAMNUM_OK));
    gamnum_status outcome = (gamnum_status)solver->report.status;
    if (outcome == GAMNUM_OK && solver->report.inflation < GN_STEP_INFLATION) {
        solver->rank_known = true;
    } else if (outcome == GAMNUM_NOT_POSITIVE_DEFINITE && gn_has_negative_weights(at)) {
        return GAMNUM_NOT_POSITIVE_DEFINITE;
    } else {
        gn_switch_method(
            solver, &gn_qr_method,
            outcome == GAMNUM_OK ? "switched to QR: the scaled X'WX + S is ill-conditioned"
            : outcome == GAMNUM_NOT_FINITE ? "switched to QR: X'WX + S is out of a double's range"
                                           : "switched to QR: X'WX + S is numerically singular");
    }
    return GAMNUM_OK;
}

static gamnum_status refactor(gn_solver *solver) {
    gn_normal_forget_factor(&solver->normal);
    return GAMNUM_OK;
}

static gamnum_status invert(gn_solver *solver) {
    gn_inverse_parts *inverse = &solver->inverse;
    GN_CHECK(gn_normal_invert(&solver->normal, gamnum_none(), &inverse->report.logdet,
                              &inverse->report.rounding_growth));
    return gn_normal_traces(&solver->normal, inverse->traces, inverse->squares);
}

static gamnum_status solve_each(gn_solver *solver, gamnum_view right, gamnum_view solution) {
    return gn_normal_solve_each(&solver->normal, right, solution);
}

static gamnum_status row_variances(gn_solver *solver, double *variances) {
    return gn_normal_row_variances(&solver->normal, variances);
}

static gamnum_status solve_root(gn_solver *solver, gamnum_view solution) {
    return gn_normal_solve_root(&solver->normal, solver->penalties, solution);
}

static gamnum_status penalty_forms(gn_solver *solver, double *forms) {
    return gn_dense_penalty_forms(solver, solve_root, forms);
}

static gamnum_status penalty_hat(gn_solver *solver, const int64_t *places, gamnum_view hat) {
    return gn_normal_penalty_hat(&solver->normal, places, hat);
}

static gamnum_status inverse_root(gn_solver *solver, gamnum_view root) {
    return gn_normal_inverse_root(&solver->normal, root);
}

/* diag(H^-1 X'WX) = 1 - diag(H^-1 S), which leaves X'WX where it is. */
static gamnum_status summarize(gn_solver *solver, gamnum_fit *fit, double *inflation) {
    int64_t p = solver->p;
    gamnum_view inverse = gamnum_matrix(fit->covariance, p, p);
    gamnum_status status = gn_normal_invert(&solver->normal, inverse, &fit->logdet, inflation);
    if (status != GAMNUM_OK) {
        *inflation = INFINITY;
        return status < 0 ? status : GAMNUM_OK;
    }
    for (int64_t j = 0; j < p; j++) {
        fit->coefficient_edf[j] = solver->dropped[j] == 0;
    }
    gn_subtract_penalized_diagonal(solver->penalties, inverse, fit->coefficient_edf);
    return GAMNUM_OK;
}

static gamnum_status conclude(gn_solver *solver, const gn_point *at, double most_inflation,
                              gamnum_fit *fit) {
    double inflation = 0;
    GN_CHECK(gn_need_gram(solver, at));
    GN_CHECK(gn_leads(solver->design) ? summarize(solver, fit, &inflation) : GAMNUM_OK);
    GN_CHECK(gn_shards_broadcast(solver->design, 0, &inflation, 1));
    if (!(inflation < most_inflation)) {
        gn_switch_method(
            solver, &gn_qr_method,
            "switched to QR: edf and logdet would lose digits in the normal equations");
    } else if (fit->covariance_root && gn_leads(solver->design)) {
        GN_CHECK(inverse_root(solver, gamnum_matrix(fit->covariance_root, fit->p, fit->p)));
        return gn_normal_gram_root(&solver->normal,
                                   gamnum_matrix(fit->information_root, fit->p, fit->p));
    }
    return GAMNUM_OK;
}

const gn_method gn_normal_method = {.take_sp = gn_dense_take_sp,
                                    .run_pass = gn_dense_run_pass,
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
