/* H = X'WX + S is the penalized Hessian, V = H^-1, and m is the term's columns. */
#include "src/fit/inference/term_tests.h"

#include "base/elements.h"
#include "src/fit/inference/mixture.h"
#include "src/fit/vectors.h"

#include <float.h>
#include <math.h>

static const gn_test_result nothing_to_test = {0, 0, 1};

static gamnum_view own_block(gamnum_view square, const gamnum_test *test) {
    return gn_block(square, test->first, test->first, test->cols, test->cols);
}

static gamnum_view own_rows(gamnum_view matrix, const gamnum_test *test) {
    return gn_block(matrix, test->first, 0, test->cols, matrix.cols);
}

static gamnum_view cross_product(gn_scratch *scratch, gamnum_view a, gamnum_view b) {
    return gn_small_product(scratch, gamnum_transposed(a), b);
}

/* The squared length of the weighted linear predictor, beta' X'WX beta. */
static double predictor_size(const gn_tested_fit *fit) {
    int64_t p = fit->beta.rows;
    double size = 0;
    for (int64_t j = 0; j < p; j++) {
        size +=
            *gn_cell(fit->beta, j, 0) * gn_dot(p, gn_cell(fit->information, 0, j), fit->beta.data);
    }
    return size;
}

/* A term that is rounding is no evidence. In a perfect fit, as of a constant, the scale is rounding
 * too and their ratio could be anything, so the allowance is wider. */
static double over_scale(double form, const gn_tested_fit *fit) {
    double size = predictor_size(fit);
    bool is_perfect = fit->scale * fit->residual_df <= 1e-24 * size;
    return form <= (is_perfect ? 1e-16 : 1e-26) * size ? 0 : form / fit->scale;
}

static gn_test_result plain_test(const gn_tested_fit *fit, double statistic, double df) {
    const gn_mixture mixture = {.plain_df = fmax(df, 1)};
    return (gn_test_result){statistic, df, gn_mixture_tail(&mixture, statistic, fit->residual_df)};
}

/* As in mgcv, the residual degrees of freedom are rounded here. */
static double mixture_tail(const gn_tested_fit *fit, gn_mixture mixture, double statistic) {
    return gn_mixture_tail(&mixture, statistic, fmax(nearbyint(fit->residual_df), 1));
}

static gn_test_result wald_test(gn_scratch *scratch, const gn_tested_fit *fit,
                                const gamnum_test *test) {
    gamnum_view estimate = own_rows(fit->beta, test);
    gamnum_view covariance = own_block(fit->covariance, test);
    if (gn_present(test->contrast)) {
        estimate = gn_small_product(scratch, test->contrast, estimate);
        gamnum_view half = gn_small_product(scratch, test->contrast, covariance);
        covariance = gn_small_product(scratch, half, gamnum_transposed(test->contrast));
    }
    gamnum_view root = gn_small_inverse_root(scratch, covariance);
    double form = gn_small_squares(cross_product(scratch, root, estimate));
    return root.cols > 0 ? plain_test(fit, over_scale(form, fit), (double)root.cols)
                         : (gn_test_result){NAN, 0, NAN}; /* every column was dropped */
}

/* ---- A smooth with a null space: Wood (2013), Biometrika 100, 221-228 ---- */

/* The sum over m of the diagonal of 2 F - F F, where F = V X'WX. */
static double reference_rank(gn_scratch *scratch, const gn_tested_fit *fit,
                             const gamnum_test *test) {
    gamnum_view rows = gn_small_product(scratch, own_rows(fit->covariance, test), fit->information);
    gamnum_view columns = gn_small_product(scratch, fit->covariance,
                                           gamnum_transposed(own_rows(fit->information, test)));
    double rank = 0;
    for (int64_t i = 0; i < test->cols; i++) {
        rank += 2 * *gn_cell(rows, i, test->first + i);
        for (int64_t j = 0; j < rows.cols; j++) {
            rank -= *gn_cell(rows, i, j) * *gn_cell(columns, j, i);
        }
    }
    return rank;
}

/* The smooth's weighted values along their principal axes, over their unscaled standard errors.
 * With K K' the block of X'WX and L L' that of V, the axes are the right singular vectors of L'K.
 * Their signs follow the first column of X, as gam()'s do. */
static gamnum_view standardized_axes(gn_scratch *scratch, const gn_tested_fit *fit,
                                     const gamnum_test *test) {
    gamnum_view weighted = gn_small_root(scratch, own_block(fit->information, test));
    gamnum_view spread = gn_small_root(scratch, own_block(fit->covariance, test));
    int64_t rank = spread.cols;
    gamnum_view left = gn_small_zeros(scratch, test->cols, rank + 2);
    gn_copy(spread, gn_block(left, 0, 0, test->cols, rank), GN_ALL);
    gn_copy(own_rows(fit->beta, test), gn_block(left, 0, rank, test->cols, 1), GN_ALL);
    *gn_cell(left, 0, rank + 1) = 1;
    gamnum_view axes = cross_product(scratch, left, weighted);
    double *variances = gn_small_orthogonalize(scratch, axes, rank);
    gamnum_view z = gn_small_zeros(scratch, axes.cols, 1);
    for (z.rows = 0; z.rows < axes.cols; z.rows++) {
        int64_t j = z.rows;
        if (!(variances[j] > variances[0] * pow(DBL_EPSILON, 0.9))) {
            break;
        }
        double sign = *gn_cell(axes, rank + 1, j) < 0 ? -1 : 1;
        *gn_cell(z, j, 0) = sign * *gn_cell(axes, rank, j) / sqrt(variances[j]);
    }
    return z;
}

