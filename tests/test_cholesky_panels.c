/* Matrices large enough for deep updates between the GPU's panels, or reduced ones. Other
 * back ends must give floats their full precision whatever the option says. */
#include "base/elements.h"
#include "tests/support/operands.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const char *const formats[] = {"tf32", "fp16"};

static gamnum_view definite(gamnum_type type, int64_t n, int64_t count) {
    gamnum_view a = scratch_batch(type, n, n, count);
    random_spd(a, (uint64_t)n);
    return a;
}

static gamnum_view factor_of(gamnum_view a) {
    gamnum_view l = scratch_batch(a.type, a.rows, a.cols, a.count);
    assert_ok(gamnum_cholesky_lower(test_context(), a, l, gamnum_none()));
    return l;
}

static bool was_reduced(void) { return strcmp(last_call()->precision, "full") != 0; }

/* Holds a float factor to twice the eps of the format that the log names. */
static void check_factor(gamnum_view a, gamnum_view l) {
    double limit = was_reduced() ? 2 * 0x1p-10 / (20 * (double)a.rows * FLT_EPSILON) : 1;
    ck_assert_double_le(cholesky_error(a, l), limit);
}

static void expect_format(int format) {
    ck_assert_str_eq(last_call()->precision,
                     backend_under_test() == ON_GPU ? formats[format] : "full");
}

/* Multiplies row i by 2^(direction e(i)), and column i too if `symmetric`, for |e| <= range. */
static void rescale(gamnum_view view, int range, int direction, bool symmetric) {
    for (int64_t j = 0; j < view.cols; j++) {
        int col_exponent = symmetric ? (int)(range * random_at(1, (uint64_t)j)) : 0;
        for (int64_t i = 0; i < view.rows; i++) {
            int exponent = (int)(range * random_at(1, (uint64_t)i)) + col_exponent;
            set_element(view, i, j, 0, ldexp(gn_element(view, i, j), direction * exponent));
        }
    }
}

START_TEST(deep_updates_are_right_and_repeat) {
    gamnum_view a = definite(_i % 2 ? GAMNUM_F32 : GAMNUM_F64,
                             _i < 2 ? full_or_short(2307, 777) : 2112, 1 + _i / 2);
    gamnum_view l = factor_of(a);
    ck_assert(!was_reduced());
    ck_assert_double_le(cholesky_error(a, l), 1);
    ck_assert(same_bits(l, factor_of(a)));
}
END_TEST

START_TEST(a_reduced_factor_is_named_and_within_its_format) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    for (int64_t n = 513; n < full_or_short(1400, 600); n += 405) {
        gamnum_view a = definite(GAMNUM_F32, n, 1 + n % 3);
        gamnum_view l = factor_of(a);
        expect_format(_i);
        check_factor(a, l);
        ck_assert(same_bits(l, factor_of(a)));
    }
}
END_TEST

START_TEST(small_matrices_and_double_factors_keep_full_precision) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    gamnum_view inputs[] = {definite(GAMNUM_F32, 100, 3), definite(GAMNUM_F64, 600, 1)};
    for (int index = 0; index < 2; index++) {
        ck_assert_double_le(cholesky_error(inputs[index], factor_of(inputs[index])), 1);
        ck_assert(!was_reduced());
    }
}
END_TEST

START_TEST(scale_does_not_matter_to_a_reduced_factor) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    gamnum_view a = definite(GAMNUM_F32, 600, 1);
    rescale(a, 45, 1, true);
    gamnum_view l = factor_of(a);
    expect_format(_i);
    rescale(a, 45, -1, true);
    rescale(l, 45, -1, false);
    check_factor(a, l);
}
END_TEST

/* The trailing block is positive definite by less than the rounding of its update. */
START_TEST(a_breakdown_from_rounding_is_not_reported) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    gamnum_view a = scratch_batch(GAMNUM_F32, 600, 600, 1);
    double coupling = 1 - 0x1p-13;
    for (int64_t j = 0; j < a.rows; j++) {
        set_element(a, j, j, 0, 1);
    }
    set_element(a, 599, 0, 0, coupling);
    gamnum_view l = factor_of(a);
    ck_assert(!was_reduced());
    ck_assert(backend_under_test() != ON_GPU || strstr(last_call()->note, "broke down"));
    ck_assert_double_eq_tol(gn_element(l, 599, 599), sqrt(1 - coupling * coupling), 1e-5);
}
END_TEST

START_TEST(an_indefinite_item_fails_alone) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    gamnum_view a = definite(GAMNUM_F32, 530, 2);
    gamnum_view l = scratch_batch(GAMNUM_F32, 530, 530, 2);
    gamnum_outcome outcomes[2];
    set_element(a, 520, 520, 0, -1);
    assert_status(gamnum_cholesky_lower(test_context(), a, l, gamnum_outcomes(outcomes, 2)),
                  GAMNUM_NOT_POSITIVE_DEFINITE);
    ck_assert_int_eq(outcomes[0].pivot, 521);
    ck_assert(all_nan(item_of(l, 0)));
    ck_assert_int_eq(outcomes[1].status, GAMNUM_OK);
    check_factor(item_of(a, 1), item_of(l, 1));
}
END_TEST

START_TEST(scale_does_not_matter_to_a_refined_solve) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    gamnum_view a = definite(GAMNUM_F64, 555, 1);
    gamnum_view b = scratch_batch(GAMNUM_F64, 555, 3, 1);
    gamnum_view x = scratch_batch(GAMNUM_F64, 555, 3, 1);
    random_fill(b, 2);
    rescale(a, 400, 1, true);
    rescale(b, 400, 1, false);
    assert_ok(gamnum_chol_solve(test_context(), a, b, x, gamnum_none(), gamnum_none()));
    ck_assert(backend_under_test() != ON_GPU || was_reduced());
    rescale(a, 400, -1, true);
    rescale(b, 400, -1, false);
    rescale(x, 400, 1, false);
    ck_assert_double_le(solve_error(a, b, x), 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("cholesky_panels");
    add_sampled_test(add_case(suite, "deep"), deep_updates_are_right_and_repeat, 4, 4);
    TCase *reduced = add_case(suite, "reduced");
    add_sampled_test(reduced, a_reduced_factor_is_named_and_within_its_format, 2, 2);
    tcase_add_loop_test(reduced, small_matrices_and_double_factors_keep_full_precision, 0, 2);
    tcase_add_loop_test(reduced, scale_does_not_matter_to_a_reduced_factor, 0, 2);
    tcase_add_loop_test(reduced, a_breakdown_from_rounding_is_not_reported, 0, 2);
    tcase_add_loop_test(reduced, an_indefinite_item_fails_alone, 0, 2);
    tcase_add_loop_test(add_case(suite, "refined"), scale_does_not_matter_to_a_refined_solve, 0, 2);
    return suite;
}
