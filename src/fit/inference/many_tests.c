/* gamnum_test_many: the checks, and the responses shared among threads. */
#include "base/elements.h"
#include "base/parallel.h"
#include "base/workspace.h"
#include "src/fit/inference/term_tests.h"
#include "src/fit/model.h"
#include "src/fit/penalty.h"

#include <inttypes.h>
#include <stdlib.h>

enum { RESPONSES_IN_TASK = 16 };

/* A contrast's row of unit length counts if it lies this far from the span of the others. */
static const double independent_distance = 1e-8;

typedef struct testing {
    gamnum_context *context;
    const gamnum_fits *fits;
    gamnum_view result;
    gamnum_test *tests; /* with independent rows in their contrasts */
    int64_t test_count;
    gn_penalties penalties;
    bool needs_penalty, *random;
    double *scratch, *contrasts;
    int64_t scratch_length; /* for each thread */
    void *memory;
} testing;

static gamnum_status refuse(const testing *work, const char *operand, const char *defect) {
    return gn_fail_at(work->context, GAMNUM_INVALID_ARGUMENT, operand, 0, "test_many: %s %s",
                      operand, defect);
}

static gamnum_status check_fits(const testing *work) {
    const gamnum_fits *fits = work->fits;
    if (!fits || fits->p < 1 || fits->p > GN_MAX_COLUMNS || fits->count < 0) {
        return refuse(work, "fits", "is NULL, or has a size out of range");
    }
    bool is_whole = fits->beta && fits->edf && fits->fletcher_scale && fits->rows_in_use &&
                    fits->saturated && fits->covariance && fits->information;
    return is_whole || fits->count == 0
               ? GAMNUM_OK
               : refuse(work, "fits", "must be from gamnum_reml_many, with wants_covariances");
}

static gamnum_status check_test(const testing *work, const gamnum_test *test, int64_t index) {
    char name[GN_NAME_SIZE];
    gn_format(name, sizeof name, "test %" PRId64, index + 1);
    if ((unsigned)test->kind > GAMNUM_TEST_RANDOM) {
        return refuse(work, name, "has a kind that is not a gamnum_test_kind");
    }
    if (test->first < 0 || test->cols < 1 || test->cols > work->fits->p - test->first) {
        return refuse(work, name, "has no coefficients, or some that the fits lack");
    }
    if (!gn_present(test->contrast)) {
        return GAMNUM_OK;
    }
    if (test->kind != GAMNUM_TEST_WALD) {
        return refuse(work, name, "has a contrast, which only Wald's test takes");
    }
    gn_append(name, sizeof name, "'s contrast");
    return gn_check_input(work->context, "test_many", name, test->contrast, test->contrast.rows,
                          test->cols, GN_ALL);
}

static gamnum_status check_result(const testing *work) {
    gamnum_view result = work->result;
    const char *defect = gn_view_defect(result, true);
    bool fits = result.type == GAMNUM_F64 && result.memory == GAMNUM_HOST && result.rows == 3 &&
                result.cols == work->test_count && result.count == work->fits->count;
    if (defect || !fits || (!gn_present(result) && gn_elements(result) > 0)) {
        return refuse(work, "result",
                      defect ? defect
                             : "must be 3 x test_count doubles on the host for each response");
    }
    return GAMNUM_OK;
}

static gamnum_status open_penalties(testing *work, const gamnum_model *given) {
    gamnum_model model;
    GN_CHECK(gn_read_model(work->context, given, true, &model));
    if (model.penalty_count > 0 && work->fits->count > 0 && !work->fits->sp) {
        return refuse(work, "fits", "has no sp");
    }
    return gn_penalties_open(&work->penalties, work->context, work->fits->p, &model);
}

/* Takes from x its part along the basis's first `rank` columns, and returns the norm of the rest.
 */
static double norm_outside(gn_scratch scratch, gamnum_view basis, int64_t rank, gamnum_view x) {
    basis.cols = rank;
    for (int pass = 0; pass < 2; pass++) {
        gamnum_view along = gn_small_product(&scratch, gamnum_transposed(basis), x);
        gamnum_view part = gn_small_product(&scratch, basis, along);
        for (int64_t i = 0; i < x.rows; i++) {
            *gn_cell(x, i, 0) -= *gn_cell(part, i, 0);
        }
    }
    return gn_nrm2(x);
}

/* An orthonormal basis of the rows, by Gram and Schmidt with pivoting. It states the same
 * hypothesis, and its rank is the same for every response. */
static gamnum_view independent_rows(gn_scratch scratch, gamnum_view contrast, double *memory) {
    gamnum_view basis = gamnum_matrix(memory, contrast.cols, contrast.cols);
    gamnum_view row = gn_small_zeros(&scratch, contrast.cols, 1);
    int64_t rank = 0;
    for (; rank < contrast.cols; rank++) {
        double farthest = independent_distance;
        for (int64_t k = 0; k < contrast.rows; k++) {
            gn_copy(gamnum_transposed(gn_block(contrast, k, 0, 1, contrast.cols)), row, GN_ALL);
            double length = gn_nrm2(row);
            double rest = norm_outside(scratch, basis, rank, row);
            if (rest > farthest * length) {
                farthest = rest / length;
                for (int64_t i = 0; i < row.rows; i++) {
                    *gn_cell(basis, i, rank) = *gn_cell(row, i, 0) / rest;
                }
            }
        }
        if (farthest == independent_distance) {
            break;
        }
    }
    basis.cols = rank;
    return gamnum_transposed(basis);
}

