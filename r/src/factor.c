/* The factorizations. All their memory is R's, so an R error loses nothing. */
#include "glue.h"

#include <R_ext/Memory.h>
#include <string.h>

enum { MOST_RESULTS = 2 };

typedef struct task {
    gamnum_context *context;
    gamnum_view a, b, outcomes;
    SEXP answer;
    gamnum_view results[MOST_RESULTS];
    int result_count;
} task;

static gamnum_view new_result(task *work, int64_t rows, int64_t cols) {
    double length = (double)rows * (double)cols * (double)work->a.count;
    if (length > (double)R_XLEN_T_MAX) {
        gnr_abort("too_large", "the result would be longer than any R vector");
    }
    SEXP values = Rf_allocVector(REALSXP, (R_xlen_t)length);
    SET_VECTOR_ELT(work->answer, work->result_count, values);
    return work->results[work->result_count++] =
               gamnum_batch(GAMNUM_F64, REAL(values), rows, cols, work->a.count);
}

static gamnum_view new_square(task *work) { return new_result(work, work->a.cols, work->a.cols); }
static gamnum_view new_solution(task *work) { return new_result(work, work->a.cols, work->b.cols); }
static int64_t shorter_side(gamnum_view a) { return a.rows < a.cols ? a.rows : a.cols; }

static void move_to_upper_triangle(double *l, int64_t n) {
    for (int64_t left = 0; left < n; left += GNR_TILE) {
        for (int64_t i = left + 1; i < n; i++) {
            for (int64_t j = left; j < left + GNR_TILE && j < i; j++) {
                l[j + i * n] = l[i + j * n];
                l[i + j * n] = 0;
            }
        }
    }
}

/* Given a transposed result, the library would build a large factor aside and copy it. */
static gamnum_status chol_factor(task *work) {
    gamnum_view l = new_square(work);
    gamnum_status status = gamnum_cholesky_lower(work->context, work->a, l, work->outcomes);
    for (int64_t item = 0; status >= 0 && item < l.count; item++) {
        move_to_upper_triangle((double *)l.data + item * l.item_stride, l.rows);
    }
    return status;
}

static gamnum_status chol_solve(task *work) {
    return gamnum_chol_solve(work->context, work->a, work->b, new_solution(work), gamnum_none(),
                             work->outcomes);
}

static gamnum_status chol_backsolve(task *work) {
    return gamnum_chol_backsolve(work->context, gamnum_transposed(work->a), work->b,
                                 new_solution(work), work->outcomes);
}

static gamnum_status chol_inverse(task *work) {
    return gamnum_chol_inverse(work->context, work->a, new_square(work), gamnum_none(),
                               work->outcomes);
}

static gamnum_status chol_logdet(task *work) {
    return gamnum_chol_logdet(work->context, work->a, new_result(work, 1, 1), work->outcomes);
}

/* Of each item, whose columns here are `length` long. */
static void reverse_columns(gamnum_view view, int64_t length) {
    for (int64_t item = 0; item < view.count && view.item_stride > 0; item++) {
        double *left = (double *)view.data + item * view.item_stride;
        for (double *right = left + view.item_stride - length; left < right; right -= 2 * length) {
            for (const double *end = left + length; left < end; left++, right++) {
                double held = *left;
                *left = *right;
                *right = held;
            }
        }
    }
}

static gamnum_status descending_eigen(task *work, bool with_vectors) {
    gamnum_view values = new_result(work, work->a.cols, 1);
    gamnum_view vectors = with_vectors ? new_square(work) : gamnum_none();
    gamnum_status status = gamnum_syevd(work->context, work->a, values, vectors, work->outcomes);
    if (status >= 0) {
        reverse_columns(values, 1);
        reverse_columns(vectors, vectors.rows);
    }
    return status;
}

static gamnum_status eigen_factor(task *work) { return descending_eigen(work, true); }
static gamnum_status eigen_values(task *work) { return descending_eigen(work, false); }

static void take_upper_triangles(gamnum_view compact, gamnum_view r) {
    for (int64_t column = 0; r.rows > 0 && column < r.cols * r.count; column++) {
        const double *from = (const double *)compact.data + column * compact.rows;
        double *to = (double *)r.data + column * r.rows;
        int64_t diagonal = column % r.cols;
        for (int64_t i = 0; i < r.rows; i++) {
            to[i] = i <= diagonal ? from[i] : 0;
        }
    }
}

static gamnum_view scratch(int64_t rows, int64_t cols, int64_t count) {
    void *data = R_alloc((size_t)(rows * cols * count) + 1, sizeof(double));
    return gamnum_batch(GAMNUM_F64, data, rows, cols, count);
}

