/* A job as the policy sees it: sizes, arithmetic and bytes, with no pointers. */
#ifndef GN_POLICY_WORK_H
#define GN_POLICY_WORK_H

#include "base/job.h"

typedef struct gn_work {
    const gn_op *op;
    gamnum_type type;
    int64_t m, n, count;
    double flops;
    double bytes_to_device, bytes_from_device; /* what the GPU route would move */
    double reusable_bytes; /* of bytes_to_device, what would stay there for later jobs */
    double expected_uses;  /* how many jobs those are; at least 1 */
    bool on_device;

    /* Where X is held as terms, and otherwise 0: the bytes that must be expanded from them, or else
     * the arithmetic on the terms themselves, and the pairs of them that it visits. */
    double expanded_bytes, compact_flops, term_pairs;
} gn_work;

gn_work gn_work_of(const gn_job *job);

#endif
