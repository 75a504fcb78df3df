#include "src/fit/solver/method.h"

#include "src/route/ops.h"

void gn_switch_method(gn_solver *solver, const gn_method *method, const char *why) {
    solver->method = method;
    solver->why = why;
    solver->switched = true;
}

gamnum_status gn_need_gram(gn_solver *solver, const gn_point *at) {
    if (solver->gram_id == at->weights_id) {
        return GAMNUM_OK;
    }
    double sums[GN_SUM_COUNT];
    gn_job job = gn_pass_job(solver->data, &gn_op_pirls_pass, &at->rows, at->beta);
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
