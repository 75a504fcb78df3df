#include "src/route/host_run.h"

#include "base/elements.h"
#include "cpu/backend.h"
#include "gpu/backend.h"

#include <stdlib.h>

bool gn_job_is_empty(const gn_job *job) {
    /* A solve with no right-hand side still says whether the matrix is positive definite. */
    bool has_output = job->op->id == GN_OP_CHOL_SOLVE;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        has_output |= (job->op->operand[role].flags & GN_OUT) && gn_present(job->operand[role]);
    }
    return !has_output || job->m == 0 || job->n == 0 || job->count == 0;
}

static gamnum_status run(const gn_job *job, gn_result *result) {
    if (!gn_job_is_empty(job)) {
        return gn_cpu_run(job, result);
    }
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        if ((job->op->operand[role].flags & GN_OUT) && gn_present(job->operand[role])) {
            gn_fill(job->operand[role], 0);
        }
    }
    for (int64_t item = 0; gn_present(job->outcomes) && item < job->count; item++) {
        gn_job_close_item(job, item, (gamnum_outcome){GAMNUM_OK, 0}, result);
    }
    return GAMNUM_OK;
}

static gamnum_status copy_across(const gn_job *job, int data_device, gamnum_view from,
                                 gamnum_view to, gn_result *result) {
    gn_gpu_acquire(1U << data_device, true);
    gamnum_status status = gn_gpu_copy(data_device, &job->settings, from, to, result);
    gn_gpu_release(data_device);
    return status;
}

/* The outcomes come after the operands, as one more output. */
enum { OUTCOMES = GN_MAX_OPERANDS };

static gamnum_view *view_at(gn_job *job, int role) {
    return role == OUTCOMES ? &job->outcomes : &job->operand[role];
}

static bool is_output(const gn_job *job, int role) {
    return role == OUTCOMES || (job->op->operand[role].flags & GN_OUT);
}

static gamnum_status run_mirrored(gn_job job, int data_device, gn_result *result) {
    gn_job mirror = job;
    void *memory[OUTCOMES + 1] = {NULL};
    gamnum_status status = GAMNUM_OK;
    for (int role = 0; role <= OUTCOMES && status == GAMNUM_OK; role++) {
        gamnum_view view = *view_at(&job, role);
        if (!gn_on_device(view)) {
            continue;
        }
        if (role != OUTCOMES && gn_job_in_place(&job, role)) {
            mirror.operand[role] = mirror.operand[gn_job_overwritten_input(&job, role)];
            continue;
        }
        memory[role] = gn_allocate(gn_bytes(view), 1);
        *view_at(&mirror, role) = gn_packed_like(view, memory[role]);
        if (!memory[role]) {
            status = gn_result_fail(result, GAMNUM_OUT_OF_MEMORY,
                                    "no memory to bring the device's operands to the host");
        } else if (!is_output(&job, role)) {
            status = copy_across(&job, data_device, view, mirror.operand[role], result);
        }
    }
    if (status == GAMNUM_OK) {
        status = run(&mirror, result);
    }
    for (int role = 0; role <= OUTCOMES && status == GAMNUM_OK; role++) {
        if (gn_on_device(*view_at(&job, role)) && is_output(&job, role)) {
            status = copy_across(&job, data_device, *view_at(&mirror, role), *view_at(&job, role),
                                 result);
        }
    }
    for (int role = 0; role <= OUTCOMES; role++) {
        free(memory[role]);
    }
    return status;
}

gamnum_status gn_run_on_host(const gn_job *job, int data_device, gn_result *result) {
    return data_device < 0 ? run(job, result) : run_mirrored(*job, data_device, result);
}
