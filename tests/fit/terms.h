/* Seeded lists of terms of every kind, with X worked out from gamnum.h's words alone. */
#ifndef TESTS_FIT_TERMS_H
#define TESTS_FIT_TERMS_H

#include "tests/fit/problem.h"

enum { MOST_TERMS = 6, MOST_MARGINS = 3 };

typedef struct term_list {
    int64_t n, count;
    gamnum_term terms[MOST_TERMS];
    gamnum_margin margins[MOST_TERMS][MOST_MARGINS];
    uint64_t seed, draws;
} term_list;

/* For a term of this many summands. `levels` is the rows of the table, where that is free. */
gamnum_margin random_margin(term_list *list, gamnum_margin_kind kind, int64_t levels, int64_t cols,
                            int64_t summands);

gamnum_term *add_term(term_list *list, const gamnum_margin *margins, int64_t count);

/* Margins often share their index, as those of one covariate do. */
void add_random_terms(term_list *list);

gamnum_view expanded(const term_list *list);
gamnum_design *design_of(const term_list *list);

#endif
