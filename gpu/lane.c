#include "gpu/backend.h"
#include "gpu/device.h"
#include "gpu/launch.h"

#include <string.h>

void gn_lane_fail(gn_lane *lane, gamnum_status status, const char *format, ...) {
    if (gn_lane_ok(lane)) {
        va_list arguments;
        va_start(arguments, format);
        gn_vformat(lane->result->message, sizeof lane->result->message, format, arguments);
        va_end(arguments);
        lane->status = status;
    }
}

/* After these, every call in the context fails: bad ECC or NVLink, an illegal address, a time-out,
 * a destroyed context, an assertion, and the faults of a running kernel. */
static bool poisons_context(int code) {
    return code == 214 || code == 220 || code == 700 || code == 702 || code == 709 || code == 710 ||
           (code >= 714 && code <= 719);
}

static void check_library(gn_lane *lane, const char *function, int code) {
    bool blas = strncmp(function, "cublas", 6) == 0;
    if (code == (blas ? CUBLAS_STATUS_ALLOC_FAILED : CUSOLVER_STATUS_ALLOC_FAILED)) {
        gn_lane_fail(lane, GAMNUM_OUT_OF_MEMORY, "%s: out of memory (%d)", function, code);
    } else if (strstr(function, "_bufferSize")) {
        /* The vendor's way of saying that a size is beyond it. */
        gn_lane_fail(lane, GAMNUM_TOO_LARGE, "%s refused this size (%d)", function, code);
    } else {
        gn_lane_fail(lane, GAMNUM_DEVICE_FAULT, "%s failed (%d)", function, code);
    }
}

bool gn_lane_check(gn_lane *lane, const char *function, int code) {
    if (code == 0) {
        return gn_lane_ok(lane);
    }
    /* The driver's functions are cuXxx; the libraries' are cublasXxx and cusolverXxx. */
    if (function[2] >= 'a') {
        check_library(lane, function, code);
        return false;
    }
    char message[GN_MESSAGE_SIZE];
    gn_format(message, sizeof message, "%s: %s (%d)", function, gn_driver_message(code), code);
    if (poisons_context(code)) {
        gn_device_retire(lane->device, message);
    }
    gn_lane_fail(lane,
                 code == CUDA_ERROR_OUT_OF_MEMORY ? GAMNUM_OUT_OF_MEMORY : GAMNUM_DEVICE_FAULT,
                 "%s", message);
    return false;
}

/* A failed call may leave anything in its result, so handles are kept only on success. */
void gn_need_stream(gn_lane *lane, CUstream *stream, int priority) {
    CUstream made = NULL;
    /* Flags of 0 make it wait for the legacy default stream. */
    if (!*stream && GN_CUDA(lane, cuStreamCreateWithPriority, &made, 0, priority)) {
        *stream = made;
    }
}

void gn_need_event(gn_lane *lane, CUevent *event) {
    CUevent made = NULL;
    if (!*event && GN_CUDA(lane, cuEventCreate, &made, CU_EVENT_DISABLE_TIMING)) {
        *event = made;
    }
}

static gn_queue *need_queue(gn_lane *lane, int index) {
    gn_queue *queue = &lane->device->queue[index];
    gn_need_stream(lane, &queue->stream, index == 1 ? -1 : 0);
    gn_need_event(lane, &queue->event);
    return queue;
}

void gn_use_queue(gn_lane *lane, int index) { lane->queue = need_queue(lane, index); }

void gn_queue_wait(gn_lane *lane, int waiter, int awaited) {
    gn_queue *later = need_queue(lane, waiter);
    gn_queue *earlier = need_queue(lane, awaited);
    if (waiter != awaited) {
        GN_CUDA(lane, cuEventRecord, earlier->event, earlier->stream);
        GN_CUDA(lane, cuStreamWaitEvent, later->stream, earlier->event, 0);
    }
}

void gn_follow_callers_stream(gn_lane *lane) {
    if (lane->settings.stream) {
        GN_CUDA(lane, cuEventRecord, lane->queue->event, lane->settings.stream);
        GN_CUDA(lane, cuStreamWaitEvent, lane->queue->stream, lane->queue->event, 0);
    }
}

cublasHandle_t gn_blas(gn_lane *lane) {
    gn_queue *queue = lane->queue;
    cublasHandle_t made = NULL;
    if (!queue->blas && GN_CUDA(lane, cublasCreate, &made)) {
        queue->blas = made;
    }
    if (!queue->blas_ready) {
        cublasMath_t mode = gn_cublas_is_overridden ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH;
        queue->blas_ready = GN_CUDA(lane, cublasSetStream, queue->blas, queue->stream) &&
                            GN_CUDA(lane, cublasSetMathMode, queue->blas, mode);
    }
    return queue->blas;
}

