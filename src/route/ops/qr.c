/* The QR ops: their rows of the op table, and their public calls. */
#include "src/route/router.h"

static double qr_flops(const gn_job *job) {
    double shorter = (double)gn_min(job->m, job->n);
    double longer = (double)gn_max(job->m, job->n);
    bool factored = job->op->id == GN_OP_QR_APPLY || job->op->id == GN_OP_QR_Q;
    double factor = factored ? 0 : 2 * shorter * shorter * (longer - shorter / 3);
    double apply = 2 * shorter * (2 * (double)job->m - shorter) * (double)job->k;
    return (double)job->count * (factor + apply);
}

static const char *qr_defect(const gn_job *job) {
    if (job->op->id == GN_OP_QR_Q && job->k > job->m) {
        return "q has more columns than rows";
    }
    if (job->op->id == GN_OP_LEAST_SQUARES && job->m < job->n) {
        return "a has fewer rows than columns";
    }
    if (job->op->id != GN_OP_LEAST_SQUARES && job->n == 0 && job->m > 0 && job->k > 0) {
        return "qr has no columns";
    }
    return NULL;
}

#define QR_OP(ID, op_name, matrix_name, ...)                                                       \
    const gn_op gn_op_##op_name = {                                                                \
        .id = GN_OP_##ID,                                                                          \
        .name = #op_name,                                                                          \
        .gate = GN_GATE_FLOPS,                                                                     \
        .breakdown = GAMNUM_RANK_DEFICIENT,                                                        \
        .flops = qr_flops,                                                                         \
        .defect = qr_defect,                                                                       \
        .operand = {[GN_QR_A] = {matrix_name, GN_M, GN_N, GN_IN, NULL}, __VA_ARGS__}}

#define TAU(direction) [GN_QR_TAU] = {"tau", GN_MIN_MN, GN_ONE, direction, NULL}

QR_OP(QR, qr, "a",
      TAU(GN_OUT), [GN_QR_RESULT] = {"qr", GN_M, GN_N, GN_OUT, &gn_op_qr.operand[GN_QR_A]});
QR_OP(QR_R, qr_r, "a", [GN_QR_RESULT] = {"r", GN_MIN_MN, GN_N, GN_OUT, NULL});
QR_OP(QR_APPLY, qr_apply, "qr", TAU(GN_IN), [GN_QR_B] = {"c", GN_M, GN_K, GN_IN, NULL},
      [GN_QR_RESULT] = {"result", GN_M, GN_K, GN_OUT, &gn_op_qr_apply.operand[GN_QR_B]});
QR_OP(QR_Q, qr_q, "qr", TAU(GN_IN), [GN_QR_RESULT] = {"q", GN_M, GN_K, GN_OUT, NULL});
QR_OP(LEAST_SQUARES, least_squares, "a", [GN_QR_B] = {"b", GN_M, GN_K, GN_IN, NULL},
      [GN_QR_RESULT] = {"x", GN_N, GN_K, GN_OUT, NULL});

gamnum_status gamnum_qr(gamnum_context *context, gamnum_view a, gamnum_view qr, gamnum_view tau,
                        gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_qr,
                  .operand = {[GN_QR_A] = a, [GN_QR_TAU] = tau, [GN_QR_RESULT] = qr},
                  .outcomes = outcomes};
    return gn_route(context, &job);
}

gamnum_status gamnum_qr_r(gamnum_context *context, gamnum_view a, gamnum_view r,
                          gamnum_view outcomes) {
    gn_job job = {
        .op = &gn_op_qr_r, .operand = {[GN_QR_A] = a, [GN_QR_RESULT] = r}, .outcomes = outcomes};
    return gn_route(context, &job);
}

gamnum_status gamnum_qr_apply(gamnum_context *context, gamnum_view qr, gamnum_view tau,
                              int transpose, gamnum_view c, gamnum_view result,
                              gamnum_view outcomes) {
    const bool transposed = transpose != 0;
    gn_job job = {
        .op = &gn_op_qr_apply,
        .operand = {[GN_QR_A] = qr, [GN_QR_TAU] = tau, [GN_QR_B] = c, [GN_QR_RESULT] = result},
        .outcomes = outcomes,
        .parameters = &transposed};
    return gn_route(context, &job);
}

gamnum_status gamnum_qr_q(gamnum_context *context, gamnum_view qr, gamnum_view tau, gamnum_view q,
                          gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_qr_q,
                  .operand = {[GN_QR_A] = qr, [GN_QR_TAU] = tau, [GN_QR_RESULT] = q},
                  .outcomes = outcomes};
    return gn_route(context, &job);
}

gamnum_status gamnum_least_squares(gamnum_context *context, gamnum_view a, gamnum_view b,
                                   gamnum_view x, gamnum_view outcomes) {
    gn_job job = {.op = &gn_op_least_squares,
                  .operand = {[GN_QR_A] = a, [GN_QR_B] = b, [GN_QR_RESULT] = x},
                  .outcomes = outcomes};
    return gn_route(context, &job);
}
