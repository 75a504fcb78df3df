#include "src/fit/laplace/unpenalized.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/overlap/graded_qr.h"
#include "src/fit/overlap/null_space.h"
#include "src/fit/vectors.h"
#include "src/route/router.h"

#include <stdlib.h>
#include <string.h>

enum { RIDGES = 5, MOST_ROUNDS = 4 };
static const double least_pivot = 1e-3;

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

gamnum_status gn_unpenalized_open(gn_unpenalized *part, gn_fitter *fitter,
                                  const gn_penalty_logdet *logdet, int64_t count) {
    int64_t p = fitter->p;
    int64_t penalties = fitter->penalties->count;
    *part = (gn_unpenalized){.fitter = fitter};
    part->memory =
        GN_WORKSPACE(GN_MATRIX(part->basis, p, count), GN_MATRIX(part->root, p, count),
                     GN_MATRIX(part->scaled_basis, p, count), GN_ARRAY(part->traces, penalties),
                     GN_ARRAY_2D(part->squares, penalties, penalties));
    GN_CHECK(part->memory ? GAMNUM_OK : gn_no_memory(fitter->design->context));
    GN_CHECK(gn_leads(fitter->design) ? gn_penalty_null_space(logdet, part->basis) : GAMNUM_OK);
    return gn_shards_broadcast(fitter->design, 0, part->basis.data, p * count);
}

void gn_unpenalized_close(gn_unpenalized *part) { free(part->memory); }

/* rows = X b, and sums = X' diag(w) X b over all shards. A NULL w is the prior weights. */
static gamnum_status weighted_products(const gn_fitter *fitter, const double *w, gamnum_view b,
                                       gamnum_view rows, gamnum_view weighted, gamnum_view sums) {
    gamnum_design *design = fitter->design;
    gn_job job = gn_by_row_job(design, &gn_op_design_multiply, b, rows);
    GN_CHECK(gn_route(design->context, &job));
    for (int64_t k = 0; k < rows.cols; k++) {
        for (int64_t i = 0; i < rows.rows; i++) {
            *at(weighted, i, k) = *at(rows, i, k) * (w ? w[i] : gn_prior_weight(fitter->model, i));
        }
    }
    job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_V] = weighted;
    job.operand[GN_DESIGN_XTV] = sums;
    GN_CHECK(gn_route(design->context, &job));
    return gn_shards_sum(design, sums.data, gn_elements(sums));
}

/* ---- Dropped columns ---- */

/* Columns are dropped for directions V with X V = 0, which lie among U. The solver's inverse is
 * H's on the rest of U, and its determinant lacks that of V's dropped rows. `gram` is U'X'X U. */
static gamnum_status split_basis(gn_unpenalized *part, int64_t lost, gamnum_view gram,
                                 gamnum_view scales, gamnum_view values) {
    const gn_fitter *fitter = part->fitter;
    gamnum_context *context = fitter->design->context;
    int64_t count = gram.rows;
    for (int64_t j = 0; j < count; j++) {
        *at(scales, j, 0) = gn_hessian_scale(*at(gram, j, j));
    }
    for (int64_t i = 0; i < count * count; i++) {
        *at(gram, i % count, i / count) *= *at(scales, i % count, 0) * *at(scales, i / count, 0);
    }
    GN_CHECK(gn_lapack_status(context, gn_syevd(gram, values, true)));
    for (int64_t i = 0; i < count * lost; i++) {
        *at(gram, i % count, i / count) *= *at(scales, i % count, 0);
    }
    GN_CHECK(gn_complete_basis(context, gram, lost));
    gn_gemm(1, part->basis, GN_AS_IS, gram, GN_AS_IS, 0, part->root);
    gn_copy(gn_block(part->root, 0, lost, fitter->p, count - lost),
            gn_block(part->basis, 0, 0, fitter->p, count - lost), GN_ALL);

    gamnum_view dropped_rows = gamnum_matrix(gram.data, lost, lost);
    for (int64_t j = 0, k = 0; k < lost; j++) {
        if (fitter->step.dropped[j] != 0) {
            gn_copy(gn_block(part->root, j, 0, 1, lost), gn_block(dropped_rows, k++, 0, 1, lost),
                    GN_ALL);
        }
    }
    double logdet = 0;
    GN_CHECK(gn_graded_logdet(context, dropped_rows, &logdet));
    part->constant = isfinite(logdet) ? -logdet : 0;
    return GAMNUM_OK;
}

