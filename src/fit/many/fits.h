/* The result of gamnum_pirls_many and gamnum_reml_many. */
#ifndef GN_FIT_MANY_FITS_H
#define GN_FIT_MANY_FITS_H

#include "base/view.h"

/* With no response set, or NULL. */
gamnum_fits *gn_fits_allocate(int64_t p, int64_t count);

/* Adds the arrays of gamnum_reml_many. False if there is no memory. */
bool gn_fits_add_smoothing(gamnum_fits *fits, const gamnum_model *model);

/* Sets a response's figures, but for beta and se, from a report of fast_fit.h. */
void gn_fits_take_report(gamnum_fits *fits, int64_t response, int64_t rank, const double *report);

/* Sets all but the covariances, from one response's outputs of the op reml_many. */
void gn_fits_take_chosen(gamnum_fits *fits, int64_t response, int64_t rank, const double *report,
                         double *coefficients, double *parameters);

/* Sets all that a single fit has, or NaN if that is NULL. It needs its roots for covariances. */
void gn_fits_take_fit(gamnum_fits *fits, int64_t response, const gamnum_fit *fit);

#endif
