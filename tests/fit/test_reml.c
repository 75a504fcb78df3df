/* gamnum_reml: its score, the minimum that it finds, and what must not change either. */
#include "base/elements.h"
#include "src/fit/laplace/laplace.h"
#include "src/fit/pirls/pirls.h"
#include "tests/fit/reference.h"

#include <math.h>
#include <string.h>

enum { ROWS = 600, COLUMNS = 20 };

static const family_and_link gaussian = {GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY};
static const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};

/* The score and edf of smooth_problem(every_pair[i]) from mgcv 1.8-41's gam(method = "REML"). */
static const double from_mgcv[PAIR_COUNT][2] = {
    {1072.011241, 14.145356}, {1077.022063, 14.558691}, {1066.952818, 15.274300},
    {525.215723, 11.716944},  {527.456350, 11.512313},  {524.804335, 12.098013},
    {522.723944, 12.445257},  {270.105498, 9.215196},   {2213.687972, 15.475500},
    {2207.771624, 15.516329}, {2213.475805, 15.457286}, {1025.276811, 14.501206},
    {1009.909840, 14.204311}, {1016.865193, 14.297974}, {2496.011067, 12.926670},
    {2492.437570, 13.633135}, {2497.509407, 13.068513},
};

START_TEST(every_family_and_link_gets_mgcvs_answer) {
    fit_problem problem = smooth_problem(every_pair[_i], ROWS);
    require(first_search(problem)->reml_iterations <= 15, "the search crawled");
    const gamnum_fit *fit = fit_ok(&problem);
    require_near(fit->reml, from_mgcv[_i][0], 3e-4);
    require_near(fit->edf / from_mgcv[_i][1], 1, 1e-3);
    fix_sp(&problem, fit);
    require_optimal(&problem, fit, 1e-8);
}
END_TEST

static double score_at(fit_problem problem, int j, double change, int k, double other) {
    problem.penalties[j].sp *= exp(change);
    problem.penalties[k].sp *= exp(other);
    return fit_ok(&problem)->reml;
}

/* A gradient without the weights' dependence on beta would stop on a slope of 1e-3 or more. */
START_TEST(the_score_is_level_at_the_answer) {
    fit_problem problem = smooth_problem(every_pair[_i % PAIR_COUNT], ROWS);
    for (int64_t i = 0; _i >= PAIR_COUNT && i < problem.x.rows; i++) {
        *cell(problem.x, i, 1) = 1 + 1e-7 * *cell(problem.x, i, 1);
    }
    problem.model.tolerance = 1e-13;
    const gamnum_fit *fit = fit_ok(&problem);
    require(_i < PAIR_COUNT || fit->used_qr, "the problem was too easy");
    fix_sp(&problem, fit);
    for (int j = 0; j < problem.model.penalty_count; j++) {
        double rise = score_at(problem, j, 0.01, j, 0) - score_at(problem, j, -0.01, j, 0);
        require_near(rise / 0.02, 0, 1e-4);
    }
}
END_TEST

START_TEST(the_hessian_is_exact_where_weights_are_constant) {
    fit_problem problem = smooth_problem(gaussian, ROWS);
    const gamnum_fit *fit = fit_ok(&problem);
    int count = (int)fit->penalty_count;
    gamnum_view hessian = scratch_copy(gamnum_matrix(fit->reml_hessian, count + 1, count + 1));
    fix_sp(&problem, fit);
    const double h = 0.005;
    for (int j = 0; j < count; j++) {
        for (int k = 0; k < count; k++) {
            double difference = score_at(problem, j, h, k, h) - score_at(problem, j, h, k, -h) -
                                score_at(problem, j, -h, k, h) + score_at(problem, j, -h, k, -h);
            double of_scale =
                *cell(hessian, j, count) * *cell(hessian, count, k) / *cell(hessian, count, count);
            require_near(*cell(hessian, j, k) - of_scale, difference / (4 * h * h), 1e-4);
        }
    }
}
END_TEST

/* y = (1, 2, 3, 6) about one mean: the restricted likelihood has a closed form. */
START_TEST(a_model_with_no_penalty_gets_its_score) {
    const double ones[] = {1, 1, 1, 1};
    const double y[] = {1, 2, 3, 6};
    fit_problem mean = {.x = gamnum_vector(ones, 4),
                        .model = {.size = sizeof(gamnum_model), .y = gamnum_vector(y, 4)},
                        .reml = true};
    require_near(fit_ok(&mean)->reml, 1.5 * (1 + log(2 * M_PI * 14 / 3)) + log(4) / 2, 1e-12);
    require_near(fit_ok(&mean)->reml_scale, 14.0 / 3, 1e-12);
    require_near(fit_ok(&mean)->reml_hessian[0], 1.5, 1e-12);
    mean.reml = false;
    const gamnum_fit *fit = fit_ok(&mean);
    require(isnan(fit->reml) && !fit->reml_iterations && !fit->reml_hessian, "pirls gave a score");
    mean.reml = true;
    mean.x.rows = mean.model.y.rows = 1;
    fit_with_status(&mean, GAMNUM_INVALID_ARGUMENT);
    require_message("1 rows cannot estimate the scale");
}
END_TEST

