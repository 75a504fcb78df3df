/* How the CPU multiplies with a design of terms (Li and Wood 2020, Stat. Comput. 30, 19-25).
 *
 * The terms are arranged in sides. Each side is B M, where B's rows are runs of cells and M takes
 * the cells to columns of X. A block of X'WX is then
 *
 *   M1' (B1' W B2) M2,
 *
 * and only the table in the middle is summed over rows. Each pair of sides gets the cheapest table:
 * both indexed, one or both multiplied out, or a block for each index where the two share theirs.
 */
#ifndef GN_CPU_DESIGN_COMPACT_PLAN_H
#define GN_CPU_DESIGN_COMPACT_PLAN_H

#include "cpu/simd/design_kernels.h"

/* One indexed term, or terms multiplied out side by side. */
typedef struct gn_term_side {
    const gn_term **terms;
    int64_t term_count;
    bool indexed;
    bool used;                         /* by a pair */
    int64_t length, stride, most_runs; /* of its runs */
    int64_t step;                      /* cells for each unit of index */
    int64_t cells, product_cols, cols;
    int64_t *columns; /* of X */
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
    int64_t table_doubles;
    int64_t scratch_doubles; /* for compact_maps.h to go between any table and its block */
    double row_cycles;       /* about what the pairs take */
    void *memory;
} gn_compact_plan;

/* Plans for `rows` rows, with pairs only if they are wanted. False if memory ran out; otherwise
 * free the plan's memory. */
bool gn_plan_compact(gn_compact_plan *plan, const gn_terms *terms, int64_t rows, bool with_pairs);

/* No step of compact_maps.h makes a side wider than this. */
static inline int64_t gn_side_extent(const gn_term_side *side) {
    return gn_max(gn_max(side->cells, side->stride), gn_max(side->product_cols, side->cols));
}

/* Such a table is an ordinary X'WX, for the dense kernel. */
static inline bool gn_is_dense_gram(const gn_side_pair *pair) {
    return pair->inner == pair->outer && !pair->inner->indexed;
}

#endif
