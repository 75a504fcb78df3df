#include "src/fit/solver/augmented_qr.h"

#include "base/elements.h"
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

gamnum_status gn_stack_open(gn_stack *stack, gamnum_context *context,
                            const gn_penalties *penalties) {
    int64_t p = penalties->p;
    int64_t rows = p + penalties->rows;
    *stack = (gn_stack){
        .context = context,
        .penalties = penalties,
        .p = p,
        .rows = rows,
        .memory = gn_zeros(2 * p * (p + rows) + 3 * p + 2 * rows + penalties->block_count),
        .sorted = calloc((size_t)rows, sizeof *stack->sorted),
        .columns = calloc(2 * (size_t)p, sizeof *stack->columns)};
    if (!stack->memory || !stack->sorted || !stack->columns) {
        return gn_no_memory(context);
    }
    stack->pivots = stack->columns + p;
    stack->r = gamnum_matrix(stack->memory, p, p);
    stack->deduction = gamnum_matrix(at(stack->r, 0, p), p, p);
    stack->unsorted = gamnum_matrix(at(stack->deduction, 0, p), rows, p);
    stack->qr = gamnum_matrix(at(stack->unsorted, 0, p), rows, p);
    stack->data_norms = at(stack->qr, 0, p);
    stack->norms = stack->data_norms + p;
    stack->tau = stack->norms + p;
    stack->side = stack->tau + p;
    stack->e_beta = stack->side + rows;
    stack->damping = stack->e_beta + rows;
    return GAMNUM_OK;
}

void gn_stack_close(gn_stack *stack) {
    free(stack->memory);
    free(stack->sorted);
    free(stack->columns);
}

/* Writes [R; E] into `unsorted`, each block of E times its damping if that is asked for. */
static void assemble(gn_stack *stack, gamnum_view r, bool damped) {
    const gn_penalties *penalties = stack->penalties;
    gn_fill(stack->unsorted, 0);
    gn_copy(r, gn_block(stack->unsorted, 0, 0, stack->p, stack->p), GN_ALL);
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        int64_t row = stack->p + block->first_row;
        double factor = sqrt(penalties->sp[block->penalty]) * (damped ? stack->damping[b] : 1);
        for (int64_t k = 0; k < block->root.cols; k++, row++) {
            for (int64_t j = 0; j < block->root.rows; j++) {
                *at(stack->unsorted, row, block->first + j) = factor * *at(block->root, j, k);
            }
        }
    }
}

/* However large a penalty is, the data still decide its null space. So for judging rank and scale,
 * each block is damped until the data match it in some column. */
static void balance(gn_stack *stack, gamnum_view r) {
    const gn_penalties *penalties = stack->penalties;
    for (int64_t j = 0; j < stack->p; j++) {
        stack->data_norms[j] = column_norm(r, j);
    }
    assemble(stack, r, false);
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        int64_t row = stack->p + block->first_row;
        double match = 0;
        for (int64_t j = block->first; j < block->first + block->root.rows; j++) {
            double norm = gn_nrm2(gn_block(stack->unsorted, row, j, block->root.cols, 1));
            match = norm > 0 ? fmax(match, stack->data_norms[j] / norm) : match;
        }
        stack->damping[b] = match > 0 ? fmin(match, 1) : 1;
    }
    assemble(stack, r, true);
    for (int64_t j = 0; j < stack->p; j++) {
        /* Of equal columns the later goes, as in R, whatever the rounding. */
        double handicap = 1 + 0.1 * (double)j / (double)stack->p;
        double norm = column_norm(stack->unsorted, j);
        stack->norms[j] = norm > 0 ? norm * handicap : 1;
    }
}

static int larger_first(const void *left, const void *right) {
    const gn_stack_row *a = left;
    const gn_stack_row *b = right;
    if (a->size != b->size) {
        return a->size > b->size ? -1 : 1;
    }
    return a->source < b->source ? -1 : 1;
}

void gn_sort_rows(gn_stack_row *rows, int64_t count) {
    qsort(rows, (size_t)count, sizeof *rows, larger_first);
}

static gamnum_status decompose(gn_stack *stack, const double *dropped) {
    int64_t kept = 0;
    for (int64_t i = 0; i < stack->rows; i++) {
        stack->sorted[i] = (gn_stack_row){0, i};
    }
    for (int j = 0; j < stack->p; j++) {
        if (dropped[j] != 0) {
            continue;
        }
        stack->columns[kept++] = j;
        for (int64_t i = 0; i < stack->rows; i++) {
            double size = fabs(*at(stack->unsorted, i, j) / stack->norms[j]);
            if (!isfinite(size)) {
                return gn_fail(stack->context, GAMNUM_NOT_FINITE,
                               "pirls: the weighted design or the penalty overflows in column %d",
                               j + 1);
            }
            stack->sorted[i].size = fmax(stack->sorted[i].size, size);
        }
    }
    gn_sort_rows(stack->sorted, stack->rows);
    for (int64_t k = 0; k < kept; k++) {
        int j = stack->columns[k];
        for (int64_t i = 0; i < stack->rows; i++) {
            *at(stack->qr, i, k) =
                *at(stack->unsorted, stack->sorted[i].source, j) / stack->norms[j];
        }
    }
    stack->rank = kept;
    int info = gn_geqp3(gn_block(stack->qr, 0, 0, stack->rows, kept),
                        gamnum_vector(stack->tau, kept), stack->pivots);
    GN_CHECK(gn_lapack_status(stack->context, info));
    for (int64_t k = 0; k < kept; k++) {
        stack->pivots[k] = stack->columns[stack->pivots[k]];
    }
    memcpy(stack->columns, stack->pivots, (size_t)kept * sizeof *stack->columns);
    return GAMNUM_OK;
}

