/* gamnum_pirls_many against gamnum_pirls on each response. */
#include "base/elements.h"
#include "tests/fit/problem.h"
#include "tests/support/operands.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const family_and_link negbin = {GAMNUM_FAMILY_NEGBIN, GAMNUM_LINK_LOG};

static gamnum_view column(gamnum_view view, int64_t response) {
    return gn_present(view) && view.cols > 1 ? gn_block(view, 0, response, view.rows, 1) : view;
}

/* Bit 0 of `own` gives each response its weights, bit 1 its offset, and bit 2 its sp and theta. */
static fit_problem many_problem(family_and_link pair, int64_t n, int64_t p, int64_t count,
                                int own) {
    fit_problem problem = random_problem(pair, n, p, 1);
    add_differences(&problem, 1, p - 1, 1, 3);
    add_differences(&problem, p / 2, p - p / 2, 0, 10);
    gamnum_view y = scratch_matrix(n, count);
    gamnum_view weights = scratch_matrix(n, count);
    gamnum_view offset = scratch_matrix(n, count);
    gamnum_view settings = scratch_matrix(3, count);
    gamnum_model *model = &problem.model;
    for (int64_t r = 0; r < count; r++) {
        draw_response(&problem, 3 + (double)(r % 5), r);
        add_weights_and_offset(&problem, 2 * r);
        gn_copy(model->y, column(y, r), GN_ALL);
        gn_copy(model->weights, column(weights, r), GN_ALL);
        gn_copy(model->offset, column(offset, r), GN_ALL);
        for (int64_t k = 0; k < 3; k++) {
            *cell(settings, k, r) = exp(2 * random_at(k, r));
        }
    }
    model->y = y;
    model->weights = own & 1 ? weights : model->weights;
    model->offset = own & 2 ? offset : model->offset;
    if (own & 4) {
        model->each_sp = gn_block(settings, 0, 0, 2, count);
        model->each_theta = pair.family == GAMNUM_FAMILY_NEGBIN ? gn_block(settings, 2, 0, 1, count)
                                                                : gamnum_none();
    }
    return problem;
}

static gamnum_fits *fit_many(const fit_problem *problem, gamnum_status status) {
    gamnum_design *design = NULL;
    gamnum_fits *fits = NULL;
    gamnum_model model = model_of(problem);
    assert_ok(gamnum_design_create(test_context(), problem->x, &design));
    assert_status(gamnum_pirls_many(design, &model, &fits), status);
    gamnum_design_free(design);
    return fits;
}

static fit_problem one_of(fit_problem problem, int64_t r) {
    gamnum_model *model = &problem.model;
    model->y = column(model->y, r);
    model->weights = column(model->weights, r);
    model->offset = column(model->offset, r);
    model->theta = gn_present(model->each_theta) ? *cell(model->each_theta, 0, r) : model->theta;
    for (int64_t k = 0; gn_present(model->each_sp) && k < model->penalty_count; k++) {
        problem.penalties[k].sp = *cell(model->each_sp, k, r);
    }
    model->each_sp = model->each_theta = gamnum_none();
    model->progress = NULL;
    return problem;
}

static void require_as_single(const fit_problem *problem, const gamnum_fits *fits, int64_t r) {
    int64_t p = fits->p;
    fit_problem one = one_of(*problem, r);
    const gamnum_fit *fit = fit_with_status(&one, fits->status[r]);
    if (!fit) {
        require(all_nan(gamnum_vector(fits->beta + r * p, p)) && isnan(fits->edf[r]), "not NaN");
        return;
    }
    require(fits->rank[r] == fit->rank && fits->saturated[r] == fit->saturated &&
                llabs(fits->iterations[r] - fit->iterations) <= 1,
            "the counts of response %d differ", (int)r);
    require_near(fits->deviance[r], fit->deviance, 1e-8 * (1 + fit->deviance));
    require_near(fits->penalized_deviance[r], fit->penalized_deviance, 1e-8 * (1 + fit->deviance));
    require_near(fits->edf[r], fit->edf, 1e-7);
    if (fit->saturated == 0) {
        require_near(fits->logdet[r], fit->logdet, 1e-7);
        require_near(fits->scale[r] / fit->scale, 1, 1e-8);
        require(relative_gap(gamnum_vector(fits->beta + r * p, p), gamnum_vector(fit->beta, p)) <
                        1e-7 &&
                    relative_gap(gamnum_vector(fits->se + r * p, p), gamnum_vector(fit->se, p)) <
                        1e-7,
                "beta or se of response %d differs", (int)r);
    }
}

/* Compares every `stride`th response, and the last, and frees the fits. */
static void require_as_singles(const fit_problem *problem, gamnum_fits *fits, int64_t stride) {
    for (int64_t r = (fits->count - 1) % stride; r < fits->count; r += stride) {
        require_as_single(problem, fits, r);
    }
    gamnum_fits_free(fits);
}

