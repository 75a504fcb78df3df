/* Coefficients in which every penalty is diagonal. A huge sp then costs the normal equations no
 * digits, and log |S|+ is a sum of logs. Any two penalties have such coefficients, and so do those
 * of a tensor product, also with a penalty on their null space. */
#ifndef GN_FIT_MANY_BASIS_H
#define GN_FIT_MANY_BASIS_H

#include "base/many/batch.h"
#include "src/fit/penalty.h"

typedef struct gn_basis {
    bool exists;
    int64_t penalized;
    double hessian_shift; /* log |H| in the kept columns, less that in the new coefficients */
    double dropped_shift; /* log |S|+ in the kept columns, less that in all */
} gn_basis;

/* Fills the zeroed diagonals, basis and coordinates of `numbers`, for the columns that `fit` kept.
 * Penalties whose sp is zero are left out. `gram` has the lower triangle of the fit's X'WX. */
gamnum_status gn_find_basis(gamnum_context *context, const gn_penalties *penalties,
                            gamnum_view gram, const gamnum_fit *fit, gn_batch_numbers numbers,
                            gn_basis *basis);

#endif
