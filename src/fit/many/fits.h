/* The result of gamnum_pirls_many. */
#ifndef GN_FIT_MANY_FITS_H
#define GN_FIT_MANY_FITS_H

#include "include/gamnum.h"

/* With no response set, or NULL. */
gamnum_fits *gn_fits_allocate(int64_t p, int64_t count);

/* Sets a response's figures, but for beta and se, from a report of fast_fit.h. */
void gn_fits_take_report(gamnum_fits *fits, int64_t response, int64_t rank, const double *report);

/* Sets them all from a single fit, or to NaN if that is NULL. */
void gn_fits_take_fit(gamnum_fits *fits, int64_t response, const gamnum_fit *fit);

#endif
