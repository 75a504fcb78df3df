/* What the solver finds, whichever method it uses. */
#ifndef GN_FIT_SOLVER_RESULTS_H
#define GN_FIT_SOLVER_RESULTS_H

#include "base/view.h"

/* Newton's step H^-1 (score - S beta). */
typedef struct gn_step {
    const double *change;  /* p */
    const double *dropped; /* p: nonzero for a column that others determine */
    double gain;           /* change' H change */
    double beta_size;      /* the sum of H(j, j) beta(j)^2, which bounds the rounding in eta */
    int64_t lost;          /* further columns that the working weights left with only rounding */
} gn_step;

/* What REML's score needs of H^-1. With S = E'E, A(j, k) is the block of the penalties' hat matrix
 * E H^-1 E' for two of them. Only the leading shard has the arrays. */
typedef struct gn_inverse {
    double logdet;          /* log |H| */
    double rounding_growth; /* times eps, about the error in an entry of A */
    const double *traces;   /* for each penalty: trace A(j, j) */
    const double *squares;  /* for each pair, both ways round: the sum of squares of A(j, k) */
    bool would_cancel;      /* x' H^-1 x, so that it must be taken as |K'x|^2 with K K' = H^-1 */
} gn_inverse;

#endif
