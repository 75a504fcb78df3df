/* Many responses on one design: the fast path a chunk at a time, then the careful one for the rest.
 */
#include "base/elements.h"
#include "base/family/fast_fit.h"
#include "base/workspace.h"
#include "src/fit/many/fits.h"
#include "src/fit/pirls/pirls.h"
#include "src/route/devices.h"
#include "src/route/router.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)GN_MANY_X == (int)GN_DESIGN_X, "gn_design_job puts X in place");

/* A chunk is long enough to fill a GPU, unless its arithmetic would keep the progress callback
 * waiting or its own penalties would take much memory. */
enum { MOST_IN_CHUNK = 16384, CHUNK_PENALTY_DOUBLES = 1 << 23 };
static const double chunk_flops_per_thread = 1e10;

/* A column that the whole design drops is held at zero by a penalty that swamps its data, so that
 * the fast path need not know of it. This much is still far from overflow and underflow. */
static const double pin = 0x1p500;

typedef struct many_call {
    gamnum_design *design;
    gamnum_model model;
    gn_penalties penalties;
    gamnum_fits *fits;
    int64_t p, count, longest_chunk;
    double *reports, *totals; /* a chunk's; there is one total penalty unless each has its own sp */
    gn_cache shared_w, shared_offset;
    double *pinned; /* p, nonzero for each such column */
    int64_t pinned_count;
    bool tried_to_pin;
    gamnum_status first_failure;
    char message[GN_MESSAGE_SIZE], failed_operand[GN_NAME_SIZE];
    int64_t failed_row;
    void *memory;
} many_call;

static bool is_shared(gamnum_view view) { return !gn_present(view) || view.cols == 1; }

static gamnum_status check_columns(const many_call *work, const char *name, gamnum_view view,
                                   int64_t rows, bool may_share) {
    gamnum_context *context = work->design->context;
    if (!gn_present(view)) {
        return GAMNUM_OK;
    }
    return may_share && view.cols == 1
               ? gn_check_input(context, "pirls_many", name, view, rows, 1, GN_ALL)
               : gn_check_shape(context, "pirls_many", name, view, rows, work->count);
}

static gamnum_status check_call(many_call *work, const gamnum_model *given) {
    gamnum_design *design = work->design;
    gamnum_context *context = design->context;
    gamnum_model *model = &work->model;
    GN_CHECK(gn_read_model(context, given, true, model));
    if (design->shard.sum || gn_present(model->start)) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "pirls_many: %s is not supported",
                       design->shard.sum ? "a sharded design" : "a start");
    }
    int64_t n = design->x.rows;
    work->count = model->y.cols;
    GN_CHECK(gn_check_shape(context, "pirls_many", "y", model->y, n, work->count));
    GN_CHECK(check_columns(work, "weights", model->weights, n, true));
    GN_CHECK(check_columns(work, "offset", model->offset, n, true));
    GN_CHECK(check_columns(work, "each_sp", model->each_sp, model->penalty_count, false));
    GN_CHECK(check_columns(work, "each_theta", model->each_theta, 1, false));
    GN_CHECK(gn_penalties_open(&work->penalties, context, work->p, model));
    return gn_check_x(design, "pirls_many");
}

static gamnum_status take_sp(many_call *work, int64_t response) {
    gamnum_view each_sp = work->model.each_sp;
    for (int64_t index = 0; gn_present(each_sp) && index < each_sp.rows; index++) {
        work->penalties.sp[index] = gn_element(each_sp, index, response);
        GN_CHECK(gn_check_sp(work->design->context, work->penalties.sp[index], index));
    }
    return GAMNUM_OK;
}

static gamnum_view total_penalties(many_call *work, int64_t first, int64_t length) {
    int64_t p = work->p;
    gamnum_view totals =
        gamnum_batch(GAMNUM_F64, work->totals, p, p, gn_present(work->model.each_sp) ? length : 1);
    gn_fill(totals, 0);
    for (int64_t item = 0; item < totals.count; item++) {
        double *total = gn_at(totals, 0, 0, item);
        if (take_sp(work, first + item) == GAMNUM_OK) {
            gn_penalties_add_to(&work->penalties, total);
        } else {
            total[0] = NAN; /* which the fast path gives up on */
        }
        for (int64_t j = 0; j < p; j++) {
            total[j + j * p] += work->pinned[j];
        }
    }
    return totals;
}

/* Some of a matrix's columns, as a batch of vectors. */
static gamnum_view as_items(gamnum_view view, int64_t first, int64_t length) {
    gamnum_view items = gn_block(view, 0, first, view.rows, 1);
    items.count = length;
    items.item_stride = view.col_stride;
    return items;
}

static void set_own_or_shared(gn_job *job, int own, int shared, gamnum_view view, gn_cache *cache,
                              int64_t first) {
    if (is_shared(view)) {
        job->operand[shared] = view;
        job->cache[shared] = gn_present(view) ? cache : NULL;
    } else {
        job->operand[own] = as_items(view, first, job->operand[GN_MANY_Y].count);
    }
}

