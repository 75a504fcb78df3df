/* The directions that no penalty reaches. */
#ifndef GN_FIT_OVERLAP_NULL_SPACE_H
#define GN_FIT_OVERLAP_NULL_SPACE_H

#include "src/fit/overlap/components.h"

/* Writes an orthonormal basis into a zeroed p x (p - rank S), given each component's rank. */
gamnum_status gn_null_space(gamnum_context *context, const gn_components *components,
                            const int64_t *ranks, gamnum_view basis);

/* Replaces a square by an orthogonal one, whose first columns span its first `cols` as far as their
 * rank. The square may be the start of a wider matrix. */
gamnum_status gn_complete_basis(gamnum_context *context, gamnum_view matrix, int64_t cols);

#endif
