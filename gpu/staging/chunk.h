/* One chunk of a job on its way through a kernel: placed and started, then finished. */
#ifndef GN_GPU_STAGING_CHUNK_H
#define GN_GPU_STAGING_CHUNK_H

#include "gpu/staging/kernel.h"

typedef struct gn_chunk {
    const gn_gpu_kernel *kernel;
    int arena;                /* also indexes its event and failure flag */
    bool has_successor;       /* another chunk will be queued before this one is finished */
    int64_t first;            /* where it begins in the whole job */
    gn_job source;            /* the caller's operands */
    const gn_job *totals;     /* in the last chunk, the job whose GN_WHOLE outputs get the sums */
    gn_task task;             /* where the kernel works */
    gamnum_outcome *outcomes; /* on the host; NULL while nothing is known to have failed */
    bool suspended;           /* its kernel has yet to resume */
    bool overwrote_input;     /* on the device, so that the chunk cannot be run again */
    bool added_to_sums;       /* so that its rows would count twice if it were */
} gn_chunk;

/* Uploads the inputs and queues the kernel, behind all the work of `running` if there is one. */
void gn_chunk_start(gn_lease *lease, gn_chunk *chunk, gn_chunk *running);

/* Queues whatever a suspended kernel has left. */
void gn_chunk_resume(gn_lease *lease, gn_chunk *chunk);

/* Waits for the kernel and delivers outputs and outcomes. Host inputs stay as they came unless it
 * succeeds. */
void gn_chunk_finish(gn_lease *lease, gn_chunk *chunk);

/* The outcomes on the device, as a view. */
gamnum_view gn_sink_view(const gn_chunk *chunk);

/* The part of a host operand that crosses the bus. */
gn_part gn_part_to_transfer(const gn_chunk *chunk, int role);

/* Device memory for a copy of a host operand, in the layout that kernels expect. */
gamnum_view gn_stage_like(gn_lease *lease, const gn_op *op, int role, gamnum_view host);

#endif
