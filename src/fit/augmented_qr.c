#include "src/fit/augmented_qr.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "cpu/blas/lapack.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A column of unit length is dropped if it is this close to the span of the others. At the working
 * weights it is lost only when little but rounding is left. */
static const double drop_distance = 1e-10;
static const double lost_distance = 1e-14;

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

static double column_norm(gamnum_view view, int64_t col) {
    return gn_nrm2(gn_block(view, 0, col, view.rows, 1));
}

gamnum_status gn_augmented_qr_open(gn_augmented_qr *qr, gamnum_context *context,
                                   const gn_penalties *penalties) {
    int64_t p = penalties->p;
    int64_t rows = p + penalties->rows;
    *qr = (gn_augmented_qr){.context = context, .penalties = penalties, .p = p, .rows = rows};
    qr->memory = GN_WORKSPACE(
        GN_MATRIX(qr->r, p, p), GN_MATRIX(qr->downdate, p, p), GN_MATRIX(qr->unsorted, rows, p),
        GN_MATRIX(qr->factor, rows, p), GN_ARRAY(qr->data_norms, p), GN_ARRAY(qr->norms, p),
        GN_ARRAY(qr->tau, p), GN_ARRAY(qr->side, rows), GN_ARRAY(qr->e_beta, rows),
        GN_ARRAY(qr->damping, penalties->rows), GN_ARRAY(qr->sorted, rows),
        GN_ARRAY(qr->columns, p), GN_ARRAY(qr->pivots, p));
    return qr->memory ? GAMNUM_OK : gn_no_memory(context);
}

void gn_augmented_qr_close(gn_augmented_qr *qr) { free(qr->memory); }

/* Writes [R; E] into `unsorted`, each block of E times its damping if that is asked for. */
static void assemble(gn_augmented_qr *qr, gamnum_view r, bool damped) {
    const gn_penalties *penalties = qr->penalties;
    gn_fill(qr->unsorted, 0);
    gn_copy(r, gn_block(qr->unsorted, 0, 0, qr->p, qr->p), GN_ALL);
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        double root_sp = sqrt(penalties->sp[block->penalty]);
        for (int64_t copy = 0; copy < block->copies; copy++) {
            int64_t first = gn_block_row(block, copy, 0);
            double factor = root_sp * (damped ? qr->damping[first] : 1);
            for (int64_t j = 0; j < block->root.rows; j++) {
                double *column = at(qr->unsorted, qr->p + first, gn_block_column(block, copy, j));
                for (int64_t k = 0; k < block->root.cols; k++) {
                    column[k] = factor * *at(block->root, j, k);
                }
            }
        }
    }
}

static double damping_of(const gn_augmented_qr *qr, const gn_penalty_block *block, int64_t copy) {
    int64_t row = qr->p + gn_block_row(block, copy, 0);
    double match = 0;
    for (int64_t j = 0; j < block->root.rows; j++) {
        int64_t column = gn_block_column(block, copy, j);
        double norm = gn_nrm2(gn_block(qr->unsorted, row, column, block->root.cols, 1));
        match = norm > 0 ? fmax(match, qr->data_norms[column] / norm) : match;
    }
    return match > 0 ? fmin(match, 1) : 1;
}

/* However large a penalty is, the data still decide its null space. So for judging rank and scale,
 * each block is damped until the data match it in some column. */
static void balance(gn_augmented_qr *qr, gamnum_view r) {
    const gn_penalties *penalties = qr->penalties;
    for (int64_t j = 0; j < qr->p; j++) {
        qr->data_norms[j] = column_norm(r, j);
    }
    assemble(qr, r, false);
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        for (int64_t copy = 0; copy < block->copies; copy++) {
            qr->damping[gn_block_row(block, copy, 0)] = damping_of(qr, block, copy);
        }
    }
    assemble(qr, r, true);
    for (int64_t j = 0; j < qr->p; j++) {
        /* Of equal columns the later goes, as in R, whatever the rounding. */
        double handicap = 1 + 0.1 * (double)j / (double)qr->p;
        double norm = column_norm(qr->unsorted, j);
        qr->norms[j] = norm > 0 ? norm * handicap : 1;
    }
}

