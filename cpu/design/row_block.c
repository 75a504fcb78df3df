#include "cpu/design/row_block.h"

#include "base/terms/terms.h"
#include "cpu/blas/lapack.h"
#include "cpu/simd/levels.h"

#include "base/elements.h"
#include "base/family/family.h"

#include <string.h>

enum { BLOCK_HEIGHT = 256 };

/* Beyond this a block falls out of the L2 cache, and the BLAS's own blocking wins; sooner
 * where our vectors are narrow. */
bool gn_gram_calls_blas(int64_t cols) { return cols >= 128 * (int64_t)gn_simd(GAMNUM_F64)->lanes; }

int64_t gn_block_height(int64_t rows) {
    return gn_min(gn_round_up(rows, GN_ROW_GROUP), BLOCK_HEIGHT);
}

int64_t gn_block_scratch_length(int64_t height, int64_t cols) { return (height + 8) * (cols + 8); }

gamnum_view gn_block_of(gamnum_view view, int64_t first, int64_t rows, double *scratch) {
    gamnum_view block = gn_block(view, first, 0, rows, view.cols);
    if (gn_is_column_major(block)) {
        return block;
    }
    gamnum_view packed = gn_packed_like(block, scratch);
    gn_copy(block, packed, GN_ALL);
    return packed;
}

gamnum_view gn_design_block(const gn_job *job, int64_t first, int64_t rows, double *scratch) {
    if (!job->terms) {
        return gn_block_of(job->operand[GN_DESIGN_X], first, rows, scratch);
    }
    gamnum_view block = gamnum_matrix(scratch, rows, job->n);
    return gn_expand_rows(job->terms, job->first_row + first, block) ? block : gamnum_none();
}

void gn_gather(gamnum_view column, gn_entries listed, double *values) {
    gamnum_view from = gn_block(column, listed.first, 0, listed.count, 1);
    if (!listed.list) {
        gn_copy(from, gamnum_vector(values, listed.count), GN_ALL);
    }
    for (int64_t i = 0; listed.list && i < listed.count; i++) {
        values[i] = ((const double *)from.data)[listed.list[i] * column.row_stride];
    }
}

void gn_scatter(const double *values, gn_entries listed, gamnum_view column) {
    gamnum_view to = gn_block(column, listed.first, 0, listed.count, 1);
    if (!listed.list) {
        gn_copy(gamnum_vector(values, listed.count), to, GN_ALL);
    }
    for (int64_t i = 0; listed.list && i < listed.count; i++) {
        ((double *)to.data)[listed.list[i] * column.row_stride] = values[i];
    }
}

static void load_padded(gamnum_view from, double otherwise, gn_entries listed, double *to) {
    int64_t count = listed.count;
    if (gn_present(from)) {
        gn_gather(from, listed, to);
    } else {
        for (int64_t first = 0; first < count; first += GN_ROW_GROUP) {
            for (int i = 0; i < GN_ROW_GROUP; i++) {
                to[first + i] = otherwise;
            }
        }
    }
    memset(to + count, 0, (size_t)(gn_round_up(count, GN_ROW_GROUP) - count) * sizeof *to);
}

void gn_load_listed_rows(gn_block_rows *rows, gamnum_view y, gamnum_view prior_weight,
                         gamnum_view offset, gn_entries listed) {
    rows->count = gn_round_up(listed.count, GN_ROW_GROUP);
    load_padded(y, 0, listed, rows->y);
    load_padded(prior_weight, 1, listed, rows->prior_weight);
    load_padded(offset, 0, listed, rows->offset);
}

void gn_load_rows(gn_block_rows *rows, gamnum_view y, gamnum_view prior_weight, gamnum_view offset,
                  int64_t first, int64_t count) {
    gn_load_listed_rows(rows, y, prior_weight, offset, (gn_entries){first, count, NULL});
}

void gn_evaluate_rows(const gn_row_model *model, gamnum_view x, const double *beta,
                      const gn_block_rows *rows, double *sums) {
    const gn_block_kernels *kernels = &gn_simd(GAMNUM_F64)->design;
    memset(rows->eta, 0, (size_t)rows->count * sizeof(double));
    if (beta) {
        kernels->add_product(x, beta, rows->eta);
    }
    gn_apply_family(model, x.rows, rows, sums);
}

void gn_apply_family(const gn_row_model *model, int64_t count, const gn_block_rows *rows,
                     double *sums) {
    const gn_block_kernels *kernels = &gn_simd(GAMNUM_F64)->design;
    if (kernels->evaluate_rows && kernels->evaluate_rows(model, rows, sums)) {
        return;
    }
    double own[GN_SUM_COUNT] = {0};
    for (int64_t i = 0; i < count; i++) {
        gn_row row =
            gn_row_at(model, rows->y[i], rows->prior_weight[i], rows->offset[i], rows->eta[i], own);
        rows->eta[i] = row.eta;
        rows->weight[i] = row.weight;
        rows->score[i] = row.score;
    }
    gn_add_to(sums, own, GN_SUM_COUNT);
}

void gn_add_score(gamnum_view x, const double *score, double *total) {
    gn_simd(GAMNUM_F64)->design.add_transposed_product(x, score, total);
}

void gn_scale_rows(gamnum_view x, const double *factors, double *packed) {
    for (int64_t j = 0; j < x.cols; j++) {
        const double *column = gn_at(x, 0, j, 0);
        for (int64_t i = 0; i < x.rows; i++) {
            packed[i + j * x.rows] = factors[i] * column[i];
        }
    }
}

/* Rows of negative weight are packed from the bottom up, to be subtracted. */
static void sort_by_sign(gamnum_view x, const double *signed_roots, double *packed) {
    for (int64_t j = 0; j < x.cols; j++) {
        const double *column = gn_at(x, 0, j, 0);
        double *top = packed + j * x.rows;
        double *bottom = top + x.rows;
        for (int64_t i = 0; i < x.rows; i++) {
            *(signed_roots[i] < 0 ? --bottom : top++) = signed_roots[i] * column[i];
        }
    }
}

void gn_add_gram(gamnum_view x, double *w, double *scratch, double *gram) {
    if (!gn_gram_calls_blas(x.cols)) {
        gn_simd(GAMNUM_F64)->design.add_gram(x, w, scratch, gram);
        return;
    }
    int64_t negative = 0;
    for (int64_t i = 0; i < x.rows; i++) {
        negative += w[i] < 0;
        w[i] = copysign(sqrt(fabs(w[i])), w[i]);
    }
    gamnum_view scaled = gn_packed_like(x, scratch);
    gamnum_view total = gamnum_matrix(gram, x.cols, x.cols);
    int64_t positive = x.rows - negative;
    if (negative) {
        sort_by_sign(x, w, scratch);
        gn_syrk(-1, gn_block(scaled, positive, 0, negative, x.cols), GN_TRANSPOSE, 1, total);
    } else {
        gn_scale_rows(x, w, scratch);
    }
    gn_syrk(1, gn_block(scaled, 0, 0, positive, x.cols), GN_TRANSPOSE, 1, total);
}
