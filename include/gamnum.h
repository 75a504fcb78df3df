/* gamnum: dense factorizations and penalized GLM fits, routed between the CPU and CUDA GPUs.
 *
 * The library prints nothing unless asked, never exits or aborts, and does nothing at load. Every
 * call has finished its work when it returns. After fork, the child computes on the CPU if the
 * parent had loaded CUDA.
 *
 * A computation is gamnum_OP, and a call on an object gamnum_OBJECT_VERB. Other calls on a context
 * leave its name out. The suffix _many is for many responses, and _ragged for items of several
 * sizes. A field wants_NAME asks for a part of the result that is otherwise left out.
 *
 * Unless a function says otherwise:
 * - It keeps no pointer of the caller's. What it returns through a const pointer is the library's.
 * - A NULL context, design or result pointer gives GAMNUM_INVALID_ARGUMENT, and a function with no
 *   status then does nothing. An object that was not made comes back as NULL.
 * - It may return a negative status for a fault, which leaves its outputs unspecified.
 * - "The next call" is the next one on the same context or on one of its designs. A callback must
 *   return, and must not use the context that called it.
 *
 * Later releases may add functions, options, enum values, and fields at the end of a struct that
 * says so. Nothing else changes.
 */
#ifndef GAMNUM_H
#define GAMNUM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Goes up with each release that adds to this header. */
#define GAMNUM_API_VERSION 2

/* Marks an export. A caller of the Windows DLL needs no mark, and its build defines this itself. */
#if !defined(GAMNUM_API) && defined(_WIN32)
#define GAMNUM_API
#elif !defined(GAMNUM_API)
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
    GAMNUM_CALLBACK_FAILED = -8,
    GAMNUM_IO_ERROR = -9
} gamnum_status;

/* A short fixed name such as "not_positive_definite"; never NULL. */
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
 * negative, and an output's elements must be distinct. Nothing is written through an input's view.
 * An optional operand is absent when its data is NULL, which an empty one's may be too. */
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

/* Options, the log and the last message. One thread at a time uses a context and its designs; any
 * number of contexts share the devices. */
typedef struct gamnum_context gamnum_context;

/* Makes a context whose options come from the GAMNUM_* variables, and reads the calibration file.
 * An invalid variable gives GAMNUM_INVALID_ARGUMENT and a working context with that option at its
 * default, which must be freed too. *context is NULL only when memory ran out. */
GAMNUM_API gamnum_status gamnum_context_create(gamnum_context **context);

/* Free the context's designs first. NULL is allowed. */
GAMNUM_API void gamnum_context_free(gamnum_context *context);

/* After a status other than GAMNUM_OK, a sentence on why, valid until the next call. It counts
 * items, rows and pivots from 1, and its wording may change. Never NULL, even for a NULL context.
 */
GAMNUM_API const char *gamnum_message(const gamnum_context *context);

/* What gamnum_message is about. Later releases may add fields at the end. */
typedef struct gamnum_error {
    const char
        *operand; /* the argument or field at fault, such as "y", "X" or "penalty 2"; or "" */
    int64_t row;  /* of that operand, from 1; 0 if no one row is at fault */
} gamnum_error;

/* Valid as the message is, and never NULL. */
GAMNUM_API const gamnum_error *gamnum_last_error(const gamnum_context *context);

/* Lasts as long as the library. Later releases may add fields at the end. */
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
    const char *op; /* the function less its prefix, or a step of a fit; steps may change */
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

/* Sends an event for each routed call to `callback`, beside what the `log` option prints. It is
 * kept, with user_data, until replaced; NULL turns it off. */
GAMNUM_API void gamnum_set_log(gamnum_context *context, gamnum_log_fn callback, void *user_data);

/* How many calls of an event's `op` this context has finished on `backend`; -1 for an unknown op.
 */
GAMNUM_API int64_t gamnum_call_count(const gamnum_context *context, const char *op,
                                     gamnum_backend backend);

/* The route that an event's `op` would take now, without running it, for a first operand shaped
 * like `matrix` (whose data is not used) and `nrhs` right-hand sides, with every output wanted. It
 * loads CUDA only if that call would. *route is set on GAMNUM_OK, and valid until the next call. */
GAMNUM_API gamnum_status gamnum_explain_route(gamnum_context *context, const char *op,
                                              gamnum_view matrix, int64_t nrhs,
                                              const gamnum_event **route);

