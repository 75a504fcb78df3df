#include "cpu/items.h"

#include "base/elements.h"
#include "base/parallel.h"
#include "base/workspace.h"
#include "cpu/blas/lapack.h"
#include "cpu/blas/threads.h"

#include <stdlib.h>

/* Each thread must have about 0.15 ms of work, several times what it takes to start. */
static const double flops_per_thread = 1e7;
static const double flops_per_element = 40;

/* Slices are whole groups of vector lanes, and several to a thread to even out the load. */
enum { SLICE_MULTIPLE = 16, SLICES_PER_THREAD = 4 };

typedef struct worker {
    gamnum_status status;
    gn_result result;
} worker;

typedef struct sliced_job {
    const gn_job *job;
    const gn_range_method *method;
    int64_t slice_items, scratch_bytes;
    char *scratch;
    worker *workers;
} sliced_job;

static int threads_for(const gn_job *job, const gn_range_method *method) {
    double work = job->op->flops(job) + flops_per_element * (double)gn_elements(job->operand[0]);
    int64_t threads = gn_min(gn_min(job->settings.threads, GN_MAX_THREADS), job->count);
    if (work < flops_per_thread * (double)threads) {
        threads = (int64_t)(work / flops_per_thread);
    }
    if (threads < 2) {
        return 1;
    }
    return method->calls_blas
               ? gn_blas_callers((int)threads, job->op->flops(job) / (double)job->count)
               : (int)threads;
}

static void run_slice(void *shared, int64_t task, int index) {
    const sliced_job *work = shared;
    worker *self = &work->workers[index];
    if (self->status != GAMNUM_OK) {
        return;
    }
    int64_t first = task * work->slice_items;
    gn_job slice =
        gn_job_slice(work->job, first, gn_min(work->slice_items, work->job->count - first));
    gn_result result = {0};
    self->status = work->method->run(&slice, work->method->data,
                                     work->scratch + index * work->scratch_bytes, &result);
    gn_result_merge(&self->result, &result, first);
}

static gamnum_status run_on_threads(sliced_job *work, int threads, gn_result *result) {
    int64_t count = work->job->count;
    int64_t items = gn_ceil_div(count, (int64_t)threads * SLICES_PER_THREAD);
    work->slice_items = items < SLICE_MULTIPLE ? items : gn_round_up(items, SLICE_MULTIPLE);
    (work->method->calls_blas ? gn_blas_parallel_for : gn_parallel_for)(
        threads, gn_ceil_div(count, work->slice_items), run_slice, work);
    gamnum_status status = GAMNUM_OK;
    for (int index = 0; index < threads; index++) {
        gn_result_merge(result, &work->workers[index].result, 0);
        status = status == GAMNUM_OK ? work->workers[index].status : status;
    }
    return status;
}

gamnum_status gn_cpu_run_slices(const gn_job *job, const gn_range_method *method,
                                gn_result *result) {
    if (method->scratch_bytes < 0) {
        return gn_result_fail(result, GAMNUM_OUT_OF_MEMORY,
                              "the workspace is too large to address");
    }
    int threads = threads_for(job, method);
    sliced_job work = {job, method, .scratch_bytes = gn_round_up(method->scratch_bytes, 64)};
    void *memory = GN_UNZEROED_WORKSPACE(GN_ARRAY_2D(work.scratch, threads, work.scratch_bytes));
    work.workers = threads > 1 ? calloc((size_t)threads, sizeof(worker)) : NULL;
    gamnum_status status = GAMNUM_OK;
    if (!memory || (threads > 1 && !work.workers)) {
        status = gn_result_fail(result, GAMNUM_OUT_OF_MEMORY, "no memory for %.3g MB of workspace",
                                1e-6 * threads * (double)work.scratch_bytes);
    } else if (threads > 1) {
        status = run_on_threads(&work, threads, result);
    } else {
        status = method->run(job, method->data, work.scratch, result);
    }
    free(work.workers);
    free(memory);
    return status;
}

static bool has_flag(const gn_job *job, int role, unsigned flag) {
    return (job->op->operand[role].flags & flag) && gn_present(job->operand[role]);
}

/* Of the operands that have the flag `wanted` and not the flag `skipped`. */
static bool all_finite(const gn_job *job, const gamnum_view *operand, int64_t item, unsigned wanted,
                       unsigned skipped) {
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        if (has_flag(job, role, wanted) && !has_flag(job, role, skipped) &&
            !gn_all_finite(gn_items(operand[role], item, 1),
                           gn_rule_part(&job->op->operand[role]))) {
            return false;
        }
    }
    return true;
}

