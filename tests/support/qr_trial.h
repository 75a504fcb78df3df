/* Batches for the QR family with a known fate for each item, and one checked call on them. */
#ifndef TESTS_SUPPORT_QR_TRIAL_H
#define TESTS_SUPPORT_QR_TRIAL_H

#include "tests/support/operands.h"

typedef enum qr_call {
    QR_FACTOR,
    QR_R_ALONE,
    QR_LEAST_SQUARES,
    QR_APPLY_Q,
    QR_APPLY_TRANSPOSE,
    QR_FORM_Q,
    QR_CALLS
} qr_call;

typedef enum qr_kind {
    QR_PLAIN,
    QR_SCALED_COLUMNS,
    QR_WITH_NAN,
    QR_RANK_DEFICIENT,
    QR_HUGE,
    QR_ZERO_COLUMN,
    QR_TINY,
    QR_NEARLY_RANK_DEFICIENT,
    QR_SCALED_ROWS,
    QR_CLUSTERED,
    QR_WITH_INFINITY,
    QR_TRIANGULAR,
    QR_ZERO,
    QR_BAD_RIGHT_SIDE,
    QR_KINDS
} qr_kind;

/* Packed host matrices in scratch memory. */
typedef struct qr_batch {
    gamnum_view a, b;
    gamnum_view scales; /* the powers of two by which a's columns were multiplied */
    int64_t first_kind; /* item i has the i-th kind after it, in a circle */
} qr_batch;

qr_batch mixed_qr_batch(gamnum_type type, int64_t m, int64_t n, int64_t nrhs, int64_t count,
                        int64_t first_kind);

typedef struct qr_trial {
    qr_call call;
    int64_t placement; /* an index for placement_at */
    bool in_place;
    bool mixed_placements; /* each operand takes the next placement */
} qr_trial;

/* Makes the call, and checks its status, every item's outcome and outputs, and that nothing else
 * was written. Least squares is passed over where m < n. Q gets min(m, nrhs) columns. */
void check_qr_trial(qr_batch batch, qr_trial how);

#endif
