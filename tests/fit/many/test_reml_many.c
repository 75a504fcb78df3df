/* gamnum_reml_many against gamnum_reml on each response, in every form of the responses. */
#include "base/elements.h"
#include "src/fit/many/responses.h"
#include "tests/fit/problem.h"
#include "tests/support/operands.h"

#include <math.h>
#include <string.h>

enum { ROWS = 150, COLS = 12 };

static const family_and_link poisson = {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG};

static gamnum_view column(gamnum_view view, int64_t response) {
    return gn_present(view) && view.cols > 1 ? gn_block(view, 0, response, view.rows, 1) : view;
}

/* An intercept, a covariate and a curve. Bit 0 of `own` gives each response its weights, and bit 1
 * its offset. */
static fit_problem many_problem(family_and_link pair, int64_t count, int own) {
    fit_problem problem = random_problem(pair, ROWS, COLS, 1);
    for (int64_t i = 0; i < ROWS; i++) {
        double place = 5 + 5 * *cell(problem.x, i, 1);
        *cell(problem.x, i, 2) = random_at(2, (uint64_t)i);
        for (int64_t k = 3; k < COLS; k++) {
            *cell(problem.x, i, k) = fmax(1 - fabs(place - (double)(k - 2)), 0);
        }
    }
    add_differences(&problem, 3, COLS - 3, 0, 0);
    problem.reml = true;
    gamnum_view y = scratch_matrix(ROWS, count);
    gamnum_view weights = scratch_matrix(ROWS, count);
    gamnum_view offset = scratch_matrix(ROWS, count);
    gamnum_model *model = &problem.model;
    for (int64_t r = 0; r < count; r++) {
        draw_response(&problem, 1 + (double)(r % 5), (uint64_t)r);
        add_weights_and_offset(&problem, 2 * (uint64_t)r);
        gn_copy(model->y, column(y, r), GN_ALL);
        gn_copy(model->weights, column(weights, r), GN_ALL);
        gn_copy(model->offset, column(offset, r), GN_ALL);
    }
    model->y = y;
    model->wants_covariances = true;
    model->weights = own & 1 ? weights : model->weights;
    model->offset = own & 2 ? offset : model->offset;
    return problem;
}

static gamnum_responses dense_responses(gamnum_view y) {
    return (gamnum_responses){
        .size = sizeof(gamnum_responses), .rows = y.rows, .cols = y.cols, .values = y.data};
}

static gamnum_fits *fit_many(const fit_problem *problem, const gamnum_responses *responses,
                             gamnum_status status) {
    gamnum_design *design = NULL;
    gamnum_fits *fits = NULL;
    gamnum_model model = model_of(problem);
    model.y = responses ? gamnum_none() : model.y;
    assert_ok(gamnum_design_create(test_context(), problem->x, &design));
    assert_status(gamnum_reml_many(design, &model, responses, &fits), status);
    gamnum_design_free(design);
    return fits;
}

static fit_problem one_of(fit_problem problem, int64_t r) {
    gamnum_model *model = &problem.model;
    model->y = scratch_copy(column(model->y, r));
    model->weights = scratch_copy(column(model->weights, r));
    model->offset = column(model->offset, r);
    model->progress = NULL;
    model->wants_roots = true;
    for (int64_t i = 0; i < ROWS; i++) {
        if (isnan(*cell(model->y, i, 0))) {
            *cell(model->y, i, 0) = *cell(model->weights, i, 0) = 0;
        }
    }
    return problem;
}

static double gap(const double *columns, int64_t r, const double *expected, int64_t length) {
    return relative_gap(gamnum_vector(columns + r * length, length),
                        gamnum_vector(expected, length));
}

