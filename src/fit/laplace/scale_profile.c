#include "src/fit/laplace/scale_profile.h"

/* In log precision: how far Taylor's series may go, and the longest and the last step. */
static const double rough_reach = 0.01;
static const double exact_reach = 1e-6;
static const double longest_step = 3;
static const double last_step = 1e-10;
enum { MOST_ROUNDS = 50 };

gamnum_status gn_scale_profile_open(gn_scale_profile *profile, const gn_fitter *fitter,
                                    double unpenalized, bool restricted) {
    const gamnum_model *model = fitter->model;
    *profile = (gn_scale_profile){.fitter = fitter, .unpenalized = restricted ? unpenalized : 0};
    double rows = fitter->response.rows / (restricted ? model->gamma : 1);
    if (gn_estimates_scale(model) && rows <= unpenalized) {
        return gn_fail(fitter->design->context, GAMNUM_INVALID_ARGUMENT,
                       "reml: %.6g rows%s cannot estimate the scale beside %.0f unpenalized "
                       "coefficients",
                       rows, rows == fitter->response.rows ? "" : ", once divided by gamma,",
                       unpenalized);
    }
    return gn_saturated_total_open(&profile->saturated, &fitter->data);
}

void gn_scale_profile_close(gn_scale_profile *profile) {
    gn_saturated_total_close(&profile->saturated);
}

static int64_t precision_index(const gn_scale_profile *profile) {
    return profile->saturated.order - 1;
}

double gn_saturated_curvature(const gn_scale_profile *profile, int64_t j, int64_t k) {
    const gn_saturated_total *total = &profile->saturated;
    return total->hessian[j + k * total->order] / profile->fitter->model->gamma;
}

double gn_saturated_slope(const gn_scale_profile *profile, int64_t j) {
    return profile->saturated.gradient[j] / profile->fitter->model->gamma +
           profile->gap * gn_saturated_curvature(profile, j, precision_index(profile));
}

/* Sets all but the curvature. */
static gamnum_status evaluate(gn_scale_profile *profile, double precision, double reach) {
    const gn_fitter *fitter = profile->fitter;
    gn_saturated_total *total = &profile->saturated;
    double gamma = fitter->model->gamma;
    GN_CHECK(gn_sum_saturated_near(total, &fitter->here->rows, precision, reach));
    int64_t last = precision_index(profile);
    double gap = profile->gap = log(precision / total->precision);
    double saturated = *total->value / gamma + gap * gn_saturated_slope(profile, last) -
                       gap * gap * gn_saturated_curvature(profile, last, last) / 2;
    profile->precision = precision / gamma;
    profile->value = profile->deviance * profile->precision / 2 - saturated +
                     profile->unpenalized / 2 * log(precision * gamma / (2 * GN_PI));
    return GAMNUM_OK;
}

/* Newton's method: in the precision where that must rise, and in the scale where it must fall, so
 * that both stay positive. Where ls is not concave, its curvature is left out. */
static double newton_factor(gn_scale_profile *profile) {
    int64_t last = precision_index(profile);
    double misfit = profile->deviance * profile->precision / 2;
    double slope = misfit - gn_saturated_slope(profile, last) + profile->unpenalized / 2;
    double curvature = misfit - gn_saturated_curvature(profile, last, last);
    profile->curvature = curvature > 0 ? curvature : misfit;
    double factor = fmin(1 + fabs(slope / profile->curvature), exp(longest_step));
    return slope < 0 ? factor : 1 / factor;
}

/* Newton's steps, each halved in log precision while it raises the value. */
static gamnum_status descend(gn_scale_profile *profile, double precision, double reach) {
    const gn_fitter *fitter = profile->fitter;
    double least = INFINITY;
    double factor = INFINITY;
    for (int round = 0; round < MOST_ROUNDS && fabs(factor - 1) > last_step; round++) {
        GN_CHECK(evaluate(profile, precision, reach));
        bool overshot = profile->value > least && fabs(log(factor)) > rough_reach;
        double steps[] = {overshot ? sqrt(factor) : newton_factor(profile), overshot};
        GN_CHECK(gn_shards_broadcast(fitter->design, 0, steps, 2));
        factor = steps[0];
        precision *= steps[1] != 0 ? 1 / factor : factor;
        least = steps[1] != 0 ? least : profile->value;
    }
    return GAMNUM_OK;
}

/* A trial that went too far may leave the search on a lesser peak, where later ones would stay. So
 * from a sharp peak, the precision with the least value so far is tried as a start too. */
static gamnum_status try_best_peak(gn_scale_profile *profile, double reach) {
    gamnum_design *design = profile->fitter->design;
    double found = profile->precision * profile->fitter->model->gamma;
    double value = profile->value;
    double doubtful = profile->curvature > profile->deviance * profile->precision &&
                      profile->best_precision > 0 &&
                      fabs(log(found / profile->best_precision)) > rough_reach;
    GN_CHECK(gn_shards_broadcast(design, 0, &doubtful, 1));
    if (doubtful != 0) {
        GN_CHECK(descend(profile, profile->best_precision, reach));
        double worse = !(profile->value <= value);
        GN_CHECK(gn_shards_broadcast(design, 0, &worse, 1));
        GN_CHECK(worse != 0 ? descend(profile, found, reach) : GAMNUM_OK);
    }
    if (profile->best_precision == 0 || profile->value < profile->best_value) {
        profile->best_precision = profile->precision * profile->fitter->model->gamma;
        profile->best_value = profile->value;
    }
    return GAMNUM_OK;
}

/* The first search starts at a gaussian fit's answer. The others follow the last minimum, whose log
 * precision falls with log Dp at the rate `pull`: 1 for a gaussian fit, and near 0 on a sharp peak
 * of the saturated likelihood, as Tweedie's has near a power of 1. */
gamnum_status gn_profile_scale(gn_scale_profile *profile, double deviance, bool roughly) {
    const gn_fitter *fitter = profile->fitter;
    const gamnum_model *model = fitter->model;
    double misfit = profile->deviance * profile->precision;
    double pull = fmin(misfit / 2 / profile->curvature, 1);
    double precision = model->gamma * profile->precision * pow(profile->deviance / deviance, pull);
    profile->deviance = deviance;
    if (!gn_estimates_scale(model)) {
        profile->curvature = INFINITY;
        return evaluate(profile, model->scale > 0 ? 1 / model->scale : 1, 0);
    }
    if (!(misfit > 0 && isfinite(misfit + profile->value))) {
        precision = (fitter->response.rows - model->gamma * profile->unpenalized) / deviance;
    }
    double reach = roughly ? rough_reach : exact_reach;
    GN_CHECK(descend(profile, precision, reach));
    return model->family == GAMNUM_FAMILY_TWEEDIE ? try_best_peak(profile, reach) : GAMNUM_OK;
}
