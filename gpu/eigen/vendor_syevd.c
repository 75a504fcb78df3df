/* The symmetric eigenproblem on cuSOLVER. */
#include "gpu/staging/kernel.h"

/* Beyond this a loop of single calls is as fast, and wants far less workspace. */
enum { LARGEST_BATCHED = 1024 };

/* Some releases of the batched routine refuse more items, or need a zeroed workspace. */
enum { MOST_BATCHED_ITEMS = 32000 };

static void run(gn_lease *lease, gn_task *task) {
    const gamnum_view a = task->job.operand[GN_EIG_A];
    const gamnum_view values = task->job.operand[GN_EIG_VALUES];
    const cusolverEigMode_t mode = gn_present(task->job.operand[GN_EIG_VECTORS])
                                       ? CUSOLVER_EIG_MODE_VECTOR
                                       : CUSOLVER_EIG_MODE_NOVECTOR;
    const cudaDataType type = gn_cuda_type(a.type);
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    cusolverDnHandle_t solver = gn_cusolver(lease);
    cusolverDnParams_t params = lease->stream->solver_params;
    const bool batched = gn_cuda.cusolverDnXsyevBatched && a.count > 1 &&
                         a.rows <= LARGEST_BATCHED && gn_is_packed(a) && gn_is_packed(values);
    /* The batched routine indexes with 32 bits. */
    const int64_t most = gn_min(INT32_MAX / 8 / (a.rows * a.rows), MOST_BATCHED_ITEMS);
    const int64_t step = batched ? gn_min(a.count, most) : 1;
    size_t device_bytes = 0;
    size_t host_bytes = 0;
    if (batched) {
        GN_CUDA(lease, cusolverDnXsyevBatched_bufferSize, solver, params, mode, lower, a.rows, type,
                a.data, a.col_stride, type, values.data, type, &device_bytes, &host_bytes, step);
    } else {
        GN_CUDA(lease, cusolverDnXsyevd_bufferSize, solver, params, mode, lower, a.rows, type,
                a.data, a.col_stride, type, values.data, type, &device_bytes, &host_bytes);
    }
    void *device_work = gn_scratch(lease, (int64_t)device_bytes);
    void *host_work = gn_host_scratch(lease, (int64_t)host_bytes);
    task->vendor_info = gn_scratch(lease, a.count * (int64_t)sizeof(int));
    for (int64_t item = 0; item < a.count && gn_lease_ok(lease); item += step) {
        if (batched) {
            gn_zero(lease, device_work, (int64_t)device_bytes);
            GN_CUDA(lease, cusolverDnXsyevBatched, solver, params, mode, lower, a.rows, type,
                    gn_at(a, 0, 0, item), a.col_stride, type, gn_at(values, 0, 0, item), type,
                    device_work, device_bytes, host_work, host_bytes, task->vendor_info + item,
                    gn_min(step, a.count - item));
        } else {
            GN_CUDA(lease, cusolverDnXsyevd, solver, params, mode, lower, a.rows, type,
                    gn_at(a, 0, 0, item), a.col_stride, type, gn_at(values, 0, 0, item), type,
                    device_work, device_bytes, host_work, host_bytes, task->vendor_info + item);
        }
    }
}

const gn_gpu_kernel gn_gpu_vendor_syevd = {.name = "cusolver_syevd",
                                           .ops = GN_OP_BIT(SYEVD),
                                           .style = GN_LAPACK_LIKE,
                                           .vendor_only = true,
                                           .run = run};
