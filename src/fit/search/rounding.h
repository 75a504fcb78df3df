/* What rounding does to a score at the fitter's `here`. `data` is diag(X'WX) at the start. */
#ifndef GN_FIT_SEARCH_ROUNDING_H
#define GN_FIT_SEARCH_ROUNDING_H

#include "src/fit/pirls/fitter.h"
#include "src/fit/search/search.h"

/* About the norm of the rounding in the weighted residuals, from each eta and from the products
 * that add up to it. */
double gn_residual_rounding(const gn_fitter *fitter, const double *data);

/* What to add to a deviance that sets the scale. The floor keeps the scale positive, and is too
 * small to matter unless the fit is perfect. There it drowns the residuals, so that the search does
 * not take their rounding for a signal. It must not change with sp, since the gradient knows
 * nothing of it. */
double gn_deviance_floor(const gn_fitter *fitter, double deviance, double rounding);

/* Sets the noises of a score whose slope in the deviance is precision / 2, and whose traces'
 * rounding is eps times `growth`. */
void gn_estimate_noise(const gn_fitter *fitter, double deviance, double precision, double rounding,
                       double growth, gn_score *score);

#endif