static void require_covariances(const gamnum_fits *fits, int64_t r, const gamnum_fit *fit) {
    double information[COLS * COLS] = {0};
    for (int64_t k = 0; k < (int64_t)COLS * COLS; k++) {
        for (int64_t i = 0; i < COLS; i++) {
            information[k] += fit->information_root[i + k % COLS * COLS] *
                              fit->information_root[i + k / COLS * COLS];
        }
    }
    require(gap(fits->covariance, r, fit->covariance, (int64_t)COLS * COLS) < 1e-3 &&
                gap(fits->information, r, information, (int64_t)COLS * COLS) < 1e-3,
            "the squares of response %d differ", (int)r);
}

/* Both searches end at slopes of about 1e-4, so they agree to about that. At the default tolerance
 * a small single fit would go further. */
static void require_as_single(const fit_problem *problem, const gamnum_fits *fits, int64_t r) {
    fit_problem one = one_of(*problem, r);
    one.model.tolerance = 1.01e-10;
    const gamnum_fit *fit = fit_with_status(&one, fits->status[r]);
    if (!fit) {
        require(all_nan(gamnum_vector(fits->beta + r * COLS, COLS)) && isnan(fits->reml[r]) &&
                    isnan(fits->sp[r]),
                "not NaN");
        return;
    }
    int64_t rows_in_use = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        rows_in_use += *cell(one.model.weights, i, 0) > 0;
    }
    require(fits->rank[r] == fit->rank && fits->rows_in_use[r] == rows_in_use, "a count differs");
    require_near(fits->reml[r], fit->reml, 1e-3);
    require_near(fits->edf[r], fit->edf, 2e-3);
    require_near(fits->deviance[r] / fit->deviance, 1, 1e-3);
    require_near(fits->fletcher_scale[r] / fit->fletcher_scale, 1, 1e-3);
    require_near(fits->reml_scale[r] / fit->reml_scale, 1, 1e-3);
    require(gap(fits->beta, r, fit->beta, COLS) < 1e-3 && gap(fits->se, r, fit->se, COLS) < 1e-2 &&
                gap(fits->coefficient_edf, r, fit->coefficient_edf, COLS) < 1e-3,
            "the coefficients of response %d differ", (int)r);
    for (int64_t t = 0; t < fits->theta_count; t++) {
        require_near(1 / fits->thetas[r * fits->theta_count + t], 1 / fit->thetas[t], 1e-3);
    }
    if (fits->covariance) {
        require_covariances(fits, r, fit);
    }
}

static void require_as_singles(const fit_problem *problem, gamnum_fits *fits) {
    for (int64_t r = 0; r < fits->count; r++) {
        require_as_single(problem, fits, r);
    }
    gamnum_fits_free(fits);
}

START_TEST(each_response_matches_its_single_fit) {
    static const family_and_link pairs[] = {{GAMNUM_FAMILY_GAUSSIAN, GAMNUM_LINK_IDENTITY},
                                            {GAMNUM_FAMILY_POISSON, GAMNUM_LINK_LOG},
                                            {GAMNUM_FAMILY_GAMMA, GAMNUM_LINK_LOG},
                                            {GAMNUM_FAMILY_NEGBIN, GAMNUM_LINK_LOG},
                                            {GAMNUM_FAMILY_BETA, GAMNUM_LINK_LOGIT}};
    fit_problem problem = many_problem(pairs[_i], 5, _i);
    if (_i >= 3) {
        static const gamnum_theta estimated = {0};
        problem.model.theta = 0;
        problem.model.thetas = &estimated;
        problem.model.theta_count = 1;
    }
    for (int64_t i = 0; i < ROWS; i += 7) {
        *cell(problem.model.y, i, 3) = NAN;
    }
    gamnum_responses responses = dense_responses(problem.model.y);
    gamnum_fits *fits = fit_many(&problem, &responses, GAMNUM_OK);
    require(!fits->has_scale == (_i != 0 && _i != 2), "has_scale is wrong");
    for (int64_t r = 0; r < fits->count; r++) {
        require(!fits->careful[r], "response %d left the fast path", (int)r);
    }
    require_as_singles(&problem, fits);
}
END_TEST

