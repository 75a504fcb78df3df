/* gamnum_test_many on fits that are made by hand, whose tests have closed forms. The R package's
 * tests compare it with mgcv. */
#include "base/elements.h"
#include "src/fit/inference/mixture.h"
#include "tests/fit/problem.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define require_close(actual, expected) require_near((actual) / (expected), 1, 1e-5)

/* The sum over k < df / 2 of Poisson's chances, or of the negative binomial's. */
static double even_tail(double df, double statistic, double residual_df) {
    double share = statistic / (statistic + residual_df);
    double log_term =
        isinf(residual_df) ? -statistic / 2 : -residual_df / 2 * log1p(statistic / residual_df);
    double sum = 0;
    for (int k = 0; k < df / 2; k++) {
        sum += exp(log_term);
        log_term +=
            log((isinf(residual_df) ? statistic / 2 : (residual_df / 2 + k) * share) / (k + 1));
    }
    return sum;
}

static const double residual_dfs[] = {INFINITY, 0.7, 1, 2.5, 6, 20, 150, 5000, 1e6};
enum { RESIDUAL_DFS = sizeof residual_dfs / sizeof *residual_dfs };

START_TEST(tails_keep_their_digits) {
    static const double dfs[] = {2, 4, 10, 40, 1000};
    for (size_t k = 0; k < sizeof dfs / sizeof *dfs; k++) {
        for (int power = -60; power < 40; power++) {
            double statistic = dfs[k] * exp(power * abs(power) / 200.0);
            double expected = even_tail(dfs[k], statistic, residual_dfs[_i]);
            double found =
                gn_mixture_tail(&(gn_mixture){.plain_df = dfs[k]}, statistic, residual_dfs[_i]);
            require(fabs(found - expected) <= 1e-5 * expected + 1e-300,
                    "%g on %g df has %.9g, not %.9g", statistic, dfs[k], found, expected);
        }
    }
}
END_TEST

/* Two variables of one weight make an exponential one. */
START_TEST(unequal_weights_have_their_tails) {
    for (int power = -12; power < 14; power++) {
        double statistic = pow(1.6, power);
        for (int digits = 0; digits < 9; digits++) {
            double small = 0.7 * pow(10, -digits);
            const gn_mixture mixture = {2, (double[]){small, small}, 2};
            double expected = even_tail(2, statistic, residual_dfs[_i]) -
                              small * even_tail(2, statistic / small, residual_dfs[_i]);
            require_close(gn_mixture_tail(&mixture, statistic, residual_dfs[_i]),
                          expected / (1 - small));
        }
        const gn_mixture one = {0, (double[]){3}, 1};
        require_close(gn_mixture_tail(&one, statistic, INFINITY), erfc(sqrt(statistic / 6)));
        require_close(gn_mixture_tail(&one, statistic, 1), atan(sqrt(3 / statistic)) / atan(1) / 2);
    }
    const gn_mixture plain = {.plain_df = 3};
    require(gn_mixture_tail(&plain, 0, residual_dfs[_i]) == 1 &&
                gn_mixture_tail(&plain, INFINITY, residual_dfs[_i]) < 1e-30 &&
                isnan(gn_mixture_tail(&plain, NAN, residual_dfs[_i])),
            "an extreme statistic is wrong");
}
END_TEST

enum { P = 4, COUNT = 40 };

/* X'WX is 3 I and the ridge's sp is 1, so H^-1 is I / 4. Response r has beta = (1, 2, 0, r / 8). */
static gamnum_fits ridge_fits(void) {
    gamnum_fits fits = {.p = P, .count = COUNT};
    fits.beta = scratch_matrix(P, COUNT).data;
    fits.covariance = scratch_batch(GAMNUM_F64, P, P, COUNT).data;
    fits.information = scratch_batch(GAMNUM_F64, P, P, COUNT).data;
    fits.sp = fits.edf = fits.fletcher_scale = scratch_matrix(COUNT, 1).data;
    fits.rows_in_use = scratch_matrix(COUNT, 1).data;
    fits.saturated = scratch_matrix(COUNT, 1).data;
    for (int64_t r = 0; r < COUNT; r++) {
        memcpy(fits.beta + r * P, (double[P]){1, 2, 0, (double)r / 8}, sizeof(double[P]));
        for (int64_t j = 0; j < P; j++) {
            fits.covariance[r * P * P + j * (P + 1)] = 0.25;
            fits.information[r * P * P + j * (P + 1)] = 3;
        }
        fits.sp[r] = 1;
        fits.rows_in_use[r] = 11;
    }
    return fits;
}

