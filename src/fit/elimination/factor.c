/* Each matrix is scaled to a unit diagonal and factored as L L', the blocks in batches. Then
 * K = diag(scales) L^-T. One whose inflation (convergence.h) is too large goes to careful.h. */
#include "src/fit/elimination/factor.h"

#include "base/elements.h"
#include "base/family/convergence.h"
#include "base/workspace.h"
#include "cpu/blas/triangular.h"
#include "src/fit/arrow/sweep.h"
#include "src/fit/elimination/careful.h"
#include "src/route/ragged.h"

#include <stdlib.h>

/* Beyond this order the careful way is slow, and is taken only where steps would not converge. */
enum { MOST_FOR_EARLY_CARE = 256 };

enum { LOGDET, GROWTH, IN_DOUBT, BLOCK_SUMS };

typedef struct factor_work {
    const gn_arrow_layout *layout;
    gn_factor_request request;
    gn_arrow_factor *factor;
} factor_work;

static double most_inflation(int64_t order) {
    return order <= MOST_FOR_EARLY_CARE ? GN_RESULT_INFLATION : GN_STEP_INFLATION;
}

/* Of its lower triangle. A dropped column has a scale of zero, and becomes the identity's. */
static void scale_matrix(gn_tile matrix, const double *scales) {
    for (int64_t j = 0; j < matrix.cols; j++) {
        double *column = gn_tile_column(matrix, j);
        for (int64_t i = j; i < matrix.rows; i++) {
            column[i] *= scales[i] * scales[j];
        }
        column[j] += scales[j] == 0;
    }
}

static void find_scales(const factor_work *work, gn_tile matrix, int64_t first_place) {
    const int32_t *columns = work->layout->shape.columns + first_place;
    for (int64_t j = 0; j < matrix.cols; j++) {
        work->factor->scales[first_place + j] =
            work->request.dropped[columns[j]] != 0 ? 0
                                                   : gn_hessian_scale(gn_tile_column(matrix, j)[j]);
    }
}

static double logdet_of(gn_tile l, const double *scales) {
    double logdet = 0;
    for (int64_t j = 0; j < l.cols; j++) {
        logdet += scales[j] != 0 ? 2 * log(gn_tile_column(l, j)[j] / scales[j]) : 0;
    }
    return logdet;
}

/* Takes L^-T to K, and returns the inflation. */
static double unscale_root(gn_tile root, const double *scales) {
    double inflation = 0;
    for (int64_t j = 0; j < root.cols; j++) {
        double *column = gn_tile_column(root, j);
        inflation += gn_dot(root.rows, column, column);
        for (int64_t i = 0; i < root.rows; i++) {
            column[i] *= scales[i];
        }
    }
    return inflation;
}

/* A Cholesky factor that negative weights keep from the careful way is better than none. */
static gamnum_status take_care(const factor_work *work, gn_careful_problem problem,
                               int64_t first_place, gamnum_view root, gn_careful_result *result) {
    const int32_t *columns = work->layout->shape.columns + first_place;
    gamnum_context *context = work->layout->design->context;
    gn_arrow_factor *factor = work->factor;
    problem.finds_rank = work->request.finds_rank;
    problem.has_negative_weights = work->request.has_negative_weights;
    problem.dropped = gn_zeros(root.rows);
    GN_CHECK(problem.dropped ? GAMNUM_OK : gn_no_memory(context));
    for (int64_t j = 0; j < root.rows; j++) {
        problem.dropped[j] = work->request.dropped[columns[j]];
    }
    gamnum_status status = gn_careful_inverse_root(context, problem, root, result);
    for (int64_t j = 0; j < root.rows; j++) {
        work->request.dropped[columns[j]] = problem.dropped[j];
    }
    free(problem.dropped);
    if (status == GAMNUM_OK) {
        factor->used_qr = true;
        factor->lost += result->lost;
        result->inflation = sqrt(result->inflation);
    } else if (status != GAMNUM_NOT_POSITIVE_DEFINITE || !(result->inflation < GN_STEP_INFLATION)) {
        return status;
    }
    factor->logdet += result->logdet;
    factor->rounding_growth += result->inflation;
    return GAMNUM_OK;
}

/* ---- The blocks ---- */

static gn_tile triangle_of(const factor_work *work, const gn_arrow_block *block) {
    return gn_square_of(&(gn_arrow_matrix){.squares = work->factor->triangles}, block);
}

