#include "src/fit/smoothing/penalty_logdet.h"

#include "base/elements.h"
#include "cpu/blas/lapack.h"
#include "src/fit/solver/augmented_qr.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A row of unit length this close to the span of the others adds no rank. Far above eps, since a
 * root's rows are only as good as eps times the penalty's condition number. */
static const double same_span = 1e-5;

/* Of a penalty's largest squared row. */
static const double rounding_share = 64 * DBL_EPSILON;

/* A penalty looks graded if X's columns are, so it is judged both as it stands and at the data's
 * scales. What either view finds real is real. */
enum { AS_GIVEN, BY_DATA, VIEWS };

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

void gn_add_logdet_slopes(gamnum_view influence, const int64_t *owners, double factor,
                          int64_t count, gn_score *score) {
    for (int64_t b = 0; b < influence.cols; b++) {
        int64_t k = owners[b];
        const double *column = at(influence, 0, b);
        score->gradient[k] += factor * column[b];
        score->hessian[k + k * count] += factor * column[b] * (1 - column[b]);
        for (int64_t a = b + 1, end = a; a < influence.rows; a = end) {
            double squares = 0;
            for (; end < influence.rows && owners[end] == owners[a]; end++) {
                squares += column[end] * column[end];
            }
            score->hessian[owners[a] + k * count] -= factor * squares;
            score->hessian[k + owners[a] * count] -= factor * squares;
        }
    }
}

/* ---- A pivoted QR of a matrix whose rows may differ in size by any factor ---- */

typedef struct graded_qr {
    gamnum_view qr;
    double *tau;
    gn_stack_row *rows;
    int *columns;
} graded_qr;

static void close_qr(graded_qr *factor) {
    free(factor->qr.data);
    free(factor->rows);
    free(factor->columns);
}

/* Of diag(sizes) matrix; NULL sizes are ones. close_qr is due even if it fails. */
static gamnum_status open_qr(gamnum_context *context, gamnum_view matrix, const double *sizes,
                             graded_qr *factor) {
    int64_t rows = matrix.rows;
    int64_t cols = matrix.cols;
    *factor = (graded_qr){.qr = gamnum_matrix(gn_zeros((rows + 1) * cols), rows, cols),
                          .rows = calloc((size_t)rows, sizeof *factor->rows),
                          .columns = calloc((size_t)cols, sizeof *factor->columns)};
    if (!gn_present(factor->qr) || !factor->rows || !factor->columns) {
        return gn_no_memory(context);
    }
    factor->tau = at(factor->qr, 0, cols);
    for (int64_t i = 0; i < rows; i++) {
        double most = 0;
        for (int64_t j = 0; j < cols; j++) {
            most = gn_larger(fabs(*at(matrix, i, j)), most);
        }
        factor->rows[i] = (gn_stack_row){sizes ? sizes[i] * most : most, i};
    }
    gn_sort_rows(factor->rows, rows);
    for (int64_t j = 0; j < cols; j++) {
        for (int64_t i = 0; i < rows; i++) {
            int64_t source = factor->rows[i].source;
            *at(factor->qr, i, j) = (sizes ? sizes[source] : 1) * *at(matrix, source, j);
        }
    }
    return gn_lapack_status(
        context,
        gn_geqp3(factor->qr, gamnum_vector(factor->tau, gn_min(rows, cols)), factor->columns));
}

/* log |R'R| */
static double logdet_of(const graded_qr *factor) {
    double logdet = 0;
    for (int64_t k = 0; k < factor->qr.cols; k++) {
        logdet += 2 * log(fabs(*at(factor->qr, k, k)));
    }
    return logdet;
}

/* The first columns of Q, with the rows in their first order. It uses the factor up. */
static gamnum_status take_q(gamnum_context *context, const graded_qr *factor, gamnum_view q) {
    gamnum_view sorted = gn_block(factor->qr, 0, 0, q.rows, q.cols);
    GN_CHECK(gn_lapack_status(context, gn_orgqr(sorted, gamnum_vector(factor->tau, q.cols))));
    for (int64_t j = 0; j < q.cols; j++) {
        for (int64_t i = 0; i < q.rows; i++) {
            *at(q, factor->rows[i].source, j) = *at(sorted, i, j);
        }
    }
    return GAMNUM_OK;
}

/* ---- Setting up ---- */

typedef struct survey {
    gn_prior *prior;
    const double *data;
    double *largest;          /* for each penalty and view, the squared length of its longest row */
    gn_penalty_block *blocks; /* those in use, by their first column */
} survey;

static double column_scale(const survey *work, int view, int64_t column) {
    return view == BY_DATA ? sqrt(work->data[column]) : 1;
}

static double squared_length(const survey *work, int view, const double *row, int64_t first,
                             int64_t size) {
    double sum = 0;
    for (int64_t j = 0; j < size; j++) {
        sum += row[j] * row[j] / (view == BY_DATA ? work->data[first + j] : 1);
    }
    return sum;
}

