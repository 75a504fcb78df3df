#include "tests/fit/terms.h"

#include "base/elements.h"

#include <math.h>

static double draw(term_list *list) { return random_at(list->seed, list->draws++); }

static int64_t draw_below(term_list *list, int64_t end) {
    return gn_min((int64_t)((draw(list) + 1) / 2 * (double)end), end - 1);
}

static gamnum_view random_table(term_list *list, int64_t rows, int64_t cols) {
    gamnum_view table =
        draw(list) > 0 ? scratch_matrix(rows, cols) : gamnum_transposed(scratch_matrix(cols, rows));
    for (int64_t i = 0; i < rows * cols; i++) {
        *cell(table, i % rows, i / rows) = draw(list);
    }
    return table;
}

/* Some knots repeat, and some x lie on a knot or at an end. */
static void draw_cubic(term_list *list, gamnum_margin *margin, int64_t entries) {
    int64_t m = margin->table.rows;
    double *knots = scratch_matrix(m + 4, 1).data;
    double *x = scratch_matrix(entries + 1, 1).data;
    for (int64_t k = 1; k < m + 4; k++) {
        knots[k] = knots[k - 1] + (k % 5 == 2 ? 0 : exp(draw(list)));
    }
    for (int64_t i = 0; i < entries; i++) {
        x[i] = i % 7 == 0 ? knots[3 + draw_below(list, m - 2)]
                          : knots[3] + (draw(list) + 1) / 2 * (knots[m] - knots[3]);
    }
    margin->knots = knots;
    margin->x = x;
}

static void draw_sparse(term_list *list, gamnum_margin *margin, int32_t *index) {
    int64_t *starts = scratch_matrix(margin->cols + 1, 1).data;
    double *x = scratch_matrix(list->n * margin->cols + 1, 1).data;
    for (int64_t j = 0; j < margin->cols; j++) {
        starts[j + 1] = starts[j];
        for (int32_t i = 0; i < list->n; i++) {
            if (draw(list) > 0.5) {
                index[starts[j + 1]] = i;
                x[starts[j + 1]++] = draw(list);
            }
        }
    }
    margin->starts = starts;
    margin->x = x;
}

gamnum_margin random_margin(term_list *list, gamnum_margin_kind kind, int64_t levels, int64_t cols,
                            int64_t summands) {
    int64_t entries = list->n * summands;
    int32_t *index =
        scratch_matrix(entries * (kind == GAMNUM_MARGIN_SPARSE ? cols : 1) + 1, 1).data;
    gamnum_margin margin = {
        kind, random_table(list, kind == GAMNUM_MARGIN_DENSE ? entries : levels, cols), cols,
        index};
    for (int64_t i = 0; i < entries; i++) {
        index[i] = (int32_t)draw_below(list, kind == GAMNUM_MARGIN_INDICATOR ? cols : levels);
    }
    if (kind == GAMNUM_MARGIN_CUBIC) {
        draw_cubic(list, &margin, entries);
    } else if (kind == GAMNUM_MARGIN_SPARSE) {
        draw_sparse(list, &margin, index);
    }
    return margin;
}

gamnum_term *add_term(term_list *list, const gamnum_margin *margins, int64_t count) {
    for (int64_t m = 0; m < count; m++) {
        list->margins[list->count][m] = margins[m];
    }
    list->terms[list->count] =
        (gamnum_term){sizeof(gamnum_term), list->margins[list->count], count};
    return &list->terms[list->count++];
}

static int64_t product_cols(const gamnum_term *term) {
    int64_t cols = 1;
    for (int64_t m = 0; m < term->margin_count; m++) {
        cols *= term->margins[m].cols;
    }
    return cols;
}

static void add_random_term(term_list *list, const gamnum_margin shared[2]) {
    gamnum_margin margins[MOST_MARGINS];
    int64_t count = (int64_t[]){0, 1, 1, 1, 1, 2, 2, 3}[draw_below(list, 8)];
    int64_t summands = draw(list) > 0.7 ? 3 : 1;
    for (int64_t m = 0; m < count; m++) {
        gamnum_margin_kind kind =
            (gamnum_margin_kind)draw_below(list, count == 1 && summands == 1 ? 5 : 4);
        int64_t cols = 1 + draw_below(list, m > 0 ? 3 : 14);
        bool shares = summands == 1 && draw(list) > 0;
        margins[m] =
            random_margin(list, kind, shares ? 9 : 4 + draw_below(list, draw(list) > 0 ? 8 : 300),
                          cols, summands);
        if (shares &&
            (kind == GAMNUM_MARGIN_LOOKUP || (kind == GAMNUM_MARGIN_INDICATOR && cols >= 9))) {
            margins[m].index = shared[0].index;
        } else if (shares && kind == GAMNUM_MARGIN_CUBIC) {
            margins[m].x = shared[1].x;
            margins[m].knots = shared[1].knots;
        }
    }
    for (int64_t turns = draw_below(list, 3); turns > 0 && count > 1; turns--) {
        gamnum_margin first = margins[0];
        margins[0] = margins[turns % count];
        margins[turns % count] = first;
    }
    gamnum_term *term = add_term(list, margins, count);
    term->summands = summands;
    if (draw(list) > 0.4) {
        double *by = random_table(list, list->n * summands + 1, 1).data;
        for (int64_t i = 0; i < list->n * summands; i += 3) {
            by[i] = 0;
        }
        term->by = by;
    }
    if (draw(list) > 0.3) {
        term->constraint =
            random_table(list, product_cols(term), 1 + draw_below(list, product_cols(term) + 1));
    }
}

