/* cuBLAS over CBLAS. */
#include "tests/standin/matrix.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>

enum { BLAS_MAJOR = 13, TF32_DIGITS = 11 };

typedef struct copy_call {
    device_matrix from, to;
} copy_call;

typedef struct solve_call {
    device_matrix t, b;
    cublasSideMode_t side;
    cublasFillMode_t triangle;
    cublasOperation_t operation;
    cublasDiagType_t diagonal;
    double alpha;
    int array_length; /* 0 where t and b are matrices, not arrays of pointers */
} solve_call;

typedef struct product_factor {
    device_matrix matrix;
    cublasOperation_t operation;
    int64_t stride;
} product_factor;

typedef struct product_call {
    product_factor a, b, c;
    double alpha, beta;
    int depth, count;
    cublasComputeType_t compute;
} product_call;

static int start(cublasHandle_t handle, standin_work *run, const void *call, size_t bytes) {
    const library_handle *blas = standin_check_handle(handle, "blas");
    standin_enqueue(blas->stream, run, NULL, call, bytes);
    return 0;
}

static CBLAS_TRANSPOSE cblas_operation(cublasOperation_t operation) {
    return operation == CUBLAS_OP_N ? CblasNoTrans : CblasTrans;
}

int cublasGetProperty(libraryPropertyType part, int *value) {
    ENTER(NEEDS_NOTHING);
    *value = version_part(part, BLAS_MAJOR);
    return 0;
}

int cublasCreate_v2(cublasHandle_t *handle) {
    ENTER(NEEDS_CONTEXT);
    *handle = standin_new_handle("blas", sizeof(library_handle));
    return 0;
}

int cublasSetStream_v2(cublasHandle_t handle, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    ((library_handle *)standin_check_handle(handle, "blas"))->stream = stream;
    return 0;
}

int cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    ENTER(NEEDS_CONTEXT);
    (void)mode;
    standin_check_handle(handle, "blas");
    return 0;
}

static void run_copy(void *arguments) {
    const copy_call *call = arguments;
    matrix_store(call->to, matrix_load(call->from));
}

static void solve_item(const solve_call *call, device_matrix t, device_matrix b) {
    double *triangle = matrix_load(t);
    double *solution = matrix_load(b);
    cblas_dtrsm(CblasColMajor, call->side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight,
                call->triangle == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper,
                cblas_operation(call->operation),
                call->diagonal == CUBLAS_DIAG_NON_UNIT ? CblasNonUnit : CblasUnit, (int)b.rows,
                (int)b.cols, call->alpha, triangle, (int)t.rows, solution, (int)b.rows);
    matrix_store(b, solution);
    free(triangle);
}

static void run_solve(void *arguments) {
    const solve_call *call = arguments;
    if (call->array_length == 0) {
        solve_item(call, call->t, call->b);
    }
    for (int item = 0; item < call->array_length; item++) {
        solve_item(call, matrix_in_array(call->t, item), matrix_in_array(call->b, item));
    }
}

static int start_solve(cublasHandle_t handle, solve_call call, const void *t, int ldt) {
    int64_t order = call.side == CUBLAS_SIDE_LEFT ? call.b.rows : call.b.cols;
    call.t = (device_matrix){t, call.b.type, order, order, ldt};
    return start(handle, run_solve, &call, sizeof call);
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses,readability-non-const-parameter)
#define TYPED_ENTRY_POINTS(T, real, type)                                                          \
    int cublas##T##copy_v2(cublasHandle_t handle, int n, const real *x, int x_step, real *y,       \
                           int y_step) {                                                           \
        ENTER(NEEDS_CONTEXT);                                                                      \
        copy_call call = {{x, type, 1, n, x_step}, {y, type, 1, n, y_step}};                       \
        return start(handle, run_copy, &call, sizeof call);                                        \
    }                                                                                              \
    int cublas##T##trsv_v2(cublasHandle_t handle, cublasFillMode_t triangle,                       \
                           cublasOperation_t operation, cublasDiagType_t diagonal, int n,          \
                           const real *t, int ldt, real *x, int step) {                            \
        ENTER(NEEDS_CONTEXT);                                                                      \
        /* A strided vector is a row, which is solved from the right. */                           \
        return start_solve(handle, (solve_call){.b = {x, type, 1, n, step}, CUBLAS_SIDE_RIGHT,     \
                                                triangle, !operation, diagonal, 1, 0}, t, ldt);    \
    }                                                                                              \
    int cublas##T##trsm_v2(cublasHandle_t handle, cublasSideMode_t side,                           \
                           cublasFillMode_t triangle, cublasOperation_t operation,                 \
                           cublasDiagType_t diagonal, int m, int n, const real *alpha,             \
                           const real *t, int ldt, real *b, int ldb) {                             \
        ENTER(NEEDS_CONTEXT);                                                                      \
        return start_solve(handle, (solve_call){.b = {b, type, m, n, ldb}, side, triangle,         \
                                                operation, diagonal, *alpha, 0}, t, ldt);          \
    }                                                                                              \
    int cublas##T##trsmBatched(cublasHandle_t handle, cublasSideMode_t side,                       \
                               cublasFillMode_t triangle, cublasOperation_t operation,             \
                               cublasDiagType_t diagonal, int m, int n, const real *alpha,         \
                               const real *const *t, int ldt, real *const *b, int ldb,             \
                               int count) {                                                        \
        ENTER(NEEDS_CONTEXT);                                                                      \
        REQUIRE(count > 0);                                                                        \
        return start_solve(handle, (solve_call){.b = {b, type, m, n, ldb}, side, triangle,         \
                                                operation, diagonal, *alpha, count}, t, ldt);      \
    }
