#include "gpu/staging/chunk.h"

#include "gpu/runtime/device.h"
#include "gpu/staging/transfer.h"
#include "gpu/staging/views.h"

#include <math.h>

static bool is_bad_input(gamnum_outcome outcome) {
    return outcome.status == GAMNUM_NOT_FINITE && outcome.pivot != GN_OVERFLOW_PIVOT;
}

static gamnum_view host_scratch_like(gn_lease *lease, gamnum_view view) {
    return gn_packed_like(view, gn_host_scratch(lease, gn_bytes(view)));
}

/* The vendor's batched Cholesky reports success on a zero or NaN pivot; the diagonal tells. */
static int32_t first_bad_pivot(gamnum_view diagonals, int64_t item, int32_t reported) {
    int64_t end = reported > 0 ? reported - 1 : diagonals.rows;
    for (int64_t row = 0; gn_present(diagonals) && row < end; row++) {
        double pivot = gn_element(gn_items(diagonals, item, 1), row, 0);
        if (!(pivot > 0 && isfinite(pivot))) {
            return (int32_t)row + 1;
        }
    }
    return reported;
}

static void add_vendor_verdicts(gn_lease *lease, gn_chunk *chunk) {
    const gn_task *task = &chunk->task;
    const gn_op *op = task->job.op;
    /* An int travels as a float, which is as wide. */
    gamnum_view info =
        gamnum_on_device(gamnum_batch(GAMNUM_F32, task->vendor_info, 1, 1, task->job.count));
    gn_move moves[2] = {{host_scratch_like(lease, info), info, GN_ALL, NULL}};
    if (gn_present(task->diagonals)) {
        moves[1] =
            (gn_move){host_scratch_like(lease, task->diagonals), task->diagonals, GN_ALL, NULL};
    }
    gn_download(lease, moves, gn_present(task->diagonals) ? 2 : 1);
    for (int64_t item = 0; item < task->job.count && gn_lease_ok(lease); item++) {
        int32_t reported = ((const int32_t *)moves[0].host.data)[item];
        int32_t pivot = first_bad_pivot(moves[1].host, item, reported);
        if (reported < 0) {
            gn_lease_fail(lease, GAMNUM_DEVICE_FAULT, "cuSOLVER refused its argument %d",
                          -reported);
        } else if (pivot > 0 && !is_bad_input(chunk->outcomes[item])) {
            chunk->outcomes[item] =
                (gamnum_outcome){op->breakdown, op->breakdown == GAMNUM_NOT_CONVERGED ? 0 : pivot};
        }
    }
}

static void collect_outcomes(gn_lease *lease, gn_chunk *chunk) {
    if (lease->device->any_failed[chunk->slot]) {
        gamnum_view sink = gn_sink_view(chunk);
        chunk->outcomes =
            chunk->outcomes ? chunk->outcomes : gn_host_scratch(lease, gn_bytes(sink));
        if (chunk->outcomes) {
            gn_transfer_view(lease, sink, gn_packed_like(sink, chunk->outcomes));
        }
    }
    if (chunk->task.vendor_info) {
        add_vendor_verdicts(lease, chunk);
    }
}

static int64_t count_failures(const gn_chunk *chunk) {
    int64_t failures = 0;
    for (int64_t item = 0; chunk->outcomes && item < chunk->source.count; item++) {
        failures += chunk->outcomes[item].status != GAMNUM_OK;
    }
    return failures;
}

/* An iteration that stalls or overflows here may well succeed in LAPACK. */
static void settle_outcomes(gn_lease *lease, gn_chunk *chunk) {
    bool retry = chunk->source.op->breakdown == GAMNUM_NOT_CONVERGED &&
                 chunk->kernel->vendor_only && lease->settings.may_fall_back;
    for (int64_t item = 0; chunk->outcomes && item < chunk->source.count; item++) {
        gamnum_outcome *outcome = &chunk->outcomes[item];
        if (retry && outcome->status != GAMNUM_OK && !is_bad_input(*outcome)) {
            gn_lease_fail(lease, GAMNUM_NOT_CONVERGED, "%s did not converge", chunk->kernel->name);
        }
        outcome->pivot = (int32_t)gn_max(outcome->pivot, 0);
    }
}

