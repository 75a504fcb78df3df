/* Device memory that outlasts a call: the caller's own, and caches. */
#include "gpu/backend.h"
#include "gpu/device.h"
#include "gpu/device_views.h"
#include "gpu/transfer.h"

gamnum_status gn_gpu_warm_up(int device, const gn_settings *settings, gn_result *result) {
    gn_lane lane;
    gn_lane_open(&lane, device, settings, result);
    gn_blas(&lane);
    gn_solver(&lane);
    gn_need_carriers(&lane, settings->threads);
    return gn_lane_close(&lane);
}

int64_t gn_gpu_free_bytes(int device, const gn_settings *settings) {
    gn_result result = {0};
    gn_lane lane;
    gn_lane_open(&lane, device, settings, &result);
    int64_t bytes = gn_pool_room(&lane);
    gn_lane_close(&lane);
    return bytes;
}

gamnum_status gn_gpu_allocate(int device, const gn_settings *settings, int64_t bytes, void **data,
                              gn_result *result) {
    gn_lane lane;
    gn_lane_open(&lane, device, settings, result);
    lane.arena = GN_ARENA_KEPT;
    *data = gn_scratch(&lane, bytes);
    return gn_lane_close(&lane);
}

static void trim(int device) {
    if (gn_pool_is_swollen(gn_device_at(device))) {
        gn_result result = {0};
        gn_lane lane;
        gn_lane_open(&lane, device, &(gn_settings){0}, &result);
        gn_pool_free_idle(&lane);
        gn_lane_close(&lane);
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
    int home = system->device_count > 0 ? gn_gpu_locate(data) : -1;
    for (int device = 0; device < system->device_count; device++) {
        if ((home < 0 || device == home) && free_on(device, data)) {
            return true;
        }
    }
    return false;
}

gamnum_status gn_gpu_copy(int device, const gn_settings *settings, gamnum_view from, gamnum_view to,
                          gn_result *result) {
    gn_lane lane;
    gn_lane_open(&lane, device, settings, result);
    gn_follow_callers_stream(&lane);
    gn_synchronize(&lane);
    if (from.memory != to.memory) {
        gn_transfer_view(&lane, from, to);
    } else if (lane.has_kernels && from.type != GAMNUM_OUTCOME) {
        gn_device_copy(&lane, from, to, GN_ALL);
    } else {
        gamnum_view host = gn_packed_like(from, gn_host_scratch(&lane, gn_bytes(from)));
        if (gn_present(host)) {
            gn_transfer_view(&lane, from, host);
            gn_transfer_view(&lane, host, to);
        }
    }
    gn_synchronize(&lane);
    return gn_lane_close(&lane);
}
