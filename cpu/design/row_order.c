#include "cpu/design/row_order.h"

#include "base/workspace.h"

#include <string.h>

bool gn_open_row_sorter(gn_row_sorter *sorter, const gn_block_runs *block, int64_t block_rows,
                        int64_t rows) {
    const gn_term_side *key = block->plan->sorted_by;
    int64_t window = key ? gn_min(gn_window_rows(key), rows) : 0;
    int64_t slots = block->plan->own_count + 2;
    *sorter = (gn_row_sorter){.block = block, .block_rows = block_rows};
    sorter->memory = GN_WORKSPACE(
        GN_ARRAY(sorter->keys, block_rows),
        GN_ARRAY(sorter->window_starts, key ? gn_index_count(key) + 2 : 0),
        GN_ARRAY(sorter->window_order, window), GN_ARRAY(sorter->window, window),
        GN_ARRAY(sorter->groups, slots), GN_ARRAY_2D(sorter->orders, block_rows, slots),
        GN_ARRAY_2D(sorter->starts, block_rows + 2, slots));
    return sorter->memory != NULL;
}

/* `starts` has key_count + 2 entries. Each serves as its key's cursor, so it is first placed one
 * further on. */
static void sort_by_key(const int32_t *keys, int64_t rows, int64_t key_count, int32_t *starts,
                        int32_t *order) {
    memset(starts, 0, (size_t)(key_count + 2) * sizeof *starts);
    for (int64_t i = 0; i < rows; i++) {
        starts[keys[i] + 2]++;
    }
    for (int64_t key = 0; key < key_count; key++) {
        starts[key + 2] += starts[key + 1];
    }
    for (int32_t i = 0; i < rows; i++) {
        order[starts[keys[i] + 1]++] = i;
    }
}

gn_entries gn_sort_window(const gn_row_sorter *sorter, int64_t first, int64_t rows) {
    const gn_term_side *key = sorter->block->plan->sorted_by;
    if (!key) {
        return (gn_entries){first, rows, NULL};
    }
    sort_by_key(key->terms[0]->margins[0].index + first, rows, gn_index_count(key),
                sorter->window_starts, sorter->window_order);
    for (int64_t i = 0; i < rows; i++) {
        sorter->window[i] = sorter->window_order[i];
    }
    return (gn_entries){first, rows, sorter->window};
}

void gn_forget_groups(const gn_row_sorter *sorter) {
    memset(sorter->groups, 0,
           (size_t)(sorter->block->plan->own_count + 1) * sizeof *sorter->groups);
}

/* A side's indices in the block. */
typedef struct index_span {
    const int32_t *index;
    int32_t lowest;
    int64_t count;
} index_span;

static index_span span_of(const gn_block_runs *block, const gn_term_side *side) {
    if (!side) {
        return (index_span){block->ones.index, 0, 1};
    }
    const int32_t *index = block->of_side[side - block->plan->sides].index;
    return side->index_owner == block->plan->sorted_by
               ? (index_span){index, index[0], index[block->ones.rows - 1] - index[0] + 1}
               : (index_span){index, 0, gn_index_count(side)};
}

/* Rows that are in order already need no sort. */
static gn_row_groups find_changes(const int32_t *index, int64_t rows, int32_t *starts,
                                  int32_t *order) {
    int64_t count = 0;
    for (int32_t i = 0; i < rows; i++) {
        order[i] = starts[count] = i;
        count += i == 0 || index[i] != index[i - 1];
    }
    starts[count] = (int32_t)rows;
    return (gn_row_groups){count, starts, order};
}

static gn_row_groups make_groups(const gn_row_sorter *sorter, const gn_term_side *first,
                                 const gn_term_side *second, int64_t slot) {
    int64_t rows = sorter->block->ones.rows;
    int32_t *starts = sorter->starts + slot * (sorter->block_rows + 2);
    int32_t *order = sorter->orders + slot * sorter->block_rows;
    index_span a = span_of(sorter->block, first);
    index_span b = span_of(sorter->block, second);
    if (!second && (!first || first->index_owner == sorter->block->plan->sorted_by)) {
        return find_changes(a.index, rows, starts, order);
    }
    if (a.count * b.count > rows) {
        return (gn_row_groups){0};
    }
    for (int64_t i = 0; i < rows; i++) {
        sorter->keys[i] = (a.index[i] - a.lowest) * (int32_t)b.count + b.index[i] - b.lowest;
    }
    sort_by_key(sorter->keys, rows, a.count * b.count, starts, order);
    return (gn_row_groups){a.count * b.count, starts, order};
}

gn_row_groups gn_group_rows(const gn_row_sorter *sorter, const gn_term_side *inner,
                            const gn_term_side *outer) {
    const gn_compact_plan *plan = sorter->block->plan;
    const gn_term_side *first = inner->indexed ? inner : NULL;
    const gn_term_side *second = outer && outer->indexed ? outer : NULL;
    if (first && second && first->index_owner != second->index_owner) {
        return make_groups(sorter, first, second, plan->own_count + 1);
    }
    first = first ? first : second;
    int64_t slot = first ? first->index_owner - plan->sides : plan->own_count;
    if (sorter->groups[slot].count == 0) {
        sorter->groups[slot] = make_groups(sorter, first, NULL, slot);
    }
    return sorter->groups[slot];
}
