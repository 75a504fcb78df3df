/* Uploading a job's inputs, where X may be a design of terms. */
#ifndef GN_GPU_STAGING_INPUTS_H
#define GN_GPU_STAGING_INPUTS_H

#include "gpu/staging/transfer.h"

/* As gn_upload. Terms among the transfers, where they must come first, are expanded into X on the
 * way, a block of rows at a time. */
void gn_upload_inputs(gn_lease *lease, const gn_job *job, const gn_transfer *transfers, int count);

#endif