static gamnum_view run_test(const gamnum_fits *fits, gamnum_test test, gamnum_status status) {
    const gamnum_penalty ridge = {.s = gamnum_vector((double[P]){1, 1, 1, 1}, P)};
    const gamnum_model model = {.size = sizeof model, .penalties = &ridge, .penalty_count = 1};
    gamnum_view result = scratch_batch(GAMNUM_F64, 3, 1, COUNT);
    assert_status(gamnum_test_many(test_context(), &model, fits, &test, 1, result), status);
    return gamnum_matrix(result.data, 3, COUNT);
}

START_TEST(tests_have_their_closed_forms) {
    assert_ok(gamnum_set_option(test_context(), "threads", "2"));
    gamnum_fits fits = ridge_fits();
    fits.has_scale = _i;
    double residual_df = _i ? 10 : INFINITY;
    gamnum_test_kind kinds[] = {GAMNUM_TEST_WALD, GAMNUM_TEST_PENALIZED, GAMNUM_TEST_RANDOM};
    for (int k = 0; k < 3; k++) {
        gamnum_view result = run_test(&fits, (gamnum_test){.kind = kinds[k], .cols = P}, GAMNUM_OK);
        for (int64_t r = 0; r < COUNT; r++) {
            double form = 4 * (5 + (double)(r * r) / 64);
            require_close(*cell(result, 0, r), form);
            require(*cell(result, 1, r) == P, "the df are wrong");
            require_close(*cell(result, 2, r), even_tail(P, k ? form / 0.75 : form, residual_df));
        }
    }
    /* Each coefficient has 2 F - F F = 15 / 16. */
    gamnum_view smooth =
        run_test(&fits, (gamnum_test){.kind = GAMNUM_TEST_SMOOTH, .cols = P}, GAMNUM_OK);
    require_close(*cell(smooth, 1, 0), 3.75);
}
END_TEST

START_TEST(a_contrast_may_repeat_itself) {
    gamnum_fits fits = ridge_fits();
    gamnum_view contrast = gamnum_matrix((double[]){1, 0, -1e-9, -1, 0, 1e-9}, 3, 2);
    gamnum_view result = run_test(&fits, (gamnum_test){.cols = 2, .contrast = contrast}, GAMNUM_OK);
    require(*cell(result, 1, 0) == 1, "the df are wrong");
    require_close(*cell(result, 2, 0), erfc(1));
}
END_TEST

START_TEST(empty_and_failed_responses_are_marked) {
    gamnum_fits fits = ridge_fits();
    fits.saturated[0] = fits.rows_in_use[0];
    fits.beta[P] = NAN;
    for (gamnum_test_kind kind = GAMNUM_TEST_WALD; kind <= GAMNUM_TEST_RANDOM; kind++) {
        gamnum_view result = run_test(&fits, (gamnum_test){.kind = kind, .cols = 2}, GAMNUM_OK);
        require(*cell(result, 2, 0) == 1 && isnan(*cell(result, 2, 1)) &&
                    *cell(result, 2, 2) < 0.01,
                "kind %d", (int)kind);
    }
}
END_TEST

START_TEST(a_wrong_test_is_refused) {
    gamnum_fits fits = ridge_fits();
    run_test(&fits, (gamnum_test){.first = 2, .cols = 3}, GAMNUM_INVALID_ARGUMENT);
    require_message("test 1 has no coefficients, or some that the fits lack");
    run_test(&fits, (gamnum_test){.cols = 3, .contrast = scratch_matrix(1, 2)},
             GAMNUM_INVALID_ARGUMENT);
    require_message("contrast is 1 x 2 but must be 1 x 3");
    fits.count--;
    run_test(&fits, (gamnum_test){.cols = 1}, GAMNUM_INVALID_ARGUMENT);
    require_message("result must be 3 x test_count");
    fits.covariance = NULL;
    run_test(&fits, (gamnum_test){.cols = 1}, GAMNUM_INVALID_ARGUMENT);
    require_message("wants_covariances");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("tests of many fits");
    TCase *tails = add_case(suite, "tails");
    tcase_add_loop_test(tails, tails_keep_their_digits, 0, RESIDUAL_DFS);
    tcase_add_loop_test(tails, unequal_weights_have_their_tails, 0, RESIDUAL_DFS);
    TCase *terms = add_case(suite, "terms");
    tcase_add_loop_test(terms, tests_have_their_closed_forms, 0, 2);
    tcase_add_test(terms, a_contrast_may_repeat_itself);
    tcase_add_test(terms, empty_and_failed_responses_are_marked);
    tcase_add_test(terms, a_wrong_test_is_refused);
    return suite;
}
