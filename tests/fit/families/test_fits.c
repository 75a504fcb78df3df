/* Fits of every family and link in the table, by every path. */
#include "base/elements.h"
#include "base/family/saturated.h"
#include "base/workspace.h"
#include "cpu/design/row_block.h"
#include "cpu/simd/levels.h"
#include "src/fit/thetas.h"
#include "tests/fit/arrow/levels.h"
#include "tests/fit/reference.h"

#include <stdlib.h>
#include <string.h>

enum { FAMILY_COUNT = GAMNUM_FAMILY_QUASI + 1 };

static family_and_link usual_pair(gamnum_family family) {
    gn_family facts = gn_family_of(family);
    return (family_and_link){family, facts.fast_link ? facts.fast_link : GAMNUM_LINK_LOG};
}

static fit_problem small_problem(family_and_link pair) {
    fit_problem problem = random_problem(pair, 200, 5, 7);
    add_weights_and_offset(&problem, 8);
    for (int64_t i = 0; pair.link == GAMNUM_LINK_INVERSE_SQUARE && i < 200; i++) {
        *cell(problem.model.offset, i, 0) /= 20; /* where eta is about 0.03 */
    }
    add_differences(&problem, 2, 3, 0, 30);
    return problem;
}

START_TEST(every_pair_is_optimal) {
    fit_problem problem = small_problem(table_pair(_i));
    const gamnum_fit *fit = fit_ok(&problem);
    require_optimal(&problem, fit, 1e-8);
    require(fit->iterations < 15 && !fit->used_qr && !*fit->warning, "an easy fit was not");
}
END_TEST

START_TEST(a_repeated_column_is_dropped_by_qr) {
    fit_problem problem = small_problem(usual_pair(_i));
    gn_fill(gn_block(problem.x, 0, 1, 200, 1), 1);
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->used_qr && fit->rank == 4, "the wrong path");
    require_optimal(&problem, fit, 1e-8);
}
END_TEST

START_TEST(the_arrow_solver_agrees_with_the_dense_on_compact_terms) {
    levels_problem made;
    make_levels(&made, SLOPES, usual_pair(_i), 300, 30);
    gamnum_model model = model_of(&made.problem);
    gamnum_fit *fits[2] = {NULL, NULL};
    for (int arrow = 0; arrow < 2; arrow++) {
        assert_ok(gamnum_set_option(test_context(), "solver", arrow ? "arrow" : "dense"));
        gamnum_design *design = levels_design(&made, test_context(), 0, made.n);
        assert_ok(gamnum_reml_at(design, &model, &fits[arrow]));
        gamnum_design_free(design);
    }
    require_same_fit(fits[1], fits[0], 1e-8);
    require_near(fits[1]->reml, fits[0]->reml, 1e-7);
    gamnum_fit_free(fits[0]);
    gamnum_fit_free(fits[1]);
}
END_TEST

START_TEST(many_responses_match_single_fits_on_the_fast_path) {
    fit_problem problem = small_problem(usual_pair(_i));
    gamnum_view y = scratch_matrix(200, 3);
    for (int64_t r = 0; r < 3; r++) {
        draw_response(&problem, 5 + (double)r, (uint64_t)r);
        gn_copy(problem.model.y, gn_block(y, 0, r, 200, 1), GN_ALL);
    }
    gamnum_model model = model_of(&problem);
    model.y = y;
    gamnum_design *design = NULL;
    gamnum_fits *fits = NULL;
    assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    assert_ok(gamnum_pirls_many(design, &model, &fits));
    gamnum_design_free(design);
    require(gamnum_call_count(test_context(), "pirls_pass", GAMNUM_CPU) +
                    gamnum_call_count(test_context(), "pirls_pass", GAMNUM_GPU) ==
                0,
            "the careful path ran");
    const gamnum_fit *last = fit_ok(&problem);
    require_near(fits->deviance[2] / last->deviance, 1, 1e-8);
    require_near(fits->penalized_deviance[2] / last->penalized_deviance, 1, 1e-8);
    require_near(fits->edf[2], last->edf, 1e-7);
    require_near(fits->se[10] / last->se[0], 1, 1e-7);
    gamnum_fits_free(fits);
}
END_TEST