static gamnum_view triangle(const gn_stack *stack) {
    return gn_block(stack->qr, 0, 0, stack->rank, stack->rank);
}

/* Takes the columns within `distance` of the others out of use. */
static void truncate_at(gn_stack *stack, double distance) {
    int64_t rank = 0;
    while (rank < stack->rank && fabs(*at(stack->qr, rank, rank)) > distance) {
        rank++;
    }
    stack->lost = stack->rank - rank;
    stack->rank = rank;
}

static void drop_lost(const gn_stack *stack, double *dropped) {
    for (int64_t k = stack->rank; k < stack->rank + stack->lost; k++) {
        dropped[stack->columns[k]] = 1;
    }
}

static void measure_inflation(gn_stack *stack) {
    stack->inflation = 0;
    for (int64_t k = 0; k < stack->rank; k++) {
        double ratio = gn_nrm2(gn_block(stack->qr, 0, k, k + 1, 1)) / *at(stack->qr, k, k);
        stack->inflation += ratio * ratio;
    }
}

gamnum_status gn_stack_reveal(gn_stack *stack, gamnum_view plain, double *dropped) {
    double growth = 0;
    for (int64_t j = 0; j < stack->p; j++) {
        double norm = column_norm(plain, j);
        growth = norm > 0 ? fmax(growth, column_norm(stack->r, j) / norm) : growth;
    }
    for (int64_t i = 0; growth > 0 && i < gn_elements(plain); i++) {
        ((double *)plain.data)[i] *= growth;
    }
    balance(stack, plain);
    GN_CHECK(decompose(stack, dropped));
    truncate_at(stack, drop_distance);
    drop_lost(stack, dropped);
    return GAMNUM_OK;
}

/* The columns in use of a p x p matrix, scaled and ordered like the factor's. */
static gamnum_view like_factor(const gn_stack *stack, gamnum_view matrix, double *memory) {
    gamnum_view result = gamnum_matrix(memory, stack->p, stack->rank);
    for (int64_t k = 0; k < stack->rank; k++) {
        for (int64_t i = 0; i < stack->p; i++) {
            *at(result, i, k) = *at(matrix, i, stack->columns[k]) / stack->norms[stack->columns[k]];
        }
    }
    return result;
}

/* H = U' (I - B'B) U, with U the factor and B = deduction U^-1. The Cholesky factor of the middle
 * takes the deduction's place. */
static gamnum_status factor_deduction(gn_stack *stack) {
    gamnum_view b = like_factor(stack, stack->deduction, stack->unsorted.data);
    gn_trsm(GN_RIGHT, triangle(stack), GN_UPPER_TRIANGLE, GN_AS_IS, b);
    gamnum_view middle = gn_block(stack->deduction, 0, 0, stack->rank, stack->rank);
    gn_syrk(-1, b, GN_TRANSPOSE, 0, middle);
    for (int64_t k = 0; k < stack->rank; k++) {
        *at(middle, k, k) += 1;
    }
    return gn_potrf(middle) == 0 ? GAMNUM_OK : GAMNUM_NOT_POSITIVE_DEFINITE;
}

gamnum_status gn_stack_factor(gn_stack *stack, const double *dropped) {
    balance(stack, stack->r);
    assemble(stack, stack->r, false);
    GN_CHECK(decompose(stack, dropped));
    truncate_at(stack, lost_distance);
    measure_inflation(stack);
    return stack->has_deduction ? factor_deduction(stack) : GAMNUM_OK;
}

/* step = U^-1 side, back in the design's columns */
static void back_substitute(gn_stack *stack, double *step) {
    gn_trsm(GN_LEFT, triangle(stack), GN_UPPER_TRIANGLE, GN_AS_IS,
            gamnum_vector(stack->side, stack->rank));
    memset(step, 0, (size_t)stack->p * sizeof *step);
    for (int64_t k = 0; k < stack->rank; k++) {
        step[stack->columns[k]] = stack->side[k] / stack->norms[stack->columns[k]];
    }
}

/* The score goes through the triangle, which is accurate enough for an increment. S beta goes
 * through Q instead, since its rounding can be larger than the score. */
