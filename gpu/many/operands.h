#ifndef GN_GPU_MANY_OPERANDS_H
#define GN_GPU_MANY_OPERANDS_H

#include "base/job.h"

/* The operand that each response has of its own, or else the shared one with no item stride. */
static inline gamnum_view gn_own_or_shared(const gn_job *job, int own, int shared) {
    gamnum_view for_all = job->operand[shared];
    for_all.item_stride = 0;
    return gn_present(job->operand[own]) ? job->operand[own] : for_all;
}

#endif
