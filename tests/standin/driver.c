/* Devices, contexts, faults and counters. */
#include "tests/standin/internal.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CONTEXT_DEPTH = 8, DRIVER_VERSION = 13000 };
enum { SOLVER_EXECUTION_FAILED = 6, BLAS_EXECUTION_FAILED = 13 };

struct CUctx_st {
    int device;
    int fatal_code;
    standin_counters counters;
};

standin_settings standin = {.device_count = 1, .device = {{INT64_C(8) << 30, 132, 2}}};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t initialised_by;
static struct CUctx_st contexts[STANDIN_MAX_DEVICES];
static standin_handle *handles;
static int64_t total_calls;
static struct {
    const char *name;
    int64_t countdown;
    int code;
} fault;

static _Thread_local const char *running_function;
static _Thread_local CUcontext context_stack[MAX_CONTEXT_DEPTH];
static _Thread_local int context_depth;

void standin_misuse(const char *what) {
    (void)fprintf(stderr, "stand-in CUDA: %s requires %s\n", running_function, what);
    abort();
}

void *standin_allocate(size_t bytes) {
    void *memory = calloc(1, bytes + 1);
    REQUIRE(memory != NULL);
    return memory;
}

int standin_current_device(void) {
    return context_depth > 0 ? context_stack[context_depth - 1]->device : -1;
}

standin_counters *standin_current_counters(void) {
    REQUIRE(context_depth > 0);
    return &context_stack[context_depth - 1]->counters;
}

const int standin_sticky_codes[] = {214, 220, 226, 700, 702, 709, 710, 714,
                                    715, 716, 717, 718, 719, 721, 810, 911};

static bool is_sticky(int code) {
    int index = 0;
    while (index < STANDIN_STICKY_CODES && standin_sticky_codes[index] != code) {
        index++;
    }
    return index < STANDIN_STICKY_CODES;
}

static void kill_device(int device, int code) {
    contexts[device].fatal_code = code;
    standin_abandon_device(device);
    contexts[device].counters.queued_work = 0;
}

static int planned_fault(const char *function) {
    bool is_exempt = fault.code == STANDIN_OUT_OF_MEMORY && strstr(function, "Synchronize");
    if (fault.countdown == 0 || is_exempt || !strstr(function, fault.name)) {
        return 0;
    }
    return --fault.countdown == 0 ? fault.code : 0;
}

static int in_library_terms(const char *function, int code) {
    bool is_blas = strstr(function, "cublas") != NULL;
    if (code == 0 || (!is_blas && !strstr(function, "cusolver"))) {
        return code;
    }
    switch (code) {
    case STANDIN_INVALID_VALUE:
        return is_blas ? CUBLAS_STATUS_INVALID_VALUE : CUSOLVER_STATUS_INVALID_VALUE;
    case STANDIN_OUT_OF_MEMORY:
        return is_blas ? CUBLAS_STATUS_ALLOC_FAILED : CUSOLVER_STATUS_ALLOC_FAILED;
    case STANDIN_NOT_SUPPORTED:
        return is_blas ? CUBLAS_STATUS_NOT_SUPPORTED : CUSOLVER_STATUS_NOT_SUPPORTED;
    default: return is_blas ? BLAS_EXECUTION_FAILED : SOLVER_EXECUTION_FAILED;
    }
}

int standin_enter(const char *function, standin_needs needs) {
    running_function = function;
    bool in_forked_child = initialised_by != 0 && initialised_by != getpid();
    REQUIRE(!in_forked_child);
    int device = standin_current_device();
    if (standin.before_call) {
        standin.before_call(function, device);
    }
    pthread_mutex_lock(&lock);
    total_calls++;
    if (standin.is_stub) {
        return STANDIN_STUB_LIBRARY;
    }
    REQUIRE(needs == NEEDS_NOTHING || initialised_by != 0);
    REQUIRE(needs != NEEDS_CONTEXT || device >= 0);
    int code = planned_fault(function);
    if (device >= 0) {
        contexts[device].counters.calls++;
        if (is_sticky(code)) {
            kill_device(device, code);
        }
        if (needs == NEEDS_CONTEXT && contexts[device].fatal_code != 0) {
            code = contexts[device].fatal_code;
        }
    }
    return in_library_terms(function, code);
}

void standin_leave(const int *code) {
    (void)code;
    pthread_mutex_unlock(&lock);
}

void *standin_new_handle(const char *kind, size_t bytes) {
    standin_handle *handle = standin_allocate(bytes);
    *handle = (standin_handle){handles, kind, standin_current_device()};
    handles = handle;
    standin_current_counters()->handles++;
    return handle;
}

void *standin_check_handle(void *handle, const char *kind) {
    const standin_handle *known = handles;
    while (known && known != handle) {
        known = known->next;
    }
    REQUIRE(known && strcmp(known->kind, kind) == 0);
    REQUIRE(known->device == standin_current_device());
    return handle;
}