static void commit_on_device(gn_lease *lease, gn_chunk *chunk) {
    const gn_job *job = &chunk->source;
    const gn_task *task = &chunk->task;
    bool failures = count_failures(chunk) > 0;
    bool queued = failures;
    chunk->overwrote_input = gn_job_overwrites_device_input(job);
    if (failures) {
        gn_write(lease, task->sink.outcomes, chunk->outcomes, gn_bytes(gn_sink_view(chunk)));
    }
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        gamnum_view target = job->operand[role];
        if ((job->op->operand[role].flags & GN_OUT) && gn_on_device(target) &&
            (failures || target.data != task->job.operand[role].data)) {
            gn_device_commit(lease, task->job.operand[role], target, gn_job_in_place(job, role),
                             task->sink);
            queued = true;
        }
    }
    if (gn_on_device(job->outcomes) && job->outcomes.data != task->sink.outcomes) {
        gn_device_copy(lease, gn_sink_view(chunk), job->outcomes, GN_ALL);
        queued = true;
    }
    if (queued) {
        gn_synchronize(lease);
    }
}

typedef struct move_list {
    gn_move move[GN_MAX_OPERANDS];
    int count;
} move_list;

typedef struct deliveries {
    move_list downloads, clears, commits;
} deliveries;

/* An in-place output lands in scratch first, so that a fault in the middle of its download, or a
 * failed item, leaves the input whole. */
static void plan_deliveries(gn_lease *lease, const gn_chunk *chunk, deliveries *plan) {
    const gn_job *job = &chunk->source;
    plan->downloads.count = plan->clears.count = plan->commits.count = 0;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        unsigned flags = job->op->operand[role].flags;
        gamnum_view target =
            (chunk->totals && (flags & GN_WHOLE) ? chunk->totals : job)->operand[role];
        if (!(flags & GN_OUT) || !gn_present(target) || gn_on_device(target)) {
            continue;
        }
        gn_move move = {target, chunk->task.job.operand[role], gn_part_to_move(chunk, role),
                        lease->has_kernels || (flags & GN_TRIANGLE) ? NULL : chunk->outcomes};
        if (gn_job_in_place(job, role)) {
            move.host = host_scratch_like(lease, target);
            plan->commits.move[plan->commits.count++] =
                (gn_move){target, move.host, move.part, NULL};
        } else if (move.part == GN_LOWER) {
            plan->clears.move[plan->clears.count++] = move;
        }
        plan->downloads.move[plan->downloads.count++] = move;
    }
}

static void close_items(gn_lease *lease, const gn_chunk *chunk) {
    const gn_job *job = &chunk->source;
    if (!chunk->outcomes && (!gn_present(job->outcomes) || gn_on_device(job->outcomes))) {
        return;
    }
    gn_result result = {0};
    for (int64_t item = 0; item < job->count; item++) {
        gn_job_close_item(job, item, chunk->outcomes ? chunk->outcomes[item] : (gamnum_outcome){0},
                          &result);
    }
    gn_result_merge(lease->result, &result, chunk->first);
}

void gn_chunk_finish(gn_lease *lease, gn_chunk *chunk) {
    lease->arena = chunk->slot;
    lease->pipelined = chunk->followed;
    gn_chunk_resume(lease, chunk);
    deliveries plan;
    plan_deliveries(lease, chunk, &plan);
    /* The host has nothing else to do while the kernel runs. */
    gn_clear_above(lease, plan.clears.move, plan.clears.count);
    if (chunk->followed) {
        GN_CUDA(lease, cuEventSynchronize, lease->device->chunk_done[chunk->slot]);
    }
    /* A direct kernel's outputs need no verdict, so their download can queue up behind it. */
    bool direct = chunk->kernel->style == GN_DIRECT;
    if (direct) {
        gn_download(lease, plan.downloads.move, plan.downloads.count);
    }
    if (chunk->followed ? gn_lease_ok(lease) : gn_synchronize(lease)) {
        collect_outcomes(lease, chunk);
    }
    if (!direct && gn_lease_ok(lease) && count_failures(chunk) < chunk->source.count) {
        gn_download(lease, plan.downloads.move, plan.downloads.count);
    }
    if (gn_lease_ok(lease)) {
        settle_outcomes(lease, chunk);
    }
    if (gn_lease_ok(lease) && chunk->kernel->style == GN_PLAIN &&
        gn_job_uses_device_memory(&chunk->source)) {
        commit_on_device(lease, chunk);
    }
    if (!gn_lease_ok(lease)) {
        return;
    }
    for (int index = 0; index < plan.commits.count; index++) {
        plan.commits.move[index].outcomes = chunk->outcomes;
    }
    gn_commit_on_host(lease, plan.commits.move, plan.commits.count);
    close_items(lease, chunk);
    chunk->overwrote_input = false;
}
