/* One thread's sweep over a design of terms, in which each block's runs meet tables of cells. */
#ifndef GN_CPU_DESIGN_SWEEPER_H
#define GN_CPU_DESIGN_SWEEPER_H

#include "cpu/design/row_order.h"

typedef struct gn_row_sweeper {
    const gn_job *job;
    const gn_compact_plan *plan;
    int threads;        /* that share the job */
    int64_t block_rows; /* at most */

    /* The sums, once they are folded: a vector for each column of X'v, and the pairs' tables. */
    gamnum_view vectors;
    double *tables;

    const gn_block_kernels *kernels;
    gn_block_runs runs;
    gn_row_sorter sorter;
    gamnum_view spread_vectors;
    double *spread_tables;
    double *dense, *dense_scratch, *dense_weights;
    void *memory;
} gn_row_sweeper;

/* The first four fields must be set, and the rest zero. False if memory ran out; close it either
 * way. */
bool gn_open_row_sweeper(gn_row_sweeper *sweeper, int64_t rows);
void gn_close_row_sweeper(gn_row_sweeper *sweeper);

/* Whether any pair's table is summed by the BLAS. */
bool gn_sweep_calls_blas(const gn_compact_plan *plan);

/* The calls below work on the block that was loaded last. */
void gn_load_block(gn_row_sweeper *sweeper, gn_entries rows);

/* sums += B cells, and sums += diag(B tables B'). */
void gn_read_vector(const gn_row_sweeper *sweeper, double *cells, double *sums);
void gn_read_pairs(const gn_row_sweeper *sweeper, double *tables, double *sums);

/* A vector += B' v, but for the sides that gn_divides_cells names; and tables += B' diag(w) B. */
void gn_add_to_vector(const gn_row_sweeper *sweeper, int64_t col, double *v);
void gn_add_to_pairs(const gn_row_sweeper *sweeper, double *w);

/* After the last block. */
void gn_fold_sums(const gn_row_sweeper *sweeper);

#endif