/* Only the vector loops write the rows that pad a block. */
START_TEST(the_vector_loop_has_the_scalar_formulas) {
    enum { USED = GN_ROW_GROUP - 1 };
    family_and_link pair = usual_pair(_i / 2);
    fit_problem problem = random_problem(pair, USED, 2, 1);
    gn_row_model model = gn_row_model_of(&problem.model);
    model.weights = GN_NEWTON;
    model.least_start = 0.5;
    model.start_fraction = model.fisher_fraction = _i % 2 ? 0.25 : 0;
    const double beta[] = {1, 12};
    double sums[2][GN_SUM_COUNT] = {{0}};
    gn_block_rows rows = {0};
    void *memory = GN_WORKSPACE(GN_BLOCK_ROWS_ARRAYS(rows, GN_ROW_GROUP));
    require(memory, "no memory");
    gn_load_rows(&rows, problem.model.y, gamnum_none(), gamnum_none(), 0, USED);
    rows.weight[USED] = NAN;
    gn_evaluate_rows(&model, problem.x, beta, &rows, sums[0]);
    bool is_due = gn_family_of(pair.family).fast_link && gn_simd_level_in_use() != GN_SIMD_BASELINE;
    require((rows.weight[USED] == 0) == is_due, "the %s loop ran", is_due ? "scalar" : "vector");
    for (int i = 0; i < USED; i++) {
        gn_row row = gn_row_at(&model, rows.y[i], 1, 0, 1 + 12 * *cell(problem.x, i, 1), sums[1]);
        require_near(rows.weight[i], row.weight, 1e-13 * (1 + fabs(row.weight)));
        require_near(rows.score[i], row.score, 1e-13 * (1 + fabs(row.score)));
    }
    for (int sum = 0; sum < GN_SUM_COUNT; sum++) {
        require_near(sums[0][sum], sums[1][sum], 1e-13 * sums[1][sum]);
    }
    free(memory);
}
END_TEST

/* ---- Limits and hard responses ---- */

static void require_like(fit_problem problem, gamnum_family family, double theta,
                         gamnum_family other, double tolerance) {
    gamnum_fit *expected = NULL;
    gamnum_design *design = NULL;
    gamnum_model model = model_of(&problem);
    model.family = other;
    assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    assert_ok(gamnum_pirls(design, &model, &expected));
    gamnum_design_free(design);
    problem.model.family = family;
    problem.model.theta = theta;
    const gamnum_fit *fit = fit_ok(&problem);
    require_same_fit(fit, expected, tolerance);
    require_near(fit->fletcher_scale / expected->fletcher_scale, 1, tolerance);
    gamnum_fit_free(expected);
}

START_TEST(families_meet_at_the_ends_of_their_thetas) {
    fit_problem counts = small_problem(usual_pair(GAMNUM_FAMILY_POISSON));
    require_like(counts, GAMNUM_FAMILY_NEGBIN, 1e14, GAMNUM_FAMILY_POISSON, 1e-10);
    require_like(counts, GAMNUM_FAMILY_TWEEDIE, 1 + 1e-12, GAMNUM_FAMILY_QUASIPOISSON, 1e-10);
    require_like(counts, GAMNUM_FAMILY_QUASI, 1, GAMNUM_FAMILY_QUASIPOISSON, 1e-10);
    fit_problem sizes = small_problem(usual_pair(GAMNUM_FAMILY_GAMMA));
    require_like(sizes, GAMNUM_FAMILY_TWEEDIE, 2, GAMNUM_FAMILY_GAMMA, 1e-10);
    require_like(sizes, GAMNUM_FAMILY_QUASI, 3, GAMNUM_FAMILY_INVERSE_GAUSSIAN, 1e-10);
    *cell(sizes.model.y, 1, 0) = *cell(sizes.model.y, 2, 0) = -3;
    sizes.model.link = GAMNUM_LINK_IDENTITY;
    require_like(sizes, GAMNUM_FAMILY_QUASI, 0, GAMNUM_FAMILY_GAUSSIAN, 1e-10);
}
END_TEST

