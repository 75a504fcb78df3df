/* The steps that the LAPACK-like kernels of the Cholesky ops are made of. */
#ifndef GN_GPU_CHOLESKY_CHOL_FACTOR_H
#define GN_GPU_CHOLESKY_CHOL_FACTOR_H

#include "gpu/staging/kernel.h"

/* Factors column-major `a` in place by panels, and reports breakdowns to the sink. A reduced
 * precision is that of the updates, for floats alone; FP16 needs a factor within its range. */
void gn_chol_by_panels(gn_lease *lease, gamnum_view a, gn_precision precision, gn_sink sink);

/* Does the whole op in full precision. */
void gn_chol_run_by_panels(gn_lease *lease, gn_task *task);

/* Makes the op's other outputs once GN_CHOL_A holds the factor. */
void gn_chol_use_factor(gn_lease *lease, gn_task *task);

/* B = (L L')^-1 B */
void gn_chol_substitute(gn_lease *lease, gamnum_view l, gamnum_view b);

/* A^-1 = Y Y' with L'Y = I, which leaves a smaller residual than starting from L Y = I. The first
 * makes Y in scratch, and the second sets at least the lower triangle of the inverse. */
gamnum_view gn_chol_inverse_root(gn_lease *lease, gamnum_view l);
void gn_chol_multiply_root(gn_lease *lease, gamnum_view y, gamnum_view inverse);

#endif
