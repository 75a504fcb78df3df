/* The Hessian ops, on cuBLAS and the kernels of hessian.cu. */
#include "base/penalties.h"
#include "gpu/cholesky/chol_factor.h"
#include "gpu/hessian/hessian_arguments.h"
#include "gpu/runtime/blas.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/views.h"

enum { COLUMNS_A_THREAD = 16, WARP = 32, PANEL_WIDTH = 64 };

static gn_grid threads_for(int64_t count) {
    return (gn_grid){.x = gn_ceil_div(count, GN_HESSIAN_THREADS), .threads = GN_HESSIAN_THREADS};
}

static gn_grid rows_and_columns(int64_t n) {
    gn_grid grid = threads_for(n);
    grid.y = gn_min(gn_ceil_div(n, COLUMNS_A_THREAD), 65535);
    return grid;
}

static gamnum_view scratch_matrix(gn_lease *lease, int64_t rows, int64_t cols) {
    return gn_scratch_batch(lease, GAMNUM_F64, rows, cols, 1);
}

static const gn_penalties *penalties_of(const gn_job *job) {
    return ((const gn_hessian_parameters *)job->parameters)->penalties;
}

/* In the device's copy of the penalties' numbers. */
static gamnum_view square_of(const gn_job *job, const gn_penalty_block *block) {
    int64_t offset = (double *)block->square.data - (double *)penalties_of(job)->numbers.data;
    gamnum_view square = gamnum_on_device(block->square);
    square.data = gn_at(job->operand[GN_HESSIAN_NUMBERS], offset, 0, 0);
    square.item_stride = 0;
    return square;
}

static gamnum_view total_penalty(gn_lease *lease, const gn_job *job) {
    const gn_penalties *penalties = penalties_of(job);
    gamnum_view total = scratch_matrix(lease, job->n, job->n);
    if (gn_present(job->operand[GN_HESSIAN_PENALTY])) {
        gn_device_copy(lease, job->operand[GN_HESSIAN_PENALTY], total, GN_LOWER);
    } else {
        gn_zero(lease, total.data, gn_bytes(total));
    }
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        gamnum_view copies =
            gn_columns_of_block(gn_block(total, block->first, 0, block->root.rows, job->n), block);
        copies.row_stride = block->stride;
        copies.item_stride += block->copy_step;
        gn_add_block_arguments arguments = {square_of(job, block), copies,
                                            penalties->sp[block->penalty]};
        gn_launch(lease, "hessian", "add_block", threads_for(gn_elements(copies)), &arguments);
    }
    return total;
}

static void scale_hessian(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    const gamnum_view *operand = job->operand;
    gn_scaling_arguments arguments = {operand[GN_HESSIAN_A],
                                      gn_present(operand[GN_HESSIAN_NUMBERS])
                                          ? total_penalty(lease, job)
                                          : operand[GN_HESSIAN_PENALTY],
                                      operand[GN_HESSIAN_DROPPED],
                                      operand[GN_HESSIAN_RESULT],
                                      operand[GN_HESSIAN_SCALE],
                                      ((const gn_hessian_parameters *)job->parameters)->ridge};
    gn_launch(lease, "hessian", "scale_hessian", rows_and_columns(job->n), &arguments);
}

static void unscale(gn_lease *lease, gn_unscale_arguments arguments) {
    gn_launch(lease, "hessian", "unscale", rows_and_columns(arguments.matrix.rows), &arguments);
}

