/* Problems on which plain Fisher scoring with Cholesky fails or loses digits. */
#include "base/elements.h"
#include "base/family/table.h"
#include "tests/fit/reference.h"

#include <math.h>
#include <string.h>

#define PAIR(family, link) ((family_and_link){GAMNUM_FAMILY_##family, GAMNUM_LINK_##link})

static void note_switch(const gamnum_event *event, void *seen) {
    *(bool *)seen |= strstr(event->note, "switched to QR") != NULL;
}

START_TEST(columns_of_any_scale_keep_their_rank) {
    fit_problem problem = random_problem(every_pair[_i], 300, 9, 1);
    double range = _i % 2 ? 30 : 140;
    for (int64_t i = 0; i < 300; i++) {
        for (int64_t j = 0; j < 9; j++) {
            *cell(problem.x, i, j) *= pow(10, range * (double)(j - 4) / 4);
        }
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->rank == 9, "the rank is %d", (int)fit->rank);
    require_optimal(&problem, fit, 1e-8);
}
END_TEST

/* A raw cubic in calendar years. Its scaled X'X has a condition number of 4e12 over 120 years and
 * 3e14 over 60. */
START_TEST(nearly_collinear_columns_switch_to_qr) {
    fit_problem problem = random_problem(every_pair[_i % PAIR_COUNT], 400, 9, 2);
    for (int64_t i = 0; i < 400; i++) {
        double year = 1950 + (_i < PAIR_COUNT ? 60 : 30) * *cell(problem.x, i, 1);
        for (int64_t j = 1; j < 4; j++) {
            *cell(problem.x, i, j) = pow(year, (double)j);
        }
    }
    add_differences(&problem, 4, 5, 1, 10);
    bool logged = false;
    gamnum_set_log(test_context(), note_switch, &logged);
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->used_qr && logged && fit->rank == 9, "no switch to QR in the log");
    require_optimal(&problem, fit, 1e-6);
}
END_TEST

START_TEST(every_condition_number_is_held) {
    fit_problem problem =
        random_problem(_i % 2 ? PAIR(GAUSSIAN, IDENTITY) : PAIR(NEGBIN, LOG), 300, 8, 3);
    for (int64_t i = 0; i < 300; i++) {
        *cell(problem.x, i, 5) =
            *cell(problem.x, i, 1) + pow(10, -0.25 * _i) * *cell(problem.x, i, 5);
    }
    add_differences(&problem, 4, 4, 1, pow(10, -0.5 * _i));
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->rank == 8, "the rank is %d", (int)fit->rank);
    require_optimal(&problem, fit, 1e-7);
}
END_TEST

START_TEST(dependent_columns_are_dropped_by_name) {
    fit_problem problem = random_problem(every_pair[_i], 300, 8, 4);
    for (int64_t i = 0; i < 300; i++) {
        *cell(problem.x, i, 2) = 0;
        *cell(problem.x, i, 4) = 1e6 / 3 * *cell(problem.x, i, 1);
        *cell(problem.x, i, 7) = 0; /* the penalty still determines this one */
    }
    add_differences(&problem, 5, 3, 1, 2);
    for (int warm = 0; warm < 2; warm++) {
        const gamnum_fit *fit = fit_ok(&problem);
        require(fit->rank == 6 && fit->dropped[0] == 2 && fit->dropped[1] == 4, "%s", fit->warning);
        require(strstr(fit->warning, "rank 6 of 8: dropped columns 3, 5"), "%s", fit->warning);
        require_optimal(&problem, fit, 1e-8);
        problem.model.start = scratch_copy(gamnum_vector(fit->beta, 8));
        *cell(problem.model.start, 4, 0) = 1e-9;
    }
}
END_TEST

START_TEST(a_huge_penalty_hides_no_dependence_in_its_null_space) {
    fit_problem problem = random_problem(PAIR(POISSON, LOG), 200, 8, 5);
    for (int64_t i = 0; i < 200; i++) {
        *cell(problem.x, i, 1) = 0;
        for (int64_t j = 2; j < 8; j++) {
            *cell(problem.x, i, 1) += (double)j * *cell(problem.x, i, j);
        }
    }
    add_differences(&problem, 2, 6, 2, pow(10, 6 * _i));
    require(fit_ok(&problem)->rank == 7, "the rank is wrong");
}
END_TEST

