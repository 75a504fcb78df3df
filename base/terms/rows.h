/* Writes out a term's runs or products for a list of rows, one margin at a time. Each file that
 * includes this gets its own copy, with vectors of GN_ROW_LANES doubles, which is 2 or 4. */
#ifndef GN_BASE_TERMS_ROWS_H
#define GN_BASE_TERMS_ROWS_H

#include "base/terms/terms.h"

#include <string.h>

typedef double row_lanes
    __attribute__((vector_size(GN_ROW_LANES * sizeof(double)), aligned(sizeof(double))));

#define LANES_AT(pointer) (*(row_lanes *)(pointer))

/* Visits a row of at least GN_ROW_LANES columns. The last vector overlaps the one before it, so
 * that nothing beyond the row is touched. */
#define FOR_EACH_VECTOR(j, cols)                                                                   \
    for (int64_t done = 0, j = 0; done < (cols);                                                   \
         done += GN_ROW_LANES, (j) = gn_min(done, (cols)-GN_ROW_LANES))

static inline void cubic_weights(const gn_cubic_interval *interval, double x, double *weights) {
    const double(*c)[GN_CUBIC_WIDTH] = interval->coefficients;
    double t = x - interval->left;
    for (int k = 0; k < GN_CUBIC_WIDTH; k += GN_ROW_LANES) {
        LANES_AT(weights + k) = (LANES_AT(c[0] + k) + t * LANES_AT(c[1] + k)) +
                                t * t * (LANES_AT(c[2] + k) + t * LANES_AT(c[3] + k));
    }
}

static void write_cubic_weights(gn_margin margin, gn_entries entries, gn_row_major to) {
    for (int64_t i = 0; i < entries.count; i++) {
        int64_t entry = gn_entry(entries, i);
        cubic_weights(margin.intervals + margin.index[entry], margin.x[entry], gn_row_of(to, i));
    }
}

static void write_cubic_rows(gn_margin margin, gn_entries entries, gn_row_major to) {
    int64_t cols = margin.cols;
    for (int64_t i = 0; i < entries.count; i++) {
        int64_t entry = gn_entry(entries, i);
        const double *table = (const double *)margin.table.data + margin.index[entry] * cols;
        double *row = gn_row_of(to, i);
        double w[GN_CUBIC_WIDTH];
        cubic_weights(margin.intervals + margin.index[entry], margin.x[entry], w);
        for (int64_t j = 0; cols < GN_ROW_LANES && j < cols; j++) {
            row[j] = (w[0] * table[j] + w[1] * table[j + cols]) +
                     (w[2] * table[j + 2 * cols] + w[3] * table[j + 3 * cols]);
        }
        FOR_EACH_VECTOR(j, cols < GN_ROW_LANES ? 0 : cols) {
            const double *top = table + j;
            LANES_AT(row + j) = (w[0] * LANES_AT(top) + w[1] * LANES_AT(top + cols)) +
                                (w[2] * LANES_AT(top + 2 * cols) + w[3] * LANES_AT(top + 3 * cols));
        }
    }
}

/* Row index[entry] of a table, or with no index the entry's own row. */
static void copy_rows(gamnum_view table, const int32_t *index, gn_entries entries,
                      gn_row_major to) {
    const double *data = table.data;
    if (table.col_stride != 1 || table.cols < GN_ROW_LANES) {
        for (int64_t j = 0; j < table.cols; j++, data += table.col_stride) {
            for (int64_t i = 0; i < entries.count; i++) {
                int64_t entry = gn_entry(entries, i);
                gn_row_of(to, i)[j] = data[(index ? index[entry] : entry) * table.row_stride];
            }
        }
        return;
    }
    for (int64_t i = 0; i < entries.count; i++) {
        int64_t entry = gn_entry(entries, i);
        const double *from = data + (index ? index[entry] : entry) * table.row_stride;
        FOR_EACH_VECTOR(j, table.cols) { LANES_AT(gn_row_of(to, i) + j) = LANES_AT(from + j); }
    }
}

/* For an indicator or a sparse margin. */
static void scatter_rows(gn_margin margin, gn_entries entries, gn_row_major to) {
    for (int64_t i = 0; i < entries.count; i++) {
        int64_t entry = gn_entry(entries, i);
        double *row = memset(gn_row_of(to, i), 0, (size_t)margin.cols * sizeof *row);
        if (!margin.starts) {
            row[margin.index[entry]] = 1;
            continue;
        }
        for (int64_t k = margin.starts[entry]; k < margin.starts[entry + 1]; k++) {
            row[margin.index[k]] = margin.x[k];
        }
    }
}