START_TEST(a_binomial_score_counts_the_trials) {
    const double one = 1;
    const double proportion = 0.3;
    const double trials = 10;
    fit_problem problem = {.x = gamnum_vector(&one, 1),
                           .model = {.size = sizeof(gamnum_model),
                                     .family = GAMNUM_FAMILY_BINOMIAL,
                                     .y = gamnum_vector(&proportion, 1),
                                     .weights = gamnum_vector(&trials, 1)},
                           .reml = true};
    double probability = 120 * pow(0.3, 3) * pow(0.7, 7);
    require_near(fit_ok(&problem)->reml, -log(probability) + log(2.1 / (2 * M_PI)) / 2, 1e-12);
}
END_TEST

typedef struct answer {
    double edf, reml;
    gamnum_view eta;
} answer;

static answer answer_to(const fit_problem *problem) {
    const gamnum_fit *fit = fit_ok(problem);
    return (answer){fit->edf, fit->reml, scratch_copy(gamnum_vector(fit->eta, fit->n))};
}

static void require_same_answer(const fit_problem *problem, answer expected) {
    answer actual = answer_to(problem);
    require_near(actual.edf / expected.edf, 1, 2e-4);
    require_near(relative_gap(actual.eta, expected.eta), 0, 2e-4);
}

START_TEST(the_scales_of_columns_and_penalties_do_not_matter) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    answer plain = answer_to(&problem);
    double scales[COLUMNS];
    for (int64_t j = 0; j < COLUMNS; j++) {
        scales[j] = pow(10, 8 * random_at(_i, j));
        for (int64_t i = 0; i < ROWS; i++) {
            *cell(problem.x, i, j) *= scales[j];
        }
    }
    for (int k = 0; k < problem.model.penalty_count; k++) {
        gamnum_penalty penalty = problem.penalties[k];
        const double *own = scales + penalty.first;
        for (int64_t j = 0; j < penalty.s.cols; j++) {
            for (int64_t i = 0; i < penalty.s.rows; i++) {
                *cell(penalty.s, i, j) *= own[i] * own[j] * pow(10, 30 * random_at(_i + 50, k));
            }
        }
    }
    require_same_answer(&problem, plain);
}
END_TEST

START_TEST(a_good_start_saves_trials_and_a_wild_one_does_no_harm) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    problem.model.penalty_count = 1;
    answer plain = answer_to(&problem);
    problem.penalties[0].sp = fit_ok(&problem)->sp[0];
    require(fit_ok(&problem)->reml_iterations == 1, "the start was not used");
    for (int power = -300; power <= 300; power += 600) {
        problem.penalties[0].sp = pow(10, power);
        require_same_answer(&problem, plain);
    }
}
END_TEST

START_TEST(a_fixed_sp_stays_and_zero_means_no_penalty) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    problem.penalties[2].fixed = true;
    problem.penalties[2].sp = 0.1;
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->sp[2] == 0.1 && fit->reml_hessian[10] == 0 && fit->reml_hessian[2] == 0,
            "it moved");
    problem.penalties[2].sp = 0;
    answer at_zero = answer_to(&problem);
    problem.model.penalty_count = 2;
    require_same_answer(&problem, at_zero);
    require_near(fit_ok(&problem)->reml, at_zero.reml, 1e-9);
}
END_TEST

START_TEST(a_repeated_or_empty_penalty_changes_nothing) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    answer plain = answer_to(&problem);
    problem.penalties[problem.model.penalty_count++] = problem.penalties[0];
    problem.penalties[3].s = _i ? problem.penalties[3].s : scratch_matrix(3, 3);
    require_same_answer(&problem, plain);
    require_near(fit_ok(&problem)->reml, plain.reml, 3e-4);
}
END_TEST

START_TEST(rounding_in_a_null_space_adds_no_rank) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    answer plain = answer_to(&problem);
    gamnum_penalty *penalty = &problem.penalties[0];
    int64_t size = penalty->s.rows;
    gamnum_view wider = scratch_matrix(size + 1, size + 1);
    gn_copy(penalty->s, gn_block(wider, 1, 1, size, size), GN_ALL);
    *cell(wider, 0, 0) = 1e-17;
    *penalty = (gamnum_penalty){wider, penalty->first - 1};
    require_same_answer(&problem, plain);
}
END_TEST