static void prepare_block(gn_visit *visit) {
    const factor_work *work = visit->work;
    const gn_arrow_layout *layout = work->layout;
    const gn_arrow_block *block = &visit->block;
    gn_tile matrix = gn_square_of(&work->factor->parts, block);
    const double *data = gn_square_of(work->request.gram, block).at;
    for (int64_t i = 0; i < block->order * block->order; i++) {
        matrix.at[i] = data[i];
    }
    for (int64_t i = layout->piece_starts[block->index]; i < layout->piece_starts[block->index + 1];
         i++) {
        const gn_penalty_block *source = &layout->penalties->blocks[layout->pieces[i].source];
        double sp = layout->penalties->sp[source->penalty];
        const double *entry = source->square.data;
        double *corner = matrix.at + layout->pieces[i].first * (1 + matrix.stride);
        for (int64_t col = 0; col < source->square.cols; col++) {
            for (int64_t row = 0; row < source->square.rows; row++) {
                corner[(row + col * matrix.stride) * source->stride] += sp * *entry++;
            }
        }
    }
    find_scales(work, matrix, block->first);
    scale_matrix(matrix, work->factor->scales + block->first);
}

/* A block that failed is NaN. */
static void judge_block(gn_visit *visit) {
    const factor_work *work = visit->work;
    const gn_arrow_block *block = &visit->block;
    const double *scales = work->factor->scales + block->first;
    double inflation = unscale_root(gn_square_of(&work->factor->parts, block), scales);
    work->factor->inflations[block->index] = inflation;
    if (inflation < most_inflation(block->order)) {
        visit->sums[LOGDET] += logdet_of(triangle_of(work, block), scales);
        visit->sums[GROWTH] += inflation;
    } else {
        visit->sums[IN_DOUBT]++;
    }
}

static gamnum_status care_for_block(const factor_work *work, const gn_arrow_block *block) {
    const gn_arrow_layout *layout = work->layout;
    const gn_penalty_piece *pieces = layout->pieces + layout->piece_starts[block->index];
    gn_penalties own = {
        .p = block->order, .count = layout->penalties->count, .sp = layout->penalties->sp};
    int64_t count = layout->piece_starts[block->index + 1] - layout->piece_starts[block->index];
    void *memory = GN_WORKSPACE(GN_ARRAY(own.blocks, count));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(layout->design->context));
    for (; own.block_count < count; own.block_count++) {
        gn_penalty_block *piece = &own.blocks[own.block_count];
        *piece = layout->penalties->blocks[pieces[own.block_count].source];
        piece->first = pieces[own.block_count].first;
        piece->first_row = own.rows;
        piece->copies = 1;
        own.rows += piece->root.cols;
    }
    gamnum_view data = gn_tile_view(gn_square_of(work->request.gram, block));
    gn_careful_result result = {
        logdet_of(triangle_of(work, block), work->factor->scales + block->first),
        work->factor->inflations[block->index], 0};
    gamnum_status status =
        take_care(work, (gn_careful_problem){.data = data, .sizes = data, .penalties = &own},
                  block->first, gn_tile_view(gn_square_of(&work->factor->parts, block)), &result);
    free(memory);
    return status;
}

/* L^-T solves L L' X = L. Blocks that fail are seen to afterwards. */
static gamnum_status run_batches(const factor_work *work) {
    const gn_arrow_shape *shape = &work->layout->shape;
    int64_t length = shape->square_starts[shape->block_count];
    gamnum_view squares = gamnum_vector(work->factor->parts.squares, length);
    gamnum_view triangles = gamnum_vector(work->factor->triangles, length);
    gn_orders orders = {.starts = shape->block_starts, .count = shape->block_count};
    gn_job job = {.op = &gn_op_cholesky_lower,
                  .operand = {[GN_CHOL_A] = squares, [GN_CHOL_L] = triangles},
                  .note = work->request.note};
    gamnum_status status = gn_route_ragged(shape->context, job, orders);
    GN_CHECK(status < 0 ? status : GAMNUM_OK);
    orders.sides = GN_SQUARE_SIDES;
    job = (gn_job){
        .op = &gn_op_chol_backsolve,
        .operand = {[GN_CHOL_A] = triangles, [GN_CHOL_B] = triangles, [GN_CHOL_X] = squares}};
    status = gn_route_ragged(shape->context, job, orders);
    return status < 0 ? status : GAMNUM_OK;
}

static gamnum_status factor_blocks(const factor_work *work) {
    const gn_arrow_shape *shape = &work->layout->shape;
    double sums[BLOCK_SUMS] = {0};
    gn_sweep sweep = {.visit = prepare_block, .work = work, .cost_starts = shape->square_starts};
    GN_CHECK(gn_run_sweep(shape, sweep));
    GN_CHECK(run_batches(work));
    sweep.visit = judge_block;
    sweep.total = sums;
    sweep.total_length = BLOCK_SUMS;
    GN_CHECK(gn_run_sweep(shape, sweep));
    work->factor->logdet = sums[LOGDET];
    work->factor->rounding_growth = sums[GROWTH];
    for (int64_t b = 0; sums[IN_DOUBT] > 0 && b < shape->block_count; b++) {
        gn_arrow_block block = gn_block_at(shape, b);
        if (!(work->factor->inflations[b] < most_inflation(block.order))) {
            GN_CHECK(care_for_block(work, &block));
        }
    }
    return GAMNUM_OK;
}

