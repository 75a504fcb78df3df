/* A job as the policy sees it: sizes, arithmetic and bytes, with no pointers. */
#ifndef GN_POLICY_WORK_H
#define GN_POLICY_WORK_H

#include "base/job.h"

/* Counts for one row, but for the last two. */
typedef struct gn_term_work {
    double numbers;  /* of its runs, once to write them and once for each vector that they meet */
    double pairs;    /* of terms, in X'WX or the variances */
    double products; /* of two of those numbers, in the same */
    double formulas; /* 1 if the family is evaluated */
    double maps;     /* between coefficients and cells, for a term or a pair */
    double results;  /* the elements that those maps read or write */
} gn_term_work;

typedef struct gn_work {
    const gn_op *op;
    gamnum_type type;
    int64_t m, n, count;
    double flops;
    double bytes_to_device, bytes_from_device; /* what the GPU route would move */
    double reusable_bytes; /* of bytes_to_device, what would stay there for later jobs */
    double expected_uses;  /* how many jobs those are; at least 1 */
    bool on_device;

    /* Where X is held as terms, and otherwise 0: the bytes that must be expanded from them, and the
     * work on the terms themselves if the op can do that. */
    double expanded_bytes;
    gn_term_work on_terms;
} gn_work;

gn_work gn_work_of(const gn_job *job);

#endif
