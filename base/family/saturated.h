/* The saturated model's log likelihood. A row's log likelihood is this less
 * prior weight x precision x half deviance, where the precision is 1 / scale. */
#ifndef GN_BASE_FAMILY_SATURATED_H
#define GN_BASE_FAMILY_SATURATED_H

#include "base/family/family.h"

/* The variables are the log of each theta, and then that of the precision. */
enum { GN_LOG_PRECISION = GN_MOST_THETAS, GN_SATURATED_VARIABLES };

typedef struct gn_saturated {
    double value;
    double gradient[GN_SATURATED_VARIABLES];
    double hessian[GN_SATURATED_VARIABLES][GN_SATURATED_VARIABLES]; /* both triangles */
} gn_saturated;

/* sum += times x term */
GN_FORMULA void gn_saturated_add(gn_saturated *sum, double times, const gn_saturated *term) {
    sum->value += times * term->value;
    GN_UNROLLED for (int j = 0; j < GN_SATURATED_VARIABLES; j++) {
        sum->gradient[j] += times * term->gradient[j];
        GN_UNROLLED for (int k = 0; k < GN_SATURATED_VARIABLES; k++) {
            sum->hessian[j][k] += times * term->hessian[j][k];
        }
    }
}

/* The same for a term in one variable. */
GN_FORMULA void gn_saturated_add_in(gn_saturated *sum, int variable, double times,
                                    gn_log_derivatives term) {
    sum->value += times * term.value;
    sum->gradient[variable] += times * term.first;
    sum->hessian[variable][variable] += times * term.second;
}

/* Where the family's weighting is GN_PRECISION, the part of a row's that depends on the scale, at
 * prior weight / scale; otherwise zeros. The quasi families have the extended quasi-likelihood
 * (Nelder and Pregibon 1987, Biometrika 74, 221-232), less its constant 2 pi V(y) as in mgcv. */
GN_FORMULA gn_log_derivatives gn_saturated_by_scale(gamnum_family family, double precision) {
    gn_log_derivatives terms = {0, 0, 0};
    if (family == GAMNUM_FAMILY_GAMMA) {
        return gn_stirling(precision);
    }
    if (gn_family_of(family).weighting == GN_PRECISION) {
        bool normal = family == GAMNUM_FAMILY_GAUSSIAN || family == GAMNUM_FAMILY_INVERSE_GAUSSIAN;
        terms.value = log(normal ? precision / (2 * GN_PI) : precision) / 2;
        terms.first = 0.5;
    }
    return terms;
}

/* Tweedie's is a series, which only gn_sum_saturated has. */
GN_FORMULA bool gn_saturated_is_closed(gamnum_family family) {
    return family != GAMNUM_FAMILY_TWEEDIE;
}

/* The rest of a row's, in the first theta; NaN where that has no closed form. */
GN_FORMULA gn_log_derivatives gn_saturated_by_row(const gn_row_model *model, double y,
                                                  double prior_weight) {
    gn_log_derivatives terms = {0, 0, 0};
    double w = prior_weight;
    switch (model->family) {
    case GAMNUM_FAMILY_GAUSSIAN:
    case GAMNUM_FAMILY_QUASIPOISSON:
    case GAMNUM_FAMILY_QUASIBINOMIAL:
    case GAMNUM_FAMILY_QUASI: break;
    case GAMNUM_FAMILY_GAMMA: terms.value = -log(y); break;
    case GAMNUM_FAMILY_INVERSE_GAUSSIAN: terms.value = -1.5 * log(y); break;
    case GAMNUM_FAMILY_BINOMIAL:
        if (y > 0 && y < 1) {
            terms.value =
                gn_poisson_peak(w * y) + gn_poisson_peak(w * (1 - y)) - gn_poisson_peak(w);
        }
        break;
    case GAMNUM_FAMILY_POISSON: terms.value = gn_poisson_peak(y); break;
    case GAMNUM_FAMILY_NEGBIN:
        terms = gn_negbin_peak(y, model->theta[0]);
        terms.value += gn_poisson_peak(y);
        break;
    case GAMNUM_FAMILY_BETA:
        terms = gn_beta_bound(model->theta[0]);
        terms.value -= log(4 * y * (1 - y));
        break;
    case GAMNUM_FAMILY_SCALED_T: terms = gn_t_peak(model->theta[0]); break;
    case GAMNUM_FAMILY_TWEEDIE: terms.value = NAN; break;
    }
    return terms;
}

/* Of one row of positive weight, in a family with a closed form. */
GN_FORMULA gn_saturated gn_saturated_at(const gn_row_model *model, double y, double prior_weight,
                                        double precision) {
    gn_saturated row = {0, {0}, {{0}}};
    double repeats = gn_family_of(model->family).weighting == GN_REPEATS ? prior_weight : 1;
    gn_saturated_add_in(&row, 0, repeats, gn_saturated_by_row(model, y, prior_weight));
    gn_saturated_add_in(&row, GN_LOG_PRECISION, 1,
                        gn_saturated_by_scale(model->family, prior_weight * precision));
    if (model->family == GAMNUM_FAMILY_SCALED_T) {
        gn_log_derivatives of_sigma = {-log(model->theta[1]), -1, 0};
        gn_saturated_add_in(&row, 1, repeats, of_sigma);
    }
    return row;
}

/* ---- On the host ---- */

/* Adds that of the rows from `first` to before `end`. `weights` is optional, and a family with no
 * scale ignores the precision. Where the family's weighting is GN_PRECISION, a precision of 0
 * leaves out each row's gn_saturated_by_scale. */
void gn_sum_saturated(const gn_row_model *model, gamnum_view y, gamnum_view weights, int64_t first,
                      int64_t end, double precision, gn_saturated *sum);

/* The least half deviance that any eta gives a row. It is 0 but for beta, whose formulas measure
 * from a bound. A deviance that is reported leaves it out. */
double gn_least_half_deviance(const gn_row_model *model, double y);

/* The same for the deviance of all rows. */
double gn_deviance_excess(int threads, const gn_row_model *model, gamnum_view y,
                          gamnum_view weights);

#endif
