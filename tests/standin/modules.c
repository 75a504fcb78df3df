/* Modules and launches. A kernel's host version is queued like any other work. */
#include "tests/standin/kernels/kernel.h"

#include <stdio.h>
#include <string.h>

/* CUDA's limits. */
enum { MOST_THREADS = 1024, MOST_GRID_Y = 65535, MOST_ARGUMENT_BYTES = 4096 };
enum { DEFAULT_SHARED_BYTES = 48 << 10 };

struct CUmod_st {
    standin_handle handle;
    const standin_kernel *kernels;
};

struct CUfunc_st {
    standin_handle handle;
    const standin_kernel *kernel;
    int64_t most_shared_bytes;
};

typedef struct launch {
    const standin_kernel *kernel;
    standin_grid grid;
    max_align_t arguments[MOST_ARGUMENT_BYTES / sizeof(max_align_t)];
} launch;

#define MODULE(name) {#name, standin_module_##name},
static const struct {
    const char *name;
    const standin_kernel *kernels;
} modules[] = {STANDIN_MODULES(MODULE)};

_Noreturn static void lacks(const char *name) {
    char what[128];
    (void)snprintf(what, sizeof what, "a host version of %s in tests/standin/kernels", name);
    standin_misuse(what);
}

int cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(module != NULL && image != NULL);
    int error = standin.device[standin_current_device()].module_error;
    if (error || !standin.runs_kernels) {
        return error ? error : CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    for (size_t index = 0; index < sizeof modules / sizeof *modules; index++) {
        if (strcmp(image, modules[index].name) == 0) {
            *module = standin_new_handle("module", sizeof(struct CUmod_st));
            (*module)->kernels = modules[index].kernels;
            return 0;
        }
    }
    lacks(image);
}

int cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER(NEEDS_CONTEXT);
    standin_check_handle(module, "module");
    for (const standin_kernel *kernel = module->kernels; kernel->name; kernel++) {
        if (strcmp(name, kernel->name) == 0) {
            *function = standin_new_handle("function", sizeof(struct CUfunc_st));
            (*function)->kernel = kernel;
            (*function)->most_shared_bytes = DEFAULT_SHARED_BYTES;
            return 0;
        }
    }
    lacks(name);
}

int cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    ENTER(NEEDS_CONTEXT);
    standin_check_handle(function, "function");
    bool compiled = standin.device[standin_current_device()].compiles_ptx;
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = 0; break;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: *value = 90; break;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: *value = compiled ? 110 : 90; break;
    default: standin_misuse("an attribute that the stand-in knows");
    }
    return 0;
}

int cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER(NEEDS_CONTEXT);
    standin_check_handle(function, "function");
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    REQUIRE(value <= STANDIN_SHARED_BYTES);
    function->most_shared_bytes = value;
    return 0;
}

static void run_launch(void *work) {
    const launch *queued = work;
    queued->kernel->run(queued->arguments, queued->grid);
}

int cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CUstream stream, void **parameters, void **extra) {
    ENTER(NEEDS_CONTEXT);
    standin_check_handle(function, "function");
    REQUIRE(grid_x > 0 && grid_y > 0 && grid_y <= MOST_GRID_Y && grid_z == 1);
    REQUIRE(block_x > 0 && block_x <= MOST_THREADS && block_y == 1 && block_z == 1);
    REQUIRE(shared_bytes <= function->most_shared_bytes && extra == NULL);
    size_t bytes = function->kernel->argument_bytes;
    launch work = {.kernel = function->kernel, .grid = {grid_x, grid_y, block_x}};
    REQUIRE(bytes <= sizeof work.arguments);
    memcpy(work.arguments, parameters[0], bytes);
    standin_enqueue(stream, run_launch, NULL, &work, offsetof(launch, arguments) + bytes);
    return 0;
}
