#include "src/fit/penalty.h"

#include "base/workspace.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Against a unit diagonal, and for each row of the block: a smaller pivot may be rounding. */
static const double null_pivot = 16 * DBL_EPSILON;

/* What a root may leave unexplained: half of a double's digits. */
static const double largest_remainder = 1e-8;

typedef struct penalty_name {
    char text[GN_NAME_SIZE];
} penalty_name;

static penalty_name name_of(int64_t index) {
    penalty_name name;
    gn_format(name.text, sizeof name.text, "penalty %" PRId64, index + 1);
    return name;
}

/* The end of the diagonal block of `s` that starts at `first`. */
static int64_t block_end(gamnum_view s, int64_t first) {
    int64_t end = first + 1;
    for (int64_t j = first; j < end; j++) {
        for (int64_t i = s.rows - 1; i >= end; i--) {
            end = gn_element(s, i, j) != 0 ? i + 1 : end;
        }
    }
    return end;
}

typedef struct root_work {
    gamnum_view s, factor;
    double *norms;
    int *order;
    int rank;
} root_work;

static double scaled_entry(const root_work *work, int64_t i, int64_t j) {
    return gn_element(work->s, gn_max(i, j), gn_min(i, j)) / work->norms[i] / work->norms[j];
}

/* A null space begins with a steep fall in the pivots. Small ones that come without it are real,
 * as in the sum of a huge penalty and a modest one. */
static int pivots_before_gap(const root_work *work) {
    double previous = 1;
    for (int k = 0; k < work->rank; k++) {
        double pivot = gn_element(work->factor, k, k) * gn_element(work->factor, k, k);
        if (pivot < null_pivot * (double)work->s.rows && pivot < previous / 100) {
            return k;
        }
        previous = pivot;
    }
    return work->rank;
}

/* Returns as the calls of cpu/blas/lapack.h do, with the row at fault if s is not semidefinite. */
static int factor_scaled(root_work *work) {
    int64_t size = work->s.rows;
    double *factor = work->factor.data;
    for (int64_t j = 0; j < size; j++) {
        for (int64_t i = j; i < size; i++) {
            factor[i + j * size] = scaled_entry(work, i, j);
        }
    }
    int info = gn_pstrf(work->factor, 4 * DBL_EPSILON, work->order, &work->rank);
    if (info < 0) {
        return info;
    }
    int64_t rank = work->rank = pivots_before_gap(work);
    int64_t rest = size - rank;
    gamnum_view explained = gn_block(work->factor, rank, rank, rest, rest);
    if (rest > 0 && rank > 0) {
        gn_syrk(1, gn_block(work->factor, rank, 0, rest, rank), GN_AS_IS, 0, explained);
    }
    for (int64_t j = rank; j < size; j++) {
        for (int64_t i = j; i < size; i++) {
            double entry = scaled_entry(work, work->order[i], work->order[j]);
            if (!(fabs(entry - (rank ? factor[i + j * size] : 0)) <= largest_remainder)) {
                return work->order[i] + 1;
            }
        }
    }
    return 0;
}

/* A unit diagonal keeps the small part of a penalty on columns of very different scale. But where
 * a diagonal entry is itself rounding, only the scale of the whole block makes sense. */
static int factor_block(root_work *work) {
    int64_t size = work->s.rows;
    double largest = DBL_MIN;
    for (int64_t j = 0; j < size; j++) {
        largest = gn_larger(fabs(gn_element(work->s, j, j)), largest);
    }
    for (int64_t j = 0; j < size; j++) {
        double diagonal = gn_element(work->s, j, j);
        work->norms[j] = sqrt(diagonal > 0 ? diagonal : largest);
    }
    int info = factor_scaled(work);
    for (int64_t j = 0; info > 0 && j < size; j++) {
        work->norms[j] = sqrt(largest);
    }
    return info > 0 ? factor_scaled(work) : info;
}

static int take_root(gamnum_view s, gamnum_view *root) {
    int64_t size = s.rows;
    root_work work = {.s = s};
    void *memory = GN_WORKSPACE(GN_MATRIX(work.factor, size, size), GN_ARRAY(work.norms, size),
                                GN_ARRAY(work.order, size));
    int info = memory ? factor_block(&work) : GAMNUM_OUT_OF_MEMORY;
    if (info == 0) {
        *root = gamnum_matrix(gn_zeros(size * work.rank), size, work.rank);
        info = gn_present(*root) ? 0 : GAMNUM_OUT_OF_MEMORY;
    }
    for (int64_t k = 0; info == 0 && k < work.rank; k++) {
        for (int64_t i = k; i < size; i++) {
            int row = work.order[i];
            *(double *)gn_at(*root, row, k, 0) = work.norms[row] * gn_element(work.factor, i, k);
        }
    }
    free(memory);
    return info;
}

/* True if the block is only rounding beside the largest diagonal entry of the whole penalty. */
static bool is_negligible(gamnum_view block, gamnum_view whole) {
    double largest = 0;
    for (int64_t j = 0; j < whole.rows; j++) {
        largest = gn_larger(gn_element(whole, j, whole.cols == 1 ? 0 : j), largest);
    }
    for (int64_t j = 0; j < block.cols; j++) {
        for (int64_t i = j; i < block.rows; i++) {
            if (fabs(gn_element(block, i, j)) > null_pivot * (double)whole.rows * largest) {
                return false;
            }
        }
    }
    return true;
}

