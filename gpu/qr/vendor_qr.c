/* The QR ops on cuSOLVER. It needs no kernel of ours, so triangles are cut out on the host. */
#include "gpu/qr/vendor_qr.h"

#include "base/elements.h"
#include "gpu/runtime/blas.h"
#include "gpu/staging/kernel.h"
#include "gpu/staging/transfer.h"

#include <math.h>

/* Returns the number of streams that may now take items. */
static int fork_streams(gn_lease *lease, int64_t count) {
    int streams = (int)gn_min(count, GN_STREAMS);
    for (int stream = 1; stream < streams; stream++) {
        gn_stream_wait(lease, stream, 0);
    }
    return streams;
}

static void join_streams(gn_lease *lease, int streams) {
    gn_use_stream(lease, 0);
    for (int stream = 1; stream < streams; stream++) {
        gn_stream_wait(lease, 0, stream);
    }
}

static void reserve(gn_lease *lease, gn_vendor_qr_memory *memory, size_t device_bytes,
                    size_t host_bytes) {
    if (!memory->info) {
        memory->info = gn_scratch(lease, sizeof(int));
    }
    if (!memory->device || device_bytes > memory->device_bytes) {
        memory->device = gn_scratch(lease, (int64_t)device_bytes);
        memory->device_bytes = device_bytes;
    }
    if (!memory->host || host_bytes > memory->host_bytes) {
        memory->host = gn_host_scratch(lease, (int64_t)host_bytes);
        memory->host_bytes = host_bytes;
    }
}

void gn_vendor_geqrf(gn_lease *lease, gn_vendor_qr_workspace *workspace, gamnum_view a,
                     gamnum_view tau) {
    cudaDataType type = gn_cuda_type(a.type);
    int streams = fork_streams(lease, a.count);
    for (int64_t item = 0; item < a.count && gn_lease_ok(lease); item++) {
        gn_use_stream(lease, (int)(item % streams));
        cusolverDnHandle_t solver = gn_cusolver(lease);
        cusolverDnParams_t params = lease->stream->solver_params;
        gn_vendor_qr_memory *memory = &workspace->stream[item % streams];
        if (item < streams) {
            size_t device_bytes = 0;
            size_t host_bytes = 0;
            GN_CUDA(lease, cusolverDnXgeqrf_bufferSize, solver, params, a.rows, a.cols, type,
                    a.data, a.col_stride, type, tau.data, type, &device_bytes, &host_bytes);
            reserve(lease, memory, device_bytes, host_bytes);
        }
        GN_CUDA(lease, cusolverDnXgeqrf, solver, params, a.rows, a.cols, type, gn_at(a, 0, 0, item),
                a.col_stride, type, gn_at(tau, 0, 0, item), type, memory->device,
                memory->device_bytes, memory->host, memory->host_bytes, memory->info);
    }
    join_streams(lease, streams);
}

static void multiply(gn_lease *lease, gn_vendor_qr_workspace *workspace, gamnum_view qr,
                     gamnum_view tau, bool transpose, gamnum_view c) {
    cublasOperation_t operation = transpose ? CUBLAS_OP_T : CUBLAS_OP_N;
    cusolverDnHandle_t solver = gn_cusolver(lease);
    int length = 0;
    GN_TYPED_CUDA(lease, c.type, cusolverDn, ormqr_bufferSize, solver, CUBLAS_SIDE_LEFT, operation,
                  (int)c.rows, (int)c.cols, (int)tau.rows, qr.data, (int)qr.col_stride, tau.data,
                  c.data, (int)c.col_stride, &length);
    int streams = fork_streams(lease, c.count);
    for (int64_t item = 0; item < c.count && gn_lease_ok(lease); item++) {
        gn_use_stream(lease, (int)(item % streams));
        gn_vendor_qr_memory *memory = &workspace->stream[item % streams];
        reserve(lease, memory, (size_t)(length * gn_type_size(c.type)), 0);
        solver = gn_cusolver(lease);
        GN_TYPED_CUDA(lease, c.type, cusolverDn, ormqr, solver, CUBLAS_SIDE_LEFT, operation,
                      (int)c.rows, (int)c.cols, (int)tau.rows, gn_at(qr, 0, 0, item),
                      (int)qr.col_stride, gn_at(tau, 0, 0, item), gn_at(c, 0, 0, item),
                      (int)c.col_stride, memory->device, length, memory->info);
    }
    join_streams(lease, streams);
}

