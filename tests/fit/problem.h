/* Seeded models to fit. They live in the harness's scratch memory. */
#ifndef TESTS_FIT_PROBLEM_H
#define TESTS_FIT_PROBLEM_H

#include "tests/support/harness.h"

enum { MOST_PENALTIES = 4, PAIR_COUNT = 17, TABLE_PAIR_COUNT = 68 };

typedef struct family_and_link {
    gamnum_family family;
    gamnum_link link;
} family_and_link;

/* The five classical families with their usual links. */
extern const family_and_link every_pair[PAIR_COUNT];

/* All that the family table allows. */
family_and_link table_pair(int index);

/* With the fixed thetas and the link's power that problems have. */
gamnum_model model_for(family_and_link pair);

typedef struct fit_problem {
    gamnum_view x;
    gamnum_model model; /* its `penalties` is set when it is fitted */
    gamnum_penalty penalties[MOST_PENALTIES];
    gamnum_view roots[MOST_PENALTIES]; /* of small integers, so that s = root' root exactly */
    bool reml;                         /* it is for gamnum_reml */
} fit_problem;

static inline double *cell(gamnum_view view, int64_t row, int64_t col) {
    return gn_at(view, row, col, 0);
}

gamnum_view scratch_matrix(int64_t rows, int64_t cols);
gamnum_view scratch_copy(gamnum_view view);

/* An intercept and p - 1 uniform columns, with a response whose mean is well inside its range. */
fit_problem random_problem(family_and_link pair, int64_t n, int64_t p, uint64_t seed);

/* Draws y again around `level` times a smooth function of the second column. */
void draw_response(fit_problem *problem, double level, uint64_t seed);

/* Weights from 0 to 3, and an offset that is small beside the response's link. */
void add_weights_and_offset(fit_problem *problem, uint64_t seed);

/* Penalizes the differences of this order, 0 for a ridge, of `size` coefficients. */
void add_differences(fit_problem *problem, int64_t first, int64_t size, int order, double sp);

/* For REML, in 20 columns: an intercept, a covariate, a curve in 10 hat functions, and 8 columns
 * whose two penalties overlap. Four coefficients are unpenalized. */
fit_problem smooth_problem(family_and_link pair, int64_t n);

/* Holds each penalty at the fit's sp. */
void fix_sp(fit_problem *problem, const gamnum_fit *fit);

/* Fits in the test's context, and requires this status. The fit lasts until the next one. */
const gamnum_fit *fit_with_status(const fit_problem *problem, gamnum_status status);
const gamnum_fit *fit_ok(const fit_problem *problem);

/* The same, under a limit on trials that leaves a small model no room for other starts. */
const gamnum_fit *first_search(fit_problem problem);

/* The model with its penalties in place. */
gamnum_model model_of(const fit_problem *problem);

#define require_near(actual, expected, tolerance)                                                  \
    require(fabs((actual) - (expected)) <= (tolerance), "%s is %.17g, not %.17g", #actual,         \
            (double)(actual), (double)(expected))

#define require_message(words)                                                                     \
    require(strstr(gamnum_message(test_context()), words), "\"%s\" does not say \"%s\"",           \
            gamnum_message(test_context()), words)

#endif
