/* The QR family on cuSOLVER. It needs no kernel of ours, so triangles are cut out on the host. */
#include "gpu/vendor_qr.h"

#include "gpu/blas.h"
#include "gpu/kernel.h"
#include "gpu/transfer.h"
#include "src/base/elements.h"

#include <math.h>

/* Returns the number of queues that may now take items. */
static int fork_queues(gn_lane *lane, int64_t count) {
    int queues = (int)gn_min(count, GN_QUEUES);
    for (int queue = 1; queue < queues; queue++) {
        gn_queue_wait(lane, queue, 0);
    }
    return queues;
}

static void join_queues(gn_lane *lane, int queues) {
    gn_use_queue(lane, 0);
    for (int queue = 1; queue < queues; queue++) {
        gn_queue_wait(lane, 0, queue);
    }
}

static void reserve(gn_lane *lane, gn_vendor_qr_memory *memory, size_t device_bytes,
                    size_t host_bytes) {
    if (!memory->info) {
        memory->info = gn_scratch(lane, sizeof(int));
    }
    if (!memory->device || device_bytes > memory->device_bytes) {
        memory->device = gn_scratch(lane, (int64_t)device_bytes);
        memory->device_bytes = device_bytes;
    }
    if (!memory->host || host_bytes > memory->host_bytes) {
        memory->host = gn_host_scratch(lane, (int64_t)host_bytes);
        memory->host_bytes = host_bytes;
    }
}

void gn_vendor_geqrf(gn_lane *lane, gn_vendor_qr_workspace *workspace, gamnum_view a,
                     gamnum_view tau) {
    cudaDataType type = gn_cuda_type(a.type);
    int queues = fork_queues(lane, a.count);
    for (int64_t item = 0; item < a.count && gn_lane_ok(lane); item++) {
        gn_use_queue(lane, (int)(item % queues));
        cusolverDnHandle_t solver = gn_solver(lane);
        cusolverDnParams_t params = lane->queue->solver_params;
        gn_vendor_qr_memory *memory = &workspace->queue[item % queues];
        if (item < queues) {
            size_t device_bytes = 0;
            size_t host_bytes = 0;
            GN_CUDA(lane, cusolverDnXgeqrf_bufferSize, solver, params, a.rows, a.cols, type, a.data,
                    a.col_stride, type, tau.data, type, &device_bytes, &host_bytes);
            reserve(lane, memory, device_bytes, host_bytes);
        }
        GN_CUDA(lane, cusolverDnXgeqrf, solver, params, a.rows, a.cols, type, gn_at(a, 0, 0, item),
                a.col_stride, type, gn_at(tau, 0, 0, item), type, memory->device,
                memory->device_bytes, memory->host, memory->host_bytes, memory->info);
    }
    join_queues(lane, queues);
}

static void multiply(gn_lane *lane, gn_vendor_qr_workspace *workspace, gamnum_view qr,
                     gamnum_view tau, bool transpose, gamnum_view c) {
    cublasOperation_t operation = transpose ? CUBLAS_OP_T : CUBLAS_OP_N;
    cusolverDnHandle_t solver = gn_solver(lane);
    int length = 0;
    GN_TYPED_CUDA(lane, c.type, cusolverDn, ormqr_bufferSize, solver, CUBLAS_SIDE_LEFT, operation,
                  (int)c.rows, (int)c.cols, (int)tau.rows, qr.data, (int)qr.col_stride, tau.data,
                  c.data, (int)c.col_stride, &length);
    int queues = fork_queues(lane, c.count);
    for (int64_t item = 0; item < c.count && gn_lane_ok(lane); item++) {
        gn_use_queue(lane, (int)(item % queues));
        gn_vendor_qr_memory *memory = &workspace->queue[item % queues];
        reserve(lane, memory, (size_t)(length * gn_type_size(c.type)), 0);
        solver = gn_solver(lane);
        GN_TYPED_CUDA(lane, c.type, cusolverDn, ormqr, solver, CUBLAS_SIDE_LEFT, operation,
                      (int)c.rows, (int)c.cols, (int)tau.rows, gn_at(qr, 0, 0, item),
                      (int)qr.col_stride, gn_at(tau, 0, 0, item), gn_at(c, 0, 0, item),
                      (int)c.col_stride, memory->device, length, memory->info);
    }
    join_queues(lane, queues);
}

