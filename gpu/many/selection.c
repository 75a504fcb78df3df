/* Smoothing selection for many responses, in one launch for each chunk. */
#include "base/many/state.h"
#include "gpu/many/operands.h"
#include "gpu/many/selection_arguments.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/kernel.h"

enum {
    MOST_ROWS = 1 << 30, /* the kernel counts them with an int */
    /* More for each block would leave a multiprocessor with too few warps. */
    MOST_SHARED_BYTES = 20 << 10,
    MOST_SCRATCH_DOUBLES = 1 << 28,
    /* Each launch ends by waiting for its longest search, so a few long chunks are best. */
    CHUNK_BYTES = 1 << 30
};

static gn_grid place_blocks(gn_lease *lease, gn_selection_arguments *args) {
    const int64_t tile = gn_tile_doubles(args->model.n);
    const int64_t workspace = gn_selection_workspace_length(&args->model);
    const int64_t resident = (int64_t)lease->multiprocessors * GN_SELECTION_BLOCKS;
    const int64_t affordable = gn_ceil_div(MOST_SCRATCH_DOUBLES, tile + workspace);
    gn_grid grid = {.x = gn_min(args->y.count, gn_min(resident, affordable)),
                    .threads = GN_TILE_ROWS,
                    .shared_bytes = tile * (int64_t)sizeof(double)};
    args->workspaces = gn_scratch_batch(lease, GAMNUM_F64, workspace, grid.x, 1);
    if (grid.shared_bytes > MOST_SHARED_BYTES) {
        args->tiles = gn_scratch_batch(lease, GAMNUM_F64, tile, grid.x, 1);
        grid.shared_bytes = 0;
    }
    return grid;
}

static void run_selection(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    const gamnum_view *operand = job->operand;
    gn_selection_arguments args = {
        .x = operand[GN_MANY_X],
        .y = operand[GN_MANY_Y],
        .prior_weight = gn_own_or_shared(job, GN_MANY_W, GN_MANY_SHARED_W),
        .offset = gn_own_or_shared(job, GN_MANY_OFFSET, GN_MANY_SHARED_OFFSET),
        .outputs = {.coefficients = operand[GN_MANY_COEFFICIENTS],
                    .covariance = operand[GN_MANY_COVARIANCE],
                    .information = operand[GN_MANY_INFORMATION],
                    .parameters = operand[GN_MANY_PARAMETERS],
                    .report = operand[GN_MANY_REPORT]},
        .sink = task->sink,
        .numbers = operand[GN_MANY_NUMBERS].data,
        .taken = gn_scratch(lease, sizeof(int)),
        .model = *(const gn_batch_model *)job->parameters};
    gn_grid grid = place_blocks(lease, &args);
    gn_zero(lease, args.taken, sizeof(int));
    gn_launch(lease, "selection", "select_many", grid, &args);
}

static int64_t long_chunk_length(const gn_job *job) {
    return gn_ceil_div(CHUNK_BYTES, gn_bytes(job->operand[GN_MANY_Y]) / job->count +
                                        2 * job->n * job->n * (int64_t)sizeof(double));
}

/* Staging makes host operands column-major. */
static bool can_run_selection(const gn_lease *lease, const gn_job *job) {
    (void)lease;
    return job->m <= MOST_ROWS && !gn_job_uses_device_memory(job) &&
           gn_saturated_is_closed(((const gn_batch_model *)job->parameters)->rows.family);
}

const gn_gpu_kernel gn_gpu_many_selections = {.name = "many_selections",
                                              .ops = GN_OP_BIT(REML_MANY),
                                              .style = GN_SELF_CHECKING,
                                              .can_run = can_run_selection,
                                              .run = run_selection,
                                              .chunk_length = long_chunk_length};
