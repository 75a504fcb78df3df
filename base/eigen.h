/* What the small eigensolvers of the CPU and the GPU share.
 *
 * Both reduce A to tridiagonal form by reflectors, and diagonalize that by implicit QL steps with
 * Wilkinson's shift (Golub and Van Loan, Matrix Computations, section 8.3). QL suits a matrix whose
 * entries grow down the diagonal, so one that shrinks is reversed first. The matrix splits where
 *
 *     e(i)^2 <= u^2 |d(i)| |d(i + 1)| + 1
 *
 * for the unit roundoff u. The 1 is there because A is first scaled by a power of two, until its
 * largest entry has the exponent below. Entries under 1 are then less than u^2 |A|, and are
 * dropped. With the rest, no square overflows and no rotation underflows, up to order 128. */
#ifndef GN_BASE_EIGEN_H
#define GN_BASE_EIGEN_H

#define GN_EIGEN_TOP_EXPONENT(element_size) ((element_size) == 8 ? 480 : 48)

/* An item fails after this many QL steps for each row, as in LAPACK. It needs about two. */
enum { GN_EIGEN_SWEEPS_A_ROW = 30 };

/* The GPU gives larger matrices to cuSOLVER. */
enum { GN_LARGEST_GPU_EIGEN_ORDER = 64 };

typedef struct gn_eigen_parameters {
    int sweeps_a_row;
} gn_eigen_parameters;

#endif
