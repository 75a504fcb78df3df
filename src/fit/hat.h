/* Reading the penalties' hat matrix E H^-1 E', from its lower triangle. */
#ifndef GN_FIT_HAT_H
#define GN_FIT_HAT_H

#include "src/fit/penalty.h"

/* With A(j, k) its block for two penalties, sets each trace A(j, j) and each sum of squares of
 * A(j, k), both ways round. */
void gn_sum_up_hat(const gn_penalties *penalties, gamnum_view hat, double *traces, double *squares);

/* Copies row and column i to places[i], which rise, or nowhere if that is negative. */
void gn_place_hat(gamnum_view hat, const int64_t *places, gamnum_view placed);

#endif
