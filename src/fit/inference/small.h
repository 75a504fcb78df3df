/* Arithmetic on the small matrices of one response. It calls no BLAS, so any number of threads may
 * run it. Each result is a packed matrix, cut from a scratch area that the caller makes big enough.
 */
#ifndef GN_FIT_INFERENCE_SMALL_H
#define GN_FIT_INFERENCE_SMALL_H

#include "base/view.h"

typedef struct gn_scratch {
    double *next;
} gn_scratch;

static inline double *gn_cell(gamnum_view matrix, int64_t row, int64_t col) {
    return (double *)matrix.data + row * matrix.row_stride + col * matrix.col_stride;
}

gamnum_view gn_small_zeros(gn_scratch *scratch, int64_t rows, int64_t cols);
gamnum_view gn_small_product(gn_scratch *scratch, gamnum_view a, gamnum_view b);
double gn_small_squares(gamnum_view a);

/* K with K K' = A, for positive semidefinite A with both triangles, and J with J J' a generalized
 * inverse. Each has as many columns as A has rank, and takes up to 2 n (n + 1) doubles. */
gamnum_view gn_small_root(gn_scratch *scratch, gamnum_view a);
gamnum_view gn_small_inverse_root(gn_scratch *scratch, gamnum_view a);

/* Rotates the columns of a packed matrix until their first `rows` rows are orthogonal (Hestenes
 * 1958), and sorts them by those rows' squared norms, which are returned, the largest first. */
double *gn_small_orthogonalize(gn_scratch *scratch, gamnum_view a, int64_t rows);

#endif
