/* Which BLAS this process uses. It is asked at run time, since a host such as R brings its own. */
#ifndef GN_CPU_BLAS_IDENTITY_H
#define GN_CPU_BLAS_IDENTITY_H

#include "base/system/files.h"

#include <stdint.h>

typedef enum gn_blas_kind {
    GN_BLAS_UNKNOWN,
    GN_BLAS_REFERENCE,
    GN_BLAS_OPENBLAS,
    GN_BLAS_MKL,
    GN_BLAS_BLIS,
    GN_BLAS_ACCELERATE
} gn_blas_kind;

/* What openblas_get_parallel says of a build. */
enum { GN_OPENBLAS_SERIAL, GN_OPENBLAS_PTHREADS, GN_OPENBLAS_OPENMP };

/* X(name, result, parameters) for each function that some BLAS, or its OpenMP, adds. */
#define GN_BLAS_EXTRAS(X)                                                                          \
    X(openblas_get_config, const char *, (void))                                                   \
    X(openblas_get_corename, const char *, (void))                                                 \
    X(openblas_get_parallel, int, (void))                                                          \
    X(openblas_get_num_threads, int, (void))                                                       \
    X(openblas_set_num_threads, void, (int))                                                       \
    X(omp_get_max_threads, int, (void))                                                            \
    X(omp_set_num_threads, void, (int))                                                            \
    X(MKL_Get_Max_Threads, int, (void))                                                            \
    X(MKL_Set_Num_Threads_Local, int, (int))                                                       \
    X(bli_thread_get_num_threads, int64_t, (void))                                                 \
    X(bli_thread_set_num_threads, void, (int64_t))                                                 \
    X(BLASGetThreading, unsigned, (void))                                                          \
    X(BLASSetThreading, int, (unsigned))

typedef struct gn_blas_identity {
    gn_blas_kind kind;
    const char *name;
    char path[GN_PATH_SIZE];
    /* Each is NULL where the library lacks it. */
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GN_EXTRA(name, result, parameters) result(*name) parameters;
    GN_BLAS_EXTRAS(GN_EXTRA)
#undef GN_EXTRA
} gn_blas_identity;

const gn_blas_identity *gn_host_blas(void);

#endif
