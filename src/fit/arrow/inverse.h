/* Parts of H^-1, from the `parts` of factor.h. With G = (all loadings)' and V = K K',
 *
 *   H^-1 = [ D^-1 + G V G'   -G V ]
 *          [ -V G'             V  ].
 *
 * Only its entries on H's own pattern are ever formed (Takahashi, Fagan and Chen 1973). Nothing
 * here is collective. */
#ifndef GN_FIT_ARROW_INVERSE_H
#define GN_FIT_ARROW_INVERSE_H

#include "src/fit/arrow/shape.h"

/* solution = H^-1 right, for p x k matrices of any strides. */
gamnum_status gn_arrow_solve(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                             gamnum_view right, gamnum_view solution);

/* Sets V, with both triangles. */
void gn_shared_inverse(const gn_arrow_matrix *factor, gamnum_view v);

/* Sets the rest of `inverse`, whose shared part is V. */
gamnum_status gn_complete_inverse(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                                  const gn_arrow_matrix *inverse);

/* Replaces M by H^-1 M H^-1. */
gamnum_status gn_arrow_sandwich(const gn_arrow_shape *shape, const gn_arrow_matrix *factor,
                                gamnum_view v, const gn_arrow_matrix *matrix);

/* diagonal (p, by X's columns) = diag(A B). It is exact if B has no entry that it does not hold. */
gamnum_status gn_product_diagonal(const gn_arrow_shape *shape, const gn_arrow_matrix *a,
                                  const gn_arrow_matrix *b, double *diagonal);

#endif
