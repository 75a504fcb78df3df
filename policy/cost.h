/* How long a job would take on each side. */
#ifndef GN_POLICY_COST_H
#define GN_POLICY_COST_H

#include "policy/work.h"

typedef struct gn_machine {
    int threads;
    double gpu_flops;       /* nominal, for the job's type; 0 until CUDA is loaded */
    double startup_seconds; /* still to pay before a GPU can run; 0 once paid */
    double forgone_seconds; /* what the GPU would have saved this process so far */
} gn_machine;

typedef struct gn_estimate {
    double cpu_seconds, gpu_seconds;
} gn_estimate;

gn_estimate gn_estimate_cost(const gn_work *work, const gn_machine *machine);

#endif
