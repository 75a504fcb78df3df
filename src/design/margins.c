#include "src/design/margins.h"

#include "base/elements.h"
#include "base/parallel.h"
#include "base/workspace.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { ROWS_A_TASK = 1 << 16, BINS_AN_INTERVAL = 32, CHECKED_AT_ONCE = 64 };

gamnum_status gn_refuse_term(const gn_term_source *source, gamnum_status status, int64_t entry,
                             const char *format, ...) {
    char defect[GN_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    gn_vformat(defect, sizeof defect, format, arguments);
    va_end(arguments);
    int64_t row = entry < 0 ? 0 : entry % source->rows + 1;
    char place[64] = "";
    if (row > 0) {
        gn_format(place, sizeof place, ", row %" PRId64, row);
    }
    if (row > 0 && source->summands > 1) {
        gn_append(place, sizeof place, " of summand %" PRId64, entry / source->rows + 1);
    }
    return gn_fail_at(source->context, status, source->name, row,
                      "design_create_from_terms: %s%s: %s", source->name, place, defect);
}

static gamnum_status check_shape(const gn_term_source *source, const char *name, gamnum_view view) {
    const char *defect = gn_matrix_defect(view);
    if (!defect && (gn_on_device(view) || view.cols == 0)) {
        defect = view.cols == 0 ? "has no columns" : "must be in host memory";
    }
    return defect ? gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1, "%s %s", name, defect)
                  : GAMNUM_OK;
}

/* The first row that is not finite, or -1. */
static int64_t first_bad_row(gamnum_view view) {
    bool finite = view.rows == 0 || gn_all_finite(view, GN_ALL);
    for (int64_t i = 0; !finite; i++) {
        if (!gn_all_finite(gn_block(view, i, 0, 1, view.cols), GN_ALL)) {
            return i;
        }
    }
    return -1;
}

gamnum_status gn_check_term_matrix(const gn_term_source *source, const char *name,
                                   gamnum_view view) {
    GN_CHECK(check_shape(source, name, view));
    int64_t bad = first_bad_row(view);
    return bad < 0 ? GAMNUM_OK
                   : gn_refuse_term(source, GAMNUM_NOT_FINITE, -1,
                                    "row %" PRId64 " of %s is not finite", bad + 1, name);
}

static int64_t entries(const gn_term_source *source) { return source->rows * source->summands; }

static gamnum_status need_array(const gn_term_source *source, const char *name, const void *array,
                                int64_t length) {
    return array || length == 0
               ? GAMNUM_OK
               : gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1, "%s is NULL", name);
}

static gamnum_status read_dense(const gn_term_source *source, gn_margin *margin) {
    GN_CHECK(check_shape(source, "the table", margin->table));
    if (margin->table.rows != entries(source)) {
        return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1,
                              "the table has %" PRId64 " rows but must have %" PRId64,
                              margin->table.rows, entries(source));
    }
    int64_t bad = first_bad_row(margin->table);
    return bad < 0 ? GAMNUM_OK
                   : gn_refuse_term(source, GAMNUM_NOT_FINITE, bad, "the table is not finite");
}

/* Counts good entries in whole groups, which the compiler vectorizes. */
static int64_t skip_good_indices(const int32_t *index, int64_t count, int64_t levels) {
    uint32_t end = (uint32_t)gn_min(levels, INT32_MAX);
    int64_t first = 0;
    for (; first + CHECKED_AT_ONCE <= count; first += CHECKED_AT_ONCE) {
        int bad = 0;
        for (int i = 0; i < CHECKED_AT_ONCE; i++) {
            bad |= (uint32_t)index[first + i] >= end;
        }
        if (bad) {
            break;
        }
    }
    return first;
}

static gamnum_status read_index(const gn_term_source *source, const int32_t *index,
                                gn_margin *margin) {
    GN_CHECK(need_array(source, "index", index, entries(source)));
    for (int64_t i = skip_good_indices(index, entries(source), margin->levels); i < entries(source);
         i++) {
        if (index[i] < 0 || index[i] >= margin->levels) {
            return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, i,
                                  "index is %" PRId32 ", but must be from 0 to %" PRId64, index[i],
                                  margin->levels - 1);
        }
    }
    margin->index = index;
    return GAMNUM_OK;
}

