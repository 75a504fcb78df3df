/* gamnum: dense factorizations and penalized GLM fits, routed between the CPU and CUDA GPUs.
 *
 * The library prints nothing unless asked, never exits or aborts, and does nothing at load. Every
 * call has finished its work when it returns. After fork, the child computes on the CPU if the
 * parent had loaded CUDA.
 */
#ifndef GAMNUM_H
#define GAMNUM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef GAMNUM_API
#define GAMNUM_API __attribute__((visibility("default")))
#endif

/* ---- Status ---------------------------------------------------------------------------------- */

/* Zero is success, positive is a numerical outcome, negative is misuse or a fault. */
typedef enum gamnum_status {
    GAMNUM_OK = 0,
    GAMNUM_NOT_POSITIVE_DEFINITE = 1,
    GAMNUM_NOT_FINITE = 2, /* NaN or infinity in what was read, or a result that overflowed */
    GAMNUM_NOT_CONVERGED = 3,
    GAMNUM_RANK_DEFICIENT = 4,
    GAMNUM_CANCELLED = 5, /* a progress callback asked to stop */
    GAMNUM_INVALID_ARGUMENT = -1,
    GAMNUM_OUT_OF_MEMORY = -2,
    GAMNUM_TOO_LARGE = -3,
    GAMNUM_NO_GPU = -4,
    GAMNUM_DEVICE_FAULT = -5,
    GAMNUM_DATA_LOST = -6,   /* operands lived only on a device that died */
    GAMNUM_UNSUPPORTED = -7, /* the forced device has no kernel for this call */
    GAMNUM_CALLBACK_FAILED = -8
} gamnum_status;

/* A short fixed name such as "not_positive_definite". */
GAMNUM_API const char *gamnum_status_name(gamnum_status status);

/* The library's version, "major.minor.patch". */
GAMNUM_API const char *gamnum_version(void);

/* What became of one item of a batch. */
typedef struct gamnum_outcome {
    int32_t status; /* a gamnum_status, never negative */
    int32_t pivot;  /* from 1: where it is not positive definite or rank deficient; otherwise 0 */
} gamnum_outcome;

/* ---- Operands -------------------------------------------------------------------------------- */

typedef enum gamnum_type { GAMNUM_F64 = 1, GAMNUM_F32 = 2, GAMNUM_OUTCOME = 3 } gamnum_type;
typedef enum gamnum_memory { GAMNUM_HOST = 0, GAMNUM_DEVICE = 1 } gamnum_memory;

/* `count` matrices of `rows` x `cols`. Element (i, j) of item k is
 * data[i * row_stride + j * col_stride + k * item_stride]. Strides count elements and are not
 * negative. Nothing is written through an input's view. An optional operand is absent when its
 * data is NULL. */
typedef struct gamnum_view {
    void *data;
    gamnum_type type;
    gamnum_memory memory;
    int64_t rows, cols, count;
    int64_t row_stride, col_stride, item_stride;
} gamnum_view;

/* Column-major items in host memory, one after another. */
static inline gamnum_view gamnum_batch(gamnum_type type, const void *data, int64_t rows,
                                       int64_t cols, int64_t count) {
    /* Unsigned, so that an absurd size wraps here and is refused by the call. */
    int64_t item_stride = (int64_t)((uint64_t)rows * (uint64_t)cols);
    gamnum_view view = {(void *)data, type, GAMNUM_HOST, rows, cols, count, 1, rows, item_stride};
    return view;
}

/* A host batch stored element by element: (i, j) of every item, then the next element. */
static inline gamnum_view gamnum_interleaved(gamnum_type type, const void *data, int64_t rows,
                                             int64_t cols, int64_t count) {
    gamnum_view view = gamnum_batch(type, data, rows, cols, count);
    view.row_stride = count;
    view.col_stride = (int64_t)((uint64_t)rows * (uint64_t)count);
    view.item_stride = 1;
    return view;
}

/* One column-major matrix of doubles in host memory. */
static inline gamnum_view gamnum_matrix(const double *data, int64_t rows, int64_t cols) {
    return gamnum_batch(GAMNUM_F64, data, rows, cols, 1);
}

/* One column of doubles in host memory. */
static inline gamnum_view gamnum_vector(const double *data, int64_t length) {
    return gamnum_matrix(data, length, 1);
}

/* An outcome for each of `count` items, in host memory. */
static inline gamnum_view gamnum_outcomes(gamnum_outcome *data, int64_t count) {
    return gamnum_batch(GAMNUM_OUTCOME, data, 1, 1, count);
}

/* An optional operand left out. */
static inline gamnum_view gamnum_none(void) { return gamnum_matrix(NULL, 0, 0); }