enum { INTEGERS = 1, SPARSE = 2, TRANSPOSED = 4, FORMS = 8 };

static void *scratch_words(int64_t count) { return scratch_matrix(count, 1).data; }

static gamnum_responses in_form(gamnum_view y, int form) {
    y = form & TRANSPOSED ? gamnum_transposed(y) : y;
    double *values = scratch_words(y.rows * y.cols);
    int32_t *integers = scratch_words(y.rows * y.cols);
    int32_t *index = scratch_words(y.rows * y.cols);
    int64_t *starts = scratch_words(y.cols + 1);
    for (int64_t j = 0, k = 0; j < y.cols; starts[++j] = k) {
        for (int32_t i = 0; i < y.rows; i++) {
            values[k] = *cell(y, i, j);
            integers[k] = isnan(values[k]) ? INT32_MIN : (int32_t)values[k];
            index[k] = i;
            k += !(form & SPARSE) || values[k] != 0;
        }
    }
    return (gamnum_responses){.size = sizeof(gamnum_responses),
                              .rows = y.rows,
                              .cols = y.cols,
                              .transposed = form & TRANSPOSED,
                              .values = form & INTEGERS ? NULL : values,
                              .integers = form & INTEGERS ? integers : NULL,
                              .starts = form & SPARSE ? starts : NULL,
                              .index = form & SPARSE ? index : NULL};
}

static void require_same_and_free(const gamnum_fits *expected, gamnum_fits *fits) {
    require(fits->count == expected->count && !fits->covariance, "the shape differs");
    for (int64_t k = 0; k < fits->count * COLS; k++) {
        require(fits->beta[k] == expected->beta[k], "response %d differs", (int)(k / COLS));
    }
    gamnum_fits_free(fits);
}

START_TEST(every_form_gives_the_same_bits) {
    fit_problem problem = many_problem(poisson, 4, 0);
    *cell(problem.model.y, ROWS - 1, 1) = *cell(problem.model.y, 0, 3) = NAN;
    gamnum_fits *expected = fit_many(&problem, NULL, GAMNUM_OK);
    problem.model.wants_covariances = false;
    for (int form = 0; form < FORMS; form++) {
        gamnum_responses responses = in_form(problem.model.y, form);
        require_same_and_free(expected, fit_many(&problem, &responses, GAMNUM_OK));
    }
    problem.model.y =
        gamnum_transposed(gamnum_matrix(in_form(problem.model.y, TRANSPOSED).values, 4, ROWS));
    require_same_and_free(expected, fit_many(&problem, NULL, GAMNUM_OK));
    gamnum_fits_free(expected);
}
END_TEST

/* Large enough for several tiles each way, and for two threads. */
START_TEST(any_range_of_responses_is_read_whole) {
    enum { N = 140, COUNT = 1100, FIRST = 37, LENGTH = 1050 };
    gamnum_view y = scratch_matrix(N, COUNT);
    for (int64_t k = 0; k < (int64_t)N * COUNT; k++) {
        ((double *)y.data)[k] = fmax(floor(4 * random_at(5, (uint64_t)k)), 0);
    }
    gamnum_responses given = in_form(y, _i);
    gn_responses responses;
    assert_ok(gn_responses_open(&responses, test_context(), &given, gamnum_none(), N));
    gamnum_view buffer = scratch_matrix(N, LENGTH);
    gn_fill(buffer, NAN);
    gamnum_view read = gn_responses_read(&responses, FIRST, LENGTH, buffer.data, 2);
    require(relative_gap(read, gn_block(y, 0, FIRST, N, LENGTH)) == 0, "form %d differs", _i);
}
END_TEST

