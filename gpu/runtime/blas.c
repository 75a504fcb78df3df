#include "gpu/runtime/blas.h"

typedef union scalar {
    double f64;
    float f32;
} scalar;

static scalar scalar_of(gamnum_type type, double value) {
    return type == GAMNUM_F32 ? (scalar){.f32 = (float)value} : (scalar){.f64 = value};
}

static cublasOperation_t operation_for(gamnum_view view) {
    return gn_is_column_major(view) ? CUBLAS_OP_N : CUBLAS_OP_T;
}

static int leading(gamnum_view view) {
    return (int)(gn_is_column_major(view) ? view.col_stride : gn_max(view.row_stride, view.cols));
}

static cublasComputeType_t full_precision(gamnum_type type) {
    if (gn_cublas_is_overridden) {
        return type == GAMNUM_F32 ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_64F_PEDANTIC;
    }
    return type == GAMNUM_F32 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;
}

static void gemm(gn_lease *lease, cublasComputeType_t compute, double alpha, gamnum_view a,
                 gamnum_view b, double beta, gamnum_view c) {
    scalar typed_alpha = scalar_of(c.type, alpha);
    scalar typed_beta = scalar_of(c.type, beta);
    cudaDataType type = gn_cuda_type(c.type);
    cublasHandle_t blas = gn_blas(lease);
    GN_CUDA(lease, cublasGemmStridedBatchedEx, blas, operation_for(a), operation_for(b),
            (int)c.rows, (int)c.cols, (int)a.cols, &typed_alpha, a.data, type, leading(a),
            a.item_stride, b.data, type, leading(b), b.item_stride, &typed_beta, c.data, type,
            (int)c.col_stride, c.item_stride, (int)c.count, compute, CUBLAS_GEMM_DEFAULT);
}

void gn_gpu_gemm(gn_lease *lease, double alpha, gamnum_view a, gamnum_view b, double beta,
                 gamnum_view c) {
    gemm(lease, full_precision(c.type), alpha, a, b, beta, c);
}

void gn_gpu_gemm_tf32(gn_lease *lease, double alpha, gamnum_view a, gamnum_view b, double beta,
                      gamnum_view c) {
    gemm(lease, CUBLAS_COMPUTE_32F_FAST_TF32, alpha, a, b, beta, c);
}

bool gn_vendor_prefers_batched(gamnum_view view) { return view.count > 1 + view.rows / 256; }

void *gn_item_pointers(gn_lease *lease, gamnum_view view) {
    int64_t bytes = view.count * (int64_t)sizeof(void *);
    void *device = gn_scratch(lease, bytes);
    void **host = gn_host_scratch(lease, bytes);
    for (int64_t item = 0; host && item < view.count; item++) {
        host[item] = gn_at(view, 0, 0, item);
    }
    gn_write(lease, device, host, bytes);
    return device;
}

/* trsm with a few columns takes as long as a trsv for each in turn, so they go side by side. */
enum { MOST_COLUMNS_APART = 4 };

static void solve_columns(gn_lease *lease, gamnum_view t, cublasFillMode_t triangle,
                          cublasOperation_t operation, gamnum_view b) {
    for (int col = 1; col < b.cols; col++) {
        gn_stream_wait(lease, col, 0);
    }
    for (int col = (int)b.cols - 1; col >= 0; col--) {
        gn_use_stream(lease, col);
        cublasHandle_t blas = gn_blas(lease);
        GN_TYPED_CUDA(lease, b.type, cublas, trsv, blas, triangle, operation, CUBLAS_DIAG_NON_UNIT,
                      (int)b.rows, (const void *)t.data, (int)t.col_stride, gn_at(b, 0, col, 0), 1);
    }
    for (int col = 1; col < b.cols; col++) {
        gn_stream_wait(lease, 0, col);
    }
}

void gn_gpu_trsm(gn_lease *lease, gamnum_view t, cublasFillMode_t triangle,
                 cublasOperation_t operation, gamnum_view b) {
    cublasHandle_t blas = gn_blas(lease);
    const scalar one = scalar_of(b.type, 1);
    const int n = (int)b.rows;
    const int t_leading = (int)t.col_stride;
    if (gn_vendor_prefers_batched(t)) {
        void *t_items = gn_item_pointers(lease, t);
        void *b_items = gn_item_pointers(lease, b);
        GN_TYPED_CUDA(lease, b.type, cublas, trsmBatched, blas, CUBLAS_SIDE_LEFT, triangle,
                      operation, CUBLAS_DIAG_NON_UNIT, n, (int)b.cols, (const void *)&one, t_items,
                      t_leading, b_items, (int)b.col_stride, (int)b.count);
        return;
    }
    for (int64_t item = 0; item < b.count && gn_lease_ok(lease); item++) {
        if (b.cols <= MOST_COLUMNS_APART) {
            solve_columns(lease, gn_items(t, item, 1), triangle, operation, gn_items(b, item, 1));
        } else {
            GN_TYPED_CUDA(lease, b.type, cublas, trsm, blas, CUBLAS_SIDE_LEFT, triangle, operation,
                          CUBLAS_DIAG_NON_UNIT, n, (int)b.cols, (const void *)&one,
                          (const void *)gn_at(t, 0, 0, item), t_leading, gn_at(b, 0, 0, item),
                          (int)b.col_stride);
        }
    }
}

void gn_copy_diagonals(gn_lease *lease, gamnum_view from, gamnum_view to) {
    cublasHandle_t blas = gn_blas(lease);
    /* One strided copy runs down a diagonal, or across the batch: whichever takes fewer calls. */
    bool by_item = from.count <= from.rows || from.item_stride * from.count > INT32_MAX;
    for (int64_t index = 0; index < (by_item ? from.count : from.rows) && gn_lease_ok(lease);
         index++) {
        int64_t row = by_item ? 0 : index;
        int64_t item = by_item ? index : 0;
        GN_TYPED_CUDA(lease, from.type, cublas, copy, blas, (int)(by_item ? from.rows : from.count),
                      (const void *)gn_at(from, row, row, item),
                      (int)(by_item ? from.col_stride + 1 : from.item_stride),
                      gn_at(to, row, 0, item), (int)(by_item ? 1 : to.item_stride));
    }
}