/* The same memory read the other way: a row-major matrix, or an upper factor. */
static inline gamnum_view gamnum_transposed(gamnum_view view) {
    gamnum_view result = view;
    result.rows = view.cols;
    result.cols = view.rows;
    result.row_stride = view.col_stride;
    result.col_stride = view.row_stride;
    return result;
}

/* The same layout, with `data` a CUDA device pointer. */
static inline gamnum_view gamnum_on_device(gamnum_view view) {
    view.memory = GAMNUM_DEVICE;
    return view;
}

/* ---- Context and options --------------------------------------------------------------------- */

/* Options, the log and the last message. One thread uses a context at a time; any number of
 * contexts share the devices. */
typedef struct gamnum_context gamnum_context;

/* Makes a context whose options come from the GAMNUM_* variables. If one of them is invalid, the
 * context is still made, so that gamnum_message can name it. *context is NULL only when memory
 * ran out. */
GAMNUM_API gamnum_status gamnum_context_create(gamnum_context **context);

/* Free the context's designs first. NULL is allowed. */
GAMNUM_API void gamnum_context_free(gamnum_context *context);

/* A sentence on why the last call did not return GAMNUM_OK, valid until the next call. It counts
 * items, rows and pivots from 1. */
GAMNUM_API const char *gamnum_message(const gamnum_context *context);

typedef struct gamnum_option {
    const char *name;
    const char *variable; /* its environment variable */
    const char *default_value;
    const char *help;
} gamnum_option;

/* The options, from index 0; NULL past the last. */
GAMNUM_API const gamnum_option *gamnum_option_at(int index);

/* Sets an option from text; NULL restores its default. An invalid value changes nothing. */
GAMNUM_API gamnum_status gamnum_set_option(gamnum_context *context, const char *name,
                                           const char *value);

/* The value in force, valid until the next call; NULL for an unknown name. */
GAMNUM_API const char *gamnum_get_option(gamnum_context *context, const char *name);

/* ---- Routes and the log ---------------------------------------------------------------------- */

typedef enum gamnum_backend { GAMNUM_CPU = 0, GAMNUM_GPU = 1 } gamnum_backend;

/* One routed call. Only the library makes events, so later releases may add fields at the end.
 * No string is NULL. */
typedef struct gamnum_event {
    const char *op;
    gamnum_type type;
    int64_t rows, cols, count, nrhs;
    gamnum_backend backend; /* the one that finished the call */
    int fell_back;          /* nonzero if the GPU was tried and the CPU finished */
    const char *kernel;
    const char *devices; /* every GPU used, such as "0,2" */
    const char *rule;    /* forced, resident, gate, cost, startup, no_gpu, declined or fault */
    const char *reason;  /* the rule as a sentence, with the loader's or the driver's message */
    const char *gate;    /* the option that gates this call, and its value */
    double gate_value;
    const char *precision; /* what the factorization really used */
    const char *note;      /* anything else that must not be silent, such as a change of method */
    double flops;
    int64_t bytes_to_device, bytes_from_device;
    double seconds;
    gamnum_status status;
} gamnum_event;

/* Runs on the calling thread with no lock held. The event is valid until it returns. */
typedef void (*gamnum_log_fn)(const gamnum_event *event, void *user_data);

/* Sends an event for each routed call to `callback`, beside what the `log` option prints. NULL
 * turns it off. */
GAMNUM_API void gamnum_set_log(gamnum_context *context, gamnum_log_fn callback, void *user_data);

/* How many calls of `op` this context has finished on `backend`; -1 for an unknown op. */
GAMNUM_API int64_t gamnum_call_count(const gamnum_context *context, const char *op,
                                     gamnum_backend backend);

/* The route that `op` would take now, without running it, for a first operand shaped like
 * `matrix` (whose data is not used) and `nrhs` right-hand sides, with every output wanted. It
 * loads CUDA only if that call would. *route is valid until the next call. */
GAMNUM_API gamnum_status gamnum_explain_route(gamnum_context *context, const char *op,
                                              gamnum_view matrix, int64_t nrhs,
                                              const gamnum_event **route);

/* A report for people: BLAS, devices, library versions, options, and advice where something is
 * amiss. It loads CUDA unless `device` is cpu. *report is valid until the next call. */
GAMNUM_API gamnum_status gamnum_doctor(gamnum_context *context, const char **report);

/* ---- Devices --------------------------------------------------------------------------------- */

/* Pays CUDA's start-up now, so that it no longer counts against the GPU. */
GAMNUM_API gamnum_status gamnum_warm_up(gamnum_context *context);

/* Memory on the first usable GPU that the `gpus` option allows, in CUDA's primary context. */
GAMNUM_API gamnum_status gamnum_device_alloc(gamnum_context *context, size_t bytes, void **data);
GAMNUM_API gamnum_status gamnum_device_free(gamnum_context *context, void *data);

