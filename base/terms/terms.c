#include "base/terms/terms.h"

#include "base/workspace.h"

#include <stdlib.h>
#include <string.h>

void gn_terms_free(gn_terms *terms) {
    for (int64_t t = 0; terms && t < terms->count; t++) {
        gn_term *term = &terms->terms[t];
        for (int64_t m = 0; m < term->margin_count; m++) {
            free(term->margins[m].memory);
        }
        free(term->memory);
    }
    free(terms ? terms->terms : NULL);
    free(terms);
}

static inline void cubic_weights(const gn_margin *margin, int64_t row, double *restrict weights) {
    const gn_cubic_interval *interval = &margin->intervals[margin->index[row]];
    const double(*c)[GN_CUBIC_WIDTH] = interval->coefficients;
    double t = margin->x[row] - interval->left;
    for (int k = 0; k < GN_CUBIC_WIDTH; k++) {
        weights[k] = c[0][k] + t * (c[1][k] + t * (c[2][k] + t * c[3][k]));
    }
}

/* A row of B T. */
static void margin_row(const gn_margin *margin, int64_t row, double *restrict values) {
    int64_t cols = margin->cols;
    const double *table = margin->table.data;
    double weights[GN_CUBIC_WIDTH];
    switch (margin->kind) {
    case GAMNUM_MARGIN_DENSE:
        for (int64_t j = 0; j < cols; j++) {
            values[j] = table[row * margin->table.row_stride + j * margin->table.col_stride];
        }
        break;
    case GAMNUM_MARGIN_LOOKUP:
        memcpy(values, table + margin->index[row] * cols, (size_t)cols * sizeof *values);
        break;
    case GAMNUM_MARGIN_INDICATOR:
        memset(values, 0, (size_t)cols * sizeof *values);
        values[margin->index[row]] = 1;
        break;
    case GAMNUM_MARGIN_CUBIC:
        cubic_weights(margin, row, weights);
        table += margin->index[row] * cols;
        for (int64_t j = 0; j < cols; j++) {
            values[j] = weights[0] * table[j] + weights[1] * table[j + cols] +
                        weights[2] * table[j + 2 * cols] + weights[3] * table[j + 3 * cols];
        }
        break;
    case GAMNUM_MARGIN_SPARSE:
        memset(values, 0, (size_t)cols * sizeof *values);
        for (int64_t k = margin->starts[row]; k < margin->starts[row + 1]; k++) {
            values[margin->index[k]] += margin->x[k];
        }
    }
}

/* Takes `values`, the first margin's part of a row, times `by` and the other margins' rows. The
 * product grows in place from its end. */
static inline void multiply_out(const gn_term *term, int64_t row, double *restrict values,
                                int64_t length, double *restrict factor) {
    for (int64_t i = 0; term->by && i < length; i++) {
        values[i] *= term->by[row];
    }
    for (int64_t m = 1; m < term->margin_count; m++) {
        int64_t cols = term->margins[m].cols;
        margin_row(&term->margins[m], row, factor);
        for (int64_t i = length - 1; i >= 0; i--) {
            double value = values[i];
            for (int64_t j = 0; j < cols; j++) {
                values[i * cols + j] = value * factor[j];
            }
        }
        length *= cols;
    }
}

static void write_run(const gn_term *term, int64_t row, gn_runs *runs, int64_t run,
                      double *scratch) {
    const gn_margin *margin = term->margins;
    double *values = runs->values + run * runs->stride;
    runs->index[run] = margin->index[row];
    if (margin->kind == GAMNUM_MARGIN_CUBIC) {
        cubic_weights(margin, row, values);
    } else {
        values[0] = 1;
    }
    multiply_out(term, row, values, margin->width, scratch);
}

/* For the usual term, of one margin and nothing else. The copy stays in registers. */
static void load_plain_runs(gn_margin margin, int64_t first, gn_runs runs) {
    memcpy(runs.index, margin.index + first, (size_t)runs.rows * sizeof *runs.index);
    for (int64_t i = 0; margin.kind == GAMNUM_MARGIN_CUBIC && i < runs.rows; i++) {
        cubic_weights(&margin, first + i, runs.values + i * GN_CUBIC_WIDTH);
    }
    for (int64_t i = 0; margin.kind != GAMNUM_MARGIN_CUBIC && i < runs.rows; i++) {
        runs.values[i] = 1;
    }
}

