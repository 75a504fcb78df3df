#include "cpu/design/runs.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "cpu/simd/levels.h"

#include <stdlib.h>
#include <string.h>

enum { VECTOR_ROOM = 8 };

static int64_t lay_out_runs(gn_block_runs *block, int64_t block_rows, char *memory) {
    const gn_compact_plan *plan = block->plan;
    int64_t used = 0;
    for (int64_t s = 0; s < plan->side_count; s++) {
        const gn_term_side *side = &plan->sides[s];
        int64_t rows = side->loaded ? block_rows : 0;
        gn_runs *runs = &block->of_side[s];
        *runs = (gn_runs){.length = side->length,
                          .stride = side->stride,
                          .are_ones = gn_has_unit_runs(side) && side->most_runs == 1};
        used +=
            GN_CARVE(memory ? memory + used : NULL, GN_ARRAY(runs->starts, rows + 1),
                     GN_ARRAY_2D(runs->index, rows, side->most_runs),
                     GN_ARRAY_2D(runs->values, rows * side->most_runs + (rows ? VECTOR_ROOM : 0),
                                 side->stride));
        runs->starts = gn_needs_starts(side) ? runs->starts : NULL;
        runs->index = side->indexed ? runs->index : block->ones.index;
        runs->values = runs->are_ones ? block->ones.values : runs->values;
    }
    return used;
}

bool gn_open_block_runs(gn_block_runs *block, const gn_compact_plan *plan, int64_t rows) {
    int64_t longest = 1;
    int64_t summands = 1;
    for (const gn_term_side *side = plan->sides; side < plan->sides + plan->side_count; side++) {
        longest = side->loaded ? gn_max(longest, side->length) : longest;
        summands = side->indexed ? gn_max(summands, side->terms[0]->summands) : summands;
    }
    *block = (gn_block_runs){.plan = plan, .ones = {.length = 1, .stride = 1, .are_ones = true}};
    block->memory =
        GN_WORKSPACE(GN_ARRAY(block->of_side, plan->side_count), GN_ARRAY(block->ones.index, rows),
                     GN_ARRAY(block->ones.values, rows + VECTOR_ROOM),
                     GN_ARRAY_2D(block->entries, rows, summands),
                     GN_ARRAY(block->scratch, gn_row_scratch(longest)));
    if (!block->memory) {
        return false;
    }
    gn_fill(gamnum_vector(block->ones.values, rows), 1);
    char *run_bytes = NULL;
    block->run_memory = GN_WORKSPACE(GN_ARRAY(run_bytes, lay_out_runs(block, rows, NULL)));
    lay_out_runs(block, rows, run_bytes);
    return block->run_memory != NULL;
}

void gn_close_block_runs(gn_block_runs *block) {
    free(block->memory);
    free(block->run_memory);
}

void gn_load_listed_runs(gn_block_runs *block, int64_t side, gn_entries entries) {
    const gn_term *term = block->plan->sides[side].terms[0];
    const int32_t *index = term->margins[0].index + entries.first;
    const gn_runs *runs = &block->of_side[side];
    if (!entries.list) {
        memcpy(runs->index, index, (size_t)entries.count * sizeof *index);
    }
    for (int64_t i = 0; entries.list && i < entries.count; i++) {
        runs->index[i] = index[entries.list[i]];
    }
    if (!runs->are_ones) {
        gn_simd(GAMNUM_F64)
            ->design.write_rows(term, true, 0, entries, (gn_row_major){runs->values, runs->stride},
                                block->scratch);
    }
}

static void load_sparse_runs(const gn_term *term, gn_entries rows, const gn_runs *runs) {
    const gn_margin *margin = term->margins;
    int32_t run = 0;
    for (int64_t i = 0; i < runs->rows; i++) {
        runs->starts[i] = run;
        int64_t row = gn_entry(rows, i);
        for (int64_t k = margin->starts[row]; k < margin->starts[row + 1]; k++) {
            runs->index[run] = margin->index[k];
            runs->values[run++] = margin->x[k] * (term->by ? term->by[row] : 1);
        }
    }
    runs->starts[runs->rows] = run;
}

/* Sets the starts. Entries where `by` is zero are left out. */
static gn_entries list_entries(const gn_block_runs *block, const gn_term *term, gn_entries rows,
                               const gn_runs *runs) {
    int32_t run = 0;
    for (int64_t i = 0; i < runs->rows; i++) {
        runs->starts[i] = run;
        for (int64_t summand = 0; summand < term->summands; summand++) {
            int64_t entry = gn_entry(rows, i) + summand * block->plan->terms->rows;
            block->entries[run] = entry;
            run += !term->by || term->by[entry] != 0;
        }
    }
    runs->starts[runs->rows] = run;
    return (gn_entries){0, run, block->entries};
}

static void load_products(const gn_block_runs *block, int64_t s, gn_entries rows) {
    const gn_term_side *side = &block->plan->sides[s];
    gn_row_major to = {block->of_side[s].values, side->stride};
    for (int64_t t = 0; t < side->term_count && !block->of_side[s].are_ones; t++) {
        gn_simd(GAMNUM_F64)
            ->design.write_rows(side->terms[t], false, block->plan->terms->rows, rows, to,
                                block->scratch);
        to.values += side->terms[t]->product_cols;
    }
}

void gn_load_block_runs(gn_block_runs *block, gn_entries rows) {
    block->ones.rows = rows.count;
    for (int64_t s = 0; s < block->plan->side_count; s++) {
        const gn_term_side *side = &block->plan->sides[s];
        const gn_term *term = side->terms[0];
        gn_runs *runs = &block->of_side[s];
        runs->rows = rows.count;
        if (!side->loaded) {
            continue;
        }
        if (!side->indexed) {
            load_products(block, s, rows);
        } else if (term->margins[0].starts) {
            load_sparse_runs(term, rows, runs);
        } else {
            gn_load_listed_runs(block, s,
                                runs->starts ? list_entries(block, term, rows, runs) : rows);
        }
    }
}
