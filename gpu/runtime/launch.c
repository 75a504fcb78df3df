#include "gpu/runtime/launch.h"

#include "gpu/runtime/modules.h"

#include <inttypes.h>
#include <string.h>

/* Shared memory beyond this has to be asked for. */
enum { DEFAULT_SHARED_BYTES = 48 << 10 };

/* Code for Turing has no kernels that need more, whichever card compiles it. */
enum { TURING_SHARED_BYTES = 64 << 10 };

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
    lease->device->rejection = code / 100 == 2 && !gn_poisons_context(code) ? code : 0;
    return lease->device->rejection == 0 && gn_lease_check(lease, "cuModuleLoadData", code);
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
    int bytes = 0;
    if (index < 0 || strlen(name) >= sizeof function->name) {
        gn_lease_fail(lease, GAMNUM_DEVICE_FAULT, "this build has no kernel %s/%s", module, name);
    } else if (gn_lease_check(lease, "cuModuleLoadData", load_module(lease, index)) &&
               GN_CUDA(lease, cuModuleGetFunction, &handle, lease->device->module[index], name) &&
               GN_CUDA(lease, cuFuncGetAttribute, &bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                       handle)) {
        *function = (gn_function){
            .module = gn_module_images[index].name, .handle = handle, .static_bytes = bytes};
        gn_format(function->name, sizeof function->name, "%s", name);
    }
}

static gn_function *function_for(gn_lease *lease, const char *module, const char *name) {
    gn_function *function = entry_for(lease->device, module, name);
    if (!function->handle) {
        look_up(lease, function, module, name);
    }
    return function;
}

/* Each architecture's native code comes from PTX of its own, so the two differ only if the driver
 * compiled it. */
void gn_learn_kernel_versions(gn_lease *lease) {
    gn_device *device = lease->device;
    gn_function *function = function_for(lease, "views", "walk_view_f64");
    int ptx = 0;
    int binary = 0;
    if (GN_CUDA(lease, cuFuncGetAttribute, &ptx, CU_FUNC_ATTRIBUTE_PTX_VERSION, function->handle) &&
        GN_CUDA(lease, cuFuncGetAttribute, &binary, CU_FUNC_ATTRIBUTE_BINARY_VERSION,
                function->handle)) {
        device->compiles_ptx = ptx != binary;
        if (ptx < 80) {
            device->max_shared_bytes = (int)gn_min(device->max_shared_bytes, TURING_SHARED_BYTES);
        }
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
    gn_function *function = function_for(lease, module, name);
    int64_t bytes = function->static_bytes + grid.shared_bytes;
    if (bytes > lease->max_shared_bytes) {
        gn_lease_fail(lease, GAMNUM_UNSUPPORTED,
                      "%s needs %" PRId64 " bytes of shared memory, and the card has %d", name,
                      bytes, lease->max_shared_bytes);
    }
    if (bytes > DEFAULT_SHARED_BYTES && grid.shared_bytes > function->shared_bytes &&
        GN_CUDA(lease, cuFuncSetAttribute, function->handle,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)grid.shared_bytes)) {
        function->shared_bytes = grid.shared_bytes;
    }
    void *parameters[] = {(void *)arguments};
    GN_CUDA(lease, cuLaunchKernel, function->handle, (unsigned)grid.x, (unsigned)gn_max(grid.y, 1),
            (unsigned)gn_max(grid.z, 1), (unsigned)grid.threads, 1, 1, (unsigned)grid.shared_bytes,
            lease->stream->handle, parameters, NULL);
}