/* Times each family of ops on the CPU and the GPU with the context's threads, in under a minute,
 * and saves the crossovers in the user's calibration file, which gamnum_doctor names.
 * This context and every later one on the same machine take them as defaults. After
 * GAMNUM_IO_ERROR, only this one does. With no usable GPU it is GAMNUM_NO_GPU. */
GAMNUM_API gamnum_status gamnum_calibrate(gamnum_context *context);

/* A report for people: BLAS, devices, library versions, options, and advice where something is
 * amiss. It loads CUDA unless `device` is cpu. *report is valid until the next call. */
GAMNUM_API gamnum_status gamnum_doctor(gamnum_context *context, const char **report);

/* ---- Devices --------------------------------------------------------------------------------- */

/* Pays CUDA's start-up now, so that it no longer counts against the GPU; or GAMNUM_NO_GPU. */
GAMNUM_API gamnum_status gamnum_warm_up(gamnum_context *context);

/* Memory on the first usable GPU that the `gpus` option allows, in CUDA's primary context; or
 * GAMNUM_NO_GPU. It outlives the context. */
GAMNUM_API gamnum_status gamnum_device_alloc(gamnum_context *context, size_t bytes, void **data);

/* Takes NULL, or memory from gamnum_device_alloc on any context, which nothing may still use. */
GAMNUM_API gamnum_status gamnum_device_free(gamnum_context *context, void *data);

/* Copies between views of one shape and type, in any layout and memory. They must not overlap. */
GAMNUM_API gamnum_status gamnum_copy(gamnum_context *context, gamnum_view from, gamnum_view to);

/* Calls with device operands start after the work already queued on `stream`, a CUstream or
 * cudaStream_t that must last until it is replaced. They always wait for the legacy default stream,
 * which is what NULL means. */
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
 * returns the status of the first item that failed: GAMNUM_NOT_FINITE, GAMNUM_NOT_POSITIVE_DEFINITE
 * where A must be so, or GAMNUM_NOT_CONVERGED from gamnum_syevd. A failed item's separate outputs
 * are NaN, and its in-place outputs are left exactly as they came.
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

/* gamnum_cholesky_lower and gamnum_chol_solve for a ragged batch, whose item k has the order
 * orders[k] >= 0. `orders` is in host memory. Each of a, l, b and x is one column, with no gaps,
 * that holds the `count` column-major items one after another. */
GAMNUM_API gamnum_status gamnum_cholesky_lower_ragged(gamnum_context *context,
                                                      const int32_t *orders, int64_t count,
                                                      gamnum_view a, gamnum_view l,
                                                      gamnum_view outcomes);
GAMNUM_API gamnum_status gamnum_chol_solve_ragged(gamnum_context *context, const int32_t *orders,
                                                  int64_t count, int64_t nrhs, gamnum_view a,
                                                  gamnum_view b, gamnum_view x, gamnum_view l,
                                                  gamnum_view outcomes);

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
 * GAMNUM_RANK_DEFICIENT at the first column j with |R(j, j)| <= t |A(:, j)|, where t is m eps, and
 * in double at least 1e-10. There is no pivoting, so a column that is a difference of others more
 * than about t / eps times its size can slip through. */
GAMNUM_API gamnum_status gamnum_least_squares(gamnum_context *context, gamnum_view a, gamnum_view b,
                                              gamnum_view x, gamnum_view outcomes);

/* ---- Designs and fits ------------------------------------------------------------------------
 *
 * Operands here are single matrices of doubles, and outputs overlap nothing. n and p are the rows
 * and columns of X. The arrays of a result are column-major, and are freed with it.
 */

/* A model matrix that is used many times. It stays on a GPU between calls when that pays, and
 * streams through in chunks of rows when it does not fit. */
typedef struct gamnum_design gamnum_design;

/* The design borrows x (host or device, any layout, 1 to 2^20 columns), which must not change until
 * the design is freed. Nothing is read or sent yet. Its calls use the options, log and message of
 * `context`. */
GAMNUM_API gamnum_status gamnum_design_create(gamnum_context *context, gamnum_view x,
                                              gamnum_design **design);

/* A design can also be a list of terms, each a block of X's columns, and then X is never formed.
 * A margin gives a row of q numbers for each row i of the data, in one of these ways. */