static gamnum_status add_blocks(gn_penalties *penalties, gamnum_context *context,
                                const gamnum_penalty *given, int64_t index) {
    gamnum_view s = given[index].s;
    for (int64_t first = 0, end = 0; first < s.rows; first = end) {
        end = s.cols == 1 ? first + 1 : block_end(s, first);
        gamnum_view part = gn_block(s, first, s.cols == 1 ? 0 : first, end - first, end - first);
        gn_penalty_block block = {index, given[index].first + first, penalties->rows,
                                  gamnum_none()};
        int info = take_root(part, &block.root);
        if (info > 0 && !is_negligible(part, s)) {
            return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name_of(index).text, first + info,
                              "pirls: penalty %" PRId64
                              " is not positive semidefinite at row %" PRId64
                              ", or was rounded to too few digits",
                              index + 1, first + info);
        }
        GN_CHECK(gn_lapack_status(context, info));
        if (block.root.cols > 0) {
            penalties->blocks[penalties->block_count++] = block;
            penalties->rows += block.root.cols;
        } else {
            free(block.root.data);
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_check_sp(gamnum_context *context, double sp, int64_t index) {
    if (!isfinite(sp) || sp < 0) {
        return gn_fail_at(
            context, isfinite(sp) ? GAMNUM_INVALID_ARGUMENT : GAMNUM_NOT_FINITE, "sp", index + 1,
            "pirls: sp of penalty %" PRId64 " is %g, but must be finite and not negative",
            index + 1, sp);
    }
    return GAMNUM_OK;
}

static gamnum_status check_penalty(gamnum_context *context, int64_t p,
                                   const gamnum_penalty *penalty, int64_t index) {
    const penalty_name label = name_of(index);
    const char *name = label.text;
    int64_t size = penalty->s.rows;
    bool diagonal = penalty->s.cols == 1;
    if (penalty->first < 0 || penalty->first > p || size > p - penalty->first) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name, 0,
                          "pirls: %s has %" PRId64 " rows at offset %" PRId64 ", but X has %" PRId64
                          " columns",
                          name, size, penalty->first, p);
    }
    GN_CHECK(gn_check_input(context, "pirls", name, penalty->s, size, diagonal ? 1 : size,
                            diagonal ? GN_ALL : GN_LOWER));
    return gn_check_sp(context, penalty->sp, index);
}

gamnum_status gn_penalties_open(gn_penalties *penalties, gamnum_context *context, int64_t p,
                                const gamnum_penalty *given, int64_t count) {
    *penalties = (gn_penalties){.p = p, .count = count};
    if (count < 0 || (count > 0 && !given)) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "pirls: %s",
                       count < 0 ? "penalty_count is negative" : "penalties is NULL");
    }
    int64_t most_blocks = 1;
    for (int64_t index = 0; index < count; index++) {
        GN_CHECK(check_penalty(context, p, &given[index], index));
        most_blocks += given[index].s.rows;
    }
    penalties->blocks = calloc((size_t)most_blocks, sizeof *penalties->blocks);
    penalties->sp = gn_zeros(count);
    if (!penalties->blocks || !penalties->sp) {
        return gn_no_memory(context);
    }
    for (int64_t index = 0; index < count; index++) {
        penalties->sp[index] = given[index].sp;
        GN_CHECK(add_blocks(penalties, context, given, index));
    }
    return GAMNUM_OK;
}

void gn_penalties_close(gn_penalties *penalties) {
    for (int64_t b = 0; b < penalties->block_count; b++) {
        free(penalties->blocks[b].root.data);
    }
    free(penalties->blocks);
    free(penalties->sp);
}

int64_t gn_first_penalty_row(const gn_penalties *penalties, int64_t penalty) {
    for (int64_t b = 0; b < penalties->block_count; b++) {
        if (penalties->blocks[b].penalty >= penalty) {
            return penalties->blocks[b].first_row;
        }
    }
    return penalties->rows;
}

void gn_penalties_add_to(const gn_penalties *penalties, double *total) {
    gamnum_view whole = gamnum_matrix(total, penalties->p, penalties->p);
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        int64_t size = block->root.rows;
        gn_syrk(penalties->sp[block->penalty], block->root, GN_AS_IS, 1,
                gn_block(whole, block->first, block->first, size, size));
    }
}

void gn_times_penalty_root(const gn_penalties *penalties, gamnum_view matrix, gn_transpose op,
                           gamnum_view product) {
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        int64_t size = block->root.rows;
        gamnum_view part = op == GN_AS_IS ? gn_block(matrix, 0, block->first, matrix.rows, size)
                                          : gn_block(matrix, block->first, 0, size, matrix.cols);
        gn_gemm(sqrt(penalties->sp[block->penalty]), part, op, block->root, GN_AS_IS, 0,
                gn_block(product, 0, block->first_row, product.rows, block->root.cols));
    }
}

gn_penalty_value gn_penalties_apply(const gn_penalties *penalties, const double *beta,
                                    double *e_beta, double *gradient) {
    gn_penalty_value total = {0, 0};
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        double root_sp = sqrt(penalties->sp[block->penalty]);
        int64_t size = block->root.rows;
        for (int64_t k = 0; k < block->root.cols; k++) {
            const double *row = gn_at(block->root, 0, k, 0);
            double sum = 0;
            double magnitude = 0;
            for (int64_t j = 0; j < size; j++) {
                double term = row[j] * beta[block->first + j];
                sum += term;
                magnitude += fabs(term);
            }
            double rounding = 64 * DBL_EPSILON * root_sp * magnitude;
            double entry = fabs(root_sp * sum) <= rounding ? 0 : root_sp * sum;
            total.value += entry * entry;
            total.noise += 2 * fabs(entry) * rounding;
            for (int64_t j = 0; gradient && j < size; j++) {
                gradient[block->first + j] -= entry * root_sp * row[j];
            }
            if (e_beta) {
                *e_beta++ = entry;
            }
        }
    }
    return total;
}
