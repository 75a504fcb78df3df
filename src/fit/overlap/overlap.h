/* Copies of penalties' blocks that share columns, so that log |S|+ must take them together. */
#ifndef GN_FIT_OVERLAP_OVERLAP_H
#define GN_FIT_OVERLAP_OVERLAP_H

#include "src/context/context.h"

typedef struct gn_overlap_member {
    int64_t penalty;  /* counted among the overlap's own */
    gamnum_view root; /* packed, and of full column rank */
    int64_t *columns; /* of the overlap, for each row of the root */
} gn_overlap_member;

/* The members are in the order of their penalties. Their roots' columns, one member after another,
 * are the overlap's rows of E. */
typedef struct gn_overlap_shape {
    int64_t size, rows, member_count, penalty_count;
    gn_overlap_member *members;
    double *data; /* for each column, diag(X'WX) */
} gn_overlap_shape;

/* With A(j, k) the block of E S^+ E' for two penalties. */
typedef struct gn_overlap_terms {
    double logdet;
    double *traces;      /* of each A(j, j) */
    gamnum_view squares; /* the lower triangle of |A(j, k)|^2 */
} gn_overlap_terms;

#endif
