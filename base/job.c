#include "base/job.h"

#include "base/elements.h"

#include <float.h>
#include <math.h>

/* A column that is a difference of larger ones, such as year - 2000 beside year and an intercept,
 * keeps their rounding. Fits drop a column at the same 1e-10. */
double gn_rank_tolerance(const gn_job *job) {
    double rows = (double)job->m;
    return job->type == GAMNUM_F32 ? rows * FLT_EPSILON : fmax(rows * DBL_EPSILON, 1e-10);
}

int64_t gn_job_length(const gn_job *job) {
    return job->op->axis == GN_BY_ROWS ? job->m : job->count;
}

int64_t gn_job_ragged_length(const gn_job *job, int role, int64_t first, int64_t count) {
    const int64_t *starts =
        job->op->operand[role].cols == GN_K ? job->ragged.side_starts : job->ragged.square_starts;
    return starts ? starts[first + count] - starts[first] : 0;
}

int64_t gn_job_order(const gn_job *job, int64_t item) {
    return (int64_t)sqrt((double)gn_job_ragged_length(job, 0, item, 1));
}

gamnum_view gn_job_operand_items(const gn_job *job, int role, int64_t first, int64_t count) {
    if (!gn_job_is_ragged(job)) {
        return gn_items(job->operand[role], first, count);
    }
    int64_t start = gn_job_ragged_length(job, role, 0, first);
    int64_t length = gn_job_ragged_length(job, role, first, count);
    gamnum_view items = gn_block(job->operand[role], start, 0, length, 1);
    items.col_stride = items.item_stride = length;
    return length > 0 ? items : gamnum_none();
}

gn_job gn_job_slice(const gn_job *job, int64_t first, int64_t length) {
    gn_job slice = *job;
    bool by_rows = job->op->axis == GN_BY_ROWS;
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        gamnum_view view = job->operand[role];
        if (gn_present(view) && !(job->op->operand[role].flags & GN_WHOLE)) {
            slice.operand[role] = by_rows ? gn_block(view, first, 0, length, view.cols)
                                          : gn_job_operand_items(job, role, first, length);
            slice.cache[role] = length == gn_job_length(job) ? job->cache[role] : NULL;
        }
    }
    if (by_rows) {
        slice.m = length;
        slice.first_row += first;
    } else {
        slice.count = length;
        slice.outcomes = gn_items(job->outcomes, first, length);
    }
    if (gn_job_is_ragged(job)) {
        slice.ragged.square_starts += first;
        slice.ragged.side_starts = job->ragged.side_starts ? job->ragged.side_starts + first : NULL;
    }
    return slice;
}

gn_job gn_job_of_equal_orders(const gn_job *job, int64_t first, int64_t count) {
    gn_job batch = gn_job_slice(job, first, count);
    batch.ragged = (gn_ragged){0};
    batch.m = batch.n = gn_job_order(job, first);
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        gamnum_view column = batch.operand[role];
        if (rule->name && (gn_present(column) || rule->cols == GN_K)) {
            int64_t cols = gn_job_ragged_length(job, role, first, 1) / batch.n;
            batch.operand[role] = gamnum_batch(job->type, column.data, batch.n, cols, count);
            batch.operand[role].memory = column.memory;
            batch.k = rule->cols == GN_K ? cols : batch.k;
        }
    }
    return batch;
}

int gn_job_overwritten_input(const gn_job *job, int output) {
    const gn_operand_rule *may_overwrite = job->op->operand[output].may_overwrite;
    return may_overwrite ? (int)(may_overwrite - job->op->operand) : -1;
}

bool gn_job_in_place(const gn_job *job, int output) {
    int input = gn_job_overwritten_input(job, output);
    return input >= 0 && gn_present(job->operand[output]) &&
           gn_same_view(job->operand[output], job->operand[input]);
}

bool gn_job_uses_device_memory(const gn_job *job) {
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        if (gn_on_device(job->operand[role])) {
            return true;
        }
    }
    return gn_on_device(job->outcomes);
}

bool gn_job_overwrites_device_input(const gn_job *job) {
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        if (gn_on_device(job->operand[role]) && gn_job_in_place(job, role)) {
            return true;
        }
    }
    return false;
}

gamnum_status gn_result_fail(gn_result *result, gamnum_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gn_vformat(result->message, sizeof result->message, format, arguments);
    va_end(arguments);
    return status;
}

void gn_result_note_failure(gn_result *result, int64_t item, gamnum_outcome outcome) {
    if (outcome.status != GAMNUM_OK &&
        (result->failure.status == GAMNUM_OK || item < result->failed_item)) {
        result->failure = outcome;
        result->failed_item = item;
    }
}

void gn_result_merge(gn_result *total, const gn_result *slice, int64_t first) {
    gn_result_note_failure(total, first + slice->failed_item, slice->failure);
    total->bytes_to_device += slice->bytes_to_device;
    total->bytes_from_device += slice->bytes_from_device;
    total->kernel = slice->kernel ? slice->kernel : total->kernel;
    total->precision = slice->precision ? slice->precision : total->precision;
    total->note = slice->note ? slice->note : total->note;
    if (slice->message[0]) {
        gn_format(total->message, sizeof total->message, "%s", slice->message);
    }
}

void gn_job_close_item(const gn_job *job, int64_t item, gamnum_outcome outcome, gn_result *result) {
    if (gn_present(job->outcomes) && !gn_on_device(job->outcomes)) {
        *(gamnum_outcome *)gn_at(job->outcomes, 0, 0, item) = outcome;
    }
    if (outcome.status == GAMNUM_OK) {
        return;
    }
    gn_result_note_failure(result, item, outcome);
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        gamnum_view view = job->operand[role];
        if ((job->op->operand[role].flags & GN_OUT) && gn_present(view) && !gn_on_device(view) &&
            !gn_job_in_place(job, role)) {
            gn_fill(gn_job_operand_items(job, role, item, 1), NAN);
        }
    }
}
