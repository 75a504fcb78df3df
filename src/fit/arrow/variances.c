/* The variances of a design's rows under a factored covariance. A row may have any levels, also
 * ones that never met in the fit. With z(b) its part in block b and x in the shared columns,
 *
 *   variance = the sum of |K(b)' z(b)|^2  +  u' V u,   u = x - the sum of loadings(b) z(b).
 *
 * A row like those of the fit is quicker from the entries of H^-1, unless they cancel. */
#include "base/elements.h"
#include "base/parallel.h"
#include "base/workspace.h"
#include "src/fit/arrow/factored.h"
#include "src/fit/arrow/inverse.h"
#include "src/fit/arrow/rows.h"
#include "src/fit/arrow/sweep.h"
#include "src/route/ops.h"

#include <stdlib.h>

enum { READS_A_TASK = 16 };

/* A form that is less than this fraction of its diagonal terms is taken from roots instead. */
static const double least_remainder = 1e-5;

/* A row's numbers that are not zero. Those of the shared columns are also in `u` by column. */
typedef struct sparse_row {
    double *read, *u, *shared_values, *local_values, *half;
    int32_t *shared, *local;
    bool *listed;
    int64_t shared_count, local_count;
    void *memory;
} sparse_row;

typedef struct variance_work {
    gn_arrow_shape shape;
    gn_arrow_matrix factor, inverse;
    gn_row_reader reader;
    gamnum_view result;
    sparse_row *rows; /* for each thread */
} variance_work;

static void add_shared(sparse_row *row, int64_t column, double value) {
    if (!row->listed[column]) {
        row->listed[column] = true;
        row->shared[row->shared_count++] = (int32_t)column;
    }
    row->u[column] += value;
}

static void add_values(const gn_arrow_shape *shape, sparse_row *row, int64_t first_column,
                       const double *values, int64_t length) {
    for (int64_t j = 0; j < length; j++) {
        int32_t place = shape->places[first_column + j];
        if (values[j] != 0 && place >= gn_local_count(shape)) {
            add_shared(row, place - gn_local_count(shape), values[j]);
        } else if (values[j] != 0) {
            row->local[row->local_count] = place;
            row->local_values[row->local_count++] = values[j];
        }
    }
}

static void clear_row(sparse_row *row) {
    for (int64_t i = 0; i < row->shared_count; i++) {
        row->u[row->shared[i]] = 0;
        row->listed[row->shared[i]] = false;
    }
    row->shared_count = row->local_count = 0;
}

static void list_row(const variance_work *work, sparse_row *row, int64_t i) {
    const gn_row_reader *reader = &work->reader;
    gn_read_rows read = gn_rows_in(reader, row->read);
    const double *values = gn_row_of(read.values, i);
    const int32_t *places = read.places + i * (reader->count - reader->written);
    add_values(&work->shape, row, 0, values, reader->design->terms ? 0 : reader->length);
    for (int64_t t = 0; t < reader->count; t++) {
        const gn_term *term = reader->terms[t];
        int64_t length = t < reader->written ? term->cols : term->rest_cols;
        if (t < reader->written) {
            add_values(&work->shape, row, term->first_col, values, length);
        } else if (places[t - reader->written] >= 0) {
            add_values(&work->shape, row, work->shape.columns[places[t - reader->written]], values,
                       length);
        }
        values += length;
    }
}

/* Uses up the entries, from `first` on, that are in the same block as that one. */
static double use_block(const variance_work *work, sparse_row *row, int64_t first) {
    gn_arrow_block block = gn_block_at(&work->shape, work->shape.blocks[row->local[first]]);
    gn_tile root = gn_square_of(&work->factor, &block);
    gn_clear_tile((gn_tile){row->half, block.order, 1, block.order});
    for (int64_t entry = first; entry < row->local_count; entry++) {
        int64_t j = row->local[entry] - block.first;
        if (j < 0 || j >= block.order) {
            continue;
        }
        double value = row->local_values[entry];
        const double *loadings = gn_tile_column(gn_cross_of(&work->factor, &block), j);
        for (int64_t k = 0; k < block.order; k++) {
            row->half[k] += value * gn_tile_column(root, k)[j];
        }
        for (int64_t i = 0; i < block.met; i++) {
            add_shared(row, gn_met_column(&work->shape, &block, i), -value * loadings[i]);
        }
        row->local[entry] = -1;
    }
    return gn_dot(block.order, row->half, row->half);
}

