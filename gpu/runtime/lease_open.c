/* Opens and closes leases. The first lease on a device also sets the device up. */
#include "gpu/backend.h"
#include "gpu/runtime/launch.h"
#include "gpu/runtime/pool.h"

static void enter_context(gn_lease *lease) {
    gn_device *device = lease->device;
    const char *retired = gn_gpu_retired(device->index);
    CUcontext context = NULL;
    if (retired) {
        gn_lease_fail(lease, GAMNUM_DEVICE_FAULT, "%s", retired);
    } else if (!device->context) {
        if (GN_CUDA(lease, cuDevicePrimaryCtxRetain, &context, device->handle)) {
            device->context = context;
        } else if (lease->status == GAMNUM_DEVICE_FAULT) {
            gn_device_retire(device, lease->result->message);
        }
    }
    lease->entered = GN_CUDA(lease, cuCtxPushCurrent, device->context);
}

void gn_lease_open(gn_lease *lease, int device, const gn_settings *settings, gn_result *result) {
    gn_device *state = gn_device_at(device);
    *lease = (gn_lease){.device = state,
                        .settings = *settings,
                        .result = result,
                        .multiprocessors = state->multiprocessors,
                        .arena = GN_ARENA_CALL};
    enter_context(lease);
    gn_use_stream(lease, 0);
    if (!state->opened) {
        void *flags = NULL;
        for (int arena = 0; arena < GN_CHUNKS_IN_FLIGHT; arena++) {
            gn_need_event(lease, &state->chunk_done[arena]);
        }
        if (!state->any_failed &&
            GN_CUDA(lease, cuMemHostAlloc, &flags, GN_CHUNKS_IN_FLIGHT * sizeof(int),
                    CU_MEMHOSTALLOC_DEVICEMAP)) {
            state->any_failed = flags;
        }
        state->has_kernels = gn_kernels_load(lease);
        if (state->has_kernels) {
            gn_learn_kernel_versions(lease);
        }
        state->opened = gn_lease_ok(lease);
    }
    lease->max_shared_bytes = state->max_shared_bytes;
    lease->has_kernels = state->has_kernels;
}

gamnum_status gn_lease_close(gn_lease *lease) {
    if (lease->entered) {
        if (!gn_lease_ok(lease)) {
            gn_lease_drain(lease);
        }
        CUcontext popped = NULL;
        gn_cuda.cuCtxPopCurrent(&popped);
    }
    for (int arena = 0; arena <= GN_ARENA_CALL; arena++) {
        gn_pool_release(&lease->device->pool, arena);
    }
    return lease->status;
}
