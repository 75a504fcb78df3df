/* What the CPU's Cholesky kernels share. */
#ifndef GN_CPU_DETERMINANT_H
#define GN_CPU_DETERMINANT_H

#include "base/job.h"

#include <math.h>

/* The role of the n x n output, which may be absent. */
static inline int gn_cholesky_square_output(const gn_job *job) {
    return job->op->id == GN_OP_CHOL_INVERSE ? GN_CHOL_INVERSE : GN_CHOL_L;
}

/* log |LL'| from L's diagonal, with a logarithm only when the product nears the end of the range.
 * Start from {1, 0}. */
typedef struct gn_determinant {
    double product, logarithm;
} gn_determinant;

/* The square root of a double lies between 1e-162 and 1e155. */
static inline void gn_take_diagonal(gn_determinant *running, double diagonal) {
    running->product *= diagonal;
    if (running->product > 1e100 || running->product < 1e-100) {
        running->logarithm += log(running->product);
        running->product = 1;
    }
}

static inline double gn_log_determinant(gn_determinant total) {
    return 2 * (total.logarithm + log(total.product));
}

#endif