/* `room` has the table's shape transposed. */
static void copy_table(gamnum_view room, gn_margin *margin) {
    if (room.cols > 0) {
        gn_copy(margin->table, gamnum_transposed(room), GN_ALL);
    }
    margin->table = gamnum_transposed(room);
}

static gamnum_status read_lookup(const gn_term_source *source, const gamnum_margin *given,
                                 gn_margin *margin) {
    GN_CHECK(gn_check_term_matrix(source, "the table", margin->table));
    gamnum_view room;
    margin->memory = GN_WORKSPACE(GN_MATRIX(room, margin->cols, margin->levels));
    GN_CHECK(margin->memory ? GAMNUM_OK : gn_no_memory(source->context));
    copy_table(room, margin);
    return read_index(source, given->index, margin);
}

/* ---- Cubics ---- */

/* The recurrence of Cox and de Boor (de Boor 2001, A Practical Guide to Splines, chapter 9) on
 * polynomials. `knots` are the eight around the interval, which runs from knots[3] to knots[4]. */
static gn_cubic_interval b_splines_between(const double *knots) {
    gn_cubic_interval lower = {.coefficients = {{0, 0, 0, 1}}, .left = knots[3]};
    for (int degree = 1; degree < GN_CUBIC_WIDTH; degree++) {
        gn_cubic_interval raised = {.left = knots[3]};
        for (int k = GN_CUBIC_WIDTH - degree; k < GN_CUBIC_WIDTH; k++) {
            double span = knots[k + degree] - knots[k];
            for (int power = 0; power < degree; power++) {
                double part = lower.coefficients[power][k] / span;
                raised.coefficients[power][k] += (knots[3] - knots[k]) * part;
                raised.coefficients[power + 1][k] += part;
                raised.coefficients[power][k - 1] += (knots[k + degree] - knots[3]) * part;
                raised.coefficients[power + 1][k - 1] -= part;
            }
        }
        lower = raised;
    }
    return lower;
}

typedef struct interval_search {
    const double *breaks, *x;
    int32_t count; /* of intervals, up to the last that is not empty */
    int64_t entries;
    int32_t *index;

    /* An even grid narrows the search: an x in bin b lies from interval lowest[b] to lowest[b + 1].
     */
    double scale;
    int32_t *lowest;
    atomic_bool out_of_range;
} interval_search;

static void find_intervals(void *shared, int64_t task, int worker) {
    (void)worker;
    interval_search *search = shared;
    const double *breaks = search->breaks;
    const double left = breaks[0];
    const double right = breaks[search->count];
    for (int64_t i = task * ROWS_A_TASK; i < gn_min((task + 1) * ROWS_A_TASK, search->entries);
         i++) {
        double x = search->x[i];
        if (!(x >= left && x <= right)) {
            search->out_of_range = true;
            return;
        }
        const int32_t *range = search->lowest + (int64_t)((x - left) * search->scale);
        int32_t low = range[0];
        int32_t high = range[1];
        while (high - low > 1) {
            int32_t middle = low + (high - low) / 2;
            *(breaks[middle] <= x ? &low : &high) = middle;
        }
        search->index[i] = breaks[high] <= x ? high : low;
    }
}

