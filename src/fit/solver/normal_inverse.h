/* What a fit needs of H^-1, by the normal equations. Each call makes the factor and the inverse
 * unless they are up to date, works where they are, and brings only its result to the host. */
#ifndef GN_FIT_SOLVER_NORMAL_INVERSE_H
#define GN_FIT_SOLVER_NORMAL_INVERSE_H

#include "src/fit/solver/normal.h"

/* Sets log |H| and the exact inflation, and copies H^-1 into `copy` if that is present. */
gamnum_status gn_normal_invert(gn_normal *normal, gamnum_view copy, double *logdet,
                               double *inflation);

/* The traces and squares of gn_inverse. */
gamnum_status gn_normal_traces(gn_normal *normal, double *traces, double *squares);

/* As their namesakes in solver.h. */
gamnum_status gn_normal_solve_each(gn_normal *normal, gamnum_view right, gamnum_view solution);
gamnum_status gn_normal_penalty_hat(gn_normal *normal, const int64_t *places, gamnum_view hat);

/* solution = H^-1 E', for the root of some or all of the penalties. */
gamnum_status gn_normal_solve_root(gn_normal *normal, const gn_penalties *penalties,
                                   gamnum_view solution);

/* diag(X H^-1 X'). This alone is collective. */
gamnum_status gn_normal_row_variances(gn_normal *normal, double *variances);

/* An upper triangular p x p K with K K' = H^-1, whose dropped rows are zero. */
gamnum_status gn_normal_inverse_root(gn_normal *normal, gamnum_view root);

#endif
