/* Which devices a context may use, where device operands live, and what it means when a device is
 * gone. */
#ifndef GN_ROUTE_DEVICES_H
#define GN_ROUTE_DEVICES_H

#include "src/context/context.h"

/* The devices that the context may use, loading CUDA. If there is none, writes why. */
unsigned gn_usable_devices(const gamnum_context *context, char *why_not, size_t size);

/* If the view is on a device, sets *data_device to it. On entry that is -1 or the device of the
 * call's other operands. Refuses what is not device memory, which would otherwise kill the
 * device. */
gamnum_status gn_find_data_device(gamnum_context *context, const char *name, gamnum_view view,
                                  int *data_device);

/* Sets the context's message from a result. The status becomes GAMNUM_DATA_LOST if `data_device`
 * died. */
gamnum_status gn_device_failure(gamnum_context *context, const char *call, int data_device,
                                gamnum_status status, const gn_result *result);

/* A packed device matrix of doubles beside a cache's copy, for results that later jobs read there.
 * Absent if the cache has no copy or memory is short. Free it with gamnum_device_free. */
gamnum_view gn_matrix_beside(gamnum_context *context, const gn_cache *cache, int64_t rows,
                             int64_t cols);

/* Forgets the device's copy: when the host's data changes, and at the end. */
void gn_cache_drop(gn_cache *cache);

#endif
