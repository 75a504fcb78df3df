/* The Cholesky ops on LAPACK. */
#include "base/elements.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/determinant.h"
#include "cpu/items.h"

static double log_determinant(gamnum_view l) {
    gn_determinant determinant = {1, 0};
    for (int64_t j = 0; j < l.rows; j++) {
        gn_take_diagonal(&determinant, gn_element(l, j, j));
    }
    return gn_log_determinant(determinant);
}

static int solve(const gn_item *item, gamnum_view l) {
    gn_copy(item->operand[GN_CHOL_B], item->operand[GN_CHOL_X], GN_ALL);
    return gn_potrs(l, item->operand[GN_CHOL_X]);
}

static int backsolve_item(const gn_item *item) {
    gamnum_view l = item->operand[GN_CHOL_A];
    for (int64_t j = 0; j < l.rows; j++) {
        /* Some BLAS skip the division where the right-hand side is zero. */
        if (gn_element(l, j, j) == 0) {
            return GN_OVERFLOWED;
        }
    }
    if (!gn_is_column_major(l)) {
        gn_copy(l, item->temporary[0], GN_LOWER);
        l = item->temporary[0];
    }
    return gn_present(item->operand[GN_CHOL_X]) ? solve(item, l) : 0;
}

static int factor_item(const gn_item *item) {
    const gamnum_view *operand = item->operand;
    bool invert = gn_present(operand[GN_CHOL_INVERSE]);
    gamnum_view l = operand[gn_cholesky_square_output(item->job)];
    l = gn_present(l) ? l : item->temporary[0];
    gn_copy(operand[GN_CHOL_A], l, GN_LOWER);
    int info = gn_potrf(l);
    if (info != 0) {
        return info;
    }
    /* Whatever is not finite in a row of A or of L reaches that row's pivot. */
    double logdet = log_determinant(l);
    if (!isfinite(logdet)) {
        return GN_OVERFLOWED;
    }
    if (gn_present(operand[GN_CHOL_LOGDET])) {
        gn_fill(operand[GN_CHOL_LOGDET], logdet);
    }
    if (invert) {
        info = gn_potri(l);
        gn_mirror_lower(l);
    }
    return gn_present(operand[GN_CHOL_X]) ? solve(item, l) : info;
}

static gamnum_status run(const gn_job *job, gn_result *result) {
    bool factored = job->op->id == GN_OP_CHOL_BACKSOLVE;
    bool has_room = factored ? gn_is_column_major(job->operand[GN_CHOL_A])
                             : gn_present(job->operand[gn_cholesky_square_output(job)]);
    gn_item_method method = {factored ? backsolve_item : factor_item,
                             {{has_room ? 0 : job->n, job->n}},
                             .checks_itself = !factored};
    return gn_cpu_each_item(job, &method, result);
}

const gn_cpu_kernel gn_cpu_lapack_cholesky = {"lapack", GN_CHOLESKY_OPS, NULL, run};
