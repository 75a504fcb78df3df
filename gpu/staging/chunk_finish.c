#include "gpu/staging/chunk.h"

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

static void add_vendor_info(gn_lease *lease, gn_chunk *chunk) {
    const gn_task *task = &chunk->task;
    const gn_op *op = task->job.op;
    /* An int travels as a float, which is as wide. */
    gamnum_view info =
        gamnum_on_device(gamnum_batch(GAMNUM_F32, task->vendor_info, 1, 1, task->job.count));
    gn_transfer transfers[2] = {{host_scratch_like(lease, info), info, GN_ALL, NULL}};
    if (gn_present(task->diagonals)) {
        transfers[1] =
            (gn_transfer){host_scratch_like(lease, task->diagonals), task->diagonals, GN_ALL, NULL};
    }
    gn_download(lease, transfers, gn_present(task->diagonals) ? 2 : 1);
    for (int64_t item = 0; item < task->job.count && gn_lease_ok(lease); item++) {
        int32_t reported = ((const int32_t *)transfers[0].host.data)[item];
        int32_t pivot = first_bad_pivot(transfers[1].host, item, reported);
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
    if (lease->device->any_failed[chunk->arena]) {
        gamnum_view sink = gn_sink_view(chunk);
        chunk->outcomes =
            chunk->outcomes ? chunk->outcomes : gn_host_scratch(lease, gn_bytes(sink));
        if (chunk->outcomes) {
            gn_transfer_view(lease, sink, gn_packed_like(sink, chunk->outcomes));
        }
    }
    if (chunk->task.vendor_info) {
        add_vendor_info(lease, chunk);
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

typedef struct transfer_list {
    gn_transfer transfer[GN_MAX_OPERANDS];
    int count;
} transfer_list;

typedef struct output_transfers {
    transfer_list downloads, clears, commits;
} output_transfers;

/* An in-place output lands in scratch first, so that a fault in the middle of its download, or a
 * failed item, leaves the input whole. */
static void plan_output_transfers(gn_lease *lease, const gn_chunk *chunk, output_transfers *plan) {
    const gn_job *job = &chunk->source;
    plan->downloads.count = plan->clears.count = plan->commits.count = 0;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        unsigned flags = job->op->operand[role].flags;
        gamnum_view target =
            (chunk->totals && (flags & GN_WHOLE) ? chunk->totals : job)->operand[role];
        if (!(flags & GN_OUT) || !gn_present(target) || gn_on_device(target)) {
            continue;
        }
        gn_transfer transfer = {
            target, chunk->task.job.operand[role], gn_part_to_transfer(chunk, role),
            lease->has_kernels || (flags & GN_TRIANGLE) ? NULL : chunk->outcomes};
        if (gn_job_in_place(job, role)) {
            transfer.host = host_scratch_like(lease, target);
            plan->commits.transfer[plan->commits.count++] =
                (gn_transfer){target, transfer.host, transfer.part, NULL};
        } else if (transfer.part == GN_LOWER) {
            plan->clears.transfer[plan->clears.count++] = transfer;
        }
        plan->downloads.transfer[plan->downloads.count++] = transfer;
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
    lease->arena = chunk->arena;
    lease->pipelined = chunk->has_successor;
    gn_chunk_resume(lease, chunk);
    output_transfers plan;
    plan_output_transfers(lease, chunk, &plan);
    /* The host has nothing else to do while the kernel runs. */
    gn_clear_above(lease, plan.clears.transfer, plan.clears.count);
    if (chunk->has_successor) {
        GN_CUDA(lease, cuEventSynchronize, lease->device->chunk_done[chunk->arena]);
    }
    /* A self-checking kernel's outputs are final, so their download can be queued at once. */
    bool self_checking = chunk->kernel->style == GN_SELF_CHECKING;
    if (self_checking) {
        gn_download(lease, plan.downloads.transfer, plan.downloads.count);
    }
    if (chunk->has_successor ? gn_lease_ok(lease) : gn_synchronize(lease)) {
        collect_outcomes(lease, chunk);
    }
    if (!self_checking && gn_lease_ok(lease) && count_failures(chunk) < chunk->source.count) {
        gn_download(lease, plan.downloads.transfer, plan.downloads.count);
    }
    if (gn_lease_ok(lease)) {
        settle_outcomes(lease, chunk);
    }
    if (gn_lease_ok(lease) && chunk->kernel->style == GN_LAPACK_LIKE &&
        gn_job_uses_device_memory(&chunk->source)) {
        commit_on_device(lease, chunk);
    }
    if (!gn_lease_ok(lease)) {
        return;
    }
    for (int index = 0; index < plan.commits.count; index++) {
        plan.commits.transfer[index].outcomes =
            gn_job_is_ragged(&chunk->source) ? NULL : chunk->outcomes;
    }
    gn_commit_on_host(lease, plan.commits.transfer, plan.commits.count);
    close_items(lease, chunk);
    chunk->overwrote_input = false;
}