/* An item that fails the first call is NaN, and so fails the second too. */
static gamnum_status qr_factor(task *work) {
    gamnum_view a = work->a;
    gamnum_view q = new_result(work, a.rows, shorter_side(a));
    gamnum_view r = new_result(work, shorter_side(a), a.cols);
    gamnum_view compact = scratch(a.rows, a.cols, a.count);
    gamnum_view tau = scratch(shorter_side(a), 1, a.count);
    gamnum_status status = gamnum_qr(work->context, a, compact, tau, work->outcomes);
    if (status < 0) {
        return status;
    }
    take_upper_triangles(compact, r);
    return gamnum_qr_q(work->context, compact, tau, q, work->outcomes);
}

static gamnum_status qr_r(task *work) {
    gamnum_view r = new_result(work, shorter_side(work->a), work->a.cols);
    return gamnum_qr_r(work->context, work->a, r, work->outcomes);
}

static gamnum_status qr_solve(task *work) {
    return gamnum_least_squares(work->context, work->a, work->b, new_solution(work),
                                work->outcomes);
}

typedef enum input_kind { GENERAL, SYMMETRIC, DEFINITE } input_kind;

typedef struct operation {
    const char *name;
    gamnum_status (*run)(task *work);
    input_kind input;
} operation;

static const operation *operation_named(const char *name) {
#define ROW(function, input)                                                                       \
    { #function, function, input }
    static const operation operations[] = {
        ROW(chol_factor, DEFINITE),   ROW(chol_solve, DEFINITE),  ROW(chol_backsolve, GENERAL),
        ROW(chol_inverse, DEFINITE),  ROW(chol_logdet, DEFINITE), ROW(eigen_factor, SYMMETRIC),
        ROW(eigen_values, SYMMETRIC), ROW(qr_factor, GENERAL),    ROW(qr_r, GENERAL),
        ROW(qr_solve, GENERAL)};
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (strcmp(name, operations[i].name) == 0) {
            return &operations[i];
        }
    }
    Rf_error("there is no operation \"%s\"", name);
}

/* An item's defect of symmetry comes before whatever the library made of one triangle. */
static SEXP list_failures(gamnum_outcome *outcomes, int64_t count, const unsigned char *defects) {
    int64_t failed = 0;
    for (int64_t item = 0; item < count; item++) {
        if (defects && defects[item]) {
            outcomes[item] = (gamnum_outcome){defects[item], 0};
        }
        failed += outcomes[item].status != GAMNUM_OK;
    }
    if (failed == 0) {
        return R_NilValue;
    }
    SEXP failures = PROTECT(gnr_list(3));
    int *items = INTEGER(gnr_put(failures, "item", Rf_allocVector(INTSXP, failed)));
    SEXP statuses = gnr_put(failures, "status", Rf_allocVector(STRSXP, failed));
    int *pivots = INTEGER(gnr_put(failures, "pivot", Rf_allocVector(INTSXP, failed)));
    for (int64_t item = 0, row = 0; row < failed; item++) {
        int status = outcomes[item].status;
        if (status == GAMNUM_OK) {
            continue;
        }
        items[row] = (int)item + 1;
        pivots[row] = outcomes[item].pivot ? outcomes[item].pivot : NA_INTEGER;
        SET_STRING_ELT(
            statuses, row++,
            Rf_mkChar(status == GNR_NOT_SYMMETRIC ? "not_symmetric" : gamnum_status_name(status)));
    }
    UNPROTECT(1);
    return failures;
}

static void fill_with_na(double *values, int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        values[i] = NA_REAL;
    }
}

static SEXP close_failures(const task *work, const unsigned char *defects) {
    gamnum_outcome *outcomes = work->outcomes.data;
    SEXP failures = list_failures(outcomes, work->a.count, defects);
    for (int64_t item = 0; failures != R_NilValue && item < work->a.count; item++) {
        for (int k = 0; k < work->result_count && outcomes[item].status != GAMNUM_OK; k++) {
            int64_t length = work->results[k].item_stride;
            fill_with_na((double *)work->results[k].data + item * length, length);
        }
    }
    return failures;
}

/* A list of two results, without attributes, and the failures. `b` has `sides` columns for each
 * item, or as many for all items to share. */
