/* One round of a job on the GPUs that are free. */
#ifndef GN_ROUTE_DEVICE_SPLIT_H
#define GN_ROUTE_DEVICE_SPLIT_H

#include "gpu/backend.h"

typedef struct gn_share {
    int64_t first, length; /* along the job's axis */
    int device;
    gamnum_status status;
    gn_result result;
} gn_share;

/* Waits for one of `devices`; a batch takes the other idle ones too, and is split between them.
 * Returns how many shares ran. */
int gn_run_shares(const gn_job *job, unsigned devices, gn_share shares[GN_MAX_DEVICES]);

#endif