/* Its data is NULL once the lease has failed. */
static gamnum_view host_like(gn_lease *lease, gamnum_view view) {
    return gn_packed_like(view, gn_host_scratch(lease, gn_bytes(view)));
}

static gamnum_view download_top(gn_lease *lease, gamnum_view from, int64_t rows) {
    from.rows = rows;
    gamnum_view host = host_like(lease, from);
    if (gn_synchronize(lease)) {
        gn_transfer_view(lease, from, host);
    }
    return host;
}

static void upload(gn_lease *lease, gamnum_view host, gamnum_view to) {
    if (gn_lease_ok(lease)) {
        gn_transfer_view(lease, host, to);
    }
}

static void set_identity(gn_lease *lease, gamnum_view q) {
    gamnum_view host = host_like(lease, q);
    if (gn_lease_ok(lease)) {
        gn_fill(host, 0);
        gamnum_view diagonals = gn_block(host, 0, 0, q.cols, 1);
        diagonals.row_stride += host.col_stride;
        gn_fill(diagonals, 1);
    }
    upload(lease, host, q);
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

static void solve(gn_lease *lease, gn_task *task, gn_vendor_qr_workspace *workspace,
                  gamnum_view tau) {
    const gn_job *job = &task->job;
    gamnum_view qr = job->operand[GN_QR_A];
    gamnum_view b = job->operand[GN_QR_B];
    gamnum_view x = job->operand[GN_QR_RESULT];
    int64_t info_bytes = job->count * (int64_t)sizeof(int);
    int *info = gn_host_scratch(lease, info_bytes);
    gamnum_view r = download_top(lease, qr, job->n);
    for (int64_t item = 0; item < job->count && gn_lease_ok(lease); item++) {
        info[item] = first_dependent_column(gn_items(r, item, 1), gn_rank_tolerance(job));
    }
    task->vendor_info = gn_scratch(lease, info_bytes);
    gn_write(lease, task->vendor_info, info, info_bytes);
    multiply(lease, workspace, qr, tau, true, b);
    upload(lease, download_top(lease, b, job->n), x);
    gn_gpu_trsm(lease, gn_block(qr, 0, 0, job->n, job->n), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, x);
}

static void run(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gamnum_view a = job->operand[GN_QR_A];
    gamnum_view tau = gn_qr_tau(lease, job);
    gamnum_view result = job->operand[GN_QR_RESULT];
    gn_op_id op = job->op->id;
    gn_vendor_qr_workspace workspace = {0};
    if (op != GN_OP_QR_APPLY && op != GN_OP_QR_Q) {
        gn_vendor_geqrf(lease, &workspace, a, tau);
    }
    if (op == GN_OP_LEAST_SQUARES) {
        solve(lease, task, &workspace, tau);
    } else if (op == GN_OP_QR_R) {
        gamnum_view r = download_top(lease, a, result.rows);
        if (gn_lease_ok(lease)) {
            gn_zero_upper(gamnum_transposed(r));
        }
        upload(lease, r, result);
    } else if (op == GN_OP_QR_Q) {
        set_identity(lease, result);
        multiply(lease, &workspace, a, tau, false, result);
    } else if (op == GN_OP_QR_APPLY) {
        multiply(lease, &workspace, a, tau, *(const bool *)job->parameters, result);
    }
}

const gn_gpu_kernel gn_gpu_vendor_qr = {.name = "cusolver_geqrf",
                                        .ops = GN_QR_OPS,
                                        .style = GN_LAPACK_LIKE,
                                        .vendor_only = true,
                                        .can_run = gn_qr_fits_vendor,
                                        .run = run};
