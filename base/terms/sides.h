/* The sides of plan.h, and their pairs. */
#ifndef GN_BASE_TERMS_SIDES_H
#define GN_BASE_TERMS_SIDES_H

#include "base/terms/terms.h"

/* Runs of more than one number are padded to a multiple of this, for the CPU's vectors. */
enum { GN_RUN_GROUP = 4 };

/* Where two runs meet: element i of the inner one and j of the outer have the cell
 * cells[inner index * inner_step + outer index * outer_step + i + j * col_stride]. */
typedef struct gn_cell_table {
    double *cells;
    int64_t inner_step, outer_step, col_stride;
    double factor;    /* of what is read from it: 2 where it also stands for its transpose */
    bool is_triangle; /* only its lower triangle is needed */
} gn_cell_table;

/* One indexed term, or terms multiplied out side by side. */
typedef struct gn_term_side {
    const gn_term **terms;
    int64_t term_count;
    bool indexed;

    /* The first side with the same index, where each row has one; otherwise itself. NULL if it is
     * not indexed. */
    const struct gn_term_side *index_owner;

    bool loaded;                       /* its runs are needed */
    int64_t length, stride, most_runs; /* of its runs */
    int64_t step;                      /* cells for each unit of index */
    int64_t cells, product_cols, cols;
    int64_t first_cell; /* in a vector of all the sides that cover X */
} gn_term_side;

typedef struct gn_side_pair {
    const gn_term_side *inner, *outer;

    /* NULL unless the two share their index, and the table has a block for each. Then it is the one
     * whose margin's table is multiplied into the blocks. */
    const gn_term_side *unfolded;

    bool diagonal;        /* both have the same terms */
    bool grouped;         /* a CPU takes together the rows that reach the same cells */
    double row_cost;      /* in the unit of pair_costs.h */
    gn_cell_table table;  /* without its cells, */
    int64_t offset, size; /* which lie here among those of all the pairs */
} gn_side_pair;

static inline const gn_term_side *gn_other_side(const gn_side_pair *pair,
                                                const gn_term_side *side) {
    return side == pair->inner ? pair->outer : pair->inner;
}

/* The values that a side's index can take. */
static inline int64_t gn_index_count(const gn_term_side *side) {
    const gn_margin *margin = side->terms[0]->margins;
    return side->indexed ? margin->levels - margin->width + 1 : 1;
}

/* Whether each run is the number 1, as for an intercept or a plain lookup. */
static inline bool gn_has_unit_runs(const gn_term_side *side) {
    const gn_term *term = side->terms[0];
    return side->length == 1 && !term->by && !term->margins[0].starts &&
           (side->indexed ? term->margin_count == 1
                          : term->margin_count == 0 && term->summands == 1);
}

/* Such a table is an ordinary X'WX, for the dense kernel. */
static inline bool gn_is_dense_gram(const gn_side_pair *pair) {
    return pair->inner == pair->outer && !pair->inner->indexed;
}

/* Whether a CPU lists each row's runs, as there may be other than one. Where most of `by` is not
 * zero, leaving out the rest costs more than it saves. */
static inline bool gn_needs_starts(const gn_term_side *side) {
    const gn_term *term = side->terms[0];
    return side->indexed &&
           (term->summands > 1 || term->margins[0].starts || term->mean_runs < 0.6);
}

#endif
