#include "policy/decide.h"

const char *gn_gate_name(gn_gate gate) {
    static const char *const names[] = {"chol_min_p", "syevd_min_p", "batched_min_flops"};
    return names[gate];
}

double gn_gate_value(const gn_policy *policy, gn_gate gate) {
    return policy->calibration && !policy->gate[gate].set_by_user ? policy->calibration->gate[gate]
                                                                  : policy->gate[gate].value;
}

double gn_startup_seconds(const gn_policy *policy) {
    return policy->calibration ? policy->calibration->startup_seconds : GN_USUAL_STARTUP_SECONDS;
}

static gn_decision by_rule(gn_decision decision, gn_rule rule, bool gpu) {
    decision.rule = rule;
    decision.gpu = gpu;
    return decision;
}

gn_decision gn_decide(const gn_policy *policy, const gn_work *work, const gn_machine *machine) {
    gn_decision decision = {.gate = work->count == 1 ? work->op->gate : GN_GATE_FLOPS};
    decision.gated = decision.gate == GN_GATE_FLOPS ? work->flops : (double)work->n;
    if (policy->device != GN_DEVICE_AUTO) {
        return by_rule(decision, GN_RULE_FORCED, policy->device == GN_DEVICE_GPU);
    }
    if (work->on_device) {
        return by_rule(decision, GN_RULE_RESIDENT, true);
    }
    double threshold = gn_gate_value(policy, decision.gate);
    if (decision.gated < threshold || policy->gate[decision.gate].set_by_user) {
        return by_rule(decision, GN_RULE_GATE, decision.gated >= threshold);
    }
    decision.estimate = gn_estimate_cost(work, machine, policy->calibration);
    double gain = decision.estimate.cpu_seconds - decision.estimate.gpu_seconds;
    if (gain > 0 && !machine->cuda_started &&
        machine->forgone_seconds + gain * work->expected_uses <= gn_startup_seconds(policy)) {
        return by_rule(decision, GN_RULE_STARTUP, false);
    }
    return by_rule(decision, GN_RULE_COST, gain > 0);
}
