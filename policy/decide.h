/* The choice between the CPU and the GPU, short of asking whether a GPU is usable. */
#ifndef GN_POLICY_DECIDE_H
#define GN_POLICY_DECIDE_H

#include "policy/cost.h"

typedef enum gn_device_choice { GN_DEVICE_AUTO, GN_DEVICE_CPU, GN_DEVICE_GPU } gn_device_choice;

typedef struct gn_threshold {
    double value;
    bool set_by_user; /* obeyed as it stands, with no look at costs */
} gn_threshold;

typedef struct gn_policy {
    gn_device_choice device;
    gn_threshold gate[GN_GATE_COUNT];
    const gn_calibration *calibration; /* NULL unless one is in force */
} gn_policy;

/* The user's value, or else the calibrated one, or else the default. */
double gn_gate_value(const gn_policy *policy, gn_gate gate);

double gn_startup_seconds(const gn_policy *policy);

typedef enum gn_rule {
    GN_RULE_FORCED,
    GN_RULE_RESIDENT,
    GN_RULE_GATE,
    GN_RULE_COST,
    GN_RULE_STARTUP
} gn_rule;

typedef struct gn_decision {
    bool gpu;
    gn_rule rule;
    gn_gate gate;
    double gated;         /* the size or flops held against the gate */
    gn_estimate estimate; /* for the cost and start-up rules */
} gn_decision;

gn_decision gn_decide(const gn_policy *policy, const gn_work *work, const gn_machine *machine);

/* The option that sets a gate. */
const char *gn_gate_name(gn_gate gate);

#endif
