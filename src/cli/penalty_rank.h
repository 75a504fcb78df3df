/* REML needs each penalty's rank. Saving a penalty with few digits turns its zero eigenvalues into
 * small nonzero ones, which changes the rank and so the fit. */
#ifndef CLI_PENALTY_RANK_H
#define CLI_PENALTY_RANK_H

#include "src/cli/files/matrix.h"

/* False, having said why, if an eigenvalue of `s` may be nothing but the rounding of its entries.
 */
bool cli_require_clear_rank(gamnum_context *context, const cli_matrix *s);

#endif
