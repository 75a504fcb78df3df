#include "src/fit/many/call.h"

#include "base/family/saturated.h"
#include "src/fit/many/fits.h"

#include <inttypes.h>

static const double chunk_flops_per_thread = 1e10;

gamnum_status gn_many_begin(gn_many_call *call, const char *name, gamnum_design *design,
                            gamnum_fits **fits) {
    if (fits) {
        *fits = NULL;
    }
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    *call = (gn_many_call){.name = name, .design = design, .p = design->x.cols};
    return fits ? GAMNUM_OK
                : gn_fail(design->context, GAMNUM_INVALID_ARGUMENT, "%s: fits is NULL", name);
}

gamnum_status gn_many_end(gn_many_call *call, gamnum_status status, gamnum_fits **fits) {
    if (status == GAMNUM_OK) {
        *fits = call->fits;
        status = gn_fail_at(call->design->context, call->first_failure, call->failed_operand,
                            call->failed_row, "%s", call->message);
    } else {
        gamnum_fits_free(call->fits);
    }
    gn_penalties_close(&call->penalties);
    return status;
}

gamnum_status gn_many_read_model(gn_many_call *call, const gamnum_model *given) {
    gamnum_context *context = call->design->context;
    GN_CHECK(gn_read_model(context, given, true, &call->model));
    const char *refused = call->design->shard.sum         ? "a sharded design"
                          : gn_present(call->model.start) ? "a start"
                          : call->model.custom            ? "a custom family"
                                                          : NULL;
    return refused ? gn_fail(context, GAMNUM_INVALID_ARGUMENT, "%s: %s is not supported",
                             call->name, refused)
                   : GAMNUM_OK;
}

static gamnum_status check_shared_or_each(const gn_many_call *call, const char *name,
                                          gamnum_view view) {
    gamnum_context *context = call->design->context;
    int64_t n = call->design->x.rows;
    if (!gn_present(view)) {
        return GAMNUM_OK;
    }
    return gn_is_shared(view) ? gn_check_input(context, call->name, name, view, n, 1, GN_ALL)
                              : gn_check_shape(context, call->name, name, view, n, call->count);
}

gamnum_status gn_many_check_operands(gn_many_call *call) {
    GN_CHECK(check_shared_or_each(call, "weights", call->model.weights));
    GN_CHECK(check_shared_or_each(call, "offset", call->model.offset));
    GN_CHECK(gn_penalties_open(&call->penalties, call->design->context, call->p, &call->model));
    return gn_check_x(call->design, call->name);
}

gamnum_view gn_columns_as_items(gamnum_view view, int64_t first, int64_t length) {
    gamnum_view items = gn_block(view, 0, first, view.rows, 1);
    items.count = length;
    items.item_stride = view.col_stride;
    return items;
}

static void set_own_or_shared(gn_job *job, int own, int shared, gamnum_view view, int64_t first) {
    if (gn_is_shared(view)) {
        job->operand[shared] = view;
    } else {
        job->operand[own] = gn_columns_as_items(view, first, job->operand[GN_MANY_Y].count);
    }
}

void gn_many_set_rows(const gn_many_call *call, gn_job *job, gamnum_view y, int64_t first) {
    const gamnum_model *model = &call->model;
    job->operand[GN_MANY_Y] = gn_columns_as_items(y, 0, y.cols);
    set_own_or_shared(job, GN_MANY_W, GN_MANY_SHARED_W, model->weights, first);
    set_own_or_shared(job, GN_MANY_OFFSET, GN_MANY_SHARED_OFFSET, model->offset, first);
}

static gamnum_view column_for(gamnum_view view, int64_t response) {
    return gn_is_shared(view) ? view : gn_block(view, 0, response, view.rows, 1);
}

gamnum_model gn_many_single_model(const gn_many_call *call, int64_t response) {
    gamnum_model own = call->model;
    own.size = sizeof own;
    own.weights = column_for(own.weights, response);
    own.offset = column_for(own.offset, response);
    own.y = own.each_sp = own.each_theta = gamnum_none();
    own.progress = NULL;
    own.wants_roots = own.wants_factored = false;
    return own;
}

void gn_many_subtract_excess(const gn_many_call *call, int64_t response, const gn_row_model *rows,
                             gamnum_view y, int threads) {
    double excess = gn_deviance_excess(threads, rows, y, column_for(call->model.weights, response));
    call->fits->deviance[response] -= excess;
    call->fits->penalized_deviance[response] -= excess;
}

gamnum_status gn_many_record(gn_many_call *call, int64_t response, gamnum_status status,
                             const gamnum_fit *fit, const gamnum_context *maker) {
    gamnum_context *context = call->design->context;
    if (status == GAMNUM_CANCELLED || (status < 0 && status != GAMNUM_INVALID_ARGUMENT)) {
        return maker == context ? status : gn_fail(context, status, "%s", maker->message);
    }
    gn_fits_take_fit(call->fits, response, fit);
    call->fits->status[response] = status;
    if (status != GAMNUM_OK && call->first_failure == GAMNUM_OK) {
        const gamnum_error *error = gamnum_last_error(maker);
        call->first_failure = status;
        call->failed_row = error->row;
        gn_format(call->failed_operand, sizeof call->failed_operand, "%s", error->operand);
        gn_format(call->message, sizeof call->message, "response %" PRId64 " of %" PRId64 ": %s",
                  response + 1, call->count, maker->message);
    }
    return GAMNUM_OK;
}

gamnum_status gn_many_report_progress(const gn_many_call *call, int64_t finished) {
    gamnum_progress progress = {.finished = finished, .count = call->count};
    if (call->model.progress && call->model.progress(&progress, call->model.progress_data)) {
        return gn_fail(call->design->context, GAMNUM_CANCELLED,
                       "%s: cancelled after %" PRId64 " responses", call->name, finished);
    }
    return GAMNUM_OK;
}

int64_t gn_many_cpu_chunk(const gn_many_call *call, const gn_op *op, int64_t longest) {
    const gamnum_design *design = call->design;
    gn_job one = {.op = op, .m = design->x.rows, .n = call->p, .count = 1};
    double each_thread = ceil(chunk_flops_per_thread / op->flops(&one));
    return (int64_t)fmin(each_thread * design->context->settings.threads, (double)longest);
}
