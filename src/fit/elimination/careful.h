/* For a block or a Schur complement that Cholesky cannot carry, since it is singular or its penalty
 * is huge: a root of the data's part, and then the augmented QR. */
#ifndef GN_FIT_ELIMINATION_CAREFUL_H
#define GN_FIT_ELIMINATION_CAREFUL_H

#include "src/fit/penalty.h"

typedef struct gn_careful_problem {
    gamnum_view data;  /* its lower triangle */
    gamnum_view sizes; /* a square whose diagonal bounds the terms that `data` was summed from */
    const gn_penalties *penalties;
    double *dropped;
    bool finds_rank, has_negative_weights;
} gn_careful_problem;

typedef struct gn_careful_result {
    double logdet, inflation;
    int64_t lost;
} gn_careful_result;

/* Sets a K with K K' = (data + S)^-1. If negative weights have made the data's part indefinite, it
 * returns GAMNUM_NOT_POSITIVE_DEFINITE and sets nothing. */
gamnum_status gn_careful_inverse_root(gamnum_context *context, gn_careful_problem problem,
                                      gamnum_view root, gn_careful_result *result);

/* Sets an R with R'R = data, less the dropped columns, by pivoted Cholesky (Higham 2002, section
 * 10.3). It needs no penalties, and returns as the above does. */
gamnum_status gn_data_root(gamnum_context *context, gn_careful_problem problem, gamnum_view root);

#endif
