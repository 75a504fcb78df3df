/* What users report from a fit: standard errors, the score's Hessian, and the scale. */
#include "base/elements.h"
#include "tests/fit/reference.h"

#include <math.h>
#include <string.h>

enum { ROWS = 600 };

static const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};
static const family_and_link gamma_log = {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG};

static gamnum_view square(const double *data, int64_t order) {
    return gamnum_matrix(data, order, order);
}

static gamnum_view root_variances(gamnum_view x, const gamnum_fit *fit) {
    gamnum_design *design = NULL;
    gamnum_view variances = scratch_matrix(x.rows, 1);
    assert_ok(gamnum_design_create(test_context(), x, &design));
    assert_ok(
        gamnum_design_root_variances(design, square(fit->covariance_root, fit->p), variances));
    gamnum_design_free(design);
    return variances;
}

static gamnum_view fisher_weights(const fit_problem *problem, const gamnum_fit *fit) {
    gamnum_view weights = scratch_matrix(fit->n, 1);
    assert_ok(gamnum_row_values(test_context(), &problem->model, gamnum_vector(fit->eta, fit->n), 1,
                                GAMNUM_ROW_WEIGHT, weights));
    return weights;
}

/* Cases 0 to 3: the normal equations, a huge penalty, a dropped column, and a singular X'WX. */
START_TEST(the_roots_give_the_covariance_and_the_information) {
    fit_problem problem = random_problem(gamma_log, 200, 9, 1);
    add_weights_and_offset(&problem, 2);
    add_differences(&problem, 4, 5, 1, _i == 1 ? 1e15 : 3);
    if (_i >= 2) {
        gn_fill(gn_block(problem.x, 0, _i == 2 ? 2 : 6, 200, 1), 2);
    }
    require(!fit_ok(&problem)->covariance_root, "a root came unasked");
    problem.model.wants_roots = 1;
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->used_qr == (_i == 1 || _i == 2) && fit->rank == 9 - (_i == 2), "the wrong path");
    gamnum_view k = square(fit->covariance_root, 9);
    gamnum_view r = square(fit->information_root, 9);
    gamnum_view product = scratch_matrix(9, 9);
    gn_gemm(1, k, GN_AS_IS, k, GN_TRANSPOSE, 0, product);
    require_near(relative_gap(product, square(fit->covariance, 9)), 0, 1e-12);

    gamnum_view weights = fisher_weights(&problem, fit);
    gamnum_view rooted = scratch_copy(problem.x);
    for (int64_t i = 0; i < gn_elements(rooted); i++) {
        bool dropped = fit->rank < 9 && i / 200 == fit->dropped[0];
        *cell(rooted, i % 200, i / 200) *= dropped ? 0 : sqrt(*cell(weights, i % 200, 0));
    }
    gamnum_view information = scratch_matrix(9, 9);
    gn_gemm(1, rooted, GN_TRANSPOSE, rooted, GN_AS_IS, 0, information);
    gn_gemm(1, r, GN_TRANSPOSE, r, GN_AS_IS, 0, product);
    require_near(relative_gap(product, information), 0, 1e-12);
}
END_TEST

/* Each level's variance is one over its total count, and each leverage one over its rows. */
START_TEST(an_empty_reference_level_spoils_no_other_variance) {
    fit_problem problem = random_problem(poisson, 60, 3, 1);
    double totals[3] = {0};
    for (int64_t i = 0; i < 60; i++) {
        *cell(problem.x, i, 1) = i / 20 == 1;
        *cell(problem.x, i, 2) = i / 20 == 2;
        totals[i / 20] += *cell(problem.model.y, i, 0) *= i >= 20;
    }
    problem.model.wants_roots = 1;
    problem.reml = _i;
    const gamnum_fit *fit = fit_ok(&problem);
    gamnum_view variances = root_variances(problem.x, fit);
    gamnum_view weights = fisher_weights(&problem, fit);
    for (int64_t i = 20; i < 60; i++) {
        require_near(*cell(variances, i, 0) * totals[i / 20], 1, 1e-6);
        require_near(*cell(variances, i, 0) * *cell(weights, i, 0), 0.05, 1e-7);
    }
}
END_TEST

