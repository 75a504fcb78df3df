/* The runs of a plan's sides, for one block of rows at a time. */
#ifndef GN_CPU_DESIGN_RUNS_H
#define GN_CPU_DESIGN_RUNS_H

#include "cpu/simd/design_kernels.h"

typedef struct gn_block_runs {
    const gn_compact_plan *plan;
    gn_runs *of_side;
    gn_runs ones; /* a column of them, to meet a vector of cells */
    int64_t *entries;
    double *scratch;
    void *memory, *run_memory;
} gn_block_runs;

/* For blocks of up to `rows`. False if memory ran out; close it either way. */
bool gn_open_block_runs(gn_block_runs *block, const gn_compact_plan *plan, int64_t rows);
void gn_close_block_runs(gn_block_runs *block);

/* Loads the plan's loaded sides. */
void gn_load_block_runs(gn_block_runs *block, gn_entries rows);

/* Loads one indexed side with a run for each of the entries. Its margin must not be sparse. */
void gn_load_listed_runs(gn_block_runs *block, int64_t side, gn_entries entries);

#endif
