/* With reduced precision asked for, a solve in double keeps a double solve's backward error, and
 * the log says how it was reached. On any back end. */
#include "base/elements.h"
#include "base/family/family.h"
#include "base/text.h"
#include "src/cli/files/matrix_market.h"
#include "tests/support/cholesky_trial.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Large enough that every back end with kernels of its own reduces the precision. */
enum { ORDER = 530 };

static const char *const formats[] = {"tf32", "fp16"};

static bool was_reduced(void) { return strcmp(last_call()->precision, "full") != 0; }
static bool was_redone(void) { return strstr(last_call()->note, "again") != NULL; }

/* The stand-in runs the vendor's routines, which have no reduced mode. */
static bool reduces(void) { return backend_under_test() != ON_STANDIN; }

/* The usual limit would pass a refinement cut short, so this one is 2 sqrt(n) eps. */
static void check_solve(gamnum_view a, int64_t nrhs) {
    gamnum_view b = scratch_batch(GAMNUM_F64, a.rows, nrhs, 1);
    gamnum_view x = scratch_batch(GAMNUM_F64, a.rows, nrhs, 1);
    random_fill(b, 1);
    assert_ok(gamnum_chol_solve(test_context(), a, b, x, gamnum_none(), gamnum_none()));
    ck_assert_double_le(solve_error(a, b, x), 1 / (10 * sqrt((double)a.rows)));
    ck_assert(!(was_reduced() && was_redone()));
}

START_TEST(every_condition_number_gets_a_full_answer) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    gamnum_view a = scratch_batch(GAMNUM_F64, ORDER, ORDER, 1);
    for (int digits = 2; digits <= 14; digits += is_short_run() ? 6 : 2) {
        random_conditioned(a, pow(10, digits), (uint64_t)digits);
        check_solve(a, digits % 4 ? 1 : 3);
        require(!reduces() || (was_reduced() || was_redone()), "1e%d: the log is silent", digits);
        require(!reduces() || digits > 2 || was_reduced(), "an easy solve was not refined");
        require(digits < 12 || !was_reduced(), "1e%d is beyond a reduced factor", digits);
    }
}
END_TEST

START_TEST(failing_and_badly_scaled_items_keep_their_outcomes) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    cholesky_batch batch = mixed_batch(GAMNUM_F64, 300, ITEM_KINDS + 1, 1 + _i, 2);
    for (int where = _i; where < full_or_short(placement_count(), 2); where += 2) {
        check_trial(batch, (trial){CALL_SOLVE, where, .in_place = where % 3 == 0});
    }
}
END_TEST

START_TEST(entries_beyond_the_range_of_floats_are_refined) {
    assert_ok(gamnum_set_option(test_context(), "precision", formats[_i]));
    cholesky_batch batch = plain_batch(GAMNUM_F64, ORDER, 1, 1, 3);
    change_item(batch, 0, ITEM_BADLY_SCALED, 4);
    check_trial(batch, (trial){.call = CALL_SOLVE});
    ck_assert(was_reduced() == reduces());
}
END_TEST

START_TEST(precision_is_full_unless_asked_and_for_a_factor) {
    cholesky_batch batch = plain_batch(GAMNUM_F64, ORDER, 1, 1, 5);
    check_trial(batch, (trial){.call = CALL_SOLVE});
    ck_assert(!was_reduced());
    assert_ok(gamnum_set_option(test_context(), "precision", "tf32"));
    check_trial(batch, (trial){.call = CALL_SOLVE_AND_FACTOR});
    ck_assert(!was_reduced());
}
END_TEST

/* The real problems whose Hessians have full rank. */
static const struct {
    const char *name;
    gamnum_family family;
    gamnum_link link;
} problems[] = {{"bird_cloglog_trials_p200", GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_CLOGLOG},
                {"brain_gamma_log_hugesp", GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG},
                {"crabs_logit_nearsep", GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOGIT},
                {"mack_poisson_offset", GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG},
                {"mcycle_gaussian", GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY},
                {"mpg_gamma_inverse_badscale", GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_INVERSE}};

/* Absent if there is no such file. */
static gamnum_view read_part(const char *folder, const char *part) {
    char path[1024];
    cli_matrix matrix = {0};
    gn_format(path, sizeof path, "%s/%s.mtx", folder, part);
    if (access(path, R_OK) != 0) {
        return gamnum_none();
    }
    ck_assert(cli_read_matrix(path, 1, &matrix));
    gamnum_view view = scratch_batch(GAMNUM_F64, matrix.rows, matrix.cols, 1);
    gn_copy(cli_view(&matrix), view, GN_ALL);
    free(matrix.data);
    return view;
}

/* X'WX + S at the solution's Fisher weights. */
static gamnum_view read_hessian(const char *folder, gn_row_model model) {
    gamnum_view x = read_part(folder, "X");
    gamnum_view y = read_part(folder, "y");
    gamnum_view eta = read_part(folder, "eta");
    gamnum_view prior_weight = read_part(folder, "weights");
    for (int64_t i = 0; i < x.rows; i++) {
        gn_row row = gn_row_at(&model, gn_element(y, i, 0),
                               gn_present(prior_weight) ? gn_element(prior_weight, i, 0) : 1, 0,
                               gn_element(eta, i, 0), (double[GN_SUM_COUNT]){0});
        for (int64_t j = 0; j < x.cols; j++) {
            set_element(x, i, j, 0, gn_element(x, i, j) * sqrt(row.weight));
        }
    }
    gamnum_view hessian = read_part(folder, "S");
    ck_assert_int_eq(gn_syrk(1, x, GN_TRANSPOSE, 1, hessian), 0);
    return dense_symmetric(hessian);
}

/* The Kronecker product with a matrix of condition number 2: as hard, but of at least ORDER. */
static gamnum_view enlarged(gamnum_view hessian) {
    int64_t p = hessian.rows;
    int64_t copies = gn_ceil_div(ORDER, p);
    gamnum_view large = scratch_batch(GAMNUM_F64, copies * p, copies * p, 1);
    for (int64_t j = 0; j < large.cols; j++) {
        for (int64_t i = 0; i < large.rows; i++) {
            double coupling = (i / p == j / p) + 1 / (double)copies;
            set_element(large, i, j, 0, coupling * gn_element(hessian, i % p, j % p));
        }
    }
    return large;
}

START_TEST(real_hessians_get_a_full_answer) {
    char name[128];
    gn_format(name, sizeof name, "cases/%s", problems[_i].name);
    const char *folder = shared_path(name);
    if (!folder) {
        return;
    }
    gamnum_view hessian = read_hessian(
        folder, (gn_row_model){problems[_i].family, problems[_i].link, .weights = GN_FISHER});
    gamnum_view large = enlarged(hessian);
    for (int format = 0; format < 2; format++) {
        assert_ok(gamnum_set_option(test_context(), "precision", formats[format]));
        check_solve(hessian, 1);
        check_solve(large, 2);
        ck_assert(!reduces() || was_reduced() || was_redone());
    }
    free(hessian.data);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("refined");
    TCase *random = add_case(suite, "random");
    add_sampled_test(random, failing_and_badly_scaled_items_keep_their_outcomes, 2, 2);
    tcase_add_loop_test(random, entries_beyond_the_range_of_floats_are_refined, 0, 2);
    tcase_add_test(random, precision_is_full_unless_asked_and_for_a_factor);
    TCase *bulk = add_bulk_case(suite);
    add_sampled_test(bulk, every_condition_number_gets_a_full_answer, 2, 2);
    add_sampled_test(bulk, real_hessians_get_a_full_answer, sizeof problems / sizeof *problems, 5);
    return suite;
}
