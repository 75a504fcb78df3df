/* A ragged batch takes a launch for each range of small orders, one for every GN_LEFT_WIDTH columns
 * of the largest item, and one that solves and delivers what was worked on aside. */
#include "gpu/cholesky_batch/chol_batch.h"
#include "gpu/runtime/launch.h"
#include "gpu/staging/kernel.h"

#include <string.h>

/* The items that chol_left takes, from the most steps to the fewest. */
typedef struct large_items {
    const int32_t *items;
    int64_t *counts; /* how many take each step */
    int64_t steps;
} large_items;

static const int64_t *upload_starts(gn_lease *lease, const int64_t *starts, int64_t count) {
    int64_t bytes = (count + 1) * (int64_t)sizeof *starts;
    void *sent = gn_scratch(lease, bytes);
    gn_write(lease, sent, starts, bytes);
    return sent;
}

static large_items sort_large_items(gn_lease *lease, const gn_job *job) {
    int64_t steps = gn_ceil_div(job->n, GN_LEFT_WIDTH);
    int64_t count_bytes = steps * (int64_t)sizeof(int64_t);
    int64_t *counts = gn_host_scratch(lease, count_bytes);
    int32_t *items = gn_host_scratch(lease, 2 * job->count * (int64_t)sizeof *items);
    if (!counts || !items) {
        return (large_items){0};
    }
    int32_t *last_steps = items + job->count;
    memset(counts, 0, (size_t)count_bytes);
    for (int64_t item = 0; item < job->count; item++) {
        last_steps[item] = (int32_t)((gn_job_order(job, item) - 1) / GN_LEFT_WIDTH);
        counts[last_steps[item]]++;
    }
    /* Each count becomes the place where its items start, and then where they end. */
    for (int64_t step = steps - 1, place = 0; step >= 0; step--) {
        place += counts[step];
        counts[step] = place - counts[step];
    }
    for (int64_t item = 0; item < job->count; item++) {
        items[counts[last_steps[item]]++] = (int32_t)item;
    }
    return (large_items){items, counts, steps};
}

static gamnum_view scratch_like(gn_lease *lease, gamnum_view column) {
    return gn_scratch_batch(lease, column.type, column.rows, 1, 1);
}

static void factor(gn_lease *lease, const gn_job *job, const gn_ragged_arguments *finish) {
    gn_factor_arguments arguments = {.a = finish->a,
                                     .l = finish->factor,
                                     .starts = finish->square_starts,
                                     .count = job->count,
                                     .sink = finish->sink,
                                     .self_checking = 1};
    arguments.a.type = job->type; /* even where all of its items are empty */
    int32_t *items =
        job->n > GN_LEFT_WIDTH ? gn_scratch(lease, job->count * (int64_t)sizeof *items) : NULL;
    gn_chol_by_fragments(lease, arguments, 0, job->n);
    large_items large = items ? sort_large_items(lease, job) : (large_items){0};
    if (large.steps > 1 && large.counts[1] > 0) {
        gn_write(lease, items, large.items, large.counts[1] * (int64_t)sizeof *items);
    }
    arguments.items = items;
    for (int64_t step = 1; step < large.steps; step++) {
        arguments.count = large.counts[step];
        gn_chol_left_step(lease, arguments, step, job->n);
    }
}

static void run(gn_lease *lease, gn_task *task) {
    const gn_job *job = &task->job;
    gn_ragged_arguments arguments = {.a = job->operand[GN_CHOL_A],
                                     .b = job->operand[GN_CHOL_B],
                                     .l = job->operand[GN_CHOL_L],
                                     .x = job->operand[GN_CHOL_X],
                                     .sink = task->sink,
                                     .factored = job->op->id == GN_OP_CHOL_BACKSOLVE};
    bool solves = gn_present(arguments.x);
    /* Only chol_fragments knows an item's outcome before it writes. */
    bool needs_room = gn_job_in_place(job, GN_CHOL_L) ? solves || job->n > GN_LEFT_WIDTH
                                                      : !gn_present(arguments.l);
    arguments.factor = arguments.factored                      ? arguments.a
                       : needs_room && gn_present(arguments.a) ? scratch_like(lease, arguments.a)
                                                               : arguments.l;
    arguments.solution =
        gn_job_in_place(job, GN_CHOL_X) ? scratch_like(lease, arguments.x) : arguments.x;
    arguments.square_starts = upload_starts(lease, job->ragged.square_starts, job->count);
    arguments.side_starts = !solves || job->ragged.side_starts == job->ragged.square_starts
                                ? arguments.square_starts
                                : upload_starts(lease, job->ragged.side_starts, job->count);
    if (!arguments.factored) {
        factor(lease, job, &arguments);
    }
    if (solves || needs_room) {
        int64_t warps = solves ? gn_min(job->k, GN_RAGGED_THREADS / 32) : GN_RAGGED_THREADS / 32;
        gn_grid grid = {.x = job->count, .threads = 32 * (int)warps};
        gn_launch(lease, "chol_ragged", GN_TYPED_NAME(job->type, "chol_ragged"), grid, &arguments);
    }
}

static bool can_run(const gn_lease *lease, const gn_job *job) {
    (void)lease;
    return gn_job_is_ragged(job);
}

const gn_gpu_kernel gn_gpu_chol_ragged = {.name = "chol_ragged",
                                          .ops = GN_CHOLESKY_OPS,
                                          .style = GN_SELF_CHECKING,
                                          .can_run = can_run,
                                          .run = run};
