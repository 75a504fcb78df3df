/* Every call into BLAS and LAPACK. Operands are single column-major host matrices of one type,
 * float or double, and a vector is a matrix of one column. Symmetric matrices use the lower
 * triangle. Workspace is allocated here.
 *
 * Each call returns LAPACK's info, or a negative gamnum_status: arguments that LAPACK would reject
 * never reach it, since it would print, exit or jump. */
#ifndef GN_CPU_BLAS_LAPACK_H
#define GN_CPU_BLAS_LAPACK_H

#include "base/view.h"

typedef enum gn_transpose { GN_AS_IS, GN_TRANSPOSE } gn_transpose;
typedef enum gn_side { GN_LEFT, GN_RIGHT } gn_side;
typedef enum gn_triangle { GN_LOWER_TRIANGLE, GN_UPPER_TRIANGLE } gn_triangle;

/* False for float where the libraries have double routines alone, as R's own do. */
bool gn_blas_takes(gamnum_type type);

/* c = alpha op(a) op(b) + beta c */
int gn_gemm(double alpha, gamnum_view a, gn_transpose a_op, gamnum_view b, gn_transpose b_op,
            double beta, gamnum_view c);

/* y = alpha op(a) x + beta y */
int gn_gemv(double alpha, gamnum_view a, gn_transpose a_op, gamnum_view x, double beta,
            gamnum_view y);

/* c = alpha a b + beta c, for symmetric a, which may also be row-major */
int gn_symm(double alpha, gamnum_view a, gamnum_view b, double beta, gamnum_view c);

/* c = alpha op(a) op(a)' + beta c */
int gn_syrk(double alpha, gamnum_view a, gn_transpose a_op, double beta, gamnum_view c);

/* b = op(a)^-1 b on the left, or b op(a)^-1 on the right */
int gn_trsm(gn_side side, gamnum_view a, gn_triangle triangle, gn_transpose a_op, gamnum_view b);

/* b = alpha a b on the left, or alpha b a on the right, for triangular a */
int gn_trmm(gn_side side, double alpha, gamnum_view a, gn_triangle triangle, gamnum_view b);

/* The Euclidean norm, free of overflow; NaN for a bad argument. */
double gn_nrm2(gamnum_view x);

int gn_trtri(gamnum_view a, gn_triangle triangle);

/* OpenBLAS does not stop at a NaN pivot; this does. */
int gn_potrf(gamnum_view a);
int gn_potrs(gamnum_view l, gamnum_view b);
int gn_potri(gamnum_view l);

/* l = l'l, in the lower triangle */
int gn_lauum(gamnum_view l);

/* P'AP = LL', stopping at a pivot <= tolerance. `order` has n entries, counted from 0. */
int gn_pstrf(gamnum_view a, double tolerance, int *order, int *rank);

/* The reciprocal condition number of LL', whose 1-norm is `norm`; and that of a triangle. */
int gn_pocon(gamnum_view l, double norm, double *reciprocal);
int gn_trcon(gamnum_view a, gn_triangle triangle, double *reciprocal);

/* False where LAPACK's 32-bit workspace size would wrap. */
bool gn_syevd_fits(int64_t n, bool vectors);
int gn_syevd(gamnum_view a, gamnum_view values, bool vectors);

int gn_geqrf(gamnum_view a, gamnum_view tau);

/* gn_geqrf with column pivoting. `order` has an entry for each column, counted from 0. */
int gn_geqp3(gamnum_view a, gamnum_view tau, int *order);

/* r becomes the R of [r; more], and `more` is destroyed. Nothing below r's diagonal is touched. */
int gn_tpqrt(gamnum_view r, gamnum_view more);

/* c = op(Q) c, with one reflector for each entry of tau. It writes to qr, and restores it. */
int gn_ormqr(gamnum_view qr, gamnum_view tau, gn_transpose q_op, gamnum_view c);
int gn_orgqr(gamnum_view qr, gamnum_view tau);

typedef struct gn_blas_report {
    const char *config;      /* OpenBLAS's version and build options, or another library's path */
    const char *core;        /* the family of kernels in use, or "unknown" */
    int threads;             /* 0 if unknown */
    const char *better_core; /* if it misread the processor, the OPENBLAS_CORETYPE to set */
} gn_blas_report;

gn_blas_report gn_blas_describe(void);
int gn_blas_threads(void);

/* True if the BLAS is on one thread or can be held to one, and several of ours may call it. */
bool gn_blas_allows_threads(void);

#endif
