#include "src/fit/smoothing/likelihood.h"

#include "src/fit/model.h"

double gn_total_saturated(const gamnum_model *model) {
    double total = 0;
    for (int64_t i = 0; i < model->y.rows; i++) {
        double prior_weight = gn_prior_weight(model, i);
        total += prior_weight > 0 ? gn_saturated(model->family, gn_element(model->y, i, 0),
                                                 prior_weight, model->theta)
                                  : 0;
    }
    return total;
}

/* Rows of equal weight in a run share one evaluation. */
void gn_total_saturated_by_scale(const gamnum_model *model, double precision,
                                 double terms[GN_SCALE_TERMS]) {
    terms[GN_SCALE_VALUE] = terms[GN_SCALE_SLOPE] = terms[GN_SCALE_CURVATURE] = 0;
    for (int64_t i = 0, end = 0; i < model->y.rows; i = end) {
        double prior_weight = gn_prior_weight(model, i);
        while (end < model->y.rows && gn_prior_weight(model, end) == prior_weight) {
            end++;
        }
        if (prior_weight > 0) {
            gn_log_derivatives f = gn_saturated_by_scale(model->family, prior_weight * precision);
            terms[GN_SCALE_VALUE] += (double)(end - i) * f.value;
            terms[GN_SCALE_SLOPE] += (double)(end - i) * f.first;
            terms[GN_SCALE_CURVATURE] += (double)(end - i) * f.second;
        }
    }
}
