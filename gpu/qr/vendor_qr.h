/* cuSOLVER's QR, for the panels that are too tall for our kernels, and what the two share. */
#ifndef GN_GPU_QR_VENDOR_QR_H
#define GN_GPU_QR_VENDOR_QR_H

#include "gpu/runtime/lease.h"

typedef struct gn_vendor_qr_memory {
    void *device, *host;
    size_t device_bytes, host_bytes;
    int *info; /* never read: the return code says as much */
} gn_vendor_qr_memory;

/* Scratch memory that starts zeroed, and grows as needed. */
typedef struct gn_vendor_qr_workspace {
    gn_vendor_qr_memory stream[GN_STREAMS];
} gn_vendor_qr_workspace;

/* LAPACK's geqrf on each column-major item, spread over the streams. */
void gn_vendor_geqrf(gn_lease *lease, gn_vendor_qr_workspace *workspace, gamnum_view a,
                     gamnum_view tau);

/* cuBLAS and cuSOLVER count rows and columns in 32 bits. */
static inline bool gn_qr_fits_vendor(const gn_lease *lease, const gn_job *job) {
    (void)lease;
    return gn_max(job->m, job->n + job->k) <= INT32_MAX;
}

/* The job's tau, or scratch memory where the op has none. */
static inline gamnum_view gn_qr_tau(gn_lease *lease, const gn_job *job) {
    return gn_present(job->operand[GN_QR_TAU])
               ? job->operand[GN_QR_TAU]
               : gn_scratch_batch(lease, job->type, gn_min(job->m, job->n), 1, job->count);
}

#endif
