/* What a fit reports. It all comes from the model as stated, at Fisher's weights. */
#ifndef GN_FIT_PIRLS_RESULT_H
#define GN_FIT_PIRLS_RESULT_H

#include "src/fit/pirls/fitter.h"

/* A result with nothing in it yet, or NULL. */
gamnum_fit *gn_fit_allocate(const gn_fitter *fitter);

/* Fills the result from `here`. It is collective. */
gamnum_status gn_conclude(gn_fitter *fitter);

#endif
