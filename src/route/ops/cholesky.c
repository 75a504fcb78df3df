/* The Cholesky ops: their rows of the op table, and their public calls. */
#include "src/context/context.h"
#include "src/route/ragged.h"

static double cholesky_flops(const gn_job *job) {
    double n = (double)job->n;
    double squares = (double)job->count * n * n;
    double cubes = squares * n;
    double solves = squares * (double)job->k;
    if (gn_job_is_ragged(job)) {
        cubes = job->ragged.cubes;
        solves = job->ragged.side_starts == job->ragged.square_starts
                     ? cubes
                     : (double)job->operand[GN_CHOL_A].rows * (double)job->k;
    }
    double factor = job->op->id == GN_OP_CHOL_BACKSOLVE ? 0 : cubes / 3;
    double inverse = job->op->id == GN_OP_CHOL_INVERSE ? 2 * cubes / 3 : 0;
    return factor + inverse + 2 * solves;
}

#define CHOLESKY_OP(ID, op_name, matrix_name, ...)                                                 \
    const gn_op gn_op_##op_name = {                                                                \
        .id = GN_OP_##ID,                                                                          \
        .name = #op_name,                                                                          \
        .gate = GN_GATE_CHOL,                                                                      \
        .breakdown = GAMNUM_NOT_POSITIVE_DEFINITE,                                                 \
        .flops = cholesky_flops,                                                                   \
        .operand = {[GN_CHOL_A] = {matrix_name, GN_N, GN_N, GN_IN | GN_TRIANGLE, NULL},            \
                    __VA_ARGS__}}

#define FACTOR(op, flags)                                                                          \
    [GN_CHOL_L] = {"l", GN_N, GN_N, GN_OUT | GN_TRIANGLE | (flags), &gn_op_##op.operand[GN_CHOL_A]}
#define SOLUTION(op)                                                                               \
    [GN_CHOL_B] = {"b", GN_N, GN_K, GN_IN, NULL}, [GN_CHOL_X] = {"x", GN_N, GN_K, GN_OUT,          \
                                                                 &gn_op_##op.operand[GN_CHOL_B]}
#define LOGDET(flags) [GN_CHOL_LOGDET] = {"logdet", GN_ONE, GN_ONE, GN_OUT | (flags), NULL}

CHOLESKY_OP(CHOLESKY_LOWER, cholesky_lower, "a", FACTOR(cholesky_lower, 0));
CHOLESKY_OP(CHOL_SOLVE, chol_solve, "a", FACTOR(chol_solve, GN_OPTIONAL), SOLUTION(chol_solve));
CHOLESKY_OP(CHOL_BACKSOLVE, chol_backsolve, "l", SOLUTION(chol_backsolve));
CHOLESKY_OP(CHOL_INVERSE, chol_inverse, "a", LOGDET(GN_OPTIONAL),
            [GN_CHOL_INVERSE] = {"inverse", GN_N, GN_N, GN_OUT,
                                 &gn_op_chol_inverse.operand[GN_CHOL_A]});
CHOLESKY_OP(CHOL_LOGDET, chol_logdet, "a", LOGDET(0));

gamnum_status gamnum_cholesky_lower(gamnum_context *context, gamnum_view a, gamnum_view l,
                                    gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_cholesky_lower,
                  .operand = {[GN_CHOL_A] = a, [GN_CHOL_L] = l},
                  .outcomes = outcomes};
    return gn_route(context, &job);
}

gamnum_status gamnum_chol_solve(gamnum_context *context, gamnum_view a, gamnum_view b,
                                gamnum_view x, gamnum_view l, gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_chol_solve,
                  .operand = {[GN_CHOL_A] = a, [GN_CHOL_B] = b, [GN_CHOL_L] = l, [GN_CHOL_X] = x},
                  .outcomes = outcomes};
    return gn_route(context, &job);
}

gamnum_status gamnum_chol_backsolve(gamnum_context *context, gamnum_view l, gamnum_view b,
                                    gamnum_view x, gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_chol_backsolve,
                  .operand = {[GN_CHOL_A] = l, [GN_CHOL_B] = b, [GN_CHOL_X] = x},
                  .outcomes = outcomes};
    return gn_route(context, &job);
}

gamnum_status gamnum_chol_inverse(gamnum_context *context, gamnum_view a, gamnum_view inverse,
                                  gamnum_view logdet, gamnum_view outcomes) {
    gn_job job = {
        .op = &gn_op_chol_inverse,
        .operand = {[GN_CHOL_A] = a, [GN_CHOL_INVERSE] = inverse, [GN_CHOL_LOGDET] = logdet},
        .outcomes = outcomes};
    return gn_route(context, &job);
}

gamnum_status gamnum_chol_logdet(gamnum_context *context, gamnum_view a, gamnum_view logdet,
                                 gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_chol_logdet,
                  .operand = {[GN_CHOL_A] = a, [GN_CHOL_LOGDET] = logdet},
                  .outcomes = outcomes};
    return gn_route(context, &job);
}

gamnum_status gamnum_cholesky_lower_ragged(gamnum_context *context, const int32_t *orders,
                                           int64_t count, gamnum_view a, gamnum_view l,
                                           gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_cholesky_lower,
                  .operand = {[GN_CHOL_A] = a, [GN_CHOL_L] = l},
                  .outcomes = outcomes};
    return gn_route_ragged(context, job, (gn_orders){.orders = orders, .count = count});
}

gamnum_status gamnum_chol_solve_ragged(gamnum_context *context, const int32_t *orders,
                                       int64_t count, int64_t nrhs, gamnum_view a, gamnum_view b,
                                       gamnum_view x, gamnum_view l, gamnum_view outcomes) {
    if (context && (nrhs < 0 || nrhs > INT32_MAX)) {
        return gn_fail_at(context, nrhs < 0 ? GAMNUM_INVALID_ARGUMENT : GAMNUM_TOO_LARGE, "nrhs", 0,
                          "chol_solve: nrhs must be from 0 to %d", INT32_MAX);
    }
    gn_job job = {.op = &gn_op_chol_solve,
                  .operand = {[GN_CHOL_A] = a, [GN_CHOL_B] = b, [GN_CHOL_L] = l, [GN_CHOL_X] = x},
                  .outcomes = outcomes};
    return gn_route_ragged(context, job,
                           (gn_orders){.orders = orders, .count = count, .sides = nrhs});
}
