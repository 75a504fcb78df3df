/* A call of any factorization, with the answer that the CPU gives. The residual suites vouch for
 * that answer; here it shows that no route, however troubled, changes it. */
#ifndef TESTS_ROUTING_PROBLEM_H
#define TESTS_ROUTING_PROBLEM_H

#include "base/job.h"

enum { FACTORIZATIONS = GN_OP_LEAST_SQUARES + 1, PROBLEM_NRHS = 2 };

/* The outcomes come after the operands, as one more output. */
enum { OUTCOMES = GN_CHOL_LOGDET + 1, PROBLEM_ROLES };

typedef enum output_style { SEPARATE, IN_PLACE } output_style;

typedef struct problem {
    const gn_op *op;
    gamnum_view operand[PROBLEM_ROLES];
    gamnum_view given[PROBLEM_ROLES], expected[PROBLEM_ROLES];
    gamnum_status expected_status;
} problem;

/* Items have n columns, every output is wanted, and the unread triangle holds NaN. It lives in the
 * harness's scratch memory. */
problem make_problem(gn_op_id op, int64_t n, int64_t count, output_style style);

/* Sets a diagonal element of an item's matrix, so that it fails. */
void spoil_item(problem *call, int64_t item, double value);

/* Restores the inputs and blanks the outputs. */
void reset_problem(const problem *call);

/* The public call, on these operands. */
gamnum_status call_op(gamnum_context *context, const gn_op *op, const gamnum_view *operand);

/* Resets the problem and makes the call. Threads may do so at once, each with its own problem. */
gamnum_status solve(gamnum_context *context, const problem *call);

/* Whether the status and all operands, the inputs too, are as the CPU left them. */
bool is_solved(const problem *call, gamnum_status status);

#endif
