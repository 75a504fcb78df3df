/* The Cholesky family on cuSOLVER and cuBLAS. */
#include "gpu/blas.h"
#include "gpu/device_views.h"
#include "gpu/kernel.h"
#include "gpu/transfer.h"
#include "src/base/elements.h"

#include <math.h>

static void factor_batched(gn_lane *lane, gamnum_view a, int *info) {
    cusolverDnHandle_t solver = gn_solver(lane);
    void *items = gn_item_pointers(lane, a);
    GN_TYPED_CUDA(lane, a.type, cusolverDn, potrfBatched, solver, CUBLAS_FILL_MODE_LOWER,
                  (int)a.rows, items, (int)a.col_stride, info, (int)a.count);
    if (lane->has_kernels) {
        /* It may have used the upper triangle as scratch. */
        gn_device_copy(lane, a, a, GN_LOWER);
    }
}

/* One factorization leaves most of the card idle until n is in the thousands, so several run at
 * once. */
static void factor_singly(gn_lane *lane, gamnum_view a, int *info) {
    const cudaDataType type = gn_cuda_type(a.type);
    const int queues = (int)gn_min(a.count, GN_QUEUES);
    for (int queue = 0; queue < queues; queue++) {
        gn_queue_wait(lane, queue, 0);
    }
    for (int queue = 0; queue < queues; queue++) {
        gn_use_queue(lane, queue);
        cusolverDnHandle_t solver = gn_solver(lane);
        cusolverDnParams_t params = lane->queue->solver_params;
        size_t device_bytes = 0;
        size_t host_bytes = 0;
        GN_CUDA(lane, cusolverDnXpotrf_bufferSize, solver, params, CUBLAS_FILL_MODE_LOWER, a.rows,
                type, a.data, a.col_stride, type, &device_bytes, &host_bytes);
        void *device_work = gn_scratch(lane, (int64_t)device_bytes);
        void *host_work = gn_host_scratch(lane, (int64_t)host_bytes);
        for (int64_t item = queue; item < a.count && gn_lane_ok(lane); item += queues) {
            GN_CUDA(lane, cusolverDnXpotrf, solver, params, CUBLAS_FILL_MODE_LOWER, a.rows, type,
                    gn_at(a, 0, 0, item), a.col_stride, type, device_work, device_bytes, host_work,
                    host_bytes, info + item);
        }
    }
    gn_use_queue(lane, 0);
    for (int queue = 0; queue < queues; queue++) {
        gn_queue_wait(lane, 0, queue);
    }
}

static void factor(gn_lane *lane, gn_task *task) {
    gamnum_view a = task->job.operand[GN_CHOL_A];
    task->vendor_info = gn_scratch(lane, a.count * (int64_t)sizeof(int));
    task->diagonals = gn_scratch_batch(lane, a.type, a.rows, 1, a.count);
    (gn_vendor_prefers_batched(a) ? factor_batched : factor_singly)(lane, a, task->vendor_info);
    gn_copy_diagonals(lane, a, task->diagonals);
}

static void solve(gn_lane *lane, gamnum_view l, gamnum_view b) {
    gn_gpu_trsm(lane, l, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, b);
    gn_gpu_trsm(lane, l, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T, b);
}

/* Summed on the host, so that it needs no kernel of ours. */
static void log_determinant(gn_lane *lane, gamnum_view diagonals, gamnum_view logdet) {
    gamnum_view host = gn_packed_like(diagonals, gn_host_scratch(lane, gn_bytes(diagonals)));
    gamnum_view sums = gn_packed_like(logdet, gn_host_scratch(lane, gn_bytes(logdet)));
    if (!gn_read(lane, host.data, diagonals.data, gn_bytes(host))) {
        return;
    }
    for (int64_t item = 0; item < host.count; item++) {
        double sum = 0;
        for (int64_t row = 0; row < host.rows; row++) {
            sum += 2 * log(gn_element(gn_items(host, item, 1), row, 0));
        }
        gn_fill(gn_items(sums, item, 1), sum);
    }
    gn_transfer_view(lane, sums, logdet);
}

/* A^-1 = Y'Y with Y = L^-1. */
static void invert(gn_lane *lane, gamnum_view l) {
    gamnum_view y = gn_scratch_batch(lane, l.type, l.rows, l.rows, l.count);
    gamnum_view ones = gamnum_batch(l.type, NULL, l.rows, 1, l.count);
    ones.data = gn_host_scratch(lane, gn_bytes(ones));
    gn_zero(lane, y.data, gn_bytes(y));
    if (!gn_synchronize(lane)) {
        return;
    }
    gn_fill(ones, 1);
    gamnum_view diagonal = gn_block(y, 0, 0, y.rows, 1);
    diagonal.row_stride = y.rows + 1;
    gn_transfer_view(lane, ones, diagonal);
    gn_gpu_trsm(lane, l, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, y);
    gn_gpu_gemm(lane, 1, gamnum_transposed(y), y, 0, l);
}

static void run(gn_lane *lane, gn_task *task) {
    const gamnum_view *operand = task->job.operand;
    if (task->job.op->id != GN_OP_CHOL_BACKSOLVE) {
        factor(lane, task);
    }
    if (gn_present(operand[GN_CHOL_X])) {
        solve(lane, operand[GN_CHOL_A], operand[GN_CHOL_X]);
    }
    if (gn_present(operand[GN_CHOL_LOGDET])) {
        log_determinant(lane, task->diagonals, operand[GN_CHOL_LOGDET]);
    }
    if (gn_present(operand[GN_CHOL_INVERSE])) {
        invert(lane, operand[GN_CHOL_A]);
    }
}

const gn_gpu_kernel gn_gpu_vendor_cholesky = {
    "cusolver_potrf", GN_CHOLESKY_OPS, GN_PLAIN, true, NULL, run};