typedef enum gamnum_margin_kind {
    GAMNUM_MARGIN_DENSE = 0,     /* row i of `table` */
    GAMNUM_MARGIN_LOOKUP = 1,    /* row index[i] of `table` */
    GAMNUM_MARGIN_INDICATOR = 2, /* 1 in column index[i] of `cols`, and 0 in the others */

    /* The cubic splines at x[i] whose B-spline coefficients are the columns of `table`. With m rows
     * there, `knots` has m + 4 that never fall, and x lies from knots[3] to knots[m]. */
    GAMNUM_MARGIN_CUBIC = 3,

    /* Compressed sparse columns: column j of `cols` has the entries x[k] in the rows index[k],
     * which rise, for k from starts[j] up to starts[j + 1]. It must be its term's only margin, with
     * one summand. */
    GAMNUM_MARGIN_SPARSE = 4
} gamnum_margin_kind;

/* All in host memory. Indices count from 0. Fields that the kind does not name are not read. */
typedef struct gamnum_margin {
    gamnum_margin_kind kind;
    gamnum_view table;
    int64_t cols;
    const int32_t *index;
    const double *x, *knots;
    const int64_t *starts;
} gamnum_margin;

/* Row i of a term is by[i] times the Kronecker product of its margins' rows, in which the last
 * margin's column changes fastest; then times the constraint. With several summands, as for matrix
 * covariates, `by` and the margins have n rows for each in turn, and row i is the sum over rows i,
 * n + i and so on. Start from {.size = sizeof(gamnum_term)}: a zero field means its default, and
 * later releases may add fields at the end of this struct and of gamnum_margin. */
typedef struct gamnum_term {
    size_t size;
    const gamnum_margin *margins;
    int64_t margin_count;   /* up to 8; with none, the product is 1: an intercept, or `by` alone */
    int64_t summands;       /* default 1 */
    const double *by;       /* optional */
    gamnum_view constraint; /* optional, in host memory: the product's columns x the term's */
} gamnum_term;

/* A design of n rows whose columns, up to 2^30, are the terms' in order. It checks every index and
 * number now, and a refusal names the term and its row. It borrows `by`, a dense margin's table,
 * and `index` and `x` unless they are sparse. Those must not change until the design is freed.
 * Margins that share their `index`, or their `x` and `knots`, should point to the same memory,
 * which makes X'WX cheaper. */
GAMNUM_API gamnum_status gamnum_design_create_from_terms(gamnum_context *context, int64_t n,
                                                         const gamnum_term *terms, int64_t count,
                                                         gamnum_design **design);

/* NULL is allowed. */
GAMNUM_API void gamnum_design_free(gamnum_design *design);

/* Replaces each of `values` by its sum over all shards, with the same bits on every shard, as
 * MPI_Allreduce does. Returns zero on success; otherwise the call gives GAMNUM_CALLBACK_FAILED, and
 * it must fail on every shard. */
typedef int (*gamnum_sum_fn)(double *values, int64_t length, void *user_data);

/* Declares that the design holds shard `index` (from 0) of `count` shards of the rows; a shard may
 * have none. gamnum_design_crossprod, gamnum_newton_step, gamnum_pirls and gamnum_reml then cover
 * all rows and need host outputs; a fit's n and eta are the shard's own. Every shard must make the
 * same calls with the same arguments, but for those that have n rows, and all get the same status.
 * `sum` and user_data are kept until a NULL `sum` undoes this. */
GAMNUM_API gamnum_status gamnum_design_shard(gamnum_design *design, int index, int count,
                                             gamnum_sum_fn sum, void *user_data);

/* The next four take host or device operands, and return GAMNUM_NOT_FINITE if a result in host
 * memory is not finite. */

/* result (n x k) = X B, for p x k B. */
GAMNUM_API gamnum_status gamnum_design_multiply(gamnum_design *design, gamnum_view b,
                                                gamnum_view result);

/* In one pass, xtwx (p x p) = the lower triangle of X' diag(w) X, zero above it, and xtv (p x k) =
 * X' V for n x k V. w (n x 1) may have any signs, and is all ones if absent. xtwx is optional, and
 * so are v and xtv together. */
GAMNUM_API gamnum_status gamnum_design_crossprod(gamnum_design *design, gamnum_view w,
                                                 gamnum_view v, gamnum_view xtwx, gamnum_view xtv);

/* result (n x 1) = diag(X V X') for symmetric V, whose lower triangle is read. */
GAMNUM_API gamnum_status gamnum_design_variances(gamnum_design *design, gamnum_view v,
                                                 gamnum_view result);

/* result (n x 1) = diag(X K K' X') for p x k `root` K, both in host memory. As a sum of squares it
 * keeps its digits where K K' has huge entries that cancel in gamnum_design_variances. */
GAMNUM_API gamnum_status gamnum_design_root_variances(gamnum_design *design, gamnum_view root,
                                                      gamnum_view result);

