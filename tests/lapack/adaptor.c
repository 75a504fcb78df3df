/* Preloaded into LAPACK's test programs, this answers five routines with gamnum. Bad arguments,
 * workspace queries, non-finite data and gamnum's own calls into LAPACK go to the real routine.
 *
 * Each problem is handed over as a batch of GAMNUM_ADAPTOR_COPIES equal items (default 1), to reach
 * the batch kernels. At exit it prints how many calls gamnum answered. */
#include "base/elements.h"
#include "cpu/blas/lapack.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef void potrf_fn(const char *uplo, const int *n, double *a, const int *lda, int *info,
                      size_t uplo_length);
typedef void posv_fn(const char *uplo, const int *n, const int *nrhs, double *a, const int *lda,
                     double *b, const int *ldb, int *info, size_t uplo_length);
typedef void syevd_fn(const char *jobz, const char *uplo, const int *n, double *a, const int *lda,
                      double *w, double *work, const int *lwork, int *iwork, const int *liwork,
                      int *info, size_t jobz_length, size_t uplo_length);
typedef void geqrf_fn(const int *m, const int *n, double *a, const int *lda, double *tau,
                      double *work, const int *lwork, int *info);
potrf_fn dpotrf_, dpotri_;
posv_fn dposv_;
syevd_fn dsyevd_;
geqrf_fn dgeqrf_;

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum { POTRF, POSV, POTRI, SYEVD, GEQRF, ROUTINES, MOST_OUTPUTS = 4 };

static gamnum_context *context;
static int64_t copies = 1;
static long answered[ROUTINES];
static _Thread_local bool inside;
static void *outputs[MOST_OUTPUTS];
static int output_count;

static void give_up(const char *why) {
    (void)fprintf(stderr, "the adaptor failed: %s\n", why);
    _Exit(EXIT_FAILURE);
}

static void report(void) {
    static const char *const names[] = {"dpotrf", "dposv", "dpotri", "dsyevd", "dgeqrf"};
    for (int routine = 0; routine < ROUTINES; routine++) {
        (void)fprintf(stderr, "gamnum answered %s %ld times\n", names[routine], answered[routine]);
    }
    gamnum_context_free(context);
}

/* True if gamnum should take the call, which then ends with `leave`. */
static bool enter(bool valid) {
    if (inside || !valid) {
        return false;
    }
    if (!context) {
        const char *wanted = getenv("GAMNUM_ADAPTOR_COPIES");
        copies = wanted ? strtol(wanted, NULL, 10) : 1;
        if (gamnum_context_create(&context) != GAMNUM_OK || copies < 1 || atexit(report) != 0) {
            give_up("it could not start");
        }
    }
    inside = true;
    return true;
}

static gamnum_view input(gamnum_view matrix) {
    matrix.count = copies;
    matrix.item_stride = 0;
    return matrix;
}

static gamnum_view output(gamnum_type type, int64_t rows, int64_t cols) {
    void *data = outputs[output_count++] = gn_allocate(rows * cols * copies, sizeof(double));
    if (!data) {
        give_up("no memory");
    }
    return gamnum_batch(type, data, rows, cols, copies);
}

static gamnum_view last(gamnum_view batch) { return gn_items(batch, copies - 1, 1); }

/* True if gamnum's answer stands. */
static bool leave(int routine, gamnum_status status, gamnum_view outcomes, int *info) {
    if (status < 0) {
        give_up(gamnum_message(context));
    }
    bool stands =
        status == GAMNUM_OK || (status == GAMNUM_NOT_POSITIVE_DEFINITE && routine != POTRI);
    *info = status == GAMNUM_OK || !stands ? 0 : ((gamnum_outcome *)last(outcomes).data)->pivot;
    answered[routine] += stands;
    while (output_count > 0) {
        free(outputs[--output_count]);
    }
    inside = false;
    return stands;
}

static gamnum_view fortran_matrix(double *data, int rows, int cols, int leading) {
    gamnum_view view = gamnum_matrix(data, rows, cols);
    view.col_stride = leading;
    return view;
}

static bool is_triangle(const char *uplo, int n, int lda) {
    return (toupper(*uplo) == 'L' || toupper(*uplo) == 'U') && n > 0 && lda >= n;
}

/* The stored triangle as a lower one. */
static gamnum_view triangle(const char *uplo, int n, double *a, int lda) {
    gamnum_view view = fortran_matrix(a, n, n, lda);
    return toupper(*uplo) == 'U' ? gamnum_transposed(view) : view;
}

/* LAPACK leaves the other triangle alone. */
static void put_triangle(gamnum_view from, gamnum_view to) {
    for (int64_t j = 0; j < to.cols; j++) {
        gn_copy(gn_block(from, j, j, to.rows - j, 1), gn_block(to, j, j, to.rows - j, 1), GN_ALL);
    }
}

