#include "gpu/design/compact_arguments.h"
#include "tests/standin/kernels/kernel.h"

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
    RESOLVE(&map.whole, &map.outer_table);
    RESOLVE_ARRAY(map.blocks, map.indices * map.width * map.outer_step * map.stride);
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
    return meeting;
}

static void read_tables(const void *arguments, standin_grid grid) {
    const gn_meetings_arguments *args = arguments;
    REQUIRE(grid.x * grid.threads >= args->rows);
    for (int64_t k = 0; k < args->count; k++) {
        gn_meeting meeting = meeting_at(args, k);
        for (int64_t row = 0; row < args->rows; row++) {
            meeting.rows[(args->first + row) * meeting.row_stride] +=
                gn_bilinear_form(&meeting, row);
        }
    }
}

static double *partial_sums(const gn_meetings_arguments *args, const gn_meeting *meeting) {
    return standin_resolve(args->partial + meeting->partial_offset,
                           (size_t)(meeting->size * meeting->slices) * sizeof(double));
}

static void add_row(const gn_meeting *meeting, int64_t row, double weight, double *cells) {
    for (int64_t b = row * meeting->outer.per_row; b < (row + 1) * meeting->outer.per_row; b++) {
        for (int64_t a = row * meeting->inner.per_row; a < (row + 1) * meeting->inner.per_row;
             a++) {
            for (int64_t j = 0; j < meeting->outer.length; j++) {
                for (int64_t k = 0; k < meeting->inner.length; k++) {
                    int64_t cell = gn_first_cell(meeting, a, b) + k + j * meeting->table.col_stride;
                    REQUIRE(cell < meeting->size);
                    cells[cell] += weight * gn_run_element(meeting->outer, b, j) *
                                   gn_run_element(meeting->inner, a, k);
                }
            }
        }
    }
}

static void add_to_parts(const void *arguments, standin_grid grid) {
    const gn_meetings_arguments *args = arguments;
    REQUIRE(grid.x * grid.threads >= 32 * args->warps);
    for (int64_t k = 0; k < args->count; k++) {
        gn_meeting meeting = meeting_at(args, k);
        double *partial = partial_sums(args, &meeting);
        REQUIRE(meeting.slices * meeting.slice_rows >= args->rows);
        for (int64_t cell = 0; cell < meeting.size * meeting.slices; cell++) {
            partial[cell] = 0;
        }
        for (int64_t row = 0; row < args->rows; row++) {
            add_row(&meeting, row,
                    meeting.rows ? meeting.rows[(args->first + row) * meeting.row_stride] : 1,
                    partial + row / meeting.slice_rows * meeting.size);
        }
    }
}

static void add_slices(const void *arguments, standin_grid grid) {
    const gn_meetings_arguments *args = arguments;
    for (int64_t k = 0; k < args->count; k++) {
        gn_meeting meeting = meeting_at(args, k);
        const double *partial = partial_sums(args, &meeting);
        REQUIRE(grid.x * grid.threads >= meeting.first_part * GN_PART_CELLS + meeting.size);
        for (int64_t cell = 0; cell < meeting.size * meeting.slices; cell++) {
            meeting.table.cells[cell % meeting.size] += partial[cell];
        }
    }
}

const standin_kernel standin_module_compact[] = {
    {"load_runs", load_runs, sizeof(gn_load_arguments)},
    {"unfold", unfold, sizeof(gn_unfolding)},
    {"read_tables", read_tables, sizeof(gn_meetings_arguments)},
    {"add_to_parts", add_to_parts, sizeof(gn_meetings_arguments)},
    {"add_slices", add_slices, sizeof(gn_meetings_arguments)},
    {0}};
