/* Inverting a triangle by recursion, which leaves nearly all of the work to gemm. On one thread,
 * OpenBLAS's trtri runs at half of that speed. */
#ifndef GN_CPU_BLAS_TRIANGULAR_H
#define GN_CPU_BLAS_TRIANGULAR_H

#include "base/view.h"

/* In place, for a column-major lower triangle with no zero on its diagonal. */
void gn_invert_lower(gamnum_view l);

#endif
