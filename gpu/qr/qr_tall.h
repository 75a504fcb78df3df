/* R alone, by a tree of row blocks. Needs our kernels. */
#ifndef GN_GPU_QR_QR_TALL_H
#define GN_GPU_QR_QR_TALL_H

#include "gpu/runtime/lease.h"

/* Replaces the packed p x p upper triangle r, zeros at first, by the R factor of
 * [r; diag(row_scale) x], with rows of either sign. x is m x p and is only read; row_scale may be
 * NULL. All are on the device. Scratch memory is bounded whatever m is. */
void gn_accumulate_r(gn_lease *lease, gamnum_view x, const double *row_scale, gamnum_view r);

#endif
