/* For the configure scripts, which run it: it is no part of the library. With 64-bit integers, a
 * BLAS would read two of our ints as one, and compute nonsense. */
#ifndef GN_CPU_BLAS_INTEGER_PROBE_H
#define GN_CPU_BLAS_INTEGER_PROBE_H

double ddot_(const int *n, const double *x, const int *x_step, const double *y, const int *y_step);
void ilaver_(int *major, int *minor, int *patch);

enum { GN_BLAS_IS_ILP64 = 64, GN_LAPACK_IS_ILP64 = 65 };

/* Zero if both take 32-bit integers. Each integer has a neighbour that only a wider one reaches. */
static inline int gn_probe_integers(void) {
    _Alignas(8) const int length[2] = {1, -1}; /* negative as one number, for an empty sum */
    _Alignas(8) const int step[2] = {1, 0};
    const double one = 1;
    if (ddot_(length, &one, step, &one, step) != 1) {
        return GN_BLAS_IS_ILP64;
    }
    _Alignas(8) int version[3][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    ilaver_(version[0], version[1], version[2]);
    return version[0][1] == -1 ? 0 : GN_LAPACK_IS_ILP64;
}

#endif
