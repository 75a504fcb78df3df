/* A search of the working model's whole range, for the basin that Newton's method should be in.
 * Nothing here is collective. */
#ifndef GN_FIT_LAPLACE_SCAN_H
#define GN_FIT_LAPLACE_SCAN_H

#include "src/fit/laplace/laplace.h"

/* Scans from the fit that was scored last. Sets *gain to the greatest fall in the score that the
 * working model expects and, unless that is 0, `step` to the change in each log sp that gives it.
 * A penalty that is too large to scan keeps the step that it had. */
gamnum_status gn_scan(const gn_laplace *laplace, double *step, double *gain);

#endif
