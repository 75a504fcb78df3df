#include "gpu/design/meetings.h"

#include "gpu/design/gram.h"
#include "gpu/runtime/launch.h"

enum {
    RUN_BYTES = 512 << 20,
    /* A warp adds about this many groups of 32 numbers, against the GN_PART_CELLS that it writes.
     */
    WARP_UPDATES = 2048,
    MOST_SLICE_ROWS = 1 << 17
};

gn_sweeper gn_open_sweeper(gn_lease *lease, const gn_job *job, const gn_compact_plan *plan) {
    int64_t limit = job->settings.gpu_memory_limit;
    int64_t bytes = limit > 0 ? gn_min(RUN_BYTES, limit / 16) : RUN_BYTES;
    int64_t most_rows = gn_max(bytes / 8 / plan->row_doubles, 1);
    gn_sweeper sweeper = {
        lease,
        job,
        plan,
        gn_host_scratch(lease, plan->side_count * (int64_t)sizeof(gn_device_runs)),
        gn_ceil_div(job->m, gn_ceil_div(job->m, most_rows)),
        -1};
    for (int64_t s = 0; s < plan->side_count && gn_lease_ok(lease); s++) {
        const gn_term_side *side = &plan->sides[s];
        int64_t runs = sweeper.block_rows * side->most_runs;
        sweeper.runs[s] = (gn_device_runs){NULL, NULL, (int)side->length, (int)side->stride,
                                           (int)side->most_runs};
        if (side->loaded) {
            sweeper.runs[s].index =
                side->indexed ? gn_scratch(lease, runs * (int64_t)sizeof(int32_t)) : NULL;
            sweeper.runs[s].values =
                gn_scratch(lease, runs * side->stride * (int64_t)sizeof(double));
        }
    }
    return sweeper;
}

static void launch(gn_lease *lease, const char *name, int64_t threads, const void *arguments) {
    gn_grid grid = {.x = gn_ceil_div(threads, GN_COMPACT_THREADS), .threads = GN_COMPACT_THREADS};
    gn_launch(lease, "compact", name, grid, arguments);
}

/* Returns the block's rows. */
static int64_t load_block(gn_sweeper *sweeper, int64_t first) {
    const gn_compact_plan *plan = sweeper->plan;
    int64_t rows = gn_min(sweeper->block_rows, sweeper->job->m - first);
    for (int64_t s = 0; s < plan->side_count && sweeper->loaded != first; s++) {
        const gn_term_side *side = &plan->sides[s];
        gn_load_arguments arguments = {.runs = sweeper->runs[s],
                                       .design_rows = plan->terms->rows,
                                       .first = sweeper->job->first_row + first,
                                       .rows = rows};
        for (int64_t t = 0; side->loaded && t < side->term_count; t++) {
            arguments.term = *side->terms[t];
            arguments.runs.length =
                (int)(side->indexed ? side->length : arguments.term.product_cols);
            launch(sweeper->lease, "load_runs", rows * side->most_runs * arguments.runs.length,
                   &arguments);
            arguments.runs.values += arguments.runs.length;
        }
    }
    sweeper->loaded = first;
    return rows;
}

/* The meetings of a sweep, in host scratch. The dense X'WX has a kernel of its own. */
static gn_meeting *list_meetings(const gn_sweeper *sweeper, gn_sweep sweep, bool adds,
                                 int64_t *count) {
    const gn_compact_plan *plan = sweeper->plan;
    const gn_device_runs one = {NULL, NULL, 1, 1, 1};
    int64_t most = sweep.columns.cols * plan->own_count + plan->pair_count;
    gn_meeting *meetings = gn_host_scratch(sweeper->lease, most * (int64_t)sizeof *meetings);
    *count = 0;
    for (int64_t k = 0; meetings && k < sweep.columns.cols * plan->own_count; k++) {
        int64_t col = k / plan->own_count;
        const gn_term_side *side = &plan->sides[k % plan->own_count];
        meetings[(*count)++] =
            (gn_meeting){.inner = sweeper->runs[k % plan->own_count],
                         .outer = one,
                         .table = gn_vector_table(side, gn_at(sweep.vectors, 0, col, 0)),
                         .size = side->cells,
                         .rows = gn_at(sweep.columns, 0, col, 0),
                         .row_stride = sweep.columns.row_stride};
    }
    for (int64_t k = 0; meetings && sweep.tables && k < plan->pair_count; k++) {
        const gn_side_pair *pair = &plan->pairs[k];
        if (!adds || !gn_is_dense_gram(pair)) {
            meetings[(*count)++] = (gn_meeting){.inner = sweeper->runs[pair->inner - plan->sides],
                                                .outer = sweeper->runs[pair->outer - plan->sides],
                                                .table = gn_pair_table(pair, sweep.tables),
                                                .size = pair->size,
                                                .rows = sweep.of_tables.data,
                                                .row_stride = sweep.of_tables.row_stride};
        }
    }
    return meetings;
}

