#include "src/fit/hat.h"

/* Of the rows from `first` up to `end` in the columns of one penalty, below the diagonal. */
static double squares_below(gamnum_view hat, int64_t first_col, int64_t end_col, int64_t first,
                            int64_t end) {
    double sum = 0;
    for (int64_t b = first_col; b < end_col; b++) {
        const double *column = gn_at(hat, 0, b, 0);
        for (int64_t a = gn_max(first, b + 1); a < end; a++) {
            sum += column[a] * column[a];
        }
    }
    return sum;
}

void gn_sum_up_hat(const gn_penalties *penalties, gamnum_view hat, double *traces,
                   double *squares) {
    int64_t count = penalties->count;
    for (int64_t k = 0, first_col = 0, end_col = 0; k < count; k++, first_col = end_col) {
        end_col = gn_first_penalty_row(penalties, k + 1);
        for (int64_t j = k, first = first_col, end = 0; j < count; j++, first = end) {
            end = gn_first_penalty_row(penalties, j + 1);
            squares[j + k * count] = squares[k + j * count] =
                (j == k ? 2 : 1) * squares_below(hat, first_col, end_col, first, end);
        }
        traces[k] = 0;
        for (int64_t b = first_col; b < end_col; b++) {
            traces[k] += gn_element(hat, b, b);
            squares[k + k * count] += gn_element(hat, b, b) * gn_element(hat, b, b);
        }
    }
}

void gn_place_hat(gamnum_view hat, const int64_t *places, gamnum_view placed) {
    for (int64_t b = 0; b < hat.cols; b++) {
        if (places[b] < 0) {
            continue;
        }
        double *column = gn_at(placed, 0, places[b], 0);
        const double *source = gn_at(hat, 0, b, 0);
        for (int64_t a = b; a < hat.rows; a++) {
            if (places[a] >= 0) {
                column[places[a]] = source[a];
            }
        }
    }
}