void dpotrf_(const char *uplo, const int *n, double *a, const int *lda, int *info,
             size_t uplo_length) {
    if (enter(is_triangle(uplo, *n, *lda))) {
        gamnum_view matrix = triangle(uplo, *n, a, *lda);
        gamnum_view l = output(GAMNUM_F64, *n, *n);
        gamnum_view outcomes = output(GAMNUM_OUTCOME, 1, 1);
        gamnum_status status = gamnum_cholesky_lower(context, input(matrix), l, outcomes);
        if (status == GAMNUM_OK) {
            put_triangle(last(l), matrix);
        }
        if (leave(POTRF, status, outcomes, info)) {
            return;
        }
    }
    REAL(dpotrf_)(uplo, n, a, lda, info, uplo_length);
}

void dposv_(const char *uplo, const int *n, const int *nrhs, double *a, const int *lda, double *b,
            const int *ldb, int *info, size_t uplo_length) {
    if (enter(is_triangle(uplo, *n, *lda) && *nrhs >= 0 && *ldb >= *n)) {
        gamnum_view matrix = triangle(uplo, *n, a, *lda);
        gamnum_view sides = fortran_matrix(b, *n, *nrhs, *ldb);
        gamnum_view l = output(GAMNUM_F64, *n, *n);
        gamnum_view x = output(GAMNUM_F64, *n, *nrhs);
        gamnum_view outcomes = output(GAMNUM_OUTCOME, 1, 1);
        gamnum_status status =
            gamnum_chol_solve(context, input(matrix), input(sides), x, l, outcomes);
        if (status == GAMNUM_OK) {
            put_triangle(last(l), matrix);
            gn_copy(last(x), sides, GN_ALL);
        }
        if (leave(POSV, status, outcomes, info)) {
            return;
        }
    }
    REAL(dposv_)(uplo, n, nrhs, a, lda, b, ldb, info, uplo_length);
}

/* gamnum inverts the matrix, not its factor, so that is multiplied out first. */
void dpotri_(const char *uplo, const int *n, double *a, const int *lda, int *info,
             size_t uplo_length) {
    if (enter(is_triangle(uplo, *n, *lda))) {
        gamnum_view factor = triangle(uplo, *n, a, *lda);
        gamnum_view inverse = output(GAMNUM_F64, *n, *n);
        gamnum_view product = last(output(GAMNUM_F64, *n, *n));
        gn_copy(factor, last(inverse), GN_LOWER);
        gn_syrk(1, last(inverse), GN_AS_IS, 0, product);
        gamnum_status status =
            gamnum_chol_inverse(context, input(product), inverse, gamnum_none(), gamnum_none());
        if (status == GAMNUM_OK) {
            put_triangle(last(inverse), factor);
        }
        if (leave(POTRI, status, gamnum_none(), info)) {
            return;
        }
    }
    REAL(dpotri_)(uplo, n, a, lda, info, uplo_length);
}

void dsyevd_(const char *jobz, const char *uplo, const int *n, double *a, const int *lda, double *w,
             double *work, const int *lwork, int *iwork, const int *liwork, int *info,
             size_t jobz_length, size_t uplo_length) {
    bool wanted = toupper(*jobz) == 'V';
    int64_t order = *n;
    bool has_room = wanted ? *lwork > 6 * order + 2 * order * order && *liwork >= 3 + 5 * order
                           : *lwork > 2 * order && *liwork >= 1;
    if (enter((wanted || toupper(*jobz) == 'N') && is_triangle(uplo, *n, *lda) && has_room)) {
        gamnum_view values = output(GAMNUM_F64, *n, 1);
        gamnum_view vectors = wanted ? output(GAMNUM_F64, *n, *n) : gamnum_none();
        gamnum_status status = gamnum_syevd(context, input(triangle(uplo, *n, a, *lda)), values,
                                            vectors, gamnum_none());
        if (status == GAMNUM_OK) {
            gn_copy(last(values), gamnum_vector(w, *n), GN_ALL);
        }
        if (status == GAMNUM_OK && wanted) {
            gn_copy(last(vectors), fortran_matrix(a, *n, *n, *lda), GN_ALL);
        }
        if (leave(SYEVD, status, gamnum_none(), info)) {
            return;
        }
    }
    REAL(dsyevd_)
    (jobz, uplo, n, a, lda, w, work, lwork, iwork, liwork, info, jobz_length, uplo_length);
}

void dgeqrf_(const int *m, const int *n, double *a, const int *lda, double *tau, double *work,
             const int *lwork, int *info) {
    if (enter(*m > 0 && *n > 0 && *lda >= *m && *lwork >= *n)) {
        gamnum_view matrix = fortran_matrix(a, *m, *n, *lda);
        gamnum_view qr = output(GAMNUM_F64, *m, *n);
        gamnum_view scalars = output(GAMNUM_F64, gn_min(*m, *n), 1);
        gamnum_status status = gamnum_qr(context, input(matrix), qr, scalars, gamnum_none());
        if (status == GAMNUM_OK) {
            gn_copy(last(qr), matrix, GN_ALL);
            gn_copy(last(scalars), gamnum_vector(tau, scalars.rows), GN_ALL);
            work[0] = *n;
        }
        if (leave(GEQRF, status, gamnum_none(), info)) {
            return;
        }
    }
    REAL(dgeqrf_)(m, n, a, lda, tau, work, lwork, info);
}
