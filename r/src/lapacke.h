/* The calls of LAPACKE that cpu/blas/lapack.c makes, on R's LAPACK, which has only the Fortran
 * names. */
#ifndef GNR_LAPACKE_H
#define GNR_LAPACKE_H

#include "cpu/blas/fortran.h"

enum { LAPACK_COL_MAJOR = 102 };

#define LIST(...) __VA_ARGS__

// NOLINTBEGIN(bugprone-macro-parentheses)
/* Fortran takes each argument by address, then info, then a length for each flag. */
#define WRAP(LINKAGE, name, parameters, fortran_types, arguments)                                  \
    LINKAGE void name##_ fortran_types;                                                            \
    static inline int LAPACKE_##name##_work(int layout, LIST parameters) {                         \
        int info = 0;                                                                              \
        (void)layout;                                                                              \
        name##_ arguments;                                                                         \
        return info;                                                                               \
    }

#define WRAPPERS(L, P, T)                                                                          \
    WRAP(L, P##trtri, (char uplo, char diag, int n, T *a, int lda),                                \
         (flag, flag, size, T *, size, int *, size_t, size_t),                                     \
         (&uplo, &diag, &n, a, &lda, &info, 1, 1))                                                 \
    WRAP(                                                                                          \
        L, P##trcon,                                                                               \
        (char norm, char uplo, char diag, int n, const T *a, int lda, T *rcond, T *work,           \
         int *iwork),                                                                              \
        (flag, flag, flag, size, const T *, size, T *, T *, int *, int *, size_t, size_t, size_t), \
        (&norm, &uplo, &diag, &n, a, &lda, rcond, work, iwork, &info, 1, 1, 1))                    \
    WRAP(L, P##potrf, (char uplo, int n, T *a, int lda), (flag, size, T *, size, int *, size_t),   \
         (&uplo, &n, a, &lda, &info, 1))                                                           \
    WRAP(L, P##potrs, (char uplo, int n, int nrhs, const T *a, int lda, T *b, int ldb),            \
         (flag, size, size, const T *, size, T *, size, int *, size_t),                            \
         (&uplo, &n, &nrhs, a, &lda, b, &ldb, &info, 1))                                           \
    WRAP(L, P##potri, (char uplo, int n, T *a, int lda), (flag, size, T *, size, int *, size_t),   \
         (&uplo, &n, a, &lda, &info, 1))                                                           \
    WRAP(L, P##lauum, (char uplo, int n, T *a, int lda), (flag, size, T *, size, int *, size_t),   \
         (&uplo, &n, a, &lda, &info, 1))                                                           \
    WRAP(L, P##pstrf,                                                                              \
         (char uplo, int n, T *a, int lda, int *order, int *rank, T tolerance, T *work),           \
         (flag, size, T *, size, int *, int *, const T *, T *, int *, size_t),                     \
         (&uplo, &n, a, &lda, order, rank, &tolerance, work, &info, 1))                            \
    WRAP(L, P##pocon,                                                                              \
         (char uplo, int n, const T *a, int lda, T norm, T *rcond, T *work, int *iwork),           \
         (flag, size, const T *, size, const T *, T *, T *, int *, int *, size_t),                 \
         (&uplo, &n, a, &lda, &norm, rcond, work, iwork, &info, 1))                                \
    WRAP(L, P##syevd,                                                                              \
         (char job, char uplo, int n, T *a, int lda, T *values, T *work, int lwork, int *iwork,    \
          int liwork),                                                                             \
         (flag, flag, size, T *, size, T *, T *, size, int *, size, int *, size_t, size_t),        \
         (&job, &uplo, &n, a, &lda, values, work, &lwork, iwork, &liwork, &info, 1, 1))            \
    WRAP(L, P##geqrf, (int m, int n, T *a, int lda, T *tau, T *work, int lwork),                   \
         (size, size, T *, size, T *, T *, size, int *),                                           \
         (&m, &n, a, &lda, tau, work, &lwork, &info))                                              \
    WRAP(L, P##geqp3, (int m, int n, T *a, int lda, int *order, T *tau, T *work, int lwork),       \
         (size, size, T *, size, int *, T *, T *, size, int *),                                    \
         (&m, &n, a, &lda, order, tau, work, &lwork, &info))                                       \
    WRAP(L, P##ormqr,                                                                              \
         (char side, char trans, int m, int n, int k, T *a, int lda, const T *tau, T *c, int ldc,  \
          T *work, int lwork),                                                                     \
         (flag, flag, size, size, size, T *, size, const T *, T *, size, T *, size, int *, size_t, \
          size_t),                                                                                 \
         (&side, &trans, &m, &n, &k, a, &lda, tau, c, &ldc, work, &lwork, &info, 1, 1))            \
    WRAP(L, P##orgqr, (int m, int n, int k, T *a, int lda, const T *tau, T *work, int lwork),      \
         (size, size, size, T *, size, const T *, T *, size, int *),                               \
         (&m, &n, &k, a, &lda, tau, work, &lwork, &info))                                          \
    WRAP(L, P##tpqrt,                                                                              \
         (int m, int n, int l, int block, T *a, int lda, T *b, int ldb, T *t, int ldt, T *work),   \
         (size, size, size, size, T *, size, T *, size, T *, size, T *, int *),                    \
         (&m, &n, &l, &block, a, &lda, b, &ldb, t, &ldt, work, &info))
// NOLINTEND(bugprone-macro-parentheses)

WRAPPERS(extern, d, double)
WRAPPERS(FLOAT_LINKAGE, s, float)

#endif
