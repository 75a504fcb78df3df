/* cuSOLVER over LAPACKE, with the quirks of the real one. */
#include "tests/standin/matrix.h"

#include <lapacke.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SOLVER_MAJOR = 12,
    MOST_BATCHED_EIGENPROBLEMS = 32000,
    HOST_WORKSPACE_BYTES = 64,
    NAN_BYTE = 0xff
};

typedef struct solver_call {
    /* Works on one item's packed elements and fills its vector. Returns LAPACK's info. */
    int (*factor)(const struct solver_call *call, double *a, double *vector);
    device_matrix a;
    bool a_is_array;
    const void *vector; /* eigenvalues or tau, if any */
    int64_t count;
    cublasFillMode_t triangle;
    cusolverEigMode_t mode;
    void *workspace;
    size_t workspace_bytes;
    bool needs_zeroed_workspace;
    int *info;
} solver_call;

static char lapack_triangle(const solver_call *call) {
    return call->triangle == CUBLAS_FILL_MODE_LOWER ? 'L' : 'U';
}

static void fill_with_nan(double *values, int64_t count) {
    memset(values, NAN_BYTE, (size_t)count * sizeof *values);
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is that of `factor`
static int cholesky(const solver_call *call, double *a, double *vector) {
    (void)vector;
    int n = (int)call->a.rows;
    return LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, lapack_triangle(call), n, a, n);
}

/* Like potrfBatched, it passes a pivot that is zero or NaN, and spoils the other triangle. */
static int careless_cholesky(const solver_call *call, double *a, double *vector) {
    (void)vector;
    int64_t n = call->a.rows;
    int64_t down = call->triangle == CUBLAS_FILL_MODE_LOWER ? 1 : n;
    int64_t across = n + 1 - down;
    for (int64_t j = 0; j < n; j++) {
        double *column = a + j * across;
        for (int64_t k = 0; k < j; k++) {
            column[k * down] = NAN;
            for (int64_t i = j; i < n; i++) {
                column[i * down] -= a[i * down + k * across] * a[j * down + k * across];
            }
        }
        if (column[j * down] < 0) {
            return (int)j + 1;
        }
        column[j * down] = sqrt(column[j * down]);
        for (int64_t i = j + 1; i < n; i++) {
            column[i * down] /= column[j * down];
        }
    }
    return 0;
}
// NOLINTEND(readability-non-const-parameter)

static int eigen(const solver_call *call, double *a, double *values) {
    int n = (int)call->a.rows;
    char job = call->mode == CUSOLVER_EIG_MODE_VECTOR ? 'V' : 'N';
    if (standin.syevd_diverges ||
        LAPACKE_dsyevd(LAPACK_COL_MAJOR, job, lapack_triangle(call), n, a, n, values) != 0) {
        fill_with_nan(a, (int64_t)n * n);
        fill_with_nan(values, n);
        return 1;
    }
    return 0;
}

static int householder(const solver_call *call, double *a, double *tau) {
    int m = (int)call->a.rows;
    if (LAPACKE_dgeqrf(LAPACK_COL_MAJOR, m, (int)call->a.cols, a, m, tau) != 0) {
        fill_with_nan(a, m * call->a.cols);
    }
    return 0;
}

static void run_call(void *arguments) {
    const solver_call *call = arguments;
    if (call->needs_zeroed_workspace) {
        const char *workspace = standin_resolve(call->workspace, call->workspace_bytes);
        REQUIRE(workspace[0] == 0 &&
                memcmp(workspace, workspace + 1, call->workspace_bytes - 1) == 0);
    }
    int64_t length = call->a.rows < call->a.cols ? call->a.rows : call->a.cols;
    device_matrix first_vector = {call->vector, call->a.type, length, 1, length};
    for (int64_t item = 0; item < call->count; item++) {
        device_matrix a = call->a_is_array
                              ? matrix_in_array(call->a, item)
                              : matrix_shifted(call->a, item * call->a.ld * call->a.cols);
        double *values = matrix_load(a);
        double *vector = call->vector ? standin_allocate((size_t)length * sizeof *vector) : NULL;
        int info = call->factor(call, values, vector);
        *(int *)standin_resolve(call->info + item, sizeof info) = info;
        matrix_store(a, values);
        if (vector) {
            matrix_store(matrix_shifted(first_vector, item * length), vector);
        }
    }
    if (call->workspace) {
        memset(standin_resolve(call->workspace, call->workspace_bytes), NAN_BYTE,
               call->workspace_bytes);
    }
    standin_current_counters()->factored_items += call->count;
}

static int start_call(cusolverDnHandle_t handle, const solver_call *call) {
    const library_handle *solver = standin_check_handle(handle, "solver");
    standin_enqueue(solver->stream, run_call, NULL, call, sizeof *call);
    return 0;
}

static size_t device_workspace_bytes(int64_t cols, int64_t count) {
    return (size_t)(cols * count) * sizeof(double);
}

