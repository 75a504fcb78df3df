/* GCV and UBRE, as a caller sees them. */
#include "base/elements.h"
#include "tests/fit/problem.h"

#include <math.h>
#include <string.h>

enum { ROWS = 300, COLUMNS = 20 };

static const family_and_link gaussian = {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY};
static const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};
static const family_and_link gamma_log = {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG};

static fit_problem by_gcv(fit_problem problem) {
    problem.reml = true;
    problem.model.criterion = GAMNUM_CRITERION_GCV;
    return problem;
}

static double rows_in_use(const fit_problem *problem) {
    double rows = 0;
    for (int64_t i = 0; i < problem->x.rows; i++) {
        rows += !gn_present(problem->model.weights) || *cell(problem->model.weights, i, 0) > 0;
    }
    return rows;
}

/* By its definition, from a fit at fixed sp. */
static double plain_score(fit_problem problem) {
    problem.reml = false;
    const gamnum_fit *fit = fit_ok(&problem);
    gamnum_family family = problem.model.family;
    double n = rows_in_use(&problem);
    double edf = (problem.model.gamma > 0 ? problem.model.gamma : 1) * fit->edf;
    bool has_scale = family == GAMNUM_FAMILY_GAUSSIAN || family == GAMNUM_FAMILY_GAMMA;
    double scale = problem.model.scale != 0 ? problem.model.scale : has_scale ? -1 : 1;
    return scale > 0 ? fit->deviance / n - scale + 2 * scale * edf / n
           : edf < n ? n * fit->deviance / ((n - edf) * (n - edf))
                     : INFINITY;
}

static void require_minimum(fit_problem problem, const gamnum_fit *fit) {
    double score = fit->reml;
    double unit = 2 * fmax(fabs(score), 1) / rows_in_use(&problem); /* of log likelihood */
    fix_sp(&problem, fit);
    require_near(plain_score(problem), score, 1e-5 * unit);
    for (int j = 0; j < 2 * problem.model.penalty_count; j++) {
        fit_problem nearby = problem;
        nearby.penalties[j / 2].sp *= exp(j % 2 ? 0.02 : -0.02);
        double other = plain_score(nearby);
        require(other > score - 1e-5 * unit, "%.12g, but %.12g nearby", score, other);
    }
}

START_TEST(every_family_and_link_ends_at_a_minimum) {
    fit_problem problem = by_gcv(smooth_problem(every_pair[_i], 2 * (int64_t)ROWS));
    problem.model.gamma = _i % 2 ? 1.4 : 0;
    gamnum_fit first = *first_search(problem);
    bool nearly_separates = first.sp[0] < 1e-4;
    require(first.reml_iterations <= (nearly_separates ? 20 : 10), "%d trials",
            (int)first.reml_iterations);
    const gamnum_fit *fit = fit_ok(&problem);
    bool is_linear = every_pair[_i].family == GAMNUM_FAMILY_GAUSSIAN &&
                     every_pair[_i].link == GAMNUM_LINK_IDENTITY;
    require((fit->reml_iterations == first.reml_iterations) == is_linear, "%d trials in all",
            (int)fit->reml_iterations);
    require(fit->reml <= first.reml + 1e-8 * fabs(first.reml), "other starts did harm");
    require(fit->reml_scale == fit->scale && !fit->reml_hessian_is_exact, "the wrong report");
    require_minimum(problem, fit);
}
END_TEST

START_TEST(the_scale_chooses_between_gcv_and_ubre) {
    fit_problem problem = by_gcv(smooth_problem(_i ? poisson : gaussian, ROWS));
    problem.model.scale = _i == 2 ? -1 : 2.5;
    const gamnum_fit *fit = fit_ok(&problem);
    require((fit->scale == 2.5) == (_i != 2) && fit->scale != 1, "the scale is %g", fit->scale);
    require_minimum(problem, fit);
}
END_TEST

