/* A design's terms in one block of device memory, which a gn_cache keeps between calls. */
#ifndef GN_GPU_STAGING_DEVICE_TERMS_H
#define GN_GPU_STAGING_DEVICE_TERMS_H

#include "base/terms/terms.h"
#include "gpu/runtime/lease.h"

int64_t gn_device_terms_bytes(const gn_terms *terms);

void gn_upload_terms(gn_lease *lease, const gn_terms *terms, void *block);

/* The same terms with their arrays' addresses in the block, in host scratch; NULL once the lease
 * has failed. */
const gn_terms *gn_terms_on_device(gn_lease *lease, const gn_terms *terms, void *block);

#endif
