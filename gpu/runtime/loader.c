#include "gpu/runtime/loader.h"

#include "base/job.h"
#include "base/system/cuda_names.h"
#include "base/system/libraries.h"
#include "base/text.h"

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
static const symbol solver_symbols[] = {GN_SOLVER_SYMBOLS(SYMBOL){NULL, 0}};
static const symbol blas_symbols[] = {GN_BLAS_SYMBOLS(SYMBOL){NULL, 0}};
static const symbol optional_symbols[] = {GN_OPTIONAL_SOLVER_SYMBOLS(SYMBOL){NULL, 0}};

/* Returns the name of the first symbol that is missing, or NULL. */
static const char *bind_symbols(void *library, const symbol *symbols) {
    for (; symbols->name; symbols++) {
        gn_function address = gn_find_function(library, symbols->name);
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
        return GN_CUDA_DRIVER " is the toolkit's link-time stub, not a driver";
    }
    return message ? message : "unknown error";
}

bool gn_load_driver(char *why, size_t size) {
    if (GN_WHY_NO_CUDA[0]) {
        gn_format(why, size, "%s", GN_WHY_NO_CUDA);
        return false;
    }
    void *driver = gn_open_library(GN_CUDA_DRIVER, why, size);
    if (!driver) {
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
    gn_stay_loaded(); /* the transfer threads outlive calls */
    return code == 0;
}

static bool is_on(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "0") != 0;
}

/* A driver runs the libraries of its own version of CUDA and older ones. */
typedef struct toolkit {
    const char *solver, *blas;
    int least_driver;
} toolkit;

/* *present tells a library that lacks a function from one that did not open. */
static bool bind_toolkit(const toolkit *cuda, bool *present, char *why, size_t size) {
    void *solver = gn_open_library(cuda->solver, why, size);
    /* Either way this is the cuBLAS that cuSOLVER has just loaded, so that the two always match. */
    void *blas = solver && cuda->blas ? gn_open_library(cuda->blas, why, size) : solver;
    *present = solver != NULL;
    if (!blas) {
        return false;
    }
    const char *missing = bind_symbols(solver, solver_symbols);
    missing = missing ? missing : bind_symbols(blas, blas_symbols);
    if (missing) {
        gn_format(why, size, "%s or its cuBLAS lacks %s", cuda->solver, missing);
        return false;
    }
    bind_symbols(solver, optional_symbols);
    return true;
}

int gn_load_math_libraries(int driver_version, bool old_card, char *why, size_t size) {
    gn_cublas_is_overridden = is_on("NVIDIA_TF32_OVERRIDE") ||
                              is_on("CUBLAS_EMULATE_SINGLE_PRECISION") ||
                              is_on("CUBLAS_EMULATE_DOUBLE_PRECISION");
    static const toolkit candidates[] = {{GN_CUDA_13_SOLVER, GN_CUDA_13_BLAS, 13000},
                                         {GN_CUDA_12_SOLVER, GN_CUDA_12_BLAS, 12000}};
    gn_format(why, size, "the driver is for CUDA %d.%d, and 12.0 or later is needed",
              driver_version / 1000, driver_version % 1000 / 10);
    bool tried = false;
    for (int turn = 0; turn < 2; turn++) {
        int index = old_card ? 1 - turn : turn;
        if (driver_version < candidates[index].least_driver) {
            continue;
        }
        bool present = false;
        char trouble[GN_MESSAGE_SIZE];
        if (bind_toolkit(&candidates[index], &present, trouble, sizeof trouble)) {
            why[0] = '\0';
            return candidates[index].least_driver / 1000;
        }
        if (present || !tried) {
            gn_format(why, size, "%s", trouble);
        }
        tried = true;
    }
    return 0;
}
