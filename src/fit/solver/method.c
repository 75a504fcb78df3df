#include "src/fit/solver/method.h"

#include "src/route/ops.h"

#include <string.h>

void gn_switch_method(gn_solver *solver, const gn_method *method, const char *why) {
    solver->method = method;
    solver->why = why;
    solver->switched = true;
}

void gn_forget_hessian(gn_solver *solver) {
    solver->method = solver->arrow ? &gn_arrow_method : &gn_normal_method;
    solver->gram_id = solver->qr_id = 0;
    solver->gram_has_root = solver->penalties->rows > 0;
    solver->rank_known = false;
    memset(solver->dropped, 0, (size_t)solver->p * sizeof *solver->dropped);
}

gamnum_status gn_open_dense(gn_solver *solver) {
    gn_forget_hessian(solver);
    gamnum_status status = gn_normal_open(&solver->normal, solver->design);
    solver->normal.dropped = solver->dropped;
    solver->normal.penalties = solver->penalties;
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
