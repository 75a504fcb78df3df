/* About what a pair of sides costs, for choosing among its tables. On a CPU the unit is a cycle,
 * and on a GPU the time to add one number of an outer product. */
#ifndef GN_BASE_TERMS_PAIR_COSTS_H
#define GN_BASE_TERMS_PAIR_COSTS_H

#include "base/terms/sides.h"

/* How the rows will be taken. */
typedef struct gn_pair_setting {
    int lanes;  /* of the CPU's vectors; 0 on a GPU */
    bool reads; /* the tables, and does not add to them */
    int64_t rows;

    /* NULL, or the side by whose index each window of rows is sorted. */
    const gn_term_side *sorted_by;
} gn_pair_setting;

/* Long enough to give each index dozens of rows, and to read the tables seldom. */
static inline int64_t gn_window_rows(const gn_term_side *sorted_by) {
    return gn_min(gn_max(64 * gn_index_count(sorted_by), 1 << 17), 1 << 22);
}

static inline int64_t gn_vector_updates(const gn_term_side *inner, const gn_term_side *outer) {
    return outer->length * gn_ceil_div(inner->length, GN_RUN_GROUP);
}

/* Sets the pair's `grouped` and `row_cost`, and returns the cost of all the rows and of the maps.
 */
double gn_weigh_pair(gn_side_pair *pair, const gn_pair_setting *setting);

#endif
