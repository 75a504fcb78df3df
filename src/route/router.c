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
typedef struct journey {
    const gn_job *job;
    int home;
    gn_result result;
    unsigned devices_used;
    bool cpu_used;
    gamnum_status setback; /* the first reason that a GPU gave up */
    char setback_message[GN_MESSAGE_SIZE];
} journey;

static gamnum_status run_on_cpu(journey *trip, int64_t first, int64_t length) {
    gn_job slice = gn_job_slice(trip->job, first, length);
    gn_result result = {0};
    gamnum_status status = gn_run_on_host(&slice, trip->home, &result);
    gn_result_merge(&trip->result, &result, first);
    trip->cpu_used = true;
    return status;
}

/* What a device leaves undone goes to the other devices, and last to the CPU. Each level of the
 * recursion has fewer devices. */
// NOLINTNEXTLINE(misc-no-recursion)
static gamnum_status run_on_gpus(journey *trip, int64_t first, int64_t length, unsigned devices) {
    gn_job slice = gn_job_slice(trip->job, first, length);
    gn_share shares[GN_MAX_DEVICES];
    int count = gn_run_shares(&slice, devices, shares);
    for (const gn_share *share = shares; share < shares + count; share++) {
        gn_result_merge(&trip->result, &share->result, first + share->first);
        trip->devices_used |= 1U << share->device;
        devices &= share->status == GAMNUM_OK ? GN_ALL_DEVICES : ~(1U << share->device);
    }
    gamnum_status status = GAMNUM_OK;
    for (const gn_share *share = shares; share < shares + count && status == GAMNUM_OK; share++) {
        if (share->status == GAMNUM_OK) {
            continue;
        }
        if (trip->setback == GAMNUM_OK) {
            trip->setback = share->status;
            gn_format(trip->setback_message, sizeof trip->setback_message, "%s",
                      share->result.message);
        }
        int64_t resume = first + share->first + share->result.finished;
        int64_t left = share->length - share->result.finished;
        bool elsewhere_may_do =
            share->status == GAMNUM_DEVICE_FAULT || share->status == GAMNUM_OUT_OF_MEMORY;
        if (left > 0 && devices && elsewhere_may_do) {
            status = run_on_gpus(trip, resume, left, devices);
        } else if (!slice.settings.may_fall_back || share->status == GAMNUM_DATA_LOST) {
            status = share->status;
        } else if (left > 0) {
            status = run_on_cpu(trip, resume, left);
        }
    }
    return status;
}

static gamnum_status follow(journey *trip, const gn_plan *plan) {
    const gn_job *job = trip->job;
    if (!plan->devices && !job->settings.may_fall_back) {
        return gn_result_fail(&trip->result, GAMNUM_NO_GPU, "no usable GPU: %s", plan->why_not);
    }
    return plan->devices && !gn_job_is_empty(job)
               ? run_on_gpus(trip, 0, gn_job_length(job), plan->devices)
               : run_on_cpu(trip, 0, gn_job_length(job));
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

static void log_journey(const gamnum_context *context, const journey *trip, const gn_plan *plan,
                        gamnum_status status, double seconds) {
    gn_event event;
    gn_describe_plan(context, trip->job, plan, &event);
    gamnum_event *fields = &event.fields;
    const gn_result *result = &trip->result;
    fields->backend = trip->cpu_used ? GAMNUM_CPU : GAMNUM_GPU;
    fields->fell_back = trip->cpu_used && trip->devices_used;
    fields->kernel = result->kernel ? result->kernel : "none";
    fields->precision = result->precision ? result->precision : fields->precision;
    fields->note = result->note ? result->note : fields->note;
    fields->bytes_to_device = result->bytes_to_device;
    fields->bytes_from_device = result->bytes_from_device;
    fields->seconds = seconds;
    fields->status = status;
    gn_list_devices(trip->devices_used, event.devices, sizeof event.devices);
    if (trip->setback != GAMNUM_OK) {
        bool fault = trip->setback == GAMNUM_DEVICE_FAULT || trip->setback == GAMNUM_DATA_LOST;
        fields->rule = fault ? "fault" : "declined";
        gn_append(event.reason, sizeof event.reason, "; the GPU %s: %s",
                  fault ? "failed" : "declined", trip->setback_message);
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
    journey trip = {.job = job, .home = -1};
    for (int role = 0; role < GN_MAX_OPERANDS && status == GAMNUM_OK; role++) {
        status = gn_find_home(context, job->op->operand[role].name, job->operand[role], &trip.home);
    }
    if (status == GAMNUM_OK) {
        status = gn_find_home(context, "outcomes", job->outcomes, &trip.home);
    }
    if (status != GAMNUM_OK) {
        return status;
    }

    gn_plan plan;
    gn_make_plan(context, job, trip.home, &plan);
    gn_plan_taken(&plan);
    status = follow(&trip, &plan);
    if (status != GAMNUM_OK) {
        status = gn_device_failure(context, job->op->name, trip.home, status, &trip.result);
    } else if (trip.result.failure.status != GAMNUM_OK) {
        status = report_failed_item(context, job, &trip.result);
    }
    context->calls[job->op->id][trip.cpu_used ? GAMNUM_CPU : GAMNUM_GPU] += status >= 0;
    if (gn_log_is_on(context)) {
        log_journey(context, &trip, &plan, status, gn_seconds() - start);
    }
    return status;
}

int64_t gamnum_call_count(const gamnum_context *context, const char *op, gamnum_backend backend) {
    const gn_op *found = gn_op_named(op);
    return context && found && (backend == GAMNUM_CPU || backend == GAMNUM_GPU)
               ? context->calls[found->id][backend]
               : -1;
}
