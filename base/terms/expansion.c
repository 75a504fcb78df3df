/* Rows of X, from its terms. */
#define GN_ROW_LANES 2
#define GN_ROW_ADD_PRODUCT(c, x, v) ((c) + (x) * (v))
#include "base/terms/rows.h"
#include "base/workspace.h"

#include <stdlib.h>

/* From a row of the term's product to its columns of X. */
static double bytes_a_row(const gn_term *term) {
    double bytes = term->by ? sizeof *term->by : 0;
    for (const gn_margin *margin = term->margins; margin < term->margins + term->margin_count;
         margin++) {
        double entry = margin->x ? 12 : 4; /* an index, and perhaps a number */
        bytes += margin->kind == GAMNUM_MARGIN_DENSE ? (double)margin->cols * sizeof(double)
                 : margin->starts                    ? term->mean_runs * entry
                                                     : entry;
    }
    return bytes * (double)term->summands;
}

void gn_append_term(gn_terms *terms, gn_term *term) {
    term->first_col = terms->cols;
    terms->cols += term->cols;
    terms->bytes += (double)terms->rows * bytes_a_row(term);
    terms->widest = gn_max(terms->widest, term->product_cols);
    terms->row_length +=
        term->indexed ? term->mean_runs * (double)gn_run_length(term) : (double)term->product_cols;
}

void gn_place_row(const gn_term *term, const double *product, double *row, int64_t stride) {
    if (!gn_present(term->constraint)) {
        for (int64_t k = 0; k < term->product_cols; k++) {
            row[term->order[k] * stride] = product[k];
        }
        return;
    }
    for (int64_t j = 0; j < term->cols; j++) {
        const double *column = gn_at(term->constraint, 0, j, 0);
        double sums[4] = {0};
        int64_t k = 0;
        for (; k + 4 <= term->product_cols; k += 4) {
            for (int lane = 0; lane < 4; lane++) {
                sums[lane] += product[k + lane] * column[k + lane];
            }
        }
        for (; k < term->product_cols; k++) {
            sums[0] += product[k] * column[k];
        }
        row[j * stride] = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    }
}

bool gn_expand_rows(const gn_terms *terms, int64_t first, gamnum_view rows) {
    int64_t room = gn_row_scratch(terms->widest);
    double *products = NULL;
    double *scratch = NULL;
    void *memory = GN_UNZEROED_WORKSPACE(GN_ARRAY(products, room), GN_ARRAY(scratch, room));
    for (const gn_term *term = terms->terms; memory && term < terms->terms + terms->count; term++) {
        bool in_place =
            rows.col_stride == 1 && !gn_present(term->constraint) && gn_keeps_order(term);
        int64_t height = in_place ? rows.rows : room / term->product_cols;
        for (int64_t top = 0; top < rows.rows; top += height) {
            gn_entries entries = {first + top, gn_min(height, rows.rows - top), NULL};
            gn_row_major x = {gn_at(rows, top, term->first_col, 0), rows.row_stride};
            gn_row_major product = in_place ? x : (gn_row_major){products, term->product_cols};
            write_rows(term, false, terms->rows, entries, product, scratch);
            for (int64_t i = 0; !in_place && i < entries.count; i++) {
                gn_place_row(term, gn_row_of(product, i), gn_row_of(x, i), rows.col_stride);
            }
        }
    }
    bool done = memory != NULL;
    free(memory);
    return done;
}