static gamnum_status search_intervals(const gn_term_source *source, interval_search *search) {
    const double left = search->breaks[0];
    const double right = search->breaks[search->count];
    int64_t bins = gn_min(BINS_AN_INTERVAL * (int64_t)search->count, search->entries);
    void *memory = GN_WORKSPACE(GN_ARRAY(search->lowest, bins + 2));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(source->context));
    search->scale = (double)bins / (right - left);
    for (int32_t k = 1; k < search->count; k++) {
        search->lowest[(int64_t)((search->breaks[k] - left) * search->scale) + 1]++;
    }
    for (int64_t bin = 0; bin <= bins; bin++) {
        search->lowest[bin + 1] += search->lowest[bin];
    }
    gn_parallel_for(source->context->settings.threads, gn_ceil_div(search->entries, ROWS_A_TASK),
                    find_intervals, search);
    free(memory);
    for (int64_t i = 0; search->out_of_range; i++) {
        double x = search->x[i];
        if (!(x >= left && x <= right)) {
            return gn_refuse_term(source, isfinite(x) ? GAMNUM_INVALID_ARGUMENT : GAMNUM_NOT_FINITE,
                                  i, "x is %.15g, but must be from %.15g to %.15g", x, left, right);
        }
    }
    return GAMNUM_OK;
}

static gamnum_status check_cubic(const gn_term_source *source, const gamnum_margin *given) {
    int64_t m = given->table.rows;
    const double *knots = given->knots;
    if (m < GN_CUBIC_WIDTH || m > INT32_MAX) {
        return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1,
                              "a cubic's table must have from 4 to %d rows", INT32_MAX);
    }
    GN_CHECK(need_array(source, "knots", knots, m + GN_CUBIC_WIDTH));
    GN_CHECK(need_array(source, "x", given->x, entries(source)));
    for (int64_t k = 0; k < m + GN_CUBIC_WIDTH; k++) {
        if (!isfinite(knots[k]) || (k > 0 && knots[k] < knots[k - 1])) {
            return gn_refuse_term(
                source, isfinite(knots[k]) ? GAMNUM_INVALID_ARGUMENT : GAMNUM_NOT_FINITE, -1,
                "knot %" PRId64 " is not finite, or is below the one before", k + 1);
        }
    }
    if (knots[3] == knots[m]) {
        return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1, "the knots span no interval");
    }
    return GAMNUM_OK;
}

static gamnum_status read_cubic(const gn_term_source *source, const gamnum_margin *given,
                                const gn_margin *twin, gn_margin *margin) {
    GN_CHECK(gn_check_term_matrix(source, "the table", margin->table));
    GN_CHECK(twin ? GAMNUM_OK : check_cubic(source, given));
    interval_search search = {.breaks = given->knots + 3,
                              .x = given->x,
                              .count = (int32_t)margin->levels - 3,
                              .entries = entries(source)};
    gamnum_view room;
    gn_cubic_interval *intervals = NULL;
    margin->memory = GN_WORKSPACE(GN_MATRIX(room, margin->cols, margin->levels),
                                  GN_ARRAY(intervals, twin ? 0 : search.count),
                                  GN_ARRAY(search.index, twin ? 0 : search.entries));
    GN_CHECK(margin->memory ? GAMNUM_OK : gn_no_memory(source->context));
    copy_table(room, margin);
    margin->width = GN_CUBIC_WIDTH;
    margin->x = given->x;
    margin->intervals = twin ? twin->intervals : intervals;
    margin->index = twin ? twin->index : search.index;
    if (twin) {
        return GAMNUM_OK;
    }
    while (search.breaks[search.count - 1] == search.breaks[search.count]) {
        search.count--;
    }
    for (int32_t k = 0; k < search.count; k++) {
        if (search.breaks[k] == search.breaks[k + 1]) {
            continue;
        }
        intervals[k] = b_splines_between(given->knots + k);
        const double *cubes = intervals[k].coefficients[3];
        if (!isnormal(cubes[0]) || !isnormal(cubes[3]) || !isfinite(cubes[1] + cubes[2])) {
            return gn_refuse_term(
                source, GAMNUM_NOT_FINITE, -1,
                "the cube of the gap after knot %" PRId32 " is out of a double's range", k + 4);
        }
    }
    return search_intervals(source, &search);
}

/* ---- Sparse columns ---- */