void standin_fail_call(const char *name, int64_t nth, int code) {
    pthread_mutex_lock(&lock);
    fault.name = name;
    fault.countdown = nth;
    fault.code = code;
    pthread_mutex_unlock(&lock);
}

bool standin_fault_is_pending(void) {
    pthread_mutex_lock(&lock);
    bool is_pending = fault.countdown > 0;
    pthread_mutex_unlock(&lock);
    return is_pending;
}

void standin_kill(int device) {
    pthread_mutex_lock(&lock);
    kill_device(device, STANDIN_ILLEGAL_ADDRESS);
    pthread_mutex_unlock(&lock);
}

standin_counters standin_count(int device) {
    pthread_mutex_lock(&lock);
    standin_counters counters = contexts[device].counters;
    pthread_mutex_unlock(&lock);
    return counters;
}

int64_t standin_total_calls(void) {
    pthread_mutex_lock(&lock);
    int64_t calls = total_calls;
    pthread_mutex_unlock(&lock);
    return calls;
}

void standin_reset(void) {
    pthread_mutex_lock(&lock);
    total_calls = fault.countdown = 0;
    for (int device = 0; device < STANDIN_MAX_DEVICES; device++) {
        standin_counters *counters = &contexts[device].counters;
        counters->calls = counters->allocations = counters->factored_items = 0;
        counters->bytes_to_device = counters->bytes_from_device = 0;
        counters->peak_device_bytes = counters->device_bytes;
    }
    pthread_mutex_unlock(&lock);
}

int cuInit(unsigned flags) {
    ENTER(NEEDS_NOTHING);
    REQUIRE(flags == 0);
    if (standin.device_count == 0) {
        return CUDA_ERROR_NO_DEVICE;
    }
    initialised_by = getpid();
    return 0;
}

int cuDriverGetVersion(int *version) {
    ENTER(NEEDS_NOTHING);
    *version = DRIVER_VERSION;
    return 0;
}

static const char *error_text(int code) {
    switch (code) {
    case CUDA_ERROR_INVALID_VALUE: return "invalid argument";
    case CUDA_ERROR_OUT_OF_MEMORY: return "out of memory";
    case CUDA_ERROR_NO_DEVICE: return "no CUDA-capable device is detected";
    case CUDA_ERROR_NO_BINARY_FOR_GPU: return "no kernel image is available for the device";
    case STANDIN_ILLEGAL_ADDRESS: return "an illegal memory access was encountered";
    default: return "unknown error";
    }
}

int cuGetErrorString(CUresult code, const char **text) {
    ENTER(NEEDS_NOTHING);
    *text = standin.error_text ? standin.error_text : error_text(code);
    return 0;
}

int cuDeviceGetCount(int *count) {
    ENTER(NEEDS_INIT);
    *count = standin.device_count;
    return 0;
}

static const standin_device *described(CUdevice device) {
    REQUIRE(device >= 0 && device < standin.device_count);
    return &standin.device[device];
}

int cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER(NEEDS_INIT);
    *device = (CUdevice)(described(ordinal) - standin.device);
    return 0;
}

int cuDeviceGetName(char *name, int size, CUdevice device) {
    ENTER(NEEDS_INIT);
    (void)snprintf(name, (size_t)size, "Stand-in %d", described(device)->multiprocessors);
    return 0;
}

static int attribute_value(CUdevice_attribute attribute, const standin_device *device) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return 1980000;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return device->multiprocessors;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return device->capability ? device->capability / 10 : 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return device->capability % 10;
    case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: return device->f32_to_f64_ratio;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return STANDIN_SHARED_BYTES;
    default: standin_misuse("an attribute that the stand-in knows");
    }
}

int cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER(NEEDS_INIT);
    *value = attribute_value(attribute, described(device));
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    ENTER(NEEDS_INIT);
    *bytes = (size_t)described(device)->memory_bytes;
    return 0;
}

int cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER(NEEDS_INIT);
    *context = &contexts[described(device) - standin.device];
    (*context)->device = device;
    return (*context)->fatal_code;
}

int cuCtxPushCurrent_v2(CUcontext context) {
    ENTER(NEEDS_INIT);
    REQUIRE(context != NULL && context_depth < MAX_CONTEXT_DEPTH);
    context_stack[context_depth++] = context;
    context->counters.pushed_contexts++;
    return 0;
}

/* Pops even when it reports a fault, since a caller has no other way to be rid of a context. */
int cuCtxPopCurrent_v2(CUcontext *context) {
    int code = standin_enter(__func__, NEEDS_INIT);
    standin_current_counters()->pushed_contexts--;
    context_depth--;
    if (context) {
        *context = context_stack[context_depth];
    }
    standin_leave(&code);
    return code;
}
