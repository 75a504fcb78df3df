#include "src/fit/overlap/general_sum.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/hat.h"
#include "src/fit/overlap/graded_qr.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A row of unit length this close to the span of the others adds no rank. Far above eps, since a
 * root's rows are only as good as eps times the penalty's condition number. */
static const double same_span = 1e-5;

/* Cholesky's error is eps times the square of the condition number. */
static const double largest_condition = 100;

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

/* ---- Setting up ---- */

typedef struct set_up {
    gamnum_view rows, unit; /* E at sp = 1, and the same with rows of unit length */
    double *lengths;
} set_up;

static void gather_rows(gn_general_sum *sum, const gn_overlap_shape *shape, gamnum_view rows) {
    for (int64_t m = 0, row = 0; m < shape->member_count; m++) {
        const gn_overlap_member *member = &shape->members[m];
        for (int64_t k = 0; k < member->root.cols; k++, row++) {
            for (int64_t i = 0; i < member->root.rows; i++) {
                *at(rows, row, member->columns[i]) = *at(member->root, i, k);
            }
        }
        sum->first_rows[member->penalty + 1] = row;
    }
}

static void divide_rows(gamnum_view matrix, const double *divisors) {
    for (int64_t j = 0; j < matrix.cols; j++) {
        double *column = at(matrix, 0, j);
        for (int64_t i = 0; i < matrix.rows; i++) {
            column[i] /= divisors[i];
        }
    }
}

/* Takes the rows to unit length, at the data's scales if those are given, and keeps their basis if
 * it is the widest so far. */
static gamnum_status widen_basis(gn_general_sum *sum, const set_up *work, const double *data) {
    gamnum_view unit = work->unit;
    gn_fill(gamnum_vector(work->lengths, unit.rows), 0);
    for (int64_t j = 0; j < unit.cols; j++) {
        double scale = data ? sqrt(data[j]) : 1;
        for (int64_t i = 0; i < unit.rows; i++) {
            double entry = *at(unit, i, j) = *at(work->rows, i, j) / scale;
            work->lengths[i] += entry * entry;
        }
    }
    for (int64_t i = 0; i < unit.rows; i++) {
        work->lengths[i] = sqrt(work->lengths[i]);
    }
    divide_rows(unit, work->lengths);
    gn_graded_qr factor;
    gamnum_status status = gn_graded_qr_open(sum->context, unit, NULL, &factor);
    int64_t rank = 0;
    while (status == GAMNUM_OK && rank < gn_min(unit.rows, unit.cols) &&
           fabs(*at(factor.qr, rank, rank)) > same_span) {
        rank++;
    }
    if (rank > sum->basis.cols) {
        sum->basis.cols = sum->anchor.cols = rank;
        memcpy(sum->lengths, work->lengths, (size_t)unit.rows * sizeof(double));
        status = gn_graded_qr_take_q(sum->context, &factor, sum->basis);
    }
    gn_graded_qr_close(&factor);
    return status;
}

/* A penalty looks graded if X's columns are, so its rank is the larger of those as it stands and at
 * the data's scales. */
static gamnum_status find_basis(gn_general_sum *sum, const set_up *work, const double *data) {
    int64_t most = sum->basis.cols;
    sum->basis.cols = sum->anchor.cols = 0;
    GN_CHECK(widen_basis(sum, work, NULL));
    GN_CHECK(sum->basis.cols < most ? widen_basis(sum, work, data) : GAMNUM_OK);
    divide_rows(work->rows, sum->lengths);
    gamnum_view b_transposed = gamnum_matrix(work->unit.data, work->rows.cols, sum->basis.cols);
    gn_gemm(1, work->rows, GN_TRANSPOSE, sum->basis, GN_AS_IS, 0, b_transposed);
    return gn_graded_logdet(sum->context, b_transposed, &sum->constant);
}

gamnum_status gn_general_sum_open(gn_general_sum *sum, gamnum_context *context,
                                  const gn_overlap_shape *shape) {
    int64_t rows = shape->rows;
    int64_t most = gn_min(rows, shape->size);
    int64_t count = shape->penalty_count;
    *sum = (gn_general_sum){.context = context, .count = count};
    sum->memory =
        GN_WORKSPACE(GN_ARRAY(sum->first_rows, count + 1), GN_ARRAY(sum->lengths, rows),
                     GN_MATRIX(sum->basis, rows, most), GN_MATRIX(sum->anchor, rows, most),
                     GN_ARRAY(sum->anchor_root_sp, count), GN_ARRAY(sum->row_blocks, count));
    set_up work;
    void *memory =
        GN_WORKSPACE(GN_MATRIX(work.rows, rows, shape->size),
                     GN_MATRIX(work.unit, rows, shape->size), GN_ARRAY(work.lengths, rows));
    if (!memory || !sum->memory) {
        free(memory);
        return gn_no_memory(context);
    }
    gather_rows(sum, shape, work.rows);
    gamnum_status status = find_basis(sum, &work, shape->data);
    free(memory);
    return status;
}

void gn_general_sum_close(gn_general_sum *sum) { free(sum->memory); }

/* ---- At the current sp ---- */

static gamnum_view rows_of(const gn_general_sum *sum, gamnum_view q, int64_t penalty) {
    int64_t first = sum->first_rows[penalty];
    return gn_block(q, first, 0, sum->first_rows[penalty + 1] - first, q.cols);
}