/* Solves (H + ridge D) step = gradient, where H = X' diag(w) X + penalty and D = |diag(H)| with
 * ones for zeros. w (any signs) and penalty (p x p, lower triangle) are optional; gradient and step
 * are p x 1. The ridge is 0 at first. While the matrix is not positive definite beyond rounding,
 * the ridge goes from 1e-10 up to max_ridge by factors of ten, with no further pass over X; then
 * the status is GAMNUM_NOT_POSITIVE_DEFINITE. *ridge, unless NULL, is the last one tried. */
GAMNUM_API gamnum_status gamnum_newton_step(gamnum_design *design, gamnum_view w,
                                            gamnum_view gradient, gamnum_view penalty,
                                            double max_ridge, gamnum_view step, double *ridge);

/* Each family with its default link, and its thetas. doc/families.md has the other links. */
typedef enum gamnum_family {
    GAMNUM_FAMILY_GAUSSIAN = 0,         /* identity */
    GAMNUM_FAMILY_BINOMIAL = 1,         /* logit; y is a proportion */
    GAMNUM_FAMILY_POISSON = 2,          /* log */
    GAMNUM_FAMILY_GAMMA = 3,            /* inverse */
    GAMNUM_FAMILY_NEGBIN = 4,           /* log; the variance is mu + mu^2 / theta */
    GAMNUM_FAMILY_INVERSE_GAUSSIAN = 5, /* inverse_square */
    GAMNUM_FAMILY_TWEEDIE = 6,          /* log; the variance is scale mu^theta, 1 < theta <= 2 */
    GAMNUM_FAMILY_BETA = 7,             /* logit; the variance is mu (1 - mu) / (1 + theta) */
    GAMNUM_FAMILY_SCALED_T = 8,         /* identity; the degrees of freedom, and then sigma */
    GAMNUM_FAMILY_QUASIPOISSON = 9,     /* log */
    GAMNUM_FAMILY_QUASIBINOMIAL = 10,   /* logit */
    GAMNUM_FAMILY_QUASI = 11 /* identity; the variance is scale mu^theta, never estimated */
} gamnum_family;

typedef enum gamnum_link {
    GAMNUM_LINK_DEFAULT = 0,
    GAMNUM_LINK_IDENTITY = 1,
    GAMNUM_LINK_LOG = 2,
    GAMNUM_LINK_INVERSE = 3,
    GAMNUM_LINK_SQRT = 4,
    GAMNUM_LINK_LOGIT = 5,
    GAMNUM_LINK_PROBIT = 6,
    GAMNUM_LINK_CLOGLOG = 7,
    GAMNUM_LINK_CAUCHIT = 8,
    GAMNUM_LINK_INVERSE_SQUARE = 9,
    GAMNUM_LINK_POWER = 10 /* eta = mu^link_power */
} gamnum_link;

/* Lower-case names such as "negbin" and "cloglog"; NULL past the last. */
GAMNUM_API const char *gamnum_family_name(gamnum_family family);
GAMNUM_API const char *gamnum_link_name(gamnum_link link);

/* A parameter of a family. gamnum_reml searches over the log of value - lower or, with an upper
 * bound, over log((value - lower) / (upper - value)). A custom family's are searched as they are.
 */
typedef struct gamnum_theta {
    double value; /* if it is to be estimated, the start; 0 leaves a built-in family's to the
                     library */
    int fixed;    /* nonzero if gamnum_reml must keep the value, as gamnum_pirls always does */

    /* 0 is the family's: 1.01 to 1.99 for Tweedie's power, from 3 for t's degrees of freedom, and
     * otherwise from 0. They bind only an estimate. */
    double lower, upper;
} gamnum_theta;

/* A block of rows for a custom family to fill in. With l a row's log likelihood at scale one, prior
 * weight included, a suffix names the variables of a derivative. Each array has `count` rows, with
 * a column for each theta if its name has one, and for each pair (0, 0), (1, 0), ..., (1, 1), ...
 * of the lower triangle if it has two. All start as zeros, and one that is NULL is not wanted.
 * Later releases may add fields at the end. */
typedef struct gamnum_family_rows {
    int64_t first, count; /* among the design's rows, from 0 */
    const double *eta, *thetas;

    double *deviance; /* twice l's shortfall from the saturated l; NaN if eta is out of range */
    double *score;    /* dl / d eta */
    double *newton, *fisher; /* the weights: -d score / d eta, and its expectation */
    double *pearson;         /* with a scale: prior weight (y - mu)^2 / V(mu) */
    double *skew;            /* with a scale: (y - mu) V'(mu) / V(mu) */

    /* For the gradient of a criterion. */
    double *newton_eta, *fisher_eta;
    double *deviance_theta, *score_theta, *newton_theta, *deviance_theta_theta;

    /* For its exact Hessian. */
    double *newton_eta_eta, *newton_eta_theta, *score_theta_theta, *newton_theta_theta;
} gamnum_family_rows;

