/* Products of two terms' runs (base/terms/terms.h) with a table of their cells, in double. Vectors
 * run along the inner term. They have at most four lanes, which is a cubic's width. */
#ifndef GN_CPU_SIMD_RUN_PRODUCTS_H
#define GN_CPU_SIMD_RUN_PRODUCTS_H

#if LANES == 2
#define GN_ROW_LANES 2
#define GN_ROW_ADD_PRODUCT(c, x, v) add_product(c, splat(x), v)
#define SUM_OF(v) ((v)[0] + (v)[1])
#else
#define GN_ROW_LANES 4
#define GN_ROW_ADD_PRODUCT(c, x, v) _mm256_fmadd_pd(_mm256_set1_pd(x), v, c)
#define SUM_OF(v) sum_of_halves(_mm256_castpd256_pd128(v) + _mm256_extractf128_pd(v, 1))
INLINE double sum_of_halves(__m128d v) { return v[0] + v[1]; }
#endif

#include "base/terms/rows.h"

/* The inner run is taken in panels of up to this many vectors, which stay in registers. */
enum { PANEL_VECTORS = 6 };

/* What a loop over the rows is compiled for. A panel of no vectors is a single number. */
typedef struct run_shape {
    bool reads;
    int64_t vectors, length;
    bool inner_ones, outer_ones, one_index, two_cubics;
} run_shape;

/* inner' cells outer */
INLINE double bilinear_form(run_shape shape, const row_lanes *inner, const double *outer,
                            const double *cells, int64_t col_stride) {
    row_lanes across[PANEL_VECTORS];
    UNROLLED for (int64_t k = 0; k < shape.vectors; k++) {
        across[k] = outer[0] * ((const row_lanes *)cells)[k];
    }
    _Pragma("GCC unroll 3") for (int64_t j = 1; j < shape.length; j++) {
        cells += col_stride;
        UNROLLED for (int64_t k = 0; k < shape.vectors; k++) {
            across[k] = GN_ROW_ADD_PRODUCT(across[k], outer[j], ((const row_lanes *)cells)[k]);
        }
    }
    row_lanes sum = across[0] * inner[0];
    UNROLLED for (int64_t k = 1; k < shape.vectors; k++) { sum += across[k] * inner[k]; }
    return SUM_OF(sum);
}

/* cells += weight inner outer' */
INLINE void add_outer_product(run_shape shape, double weight, const row_lanes *inner,
                              const double *restrict outer, double *restrict cells,
                              int64_t col_stride) {
    row_lanes weighted[PANEL_VECTORS];
    UNROLLED for (int64_t k = 0; k < shape.vectors; k++) { weighted[k] = weight * inner[k]; }
    if (shape.two_cubics) {
        /* All the loads go first, so that none waits to learn where a store goes. */
        row_lanes sums[GN_CUBIC_WIDTH][PANEL_VECTORS];
        UNROLLED for (int64_t j = 0; j < GN_CUBIC_WIDTH; j++) {
            UNROLLED for (int64_t k = 0; k < shape.vectors; k++) {
                sums[j][k] = GN_ROW_ADD_PRODUCT(((row_lanes *)(cells + j * col_stride))[k],
                                                outer[j], weighted[k]);
            }
        }
        UNROLLED for (int64_t j = 0; j < GN_CUBIC_WIDTH; j++) {
            UNROLLED for (int64_t k = 0; k < shape.vectors; k++) {
                ((row_lanes *)(cells + j * col_stride))[k] = sums[j][k];
            }
        }
        return;
    }
    _Pragma("GCC unroll 4") for (int64_t j = 0; j < shape.length; j++, cells += col_stride) {
        row_lanes *column = (row_lanes *)cells;
        double factor = outer[j];
        UNROLLED for (int64_t k = 0; k < shape.vectors; k++) {
            column[k] = GN_ROW_ADD_PRODUCT(column[k], factor, weighted[k]);
        }
    }
}

