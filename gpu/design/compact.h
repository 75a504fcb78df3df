#ifndef GN_GPU_DESIGN_COMPACT_H
#define GN_GPU_DESIGN_COMPACT_H

#include "gpu/runtime/lease.h"

/* Runs a chunk of one of GN_COMPACT_OPS, whose first operand is the block of device_terms.h. */
void gn_run_on_terms(gn_lease *lease, const gn_job *job);

#endif
