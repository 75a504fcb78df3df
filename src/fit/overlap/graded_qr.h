/* A QR with sorted rows and pivoted columns, which stays accurate however much the rows differ in
 * size (Cox and Higham 1998). */
#ifndef GN_FIT_OVERLAP_GRADED_QR_H
#define GN_FIT_OVERLAP_GRADED_QR_H

#include "src/fit/augmented_qr.h"

typedef struct gn_graded_qr {
    gamnum_view qr;
    double *tau;
    gn_sized_row *rows;
    int *columns;
    void *memory;
} gn_graded_qr;

/* Of diag(sizes) matrix; NULL sizes are ones. gn_graded_qr_close is due even if it fails. */
gamnum_status gn_graded_qr_open(gamnum_context *context, gamnum_view matrix, const double *sizes,
                                gn_graded_qr *factor);
void gn_graded_qr_close(gn_graded_qr *factor);

/* log |R'R| */
double gn_graded_qr_logdet(const gn_graded_qr *factor);

/* The first columns of Q, with the rows in their first order. It uses the factor up. */
gamnum_status gn_graded_qr_take_q(gamnum_context *context, const gn_graded_qr *factor,
                                  gamnum_view q);

/* log |A'A|, for a matrix of full column rank. */
gamnum_status gn_graded_logdet(gamnum_context *context, gamnum_view a, double *logdet);

#endif
