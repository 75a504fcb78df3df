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
#include "base/terms/pair_costs.h"

typedef struct gn_compact_plan {
    const gn_terms *terms;

    /* The first `own_count` cover X once. The rest are the indexed ones again, multiplied out. */
    gn_term_side *sides;
    int64_t own_count, side_count;

    gn_side_pair *pairs;
    int64_t pair_count;

    /* NULL, or a side by whose index a CPU sorts each window of rows, to keep large tables' cells
     * in its caches. */
    const gn_term_side *sorted_by;

    int64_t vector_cells, table_doubles;
    int64_t row_doubles;     /* that the loaded sides' runs take for a row, at most */
    int64_t scratch_doubles; /* for maps.h to go between any table and its block */
    double row_cost;         /* about what the pairs take */
    void *memory;
} gn_compact_plan;

/* Plans a job of GN_COMPACT_OPS, with pairs only if it needs them. `lanes` are those of the CPU's
 * vectors, or 0 for a GPU. False if memory ran out; otherwise free the plan's memory. */
bool gn_plan_compact(gn_compact_plan *plan, const gn_terms *terms, const gn_job *job, int lanes);

static inline gn_cell_table gn_vector_table(const gn_term_side *side, double *vector) {
    gn_cell_table table = {NULL, side->step, 0, 0, 1, false};
    table.cells = vector + side->first_cell;
    return table;
}

static inline gn_cell_table gn_pair_table(const gn_side_pair *pair, double *tables) {
    gn_cell_table table = pair->table;
    table.cells = tables + pair->offset;
    table.factor = pair->diagonal ? 1 : 2;
    table.is_triangle = gn_is_dense_gram(pair);
    return table;
}

#endif
