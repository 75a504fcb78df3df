#include "tests/routing/problem.h"

#include "base/elements.h"
#include "src/route/router.h"
#include "src/route/validate.h"
#include "tests/support/harness.h"

#include <math.h>
#include <string.h>

enum { EXTRA_ROWS = 3, BLANK_BYTE = 0x7e };

/* The matrices are well conditioned, and anything that goes astray is wrong in the first digit. */
static const double tolerance = 1e-9;

#define OP_ADDRESS(ID, name) &gn_op_##name,
static const gn_op *const ops[] = {GN_OPS(OP_ADDRESS)};

gamnum_status call_op(gamnum_context *context, const gn_op *op, const gamnum_view *operand) {
    const gamnum_view *v = operand;
    gamnum_view a = v[0];
    gamnum_view outcomes = v[OUTCOMES];
    switch (op->id) {
    case GN_OP_CHOLESKY_LOWER: return gamnum_cholesky_lower(context, a, v[GN_CHOL_L], outcomes);
    case GN_OP_CHOL_SOLVE:
        return gamnum_chol_solve(context, a, v[GN_CHOL_B], v[GN_CHOL_X], v[GN_CHOL_L], outcomes);
    case GN_OP_CHOL_BACKSOLVE:
        return gamnum_chol_backsolve(context, a, v[GN_CHOL_B], v[GN_CHOL_X], outcomes);
    case GN_OP_CHOL_INVERSE:
        return gamnum_chol_inverse(context, a, v[GN_CHOL_INVERSE], v[GN_CHOL_LOGDET], outcomes);
    case GN_OP_CHOL_LOGDET: return gamnum_chol_logdet(context, a, v[GN_CHOL_LOGDET], outcomes);
    case GN_OP_SYEVD:
        return gamnum_syevd(context, a, v[GN_EIG_VALUES], v[GN_EIG_VECTORS], outcomes);
    case GN_OP_QR: return gamnum_qr(context, a, v[GN_QR_RESULT], v[GN_QR_TAU], outcomes);
    case GN_OP_QR_R: return gamnum_qr_r(context, a, v[GN_QR_RESULT], outcomes);
    case GN_OP_QR_APPLY:
        return gamnum_qr_apply(context, a, v[GN_QR_TAU], 1, v[GN_QR_B], v[GN_QR_RESULT], outcomes);
    case GN_OP_QR_Q: return gamnum_qr_q(context, a, v[GN_QR_TAU], v[GN_QR_RESULT], outcomes);
    default: return gamnum_least_squares(context, a, v[GN_QR_B], v[GN_QR_RESULT], outcomes);
    }
}

void reset_problem(const problem *call) {
    for (int role = PROBLEM_ROLES - 1; role >= 0; role--) {
        gamnum_view view = call->operand[role];
        if (gn_present(call->given[role])) {
            gn_copy(call->given[role], view, GN_ALL);
        } else if (gn_present(view)) {
            memset(view.data, BLANK_BYTE, (size_t)gn_bytes(view));
        }
    }
}

gamnum_status solve(gamnum_context *context, const problem *call) {
    reset_problem(call);
    return call_op(context, call->op, call->operand);
}

static gamnum_view duplicate(gamnum_view view) {
    if (!gn_present(view)) {
        return view;
    }
    gamnum_view copy = scratch_batch(view.type, view.rows, view.cols, view.count);
    gn_copy(view, copy, GN_ALL);
    return copy;
}

static gamnum_context *cpu_context(void) {
    gamnum_context *context = NULL;
    assert_ok(gamnum_context_create(&context));
    assert_ok(gamnum_set_option(context, "device", "cpu"));
    return context;
}

static void take_answer(problem *call) {
    gamnum_context *context = cpu_context();
    call->expected_status = solve(context, call);
    require(call->expected_status >= 0, "%s", gamnum_message(context));
    gamnum_context_free(context);
    for (int role = 0; role < PROBLEM_ROLES; role++) {
        call->expected[role] = duplicate(call->operand[role]);
    }
}

static void fill_input(gamnum_view view, const gn_operand_rule *rule, uint64_t seed) {
    if (!(rule->flags & GN_TRIANGLE)) {
        random_fill(view, seed);
        return;
    }
    random_spd(view, seed);
    for (int64_t col = 1; col < view.cols; col++) {
        gn_fill(gn_block(view, 0, col, col, 1), NAN);
    }
}

/* For the ops that start from a compact QR. */
static void factor_inputs(const problem *call) {
    gamnum_context *context = cpu_context();
    gamnum_view qr = call->given[GN_QR_A];
    assert_ok(gamnum_qr(context, qr, qr, call->given[GN_QR_TAU], gamnum_none()));
    gamnum_context_free(context);
}

problem make_problem(gn_op_id op, int64_t n, int64_t count, output_style style) {
    static uint64_t seed;
    problem call = {.op = ops[op]};
    gn_job sizes = {.op = call.op, .m = n + EXTRA_ROWS, .n = n, .k = PROBLEM_NRHS};
    for (int role = 0; role < OUTCOMES; role++) {
        const gn_operand_rule *rule = &call.op->operand[role];
        if (style == IN_PLACE && rule->may_overwrite) {
            call.operand[role] = call.operand[gn_job_overwritten_input(&sizes, role)];
        } else if (rule->name) {
            call.operand[role] = scratch_batch(GAMNUM_F64, gn_extent_length(&sizes, rule->rows),
                                               gn_extent_length(&sizes, rule->cols), count);
        }
        if (rule->flags & GN_IN) {
            fill_input(call.operand[role], rule, ++seed);
            call.given[role] = duplicate(call.operand[role]);
        }
    }
    call.operand[OUTCOMES] = scratch_batch(GAMNUM_OUTCOME, 1, 1, count);
    if (op == GN_OP_QR_APPLY || op == GN_OP_QR_Q) {
        factor_inputs(&call);
    }
    take_answer(&call);
    require(call.expected_status == GAMNUM_OK, "the CPU failed %s", call.op->name);
    return call;
}

void spoil_item(problem *call, int64_t item, double value) {
    int64_t middle = call->given[0].cols / 2;
    set_element(call->given[0], middle, middle, item, value);
    take_answer(call);
}

static bool are_close(gamnum_view actual, gamnum_view expected, bool up_to_sign) {
    for (int64_t i = 0; i < gn_elements(expected); i++) {
        double x = ((const double *)actual.data)[i];
        double y = ((const double *)expected.data)[i];
        double distance = up_to_sign ? fabs(fabs(x) - fabs(y)) : fabs(x - y);
        if (isnan(y) ? !isnan(x) : !(distance <= tolerance * (1 + fabs(y)))) {
            return false;
        }
    }
    return true;
}

bool is_solved(const problem *call, gamnum_status status) {
    gamnum_view outcomes = call->operand[OUTCOMES];
    bool solved = status == call->expected_status &&
                  memcmp(outcomes.data, call->expected[OUTCOMES].data, gn_bytes(outcomes)) == 0;
    for (int role = 0; role < OUTCOMES && solved; role++) {
        gamnum_view view = call->operand[role];
        bool up_to_sign =
            (call->op->id == GN_OP_SYEVD && view.data == call->operand[GN_EIG_VECTORS].data) ||
            (call->op->id == GN_OP_QR_R && role == GN_QR_RESULT);
        solved = !gn_present(view) || are_close(view, call->expected[role], up_to_sign);
    }
    return solved;
}