/* Rows of B T. */
static void write_margin_rows(const gn_margin *margin, gn_entries entries, gn_row_major to) {
    switch (margin->kind) {
    case GAMNUM_MARGIN_DENSE: copy_rows(margin->table, NULL, entries, to); break;
    case GAMNUM_MARGIN_LOOKUP: copy_rows(margin->table, margin->index, entries, to); break;
    case GAMNUM_MARGIN_CUBIC: write_cubic_rows(*margin, entries, to); break;
    default: scatter_rows(*margin, entries, to);
    }
}

/* The row-wise Kronecker product of two packed blocks. */
static void multiply_rows(gn_row_major left, gn_row_major right, int64_t count, gn_row_major to) {
    int64_t cols = right.stride;
    for (int64_t i = 0; i < count; i++) {
        const double *from = gn_row_of(right, i);
        double *row = gn_row_of(to, i);
        for (int64_t k = 0; k < left.stride; k++, row += cols) {
            double factor = gn_row_of(left, i)[k];
            for (int64_t j = 0; cols < GN_ROW_LANES && j < cols; j++) {
                row[j] = factor * from[j];
            }
            FOR_EACH_VECTOR(j, cols < GN_ROW_LANES ? 0 : cols) {
                LANES_AT(row + j) = factor * LANES_AT(from + j);
            }
        }
    }
}

/* The factors of a row are `by` and then the margins, and they are taken from the last. In a run,
 * the first margin gives its B-splines, or nothing. The scratch is three blocks of `room`. */
static void write_tile(const gn_term *term, bool as_runs, gn_entries entries, gn_row_major to,
                       double *scratch, int64_t room) {
    int64_t lowest = as_runs && term->margins[0].width == 1;
    int64_t left = term->margin_count - lowest + (term->by != NULL);
    for (int64_t i = 0; left == 0 && i < entries.count; i++) {
        *gn_row_of(to, i) = 1;
    }
    gn_row_major product = {NULL, 1};
    for (int64_t m = term->margin_count - 1; left > 0; m--, left--) {
        bool weights = as_runs && m == 0;
        int64_t cols = m < lowest ? 1 : weights ? GN_CUBIC_WIDTH : term->margins[m].cols;
        gn_row_major next =
            left == 1 ? to : (gn_row_major){scratch + left % 2 * room, cols * product.stride};
        gn_row_major factor = product.values ? (gn_row_major){scratch + 2 * room, cols} : next;
        if (m < lowest) {
            copy_rows(gamnum_vector(term->by, 1), NULL, entries, factor);
        } else if (weights) {
            write_cubic_weights(term->margins[0], entries, factor);
        } else {
            write_margin_rows(&term->margins[m], entries, factor);
        }
        if (product.values) {
            multiply_rows(factor, product, entries.count, next);
        }
        product = next;
    }
}

/* A run for each entry; or a product for each row, summed over the summands, which lie `rows`
 * entries apart. `scratch` has gn_row_scratch doubles for the length of either. */
static void write_rows(const gn_term *term, bool as_runs, int64_t rows, gn_entries entries,
                       gn_row_major to, double *scratch) {
    int64_t length = as_runs ? gn_run_length(term) : term->product_cols;
    int64_t room = gn_row_scratch(length) / 4;
    gn_row_major more = {scratch + 3 * room, length};
    for (int64_t done = 0; done < entries.count; done += room / length) {
        gn_entries tile = {entries.first + (entries.list ? 0 : done),
                           gn_min(room / length, entries.count - done),
                           entries.list ? entries.list + done : NULL};
        gn_row_major part = {gn_row_of(to, done), to.stride};
        write_tile(term, as_runs, tile, part, scratch, room);
        for (int64_t summand = 1; !as_runs && summand < term->summands; summand++) {
            tile.first += rows;
            write_tile(term, false, tile, more, scratch, room);
            for (int64_t i = 0; i < tile.count; i++) {
                for (int64_t j = 0; j < length; j++) {
                    gn_row_of(part, i)[j] += gn_row_of(more, i)[j];
                }
            }
        }
    }
}

#undef FOR_EACH_VECTOR
#undef LANES_AT

#endif
