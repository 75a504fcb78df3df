/* The terms of the REML score's Hessian that laplace.h leaves out (Wood 2011, JRSSB 73, 3-36,
 * appendices C and D). With w' and w'' the derivatives of the working weights in eta, H^-1 = K K',
 *
 *   eta(j) = X d beta / d log sp(j),   A(j) = K'X' diag(w' eta(j)) X K,   B(j) = K' S(j) K,
 *
 * and g the gradient of log |H| in beta, entry (j, k) gains half of
 *
 *   the sum over rows of (diag(X H^-1 X') w'' - (X H^-1 g) w') eta(j) eta(k)
 *   - trace(A(j) A(k) + A(j) B(k) + B(j) A(k)).
 *
 * For each penalty that is not fixed, it takes a pass over X and keeps a triangle of order p. */
#ifndef GN_FIT_LAPLACE_EXACT_HESSIAN_H
#define GN_FIT_LAPLACE_EXACT_HESSIAN_H

#include "src/fit/laplace/laplace.h"

/* About what gn_complete_hessian costs; the same on every shard. */
double gn_exact_hessian_flops(const gn_fitter *fitter);

/* Adds them to the leading shard's `hessian`, whose first rows and columns are the penalties'. It
 * is collective, and must follow the score at `here`. Every shard must have the moves. */
gamnum_status gn_complete_hessian(const gn_laplace *laplace, gamnum_view hessian);

#endif