static double block_row_square(const survey *work, int view, const gn_penalty_block *block,
                               int64_t k) {
    return squared_length(work, view, at(block->root, 0, k), block->first, block->root.rows);
}

/* A root may have a row for rounding in the penalty's null space. That does a fit no harm, but
 * would count here as much as any other. */
static bool is_real(const survey *work, const gn_penalty_block *block, int64_t k) {
    bool real = false;
    for (int view = 0; view < VIEWS; view++) {
        real |= block_row_square(work, view, block, k) >
                rounding_share * work->largest[block->penalty * VIEWS + view];
    }
    return real;
}

/* Writes the blocks' real rows as the columns of `transposed`, whose row 0 is the first block's
 * first coefficient, and cuts it down to them. */
static void gather_rows(const survey *work, const gn_penalty_block *blocks, int64_t count,
                        gamnum_view *transposed, int64_t *owners) {
    transposed->cols = 0;
    for (const gn_penalty_block *block = blocks; block < blocks + count; block++) {
        int64_t size = block->root.rows;
        for (int64_t k = 0; k < block->root.cols; k++) {
            if (is_real(work, block, k)) {
                gn_copy(
                    gn_block(block->root, 0, k, size, 1),
                    gn_block(*transposed, block->first - blocks->first, transposed->cols, size, 1),
                    GN_ALL);
                owners[transposed->cols++] = block->penalty;
            }
        }
    }
}

static gamnum_status add_volume(gn_prior *prior, gamnum_view transposed) {
    graded_qr factor;
    gamnum_status status = open_qr(prior->context, transposed, NULL, &factor);
    prior->constant += status == GAMNUM_OK ? logdet_of(&factor) : 0;
    prior->rank += transposed.cols;
    close_qr(&factor);
    return status;
}

/* Takes the rows to unit length in one view, and keeps their basis if it is the widest so far. */
static gamnum_status widen_basis(const survey *work, int view, gamnum_view transposed,
                                 int64_t first, gamnum_view unit, gn_overlap_group *group) {
    double *lengths = at(unit, 0, unit.cols);
    for (int64_t i = 0; i < unit.rows; i++) {
        lengths[i] = sqrt(squared_length(work, view, at(transposed, 0, i), first, unit.cols));
        for (int64_t j = 0; j < unit.cols; j++) {
            *at(unit, i, j) =
                *at(transposed, j, i) / column_scale(work, view, first + j) / lengths[i];
        }
    }
    graded_qr factor;
    gamnum_status status = open_qr(work->prior->context, unit, NULL, &factor);
    int64_t rank = 0;
    while (status == GAMNUM_OK && rank < gn_min(unit.rows, unit.cols) &&
           fabs(*at(factor.qr, rank, rank)) > same_span) {
        rank++;
    }
    if (rank > group->basis.cols) {
        group->basis.cols = rank;
        gn_copy(gamnum_vector(lengths, unit.rows), gamnum_vector(group->lengths, unit.rows),
                GN_ALL);
        status = take_q(work->prior->context, &factor, group->basis);
    }
    close_qr(&factor);
    return status;
}

static gamnum_status factor_group(const survey *work, gamnum_view transposed, int64_t first,
                                  gn_overlap_group *group) {
    int64_t size = transposed.rows;
    int64_t rows = transposed.cols;
    group->lengths = gn_zeros(rows * (size + 1));
    gamnum_view unit = gamnum_matrix(gn_zeros(rows * (size + 1)), rows, size);
    if (!group->lengths || !gn_present(unit)) {
        free(unit.data);
        return gn_no_memory(work->prior->context);
    }
    group->basis = gamnum_matrix(group->lengths + rows, rows, 0);
    gamnum_status status = GAMNUM_OK;
    for (int view = 0; view < VIEWS && status == GAMNUM_OK; view++) {
        status = widen_basis(work, view, transposed, first, unit, group);
    }
    if (status == GAMNUM_OK) {
        for (int64_t i = 0; i < gn_elements(transposed); i++) {
            ((double *)transposed.data)[i] /= group->lengths[i / size];
        }
        gamnum_view rest = gamnum_matrix(unit.data, size, group->basis.cols);
        gn_gemm(1, transposed, GN_AS_IS, group->basis, GN_AS_IS, 0, rest);
        status = add_volume(work->prior, rest);
    }
    free(unit.data);
    return status;
}