START_TEST(more_columns_than_rows) {
    fit_problem problem = random_problem(every_pair[_i], 30, 45, 6);
    add_differences(&problem, 1, 44, 0, problem.model.link == GAMNUM_LINK_INVERSE ? 1e4 : 60);
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->rank == 45, "the rank is %d", (int)fit->rank);
    require_optimal(&problem, fit, 1e-8);
}
END_TEST

START_TEST(without_a_penalty_the_rank_is_at_most_the_rows) {
    fit_problem problem = random_problem(PAIR(GAMMA, LOG), 10, 25, 7);
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->rank == 10 && fit->deviance < 1e-20 && isnan(fit->scale),
            "it does not interpolate");
    require_near(fit->edf, 10, 1e-9);
    gn_fill(problem.x, 0);
    fit = fit_ok(&problem);
    require(fit->rank == 0 && fit->edf == 0 && fit->eta[3] == 0, "a zero design has rank zero");
}
END_TEST

START_TEST(small_theta_converges_quickly) {
    fit_problem problem = random_problem(PAIR(NEGBIN, LOG), 300, 6, 8);
    problem.model.theta = pow(10, -_i);
    for (int64_t i = 0; i < 300; i++) {
        *cell(problem.model.y, i, 0) = floor(5000 * pow(random_at(9, i), 30));
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->iterations < 25, "%d iterations", (int)fit->iterations);
    require_optimal(&problem, fit, 1e-8);
}
END_TEST

START_TEST(huge_smoothing_parameters_converge) {
    fit_problem problem = random_problem(every_pair[_i % PAIR_COUNT], 300, 14, 10);
    add_differences(&problem, 1, 9, 2, 1e12);
    add_differences(&problem, 6, 8, 1, 0.1);
    /* A column that only the penalty determines makes X'WX singular, so that R needs its own pass.
     */
    bool singular = _i >= PAIR_COUNT;
    gn_fill(gn_block(problem.x, 0, 13, singular ? 300 : 0, 1), 0);
    bool logged = false;
    gamnum_set_log(test_context(), note_switch, &logged);
    require_optimal(&problem, fit_ok(&problem), 1e-8);

    /* From here on nothing changes but logdet, by the penalty's rank. */
    problem.penalties[0].sp = 1e18;
    const gamnum_fit *fit = fit_ok(&problem);
    require_optimal(&problem, fit, 1e-7);
    gamnum_backend backend = backend_under_test() == ON_CPU ? GAMNUM_CPU : GAMNUM_GPU;
    require(logged && (gamnum_call_count(test_context(), "pirls_qr", backend) > 0) == singular,
            "the wrong path was taken");
    gamnum_fit limit = *fit;
    for (int power = 24; power < 200; power *= 2) {
        problem.penalties[0].sp = pow(10, power);
        fit = fit_ok(&problem);
        require(fit->rank == 14, "the rank is %d at 1e%d", (int)fit->rank, power);
        require_near(fit->penalized_deviance / limit.penalized_deviance, 1, 1e-9);
        require_near(fit->edf, limit.edf, 1e-8);
        require_near(fit->logdet, limit.logdet + 7 * (power - 18) * log(10), 1e-7);
    }
}
END_TEST

START_TEST(rounding_in_a_penalty_is_neither_refused_nor_magnified) {
    fit_problem problem = random_problem(PAIR(POISSON, LOG), 300, 10, 11);
    add_differences(&problem, 1, 8, 2, 1e14);
    fit_problem rounded = problem;
    gamnum_view s = rounded.penalties[0].s = scratch_matrix(9, 9);
    for (int64_t j = 0; j < 9; j++) {
        for (int64_t i = j; i < 9; i++) {
            double exact = i < 8 ? *cell(problem.penalties[0].s, i, j) : 0;
            *cell(s, i, j) = exact + 1e-15 * random_at(12, i + 9 * j);
        }
    }
    *cell(s, 8, 8) = -1e-16;
    require_optimal(&problem, fit_ok(&rounded), 1e-8);
}
END_TEST

START_TEST(a_perfect_fit_converges) {
    static const family_and_link pairs[] = {
        {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_LOG}, {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG},
        {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG},    {GAMNUM_FAMILY_NEGBIN, GAMNUM_LINK_LOG},
        {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOG}, {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY}};
    fit_problem problem = random_problem(pairs[_i], 100, 4, 13);
    for (int64_t i = 0; i < 100; i++) {
        double eta = -2 + *cell(problem.x, i, 1) / 3;
        *cell(problem.model.y, i, 0) = problem.model.link == GAMNUM_LINK_LOG ? exp(eta) : eta;
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->iterations < 12 && fabs(fit->deviance) < 1e-14, "the deviance is %g",
            fit->deviance);
    require_near(fit->beta[1], 1.0 / 3, 1e-8);
}
END_TEST

