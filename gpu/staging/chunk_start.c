#include "gpu/staging/chunk.h"

#include "gpu/staging/inputs.h"
#include "gpu/staging/views.h"

#include <string.h>

/* Below this, picking out a triangle takes the host longer than sending the square. */
enum { SMALLEST_TRIANGLE = 33, COLUMN_ALIGNMENT = 16 };

gn_part gn_part_to_transfer(const gn_chunk *chunk, int role) {
    bool small = chunk->kernel->style == GN_SELF_CHECKING && chunk->source.n < SMALLEST_TRIANGLE;
    return small || gn_job_is_ragged(&chunk->source)
               ? GN_ALL
               : gn_rule_part(&chunk->source.op->operand[role]);
}

gamnum_view gn_stage_like(gn_lease *lease, const gn_op *op, int role, gamnum_view host) {
    bool padded = op->axis == GN_BY_ROWS && !(op->operand[role].flags & GN_WHOLE);
    int64_t leading = padded ? gn_round_up(host.rows, COLUMN_ALIGNMENT) : host.rows;
    gamnum_view view = gn_scratch_batch(lease, host.type, leading, host.cols, host.count);
    view.rows = host.rows;
    return gn_normalized(view);
}

gamnum_view gn_sink_view(const gn_chunk *chunk) {
    gamnum_view view =
        gamnum_on_device(gamnum_outcomes(chunk->task.sink.outcomes, chunk->source.count));
    view.item_stride = chunk->task.sink.stride;
    return view;
}

static void place_sink(gn_lease *lease, gn_chunk *chunk) {
    gamnum_view outcomes = chunk->source.outcomes;
    bool lapack_like = chunk->kernel->style == GN_LAPACK_LIKE;
    if (!gn_on_device(outcomes) || (lapack_like && outcomes.item_stride != 1)) {
        outcomes = gn_scratch_batch(lease, GAMNUM_OUTCOME, 1, 1, chunk->source.count);
    }
    chunk->task.sink =
        (gn_sink){outcomes.data, outcomes.item_stride, &lease->device->any_failed[chunk->arena]};
    if (!lapack_like) {
        return;
    }
    gn_zero(lease, outcomes.data, gn_bytes(outcomes));
    chunk->outcomes = gn_host_scratch(lease, gn_bytes(outcomes));
    if (chunk->outcomes) {
        memset(chunk->outcomes, 0, (size_t)gn_bytes(outcomes));
    }
}

/* A LAPACK-like kernel can work straight in a separate column-major output on the device. */
static bool can_work_in(const gn_job *job, int output) {
    return gn_on_device(job->operand[output]) && gn_is_column_major(job->operand[output]) &&
           !gn_job_in_place(job, output);
}

static gamnum_view place_for_lapack_like(gn_lease *lease, const gn_chunk *chunk, int role) {
    const gn_job *job = &chunk->source;
    int input = gn_job_overwritten_input(job, role);
    if (input >= 0) {
        return chunk->task.job.operand[input];
    }
    for (int output = role; output < GN_MAX_OPERANDS; output++) {
        if ((job->op->operand[output].flags & GN_OUT) &&
            (output == role || gn_job_overwritten_input(job, output) == role) &&
            can_work_in(job, output)) {
            return job->operand[output];
        }
    }
    return gn_stage_like(lease, job->op, role, job->operand[role]);
}

static void place_operands(gn_lease *lease, gn_chunk *chunk) {
    const gn_job *job = &chunk->source;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        if (!gn_present(job->operand[role]) || (job->op->operand[role].flags & GN_WHOLE)) {
            continue;
        }
        if (chunk->kernel->style == GN_LAPACK_LIKE) {
            chunk->task.job.operand[role] = place_for_lapack_like(lease, chunk, role);
        } else if (gn_job_is_ragged(job) && gn_job_in_place(job, role)) {
            /* A column comes back whole, so its failed items must be the input's. */
            chunk->task.job.operand[role] =
                chunk->task.job.operand[gn_job_overwritten_input(job, role)];
        } else if (!gn_on_device(job->operand[role])) {
            chunk->task.job.operand[role] = gn_stage_like(lease, job->op, role, job->operand[role]);
        }
    }
}

