/* A matrix product for host doubles with strides that the BLAS cannot take. */
#ifndef GN_CPU_BLAS_STRIDED_H
#define GN_CPU_BLAS_STRIDED_H

#include "base/view.h"

/* c += alpha a b. It allocates nothing. */
void gn_add_product(double alpha, gamnum_view a, gamnum_view b, gamnum_view c);

#endif
