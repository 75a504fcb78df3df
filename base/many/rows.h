/* What one row adds to each pass of pass.h. `xb` is the row of X times beta. A row of zero prior
 * weight adds nothing, whatever its y. */
#ifndef GN_BASE_MANY_ROWS_H
#define GN_BASE_MANY_ROWS_H

#include "base/family/family.h"
#include "base/many/pass.h"

GN_FORMULA void gn_add_moments(const gn_row_model *model, double y, double prior_weight,
                               double offset, double sums[GN_PASS_SUMS]) {
    bool used = prior_weight > 0;
    bool usable = isfinite(offset) &&
                  (used ? isfinite(y) && gn_range_holds(gn_range_at(model), y) : prior_weight == 0);
    double m = model->link == GAMNUM_LINK_LOG ? exp(offset) : 1;
    y = used ? y : 0;
    m = used ? m : 0;
    sums[GN_MOMENT_ROWS] += used ? 1 : 0;
    sums[GN_MOMENT_UNUSABLE] += usable ? 0 : 1;
    sums[GN_MOMENT_WEIGHT] += prior_weight;
    sums[GN_MOMENT_OFFSET] += prior_weight * offset;
    sums[GN_MOMENT_Y] += prior_weight * y;
    sums[GN_MOMENT_YY] += prior_weight * y * y;
    sums[GN_MOMENT_M] += prior_weight * m;
    sums[GN_MOMENT_MM] += prior_weight * m * m;
    sums[GN_MOMENT_YM] += prior_weight * y * m;
}

GN_FORMULA int gn_estimable_thetas(gamnum_family family) {
    return gn_family_of(family).estimates_thetas ? gn_family_of(family).theta_count : 0;
}

GN_FORMULA double gn_weighted(double prior_weight, double value) {
    return prior_weight > 0 ? prior_weight * value : 0;
}

/* The scores are that of gn_unit, and then its derivative in the log of each theta. This and the
 * next take what the family's formulas gave. */
GN_FORMULA gn_pass_row gn_fit_row_from(const gn_row_model *model, gn_unit unit,
                                       gn_theta_derivatives change, double y, double prior_weight,
                                       double offset, double xb, double sums[GN_PASS_SUMS]) {
    gn_pass_row row = {gn_weighted(prior_weight, gn_working_weight(model, unit)),
                       {gn_weighted(prior_weight, unit.score)}};
    int thetas = gn_estimable_thetas(model->family);
    sums[GN_FIT_DEVIANCE] += gn_weighted(prior_weight, 2 * unit.half_deviance);
    sums[GN_FIT_PEARSON] += gn_weighted(prior_weight, unit.pearson);
    sums[GN_FIT_ROUNDING] += gn_weighted(prior_weight, unit.fisher * (xb * xb + offset * offset));
    sums[GN_FIT_SATURATED] += prior_weight > 0 && unit.saturated ? 1 : 0;
    if (gn_family_of(model->family).has_scale) {
        sums[GN_FIT_SKEW] += prior_weight > 0 ? gn_skew_at(model, y, xb + offset) : 0;
    }
    GN_UNROLLED for (int t = 0; t < GN_MOST_THETAS; t++) {
        if (t < thetas) {
            row.scores[1 + t] = gn_weighted(prior_weight, change.score[t]);
            sums[GN_FIT_DEVIANCE_THETA + t] +=
                gn_weighted(prior_weight, 2 * change.half_deviance[t]);
        }
    }
    GN_UNROLLED for (int pair = 0; pair < GN_MOST_THETA_PAIRS; pair++) {
        if (pair < thetas * (thetas + 1) / 2) {
            sums[GN_FIT_DEVIANCE_PAIR + pair] +=
                gn_weighted(prior_weight, 2 * change.half_deviance_pair[pair]);
        }
    }
    return row;
}

/* `form` is x' form x. The score is that times the slope in eta of the model's weight. */
GN_FORMULA gn_pass_row gn_slope_row_from(const gn_row_model *model, gn_weight_derivatives slopes,
                                         gn_theta_derivatives change, double prior_weight,
                                         double form, double sums[GN_PASS_SUMS]) {
    double slope = model->weights == GN_FISHER ? slopes.fisher_first : slopes.first;
    gn_pass_row row = {0, {gn_weighted(prior_weight, form * slope)}};
    GN_UNROLLED for (int t = 0; t < GN_MOST_THETAS; t++) {
        if (t < gn_estimable_thetas(model->family)) {
            sums[t] += gn_weighted(prior_weight, form * change.newton[t]);
        }
    }
    return row;
}

/* ---- The same for any family ---- */

GN_FORMULA gn_theta_derivatives gn_change_if(bool with_thetas, const gn_row_model *model, double y,
                                             double eta, gn_unit unit) {
    return with_thetas ? gn_theta_derivatives_at(model, y, eta, unit) : gn_no_theta_derivatives();
}

GN_FORMULA gn_pass_row gn_fit_row(const gn_row_model *model, bool with_thetas, double y,
                                  double prior_weight, double offset, double xb,
                                  double sums[GN_PASS_SUMS]) {
    gn_unit unit = gn_family_unit(model, y, xb + offset);
    return gn_fit_row_from(model, unit, gn_change_if(with_thetas, model, y, xb + offset, unit), y,
                           prior_weight, offset, xb, sums);
}

GN_FORMULA gn_pass_row gn_slope_row(const gn_row_model *model, bool with_thetas, double y,
                                    double prior_weight, double offset, double xb, double form,
                                    double sums[GN_PASS_SUMS]) {
    double eta = xb + offset;
    gn_unit unit = gn_family_unit(model, y, eta);
    return gn_slope_row_from(model, gn_weight_derivatives_at(model, y, eta, unit),
                             gn_change_if(with_thetas, model, y, eta, unit), prior_weight, form,
                             sums);
}

#endif
