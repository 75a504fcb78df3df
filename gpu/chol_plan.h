/* Which kernel of the Cholesky family takes a job. */
#ifndef GN_GPU_CHOL_PLAN_H
#define GN_GPU_CHOL_PLAN_H

#include "gpu/lane.h"

enum { GN_CHOL_ON_CHIP_MAX_N = 224 };

typedef enum gn_chol_method {
    GN_CHOL_BY_THREAD,
    GN_CHOL_BY_WARP,
    GN_CHOL_BY_BLOCK,
    GN_CHOL_BY_PANELS,
    GN_CHOL_BY_VENDOR
} gn_chol_method;

gn_chol_method gn_chol_method_for(const gn_lane *lane, const gn_job *job);

/* The columns of a panel. */
int64_t gn_chol_panel_width(const gn_lane *lane, int64_t n, int64_t count);

/* Shared memory for a gn_trapezoid, and for `strips` tile rows of workspace after it. */
int64_t gn_chol_tile_bytes(int64_t rows, int64_t cols, int64_t strips);

#endif
