/* What a process keeps for each GPU. Only the call that has acquired it touches any of this. */
#ifndef GN_GPU_RUNTIME_DEVICE_H
#define GN_GPU_RUNTIME_DEVICE_H

#include "base/parallel.h"
#include "gpu/runtime/loader.h"

enum {
    GN_STREAMS = 8,
    GN_CHUNKS_IN_FLIGHT = 2,
    GN_MAX_COPIERS = 16,
    GN_PINNED_BUFFER_BYTES = 1 << 20,
    GN_MAX_MODULES = 64,
    GN_FUNCTION_TABLE_SIZE = 1024
};

/* A stream with library handles of its own. */
typedef struct gn_stream {
    CUstream handle;
    CUevent event;
    cublasHandle_t blas;
    bool blas_ready;
    cusolverDnHandle_t solver;
    cusolverDnParams_t solver_params;
} gn_stream;

/* An arena is a set of blocks that are released together. Arenas 0 and 1 belong to the chunks in
 * flight, CALL to the lease, and KEPT to whoever calls gn_gpu_free. */
enum { GN_ARENA_CALL = 2, GN_ARENA_KEPT, GN_ARENA_IDLE };

typedef struct gn_pool_block {
    struct gn_pool_block *next;
    void *data;
    int64_t bytes;
    int arena;
} gn_pool_block;

typedef struct gn_pool {
    gn_pool_block *device_blocks;
    gn_pool_block *host_blocks; /* not pooled, but freed with their arena */
} gn_pool;

/* One copying thread's stream and two pinned buffers: it fills one while the other is on the
 * bus. */
typedef struct gn_copier {
    CUstream stream;
    CUevent buffer_free[2];
    char *buffers;
    int turn;
} gn_copier;

typedef struct gn_function {
    char name[56];
    const char *module;
    CUfunction handle;
    int static_bytes;     /* of shared memory */
    int64_t shared_bytes; /* the most that it has been allowed besides */
} gn_function;

typedef struct gn_device {
    int index;
    CUdevice handle;
    int multiprocessors, max_shared_bytes;
    CUcontext context;
    bool opened, has_kernels, compiles_ptx;
    int rejection; /* the driver's code, if it cannot use our kernels */
    gn_stream stream[GN_STREAMS];
    /* Kept, since a new thread's first CUDA call is slow. A forked child never touches a device. */
    gn_thread_pool *copier_threads;
    gn_copier copier[GN_MAX_COPIERS];
    CUevent chunk_done[GN_CHUNKS_IN_FLIGHT];
    int *any_failed; /* mapped host memory, a word for each chunk in flight */
    gn_pool pool;
    CUmodule module[GN_MAX_MODULES];
    gn_function function[GN_FUNCTION_TABLE_SIZE];
} gn_device;

gn_device *gn_device_at(int index);

/* Takes the device out of use for the rest of the process. */
void gn_device_retire(gn_device *device, const char *why);

#endif
