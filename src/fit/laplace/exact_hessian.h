/* The terms of the score's Hessian that laplace.h leaves out (Wood 2011, JRSSB 73, 3-36, appendices
 * C and D; Wood, Pya and Saefken 2016, JASA 111, 1548-1563). A prime is a derivative in eta, and
 * (j) one in a parameter's log with beta held, which for a penalty is zero. With w the working
 * weights, s the scores, H^-1 = K K', h = diag(X K K' X'), z = X H^-1 (d log |H| / d beta),
 *
 *   eta(j) = X times its move,   A(j) = K'X' diag(w' eta(j) + w(j)) X K,   B(j) = K' S(j) K,
 *
 * and r(j) = h w'(j) - z w(j), entry (j, k) gains half of
 *
 *   the sum over rows of (h w'' - z w') eta(j) eta(k) + r(j) eta(k) + r(k) eta(j) + z s(j, k)
 *   - trace(A(j) A(k) + A(j) B(k) + B(j) A(k)).
 *
 * For each parameter that is not fixed, it takes a pass over X and keeps a triangle of order p. */
#ifndef GN_FIT_LAPLACE_EXACT_HESSIAN_H
#define GN_FIT_LAPLACE_EXACT_HESSIAN_H

#include "src/fit/laplace/laplace.h"

/* About what gn_complete_hessian costs; the same on every shard. */
double gn_exact_hessian_flops(const gn_fitter *fitter);

/* Adds them to the leading shard's `hessian`, whose first rows and columns are the parameters'. It
 * is collective, and must follow the score at `here`. Every shard must have the moves. */
gamnum_status gn_complete_hessian(const gn_laplace *laplace, gamnum_view hessian);

#endif
