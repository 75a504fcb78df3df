#include "src/route/devices.h"

#include "base/elements.h"
#include "gpu/backend.h"

unsigned gn_usable_devices(const gamnum_context *context, char *why_not, size_t size) {
    const gn_gpu_system *system = gn_gpu_load();
    unsigned usable = 0;
    const char *retired = NULL;
    for (int device = 0; device < system->device_count; device++) {
        if (context->allowed_gpus >> device & 1) {
            const char *why = gn_gpu_retired(device);
            retired = why ? why : retired;
            usable |= why ? 0 : 1U << device;
        }
    }
    if (!usable) {
        gn_format(why_not, size, "%s",
                  system->device_count == 0 ? system->why_not
                  : retired                 ? retired
                                            : "the gpus option allows none of the devices");
    }
    return usable;
}

gamnum_status gn_find_data_device(gamnum_context *context, const char *name, gamnum_view view,
                                  int *data_device) {
    if (!gn_on_device(view)) {
        return GAMNUM_OK;
    }
    const gn_gpu_system *system = gn_gpu_load();
    if (system->device_count == 0) {
        return gn_fail(context, system->forked ? GAMNUM_DATA_LOST : GAMNUM_NO_GPU,
                       "%s is on a device, but %s", name, system->why_not);
    }
    int device = gn_gpu_locate(view.data);
    for (int other = 0; device < 0 && other < system->device_count; other++) {
        /* A dead context no longer says what was its own. */
        if (gn_gpu_retired(other)) {
            return gn_fail(context, GAMNUM_DATA_LOST, "%s is lost: %s", name,
                           gn_gpu_retired(other));
        }
    }
    if (device < 0 ||
        gn_gpu_locate(gn_at(view, view.rows - 1, view.cols - 1, view.count - 1)) != device) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name, 0, "%s %s device memory", name,
                          device < 0 ? "is not in" : "reaches beyond its");
    }
    if (gn_gpu_retired(device)) {
        return gn_fail(context, GAMNUM_DATA_LOST, "%s is lost: %s", name, gn_gpu_retired(device));
    }
    if (*data_device >= 0 && *data_device != device) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name, 0,
                          "%s is on device %d, and another operand on device %d", name, device,
                          *data_device);
    }
    *data_device = device;
    return GAMNUM_OK;
}

gamnum_status gn_device_failure(gamnum_context *context, const char *call, int data_device,
                                gamnum_status status, const gn_result *result) {
    const char *retired = data_device >= 0 ? gn_gpu_retired(data_device) : NULL;
    if (retired || status == GAMNUM_DATA_LOST) {
        return gn_fail(context, GAMNUM_DATA_LOST, "%s: the operands on the device are lost: %s",
                       call, retired ? retired : result->message);
    }
    return gn_fail(context, status, "%s: %s", call, result->message);
}

static gamnum_status need_devices(gamnum_context *context, unsigned *devices) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    char why_not[GN_MESSAGE_SIZE];
    *devices = gn_usable_devices(context, why_not, sizeof why_not);
    return *devices ? GAMNUM_OK : gn_fail(context, GAMNUM_NO_GPU, "no usable GPU: %s", why_not);
}

gamnum_status gamnum_warm_up(gamnum_context *context) {
    unsigned devices = 0;
    gamnum_status status = need_devices(context, &devices);
    for (; status == GAMNUM_OK && devices; devices &= devices - 1) {
        gn_result result = {0};
        int device = gn_gpu_acquire(devices & -devices, true);
        status = gn_gpu_warm_up(device, &context->settings, &result);
        gn_gpu_release(device);
        if (status != GAMNUM_OK) {
            gn_device_failure(context, "warm_up", -1, status, &result);
        }
    }
    return status;
}

static gamnum_status allocate(gamnum_context *context, int device, int64_t bytes, void **data) {
    gn_result result = {0};
    gn_gpu_acquire(1U << device, true);
    gamnum_status status = gn_gpu_allocate(device, &context->settings, bytes, data, &result);
    gn_gpu_release(device);
    return status == GAMNUM_OK ? status
                               : gn_device_failure(context, "device_alloc", -1, status, &result);
}

gamnum_status gamnum_device_alloc(gamnum_context *context, size_t bytes, void **data) {
    if (context && !data) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "device_alloc: data is NULL");
    }
    if (data) {
        *data = NULL;
    }
    unsigned devices = 0;
    gamnum_status status = need_devices(context, &devices);
    int64_t wanted = bytes > INT64_MAX / 2 ? INT64_MAX / 2 : (int64_t)bytes;
    return status == GAMNUM_OK ? allocate(context, __builtin_ctz(devices), wanted, data) : status;
}

gamnum_view gn_matrix_beside(gamnum_context *context, const gn_cache *cache, int64_t rows,
                             int64_t cols) {
    gamnum_view matrix = gamnum_on_device(gamnum_matrix(NULL, rows, cols));
    bool in_reach = gn_present(cache->copy) && cache->device < gn_gpu_load()->device_count;
    return in_reach && allocate(context, cache->device, gn_bytes(matrix), &matrix.data) == GAMNUM_OK
               ? matrix
               : gamnum_none();
}

void gn_cache_drop(gn_cache *cache) {
    if (gn_present(cache->copy)) {
        gn_gpu_free(cache->copy.data);
    }
    *cache = (gn_cache){.expected_uses = cache->expected_uses};
}

gamnum_status gamnum_device_free(gamnum_context *context, void *data) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    if (!data || (gn_gpu_is_loaded() && gn_gpu_free(data))) {
        return GAMNUM_OK;
    }
    return gn_fail(context, GAMNUM_INVALID_ARGUMENT,
                   "device_free: this is not memory from gamnum_device_alloc");
}

static gamnum_status check_copy(gamnum_context *context, gamnum_view from, gamnum_view to) {
    const char *defect = gn_view_defect(from, false);
    if (defect) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "from", 0, "copy: from %s", defect);
    }
    defect = gn_view_defect(to, true);
    if (!defect && (from.type != to.type || from.rows != to.rows || from.cols != to.cols ||
                    from.count != to.count)) {
        defect = "differs in shape or type";
    }
    if (!defect && gn_elements(to) > 0 && gn_overlap(from, to)) {
        defect = "overlaps from";
    }
    return defect ? gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "to", 0, "copy: to %s", defect)
                  : GAMNUM_OK;
}

gamnum_status gamnum_copy(gamnum_context *context, gamnum_view from, gamnum_view to) {
    gamnum_status status = context ? check_copy(context, from, to) : GAMNUM_INVALID_ARGUMENT;
    if (status != GAMNUM_OK || gn_elements(from) == 0) {
        return status;
    }
    int data_device = -1;
    status = gn_find_data_device(context, "from", from, &data_device);
    status = status == GAMNUM_OK ? gn_find_data_device(context, "to", to, &data_device) : status;
    if (status != GAMNUM_OK) {
        return status;
    }
    if (data_device < 0) {
        gn_copy(from, to, GN_ALL);
        return GAMNUM_OK;
    }
    gn_result result = {0};
    gn_gpu_acquire(1U << data_device, true);
    status = gn_gpu_copy(data_device, &context->settings, gn_normalized(from), gn_normalized(to),
                         &result);
    gn_gpu_release(data_device);
    return status == GAMNUM_OK ? status
                               : gn_device_failure(context, "copy", data_device, status, &result);
}
