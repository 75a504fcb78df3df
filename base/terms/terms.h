/* A design held as terms, checked and ready for use (Li and Wood 2020, Stat. Comput. 30, 19-25).
 *
 * A margin is B T: each row of B has a few neighbouring entries, and T is a small table. A term
 * keeps one of its margins in that form and multiplies the others out, so that its row is a short
 * `run` of numbers in a long vector of `cells`:
 *
 *   row of the term = run . (T x I) . constraint,   run = by (row of B) x (the other margins' rows)
 *
 * with x the Kronecker product. Inside, the columns of that product are ordered with the indexed
 * margin changing slowest. */
#ifndef GN_BASE_TERMS_H
#define GN_BASE_TERMS_H

#include "base/view.h"

enum { GN_CUBIC_WIDTH = 4, GN_MOST_MARGINS = 8 };

/* The B-splines that are not zero between two knots, as polynomials in x - left. */
typedef struct gn_cubic_interval {
    double coefficients[GN_CUBIC_WIDTH][GN_CUBIC_WIDTH]; /* by power, then by B-spline */
    double left;
    double padding[GN_CUBIC_WIDTH - 1]; /* so that no vector straddles two cache lines */
} gn_cubic_interval;

typedef struct gn_margin {
    gamnum_margin_kind kind;
    int64_t cols;         /* of T */
    int64_t levels;       /* the columns of B */
    int64_t width;        /* the entries in a row of B */
    gamnum_view table;    /* row-major, or absent for the identity; a dense margin's own rows */
    const int32_t *index; /* of each row's first entry */
    const double *x;
    const gn_cubic_interval *intervals;
    const int64_t *starts; /* a sparse margin is held by rows, with its columns in `index` */
    void *memory;
} gn_margin;

typedef struct gn_term {
    gn_margin margins[GN_MOST_MARGINS]; /* the indexed one first */
    int64_t margin_count, summands;
    const double *by;
    bool indexed; /* false where a run would be nearly as long as the whole row */

    int64_t first_col, cols; /* in X */
    int64_t product_cols;    /* before the constraint */
    int64_t rest_cols;       /* of the margins that are multiplied out */
    int64_t later_cols;      /* of those among them that the caller put after the first */
    int64_t most_runs;       /* in a row: one for each summand or sparse entry */
    double mean_runs;

    /* A column of the product goes to X through this row of the constraint, or else to this column
     * of the term. */
    gamnum_view constraint;
    int64_t *order;
    void *memory;
} gn_term;

typedef struct gn_terms {
    int64_t rows, cols, count;
    gn_term *terms;
    int64_t widest;    /* the most product_cols */
    double row_length; /* the numbers in a row's runs, on average */
    double bytes;      /* about what their arrays take */
} gn_terms;

void gn_terms_free(gn_terms *terms);

/* What stands for X in a job. It has X's shape, and no element of it may be read. */
static inline gamnum_view gn_terms_view(gn_terms *terms) {
    gamnum_view view = {terms, GAMNUM_F64, GAMNUM_HOST, terms->rows, terms->cols, 1, 0, 0, 0};
    return view;
}

static inline int64_t gn_run_length(const gn_term *term) {
    return term->margins[0].width * term->rest_cols;
}

/* Whether the product's columns are in the caller's order. */
static inline bool gn_keeps_order(const gn_term *term) {
    return term->later_cols == term->rest_cols;
}

/* Places in a term's arrays, which count through its summands: first + list[i], or first + i. */
typedef struct gn_entries {
    int64_t first, count;
    const int64_t *list;
} gn_entries;

static inline int64_t gn_entry(gn_entries entries, int64_t i) {
    return entries.first + (entries.list ? entries.list[i] : i);
}

/* Up to `most` of them, after the first `skipped`. */
static inline gn_entries gn_some_entries(gn_entries entries, int64_t skipped, int64_t most) {
    gn_entries some = {entries.first + (entries.list ? 0 : skipped),
                       gn_min(most, entries.count - skipped),
                       entries.list ? entries.list + skipped : NULL};
    return some;
}

typedef struct gn_row_major {
    double *values;
    int64_t stride;
} gn_row_major;

static inline double *gn_row_of(gn_row_major block, int64_t i) {
    return block.values + i * block.stride;
}

/* The doubles that rows.h needs to write rows of this length: four blocks, which together fit the
 * first cache if they can. */
static inline int64_t gn_row_scratch(int64_t length) { return 4 * gn_max(length, 768); }

/* Gives one of the list's terms the next columns, and counts it in the totals. */
void gn_append_term(gn_terms *terms, gn_term *term);

/* Takes a row of the margins' product to the term's own columns, which lie `stride` apart. */
void gn_place_row(const gn_term *term, const double *product, double *row, int64_t stride);

/* Writes rows of X, from `first` on, into a host matrix. False if memory ran out. */
bool gn_expand_rows(const gn_terms *terms, int64_t first, gamnum_view rows);

#endif
