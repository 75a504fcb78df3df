/* The process's GPUs: finding them once, and lending each to one call at a time. */
#include "base/system/threads.h"
#include "gpu/backend.h"
#include "gpu/runtime/device.h"
#include "gpu/runtime/modules.h"

#include <stdatomic.h>

static gn_gpu_system found;
static gn_device devices[GN_MAX_DEVICES];
static gn_once load_once = GN_ONCE_INITIALIZER;
/* Set before any lock is taken, so that a forked child never waits on one. */
static atomic_int loader_pid;

static gn_mutex lock = GN_MUTEX_INITIALIZER;
static gn_condition released = GN_CONDITION_INITIALIZER;
static unsigned busy;
static atomic_uint retired;
static char why_retired[GN_MAX_DEVICES][GN_MESSAGE_SIZE];

static int describe_device(int index) {
    gn_device *device = &devices[index];
    gn_gpu_info *info = &found.device[index];
    int kilohertz = 0;
    int single_to_double = 0;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } wanted[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &info->major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &info->minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &device->multiprocessors},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &device->max_shared_bytes},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &kilohertz},
        {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, &single_to_double}};
    size_t total_bytes = 0;
    int code = gn_cuda.cuDeviceGet(&device->handle, index);
    code = code ? code : gn_cuda.cuDeviceGetName(info->name, sizeof info->name, device->handle);
    code = code ? code : gn_cuda.cuDeviceTotalMem(&total_bytes, device->handle);
    for (size_t next = 0; next < sizeof wanted / sizeof *wanted && code == 0; next++) {
        code = gn_cuda.cuDeviceGetAttribute(wanted[next].value, wanted[next].attribute,
                                            device->handle);
    }
    device->index = index;
    info->total_bytes = (int64_t)total_bytes;
    /* A multiprocessor does about 128 fused multiply-adds a cycle, and before Ampere 64. */
    info->f32_flops =
        (info->major >= 8 ? 256.0 : 128.0) * device->multiprocessors * 1e3 * kilohertz;
    info->f64_flops = info->f32_flops / (double)gn_max(single_to_double, 1);
    return code;
}

static void add_version(const char *library, int (*property)(libraryPropertyType, int *)) {
    int version[3] = {0};
    property(MAJOR_VERSION, &version[0]);
    property(MINOR_VERSION, &version[1]);
    property(PATCH_LEVEL, &version[2]);
    gn_append(found.versions, sizeof found.versions, ", %s %d.%d.%d", library, version[0],
              version[1], version[2]);
}

static bool is_old(int index) {
    return 10 * found.device[index].major + found.device[index].minor < GN_LEAST_CAPABILITY;
}

/* cuSOLVER comes last, because loading it takes up to half a second. */
static void load_libraries(int driver_version, int count) {
    bool old_card = false;
    for (int index = 0; index < count; index++) {
        old_card |= is_old(index);
    }
    int cuda =
        gn_load_math_libraries(driver_version, old_card, found.why_not, sizeof found.why_not);
    if (cuda == 0) {
        return;
    }
    add_version("cuSOLVER", gn_cuda.cusolverGetProperty);
    add_version("cuBLAS", gn_cuda.cublasGetProperty);
    found.device_count = count;
    for (int index = 0; index < count; index++) {
        if (cuda >= 13 && is_old(index)) {
            gn_device_retire(&devices[index], "it proved too old for CUDA 13's libraries: install "
                                              "CUDA 12's beside them");
        }
    }
}

static void load(void) {
    found.built_with_kernels = gn_module_images[0].name != NULL;
    if (!gn_load_driver(found.why_not, sizeof found.why_not)) {
        return;
    }
    int version = 0;
    int count = 0;
    int code = gn_cuda.cuDriverGetVersion(&version);
    code = code ? code : gn_cuda.cuDeviceGetCount(&count);
    count = (int)gn_min(count, GN_MAX_DEVICES);
    for (int index = 0; index < count && code == 0; index++) {
        code = describe_device(index);
    }
    gn_format(found.versions, sizeof found.versions, "driver for CUDA %d.%d", version / 1000,
              version % 1000 / 10);
    if (code != 0) {
        gn_format(found.why_not, sizeof found.why_not, "listing the devices: %s (%d)",
                  gn_driver_message(code), code);
    } else if (count == 0) {
        gn_format(found.why_not, sizeof found.why_not, "the driver sees no device");
    } else {
        load_libraries(version, count);
    }
}

const gn_gpu_system *gn_gpu_load(void) {
    static const gn_gpu_system in_child = {
        .forked = true, .why_not = "this process was forked after its parent had loaded CUDA"};
    int pid = gn_process_id();
    int loader = 0;
    if (!atomic_compare_exchange_strong(&loader_pid, &loader, pid) && loader != pid) {
        return &in_child;
    }
    gn_call_once(&load_once, load);
    return &found;
}

bool gn_gpu_is_loaded(void) { return loader_pid != 0; }

gn_device *gn_device_at(int index) { return &devices[index]; }

void gn_device_retire(gn_device *device, const char *why) {
    gn_lock(&lock);
    if (!(retired >> device->index & 1)) {
        gn_format(why_retired[device->index], GN_MESSAGE_SIZE, "device %d was retired after %s",
                  device->index, why);
        retired |= 1U << device->index;
    }
    gn_unlock(&lock);
}

const char *gn_gpu_retired(int device) {
    return retired >> device & 1 ? why_retired[device] : NULL;
}

int gn_gpu_acquire(unsigned wanted, bool wait) {
    gn_lock(&lock);
    while (wait && !(wanted & ~busy)) {
        gn_wait(&released, &lock);
    }
    int best = -1;
    for (int device = 0; device < found.device_count; device++) {
        if (((wanted & ~busy) >> device & 1) &&
            (best < 0 || found.device[device].f64_flops > found.device[best].f64_flops)) {
            best = device;
        }
    }
    busy |= best >= 0 ? 1U << best : 0;
    gn_unlock(&lock);
    return best;
}

void gn_gpu_release(int device) {
    gn_lock(&lock);
    busy &= ~(1U << device);
    gn_wake_all(&released);
    gn_unlock(&lock);
}

int gn_gpu_locate(const void *data) {
    if (gn_gpu_load()->forked) {
        return -1;
    }
    int device = -1;
    int code = gn_cuda.cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                             gn_address(data));
    return code == 0 && device < found.device_count ? device : -1;
}

void gn_list_devices(unsigned set, char *text, size_t size) {
    text[0] = '\0';
    for (; set; set &= set - 1) {
        gn_append(text, size, "%s%d", text[0] ? "," : "", __builtin_ctz(set));
    }
}