static int larger_first(const void *left, const void *right) {
    const gn_sized_row *a = left;
    const gn_sized_row *b = right;
    if (a->size != b->size) {
        return a->size > b->size ? -1 : 1;
    }
    return a->source < b->source ? -1 : 1;
}

void gn_sort_rows(gn_sized_row *rows, int64_t count) {
    qsort(rows, (size_t)count, sizeof *rows, larger_first);
}

static gamnum_status decompose(gn_augmented_qr *qr, const double *dropped) {
    int64_t kept = 0;
    for (int64_t i = 0; i < qr->rows; i++) {
        qr->sorted[i] = (gn_sized_row){0, i};
    }
    for (int j = 0; j < qr->p; j++) {
        if (dropped[j] != 0) {
            continue;
        }
        qr->columns[kept++] = j;
        for (int64_t i = 0; i < qr->rows; i++) {
            double size = fabs(*at(qr->unsorted, i, j) / qr->norms[j]);
            if (!isfinite(size)) {
                return gn_fail(qr->context, GAMNUM_NOT_FINITE,
                               "pirls: the weighted design or the penalty overflows in column %d",
                               j + 1);
            }
            qr->sorted[i].size = fmax(qr->sorted[i].size, size);
        }
    }
    gn_sort_rows(qr->sorted, qr->rows);
    for (int64_t k = 0; k < kept; k++) {
        int j = qr->columns[k];
        for (int64_t i = 0; i < qr->rows; i++) {
            *at(qr->factor, i, k) = *at(qr->unsorted, qr->sorted[i].source, j) / qr->norms[j];
        }
    }
    qr->rank = kept;
    int info = gn_geqp3(gn_block(qr->factor, 0, 0, qr->rows, kept), gamnum_vector(qr->tau, kept),
                        qr->pivots);
    GN_CHECK(gn_lapack_status(qr->context, info));
    for (int64_t k = 0; k < kept; k++) {
        qr->pivots[k] = qr->columns[qr->pivots[k]];
    }
    memcpy(qr->columns, qr->pivots, (size_t)kept * sizeof *qr->columns);
    return GAMNUM_OK;
}

static gamnum_view triangle(const gn_augmented_qr *qr) {
    return gn_block(qr->factor, 0, 0, qr->rank, qr->rank);
}

/* Takes the columns within `distance` of the others out of use. */
static void truncate_at(gn_augmented_qr *qr, double distance) {
    int64_t rank = 0;
    while (rank < qr->rank && fabs(*at(qr->factor, rank, rank)) > distance) {
        rank++;
    }
    qr->lost = qr->rank - rank;
    qr->rank = rank;
}

static void drop_lost(const gn_augmented_qr *qr, double *dropped) {
    for (int64_t k = qr->rank; k < qr->rank + qr->lost; k++) {
        dropped[qr->columns[k]] = 1;
    }
}

static void measure_inflation(gn_augmented_qr *qr) {
    qr->inflation = 0;
    for (int64_t k = 0; k < qr->rank; k++) {
        double ratio = gn_nrm2(gn_block(qr->factor, 0, k, k + 1, 1)) / *at(qr->factor, k, k);
        qr->inflation += ratio * ratio;
    }
}

gamnum_status gn_augmented_qr_find_rank(gn_augmented_qr *qr, gamnum_view at_prior_weights,
                                        double *dropped) {
    double growth = 0;
    for (int64_t j = 0; j < qr->p; j++) {
        double norm = column_norm(at_prior_weights, j);
        growth = norm > 0 ? fmax(growth, column_norm(qr->r, j) / norm) : growth;
    }
    for (int64_t i = 0; growth > 0 && i < gn_elements(at_prior_weights); i++) {
        ((double *)at_prior_weights.data)[i] *= growth;
    }
    balance(qr, at_prior_weights);
    GN_CHECK(decompose(qr, dropped));
    truncate_at(qr, drop_distance);
    drop_lost(qr, dropped);
    return GAMNUM_OK;
}

