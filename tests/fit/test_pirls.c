/* gamnum_pirls on ordinary problems, its options, and what it refuses. */
#include "base/elements.h"
#include "tests/fit/reference.h"
#include "tests/support/operands.h"

#include <math.h>
#include <string.h>

static const family_and_link logistic = {GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOGIT};
static const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};

static fit_problem full_problem(family_and_link pair, int64_t n) {
    fit_problem problem = random_problem(pair, n, 12, 7);
    add_weights_and_offset(&problem, 8);
    add_differences(&problem, 2, 7, 2, 3);
    add_differences(&problem, 6, 6, 0, 20);
    return problem;
}

/* The deviance and edf of full_problem(every_pair[i], 1000) from mgcv 1.8-41's gam. */
static const double from_mgcv[PAIR_COUNT][2] = {
    {8649.61195579, 11.5973500814}, {8606.99231011, 11.9908514692}, {9125.69725406, 11.9998460554},
    {1823.84638399, 10.4309144823}, {1823.85751436, 11.3279186809}, {1823.25516041, 10.897901521},
    {1823.98425473, 10.5521237464}, {1822.87497856, 11.2984719563}, {2332.10492416, 11.9317266934},
    {2345.872526, 10.1803222869},   {2334.03559261, 11.8945063854}, {194.900077991, 11.9909508496},
    {189.441153106, 6.92920975219}, {185.211432037, 11.5973500814}, {2243.22852969, 11.6503628341},
    {2262.94868457, 8.01595207682}, {2247.94658182, 11.5551072891},
};

START_TEST(every_family_and_link_gets_mgcvs_answer) {
    fit_problem problem = full_problem(every_pair[_i], 1000);
    const gamnum_fit *fit = fit_ok(&problem);
    require_optimal(&problem, fit, 1e-8);
    require_near(fit->deviance / from_mgcv[_i][0], 1, 1e-7);
    require_near(fit->edf / from_mgcv[_i][1], 1, 1e-7);
    require(fit->rank == 12 && !fit->used_qr && !*fit->warning, "an easy fit was not");
}
END_TEST

START_TEST(random_shapes_are_optimal) {
    static const int64_t shapes[][2] = {{90, 1}, {257, 2}, {400, 5}, {1031, 17}, {700, 33}};
    const int64_t *shape = shapes[_i % 5];
    fit_problem problem = random_problem(every_pair[_i % PAIR_COUNT], shape[0], shape[1], 100 + _i);
    add_differences(&problem, 1, shape[1] - 1, 0, 40);
    require_optimal(&problem, fit_ok(&problem), 1e-8);
}
END_TEST

START_TEST(defaults_are_gaussian_with_the_usual_link) {
    const double x[] = {1, 1, 1, 1, 1, 2, 3, 4};
    const double y[] = {1, 3, 2, 6};
    fit_problem line = {.x = gamnum_matrix(x, 4, 2),
                        .model = {.size = sizeof(gamnum_model), .y = gamnum_vector(y, 4)}};
    const gamnum_fit *fit = fit_ok(&line);
    require_near(fit->beta[0], -0.5, 1e-14);
    require_near(fit->beta[1], 1.4, 1e-14);
    require_near(fit->scale, 2.1, 1e-14);
    require_near(fit->se[1], sqrt(2.1 / 5), 1e-14);
    require_near(fit->logdet, log(20), 1e-14);
}
END_TEST

START_TEST(x_may_have_any_placement) {
    fit_problem problem = full_problem(poisson, 300);
    fit_problem placed = problem;
    placement host = {placement_at(_i).layout, GAMNUM_HOST};
    placed.x = place(problem.x, placement_at(_i)).view;
    placed.model.y = place(problem.model.y, host).view;
    placed.model.weights = place(problem.model.weights, host).view;
    placed.model.offset = place(problem.model.offset, host).view;
    placed.penalties[0].s = place(problem.penalties[0].s, host).view;
    *cell(placed.penalties[0].s, 0, 1) = NAN; /* not read */
    require_optimal(&problem, fit_ok(&placed), 1e-8);
}
END_TEST

START_TEST(threads_and_streaming_change_only_rounding) {
    fit_problem problem = full_problem(logistic, 30000);
    for (int64_t i = 0; _i && i < problem.x.rows; i++) {
        *cell(problem.x, i, 1) += 1e5;
    }
    assert_ok(gamnum_set_option(test_context(), "threads", "3"));
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", "2000000"));
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->used_qr == _i, "the wrong path was taken");
    require_optimal(&problem, fit, 1e-8);
    gamnum_view first = scratch_copy(gamnum_vector(fit->beta, fit->p));
    require(same_bits(gamnum_vector(fit_ok(&problem)->beta, first.rows), first), "two runs differ");
}
END_TEST

