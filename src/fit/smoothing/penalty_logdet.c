/* For blocks that overlap, E = diag(sizes) basis B, where only the sizes change with sp. With
 * diag(sizes) basis = Q R,
 *
 *   log |S|+ = log |R'R| + log |B B'|   and   E S^+ E' = Q Q'.
 *
 * With A(j, k) the block of that matrix for two penalties, the derivatives in log sp are
 * trace A(j, j), and [j = k] trace A(j, j) - |A(j, k)|^2 (Wood 2011, JRSSB 73, 3-36). */
#include "src/fit/smoothing/penalty_logdet.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "cpu/blas/lapack.h"
#include "src/fit/solver/augmented_qr.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A row of unit length this close to the span of the others adds no rank. Far above eps, since a
 * root's rows are only as good as eps times the penalty's condition number. */
static const double same_span = 1e-5;

/* Of a penalty's largest squared row. */
static const double rounding_fraction = 64 * DBL_EPSILON;

/* A penalty looks graded if X's columns are, so it is judged both as it stands and at the data's
 * scales. What either scaling finds real is real. */
enum { AS_GIVEN, BY_DATA, SCALINGS };

static double *at(gamnum_view scaling, int64_t row, int64_t col) {
    return gn_at(scaling, row, col, 0);
}

void gn_add_logdet_derivatives(gamnum_view hat, const int64_t *owners, double factor, int64_t count,
                               gn_score *score) {
    for (int64_t b = 0; b < hat.cols; b++) {
        int64_t k = owners[b];
        const double *column = at(hat, 0, b);
        score->gradient[k] += factor * column[b];
        score->hessian[k + k * count] += factor * column[b] * (1 - column[b]);
        for (int64_t a = b + 1, end = a; a < hat.rows; a = end) {
            double squares = 0;
            for (; end < hat.rows && owners[end] == owners[a]; end++) {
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
    gn_sized_row *rows;
    int *columns;
    void *memory;
} graded_qr;

static void close_qr(graded_qr *factor) { free(factor->memory); }

/* Of diag(sizes) matrix; NULL sizes are ones. close_qr is due even if it fails. */
static gamnum_status open_qr(gamnum_context *context, gamnum_view matrix, const double *sizes,
                             graded_qr *factor) {
    int64_t rows = matrix.rows;
    int64_t cols = matrix.cols;
    *factor = (graded_qr){0};
    factor->memory = GN_WORKSPACE(GN_MATRIX(factor->qr, rows, cols), GN_ARRAY(factor->tau, cols),
                                  GN_ARRAY(factor->rows, rows), GN_ARRAY(factor->columns, cols));
    if (!factor->memory) {
        return gn_no_memory(context);
    }
    for (int64_t i = 0; i < rows; i++) {
        double most = 0;
        for (int64_t j = 0; j < cols; j++) {
            most = gn_larger(fabs(*at(matrix, i, j)), most);
        }
        factor->rows[i] = (gn_sized_row){sizes ? sizes[i] * most : most, i};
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
    double sum = 0;
    for (int64_t k = 0; k < factor->qr.cols; k++) {
        sum += 2 * log(fabs(*at(factor->qr, k, k)));
    }
    return sum;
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

typedef struct set_up {
    gn_penalty_logdet *logdet;
    const double *data;
    double *largest; /* for each penalty and scaling, the squared length of its longest row */
    gn_penalty_block *blocks; /* those in use, by their first column */
} set_up;

static double column_scale(const set_up *work, int scaling, int64_t column) {
    return scaling == BY_DATA ? sqrt(work->data[column]) : 1;
}

static double squared_length(const set_up *work, int scaling, const double *row, int64_t first,
                             int64_t size) {
    double sum = 0;
    for (int64_t j = 0; j < size; j++) {
        sum += row[j] * row[j] / (scaling == BY_DATA ? work->data[first + j] : 1);
    }
    return sum;
}

static double block_row_square(const set_up *work, int scaling, const gn_penalty_block *block,
                               int64_t k) {
    return squared_length(work, scaling, at(block->root, 0, k), block->first, block->root.rows);
}

/* A root may have a row for rounding in the penalty's null space. That does a fit no harm, but
 * would count here as much as any other. */
static bool is_real(const set_up *work, const gn_penalty_block *block, int64_t k) {
    bool real = false;
    for (int scaling = 0; scaling < SCALINGS; scaling++) {
        real |= block_row_square(work, scaling, block, k) >
                rounding_fraction * work->largest[block->penalty * SCALINGS + scaling];
    }
    return real;
}

/* Writes the blocks' real rows as the columns of `transposed`, whose row 0 is the first block's
 * first coefficient, and cuts it down to them. */
static void gather_rows(const set_up *work, const gn_penalty_block *blocks, int64_t count,
                        gamnum_view *transposed, int64_t *owners, int64_t *sources) {
    transposed->cols = 0;
    for (const gn_penalty_block *block = blocks; block < blocks + count; block++) {
        int64_t size = block->root.rows;
        for (int64_t k = 0; k < block->root.cols; k++) {
            if (is_real(work, block, k)) {
                gn_copy(
                    gn_block(block->root, 0, k, size, 1),
                    gn_block(*transposed, block->first - blocks->first, transposed->cols, size, 1),
                    GN_ALL);
                sources[transposed->cols] = block->first_row + k;
                owners[transposed->cols++] = block->penalty;
            }
        }
    }
}

static gamnum_status add_constant(gn_penalty_logdet *logdet, gamnum_view transposed) {
    graded_qr factor;
    gamnum_status status = open_qr(logdet->context, transposed, NULL, &factor);
    logdet->constant += status == GAMNUM_OK ? logdet_of(&factor) : 0;
    logdet->rank += transposed.cols;
    close_qr(&factor);
    return status;
}

/* Takes the rows to unit length in one scaling, and keeps their basis if it is the widest so far.
 */
static gamnum_status widen_basis(const set_up *work, int scaling, gamnum_view transposed,
                                 int64_t first, gamnum_view unit, double *lengths,
                                 gn_overlap_group *group) {
    for (int64_t i = 0; i < unit.rows; i++) {
        lengths[i] = sqrt(squared_length(work, scaling, at(transposed, 0, i), first, unit.cols));
        for (int64_t j = 0; j < unit.cols; j++) {
            *at(unit, i, j) =
                *at(transposed, j, i) / column_scale(work, scaling, first + j) / lengths[i];
        }
    }
    graded_qr factor;
    gamnum_status status = open_qr(work->logdet->context, unit, NULL, &factor);
    int64_t rank = 0;
    while (status == GAMNUM_OK && rank < gn_min(unit.rows, unit.cols) &&
           fabs(*at(factor.qr, rank, rank)) > same_span) {
        rank++;
    }
    if (rank > group->basis.cols) {
        group->basis.cols = rank;
        gn_copy(gamnum_vector(lengths, unit.rows), gamnum_vector(group->lengths, unit.rows),
                GN_ALL);
        status = take_q(work->logdet->context, &factor, group->basis);
    }
    close_qr(&factor);
    return status;
}

static gamnum_status factor_group(const set_up *work, gamnum_view transposed, int64_t first,
                                  const int64_t *owners, const int64_t *sources,
                                  gn_overlap_group *group) {
    int64_t size = transposed.rows;
    int64_t rows = transposed.cols;
    gamnum_view unit;
    double *lengths = NULL;
    void *memory = GN_WORKSPACE(GN_MATRIX(unit, rows, size), GN_ARRAY(lengths, rows));
    group->memory =
        GN_WORKSPACE(GN_MATRIX(group->basis, rows, size), GN_ARRAY(group->lengths, rows),
                     GN_ARRAY(group->owners, rows), GN_ARRAY(group->sources, rows));
    if (!memory || !group->memory) {
        free(memory);
        return gn_no_memory(work->logdet->context);
    }
    for (int64_t i = 0; i < rows; i++) {
        group->owners[i] = owners[i];
        group->sources[i] = sources[i];
        work->logdet->overlaps[owners[i]] = true;
    }
    group->basis.cols = 0;
    gamnum_status status = GAMNUM_OK;
    for (int scaling = 0; scaling < SCALINGS && status == GAMNUM_OK; scaling++) {
        status = widen_basis(work, scaling, transposed, first, unit, lengths, group);
    }
    if (status == GAMNUM_OK) {
        for (int64_t i = 0; i < gn_elements(transposed); i++) {
            ((double *)transposed.data)[i] /= group->lengths[i / size];
        }
        gamnum_view rest = gamnum_matrix(unit.data, size, group->basis.cols);
        gn_gemm(1, transposed, GN_AS_IS, group->basis, GN_AS_IS, 0, rest);
        status = add_constant(work->logdet, rest);
    }
    free(memory);
    return status;
}

/* `size` columns hold these blocks and no others. */
static gamnum_status add_blocks(const set_up *work, const gn_penalty_block *blocks, int64_t count,
                                int64_t size) {
    gn_penalty_logdet *logdet = work->logdet;
    int64_t rows = 0;
    for (int64_t b = 0; b < count; b++) {
        rows += blocks[b].root.cols;
    }
    gamnum_view transposed;
    int64_t *owners = NULL;
    int64_t *sources = NULL;
    void *memory = GN_WORKSPACE(GN_MATRIX(transposed, size, rows), GN_ARRAY(owners, rows),
                                GN_ARRAY(sources, rows));
    if (!memory) {
        return gn_no_memory(logdet->context);
    }
    gather_rows(work, blocks, count, &transposed, owners, sources);
    gamnum_status status = GAMNUM_OK;
    if (transposed.cols > 0 && count > 1) {
        gn_overlap_group *group = &logdet->groups[logdet->group_count++];
        status = factor_group(work, transposed, blocks->first, owners, sources, group);
    } else if (transposed.cols > 0) {
        logdet->lone_ranks[blocks->penalty] += (double)transposed.cols;
        status = add_constant(logdet, transposed);
    }
    free(memory);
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

static gamnum_status add_all_blocks(const set_up *work) {
    const gn_penalties *penalties = work->logdet->penalties;
    int64_t count = 0;
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        for (int scaling = 0; scaling < SCALINGS; scaling++) {
            double *largest = &work->largest[block->penalty * SCALINGS + scaling];
            for (int64_t k = 0; k < block->root.cols; k++) {
                *largest = gn_larger(block_row_square(work, scaling, block, k), *largest);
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

gamnum_status gn_penalty_logdet_open(gn_penalty_logdet *logdet, gamnum_context *context,
                                     const gn_penalties *penalties, const double *data) {
    *logdet = (gn_penalty_logdet){.context = context, .penalties = penalties};
    set_up work = {.logdet = logdet, .data = data};
    logdet->memory = GN_WORKSPACE(GN_ARRAY(logdet->lone_ranks, penalties->count),
                                  GN_ARRAY(logdet->overlaps, penalties->count),
                                  GN_ARRAY(logdet->groups, penalties->block_count),
                                  GN_ARRAY_2D(work.largest, SCALINGS, penalties->count),
                                  GN_ARRAY(work.blocks, penalties->block_count));
    return logdet->memory ? add_all_blocks(&work) : gn_no_memory(context);
}

void gn_penalty_logdet_close(gn_penalty_logdet *logdet) {
    for (int64_t g = 0; g < logdet->group_count; g++) {
        free(logdet->groups[g].memory);
    }
    free(logdet->memory);
}

/* ---- At the current sp ---- */

typedef struct group_terms {
    double logdet;
    gamnum_view hat; /* the lower triangle of E S^+ E' */
    void *memory;    /* due to be freed, whatever the status */
} group_terms;

static gamnum_status find_terms(const gn_penalty_logdet *logdet, const gn_overlap_group *group,
                                group_terms *terms) {
    int64_t rows = group->basis.rows;
    double *sizes = NULL;
    gamnum_view q;
    *terms = (group_terms){0};
    terms->memory = GN_WORKSPACE(GN_ARRAY(sizes, rows), GN_MATRIX(q, rows, group->basis.cols),
                                 GN_MATRIX(terms->hat, rows, rows));
    if (!terms->memory) {
        return gn_no_memory(logdet->context);
    }
    for (int64_t i = 0; i < rows; i++) {
        sizes[i] = group->lengths[i] * sqrt(logdet->penalties->sp[group->owners[i]]);
    }
    graded_qr factor;
    gamnum_status status = open_qr(logdet->context, group->basis, sizes, &factor);
    if (status == GAMNUM_OK) {
        terms->logdet = logdet_of(&factor);
        status = take_q(logdet->context, &factor, q);
        gn_syrk(1, q, GN_AS_IS, 0, terms->hat);
    }
    close_qr(&factor);
    return status;
}

gamnum_status gn_penalty_logdet_subtract(const gn_penalty_logdet *logdet, gn_score *score) {
    score->value -= logdet->constant / 2;
    for (int64_t j = 0; j < logdet->penalties->count; j++) {
        double rank = logdet->lone_ranks[j];
        score->value -= rank > 0 ? rank * log(logdet->penalties->sp[j]) / 2 : 0;
        score->gradient[j] -= rank / 2;
    }
    for (int64_t g = 0; g < logdet->group_count; g++) {
        group_terms terms;
        gamnum_status status = find_terms(logdet, &logdet->groups[g], &terms);
        score->value -= terms.logdet / 2;
        gn_add_logdet_derivatives(terms.hat, logdet->groups[g].owners, -0.5,
                                  logdet->penalties->count, score);
        free(terms.memory);
        GN_CHECK(status);
    }
    return GAMNUM_OK;
}

gamnum_status gn_overlap_hat(const gn_penalty_logdet *logdet, const int64_t *places,
                             gamnum_view hat) {
    for (int64_t g = 0; g < logdet->group_count; g++) {
        const int64_t *sources = logdet->groups[g].sources;
        group_terms terms;
        gamnum_status status = find_terms(logdet, &logdet->groups[g], &terms);
        for (int64_t b = 0; b < terms.hat.cols; b++) {
            for (int64_t a = b; a < terms.hat.rows; a++) {
                int64_t row = gn_max(places[sources[a]], places[sources[b]]);
                int64_t col = gn_min(places[sources[a]], places[sources[b]]);
                if (col >= 0) {
                    *at(hat, row, col) = *at(terms.hat, a, b);
                }
            }
        }
        free(terms.memory);
        GN_CHECK(status);
    }
    return GAMNUM_OK;
}
