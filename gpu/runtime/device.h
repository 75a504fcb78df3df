/* What a process keeps for each GPU. Only the call that has acquired it touches any of this. */
#ifndef GN_GPU_RUNTIME_DEVICE_H
#define GN_GPU_RUNTIME_DEVICE_H

#include "base/parallel.h"
#include "gpu/runtime/lease.h"
#include "gpu/runtime/pool.h"

enum {
    GN_CHUNKS_IN_FLIGHT = 2,
    GN_MAX_CARRIERS = 16,
    GN_SLAB_BYTES = 1 << 20,
    GN_MAX_MODULES = 32,
    GN_FUNCTION_SLOTS = 1024
};

/* One transfer thread's stream and pinned slabs: it fills one while the other is on the bus. */
typedef struct gn_carrier {
    CUstream stream;
    CUevent slab_free[2];
    char *slabs;
    int turn;
} gn_carrier;

typedef struct gn_function {
    char name[56];
    const char *module;
    CUfunction handle;
    int64_t shared_bytes; /* the most that it has been allowed */
} gn_function;

struct gn_device {
    int index;
    CUdevice handle;
    int multiprocessors, max_shared_bytes;
    CUcontext context;
    bool opened, has_kernels;
    gn_queue queue[GN_QUEUES];
    /* Kept, since a new thread's first CUDA call is slow. A forked child never touches a device. */
    gn_team *carrier_threads;
    gn_carrier carrier[GN_MAX_CARRIERS];
    CUevent chunk_done[GN_CHUNKS_IN_FLIGHT];
    int *any_failed; /* mapped host memory, a word for each chunk in flight */
    gn_pool pool;
    CUmodule module[GN_MAX_MODULES];
    gn_function function[GN_FUNCTION_SLOTS];
};

gn_device *gn_device_at(int index);

/* Takes the device out of use for the rest of the process. */
void gn_device_retire(gn_device *device, const char *why);

/* Enters the device's context, making what is missing. Always pair it with gn_lease_close, which
 * returns the lease's status. */
void gn_lease_open(gn_lease *lease, int device, const gn_settings *settings, gn_result *result);
gamnum_status gn_lease_close(gn_lease *lease);

/* Waits for all of the device's streams, whatever the lease's status, so that memory can be reused.
 */
void gn_lease_drain(gn_lease *lease);

/* Each makes its handle unless it exists. A lower priority number runs first. */
void gn_need_stream(gn_lease *lease, CUstream *stream, int priority);
void gn_need_event(gn_lease *lease, CUevent *event);

/* Orders queue 0 after the caller's stream, if the settings name one. */
void gn_follow_callers_stream(gn_lease *lease);

#endif
