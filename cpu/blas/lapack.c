#include "cpu/blas/lapack.h"

#include "cpu/blas/fortran.h"

#include <lapacke.h>
#include <math.h>
#include <stdlib.h>

/* Runs `single` or `twice` by the view's type, with `real` naming that type. Callers have made
 * sure, by is_matrix, that there are routines for it. */
#define BY_TYPE(view, single, twice)                                                               \
    if (GN_HAS_FLOAT_ROUTINES && (view).type == GAMNUM_F32) {                                      \
        typedef float real __attribute__((unused));                                                \
        single;                                                                                    \
    } else {                                                                                       \
        typedef double real __attribute__((unused));                                               \
        twice;                                                                                     \
    }
#define BLAS(view, name, ...) BY_TYPE(view, s##name##_(__VA_ARGS__), d##name##_(__VA_ARGS__))
#define LAPACK(info, view, name, ...)                                                              \
    BY_TYPE(view, (info) = LAPACKE_s##name##_work(LAPACK_COL_MAJOR, __VA_ARGS__),                  \
            (info) = LAPACKE_d##name##_work(LAPACK_COL_MAJOR, __VA_ARGS__))
#define BY_VALUE(view) (view).data, leading(view)
#define INT(value) (&(int){(int)(value)})
#define REAL(value) (&(real){(real)(value)})
#define MATRIX(view) (view).data, INT(leading(view))
#define VECTOR(view) (view).data, INT(1)

/* LAPACK's block size is at most this, so no workspace query is needed; in float they round. */
enum { BLOCK = 64, TPQRT_BLOCK = 32 };

typedef union scalar {
    float f32;
    double f64;
} scalar;

static int leading(gamnum_view a) { return (int)gn_max(a.cols > 1 ? a.col_stride : a.rows, 1); }
static int64_t op_rows(gamnum_view a, gn_transpose op) { return op ? a.cols : a.rows; }
static int64_t op_cols(gamnum_view a, gn_transpose op) { return op ? a.rows : a.cols; }
static const char *trans(gn_transpose op) { return op ? "T" : "N"; }
static const char *uplo(gn_triangle triangle) { return triangle == GN_UPPER_TRIANGLE ? "U" : "L"; }

bool gn_blas_takes(gamnum_type type) {
    return type == GAMNUM_F64 || (type == GAMNUM_F32 && GN_HAS_FLOAT_ROUTINES);
}

static bool is_matrix(gamnum_view a, gamnum_type type, int64_t m, int64_t n) {
    bool strides = (m <= 1 || a.row_stride == 1) &&
                   (n <= 1 || (a.col_stride >= m && a.col_stride <= INT32_MAX));
    return a.type == type && gn_blas_takes(type) && a.memory == GAMNUM_HOST && a.rows == m &&
           a.cols == n && gn_min(m, n) >= 0 && gn_max(m, n) <= INT32_MAX && strides &&
           (a.data || m * n == 0);
}

static bool is_valid(gamnum_view a) { return is_matrix(a, a.type, a.rows, a.cols); }
static bool is_square(gamnum_view a) { return is_matrix(a, a.type, a.rows, a.rows); }

/* Reals followed by integers. `data` is NULL if memory ran out. */
typedef struct workspace {
    void *data;
    int length;
    int *integers;
} workspace;

static workspace allocate_work(gamnum_type type, int64_t reals, int64_t integers) {
    int64_t bytes = gn_max(reals, 1) * gn_type_size(type);
    void *data = gn_allocate(bytes + integers * (int64_t)sizeof(int), 1);
    return (workspace){data, (int)gn_min(gn_max(reals, 1), INT32_MAX),
                       data ? (void *)((char *)data + bytes) : NULL};
}

static int64_t blocked_length(int64_t n) { return (n + BLOCK + 1) * BLOCK; }

int gn_gemm(double alpha, gamnum_view a, gn_transpose a_op, gamnum_view b, gn_transpose b_op,
            double beta, gamnum_view c) {
    if (!is_valid(a) || !is_matrix(b, a.type, b.rows, b.cols) ||
        op_cols(a, a_op) != op_rows(b, b_op) ||
        !is_matrix(c, a.type, op_rows(a, a_op), op_cols(b, b_op))) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    BLAS(a, gemm, trans(a_op), trans(b_op), INT(c.rows), INT(c.cols), INT(op_cols(a, a_op)),
         REAL(alpha), MATRIX(a), MATRIX(b), REAL(beta), MATRIX(c), 1, 1);
    return 0;
}

int gn_gemv(double alpha, gamnum_view a, gn_transpose a_op, gamnum_view x, double beta,
            gamnum_view y) {
    if (!is_valid(a) || !is_matrix(x, a.type, op_cols(a, a_op), 1) ||
        !is_matrix(y, a.type, op_rows(a, a_op), 1)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    BLAS(a, gemv, trans(a_op), INT(a.rows), INT(a.cols), REAL(alpha), MATRIX(a), VECTOR(x),
         REAL(beta), VECTOR(y), 1);
    return 0;
}

int gn_symm(double alpha, gamnum_view a, gamnum_view b, double beta, gamnum_view c) {
    const char *stored = is_square(a) ? "L" : "U";
    a = is_square(a) ? a : gamnum_transposed(a);
    if (!is_square(a) || !is_matrix(b, a.type, a.rows, b.cols) ||
        !is_matrix(c, a.type, a.rows, b.cols)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    if (b.cols == 1) {
        BLAS(a, symv, stored, INT(a.rows), REAL(alpha), MATRIX(a), VECTOR(b), REAL(beta), VECTOR(c),
             1);
    } else {
        BLAS(a, symm, "L", stored, INT(c.rows), INT(c.cols), REAL(alpha), MATRIX(a), MATRIX(b),
             REAL(beta), MATRIX(c), 1, 1);
    }
    return 0;
}

int gn_syrk(double alpha, gamnum_view a, gn_transpose a_op, double beta, gamnum_view c) {
    if (!is_valid(a) || !is_matrix(c, a.type, op_rows(a, a_op), op_rows(a, a_op))) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    BLAS(a, syrk, "L", trans(a_op), INT(c.rows), INT(op_cols(a, a_op)), REAL(alpha), MATRIX(a),
         REAL(beta), MATRIX(c), 1, 1);
    return 0;
}

int gn_trsm(gn_side side, gamnum_view a, gn_triangle triangle, gn_transpose a_op, gamnum_view b) {
    int64_t n = side == GN_LEFT ? b.rows : b.cols;
    if (!is_valid(b) || !is_matrix(a, b.type, n, n)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    BLAS(a, trsm, side == GN_LEFT ? "L" : "R", uplo(triangle), trans(a_op), "N", INT(b.rows),
         INT(b.cols), REAL(1), MATRIX(a), MATRIX(b), 1, 1, 1, 1);
    return 0;
}

int gn_trmm(gn_side side, double alpha, gamnum_view a, gn_triangle triangle, gamnum_view b) {
    int64_t n = side == GN_LEFT ? b.rows : b.cols;
    if (!is_valid(b) || !is_matrix(a, b.type, n, n)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    BLAS(a, trmm, side == GN_LEFT ? "L" : "R", uplo(triangle), "N", "N", INT(b.rows), INT(b.cols),
         REAL(alpha), MATRIX(a), MATRIX(b), 1, 1, 1, 1);
    return 0;
}

double gn_nrm2(gamnum_view x) {
    if (!is_matrix(x, x.type, x.rows, 1)) {
        return NAN;
    }
    if (x.type == GAMNUM_F64) {
        return dnrm2_(INT(x.rows), VECTOR(x));
    }
    /* In double, no float's square overflows or underflows. */
    const float *values = x.data;
    double squares = 0;
    for (int64_t i = 0; i < x.rows; i++) {
        squares += (double)values[i] * values[i];
    }
    return sqrt(squares);
}

int gn_trtri(gamnum_view a, gn_triangle triangle) {
    int info = GAMNUM_INVALID_ARGUMENT;
    if (is_square(a)) {
        LAPACK(info, a, trtri, *uplo(triangle), 'N', (int)a.rows, BY_VALUE(a));
    }
    return info;
}

int gn_potrf(gamnum_view a) {
    if (!is_square(a)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = 0;
    LAPACK(info, a, potrf, 'L', (int)a.rows, BY_VALUE(a));
    for (int j = 0; j < (info ? info : a.rows); j++) {
        if (isnan(gn_element(a, j, j))) {
            return j + 1;
        }
    }
    return info;
}

int gn_potrs(gamnum_view l, gamnum_view b) {
    if (!is_square(l) || !is_matrix(b, l.type, l.rows, b.cols)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = 0;
    if (b.cols == 1) {
        /* trsm packs the whole triangle first, which costs more than one column's solve. */
        BLAS(l, trsv, "L", "N", "N", INT(l.rows), MATRIX(l), VECTOR(b), 1, 1, 1);
        BLAS(l, trsv, "L", "T", "N", INT(l.rows), MATRIX(l), VECTOR(b), 1, 1, 1);
    } else {
        LAPACK(info, l, potrs, 'L', (int)l.rows, (int)b.cols, BY_VALUE(l), BY_VALUE(b));
    }
    return info;
}

int gn_potri(gamnum_view l) {
    int info = GAMNUM_INVALID_ARGUMENT;
    if (is_square(l)) {
        LAPACK(info, l, potri, 'L', (int)l.rows, BY_VALUE(l));
    }
    return info;
}

int gn_lauum(gamnum_view l) {
    int info = GAMNUM_INVALID_ARGUMENT;
    if (is_square(l)) {
        LAPACK(info, l, lauum, 'L', (int)l.rows, BY_VALUE(l));
    }
    return info;
}

int gn_pstrf(gamnum_view a, double tolerance, int *order, int *rank) {
    if (!is_square(a)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    workspace work = allocate_work(a.type, 2 * a.rows, 0);
    *rank = 0;
    if (work.data) {
        LAPACK(info, a, pstrf, 'L', (int)a.rows, BY_VALUE(a), order, rank, (real)tolerance,
               work.data);
        for (int j = 0; j < a.rows; j++) {
            order[j]--;
        }
    }
    free(work.data);
    return info;
}

int gn_pocon(gamnum_view l, double norm, double *reciprocal) {
    if (!is_square(l) || !(norm >= 0)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    scalar found = {.f64 = 0};
    workspace work = allocate_work(l.type, 3 * l.rows, l.rows);
    if (work.data) {
        LAPACK(info, l, pocon, 'L', (int)l.rows, BY_VALUE(l), (real)norm, (real *)&found, work.data,
               work.integers);
    }
    free(work.data);
    *reciprocal = l.type == GAMNUM_F32 ? found.f32 : found.f64;
    return info;
}

int gn_trcon(gamnum_view a, gn_triangle triangle, double *reciprocal) {
    if (!is_square(a)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    scalar found = {.f64 = 0};
    workspace work = allocate_work(a.type, 3 * a.rows, a.rows);
    if (work.data) {
        LAPACK(info, a, trcon, '1', *uplo(triangle), 'N', (int)a.rows, BY_VALUE(a), (real *)&found,
               work.data, work.integers);
    }
    free(work.data);
    *reciprocal = a.type == GAMNUM_F32 ? found.f32 : found.f64;
    return info;
}

static int64_t syevd_least_work(int64_t n, bool vectors) {
    return vectors ? 1 + 6 * n + 2 * n * n : 1 + 2 * n;
}

bool gn_syevd_fits(int64_t n, bool vectors) {
    return n <= INT32_MAX / 2 && syevd_least_work(n, vectors) <= INT32_MAX;
}

int gn_syevd(gamnum_view a, gamnum_view values, bool vectors) {
    if (!is_square(a) || !is_matrix(values, a.type, a.rows, 1)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    if (!gn_syevd_fits(a.rows, vectors)) {
        return GAMNUM_TOO_LARGE;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    int integers = vectors ? 3 + 5 * (int)a.rows : 1;
    workspace work =
        allocate_work(a.type, syevd_least_work(a.rows, vectors) + blocked_length(a.rows), integers);
    if (work.data) {
        LAPACK(info, a, syevd, vectors ? 'V' : 'N', 'L', (int)a.rows, BY_VALUE(a), values.data,
               work.data, work.length, work.integers, integers);
    }
    free(work.data);
    return info;
}

int gn_geqrf(gamnum_view a, gamnum_view tau) {
    if (!is_valid(a) || !is_matrix(tau, a.type, gn_min(a.rows, a.cols), 1)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    workspace work = allocate_work(a.type, a.cols * BLOCK, 0);
    if (work.data) {
        LAPACK(info, a, geqrf, (int)a.rows, (int)a.cols, BY_VALUE(a), tau.data, work.data,
               work.length);
    }
    free(work.data);
    return info;
}

int gn_geqp3(gamnum_view a, gamnum_view tau, int *order) {
    if (!is_valid(a) || !is_matrix(tau, a.type, gn_min(a.rows, a.cols), 1)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    workspace work = allocate_work(a.type, 2 * a.cols + blocked_length(a.cols), 0);
    if (work.data) {
        for (int j = 0; j < a.cols; j++) {
            order[j] = 0;
        }
        LAPACK(info, a, geqp3, (int)a.rows, (int)a.cols, BY_VALUE(a), order, tau.data, work.data,
               work.length);
        for (int j = 0; j < a.cols; j++) {
            order[j]--;
        }
    }
    free(work.data);
    return info;
}

int gn_tpqrt(gamnum_view r, gamnum_view more) {
    if (!is_square(r) || !is_matrix(more, r.type, more.rows, r.cols)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    int block = (int)gn_max(gn_min(r.cols, TPQRT_BLOCK), 1);
    workspace work = allocate_work(r.type, 2 * r.cols * block, 0);
    if (work.data) {
        LAPACK(info, r, tpqrt, (int)more.rows, (int)r.cols, 0, block, BY_VALUE(r), BY_VALUE(more),
               work.data, block, (real *)work.data + r.cols * block);
    }
    free(work.data);
    return info;
}

static bool holds_reflectors(gamnum_view qr, gamnum_view tau) {
    return is_valid(qr) && is_matrix(tau, qr.type, tau.rows, 1) &&
           tau.rows <= gn_min(qr.rows, qr.cols);
}

int gn_ormqr(gamnum_view qr, gamnum_view tau, gn_transpose q_op, gamnum_view c) {
    if (!holds_reflectors(qr, tau) || !is_matrix(c, qr.type, qr.rows, c.cols)) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    workspace work = allocate_work(c.type, blocked_length(c.cols), 0);
    if (work.data) {
        LAPACK(info, c, ormqr, 'L', *trans(q_op), (int)c.rows, (int)c.cols, (int)tau.rows,
               BY_VALUE(qr), tau.data, BY_VALUE(c), work.data, work.length);
    }
    free(work.data);
    return info;
}

int gn_orgqr(gamnum_view qr, gamnum_view tau) {
    if (!holds_reflectors(qr, tau) || qr.cols > qr.rows) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    int info = GAMNUM_OUT_OF_MEMORY;
    workspace work = allocate_work(qr.type, qr.cols * BLOCK, 0);
    if (work.data) {
        LAPACK(info, qr, orgqr, (int)qr.rows, (int)qr.cols, (int)tau.rows, BY_VALUE(qr), tau.data,
               work.data, work.length);
    }
    free(work.data);
    return info;
}
