#include "cpu/design/compact_maps.h"

#include "base/elements.h"
#include "cpu/blas/lapack.h"

#include <string.h>

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

static gamnum_view next_matrix(gn_map_scratch *scratch, int64_t rows, int64_t cols) {
    scratch->next = !scratch->next;
    return gamnum_matrix(scratch->halves[scratch->next], rows, cols);
}

static gamnum_view transposed(gamnum_view y, gn_map_scratch *scratch) {
    gamnum_view result = next_matrix(scratch, y.cols, y.rows);
    gn_copy(gamnum_transposed(y), result, GN_ALL);
    return result;
}

/* y (T x I), or y (T x I)' if `back`. Cells of one index are neighbours, so the packed y is also a
 * matrix with a column for each index. */
static gamnum_view times_table(const gn_term_side *side, gamnum_view y, bool back,
                               gn_map_scratch *scratch) {
    const gn_margin *margin = side->terms[0]->margins;
    if (!side->indexed || !gn_present(margin->table)) {
        return y;
    }
    gamnum_view result = next_matrix(scratch, y.rows, back ? side->cells : side->product_cols);
    int64_t rows = y.rows * side->step;
    gn_gemm(1, gamnum_matrix(y.data, rows, y.cols / side->step), GN_AS_IS,
            gamnum_transposed(margin->table), back ? GN_AS_IS : GN_TRANSPOSE, 0,
            gamnum_matrix(result.data, rows, result.cols / side->step));
    return result;
}

/* From the columns of the terms' products to those of X, or `back`. */
static gamnum_view times_constraints(const gn_term_side *side, gamnum_view y, bool back,
                                     gn_map_scratch *scratch) {
    gamnum_view result = next_matrix(scratch, y.rows, back ? side->product_cols : side->cols);
    for (int64_t t = 0, first_product = 0, first = 0; t < side->term_count; t++) {
        const gn_term *term = side->terms[t];
        gamnum_view product =
            gn_block(back ? result : y, 0, first_product, y.rows, term->product_cols);
        gamnum_view columns = gn_block(back ? y : result, 0, first, y.rows, term->cols);
        if (gn_present(term->constraint)) {
            gn_gemm(1, back ? columns : product, GN_AS_IS, term->constraint,
                    back ? GN_TRANSPOSE : GN_AS_IS, 0, back ? product : columns);
        }
        for (int64_t k = 0; !gn_present(term->constraint) && k < term->product_cols; k++) {
            double *inside = at(product, 0, k);
            double *outside = at(columns, 0, term->order[k]);
            memcpy(back ? inside : outside, back ? outside : inside,
                   (size_t)y.rows * sizeof(double));
        }
        first_product += term->product_cols;
        first += term->cols;
    }
    return result;
}

/* y M, for a packed y with a column for each cell. */
static gamnum_view to_columns(const gn_term_side *side, gamnum_view y, gn_map_scratch *scratch) {
    return times_constraints(side, times_table(side, y, false, scratch), false, scratch);
}

/* y M' */
static gamnum_view to_cells(const gn_term_side *side, gamnum_view y, gn_map_scratch *scratch) {
    return times_table(side, times_constraints(side, y, true, scratch), true, scratch);
}

void gn_column_to_cells(const gn_term_side *side, gamnum_view b, double *cells,
                        gn_map_scratch *scratch) {
    gamnum_view row = next_matrix(scratch, 1, side->cols);
    for (int64_t j = 0; j < side->cols; j++) {
        *at(row, 0, j) = *at(b, side->columns[j], 0);
    }
    memcpy(cells, to_cells(side, row, scratch).data, (size_t)side->cells * sizeof *cells);
}

void gn_cells_to_column(const gn_term_side *side, const double *cells, gamnum_view result,
                        gn_map_scratch *scratch) {
    gamnum_view row = to_columns(side, gamnum_matrix(cells, 1, side->cells), scratch);
    for (int64_t j = 0; j < side->cols; j++) {
        *at(result, side->columns[j], 0) = *at(row, 0, j);
    }
}

/* Adds a table with a block for each shared index to `whole`, the inner cells x the outer products,
 * which multiplies the outer table in. Or adds `back` from there, which is the transposed map. */
static void unfold(const gn_side_pair *pair, double *table, gamnum_view whole, bool back) {
    const gn_term_side *inner = pair->inner;
    const gn_term_side *outer = pair->outer;
    const gn_margin *margin = outer->terms[0]->margins;
    bool identity = !gn_present(margin->table);
    int64_t indices =
        gn_min(inner->terms[0]->margins[0].levels, margin->levels) - margin->width + 1;
    for (int64_t index = 0; index < indices; index++) {
        for (int64_t j = 0; j < outer->length; j++) {
            double *block = table + index * pair->table.inner_step + j * pair->table.col_stride;
            int64_t level = index + j / outer->step;
            for (int64_t col = identity ? level : 0; col < (identity ? level + 1 : margin->cols);
                 col++) {
                double factor = identity ? 1 : *at(margin->table, level, col);
                double *cells = at(whole, index * inner->step, col * outer->step + j % outer->step);
                double *to = back ? block : cells;
                const double *from = back ? cells : block;
                for (int64_t i = 0; i < inner->length; i++) {
                    to[i] += factor * from[i];
                }
            }
        }
    }
}

void gn_table_to_block(const gn_side_pair *pair, double *table, gamnum_view gram,
                       gn_map_scratch *scratch) {
    const gn_term_side *inner = pair->inner;
    const gn_term_side *outer = pair->outer_products ? pair->outer_products : pair->outer;
    gamnum_view y = gamnum_matrix(table, pair->table.col_stride, outer->cells);
    if (pair->outer_products) {
        y = next_matrix(scratch, inner->cells, outer->cells);
        gn_fill(y, 0);
        unfold(pair, table, y, false);
    } else if (gn_is_dense_gram(pair)) {
        gn_mirror_lower(gn_block(y, 0, 0, y.cols, y.cols));
    }
    y = to_columns(outer, y, scratch);
    y = to_columns(inner, transposed(gn_block(y, 0, 0, inner->cells, y.cols), scratch), scratch);
    for (int64_t j = 0; j < inner->cols; j++) {
        for (int64_t i = pair->diagonal ? j : 0; i < outer->cols; i++) {
            int64_t row = outer->columns[i];
            int64_t col = inner->columns[j];
            *at(gram, gn_max(row, col), gn_min(row, col)) = *at(y, i, j);
        }
    }
}

void gn_block_to_table(const gn_side_pair *pair, gamnum_view v, double *table,
                       gn_map_scratch *scratch) {
    const gn_term_side *inner = pair->inner;
    const gn_term_side *outer = pair->outer_products ? pair->outer_products : pair->outer;
    gamnum_view y = next_matrix(scratch, outer->cols, inner->cols);
    for (int64_t j = 0; j < inner->cols; j++) {
        for (int64_t i = 0; i < outer->cols; i++) {
            int64_t row = outer->columns[i];
            int64_t col = inner->columns[j];
            *at(y, i, j) = (pair->diagonal ? 1 : 2) * *at(v, gn_max(row, col), gn_min(row, col));
        }
    }
    y = to_cells(outer, transposed(to_cells(inner, y, scratch), scratch), scratch);
    if (pair->outer_products) {
        unfold(pair, table, y, true);
    } else {
        gn_copy(
            y, gn_block(gamnum_matrix(table, pair->table.col_stride, y.cols), 0, 0, y.rows, y.cols),
            GN_ALL);
    }
}
