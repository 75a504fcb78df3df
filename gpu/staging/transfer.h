/* Moves operands across the bus through reused pinned buffers, on several threads. */
#ifndef GN_GPU_STAGING_TRANSFER_H
#define GN_GPU_STAGING_TRANSFER_H

#include "gpu/runtime/lease.h"
#include "gpu/staging/boxes.h"

/* Later work on the current stream sees the data. No queued work may be using the device views. An
 * item that fails its check arrives with zeros in place of the bad box. */
void gn_upload(gn_lease *lease, const gn_transfer *transfers, int count);

/* Follows the work on the current stream, unless the lease is pipelined. With GN_LOWER, the host's
 * upper triangle is left to gn_clear_above. */
void gn_download(gn_lease *lease, const gn_transfer *transfers, int count);

/* Zeros what gn_download leaves unwritten above the diagonal. */
void gn_clear_above(const gn_lease *lease, const gn_transfer *transfers, int count);

/* Copies from each transfer's `device`, which here is a host view too, to its `host`, skipping the
 * items that its `outcomes` show as failed. It cannot fail. */
void gn_commit_on_host(const gn_lease *lease, const gn_transfer *transfers, int count);

/* Uploads or downloads a device view in any layout. */
void gn_transfer_view(gn_lease *lease, gamnum_view from, gamnum_view to);

/* Pins the buffers for that many threads. */
void gn_need_copiers(gn_lease *lease, int count);

#endif
