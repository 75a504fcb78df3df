/* A lease is one call's hold on one device. After its first failure every later step does
 * nothing, so a launcher need check it only before using a result. */
#ifndef GN_GPU_RUNTIME_LEASE_H
#define GN_GPU_RUNTIME_LEASE_H

#include "base/job.h"
#include "gpu/runtime/device.h"

typedef struct gn_lease {
    gn_device *device;
    gn_settings settings;
    gn_result *result;
    gamnum_status status;
    bool entered; /* the context is pushed */

    int multiprocessors;
    int max_shared_bytes; /* for one block */
    bool has_kernels;     /* ours; without them only the vendor's routines run */

    gn_stream *stream; /* where launches and library calls go */
    bool pipelined;    /* another chunk is on the stream, so transfers must go around it */
    int arena;         /* the chunk that owns new scratch memory */
} gn_lease;

/* Enters the device's context, making what is missing. Always pair it with gn_lease_close, which
 * returns the lease's status. */
void gn_lease_open(gn_lease *lease, int device, const gn_settings *settings, gn_result *result);
gamnum_status gn_lease_close(gn_lease *lease);

/* Waits for all of the device's streams, even after a failure, so that memory can be reused. */
void gn_lease_drain(gn_lease *lease);

/* Each makes its handle unless it exists. A lower priority number runs first. */
void gn_need_stream(gn_lease *lease, CUstream *stream, int priority);
void gn_need_event(gn_lease *lease, CUevent *event);

/* Orders stream 0 after the caller's stream, if the settings name one. */
void gn_follow_callers_stream(gn_lease *lease);

static inline bool gn_lease_ok(const gn_lease *lease) { return lease->status == GAMNUM_OK; }

/* GAMNUM_UNSUPPORTED, GAMNUM_TOO_LARGE and GAMNUM_OUT_OF_MEMORY leave the device in use. */
void gn_lease_fail(gn_lease *lease, gamnum_status status, const char *format, ...) GN_PRINTF(3, 4);

/* Records the return code of the CUDA function of that name. True if the lease is still good. */
bool gn_lease_check(gn_lease *lease, const char *function, int code);

/* Calls a function of cuda_symbols.h unless the lease has failed. True on success. The arguments
 * come after that test, so they must not be calls that can fail, such as gn_cusolver. */
#define GN_CUDA(lease, function, ...)                                                              \
    gn_lease_check(lease, #function, gn_lease_ok(lease) ? gn_cuda.function(__VA_ARGS__) : 0)

/* The same for a pair such as cublasScopy and cublasDcopy. Pass arrays as void pointers. */
#define GN_TYPED_CUDA(lease, type, library, routine, ...)                                          \
    ((type) == GAMNUM_F32 ? GN_CUDA(lease, library##S##routine, __VA_ARGS__)                       \
                          : GN_CUDA(lease, library##D##routine, __VA_ARGS__))

static inline cudaDataType gn_cuda_type(gamnum_type type) {
    return type == GAMNUM_F32 ? CUDA_R_32F : CUDA_R_64F;
}

/* The current stream's handles, made on first use. */
cublasHandle_t gn_blas(gn_lease *lease);
cusolverDnHandle_t gn_cusolver(gn_lease *lease);

/* Later work goes to stream `index`. Stream 0 is where a kernel starts and where it must end, after
 * waiting for the others it used. Stream 1 has a higher priority, for a critical path. */
void gn_use_stream(gn_lease *lease, int index);

/* Later work on stream `waiter` starts after what is on stream `awaited` now. */
void gn_stream_wait(gn_lease *lease, int waiter, int awaited);

/* Blocks until the current stream is empty. True if the lease is still good. */
bool gn_synchronize(gn_lease *lease);

/* Pooled, uninitialised device memory that lasts until the chunk is finished; NULL once the lease
 * has failed. Ask for it before writing any operand: a chunk that runs out is retried in halves. */
void *gn_scratch(gn_lease *lease, int64_t bytes);
gamnum_view gn_scratch_batch(gn_lease *lease, gamnum_type type, int64_t rows, int64_t cols,
                             int64_t count);

/* Host memory with the same lifetime. */
void *gn_host_scratch(gn_lease *lease, int64_t bytes);

/* Small plain transfers on the current stream. gn_read waits for the bytes to arrive. */
void gn_zero(gn_lease *lease, void *device, int64_t bytes);
void gn_write(gn_lease *lease, void *device, const void *host, int64_t bytes);
bool gn_read(gn_lease *lease, void *host, const void *device, int64_t bytes);

/* Whether the driver's code ends a context for good. */
bool gn_poisons_context(int code);

#endif