void add_random_terms(term_list *list) {
    gamnum_margin shared[] = {random_margin(list, GAMNUM_MARGIN_LOOKUP, 9, 1, 1),
                              random_margin(list, GAMNUM_MARGIN_CUBIC, 9, 1, 1)};
    for (int64_t count = 1 + draw_below(list, MOST_TERMS); count > 0; count--) {
        add_random_term(list, shared);
    }
}

/* ---- X by its definition ---- */

static double b_spline(const double *knots, int64_t k, int degree, double x, double end) {
    if (degree == 0) {
        return x == end ? knots[k] < x && knots[k + 1] == x : knots[k] <= x && x < knots[k + 1];
    }
    double rise = knots[k + degree] - knots[k];
    double fall = knots[k + degree + 1] - knots[k + 1];
    return (rise > 0 ? (x - knots[k]) / rise * b_spline(knots, k, degree - 1, x, end) : 0) +
           (fall > 0
                ? (knots[k + degree + 1] - x) / fall * b_spline(knots, k + 1, degree - 1, x, end)
                : 0);
}

static double margin_at(const gamnum_margin *margin, int64_t row, int64_t col) {
    double sum = 0;
    switch (margin->kind) {
    case GAMNUM_MARGIN_DENSE: return *cell(margin->table, row, col);
    case GAMNUM_MARGIN_LOOKUP: return *cell(margin->table, margin->index[row], col);
    case GAMNUM_MARGIN_INDICATOR: return margin->index[row] == col;
    default:
        for (int64_t k = 0; k < margin->table.rows; k++) {
            double x = margin->x[row];
            if (margin->knots[k] <= x && x <= margin->knots[k + 4]) {
                sum += *cell(margin->table, k, col) *
                       b_spline(margin->knots, k, 3, x, margin->knots[margin->table.rows]);
            }
        }
        return sum;
    }
}

static gamnum_view margin_matrix(const gamnum_margin *margin, int64_t rows) {
    gamnum_view matrix = scratch_matrix(rows, margin->cols);
    bool sparse = margin->kind == GAMNUM_MARGIN_SPARSE;
    for (int64_t col = 0; col < margin->cols; col++) {
        for (int64_t k = sparse ? margin->starts[col] : 0;
             k < (sparse ? margin->starts[col + 1] : rows); k++) {
            *cell(matrix, sparse ? margin->index[k] : k, col) =
                sparse ? margin->x[k] : margin_at(margin, k, col);
        }
    }
    return matrix;
}

static gamnum_view product_of(const gamnum_term *term, int64_t n) {
    int64_t rows = n * gn_max(term->summands, 1);
    gamnum_view margins[MOST_MARGINS];
    for (int64_t m = 0; m < term->margin_count; m++) {
        margins[m] = margin_matrix(&term->margins[m], rows);
    }
    gamnum_view product = scratch_matrix(n, product_cols(term));
    for (int64_t col = 0; col < product.cols; col++) {
        const double *factors[MOST_MARGINS];
        for (int64_t m = term->margin_count - 1, left = col; m >= 0;
             left /= term->margins[m--].cols) {
            factors[m] = cell(margins[m], 0, left % term->margins[m].cols);
        }
        for (int64_t row = 0, i = 0; row < rows; row++, i = i + 1 < n ? i + 1 : 0) {
            double value = term->by ? term->by[row] : 1;
            for (int64_t m = 0; m < term->margin_count; m++) {
                value *= factors[m][row];
            }
            *cell(product, i, col) += value;
        }
    }
    return product;
}

static int64_t cols_of(const gamnum_term *term) {
    return gn_present(term->constraint) ? term->constraint.cols : product_cols(term);
}

gamnum_view expanded(const term_list *list) {
    int64_t p = 0;
    for (int64_t t = 0; t < list->count; t++) {
        p += cols_of(&list->terms[t]);
    }
    gamnum_view x = scratch_matrix(list->n, p);
    for (int64_t t = 0, first = 0; t < list->count; first += cols_of(&list->terms[t++])) {
        const gamnum_term *term = &list->terms[t];
        gamnum_view block = gn_block(x, 0, first, x.rows, cols_of(term));
        if (gn_present(term->constraint)) {
            gn_gemm(1, product_of(term, x.rows), GN_AS_IS, scratch_copy(term->constraint), GN_AS_IS,
                    0, block);
        } else {
            gn_copy(product_of(term, x.rows), block, GN_ALL);
        }
    }
    return x;
}

gamnum_design *design_of(const term_list *list) {
    gamnum_design *design = NULL;
    assert_ok(gamnum_design_create_from_terms(test_context(), list->n, list->terms, list->count,
                                              &design));
    return design;
}
