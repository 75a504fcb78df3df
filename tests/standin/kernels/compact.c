#include "gpu/design/meeting_arguments.h"
#include "tests/standin/kernels/kernel.h"

#include <string.h>

/* Resolves an array in place, unless it is absent. */
#define RESOLVE_ARRAY(pointer, count)                                                              \
    ((pointer) = (pointer)                                                                         \
                     ? standin_resolve(pointer, (size_t)gn_max(count, 1) * sizeof *(pointer))      \
                     : NULL)

static void resolve_runs(gn_device_runs *runs, int64_t rows) {
    int64_t count = rows * runs->per_row;
    RESOLVE_ARRAY(runs->index, count);
    RESOLVE_ARRAY(runs->values, (count - 1) * runs->stride + runs->length);
}

static void load_runs(const void *arguments, standin_grid grid) {
    gn_load_arguments args = *(const gn_load_arguments *)arguments;
    gn_term *term = &args.term;
    REQUIRE(grid.x * grid.threads >= args.rows * args.runs.per_row * args.runs.length);
    resolve_runs(&args.runs, args.rows);
    RESOLVE_ARRAY(term->by, args.design_rows * term->summands);
    for (gn_margin *margin = term->margins; margin < term->margins + term->margin_count; margin++) {
        RESOLVE_ARRAY(margin->starts, args.design_rows + 1);
        int64_t entries =
            margin->starts ? margin->starts[args.design_rows] : args.design_rows * term->summands;
        RESOLVE(&margin->table);
        if (entries > 0) {
            RESOLVE_ARRAY(margin->index, entries);
            RESOLVE_ARRAY(margin->x, entries);
        }
        RESOLVE_ARRAY(margin->intervals, margin->levels - 3);
    }
    for (int64_t run = 0; run < args.rows * args.runs.per_row; run++) {
        for (int k = 0; k < args.runs.length; k++) {
            gn_load_element(&args, run / args.runs.per_row, (int)(run % args.runs.per_row), k);
        }
    }
}

static void unfold(const void *arguments, standin_grid grid) {
    gn_unfolding map = *(const gn_unfolding *)arguments;
    REQUIRE(grid.x * grid.threads >= gn_unfolded_count(&map));
    RESOLVE(&map.whole, &map.table);
    RESOLVE_ARRAY(map.blocks, map.indices * map.block_size);
    for (int64_t element = 0; element < gn_unfolded_count(&map); element++) {
        gn_unfold_element(&map, element);
    }
}

static gn_meeting meeting_at(const gn_meetings_arguments *args, int64_t k) {
    gn_meeting meeting = *(const gn_meeting *)standin_resolve(args->meetings + k, sizeof meeting);
    resolve_runs(&meeting.inner, args->rows);
    resolve_runs(&meeting.outer, args->rows);
    RESOLVE_ARRAY(meeting.table.cells, meeting.size);
    RESOLVE_ARRAY(meeting.rows, (args->first + args->rows - 1) * meeting.row_stride + 1);
    RESOLVE_ARRAY(meeting.order, args->rows * meeting.inner.per_row * meeting.outer.per_row);
    RESOLVE_ARRAY(meeting.starts, meeting.keys + 1);
    RESOLVE_ARRAY(meeting.piece_sums, meeting.pieces * gn_piece_size(&meeting));
    return meeting;
}

static void read_tables(const void *arguments, standin_grid grid) {
    const gn_meetings_arguments *args = arguments;
    REQUIRE(grid.x * grid.threads >= args->rows * GN_READING_LANES);
    for (int64_t k = 0; k < args->count; k++) {
        gn_meeting meeting = meeting_at(args, k);
        for (int64_t row = 0; row < args->rows; row++) {
            for (int lane = 0; lane < GN_READING_LANES; lane++) {
                meeting.rows[(args->first + row) * meeting.row_stride] +=
                    gn_bilinear_form(&meeting, row, lane);
            }
        }
    }
}

/* A task's threads must end before the next task's begin. */
static void require_threads(standin_grid grid, int64_t first_block, int64_t threads,
                            int64_t *next_block) {
    REQUIRE(first_block >= *next_block);
    *next_block = first_block + gn_ceil_div(threads, grid.threads);
    REQUIRE(*next_block <= grid.x);
}

static gn_sorting sorting_at(const gn_sortings_arguments *args, int64_t k) {
    gn_sorting sorting = *(const gn_sorting *)standin_resolve(args->sortings + k, sizeof sorting);
    RESOLVE_ARRAY(sorting.inner_index, args->rows * sorting.inner_runs);
    RESOLVE_ARRAY(sorting.outer_index, args->rows * sorting.outer_runs);
    RESOLVE_ARRAY(sorting.counts, (int64_t)sorting.digits * (sorting.tiles + 1));
    RESOLVE_ARRAY(sorting.order[0], gn_encounter_count(&sorting, args->rows));
    RESOLVE_ARRAY(sorting.order[1], gn_encounter_count(&sorting, args->rows));
    RESOLVE_ARRAY(sorting.starts, sorting.keys + 1);
    return sorting;
}

