/* The BLAS by its Fortran names, which every provider has. Each character argument has a hidden
 * length at the end of the list. */
#ifndef GN_CPU_BLAS_FORTRAN_H
#define GN_CPU_BLAS_FORTRAN_H

#include "base/system/compiler.h"

#include <stddef.h>

/* The libraries that come with R have every double routine here and no float one, so its build
 * links those only if they are there, and where it cannot do that, not at all. */
#if defined(GN_FLOAT_LAPACK_IS_OPTIONAL) && !GN_HAS_WEAK_REFERENCES
#define FLOAT_LINKAGE extern
#define GN_HAS_FLOAT_ROUTINES 0
#elif defined(GN_FLOAT_LAPACK_IS_OPTIONAL)
#define FLOAT_LINKAGE extern __attribute__((weak))
#define GN_HAS_FLOAT_ROUTINES (sgemm_ && spotrf_)
#else
#define FLOAT_LINKAGE extern
#define GN_HAS_FLOAT_ROUTINES 1
#endif

typedef const char *flag;
typedef const int *size;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ROUTINES(LINKAGE, P, T)                                                                    \
    LINKAGE void P##gemv_(flag, size, size, const T *, const T *, size, const T *, size,           \
                          const T *, T *, size, size_t);                                           \
    LINKAGE void P##symv_(flag, size, const T *, const T *, size, const T *, size, const T *, T *, \
                          size, size_t);                                                           \
    LINKAGE void P##trsv_(flag, flag, flag, size, const T *, size, T *, size, size_t, size_t,      \
                          size_t);                                                                 \
    LINKAGE void P##gemm_(flag, flag, size, size, size, const T *, const T *, size, const T *,     \
                          size, const T *, T *, size, size_t, size_t);                             \
    LINKAGE void P##symm_(flag, flag, size, size, const T *, const T *, size, const T *, size,     \
                          const T *, T *, size, size_t, size_t);                                   \
    LINKAGE void P##syrk_(flag, flag, size, size, const T *, const T *, size, const T *, T *,      \
                          size, size_t, size_t);                                                   \
    LINKAGE void P##trsm_(flag, flag, flag, flag, size, size, const T *, const T *, size, T *,     \
                          size, size_t, size_t, size_t, size_t);                                   \
    LINKAGE void P##trmm_(flag, flag, flag, flag, size, size, const T *, const T *, size, T *,     \
                          size, size_t, size_t, size_t, size_t);
// NOLINTEND(bugprone-macro-parentheses)

/* There is no snrm2: Accelerate's returns a double, as f2c would, and the others a float. */
double dnrm2_(size, const double *, size);

ROUTINES(extern, d, double)
ROUTINES(FLOAT_LINKAGE, s, float)

#endif
