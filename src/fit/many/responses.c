#include "src/fit/many/responses.h"

#include "base/parallel.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A task writes a tile of about this many doubles, which stays in a core's cache. Of a transposed
 * matrix it takes a few rows of many responses, and otherwise whole responses. */
enum { TILE_DOUBLES = 1 << 15, TRANSPOSED_TILE_ROWS = 64 };

#define REFUSE(...)                                                                                \
    gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "responses", 0, "reml_many: " __VA_ARGS__)

static gamnum_status copy_description(gamnum_context *context, const gamnum_responses *given,
                                      gamnum_responses *matrix) {
    if (given->size < sizeof *matrix || given->size > 16 * sizeof *matrix) {
        return REFUSE("responses->size must be sizeof(gamnum_responses)");
    }
    for (size_t byte = sizeof *matrix; byte < given->size; byte++) {
        if (((const char *)given)[byte]) {
            return REFUSE("the responses set a field from a later release");
        }
    }
    *matrix = *given;
    return GAMNUM_OK;
}

static gamnum_status check_sparse(gamnum_context *context, const gamnum_responses *matrix) {
    const int64_t *starts = matrix->starts;
    for (int64_t j = 0; j < matrix->cols; j++) {
        if (starts[j] < 0 || starts[j + 1] < starts[j] ||
            starts[j + 1] - starts[j] > matrix->rows) {
            return REFUSE("the responses' starts give column %" PRId64 " no valid range", j + 1);
        }
        if (starts[j + 1] > starts[j] && !matrix->index) {
            return REFUSE("the responses have starts but no index");
        }
        int64_t last = -1;
        for (int64_t k = starts[j]; k < starts[j + 1]; last = matrix->index[k++]) {
            if (matrix->index[k] <= last || matrix->index[k] >= matrix->rows) {
                return REFUSE("the responses' index must rise within their %" PRId64
                              " rows, and does not in column %" PRId64,
                              matrix->rows, j + 1);
            }
        }
    }
    return GAMNUM_OK;
}

static gamnum_status check_matrix(gamnum_context *context, const gamnum_responses *matrix,
                                  int64_t n) {
    if (matrix->rows < 0 || matrix->cols < 0 ||
        (double)matrix->rows * (double)matrix->cols > GN_LARGEST_SPAN) {
        return REFUSE("the responses' size is negative or too large");
    }
    int64_t length = matrix->transposed ? matrix->cols : matrix->rows;
    if (length != n) {
        return REFUSE("each response has %" PRId64 " values, but X has %" PRId64 " rows%s", length,
                      n, matrix->rows == n || matrix->cols == n ? ": check `transposed`" : "");
    }
    if (matrix->index && !matrix->starts) {
        return REFUSE("the responses have an index but no starts");
    }
    GN_CHECK(matrix->starts ? check_sparse(context, matrix) : GAMNUM_OK);
    bool has_entries = matrix->starts ? matrix->starts[matrix->cols] > matrix->starts[0]
                                      : matrix->rows * matrix->cols > 0;
    if (has_entries && !matrix->values == !matrix->integers) {
        return REFUSE("the responses need either values or integers");
    }
    return GAMNUM_OK;
}

gamnum_status gn_responses_open(gn_responses *responses, gamnum_context *context,
                                const gamnum_responses *given, gamnum_view y, int64_t n) {
    if (!given) {
        *responses = (gn_responses){n, y.cols, {.values = y.data}, y.row_stride, y.col_stride};
        responses->matrix.transposed = y.row_stride > y.col_stride && y.cols > 1;
        return gn_check_shape(context, "reml_many", "y", y, n, y.cols);
    }
    if (gn_present(y)) {
        return REFUSE("the model has a y beside the responses");
    }
    gamnum_responses matrix = {0};
    GN_CHECK(copy_description(context, given, &matrix));
    GN_CHECK(check_matrix(context, &matrix, n));
    *responses = matrix.transposed ? (gn_responses){n, matrix.rows, matrix, matrix.rows, 1}
                                   : (gn_responses){n, matrix.cols, matrix, 1, matrix.rows};
    return GAMNUM_OK;
}