/* Response r is r + (-1, 0, 1), with its own offset of r / 2, and some cannot be fitted. */
START_TEST(later_chunks_keep_their_places) {
    enum { COUNT = 33000, EVERY = 8000 };
    fit_problem problem = {.x = scratch_matrix(3, 1), .model.size = sizeof(gamnum_model)};
    gn_fill(problem.x, 1);
    gamnum_view y = scratch_matrix(3, COUNT);
    problem.model.offset = scratch_matrix(3, COUNT);
    for (int64_t r = 0; r < COUNT; r++) {
        for (int64_t i = 0; i < 3; i++) {
            *cell(y, i, r) = r % EVERY == 1 ? NAN : (double)(r + i - 1);
            *cell(problem.model.offset, i, r) = (double)r / 2;
        }
    }
    gamnum_responses responses = in_form(y, INTEGERS | TRANSPOSED);
    problem.model.wants_covariances = true;
    gamnum_fits *fits = fit_many(&problem, &responses, GAMNUM_INVALID_ARGUMENT);
    for (int64_t r = 0; r < COUNT; r++) {
        require(r % EVERY == 1 ? isnan(fits->beta[r]) && isnan(fits->information[r])
                               : fabs(fits->beta[r] - (double)r / 2) < 1e-6 &&
                                     fabs(fits->information[r] - 3) < 1e-9 && !fits->careful[r],
                "response %d is wrong", (int)r);
    }
    gamnum_fits_free(fits);
}
END_TEST

static int64_t careful_in_log;

static void count_careful(const gamnum_event *event, void *unused) {
    (void)unused;
    careful_in_log += strcmp(event->op, "careful_fits") == 0 ? event->count : 0;
}

START_TEST(a_bad_response_disturbs_no_other) {
    assert_ok(gamnum_set_option(test_context(), "threads", _i ? "3" : "1"));
    fit_problem problem = many_problem(poisson, 8, 3);
    gamnum_model *model = &problem.model;
    *cell(model->weights, 9, 1) = 1;
    *cell(model->y, 9, 1) = -1;
    *cell(model->y, 3, 2) = INFINITY;
    gn_fill(column(model->y, 4), NAN);
    *cell(model->offset, 0, 5) = NAN;
    *cell(model->weights, 7, 6) = -1;
    careful_in_log = 0;
    gamnum_set_log(test_context(), count_careful, NULL);
    gamnum_fits *fits = fit_many(&problem, NULL, GAMNUM_INVALID_ARGUMENT);
    require_message("response 2 of 8: pirls: y is -1 at row 10");
    require(gamnum_last_error(test_context())->row == 10, "the row is lost");
    int64_t careful = 0;
    for (int64_t r = 0; r < fits->count; r++) {
        require((fits->status[r] == GAMNUM_OK) == (r == 0 || r == 3 || r == 7), "%d", (int)r);
        careful += fits->careful[r];
    }
    require(careful == 5 && careful_in_log == careful, "the log counts %d", (int)careful_in_log);
    require_as_singles(&problem, fits);
}
END_TEST

typedef struct watcher {
    int64_t finished, count;
    bool cancels;
} watcher;

static int watch(const gamnum_progress *progress, void *data) {
    watcher *seen = data;
    require(progress->finished >= seen->finished, "progress went back");
    seen->finished = progress->finished;
    seen->count = progress->count;
    return seen->cancels;
}

START_TEST(progress_is_reported_and_can_cancel) {
    assert_ok(gamnum_set_option(test_context(), "threads", _i ? "2" : "1"));
    fit_problem problem = many_problem(poisson, 10, 0);
    watcher seen = {0};
    problem.model.progress = watch;
    problem.model.progress_data = &seen;
    gamnum_fits_free(fit_many(&problem, NULL, GAMNUM_OK));
    require(seen.finished == 10 && seen.count == 10, "the last report is not the end");
    seen = (watcher){.cancels = true};
    require(!fit_many(&problem, NULL, GAMNUM_CANCELLED), "a cancelled call came with fits");
}
END_TEST

