#include "gpu/runtime/launch.h"

#include "gpu/runtime/modules.h"

#include <string.h>

/* Shared memory beyond this has to be asked for. */
enum { DEFAULT_SHARED_BYTES = 48 << 10 };

static int module_index(const char *module) {
    for (int index = 0; index < GN_MAX_MODULES && gn_module_images[index].name; index++) {
        if (strcmp(module, gn_module_images[index].name) == 0) {
            return index;
        }
    }
    return -1;
}

static int load_module(gn_lease *lease, int index) {
    CUmodule loaded = NULL;
    if (lease->device->module[index]) {
        return 0;
    }
    int code = gn_cuda.cuModuleLoadData(&loaded, gn_module_images[index].image);
    lease->device->module[index] = code == 0 ? loaded : NULL;
    return code;
}

bool gn_kernels_load(gn_lease *lease) {
    int index = module_index("views");
    if (index < 0 || !gn_lease_ok(lease)) {
        return false;
    }
    /* The driver's codes in the 200s say that it cannot use this image. */
    int code = load_module(lease, index);
    return code / 100 != 2 && gn_lease_check(lease, "cuModuleLoadData", code);
}

static gn_function *entry_for(gn_device *device, const char *module, const char *name) {
    unsigned hash = 0;
    for (const char *next = name; *next; next++) {
        hash = hash * 31 + (unsigned char)*next;
    }
    for (;; hash++) {
        gn_function *entry = &device->function[hash % GN_FUNCTION_TABLE_SIZE];
        if (!entry->handle ||
            (strcmp(entry->name, name) == 0 && strcmp(entry->module, module) == 0)) {
            return entry;
        }
    }
}

static void look_up(gn_lease *lease, gn_function *function, const char *module, const char *name) {
    int index = module_index(module);
    CUfunction handle = NULL;
    if (index < 0 || strlen(name) >= sizeof function->name) {
        gn_lease_fail(lease, GAMNUM_DEVICE_FAULT, "this build has no kernel %s/%s", module, name);
    } else if (gn_lease_check(lease, "cuModuleLoadData", load_module(lease, index)) &&
               GN_CUDA(lease, cuModuleGetFunction, &handle, lease->device->module[index], name)) {
        *function = (gn_function){.module = gn_module_images[index].name, .handle = handle};
        gn_format(function->name, sizeof function->name, "%s", name);
    }
}

void gn_launch(gn_lease *lease, const char *module, const char *name, gn_grid grid,
               const void *arguments) {
    if (grid.x > INT32_MAX) {
        gn_lease_fail(lease, GAMNUM_DEVICE_FAULT, "%s needs more blocks than a grid has", name);
    }
    if (!gn_lease_ok(lease) || grid.x == 0) {
        return;
    }
    gn_function *function = entry_for(lease->device, module, name);
    if (!function->handle) {
        look_up(lease, function, module, name);
    }
    /* Static shared memory counts against the default too, so ask early. */
    if (grid.shared_bytes > gn_max(function->shared_bytes, DEFAULT_SHARED_BYTES / 4) &&
        GN_CUDA(lease, cuFuncSetAttribute, function->handle,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)grid.shared_bytes)) {
        function->shared_bytes = grid.shared_bytes;
    }
    void *parameters[] = {(void *)arguments};
    GN_CUDA(lease, cuLaunchKernel, function->handle, (unsigned)grid.x, (unsigned)gn_max(grid.y, 1),
            (unsigned)gn_max(grid.z, 1), (unsigned)grid.threads, 1, 1, (unsigned)grid.shared_bytes,
            lease->stream->handle, parameters, NULL);
}
