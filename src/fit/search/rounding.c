#include "src/fit/search/rounding.h"

double gn_residual_rounding(const gn_fitter *fitter, const double *data) {
    const gn_point *here = fitter->here;
    double squares = here->totals[GN_SUM_ROUNDING];
    for (int64_t j = 0; j < fitter->p; j++) {
        squares += data[j] * here->beta[j] * here->beta[j];
    }
    return DBL_EPSILON * sqrt(fmin(squares, DBL_MAX));
}

double gn_deviance_floor(const gn_fitter *fitter, double deviance, double rounding) {
    double least_normal = DBL_MIN * fitter->response.rows * fmax(fitter->response.mean_weight, 1);
    double least = fmax(rounding * rounding, least_normal);
    return deviance <= 4 * least ? 1e6 * least : least;
}

/* The rows' rounding errors are taken to be independent of their residuals. */
void gn_estimate_noise(const gn_fitter *fitter, double deviance, double precision, double rounding,
                       double growth, gn_score *score) {
    double misfit = precision * fabs(deviance);
    double all_rows = rounding * sqrt(precision);
    score->row_noise = all_rows / sqrt(fitter->response.rows);
    score->gradient_noise = 1e-10 + DBL_EPSILON * growth;
    score->noise = 1e-12 * misfit + 8 * score->row_noise * sqrt(misfit) + 4 * all_rows * all_rows +
                   precision * fitter->here->totals[GN_TOTAL_PENALTY_NOISE] +
                   10 * score->gradient_noise;
}
