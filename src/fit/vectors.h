/* Loops over plain vectors, which are often too short to repay a call of the BLAS. */
#ifndef GN_FIT_VECTORS_H
#define GN_FIT_VECTORS_H

#include <stdint.h>

static inline void gn_axpy(int64_t length, double factor, const double *restrict x,
                           double *restrict y) {
    for (int64_t i = 0; i < length; i++) {
        y[i] += factor * x[i];
    }
}

static inline double gn_dot(int64_t length, const double *x, const double *y) {
    double sums[4] = {0};
    int64_t i = 0;
    for (; i + 4 <= length; i += 4) {
        for (int lane = 0; lane < 4; lane++) {
            sums[lane] += x[i + lane] * y[i + lane];
        }
    }
    for (; i < length; i++) {
        sums[0] += x[i] * y[i];
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

#endif
