/* The Cholesky ops on cuSOLVER and cuBLAS. */
#include "gpu/cholesky/chol_factor.h"
#include "gpu/runtime/blas.h"
#include "gpu/staging/views.h"

static void factor_batched(gn_lease *lease, gamnum_view a, int *info) {
    cusolverDnHandle_t solver = gn_cusolver(lease);
    void *items = gn_item_pointers(lease, a);
    GN_TYPED_CUDA(lease, a.type, cusolverDn, potrfBatched, solver, CUBLAS_FILL_MODE_LOWER,
                  (int)a.rows, items, (int)a.col_stride, info, (int)a.count);
    if (lease->has_kernels) {
        /* It may have used the upper triangle as scratch. */
        gn_device_copy(lease, a, a, GN_LOWER);
    }
}

/* One factorization leaves most of the card idle until n is in the thousands, so several run at
 * once. */
static void factor_singly(gn_lease *lease, gamnum_view a, int *info) {
    const cudaDataType type = gn_cuda_type(a.type);
    const int streams = (int)gn_min(a.count, GN_STREAMS);
    for (int stream = 0; stream < streams; stream++) {
        gn_stream_wait(lease, stream, 0);
    }
    for (int stream = 0; stream < streams; stream++) {
        gn_use_stream(lease, stream);
        cusolverDnHandle_t solver = gn_cusolver(lease);
        cusolverDnParams_t params = lease->stream->solver_params;
        size_t device_bytes = 0;
        size_t host_bytes = 0;
        GN_CUDA(lease, cusolverDnXpotrf_bufferSize, solver, params, CUBLAS_FILL_MODE_LOWER, a.rows,
                type, a.data, a.col_stride, type, &device_bytes, &host_bytes);
        void *device_work = gn_scratch(lease, (int64_t)device_bytes);
        void *host_work = gn_host_scratch(lease, (int64_t)host_bytes);
        for (int64_t item = stream; item < a.count && gn_lease_ok(lease); item += streams) {
            GN_CUDA(lease, cusolverDnXpotrf, solver, params, CUBLAS_FILL_MODE_LOWER, a.rows, type,
                    gn_at(a, 0, 0, item), a.col_stride, type, device_work, device_bytes, host_work,
                    host_bytes, info + item);
        }
    }
    gn_use_stream(lease, 0);
    for (int stream = 0; stream < streams; stream++) {
        gn_stream_wait(lease, 0, stream);
    }
}

static void factor(gn_lease *lease, gn_task *task) {
    gamnum_view a = task->job.operand[GN_CHOL_A];
    task->vendor_info = gn_scratch(lease, a.count * (int64_t)sizeof(int));
    task->diagonals = gn_scratch_batch(lease, a.type, a.rows, 1, a.count);
    (gn_vendor_prefers_batched(a) ? factor_batched : factor_singly)(lease, a, task->vendor_info);
    gn_copy_diagonals(lease, a, task->diagonals);
}

static void run(gn_lease *lease, gn_task *task) {
    if (task->job.op->id != GN_OP_CHOL_BACKSOLVE) {
        factor(lease, task);
    }
    gn_chol_use_factor(lease, task);
}

static bool can_run(const gn_lease *lease, const gn_job *job) {
    (void)lease;
    return !gn_job_is_ragged(job);
}

const gn_gpu_kernel gn_gpu_vendor_cholesky = {.name = "cusolver_potrf",
                                              .ops = GN_CHOLESKY_OPS,
                                              .style = GN_LAPACK_LIKE,
                                              .vendor_only = true,
                                              .can_run = can_run,
                                              .run = run};
