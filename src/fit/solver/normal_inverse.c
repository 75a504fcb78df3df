#include "src/fit/solver/normal_inverse.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/route/router.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static gamnum_status run_inversion(gn_normal *normal, int role, gamnum_view output) {
    gn_job job = {.op = &gn_op_invert_hessian,
                  .operand = {[GN_HESSIAN_A] = normal->scaled,
                              [GN_HESSIAN_SCALE] = gamnum_vector(normal->scale, output.rows),
                              [GN_HESSIAN_DIAGONALS] = normal->diagonals}};
    job.operand[role] = output;
    job.operand[GN_HESSIAN_DIAGONALS].cols = role == GN_HESSIAN_RESULT ? 2 : 1;
    return gn_route(normal->design->context, &job);
}

static gamnum_status need_inverse(gn_normal *normal) {
    GN_CHECK(gn_normal_need_factor(normal));
    if (normal->inverted) {
        return GAMNUM_OK;
    }
    gamnum_view beside =
        gn_on_device(normal->inverse) ? normal->inverse : gn_normal_matrix_beside(normal);
    normal->inverse = gn_present(beside) ? beside : normal->host_inverse;
    const int64_t *on_gpu = &normal->design->context->calls[GN_OP_INVERT_HESSIAN][GAMNUM_GPU];
    int64_t before = *on_gpu;
    GN_CHECK(run_inversion(normal, GN_HESSIAN_RESULT, normal->inverse));
    normal->worth_moving = *on_gpu > before;
    normal->inverted = true;
    return GAMNUM_OK;
}

/* An inverse that only the caller wants goes straight there. */
static gamnum_status invert(gn_normal *normal, const void *request) {
    gamnum_view copy = *(const gamnum_view *)request;
    if (!gn_present(copy)) {
        return need_inverse(normal);
    }
    GN_CHECK(gn_normal_need_factor(normal));
    return normal->inverted ? gamnum_copy(normal->design->context, normal->inverse, copy)
                            : run_inversion(normal, GN_HESSIAN_RESULT, copy);
}

gamnum_status gn_normal_invert(gn_normal *normal, gamnum_view copy, double *logdet,
                               double *inflation) {
    GN_CHECK(gn_with_normal(normal, invert, &copy));
    *logdet = *inflation = 0;
    for (int64_t j = 0; j < normal->gram.cols; j++) {
        double scale = normal->scale[j];
        *logdet += scale > 0 ? 2 * log(gn_element(normal->diagonals, j, 0) / scale) : 0;
        *inflation += gn_element(normal->diagonals, j, 1);
    }
    return isfinite(*inflation) ? GAMNUM_OK
                                : gn_fail(normal->design->context, GAMNUM_NOT_FINITE,
                                          "the inverse of X'WX + S overflows");
}

static gamnum_status take_root(gn_normal *normal, const void *root) {
    GN_CHECK(gn_normal_need_factor(normal));
    return run_inversion(normal, GN_HESSIAN_ROOT, *(const gamnum_view *)root);
}

gamnum_status gn_normal_inverse_root(gn_normal *normal, gamnum_view root) {
    return gn_with_normal(normal, take_root, &root);
}

static gamnum_status take_traces(gn_normal *normal, const void *result) {
    GN_CHECK(need_inverse(normal));
    const gn_hessian_parameters parameters = {normal->penalties, 0};
    gn_job job = gn_normal_penalty_job(normal, &gn_op_penalty_traces, &parameters);
    job.operand[GN_HESSIAN_A] = normal->inverse;
    job.operand[GN_HESSIAN_RESULT] = *(const gamnum_view *)result;
    return gn_route(normal->design->context, &job);
}

gamnum_status gn_normal_traces(gn_normal *normal, double *traces, double *squares) {
    int64_t count = normal->penalties->count;
    gamnum_view result;
    void *memory = GN_WORKSPACE(GN_MATRIX(result, count, count + 1));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(normal->design->context));
    gamnum_status status =
        normal->penalties->rows > 0 ? gn_with_normal(normal, take_traces, &result) : GAMNUM_OK;
    memcpy(squares, result.data, (size_t)(count * count) * sizeof *squares);
    memcpy(traces, gn_at(result, 0, count, 0), (size_t)count * sizeof *traces);
    free(memory);
    return status;
}