static int answer_query(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t cols,
                        int64_t count, size_t *device_bytes, size_t *host_bytes) {
    standin_check_handle(handle, "solver");
    REQUIRE(params == NULL || standin_check_handle(params, "params"));
    *device_bytes = device_workspace_bytes(cols, count);
    *host_bytes = HOST_WORKSPACE_BYTES;
    return 0;
}

static int start_with_workspace(cusolverDnHandle_t handle, solver_call call, void *device,
                                size_t device_bytes, void *host, size_t host_bytes, int *info) {
    REQUIRE(device != NULL && device_bytes >= device_workspace_bytes(call.a.cols, call.count));
    REQUIRE(host != NULL && host_bytes >= HOST_WORKSPACE_BYTES);
    memset(host, NAN_BYTE, host_bytes);
    call.workspace = device;
    call.workspace_bytes = device_bytes;
    call.info = info;
    return start_call(handle, &call);
}

int cusolverGetProperty(libraryPropertyType part, int *value) {
    ENTER(NEEDS_NOTHING);
    *value = version_part(part, SOLVER_MAJOR);
    return 0;
}

int cusolverDnCreate(cusolverDnHandle_t *handle) {
    ENTER(NEEDS_CONTEXT);
    *handle = standin_new_handle("solver", sizeof(library_handle));
    return 0;
}

int cusolverDnSetStream(cusolverDnHandle_t handle, CUstream stream) {
    ENTER(NEEDS_CONTEXT);
    ((library_handle *)standin_check_handle(handle, "solver"))->stream = stream;
    return 0;
}

int cusolverDnCreateParams(cusolverDnParams_t *params) {
    ENTER(NEEDS_CONTEXT);
    *params = standin_new_handle("params", sizeof(standin_handle));
    return 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define POTRF_BATCHED(T, real, type)                                                               \
    int cusolverDn##T##potrfBatched(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n,   \
                                    real *items[], int lda, int *info, int count) {                \
        ENTER(NEEDS_CONTEXT);                                                                      \
        return start_call(handle, &(solver_call){careless_cholesky,                                \
                                                 {items, type, n, n, lda},                         \
                                                 .a_is_array = true,                               \
                                                 .count = count,                                   \
                                                 .triangle = triangle,                             \
                                                 .info = info});                                   \
    }
POTRF_BATCHED(D, double, CUDA_R_64F)
POTRF_BATCHED(S, float, CUDA_R_32F)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct reflection_call {
    device_matrix qr, tau, c, workspace;
    cublasOperation_t operation;
    int *info;
} reflection_call;

static void run_reflection(void *arguments) {
    const reflection_call *call = arguments;
    int m = (int)call->c.rows;
    double *qr = matrix_load(call->qr);
    double *tau = matrix_load(call->tau);
    double *c = matrix_load(call->c);
    double *workspace = matrix_load(call->workspace);
    if (LAPACKE_dormqr(LAPACK_COL_MAJOR, 'L', call->operation == CUBLAS_OP_N ? 'N' : 'T', m,
                       (int)call->c.cols, (int)call->qr.cols, qr, m, tau, c, m) != 0) {
        fill_with_nan(c, m * call->c.cols);
    }
    *(int *)standin_resolve(call->info, sizeof(int)) = 0;
    fill_with_nan(workspace, call->workspace.rows);
    matrix_store(call->workspace, workspace);
    matrix_store(call->c, c);
    free(qr);
    free(tau);
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses,readability-non-const-parameter)
#define ORMQR(T, real, type)                                                                       \
    int cusolverDn##T##ormqr_bufferSize(cusolverDnHandle_t handle, cublasSideMode_t side,          \
                                        cublasOperation_t operation, int m, int n, int k,          \
                                        const real *qr, int lda, const real *tau, const real *c,   \
                                        int ldc, int *length) {                                    \
        ENTER(NEEDS_CONTEXT);                                                                      \
        standin_check_handle(handle, "solver");                                                    \
        REQUIRE(side == CUBLAS_SIDE_LEFT && operation <= CUBLAS_OP_T && qr && tau && c);           \
        REQUIRE(k <= m && m <= lda && m <= ldc);                                                   \
        *length = n;                                                                               \
        return 0;                                                                                  \
    }                                                                                              \
    int cusolverDn##T##ormqr(cusolverDnHandle_t handle, cublasSideMode_t side,                     \
                             cublasOperation_t operation, int m, int n, int k, const real *qr,     \
                             int lda, const real *tau, real *c, int ldc, real *workspace,          \
                             int length, int *info) {                                              \
        ENTER(NEEDS_CONTEXT);                                                                      \
        const library_handle *solver = standin_check_handle(handle, "solver");                     \
        REQUIRE(side == CUBLAS_SIDE_LEFT && k <= m && length >= n);                                \
        reflection_call call = {{qr, type, m, k, lda}, {tau, type, k, 1, k}, {c, type, m, n, ldc}, \
                                {workspace, type, length, 1, length}, operation, info};            \
        standin_enqueue(solver->stream, run_reflection, NULL, &call, sizeof call);                 \
        return 0;                                                                                  \
    }