gamnum_status gn_stack_solve(gn_stack *stack, const double *beta, const double *score, double *step,
                             double *gain) {
    gn_penalties_apply(stack->penalties, beta, stack->e_beta, NULL);
    for (int64_t i = 0; i < stack->rows; i++) {
        int64_t source = stack->sorted[i].source;
        stack->side[i] = source < stack->p ? 0 : -stack->e_beta[source - stack->p];
    }
    int64_t rank = stack->rank;
    int info =
        gn_ormqr(gn_block(stack->qr, 0, 0, stack->rows, rank), gamnum_vector(stack->tau, rank),
                 GN_TRANSPOSE, gamnum_vector(stack->side, stack->rows));
    GN_CHECK(gn_lapack_status(stack->context, info));
    for (int64_t k = 0; k < rank; k++) {
        step[k] = score[stack->columns[k]] / stack->norms[stack->columns[k]];
    }
    gn_trsm(GN_LEFT, triangle(stack), GN_UPPER_TRIANGLE, GN_TRANSPOSE, gamnum_vector(step, rank));
    for (int64_t k = 0; k < rank; k++) {
        step[k] = stack->side[k] += step[k];
    }
    if (stack->has_deduction) {
        gn_potrs(gn_block(stack->deduction, 0, 0, rank, rank), gamnum_vector(stack->side, rank));
    }
    *gain = 0;
    for (int64_t k = 0; k < rank; k++) {
        *gain += step[k] * stack->side[k];
    }
    back_substitute(stack, step);
    return GAMNUM_OK;
}

double gn_stack_logdet(const gn_stack *stack) {
    double logdet = 0;
    for (int64_t k = 0; k < stack->rank; k++) {
        logdet += 2 * (log(fabs(*at(stack->qr, k, k))) + log(stack->norms[stack->columns[k]]));
        logdet += stack->has_deduction ? 2 * log(*at(stack->deduction, k, k)) : 0;
    }
    return logdet;
}

void gn_stack_inverse_root(gn_stack *stack, gamnum_view root) {
    int64_t rank = stack->rank;
    gamnum_view inverse = gamnum_matrix(stack->unsorted.data, rank, rank);
    gn_fill(inverse, 0);
    gn_copy(gamnum_transposed(triangle(stack)), gamnum_transposed(inverse), GN_LOWER);
    gn_trtri(inverse, GN_UPPER_TRIANGLE);
    if (stack->has_deduction) {
        gn_trsm(GN_RIGHT, gn_block(stack->deduction, 0, 0, rank, rank), GN_LOWER_TRIANGLE,
                GN_TRANSPOSE, inverse);
    }
    gn_fill(root, 0);
    for (int64_t l = 0; l < rank; l++) {
        for (int64_t k = 0; k <= l; k++) {
            *at(root, stack->columns[k], l) = *at(inverse, k, l) / stack->norms[stack->columns[k]];
        }
    }
}

/* H^-1 R' = U^-1 Q_R', with Q_R the rows of Q that belong to R. Going through H^-1 itself would
 * square the condition number. */
static gamnum_status share_out_edf(gn_stack *stack, gamnum_view u, double *edf) {
    gamnum_view q = gn_block(stack->qr, 0, 0, stack->rows, stack->rank);
    GN_CHECK(gn_lapack_status(stack->context, gn_orgqr(q, gamnum_vector(stack->tau, stack->rank))));
    gn_trsm(GN_RIGHT, u, GN_UPPER_TRIANGLE, GN_TRANSPOSE, q);
    memset(edf, 0, (size_t)stack->p * sizeof *edf);
    for (int64_t k = 0; k < stack->rank; k++) {
        int column = stack->columns[k];
        for (int64_t i = 0; i < stack->rows; i++) {
            int64_t source = stack->sorted[i].source;
            edf[column] +=
                source < stack->p
                    ? *at(q, i, k) * (*at(stack->r, source, column) / stack->norms[column])
                    : 0;
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_stack_conclude(gn_stack *stack, double *dropped, double *inverse, double *edf,
                                double *logdet) {
    drop_lost(stack, dropped);
    int64_t rank = stack->rank;
    gamnum_view u = gamnum_matrix(stack->unsorted.data, rank, rank);
    gn_copy(gamnum_transposed(triangle(stack)), gamnum_transposed(u), GN_LOWER);
    *logdet = gn_stack_logdet(stack);
    GN_CHECK(share_out_edf(stack, u, edf));
    gn_trtri(u, GN_UPPER_TRIANGLE);
    gamnum_view product = gamnum_matrix(stack->qr.data, rank, rank);
    gn_syrk(1, u, GN_AS_IS, 0, product);
    memset(inverse, 0, (size_t)(stack->p * stack->p) * sizeof *inverse);
    for (int64_t k = 0; k < rank; k++) {
        for (int64_t l = k; l < rank; l++) {
            int64_t i = stack->columns[l];
            int64_t j = stack->columns[k];
            inverse[i + j * stack->p] = inverse[j + i * stack->p] =
                *at(product, l, k) / stack->norms[i] / stack->norms[j];
        }
    }
    return GAMNUM_OK;
}