START_TEST(rows_of_zero_weight_are_left_out) {
    fit_problem problem =
        random_problem((family_and_link){GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_INVERSE}, 200, 3, 1);
    problem.model.weights = scratch_matrix(200, 1);
    gn_fill(gn_block(problem.model.weights, 1, 0, 199, 1), 1);
    *cell(problem.x, 0, 0) = -5;
    *cell(problem.model.y, 0, 0) = 0;
    const gamnum_fit *fit = fit_ok(&problem);
    require(fit->eta[0] < 0, "the row's eta should be out of the link's range");
    require_optimal(&problem, fit, 1e-8);
}
END_TEST

START_TEST(a_warm_start_saves_iterations_and_a_wild_one_does_no_harm) {
    fit_problem problem = full_problem(every_pair[_i], 1000);
    gamnum_view start = scratch_copy(gamnum_vector(fit_ok(&problem)->beta, 12));
    problem.model.start = start;
    require(fit_ok(&problem)->iterations <= 1, "the start was not used");
    /* With a pole in the link, a wild start may find another local minimum. */
    for (int power = 0; power < 4 && every_pair[_i].link != GAMNUM_LINK_INVERSE; power++) {
        for (int64_t j = 0; j < 12; j++) {
            *cell(start, j, 0) = pow(10, power) * random_at(power, j);
        }
        require_near(fit_ok(&problem)->deviance / from_mgcv[_i][0], 1, 1e-7);
    }
}
END_TEST

typedef struct watcher {
    int64_t calls, cancel_at;
    double last;
} watcher;

static int watch(const gamnum_progress *progress, void *data) {
    watcher *seen = data;
    require(progress->iteration == ++seen->calls, "an iteration was skipped");
    require(progress->penalized_deviance <= seen->last * (1 + 1e-12), "the objective rose");
    require(progress->deviance < progress->penalized_deviance, "the penalty is missing");
    seen->last = progress->penalized_deviance;
    return seen->calls == seen->cancel_at;
}

START_TEST(progress_is_reported_and_can_cancel) {
    fit_problem problem = full_problem(logistic, 300);
    watcher seen = {.last = INFINITY};
    problem.model.progress = watch;
    problem.model.progress_data = &seen;
    const gamnum_fit *fit = fit_ok(&problem);
    require(seen.calls == fit->iterations, "not one call for each iteration");
    require_near(seen.last, fit->penalized_deviance, 1e-9);
    seen = (watcher){.cancel_at = 2, .last = INFINITY};
    require(!fit_with_status(&problem, GAMNUM_CANCELLED) && seen.calls == 2, "it went on");
}
END_TEST

START_TEST(the_iteration_limit_gives_an_honest_status) {
    fit_problem problem = full_problem(logistic, 300);
    problem.model.max_iterations = 1;
    const gamnum_fit *fit = fit_with_status(&problem, GAMNUM_NOT_CONVERGED);
    require_message("not converged after 1 iteration");
    require(fit && fit->iterations == 1 && isfinite(fit->edf), "the last point is missing");
}
END_TEST

typedef struct traffic {
    int64_t passes, bytes, most_passes, most_bytes;
} traffic;

static void count_traffic(const gamnum_event *event, void *data) {
    traffic *seen = data;
    seen->passes += strncmp(event->op, "pirls", 5) == 0;
    seen->bytes += event->bytes_to_device + event->bytes_from_device;
}

static int close_iteration(const gamnum_progress *progress, void *data) {
    traffic *seen = data;
    if (progress->iteration > 1 && progress->iteration < 4) {
        seen->most_passes = gn_max(seen->most_passes, seen->passes);
        seen->most_bytes = gn_max(seen->most_bytes, seen->bytes);
    }
    seen->passes = seen->bytes = 0;
    return 0;
}

START_TEST(an_iteration_is_one_pass_and_moves_only_vectors_of_size_p) {
    fit_problem problem = random_problem(logistic, 5000, 64, 3);
    add_weights_and_offset(&problem, 4);
    add_differences(&problem, 1, 63, 2, 1);
    traffic seen = {0};
    problem.model.progress = close_iteration;
    problem.model.progress_data = &seen;
    gamnum_set_log(test_context(), count_traffic, &seen);
    require(fit_ok(&problem)->iterations >= 4, "too few iterations to judge");
    require(seen.most_passes == 1, "%d passes in an iteration", (int)seen.most_passes);
    require(seen.most_bytes < (int64_t)sizeof(double) * 20 * 64, "%d bytes moved",
            (int)seen.most_bytes);
}
END_TEST

static void require_refusal(const fit_problem *problem, gamnum_status status, const char *words) {
    require(!fit_with_status(problem, status), "a refusal came with a fit");
    require_message(words);
}

/* Refused with this value in the cell, which is then put back. */
static void spoil(const fit_problem *problem, double *where, double value, const char *words) {
    double kept = *where;
    *where = value;
    require_refusal(problem, isfinite(value) ? GAMNUM_INVALID_ARGUMENT : GAMNUM_NOT_FINITE, words);
    *where = kept;
}

