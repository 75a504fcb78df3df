#include "src/fit/elimination/products.h"

#include "base/elements.h"
#include "src/fit/arrow/sweep.h"
#include "src/route/router.h"

#include <string.h>

typedef struct row_work {
    const gn_arrow_layout *layout;
    const gn_arrow_matrix *matrix;
    const double *w;
    double *forms;
} row_work;

/* Which of the layout's rows a thread has read. After this come the reader's memory, a weight for
 * each of those rows, and for each linked column its row in the current block's cross part. */
typedef struct row_window {
    int64_t first, end;
    double memory[];
} row_window;

/* One row as its block sees it. */
typedef struct block_row {
    const gn_arrow_layout *layout;
    const double *values;
    const int32_t *places, *slots;
    int64_t first_place; /* of the block */
    double weight;
} block_row;

static int64_t window_bytes(const gn_arrow_layout *layout) {
    int64_t doubles = gn_reader_doubles(&layout->reader) + layout->reader.height;
    return (int64_t)sizeof(row_window) + doubles * (int64_t)sizeof(double) +
           layout->shape.q * (int64_t)sizeof(int32_t);
}

static double *weights_in(row_window *window, const gn_arrow_layout *layout) {
    return window->memory + gn_reader_doubles(&layout->reader);
}

static void move_window(const gn_visit *visit, int64_t first) {
    const row_work *work = visit->work;
    const gn_arrow_layout *layout = work->layout;
    row_window *window = visit->state;
    window->first = first;
    window->end = gn_min(first + layout->reader.height, layout->design->x.rows);
    gn_entries rows = {0, window->end - first, layout->rows + first};
    gn_read_design(&layout->reader, rows, window->memory);
    double *weights = weights_in(window, layout);
    for (int64_t i = 0; work->w && i < rows.count; i++) {
        weights[i] = work->w[rows.list[i]];
    }
}

static inline void visit_rows(gn_visit *visit,
                              void (*use)(gn_visit *, const block_row *, int64_t)) {
    const gn_arrow_layout *layout = ((const row_work *)visit->work)->layout;
    const gn_row_reader *reader = &layout->reader;
    const gn_arrow_block *block = &visit->block;
    row_window *window = visit->state;
    const double *weights = weights_in(window, layout);
    int32_t *slots = (void *)(weights_in(window, layout) + reader->height);
    for (int64_t i = layout->shape.dense_count; i < block->met; i++) {
        slots[gn_met_column(&layout->shape, block, i)] = (int32_t)i;
    }
    gn_read_rows read = gn_rows_in(reader, window->memory);
    for (int64_t i = layout->row_starts[block->index]; i < layout->row_starts[block->index + 1];
         i++) {
        if (i >= window->end) {
            move_window(visit, i);
        }
        int64_t at = i - window->first;
        block_row row = {layout,
                         gn_row_of(read.values, at),
                         read.places + at * (reader->count - reader->written),
                         slots,
                         block->first,
                         weights[at]};
        use(visit, &row, layout->rows[i]);
    }
}

/* A term's numbers in a row, and where they go in a column of the cross part or of the square. */
typedef struct level_run {
    const double *values;
    int64_t length; /* 0 if the row has no level */
    int64_t at, term;
    const double *next_values;
} level_run;

static inline level_run run_of(const block_row *row, int64_t term, const double *values) {
    const gn_arrow_layout *layout = row->layout;
    if (term == layout->reader.count) {
        return (level_run){.term = term};
    }
    int64_t place = row->places[term - layout->reader.written];
    int64_t length = layout->reader.terms[term]->rest_cols;
    int64_t at = place < 0 ? 0
                 : term < layout->first_local_term
                     ? row->slots[place - gn_local_count(&layout->shape)]
                     : place - row->first_place;
    return (level_run){values, place < 0 ? 0 : length, at, term, values + length};
}

static inline level_run first_run(const block_row *row) {
    return run_of(row, row->layout->reader.written, row->values + row->layout->reader.written_cols);
}

static inline level_run next_run(const block_row *row, level_run run) {
    return run_of(row, run.term + 1, run.next_values);
}

static inline bool is_local(const block_row *row, level_run run) {
    return run.term >= row->layout->first_local_term;
}

static inline void add_row(gn_visit *visit, const block_row *row, int64_t index) {
    (void)index;
    const gn_arrow_matrix *gram = ((const row_work *)visit->work)->matrix;
    int64_t terms = row->layout->reader.count;
    for (level_run own = first_run(row); own.term < terms; own = next_run(row, own)) {
        for (int64_t j = 0; is_local(row, own) && j < own.length; j++) {
            double factor = row->weight * own.values[j];
            double *cross = gn_tile_column(gn_cross_of(gram, &visit->block), own.at + j);
            double *square = gn_tile_column(gn_square_of(gram, &visit->block), own.at + j);
            gn_axpy(visit->shape->dense_count, factor, row->values, cross);
            for (level_run run = first_run(row); run.term < terms; run = next_run(row, run)) {
                gn_axpy(run.length, factor, run.values,
                        (is_local(row, run) ? square : cross) + run.at);
            }
        }
    }
}

static inline void add_form(gn_visit *visit, const block_row *row, int64_t index) {
    const row_work *work = visit->work;
    int64_t terms = row->layout->reader.count;
    double form = 0;
    for (level_run own = first_run(row); own.term < terms; own = next_run(row, own)) {
        for (int64_t j = 0; is_local(row, own) && j < own.length; j++) {
            const double *cross =
                gn_tile_column(gn_cross_of(work->matrix, &visit->block), own.at + j);
            const double *square =
                gn_tile_column(gn_square_of(work->matrix, &visit->block), own.at + j);
            double sum = 2 * gn_dot(visit->shape->dense_count, row->values, cross);
            for (level_run run = first_run(row); run.term < terms; run = next_run(row, run)) {
                sum += is_local(row, run) ? gn_dot(run.length, run.values, square + run.at)
                                          : 2 * gn_dot(run.length, run.values, cross + run.at);
            }
            form += own.values[j] * sum;
        }
    }
    work->forms[index] += form;
}

static void sum_block(gn_visit *visit) {
    const gn_arrow_matrix *gram = ((const row_work *)visit->work)->matrix;
    gn_clear_tile(gn_square_of(gram, &visit->block));
    gn_clear_tile(gn_cross_of(gram, &visit->block));
    visit_rows(visit, add_row);
}

static void add_block_forms(gn_visit *visit) { visit_rows(visit, add_form); }

static gamnum_status sweep_rows(row_work work, void (*visit)(gn_visit *)) {
    return gn_run_sweep(&work.layout->shape, (gn_sweep){.visit = visit,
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
    GN_CHECK(sweep_rows((row_work){layout, gram, w, NULL}, sum_block));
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
    return sweep_rows((row_work){layout, matrix, NULL, forms}, add_block_forms);
}
