/* The REML or ML score of the working linear model. */
#ifndef GN_FIT_LAPLACE_WORKING_MODEL_H
#define GN_FIT_LAPLACE_WORKING_MODEL_H

#include "src/fit/search/scan.h"

/* Its criterion is a gn_laplace. */
extern const gn_working_model gn_laplace_working_model;

#endif