/* The columns in use of a p x p matrix, scaled and ordered like the factor's. */
static gamnum_view like_factor(const gn_augmented_qr *qr, gamnum_view matrix, double *memory) {
    gamnum_view result = gamnum_matrix(memory, qr->p, qr->rank);
    for (int64_t k = 0; k < qr->rank; k++) {
        for (int64_t i = 0; i < qr->p; i++) {
            *at(result, i, k) = *at(matrix, i, qr->columns[k]) / qr->norms[qr->columns[k]];
        }
    }
    return result;
}

/* H = U' (I - B'B) U, with U the factor and B = downdate U^-1. The Cholesky factor of the middle
 * takes the downdate's place. */
static gamnum_status factor_downdate(gn_augmented_qr *qr) {
    gamnum_view b = like_factor(qr, qr->downdate, qr->unsorted.data);
    gn_trsm(GN_RIGHT, triangle(qr), GN_UPPER_TRIANGLE, GN_AS_IS, b);
    gamnum_view middle = gn_block(qr->downdate, 0, 0, qr->rank, qr->rank);
    gn_syrk(-1, b, GN_TRANSPOSE, 0, middle);
    for (int64_t k = 0; k < qr->rank; k++) {
        *at(middle, k, k) += 1;
    }
    return gn_potrf(middle) == 0 ? GAMNUM_OK : GAMNUM_NOT_POSITIVE_DEFINITE;
}

gamnum_status gn_augmented_qr_factor(gn_augmented_qr *qr, const double *dropped) {
    balance(qr, qr->r);
    assemble(qr, qr->r, false);
    GN_CHECK(decompose(qr, dropped));
    truncate_at(qr, lost_distance);
    measure_inflation(qr);
    return qr->has_downdate ? factor_downdate(qr) : GAMNUM_OK;
}

/* step = U^-1 side, back in the design's columns */
static void back_substitute(gn_augmented_qr *qr, double *step) {
    gn_trsm(GN_LEFT, triangle(qr), GN_UPPER_TRIANGLE, GN_AS_IS, gamnum_vector(qr->side, qr->rank));
    memset(step, 0, (size_t)qr->p * sizeof *step);
    for (int64_t k = 0; k < qr->rank; k++) {
        step[qr->columns[k]] = qr->side[k] / qr->norms[qr->columns[k]];
    }
}

/* The score goes through the triangle, which is accurate enough for an increment. S beta goes
 * through Q instead, since its rounding can be larger than the score. */
gamnum_status gn_augmented_qr_solve(gn_augmented_qr *qr, const double *beta, const double *score,
                                    double *step, double *gain) {
    gn_penalties_apply(qr->penalties, beta, qr->e_beta, NULL);
    for (int64_t i = 0; i < qr->rows; i++) {
        int64_t source = qr->sorted[i].source;
        qr->side[i] = source < qr->p ? 0 : -qr->e_beta[source - qr->p];
    }
    int64_t rank = qr->rank;
    int info = gn_ormqr(gn_block(qr->factor, 0, 0, qr->rows, rank), gamnum_vector(qr->tau, rank),
                        GN_TRANSPOSE, gamnum_vector(qr->side, qr->rows));
    GN_CHECK(gn_lapack_status(qr->context, info));
    for (int64_t k = 0; k < rank; k++) {
        step[k] = score[qr->columns[k]] / qr->norms[qr->columns[k]];
    }
    gn_trsm(GN_LEFT, triangle(qr), GN_UPPER_TRIANGLE, GN_TRANSPOSE, gamnum_vector(step, rank));
    for (int64_t k = 0; k < rank; k++) {
        step[k] = qr->side[k] += step[k];
    }
    if (qr->has_downdate) {
        gn_potrs(gn_block(qr->downdate, 0, 0, rank, rank), gamnum_vector(qr->side, rank));
    }
    *gain = 0;
    for (int64_t k = 0; k < rank; k++) {
        *gain += step[k] * qr->side[k];
    }
    back_substitute(qr, step);
    return GAMNUM_OK;
}