static double gathered_dot(const sparse_row *row, int64_t length, const double *column) {
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= length; i += 4) {
        for (int lane = 0; lane < 4; lane++) {
            sums[lane] += row->shared_values[i + lane] * column[row->shared[i + lane]];
        }
    }
    for (; i < length; i++) {
        sums[0] += row->shared_values[i] * column[row->shared[i]];
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* A quadratic form, as its diagonal terms and the rest. */
typedef struct form {
    double diagonal, rest;
} form;

static bool keeps_digits(form sum) {
    return sum.diagonal + sum.rest >= least_remainder * sum.diagonal;
}

static form shared_form(const variance_work *work, sparse_row *row) {
    form sum = {0, 0};
    for (int64_t i = 0; i < row->shared_count; i++) {
        int64_t j = row->shared[i];
        const double *column = gn_tile_column(gn_tile_of(work->inverse.shared), j);
        double value = row->shared_values[i] = row->u[j];
        sum.diagonal += value * value * column[j];
        sum.rest += 2 * value * gathered_dot(row, i, column);
    }
    return sum;
}

static int by_value(const void *left, const void *right) {
    return *(const int32_t *)left - *(const int32_t *)right;
}

/* False unless the row lies in one block and the shared columns that it meets. */
static bool form_from_entries(const variance_work *work, sparse_row *row, form *sum) {
    gn_arrow_block block = gn_block_at(&work->shape, work->shape.blocks[row->local[0]]);
    int64_t dense = work->shape.dense_count;
    *sum = shared_form(work, row);
    for (int64_t entry = 0; entry < row->local_count; entry++) {
        int64_t j = row->local[entry] - block.first;
        if (j < 0 || j >= block.order) {
            return false;
        }
        const double *square = gn_tile_column(gn_square_of(&work->inverse, &block), j);
        const double *cross = gn_tile_column(gn_cross_of(&work->inverse, &block), j);
        double others = 0;
        for (int64_t before = 0; before < entry; before++) {
            others += row->local_values[before] * square[row->local[before] - block.first];
        }
        for (int64_t i = 0; i < row->shared_count; i++) {
            int64_t at = row->shared[i];
            if (at >= dense) {
                const int32_t *link = block.met == dense ? NULL
                                                         : bsearch(&row->shared[i], block.links,
                                                                   (size_t)(block.met - dense),
                                                                   sizeof *link, by_value);
                if (!link) {
                    return false;
                }
                at = dense + (link - block.links);
            }
            others += row->shared_values[i] * cross[at];
        }
        sum->diagonal += row->local_values[entry] * row->local_values[entry] * square[j];
        sum->rest += 2 * row->local_values[entry] * others;
    }
    return true;
}

static double variance_of(const variance_work *work, sparse_row *row) {
    form sum;
    if (row->local_count > 0 && form_from_entries(work, row, &sum) && keeps_digits(sum)) {
        return sum.diagonal + sum.rest;
    }
    double squares = 0;
    for (int64_t entry = 0; entry < row->local_count; entry++) {
        squares += row->local[entry] < 0 ? 0 : use_block(work, row, entry);
    }
    sum = shared_form(work, row);
    if (keeps_digits(sum)) {
        return squares + sum.diagonal + sum.rest;
    }
    for (int64_t k = 0; k < work->shape.q; k++) {
        double entry = gathered_dot(row, row->shared_count,
                                    gn_tile_column(gn_tile_of(work->factor.shared), k));
        squares += entry * entry;
    }
    return squares;
}

static void run_task(void *shared, int64_t task, int worker) {
    const variance_work *work = shared;
    sparse_row row = work->rows[worker];
    int64_t height = work->reader.height;
    int64_t end = gn_min((task + 1) * READS_A_TASK * height, work->result.rows);
    for (int64_t first = task * READS_A_TASK * height; first < end; first += height) {
        gn_entries rows = {first, gn_min(height, end - first), NULL};
        gn_read_design(&work->reader, rows, row.read);
        for (int64_t i = 0; i < rows.count; i++) {
            list_row(work, &row, i);
            *(double *)gn_at(work->result, first + i, 0, 0) = variance_of(work, &row);
            clear_row(&row);
        }
    }
}

static bool open_row(const variance_work *work, sparse_row *row) {
    int64_t q = work->shape.q;
    int64_t length = work->reader.length;
    row->memory =
        GN_WORKSPACE(GN_ARRAY(row->read, gn_reader_doubles(&work->reader)), GN_ARRAY(row->u, q),
                     GN_ARRAY(row->shared_values, q), GN_ARRAY(row->shared, q),
                     GN_ARRAY(row->listed, q), GN_ARRAY(row->local_values, length),
                     GN_ARRAY(row->local, length), GN_ARRAY(row->half, work->shape.most_order));
    return row->memory != NULL;
}

static void list_terms(gn_row_reader *reader) {
    const gn_terms *terms = reader->design->terms;
    for (int with_levels = 0; terms && with_levels < 2; with_levels++) {
        reader->written = reader->count;
        for (int64_t t = 0; t < terms->count; t++) {
            if (gn_has_levels(&terms->terms[t]) == with_levels) {
                reader->terms[reader->count++] = &terms->terms[t];
            }
        }
    }
    gn_reader_measure(reader);
}

static gamnum_status find_variances(gamnum_design *design, variance_work *work) {
    gamnum_context *context = design->context;
    if (design->x.cols != work->shape.p || gn_on_device(design->x)) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "X", 0,
                          "design_factored_variances: X must be in host memory, with a column for "
                          "each of the covariance's");
    }
    GN_CHECK(gn_need_matrix(&work->shape, &work->inverse));
    gn_shared_inverse(&work->factor, work->inverse.shared);
    GN_CHECK(gn_complete_inverse(&work->shape, &work->factor, &work->inverse));
    int threads = context->settings.threads;
    work->reader = (gn_row_reader){.design = design, .places = work->shape.places};
    // NOLINTBEGIN(bugprone-sizeof-expression): the reader's terms are an array of pointers
    void *memory =
        GN_WORKSPACE(GN_ARRAY(work->rows, threads),
                     GN_ARRAY(work->reader.terms, design->terms ? design->terms->count : 0));
    // NOLINTEND(bugprone-sizeof-expression)
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(context));
    list_terms(&work->reader);
    bool opened = true;
    for (int worker = 0; worker < threads && opened; worker++) {
        opened = open_row(work, &work->rows[worker]);
    }
    if (opened) {
        gn_parallel_for(threads, gn_ceil_div(design->x.rows, READS_A_TASK * work->reader.height),
                        run_task, work);
    }
    for (int worker = 0; worker < threads; worker++) {
        free(work->rows[worker].memory);
    }
    free(memory);
    GN_CHECK(opened ? GAMNUM_OK : gn_no_memory(context));
    gn_job no_operands = {.op = &gn_op_design_variances};
    return gn_all_finite(work->result, GN_ALL) ? GAMNUM_OK : gn_blame_inputs(design, &no_operands);
}

gamnum_status gamnum_design_factored_variances(gamnum_design *design,
                                               const gamnum_factored_covariance *covariance,
                                               gamnum_view result) {
    static const char call[] = "design_factored_variances";
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    GN_CHECK(gn_check_output(design->context, call, "result", result, design->x.rows, 1));
    variance_work work = {.result = result};
    gamnum_status status =
        gn_factored_read(design->context, call, covariance, &work.shape, &work.factor);
    status = status == GAMNUM_OK ? find_variances(design, &work) : status;
    free(work.inverse.memory);
    free(work.shape.memory);
    return status;
}