/* The caller's own family with its link. The callbacks run on the calling thread with no lock held,
 * while X stays where it is. Nonzero ends the fit as GAMNUM_CALLBACK_FAILED. Start from zeros, as
 * for gamnum_penalty. */
typedef struct gamnum_custom_family {
    int (*rows)(const gamnum_family_rows *rows, void *user_data);

    /* For REML and ML. Sets the saturated log likelihood of the design's rows, with its gradient
     * and its whole Hessian in each theta and then the log of the scale. All start as zeros. */
    int (*saturated)(const double *thetas, double scale, double *value, double *gradient,
                     double *hessian, void *user_data);

    void *user_data;
    gamnum_view start_eta; /* n x 1: near the data, and in range */
    int has_scale;         /* nonzero if a scale is to be estimated */
} gamnum_custom_family;

/* What gamnum_reml minimises. */
typedef enum gamnum_criterion {
    GAMNUM_CRITERION_REML = 0,
    GAMNUM_CRITERION_ML = 1,
    GAMNUM_CRITERION_GCV = 2 /* or UBRE where the scale is known; it estimates no theta */
} gamnum_criterion;

/* Adds sp b' S b to the deviance, where b is the coefficients from `first` (counted from 0) on.
 * Penalties may overlap. Start from zeros: later releases may add fields at the end, and will know
 * this struct's size from the model's. */
typedef struct gamnum_penalty {
    /* Positive semidefinite, in host memory: a square, whose lower triangle is read, or the one
     * column of a diagonal. */
    gamnum_view s;
    int64_t first;
    double sp; /* not negative; 0 is no penalty, unless gamnum_reml is to choose it */
    int fixed; /* nonzero if gamnum_reml must keep this sp */

    /* Default 1: s stands this many times along the diagonal, as for the levels of a factor. */
    int64_t repeats;

    /* Optional: the rank of s, if it is known. What s has beyond that is left out if it can be
     * rounding, and otherwise stays. */
    int64_t rank;

    /* gamnum_reml keeps sp above this, and searches over the log of the excess. */
    double min_sp;
} gamnum_penalty;

/* The state after an iteration of a fit, or after some responses of gamnum_pirls_many, which leaves
 * the first three fields zero. Valid until the callback returns. Later releases may add fields at
 * the end. */
typedef struct gamnum_progress {
    int64_t iteration; /* from 1; gamnum_reml counts on through its trials */
    double deviance, penalized_deviance;
    int64_t finished, count; /* responses */
} gamnum_progress;

/* Runs on the calling thread with no lock held. Nonzero ends the fit as GAMNUM_CANCELLED. */
typedef int (*gamnum_progress_fn)(const gamnum_progress *progress, void *user_data);

/* What to fit. Start from {.size = sizeof(gamnum_model)}: a zero field means its default, and
 * later releases may add fields at the end. Views are in host memory. */
typedef struct gamnum_model {
    size_t size;
    gamnum_family family;
    gamnum_link link;
    double theta;        /* short for one fixed entry in `thetas` */
    gamnum_view y;       /* n x 1 */
    gamnum_view weights; /* n x 1, optional: prior weights or binomial trials; 0 leaves a row out */
    gamnum_view offset;  /* n x 1, optional */
    gamnum_view start;   /* p x 1, optional: coefficients to start from, if they are in range */
    const gamnum_penalty *penalties;
    int64_t penalty_count;
    double tolerance;       /* of the gain that a step promises, over the scale; default 1e-10 */
    int64_t max_iterations; /* default 200 */
    gamnum_progress_fn progress;
    void *progress_data;

    /* Optional, for gamnum_pirls_many alone: a column for each response, in place of every sp and
     * of theta. */
    gamnum_view each_sp;    /* penalty_count rows */
    gamnum_view each_theta; /* one row */

    int wants_roots;       /* nonzero for a fit's covariance_root and information_root */
    int wants_covariances; /* nonzero for the `covariance` and `information` of gamnum_reml_many */

    /* Nonzero if the caller can take a fit whose covariance is `factored`. Without it, random
     * effects are fitted as quickly, but the result needs memory for p x p matrices. */
    int wants_factored;

    double link_power;          /* for GAMNUM_LINK_POWER alone; not 0 */
    const gamnum_theta *thetas; /* as many as the family has */
    int64_t theta_count;
    const gamnum_custom_family *custom; /* optional, in place of family, link and y */

    gamnum_criterion criterion;
    double gamma; /* default 1; above that, the criterion sees n / gamma rows and smooths more */

    /* Positive if the scale is known. Negative estimates it, also for Poisson or binomial. */
    double scale;
} gamnum_model;

