/* The GCV or UBRE score of the working linear model. */
#ifndef GN_FIT_PREDICTION_WORKING_ERROR_H
#define GN_FIT_PREDICTION_WORKING_ERROR_H

#include "src/fit/search/scan.h"

/* Its criterion is a gn_prediction_error. */
extern const gn_working_model gn_working_error;

#endif