/* `size` columns hold these blocks and no others. */
static gamnum_status add_blocks(const survey *work, const gn_penalty_block *blocks, int64_t count,
                                int64_t size) {
    gn_prior *prior = work->prior;
    int64_t rows = 0;
    for (int64_t b = 0; b < count; b++) {
        rows += blocks[b].root.cols;
    }
    gamnum_view transposed = gamnum_matrix(gn_zeros(size * rows), size, rows);
    int64_t *owners = calloc((size_t)rows + 1, sizeof *owners);
    if (!gn_present(transposed) || !owners) {
        free(transposed.data);
        free(owners);
        return gn_no_memory(prior->context);
    }
    gather_rows(work, blocks, count, &transposed, owners);
    gamnum_status status = GAMNUM_OK;
    if (transposed.cols > 0 && count > 1) {
        gn_overlap_group *group = &prior->groups[prior->group_count++];
        group->owners = owners;
        owners = NULL;
        status = factor_group(work, transposed, blocks->first, group);
    } else if (transposed.cols > 0) {
        prior->lone_ranks[blocks->penalty] += (double)transposed.cols;
        status = add_volume(prior, transposed);
    }
    free(transposed.data);
    free(owners);
    return status;
}

static int by_first_column(const void *left, const void *right) {
    const gn_penalty_block *a = left;
    const gn_penalty_block *b = right;
    if (a->first != b->first) {
        return a->first < b->first ? -1 : 1;
    }
    return a->first_row < b->first_row ? -1 : 1;
}

static gamnum_status add_all_blocks(const survey *work) {
    const gn_penalties *penalties = work->prior->penalties;
    int64_t count = 0;
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        for (int view = 0; view < VIEWS; view++) {
            double *largest = &work->largest[block->penalty * VIEWS + view];
            for (int64_t k = 0; k < block->root.cols; k++) {
                *largest = gn_larger(block_row_square(work, view, block, k), *largest);
            }
        }
        if (penalties->sp[block->penalty] > 0) {
            work->blocks[count++] = *block;
        }
    }
    qsort(work->blocks, (size_t)count, sizeof *work->blocks, by_first_column);
    for (int64_t b = 0, next = 0; b < count; b = next) {
        int64_t first = work->blocks[b].first;
        int64_t end = first + 1;
        for (; next < count && work->blocks[next].first < end; next++) {
            end = gn_max(end, work->blocks[next].first + work->blocks[next].root.rows);
        }
        GN_CHECK(add_blocks(work, work->blocks + b, next - b, end - first));
    }
    return GAMNUM_OK;
}

gamnum_status gn_prior_open(gn_prior *prior, gamnum_context *context, const gn_penalties *penalties,
                            const double *data) {
    size_t most_blocks = (size_t)penalties->block_count + 1;
    *prior = (gn_prior){.context = context,
                        .penalties = penalties,
                        .lone_ranks = gn_zeros(penalties->count),
                        .groups = calloc(most_blocks, sizeof *prior->groups)};
    survey work = {prior, data, gn_zeros(VIEWS * penalties->count),
                   calloc(most_blocks, sizeof *work.blocks)};
    bool equipped = prior->lone_ranks && prior->groups && work.largest && work.blocks;
    gamnum_status status = equipped ? add_all_blocks(&work) : gn_no_memory(context);
    free(work.largest);
    free(work.blocks);
    return status;
}

void gn_prior_close(gn_prior *prior) {
    for (int64_t g = 0; g < prior->group_count; g++) {
        free(prior->groups[g].lengths);
        free(prior->groups[g].owners);
    }
    free(prior->groups);
    free(prior->lone_ranks);
}

/* ---- At the current sp ---- */

static gamnum_status subtract_group(const gn_prior *prior, const gn_overlap_group *group,
                                    gn_score *score) {
    int64_t rows = group->basis.rows;
    double *sizes = gn_zeros(rows * (1 + group->basis.cols + rows));
    if (!sizes) {
        return gn_no_memory(prior->context);
    }
    for (int64_t i = 0; i < rows; i++) {
        sizes[i] = group->lengths[i] * sqrt(prior->penalties->sp[group->owners[i]]);
    }
    gamnum_view q = gn_packed_like(group->basis, sizes + rows);
    graded_qr factor;
    gamnum_status status = open_qr(prior->context, group->basis, sizes, &factor);
    if (status == GAMNUM_OK) {
        score->value -= logdet_of(&factor) / 2;
        status = take_q(prior->context, &factor, q);
        gamnum_view influence = gamnum_matrix(at(q, 0, q.cols), rows, rows);
        gn_syrk(1, q, GN_AS_IS, 0, influence);
        gn_add_logdet_slopes(influence, group->owners, -0.5, prior->penalties->count, score);
    }
    close_qr(&factor);
    free(sizes);
    return status;
}

gamnum_status gn_prior_subtract(const gn_prior *prior, gn_score *score) {
    score->value -= prior->constant / 2;
    for (int64_t j = 0; j < prior->penalties->count; j++) {
        double rank = prior->lone_ranks[j];
        score->value -= rank > 0 ? rank * log(prior->penalties->sp[j]) / 2 : 0;
        score->gradient[j] -= rank / 2;
    }
    for (int64_t g = 0; g < prior->group_count; g++) {
        GN_CHECK(subtract_group(prior, &prior->groups[g], score));
    }
    return GAMNUM_OK;
}
