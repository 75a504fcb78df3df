/* Copies and fills. As in CUDA, only those that touch no pageable memory are wholly deferred. */
#include "tests/standin/internal.h"

#include <stdlib.h>
#include <string.h>

/* Reads as a finite number in either precision, so no check for NaN notices it. */
enum { RUBBISH_BYTE = 0x42 };

typedef struct copy_end {
    char *start;
    size_t pitch, slice_pitch;
    size_t extent;
    bool on_host, is_pageable;
} copy_end;

typedef struct queued_copy {
    copy_end from, to;
    size_t width, height, depth;
    char *snapshot; /* of a pageable source */
} queued_copy;

typedef struct queued_fill {
    void *start;
    unsigned char value;
    size_t bytes;
} queued_fill;

static const void *as_pointer(CUdeviceptr address) {
    return (const void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static char *row_of(const copy_end *end, size_t row, size_t height) {
    return end->start + row / height * end->slice_pitch + row % height * end->pitch;
}

static void run_copy(void *arguments) {
    const queued_copy *copy = arguments;
    for (size_t row = 0; row < copy->height * copy->depth; row++) {
        char *to = row_of(&copy->to, row, copy->height);
        const char *from = row_of(&copy->from, row, copy->height);
        REQUIRE(to + copy->width <= from || from + copy->width <= to);
        memcpy(to, from, copy->width);
    }
    free(copy->snapshot);
}

static void abandon_copy(void *arguments) {
    const queued_copy *copy = arguments;
    for (size_t row = 0; copy->to.on_host && row < copy->height * copy->depth; row++) {
        memset(row_of(&copy->to, row, copy->height), RUBBISH_BYTE, copy->width);
    }
    free(copy->snapshot);
}

static copy_end locate(const gn_copy_side *side, const gn_copy_3d *shape) {
    REQUIRE(side->level == 0 && side->array == NULL && side->reserved == NULL);
    REQUIRE(side->pitch >= side->x_bytes + shape->width_bytes);
    REQUIRE(shape->height * shape->depth == 1 || side->pitch <= INT32_MAX);
    REQUIRE((shape->depth == 1 && side->height == 0) || side->height >= side->y + shape->height);
    copy_end end = {.pitch = side->pitch, .slice_pitch = side->pitch * side->height};
    size_t offset = side->z * end.slice_pitch + side->y * end.pitch + side->x_bytes;
    end.extent =
        (shape->depth - 1) * end.slice_pitch + (shape->height - 1) * end.pitch + shape->width_bytes;
    end.on_host = side->memory_type == CU_MEMORYTYPE_HOST;
    if (end.on_host) {
        end.start = (char *)side->host + offset;
        end.is_pageable = !standin_is_pinned(end.start, end.extent);
    } else {
        REQUIRE(side->memory_type == CU_MEMORYTYPE_DEVICE);
        end.start = standin_resolve(as_pointer(side->device + offset), end.extent);
    }
    return end;
}

static int start_copy(const gn_copy_3d *shape, CUstream stream) {
    int64_t bytes = (int64_t)(shape->width_bytes * shape->height * shape->depth);
    if (bytes == 0) {
        return 0;
    }
    queued_copy copy = {locate(&shape->from, shape),
                        locate(&shape->to, shape),
                        shape->width_bytes,
                        shape->height,
                        shape->depth,
                        NULL};
    if (copy.from.is_pageable) {
        copy.snapshot = standin_allocate(copy.from.extent);
        copy.from.start = memcpy(copy.snapshot, copy.from.start, copy.from.extent);
    }
    standin_current_counters()->bytes_to_device += copy.from.on_host ? bytes : 0;
    standin_current_counters()->bytes_from_device += copy.to.on_host ? bytes : 0;
    standin_enqueue(stream, run_copy, abandon_copy, &copy, sizeof copy);
    if (copy.to.is_pageable) {
        standin_finish_stream(stream);
    }
    return 0;
}

static gn_copy_side host_side(const void *host) {
    return (gn_copy_side){.memory_type = CU_MEMORYTYPE_HOST, .host = (void *)host};
}

static gn_copy_side device_side(CUdeviceptr device) {
    return (gn_copy_side){.memory_type = CU_MEMORYTYPE_DEVICE, .device = device};
}

static int start_flat_copy(gn_copy_side from, gn_copy_side to, size_t bytes, CUstream stream) {
    from.pitch = to.pitch = bytes;
    return start_copy(&(gn_copy_3d){from, to, bytes, 1, 1}, stream);
}

int cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return start_flat_copy(host_side(from), device_side(to), bytes, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return start_flat_copy(device_side(from), host_side(to), bytes, stream);
}

int cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return start_flat_copy(device_side(from), device_side(to), bytes, stream);
}

int cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *shape, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    return start_copy(shape, stream);
}

static void run_fill(void *arguments) {
    const queued_fill *fill = arguments;
    memset(fill->start, fill->value, fill->bytes);
}

int cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    if (bytes > 0) {
        queued_fill fill = {standin_resolve(as_pointer(address), bytes), value, bytes};
        standin_enqueue(stream, run_fill, NULL, &fill, sizeof fill);
    }
    return 0;
}