static gamnum_status settle(gn_unpenalized *part) {
    const gn_fitter *fitter = part->fitter;
    int64_t count = part->basis.cols;
    int64_t lost = 0;
    for (int64_t j = 0; j < fitter->p && lost < count; j++) {
        lost += fitter->step.dropped[j] != 0;
    }
    part->settled = true;
    if (lost == 0) {
        return GAMNUM_OK;
    }
    gamnum_view rows;
    gamnum_view gram;
    gamnum_view scales;
    gamnum_view values;
    void *memory =
        GN_WORKSPACE(GN_MATRIX(rows, fitter->design->x.rows, count), GN_MATRIX(gram, count, count),
                     GN_MATRIX(scales, count, 1), GN_MATRIX(values, count, 1));
    gamnum_status status =
        memory ? weighted_products(fitter, NULL, part->basis, rows, rows, part->root)
               : gn_no_memory(fitter->design->context);
    if (status == GAMNUM_OK && gn_leads(fitter->design)) {
        gn_gemm(1, part->basis, GN_TRANSPOSE, part->root, GN_AS_IS, 0, gram);
        status = split_basis(part, lost, gram, scales, values);
    }
    free(memory);
    part->basis.cols = part->root.cols = part->scaled_basis.cols = count - lost;
    return status;
}

/* ---- The restricted inverse ---- */

typedef struct restriction {
    gamnum_view factor;  /* L */
    gamnum_view e_root;  /* E Z */
    gamnum_view pulls;   /* S(k) Z */
    gamnum_view moves;   /* H^-1 times that */
    gamnum_view e_moves; /* E times that */
    gamnum_view grams;   /* a column for each Z' S(j) Z */
} restriction;

/* Factors C, with a ridge if rounding has left it short of definite. Returns the least fraction of
 * a diagonal entry that was left as its pivot, or NaN. */
static double factor_gram(const gn_unpenalized *part, gamnum_view factor) {
    int info = 1;
    for (int attempt = 0; attempt < RIDGES && info > 0; attempt++) {
        gn_gemm(1, part->scaled_basis, GN_TRANSPOSE, part->root, GN_AS_IS, 0, factor);
        for (int64_t j = 0; j < factor.rows && attempt > 0; j++) {
            *at(factor, j, j) = fmax(*at(factor, j, j) * (1 + pow(1e3, attempt - RIDGES)), DBL_MIN);
        }
        info = gn_potrf(factor);
    }
    double least = 1;
    for (int64_t j = 0; j < factor.rows; j++) {
        double squares = 0;
        for (int64_t k = 0; k <= j; k++) {
            squares += *at(factor, j, k) * *at(factor, j, k);
        }
        least = fmin(least, *at(factor, j, j) * *at(factor, j, j) / squares);
    }
    return info == 0 ? least : NAN;
}

/* Nearly collinear columns make C so graded that its small part is lost. Another round, with
 * U L'^-1 for U, finds it again (Yamamoto and others 2015, ETNA 44, 306-326). */
static gamnum_status find_root(gn_unpenalized *part, gamnum_view factor, double *logdet) {
    gn_copy(part->basis, part->scaled_basis, GN_ALL);
    double least = 0;
    for (int round = 0; round < MOST_ROUNDS && least < least_pivot; round++) {
        GN_CHECK(gn_solver_solve(part->fitter->solver, part->scaled_basis, part->root));
        least = factor_gram(part, factor);
        for (int64_t j = 0; j < factor.rows; j++) {
            *logdet += isnan(least) ? NAN : 2 * log(*at(factor, j, j));
        }
        gn_trsm(GN_RIGHT, factor, GN_LOWER_TRIANGLE, GN_TRANSPOSE, part->root);
        gn_trsm(GN_RIGHT, factor, GN_LOWER_TRIANGLE, GN_TRANSPOSE, part->scaled_basis);
    }
    return GAMNUM_OK;
}

