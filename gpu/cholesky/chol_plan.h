/* Which kernel of the Cholesky ops takes a job. */
#ifndef GN_GPU_CHOLESKY_CHOL_PLAN_H
#define GN_GPU_CHOLESKY_CHOL_PLAN_H

#include "gpu/runtime/lease.h"

/* Shallower updates stay in full precision, which is quicker for them. */
enum { GN_CHOL_REDUCED_DEPTH = 256 };

typedef enum gn_chol_method {
    GN_CHOL_BY_THREAD,
    GN_CHOL_BY_WARP,
    GN_CHOL_BY_BLOCK,
    GN_CHOL_BY_PANELS
} gn_chol_method;

gn_chol_method gn_chol_method_for(const gn_lease *lease, const gn_job *job);

bool gn_has_slow_doubles(const gn_lease *lease);

/* Numbers of columns, each a power of two that is no less than the first. */
typedef struct gn_chol_blocking {
    int64_t width;        /* of a panel */
    int64_t cublas_depth; /* an update by this many, or more, goes to cuBLAS */
    int64_t gemm_width;   /* of C in one cuBLAS call */
} gn_chol_blocking;

gn_chol_blocking gn_chol_blocking_for(const gn_lease *lease, gamnum_view a, gn_precision precision);

/* Shared memory for a gn_trapezoid, and for `strips` tile rows of workspace after it. */
int64_t gn_chol_tile_bytes(int64_t rows, int64_t cols, int64_t strips);

#endif