/* A covariance in memory that is linear in a random effect's levels. The coefficients divide into
 * many small blocks and q shared ones. With u and each u(b) independent and standard normal, it is
 * the covariance of
 *
 *   shared = shared_root u,   block b = root(b) u(b) - loadings(b)' (the shared ones that b meets).
 *
 * A block meets the first `dense_count` shared coefficients, and then those of its links. The
 * arrays are plain data, which a caller may copy and save. Indices count from 0. */
typedef struct gamnum_factored_covariance {
    int64_t p, shared_count, dense_count, block_count;
    int64_t link_count, root_length, loading_length; /* of the arrays with those names */
    const int32_t *columns;      /* p: of X, for each block in turn and then for the shared ones */
    const int32_t *block_starts; /* block_count + 1: in `columns` */
    const int32_t *link_starts;  /* block_count + 1: in `links` */
    const int32_t *links;        /* places among the shared ones, which rise within a block */
    const double *roots;         /* a square for each block in turn */
    const double *loadings;      /* likewise: the shared ones that it meets x its own */
    const double *shared_root;   /* q x q */
} gamnum_factored_covariance;

/* A fitted model. Only the library makes these, so later releases may add fields at the end. With
 * S the total penalty and W the Fisher weights at beta, H is X'WX + S less the dropped columns. */
typedef struct gamnum_fit {
    gamnum_status status;
    int64_t n, p;
    int64_t iterations; /* from gamnum_reml, of all its trials together */
    int64_t rank;       /* p less the dropped columns */
    int64_t saturated;  /* rows whose mean is at the edge of its range, as under separation */
    int used_qr;        /* nonzero if the normal equations could not carry the problem */
    double deviance;    /* not divided by the scale */
    double penalized_deviance;
    double edf;    /* trace(H^-1 X'WX) */
    double logdet; /* log |H| */
    double scale;  /* Pearson's statistic / (rows in use - edf), unless the scale is known */
    double *beta;  /* p; 0 for a column that others determine */
    double *eta;   /* n, with the offset */
    double *se;    /* p: sqrt(scale diag(H^-1)); 0 where dropped */
    double *coefficient_edf; /* p: diag(H^-1 X'WX); 0 where dropped */
    double *covariance;      /* p x p: H^-1, not times the scale; 0 where dropped */
    int64_t *dropped;        /* p - rank columns, counted from 0, ascending */
    const char *warning;     /* lines on dropped columns (from 1) and separation, or "" */
    int64_t penalty_count;
    double *sp; /* of each penalty */

    /* From gamnum_reml; gamnum_pirls leaves NaN, 0 and NULL. If the fit at these sp did not
     * converge, reml is NaN and the others mean nothing. */
    double reml;             /* the criterion, which is mgcv's score */
    double reml_scale;       /* the scale that minimises REML or ML; otherwise `scale` */
    int64_t reml_iterations; /* the sets of sp that were fitted */

    /* The score's Hessian, of order penalty_count + theta_count + 1, in what is searched over for
     * each sp and each theta, and then the log scale; 0 for those that are fixed or known. Where
     * the exact one would cost more than about 1e8 flops, it may be a tenth off, and gamnum_reml_at
     * gives the exact one. GCV's is never exact. */
    double *reml_hessian;
    int reml_hessian_is_exact;
    double *beta_derivatives; /* p x (penalty_count + theta_count): of beta, in the same */

    /* `scale` with the correction of Fletcher (2012) for skewed residuals, at most tenfold. */
    double fletcher_scale;

    /* Each p x p if the model wants them, or else NULL. Neither need be triangular. */
    double *covariance_root;  /* K with K K' = covariance, for gamnum_design_root_variances */
    double *information_root; /* R with R'R = X'WX, less the dropped columns, which are 0 */

    /* NULL unless the model wants it and the arrow solver ran. It then stands for `covariance` and
     * covariance_root, which are NULL, and information_root is q x q, of the shared columns. */
    const gamnum_factored_covariance *factored;
    double *coefficient_edf1; /* p, with `factored` alone: diag(2 F - F F) for F = H^-1 X'WX */

    int64_t theta_count; /* the model's */
    double *thetas;
} gamnum_fit;

