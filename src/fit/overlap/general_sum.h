/* Overlapping penalties of no special form. Their rows of E are diag(sizes) basis B, where `basis`
 * has orthonormal columns, B has full rank, and only the sizes change with sp. With
 * diag(sizes) basis = Q R,
 *
 *   log |S|+ = log |R'R| + log |B B'|   and   E S^+ E' = Q Q'.
 *
 * That QR is the graded one, and is kept as an anchor. If the sp have since grown by factors t,
 * then diag(t)^1/2 Q has a condition number of at most (max t / min t)^1/2. While that is small,
 * Cholesky factors it as well, in a fraction of the time. */
#ifndef GN_FIT_OVERLAP_GENERAL_SUM_H
#define GN_FIT_OVERLAP_GENERAL_SUM_H

#include "base/penalties.h"
#include "src/fit/overlap/overlap.h"

typedef struct gn_general_sum {
    gamnum_context *context;
    int64_t count;
    int64_t *first_rows;          /* count + 1 */
    gn_penalty_block *row_blocks; /* the same, as hat.h reads them */
    gamnum_view basis;            /* rows x rank */
    double *lengths;              /* the sizes at sp = 1 */
    double constant;              /* log |B B'| */

    gamnum_view anchor;
    double *anchor_root_sp; /* zeros before the first */
    double anchor_logdet;
    int64_t anchors; /* how many there have been */
    void *memory;
} gn_general_sum;

/* gn_general_sum_close is due even if this fails. */
gamnum_status gn_general_sum_open(gn_general_sum *sum, gamnum_context *context,
                                  const gn_overlap_shape *shape);
void gn_general_sum_close(gn_general_sum *sum);

/* Sets Q and log |S|+, given the root of each penalty's sp. */
gamnum_status gn_general_sum_basis(gn_general_sum *sum, const double *root_sp, gamnum_view q,
                                   double *logdet);

/* Adds to zeroed terms. */
gamnum_status gn_general_sum_terms(gn_general_sum *sum, const double *root_sp,
                                   gn_overlap_terms *terms);

#endif