static void scale_rows(const double *scale, gamnum_view from, gamnum_view to) {
    for (int64_t k = 0; k < to.cols; k++) {
        for (int64_t j = 0; j < to.rows; j++) {
            *(double *)gn_at(to, j, k, 0) = scale[j] * gn_element(from, j, k);
        }
    }
}

/* A number that is not finite is no fault here: it makes the score infinite. */
static gamnum_status solve_each(gn_normal *normal, const void *request) {
    const gamnum_view *sides = request;
    GN_CHECK(gn_normal_need_factor(normal));
    scale_rows(normal->scale, sides[0], sides[1]);
    gamnum_status status = gamnum_chol_backsolve(normal->design->context, normal->scaled, sides[1],
                                                 sides[1], gamnum_none());
    if (status == GAMNUM_NOT_FINITE) {
        gn_fill(sides[1], NAN);
        return GAMNUM_OK;
    }
    scale_rows(normal->scale, sides[1], sides[1]);
    return status;
}

gamnum_status gn_normal_solve_each(gn_normal *normal, gamnum_view right, gamnum_view solution) {
    return gn_with_normal(normal, solve_each, (const gamnum_view[]){right, solution});
}

static gamnum_status take_variances(gn_normal *normal, const void *result) {
    gamnum_design *design = normal->design;
    GN_CHECK(gn_leads(design) ? need_inverse(normal) : GAMNUM_OK);
    GN_CHECK(gn_shards_broadcast(design, 0, normal->inverse.data, gn_elements(normal->inverse)));
    gn_job job = gn_by_row_job(design, &gn_op_design_variances, normal->inverse,
                               *(const gamnum_view *)result);
    return gn_route(design->context, &job);
}

gamnum_status gn_normal_row_variances(gn_normal *normal, double *variances) {
    gamnum_view result = gamnum_vector(variances, normal->design->x.rows);
    return gn_with_normal(normal, take_variances, &result);
}

/* Brings to the host the columns of H^-1 from each of these penalties' first to its last. */
static gamnum_status fetch_columns(gn_normal *normal, const void *request) {
    const gn_penalties *penalties = request;
    int64_t p = penalties->p;
    GN_CHECK(need_inverse(normal));
    for (int64_t j = 0, b = 0; gn_on_device(normal->inverse) && j < penalties->count; j++) {
        int64_t first = p;
        int64_t last = -1;
        for (; b < penalties->block_count && penalties->blocks[b].penalty == j; b++) {
            const gn_penalty_block *block = &penalties->blocks[b];
            first = gn_min(first, block->first);
            last = gn_max(last, gn_block_column(block, block->copies - 1, block->root.rows - 1));
        }
        if (first <= last) {
            GN_CHECK(gamnum_copy(normal->design->context,
                                 gn_block(normal->inverse, 0, first, p, last + 1 - first),
                                 gn_block(normal->host_inverse, 0, first, p, last + 1 - first)));
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_normal_solve_root(gn_normal *normal, const gn_penalties *penalties,
                                   gamnum_view solution) {
    GN_CHECK(gn_with_normal(normal, fetch_columns, penalties));
    gn_times_penalty_root(penalties, normal->host_inverse, GN_AS_IS, solution);
    return GAMNUM_OK;
}

gamnum_status gn_normal_penalty_hat(gn_normal *normal, const int64_t *places, gamnum_view hat) {
    const gn_penalties *all = normal->penalties;
    gn_penalties placed = {.p = all->p, .count = all->count, .sp = all->sp};
    for (int64_t row = 0; row < all->rows; row++) {
        placed.rows = gn_max(placed.rows, places[row] + 1);
    }
    gamnum_view half;
    void *memory = GN_UNZEROED_WORKSPACE(GN_ARRAY(placed.blocks, all->block_count),
                                         GN_MATRIX(half, all->p, placed.rows));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(normal->design->context));
    for (int64_t b = 0; b < all->block_count; b++) {
        gn_penalty_block block = all->blocks[b];
        block.first_row = places[block.first_row];
        if (block.first_row >= 0) {
            placed.blocks[placed.block_count++] = block;
        }
    }
    gamnum_status status = gn_normal_solve_root(normal, &placed, half);
    if (status == GAMNUM_OK) {
        gn_penalty_root_times(&placed, half, gn_block(hat, 0, 0, placed.rows, placed.rows));
    }
    free(memory);
    return status;
}
