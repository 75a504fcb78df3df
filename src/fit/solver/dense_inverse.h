/* H^-1 as a p x p matrix or root on the host, for the methods that make one. */
#ifndef GN_FIT_SOLVER_DENSE_INVERSE_H
#define GN_FIT_SOLVER_DENSE_INVERSE_H

#include "src/fit/solver/method.h"

/* Takes the memory for the matrices of the solver's `inverse`, once. */
gamnum_status gn_need_dense_inverse(gn_solver *solver);

/* Functions of gn_method. */
gamnum_status gn_dense_solve(gn_solver *solver, gamnum_view right, gamnum_view solution);
gamnum_status gn_dense_row_variances(gn_solver *solver, double *variances);
gamnum_status gn_dense_penalty_hat(gn_solver *solver, const int64_t *places, gamnum_view hat);

#endif