double gn_augmented_qr_logdet(const gn_augmented_qr *qr) {
    double logdet = 0;
    for (int64_t k = 0; k < qr->rank; k++) {
        logdet += 2 * (log(fabs(*at(qr->factor, k, k))) + log(qr->norms[qr->columns[k]]));
        logdet += qr->has_downdate ? 2 * log(*at(qr->downdate, k, k)) : 0;
    }
    return logdet;
}

void gn_augmented_qr_inverse_root(gn_augmented_qr *qr, gamnum_view root) {
    int64_t rank = qr->rank;
    gamnum_view inverse = gamnum_matrix(qr->unsorted.data, rank, rank);
    gn_fill(inverse, 0);
    gn_copy(gamnum_transposed(triangle(qr)), gamnum_transposed(inverse), GN_LOWER);
    gn_trtri(inverse, GN_UPPER_TRIANGLE);
    if (qr->has_downdate) {
        gn_trsm(GN_RIGHT, gn_block(qr->downdate, 0, 0, rank, rank), GN_LOWER_TRIANGLE, GN_TRANSPOSE,
                inverse);
    }
    gn_fill(root, 0);
    for (int64_t l = 0; l < rank; l++) {
        for (int64_t k = 0; k <= l; k++) {
            *at(root, qr->columns[k], l) = *at(inverse, k, l) / qr->norms[qr->columns[k]];
        }
    }
}

/* H^-1 R' = U^-1 Q_R', with Q_R the rows of Q that belong to R. Going through H^-1 itself would
 * square the condition number. */
static gamnum_status find_coefficient_edf(gn_augmented_qr *qr, gamnum_view u, double *edf) {
    gamnum_view q = gn_block(qr->factor, 0, 0, qr->rows, qr->rank);
    GN_CHECK(gn_lapack_status(qr->context, gn_orgqr(q, gamnum_vector(qr->tau, qr->rank))));
    gn_trsm(GN_RIGHT, u, GN_UPPER_TRIANGLE, GN_TRANSPOSE, q);
    memset(edf, 0, (size_t)qr->p * sizeof *edf);
    for (int64_t k = 0; k < qr->rank; k++) {
        int column = qr->columns[k];
        for (int64_t i = 0; i < qr->rows; i++) {
            int64_t source = qr->sorted[i].source;
            edf[column] += source < qr->p
                               ? *at(q, i, k) * (*at(qr->r, source, column) / qr->norms[column])
                               : 0;
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_augmented_qr_conclude(gn_augmented_qr *qr, double *dropped, double *inverse,
                                       double *edf, double *logdet) {
    drop_lost(qr, dropped);
    int64_t rank = qr->rank;
    gamnum_view u = gamnum_matrix(qr->unsorted.data, rank, rank);
    gn_copy(gamnum_transposed(triangle(qr)), gamnum_transposed(u), GN_LOWER);
    *logdet = gn_augmented_qr_logdet(qr);
    GN_CHECK(find_coefficient_edf(qr, u, edf));
    gn_trtri(u, GN_UPPER_TRIANGLE);
    gamnum_view product = gamnum_matrix(qr->factor.data, rank, rank);
    gn_syrk(1, u, GN_AS_IS, 0, product);
    memset(inverse, 0, (size_t)(qr->p * qr->p) * sizeof *inverse);
    for (int64_t k = 0; k < rank; k++) {
        for (int64_t l = k; l < rank; l++) {
            int64_t i = qr->columns[l];
            int64_t j = qr->columns[k];
            inverse[i + j * qr->p] = inverse[j + i * qr->p] =
                *at(product, l, k) / qr->norms[i] / qr->norms[j];
        }
    }
    return GAMNUM_OK;
}