/* The residuals are zero, or orthogonal to every column, so no penalized coefficient is wanted. */
START_TEST(a_parameter_that_runs_off_leaves_its_null_space) {
    fit_problem problem = smooth_problem(gaussian, ROWS);
    problem.model.offset = gamnum_none();
    problem.reml = false;
    const gamnum_fit *fit = fit_ok(&problem);
    for (int64_t i = 0; i < ROWS; i++) {
        double *y = cell(problem.model.y, i, 0);
        *y = _i * *cell(problem.x, i, 1) + (_i == 2 ? *y - fit->eta[i] : 0);
    }
    problem.reml = true;
    fit = fit_ok(&problem);
    require_near(fit->edf, 4, 1e-3);
    require(isfinite(fit->reml) && fit->reml_iterations <= 12, "%d trials",
            (int)fit->reml_iterations);
}
END_TEST

/* A constant lies in the penalized columns here, so their rounding grows with sp. */
START_TEST(the_level_and_size_of_y_do_not_matter) {
    static const double level[] = {1, 1.7e9, 0};
    static const double size[] = {0, 1, 1e-150};
    const double difference[] = {1, -1, -1, 1};
    const double x[] = {1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1};
    double y[] = {-1, 0, 1, 1.25, 0.25, -0.75};
    for (int i = 0; i < 6; i++) {
        y[i] = level[_i] + size[_i] * (y[i] + (_i == 2 && i >= 3 ? 1.75 : 0));
    }
    fit_problem problem = {
        .x = gamnum_matrix(x, 6, 2),
        .penalties = {{gamnum_matrix(difference, 2, 2)}},
        .model = {.size = sizeof(gamnum_model), .y = gamnum_vector(y, 6), .penalty_count = 1},
        .reml = true};
    /* The difference of the two means keeps 1 - 1 / F of its degree of freedom, or none. */
    const gamnum_fit *fit = fit_ok(&problem);
    require_near(fit->edf, _i == 2 ? 2 - 1.0 / 6 : 1, 1e-3);
    require(fit->reml_iterations <= 12, "%d trials", (int)fit->reml_iterations);
}
END_TEST

START_TEST(a_wild_beta_to_start_from_does_no_harm) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    answer plain = answer_to(&problem);
    const double start[COLUMNS] = {40};
    problem.model.start = gamnum_vector(start, COLUMNS);
    require_same_answer(&problem, plain);
}
END_TEST

/* The separated rows are either one column's, or all but one column's. */
START_TEST(separated_rows_count_as_left_out) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    for (int64_t i = 0; i < ROWS; i++) {
        *cell(problem.x, i, 1) = (i < 50) == _i;
        *cell(problem.model.y, i, 0) *= i >= 50;
    }
    const gamnum_fit *fit = fit_ok(&problem);
    require(strstr(fit->warning, "separation"), "no warning");
    gamnum_view eta = scratch_copy(gamnum_vector(fit->eta + 50, ROWS - 50));
    gn_fill(gn_block(problem.model.weights, 0, 0, 50, 1), 0);
    fit = fit_ok(&problem);
    require_near(relative_gap(eta, gamnum_vector(fit->eta + 50, ROWS - 50)), 0, 2e-4);
}
END_TEST

START_TEST(a_strong_signal_takes_few_trials) {
    fit_problem problem = smooth_problem(poisson, ROWS);
    problem.model.offset = gamnum_none();
    draw_response(&problem, 1e9, 5);
    for (int64_t i = 0; i < ROWS; i++) {
        *cell(problem.model.y, i, 0) *= exp(*cell(problem.x, i, 5) - *cell(problem.x, i, 15));
    }
    require(first_search(problem)->reml_iterations <= 15, "the search crawled");
}
END_TEST

static int cancel_at(const gamnum_progress *progress, void *data) {
    return progress->iteration == *(int64_t *)data;
}

START_TEST(cancelling_and_the_limit_give_honest_statuses) {
    fit_problem problem = smooth_problem(gaussian, ROWS);
    int64_t last = fit_ok(&problem)->iterations;
    problem.model.progress = cancel_at;
    problem.model.progress_data = &last;
    require(!fit_with_status(&problem, GAMNUM_CANCELLED), "a fit came back");
    problem.model.progress = NULL;
    problem.model.max_iterations = 2;
    const gamnum_fit *fit = fit_with_status(&problem, GAMNUM_NOT_CONVERGED);
    require_message("reml: not converged after 2 trials");
    double score = fit->reml;
    fix_sp(&problem, fit);
    require_near(fit_ok(&problem)->reml, score, 1e-9);
}
END_TEST

typedef struct traffic {
    int64_t grams, large_uploads, x_bytes;
} traffic;

