/* The stand-in cannot run kernels, and answers like a GPU that the build has no code for. */
#include "tests/standin/internal.h"

enum { NO_BINARY_FOR_GPU = 209 };

int cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(module != NULL && image != NULL);
    return NO_BINARY_FOR_GPU;
}

/* No module loads, so these have no valid call, whatever their arguments. */
// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter)
#pragma GCC diagnostic ignored "-Wunused-parameter"

int cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER(NEEDS_CONTEXT);
    standin_misuse("a loaded module");
}

int cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER(NEEDS_CONTEXT);
    standin_misuse("a function of a loaded module");
}

int cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   CUstream stream, void **parameters, void **extra) {
    ENTER(NEEDS_CONTEXT);
    standin_misuse("a function of a loaded module");
}
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)
