#include "src/fit/search/parameters.h"

/* Of the bound, or of the range if there are two. */
static const double least_margin = 1e-3;

typedef struct bounds {
    double lower, upper;
    bool none;
} bounds;

static bounds bounds_of(const gn_fitter *fitter, int64_t parameter) {
    const gamnum_model *model = fitter->model;
    int64_t theta = parameter - fitter->penalties->count;
    if (theta < 0) {
        return (bounds){model->penalties[parameter].min_sp, INFINITY, false};
    }
    gamnum_theta given = gn_read_theta(model, (int)theta);
    return (bounds){given.lower, given.upper, model->custom != NULL};
}

static double present_value(const gn_fitter *fitter, int64_t parameter) {
    int64_t theta = parameter - fitter->penalties->count;
    return theta < 0 ? fitter->penalties->sp[parameter] : fitter->data.thetas[theta];
}

bool gn_is_free(const gn_fitter *fitter, int64_t parameter) {
    int64_t theta = parameter - fitter->penalties->count;
    return !(theta < 0 ? fitter->model->penalties[parameter].fixed
                       : gn_read_theta(fitter->model, (int)theta).fixed);
}

int64_t gn_count_free(const gn_fitter *fitter, int64_t first, int64_t end) {
    int64_t count = 0;
    for (int64_t j = first; j < end; j++) {
        count += gn_is_free(fitter, j);
    }
    return count;
}

double gn_coordinate_of(const gn_fitter *fitter, int64_t parameter, double value) {
    bounds range = bounds_of(fitter, parameter);
    if (range.none) {
        return value;
    }
    bool capped = isfinite(range.upper);
    double margin = least_margin * (capped ? range.upper - range.lower : range.lower);
    double above = value > range.lower ? value - range.lower : margin;
    double below = value < range.upper ? range.upper - value : margin;
    return log(capped ? above / below : above);
}

double gn_value_at(const gn_fitter *fitter, int64_t parameter, double coordinate) {
    bounds range = bounds_of(fitter, parameter);
    if (range.none) {
        return coordinate;
    }
    double above = isfinite(range.upper) ? (range.upper - range.lower) / (1 + exp(-coordinate))
                                         : exp(coordinate);
    return fmin(fmax(range.lower + above, DBL_MIN), DBL_MAX);
}

gamnum_status gn_take_parameters(gn_fitter *fitter, const double *coordinates) {
    int64_t count = fitter->penalties->count;
    double *sp = fitter->penalties->sp;
    double *thetas = fitter->data.thetas;
    double theta_moved = 0;
    for (int64_t j = 0; j < gn_parameter_count(fitter); j++) {
        double *value = j < count ? &sp[j] : &thetas[j - count];
        double next = gn_is_free(fitter, j) ? gn_value_at(fitter, j, coordinates[j]) : *value;
        theta_moved += j >= count && next != *value;
        *value = next;
    }
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, sp, count));
    GN_CHECK(gn_adopt_sp(fitter));
    if (!gn_has_free_thetas(fitter)) {
        return GAMNUM_OK;
    }
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, &theta_moved, 1));
    GN_CHECK(gn_shards_broadcast(fitter->design, 0, thetas, fitter->model->theta_count));
    return theta_moved > 0 ? gn_adopt_thetas(fitter) : GAMNUM_OK;
}

/* Of log v in the coordinate. */
static gn_log_derivatives log_derivatives(const gn_fitter *fitter, int64_t parameter) {
    bounds range = bounds_of(fitter, parameter);
    if (!gn_is_free(fitter, parameter) || range.none) {
        return (gn_log_derivatives){0, gn_is_free(fitter, parameter), 0};
    }
    double value = present_value(fitter, parameter);
    double fraction = (value - range.lower) / (range.upper - range.lower);
    double slope = value > range.lower ? (value - range.lower) / value * (1 - fraction) : 0;
    return (gn_log_derivatives){0, slope, slope * (1 - 2 * fraction - slope)};
}

double gn_log_slope(const gn_fitter *fitter, int64_t parameter) {
    return log_derivatives(fitter, parameter).first;
}

static void scale_entry(double *entry, double factor) {
    *entry = factor == 0 ? 0 : *entry * factor;
}

void gn_to_coordinates(const gn_fitter *fitter, double *gradient, gamnum_view hessian) {
    for (int64_t j = 0; j < gn_parameter_count(fitter); j++) {
        gn_log_derivatives change = log_derivatives(fitter, j);
        for (int64_t k = 0; k < hessian.rows; k++) {
            scale_entry(gn_at(hessian, j, k, 0), change.first);
            scale_entry(gn_at(hessian, k, j, 0), change.first);
        }
        *(double *)gn_at(hessian, j, j, 0) += change.second == 0 ? 0 : change.second * gradient[j];
        scale_entry(&gradient[j], change.first);
    }
}