/* trace(A' S(j) B), from E A and E B. */
static double penalty_product(const gn_penalties *penalties, int64_t j, gamnum_view e_a,
                              gamnum_view e_b) {
    gamnum_view a = gn_rows_of_penalty(penalties, j, e_a);
    gamnum_view b = gn_rows_of_penalty(penalties, j, e_b);
    double sum = 0;
    for (int64_t k = 0; k < a.cols; k++) {
        sum += gn_dot(a.rows, at(a, 0, k), at(b, 0, k));
    }
    return sum;
}

/* trace(P S(j) P S(k)) lacks 2 trace(Z' S(j) H^-1 S(k) Z) - trace(Z' S(j) Z Z' S(k) Z). */
static gamnum_status restrict_traces(gn_unpenalized *part, const restriction *work,
                                     gn_inverse *inverse) {
    const gn_penalties *penalties = part->fitter->penalties;
    int64_t count = penalties->count;
    int64_t order = part->root.cols;
    memcpy(part->squares, inverse->squares, (size_t)(count * count) * sizeof(double));
    gn_penalty_root_times(penalties, part->root, work->e_root);
    for (int64_t k = 0; k < count; k++) {
        part->traces[k] =
            inverse->traces[k] - penalty_product(penalties, k, work->e_root, work->e_root);
        gn_fill(work->pulls, 0);
        gn_add_one_transposed_root_times(penalties, k, work->e_root, work->pulls);
        gn_gemm(1, part->root, GN_TRANSPOSE, work->pulls, GN_AS_IS, 0,
                gamnum_matrix(at(work->grams, 0, k), order, order));
        GN_CHECK(gn_solver_solve(part->fitter->solver, work->pulls, work->moves));
        gn_penalty_root_times(penalties, work->moves, work->e_moves);
        for (int64_t j = 0; j < count; j++) {
            double cross = penalty_product(penalties, j, work->e_root, work->e_moves);
            part->squares[j + k * count] -= cross;
            part->squares[k + j * count] -= cross;
        }
    }
    if (count > 0) {
        gn_gemm(1, work->grams, GN_TRANSPOSE, work->grams, GN_AS_IS, 1,
                gamnum_matrix(part->squares, count, count));
    }
    inverse->traces = part->traces;
    inverse->squares = part->squares;
    return GAMNUM_OK;
}

static gamnum_status restrict_on_leader(gn_unpenalized *part, gn_inverse *inverse) {
    const gn_penalties *penalties = part->fitter->penalties;
    int64_t order = part->root.cols;
    restriction work;
    void *memory = GN_WORKSPACE(
        GN_MATRIX(work.factor, order, order), GN_MATRIX(work.e_root, penalties->rows, order),
        GN_MATRIX(work.pulls, penalties->p, order), GN_MATRIX(work.moves, penalties->p, order),
        GN_MATRIX(work.e_moves, penalties->rows, order),
        GN_MATRIX(work.grams, order * order, penalties->count));
    gamnum_status status = memory ? find_root(part, work.factor, &inverse->logdet)
                                  : gn_no_memory(part->fitter->design->context);
    status = status == GAMNUM_OK ? restrict_traces(part, &work, inverse) : status;
    free(memory);
    return status;
}

gamnum_status gn_restrict_inverse(gn_unpenalized *part, gn_inverse *inverse) {
    GN_CHECK(part->basis.cols > 0 && !part->settled ? settle(part) : GAMNUM_OK);
    inverse->logdet += part->constant;
    if (part->root.cols == 0) {
        return GAMNUM_OK;
    }
    gamnum_design *design = part->fitter->design;
    GN_CHECK(gn_leads(design) ? restrict_on_leader(part, inverse) : GAMNUM_OK);
    GN_CHECK(gn_shards_broadcast(design, 0, part->root.data, gn_elements(part->root)));
    return gn_shards_broadcast(design, 0, part->scaled_basis.data, gn_elements(part->root));
}

