/* REML and ML, as the search sees them. */
#ifndef GN_FIT_LAPLACE_LAPLACE_CRITERION_H
#define GN_FIT_LAPLACE_LAPLACE_CRITERION_H

#include "src/fit/search/criterion.h"

extern const gn_criterion gn_laplace_criterion;

#endif
