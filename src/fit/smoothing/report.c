#include "src/fit/smoothing/report.h"

/* The search's Hessian has the scale profiled out, which this undoes. */
gamnum_status gn_report_reml(gn_laplace *laplace, const gn_score *score) {
    gamnum_fit *fit = laplace->fitter->fit;
    const gn_scale_profile *profile = &laplace->profile;
    int64_t count = fit->penalty_count;
    int64_t order = count + 1;
    double *last = fit->reml_hessian + count * order;
    bool estimated = isfinite(profile->curvature);
    for (int64_t j = 0; j < count; j++) {
        last[j] =
            estimated && !laplace->fitter->model->penalties[j].fixed ? -score->penalty_term[j] : 0;
    }
    last[count] = estimated ? profile->curvature : 0;
    for (int64_t k = 0; k < count; k++) {
        for (int64_t j = 0; j < count; j++) {
            fit->reml_hessian[j + k * order] =
                score->hessian[j + k * count] + last[j] * last[k] / profile->curvature;
        }
        fit->reml_hessian[count + k * order] = last[k];
    }
    fit->reml = score->value;
    fit->reml_scale = 1 / profile->precision;
    return gn_shards_broadcast(laplace->fitter->design, 0, fit->reml_hessian, order * order);
}
