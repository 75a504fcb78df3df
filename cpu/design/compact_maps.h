/* The matrices M of compact_plan.h, which go between a side's cells and the columns of X. They are
 * applied a factor at a time, through the BLAS, on the calling thread. */
#ifndef GN_CPU_DESIGN_COMPACT_MAPS_H
#define GN_CPU_DESIGN_COMPACT_MAPS_H

#include "cpu/design/compact_plan.h"

/* Each step reads one of these and writes the other. */
typedef struct gn_map_scratch {
    double *halves[2];
    int next;
} gn_map_scratch;

/* cells = M times the side's rows of a column b. The scratch must hold the side's extent. */
void gn_column_to_cells(const gn_term_side *side, gamnum_view b, double *cells,
                        gn_map_scratch *scratch);

/* The side's rows of the column `result` = M' cells. */
void gn_cells_to_column(const gn_term_side *side, const double *cells, gamnum_view result,
                        gn_map_scratch *scratch);

/* The pair's block of the lower triangle of `gram` = M1' table M2. */
void gn_table_to_block(const gn_side_pair *pair, double *table, gamnum_view gram,
                       gn_map_scratch *scratch);

/* table = M1 V M2', from the lower triangle of V, and doubled unless the pair is diagonal. */
void gn_block_to_table(const gn_side_pair *pair, gamnum_view v, double *table,
                       gn_map_scratch *scratch);

#endif
