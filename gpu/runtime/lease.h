/* A lease is one device, held by one call. Its first failure sticks and turns every later step into
 * nothing, so a launcher reads as a straight line and checks only before it uses a result. */
#ifndef GN_GPU_RUNTIME_LEASE_H
#define GN_GPU_RUNTIME_LEASE_H

#include "base/job.h"
#include "gpu/runtime/loader.h"

enum { GN_QUEUES = 8 };

typedef struct gn_device gn_device;

/* A stream with library handles of its own. */
typedef struct gn_queue {
    CUstream stream;
    CUevent event;
    cublasHandle_t blas;
    bool blas_ready;
    cusolverDnHandle_t solver;
    cusolverDnParams_t solver_params;
} gn_queue;

typedef struct gn_lease {
    gn_device *device;
    gn_settings settings;
    gn_result *result;
    gamnum_status status;
    bool entered; /* the context is pushed */

    int multiprocessors;
    int max_shared_bytes; /* for one block */
    bool has_kernels;     /* ours; without them only the vendor's routines run */

    gn_queue *queue; /* where launches and library calls go */
    bool pipelined;  /* another chunk is on the queue, so transfers must go around it */
    int arena;       /* the chunk that owns new scratch memory */
} gn_lease;

static inline bool gn_lease_ok(const gn_lease *lease) { return lease->status == GAMNUM_OK; }

/* GAMNUM_UNSUPPORTED, GAMNUM_TOO_LARGE and GAMNUM_OUT_OF_MEMORY leave the device in use. */
void gn_lease_fail(gn_lease *lease, gamnum_status status, const char *format, ...) GN_PRINTF(3, 4);

/* Records the return code of the CUDA function of that name. True if the lease is still good. */
bool gn_lease_check(gn_lease *lease, const char *function, int code);

/* Calls a function of cuda_symbols.h unless the lease has failed. True on success. The arguments
 * come after that test, so they must not be calls that can fail, such as gn_solver. */
#define GN_CUDA(lease, function, ...)                                                              \
    gn_lease_check(lease, #function, gn_lease_ok(lease) ? gn_cuda.function(__VA_ARGS__) : 0)

/* The same for a pair such as cublasScopy and cublasDcopy. Pass arrays as void pointers. */
#define GN_TYPED_CUDA(lease, type, library, routine, ...)                                          \
    ((type) == GAMNUM_F32 ? GN_CUDA(lease, library##S##routine, __VA_ARGS__)                       \
                          : GN_CUDA(lease, library##D##routine, __VA_ARGS__))

static inline CUdeviceptr gn_address(const void *data) { return (CUdeviceptr)(uintptr_t)data; }
static inline cudaDataType gn_cuda_type(gamnum_type type) {
    return type == GAMNUM_F32 ? CUDA_R_32F : CUDA_R_64F;
}

/* The current queue's handles, made on first use. */
cublasHandle_t gn_blas(gn_lease *lease);
cusolverDnHandle_t gn_solver(gn_lease *lease);

/* Later work goes to queue `index`. Queue 0 is where a kernel starts and where it must end, after
 * waiting for the others it used. Queue 1 has a higher priority, for a critical path. */
void gn_use_queue(gn_lease *lease, int index);

/* Later work on queue `waiter` starts after what is on queue `awaited` now. */
void gn_queue_wait(gn_lease *lease, int waiter, int awaited);

/* Blocks until the current queue is empty. True if the lease is still good. */
bool gn_synchronize(gn_lease *lease);

/* Pooled, uninitialised device memory that lasts until the chunk is finished; NULL once the lease
 * has failed. Ask for it before writing any operand: a chunk that runs out is retried in halves. */
void *gn_scratch(gn_lease *lease, int64_t bytes);
gamnum_view gn_scratch_batch(gn_lease *lease, gamnum_type type, int64_t rows, int64_t cols,
                             int64_t count);

/* Host memory with the same lifetime. */
void *gn_host_scratch(gn_lease *lease, int64_t bytes);

/* Small plain transfers on the current queue. gn_read waits for the bytes to arrive. */
void gn_zero(gn_lease *lease, void *device, int64_t bytes);
void gn_write(gn_lease *lease, void *device, const void *host, int64_t bytes);
bool gn_read(gn_lease *lease, void *host, const void *device, int64_t bytes);

#endif
