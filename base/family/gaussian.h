/* The normal distribution, with variance scale / prior weight. */
#ifndef GN_BASE_FAMILY_GAUSSIAN_H
#define GN_BASE_FAMILY_GAUSSIAN_H

#include "base/family/power_link.h"

GN_FORMULA gn_unit gn_gaussian_unit(const gn_row_model *model, double y, double eta) {
    gn_unit unit = {0, y - eta, 1, 1, 0, false};
    double residual = y - eta;
    if (model->link != GAMNUM_LINK_IDENTITY) {
        gn_mean mean = gn_mean_at(model, eta);
        double slope = mean.mu * mean.log_slope;
        residual = y - mean.mu;
        unit.score = residual * slope;
        unit.fisher = slope * slope;
        unit.saturated = gn_mean_has_vanished(model, y, mean.mu);
        unit.newton = unit.fisher - unit.score * mean.log_slope * mean.bend;
        residual = model->link == GAMNUM_LINK_SQRT && eta <= 0 ? NAN : residual;
    }
    unit.pearson = residual * residual;
    unit.half_deviance = unit.pearson / 2;
    return unit;
}

GN_FORMULA gn_weight_derivatives gn_gaussian_weight_derivatives(const gn_row_model *model, double y,
                                                                double eta, gn_unit unit) {
    (void)y;
    gn_weight_derivatives constant = {0, 0, 0};
    return model->link == GAMNUM_LINK_IDENTITY
               ? constant
               : gn_power_weight_derivatives(gn_mean_at(model, eta), 0, 0, unit);
}

#endif