/* Copies between views of one shape and type, in any layout and memory. They must not overlap. */
GAMNUM_API gamnum_status gamnum_copy(gamnum_context *context, gamnum_view from, gamnum_view to);

/* Calls with device operands start after the work already queued on `stream`, a CUstream or
 * cudaStream_t. They always wait for the legacy default stream, which is what NULL means. */
GAMNUM_API void gamnum_set_stream(gamnum_context *context, void *stream);

/* ---- Factorizations --------------------------------------------------------------------------
 *
 * Each takes one matrix or a batch, of float or double, in host or device memory. All operands of
 * a call have the same type and count. Only the lower triangle of a symmetric input or of a
 * Cholesky factor is read.
 *
 * An output marked "over x" may be the very same view as x, which is the in-place call. Outputs
 * must not overlap anything otherwise.
 *
 * Each item gets its own entry in the optional `outcomes`, and the others still finish. The call
 * returns the status of the first item that failed. A failed item's separate outputs are NaN, and
 * its in-place outputs are left exactly as they came. After a negative status, outputs and
 * outcomes are unspecified.
 */

/* A = L L'. l (over a) is n x n with a zero upper triangle. */
GAMNUM_API gamnum_status gamnum_cholesky_lower(gamnum_context *context, gamnum_view a,
                                               gamnum_view l, gamnum_view outcomes);

/* Solves A X = B for positive definite A. x (over b) is n x nrhs. l (over a) is optional. */
GAMNUM_API gamnum_status gamnum_chol_solve(gamnum_context *context, gamnum_view a, gamnum_view b,
                                           gamnum_view x, gamnum_view l, gamnum_view outcomes);

/* Solves L L' X = B from a factor. x (over b) is n x nrhs. A zero on L's diagonal gives
 * GAMNUM_NOT_FINITE. */
GAMNUM_API gamnum_status gamnum_chol_backsolve(gamnum_context *context, gamnum_view l,
                                               gamnum_view b, gamnum_view x, gamnum_view outcomes);

/* The inverse (over a; both triangles) of positive definite A. logdet, 1 x 1, is optional. */
GAMNUM_API gamnum_status gamnum_chol_inverse(gamnum_context *context, gamnum_view a,
                                             gamnum_view inverse, gamnum_view logdet,
                                             gamnum_view outcomes);

/* log |A|, 1 x 1, of positive definite A. */
GAMNUM_API gamnum_status gamnum_chol_logdet(gamnum_context *context, gamnum_view a,
                                            gamnum_view logdet, gamnum_view outcomes);

/* Eigenvalues (n x 1, ascending) of symmetric A and, optionally, orthonormal eigenvectors (over a)
 * as columns. */
GAMNUM_API gamnum_status gamnum_syevd(gamnum_context *context, gamnum_view a, gamnum_view values,
                                      gamnum_view vectors, gamnum_view outcomes);

/* Householder QR of m x n A in LAPACK's compact form: qr (over a) has R on and above the diagonal
 * and the reflectors below it, and tau is min(m, n) x 1. */
GAMNUM_API gamnum_status gamnum_qr(gamnum_context *context, gamnum_view a, gamnum_view qr,
                                   gamnum_view tau, gamnum_view outcomes);

/* R alone: min(m, n) x n, zero below the diagonal. The sign of each row is arbitrary. */
GAMNUM_API gamnum_status gamnum_qr_r(gamnum_context *context, gamnum_view a, gamnum_view r,
                                     gamnum_view outcomes);

/* result (over c) = Q C, or Q' C if `transpose` is nonzero, for m x k C and the m x m Q that
 * gamnum_qr left in qr and tau. */
GAMNUM_API gamnum_status gamnum_qr_apply(gamnum_context *context, gamnum_view qr, gamnum_view tau,
                                         int transpose, gamnum_view c, gamnum_view result,
                                         gamnum_view outcomes);

/* The first k columns of Q, for an m x k q with k <= m. */
GAMNUM_API gamnum_status gamnum_qr_q(gamnum_context *context, gamnum_view qr, gamnum_view tau,
                                     gamnum_view q, gamnum_view outcomes);

/* The n x nrhs X that minimises |A X - B|, for m x n A with m >= n. An item is
 * GAMNUM_RANK_DEFICIENT at the first column j with |R(j, j)| <= m eps |A(:, j)|. */
GAMNUM_API gamnum_status gamnum_least_squares(gamnum_context *context, gamnum_view a, gamnum_view b,
                                              gamnum_view x, gamnum_view outcomes);

/* ---- Designs and fits ------------------------------------------------------------------------ */

#ifdef __cplusplus
}
#endif

#endif
