/* A device's memory, kept between calls so that a warm call allocates nothing. */
#ifndef GN_GPU_RUNTIME_POOL_H
#define GN_GPU_RUNTIME_POOL_H

#include "gpu/runtime/lease.h"

/* What more the pool could hand out, within the card and the memory limit. */
int64_t gn_pool_room(gn_lease *lease);

/* No work that uses the arena's memory may still be queued. */
void gn_pool_release(gn_pool *pool, int arena);

/* Releases one block of GN_ARENA_KEPT. False if there is none at that address. */
bool gn_pool_release_kept(gn_pool *pool, const void *data);

/* Whether the idle blocks add up to so much of the card that others may miss it. */
bool gn_pool_has_excess(const gn_device *device);

/* Gives the idle blocks back to the driver. */
void gn_pool_free_idle(gn_lease *lease);

#endif
