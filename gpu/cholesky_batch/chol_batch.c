#include "gpu/cholesky_batch/chol_batch.h"

#include "gpu/cholesky/chol_factor.h"
#include "gpu/cholesky/chol_plan.h"
#include "gpu/runtime/launch.h"

enum {
    SECOND_STREAM = 2, /* of the same priority as the first */
    FEWEST_ROWS = 160  /* of all items, for each multiprocessor */
};

/* A kernel's registers grow with its largest order, and fewer of them mean more warps. */
static const struct {
    int max_n;
    const char *f32, *f64;
} fragment_kernels[] = {{32, "chol_fragments32_f32", "chol_fragments32_f64"},
                        {48, "chol_fragments48_f32", "chol_fragments48_f64"},
                        {GN_LEFT_WIDTH, "chol_fragments64_f32", "chol_fragments64_f64"}};

void gn_chol_by_fragments(gn_lease *lease, gn_factor_arguments arguments, int64_t least,
                          int64_t most) {
    gn_grid grid = {.x = gn_ceil_div(arguments.count, GN_FRAGMENT_THREADS / 32),
                    .threads = GN_FRAGMENT_THREADS};
    arguments.least_order = 0;
    for (size_t row = 0; row < sizeof fragment_kernels / sizeof *fragment_kernels; row++) {
        if (least <= fragment_kernels[row].max_n && most >= arguments.least_order) {
            gn_launch(lease, "chol_fragments",
                      arguments.a.type == GAMNUM_F32 ? fragment_kernels[row].f32
                                                     : fragment_kernels[row].f64,
                      grid, &arguments);
        }
        arguments.least_order = fragment_kernels[row].max_n + 1;
    }
}

void gn_chol_left_step(gn_lease *lease, gn_factor_arguments arguments, int64_t step,
                       int64_t order) {
    int64_t column_bytes = GN_LEFT_WIDTH * gn_type_size(arguments.a.type) + GN_CHOL_PACK_BYTES;
    int64_t stage_bytes = column_bytes * 2 * GN_CHOL_TILE;
    arguments.step = (int)step;
    arguments.squares = (int)(gn_ceil_div(order, GN_LEFT_WIDTH) - step);
    gn_grid grid = {.x = arguments.count * arguments.squares,
                    .threads = GN_LEFT_THREADS,
                    .shared_bytes = gn_max(GN_LEFT_STAGES * stage_bytes,
                                           gn_chol_tile_bytes(GN_LEFT_WIDTH, GN_LEFT_WIDTH, 0))};
    gn_launch(lease, "chol_left", GN_TYPED_NAME(arguments.a.type, "chol_left"), grid, &arguments);
}

static gn_factor_arguments arguments_for(const gn_task *task, int output) {
    return (gn_factor_arguments){.a = task->job.operand[GN_CHOL_A],
                                 .l = task->job.operand[output],
                                 .count = task->job.count,
                                 .sink = task->sink,
                                 .self_checking = output != GN_CHOL_A};
}

static gn_factor_arguments some_items(gn_factor_arguments all, int64_t first, int64_t end) {
    all.a = gn_items(all.a, first, end - first);
    all.l = gn_items(all.l, first, end - first);
    all.count = end - first;
    all.sink.outcomes += first * all.sink.stride;
    return all;
}

/* The last blocks of a step leave the card partly idle. Where a step has several blocks for each
 * multiprocessor, the halves of the batch go on two streams and fill each other's gaps. */
static void run_steps(gn_lease *lease, gn_factor_arguments all) {
    const int64_t n = all.a.rows;
    const int64_t steps = gn_ceil_div(n, GN_LEFT_WIDTH);
    const int parts = all.count * (steps - 1) >= 4 * (int64_t)lease->multiprocessors ? 2 : 1;
    const int streams[] = {0, parts > 1 ? SECOND_STREAM : 0};
    gn_stream_wait(lease, streams[1], 0);
    for (int64_t step = 0; step < steps; step++) {
        for (int part = 0; part < parts; part++) {
            gn_factor_arguments own =
                some_items(all, all.count * part / parts, all.count * (part + 1) / parts);
            gn_use_stream(lease, streams[part]);
            if (step == 0) {
                gn_chol_by_fragments(lease, own, GN_FIRST_SQUARE(n), GN_FIRST_SQUARE(n));
            } else {
                gn_chol_left_step(lease, own, step, n);
            }
        }
    }
    gn_use_stream(lease, 0);
    gn_stream_wait(lease, 0, streams[1]);
}

static void run_directly(gn_lease *lease, gn_task *task) {
    run_steps(lease, arguments_for(task, GN_CHOL_L));
}

static void run_on_copies(gn_lease *lease, gn_task *task) {
    run_steps(lease, arguments_for(task, GN_CHOL_A));
    gn_chol_use_factor(lease, task);
}

/* Host operands arrive column-major. */
static bool has_whole_columns(const gn_job *job) {
    gamnum_view a = job->operand[GN_CHOL_A];
    gamnum_view l = job->operand[GN_CHOL_L];
    return (gn_on_host(a) || a.row_stride == 1) && (gn_on_host(l) || l.row_stride == 1);
}

/* Floats of up to 32 rows are quicker in chol_warp, which does not widen them. A product of rank
 * one wastes three quarters of its arithmetic, so both kernels here want fast doubles. */
static bool suits_fragments(const gn_lease *lease, const gn_job *job) {
    return job->n > (job->type == GAMNUM_F32 ? 32 : 16) && job->n <= GN_LEFT_WIDTH &&
           has_whole_columns(job) && !gn_has_slow_doubles(lease);
}

/* Smaller items are as quick in chol_block, and fewer are quicker by panels. */
static bool fills_card_by_squares(const gn_lease *lease, const gn_job *job) {
    return job->n > 2 * (int64_t)GN_LEFT_WIDTH && 3 * job->count >= lease->multiprocessors &&
           job->count * job->n >= FEWEST_ROWS * (int64_t)lease->multiprocessors &&
           !gn_has_slow_doubles(lease);
}

/* It cannot leave a failed item as it came. */
static bool suits_left(const gn_lease *lease, const gn_job *job) {
    return fills_card_by_squares(lease, job) && has_whole_columns(job) &&
           !gn_job_overwrites_device_input(job);
}

const gn_gpu_kernel gn_gpu_chol_fragments = {.name = "chol_fragments",
                                             .ops = GN_OP_BIT(CHOLESKY_LOWER),
                                             .style = GN_SELF_CHECKING,
                                             .can_run = suits_fragments,
                                             .run = run_directly};

const gn_gpu_kernel gn_gpu_chol_left = {.name = "chol_left",
                                        .ops = GN_OP_BIT(CHOLESKY_LOWER),
                                        .style = GN_SELF_CHECKING,
                                        .can_run = suits_left,
                                        .run = run_directly};

const gn_gpu_kernel gn_gpu_chol_left_on_copies = {.name = "chol_left",
                                                  .ops =
                                                      GN_CHOLESKY_OPS & ~GN_OP_BIT(CHOL_BACKSOLVE),
                                                  .style = GN_LAPACK_LIKE,
                                                  .can_run = fills_card_by_squares,
                                                  .run = run_on_copies};
