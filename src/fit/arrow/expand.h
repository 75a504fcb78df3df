/* An arrow's results as p x p matrices, for a caller who does not take them factored. */
#ifndef GN_FIT_ARROW_EXPAND_H
#define GN_FIT_ARROW_EXPAND_H

#include "src/fit/arrow/shape.h"

/* Sets `whole` to a matrix that is zero where the arrow has no entry. */
void gn_expand_matrix(const gn_arrow_shape *shape, const gn_arrow_matrix *matrix,
                      gamnum_view whole);

/* H^-1, and a K with K K' = H^-1. */
gamnum_status gn_expand_inverse(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                                gamnum_view inverse);
void gn_expand_root(const gn_arrow_shape *shape, const gn_arrow_matrix *factor, gamnum_view root);

#endif