static gamnum_status check_sparse(const gn_term_source *source, const gamnum_margin *given) {
    const int64_t *starts = given->starts;
    GN_CHECK(need_array(source, "starts", starts, 1));
    for (int64_t j = 0; j <= given->cols; j++) {
        if (j == 0 ? starts[0] != 0 : starts[j] < starts[j - 1]) {
            return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1,
                                  "starts must begin at 0 and never fall, but entry %" PRId64
                                  " is %" PRId64,
                                  j + 1, starts[j]);
        }
    }
    GN_CHECK(need_array(source, "index", given->index, starts[given->cols]));
    GN_CHECK(need_array(source, "x", given->x, starts[given->cols]));
    for (int64_t j = 0; j < given->cols; j++) {
        for (int64_t k = starts[j]; k < starts[j + 1]; k++) {
            int32_t row = given->index[k];
            if (row < 0 || row >= source->rows || (k > starts[j] && row <= given->index[k - 1])) {
                return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1,
                                      "column %" PRId64 " has the index %" PRId32
                                      ", but its indices must rise, from 0 to at most %" PRId64,
                                      j + 1, row, source->rows - 1);
            }
            if (!isfinite(given->x[k])) {
                return gn_refuse_term(source, GAMNUM_NOT_FINITE, row,
                                      "column %" PRId64 " is not finite", j + 1);
            }
        }
    }
    return GAMNUM_OK;
}

/* A counting sort by row. Each row's start serves as its cursor, so it is first placed one further
 * on. */
static gamnum_status read_sparse(const gn_term_source *source, const gamnum_margin *given,
                                 gn_margin *margin) {
    GN_CHECK(check_sparse(source, given));
    int64_t count = given->starts[given->cols];
    int64_t *starts = NULL;
    int32_t *columns = NULL;
    double *values = NULL;
    margin->memory = GN_WORKSPACE(GN_ARRAY(starts, source->rows + 2), GN_ARRAY(columns, count),
                                  GN_ARRAY(values, count));
    GN_CHECK(margin->memory ? GAMNUM_OK : gn_no_memory(source->context));
    for (int64_t k = 0; k < count; k++) {
        starts[(int64_t)given->index[k] + 2]++;
    }
    for (int64_t i = 0; i < source->rows; i++) {
        starts[i + 2] += starts[i + 1];
    }
    for (int32_t j = 0; j < given->cols; j++) {
        for (int64_t k = given->starts[j]; k < given->starts[j + 1]; k++) {
            int64_t place = starts[(int64_t)given->index[k] + 1]++;
            columns[place] = j;
            values[place] = given->x[k];
        }
    }
    margin->starts = starts;
    margin->index = columns;
    margin->x = values;
    return GAMNUM_OK;
}

gamnum_status gn_read_margin(const gn_term_source *source, const gamnum_margin *given,
                             const gn_margin *twin, gn_margin *margin) {
    bool has_table = given->kind != GAMNUM_MARGIN_INDICATOR && given->kind != GAMNUM_MARGIN_SPARSE;
    *margin = (gn_margin){.kind = given->kind,
                          .cols = has_table ? given->table.cols : given->cols,
                          .levels = has_table ? given->table.rows : given->cols,
                          .width = 1,
                          .table = has_table ? given->table : gamnum_none()};
    if ((unsigned)given->kind > GAMNUM_MARGIN_SPARSE) {
        return gn_refuse_term(source, GAMNUM_INVALID_ARGUMENT, -1,
                              "a margin's kind is not a gamnum_margin_kind");
    }
    if (margin->cols < 1 || margin->cols > GN_MAX_TERM_COLUMNS) {
        return gn_refuse_term(source, margin->cols < 1 ? GAMNUM_INVALID_ARGUMENT : GAMNUM_TOO_LARGE,
                              -1, "a margin must have from 1 to %d columns", GN_MAX_TERM_COLUMNS);
    }
    switch (given->kind) {
    case GAMNUM_MARGIN_DENSE: return read_dense(source, margin);
    case GAMNUM_MARGIN_LOOKUP: return read_lookup(source, given, margin);
    case GAMNUM_MARGIN_INDICATOR: return read_index(source, given->index, margin);
    case GAMNUM_MARGIN_CUBIC: return read_cubic(source, given, twin, margin);
    default: return read_sparse(source, given, margin);
    }
}