static gamnum_status run_fast_path(many_call *work, int64_t first, int64_t length) {
    const gamnum_model *model = &work->model;
    gamnum_context *context = work->design->context;
    gamnum_fits *fits = work->fits;
    gn_row_model rows = gn_row_model_of(model);
    gn_many_model parameters = {
        model->family,     model->link,        {rows.theta[0], rows.theta[1]},
        rows.link_power,   model->tolerance,   model->max_iterations,
        &gn_op_chol_solve, &gn_op_chol_inverse};
    gn_job job = gn_design_job(work->design, &gn_op_pirls_many);
    job.parameters = &parameters;
    job.operand[GN_MANY_Y] = as_items(model->y, first, length);
    set_own_or_shared(&job, GN_MANY_W, GN_MANY_SHARED_W, model->weights, &work->shared_w, first);
    set_own_or_shared(&job, GN_MANY_OFFSET, GN_MANY_SHARED_OFFSET, model->offset,
                      &work->shared_offset, first);
    job.operand[GN_MANY_THETA] = as_items(model->each_theta, first, length);
    job.operand[gn_present(model->each_sp) ? GN_MANY_PENALTY : GN_MANY_SHARED_PENALTY] =
        total_penalties(work, first, length);
    job.operand[GN_MANY_BETA] =
        as_items(gamnum_matrix(fits->beta, work->p, work->count), first, length);
    job.operand[GN_MANY_SE] =
        as_items(gamnum_matrix(fits->se, work->p, work->count), first, length);
    job.operand[GN_MANY_REPORT] =
        gamnum_batch(GAMNUM_F64, work->reports, 1, GN_REPORT_COUNT, length);
    memset(work->reports, 0, (size_t)gn_bytes(job.operand[GN_MANY_REPORT]));
    return gn_route(context, &job);
}

static void record_fast(const many_call *work, int64_t response, double *report) {
    int64_t p = work->p;
    report[GN_REPORT_LOGDET] -= (double)work->pinned_count * log(pin);
    gn_fits_take_report(work->fits, response, p - work->pinned_count, report);
    work->fits->status[response] = GAMNUM_OK;
    for (int64_t j = 0; j < p && work->pinned_count > 0; j++) {
        if (work->pinned[j] != 0) {
            work->fits->beta[j + response * p] = work->fits->se[j + response * p] = 0;
        }
    }
}

static gamnum_view column_for(gamnum_view view, int64_t response) {
    return is_shared(view) ? view : gn_block(view, 0, response, view.rows, 1);
}

static gamnum_status fit_one(many_call *work, int64_t response, gamnum_fit **fit) {
    gamnum_model own = work->model;
    own.size = sizeof own;
    own.y = column_for(own.y, response);
    own.weights = column_for(own.weights, response);
    own.offset = column_for(own.offset, response);
    own.theta = gn_present(own.each_theta) ? gn_element(own.each_theta, 0, response) : own.theta;
    own.each_sp = own.each_theta = gamnum_none();
    own.progress = NULL;
    own.wants_roots = false;
    gamnum_model checked;
    GN_CHECK(gn_read_model(work->design->context, &own, false, &checked));
    GN_CHECK(take_sp(work, response));
    return gn_pirls(work->design, &checked, &work->penalties, NULL, fit);
}

static bool same_dropped(const gamnum_fit *a, const gamnum_fit *b) {
    return a->rank == b->rank &&
           memcmp(a->dropped, b->dropped, (size_t)(a->p - a->rank) * sizeof *a->dropped) == 0;
}

/* Pins what a fit dropped, if plain least squares with every penalty drops the same. */
static gamnum_status try_to_pin(many_call *work, int64_t response, const gamnum_fit *fit) {
    const gamnum_model *model = &work->model;
    gamnum_model plain = {.link = GAMNUM_LINK_IDENTITY,
                          .y = column_for(model->y, response),
                          .weights = is_shared(model->weights) ? model->weights : gamnum_none(),
                          .tolerance = model->tolerance,
                          .max_iterations = 1};
    for (int64_t index = 0; gn_present(model->each_sp) && index < model->penalty_count; index++) {
        work->penalties.sp[index] = work->penalties.sp[index] > 0 ? work->penalties.sp[index] : 1;
    }
    work->tried_to_pin = true;
    gamnum_fit *other = NULL;
    gamnum_status status = gn_pirls(work->design, &plain, &work->penalties, NULL, &other);
    if (other && same_dropped(fit, other)) {
        work->pinned_count = fit->p - fit->rank;
        for (int64_t k = 0; k < work->pinned_count; k++) {
            work->pinned[fit->dropped[k]] = pin;
        }
    }
    gamnum_fit_free(other);
    return status < 0 ? status : GAMNUM_OK;
}

