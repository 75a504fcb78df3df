/* The REML fields of a fit. */
#ifndef GN_FIT_LAPLACE_REPORT_H
#define GN_FIT_LAPLACE_REPORT_H

#include "src/fit/laplace/laplace.h"

/* `score` must be the last one taken, at the fitter's `here`. The call is collective. */
gamnum_status gn_report_reml(gn_laplace *laplace, const gn_score *score);

#endif
