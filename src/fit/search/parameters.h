/* What the search moves: each penalty's sp, and then each theta. A parameter v has the coordinate
 *
 *   log(v - lower),   or   log((v - lower) / (upper - v)),
 *
 * in which it is unbounded. A custom family's theta is its own coordinate. */
#ifndef GN_FIT_SEARCH_PARAMETERS_H
#define GN_FIT_SEARCH_PARAMETERS_H

#include "src/fit/pirls/fitter.h"

static inline int64_t gn_parameter_count(const gn_fitter *fitter) {
    return fitter->penalties->count + fitter->model->theta_count;
}

bool gn_is_free(const gn_fitter *fitter, int64_t parameter);

/* Among the parameters from `first` up to `end`. */
int64_t gn_count_free(const gn_fitter *fitter, int64_t first, int64_t end);

static inline bool gn_has_free_thetas(const gn_fitter *fitter) {
    return gn_count_free(fitter, fitter->penalties->count, gn_parameter_count(fitter)) > 0;
}

/* A value at or past a bound is taken to be a little inside it. */
double gn_coordinate_of(const gn_fitter *fitter, int64_t parameter, double value);
double gn_value_at(const gn_fitter *fitter, int64_t parameter, double coordinate);

/* Gives the fitter the leader's free parameters. A change of theta takes a pass over X, and may
 * leave `here` out of range. It is collective. */
gamnum_status gn_take_parameters(gn_fitter *fitter, const double *coordinates);

/* d log v / d coordinate at the fitter's v; 0 if that is fixed. */
double gn_log_slope(const gn_fitter *fitter, int64_t parameter);

/* From derivatives in the parameters' logs to those in their coordinates. The Hessian may have
 * further rows and columns, for variables that stay as they are. */
void gn_to_coordinates(const gn_fitter *fitter, double *gradient, gamnum_view hessian);

#endif
