/* The penalties' traces, for an arrow matrix. Nothing here is collective. */
#ifndef GN_FIT_ELIMINATION_TRACES_H
#define GN_FIT_ELIMINATION_TRACES_H

#include "src/fit/elimination/factor.h"

/* Sets the traces and squares of gn_sum_up_hat, and the lower triangle of `shared_hat`, which is
 * E H^-1 E' for the shared penalties' rows. `v` is from gn_shared_inverse. */
gamnum_status gn_arrow_traces(const gn_arrow_layout *layout, const gn_arrow_factor *factor,
                              gamnum_view v, gamnum_view shared_hat, double *traces,
                              double *squares);

/* Sets trace(M S(j)) for each penalty, with its sp. */
gamnum_status gn_traces_with_penalties(const gn_arrow_layout *layout, const gn_arrow_matrix *matrix,
                                       double *traces);

#endif