static gamnum_outcome breakdown_at(const gn_job *job, int32_t pivot) {
    gamnum_status status = job->op->breakdown;
    return (gamnum_outcome){status, status == GAMNUM_NOT_CONVERGED ? 0 : pivot};
}

void gn_cpu_close_failed(const gn_job *job, int64_t item, int32_t pivot, gn_result *result) {
    bool broke_down = pivot > 0 && all_finite(job, job->operand, item, GN_IN, 0);
    gamnum_outcome not_finite = {GAMNUM_NOT_FINITE, 0};
    gn_job_close_item(job, item, broke_down ? breakdown_at(job, pivot) : not_finite, result);
}

/* An in-place output is built aside, since a failed item must be left as it came. */
static bool built_aside(const gn_job *job, int role) {
    return has_flag(job, role, GN_OUT) &&
           (gn_job_in_place(job, role) || !gn_is_column_major(job->operand[role]));
}

static gn_array array_for(gamnum_view *view, gamnum_type type, int64_t rows, int64_t cols) {
    *view = gamnum_batch(type, NULL, rows, cols, 1);
    return (gn_array){(void *)&view->data, NULL, rows, cols, (size_t)gn_type_size(type)};
}

/* Places the item's temporaries and the outputs built aside. Returns as gn_carve does. */
static int64_t lay_out(gn_item *item, const gn_item_method *method, void *scratch) {
    const gn_job *job = item->job;
    gn_array arrays[GN_MAX_TEMPORARIES + GN_MAX_OPERANDS];
    size_t count = 0;
    for (int index = 0; index < GN_MAX_TEMPORARIES; index++) {
        gn_shape shape = method->temporary[index];
        arrays[count++] = array_for(&item->temporary[index], job->type, shape.rows, shape.cols);
    }
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        if (built_aside(job, role)) {
            gamnum_view output = job->operand[role];
            arrays[count++] = array_for(&item->operand[role], job->type, output.rows, output.cols);
        }
    }
    return gn_carve(scratch, arrays, count);
}

static int run_item(const gn_item *item, const gn_item_method *method) {
    if (!method->checks_itself && !all_finite(item->job, item->operand, 0, GN_IN, 0)) {
        return GN_OVERFLOWED;
    }
    int info = method->run(item);
    unsigned skipped = method->checks_itself ? GN_TRIANGLE : 0;
    return info == 0 && !all_finite(item->job, item->operand, 0, GN_OUT, skipped) ? GN_OVERFLOWED
                                                                                  : info;
}

static gamnum_status run_items(const gn_job *job, const void *method, void *scratch,
                               gn_result *result) {
    gn_item item = {.job = job, .result = result};
    lay_out(&item, method, scratch);
    for (int64_t index = 0; index < job->count; index++) {
        for (int role = 0; role < GN_MAX_OPERANDS; role++) {
            if (!built_aside(job, role)) {
                item.operand[role] = gn_items(job->operand[role], index, 1);
            }
        }
        int info = run_item(&item, method);
        if (info == GN_OVERFLOWED || info > 0) {
            gn_cpu_close_failed(job, index, info, result);
            continue;
        }
        if (info < 0) {
            return gn_result_fail(result, (gamnum_status)info,
                                  info == GAMNUM_OUT_OF_MEMORY ? "no memory for LAPACK's workspace"
                                                               : "LAPACK cannot take these sizes");
        }
        for (int role = 0; role < GN_MAX_OPERANDS; role++) {
            if (built_aside(job, role)) {
                gn_copy(item.operand[role], gn_items(job->operand[role], index, 1), GN_ALL);
            }
        }
        gn_job_close_item(job, index, (gamnum_outcome){GAMNUM_OK, 0}, result);
    }
    return GAMNUM_OK;
}

gamnum_status gn_cpu_each_item(const gn_job *job, const gn_item_method *method, gn_result *result) {
    if (!gn_blas_takes(job->type)) {
        return gn_result_fail(result, GAMNUM_UNSUPPORTED, "this LAPACK has no float routines");
    }
    gn_item measured = {.job = job};
    gn_range_method range = {run_items, method, lay_out(&measured, method, NULL), true};
    return gn_cpu_run_slices(job, &range, result);
}