bool gn_responses_are_ready(const gn_responses *responses) {
    return responses->matrix.values && !responses->matrix.starts && responses->row_stride == 1;
}

typedef struct tile {
    int64_t first_row, rows, first_response, count;
    double *columns; /* the first response's, and then the others' at a distance of n */
} tile;

static double entry(const gamnum_responses *matrix, int64_t k) {
    if (matrix->values) {
        return matrix->values[k];
    }
    return matrix->integers[k] == INT32_MIN ? (double)NAN : (double)matrix->integers[k];
}

static void read_dense(const gn_responses *responses, const tile *part) {
    const gamnum_responses matrix = responses->matrix;
    int64_t stride = responses->row_stride;
    for (int64_t r = 0; r < part->count; r++) {
        int64_t start = (part->first_response + r) * responses->response_stride;
        double *column = part->columns + r * responses->n;
        for (int64_t i = part->first_row; i < part->first_row + part->rows; i++) {
            column[i] = entry(&matrix, start + i * stride);
        }
    }
}

/* The place of a sparse column's first entry from this row on. */
static int64_t first_entry_from(const gamnum_responses *matrix, int64_t column, int64_t row) {
    int64_t low = matrix->starts[column];
    for (int64_t high = matrix->starts[column + 1]; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (matrix->index[middle] < row) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Writes each entry of a sparse column in a range of rows to out[(row - first) * stride]. */
static void scatter(const gamnum_responses *matrix, int64_t column, int64_t first, int64_t length,
                    double *out, int64_t stride) {
    for (int64_t k = first_entry_from(matrix, column, first);
         k < matrix->starts[column + 1] && matrix->index[k] < first + length; k++) {
        out[(matrix->index[k] - first) * stride] = entry(matrix, k);
    }
}

static void read_sparse(const gn_responses *responses, const tile *part) {
    const gamnum_responses *matrix = &responses->matrix;
    double *corner = part->columns + part->first_row;
    for (int64_t r = 0; r < part->count; r++) {
        memset(corner + r * responses->n, 0, (size_t)part->rows * sizeof *corner);
    }
    for (int64_t i = 0; matrix->transposed && i < part->rows; i++) {
        scatter(matrix, part->first_row + i, part->first_response, part->count, corner + i,
                responses->n);
    }
    for (int64_t r = 0; !matrix->transposed && r < part->count; r++) {
        scatter(matrix, part->first_response + r, part->first_row, part->rows,
                corner + r * responses->n, 1);
    }
}

typedef struct reading {
    const gn_responses *responses;
    tile whole;
    int64_t tile_rows, tile_count, tiles_across;
} reading;

static void read_tile(void *shared, int64_t task, int worker) {
    (void)worker;
    const reading *work = shared;
    int64_t row = task / work->tiles_across * work->tile_rows;
    int64_t response = task % work->tiles_across * work->tile_count;
    tile part = {row, gn_min(work->tile_rows, work->whole.rows - row),
                 work->whole.first_response + response,
                 gn_min(work->tile_count, work->whole.count - response),
                 work->whole.columns + response * work->whole.rows};
    (work->responses->matrix.starts ? read_sparse : read_dense)(work->responses, &part);
}

gamnum_view gn_responses_read(const gn_responses *responses, int64_t first, int64_t length,
                              double *buffer, int threads) {
    int64_t n = responses->n;
    if (gn_responses_are_ready(responses)) {
        gamnum_view all = gamnum_matrix(responses->matrix.values, n, responses->count);
        all.col_stride = responses->response_stride;
        return gn_block(all, 0, first, n, length);
    }
    reading work = {responses, {0, n, first, length, buffer}, 0, 0, 0};
    work.tile_rows = responses->matrix.transposed ? TRANSPOSED_TILE_ROWS : gn_max(n, 1);
    work.tile_count = gn_ceil_div(TILE_DOUBLES, work.tile_rows);
    work.tiles_across = gn_ceil_div(length, work.tile_count);
    gn_parallel_for((int)gn_min(threads, 1 + n * length / TILE_DOUBLES / 4),
                    work.tiles_across * gn_ceil_div(n, work.tile_rows), read_tile, &work);
    return gamnum_matrix(buffer, n, length);
}