static void count_traffic(const gamnum_event *event, void *data) {
    traffic *seen = data;
    double rows = (double)event->rows;
    seen->grams += !strcmp(event->op, "pirls_pass") && event->flops >= rows * (500 + 24 * COLUMNS);
    seen->large_uploads += event->bytes_to_device > seen->x_bytes / 2;
}

START_TEST(x_is_sent_once_and_constant_weights_need_one_gram) {
    fit_problem problem = smooth_problem(_i ? poisson : gaussian, 5000);
    traffic seen = {.x_bytes = gn_bytes(problem.x)};
    gamnum_set_log(test_context(), count_traffic, &seen);
    const gamnum_fit *fit = fit_ok(&problem);
    require(seen.large_uploads == (backend_under_test() == ON_GPU), "X was sent again");
    require(_i ? seen.grams <= 4 * fit->reml_iterations : seen.grams == 1, "%d grams",
            (int)seen.grams);
}
END_TEST

static gamnum_status require_small_movers(gn_fitter *fitter) {
    gn_laplace laplace;
    gn_movers chosen;
    gamnum_view data = scratch_matrix(fitter->p, 1);
    gn_fill(data, 1);
    assert_ok(gn_laplace_open(&laplace, fitter, data.data));
    assert_ok(
        gn_movers_open(&chosen, fitter, &laplace.inverse, 1, laplace.penalty_logdet.overlaps));
    int64_t movers = 0;
    for (int64_t j = 0; j < fitter->penalties->count; j++) {
        movers += gn_mover_rank(&chosen, j) > 0;
    }
    require(movers > 5 && movers < 20 && gn_mover_rank(&chosen, fitter->penalties->count - 1) > 0,
            "%d penalties move, or not the smallest", (int)movers);
    gn_movers_close(&chosen);
    gn_laplace_close(&laplace);
    return GAMNUM_CANCELLED;
}

/* Each of them is cheap alone. */
START_TEST(of_many_overlapping_penalties_a_scan_moves_what_it_can_afford) {
    enum { COUNT = 40, SIZE = 80 };
    fit_problem problem = random_problem(gaussian, 100, SIZE, 1);
    gamnum_view ones = scratch_matrix(SIZE, 1);
    gn_fill(ones, 1);
    gamnum_penalty ridges[COUNT];
    for (int j = 0; j < COUNT; j++) {
        ridges[j] = (gamnum_penalty){gamnum_vector(ones.data, SIZE - j / 2), .sp = 1};
    }
    problem.model.penalties = ridges;
    problem.model.penalty_count = COUNT;
    gamnum_design *design = NULL;
    gamnum_fit *fit = NULL;
    assert_ok(gamnum_design_create(test_context(), problem.x, &design));
    assert_status(gn_fit_call(design, &problem.model, require_small_movers, &fit),
                  GAMNUM_CANCELLED);
    gamnum_design_free(design);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("reml");
    TCase *answers = add_case(suite, "answers");
    add_sampled_test(answers, every_family_and_link_gets_mgcvs_answer, PAIR_COUNT, 7);
    add_sampled_test(answers, the_score_is_level_at_the_answer, 2 * PAIR_COUNT, 13);
    tcase_add_test(answers, the_hessian_is_exact_where_weights_are_constant);
    tcase_add_test(answers, a_model_with_no_penalty_gets_its_score);
    tcase_add_test(answers, a_binomial_score_counts_the_trials);
    TCase *hard = add_case(suite, "hard");
    add_sampled_test(hard, the_scales_of_columns_and_penalties_do_not_matter, 8, 3);
    tcase_add_loop_test(hard, a_repeated_or_empty_penalty_changes_nothing, 0, 2);
    tcase_add_test(hard, rounding_in_a_null_space_adds_no_rank);
    tcase_add_loop_test(hard, a_parameter_that_runs_off_leaves_its_null_space, 0, 3);
    tcase_add_loop_test(hard, the_level_and_size_of_y_do_not_matter, 0, 3);
    tcase_add_test(hard, a_wild_beta_to_start_from_does_no_harm);
    tcase_add_loop_test(hard, separated_rows_count_as_left_out, 0, 2);
    tcase_add_test(hard, a_strong_signal_takes_few_trials);
    TCase *control = add_case(suite, "control");
    tcase_add_test(control, a_good_start_saves_trials_and_a_wild_one_does_no_harm);
    tcase_add_test(control, a_fixed_sp_stays_and_zero_means_no_penalty);
    tcase_add_test(control, of_many_overlapping_penalties_a_scan_moves_what_it_can_afford);
    tcase_add_test(control, cancelling_and_the_limit_give_honest_statuses);
    tcase_add_loop_test(control, x_is_sent_once_and_constant_weights_need_one_gram, 0, 2);
    return suite;
}
