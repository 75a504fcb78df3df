/* Device and pinned memory. */
#include "tests/standin/internal.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 256, NAN_BYTE = 0xff };

/* A device address is its host address with this bit set, so the host faults on reading it. */
static const uintptr_t device_bit = (uintptr_t)1 << 54;

typedef struct allocation {
    struct allocation *next;
    char *host;
    uintptr_t address;
    size_t bytes;
    int device;
} allocation;

static allocation *on_devices, *pinned;

#ifdef _WIN32
static void *allocate_aligned(size_t bytes) { return _aligned_malloc(bytes, ALIGNMENT); }
static void free_aligned(void *host) { _aligned_free(host); }
#else
static void *allocate_aligned(size_t bytes) {
    void *host = NULL;
    return posix_memalign(&host, ALIGNMENT, bytes) == 0 ? host : NULL;
}
static void free_aligned(void *host) { free(host); }
#endif

static allocation *holder(allocation *list, uintptr_t address) {
    while (list && address - list->address >= list->bytes) {
        list = list->next;
    }
    return list;
}

static allocation *add(allocation **list, size_t bytes, uintptr_t address_bit) {
    REQUIRE(bytes > 0);
    void *host = allocate_aligned(bytes);
    if (!host) {
        return NULL;
    }
    allocation *block = standin_allocate(sizeof *block);
    *block =
        (allocation){*list, host, (uintptr_t)host | address_bit, bytes, standin_current_device()};
    *list = block;
    standin_current_counters()->allocations++;
    return block;
}

void *standin_resolve(const void *device_address, size_t bytes) {
    if (bytes == 0) {
        return NULL;
    }
    const allocation *block = holder(on_devices, (uintptr_t)device_address);
    REQUIRE(block != NULL && block->device == standin_current_device());
    size_t offset = (uintptr_t)device_address - block->address;
    REQUIRE(bytes <= block->bytes - offset);
    return block->host + offset;
}

bool standin_is_pinned(const void *host, size_t bytes) {
    REQUIRE(holder(on_devices, (uintptr_t)host) == NULL);
    const allocation *block = holder(pinned, (uintptr_t)host);
    REQUIRE(!block || bytes <= block->bytes - ((uintptr_t)host - block->address));
    return block != NULL;
}

static size_t total_bytes(void) {
    return (size_t)standin.device[standin_current_device()].memory_bytes;
}

static size_t free_bytes(void) {
    return total_bytes() - (size_t)standin_current_counters()->device_bytes;
}

int cuMemGetInfo_v2(size_t *available, size_t *total) {
    ENTER(NEEDS_CONTEXT);
    *available = free_bytes();
    *total = total_bytes();
    return 0;
}

int cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
    ENTER(NEEDS_CONTEXT);
    const allocation *block = bytes <= free_bytes() ? add(&on_devices, bytes, device_bit) : NULL;
    if (!block) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    memset(block->host, NAN_BYTE, bytes);
    standin_counters *counters = standin_current_counters();
    counters->device_bytes += (int64_t)bytes;
    if (counters->device_bytes > counters->peak_device_bytes) {
        counters->peak_device_bytes = counters->device_bytes;
    }
    *address = block->address;
    return 0;
}

int cuMemFree_v2(CUdeviceptr address) {
    ENTER(NEEDS_CONTEXT);
    allocation **link = &on_devices;
    while (*link && (*link)->address != address) {
        link = &(*link)->next;
    }
    allocation *block = *link;
    REQUIRE(block != NULL && block->device == standin_current_device());
    standin_finish_device(block->device);
    standin_current_counters()->device_bytes -= (int64_t)block->bytes;
    *link = block->next;
    free_aligned(block->host);
    free(block);
    return 0;
}

int cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    (void)flags;
    const allocation *block = add(&pinned, bytes, 0);
    if (!block) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    standin_current_counters()->pinned_bytes += (int64_t)bytes;
    *host = block->host;
    return 0;
}

int cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER(NEEDS_INIT);
    REQUIRE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    const allocation *block = holder(on_devices, address);
    block = block ? block : holder(pinned, address);
    if (!block) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *(int *)value = block->device;
    return 0;
}