static void invert_hessian(gn_lease *lease, gn_task *task) {
    const gamnum_view *operand = task->job.operand;
    gamnum_view inverse = operand[GN_HESSIAN_RESULT];
    gamnum_view scale = operand[GN_HESSIAN_SCALE];
    gamnum_view diagonals = operand[GN_HESSIAN_DIAGONALS];
    gamnum_view y = gn_chol_inverse_root(lease, operand[GN_HESSIAN_A]);
    gn_copy_diagonals(lease, operand[GN_HESSIAN_A], gn_block(diagonals, 0, 0, y.rows, 1));
    if (gn_present(inverse)) {
        gn_chol_multiply_root(lease, y, inverse);
        gn_copy_diagonals(lease, inverse, gn_block(diagonals, 0, 1, y.rows, 1));
        unscale(lease, (gn_unscale_arguments){inverse, scale, inverse, true});
        gn_device_mirror_lower(lease, inverse);
    }
    if (gn_present(operand[GN_HESSIAN_ROOT])) {
        unscale(lease, (gn_unscale_arguments){y, scale, operand[GN_HESSIAN_ROOT], false});
    }
}

static void penalty_traces(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    const gn_penalties *penalties = penalties_of(job);
    int64_t lines = gn_count_lines(penalties);
    int64_t list_bytes = (lines + penalties->count + 1) * (int64_t)sizeof(int64_t);
    int64_t *host_lists = gn_host_scratch(lease, list_bytes);
    int64_t *lists = gn_scratch(lease, list_bytes);
    gamnum_view products = scratch_matrix(lease, job->n, lines);
    gamnum_view parts = scratch_matrix(lease, lines, penalties->count + 1);
    if (!gn_lease_ok(lease)) {
        return;
    }
    gn_list_lines(penalties, host_lists, host_lists + lines);
    gn_write(lease, lists, host_lists, list_bytes);
    gn_traces_arguments arguments = {products, parts, job->operand[GN_HESSIAN_RESULT], lists,
                                     lists + lines};
    for (int64_t b = 0; b < penalties->block_count; b++) {
        const gn_penalty_block *block = &penalties->blocks[b];
        gamnum_view own = gn_lines_of_block(products, block);
        gn_gpu_gemm(lease, penalties->sp[block->penalty],
                    gn_columns_of_block(job->operand[GN_HESSIAN_A], block), square_of(job, block),
                    0, own);
        products.data = gn_at(products, 0, own.cols * own.count, 0);
    }
    gn_launch(lease, "hessian", "trace_parts", threads_for(WARP * lines), &arguments);
    gn_launch(lease, "hessian", "add_trace_parts",
              threads_for(WARP * gn_elements(arguments.traces)), &arguments);
}

/* Each column of a panel is brought up to date as it becomes the pivot, and all the rest once a
 * panel (Lucas 2004, LAPACK Working Note 161). */
static void gram_root(gn_lease *lease, gn_task *task) {
    const gamnum_view *operand = task->job.operand;
    int64_t n = task->job.n;
    gn_pivot_arguments arguments = {.scale = operand[GN_HESSIAN_SCALE],
                                    .root = operand[GN_HESSIAN_ROOT]};
    arguments.rest = scratch_matrix(lease, n, n);
    arguments.panel = scratch_matrix(lease, n, gn_min(n, PANEL_WIDTH));
    arguments.pivots = scratch_matrix(lease, n, 2);
    gn_device_copy(lease, operand[GN_HESSIAN_A], arguments.rest, GN_LOWER);
    gn_device_mirror_lower(lease, arguments.rest);
    gn_copy_diagonals(lease, arguments.rest, gn_block(arguments.pivots, 0, 0, n, 1));
    for (; arguments.step < n && gn_lease_ok(lease); arguments.step++) {
        if (arguments.step > 0 && arguments.step % PANEL_WIDTH == 0) {
            gn_gpu_gemm(lease, -1, arguments.panel, gamnum_transposed(arguments.panel), 1,
                        arguments.rest);
        }
        gn_launch(lease, "hessian", "pivot_step", threads_for(n), &arguments);
    }
}

#define KERNEL(ID, op)                                                                             \
    const gn_gpu_kernel gn_gpu_##op = {.name = #op, .ops = GN_OP_BIT(ID), .run = (op)}
KERNEL(SCALE_HESSIAN, scale_hessian);
KERNEL(INVERT_HESSIAN, invert_hessian);
KERNEL(PENALTY_TRACES, penalty_traces);
KERNEL(GRAM_ROOT, gram_root);
