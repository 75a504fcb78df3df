/* Copying and checking device views in any layout, on the current stream. Needs our kernels. */
#ifndef GN_GPU_STAGING_VIEWS_H
#define GN_GPU_STAGING_VIEWS_H

#include "gpu/runtime/lease.h"
#include "gpu/staging/views_arguments.h"

/* As gn_copy. */
void gn_device_copy(gn_lease *lease, gamnum_view from, gamnum_view to, gn_part part);

/* The same, but an element that is not finite becomes zero and fails its item. */
void gn_device_copy_checked(gn_lease *lease, gamnum_view from, gamnum_view to, gn_part part,
                            gn_sink sink);

/* As gn_mirror_lower. */
void gn_device_mirror_lower(gn_lease *lease, gamnum_view view);

/* Fails each item that has an element that is not finite, with GN_OVERFLOW_PIVOT. */
void gn_device_check(gn_lease *lease, gamnum_view view, gn_sink sink);

/* Copies the items that have not failed, unless `from` is `to`. The others become NaN, or are
 * left alone if `in_place`. */
void gn_device_commit(gn_lease *lease, gamnum_view from, gamnum_view to, bool in_place,
                      gn_sink sink);

#endif
