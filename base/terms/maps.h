/* The matrices M of plan.h, which go between a side's cells and the columns of X. They are applied
 * a factor at a time, by a back end's own products and copies. */
#ifndef GN_BASE_TERMS_MAPS_H
#define GN_BASE_TERMS_MAPS_H

#include "base/terms/plan.h"

/* Between a table with a block for each shared index and `whole`, the unfolded side's products x
 * the other side's cells. It sets `whole`, or with `back` the blocks, by the transposed map. */
typedef struct gn_unfolding {
    double *blocks;
    gamnum_view whole;      /* packed */
    gamnum_view table;      /* the unfolded side's; absent for the identity */
    int64_t indices, width; /* the values that the index takes, and the entries that start there */
    int64_t block_size;
    int64_t step, other_step;     /* each side's cells for a unit of index, */
    int64_t stride, other_stride; /* and the distance in a block between its neighbouring cells */
    int back;
} gn_unfolding;

typedef struct gn_mapper {
    void *back_end;

    /* c = a b, where b may be row-major. */
    void (*multiply)(void *back_end, gamnum_view a, gamnum_view b, gamnum_view c);
    void (*copy)(void *back_end, gamnum_view from, gamnum_view to, gn_part part);
    void (*mirror_lower)(void *back_end, gamnum_view square);
    void (*unfold)(void *back_end, const gn_unfolding *unfolding);

    /* Each has the plan's scratch_doubles. A step reads one and writes the other. */
    double *scratch[2];
    int last;
} gn_mapper;

/* cells = M b, for a column b. `cells` has the plan's vector_cells, and its gaps stay as they are.
 */
void gn_column_to_cells(gn_mapper *mapper, const gn_compact_plan *plan, gamnum_view b,
                        double *cells);

/* The column `result` = M' cells. */
void gn_cells_to_column(gn_mapper *mapper, const gn_compact_plan *plan, const double *cells,
                        gamnum_view result);

/* Each block of the lower triangle of `gram` = M1' table M2. */
void gn_tables_to_gram(gn_mapper *mapper, const gn_compact_plan *plan, double *tables,
                       gamnum_view gram);

/* Each table = M1 V M2', from the lower triangle of V. The tables must start as zeros. */
void gn_covariance_to_tables(gn_mapper *mapper, const gn_compact_plan *plan, gamnum_view v,
                             double *tables);

#endif