START_TEST(variances_do_not_depend_on_a_covariates_origin) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    problem.model.wants_roots = 1;
    problem.reml = _i % 2;
    fix_sp(&problem, &(gamnum_fit){.penalty_count = 3, .sp = (double[]){1, 2, 3}});
    gamnum_view expected = root_variances(problem.x, fit_ok(&problem));
    for (int64_t i = 0; i < ROWS; i++) {
        *cell(problem.x, i, 1) += pow(10, 2 + (int)(_i / 2));
    }
    gamnum_view variances = root_variances(problem.x, fit_ok(&problem));
    for (int64_t i = 0; i < ROWS; i++) {
        require_near(*cell(variances, i, 0) / *cell(expected, i, 0), 1, 1e-4);
    }
}
END_TEST

START_TEST(root_variances_name_bad_input) {
    fit_problem problem = random_problem(poisson, 5, 2, 1);
    gamnum_design *design = NULL;
    gamnum_view root = scratch_matrix(2, 3);
    gamnum_view result = scratch_matrix(5, 1);
    assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    assert_status(gamnum_design_root_variances(design, scratch_matrix(3, 2), result),
                  GAMNUM_INVALID_ARGUMENT);
    require_message("root is 3 x 2 but must be 2 x 2");
    *cell(problem.x, 3, 1) = NAN;
    assert_status(gamnum_design_root_variances(design, root, result), GAMNUM_NOT_FINITE);
    require_message("X is NaN at row 4");
    gamnum_design_free(design);
}
END_TEST

/* ---- The score's Hessian ---- */

static gamnum_fit *reml_at(const fit_problem *problem) {
    gamnum_design *design = NULL;
    gamnum_fit *fit = NULL;
    gamnum_model model = model_of(problem);
    assert_ok(gamnum_design_create(test_context(), problem->x, &design));
    assert_ok(gamnum_reml_at(design, &model, &fit));
    gamnum_design_free(design);
    return fit;
}

static const gamnum_fit *fit_near(fit_problem problem, int j, double change, int k, double other) {
    for (int index = 0; index < problem.model.penalty_count; index++) {
        problem.penalties[index].fixed = true;
    }
    problem.penalties[j].sp *= exp(change);
    problem.penalties[k].sp *= exp(other);
    return fit_ok(&problem);
}

/* Away from the optimum, where no term vanishes. The second round has a column so far from its
 * origin that H^-1 cancels, which changes the score by a constant alone. */
START_TEST(the_hessian_and_betas_derivatives_match_differences) {
    fit_problem problem = smooth_problem(every_pair[_i % PAIR_COUNT], ROWS);
    problem.model.tolerance = 1e-14;
    const gamnum_fit *best = fit_ok(&problem);
    for (int j = 0; j < 3; j++) {
        problem.penalties[j].sp = fmin(best->sp[j], 100) * exp(1 - j);
    }
    fit_problem shifted = problem;
    shifted.x = scratch_copy(problem.x);
    for (int64_t i = 0; _i >= PAIR_COUNT && i < ROWS; i++) {
        *cell(shifted.x, i, 1) += 1e7;
    }
    gamnum_fit *fit = reml_at(&shifted);
    require(fit->reml_hessian_is_exact && fit->used_qr == (_i >= PAIR_COUNT), "the wrong path");
    gamnum_view hessian = square(fit->reml_hessian, 4);
    const double h = 0.005;
    for (int j = 0; j < 3; j++) {
        require(fit->sp[j] == problem.penalties[j].sp, "sp moved");
        for (int k = 0; k <= j; k++) {
            double difference =
                fit_near(problem, j, h, k, h)->reml - fit_near(problem, j, h, k, -h)->reml -
                fit_near(problem, j, -h, k, h)->reml + fit_near(problem, j, -h, k, -h)->reml;
            double of_scale =
                *cell(hessian, 3, 3) > 0
                    ? *cell(hessian, j, 3) * *cell(hessian, 3, k) / *cell(hessian, 3, 3)
                    : 0;
            require_near(*cell(hessian, j, k) - of_scale, difference / (4 * h * h), 1e-4);
            require_near(*cell(hessian, j, k), *cell(hessian, k, j), 1e-12);
        }
        gamnum_view slope =
            scratch_copy(gamnum_vector(fit_near(problem, j, h, j, 0)->beta + 1, 19));
        const double *lower = fit_near(problem, j, -h, j, 0)->beta + 1;
        for (int64_t i = 0; i < 19; i++) {
            *cell(slope, i, 0) = (*cell(slope, i, 0) - lower[i]) / (2 * h);
        }
        require_near(relative_gap(gamnum_vector(fit->beta_derivatives + fit->p * j + 1, 19), slope),
                     0, 1e-4);
    }
    gamnum_fit_free(fit);
}
END_TEST

