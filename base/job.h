/* What the router hands to a back end, and what comes back. */
#ifndef GN_BASE_JOB_H
#define GN_BASE_JOB_H

#include "base/roles.h"
#include "base/text.h"
#include "base/view.h"

typedef struct gn_job gn_job;

/* An operand's length along one axis, in terms of the job's sizes. GN_ANY follows from the op's
 * parameters, and is not checked. */
typedef enum gn_extent { GN_ONE, GN_M, GN_N, GN_K, GN_MIN_MN, GN_ANY } gn_extent;

enum {
    GN_IN = 1,
    GN_OUT = 2,
    GN_OPTIONAL = 4,
    GN_TRIANGLE = 8, /* an input's lower triangle alone is read; an output is zero above it */
    GN_WHOLE = 16    /* not cut along the op's axis: one input for all, or a sum over all */
};

typedef struct gn_operand_rule {
    const char *name; /* NULL where the op leaves this role unused */
    gn_extent rows, cols;
    unsigned flags;
    const struct gn_operand_rule *may_overwrite; /* the input that this output may overwrite */
} gn_operand_rule;

/* How a job may be cut into chunks. Items succeed or fail one by one. Rows have no outcomes, and
 * each chunk of them adds to the GN_WHOLE outputs. */
typedef enum gn_axis { GN_BY_ITEMS, GN_BY_ROWS } gn_axis;

/* A gate is the least size at which the GPU is considered. This says which gate applies to a
 * single matrix; a batch is always gated by its flops. */
typedef enum gn_gate { GN_GATE_CHOL, GN_GATE_SYEVD, GN_GATE_FLOPS, GN_GATE_COUNT } gn_gate;

typedef struct gn_op {
    gn_op_id id;
    const char *name;
    gn_axis axis;
    gn_gate gate;
    gamnum_status breakdown; /* what a positive LAPACK info means */
    double (*flops)(const gn_job *job);
    const char *(*defect)(const gn_job *job); /* optional: further checks; a message or NULL */
    gn_operand_rule operand[GN_MAX_OPERANDS];
} gn_op;

typedef enum gn_precision { GN_PRECISION_FULL, GN_PRECISION_TF32, GN_PRECISION_FP16 } gn_precision;

/* The options that kernels need. */
typedef struct gn_settings {
    int threads;
    gn_precision precision;
    int64_t gpu_memory_limit; /* bytes a device; 0 for no limit */
    void *stream;
    bool may_fall_back;
    bool poison_scratch; /* tests set it: device scratch starts as NaN */
} gn_settings;

/* A host input that many jobs read unchanged. The GPU back end keeps a copy where there is room.
 * It starts zeroed but for expected_uses, and ends with gn_cache_drop. */
typedef struct gn_cache {
    double expected_uses; /* jobs that will share the cost of one upload */
    gamnum_view copy;
    int device;
    bool too_large;
} gn_cache;

/* In a ragged batch the items' orders differ, and each operand is one column of packed items. An
 * array here has count + 1 offsets, of which the first stands for the operand's start. */
typedef struct gn_ragged {
    const int64_t *square_starts; /* NULL unless the job is ragged */
    const int64_t *side_starts;   /* of the operands with k columns; NULL if k is zero */
    double cubes;                 /* the sum of n^3, before any slicing */
} gn_ragged;

struct gn_job {
    const gn_op *op;
    gamnum_view operand[GN_MAX_OPERANDS];
    gamnum_view outcomes;
    gn_cache *cache[GN_MAX_OPERANDS];
    const void *parameters; /* the op's own; see roles.h */
    const char *note;       /* for the log event, or NULL */

    /* Where X is a design of terms: those, and the row at which this job begins. The first operand
     * is then gn_terms_view. */
    const struct gn_terms *terms;
    int64_t first_row;

    /* A ragged job comes with its count, and with upper bounds as m, n and k. */
    gn_ragged ragged;

    /* The router fills these. Operands are then valid and normalized, and absent if empty. */
    gamnum_type type;
    int64_t m, n, k, count; /* m and n are the first operand's rows and columns; none is empty */
    gn_settings settings;
};

enum { GN_MESSAGE_SIZE = 512 };

typedef struct gn_result {
    int64_t failed_item; /* the first, if `failure` has a status */
    gamnum_outcome failure;
    int64_t finished; /* leading items that a GPU completed before it gave up */
    int64_t bytes_to_device, bytes_from_device;
    const char *kernel;
    const char *precision; /* set by a kernel that used less than full precision */
    const char *note;
    char message[GN_MESSAGE_SIZE]; /* the cause of a negative status */
} gn_result;

static inline gn_part gn_rule_part(const gn_operand_rule *rule) {
    return rule->flags & GN_TRIANGLE ? GN_LOWER : GN_ALL;
}

/* In least squares, a diagonal entry of R counts as zero up to this fraction of its column's norm.
 */
double gn_rank_tolerance(const gn_job *job);

/* The number of items or rows along the op's axis. */
int64_t gn_job_length(const gn_job *job);

/* The job cut down to a range along its axis. */
gn_job gn_job_slice(const gn_job *job, int64_t first, int64_t length);

/* Some items of an operand that is cut by items. */
gamnum_view gn_job_operand_items(const gn_job *job, int role, int64_t first, int64_t count);

static inline bool gn_job_is_ragged(const gn_job *job) { return job->ragged.square_starts != NULL; }

/* Of a ragged job: the elements in so many items of an operand, and the order of an item. */
int64_t gn_job_ragged_length(const gn_job *job, int role, int64_t first, int64_t count);
int64_t gn_job_order(const gn_job *job, int64_t item);

/* Neighbours in a ragged job that have one positive order, as an ordinary job. */
gn_job gn_job_of_equal_orders(const gn_job *job, int64_t first, int64_t count);

/* The role of the input that an output may overwrite, or -1. */
int gn_job_overwritten_input(const gn_job *job, int output);

/* Whether X is a design of terms that the op can use as they are. A cache of the first operand then
 * holds the terms, and otherwise X expanded. */
static inline bool gn_job_is_compact(const gn_job *job) {
    return job->terms && (GN_COMPACT_OPS >> job->op->id & 1);
}

bool gn_job_in_place(const gn_job *job, int output);
bool gn_job_uses_device_memory(const gn_job *job);
bool gn_job_overwrites_device_input(const gn_job *job);

/* Writes the cause into the result and returns `status`. */
gamnum_status gn_result_fail(gn_result *result, gamnum_status status, const char *format, ...)
    GN_PRINTF(3, 4);

/* Keeps the failure if it is the earliest so far. */
void gn_result_note_failure(gn_result *result, int64_t item, gamnum_outcome outcome);

/* Adds the result of a slice that began at item `first`. */
void gn_result_merge(gn_result *total, const gn_result *slice, int64_t first);

/* Writes an item's outcome and, if it failed, NaN into its separate outputs. It touches
 * host operands only. Threads may call it at once, each with a result of its own. */
void gn_job_close_item(const gn_job *job, int64_t item, gamnum_outcome outcome, gn_result *result);

#endif