START_TEST(the_hessian_and_the_moves_are_in_the_scores_units) {
    fit_problem problem = by_gcv(smooth_problem(gaussian, ROWS));
    problem.model.scale = _i;
    const gamnum_fit *fit = fit_ok(&problem);
    double score = fit->reml;
    double curvature = fit->reml_hessian[0];
    double beta = fit->beta[5];
    double move = fit->beta_derivatives[5];
    fix_sp(&problem, fit);
    problem.penalties[0].sp *= exp(-1e-3);
    double below = plain_score(problem);
    problem.penalties[0].sp *= exp(2e-3);
    require_near((plain_score(problem) - 2 * score + below) / 1e-6 / curvature, 1, 0.01);
    require_near((fit_ok(&problem)->beta[5] - beta) / 1e-3 / move, 1, 0.01);
}
END_TEST

/* One curve in hat functions, with a slow wave and a fast one. */
static fit_problem waves_problem(family_and_link pair, int64_t rows, double fast, uint64_t seed) {
    fit_problem problem = random_problem(pair, rows, COLUMNS, seed);
    for (int64_t i = 0; i < rows; i++) {
        double place = (double)i / (double)(rows - 1);
        for (int64_t k = 0; k < COLUMNS; k++) {
            *cell(problem.x, i, k) = fmax(1 - fabs(place * (COLUMNS - 1) - (double)k), 0);
        }
        double mean = 20 + 6 * sin(2 * M_PI * place) + fast * sin(15 * M_PI * place);
        *cell(problem.model.y, i, 0) = round(mean + 7 * random_at(seed + 1, (uint64_t)i));
    }
    add_differences(&problem, 0, COLUMNS, 2, 0);
    return by_gcv(problem);
}

/* Of a grid over the one sp, with the number of its local minima. */
static double lowest_on_grid(fit_problem problem, int *minima) {
    double lowest = INFINITY;
    double last[2] = {NAN, NAN};
    for (int log_sp = -10; log_sp <= 10; log_sp++) {
        problem.penalties[0].sp = exp(log_sp);
        double score = plain_score(problem);
        *minima += last[1] < score && last[1] < last[0];
        lowest = fmin(lowest, score);
        last[0] = last[1];
        last[1] = score;
    }
    return lowest;
}

/* The search starts in each basin in turn. */
START_TEST(the_lower_of_two_minima_is_found) {
    int with_two = 0;
    for (uint64_t seed = 0; seed < 8; seed++) {
        fit_problem problem = waves_problem(_i ? poisson : gaussian, 80, 3, 2 * seed);
        int minima = 0;
        double lowest = lowest_on_grid(problem, &minima);
        with_two += minima > 1;
        for (int start = 0; start < 2; start++) {
            problem.penalties[0].sp = start ? 100 : 0.01;
            double found = fit_ok(&problem)->reml;
            require(found < lowest + 0.005 * fmax(lowest, 1), "%g, but %g on the grid", found,
                    lowest);
        }
    }
    require(with_two >= 2, "only %d scores had two minima", with_two);
}
END_TEST

/* The working model at the start prefers the smooth end, but the wiggly one is lower. */
START_TEST(the_basin_of_the_start_is_searched_too) {
    static const uint64_t seeds[] = {20, 84, 120, 232};
    const family_and_link logistic = {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOGIT};
    fit_problem problem = waves_problem(logistic, 100, 3, seeds[_i]);
    for (int64_t i = 0; i < problem.x.rows; i++) {
        *cell(problem.model.y, i, 0) = *cell(problem.model.y, i, 0) > 20;
    }
    int minima = 0;
    double lowest = lowest_on_grid(problem, &minima);
    double found = fit_ok(&problem)->reml;
    require(minima > 0 && found < lowest + 1e-3, "%g, but %g on the grid", found, lowest);
}
END_TEST

/* As many rows as columns, or fewer, so that edf nears n as the sp falls. A large gamma puts the
 * usual start past the pole. */
START_TEST(edf_stays_below_the_pole) {
    static const double gammas[] = {1, 1.4, 4};
    fit_problem problem = waves_problem(gaussian, _i % 2 ? COLUMNS : 14, _i < 6 ? 0 : 30, _i);
    problem.model.gamma = gammas[_i % 3];
    int minima = 0;
    double lowest = lowest_on_grid(problem, &minima);
    const gamnum_fit *fit = fit_ok(&problem);
    require(problem.model.gamma * fit->edf < (double)fit->n, "edf is %g", fit->edf);
    require(fit->reml < 1.01 * lowest, "%g, but %g on the grid", fit->reml, lowest);
}
END_TEST

