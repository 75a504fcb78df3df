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

/* The first search starts at a gaussian fit's answer, and the others at the last Dp / scale. */
gamnum_status gn_profile_scale(gn_scale_profile *profile, double deviance, bool roughly) {
    const gn_fitter *fitter = profile->fitter;
    const gamnum_model *model = fitter->model;
    double misfit = profile->deviance * profile->precision;
    profile->deviance = deviance;
    if (!gn_estimates_scale(model)) {
        profile->curvature = INFINITY;
        return evaluate(profile, model->scale > 0 ? 1 / model->scale : 1, 0);
    }
    if (!(misfit > 0 && isfinite(misfit + profile->value))) {
        misfit = fitter->response.rows / model->gamma - profile->unpenalized;
    }
    double precision = model->gamma * misfit / deviance;
    double factor = INFINITY;
    for (int round = 0; round < MOST_ROUNDS && fabs(factor - 1) > last_step; round++) {
        GN_CHECK(evaluate(profile, precision, roughly ? rough_reach : exact_reach));
        factor = newton_factor(profile);
        GN_CHECK(gn_shards_broadcast(fitter->design, 0, &factor, 1));
        precision *= factor;
    }
    return GAMNUM_OK;
}