static void load_sparse_runs(const gn_term *term, int64_t first, gn_runs *runs) {
    const gn_margin *margin = term->margins;
    int32_t run = 0;
    for (int64_t i = 0; i < runs->rows; i++) {
        runs->starts[i] = run;
        for (int64_t k = margin->starts[first + i]; k < margin->starts[first + i + 1]; k++) {
            runs->index[run] = margin->index[k];
            runs->values[run++] = margin->x[k] * (term->by ? term->by[first + i] : 1);
        }
    }
    runs->starts[runs->rows] = run;
}

void gn_load_runs(const gn_terms *terms, const gn_term *term, int64_t first, gn_runs *runs,
                  double *scratch) {
    if (term->margins[0].starts) {
        load_sparse_runs(term, first, runs);
        return;
    }
    if (!runs->starts && term->margin_count == 1) {
        load_plain_runs(term->margins[0], first, *runs);
        return;
    }
    if (!runs->starts) {
        for (int64_t i = 0; i < runs->rows; i++) {
            write_run(term, first + i, runs, i, scratch);
        }
        return;
    }
    int32_t run = 0;
    for (int64_t i = 0; i < runs->rows; i++) {
        runs->starts[i] = run;
        for (int64_t summand = 0; summand < term->summands; summand++) {
            int64_t row = first + i + summand * terms->rows;
            if (!term->by || term->by[row] != 0) {
                write_run(term, row, runs, run++, scratch);
            }
        }
    }
    runs->starts[runs->rows] = run;
}

static void summand_row(const gn_term *term, int64_t row, double *values, double *scratch) {
    if (term->margin_count > 0) {
        margin_row(term->margins, row, values);
    } else {
        values[0] = 1;
    }
    multiply_out(term, row, values, term->product_cols / term->rest_cols, scratch);
}

static void product_row(const gn_terms *terms, const gn_term *term, int64_t row, double *values,
                        double *scratch) {
    double *more = scratch + terms->widest;
    summand_row(term, row, values, scratch);
    for (int64_t summand = 1; summand < term->summands; summand++) {
        summand_row(term, row + summand * terms->rows, more, scratch);
        for (int64_t j = 0; j < term->product_cols; j++) {
            values[j] += more[j];
        }
    }
}

void gn_load_products(const gn_terms *terms, const gn_term *term, int64_t first,
                      const gn_runs *runs, double *scratch) {
    for (int64_t i = 0; i < runs->rows; i++) {
        product_row(terms, term, first + i, runs->values + i * runs->stride, scratch);
    }
}

static void write_row(const gn_term *term, const double *product, double *row, int64_t stride) {
    if (!gn_present(term->constraint)) {
        for (int64_t k = 0; k < term->product_cols; k++) {
            row[term->order[k] * stride] = product[k];
        }
        return;
    }
    for (int64_t j = 0; j < term->cols; j++) {
        const double *column = gn_at(term->constraint, 0, j, 0);
        double sum = 0;
        for (int64_t k = 0; k < term->product_cols; k++) {
            sum += product[k] * column[k];
        }
        row[j * stride] = sum;
    }
}

bool gn_expand_rows(const gn_terms *terms, int64_t first, gamnum_view rows) {
    double *product = NULL;
    double *scratch = NULL;
    void *memory =
        GN_WORKSPACE(GN_ARRAY(product, terms->widest), GN_ARRAY_2D(scratch, terms->widest, 2));
    for (const gn_term *term = terms->terms; memory && term < terms->terms + terms->count; term++) {
        for (int64_t i = 0; i < rows.rows; i++) {
            product_row(terms, term, first + i, product, scratch);
            write_row(term, product, gn_at(rows, i, term->first_col, 0), rows.col_stride);
        }
    }
    bool done = memory != NULL;
    free(memory);
    return done;
}
