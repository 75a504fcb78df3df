/* REML counts a penalty's zero eigenvalues, and a file saved with few digits has none. */
#ifndef CLI_DIGITS_H
#define CLI_DIGITS_H

#include "src/cli/matrix.h"

/* False, having said why, if an eigenvalue of `s` may be nothing but the rounding of its entries.
 */
bool cli_require_clear_rank(gamnum_context *context, const cli_matrix *s);

#endif