static const gn_meeting *send_meetings(gn_lease *lease, const gn_meeting *meetings, int64_t count) {
    gn_meeting *sent = gn_scratch(lease, count * (int64_t)sizeof *sent);
    if (count > 0) {
        gn_write(lease, sent, meetings, count * (int64_t)sizeof *sent);
    }
    return sent;
}

void gn_read_tables(gn_sweeper *sweeper, gn_sweep sweep) {
    gn_lease *lease = sweeper->lease;
    gn_meetings_arguments arguments = {0};
    const gn_meeting *meetings = list_meetings(sweeper, sweep, false, &arguments.count);
    arguments.meetings = send_meetings(lease, meetings, arguments.count);
    for (; arguments.first < sweeper->job->m && gn_lease_ok(lease);
         arguments.first += arguments.rows) {
        arguments.rows = load_block(sweeper, arguments.first);
        launch(lease, "read_tables", arguments.rows, &arguments);
    }
}

/* A table of many parts has few slices, since each row reaches few of the parts. */
static void cut_into_slices(gn_meeting *meeting, int64_t rows, int64_t parts) {
    int64_t updates = gn_ceil_div((int64_t)meeting->inner.length * meeting->outer.length, 32) *
                      gn_max((int64_t)meeting->inner.per_row * meeting->outer.per_row, 1);
    int64_t least_rows =
        4 * meeting->size / gn_max(meeting->inner.length, 8); /* which bounds the partial sums */
    int64_t slice_rows =
        gn_max(gn_min(WARP_UPDATES * parts / updates, MOST_SLICE_ROWS), least_rows);
    meeting->slice_rows = gn_round_up(gn_max(slice_rows, 1), 32);
    meeting->slices = gn_ceil_div(rows, meeting->slice_rows);
}

static void add_dense_grams(const gn_sweeper *sweeper, gn_sweep sweep, int64_t first,
                            int64_t rows) {
    const gn_compact_plan *plan = sweeper->plan;
    for (const gn_side_pair *pair = plan->pairs;
         sweep.tables && pair < plan->pairs + plan->pair_count; pair++) {
        if (gn_is_dense_gram(pair)) {
            const gn_device_runs *runs = &sweeper->runs[pair->inner - plan->sides];
            gamnum_view x = gamnum_transposed(gamnum_matrix(runs->values, runs->stride, rows));
            gamnum_view table =
                gamnum_matrix(sweep.tables + pair->offset, runs->stride, runs->stride);
            gn_totals totals = {0};
            gn_gram(sweeper->lease, &totals, gn_block(x, 0, 0, rows, runs->length),
                    gn_block(sweep.of_tables, first, 0, rows, 1), gamnum_none(),
                    gn_block(table, 0, 0, runs->length, runs->length), gamnum_none());
            gn_add_totals(sweeper->lease, &totals);
        }
    }
}

void gn_add_to_tables(gn_sweeper *sweeper, gn_sweep sweep) {
    gn_lease *lease = sweeper->lease;
    gn_meetings_arguments arguments = {0};
    gn_meeting *meetings = list_meetings(sweeper, sweep, true, &arguments.count);
    int64_t all_parts = 0;
    int64_t partial_doubles = 0;
    for (int64_t k = 0; k < arguments.count; k++) {
        gn_meeting *meeting = &meetings[k];
        int64_t parts = gn_ceil_div(meeting->size, GN_PART_CELLS);
        cut_into_slices(meeting, sweeper->block_rows, parts);
        meeting->first_part = all_parts;
        meeting->first_warp = arguments.warps;
        meeting->partial_offset = partial_doubles;
        all_parts += parts;
        arguments.warps += parts * meeting->slices;
        partial_doubles += meeting->size * meeting->slices;
    }
    arguments.meetings = send_meetings(lease, meetings, arguments.count);
    arguments.partial = gn_scratch(lease, partial_doubles * (int64_t)sizeof(double));
    for (; arguments.first < sweeper->job->m && gn_lease_ok(lease);
         arguments.first += arguments.rows) {
        arguments.rows = load_block(sweeper, arguments.first);
        launch(lease, "add_to_parts", 32 * arguments.warps, &arguments);
        launch(lease, "add_slices", all_parts * GN_PART_CELLS, &arguments);
        add_dense_grams(sweeper, sweep, arguments.first, arguments.rows);
    }
}
