#include "gpu/runtime/loader.h"

#include "base/text.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

gn_cuda_api gn_cuda;
bool gn_cublas_is_overridden;

typedef struct symbol {
    const char *name;
    size_t offset;
} symbol;

#define SYMBOL(name, suffix, parameters) {#name #suffix, offsetof(gn_cuda_api, name)},
static const symbol driver_symbols[] = {GN_DRIVER_SYMBOLS(SYMBOL){NULL, 0}};
static const symbol math_symbols[] = {GN_SOLVER_SYMBOLS(SYMBOL) GN_BLAS_SYMBOLS(SYMBOL){NULL, 0}};
static const symbol optional_symbols[] = {GN_OPTIONAL_SOLVER_SYMBOLS(SYMBOL){NULL, 0}};

/* Returns the name of the first symbol that is missing, or NULL. */
static const char *bind_symbols(void *library, const symbol *symbols) {
    for (; symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (!address) {
            return symbols->name;
        }
        memcpy((char *)&gn_cuda + symbols->offset, &address, sizeof address);
    }
    return NULL;
}

const char *gn_driver_message(int code) {
    /* The toolkit's link-time stub leaves the pointer unset. */
    const char *message = NULL;
    gn_cuda.cuGetErrorString(code, &message);
    if (code == CUDA_ERROR_STUB_LIBRARY) {
        return "libcuda.so.1 is the toolkit's link-time stub, not a driver";
    }
    return message ? message : "unknown error";
}

bool gn_load_driver(char *why, size_t size) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!driver) {
        gn_format(why, size, "%s", dlerror());
        return false;
    }
    const char *missing = bind_symbols(driver, driver_symbols);
    if (missing) {
        gn_format(why, size, "the driver is too old: it lacks %s", missing);
        return false;
    }
    int code = gn_cuda.cuInit(0);
    if (code != 0) {
        gn_format(why, size, "cuInit: %s (%d)", gn_driver_message(code), code);
    }
    return code == 0;
}

static bool is_on(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "0") != 0;
}

int gn_load_math_libraries(int driver_version, bool old_card, char *why, size_t size) {
    gn_cublas_is_overridden = is_on("NVIDIA_TF32_OVERRIDE") ||
                              is_on("CUBLAS_EMULATE_SINGLE_PRECISION") ||
                              is_on("CUBLAS_EMULATE_DOUBLE_PRECISION");
    /* CUDA 13 has cuSOLVER .12, and CUDA 12 has .11. A driver runs its own and older ones. */
    static const struct {
        const char *name;
        int least_driver;
    } candidates[] = {{"libcusolver.so.12", 13000}, {"libcusolver.so.11", 12000}};
    gn_format(why, size, "the driver is for CUDA %d.%d, and 12.0 or later is needed",
              driver_version / 1000, driver_version % 1000 / 10);
    bool tried = false;
    for (int turn = 0; turn < 2; turn++) {
        int index = old_card ? 1 - turn : turn;
        if (driver_version < candidates[index].least_driver) {
            continue;
        }
        /* cuBLAS is looked up through cuSOLVER, so that the two always match. */
        void *solver = dlopen(candidates[index].name, RTLD_NOW | RTLD_LOCAL);
        const char *missing = solver ? bind_symbols(solver, math_symbols) : NULL;
        if (solver && !missing) {
            bind_symbols(solver, optional_symbols);
            why[0] = '\0';
            return candidates[index].least_driver / 1000;
        }
        if (missing) {
            gn_format(why, size, "%s or its cuBLAS lacks %s", candidates[index].name, missing);
        } else if (!tried) {
            gn_format(why, size, "%s", dlerror());
        }
        tried = true;
    }
    return 0;
}
