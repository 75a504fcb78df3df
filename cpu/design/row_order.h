/* Counting sorts of rows by their sides' indices. They are stable, so sums keep a fixed order. */
#ifndef GN_CPU_DESIGN_ROW_ORDER_H
#define GN_CPU_DESIGN_ROW_ORDER_H

#include "cpu/design/runs.h"

typedef struct gn_row_sorter {
    const gn_block_runs *block;
    int64_t block_rows;
    int32_t *keys;
    int32_t *window_starts, *window_order;
    int64_t *window;

    /* The block's groups for each own side's index, then for none, then for the latest two. */
    gn_row_groups *groups;
    int32_t *orders, *starts;
    void *memory; /* for free() */
} gn_row_sorter;

/* For a range of `rows`. False if memory ran out. */
bool gn_open_row_sorter(gn_row_sorter *sorter, const gn_block_runs *block, int64_t block_rows,
                        int64_t rows);

/* A window of rows, which are listed in order of the plan's `sorted_by` if it has that. */
gn_entries gn_sort_window(const gn_row_sorter *sorter, int64_t first, int64_t rows);

/* For each newly loaded block. */
void gn_forget_groups(const gn_row_sorter *sorter);

/* The loaded block's rows, grouped by the cells that they reach in a table of these sides. There
 * are no groups if they would be as many as the rows. `outer` may be NULL. */
gn_row_groups gn_group_rows(const gn_row_sorter *sorter, const gn_term_side *inner,
                            const gn_term_side *outer);

#endif