static gamnum_status set_anchor(gn_general_sum *sum, const double *root_sp, double *sizes) {
    for (int64_t j = 0; j < sum->count; j++) {
        sum->anchor_root_sp[j] = 0;
        for (int64_t i = sum->first_rows[j]; i < sum->first_rows[j + 1]; i++) {
            sizes[i] = sum->lengths[i] * root_sp[j];
        }
    }
    gn_graded_qr factor;
    gamnum_status status = gn_graded_qr_open(sum->context, sum->basis, sizes, &factor);
    if (status == GAMNUM_OK) {
        sum->anchor_logdet = gn_graded_qr_logdet(&factor);
        status = gn_graded_qr_take_q(sum->context, &factor, sum->anchor);
    }
    gn_graded_qr_close(&factor);
    GN_CHECK(status);
    memcpy(sum->anchor_root_sp, root_sp, (size_t)sum->count * sizeof *root_sp);
    sum->anchors++;
    return GAMNUM_OK;
}

/* False if the anchor is too far away. */
static bool follow_anchor(const gn_general_sum *sum, const double *root_sp, gamnum_view factor,
                          gamnum_view q, double *logdet) {
    double least = INFINITY;
    double most = 0;
    for (int64_t j = 0; j < sum->count; j++) {
        least = fmin(root_sp[j] / sum->anchor_root_sp[j], least);
        most = fmax(root_sp[j] / sum->anchor_root_sp[j], most);
    }
    if (!(most < largest_condition * least)) {
        return false;
    }
    for (int64_t k = 0; k < q.cols; k++) {
        const double *from = at(sum->anchor, 0, k);
        double *to = at(q, 0, k);
        for (int64_t j = 0; j < sum->count; j++) {
            double growth = root_sp[j] / sum->anchor_root_sp[j] / most;
            for (int64_t i = sum->first_rows[j]; i < sum->first_rows[j + 1]; i++) {
                to[i] = growth * from[i];
            }
        }
    }
    gn_syrk(1, q, GN_TRANSPOSE, 0, factor);
    if (gn_potrf(factor) != 0) {
        return false;
    }
    gn_trsm(GN_RIGHT, factor, GN_LOWER_TRIANGLE, GN_TRANSPOSE, q);
    *logdet = sum->anchor_logdet + 2 * (double)q.cols * log(most);
    for (int64_t k = 0; k < q.cols; k++) {
        *logdet += 2 * log(*at(factor, k, k));
    }
    return true;
}

gamnum_status gn_general_sum_basis(gn_general_sum *sum, const double *root_sp, gamnum_view q,
                                   double *logdet) {
    gamnum_view factor;
    double *sizes = NULL;
    void *memory = GN_WORKSPACE(GN_MATRIX(factor, q.cols, q.cols), GN_ARRAY(sizes, q.rows));
    gamnum_status status = memory ? GAMNUM_OK : gn_no_memory(sum->context);
    if (memory && !follow_anchor(sum, root_sp, factor, q, logdet)) {
        status = set_anchor(sum, root_sp, sizes);
        gn_copy(sum->anchor, q, GN_ALL);
        *logdet = sum->anchor_logdet;
    }
    free(memory);
    *logdet += sum->constant;
    return status;
}

static void squares_from_hat(const gn_general_sum *sum, gamnum_view q, gamnum_view hat,
                             gn_overlap_terms *terms) {
    gn_syrk(1, q, GN_AS_IS, 0, hat);
    for (int64_t j = 0; j < sum->count; j++) {
        sum->row_blocks[j] = (gn_penalty_block){.penalty = j, .first_row = sum->first_rows[j]};
    }
    const gn_penalties layout = {
        .count = sum->count, .block_count = sum->count, .rows = q.rows, .blocks = sum->row_blocks};
    gn_sum_up_hat(&layout, hat, terms->traces, terms->squares.data);
}

/* |Q(j) Q(k)'|^2 is also the inner product of Q(j)'Q(j) and Q(k)'Q(k). In their lower triangles,
 * entries off the diagonal count twice. */
static void squares_from_grams(const gn_general_sum *sum, gamnum_view q, gamnum_view work,
                               gn_overlap_terms *terms) {
    gamnum_view gram = gamnum_matrix(at(work, 0, sum->count), q.cols, q.cols);
    for (int64_t j = 0; j < sum->count; j++) {
        gn_syrk(1, rows_of(sum, q, j), GN_TRANSPOSE, 0, gram);
        double *triangle = at(work, 0, j);
        for (int64_t b = 0; b < q.cols; b++) {
            const double *column = at(gram, 0, b);
            terms->traces[j] += *triangle++ = column[b];
            for (int64_t a = b + 1; a < q.cols; a++) {
                *triangle++ = sqrt(2.0) * column[a];
            }
        }
    }
    gn_syrk(1, gn_block(work, 0, 0, work.rows, sum->count), GN_TRANSPOSE, 0, terms->squares);
}

gamnum_status gn_general_sum_terms(gn_general_sum *sum, const double *root_sp,
                                   gn_overlap_terms *terms) {
    int64_t rows = sum->basis.rows;
    int64_t rank = sum->basis.cols;
    bool by_hat = rows * rows < rank * (rows + sum->count * sum->count / 2);
    gamnum_view q;
    gamnum_view work;
    void *memory = GN_UNZEROED_WORKSPACE(
        GN_MATRIX(q, rows, rank),
        GN_MATRIX(work, by_hat ? rows : rank * (rank + 1) / 2, by_hat ? rows : sum->count + 2));
    gamnum_status status =
        memory ? gn_general_sum_basis(sum, root_sp, q, &terms->logdet) : gn_no_memory(sum->context);
    if (status == GAMNUM_OK) {
        (by_hat ? squares_from_hat : squares_from_grams)(sum, q, work, terms);
    }
    free(memory);
    return status;
}
