#include "gpu/design/sortings.h"

#include "base/workspace.h"
#include "gpu/runtime/launch.h"

enum { SHORTEST_TILE = 1024, MOST_TILES = 512 };

static gn_sorting keys_of(const gn_meeting *meeting) {
    gn_device_runs inner = meeting->inner;
    gn_device_runs outer = meeting->outer;
    if (!inner.index) {
        inner = meeting->outer;
        outer = meeting->inner;
    }
    bool both = outer.index && !meeting->shares_index;
    return (gn_sorting){.inner_index = inner.index,
                        .outer_index = both ? outer.index : NULL,
                        .inner_runs = inner.per_row,
                        .outer_runs = outer.per_row,
                        .outer_keys = both ? outer.indices : 1,
                        .keys = (int64_t)inner.indices * (both ? outer.indices : 1)};
}

static int64_t find_twin(const gn_sorting *sortings, int64_t count, gn_sorting wanted) {
    int64_t k = 0;
    while (k < count &&
           !(sortings[k].inner_index == wanted.inner_index &&
             sortings[k].outer_index == wanted.outer_index &&
             sortings[k].outer_keys == wanted.outer_keys && sortings[k].keys == wanted.keys)) {
        k++;
    }
    return k;
}

/* A tile is long enough to outweigh its counts. */
static void choose_digits(gn_sorting *sorting, int64_t encounters) {
    int bits = 0;
    while ((sorting->keys - 1) >> bits) {
        bits++;
    }
    sorting->passes = (int)gn_ceil_div(bits, GN_MOST_DIGIT_BITS);
    if (sorting->passes > 0) {
        sorting->digit_bits = (int)gn_ceil_div(bits, sorting->passes);
        sorting->digits = (int)gn_min(sorting->keys, 1 << sorting->digit_bits);
        sorting->tile_length = (int)gn_max(gn_max(SHORTEST_TILE, 2 * (int64_t)sorting->digits),
                                           gn_ceil_div(encounters, MOST_TILES));
        sorting->tiles = (int)gn_ceil_div(encounters, sorting->tile_length);
    }
}

static int64_t lay_out(gn_sorting *sortings, int64_t count, int64_t rows, char *memory) {
    int64_t used = 0;
    for (gn_sorting *sorting = sortings; sorting < sortings + count; sorting++) {
        int64_t encounters = gn_encounter_count(sorting, rows);
        used += GN_CARVE(memory ? memory + used : NULL,
                         GN_ARRAY_2D(sorting->counts, sorting->digits, sorting->tiles + 1),
                         GN_ARRAY(sorting->order[0], sorting->passes > 0 ? encounters : 0),
                         GN_ARRAY(sorting->order[1], sorting->passes > 1 ? encounters : 0),
                         GN_ARRAY(sorting->starts, sorting->keys + 1));
        sorting->order[0] = sorting->passes > 0 ? sorting->order[0] : NULL;
        sorting->order[1] = sorting->passes > 1 ? sorting->order[1] : NULL;
    }
    return used;
}

gn_sorter gn_open_sorter(gn_lease *lease, gn_meeting *meetings, int64_t count, int64_t rows) {
    gn_sorter sorter = {0};
    gn_sorting *sortings = gn_host_scratch(lease, count * (int64_t)sizeof *sortings);
    int64_t *chosen = gn_host_scratch(lease, count * (int64_t)sizeof *chosen);
    if (!gn_lease_ok(lease)) {
        return sorter;
    }
    int64_t made = 0;
    for (int64_t k = 0; k < count; k++) {
        gn_sorting sorting = keys_of(&meetings[k]);
        chosen[k] = find_twin(sortings, made, sorting);
        if (chosen[k] < made) {
            continue;
        }
        choose_digits(&sorting, gn_encounter_count(&sorting, rows));
        int64_t blocks[] = {sorting.tiles, gn_ceil_div(sorting.digits, GN_COMPACT_THREADS),
                            gn_ceil_div(sorting.keys + 1, GN_COMPACT_THREADS)};
        for (int step = 0; step < GN_SORTING_STEPS; step++) {
            sorting.first_block[step] = sorter.blocks[step];
            sorter.blocks[step] += blocks[step];
        }
        sorter.passes = (int)gn_max(sorter.passes, sorting.passes);
        sortings[made++] = sorting;
    }
    lay_out(sortings, made, rows, gn_scratch(lease, lay_out(sortings, made, rows, NULL)));
    for (int64_t k = 0; k < count; k++) {
        meetings[k].keys = sortings[chosen[k]].keys;
        meetings[k].order = sortings[chosen[k]].order[0];
        meetings[k].starts = sortings[chosen[k]].starts;
    }
    gn_sorting *sent = gn_scratch(lease, made * (int64_t)sizeof *sent);
    gn_write(lease, sent, sortings, made * (int64_t)sizeof *sent);
    sorter.arguments = (gn_sortings_arguments){.sortings = sent, .count = made};
    return sorter;
}

void gn_sort_block(gn_lease *lease, const gn_sorter *sorter, int64_t rows) {
    gn_sortings_arguments arguments = sorter->arguments;
    arguments.rows = rows;
    gn_grid tiles = {.x = sorter->blocks[GN_BY_TILE], .threads = 32};
    gn_grid digits = {.x = sorter->blocks[GN_BY_DIGIT], .threads = GN_COMPACT_THREADS};
    gn_grid keys = {.x = sorter->blocks[GN_BY_KEY], .threads = GN_COMPACT_THREADS};
    for (; arguments.pass < sorter->passes; arguments.pass++) {
        gn_launch(lease, "compact", "count_digits", tiles, &arguments);
        gn_launch(lease, "compact", "accumulate_digits", digits, &arguments);
        gn_launch(lease, "compact", "place_by_digit", tiles, &arguments);
    }
    gn_launch(lease, "compact", "find_starts", keys, &arguments);
}
