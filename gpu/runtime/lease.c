#include "gpu/runtime/lease.h"

#include "gpu/backend.h"

#include <string.h>

void gn_lease_fail(gn_lease *lease, gamnum_status status, const char *format, ...) {
    if (gn_lease_ok(lease)) {
        va_list arguments;
        va_start(arguments, format);
        gn_vformat(lease->result->message, sizeof lease->result->message, format, arguments);
        va_end(arguments);
        lease->status = status;
    }
}

/* After these, every call in the context fails: bad ECC or NVLink, a contained error, an illegal
 * address, a time-out, a destroyed context, an assertion, the faults of a running kernel, leaked
 * tensor memory, the end of an MPS client, and the fault of an external device. */
bool gn_poisons_context(int code) {
    static const int codes[] = {214, 220, 226, 700, 702, 709, 710, 714,
                                715, 716, 717, 718, 719, 721, 810, 911};
    bool found = false;
    for (size_t index = 0; index < sizeof codes / sizeof *codes; index++) {
        found |= code == codes[index];
    }
    return found;
}

static void check_library(gn_lease *lease, const char *function, int code) {
    bool blas = strncmp(function, "cublas", 6) == 0;
    if (code == (blas ? CUBLAS_STATUS_ALLOC_FAILED : CUSOLVER_STATUS_ALLOC_FAILED)) {
        gn_lease_fail(lease, GAMNUM_OUT_OF_MEMORY, "%s: out of memory (%d)", function, code);
    } else if (strstr(function, "_bufferSize")) {
        /* The vendor's way of saying that a size is beyond it. */
        gn_lease_fail(lease, GAMNUM_TOO_LARGE, "%s refused this size (%d)", function, code);
    } else {
        gn_lease_fail(lease, GAMNUM_DEVICE_FAULT, "%s failed (%d)", function, code);
    }
}

bool gn_lease_check(gn_lease *lease, const char *function, int code) {
    if (code == 0) {
        return gn_lease_ok(lease);
    }
    /* The driver's functions are cuXxx; the libraries' are cublasXxx and cusolverXxx. */
    if (function[2] >= 'a') {
        check_library(lease, function, code);
        return false;
    }
    char message[GN_MESSAGE_SIZE];
    gn_format(message, sizeof message, "%s: %s (%d)", function, gn_driver_message(code), code);
    if (gn_poisons_context(code)) {
        gn_device_retire(lease->device, message);
    }
    gn_lease_fail(lease,
                  code == CUDA_ERROR_OUT_OF_MEMORY ? GAMNUM_OUT_OF_MEMORY : GAMNUM_DEVICE_FAULT,
                  "%s", message);
    return false;
}

/* A failed call may leave anything in its result, so handles are kept only on success. */
void gn_need_stream(gn_lease *lease, CUstream *stream, int priority) {
    CUstream made = NULL;
    /* Flags of 0 make it wait for the legacy default stream. */
    if (!*stream && GN_CUDA(lease, cuStreamCreateWithPriority, &made, 0, priority)) {
        *stream = made;
    }
}

void gn_need_event(gn_lease *lease, CUevent *event) {
    CUevent made = NULL;
    if (!*event && GN_CUDA(lease, cuEventCreate, &made, CU_EVENT_DISABLE_TIMING)) {
        *event = made;
    }
}

static gn_stream *stream_at(gn_lease *lease, int index) {
    gn_stream *stream = &lease->device->stream[index];
    gn_need_stream(lease, &stream->handle, index == 1 ? -1 : 0);
    gn_need_event(lease, &stream->event);
    return stream;
}

void gn_use_stream(gn_lease *lease, int index) { lease->stream = stream_at(lease, index); }

void gn_stream_wait(gn_lease *lease, int waiter, int awaited) {
    gn_stream *later = stream_at(lease, waiter);
    gn_stream *earlier = stream_at(lease, awaited);
    if (waiter != awaited) {
        GN_CUDA(lease, cuEventRecord, earlier->event, earlier->handle);
        GN_CUDA(lease, cuStreamWaitEvent, later->handle, earlier->event, 0);
    }
}

void gn_follow_callers_stream(gn_lease *lease) {
    if (lease->settings.stream) {
        GN_CUDA(lease, cuEventRecord, lease->stream->event, lease->settings.stream);
        GN_CUDA(lease, cuStreamWaitEvent, lease->stream->handle, lease->stream->event, 0);
    }
}

cublasHandle_t gn_blas(gn_lease *lease) {
    gn_stream *stream = lease->stream;
    cublasHandle_t made = NULL;
    if (!stream->blas && GN_CUDA(lease, cublasCreate, &made)) {
        stream->blas = made;
    }
    if (!stream->blas_ready) {
        cublasMath_t mode = gn_cublas_is_overridden ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH;
        stream->blas_ready = GN_CUDA(lease, cublasSetStream, stream->blas, stream->handle) &&
                             GN_CUDA(lease, cublasSetMathMode, stream->blas, mode);
    }
    return stream->blas;
}

cusolverDnHandle_t gn_cusolver(gn_lease *lease) {
    gn_stream *stream = lease->stream;
    cusolverDnHandle_t made = NULL;
    cusolverDnParams_t params = NULL;
    if (!stream->solver && GN_CUDA(lease, cusolverDnCreate, &made)) {
        stream->solver = made;
    }
    if (!stream->solver_params &&
        GN_CUDA(lease, cusolverDnSetStream, stream->solver, stream->handle) &&
        GN_CUDA(lease, cusolverDnCreateParams, &params)) {
        stream->solver_params = params;
    }
    return stream->solver;
}

bool gn_synchronize(gn_lease *lease) {
    return GN_CUDA(lease, cuStreamSynchronize, lease->stream->handle);
}

void gn_zero(gn_lease *lease, void *device, int64_t bytes) {
    GN_CUDA(lease, cuMemsetD8Async, gn_address(device), 0, (size_t)bytes, lease->stream->handle);
}

void gn_write(gn_lease *lease, void *device, const void *host, int64_t bytes) {
    if (GN_CUDA(lease, cuMemcpyHtoDAsync, gn_address(device), host, (size_t)bytes,
                lease->stream->handle)) {
        lease->result->bytes_to_device += bytes;
    }
}

bool gn_read(gn_lease *lease, void *host, const void *device, int64_t bytes) {
    if (GN_CUDA(lease, cuMemcpyDtoHAsync, host, gn_address(device), (size_t)bytes,
                lease->stream->handle)) {
        lease->result->bytes_from_device += bytes;
    }
    return gn_synchronize(lease);
}

static void drain_stream(gn_lease *lease, CUstream stream) {
    int code = stream ? gn_cuda.cuStreamSynchronize(stream) : 0;
    if (code != 0) {
        gn_lease_check(lease, "cuStreamSynchronize", code);
        /* Nothing says what is still in flight, so its memory can never be handed out again. */
        gn_device_retire(lease->device, lease->result->message);
        /* A library that met the dead context may have seemed only to decline. */
        if (lease->status != GAMNUM_DATA_LOST) {
            lease->status = GAMNUM_DEVICE_FAULT;
        }
        gn_format(lease->result->message, sizeof lease->result->message, "%s",
                  gn_gpu_retired(lease->device->index));
    }
}

void gn_lease_drain(gn_lease *lease) {
    for (int index = 0; index < GN_STREAMS; index++) {
        drain_stream(lease, lease->device->stream[index].handle);
    }
    for (int index = 0; index < GN_MAX_COPIERS; index++) {
        drain_stream(lease, lease->device->copier[index].stream);
    }
    lease->stream = lease->device->stream;
}