/* ---- The shared columns ---- */

static void eliminate_block(gn_visit *visit) {
    const factor_work *work = visit->work;
    const gn_arrow_block *block = &visit->block;
    gn_tile root = gn_square_of(&work->factor->parts, block);
    gn_tile loadings = gn_cross_of(&work->factor->parts, block);
    gn_tile half = gn_take_tile(visit, block->met, block->order);
    gn_add_ab(visit, 1, gn_cross_of(work->request.gram, block), root, half);
    gn_clear_tile(loadings);
    gn_add_abt(visit, 1, half, root, loadings);
    gn_add_to_shared(visit, -1, half, half, visit->sums);
}

/* The scales are those from before the elimination, so the inflation counts what that cancelled. */
static gamnum_status factor_complement(const factor_work *work, gn_careful_result *result) {
    const gn_arrow_layout *layout = work->layout;
    gn_arrow_factor *factor = work->factor;
    gamnum_view root = factor->parts.shared;
    int64_t first = gn_local_count(&layout->shape);
    gn_copy(work->request.gram->shared, root, GN_LOWER);
    gn_penalties_add_to(&layout->shared_penalties, root.data);
    find_scales(work, gn_tile_of(root), first);
    gn_copy(factor->complement, root, GN_LOWER);
    gn_penalties_add_to(&layout->shared_penalties, root.data);
    scale_matrix(gn_tile_of(root), factor->scales + first);
    gamnum_status status =
        gamnum_cholesky_lower(layout->design->context, root, root, gamnum_none());
    if (status != GAMNUM_OK) {
        return status < 0 ? status : GAMNUM_OK;
    }
    result->logdet = logdet_of(gn_tile_of(root), factor->scales + first);
    gn_invert_lower(root);
    gn_mirror_lower(root);
    gn_zero_upper(gamnum_transposed(root));
    result->inflation = unscale_root(gn_tile_of(root), factor->scales + first);
    return GAMNUM_OK;
}

static gamnum_status factor_shared(const factor_work *work) {
    const gn_arrow_shape *shape = &work->layout->shape;
    gn_arrow_factor *factor = work->factor;
    gn_copy(work->request.gram->shared, factor->complement, GN_ALL);
    GN_CHECK(gn_run_sweep(shape, (gn_sweep){.visit = eliminate_block,
                                            .work = work,
                                            .total = factor->complement.data,
                                            .total_length = shape->q * shape->q}));
    gn_mirror_lower(gamnum_transposed(factor->complement));
    gn_careful_result result = {0, INFINITY, 0};
    GN_CHECK(factor_complement(work, &result));
    factor->shared_used_qr = !(result.inflation < most_inflation(shape->q));
    if (!factor->shared_used_qr) {
        factor->logdet += result.logdet;
        factor->rounding_growth += result.inflation;
        return GAMNUM_OK;
    }
    gn_careful_problem problem = {.data = factor->complement,
                                  .sizes = work->request.gram->shared,
                                  .penalties = &work->layout->shared_penalties};
    return take_care(work, problem, gn_local_count(shape), factor->parts.shared, &result);
}

gamnum_status gn_arrow_factorize(const gn_arrow_layout *layout, gn_factor_request request,
                                 gn_arrow_factor *factor) {
    const gn_arrow_shape *shape = &layout->shape;
    GN_CHECK(gn_need_matrix(shape, &factor->parts));
    if (!factor->memory) {
        factor->memory = GN_WORKSPACE(
            GN_ARRAY(factor->scales, shape->p), GN_ARRAY(factor->inflations, shape->block_count),
            GN_ARRAY(factor->triangles, shape->square_starts[shape->block_count]),
            GN_MATRIX(factor->complement, shape->q, shape->q));
        GN_CHECK(factor->memory ? GAMNUM_OK : gn_no_memory(shape->context));
    }
    factor->used_qr = factor->shared_used_qr = false;
    factor->lost = 0;
    factor_work work = {layout, request, factor};
    GN_CHECK(factor_blocks(&work));
    return shape->q > 0 ? factor_shared(&work) : GAMNUM_OK;
}

void gn_arrow_factor_close(gn_arrow_factor *factor) {
    free(factor->parts.memory);
    free(factor->memory);
}
