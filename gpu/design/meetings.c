#include "gpu/design/meetings.h"

#include "gpu/design/gram.h"
#include "gpu/design/sortings.h"
#include "gpu/runtime/launch.h"

enum { BLOCK_BYTES = 512 << 20, MOST_ENCOUNTERS = 1 << 30, SHORTEST_PIECE_BITS = 8 };

/* As many as leave room for their runs, and for sorting their encounters. */
static int64_t rows_in_block(gn_lease *lease, const gn_job *job, const gn_compact_plan *plan) {
    int64_t limit = job->settings.gpu_memory_limit;
    int64_t bytes = limit > 0 ? gn_min(BLOCK_BYTES, limit / 16) : BLOCK_BYTES;
    double encounters = 0;
    for (int64_t s = 0; s < plan->own_count; s++) {
        encounters += (double)plan->sides[s].most_runs;
    }
    for (const gn_side_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        encounters += (double)pair->inner->most_runs * (double)pair->outer->most_runs;
    }
    if (encounters > MOST_ENCOUNTERS) {
        gn_lease_fail(lease, GAMNUM_TOO_LARGE, "a row of the terms has too many entries");
    }
    int64_t most =
        gn_max((int64_t)((double)bytes / 8 / ((double)plan->row_doubles + encounters)), 1);
    return gn_ceil_div(job->m, gn_ceil_div(job->m, most));
}

/* Sides that share their index share the array too, and with it their sortings. */
static int32_t *index_array(const gn_sweeper *sweeper, const gn_term_side *side) {
    if (side->index_owner != side) {
        return sweeper->runs[side->index_owner - sweeper->plan->sides].index;
    }
    return gn_scratch(sweeper->lease,
                      sweeper->block_rows * side->most_runs * (int64_t)sizeof(int32_t));
}

gn_sweeper gn_open_sweeper(gn_lease *lease, const gn_job *job, const gn_compact_plan *plan) {
    gn_sweeper sweeper = {
        lease,
        job,
        plan,
        gn_host_scratch(lease, plan->side_count * (int64_t)sizeof(gn_device_runs)),
        rows_in_block(lease, job, plan),
        -1};
    for (int64_t s = 0; s < plan->side_count && gn_lease_ok(lease); s++) {
        const gn_term_side *side = &plan->sides[s];
        gn_device_runs *runs = &sweeper.runs[s];
        *runs = (gn_device_runs){.index = side->indexed ? index_array(&sweeper, side) : NULL,
                                 .length = (int)side->length,
                                 .stride = (int)side->stride,
                                 .per_row = (int)side->most_runs,
                                 .step = (int)(side->indexed ? side->step : side->length),
                                 .indices = (int)gn_index_count(side)};
        if (side->loaded && !(side->indexed && gn_has_unit_runs(side))) {
            runs->values = gn_scratch(lease, sweeper.block_rows * side->most_runs * side->stride *
                                                 (int64_t)sizeof(double));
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
            if (!side->indexed) {
                arguments.runs.values += arguments.runs.length;
            }
        }
    }
    sweeper->loaded = first;
    return rows;
}

/* The meetings of a sweep, in host scratch. The dense X'WX has a kernel of its own. */
static gn_meeting *list_meetings(const gn_sweeper *sweeper, gn_sweep sweep, bool adds,
                                 int64_t *count) {
    const gn_compact_plan *plan = sweeper->plan;
    const gn_device_runs one = {NULL, NULL, 1, 1, 1, 1, 1};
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
                                                .shares_index = pair->unfolded != NULL,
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
        launch(lease, "read_tables", arguments.rows * GN_READING_LANES, &arguments);
    }
}

/* One thread sums a piece and another all of a key's pieces, so neither should be much the longer.
 */
static void cut_into_pieces(gn_meeting *meeting, int64_t rows) {
    int64_t encounters = rows * meeting->inner.per_row * meeting->outer.per_row;
    meeting->length_bits = SHORTEST_PIECE_BITS;
    while (encounters / meeting->keys >> 2 * meeting->length_bits > 8) {
        meeting->length_bits++;
    }
    meeting->pieces = meeting->keys + (encounters >> meeting->length_bits);
}

/* Sets the blocks of threads that each step takes. */
static void lay_out_pieces(gn_lease *lease, gn_meeting *meetings, int64_t count, int64_t rows,
                           int64_t blocks[GN_MEETING_STEPS]) {
    for (gn_meeting *meeting = meetings; meeting < meetings + count; meeting++) {
        cut_into_pieces(meeting, rows);
        int64_t threads[] = {meeting->pieces * gn_piece_size(meeting), meeting->size};
        for (int step = 0; step < GN_MEETING_STEPS; step++) {
            meeting->first_block[step] = blocks[step];
            blocks[step] += gn_ceil_div(threads[step], GN_COMPACT_THREADS);
        }
    }
    double *sums =
        gn_scratch(lease, blocks[GN_BY_PIECE] * GN_COMPACT_THREADS * (int64_t)sizeof *sums);
    for (gn_meeting *meeting = meetings; sums && meeting < meetings + count; meeting++) {
        meeting->piece_sums = sums + meeting->first_block[GN_BY_PIECE] * GN_COMPACT_THREADS;
    }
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
    gn_sorter sorter = {0};
    int64_t blocks[GN_MEETING_STEPS] = {0};
    if (arguments.count > 0) {
        sorter = gn_open_sorter(lease, meetings, arguments.count, sweeper->block_rows);
    }
    if (gn_lease_ok(lease)) {
        lay_out_pieces(lease, meetings, arguments.count, sweeper->block_rows, blocks);
    }
    arguments.meetings = send_meetings(lease, meetings, arguments.count);
    for (; arguments.first < sweeper->job->m && gn_lease_ok(lease);
         arguments.first += arguments.rows) {
        arguments.rows = load_block(sweeper, arguments.first);
        gn_sort_block(lease, &sorter, arguments.rows);
        launch(lease, "sum_pieces", blocks[GN_BY_PIECE] * GN_COMPACT_THREADS, &arguments);
        launch(lease, "add_pieces", blocks[GN_BY_CELL] * GN_COMPACT_THREADS, &arguments);
        add_dense_grams(sweeper, sweep, arguments.first, arguments.rows);
    }
}