TYPED_ENTRY_POINTS(D, double, CUDA_R_64F)
TYPED_ENTRY_POINTS(S, float, CUDA_R_32F)
// NOLINTEND(bugprone-macro-parentheses,readability-non-const-parameter)
// clang-format on

static double *load_factor(const product_call *call, const product_factor *factor, int item) {
    double *values = matrix_load(matrix_shifted(factor->matrix, item * factor->stride));
    if (call->compute == CUBLAS_COMPUTE_32F_FAST_TF32) {
        for (int64_t i = 0; i < factor->matrix.rows * factor->matrix.cols; i++) {
            int exponent = 0;
            double digits = rint(ldexp(frexp(values[i], &exponent), TF32_DIGITS));
            values[i] = ldexp(digits, exponent - TF32_DIGITS);
        }
    }
    return values;
}

static void run_product(void *arguments) {
    const product_call *call = arguments;
    for (int item = 0; item < call->count; item++) {
        device_matrix target = matrix_shifted(call->c.matrix, item * call->c.stride);
        double *a = load_factor(call, &call->a, item);
        double *b = load_factor(call, &call->b, item);
        double *c = matrix_load(target);
        cblas_dgemm(CblasColMajor, cblas_operation(call->a.operation),
                    cblas_operation(call->b.operation), (int)target.rows, (int)target.cols,
                    call->depth, call->alpha, a, (int)call->a.matrix.rows, b,
                    (int)call->b.matrix.rows, call->beta, c, (int)target.rows);
        matrix_store(target, c);
        free(a);
        free(b);
    }
}

/* `used` has the shape that the product sees, after the operation. */
static product_factor as_stored(device_matrix used, cublasOperation_t operation, int64_t stride) {
    device_matrix transposed = {used.address, used.type, used.cols, used.rows, used.ld};
    return (product_factor){operation == CUBLAS_OP_N ? used : transposed, operation, stride};
}

static bool is_double(cublasComputeType_t compute) {
    return compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC;
}

static double scalar(const void *value, cublasComputeType_t compute) {
    return is_double(compute) ? *(const double *)value : *(const float *)value;
}

int cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_operation,
                               cublasOperation_t b_operation, int m, int n, int k,
                               const void *alpha, const void *a, cudaDataType a_type, int lda,
                               long long a_stride, const void *b, cudaDataType b_type, int ldb,
                               long long b_stride, const void *beta, void *c, cudaDataType c_type,
                               int ldc, long long c_stride, int count, cublasComputeType_t compute,
                               cublasGemmAlgo_t algorithm) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(algorithm == CUBLAS_GEMM_DEFAULT && a_type == b_type);
    REQUIRE(is_double(compute) == (a_type == CUDA_R_64F));
    REQUIRE(is_double(compute) == (c_type == CUDA_R_64F));
    product_call call = {as_stored((device_matrix){a, a_type, m, k, lda}, a_operation, a_stride),
                         as_stored((device_matrix){b, b_type, k, n, ldb}, b_operation, b_stride),
                         as_stored((device_matrix){c, c_type, m, n, ldc}, CUBLAS_OP_N, c_stride),
                         scalar(alpha, compute),
                         scalar(beta, compute),
                         k,
                         count,
                         compute};
    return m == 0 || n == 0 ? 0 : start(handle, run_product, &call, sizeof call);
}
