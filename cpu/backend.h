/* The CPU back end: the first kernel that can run a job does. */
#ifndef GN_CPU_BACKEND_H
#define GN_CPU_BACKEND_H

#include "base/job.h"

/* `run` gets host operands in any layout and keeps the whole contract of gamnum.h. It returns
 * GAMNUM_OK or a negative status; items that fail go into the result. It sets GN_WHOLE outputs
 * rather than adding to them, since the CPU is given all rows at once. */
typedef struct gn_cpu_kernel {
    const char *name;
    unsigned ops;                       /* GN_OP_BITs */
    bool (*can_run)(const gn_job *job); /* NULL: always */
    gamnum_status (*run)(const gn_job *job, gn_result *result);
} gn_cpu_kernel;

gamnum_status gn_cpu_run(const gn_job *job, gn_result *result);

#endif