static int64_t careful_passes(void) {
    return gamnum_call_count(test_context(), "pirls_pass", GAMNUM_CPU) +
           gamnum_call_count(test_context(), "pirls_pass", GAMNUM_GPU);
}

START_TEST(every_family_and_link_matches_single_fits) {
    fit_problem problem = many_problem(every_pair[_i], 301, 7, 5, _i % 8);
    if (problem.model.family == GAMNUM_FAMILY_BINOMIAL && problem.model.link == GAMNUM_LINK_LOG) {
        /* Responses of one would draw the first step out of range. */
        gamnum_view y = problem.model.y;
        for (int64_t i = 0; i < gn_elements(y); i++) {
            *cell(y, i, 0) = 0.1 + 0.4 * *cell(y, i, 0);
        }
    }
    gamnum_fits *fits = fit_many(&problem, GAMNUM_OK);
    require(careful_passes() == 0, "the careful path ran");
    require_as_singles(&problem, fits, 1);
}
END_TEST

START_TEST(a_step_out_of_range_takes_the_careful_path) {
    fit_problem problem =
        many_problem((family_and_link){GAMNUM_FAMILY_BINOMIAL, GAMNUM_LINK_LOG}, 301, 7, 5, 7);
    gamnum_fits *fits = fit_many(&problem, GAMNUM_OK);
    require(careful_passes() > 0, "the problem was too easy");
    require_as_singles(&problem, fits, 1);
}
END_TEST

START_TEST(ordinary_responses_stay_on_the_fast_path) {
    static const int64_t shapes[][3] = {{100, 2, 1},  {40, 3, 70}, {500, 20, 37}, {260, 33, 9},
                                        {300, 64, 3}, {97, 5, 20}, {200, 70, 2},  {513, 16, 11}};
    fit_problem problem = many_problem(negbin, shapes[_i][0], shapes[_i][1], shapes[_i][2], _i);
    fit_problem placed = problem;
    placed.x = place(problem.x, placement_at(_i)).view;
    placed.model.y =
        place(problem.model.y, (placement){placement_at(_i + 1).layout, GAMNUM_HOST}).view;
    assert_ok(gamnum_set_option(test_context(), "threads", "3"));
    gamnum_fits *fits = fit_many(&placed, GAMNUM_OK);
    require(careful_passes() == 0, "the careful path ran");
    require_as_singles(&problem, fits, 4);
}
END_TEST

/* A GPU's first Hessians are in TF32, which lacks the digits or the range for these columns. */
START_TEST(a_design_that_needs_doubles_stays_on_the_fast_path) {
    static const double scales[] = {1, 1e-24, 1e24};
    fit_problem problem = many_problem(negbin, 200, 17, 3, 3);
    problem.model.penalty_count = 0;
    for (int64_t i = 0; i < problem.x.rows; i++) {
        double *last = cell(problem.x, i, 16);
        *last = _i == 0 ? *cell(problem.x, i, 15) + *last / 300 : *last * scales[_i];
    }
    gamnum_fits *fits = fit_many(&problem, GAMNUM_OK);
    require(careful_passes() == 0, "the careful path ran");
    require_as_singles(&problem, fits, 1);
}
END_TEST

/* A Hessian too large for shared memory; many rows; and chunks that must shrink to fit. */
START_TEST(fits_repeat_exactly_within_a_memory_limit) {
    static const int64_t shapes[][3] = {{330, 270, 2}, {3001, 12, 5}, {700, 4, 150}};
    fit_problem problem =
        many_problem(negbin, shapes[_i][0], shapes[_i][1], shapes[_i][2], 2 * _i + 1);
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", _i ? "1500000" : "8000000"));
    gamnum_fits *fits = fit_many(&problem, GAMNUM_OK);
    gamnum_fits *again = fit_many(&problem, GAMNUM_OK);
    size_t bytes = (size_t)(fits->p * fits->count) * sizeof(double);
    require(careful_passes() == 0, "the careful path ran");
    require(memcmp(fits->beta, again->beta, bytes) == 0 && memcmp(fits->se, again->se, bytes) == 0,
            "the second call differs");
    gamnum_fits_free(again);
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", "0"));
    require_as_singles(&problem, fits, 7);
}
END_TEST

