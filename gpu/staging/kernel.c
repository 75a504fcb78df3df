#include "gpu/staging/kernel.h"

#include "gpu/backend.h"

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

void gn_fail_without_kernels(gn_lease *lease) {
    int code = lease->device->rejection;
    gn_lease_fail(lease, GAMNUM_UNSUPPORTED, "this call needs gamnum's own kernels, which %s%s",
                  code ? "the device rejected: " : "were not built for want of nvcc",
                  code ? gn_driver_message(code) : "");
}

gamnum_status gn_gpu_would_take(int device, const gn_job *job, gn_result *result) {
    bool vendor_has_it = false;
    for (const gn_gpu_kernel *const *entry = kernels; *entry; entry++) {
        vendor_has_it |= (*entry)->vendor_only && (*entry)->ops >> job->op->id & 1;
    }
    if (vendor_has_it && !gn_job_uses_device_memory(job)) {
        return GAMNUM_OK;
    }
    gn_lease lease;
    gn_lease_open(&lease, device, &job->settings, result);
    if (!lease.has_kernels) {
        gn_fail_without_kernels(&lease);
    }
    return gn_lease_close(&lease);
}

gamnum_status gn_gpu_kernel_state(int device, const gn_settings *settings, gn_kernel_state *state,
                                  gn_result *result) {
    gn_lease lease;
    gn_lease_open(&lease, device, settings, result);
    int code = lease.device->rejection;
    if (lease.has_kernels) {
        *state = lease.device->compiles_ptx ? GN_KERNELS_FROM_PTX : GN_KERNELS_NATIVE;
    } else {
        *state = code == 0                              ? GN_KERNELS_NOT_BUILT
                 : code == CUDA_ERROR_NO_BINARY_FOR_GPU ? GN_KERNELS_NOT_FOR_CARD
                                                        : GN_KERNELS_NOT_FOR_DRIVER;
    }
    return gn_lease_close(&lease);
}
