#include "gpu/runtime/pool.h"

#include "gpu/backend.h"

#include <inttypes.h>
#include <stdlib.h>

enum { GRANULE = 512, CARD_TO_IDLE_RATIO = 8 };

static int64_t bytes_held(const gn_pool *pool, bool idle) {
    int64_t bytes = 0;
    for (const gn_pool_block *block = pool->device_blocks; block; block = block->next) {
        bytes += (block->arena == GN_ARENA_IDLE) == idle ? block->bytes : 0;
    }
    return bytes;
}

void gn_pool_free_idle(gn_lease *lease) {
    gn_pool_block **link = &lease->device->pool.device_blocks;
    while (*link) {
        gn_pool_block *block = *link;
        if (block->arena == GN_ARENA_IDLE && GN_CUDA(lease, cuMemFree, gn_address(block->data))) {
            *link = block->next;
            free(block);
        } else {
            link = &block->next;
        }
    }
}

bool gn_pool_has_excess(const gn_device *device) {
    int64_t card = gn_gpu_load()->device[device->index].total_bytes;
    return bytes_held(&device->pool, true) > card / CARD_TO_IDLE_RATIO;
}

static int64_t room_under_limit(const gn_lease *lease) {
    int64_t limit = lease->settings.gpu_memory_limit;
    return limit > 0 ? limit - bytes_held(&lease->device->pool, false) : INT64_MAX;
}

int64_t gn_pool_room(gn_lease *lease) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    if (!GN_CUDA(lease, cuMemGetInfo, &free_bytes, &total_bytes)) {
        return 0;
    }
    return gn_min((int64_t)free_bytes + bytes_held(&lease->device->pool, true),
                  room_under_limit(lease));
}

/* The smallest idle block that is large enough, and not so large as to be wasted. */
static gn_pool_block *best_fit(const gn_pool *pool, int64_t bytes, int64_t most) {
    gn_pool_block *best = NULL;
    for (gn_pool_block *block = pool->device_blocks; block; block = block->next) {
        if (block->arena == GN_ARENA_IDLE && block->bytes >= bytes && block->bytes <= most &&
            (!best || block->bytes < best->bytes)) {
            best = block;
        }
    }
    return best;
}

static gn_pool_block *new_record(gn_lease *lease) {
    gn_pool_block *block = gn_lease_ok(lease) ? malloc(sizeof *block) : NULL;
    if (!block) {
        gn_lease_fail(lease, GAMNUM_OUT_OF_MEMORY, "out of host memory");
    }
    return block;
}

static gn_pool_block *new_block(gn_lease *lease, int64_t bytes, int64_t room) {
    gn_pool *pool = &lease->device->pool;
    if (bytes + bytes_held(pool, true) > room || gn_pool_has_excess(lease->device)) {
        gn_pool_free_idle(lease);
    }
    gn_pool_block *block = new_record(lease);
    if (!block) {
        return NULL;
    }
    CUdeviceptr address = 0;
    int code = gn_cuda.cuMemAlloc(&address, (size_t)bytes);
    if (code == CUDA_ERROR_OUT_OF_MEMORY && bytes_held(pool, true) > 0) {
        gn_pool_free_idle(lease);
        code = gn_lease_ok(lease) ? gn_cuda.cuMemAlloc(&address, (size_t)bytes) : code;
    }
    if (!gn_lease_check(lease, "cuMemAlloc", code)) {
        free(block);
        return NULL;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    *block = (gn_pool_block){pool->device_blocks, (void *)(uintptr_t)address, bytes, GN_ARENA_IDLE};
    pool->device_blocks = block;
    return block;
}

void *gn_scratch(gn_lease *lease, int64_t bytes) {
    bytes = gn_round_up(gn_max(bytes, 1), GRANULE);
    int64_t room = room_under_limit(lease);
    if (bytes > room) {
        gn_lease_fail(lease, GAMNUM_OUT_OF_MEMORY,
                      "%" PRId64 " more bytes would pass gpu_memory_limit=%" PRId64, bytes,
                      lease->settings.gpu_memory_limit);
    }
    if (!gn_lease_ok(lease)) {
        return NULL;
    }
    gn_pool_block *block = best_fit(&lease->device->pool, bytes, gn_min(bytes + bytes / 2, room));
    block = block ? block : new_block(lease, bytes, room);
    if (!block) {
        return NULL;
    }
    if (lease->settings.poison_scratch) {
        GN_CUDA(lease, cuMemsetD8Async, gn_address(block->data), 0xff, (size_t)bytes,
                lease->stream->handle);
        if (!gn_synchronize(lease)) {
            return NULL;
        }
    }
    block->arena = lease->arena;
    return block->data;
}

gamnum_view gn_scratch_batch(gn_lease *lease, gamnum_type type, int64_t rows, int64_t cols,
                             int64_t count) {
    gamnum_view view = gamnum_on_device(gamnum_batch(type, NULL, rows, cols, count));
    view.data = gn_scratch(lease, gn_bytes(view));
    return view;
}

void *gn_host_scratch(gn_lease *lease, int64_t bytes) {
    gn_pool *pool = &lease->device->pool;
    gn_pool_block *block = new_record(lease);
    void *data = block ? gn_allocate(bytes, 1) : NULL;
    if (!data) {
        free(block);
        gn_lease_fail(lease, GAMNUM_OUT_OF_MEMORY, "no host memory for %" PRId64 " bytes", bytes);
        return NULL;
    }
    *block = (gn_pool_block){pool->host_blocks, data, bytes, lease->arena};
    pool->host_blocks = block;
    return data;
}

void gn_pool_release(gn_pool *pool, int arena) {
    for (gn_pool_block *block = pool->device_blocks; block; block = block->next) {
        block->arena = block->arena == arena ? GN_ARENA_IDLE : block->arena;
    }
    gn_pool_block **link = &pool->host_blocks;
    while (*link) {
        gn_pool_block *block = *link;
        if (block->arena == arena) {
            *link = block->next;
            free(block->data);
            free(block);
        } else {
            link = &block->next;
        }
    }
}

bool gn_pool_release_kept(gn_pool *pool, const void *data) {
    for (gn_pool_block *block = pool->device_blocks; block; block = block->next) {
        if (block->data == data && block->arena == GN_ARENA_KEPT) {
            block->arena = GN_ARENA_IDLE;
            return true;
        }
    }
    return false;
}
