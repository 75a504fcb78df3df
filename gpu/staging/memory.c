/* Device memory that outlasts a call: the caller's own, and caches. */
#include "gpu/backend.h"
#include "gpu/runtime/pool.h"
#include "gpu/staging/transfer.h"
#include "gpu/staging/views.h"

gamnum_status gn_gpu_warm_up(int device, const gn_settings *settings, gn_result *result) {
    gn_lease lease;
    gn_lease_open(&lease, device, settings, result);
    gn_blas(&lease);
    gn_cusolver(&lease);
    gn_need_copiers(&lease, settings->threads);
    return gn_lease_close(&lease);
}

int64_t gn_gpu_free_bytes(int device, const gn_settings *settings) {
    gn_result result = {0};
    gn_lease lease;
    gn_lease_open(&lease, device, settings, &result);
    int64_t bytes = gn_pool_room(&lease);
    gn_lease_close(&lease);
    return bytes;
}

gamnum_status gn_gpu_allocate(int device, const gn_settings *settings, int64_t bytes, void **data,
                              gn_result *result) {
    gn_lease lease;
    gn_lease_open(&lease, device, settings, result);
    lease.arena = GN_ARENA_KEPT;
    *data = gn_scratch(&lease, bytes);
    return gn_lease_close(&lease);
}

static void trim(int device) {
    if (gn_pool_has_excess(gn_device_at(device))) {
        gn_result result = {0};
        gn_lease lease;
        gn_lease_open(&lease, device, &(gn_settings){0}, &result);
        gn_pool_free_idle(&lease);
        gn_lease_close(&lease);
    }
}

void gn_gpu_trim(void) {
    for (int device = 0; gn_gpu_is_loaded() && device < gn_gpu_load()->device_count; device++) {
        if (gn_gpu_acquire(1U << device, false) >= 0) {
            trim(device);
            gn_gpu_release(device);
        }
    }
}

static bool free_on(int device, const void *data) {
    gn_gpu_acquire(1U << device, true);
    bool ours = gn_pool_release_kept(&gn_device_at(device)->pool, data);
    trim(device);
    gn_gpu_release(device);
    return ours;
}

bool gn_gpu_free(void *data) {
    const gn_gpu_system *system = gn_gpu_load();
    /* A child must free nothing of CUDA's. */
    if (system->forked) {
        return true;
    }
    int data_device = system->device_count > 0 ? gn_gpu_locate(data) : -1;
    for (int device = 0; device < system->device_count; device++) {
        if ((data_device < 0 || device == data_device) && free_on(device, data)) {
            return true;
        }
    }
    return false;
}

gamnum_status gn_gpu_copy(int device, const gn_settings *settings, gamnum_view from, gamnum_view to,
                          gn_result *result) {
    gn_lease lease;
    gn_lease_open(&lease, device, settings, result);
    gn_follow_callers_stream(&lease);
    gn_synchronize(&lease);
    if (from.memory != to.memory) {
        gn_transfer_view(&lease, from, to);
    } else if (lease.has_kernels && from.type != GAMNUM_OUTCOME) {
        gn_device_copy(&lease, from, to, GN_ALL);
    } else {
        gamnum_view host = gn_packed_like(from, gn_host_scratch(&lease, gn_bytes(from)));
        if (gn_present(host)) {
            gn_transfer_view(&lease, from, host);
            gn_transfer_view(&lease, host, to);
        }
    }
    gn_synchronize(&lease);
    return gn_lease_close(&lease);
}
