/* Adding rows to tables of cells.
 *
 * In a plan's table the cells of neighbouring indices overlap, or at least share a vector. A load
 * that partly overlaps a recent store must wait until that reaches the cache. So a small table is
 * summed in a spread form, with aligned cells for each inner index, and folded at the end. */
#ifndef GN_CPU_DESIGN_CELL_SUMS_H
#define GN_CPU_DESIGN_CELL_SUMS_H

#include "cpu/design/runs.h"

/* The doubles of a spread table, or 0 where it is not worth having. `outer` is NULL for a vector.
 */
int64_t gn_spread_doubles(const gn_term_side *inner, const gn_term_side *outer);

/* The form of `table` that is spread over `cells`. */
gn_cell_table gn_spread_table(const gn_term_side *inner, const gn_term_side *outer, double *cells);

void gn_fold_table(const gn_term_side *inner, const gn_term_side *outer, const double *spread,
                   gn_cell_table table);

/* Whether threads should divide a side's vector of cells among them, since a copy for each would
 * outweigh the rows. */
bool gn_divides_cells(const gn_term_side *side, int64_t rows, int threads);

/* For such a side, and one `share` of its cells: vectors += B' columns. `columns` has the rows from
 * `first` on, and `block` takes `block_rows` at a time. */
typedef struct gn_cell_share {
    int64_t side;
    int share, shares;
    int64_t first, block_rows;
    gamnum_view columns, vectors;
} gn_cell_share;
void gn_add_to_share(gn_block_runs *block, gn_cell_share work);

#endif
