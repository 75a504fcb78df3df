/* The loop over a batch's items: threads, scratch memory, and the contract of gamnum.h. */
#ifndef GN_CPU_ITEMS_H
#define GN_CPU_ITEMS_H

#include "base/job.h"

/* A kernel that reads and writes the operands itself, and closes every item. */
typedef struct gn_range_method {
    /* `slice` is some of the job's items, and `result` counts from the first of them. */
    gamnum_status (*run)(const gn_job *slice, const void *data, void *scratch, gn_result *result);
    const void *data;
    int64_t scratch_bytes; /* for each thread */
    bool calls_blas;
} gn_range_method;

gamnum_status gn_cpu_run_slices(const gn_job *job, const gn_range_method *method,
                                gn_result *result);

/* Closes an item whose kernel met a bad pivot, or with pivot 0 a result that is not finite. Such a
 * kernel need not check its inputs, if it cannot lose a NaN or an infinity on the way. */
void gn_cpu_close_failed(const gn_job *job, int64_t item, int32_t pivot, gn_result *result);

enum { GN_MAX_TEMPORARIES = 4 };

/* One item, with finite inputs unless its method checks itself. Its outputs are column-major and
 * overlap no input. */
typedef struct gn_item {
    const gn_job *job;
    gamnum_view operand[GN_MAX_OPERANDS];
    gamnum_view temporary[GN_MAX_TEMPORARIES];
    gn_result *result;
} gn_item;

typedef struct gn_shape {
    int64_t rows, cols;
} gn_shape;

/* A kernel that leaves layouts, in-place calls, checks and outcomes to the loop. */
typedef struct gn_item_method {
    /* Returns as the calls of cpu/blas/lapack.h do, or GN_OVERFLOWED. */
    int (*run)(const gn_item *item);
    gn_shape temporary[GN_MAX_TEMPORARIES]; /* column-major scratch matrices */

    /* The loop reads neither the inputs nor a triangular output: any NaN or infinity in them makes
     * `run` fail, or reaches another output. */
    bool checks_itself;
} gn_item_method;

enum { GN_OVERFLOWED = INT32_MIN };

gamnum_status gn_cpu_each_item(const gn_job *job, const gn_item_method *method, gn_result *result);

#endif
