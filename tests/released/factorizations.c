#include "checks.h"

/* L L', where L has the rows (2, 0) and (1, 3). */
static const double definite[] = {4, 2, 2, 10};

static gamnum_view square(const double *data) { return gamnum_matrix(data, 2, 2); }

static void check_cholesky(gamnum_context *context) {
    gamnum_view a = square(definite);
    gamnum_view none = gamnum_none();
    gamnum_view b = gamnum_vector((double[]){8, 22}, 2);
    double l[4] = {0};
    double x[2] = {0};
    EXPECT_OK(gamnum_chol_solve(context, a, b, gamnum_vector(x, 2), square(l), none));
    EXPECT_VALUES(x, 1, 2);
    EXPECT_VALUES(l, 2, 1, 0, 3);
    EXPECT_OK(gamnum_chol_backsolve(context, square(l), b, b, none));
    EXPECT_VALUES(b.data, 1, 2);

    double inverse[4] = {0};
    double logdets[2] = {0};
    EXPECT_OK(gamnum_chol_inverse(context, a, square(inverse), gamnum_vector(logdets, 1), none));
    EXPECT_VALUES(inverse, 10 / 36., -2 / 36., -2 / 36., 4 / 36.);
    EXPECT_OK(gamnum_chol_logdet(context, a, gamnum_vector(logdets + 1, 1), none));
    EXPECT_VALUES(logdets, log(36), log(36));
}

/* The second item is the matrix of ones. */
static void check_batch(gamnum_context *context) {
    float items[] = {4, 1, 2, 1, 2, 1, 10, 1};
    float l[8] = {0};
    gamnum_outcome outcomes[2] = {{-1, -1}, {-1, -1}};
    EXPECT(gamnum_cholesky_lower(context, gamnum_interleaved(GAMNUM_F32, items, 2, 2, 2),
                                 gamnum_batch(GAMNUM_F32, l, 2, 2, 2),
                                 gamnum_outcomes(outcomes, 2)) == GAMNUM_NOT_POSITIVE_DEFINITE);
    EXPECT_WITHIN((double)l[1], 1, 1e-6);
    EXPECT_WITHIN((double)l[3], 3, 1e-6);
    EXPECT(isnan(l[4]));
    EXPECT(outcomes[0].status == GAMNUM_OK && outcomes[0].pivot == 0);
    EXPECT(outcomes[1].status == GAMNUM_NOT_POSITIVE_DEFINITE && outcomes[1].pivot == 2);
}

static void check_eigen(gamnum_context *context) {
    double values[2] = {0};
    double vectors[4] = {0};
    EXPECT_OK(gamnum_syevd(context, square((double[]){2, 1, 1, 2}), gamnum_vector(values, 2),
                           square(vectors), gamnum_none()));
    EXPECT_VALUES(values, 1, 3);
    EXPECT_NEAR(vectors[0] * vectors[1], -0.5);
    EXPECT_NEAR(vectors[2] * vectors[3], 0.5);
}

static void check_qr(gamnum_context *context) {
    gamnum_view a = gamnum_vector((double[]){3, 4}, 2);
    gamnum_view none = gamnum_none();
    double compact[2] = {0};
    double result[2] = {0};
    gamnum_view qr = gamnum_vector(compact, 2);
    gamnum_view tau = gamnum_vector((double[]){0}, 1);
    EXPECT_OK(gamnum_qr(context, a, qr, tau, none));
    EXPECT_VALUES(compact, -5, 0.5);
    EXPECT_VALUES(tau.data, 1.6);
    EXPECT_OK(gamnum_qr_apply(context, qr, tau, 1, a, gamnum_vector(result, 2), none));
    EXPECT_VALUES(result, -5, 0);
    EXPECT_OK(gamnum_qr_q(context, qr, tau, gamnum_vector(result, 2), none));
    EXPECT_VALUES(result, -0.6, -0.8);
    EXPECT_OK(gamnum_qr_r(context, a, gamnum_vector(result, 1), none));
    EXPECT_NEAR(fabs(result[0]), 5);
    EXPECT_OK(gamnum_least_squares(context, a, gamnum_vector((double[]){10, 5}, 2),
                                   gamnum_vector(result, 1), none));
    EXPECT_NEAR(result[0], 2);
}

void check_factorizations(gamnum_context *context) {
    check_cholesky(context);
    check_batch(context);
    check_eigen(context);
    check_qr(context);
}
