#include "src/fit/penalty.h"

#include "base/elements.h"
#include "cpu/blas/strided.h"

#include <float.h>
#include <math.h>

/* For a root of fewer entries, a call of the BLAS costs more than it saves. */
enum { SMALL_ROOT = 32 };

int64_t gn_first_penalty_block(const gn_penalties *penalties, int64_t penalty) {
    int64_t low = 0;
    for (int64_t high = penalties->block_count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (penalties->blocks[middle].penalty < penalty) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

int64_t gn_first_penalty_row(const gn_penalties *penalties, int64_t penalty) {
    int64_t b = gn_first_penalty_block(penalties, penalty);
    return b < penalties->block_count ? penalties->blocks[b].first_row : penalties->rows;
}

void gn_add_penalty_diagonal(const gn_penalties *penalties, int64_t penalty, double *diagonal) {
    int64_t end = gn_first_penalty_block(penalties, penalty + 1);
    for (int64_t b = gn_first_penalty_block(penalties, penalty); b < end; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        for (int64_t copy = 0; copy < block->copies; copy++) {
            for (int64_t j = 0; j < block->root.rows; j++) {
                diagonal[gn_block_column(block, copy, j)] += gn_element(block->square, j, j);
            }
        }
    }
}

void gn_subtract_penalized_diagonal(const gn_penalties *penalties, gamnum_view v,
                                    double *diagonal) {
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        double sp = penalties->sp[block->penalty];
        for (int64_t copy = 0; copy < block->copies; copy++) {
            gamnum_view rows = gn_rows_of_copy(v, block, copy);
            for (int64_t j = 0; j < rows.rows; j++) {
                int64_t column = gn_block_column(block, copy, j);
                for (int64_t i = 0; i < rows.rows; i++) {
                    diagonal[column] -=
                        gn_element(rows, i, column) * (sp * gn_element(block->square, i, j));
                }
            }
        }
    }
}

/* For one block's part of E: e += E v, or if transposed, v += E'e. */
static void multiply_by_loops(const gn_penalty_block *block, double root_sp, gn_transpose op,
                              gamnum_view v, gamnum_view e) {
    gamnum_view from = op == GN_AS_IS ? v : e;
    gamnum_view to = op == GN_AS_IS ? e : v;
    for (int64_t copy = 0; copy < block->copies; copy++) {
        const double *root = block->root.data;
        for (int64_t k = 0; k < block->root.cols; k++) {
            double *e_row = (double *)e.data + gn_block_row(block, copy, k) * e.row_stride;
            for (int64_t j = 0; j < block->root.rows; j++) {
                double *v_row = (double *)v.data + gn_block_column(block, copy, j) * v.row_stride;
                const double *source = op == GN_AS_IS ? v_row : e_row;
                double *target = op == GN_AS_IS ? e_row : v_row;
                double entry = root_sp * *root++;
                for (int64_t c = 0; c < v.cols; c++) {
                    target[c * to.col_stride] += entry * source[c * from.col_stride];
                }
            }
        }
    }
}

static void multiply(const gn_penalties *penalties, gn_transpose op, gamnum_view v, gamnum_view e) {
    int64_t width = v.col_stride == 1 ? v.cols : 1; /* so that the loops run along memory */
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        double root_sp = sqrt(penalties->sp[block->penalty]);
        bool small = gn_elements(block->root) < SMALL_ROOT;
        for (int64_t c = 0; small && c < v.cols; c += width) {
            multiply_by_loops(block, root_sp, op, gn_block(v, 0, c, v.rows, width),
                              gn_block(e, 0, c, e.rows, width));
        }
        for (int64_t copy = 0; !small && copy < block->copies; copy++) {
            gamnum_view v_rows = gn_rows_of_copy(v, block, copy);
            gamnum_view e_rows =
                gn_block(e, gn_block_row(block, copy, 0), 0, block->root.cols, e.cols);
            if (op == GN_AS_IS) {
                gn_add_product(root_sp, gamnum_transposed(block->root), v_rows, e_rows);
            } else {
                gn_add_product(root_sp, block->root, e_rows, v_rows);
            }
        }
    }
}

void gn_penalty_root_times(const gn_penalties *penalties, gamnum_view v, gamnum_view product) {
    gn_fill(product, 0);
    multiply(penalties, GN_AS_IS, v, product);
}

void gn_add_transposed_root_times(const gn_penalties *penalties, gamnum_view e,
                                  gamnum_view result) {
    multiply(penalties, GN_TRANSPOSE, result, e);
}

void gn_add_one_transposed_root_times(const gn_penalties *penalties, int64_t penalty, gamnum_view e,
                                      gamnum_view result) {
    int64_t first = gn_first_penalty_block(penalties, penalty);
    gn_penalties one = *penalties;
    one.blocks += first;
    one.block_count = gn_first_penalty_block(penalties, penalty + 1) - first;
    multiply(&one, GN_TRANSPOSE, result, e);
}

gamnum_view gn_rows_of_penalty(const gn_penalties *penalties, int64_t penalty, gamnum_view e) {
    int64_t first = gn_first_penalty_row(penalties, penalty);
    return gn_block(e, first, 0, gn_first_penalty_row(penalties, penalty + 1) - first, e.cols);
}

void gn_times_penalty_root(const gn_penalties *penalties, gamnum_view matrix, gn_transpose op,
                           gamnum_view product) {
    gn_fill(product, 0);
    multiply(penalties, GN_AS_IS, op == GN_AS_IS ? gamnum_transposed(matrix) : matrix,
             gamnum_transposed(product));
}

/* One row of E, whose entries are root_sp `row`. Returns its entry of E beta. */
static double apply_row(const double *row, double root_sp, int64_t size, int64_t stride,
                        const double *beta, gn_penalty_value *total) {
    double sum = 0;
    double magnitude = 0;
    for (int64_t j = 0; j < size; j++) {
        double term = row[j] * beta[j * stride];
        sum += term;
        magnitude += fabs(term);
    }
    double rounding = 64 * DBL_EPSILON * root_sp * magnitude;
    double entry = fabs(root_sp * sum) <= rounding ? 0 : root_sp * sum;
    total->value += entry * entry;
    total->noise += 2 * fabs(entry) * rounding;
    return entry;
}

gn_penalty_value gn_penalties_apply(const gn_penalties *penalties, const double *beta,
                                    double *e_beta, double *gradient) {
    gn_penalty_value total = {0, 0};
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        double root_sp = sqrt(penalties->sp[block->penalty]);
        int64_t size = block->root.rows;
        for (int64_t copy = 0; copy < block->copies; copy++) {
            int64_t first = gn_block_column(block, copy, 0);
            const double *row = block->root.data;
            for (int64_t k = 0; k < block->root.cols; k++, row += size) {
                double entry = apply_row(row, root_sp, size, block->stride, beta + first, &total);
                for (int64_t j = 0; gradient && j < size; j++) {
                    gradient[first + j * block->stride] -= entry * root_sp * row[j];
                }
                if (e_beta) {
                    e_beta[gn_block_row(block, copy, k)] = entry;
                }
            }
        }
    }
    return total;
}