START_TEST(t_lets_go_of_gross_outliers) {
    fit_problem problem = small_problem(usual_pair(GAMNUM_FAMILY_SCALED_T));
    double level = fit_ok(&problem)->beta[0];
    for (int64_t i = 0; i < 200; i += 11) {
        *cell(problem.model.y, i, 0) = pow(10, 2 + 4 * _i) * (i % 4 ? 1 : -2);
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require_near(fit->beta[0], level, 0.3);
    require_optimal(&problem, fit, 1e-8);

    const gamnum_theta thetas[2] = {{0}};
    double start[2] = {0};
    gamnum_design *design = NULL;
    problem.model.thetas = thetas;
    assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    assert_ok(gn_start_thetas(design, &problem.model, start));
    gamnum_design_free(design);
    require(start[0] > 3 && start[1] > 1 && start[1] < 8, "the start is %g and %g", start[0],
            start[1]);
}
END_TEST

/* The zeros are those of one level, or all rows. */
START_TEST(separation_converges_where_a_scale_is_estimated) {
    static const gamnum_family families[] = {GAMNUM_FAMILY_QUASIPOISSON,
                                             GAMNUM_FAMILY_QUASIBINOMIAL, GAMNUM_FAMILY_TWEEDIE,
                                             GAMNUM_FAMILY_TWEEDIE};
    fit_problem problem = random_problem(usual_pair(families[_i / 2]), 100, 3, 1);
    problem.model.theta = _i / 2 == 3 ? 1.99 : problem.model.theta;
    int64_t zeros = _i % 2 ? 100 : 20;
    for (int64_t i = 0; i < 100; i++) {
        *cell(problem.x, i, 2) = i < 20;
        *cell(problem.model.y, i, 0) *= i >= zeros;
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->saturated == zeros && strstr(fit->warning, "separation"), "%d rows: %s",
            (int)fit->saturated, fit->warning);
    require(isfinite(fit->fletcher_scale), "no scale");
}
END_TEST

START_TEST(the_units_of_y_change_only_the_intercept) {
    static const gamnum_family families[] = {GAMNUM_FAMILY_QUASIPOISSON, GAMNUM_FAMILY_TWEEDIE,
                                             GAMNUM_FAMILY_INVERSE_GAUSSIAN};
    fit_problem problem = random_problem(usual_pair(families[_i / 2]), 100, 3, 1);
    const gamnum_fit *fit = fit_ok(&problem);
    const double before[] = {fit->beta[0], fit->beta[1], fit->se[1]};
    double unit = _i % 2 ? 1e60 : 1e-60;
    for (int64_t i = 0; i < 100; i++) {
        *cell(problem.model.y, i, 0) *= unit;
    }
    fit = fit_ok(&problem);
    require_near(fit->beta[0], before[0] + log(unit), 1e-9);
    require_near(fit->beta[1], before[1], 1e-9);
    require_near(fit->se[1], before[2], 1e-9);
    require(!*fit->warning, "%s", fit->warning);
}
END_TEST

/* A sum of gammas of shape 50, by the normal distribution that they all but have. */
static double draw_near_lattice(double mean, uint64_t seed, uint64_t row) {
    double count = 0;
    double mass = exp(-mean);
    double left = (1 + random_at(seed, row)) / 2;
    while (left > mass) {
        left -= mass;
        mass *= mean / ++count;
    }
    double noise = random_at(seed + 1, row) + random_at(seed + 2, row) + random_at(seed + 3, row);
    return count + sqrt(count / 50) * noise;
}

/* The density is then a comb, and the likelihood has many peaks in the scale. */
START_TEST(a_tweedie_power_near_one_is_found) {
    uint64_t seed = (uint64_t[]){21, 26, 48, 78}[_i]; /* whose trials land on lesser peaks */
    fit_problem problem = smooth_problem(usual_pair(GAMNUM_FAMILY_TWEEDIE), 400);
    for (int64_t i = 0; i < 400; i++) {
        double mean = (double)(1 + seed % 3) * exp(*cell(problem.x, i, 1) + *cell(problem.x, i, 6));
        *cell(problem.model.y, i, 0) = draw_near_lattice(mean, 10 * seed, (uint64_t)i);
    }
    const gamnum_theta power = {0};
    problem.model.weights = gamnum_none();
    problem.model.theta = 0;
    problem.model.thetas = &power;
    problem.model.theta_count = 1;
    const gamnum_fit *fit = fit_ok(&problem);
    require_near(fit->thetas[0], 1.02, 0.01);
    require_near(fit->reml_scale, 1, 0.05);
}
END_TEST

START_TEST(bad_thetas_links_and_responses_are_refused) {
    fit_problem good = random_problem(usual_pair(GAMNUM_FAMILY_TWEEDIE), 100, 2, 1);
    *cell(good.model.y, 0, 0) = 0;
    fit_problem bad;
#define REFUSED(words, ...)                                                                        \
    do {                                                                                           \
        bad = good;                                                                                \
        gamnum_model *model = &bad.model;                                                          \
        __VA_ARGS__;                                                                               \
        fit_with_status(&bad, GAMNUM_INVALID_ARGUMENT);                                            \
        require_message(words);                                                                    \
    } while (0)
    REFUSED("above 1 and at most 2", model->theta = 1);
    REFUSED("above 1 and at most 2", model->theta = 2.5);
    REFUSED("y is 0 at row 1, but a tweedie response must be positive", model->theta = 2);
    REFUSED("a quasi response must be positive", model->family = GAMNUM_FAMILY_QUASI,
            model->theta = 3);
    REFUSED("of 0 or more", model->family = GAMNUM_FAMILY_QUASI, model->theta = -1);
    REFUSED("must be above 0 and below 1", model->family = GAMNUM_FAMILY_BETA, model->link = 0);
    REFUSED("the scaled_t family has 2", model->family = GAMNUM_FAMILY_SCALED_T);
    REFUSED("link_power", model->link = GAMNUM_LINK_POWER);
    REFUSED("link_power", model->link_power = 2);
    REFUSED("thetas is NULL", model->theta_count = 1);
    gamnum_theta theta = {.value = 1.995};
    good.model.thetas = &theta;
    REFUSED("not both", model->theta_count = 1);
    good.model.theta = 0;
    good.reml = true;
    REFUSED("not between its bounds of 1.01 and 1.99", model->theta_count = 1);
    REFUSED("must rise within 1 to 2", model->theta_count = 1, theta.upper = 3);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("family fits");
    TCase *paths = add_case(suite, "paths");
    tcase_add_loop_test(paths, every_pair_is_optimal, 0, TABLE_PAIR_COUNT);
    tcase_add_loop_test(paths, a_repeated_column_is_dropped_by_qr, 0, FAMILY_COUNT);
    tcase_add_loop_test(paths, the_arrow_solver_agrees_with_the_dense_on_compact_terms, 0,
                        FAMILY_COUNT);
    tcase_add_loop_test(paths, many_responses_match_single_fits_on_the_fast_path, 0, FAMILY_COUNT);
    tcase_add_loop_test(paths, the_vector_loop_has_the_scalar_formulas, 0, 2 * FAMILY_COUNT);
    TCase *limits = add_case(suite, "limits");
    tcase_add_test(limits, families_meet_at_the_ends_of_their_thetas);
    tcase_add_loop_test(limits, t_lets_go_of_gross_outliers, 0, 4);
    tcase_add_loop_test(limits, separation_converges_where_a_scale_is_estimated, 0, 8);
    tcase_add_loop_test(limits, the_units_of_y_change_only_the_intercept, 0, 6);
    add_sampled_test(limits, a_tweedie_power_near_one_is_found, 4, 4);
    tcase_add_test(limits, bad_thetas_links_and_responses_are_refused);
    return suite;
}
