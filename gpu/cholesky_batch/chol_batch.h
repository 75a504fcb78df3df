/* Launches of the kernels that factor large batches, whose orders may differ. */
#ifndef GN_GPU_CHOLESKY_BATCH_CHOL_BATCH_H
#define GN_GPU_CHOLESKY_BATCH_CHOL_BATCH_H

#include "gpu/cholesky_batch/chol_batch_arguments.h"
#include "gpu/runtime/lease.h"

/* Step 0: factors each item's GN_FIRST_SQUARE, whose order is from `least` to `most`. */
void gn_chol_by_fragments(gn_lease *lease, gn_factor_arguments arguments, int64_t least,
                          int64_t most);

/* A later step, for items of up to that order. One of order n ends at (n - 1) / GN_LEFT_WIDTH. */
void gn_chol_left_step(gn_lease *lease, gn_factor_arguments arguments, int64_t step, int64_t order);

#endif
