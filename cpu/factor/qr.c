/* The QR ops on LAPACK. */
#include "base/elements.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/items.h"

#include <math.h>

/* The temporaries. */
enum { COMPACT, TAU, RIGHT_SIDE };

/* A block of a tall matrix has about this many elements, to stay in cache. */
enum { BLOCK_ELEMENTS = 32768, LEAST_BLOCK_ROWS = 256 };

static int factor_into(gamnum_view a, gamnum_view compact, gamnum_view tau) {
    gn_copy(a, compact, GN_ALL);
    return gn_geqrf(compact, tau);
}

static int qr_item(const gn_item *item) {
    return factor_into(item->operand[GN_QR_A], item->operand[GN_QR_RESULT],
                       item->operand[GN_QR_TAU]);
}

/* The first block is at least as tall as R. Each later one is folded into R. */
static int r_item(const gn_item *item) {
    gamnum_view a = item->operand[GN_QR_A];
    gamnum_view r = item->operand[GN_QR_RESULT];
    gamnum_view block = item->temporary[COMPACT];
    int info = factor_into(gn_block(a, 0, 0, block.rows, a.cols), block, item->temporary[TAU]);
    gn_copy(gamnum_transposed(gn_block(block, 0, 0, r.rows, r.cols)), gamnum_transposed(r),
            GN_LOWER);
    for (int64_t row = block.rows; row < a.rows && info == 0; row += block.rows) {
        gamnum_view rows = gn_block(block, 0, 0, gn_min(block.rows, a.rows - row), a.cols);
        gn_copy(gn_block(a, row, 0, rows.rows, a.cols), rows, GN_ALL);
        info = gn_tpqrt(r, rows);
    }
    return info;
}

/* Copies as many reflectors as the temporary tau has room for. */
static void copy_reflectors(const gn_item *item, gamnum_view to) {
    int64_t reflectors = item->temporary[TAU].rows;
    gn_copy(gn_block(item->operand[GN_QR_A], 0, 0, to.rows, reflectors),
            gn_block(to, 0, 0, to.rows, reflectors), GN_ALL);
    gn_copy(gn_block(item->operand[GN_QR_TAU], 0, 0, reflectors, 1), item->temporary[TAU], GN_ALL);
}

static int apply_item(const gn_item *item) {
    gamnum_view product = item->operand[GN_QR_RESULT];
    if (!gn_present(product)) {
        return 0;
    }
    bool transpose = *(const bool *)item->job->parameters;
    copy_reflectors(item, item->temporary[COMPACT]);
    gn_copy(item->operand[GN_QR_B], product, GN_ALL);
    return gn_ormqr(item->temporary[COMPACT], item->temporary[TAU],
                    transpose ? GN_TRANSPOSE : GN_AS_IS, product);
}

static int q_item(const gn_item *item) {
    gamnum_view q = item->operand[GN_QR_RESULT];
    if (!gn_present(q)) {
        return 0;
    }
    copy_reflectors(item, q);
    return gn_orgqr(q, item->temporary[TAU]);
}

/* Q keeps lengths, so a column of R is as long as that of A. */
static int first_dependent_column(gamnum_view compact, double limit) {
    for (int64_t j = 0; j < compact.cols; j++) {
        double length = gn_nrm2(gn_block(compact, 0, j, j + 1, 1));
        if (!isfinite(length)) {
            return GN_OVERFLOWED;
        }
        if (fabs(gn_element(compact, j, j)) <= limit * length) {
            return (int)j + 1;
        }
    }
    return 0;
}

static int least_squares_item(const gn_item *item) {
    gamnum_view compact = item->temporary[COMPACT];
    gamnum_view b = item->temporary[RIGHT_SIDE];
    gamnum_view x = item->operand[GN_QR_RESULT];
    int info = factor_into(item->operand[GN_QR_A], compact, item->temporary[TAU]);
    info = info ? info : first_dependent_column(compact, gn_rank_tolerance(item->job));
    if (info != 0 || !gn_present(x)) {
        return info;
    }
    gn_copy(item->operand[GN_QR_B], b, GN_ALL);
    info = gn_ormqr(compact, item->temporary[TAU], GN_TRANSPOSE, b);
    gn_copy(gn_block(b, 0, 0, x.rows, x.cols), x, GN_ALL);
    gamnum_view r = gn_block(compact, 0, 0, x.rows, x.rows);
    return info ? info : gn_trsm(GN_LEFT, r, GN_UPPER_TRIANGLE, GN_AS_IS, x);
}

static gn_item_method method_for(const gn_job *job) {
    int64_t m = job->m;
    int64_t n = job->n;
    int64_t reflectors = gn_min(m, n);
    int64_t block_rows = gn_min(m, gn_max(gn_max(n, LEAST_BLOCK_ROWS), BLOCK_ELEMENTS / n));
    switch (job->op->id) {
    case GN_OP_QR: return (gn_item_method){.run = qr_item};
    case GN_OP_QR_R:
        return (gn_item_method){r_item, .temporary = {{block_rows, n}, {reflectors, 1}}};
    case GN_OP_QR_APPLY:
        return (gn_item_method){apply_item, .temporary = {{m, reflectors}, {reflectors, 1}}};
    case GN_OP_QR_Q:
        return (gn_item_method){q_item, .temporary = {[TAU] = {gn_min(reflectors, job->k), 1}}};
    default:
        return (gn_item_method){least_squares_item, .temporary = {{m, n}, {n, 1}, {m, job->k}}};
    }
}

static gamnum_status run(const gn_job *job, gn_result *result) {
    gn_item_method method = method_for(job);
    return gn_cpu_each_item(job, &method, result);
}

const gn_cpu_kernel gn_cpu_lapack_qr = {"lapack", GN_QR_OPS, NULL, run};
