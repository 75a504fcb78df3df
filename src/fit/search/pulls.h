/* With S(j) a penalty times its sp, beta moves by H^-1 times the pull -S(j) beta for each unit of
 * log sp(j). */
#ifndef GN_FIT_SEARCH_PULLS_H
#define GN_FIT_SEARCH_PULLS_H

#include "src/fit/pirls/fitter.h"

/* Sets E beta, E times the fit's untaken step, and a column of `pulls` for each penalty. beta
 * counts that step: beside a large intercept it can be far above the rounding in the other
 * coefficients. */
void gn_find_pulls(const gn_fitter *fitter, double *e_beta, double *e_step, gamnum_view pulls);

#endif
