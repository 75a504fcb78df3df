/* How to multiply with a design of terms (Li and Wood 2020, Stat. Comput. 30, 19-25).
 *
 * The terms are arranged in sides. Each side is B M, where B's rows are runs of cells and M takes
 * the cells to columns of X. A block of X'WX is then
 *
 *   M1' (B1' W B2) M2,
 *
 * and only the table in the middle is summed over rows. Each pair of sides gets the cheapest table:
 * both indexed, one or both multiplied out, or a block for each index where the two share theirs.
 */
#ifndef GN_BASE_TERMS_PLAN_H
#define GN_BASE_TERMS_PLAN_H

#include "base/job.h"
#include "base/terms/terms.h"

/* Runs of more than one number are padded to a multiple of this, for the CPU's vectors. */
enum { GN_RUN_GROUP = 4 };

/* Where two runs meet: element i of the inner one and j of the outer have the cell
 * cells[inner index * inner_step + outer index * outer_step + i + j * col_stride]. */
typedef struct gn_cell_table {
    double *cells;
    int64_t inner_step, outer_step, col_stride;
    double factor; /* of what is read from it: 2 where it also stands for its transpose */
} gn_cell_table;

/* One indexed term, or terms multiplied out side by side. */
typedef struct gn_term_side {
    const gn_term **terms;
    int64_t term_count;
    bool indexed;
    bool loaded;                       /* its runs are needed */
    int64_t length, stride, most_runs; /* of its runs */
    int64_t step;                      /* cells for each unit of index */
    int64_t cells, product_cols, cols;
    int64_t first_cell; /* in a vector of all the sides that cover X */
} gn_term_side;

typedef struct gn_side_pair {
    const gn_term_side *inner, *outer;
    const gn_term_side
        *outer_products;  /* where the two share their index: `outer` multiplied out */
    bool diagonal;        /* both have the same terms */
    gn_cell_table table;  /* without its cells, */
    int64_t offset, size; /* which lie here among those of all the pairs */
} gn_side_pair;

typedef struct gn_compact_plan {
    const gn_terms *terms;

    /* The first `own_count` cover X once. The rest are the indexed ones again, multiplied out. */
    gn_term_side *sides;
    int64_t own_count, side_count;

    gn_side_pair *pairs;
    int64_t pair_count;
    int64_t vector_cells, table_doubles;
    int64_t row_doubles;     /* that the loaded sides' runs take for a row, at most */
    int64_t scratch_doubles; /* for maps.h to go between any table and its block */
    double row_cycles;       /* about what the pairs take */
    void *memory;
} gn_compact_plan;

/* Plans a job of GN_COMPACT_OPS, with pairs only if it needs them. False if memory ran out;
 * otherwise free the plan's memory. */
bool gn_plan_compact(gn_compact_plan *plan, const gn_terms *terms, const gn_job *job);

static inline gn_cell_table gn_vector_table(const gn_term_side *side, double *vector) {
    gn_cell_table table = {NULL, side->step, 0, 0, 1};
    table.cells = vector + side->first_cell;
    return table;
}

static inline gn_cell_table gn_pair_table(const gn_side_pair *pair, double *tables) {
    gn_cell_table table = pair->table;
    table.cells = tables + pair->offset;
    table.factor = pair->diagonal ? 1 : 2;
    return table;
}

/* Whether both sides have one run a row, at the same index. */
bool gn_share_index(const gn_term_side *a, const gn_term_side *b);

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

#endif
