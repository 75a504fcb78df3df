#include "src/route/plan.h"

#include "gpu/backend.h"
#include "src/route/devices.h"

#include <math.h>
#include <stdatomic.h>

static atomic_int_fast64_t forgone_nanoseconds;

static double fastest(unsigned devices, gamnum_type type) {
    double flops = 0;
    for (int device = 0; device < GN_MAX_DEVICES; device++) {
        if (devices >> device & 1) {
            const gn_gpu_info *info = &gn_gpu_load()->device[device];
            flops = fmax(flops, type == GAMNUM_F32 ? info->f32_flops : info->f64_flops);
        }
    }
    return flops;
}

/* Forgets copies that are out of reach, and returns the device of those that remain, or -1. */
static int prune_caches(const gn_job *job, unsigned devices) {
    int holder = -1;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        gn_cache *cache = job->cache[role];
        if (cache && gn_present(cache->copy)) {
            if (devices >> cache->device & 1) {
                holder = cache->device;
                devices = 1U << holder;
            } else {
                gn_cache_drop(cache);
            }
        }
    }
    return holder;
}

void gn_make_plan(gamnum_context *context, const gn_job *job, int data_device, gn_plan *plan) {
    gn_calibration_review(context);
    plan->work = gn_work_of(job);
    plan->machine = (gn_machine){.threads = job->settings.threads,
                                 .cuda_started = gn_gpu_is_loaded(),
                                 .forgone_seconds = 1e-9 * (double)forgone_nanoseconds};
    plan->decision = gn_decide(&context->policy, &plan->work, &plan->machine);
    plan->devices = 0;
    plan->why_not[0] = '\0';
    if (!plan->decision.gpu) {
        return;
    }
    unsigned devices = gn_usable_devices(context, plan->why_not, sizeof plan->why_not);
    gn_calibration_review(context);
    if (data_device >= 0 && devices && !(devices >> data_device & 1)) {
        const char *retired = gn_gpu_retired(data_device);
        gn_format(plan->why_not, sizeof plan->why_not, "%s",
                  retired ? retired : "the gpus option excludes the operands' device");
    }
    devices &= data_device >= 0 ? 1U << data_device : GN_ALL_DEVICES;
    int holder = prune_caches(job, devices);
    if (devices) {
        /* Now that the card is known, it may turn out to be the slower side. */
        plan->work = gn_work_of(job);
        plan->machine.gpu_flops = fastest(devices, job->type);
        plan->machine.cuda_started = true;
        plan->decision = gn_decide(&context->policy, &plan->work, &plan->machine);
        plan->devices = !plan->decision.gpu ? 0 : holder >= 0 ? 1U << holder : devices;
    }
}

void gn_plan_taken(const gn_plan *plan) {
    if (plan->decision.rule == GN_RULE_STARTUP) {
        gn_estimate estimate = plan->decision.estimate;
        forgone_nanoseconds += (int64_t)(1e9 * (estimate.cpu_seconds - estimate.gpu_seconds));
    }
}

static void give_reason(const gamnum_context *context, const gn_plan *plan, gn_event *event) {
    const gn_decision *decision = &plan->decision;
    char *text = event->reason;
    const size_t size = sizeof event->reason;
    if (decision->rule == GN_RULE_FORCED) {
        gn_format(text, size, "device=%s", decision->gpu ? "gpu" : "cpu");
    } else if (decision->rule == GN_RULE_RESIDENT) {
        gn_format(text, size, "the operands are on the device");
    } else {
        gn_format(text, size, "%s=%.15g %s %s=%.15g",
                  decision->gate == GN_GATE_FLOPS ? "flops" : "p", floor(decision->gated),
                  decision->gated < event->fields.gate_value ? "is below" : "reaches",
                  event->fields.gate, event->fields.gate_value);
    }
    if (decision->rule == GN_RULE_COST || decision->rule == GN_RULE_STARTUP) {
        gn_append(text, size,
                  "; about %.4g ms on the CPU and %.4g ms on the GPU with its transfers",
                  1e3 * decision->estimate.cpu_seconds, 1e3 * decision->estimate.gpu_seconds);
    }
    if (decision->rule == GN_RULE_STARTUP) {
        gn_append(text, size,
                  "; that and the %.3g ms forgone so far do not repay CUDA's %.3g ms start-up",
                  1e3 * plan->machine.forgone_seconds, 1e3 * gn_startup_seconds(&context->policy));
    }
    if (decision->rule >= GN_RULE_GATE && context->calibration.why_ignored[0]) {
        gn_append(text, size, "; the calibration file is ignored: %s",
                  context->calibration.why_ignored);
    }
    if (decision->gpu && !plan->devices) {
        event->fields.rule = "no_gpu";
        gn_append(text, size, "; no usable GPU: %s", plan->why_not);
    }
}

void gn_describe_plan(const gamnum_context *context, const gn_job *job, const gn_plan *plan,
                      gn_event *event) {
    static const char *const rules[] = {"forced", "resident", "gate", "cost", "startup"};
    bool gpu = plan->devices || context->policy.device == GN_DEVICE_GPU;
    event->fields = (gamnum_event){
        .op = job->op->name,
        .type = job->type,
        .rows = job->m,
        .cols = job->n,
        .count = job->count,
        .nrhs = job->k,
        .backend = gpu ? GAMNUM_GPU : GAMNUM_CPU,
        .kernel = "",
        .devices = event->devices,
        .rule = rules[plan->decision.rule],
        .reason = event->reason,
        .gate = gn_gate_name(plan->decision.gate),
        .gate_value = gn_gate_value(&context->policy, plan->decision.gate),
        .precision = "full",
        .note = job->note ? job->note : "",
        .flops = plan->work.flops,
        .bytes_to_device = plan->devices ? llround(plan->work.bytes_to_device) : 0,
        .bytes_from_device = plan->devices ? llround(plan->work.bytes_from_device) : 0,
        .status = gpu && !plan->devices ? GAMNUM_NO_GPU : GAMNUM_OK};
    gn_list_devices(plan->devices, event->devices, sizeof event->devices);
    give_reason(context, plan, event);
}

void gn_describe_refusal(gn_event *event, gamnum_status status, const char *message) {
    bool fault = status == GAMNUM_DEVICE_FAULT || status == GAMNUM_DATA_LOST;
    event->fields.rule = fault ? "fault" : "declined";
    gn_append(event->reason, sizeof event->reason, "; the GPU %s: %s",
              fault ? "failed" : "declined", message);
}