gamnum_status gn_restrict_row_variances(const gn_unpenalized *part, double *variances) {
    if (part->root.cols == 0) {
        return GAMNUM_OK;
    }
    gamnum_design *design = part->fitter->design;
    double *less = gn_zeros(design->x.rows);
    gamnum_status status =
        less ? gn_root_variances(design, part->root, less) : gn_no_memory(design->context);
    for (int64_t i = 0; status == GAMNUM_OK && i < design->x.rows; i++) {
        variances[i] -= less[i];
    }
    free(less);
    return status;
}

/* Q = K' U L'^-1 has orthonormal columns and K Q = Z, so K - Z Q' is a root of P. */
gamnum_status gn_restrict_inverse_root(const gn_unpenalized *part, gamnum_view root) {
    if (part->root.cols == 0) {
        return GAMNUM_OK;
    }
    gamnum_view q;
    void *memory = GN_WORKSPACE(GN_MATRIX(q, root.cols, part->root.cols));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(part->fitter->design->context));
    gn_gemm(1, root, GN_TRANSPOSE, part->scaled_basis, GN_AS_IS, 0, q);
    gn_gemm(-1, part->root, GN_AS_IS, q, GN_TRANSPOSE, 1, root);
    free(memory);
    return GAMNUM_OK;
}

/* ---- The sandwich ---- */

typedef struct sandwich_work {
    gamnum_view x_root, x_other; /* X Z and X Y */
    gamnum_view sums, other;     /* T and Y */
    gamnum_view square, e_root, e_other;
} sandwich_work;

/* With T = X' diag(w) X Z, the sandwich loses Z Y' + Y Z', where Y = H^-1 T - Z Z' T / 2. */
static gamnum_status subtract_sandwich(const gn_unpenalized *part, const sandwich_work *work,
                                       const double *w, double *forms, double *traces) {
    const gn_fitter *fitter = part->fitter;
    gamnum_design *design = fitter->design;
    GN_CHECK(weighted_products(fitter, w, part->root, work->x_root, work->x_other, work->sums));
    if (gn_leads(design)) {
        GN_CHECK(gn_solver_solve(fitter->solver, work->sums, work->other));
        gn_gemm(1, part->root, GN_TRANSPOSE, work->sums, GN_AS_IS, 0, work->square);
        gn_gemm(-0.5, part->root, GN_AS_IS, work->square, GN_AS_IS, 1, work->other);
        gn_penalty_root_times(fitter->penalties, part->root, work->e_root);
        gn_penalty_root_times(fitter->penalties, work->other, work->e_other);
        for (int64_t j = 0; j < fitter->penalties->count; j++) {
            traces[j] -= 2 * penalty_product(fitter->penalties, j, work->e_root, work->e_other);
        }
    }
    GN_CHECK(gn_shards_broadcast(design, 0, work->other.data, gn_elements(work->other)));
    gn_job job = gn_by_row_job(design, &gn_op_design_multiply, work->other, work->x_other);
    GN_CHECK(gn_route(design->context, &job));
    for (int64_t k = 0; k < work->x_root.cols; k++) {
        for (int64_t i = 0; i < work->x_root.rows; i++) {
            forms[i] -= 2 * *at(work->x_root, i, k) * *at(work->x_other, i, k);
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_restrict_sandwich(const gn_unpenalized *part, const double *w, double *forms,
                                   double *traces) {
    int64_t order = part->root.cols;
    if (order == 0) {
        return GAMNUM_OK;
    }
    const gn_fitter *fitter = part->fitter;
    int64_t n = fitter->design->x.rows;
    sandwich_work work;
    void *memory =
        GN_WORKSPACE(GN_MATRIX(work.x_root, n, order), GN_MATRIX(work.x_other, n, order),
                     GN_MATRIX(work.sums, fitter->p, order),
                     GN_MATRIX(work.other, fitter->p, order), GN_MATRIX(work.square, order, order),
                     GN_MATRIX(work.e_root, fitter->penalties->rows, order),
                     GN_MATRIX(work.e_other, fitter->penalties->rows, order));
    gamnum_status status = memory ? subtract_sandwich(part, &work, w, forms, traces)
                                  : gn_no_memory(fitter->design->context);
    free(memory);
    return status;
}
