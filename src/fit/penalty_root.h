/* The root of one block of a penalty, by pivoted Cholesky (Higham 2002, section 10.3). */
#ifndef GN_FIT_PENALTY_ROOT_H
#define GN_FIT_PENALTY_ROOT_H

#include "base/view.h"

#include <float.h>

/* Against a unit diagonal, and for each row of the block: a smaller pivot may be rounding. */
#define GN_NULL_PIVOT (16 * DBL_EPSILON)

/* Sets *root to a packed matrix in `zeros`, with root root' = s and as many columns as s has rank.
 * Returns as the calls of cpu/blas/lapack.h do, with the row at fault if s is not semidefinite. */
int gn_penalty_root(gamnum_view s, double *zeros, gamnum_view *root);

/* The last pivot of such a root, against a unit diagonal. */
double gn_last_pivot(gamnum_view root);

#endif
