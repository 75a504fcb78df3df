#include "base/terms/maps.h"

static gamnum_view next_matrix(gn_mapper *mapper, int64_t rows, int64_t cols) {
    mapper->last = !mapper->last;
    return gamnum_matrix(mapper->scratch[mapper->last], rows, cols);
}

/* From `inside` to `outside`, or `back`. */
static void copy(gn_mapper *mapper, gamnum_view inside, gamnum_view outside, bool back,
                 gn_part part) {
    mapper->copy(mapper->back_end, back ? outside : inside, back ? inside : outside, part);
}

static gamnum_view transposed(gn_mapper *mapper, gamnum_view y) {
    gamnum_view result = next_matrix(mapper, y.cols, y.rows);
    copy(mapper, gamnum_transposed(y), result, false, GN_ALL);
    return result;
}

/* y (T x I), or y (T x I)' if `back`. Cells of one index are neighbours, so the packed y is also a
 * matrix with a column for each index. */
static gamnum_view times_table(gn_mapper *mapper, const gn_term_side *side, gamnum_view y,
                               bool back) {
    gamnum_view table = side->terms[0]->margins[0].table;
    if (!side->indexed || !gn_present(table)) {
        return y;
    }
    gamnum_view result = next_matrix(mapper, y.rows, back ? side->cells : side->product_cols);
    int64_t rows = y.rows * side->step;
    mapper->multiply(mapper->back_end, gamnum_matrix(y.data, rows, y.cols / side->step),
                     back ? gamnum_transposed(table) : table,
                     gamnum_matrix(result.data, rows, result.cols / side->step));
    return result;
}

/* Moves the first margin's columns to their place among the other margins', or `back`. */
static void reorder(gn_mapper *mapper, const gn_term *term, gamnum_view product,
                    gamnum_view columns, bool back) {
    int64_t run = product.rows * term->later_cols;
    int64_t earlier = term->rest_cols / term->later_cols;
    int64_t own = term->product_cols / term->rest_cols;
    gamnum_view inside = gamnum_batch(GAMNUM_F64, product.data, run, earlier, own);
    gamnum_view outside = gamnum_batch(GAMNUM_F64, columns.data, run, earlier, own);
    outside.col_stride = run * own;
    outside.item_stride = run;
    copy(mapper, earlier > 1 ? inside : product, earlier > 1 ? outside : columns, back, GN_ALL);
}

static bool changes_columns(const gn_term_side *side) {
    bool changes = false;
    for (const gn_term **term = side->terms; term < side->terms + side->term_count; term++) {
        changes |= gn_present((*term)->constraint) || !gn_keeps_order(*term);
    }
    return changes;
}

/* From the columns of the terms' products to those of X, or `back`. */
static gamnum_view times_constraints(gn_mapper *mapper, const gn_term_side *side, gamnum_view y,
                                     bool back) {
    if (!changes_columns(side)) {
        return y;
    }
    gamnum_view result = next_matrix(mapper, y.rows, back ? side->product_cols : side->cols);
    for (int64_t t = 0, first_product = 0, first = 0; t < side->term_count; t++) {
        const gn_term *term = side->terms[t];
        gamnum_view product =
            gn_block(back ? result : y, 0, first_product, y.rows, term->product_cols);
        gamnum_view columns = gn_block(back ? y : result, 0, first, y.rows, term->cols);
        if (!gn_present(term->constraint)) {
            reorder(mapper, term, product, columns, back);
        } else if (back) {
            mapper->multiply(mapper->back_end, columns, gamnum_transposed(term->constraint),
                             product);
        } else {
            mapper->multiply(mapper->back_end, product, term->constraint, columns);
        }
        first_product += term->product_cols;
        first += term->cols;
    }
    return result;
}

/* y M, for a packed y with a column for each cell. */
static gamnum_view to_columns(gn_mapper *mapper, const gn_term_side *side, gamnum_view y) {
    return times_constraints(mapper, side, times_table(mapper, side, y, false), false);
}

/* y M' */
static gamnum_view to_cells(gn_mapper *mapper, const gn_term_side *side, gamnum_view y) {
    return times_table(mapper, side, times_constraints(mapper, side, y, true), true);
}

static gn_term_side part_of(const gn_term_side *side, int64_t t) {
    gn_term_side part = *side;
    part.terms += t;
    part.term_count = 1;
    part.cols = part.terms[0]->cols;
    part.product_cols = part.terms[0]->product_cols;
    part.cells = side->indexed ? side->cells : part.product_cols;
    return part;
}

void gn_column_to_cells(gn_mapper *mapper, const gn_compact_plan *plan, gamnum_view b,
                        double *cells) {
    for (const gn_term_side *side = plan->sides; side < plan->sides + plan->own_count; side++) {
        for (int64_t t = 0, first = side->first_cell; t < side->term_count; t++) {
            gn_term_side part = part_of(side, t);
            gamnum_view own = gn_block(b, side->terms[t]->first_col, 0, part.cols, 1);
            gamnum_view row = gamnum_matrix(own.data, 1, part.cols);
            if (own.row_stride != 1) {
                row = next_matrix(mapper, 1, part.cols);
                copy(mapper, own, gamnum_vector(row.data, part.cols), false, GN_ALL);
            }
            row = to_cells(mapper, &part, row);
            copy(mapper, gamnum_vector(row.data, part.cells),
                 gamnum_vector(cells + first, part.cells), false, GN_ALL);
            first += part.cells;
        }
    }
}

