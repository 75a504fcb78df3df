/* The arguments of the kernels that load terms' runs and unfold tables, and the formulas for one
 * of their elements. */
#ifndef GN_GPU_DESIGN_COMPACT_ARGUMENTS_H
#define GN_GPU_DESIGN_COMPACT_ARGUMENTS_H

#include "base/family/formula.h"
#include "base/terms/maps.h"

enum { GN_COMPACT_THREADS = 128 };

/* A side's runs for a block of rows. Every row has `per_row`, of which some may be zero. */
typedef struct gn_device_runs {
    int32_t *index; /* NULL for zeros */
    double *values; /* NULL for a single 1 */
    int length, stride, per_row;
    int step,
        indices; /* the cells between indices, and how many those are; `length` and 1 if none */
} gn_device_runs;

/* Writes `length` numbers of each run: an indexed term's, or else its product's. */
typedef struct gn_load_arguments {
    gn_term term;
    gn_device_runs runs;
    int64_t design_rows, first, rows;
} gn_load_arguments;

GN_FORMULA double gn_matrix_at(gamnum_view view, int64_t row, int64_t col) {
    return ((const double *)view.data)[row * view.row_stride + col * view.col_stride];
}

GN_FORMULA double gn_b_spline_at(const gn_margin *margin, int64_t row, int64_t k) {
    const gn_cubic_interval *interval = &margin->intervals[margin->index[row]];
    const double(*c)[GN_CUBIC_WIDTH] = interval->coefficients;
    double t = margin->x[row] - interval->left;
    return c[0][k] + t * (c[1][k] + t * (c[2][k] + t * c[3][k]));
}

GN_FORMULA double gn_margin_at(const gn_margin *margin, int64_t row, int64_t col) {
    double sum = 0;
    switch (margin->kind) {
    case GAMNUM_MARGIN_DENSE: return gn_matrix_at(margin->table, row, col);
    case GAMNUM_MARGIN_LOOKUP: return gn_matrix_at(margin->table, margin->index[row], col);
    case GAMNUM_MARGIN_INDICATOR: return margin->index[row] == col;
    case GAMNUM_MARGIN_CUBIC:
        for (int k = 0; k < GN_CUBIC_WIDTH; k++) {
            sum += gn_b_spline_at(margin, row, k) *
                   gn_matrix_at(margin->table, margin->index[row] + k, col);
        }
        return sum;
    default:
        for (int64_t k = margin->starts[row]; k < margin->starts[row + 1]; k++) {
            sum += margin->index[k] == col ? margin->x[k] : 0;
        }
        return sum;
    }
}

/* `by` times one column of the product of the margins after the first. */
GN_FORMULA double gn_rest_at(const gn_term *term, int64_t row, int col) {
    double value = term->by ? term->by[row] : 1;
    for (int64_t m = term->margin_count - 1; m > 0; m--) {
        int cols = (int)term->margins[m].cols;
        value *= gn_margin_at(&term->margins[m], row, col % cols);
        col /= cols;
    }
    return value;
}

/* Element k of run `run` of the block's row i. */
GN_FORMULA void gn_load_element(const gn_load_arguments *args, int64_t i, int run, int k) {
    const gn_term *term = &args->term;
    const gn_margin *margin = term->margins;
    const int own = k / (int)term->rest_cols;
    const int rest = k % (int)term->rest_cols;
    const int64_t place = i * args->runs.per_row + run;
    int64_t row = args->first + i;
    double value = 0;
    int32_t index = 0;
    if (!args->runs.index) {
        for (int64_t summand = 0; summand < term->summands; summand++, row += args->design_rows) {
            value += (term->margin_count > 0 ? gn_margin_at(margin, row, own) : 1) *
                     gn_rest_at(term, row, rest);
        }
    } else if (!margin->starts) {
        row += run * args->design_rows;
        index = margin->index[row];
        value = (margin->intervals ? gn_b_spline_at(margin, row, own) : 1) *
                gn_rest_at(term, row, rest);
    } else if (margin->starts[row] + run < margin->starts[row + 1]) {
        index = margin->index[margin->starts[row] + run];
        value = margin->x[margin->starts[row] + run] * gn_rest_at(term, row, 0);
    }
    if (args->runs.values) {
        args->runs.values[place * args->runs.stride + k] = value;
    }
    if (args->runs.index && k == 0) {
        args->runs.index[place] = index;
    }
}

GN_FORMULA int64_t gn_unfolded_count(const gn_unfolding *map) {
    return map->back ? map->indices * map->width * map->other_step * map->width * map->step
                     : map->whole.rows * map->whole.cols;
}

/* Sets one element of the blocks. */
GN_FORMULA void gn_fold_element(const gn_unfolding *map, int64_t element) {
    const bool identity = !map->table.data;
    const int64_t j = element % (map->width * map->step);
    const int64_t i = element / (map->width * map->step) % (map->width * map->other_step);
    const int64_t index = element / (map->width * map->step) / (map->width * map->other_step);
    const int64_t level = index + j / map->step;
    const int64_t rest = j % map->step;
    double sum = 0;
    for (int64_t col = identity ? level : 0; col < (identity ? level + 1 : map->table.cols);
         col++) {
        sum += (identity ? 1 : gn_matrix_at(map->table, level, col)) *
               gn_matrix_at(map->whole, col * map->step + rest, index * map->other_step + i);
    }
    map->blocks[index * map->block_size + i * map->other_stride + j * map->stride] = sum;
}

/* Sets one element of `whole`, or with `back` of the blocks. */
GN_FORMULA void gn_unfold_element(const gn_unfolding *map, int64_t element) {
    if (map->back) {
        gn_fold_element(map, element);
        return;
    }
    const int64_t cell = element / map->whole.rows;
    const int64_t col = element % map->whole.rows / map->step;
    const int64_t rest = element % map->whole.rows % map->step;
    const int64_t last = cell / map->other_step;
    double sum = 0;
    for (int64_t index = last - map->width + 1; index <= last; index++) {
        for (int64_t u = 0; index >= 0 && index < map->indices && u < map->width; u++) {
            sum += (map->table.data ? gn_matrix_at(map->table, index + u, col) : index + u == col) *
                   map->blocks[index * map->block_size + (u * map->step + rest) * map->stride +
                               (cell - index * map->other_step) * map->other_stride];
        }
    }
    ((double *)map->whole.data)[element] = sum;
}

#endif