START_TEST(bad_values_are_refused_by_name_and_row) {
    fit_problem problem = full_problem(logistic, 300);
    gamnum_model *model = &problem.model;
    *cell(model->weights, 6, 0) = 1;
    spoil(&problem, cell(model->y, 6, 0), 2, "y is 2 at row 7, but a binomial response");
    spoil(&problem, cell(model->y, 6, 0), NAN, "y is NaN at row 7");
    spoil(&problem, cell(model->weights, 8, 0), -1, "weights is -1 at row 9");
    spoil(&problem, cell(model->offset, 0, 0), INFINITY, "offset is infinite at row 1");
    spoil(&problem, cell(problem.x, 299, 4), NAN, "X is NaN at row 300, column 5");
    *cell(model->weights, 20, 0) = 0;
    spoil(&problem, cell(problem.x, 20, 11), -INFINITY, "X is infinite at row 21, column 12");
    spoil(&problem, cell(problem.penalties[1].s, 3, 3), -1e-6,
          "penalty 2 is not positive semidefinite at row 4");
    spoil(&problem, cell(problem.penalties[0].s, 1, 0), -2.001,
          "penalty 1 is not positive semidefinite");
    spoil(&problem, cell(problem.penalties[0].s, 2, 1), NAN, "penalty 1 is NaN at row 3, column 2");
    spoil(&problem, &problem.penalties[1].sp, -1, "sp of penalty 2");
    model->start = scratch_matrix(12, 1);
    spoil(&problem, cell(model->start, 1, 0), NAN, "start is NaN at row 2");
    spoil(&problem, cell(problem.x, 3, 2), NAN, "X is NaN at row 4, column 3");
    *model = (gamnum_model){.size = sizeof *model, .family = GAMNUM_FAMILY_POISSON, .y = model->y};
    spoil(&problem, cell(model->y, 2, 0), -1, "y is -1 at row 3, but a poisson response");
    model->family = GAMNUM_FAMILY_GAMMA;
    require_refusal(&problem, GAMNUM_INVALID_ARGUMENT, "a gamma response must be positive");
}
END_TEST

START_TEST(bad_models_are_refused) {
    const fit_problem good = full_problem(poisson, 50);
    fit_problem bad;
#define REFUSED(change, words)                                                                     \
    (bad = good, bad.change, require_refusal(&bad, GAMNUM_INVALID_ARGUMENT, words))
    REFUSED(model.size = 0, "size");
    REFUSED(model.link = GAMNUM_LINK_LOGIT,
            "does not take the logit link, only identity, log, inverse, sqrt");
    REFUSED(model.family = GAMNUM_FAMILY_NEGBIN, "needs a positive, finite theta");
    REFUSED(model.theta = 1, "the poisson family takes no theta");
    REFUSED(model.tolerance = -1, "tolerance");
    REFUSED(model.max_iterations = -1, "max_iterations");
    REFUSED(model.penalty_count = -1, "penalty_count");
    REFUSED(model.y.rows = 49, "y is 49 x 1 but must be 50 x 1");
    REFUSED(model.y.data = NULL, "pirls: y ");
    REFUSED(model.y.type = GAMNUM_F32, "y must be one matrix of doubles");
    REFUSED(model.weights = scratch_matrix(50, 1), "no row has a positive weight");
    REFUSED(penalties[1].first = 7, "penalty 2 has 6 rows at offset 7, but X has 12 columns");
    REFUSED(penalties[0].s.cols = 6, "penalty 1 is 7 x 6");
    require(gamnum_pirls(NULL, &good.model, NULL) == GAMNUM_INVALID_ARGUMENT, "no design");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("pirls");
    TCase *answers = add_case(suite, "answers");
    add_sampled_test(answers, every_family_and_link_gets_mgcvs_answer, PAIR_COUNT, 5);
    add_sampled_test(answers, random_shapes_are_optimal, 2 * PAIR_COUNT, 5);
    tcase_add_test(answers, defaults_are_gaussian_with_the_usual_link);
    tcase_add_loop_test(answers, x_may_have_any_placement, 0, placement_count());
    tcase_add_test(answers, rows_of_zero_weight_are_left_out);
    TCase *large = add_bulk_case(suite);
    tcase_add_loop_test(large, threads_and_streaming_change_only_rounding, 0, 2);
    tcase_add_test(large, an_iteration_is_one_pass_and_moves_only_vectors_of_size_p);
    TCase *control = add_case(suite, "control");
    add_sampled_test(control, a_warm_start_saves_iterations_and_a_wild_one_does_no_harm, PAIR_COUNT,
                     5);
    tcase_add_test(control, progress_is_reported_and_can_cancel);
    tcase_add_test(control, the_iteration_limit_gives_an_honest_status);
    TCase *refusals = add_case(suite, "refusals");
    tcase_add_test(refusals, bad_values_are_refused_by_name_and_row);
    tcase_add_test(refusals, bad_models_are_refused);
    return suite;
}
