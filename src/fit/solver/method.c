#include "src/fit/solver/method.h"

#include "base/workspace.h"
#include "src/route/router.h"

#include <stdlib.h>

void gn_switch_method(gn_solver *solver, const gn_method *method, const char *why) {
    solver->method = method;
    solver->why = why;
    solver->switched = true;
}

void gn_dense_take_sp(gn_solver *solver, const gn_point *at) {
    gn_normal_forget_factor(&solver->normal);
    solver->qr_id = 0;
    /* The old sp may have been what ruled the normal equations out, and a try costs no pass. */
    if (solver->gram_id == at->weights_id) {
        solver->method = &gn_normal_method;
    }
}

gamnum_status gn_dense_run_pass(gn_solver *solver, const gn_point *at, gn_job job) {
    if (solver->gram_id == at->weights_id) {
        return gn_route(solver->design->context, &job);
    }
    solver->gram_id = at->weights_id;
    return gn_normal_form(&solver->normal, job);
}

gamnum_status gn_dense_gram_diagonal(gn_solver *solver, const gn_point *at, double *diagonal) {
    GN_CHECK(gn_need_gram(solver, at));
    return gn_leads(solver->design) ? gn_normal_diagonal(&solver->normal, diagonal) : GAMNUM_OK;
}

/* diag(X root root' X'), from the leader's root. */
static gamnum_status forms_of_root(gn_solver *solver, gamnum_view root, gamnum_view square,
                                   double *forms) {
    gamnum_design *design = solver->design;
    if (gn_would_cancel(&solver->inverse)) {
        GN_CHECK(gn_shards_broadcast(design, 0, root.data, gn_elements(root)));
        return gn_root_variances(design, root, forms);
    }
    gn_job product = {
        .op = &gn_op_design_crossprod,
        .operand = {[GN_DESIGN_X] = gamnum_transposed(root), [GN_DESIGN_GRAM] = square}};
    GN_CHECK(gn_leads(design) ? gn_route(design->context, &product) : GAMNUM_OK);
    GN_CHECK(gn_shards_broadcast(design, 0, square.data, gn_elements(square)));
    gn_job job = gn_by_row_job(design, &gn_op_design_variances, square,
                               gamnum_vector(forms, design->x.rows));
    return gn_route(design->context, &job);
}

gamnum_status gn_dense_penalty_forms(gn_solver *solver,
                                     gamnum_status (*solve_root)(gn_solver *, gamnum_view),
                                     double *forms) {
    gamnum_view root;
    gamnum_view square;
    void *memory = GN_WORKSPACE(GN_MATRIX(root, solver->p, solver->penalties->rows),
                                GN_MATRIX(square, solver->p, solver->p));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(solver->design->context));
    gamnum_status status = gn_leads(solver->design) ? solve_root(solver, root) : GAMNUM_OK;
    status = status == GAMNUM_OK ? forms_of_root(solver, root, square, forms) : status;
    free(memory);
    return status;
}

gamnum_status gn_need_gram(gn_solver *solver, const gn_point *at) {
    if (solver->gram_id == at->weights_id) {
        return GAMNUM_OK;
    }
    double sums[GN_SUM_COUNT];
    gn_job job = gn_pass_job(solver->data, &gn_op_pirls_pass, &at->rows, at);
    job.operand[GN_DESIGN_SUMS] = gamnum_matrix(sums, 1, GN_SUM_COUNT);
    solver->gram_id = at->weights_id;
    return gn_normal_form(&solver->normal, job);
}

gamnum_status gn_send_report(gn_solver *solver, gamnum_status status) {
    if (status < 0) {
        return status;
    }
    solver->report.status = status;
    GN_CHECK(GN_BROADCAST_STRUCT(solver->design, solver->report));
    return gn_shards_broadcast(solver->design, 0, solver->change, 2 * solver->p);
}
