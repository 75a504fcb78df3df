/* Explains the route that an op would take for a shape, without running it. */
#include "src/route/explain.h"

#include "gpu/backend.h"
#include "src/route/ops.h"
#include "src/route/plan.h"
#include "src/route/validate.h"

/* Far enough apart that no two operands overlap. */
static void *dummy_address(int role) {
    return (void *)((uintptr_t)(role + 1) << 59); // NOLINT(performance-no-int-to-ptr)
}

gamnum_status gn_job_of_shape(gamnum_context *context, const char *op, gamnum_view matrix,
                              int64_t nrhs, gn_job *job) {
    *job = (gn_job){.op = gn_op_named(op), .m = matrix.rows, .n = matrix.cols, .k = nrhs};
    if (!job->op) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "there is no op \"%.80s\"", op ? op : "");
    }
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        job->operand[role] = gamnum_batch(
            matrix.type, dummy_address(role),
            role == 0 ? matrix.rows : gn_extent_length(job, rule->rows),
            gn_extent_length(job, rule->cols), rule->flags & GN_WHOLE ? 1 : matrix.count);
        job->operand[role].memory = matrix.memory;
    }
    return gn_validate(context, job);
}

/* A run learns that a device lacks our kernels by trying, so this asks each device. */
static void allow_for_refusals(const gn_job *job, unsigned devices, gn_event *event) {
    gn_result result = {0};
    gamnum_status refusal = GAMNUM_OK;
    unsigned takers = 0;
    for (; devices; devices &= devices - 1) {
        int device = gn_gpu_acquire(devices & -devices, true);
        gamnum_status status = gn_gpu_would_take(device, job, &result);
        gn_gpu_release(device);
        takers |= status == GAMNUM_OK ? 1U << device : 0;
        refusal = status == GAMNUM_OK ? refusal : status;
    }
    gn_list_devices(takers, event->devices, sizeof event->devices);
    if (!takers && refusal != GAMNUM_OK) {
        gamnum_event *fields = &event->fields;
        gn_describe_refusal(event, refusal, result.message);
        fields->backend = job->settings.may_fall_back ? GAMNUM_CPU : GAMNUM_GPU;
        fields->status = job->settings.may_fall_back ? GAMNUM_OK : refusal;
        fields->bytes_to_device = fields->bytes_from_device = 0;
    }
}

gamnum_status gamnum_explain_route(gamnum_context *context, const char *op, gamnum_view matrix,
                                   int64_t nrhs, const gamnum_event **route) {
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    if (!route) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "explain_route: route is NULL");
    }
    gn_job job;
    gamnum_status status = gn_job_of_shape(context, op, matrix, nrhs, &job);
    if (status != GAMNUM_OK) {
        return status;
    }
    gn_plan plan;
    gn_make_plan(context, &job, -1, &plan);
    gn_describe_plan(context, &job, &plan, &context->explained);
    allow_for_refusals(&job, plan.devices, &context->explained);
    *route = &context->explained.fields;
    return GAMNUM_OK;
}
