/* Writes out a term's runs or products for a list of rows, one margin at a time. Each file that
 * includes this gets its own copy, with vectors of GN_ROW_LANES doubles, which is 2 or 4. It also
 * defines GN_ROW_ADD_PRODUCT(c, x, v) as c + x v, for a number x. */
#ifndef GN_BASE_TERMS_ROWS_H
#define GN_BASE_TERMS_ROWS_H

#include "base/terms/terms.h"

#include <string.h>

typedef double row_lanes
    __attribute__((vector_size(GN_ROW_LANES * sizeof(double)), aligned(sizeof(double))));

#define LANES_AT(pointer) (*(row_lanes *)(pointer))

#define ROW_INLINE static inline __attribute__((always_inline))

/* Calls function(vectors, ...) for rows of `cols`, with a constant first argument if they are
 * short. A row of no vectors is taken one number at a time. */
#define WITH_VECTORS(cols, function, ...)                                                          \
    switch ((cols) < GN_ROW_LANES ? 0 : gn_ceil_div(cols, GN_ROW_LANES)) {                         \
    case 0: function(0, __VA_ARGS__); break;                                                       \
    case 1: function(1, __VA_ARGS__); break;                                                       \
    case 2: function(2, __VA_ARGS__); break;                                                       \
    case 3: function(3, __VA_ARGS__); break;                                                       \
    default: function(gn_ceil_div(cols, GN_ROW_LANES), __VA_ARGS__);                               \
    }

#define FOR_EACH_VECTOR(k, vectors)                                                                \
    _Pragma("GCC unroll 3") for (int64_t k = 0; (k) < (vectors); (k)++)

/* The last vector overlaps the one before it, so that nothing beyond a row is touched. */
ROW_INLINE int64_t vector_start(int64_t k, int64_t vectors, int64_t cols) {
    return k + 1 < vectors ? k * GN_ROW_LANES : cols - GN_ROW_LANES;
}

ROW_INLINE void cubic_weights(const gn_cubic_interval *interval, double x, double *weights) {
    const double(*c)[GN_CUBIC_WIDTH] = interval->coefficients;
    double t = x - interval->left;
    FOR_EACH_VECTOR(k, GN_CUBIC_WIDTH / GN_ROW_LANES) {
        int64_t j = k * GN_ROW_LANES;
        row_lanes sum = GN_ROW_ADD_PRODUCT(LANES_AT(c[2] + j), t, LANES_AT(c[3] + j));
        sum = GN_ROW_ADD_PRODUCT(LANES_AT(c[1] + j), t, sum);
        LANES_AT(weights + j) = GN_ROW_ADD_PRODUCT(LANES_AT(c[0] + j), t, sum);
    }
}

static void write_cubic_weights(const gn_margin *margin, gn_entries entries, gn_row_major to) {
    const gn_cubic_interval *intervals = margin->intervals;
    const int32_t *index = margin->index + entries.first;
    const double *x = margin->x + entries.first;
    for (int64_t i = 0; !entries.list && i < entries.count; i++) {
        cubic_weights(intervals + index[i], x[i], gn_row_of(to, i));
    }
    for (int64_t i = 0; entries.list && i < entries.count; i++) {
        cubic_weights(intervals + index[entries.list[i]], x[entries.list[i]], gn_row_of(to, i));
    }
}

ROW_INLINE void write_cubic_rows(int64_t vectors, gn_margin margin, gn_entries entries,
                                 gn_row_major to) {
    int64_t cols = margin.cols;
    for (int64_t i = 0; i < entries.count; i++) {
        int64_t entry = gn_entry(entries, i);
        const double *table = (const double *)margin.table.data + margin.index[entry] * cols;
        double *row = gn_row_of(to, i);
        double w[GN_CUBIC_WIDTH];
        cubic_weights(margin.intervals + margin.index[entry], margin.x[entry], w);
        for (int64_t j = 0; vectors == 0 && j < cols; j++) {
            row[j] = (w[0] * table[j] + w[1] * table[j + cols]) +
                     (w[2] * table[j + 2 * cols] + w[3] * table[j + 3 * cols]);
        }
        FOR_EACH_VECTOR(k, vectors) {
            int64_t j = vector_start(k, vectors, cols);
            row_lanes sum =
                GN_ROW_ADD_PRODUCT(w[0] * LANES_AT(table + j), w[1], LANES_AT(table + j + cols));
            sum = GN_ROW_ADD_PRODUCT(sum, w[2], LANES_AT(table + j + 2 * cols));
            LANES_AT(row + j) = GN_ROW_ADD_PRODUCT(sum, w[3], LANES_AT(table + j + 3 * cols));
        }
    }
}

ROW_INLINE void copy_rows_by(int64_t vectors, gamnum_view table, const int32_t *index,
                             gn_entries entries, gn_row_major to) {
    const double *data = table.data;
    for (int64_t j = 0; vectors == 0 && j < table.cols; j++, data += table.col_stride) {
        for (int64_t i = 0; i < entries.count; i++) {
            int64_t entry = gn_entry(entries, i);
            gn_row_of(to, i)[j] = data[(index ? index[entry] : entry) * table.row_stride];
        }
    }
    for (int64_t i = 0; vectors > 0 && i < entries.count; i++) {
        int64_t entry = gn_entry(entries, i);
        const double *from = data + (index ? index[entry] : entry) * table.row_stride;
        FOR_EACH_VECTOR(k, vectors) {
            int64_t j = vector_start(k, vectors, table.cols);
            LANES_AT(gn_row_of(to, i) + j) = LANES_AT(from + j);
        }
    }
}

/* Row index[entry] of a table, or with no index the entry's own row. */
static void copy_rows(gamnum_view table, const int32_t *index, gn_entries entries,
                      gn_row_major to) {
    int64_t contiguous = table.col_stride == 1 ? table.cols : 0;
    WITH_VECTORS(contiguous, copy_rows_by, table, index, entries, to)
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
    case GAMNUM_MARGIN_CUBIC:
        WITH_VECTORS(margin->cols, write_cubic_rows, *margin, entries, to) break;
    default: scatter_rows(*margin, entries, to);
    }
}

/* The row-wise Kronecker product of two packed blocks. */
ROW_INLINE void multiply_rows(int64_t vectors, gn_row_major left, gn_row_major right, int64_t count,
                              gn_row_major to) {
    int64_t cols = right.stride;
    for (int64_t i = 0; i < count; i++) {
        const double *from = gn_row_of(right, i);
        double *row = gn_row_of(to, i);
        for (int64_t k = 0; k < left.stride; k++, row += cols) {
            double factor = gn_row_of(left, i)[k];
            for (int64_t j = 0; vectors == 0 && j < cols; j++) {
                row[j] = factor * from[j];
            }
            FOR_EACH_VECTOR(v, vectors) {
                int64_t j = vector_start(v, vectors, cols);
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
            write_cubic_weights(term->margins, entries, factor);
        } else {
            write_margin_rows(&term->margins[m], entries, factor);
        }
        if (product.values) {
            WITH_VECTORS(product.stride, multiply_rows, factor, product, entries.count, next)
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
        gn_entries tile = gn_some_entries(entries, done, room / length);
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
#undef ROW_INLINE
#undef WITH_VECTORS

#endif