SEXP gnr_factorize(SEXP op, SEXP a, SEXP b, SEXP sides, SEXP check_symmetry) {
    const operation *chosen = operation_named(CHAR(Rf_asChar(op)));
    task work = {.context = gnr_session(), .a = gnr_view(a)};
    int64_t n = work.a.rows;
    int64_t count = work.a.count;
    if (!Rf_isNull(b)) {
        work.b = gamnum_batch(GAMNUM_F64, REAL_RO(b), n, (int64_t)Rf_asReal(sides), count);
        work.b.item_stride = XLENGTH(b) == work.b.item_stride ? 0 : work.b.item_stride;
    }
    work.outcomes = gamnum_outcomes((void *)S_alloc(count + 1, sizeof(gamnum_outcome)), count);
    work.answer = PROTECT(Rf_allocVector(VECSXP, MOST_RESULTS + 1));

    unsigned char *defects = NULL;
    if (chosen->input != GENERAL && Rf_asLogical(check_symmetry)) {
        defects = (unsigned char *)R_alloc((size_t)count + 1, 1);
        for (int64_t item = 0; item < count; item++) {
            defects[item] = (unsigned char)gnr_symmetry((double *)work.a.data + item * n * n, n,
                                                        chosen->input == DEFINITE);
        }
    } else if (chosen->input != GENERAL) {
        work.a = gamnum_transposed(work.a); /* the upper triangle, as chol() reads */
    }
    gamnum_status status = chosen->run(&work);
    gnr_check(work.context, status < 0 ? status : GAMNUM_OK);
    SET_VECTOR_ELT(work.answer, MOST_RESULTS, close_failures(&work, defects));
    UNPROTECT(1);
    return work.answer;
}

/* A list's matrices, or their transposes, one after another. */
static gamnum_view pack(SEXP matrices, bool transposed) {
    int64_t length = 0;
    for (R_xlen_t item = 0; item < XLENGTH(matrices); item++) {
        length += XLENGTH(VECTOR_ELT(matrices, item));
    }
    gamnum_view packed = scratch(length, 1, 1);
    double *next = packed.data;
    for (R_xlen_t item = 0; item < XLENGTH(matrices); item++) {
        gamnum_view from = gnr_view(VECTOR_ELT(matrices, item));
        from = transposed ? gamnum_transposed(from) : from;
        for (int64_t j = 0; j < from.cols; j++) {
            for (int64_t i = 0; i < from.rows; i++) {
                *next++ = ((const double *)from.data)[i * from.row_stride + j * from.col_stride];
            }
        }
    }
    return packed;
}

/* For a list of square matrices: their upper factors or, given a list `b` whose matrices all have
 * `sides` columns, the solutions. They come in a list, with the failures. */
SEXP gnr_factorize_ragged(SEXP a, SEXP b, SEXP sides, SEXP check_symmetry) {
    gamnum_context *context = gnr_session();
    const int64_t count = XLENGTH(a);
    const bool checks = Rf_asLogical(check_symmetry);
    const bool solves = !Rf_isNull(b);
    int32_t *orders = (void *)R_alloc((size_t)count + 1, sizeof *orders);
    unsigned char *defects = (void *)R_alloc((size_t)count + 1, 1);
    gamnum_outcome *outcomes = (void *)S_alloc(count + 1, sizeof *outcomes);
    for (int64_t item = 0; item < count; item++) {
        SEXP matrix = VECTOR_ELT(a, item);
        orders[item] = Rf_nrows(matrix);
        defects[item] =
            checks ? (unsigned char)gnr_symmetry(REAL_RO(matrix), orders[item], true) : 0;
    }
    gamnum_view squares = pack(a, !checks); /* unchecked, the upper triangle, as chol() reads */
    gamnum_view results = solves ? pack(b, false) : squares;
    gamnum_view sink = gamnum_outcomes(outcomes, count);
    gamnum_status status =
        solves ? gamnum_chol_solve_ragged(context, orders, count, Rf_asInteger(sides), squares,
                                          results, results, gamnum_none(), sink)
               : gamnum_cholesky_lower_ragged(context, orders, count, squares, squares, sink);
    gnr_check(context, status < 0 ? status : GAMNUM_OK);

    SEXP answer = PROTECT(Rf_allocVector(VECSXP, 2));
    SET_VECTOR_ELT(answer, 1, list_failures(outcomes, count, defects));
    SEXP items = SET_VECTOR_ELT(answer, 0, Rf_allocVector(VECSXP, count));
    double *next = results.data;
    for (int64_t item = 0; item < count; item++) {
        int cols = solves ? Rf_asInteger(sides) : orders[item];
        int64_t length = (int64_t)orders[item] * cols;
        if (outcomes[item].status != GAMNUM_OK) {
            fill_with_na(next, length);
        } else if (!solves) {
            move_to_upper_triangle(next, cols);
        }
        SET_VECTOR_ELT(items, item, gnr_matrix(next, orders[item], cols));
        next += length;
    }
    UNPROTECT(1);
    return answer;
}
