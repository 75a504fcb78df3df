/* The symmetric eigenproblem: its row of the op table, and its public call. */
#include "base/eigen.h"
#include "src/route/router.h"

/* Tridiagonal reduction; with vectors, divide and conquer and the back-transformation too. */
static double syevd_flops(const gn_job *job) {
    double n = (double)job->n;
    double per_cube = gn_present(job->operand[GN_EIG_VECTORS]) ? 14.0 / 3 : 4.0 / 3;
    return (double)job->count * per_cube * n * n * n;
}

const gn_op gn_op_syevd = {
    .id = GN_OP_SYEVD,
    .name = "syevd",
    .gate = GN_GATE_SYEVD,
    .breakdown = GAMNUM_NOT_CONVERGED,
    .flops = syevd_flops,
    .operand = {[GN_EIG_A] = {"a", GN_N, GN_N, GN_IN | GN_TRIANGLE, NULL},
                [GN_EIG_VALUES] = {"values", GN_N, GN_ONE, GN_OUT, NULL},
                [GN_EIG_VECTORS] = {"vectors", GN_N, GN_N, GN_OUT | GN_OPTIONAL,
                                    &gn_op_syevd.operand[GN_EIG_A]}}};

gamnum_status gamnum_syevd(gamnum_context *context, gamnum_view a, gamnum_view values,
                           gamnum_view vectors, gamnum_view outcomes) {
    static const gn_eigen_parameters parameters = {GN_EIGEN_SWEEPS_A_ROW};
    gn_job job = {.op = &gn_op_syevd,
                  .operand = {[GN_EIG_A] = a, [GN_EIG_VALUES] = values, [GN_EIG_VECTORS] = vectors},
                  .outcomes = outcomes,
                  .parameters = &parameters};
    return gn_route(context, &job);
}