cusolverDnHandle_t gn_solver(gn_lane *lane) {
    gn_queue *queue = lane->queue;
    cusolverDnHandle_t made = NULL;
    cusolverDnParams_t params = NULL;
    if (!queue->solver && GN_CUDA(lane, cusolverDnCreate, &made)) {
        queue->solver = made;
    }
    if (!queue->solver_params && GN_CUDA(lane, cusolverDnSetStream, queue->solver, queue->stream) &&
        GN_CUDA(lane, cusolverDnCreateParams, &params)) {
        queue->solver_params = params;
    }
    return queue->solver;
}

bool gn_synchronize(gn_lane *lane) {
    return GN_CUDA(lane, cuStreamSynchronize, lane->queue->stream);
}

void gn_zero(gn_lane *lane, void *device, int64_t bytes) {
    GN_CUDA(lane, cuMemsetD8Async, gn_address(device), 0, (size_t)bytes, lane->queue->stream);
}

void gn_write(gn_lane *lane, void *device, const void *host, int64_t bytes) {
    if (GN_CUDA(lane, cuMemcpyHtoDAsync, gn_address(device), host, (size_t)bytes,
                lane->queue->stream)) {
        lane->result->bytes_to_device += bytes;
    }
}

bool gn_read(gn_lane *lane, void *host, const void *device, int64_t bytes) {
    if (GN_CUDA(lane, cuMemcpyDtoHAsync, host, gn_address(device), (size_t)bytes,
                lane->queue->stream)) {
        lane->result->bytes_from_device += bytes;
    }
    return gn_synchronize(lane);
}

static void enter_context(gn_lane *lane) {
    gn_device *device = lane->device;
    const char *retired = gn_gpu_retired(device->index);
    CUcontext context = NULL;
    if (retired) {
        gn_lane_fail(lane, GAMNUM_DEVICE_FAULT, "%s", retired);
    } else if (!device->context) {
        if (GN_CUDA(lane, cuDevicePrimaryCtxRetain, &context, device->handle)) {
            device->context = context;
        } else if (lane->status == GAMNUM_DEVICE_FAULT) {
            gn_device_retire(device, lane->result->message);
        }
    }
    lane->entered = GN_CUDA(lane, cuCtxPushCurrent, device->context);
}

void gn_lane_open(gn_lane *lane, int device, const gn_settings *settings, gn_result *result) {
    gn_device *state = gn_device_at(device);
    *lane = (gn_lane){.device = state,
                      .settings = *settings,
                      .result = result,
                      .multiprocessors = state->multiprocessors,
                      .max_shared_bytes = state->max_shared_bytes,
                      .arena = GN_ARENA_CALL};
    enter_context(lane);
    gn_use_queue(lane, 0);
    if (!state->opened) {
        void *flags = NULL;
        for (int slot = 0; slot < GN_CHUNKS_IN_FLIGHT; slot++) {
            gn_need_event(lane, &state->chunk_done[slot]);
        }
        if (!state->any_failed &&
            GN_CUDA(lane, cuMemHostAlloc, &flags, GN_CHUNKS_IN_FLIGHT * sizeof(int),
                    CU_MEMHOSTALLOC_DEVICEMAP)) {
            state->any_failed = flags;
        }
        state->has_kernels = gn_kernels_load(lane);
        state->opened = gn_lane_ok(lane);
    }
    lane->has_kernels = state->has_kernels;
}

static void drain_stream(gn_lane *lane, CUstream stream) {
    int code = stream ? gn_cuda.cuStreamSynchronize(stream) : 0;
    if (code != 0) {
        gn_lane_check(lane, "cuStreamSynchronize", code);
        /* Nothing says what is still in flight, so its memory can never be handed out again. */
        gn_device_retire(lane->device, lane->result->message);
        /* A library that met the dead context may have seemed only to decline. */
        if (lane->status != GAMNUM_DATA_LOST) {
            lane->status = GAMNUM_DEVICE_FAULT;
        }
        gn_format(lane->result->message, sizeof lane->result->message, "%s",
                  gn_gpu_retired(lane->device->index));
    }
}

void gn_lane_drain(gn_lane *lane) {
    for (int index = 0; index < GN_QUEUES; index++) {
        drain_stream(lane, lane->device->queue[index].stream);
    }
    for (int index = 0; index < GN_MAX_CARRIERS; index++) {
        drain_stream(lane, lane->device->carrier[index].stream);
    }
    lane->queue = lane->device->queue;
}

gamnum_status gn_lane_close(gn_lane *lane) {
    if (lane->entered) {
        if (!gn_lane_ok(lane)) {
            gn_lane_drain(lane);
        }
        CUcontext popped = NULL;
        gn_cuda.cuCtxPopCurrent(&popped);
    }
    for (int arena = 0; arena <= GN_ARENA_CALL; arena++) {
        gn_pool_release(&lane->device->pool, arena);
    }
    return lane->status;
}
