/* Between an arrow matrix's factor and the public gamnum_factored_covariance. */
#ifndef GN_FIT_ARROW_FACTORED_H
#define GN_FIT_ARROW_FACTORED_H

#include "src/fit/arrow/shape.h"

/* It copies the shape and takes the factor's memory, or returns NULL and leaves that. */
const gamnum_factored_covariance *gn_factored_make(const gn_arrow_shape *shape,
                                                   gn_arrow_matrix *factor);
void gn_factored_free(const gamnum_factored_covariance *covariance);

/* Checks a caller's covariance, which may come from a file, and borrows its arrays. The shape's
 * memory is due to be freed whatever the status. */
gamnum_status gn_factored_read(gamnum_context *context, const char *call,
                               const gamnum_factored_covariance *given, gn_arrow_shape *shape,
                               gn_arrow_matrix *factor);

#endif
