#include "cpu/design/cell_sums.h"

enum { MOST_SPREAD_DOUBLES = 4096, PREFETCH_ROWS = 16 };

int64_t gn_spread_doubles(const gn_term_side *inner, const gn_term_side *outer) {
    if (!inner->indexed || inner->step == inner->stride) {
        return 0;
    }
    double doubles =
        (double)(gn_index_count(inner) * inner->stride) * (outer ? (double)outer->cells : 1);
    return doubles <= MOST_SPREAD_DOUBLES ? (int64_t)doubles : 0;
}

gn_cell_table gn_spread_table(const gn_term_side *inner, const gn_term_side *outer, double *cells) {
    gn_cell_table table = {.inner_step = inner->stride * (outer ? outer->cells : 1),
                           .outer_step = inner->stride * (outer ? outer->step : 0),
                           .col_stride = inner->stride};
    table.cells = cells;
    return table;
}

void gn_fold_table(const gn_term_side *inner, const gn_term_side *outer, const double *spread,
                   gn_cell_table table) {
    for (int64_t index = 0; index < gn_index_count(inner); index++) {
        for (int64_t j = 0; j < (outer ? outer->cells : 1); j++, spread += inner->stride) {
            double *cells = table.cells + index * table.inner_step + j * table.col_stride;
            for (int64_t i = 0; i < inner->length; i++) {
                cells[i] += spread[i];
            }
        }
    }
}

bool gn_divides_cells(const gn_term_side *side, int64_t rows, int threads) {
    const gn_term *term = side->terms[0];
    return threads > 1 && side->indexed && side->cells * threads > rows && term->summands == 1 &&
           term->margins[0].width == 1 && !term->margins[0].starts;
}

/* Levels are dealt out by Fibonacci hashing, since the frequent ones may be neighbours. They go in
 * groups, so that threads seldom write to one cache line. */
static int share_of(int32_t level, int shares) {
    uint32_t hash = (uint32_t)level / 64 * 2654435769U;
    return (int)((uint64_t)hash * (uint64_t)shares >> 32);
}

/* Unlike the vector kernels, this writes nothing past a run. */
static void add_listed(const gn_runs *runs, gn_entries entries, gamnum_view column, double *cells) {
    const double *weights = column.data;
    for (int64_t i = 0; i < entries.count; i++) {
        int64_t later = gn_min(i + PREFETCH_ROWS, entries.count - 1);
        __builtin_prefetch(cells + runs->index[later] * runs->length, 1);
        __builtin_prefetch(weights + entries.list[later] * column.row_stride);
        double weight = weights[entries.list[i] * column.row_stride];
        for (int64_t k = 0; k < runs->length; k++) {
            cells[runs->index[i] * runs->length + k] += weight * runs->values[i * runs->stride + k];
        }
    }
}

void gn_add_to_share(gn_block_runs *block, gn_cell_share work) {
    const gn_term_side *side = &block->plan->sides[work.side];
    const int32_t *index = side->terms[0]->margins[0].index + work.first;
    int64_t *list = block->entries;
    for (int64_t row = 0; row < work.columns.rows;) {
        int64_t count = 0;
        for (; row < work.columns.rows && count < work.block_rows; row++) {
            list[count] = row;
            count += share_of(index[row], work.shares) == work.share;
        }
        gn_entries entries = {work.first, count, list};
        gn_load_listed_runs(block, work.side, entries);
        for (int64_t col = 0; col < work.columns.cols; col++) {
            add_listed(&block->of_side[work.side], entries,
                       gn_block(work.columns, 0, col, work.columns.rows, 1),
                       gn_at(work.vectors, side->first_cell, col, 0));
        }
    }
}