ORMQR(D, double, CUDA_R_64F)
ORMQR(S, float, CUDA_R_32F)
// NOLINTEND(bugprone-macro-parentheses,readability-non-const-parameter)
// clang-format on

/* The vendor's signatures carry more than a stand-in needs. */
// NOLINTBEGIN(misc-unused-parameters)
#pragma GCC diagnostic ignored "-Wunused-parameter"

int cusolverDnXpotrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                cublasFillMode_t triangle, int64_t n, cudaDataType type,
                                const void *a, int64_t lda, cudaDataType compute,
                                size_t *device_bytes, size_t *host_bytes) {
    ENTER(NEEDS_CONTEXT);
    return answer_query(handle, params, n, 1, device_bytes, host_bytes);
}

int cusolverDnXpotrf(cusolverDnHandle_t handle, cusolverDnParams_t params,
                     cublasFillMode_t triangle, int64_t n, cudaDataType type, void *a, int64_t lda,
                     cudaDataType compute, void *device, size_t device_bytes, void *host,
                     size_t host_bytes, int *info) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(compute == type);
    solver_call call = {cholesky, {a, type, n, n, lda}, .count = 1, .triangle = triangle};
    return start_with_workspace(handle, call, device, device_bytes, host, host_bytes, info);
}

int cusolverDnXsyevd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                cusolverEigMode_t mode, cublasFillMode_t triangle, int64_t n,
                                cudaDataType type, const void *a, int64_t lda,
                                cudaDataType value_type, const void *values, cudaDataType compute,
                                size_t *device_bytes, size_t *host_bytes) {
    ENTER(NEEDS_CONTEXT);
    return answer_query(handle, params, n, 1, device_bytes, host_bytes);
}

int cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                      cusolverEigMode_t mode, cublasFillMode_t triangle, int64_t n,
                                      cudaDataType type, const void *a, int64_t lda,
                                      cudaDataType value_type, const void *values,
                                      cudaDataType compute, size_t *device_bytes,
                                      size_t *host_bytes, int64_t count) {
    ENTER(NEEDS_CONTEXT);
    return answer_query(handle, params, n, count, device_bytes, host_bytes);
}

static solver_call eigen_call(cusolverEigMode_t mode, cublasFillMode_t triangle, device_matrix a,
                              const void *values, int64_t count) {
    REQUIRE(values != NULL);
    return (solver_call){eigen, a, false, values, count, .triangle = triangle, .mode = mode};
}

int cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t params, cusolverEigMode_t mode,
                     cublasFillMode_t triangle, int64_t n, cudaDataType type, void *a, int64_t lda,
                     cudaDataType value_type, void *values, cudaDataType compute, void *device,
                     size_t device_bytes, void *host, size_t host_bytes, int *info) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(value_type == type && compute == type);
    solver_call call = eigen_call(mode, triangle, (device_matrix){a, type, n, n, lda}, values, 1);
    return start_with_workspace(handle, call, device, device_bytes, host, host_bytes, info);
}

int cusolverDnXsyevBatched(cusolverDnHandle_t handle, cusolverDnParams_t params,
                           cusolverEigMode_t mode, cublasFillMode_t triangle, int64_t n,
                           cudaDataType type, void *a, int64_t lda, cudaDataType value_type,
                           void *values, cudaDataType compute, void *device, size_t device_bytes,
                           void *host, size_t host_bytes, int *info, int64_t count) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(value_type == type && compute == type && n * lda * count <= INT32_MAX);
    REQUIRE(count <= MOST_BATCHED_EIGENPROBLEMS);
    device_matrix first = {a, type, n, n, lda};
    solver_call call = eigen_call(mode, triangle, first, values, count);
    call.needs_zeroed_workspace = true;
    return start_with_workspace(handle, call, device, device_bytes, host, host_bytes, info);
}

int cusolverDnXgeqrf_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m,
                                int64_t n, cudaDataType type, const void *a, int64_t lda,
                                cudaDataType tau_type, const void *tau, cudaDataType compute,
                                size_t *device_bytes, size_t *host_bytes) {
    ENTER(NEEDS_CONTEXT);
    return answer_query(handle, params, n, 1, device_bytes, host_bytes);
}

int cusolverDnXgeqrf(cusolverDnHandle_t handle, cusolverDnParams_t params, int64_t m, int64_t n,
                     cudaDataType type, void *a, int64_t lda, cudaDataType tau_type, void *tau,
                     cudaDataType compute, void *device, size_t device_bytes, void *host,
                     size_t host_bytes, int *info) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(tau_type == type && compute == type && tau != NULL);
    solver_call call = {householder, {a, type, m, n, lda}, .vector = tau, .count = 1};
    return start_with_workspace(handle, call, device, device_bytes, host, host_bytes, info);
}
// NOLINTEND(misc-unused-parameters)