START_TEST(a_zero_response_is_fitted) {
    fit_problem problem =
        random_problem(_i ? PAIR(POISSON, LOG) : PAIR(GAUSSIAN, IDENTITY), 50, 3, 14);
    gn_fill(problem.model.y, 0);
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->deviance < 1e-12 && fit->saturated == (_i ? 50 : 0), "%s", fit->warning);
}
END_TEST

START_TEST(separation_succeeds_with_a_warning) {
    fit_problem problem = random_problem(every_pair[3 + _i % 4], 200, 4, 15);
    bool complete = _i < 4;
    for (int64_t i = 0; i < 200; i++) {
        bool above = *cell(problem.x, i, 1) > 0;
        *cell(problem.model.y, i, 0) = above || (!complete && *cell(problem.model.y, i, 0) > 0);
        *cell(problem.x, i, 1) = complete ? *cell(problem.x, i, 1) : above;
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->saturated > 50 && strstr(fit->warning, "separation"), "%s", fit->warning);
    require(gn_all_finite(gamnum_vector(fit->eta, 200), GN_ALL) && isfinite(fit->edf + fit->logdet),
            "not finite");
    require(!complete || fit->deviance < 1e-9, "the deviance is %g", fit->deviance);

    add_differences(&problem, 1, 3, 0, problem.model.link == GAMNUM_LINK_LOGIT ? 0.1 : 20);
    require_optimal(&problem, fit_ok(&problem), 1e-8);
}
END_TEST

START_TEST(huge_and_tiny_responses) {
    static const double levels[] = {1e15, 1e9, 1e100, 1e-100, 1e8, 1e-12};
    const family_and_link pairs[] = {PAIR(POISSON, LOG),  PAIR(NEGBIN, LOG),
                                     PAIR(GAMMA, LOG),    PAIR(GAMMA, INVERSE),
                                     PAIR(POISSON, SQRT), PAIR(GAUSSIAN, LOG)};
    fit_problem problem = random_problem(pairs[_i], 200, 5, 16);
    draw_response(&problem, levels[_i], 17);
    require_optimal(&problem, fit_ok(&problem), 1e-8);
}
END_TEST

START_TEST(a_small_group_converges_beside_huge_counts) {
    fit_problem problem = random_problem(PAIR(POISSON, LOG), 200, 2, 18);
    for (int64_t i = 0; i < 200; i++) {
        *cell(problem.x, i, 1) = i < 10;
        *cell(problem.model.y, i, 0) = i < 10 ? i == 0 : floor(1e9 * (2 + random_at(19, i)));
    }
    require_near(fit_ok(&problem)->eta[0], log(0.1), 1e-8);
}
END_TEST

/* The start from the data weighs the large responses, and its line is negative at the far end. */
START_TEST(the_first_step_is_kept_in_range) {
    fit_problem problem = random_problem(PAIR(GAMMA, INVERSE), 200, 2, 20);
    for (int64_t i = 0; i < 200; i++) {
        double x = *cell(problem.x, i, 1);
        *cell(problem.model.y, i, 0) =
            exp(6 * exp(-40 * (x + 0.5) * (x + 0.5)) + x * (x < -0.4 ? 9 : 0) + 4 * (x < -0.4));
    }
    require_optimal(&problem, fit_ok(&problem), 1e-8);
    gn_fill(gn_block(problem.x, 0, 0, 200, 1), 0);
    require(!fit_with_status(&problem, GAMNUM_NOT_CONVERGED), "there is no fit to return");
    require_message("no coefficients that keep every row in the range of the inverse link");
}
END_TEST