START_TEST(too_few_rows_for_gamma_are_refused) {
    fit_problem problem = waves_problem(gaussian, _i ? 2 : 14, 0, 1);
    problem.model.gamma = _i ? 1 : 8;
    fit_with_status(&problem, GAMNUM_INVALID_ARGUMENT);
    require_message("GCV needs more rows than gamma times the edf");
    problem.model.scale = 1;
    require(fit_ok(&problem)->edf > 1.99, "UBRE has no such limit");
}
END_TEST

/* The mean is a line, which no penalty sees, or else needs every column. */
START_TEST(a_perfect_fit_ends_finite) {
    static const double sizes[] = {1, 1e-100, 1e60};
    bool is_line = _i % 2;
    bool is_gamma = _i / 2 % 2;
    fit_problem problem = by_gcv(smooth_problem(is_gamma ? gamma_log : gaussian, ROWS));
    problem.model.offset = gamnum_none();
    for (int64_t i = 0; i < ROWS; i++) {
        double eta = 3;
        for (int64_t j = 1; j < (is_line ? 2 : COLUMNS); j++) {
            eta += 0.1 * random_at(_i, (uint64_t)j) * *cell(problem.x, i, j);
        }
        *cell(problem.model.y, i, 0) = sizes[_i / 4] * (is_gamma ? exp(eta) : eta);
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require(isfinite(fit->reml), "the score is %g", fit->reml);
    require_near(fit->edf, is_line ? 4 : COLUMNS, 1e-2);
    require(first_search(problem)->reml_iterations <= 25, "the search crawled");
}
END_TEST

START_TEST(the_units_of_y_do_not_matter) {
    fit_problem problem = by_gcv(smooth_problem(_i % 2 ? gamma_log : gaussian, ROWS));
    double edf = fit_ok(&problem)->edf;
    double factor = _i < 2 ? 1e140 : 1e-140;
    for (int64_t i = 0; i < ROWS; i++) {
        *cell(problem.model.y, i, 0) *= factor;
        *cell(problem.model.offset, i, 0) *= _i % 2 ? 1 : factor;
    }
    require_near(fit_ok(&problem)->edf, edf, 1e-3);
}
END_TEST

/* Passes are costly here, so the working model is searched first. */
START_TEST(a_long_design_takes_few_trials) {
    fit_problem problem = by_gcv(random_problem(_i ? gamma_log : poisson, 14000, 100, 5));
    add_differences(&problem, 1, 9, 0, 0);
    add_differences(&problem, 10, 90, 0, 0);
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->reml_iterations <= 3, "%d trials", (int)fit->reml_iterations);
    require_minimum(problem, fit);
}
END_TEST

START_TEST(a_model_with_no_penalty_has_a_score) {
    fit_problem problem = by_gcv(random_problem(_i ? gamma_log : gaussian, ROWS, 4, 5));
    double score = fit_ok(&problem)->reml;
    require_near(score / plain_score(problem), 1, 1e-9);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("prediction");
    TCase *minimum = add_case(suite, "minimum");
    add_sampled_test(minimum, every_family_and_link_ends_at_a_minimum, PAIR_COUNT, 7);
    tcase_add_loop_test(minimum, the_scale_chooses_between_gcv_and_ubre, 0, 3);
    tcase_add_loop_test(minimum, the_hessian_and_the_moves_are_in_the_scores_units, 0, 2);
    add_sampled_test(minimum, the_lower_of_two_minima_is_found, 2, 2);
    add_sampled_test(minimum, the_basin_of_the_start_is_searched_too, 4, 3);
    TCase *edges = add_case(suite, "edges");
    add_sampled_test(edges, edf_stays_below_the_pole, 12, 5);
    tcase_add_loop_test(edges, too_few_rows_for_gamma_are_refused, 0, 2);
    add_sampled_test(edges, a_perfect_fit_ends_finite, 12, 5);
    tcase_add_loop_test(edges, the_units_of_y_do_not_matter, 0, 4);
    tcase_add_loop_test(edges, a_model_with_no_penalty_has_a_score, 0, 2);
    add_sampled_test(add_bulk_case(suite), a_long_design_takes_few_trials, 2, 2);
    return suite;
}
