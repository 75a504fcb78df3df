/* Launches the Cholesky kernels that read each item once, do the whole op, and write it once. */
#include "gpu/cholesky/chol_arguments.h"
#include "gpu/cholesky/chol_plan.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/kernel.h"

static gn_chol_arguments arguments_for(const gn_task *task) {
    const gamnum_view *operand = task->job.operand;
    return (gn_chol_arguments){.a = operand[GN_CHOL_A],
                               .b = operand[GN_CHOL_B],
                               .l = operand[GN_CHOL_L],
                               .x = operand[GN_CHOL_X],
                               .inverse = operand[GN_CHOL_INVERSE],
                               .logdet = operand[GN_CHOL_LOGDET],
                               .sink = task->sink,
                               .factored = task->job.op->id == GN_OP_CHOL_BACKSOLVE};
}

static void run_by_thread(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gn_chol_arguments arguments = arguments_for(task);
    gn_grid grid = {.x = gn_ceil_div(job->count, GN_CHOL_SMALL_THREADS),
                    .threads = GN_CHOL_SMALL_THREADS,
                    .shared_bytes =
                        GN_CHOL_SMALL_THREADS * (job->n * job->n | 1) * gn_type_size(job->type)};
    gn_launch(lease, "chol_thread", GN_TYPED_NAME(job->type, "chol_thread"), grid, &arguments);
}

static void run_by_warp(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gn_chol_arguments arguments = arguments_for(task);
    int64_t width = job->n <= 8 ? 8 : job->n <= 16 ? 16 : 32;
    int64_t items = GN_CHOL_SMALL_THREADS / width;
    int64_t column_bytes = width * gn_type_size(job->type) + GN_CHOL_PACK_BYTES;
    gn_grid grid = {.x = gn_ceil_div(job->count, items),
                    .threads = GN_CHOL_SMALL_THREADS,
                    .shared_bytes = items * (width + 1) * column_bytes};
    const char *name = width == 8    ? GN_TYPED_NAME(job->type, "chol_warp8")
                       : width == 16 ? GN_TYPED_NAME(job->type, "chol_warp16")
                                     : GN_TYPED_NAME(job->type, "chol_warp32");
    gn_launch(lease, "chol_warp", name, grid, &arguments);
}

static void run_by_block(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gn_chol_arguments arguments = arguments_for(task);
    int64_t warps = gn_max(gn_ceil_div(job->n, 32), 2);
    int64_t strips =
        job->op->id == GN_OP_CHOL_INVERSE ? 1 : gn_min(gn_ceil_div(job->k, GN_CHOL_TILE), warps);
    while (gn_chol_tile_bytes(job->n, job->n, strips) > lease->max_shared_bytes) {
        strips--;
    }
    arguments.strips = (int)strips;
    gn_grid grid = {.x = job->count,
                    .threads = (int)warps * 32,
                    .shared_bytes = gn_chol_tile_bytes(job->n, job->n, strips)};
    gn_launch(lease, "chol_block", GN_TYPED_NAME(job->type, "chol_block"), grid, &arguments);
}

#define ON_CHIP_KERNEL(unit, chosen)                                                               \
    static bool suits_##unit(const gn_lease *lease, const gn_job *job) {                           \
        return gn_chol_method_for(lease, job) == (chosen);                                         \
    }                                                                                              \
    const gn_gpu_kernel gn_gpu_chol_##unit = {.name = "chol_" #unit,                               \
                                              .ops = GN_CHOLESKY_OPS,                              \
                                              .style = GN_SELF_CHECKING,                           \
                                              .can_run = suits_##unit,                             \
                                              .run = run_by_##unit}

ON_CHIP_KERNEL(thread, GN_CHOL_BY_THREAD);
ON_CHIP_KERNEL(warp, GN_CHOL_BY_WARP);
ON_CHIP_KERNEL(block, GN_CHOL_BY_BLOCK);
