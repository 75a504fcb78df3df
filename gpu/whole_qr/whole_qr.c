/* QR, or R alone, in one launch, of matrices whose columns fit in a block's registers. */
#include "gpu/backend.h"
#include "gpu/qr/qr_householder.h"
#include "gpu/qr/qr_tiling.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/kernel.h"
#include "gpu/whole_qr/whole_arguments.h"

#define WHOLE_OPS (GN_OP_BIT(QR) | GN_OP_BIT(QR_R))

static gn_qr_whole_arguments whole_arguments(const gn_task *task) {
    const gn_job *job = &task->job;
    return (gn_qr_whole_arguments){.a = job->operand[GN_QR_A],
                                   .result = job->operand[GN_QR_RESULT],
                                   .tau = job->operand[GN_QR_TAU],
                                   .sink = task->sink,
                                   .in_place = gn_job_in_place(job, GN_QR_RESULT)};
}

/* ---- About square ---------------------------------------------------------------------------- */

typedef struct square {
    int order, team_size;
    const char *f32, *f64;
} square;

#define SQUARE(order, row_lanes, col_lanes, blocks)                                                \
    {order, (row_lanes) * (col_lanes), "factor_square_" #order "_f32",                             \
     "factor_square_" #order "_f64"},
static const square squares[] = {GN_QR_SQUARES(SQUARE){0}};

static const square *square_for(const gn_job *job) {
    const square *found = squares;
    while (found->order > 0 && found->order < gn_max(job->m, job->n)) {
        found++;
    }
    return found;
}

/* A narrow matrix would leave most of a square's lanes idle. */
static bool square_can_run(const gn_lease *lease, const gn_job *job) {
    (void)lease;
    int order = square_for(job)->order;
    return order > 0 && 4 * gn_min(job->m, job->n) >= order;
}

static void run_square(gn_lease *lease, gn_task *task) {
    const square *shape = square_for(&task->job);
    gn_qr_whole_arguments arguments = whole_arguments(task);
    int threads = GN_QR_SQUARE_THREADS(shape->team_size);
    gn_grid grid = {.x = gn_ceil_div(task->job.count, threads / shape->team_size),
                    .threads = threads};
    gn_launch(lease, "qr_square", task->job.type == GAMNUM_F32 ? shape->f32 : shape->f64, grid,
              &arguments);
}

const gn_gpu_kernel gn_gpu_square_qr = {.name = "square",
                                        .ops = WHOLE_OPS,
                                        .style = GN_SELF_CHECKING,
                                        .can_run = square_can_run,
                                        .run = run_square};

/* ---- Any shape that fits one tile ------------------------------------------------------------ */

static bool small_can_run(const gn_lease *lease, const gn_job *job) {
    return gn_qr_tiling_for_columns(lease, job->operand[GN_QR_A], GN_QR_FOR_WHOLE).depth > 0;
}

static void run_small(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gn_qr_tiling tiling = gn_qr_tiling_for_columns(lease, job->operand[GN_QR_A], GN_QR_FOR_WHOLE);
    gn_qr_launch_tiles(lease, "qr_small", "factor_whole", tiling, job->count,
                       &(gn_qr_small_arguments){whole_arguments(task), tiling.team});
}

const gn_gpu_kernel gn_gpu_small_qr = {.name = "small",
                                       .ops = WHOLE_OPS,
                                       .style = GN_SELF_CHECKING,
                                       .can_run = small_can_run,
                                       .run = run_small};

/* ---- A strip of columns at a time ------------------------------------------------------------ */

static bool has_fast_doubles(const gn_lease *lease) {
    const gn_gpu_info *card = &gn_gpu_load()->device[lease->device->index];
    return 4 * card->f64_flops >= card->f32_flops;
}

static int64_t slots_of(const gn_job *job) { return gn_ceil_div(job->m, GN_QR_SLOT_ROWS); }

/* The kernel reads one slot ahead. */
static int64_t strips_shared_bytes(const gn_job *job) {
    return GN_QR_STRIP_SUM_BYTES + gn_min(slots_of(job) + 1, GN_QR_STRIP_SLOTS) * GN_QR_SLOT_BYTES;
}

/* An item has one block, where the blocked kernel spreads a wide one over the device. */
static bool strips_can_run(const gn_lease *lease, const gn_job *job) {
    return slots_of(job) <= GN_QR_STRIP_SLOTS && job->n <= 2 * job->m && has_fast_doubles(lease) &&
           strips_shared_bytes(job) <= lease->max_shared_bytes &&
           !gn_qr_splits_products(lease, job->operand[GN_QR_A], job->settings.precision);
}

static void run_strips(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gn_grid grid = {.x = gn_min(job->count, lease->multiprocessors),
                    .threads = GN_QR_STRIP_THREADS,
                    .shared_bytes = strips_shared_bytes(job)};
    int64_t panels = grid.x * gn_ceil_div(gn_min(job->m, job->n), GN_QR_STRIP_WIDTH);
    gn_qr_strips_arguments arguments = {
        .whole = whole_arguments(task),
        .panels =
            gn_scratch(lease, panels * (GN_QR_STRIP_T_BYTES + slots_of(job) * GN_QR_SLOT_BYTES))};
    if (arguments.whole.in_place) {
        arguments.backup = gn_scratch_batch(lease, job->type, job->m, job->n, grid.x);
    }
    gn_launch(lease, "qr_strips", GN_TYPED_NAME(job->type, "factor_strips"), grid, &arguments);
}

const gn_gpu_kernel gn_gpu_strips_qr = {.name = "strips",
                                        .ops = WHOLE_OPS,
                                        .style = GN_SELF_CHECKING,
                                        .can_run = strips_can_run,
                                        .run = run_strips};
