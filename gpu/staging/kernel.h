/* What the staging loop asks of a GPU kernel. */
#ifndef GN_GPU_STAGING_KERNEL_H
#define GN_GPU_STAGING_KERNEL_H

#include "gpu/runtime/arguments.h"
#include "gpu/runtime/lease.h"

enum { GN_LAPACK_LIKE_MAX_ITEMS = 65535, GN_SELF_CHECKING_MAX_ITEMS = 1 << 30 };

typedef enum gn_kernel_style {
    /* Gets the caller's device operands as they are, in any layout and perhaps in place, and
     * host operands as column-major copies. It keeps the whole contract of gamnum.h and reports
     * every item to the sink. An op by rows has no sink, and adds to GN_WHOLE outputs that start
     * as zeros. */
    GN_SELF_CHECKING,
    /* Works like LAPACK, and the staging loop keeps the contract. Operands are column-major.
     * Inputs are finite copies that it may destroy, with zeros above a GN_TRIANGLE. An output that
     * may overwrite an input is the same view as that input. It reports only breakdowns. */
    GN_LAPACK_LIKE
} gn_kernel_style;

/* One chunk of a job, with every operand on the device. */
typedef struct gn_task {
    gn_job job;
    gn_sink sink;
    bool on_terms; /* the first operand is the block of device_terms.h, and not X itself */
    void *state;   /* what `run` leaves for `resume` */
    /* A LAPACK-like kernel sets these where the vendor's routines cannot report to the sink. */
    int *vendor_info;      /* LAPACK's info for each item */
    gamnum_view diagonals; /* packed n x 1: an item breaks down at one that is not positive */
} gn_task;

typedef struct gn_gpu_kernel {
    const char *name;
    unsigned ops; /* GN_OP_BITs */
    gn_kernel_style style;
    bool vendor_only; /* runs without our modules */
    /* Sees the whole job before staging. NULL: always. */
    bool (*can_run)(const gn_lease *lease, const gn_job *job);
    /* Queues the work, and need not wait for it. */
    void (*run)(gn_lease *lease, gn_task *task);
    /* Optional: queues the rest of the work, where that depends on results. It runs after the
     * next chunk's upload, so it may wait. It takes no scratch, and may be called again after a
     * failure. */
    void (*resume)(gn_lease *lease, gn_task *task);
    /* Optional: the length of a good chunk, where operands come from the host. */
    int64_t (*chunk_length)(const gn_job *job);
} gn_gpu_kernel;

/* The first kernel in order of preference that can run the job, or NULL. */
const gn_gpu_kernel *gn_gpu_choose_kernel(const gn_lease *lease, const gn_job *job);

/* Fails the lease, and says why the device has none of our kernels. */
void gn_fail_without_kernels(gn_lease *lease);

#endif
