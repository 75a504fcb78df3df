/* Moves operands across the bus through reused pinned slabs, on several threads. */
#ifndef GN_GPU_STAGING_TRANSFER_H
#define GN_GPU_STAGING_TRANSFER_H

#include "gpu/runtime/lease.h"
#include "gpu/staging/boxes.h"

/* Later work on the current queue sees the data. No queued work may be using the device views. An
 * item that fails its check arrives with zeros in place of the bad piece. */
void gn_upload(gn_lease *lease, const gn_move *moves, int count);

/* Follows the work on the current queue, unless the lease is pipelined. With GN_LOWER, the host's
 * upper triangle is left to gn_clear_above. */
void gn_download(gn_lease *lease, const gn_move *moves, int count);

/* Zeros what gn_download leaves unwritten above the diagonal. */
void gn_clear_above(const gn_lease *lease, const gn_move *moves, int count);

/* Copies from each move's `device`, which here is a host view too, to its `host`, skipping the
 * items that its `outcomes` show as failed. It cannot fail. */
void gn_commit_on_host(const gn_lease *lease, const gn_move *moves, int count);

/* Uploads or downloads a device view in any layout. */
void gn_transfer_view(gn_lease *lease, gamnum_view from, gamnum_view to);

/* Pins the slabs for that many threads. */
void gn_need_carriers(gn_lease *lease, int count);

#endif
