#include "src/fit/elimination/products.h"

#include "base/elements.h"
#include "src/fit/arrow/sweep.h"
#include "src/route/router.h"

typedef struct row_work {
    const gn_arrow_layout *layout;
    const gn_arrow_matrix *matrix;
    const double *w;
    double *forms;
} row_work;

/* Which of the layout's rows a thread has read. After this come the reader's memory, the weight or
 * the form so far of each of those rows, and for each linked column its row in the current block's
 * cross part. */
typedef struct row_window {
    int64_t first, end;
    double memory[];
} row_window;

/* One row as its block sees it. For each term with levels, `at` is where its numbers go in a column
 * of the cross part, or for a local term in one of the square; or -1. */
typedef struct block_row {
    const gn_term *const *terms;
    int64_t linked, count; /* of those terms */
    int64_t dense;
    gn_tile square, cross;
    const double *values;
    const int32_t *at;
} block_row;

static int64_t window_bytes(const gn_arrow_layout *layout) {
    int64_t doubles = gn_reader_doubles(&layout->reader) + layout->reader.height;
    return (int64_t)sizeof(row_window) + doubles * (int64_t)sizeof(double) +
           layout->shape.q * (int64_t)sizeof(int32_t);
}

static double *numbers_in(row_window *window, const gn_arrow_layout *layout) {
    return window->memory + gn_reader_doubles(&layout->reader);
}

static void move_window(const gn_visit *visit, int64_t first) {
    const row_work *work = visit->work;
    const gn_arrow_layout *layout = work->layout;
    row_window *window = visit->state;
    window->first = first;
    window->end = gn_min(first + layout->reader.height, layout->design->x.rows);
    gn_read_design(&layout->reader, (gn_entries){first, window->end - first, NULL}, window->memory);
    double *numbers = numbers_in(window, layout);
    for (int64_t i = first; i < window->end; i++) {
        numbers[i - first] = work->w ? work->w[layout->rows[i]] : work->forms[layout->rows[i]];
    }
}

/* Most runs are one number, which must not pay for a vector loop. */
static inline void add_run(int64_t length, double factor, const double *values, double *to) {
    if (length == 1) {
        *to += factor * *values;
    } else {
        gn_axpy(length, factor, values, to);
    }
}

static inline void add_to_column(const block_row *row, int64_t j, double factor) {
    double *cross = gn_tile_column(row->cross, j);
    gn_axpy(row->dense, factor, row->values, cross);
    const double *values = row->values + row->dense;
    for (int64_t t = 0; t < row->count; values += row->terms[t++]->rest_cols) {
        if (row->at[t] >= 0) {
            double *column = t < row->linked ? cross : gn_tile_column(row->square, j);
            add_run(row->terms[t]->rest_cols, factor, values, column + row->at[t]);
        }
    }
}

/* The cross part counts twice, for its transpose. */
static inline double times_column(const block_row *row, int64_t j) {
    const double *cross = gn_tile_column(row->cross, j);
    double sum = 2 * gn_dot(row->dense, row->values, cross);
    const double *values = row->values + row->dense;
    for (int64_t t = 0; t < row->count; values += row->terms[t++]->rest_cols) {
        if (row->at[t] >= 0) {
            const double *column = t < row->linked ? cross : gn_tile_column(row->square, j);
            sum += (t < row->linked ? 2 : 1) *
                   gn_dot(row->terms[t]->rest_cols, values, column + row->at[t]);
        }
    }
    return sum;
}

/* Adds the row to the matrix with this weight, or else returns its form. */
static inline double use_row(const block_row *row, const double *weight) {
    double form = 0;
    const double *values = row->values + row->dense;
    for (int64_t t = 0; t < row->count; values += row->terms[t++]->rest_cols) {
        for (int64_t j = 0; t >= row->linked && row->at[t] >= 0 && j < row->terms[t]->rest_cols;
             j++) {
            if (weight) {
                add_to_column(row, row->at[t] + j, *weight * values[j]);
            } else {
                form += values[j] * times_column(row, row->at[t] + j);
            }
        }
    }
    return form;
}

static void visit_rows(gn_visit *visit) {
    const row_work *work = visit->work;
    const gn_arrow_layout *layout = work->layout;
    const gn_row_reader *reader = &layout->reader;
    const gn_arrow_block *block = &visit->block;
    row_window *window = visit->state;
    const double *numbers = numbers_in(window, layout);
    int32_t *slots = (void *)(numbers_in(window, layout) + reader->height);
    for (int64_t i = reader->written_cols; i < block->met; i++) {
        slots[gn_met_column(&layout->shape, block, i)] = (int32_t)i;
    }
    block_row row = {.terms = reader->terms + reader->written,
                     .linked = layout->first_local_term - reader->written,
                     .count = reader->count - reader->written,
                     .dense = reader->written_cols,
                     .square = gn_square_of(work->matrix, block),
                     .cross = gn_cross_of(work->matrix, block)};
    if (work->w) {
        gn_clear_tile(row.square);
        gn_clear_tile(row.cross);
    }
    gn_read_rows read = gn_rows_in(reader, window->memory);
    int64_t first_shared = gn_local_count(&layout->shape);
    for (int64_t i = layout->row_starts[block->index]; i < layout->row_starts[block->index + 1];
         i++) {
        if (i >= window->end) {
            move_window(visit, i);
        }
        int32_t *at = read.places + (i - window->first) * row.count;
        for (int64_t t = 0; t < row.count; t++) {
            at[t] = at[t] < 0        ? -1
                    : t < row.linked ? slots[at[t] - first_shared]
                                     : at[t] - (int32_t)block->first;
        }
        row.at = at;
        row.values = gn_row_of(read.values, i - window->first);
        if (work->w) {
            use_row(&row, numbers + i - window->first);
        } else {
            work->forms[layout->rows[i]] = numbers[i - window->first] + use_row(&row, NULL);
        }
    }
}

static gamnum_status sweep_rows(row_work work) {
    return gn_run_sweep(&work.layout->shape, (gn_sweep){.visit = visit_rows,
                                                        .work = &work,
                                                        .state_bytes = window_bytes(work.layout),
                                                        .cost_starts = work.layout->row_starts});
}

gamnum_status gn_arrow_gram(const gn_arrow_layout *layout, const double *w, gn_arrow_matrix *gram) {
    GN_CHECK(gn_need_matrix(&layout->shape, gram));
    if (layout->shared_design) {
        gn_job job = gn_design_job(layout->shared_design, &gn_op_design_crossprod);
        job.operand[GN_DESIGN_W] = gamnum_vector(w, layout->design->x.rows);
        job.operand[GN_DESIGN_GRAM] = gram->shared;
        GN_CHECK(gn_route(layout->design->context, &job));
        gn_mirror_lower(gram->shared);
    }
    GN_CHECK(sweep_rows((row_work){layout, gram, w, NULL}));
    return gn_shards_sum(layout->design, gram->squares, gram->length);
}

gamnum_status gn_arrow_row_forms(const gn_arrow_layout *layout, const gn_arrow_matrix *matrix,
                                 double *forms) {
    gamnum_view result = gamnum_vector(forms, layout->design->x.rows);
    if (layout->shared_design) {
        gn_job job =
            gn_by_row_job(layout->shared_design, &gn_op_design_variances, matrix->shared, result);
        GN_CHECK(gn_route(layout->design->context, &job));
    } else {
        gn_fill(result, 0);
    }
    return sweep_rows((row_work){layout, matrix, NULL, forms});
}