START_TEST(a_bad_or_hard_response_disturbs_no_other) {
    fit_problem problem = many_problem(negbin, 120, 6, 12, 7);
    const gamnum_model *model = &problem.model;
    *cell(model->y, 4, 1) = NAN;
    gn_fill(column(model->y, 2), -1);
    *cell(model->weights, 0, 3) = -1;
    *cell(model->each_theta, 0, 5) = 0;
    *cell(model->each_sp, 1, 6) = -1e-9;
    *cell(model->each_sp, 0, 7) = 1e17;
    gn_fill(column(model->y, 8), 0);
    gn_fill(column(model->weights, 9), 0);
    *cell(model->offset, 119, 10) = INFINITY;
    gamnum_fits *fits = fit_many(&problem, GAMNUM_NOT_FINITE);
    require_message("response 2 of 12: pirls: y is NaN at row 5");
    require(fits->status[7] == GAMNUM_OK && fits->saturated[8] > 0,
            "the hard ones were not fitted");
    require_as_singles(&problem, fits, 1);
}
END_TEST

START_TEST(columns_that_every_response_drops_cost_one_careful_fit) {
    fit_problem problem = many_problem(negbin, 120, 6, 30, 2 * _i);
    problem.model.penalty_count = 0;
    problem.model.each_sp = gamnum_none();
    gn_fill(column(problem.x, 2), 0);
    gn_fill(column(problem.x, 5), 3);
    gamnum_fits *fits = fit_many(&problem, GAMNUM_OK);
    require(fits->rank[29] == 4 && careful_passes() < 20, "%d careful passes",
            (int)careful_passes());
    require_as_singles(&problem, fits, 5);
}
END_TEST

typedef struct watcher {
    int64_t calls, finished;
    bool cancel;
} watcher;

static int watch(const gamnum_progress *progress, void *data) {
    watcher *seen = data;
    require(progress->finished > seen->finished && progress->finished <= progress->count,
            "no progress");
    seen->finished = progress->finished;
    seen->calls++;
    return seen->cancel;
}

START_TEST(chunks_report_progress_and_can_be_cancelled) {
    enum { COUNT = 16384 + 5 };
    fit_problem problem = random_problem(every_pair[0], 6, 2, 1);
    problem.model.y = scratch_matrix(6, COUNT);
    random_fill(problem.model.y, 2);
    watcher seen = {0};
    problem.model.progress = watch;
    problem.model.progress_data = &seen;
    require_as_singles(&problem, fit_many(&problem, GAMNUM_OK), 4001);
    require(seen.calls >= 2 && seen.finished == COUNT, "%d calls", (int)seen.calls);
    seen = (watcher){.cancel = true};
    require(!fit_many(&problem, GAMNUM_CANCELLED) && seen.calls == 1, "it went on");
}
END_TEST

START_TEST(what_all_responses_share_fails_the_call) {
    const fit_problem good = many_problem(negbin, 20, 4, 3, 4);
    fit_problem bad;
#define REFUSED(change, words)                                                                     \
    bad = good;                                                                                    \
    bad.change;                                                                                    \
    require(!fit_many(&bad, GAMNUM_INVALID_ARGUMENT), "a refusal came with fits");                 \
    require_message(words)
    REFUSED(model.weights = scratch_matrix(20, 2), "weights is 20 x 2 but must be 20 x 3");
    REFUSED(model.each_sp.rows = 1, "each_sp is 1 x 3 but must be 2 x 3");
    REFUSED(model.start = scratch_matrix(4, 1), "a start is not supported");
    REFUSED(model.family = GAMNUM_FAMILY_POISSON, "the poisson family takes no theta");
    fit_with_status(&good, GAMNUM_INVALID_ARGUMENT);
    require_message("for gamnum_pirls_many");
    *cell(good.x, 7, 1) = NAN;
    require(!fit_many(&good, GAMNUM_NOT_FINITE), "a refusal came with fits");
    require_message("X is NaN at row 8, column 2");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("many fits");
    TCase *answers = add_case(suite, "answers");
    add_sampled_test(answers, every_family_and_link_matches_single_fits, PAIR_COUNT, 3);
    tcase_add_test(answers, a_step_out_of_range_takes_the_careful_path);
    add_sampled_test(answers, ordinary_responses_stay_on_the_fast_path, 8, 3);
    tcase_add_loop_test(answers, a_design_that_needs_doubles_stays_on_the_fast_path, 0, 3);
    tcase_add_test(answers, a_bad_or_hard_response_disturbs_no_other);
    tcase_add_loop_test(answers, columns_that_every_response_drops_cost_one_careful_fit, 0, 4);
    TCase *wide = add_case(suite, "wide");
    tcase_set_tags(wide, "panels");
    tcase_add_loop_test(wide, fits_repeat_exactly_within_a_memory_limit, 0, 1);
    TCase *control = add_case(suite, "control");
    tcase_add_test(control, what_all_responses_share_fails_the_call);
    TCase *bulk = add_bulk_case(suite);
    tcase_add_loop_test(bulk, fits_repeat_exactly_within_a_memory_limit, 1, 3);
    tcase_add_test(bulk, chunks_report_progress_and_can_be_cancelled);
    return suite;
}