/* The count of the digit and tile of the encounter at place i. */
static int32_t *count_at(const gn_sorting *sorting, int pass, int i) {
    int digit = gn_digit_of(sorting, pass, gn_place_before(sorting, pass, i));
    REQUIRE(digit < sorting->digits && i / sorting->tile_length < sorting->tiles);
    return sorting->counts + (int64_t)(i / sorting->tile_length) * sorting->digits + digit;
}

static void count_digits(const void *arguments, standin_grid grid) {
    const gn_sortings_arguments *args = arguments;
    for (int64_t k = 0, next = 0; k < args->count; k++) {
        gn_sorting sorting = sorting_at(args, k);
        require_threads(grid, sorting.first_block[GN_BY_TILE], 32 * (int64_t)sorting.tiles, &next);
        if (args->pass < sorting.passes) {
            memset(sorting.counts, 0,
                   (size_t)sorting.digits * (size_t)sorting.tiles * sizeof(int32_t));
            for (int i = 0; i < gn_encounter_count(&sorting, args->rows); i++) {
                ++*count_at(&sorting, args->pass, i);
            }
        }
    }
}

static void accumulate_digits(const void *arguments, standin_grid grid) {
    const gn_sortings_arguments *args = arguments;
    for (int64_t k = 0, next = 0; k < args->count; k++) {
        gn_sorting sorting = sorting_at(args, k);
        require_threads(grid, sorting.first_block[GN_BY_DIGIT], sorting.digits, &next);
        for (int digit = 0; args->pass < sorting.passes && digit < sorting.digits; digit++) {
            gn_accumulate_digit(&sorting, digit);
        }
    }
}

static void place_by_digit(const void *arguments, standin_grid grid) {
    const gn_sortings_arguments *args = arguments;
    REQUIRE(grid.threads == 32);
    for (int64_t k = 0; k < args->count; k++) {
        gn_sorting sorting = sorting_at(args, k);
        int32_t lower[(1 << GN_MOST_DIGIT_BITS) + 1] = {0};
        for (int digit = 0; digit < sorting.digits; digit++) {
            lower[digit + 1] =
                lower[digit] + sorting.counts[sorting.tiles * sorting.digits + digit];
        }
        for (int i = 0; args->pass < sorting.passes && i < gn_encounter_count(&sorting, args->rows);
             i++) {
            int place = gn_place_before(&sorting, args->pass, i);
            int to = lower[gn_digit_of(&sorting, args->pass, place)] +
                     (*count_at(&sorting, args->pass, i))++;
            gn_order_after(&sorting, args->pass)[to] = place;
        }
    }
}

static void find_starts(const void *arguments, standin_grid grid) {
    const gn_sortings_arguments *args = arguments;
    for (int64_t k = 0, next = 0; k < args->count; k++) {
        gn_sorting sorting = sorting_at(args, k);
        require_threads(grid, sorting.first_block[GN_BY_KEY], sorting.keys + 1, &next);
        for (int64_t key = 0; key <= sorting.keys; key++) {
            gn_find_start(&sorting, args->rows, key);
        }
    }
}

static void sum_pieces(const void *arguments, standin_grid grid) {
    const gn_meetings_arguments *args = arguments;
    for (int64_t k = 0, next = 0; k < args->count; k++) {
        gn_meeting meeting = meeting_at(args, k);
        int64_t elements = meeting.pieces * gn_piece_size(&meeting);
        require_threads(grid, meeting.first_block[GN_BY_PIECE], elements, &next);
        for (int64_t element = 0; element < elements; element++) {
            gn_sum_piece(&meeting, args->first, element);
        }
    }
}

static void add_pieces(const void *arguments, standin_grid grid) {
    const gn_meetings_arguments *args = arguments;
    for (int64_t k = 0, next = 0; k < args->count; k++) {
        gn_meeting meeting = meeting_at(args, k);
        require_threads(grid, meeting.first_block[GN_BY_CELL], meeting.size, &next);
        for (int64_t cell = 0; cell < meeting.size; cell++) {
            gn_add_pieces(&meeting, cell);
        }
    }
}

const standin_kernel standin_module_compact[] = {
    {"load_runs", load_runs, sizeof(gn_load_arguments)},
    {"unfold", unfold, sizeof(gn_unfolding)},
    {"read_tables", read_tables, sizeof(gn_meetings_arguments)},
    {"count_digits", count_digits, sizeof(gn_sortings_arguments)},
    {"accumulate_digits", accumulate_digits, sizeof(gn_sortings_arguments)},
    {"place_by_digit", place_by_digit, sizeof(gn_sortings_arguments)},
    {"find_starts", find_starts, sizeof(gn_sortings_arguments)},
    {"sum_pieces", sum_pieces, sizeof(gn_meetings_arguments)},
    {"add_pieces", add_pieces, sizeof(gn_meetings_arguments)},
    {0}};
