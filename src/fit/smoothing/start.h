/* Where the search for smoothing parameters starts. */
#ifndef GN_FIT_SMOOTHING_START_H
#define GN_FIT_SMOOTHING_START_H

#include "src/fit/penalty.h"

/* Sets each penalty's log sp, from any sp that it was given and from `data`, the diagonal of X'WX.
 */
gamnum_status gn_choose_first_sp(gamnum_context *context, const gn_penalties *penalties,
                                 const double *data, double *log_sp);

#endif