/* Its data is NULL once the lane has failed. */
static gamnum_view host_like(gn_lane *lane, gamnum_view view) {
    return gn_packed_like(view, gn_host_scratch(lane, gn_bytes(view)));
}

static gamnum_view download_top(gn_lane *lane, gamnum_view from, int64_t rows) {
    from.rows = rows;
    gamnum_view host = host_like(lane, from);
    if (gn_synchronize(lane)) {
        gn_transfer_view(lane, from, host);
    }
    return host;
}

static void upload(gn_lane *lane, gamnum_view host, gamnum_view to) {
    if (gn_lane_ok(lane)) {
        gn_transfer_view(lane, host, to);
    }
}

static void set_identity(gn_lane *lane, gamnum_view q) {
    gamnum_view host = host_like(lane, q);
    if (gn_lane_ok(lane)) {
        gn_fill(host, 0);
        gamnum_view diagonals = gn_block(host, 0, 0, q.cols, 1);
        diagonals.row_stride += host.col_stride;
        gn_fill(diagonals, 1);
    }
    upload(lane, host, q);
}

static int first_dependent_column(gamnum_view r, double tolerance) {
    for (int64_t col = 0; col < r.cols; col++) {
        double norm = 0;
        for (int64_t row = 0; row <= col; row++) {
            norm = hypot(norm, gn_element(r, row, col));
        }
        if (isfinite(norm) && fabs(gn_element(r, col, col)) <= tolerance * norm) {
            return (int)col + 1;
        }
    }
    return 0;
}

static void solve(gn_lane *lane, gn_task *task, gn_vendor_qr_workspace *workspace,
                  gamnum_view tau) {
    const gn_job *job = &task->job;
    gamnum_view qr = job->operand[GN_QR_A];
    gamnum_view b = job->operand[GN_QR_B];
    gamnum_view x = job->operand[GN_QR_RESULT];
    int64_t info_bytes = job->count * (int64_t)sizeof(int);
    int *info = gn_host_scratch(lane, info_bytes);
    gamnum_view r = download_top(lane, qr, job->n);
    for (int64_t item = 0; item < job->count && gn_lane_ok(lane); item++) {
        info[item] = first_dependent_column(gn_items(r, item, 1), gn_rank_tolerance(job));
    }
    task->vendor_info = gn_scratch(lane, info_bytes);
    gn_write(lane, task->vendor_info, info, info_bytes);
    multiply(lane, workspace, qr, tau, true, b);
    upload(lane, download_top(lane, b, job->n), x);
    gn_gpu_trsm(lane, gn_block(qr, 0, 0, job->n, job->n), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, x);
}

static void run(gn_lane *lane, gn_task *task) {
    const gn_job *job = &task->job;
    gamnum_view a = job->operand[GN_QR_A];
    gamnum_view tau = gn_qr_tau(lane, job);
    gamnum_view result = job->operand[GN_QR_RESULT];
    gn_op_id op = job->op->id;
    gn_vendor_qr_workspace workspace = {0};
    if (op != GN_OP_QR_APPLY && op != GN_OP_QR_Q) {
        gn_vendor_geqrf(lane, &workspace, a, tau);
    }
    if (op == GN_OP_LEAST_SQUARES) {
        solve(lane, task, &workspace, tau);
    } else if (op == GN_OP_QR_R) {
        gamnum_view r = download_top(lane, a, result.rows);
        if (gn_lane_ok(lane)) {
            gn_zero_upper(gamnum_transposed(r));
        }
        upload(lane, r, result);
    } else if (op == GN_OP_QR_Q) {
        set_identity(lane, result);
        multiply(lane, &workspace, a, tau, false, result);
    } else if (op == GN_OP_QR_APPLY) {
        multiply(lane, &workspace, a, tau, *(const bool *)job->parameters, result);
    }
}

const gn_gpu_kernel gn_gpu_vendor_qr = {.name = "cusolver_geqrf",
                                        .ops = GN_QR_OPS,
                                        .style = GN_PLAIN,
                                        .vendor_only = true,
                                        .can_run = gn_qr_fits_vendor,
                                        .run = run};