START_TEST(a_search_gives_the_exact_hessian_where_that_is_cheap) {
    bool cheap = _i;
    fit_problem problem = smooth_problem(poisson, cheap ? 100 : 180000);
    problem.penalties[1] = (gamnum_penalty){problem.penalties[1].s, 12, 5, .fixed = true};
    const gamnum_fit *searched = fit_ok(&problem);
    require(searched->reml_hessian_is_exact == cheap, "the wrong Hessian");
    problem.penalties[0].sp = searched->sp[0];
    problem.penalties[2].sp = searched->sp[2];
    problem.model.start = gamnum_vector(searched->beta, 20);
    gamnum_fit *fit = reml_at(&problem);
    require(fit->iterations <= 1 && fit->reml_hessian[5] == 0 && fit->reml_hessian[1] == 0,
            "the start or `fixed` was not used");
    require_near(fit->reml, searched->reml, 1e-6);
    require_near(relative_gap(square(fit->reml_hessian, 4), square(searched->reml_hessian, 4)), 0,
                 cheap ? 1e-6 : 1e-2);
    gamnum_fit_free(fit);
}
END_TEST

/* ---- The scale ---- */

/* The means are 3, 3, 3 and 6, so the relative residuals are -2/3, -1/3, 0 and 0. */
START_TEST(fletchers_scale_counts_the_rows_in_use) {
    const double x[] = {0, 0, 0, 1, 1};
    const double y[] = {1, 2, 3, 6, 99999};
    const double weights[] = {1, 1, 1, 1, 0};
    const double offset[] = {log(3), log(3), log(3), 0, 0};
    fit_problem problem = {.x = gamnum_vector(x, 5),
                           .model = {sizeof(gamnum_model), GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG,
                                     .y = gamnum_vector(y, 5), .weights = gamnum_vector(weights, 5),
                                     .offset = gamnum_vector(offset, 5)}};
    const gamnum_fit *fit = fit_ok(&problem);
    require_near(fit->scale, 5.0 / 27, 1e-9);
    require_near(fit->fletcher_scale, 5.0 / 27 / (1 + 2 * (-2.0 / 3 - 1.0 / 3) / 4), 1e-9);
    problem.model.family = GAMNUM_FAMILY_POISSON;
    require(fit_ok(&problem)->fletcher_scale == 1, "a known scale was corrected");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("inference");
    TCase *roots = add_case(suite, "roots");
    tcase_add_loop_test(roots, the_roots_give_the_covariance_and_the_information, 0, 4);
    tcase_add_loop_test(roots, an_empty_reference_level_spoils_no_other_variance, 0, 2);
    add_sampled_test(roots, variances_do_not_depend_on_a_covariates_origin, 14, 3);
    tcase_add_test(roots, root_variances_name_bad_input);
    TCase *hessian = add_case(suite, "hessian");
    add_sampled_test(hessian, the_hessian_and_betas_derivatives_match_differences, 2 * PAIR_COUNT,
                     25);
    tcase_add_test(add_case(suite, "scale"), fletchers_scale_counts_the_rows_in_use);
    tcase_add_loop_test(add_bulk_case(suite), a_search_gives_the_exact_hessian_where_that_is_cheap,
                        0, 2);
    return suite;
}