static void load_inputs(gn_lease *lease, gn_chunk *chunk) {
    const gn_job *job = &chunk->source;
    const gamnum_view *work = chunk->task.job.operand;
    gn_transfer transfers[GN_MAX_OPERANDS];
    int count = 0;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        if ((job->op->operand[role].flags & GN_IN) && gn_present(job->operand[role]) &&
            !gn_on_device(job->operand[role])) {
            /* The device checks far faster than the host, where it has the kernel to do so. */
            transfers[count++] =
                (gn_transfer){job->operand[role], work[role], gn_part_to_transfer(chunk, role),
                              lease->has_kernels ? NULL : chunk->outcomes};
        }
    }
    gn_upload_inputs(lease, job, transfers, count);
    if (chunk->kernel->style != GN_LAPACK_LIKE || !lease->has_kernels) {
        return;
    }
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        if ((rule->flags & (GN_IN | GN_WHOLE)) == GN_IN && gn_present(work[role])) {
            gamnum_view from = gn_on_device(job->operand[role]) ? job->operand[role] : work[role];
            gn_device_copy_checked(lease, from, work[role], gn_rule_part(rule), chunk->task.sink);
        }
    }
}

/* A factor is exempt: whatever overflows in it also spoils its diagonal, which is a breakdown. */
static void check_outputs(gn_lease *lease, const gn_task *task) {
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        unsigned flags = task->job.op->operand[role].flags;
        if ((flags & (GN_OUT | GN_TRIANGLE)) == GN_OUT && gn_present(task->job.operand[role])) {
            gn_device_check(lease, task->job.operand[role], task->sink);
        }
    }
}

static void mark_end(gn_lease *lease, const gn_chunk *chunk) {
    if (chunk->has_successor) {
        GN_CUDA(lease, cuEventRecord, lease->device->chunk_done[chunk->arena],
                lease->stream->handle);
    }
}

void gn_chunk_resume(gn_lease *lease, gn_chunk *chunk) {
    if (chunk && chunk->suspended && gn_lease_ok(lease)) {
        chunk->kernel->resume(lease, &chunk->task);
        mark_end(lease, chunk);
        chunk->suspended = !gn_lease_ok(lease);
    }
}

void gn_chunk_start(gn_lease *lease, gn_chunk *chunk, gn_chunk *running) {
    gn_device *device = lease->device;
    lease->arena = chunk->arena;
    device->any_failed[chunk->arena] = 0;
    chunk->task = (gn_task){.job = chunk->source,
                            .on_terms = gn_job_is_compact(&chunk->source) &&
                                        gn_on_device(chunk->source.operand[0])};
    if (chunk->source.op->axis == GN_BY_ITEMS) {
        place_sink(lease, chunk);
    }
    place_operands(lease, chunk);
    load_inputs(lease, chunk);
    gn_chunk_resume(lease, running);
    if (!gn_lease_ok(lease)) {
        return;
    }
    chunk->kernel->run(lease, &chunk->task);
    chunk->added_to_sums = chunk->source.op->axis == GN_BY_ROWS && gn_lease_ok(lease);
    if (chunk->kernel->style == GN_SELF_CHECKING) {
        /* A kernel that declines, or runs out of memory, does so before it writes. */
        chunk->overwrote_input = gn_job_overwrites_device_input(&chunk->source) &&
                                 (gn_lease_ok(lease) || lease->status == GAMNUM_DEVICE_FAULT);
    } else if (lease->has_kernels) {
        check_outputs(lease, &chunk->task);
    }
    chunk->suspended = chunk->kernel->resume != NULL;
    if (!chunk->suspended) {
        mark_end(lease, chunk);
    }
}
