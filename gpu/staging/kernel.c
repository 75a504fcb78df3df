#include "gpu/staging/kernel.h"

/* In order of preference. */
#define KERNELS(X)                                                                                 \
    X(chol_ragged)                                                                                 \
    X(chol_reduced)                                                                                \
    X(chol_fragments)                                                                              \
    X(chol_left)                                                                                   \
    X(chol_thread)                                                                                 \
    X(chol_warp)                                                                                   \
    X(chol_block)                                                                                  \
    X(chol_left_on_copies)                                                                         \
    X(chol_panels)                                                                                 \
    X(design)                                                                                      \
    X(scale_hessian)                                                                               \
    X(invert_hessian)                                                                              \
    X(penalty_traces)                                                                              \
    X(gram_root)                                                                                   \
    X(many_fits)                                                                                   \
    X(many_selections)                                                                             \
    X(vendor_cholesky)                                                                             \
    X(square_qr)                                                                                   \
    X(small_qr)                                                                                    \
    X(tall_qr)                                                                                     \
    X(strips_qr)                                                                                   \
    X(blocked_qr)                                                                                  \
    X(vendor_qr)                                                                                   \
    X(small_eigen)                                                                                 \
    X(vendor_syevd)

#define DECLARE(name) extern const gn_gpu_kernel gn_gpu_##name;
#define ADDRESS(name) &gn_gpu_##name,
KERNELS(DECLARE)
static const gn_gpu_kernel *const kernels[] = {KERNELS(ADDRESS) NULL};

const gn_gpu_kernel *gn_gpu_choose_kernel(const gn_lease *lease, const gn_job *job) {
    for (const gn_gpu_kernel *const *entry = kernels; *entry; entry++) {
        const gn_gpu_kernel *kernel = *entry;
        if ((kernel->ops >> job->op->id & 1) && (kernel->vendor_only || lease->has_kernels) &&
            (!kernel->can_run || kernel->can_run(lease, job))) {
            return kernel;
        }
    }
    return NULL;
}
