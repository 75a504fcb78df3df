/* Batches for the Cholesky family with a known fate for each item, and one checked call on them. */
#ifndef TESTS_SUPPORT_CHOLESKY_TRIAL_H
#define TESTS_SUPPORT_CHOLESKY_TRIAL_H

#include "tests/support/operands.h"

typedef enum cholesky_call {
    CALL_FACTOR,
    CALL_SOLVE,
    CALL_INVERSE_AND_LOGDET,
    CALL_SOLVE_AND_FACTOR,
    CALL_BACKSOLVE,
    CALL_LOGDET,
    CALL_INVERSE,
    CALL_COUNT
} cholesky_call;

typedef enum item_kind {
    ITEM_PLAIN,
    ITEM_ILL_CONDITIONED,
    ITEM_BADLY_SCALED,
    ITEM_NEGATIVE_PIVOT,
    ITEM_OVERFLOWING_PIVOT,
    ITEM_NAN,
    ITEM_INFINITE_DIAGONAL,
    ITEM_INFINITE_RIGHT_SIDE,
    ITEM_NAN_AFTER_BAD_PIVOT,
    ITEM_KINDS,
    ITEM_MAY_OVERFLOW /* the caller's own: a right answer or "not finite" */
} item_kind;

typedef struct item_plan {
    item_kind kind;
    gamnum_outcome outcome; /* of the factorization */
} item_plan;

/* Packed host matrices in scratch memory. Everything above a's diagonal is NaN. */
typedef struct cholesky_batch {
    gamnum_view a, b;
    item_plan *plan;
} cholesky_batch;

cholesky_batch plain_batch(gamnum_type type, int64_t n, int64_t count, int64_t nrhs, uint64_t seed);

/* Turns a plain item into another kind. */
void change_item(cholesky_batch batch, int64_t item, item_kind kind, uint64_t seed);

/* Items of every kind among plain ones. */
cholesky_batch mixed_batch(gamnum_type type, int64_t n, int64_t count, int64_t nrhs, uint64_t seed);

typedef struct trial {
    cholesky_call call;
    int64_t placement; /* an index for placement_at */
    bool in_place;
    bool mixed_placements; /* each operand takes the next placement */
    bool no_outcomes;
} trial;

/* Makes the call, and checks its status, every item's outcome and outputs, and that nothing else
 * was written. */
void check_trial(cholesky_batch batch, trial how);

#endif