/* What is wrong with one response is its own outcome. A fault ends the call. */
static gamnum_status run_careful_path(many_call *work, int64_t response) {
    gamnum_fit *fit = NULL;
    gamnum_status status = fit_one(work, response, &fit);
    GN_CHECK(status < 0 && status != GAMNUM_INVALID_ARGUMENT ? status : GAMNUM_OK);
    gn_fits_take_fit(work->fits, response, fit);
    work->fits->status[response] = status;
    if (status != GAMNUM_OK && work->first_failure == GAMNUM_OK) {
        const gamnum_error *error = gamnum_last_error(work->design->context);
        work->first_failure = status;
        work->failed_row = error->row;
        gn_format(work->failed_operand, sizeof work->failed_operand, "%s", error->operand);
        gn_format(work->message, sizeof work->message, "response %" PRId64 " of %" PRId64 ": %s",
                  response + 1, work->count, work->design->context->message);
    }
    bool worth_pinning = fit && fit->rank < fit->p && fit->saturated == 0 && !work->tried_to_pin;
    status = worth_pinning ? try_to_pin(work, response, fit) : GAMNUM_OK;
    gamnum_fit_free(fit);
    return status;
}

static gamnum_status report_progress(const many_call *work, int64_t finished) {
    gamnum_progress progress = {.finished = finished, .count = work->count};
    if (work->model.progress && work->model.progress(&progress, work->model.progress_data)) {
        return gn_fail(work->design->context, GAMNUM_CANCELLED,
                       "pirls_many: cancelled after %" PRId64 " responses", finished);
    }
    return GAMNUM_OK;
}

static int64_t chunk_length(const many_call *work) {
    const gamnum_design *design = work->design;
    if (gn_present(design->cache.copy) || gn_on_device(design->x) ||
        design->context->policy.device == GN_DEVICE_GPU) {
        return work->longest_chunk;
    }
    gn_job one = {.op = &gn_op_pirls_many, .m = design->x.rows, .n = work->p, .count = 1};
    double each_thread = ceil(chunk_flops_per_thread / one.op->flops(&one));
    return (int64_t)fmin(each_thread * design->context->settings.threads,
                         (double)work->longest_chunk);
}

/* Moves *next on, to the end of a chunk or to where new pins make the rest worth another try. */
static gamnum_status run_chunk(many_call *work, int64_t *next) {
    int64_t end = gn_min(*next + chunk_length(work), work->count);
    int64_t pinned_count = work->pinned_count;
    GN_CHECK(run_fast_path(work, *next, end - *next));
    for (double *report = work->reports; *next < end && work->pinned_count == pinned_count;
         report += GN_REPORT_COUNT) {
        int64_t response = (*next)++;
        bool finished = report[GN_REPORT_FINISHED] != 0;
        if (finished) {
            record_fast(work, response, report);
        } else {
            GN_CHECK(run_careful_path(work, response));
        }
        GN_CHECK(!finished || *next == end ? report_progress(work, *next) : GAMNUM_OK);
    }
    return GAMNUM_OK;
}

static gamnum_status fit_all(many_call *work, const gamnum_model *given) {
    GN_CHECK(check_call(work, given));
    int64_t square = work->p * work->p;
    bool own_penalties = gn_present(work->model.each_sp);
    int64_t room = own_penalties ? gn_ceil_div(CHUNK_PENALTY_DOUBLES, square) : MOST_IN_CHUNK;
    work->longest_chunk = gn_min(gn_min(room, MOST_IN_CHUNK), work->count);
    work->fits = gn_fits_allocate(work->p, work->count);
    work->memory =
        GN_WORKSPACE(GN_ARRAY_2D(work->totals, square, own_penalties ? work->longest_chunk : 1),
                     GN_ARRAY(work->pinned, work->p),
                     GN_ARRAY_2D(work->reports, GN_REPORT_COUNT, work->longest_chunk));
    if (!work->fits || !work->memory) {
        return gn_no_memory(work->design->context);
    }
    for (int64_t next = 0; next < work->count;) {
        GN_CHECK(run_chunk(work, &next));
    }
    return GAMNUM_OK;
}

gamnum_status gamnum_pirls_many(gamnum_design *design, const gamnum_model *model,
                                gamnum_fits **fits) {
    if (fits) {
        *fits = NULL;
    }
    if (!design || !fits) {
        return design
                   ? gn_fail(design->context, GAMNUM_INVALID_ARGUMENT, "pirls_many: fits is NULL")
                   : GAMNUM_INVALID_ARGUMENT;
    }
    many_call work = {.design = design, .p = design->x.cols};
    gamnum_status status = fit_all(&work, model);
    if (status == GAMNUM_OK) {
        *fits = work.fits;
        status = gn_fail_at(design->context, work.first_failure, work.failed_operand,
                            work.failed_row, "%s", work.message);
    } else {
        gamnum_fits_free(work.fits);
    }
    gn_cache_drop(&work.shared_w);
    gn_cache_drop(&work.shared_offset);
    gn_penalties_close(&work.penalties);
    free(work.memory);
    return status;
}
