#ifndef GN_ROUTE_HOST_RUN_H
#define GN_ROUTE_HOST_RUN_H

#include "base/job.h"

/* True if there is nothing to compute, though there may be outputs to zero. */
bool gn_job_is_empty(const gn_job *job);

/* Runs a job on the CPU. Operands on the device `data_device` are copied out and back. */
gamnum_status gn_run_on_host(const gn_job *job, int data_device, gn_result *result);

#endif