static gamnum_status prepare(testing *work, const gamnum_test *tests, int threads) {
    int64_t p = work->fits->p;
    int64_t contrast_length = 0;
    for (int64_t t = 0; t < work->test_count; t++) {
        GN_CHECK(check_test(work, &tests[t], t));
        contrast_length += gn_present(tests[t].contrast) ? tests[t].cols * tests[t].cols : 0;
    }
    work->scratch_length = (GN_TEST_SCRATCH_SQUARES + 1) * (p + 2) * (p + 2);
    work->memory = GN_WORKSPACE(GN_ARRAY(work->tests, work->test_count), GN_ARRAY(work->random, p),
                                GN_ARRAY(work->contrasts, contrast_length),
                                GN_ARRAY_2D(work->scratch, work->scratch_length, threads));
    if (!work->memory) {
        return gn_no_memory(work->context);
    }
    double *next = work->contrasts;
    for (int64_t t = 0; t < work->test_count; t++) {
        gamnum_test test = tests[t];
        if (gn_present(test.contrast)) {
            test.contrast = independent_rows((gn_scratch){work->scratch}, test.contrast, next);
            next += test.cols * test.cols;
        }
        for (int64_t j = 0; test.kind == GAMNUM_TEST_RANDOM && j < test.cols; j++) {
            work->random[test.first + j] = true;
        }
        work->needs_penalty |= test.kind >= GAMNUM_TEST_PENALIZED;
        work->tests[t] = test;
    }
    return GAMNUM_OK;
}

static gn_tested_fit tested_fit(const testing *work, int64_t response, gn_scratch *scratch) {
    const gamnum_fits *fits = work->fits;
    int64_t p = fits->p;
    double rows = (double)fits->rows_in_use[response];
    gn_tested_fit fit = {.beta = gamnum_vector(fits->beta + response * p, p),
                         .covariance = gamnum_matrix(fits->covariance + response * p * p, p, p),
                         .information = gamnum_matrix(fits->information + response * p * p, p, p),
                         .random = work->random,
                         .scale = fits->fletcher_scale[response],
                         .residual_df = fits->has_scale ? rows - fits->edf[response] : HUGE_VAL};
    if (work->needs_penalty) {
        gn_penalties own = work->penalties;
        own.sp = own.count > 0 ? fits->sp + response * own.count : NULL;
        fit.penalty = gn_small_zeros(scratch, p, p);
        gn_penalties_add_to(&own, fit.penalty.data);
        gn_mirror_lower(fit.penalty);
    }
    return fit;
}

static void test_response(const testing *work, int64_t response, gn_scratch scratch) {
    gn_tested_fit fit = tested_fit(work, response, &scratch);
    bool has_fit = gn_all_finite(fit.beta, GN_ALL) && gn_all_finite(fit.covariance, GN_ALL) &&
                   gn_all_finite(fit.information, GN_ALL);
    bool is_empty = work->fits->saturated[response] == work->fits->rows_in_use[response];
    for (int64_t t = 0; t < work->test_count; t++) {
        gn_test_result found = has_fit ? gn_test_term(scratch, &fit, &work->tests[t])
                                       : (gn_test_result){NAN, NAN, NAN};
        found = has_fit && is_empty ? (gn_test_result){0, found.df, 1} : found;
        *(double *)gn_at(work->result, 0, t, response) = found.statistic;
        *(double *)gn_at(work->result, 1, t, response) = found.df;
        *(double *)gn_at(work->result, 2, t, response) = found.p_value;
    }
}

static void test_some(void *shared, int64_t task, int worker) {
    const testing *work = shared;
    int64_t end = gn_min((task + 1) * RESPONSES_IN_TASK, work->fits->count);
    for (int64_t response = task * RESPONSES_IN_TASK; response < end; response++) {
        test_response(work, response, (gn_scratch){work->scratch + worker * work->scratch_length});
    }
}

static gamnum_status test_all(testing *work, const gamnum_model *model, const gamnum_test *tests) {
    GN_CHECK(check_fits(work));
    if (work->test_count < 0 || (work->test_count > 0 && !tests)) {
        return refuse(work, "tests", "is NULL, or its count is negative");
    }
    GN_CHECK(check_result(work));
    int64_t tasks = gn_ceil_div(work->fits->count, RESPONSES_IN_TASK);
    int threads = (int)gn_max(gn_min(work->context->settings.threads, tasks), 1);
    GN_CHECK(open_penalties(work, model));
    GN_CHECK(prepare(work, tests, threads));
    gn_parallel_for(threads, tasks, test_some, work);
    return GAMNUM_OK;
}

gamnum_status gamnum_test_many(gamnum_context *context, const gamnum_model *model,
                               const gamnum_fits *fits, const gamnum_test *tests,
                               int64_t test_count, gamnum_view result) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    gn_clear_error(context);
    testing work = {.context = context, .fits = fits, .result = result, .test_count = test_count};
    gamnum_status status = test_all(&work, model, tests);
    gn_penalties_close(&work.penalties);
    free(work.memory);
    return status;
}