/* At rank k + f, axes k and k + 1 enter through the matrix with rows (1, c) and (c, f), where
 * c^2 = f (1 - f) / 2. The p-value is the mean of those for both signs of c. */
static gn_test_result smooth_test(gn_scratch *scratch, const gn_tested_fit *fit,
                                  const gamnum_test *test) {
    gamnum_view axes = standardized_axes(scratch, fit, test);
    double rank = fmin(reference_rank(scratch, fit, test), (double)axes.rows);
    if (axes.rows == 0) {
        return nothing_to_test;
    }
    const double *z = axes.data;
    int64_t whole = (int64_t)fmax(floor(rank), 1);
    double fraction = rank - (double)whole;
    double form = gn_small_squares(gamnum_vector(z, whole));
    if (!(fraction > 0)) {
        return plain_test(fit, over_scale(form, fit), rank);
    }
    form += fraction * z[whole] * z[whole];
    double coupling = sqrt(2 * fraction * (1 - fraction)) * z[whole - 1] * z[whole];
    double larger = (1 + fraction + sqrt(1 - fraction * fraction)) / 2;
    const double weights[] = {larger, fraction * (1 + fraction) / (2 * larger)};
    const gn_mixture mixture = {(double)(whole - 1), weights, 2};
    double statistic = over_scale(form + coupling, fit);
    double both = mixture_tail(fit, mixture, statistic) +
                  mixture_tail(fit, mixture, over_scale(form - coupling, fit));
    return (gn_test_result){statistic, rank, both / 2};
}

/* ---- A wholly penalized term: Wood (2013), Biometrika 100, 1005-1010 ----
 *
 * The other random effects r stay random, with covariance S_r^-1, and the rest f is fixed. If the
 * term is zero, its estimate b has the unscaled covariance N, the block m of V (X'WX + S_r) V. So
 * b' M b is a mixture whose weights are the eigenvalues of M N. M^-1 is the block m of
 * (H_ff + H_fr S_r^-1 H_rf)^-1, which is that of V if there is no r. */

static bool stays_random(const gn_tested_fit *fit, const gamnum_test *test, int64_t column) {
    return fit->random[column] && (column < test->first || column >= test->first + test->cols);
}

static gamnum_view random_penalty(gn_scratch *scratch, const gn_tested_fit *fit,
                                  const gamnum_test *test) {
    int64_t p = fit->beta.rows;
    gamnum_view penalty = gn_small_zeros(scratch, p, p);
    for (int64_t j = 0; j < p; j++) {
        for (int64_t i = 0; stays_random(fit, test, j) && i < p; i++) {
            *gn_cell(penalty, i, j) = stays_random(fit, test, i) ? *gn_cell(fit->penalty, i, j) : 0;
        }
    }
    return penalty;
}

static gamnum_view marginal_covariance(gn_scratch *scratch, const gn_tested_fit *fit,
                                       const gamnum_test *test, gamnum_view penalty) {
    gamnum_view spread = gn_small_inverse_root(scratch, penalty);
    if (spread.cols == 0) {
        return own_block(fit->covariance, test);
    }
    spread = gn_small_product(scratch, fit->information, spread);
    gamnum_view widened = gn_small_product(scratch, spread, gamnum_transposed(spread));
    for (int64_t j = 0; j < widened.cols; j++) {
        bool is_fixed = !stays_random(fit, test, j) && *gn_cell(fit->covariance, j, j) > 0;
        for (int64_t i = 0; i < widened.rows; i++) {
            *gn_cell(widened, i, j) +=
                *gn_cell(fit->information, i, j) + *gn_cell(fit->penalty, i, j);
        }
        *gn_cell(widened, j, j) *= is_fixed; /* a root leaves out what has no diagonal entry */
    }
    gamnum_view root = own_rows(gn_small_inverse_root(scratch, widened), test);
    return gn_small_product(scratch, root, gamnum_transposed(root));
}

static gn_test_result penalized_test(gn_scratch *scratch, const gn_tested_fit *fit,
                                     const gamnum_test *test) {
    gamnum_view middle = random_penalty(scratch, fit, test);
    gamnum_view root =
        gn_small_inverse_root(scratch, marginal_covariance(scratch, fit, test, middle));
    double form = gn_small_squares(cross_product(scratch, root, own_rows(fit->beta, test)));
    for (int64_t i = 0; i < middle.rows * middle.cols; i++) {
        ((double *)middle.data)[i] += ((const double *)fit->information.data)[i];
    }
    gamnum_view spread =
        cross_product(scratch, gn_small_root(scratch, middle),
                      cross_product(scratch, own_rows(fit->covariance, test), root));
    gn_mixture mixture = {.weights = gn_small_orthogonalize(scratch, spread, spread.rows)};
    while (mixture.count < spread.cols &&
           mixture.weights[mixture.count] > mixture.weights[0] * pow(DBL_EPSILON, 0.8)) {
        mixture.count++;
    }
    double statistic = over_scale(form, fit);
    return mixture.count > 0 ? (gn_test_result){statistic, (double)mixture.count,
                                                mixture_tail(fit, mixture, statistic)}
                             : nothing_to_test;
}

gn_test_result gn_test_term(gn_scratch scratch, const gn_tested_fit *fit, const gamnum_test *test) {
    switch (test->kind) {
    case GAMNUM_TEST_WALD: return wald_test(&scratch, fit, test);
    case GAMNUM_TEST_SMOOTH: return smooth_test(&scratch, fit, test);
    default: return penalized_test(&scratch, fit, test);
    }
}
