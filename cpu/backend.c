#include "cpu/backend.h"

/* In order of preference. */
#define KERNELS(X)                                                                                 \
    X(ragged)                                                                                      \
    X(refined_solve)                                                                               \
    X(lane_cholesky)                                                                               \
    X(tile_cholesky)                                                                               \
    X(lapack_cholesky)                                                                             \
    X(compact)                                                                                     \
    X(row_blocks)                                                                                  \
    X(scale_hessian)                                                                               \
    X(invert_hessian)                                                                              \
    X(penalty_traces)                                                                              \
    X(gram_root)                                                                                   \
    X(many_fits)                                                                                   \
    X(many_searches)                                                                               \
    X(lane_eigen)                                                                                  \
    X(lapack_syevd)                                                                                \
    X(lane_qr)                                                                                     \
    X(lapack_qr)

#define DECLARE(name) extern const gn_cpu_kernel gn_cpu_##name;
#define ADDRESS(name) &gn_cpu_##name,
KERNELS(DECLARE)
static const gn_cpu_kernel *const kernels[] = {KERNELS(ADDRESS) NULL};

gamnum_status gn_cpu_run(const gn_job *job, gn_result *result) {
    for (const gn_cpu_kernel *const *entry = kernels; *entry; entry++) {
        const gn_cpu_kernel *kernel = *entry;
        if ((kernel->ops >> job->op->id & 1) && (!kernel->can_run || kernel->can_run(job))) {
            result->kernel = kernel->name;
            return kernel->run(job, result);
        }
    }
    return gn_result_fail(result, GAMNUM_UNSUPPORTED, "no CPU kernel runs %s", job->op->name);
}
