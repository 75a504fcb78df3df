/* GCV and UBRE, as the search calls them. */
#ifndef GN_FIT_PREDICTION_PREDICTION_CRITERION_H
#define GN_FIT_PREDICTION_PREDICTION_CRITERION_H

#include "src/fit/search/criterion.h"

extern const gn_criterion gn_prediction_criterion;

#endif
