/* A penalized GLM fit, from the call to its result. */
#ifndef GN_FIT_PIRLS_PIRLS_H
#define GN_FIT_PIRLS_PIRLS_H

#include "src/fit/pirls/fitter.h"

/* Takes a fitter that has started from the data to its last point, and fills the result's REML
 * fields. Without one, a fit keeps the penalties' sp. */
typedef gamnum_status (*gn_smoothing_fn)(gn_fitter *fitter);

/* A fit of a checked model; *fit is as gamnum_pirls leaves it, but for gn_shards_finish. */
gamnum_status gn_pirls(gamnum_design *design, const gamnum_model *model, gn_penalties *penalties,
                       gn_smoothing_fn smoothing, gamnum_fit **fit);

/* The whole of a public call, with its checks. */
gamnum_status gn_fit_call(gamnum_design *design, const gamnum_model *model,
                          gn_smoothing_fn smoothing, gamnum_fit **fit);

#endif
