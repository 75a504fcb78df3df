/* Each function gives the worst error over a host batch in any layout, divided by its limit: a
 * result is right at 1 or below, and a NaN makes the error infinite. Norms are 1-norms, eps is
 * FLT_EPSILON or DBL_EPSILON, and n is the larger dimension. Only the lower triangle of a
 * symmetric input is read. */
#ifndef TESTS_SUPPORT_RESIDUALS_H
#define TESTS_SUPPORT_RESIDUALS_H

#include "base/view.h"

double epsilon_of(gamnum_type type);

/* |A - LL'| over 20 n eps |A|; infinite unless L is zero above a positive diagonal. */
double cholesky_error(gamnum_view a, gamnum_view l);

/* |b - Ax| over 20 n eps |A| |x|, column by column. For backsolve_error, A = LL'. */
double solve_error(gamnum_view a, gamnum_view b, gamnum_view x);
double backsolve_error(gamnum_view l, gamnum_view b, gamnum_view x);

/* |I - A inverse| over 20 n eps |A| |inverse|; infinite unless the inverse is symmetric. */
double inverse_error(gamnum_view a, gamnum_view inverse);

/* The distance from LAPACK's value in double, over 20 eps times the sum of 1 + |log pivot|. Divide
 * it by the condition number that A has once its diagonal is scaled. */
double logdet_error(gamnum_view a, gamnum_view logdet);

/* |Q'Q - I| over 100 n eps. */
double orthogonality_error(gamnum_view q);

/* The worse of |AV - VD| over 20 n eps |A| and V's orthogonality; infinite unless D ascends. */
double eigen_error(gamnum_view a, gamnum_view values, gamnum_view vectors);

/* The largest distance from LAPACK's eigenvalues in double, over 20 n eps |A|. */
double eigenvalue_error(gamnum_view a, gamnum_view values);

/* The worse of |A - QR| over 20 n eps |A| and Q's orthogonality, from the compact form. */
double qr_error(gamnum_view a, gamnum_view qr, gamnum_view tau);

/* |A'A - R'R| over 20 n eps |A'A|; infinite unless R is zero below the diagonal. */
double r_error(gamnum_view a, gamnum_view r);

#endif