/* Three penalties that do not commute are more than the batch takes. */
START_TEST(a_model_that_the_batch_declines_is_fitted_all_the_same) {
    assert_ok(gamnum_set_option(test_context(), "threads", _i ? "2" : "1"));
    fit_problem problem = many_problem(poisson, 9, 0);
    add_differences(&problem, 3, 6, 1, 0);
    add_differences(&problem, 5, 7, 2, 0);
    gamnum_responses responses = dense_responses(problem.model.y);
    gamnum_fits *fits = fit_many(&problem, &responses, GAMNUM_OK);
    require(fits->careful[0] && fits->careful[8], "the batch took it");
    require_as_singles(&problem, fits);
}
END_TEST

START_TEST(no_responses_give_no_fits) {
    fit_problem problem = many_problem(poisson, 2, 0);
    gamnum_responses responses = dense_responses(gamnum_matrix(NULL, ROWS, 0));
    gamnum_fits *fits = fit_many(&problem, &responses, GAMNUM_OK);
    require(fits->count == 0, "there are fits");
    gamnum_fits_free(fits);
}
END_TEST

START_TEST(a_wrong_description_is_refused) {
    fit_problem good = many_problem(poisson, 3, 0);
#define REFUSED(form, change, words)                                                               \
    do {                                                                                           \
        fit_problem problem = good;                                                                \
        gamnum_responses responses = in_form(good.model.y, form);                                  \
        change;                                                                                    \
        require(!fit_many(&problem, &responses, GAMNUM_INVALID_ARGUMENT), "there are fits");       \
        require_message(words);                                                                    \
    } while (0)
    REFUSED(0, responses.size = 0, "sizeof(gamnum_responses)");
    REFUSED(0, responses.transposed = 1, "has 3 values, but X has 150 rows: check `transposed`");
    REFUSED(0, responses.cols = -1, "negative or too large");
    REFUSED(0, responses.values = NULL, "either values or integers");
    REFUSED(SPARSE, responses.starts = NULL, "an index but no starts");
    REFUSED(SPARSE, responses.index = NULL, "starts but no index");
    REFUSED(SPARSE, ((int64_t *)responses.starts)[2] = 0, "column 2 no valid range");
    REFUSED(SPARSE, ((int32_t *)responses.index)[1] = responses.index[0], "must rise");
    REFUSED(SPARSE, ((int32_t *)responses.index)[responses.starts[3] - 1] = ROWS, "in column 3");
    REFUSED(0, problem.model.each_sp = scratch_matrix(1, 3), "for gamnum_pirls_many");
    REFUSED(0, problem.model.offset = scratch_matrix(ROWS, 2), "must be 150 x 3");
    good.model.family = GAMNUM_FAMILY_NEGBIN;
    good.model.thetas = &(gamnum_theta){0};
    good.model.theta_count = 1;
    REFUSED(0, problem.model.criterion = GAMNUM_CRITERION_GCV, "GCV estimates no theta");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("many fits by REML");
    TCase *answers = add_case(suite, "answers");
    add_sampled_test(answers, each_response_matches_its_single_fit, 5, 2);
    tcase_add_test(answers, every_form_gives_the_same_bits);
    tcase_add_loop_test(answers, a_bad_response_disturbs_no_other, 0, 2);
    tcase_add_loop_test(answers, any_range_of_responses_is_read_whole, 0, FORMS);
    tcase_add_loop_test(answers, a_model_that_the_batch_declines_is_fitted_all_the_same, 0, 2);
    TCase *control = add_case(suite, "control");
    tcase_add_loop_test(control, progress_is_reported_and_can_cancel, 0, 2);
    tcase_add_test(control, no_responses_give_no_fits);
    tcase_add_test(control, a_wrong_description_is_refused);
    tcase_add_test(add_bulk_case(suite), later_chunks_keep_their_places);
    return suite;
}