/* Minimises deviance(beta) + beta' S beta, with eta = X beta + offset. *fit is set on GAMNUM_OK,
 * and on GAMNUM_NOT_CONVERGED if some beta in range was reached; otherwise it is NULL. Dropped
 * columns and separation are warnings. NaN or infinity in the input gives GAMNUM_NOT_FINITE, and
 * other bad input GAMNUM_INVALID_ARGUMENT, with a message that names the operand and row. */
GAMNUM_API gamnum_status gamnum_pirls(gamnum_design *design, const gamnum_model *model,
                                      gamnum_fit **fit);

/* gamnum_pirls at the smoothing parameters and thetas that minimise the model's criterion. REML and
 * ML are Laplace's approximations at the observed Hessian, and estimate an unknown scale. The sp of
 * a penalty that is not fixed is where the search starts, or 0 to leave that to the library; the
 * search may leave that start's basin. It ends when no derivative in log sp passes 10
 * sqrt(tolerance), or 100 times that once no step helps, so a parameter that runs off to infinity
 * comes back large and finite. A parameter may also stop at a kink of the score, where its
 * derivative jumps across zero. max_iterations limits the search, and each fit within it. To
 * estimate a scale it needs more rows in use than unpenalized coefficients, and gives
 * GAMNUM_INVALID_ARGUMENT otherwise. */
GAMNUM_API gamnum_status gamnum_reml(gamnum_design *design, const gamnum_model *model,
                                     gamnum_fit **fit);

/* gamnum_reml with no search: the fit, the score and its exact Hessian at the penalties' sp. That
 * takes a pass over X for each penalty that is not fixed, and memory for as many p x p triangles.
 */
GAMNUM_API gamnum_status gamnum_reml_at(gamnum_design *design, const gamnum_model *model,
                                        gamnum_fit **fit);

/* NULL is allowed. A fit may outlive its design and context. */
GAMNUM_API void gamnum_fit_free(gamnum_fit *fit);

/* The next three use a factored covariance V, which they check, and take host operands. */

/* result (p x k) = V B, for p x k B. */
GAMNUM_API gamnum_status gamnum_factored_multiply(gamnum_context *context,
                                                  const gamnum_factored_covariance *covariance,
                                                  gamnum_view b, gamnum_view result);

/* result (k x k) = the rows and columns of V that `columns` lists, from 0. */
GAMNUM_API gamnum_status gamnum_factored_block(gamnum_context *context,
                                               const gamnum_factored_covariance *covariance,
                                               const int32_t *columns, int64_t k,
                                               gamnum_view result);

/* result (n x 1) = diag(X V X'), for any design in host memory with p columns. It keeps its digits
 * as gamnum_design_root_variances does. A term whose first margin is an indicator costs nothing for
 * the levels that a row does not have. */
GAMNUM_API gamnum_status gamnum_design_factored_variances(
    gamnum_design *design, const gamnum_factored_covariance *covariance, gamnum_view result);

/* With w a row's prior weight and V the variance function. */
typedef enum gamnum_row_kind {
    GAMNUM_ROW_MEAN = 0,              /* mu; it needs no y */
    GAMNUM_ROW_WEIGHT = 1,            /* Fisher's, w (d mu / d eta)^2 / V; it needs no y */
    GAMNUM_ROW_DEVIANCE_RESIDUAL = 2, /* the signed root of the row's part of the deviance */
    GAMNUM_ROW_PEARSON_RESIDUAL = 3,  /* (y - mu) sqrt(w / V) */
    GAMNUM_ROW_WORKING_RESIDUAL = 4,  /* Newton's step in eta, or Fisher's where that has no end */
    GAMNUM_ROW_LOG_LIKELIHOOD = 5     /* with its constants, as the REML score has it */
} gamnum_row_kind;

/* Sets result (n x 1) from eta (n x 1, with the offset), both in host memory, by the formulas that
 * fits use, which clip nothing. Of the model it reads the family, link, thetas, y and weights. A
 * gaussian or gamma weight divides the scale, a binomial one counts trials, and the others repeat
 * the row. `scale` is for the log likelihood of a family that has one. A row of zero weight has
 * only a mean and a working residual. An eta that is NaN gives NaN, and so does one out of the
 * link's range where y is needed. */
GAMNUM_API gamnum_status gamnum_row_values(gamnum_context *context, const gamnum_model *model,
                                           gamnum_view eta, double scale, gamnum_row_kind kind,
                                           gamnum_view result);