void gn_cells_to_column(gn_mapper *mapper, const gn_compact_plan *plan, const double *cells,
                        gamnum_view result) {
    for (const gn_term_side *side = plan->sides; side < plan->sides + plan->own_count; side++) {
        for (int64_t t = 0, first = side->first_cell; t < side->term_count; t++) {
            gn_term_side part = part_of(side, t);
            gamnum_view row = gamnum_matrix(cells + first, 1, part.cells);
            row = to_columns(mapper, &part, row);
            copy(mapper, gamnum_vector(row.data, part.cols),
                 gn_block(result, side->terms[t]->first_col, 0, part.cols, 1), false, GN_ALL);
            first += part.cells;
        }
    }
}

/* From y, the outer side's columns x the inner's, to their places in a lower triangle, or `back`.
 */
static void place_block(gn_mapper *mapper, const gn_side_pair *pair, gamnum_view y,
                        gamnum_view lower, bool back) {
    for (int64_t b = 0, col = 0; b < pair->inner->term_count;
         col += pair->inner->terms[b++]->cols) {
        for (int64_t a = 0, row = 0; a < pair->outer->term_count;
             row += pair->outer->terms[a++]->cols) {
            const gn_term *down = pair->outer->terms[a];
            const gn_term *across = pair->inner->terms[b];
            bool above = down->first_col < across->first_col;
            gamnum_view inside = gn_block(y, row, col, down->cols, across->cols);
            gamnum_view outside =
                gn_block(above ? gamnum_transposed(lower) : lower, down->first_col,
                         across->first_col, down->cols, across->cols);
            if (back || !above || !pair->diagonal) {
                copy(mapper, inside, outside, back, down == across ? GN_LOWER : GN_ALL);
            }
            if (back && down == across) {
                mapper->mirror_lower(mapper->back_end, inside);
            }
        }
    }
}

static void unfold(gn_mapper *mapper, const gn_side_pair *pair, double *blocks, gamnum_view whole,
                   bool back) {
    const gn_term_side *side = pair->unfolded;
    const gn_term_side *other = gn_other_side(pair, side);
    bool is_outer = side == pair->outer;
    gn_unfolding unfolding = {.whole = whole,
                              .table = side->terms[0]->margins[0].table,
                              .indices = gn_min(gn_index_count(side), gn_index_count(other)),
                              .width = side->terms[0]->margins[0].width,
                              .block_size = pair->table.inner_step,
                              .step = side->step,
                              .other_step = other->step,
                              .stride = is_outer ? pair->table.col_stride : 1,
                              .other_stride = is_outer ? 1 : pair->table.col_stride,
                              .back = back};
    unfolding.blocks = blocks;
    mapper->unfold(mapper->back_end, &unfolding);
}

/* times_constraints for the rows of y. */
static gamnum_view constrain_rows(gn_mapper *mapper, const gn_term_side *side, gamnum_view y,
                                  bool back) {
    return changes_columns(side)
               ? transposed(mapper, times_constraints(mapper, side, transposed(mapper, y), back))
               : y;
}

/* Returns the outer side's columns x the inner's. */
static gamnum_view table_to_block(gn_mapper *mapper, const gn_side_pair *pair, double *table) {
    const gn_term_side *side = pair->unfolded;
    if (side) {
        const gn_term_side *other = gn_other_side(pair, side);
        gamnum_view y = next_matrix(mapper, side->product_cols, other->cells);
        unfold(mapper, pair, table, y, false);
        y = constrain_rows(mapper, side, to_columns(mapper, other, y), false);
        return side == pair->outer ? y : gamnum_transposed(y);
    }
    gamnum_view y = gamnum_matrix(table, pair->table.col_stride, pair->outer->cells);
    if (gn_is_dense_gram(pair)) {
        mapper->mirror_lower(mapper->back_end, gn_block(y, 0, 0, y.cols, y.cols));
    }
    y = to_columns(mapper, pair->outer, y);
    y = transposed(mapper, gn_block(y, 0, 0, pair->inner->cells, y.cols));
    return to_columns(mapper, pair->inner, y);
}

void gn_tables_to_gram(gn_mapper *mapper, const gn_compact_plan *plan, double *tables,
                       gamnum_view gram) {
    for (const gn_side_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        place_block(mapper, pair, table_to_block(mapper, pair, tables + pair->offset), gram, false);
    }
}

void gn_covariance_to_tables(gn_mapper *mapper, const gn_compact_plan *plan, gamnum_view v,
                             double *tables) {
    for (const gn_side_pair *pair = plan->pairs; pair < plan->pairs + plan->pair_count; pair++) {
        const gn_term_side *side = pair->unfolded ? pair->unfolded : pair->outer;
        const gn_term_side *other = gn_other_side(pair, side);
        gamnum_view y = next_matrix(mapper, side->cols, other->cols);
        place_block(mapper, pair, side == pair->outer ? y : gamnum_transposed(y), v, true);
        if (pair->unfolded) {
            y = to_cells(mapper, other, constrain_rows(mapper, side, y, true));
            unfold(mapper, pair, tables + pair->offset, y, true);
        } else {
            y = to_cells(mapper, side, transposed(mapper, to_cells(mapper, other, y)));
            gamnum_view table =
                gamnum_matrix(tables + pair->offset, pair->table.col_stride, y.cols);
            copy(mapper, y, gn_block(table, 0, 0, y.rows, y.cols), false, GN_ALL);
        }
    }
}
