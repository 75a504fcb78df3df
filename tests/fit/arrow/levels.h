/* Seeded models with random effects. They live in the harness's scratch memory. */
#ifndef TESTS_FIT_ARROW_LEVELS_H
#define TESTS_FIT_ARROW_LEVELS_H

#include "tests/fit/problem.h"

/* All but ALONE also have an intercept and a smooth. */
typedef enum levels_kind {
    INTERCEPTS, /* with empty levels, and levels of one row */
    SLOPES,
    NESTED,
    CROSSED,
    CURVES,    /* two penalties that overlap within each level */
    BY_FACTOR, /* a penalty with a null space, and the factor under treatment contrasts */
    ALONE,
    ONE_RIDGE, /* over two crossed factors */
    LEVELS_KINDS
} levels_kind;

enum { MOST_LEVELS_TERMS = 4 };

typedef struct levels_problem {
    fit_problem problem; /* with no x */
    int64_t n, p, count;
    gamnum_term terms[MOST_LEVELS_TERMS];
    gamnum_margin margins[MOST_LEVELS_TERMS][2];
    int32_t *levels; /* of each row, in the largest factor */
} levels_problem;

void make_levels(levels_problem *made, levels_kind kind, family_and_link pair, int64_t n,
                 int64_t levels);

/* Of some of the rows. It asserts nothing, so any thread may call it. */
gamnum_design *levels_design(const levels_problem *made, gamnum_context *context, int64_t first,
                             int64_t rows);

#endif
