#include "src/route/router.h"

#include "base/parallel.h"
#include "src/context/log.h"
#include "src/route/device_split.h"
#include "src/route/devices.h"
#include "src/route/host_run.h"
#include "src/route/plan.h"
#include "src/route/validate.h"

#include <inttypes.h>

/* What happened to a job, over all the places that it ran. */
typedef struct job_progress {
    const gn_job *job;
    int data_device;
    gn_result result;
    unsigned devices_used;
    bool cpu_used;
    gamnum_status gpu_status; /* the first reason that a GPU gave up */
    char gpu_message[GN_MESSAGE_SIZE];
} job_progress;

static gamnum_status run_on_cpu(job_progress *progress, int64_t first, int64_t length) {
    gn_job slice = gn_job_slice(progress->job, first, length);
    gn_result result = {0};
    gamnum_status status = gn_run_on_host(&slice, progress->data_device, &result);
    gn_result_merge(&progress->result, &result, first);
    progress->cpu_used = true;
    return status;
}

/* What a device leaves undone goes to the other devices, and last to the CPU. Each level of the
 * recursion has fewer devices. */
// NOLINTNEXTLINE(misc-no-recursion)
static gamnum_status run_on_gpus(job_progress *progress, int64_t first, int64_t length,
                                 unsigned devices) {
    gn_job slice = gn_job_slice(progress->job, first, length);
    gn_device_run runs[GN_MAX_DEVICES];
    int count = gn_run_on_devices(&slice, devices, runs);
    for (const gn_device_run *run = runs; run < runs + count; run++) {
        gn_result_merge(&progress->result, &run->result, first + run->first);
        progress->devices_used |= 1U << run->device;
        devices &= run->status == GAMNUM_OK ? GN_ALL_DEVICES : ~(1U << run->device);
    }
    gamnum_status status = GAMNUM_OK;
    for (const gn_device_run *run = runs; run < runs + count && status == GAMNUM_OK; run++) {
        if (run->status == GAMNUM_OK) {
            continue;
        }
        if (progress->gpu_status == GAMNUM_OK) {
            progress->gpu_status = run->status;
            gn_format(progress->gpu_message, sizeof progress->gpu_message, "%s",
                      run->result.message);
        }
        int64_t resume = first + run->first + run->result.finished;
        int64_t left = run->length - run->result.finished;
        bool other_device_may_do =
            run->status == GAMNUM_DEVICE_FAULT || run->status == GAMNUM_OUT_OF_MEMORY;
        if (left > 0 && devices && other_device_may_do) {
            status = run_on_gpus(progress, resume, left, devices);
        } else if (!slice.settings.may_fall_back || run->status == GAMNUM_DATA_LOST) {
            status = run->status;
        } else if (left > 0) {
            status = run_on_cpu(progress, resume, left);
        }
    }
    return status;
}

static gamnum_status run_plan(job_progress *progress, const gn_plan *plan) {
    const gn_job *job = progress->job;
    if (!plan->devices && !job->settings.may_fall_back) {
        return gn_result_fail(&progress->result, GAMNUM_NO_GPU, "no usable GPU: %s", plan->why_not);
    }
    return plan->devices && !gn_job_is_empty(job)
               ? run_on_gpus(progress, 0, gn_job_length(job), plan->devices)
               : run_on_cpu(progress, 0, gn_job_length(job));
}

static gamnum_status report_failed_item(gamnum_context *context, const gn_job *job,
                                        const gn_result *result) {
    gamnum_status status = result->failure.status;
    char subject[64] = "the matrix";
    if (job->count > 1) {
        gn_format(subject, sizeof subject, "item %" PRId64 " of %" PRId64, result->failed_item + 1,
                  job->count);
    }
    const char *op = job->op->name;
    switch (status) {
    case GAMNUM_NOT_POSITIVE_DEFINITE:
        return gn_fail(context, status, "%s: %s is not positive definite at pivot %" PRId32, op,
                       subject, result->failure.pivot);
    case GAMNUM_RANK_DEFICIENT:
        return gn_fail(context, status, "%s: %s is rank deficient at column %" PRId32, op, subject,
                       result->failure.pivot);
    case GAMNUM_NOT_FINITE:
        return gn_fail(
            context, status,
            "%s: %s is not finite: an input holds NaN or infinity, or the result overflows", op,
            job->count > 1 ? subject : "the problem");
    default: return gn_fail(context, status, "%s: %s did not converge", op, subject);
    }
}

static void log_job(const gamnum_context *context, const job_progress *progress,
                    const gn_plan *plan, gamnum_status status, double seconds) {
    gn_event event;
    gn_describe_plan(context, progress->job, plan, &event);
    gamnum_event *fields = &event.fields;
    const gn_result *result = &progress->result;
    fields->backend = progress->cpu_used ? GAMNUM_CPU : GAMNUM_GPU;
    fields->fell_back = progress->cpu_used && progress->devices_used;
    fields->kernel = result->kernel ? result->kernel : "none";
    fields->precision = result->precision ? result->precision : fields->precision;
    fields->note = result->note ? result->note : fields->note;
    fields->bytes_to_device = result->bytes_to_device;
    fields->bytes_from_device = result->bytes_from_device;
    fields->seconds = seconds;
    fields->status = status;
    gn_list_devices(progress->devices_used, event.devices, sizeof event.devices);
    if (progress->gpu_status != GAMNUM_OK) {
        gn_describe_refusal(&event, progress->gpu_status, progress->gpu_message);
    }
    gn_log_event(context, fields);
}

gamnum_status gn_route(gamnum_context *context, gn_job *job) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    double start = gn_seconds();
    gn_clear_error(context);
    gamnum_status status = gn_validate(context, job);
    job_progress progress = {.job = job, .data_device = -1};
    for (int role = 0; role < GN_MAX_OPERANDS && status == GAMNUM_OK; role++) {
        status = gn_find_data_device(context, job->op->operand[role].name, job->operand[role],
                                     &progress.data_device);
    }
    if (status == GAMNUM_OK) {
        status = gn_find_data_device(context, "outcomes", job->outcomes, &progress.data_device);
    }
    if (status != GAMNUM_OK) {
        return status;
    }

    gn_plan plan;
    gn_make_plan(context, job, progress.data_device, &plan);
    gn_plan_taken(&plan);
    status = run_plan(&progress, &plan);
    if (status != GAMNUM_OK) {
        status = gn_device_failure(context, job->op->name, progress.data_device, status,
                                   &progress.result);
    } else if (progress.result.failure.status != GAMNUM_OK) {
        status = report_failed_item(context, job, &progress.result);
    }
    context->calls[job->op->id][progress.cpu_used ? GAMNUM_CPU : GAMNUM_GPU] += status >= 0;
    if (gn_log_is_on(context)) {
        log_job(context, &progress, &plan, status, gn_seconds() - start);
    }
    return status;
}

int64_t gamnum_call_count(const gamnum_context *context, const char *op, gamnum_backend backend) {
    const gn_op *found = gn_op_named(op);
    return context && found && (backend == GAMNUM_CPU || backend == GAMNUM_GPU)
               ? context->calls[found->id][backend]
               : -1;
}