/* With the mean held to zero at x = 0, each link has its slope in closed form. */
START_TEST(an_optimum_on_the_edge_of_the_range_is_found) {
    const double x[] = {1, 1, 1, 1, 1, 0, 1, 2, 3, 4};
    const double counts[] = {0, 0, 1, 9, 30};
    const double shares[] = {1, 1, 1, 0.5, 0};
    const family_and_link pairs[] = {PAIR(POISSON, IDENTITY), PAIR(POISSON, SQRT),
                                     PAIR(BINOMIAL, LOG)};
    fit_problem problem = {.x = gamnum_matrix(x, 5, 2),
                           .model = {.size = sizeof(gamnum_model),
                                     .family = pairs[_i].family,
                                     .link = pairs[_i].link,
                                     .y = gamnum_vector(_i < 2 ? counts : shares, 5)}};
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->saturated == 1 && strstr(fit->warning, "edge of the link's range"), "%s",
            fit->warning);
    require_near(fit->beta[0], 0, 1e-8);
    double slope = fit->beta[1];
    if (_i < 2) {
        require_near(slope, _i == 0 ? 4 : sqrt(4.0 / 3), 1e-8);
    } else {
        require_near(1.5 / expm1(-3 * slope) + 4 / expm1(-4 * slope), 4.5, 1e-7);
    }
}
END_TEST

/* Weights this far apart keep the start from the data out of range. */
START_TEST(a_start_in_range_is_never_refused) {
    const double x[] = {1, 1, 1, 1, 2, 3};
    const double y[] = {1, 0, 0};
    const double weights[] = {1e-6, 1, 1e6};
    const double start[] = {-1, 0};
    fit_problem problem = {.x = gamnum_matrix(x, 3, 2),
                           .model = {sizeof(gamnum_model), GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOG,
                                     .y = gamnum_vector(y, 3), .weights = gamnum_vector(weights, 3),
                                     .start = gamnum_vector(start, 2)}};
    gamnum_design *design = NULL;
    gamnum_fit *fit = NULL;
    assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    (void)gamnum_pirls(design, &problem.model, &fit);
    require(fit, "%s", gamnum_message(test_context()));
    require_near(fit->deviance, 0, 1e-6);
    gamnum_fit_free(fit);
    gamnum_design_free(design);
}
END_TEST

/* Rounding decides whether a fit lands just inside the edge or walks the barrier's path to it. */
START_TEST(rows_at_the_edge_are_counted_however_they_got_there) {
    family_and_link pair = every_pair[_i];
    bool binomial = pair.family == GAMNUM_FAMILY_BINOMIAL;
    for (int64_t n = 1; n < 300 && !gn_family_of(pair.family).has_scale; n += 23) {
        fit_problem problem = random_problem(pair, n, 1, 1);
        gn_fill(problem.model.y, binomial);
        require(fit_ok(&problem)->saturated == n, "not all of %d rows", (int)n);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("hard fits");
    TCase *conditioning = add_case(suite, "conditioning");
    add_sampled_test(conditioning, columns_of_any_scale_keep_their_rank, PAIR_COUNT, 5);
    add_sampled_test(conditioning, nearly_collinear_columns_switch_to_qr, 2 * PAIR_COUNT, 5);
    tcase_add_loop_test(conditioning, every_condition_number_is_held, 10, 29);
    TCase *rank = add_case(suite, "rank");
    add_sampled_test(rank, dependent_columns_are_dropped_by_name, PAIR_COUNT, 5);
    tcase_add_loop_test(rank, a_huge_penalty_hides_no_dependence_in_its_null_space, 0, 5);
    add_sampled_test(rank, more_columns_than_rows, PAIR_COUNT, 5);
    tcase_add_test(rank, without_a_penalty_the_rank_is_at_most_the_rows);
    TCase *penalties = add_case(suite, "penalties");
    add_sampled_test(penalties, huge_smoothing_parameters_converge, 2 * PAIR_COUNT, 7);
    tcase_add_test(penalties, rounding_in_a_penalty_is_neither_refused_nor_magnified);
    TCase *responses = add_case(suite, "responses");
    tcase_add_loop_test(responses, small_theta_converges_quickly, 0, 5);
    tcase_add_loop_test(responses, a_perfect_fit_converges, 0, 6);
    tcase_add_loop_test(responses, a_zero_response_is_fitted, 0, 2);
    add_sampled_test(responses, separation_succeeds_with_a_warning, 8, 3);
    tcase_add_loop_test(responses, huge_and_tiny_responses, 0, 6);
    tcase_add_test(responses, a_small_group_converges_beside_huge_counts);
    TCase *range = add_case(suite, "range");
    tcase_add_test(range, the_first_step_is_kept_in_range);
    tcase_add_loop_test(range, an_optimum_on_the_edge_of_the_range_is_found, 0, 3);
    TCase *edges = add_case(suite, "starts and edges");
    tcase_add_test(edges, a_start_in_range_is_never_refused);
    add_sampled_test(edges, rows_at_the_edge_are_counted_however_they_got_there, PAIR_COUNT, 7);
    return suite;
}
