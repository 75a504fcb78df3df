/* Plain double-precision matrices, for making inputs and checking results. */
#ifndef TESTS_SUPPORT_DENSE_H
#define TESTS_SUPPORT_DENSE_H

#include "cpu/blas/lapack.h"

/* These end the program when memory runs out. Free a matrix's `data`. */
void *must_allocate(int64_t count, int64_t size);
gamnum_view zero_batch(gamnum_type type, int64_t rows, int64_t cols, int64_t count);

/* The first item as a packed matrix of doubles: all of it; its lower triangle with zeros above;
 * or its lower triangle mirrored. */
gamnum_view dense_copy(gamnum_view item);
gamnum_view dense_lower(gamnum_view item);
gamnum_view dense_symmetric(gamnum_view item);
gamnum_view dense_identity(int64_t rows, int64_t cols);

/* c -= op(a) op(b), for packed doubles. */
void subtract_product(gamnum_view c, gamnum_view a, gn_transpose a_op, gamnum_view b,
                      gn_transpose b_op);

/* Of the first item; infinite if it holds a NaN. */
double one_norm(gamnum_view item);

/* The largest difference over the largest element expected; infinite if either holds a NaN. */
double relative_gap(gamnum_view actual, gamnum_view expected);

/* Products of matrices no larger than this do not call the BLAS, so threads may share them. */
enum { PLAIN_LOOP_ORDER = 40 };

static inline void set_element(gamnum_view view, int64_t row, int64_t col, int64_t item,
                               double value) {
    if (view.type == GAMNUM_F32) {
        *(float *)gn_at(view, row, col, item) = (float)value;
    } else {
        *(double *)gn_at(view, row, col, item) = value;
    }
}

static inline gamnum_view item_of(gamnum_view view, int64_t item) {
    return gn_items(view, item, 1);
}

#endif
