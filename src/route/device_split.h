/* Runs a job on the GPUs that are free, each taking one slice of it. */
#ifndef GN_ROUTE_DEVICE_SPLIT_H
#define GN_ROUTE_DEVICE_SPLIT_H

#include "gpu/backend.h"

typedef struct gn_device_run {
    int64_t first, length; /* along the job's axis */
    int device;
    gamnum_status status;
    gn_result result;
} gn_device_run;

/* Waits for one of `devices`; a batch takes the other idle ones too, and is split between them.
 * Returns how many of `runs` it filled. */
int gn_run_on_devices(const gn_job *job, unsigned devices, gn_device_run runs[GN_MAX_DEVICES]);

#endif