/* Fits of `count` responses. Each array has an entry, or a column of p, for each response, which
 * means what it does in gamnum_fit. Where gamnum_pirls would give no fit, the doubles are NaN and
 * the counts zero. Later releases may add fields at the end. */
typedef struct gamnum_fits {
    int64_t p, count;
    gamnum_status *status;
    int64_t *iterations, *rank, *saturated;
    double *deviance, *penalized_deviance, *edf, *logdet, *scale;
    double *beta, *se;

    /* The rest is from gamnum_reml_many. gamnum_pirls_many leaves 0 and NULL. */
    int64_t penalty_count, theta_count;
    double *sp, *thetas; /* a column of that many for each response */
    double *reml, *reml_scale, *fletcher_scale;
    double *coefficient_edf;
    int64_t *reml_iterations;
    int64_t *rows_in_use; /* with a value and a positive weight */
    int *careful;         /* nonzero where gamnum_reml itself had to make the fit */
    int has_scale;        /* nonzero if the scales are estimates */

    /* A p x p square for each response, if the model wants them: H^-1, and X'WX. */
    double *covariance, *information;
} gamnum_fits;

/* Fits each column of y (n x count) as gamnum_pirls would. weights and offset have one column for
 * all or one for each. There is no start, and the design must not be sharded. A response that
 * fails, also for bad values in its own columns, disturbs no other. *fits is set unless the call as
 * a whole fails or is cancelled. If it is set, the status and message are the first failure's. */
GAMNUM_API gamnum_status gamnum_pirls_many(gamnum_design *design, const gamnum_model *model,
                                           gamnum_fits **fits);

/* A matrix of responses in host memory, which is read a few responses at a time. Start from
 * {.size = sizeof(gamnum_responses)}: later releases may add fields at the end. */
typedef struct gamnum_responses {
    size_t size;
    int64_t rows, cols;
    int transposed; /* nonzero if each row is a response, and not each column */

    /* The entries, column by column, in one of these two. NaN or INT32_MIN is a missing value,
     * which gives its row of that response zero weight. */
    const double *values;
    const int32_t *integers;

    /* For compressed sparse columns: column j has the entries k from starts[j] up to starts[j + 1],
     * in the rows index[k], which rise from 0. All others are zero. */
    const int64_t *starts;
    const int32_t *index;
} gamnum_responses;

/* Fits each response as gamnum_reml would, with its own smoothing parameters, thetas and scale. If
 * `responses` is NULL they are the columns of the model's y, where NaN is a missing value too. The
 * model has no each_sp, each_theta or custom family. All else is as in gamnum_pirls_many. */
GAMNUM_API gamnum_status gamnum_reml_many(gamnum_design *design, const gamnum_model *model,
                                          const gamnum_responses *responses, gamnum_fits **fits);

/* NULL is allowed. The fits may outlive their design and context. */
GAMNUM_API void gamnum_fits_free(gamnum_fits *fits);

/* How to test that a term is zero. */
typedef enum gamnum_test_kind {
    GAMNUM_TEST_WALD = 0,      /* for parametric terms and contrasts */
    GAMNUM_TEST_SMOOTH = 1,    /* with a null space: Wood (2013), Biometrika 100, 221-228 */
    GAMNUM_TEST_PENALIZED = 2, /* with none: Wood (2013), Biometrika 100, 1005-1010 */
    GAMNUM_TEST_RANDOM = 3     /* the same, for a term that stays random in the others' tests */
} gamnum_test_kind;

typedef struct gamnum_test {
    gamnum_test_kind kind;
    int64_t first, cols; /* the term's coefficients b, from 0 */

    /* Optional, for Wald's test of C b = 0: C, with any number of rows, in host memory. */
    gamnum_view contrast;
} gamnum_test;

/* Makes each test for each response. `result` is a 3 x test_count item for each, in host memory:
 * the statistic on the scale of chi-squared, its degrees of freedom, and the p-value. They are NaN
 * where there is no fit, and the p-value is 1 where every row is saturated, as by counts that are
 * all zero. Of the model it reads the penalties, less their sp. Of the fits it reads p, count,
 * beta, sp, edf, fletcher_scale, has_scale, rows_in_use, saturated, covariance and information, so
 * a caller may fill those in from arrays that it saved. */
GAMNUM_API gamnum_status gamnum_test_many(gamnum_context *context, const gamnum_model *model,
                                          const gamnum_fits *fits, const gamnum_test *tests,
                                          int64_t test_count, gamnum_view result);

#ifdef __cplusplus
}
#endif

#endif