/* Runs a and b of one row, whose weight or sum is *row. */
SPECIALIZED void meet_runs(run_shape shape, const gn_runs *inner, int64_t a, const gn_runs *outer,
                           int64_t b, const gn_cell_table *table, double *row) {
    static const double one = 1;
    const double *along = shape.inner_ones ? &one : inner->values + a * inner->stride;
    const double *across = shape.outer_ones ? &one : outer->values + b * outer->stride;
    double *cells = table->cells + inner->index[a] * table->inner_step +
                    (shape.one_index ? 0 : outer->index[b] * table->outer_step);
    if (shape.vectors == 0 && shape.reads) {
        *row += table->factor * *along * *across * *cells;
    } else if (shape.vectors == 0) {
        *cells += *row * *along * *across;
    } else if (shape.reads) {
        *row += table->factor *
                bilinear_form(shape, (const row_lanes *)along, across, cells, table->col_stride);
    } else {
        add_outer_product(shape, *row, (const row_lanes *)along, across, cells, table->col_stride);
    }
}

INLINE void meet_single_runs(run_shape shape, gn_runs inner, gn_runs outer, gn_cell_table table,
                             double *rows) {
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < inner.rows; i++) {
        meet_runs(shape, &inner, i, &outer, i, &table, rows + i);
    }
}

INLINE void meet_all_runs(run_shape shape, gn_runs inner, gn_runs outer, gn_cell_table table,
                          double *rows) {
    for (int64_t i = 0; i < inner.rows; i++) {
        int64_t inner_end = inner.starts ? inner.starts[i + 1] : i + 1;
        int64_t outer_end = outer.starts ? outer.starts[i + 1] : i + 1;
        for (int64_t b = outer.starts ? outer.starts[i] : i; b < outer_end; b++) {
            for (int64_t a = inner.starts ? inner.starts[i] : i; a < inner_end; a++) {
                meet_runs(shape, &inner, a, &outer, b, &table, rows + i);
            }
        }
    }
}

/* The common shapes get loops of their own. */
INLINE void meet_panel(bool reads, int64_t vectors, gn_runs inner, gn_runs outer,
                       gn_cell_table table, double *rows) {
    run_shape shape = {.reads = reads, .vectors = vectors, .length = outer.length};
    run_shape ones = {reads, vectors, 1, .inner_ones = vectors == 0, .outer_ones = true};
    bool has_ones = outer.are_ones && (vectors > 0 || inner.are_ones);
    if (inner.starts || outer.starts) {
        meet_all_runs(shape, inner, outer, table, rows);
    } else if (has_ones && table.outer_step == 0) {
        ones.one_index = true;
        meet_single_runs(ones, inner, outer, table, rows);
    } else if (has_ones) {
        meet_single_runs(ones, inner, outer, table, rows);
    } else if (vectors * GN_ROW_LANES == GN_CUBIC_WIDTH && inner.stride == GN_CUBIC_WIDTH &&
               outer.length == GN_CUBIC_WIDTH) {
        shape.two_cubics = true;
        shape.length = inner.stride = outer.stride = GN_CUBIC_WIDTH;
        meet_single_runs(shape, inner, outer, table, rows);
    } else {
        meet_single_runs(shape, inner, outer, table, rows);
    }
}

INLINE void meet(bool reads, gn_runs inner, gn_runs outer, gn_cell_table table, double *rows) {
    int64_t left = inner.stride / GN_ROW_LANES;
    do {
        int64_t vectors = left > PANEL_VECTORS ? 4 : left;
        switch (vectors) {
        case 0: meet_panel(reads, 0, inner, outer, table, rows); break;
        case 1: meet_panel(reads, 1, inner, outer, table, rows); break;
        case 2: meet_panel(reads, 2, inner, outer, table, rows); break;
        case 3: meet_panel(reads, 3, inner, outer, table, rows); break;
        case 4: meet_panel(reads, 4, inner, outer, table, rows); break;
        case 5: meet_panel(reads, 5, inner, outer, table, rows); break;
        default: meet_panel(reads, PANEL_VECTORS, inner, outer, table, rows);
        }
        inner.values += vectors * GN_ROW_LANES;
        table.cells += vectors * GN_ROW_LANES;
        left -= vectors;
    } while (left > 0);
}

static void add_outer_products(const gn_runs *inner, const gn_runs *outer, const double *w,
                               gn_cell_table table) {
    meet(false, *inner, *outer, table, (double *)w);
}

static void add_bilinear_forms(const gn_runs *inner, const gn_runs *outer, gn_cell_table table,
                               double *sums) {
    meet(true, *inner, *outer, table, sums);
}

#endif
