/* Many responses on one design, at given smoothing parameters. */
#include "base/elements.h"
#include "base/family/fast_fit.h"
#include "base/workspace.h"
#include "src/fit/many/call.h"
#include "src/fit/many/fits.h"
#include "src/fit/pirls/pirls.h"
#include "src/route/devices.h"
#include "src/route/router.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)GN_MANY_X == (int)GN_DESIGN_X, "gn_design_job puts X in place");

/* A chunk is long enough to fill a GPU, unless its own penalties would take much memory. */
enum { MOST_IN_CHUNK = 16384, CHUNK_PENALTY_DOUBLES = 1 << 23 };

/* A column that the whole design drops is held at zero by a penalty that swamps its data, so that
 * the fast path need not know of it. This much is still far from overflow and underflow. */
static const double pin = 0x1p500;

typedef struct many_pirls {
    gn_many_call call;
    int64_t longest_chunk;
    gn_cache shared_w, shared_offset;
    double *reports, *totals; /* a chunk's; there is one total penalty unless each has its own sp */
    double *pinned;           /* p, nonzero for each such column */
    int64_t pinned_count;
    bool tried_to_pin;
    void *memory;
} many_pirls;

static gamnum_status check_columns(const gn_many_call *call, const char *name, gamnum_view view,
                                   int64_t rows) {
    return gn_check_shape(call->design->context, call->name, name, view, rows, call->count);
}

static gamnum_status check_call(gn_many_call *call, const gamnum_model *given) {
    const gamnum_model *model = &call->model;
    GN_CHECK(gn_many_read_model(call, given));
    GN_CHECK(gn_require_thetas(call->design->context, model));
    call->count = model->y.cols;
    GN_CHECK(check_columns(call, "y", model->y, call->design->x.rows));
    if (gn_present(model->each_sp)) {
        GN_CHECK(check_columns(call, "each_sp", model->each_sp, model->penalty_count));
    }
    if (gn_present(model->each_theta)) {
        GN_CHECK(check_columns(call, "each_theta", model->each_theta, 1));
    }
    return gn_many_check_operands(call);
}

static gamnum_status take_sp(many_pirls *work, int64_t response) {
    gamnum_view each_sp = work->call.model.each_sp;
    for (int64_t index = 0; gn_present(each_sp) && index < each_sp.rows; index++) {
        work->call.penalties.sp[index] = gn_element(each_sp, index, response);
        GN_CHECK(gn_check_sp(work->call.design->context, work->call.penalties.sp[index], index));
    }
    return GAMNUM_OK;
}

static gamnum_view total_penalties(many_pirls *work, int64_t first, int64_t length) {
    int64_t p = work->call.p;
    gamnum_view totals = gamnum_batch(GAMNUM_F64, work->totals, p, p,
                                      gn_present(work->call.model.each_sp) ? length : 1);
    gn_fill(totals, 0);
    for (int64_t item = 0; item < totals.count; item++) {
        double *total = gn_at(totals, 0, 0, item);
        if (take_sp(work, first + item) == GAMNUM_OK) {
            gn_penalties_add_to(&work->call.penalties, total);
        } else {
            total[0] = NAN; /* which the fast path gives up on */
        }
        for (int64_t j = 0; j < p; j++) {
            total[j + j * p] += work->pinned[j];
        }
    }
    return totals;
}

static gamnum_status run_fast_path(many_pirls *work, int64_t first, int64_t length) {
    const gamnum_model *model = &work->call.model;
    gamnum_context *context = work->call.design->context;
    gamnum_fits *fits = work->call.fits;
    gn_row_model rows = gn_row_model_of(model);
    gn_many_model parameters = {
        model->family,     model->link,        {rows.theta[0], rows.theta[1]},
        rows.link_power,   model->tolerance,   model->max_iterations,
        &gn_op_chol_solve, &gn_op_chol_inverse};
    gn_job job = gn_design_job(work->call.design, &gn_op_pirls_many);
    job.parameters = &parameters;
    gn_many_set_rows(&work->call, &job, gn_block(model->y, 0, first, model->y.rows, length), first);
    job.cache[GN_MANY_SHARED_W] =
        gn_present(job.operand[GN_MANY_SHARED_W]) ? &work->shared_w : NULL;
    job.cache[GN_MANY_SHARED_OFFSET] =
        gn_present(job.operand[GN_MANY_SHARED_OFFSET]) ? &work->shared_offset : NULL;
    job.operand[GN_MANY_THETA] = gn_columns_as_items(model->each_theta, first, length);
    job.operand[gn_present(model->each_sp) ? GN_MANY_PENALTY : GN_MANY_SHARED_PENALTY] =
        total_penalties(work, first, length);
    job.operand[GN_MANY_BETA] = gn_columns_as_items(
        gamnum_matrix(fits->beta, work->call.p, work->call.count), first, length);
    job.operand[GN_MANY_SE] =
        gn_columns_as_items(gamnum_matrix(fits->se, work->call.p, work->call.count), first, length);
    job.operand[GN_MANY_REPORT] =
        gamnum_batch(GAMNUM_F64, work->reports, 1, GN_REPORT_COUNT, length);
    memset(work->reports, 0, (size_t)gn_bytes(job.operand[GN_MANY_REPORT]));
    return gn_route(context, &job);
}

/* each_theta stands for the family's first. */
static gamnum_model single_model(const gn_many_call *call, int64_t response,
                                 gamnum_theta thetas[GN_MOST_THETAS]) {
    gamnum_model own = gn_many_single_model(call, response);
    own.y = gn_block(call->model.y, 0, response, call->model.y.rows, 1);
    if (gn_present(call->model.each_theta)) {
        own.theta = 0;
        own.thetas = thetas;
        own.theta_count = gn_family_of(own.family).theta_count;
        for (int k = 0; k < own.theta_count; k++) {
            thetas[k] = gn_read_theta(&call->model, k);
        }
        thetas[0] = (gamnum_theta){gn_element(call->model.each_theta, 0, response), .fixed = true};
    }
    return own;
}

static void record_fast(const many_pirls *work, int64_t response, double *report) {
    int64_t p = work->call.p;
    report[GN_REPORT_LOGDET] -= (double)work->pinned_count * log(pin);
    gn_fits_take_report(work->call.fits, response, p - work->pinned_count, report);
    work->call.fits->status[response] = GAMNUM_OK;
    /* No other has an excess, and copying the model would be a fifth of a small fit on a GPU. */
    if (work->call.model.family == GAMNUM_FAMILY_BETA) {
        gamnum_theta thetas[GN_MOST_THETAS];
        gamnum_model own = single_model(&work->call, response, thetas);
        gn_row_model rows = gn_row_model_of(&own);
        gn_many_subtract_excess(&work->call, response, &rows, own.y,
                                work->call.design->context->settings.threads);
    }
    for (int64_t j = 0; j < p && work->pinned_count > 0; j++) {
        if (work->pinned[j] != 0) {
            work->call.fits->beta[j + response * p] = work->call.fits->se[j + response * p] = 0;
        }
    }
}

static gamnum_status fit_one(many_pirls *work, int64_t response, gamnum_fit **fit) {
    gamnum_theta thetas[GN_MOST_THETAS];
    gamnum_model own = single_model(&work->call, response, thetas);
    gamnum_model checked;
    GN_CHECK(gn_read_model(work->call.design->context, &own, false, &checked));
    GN_CHECK(take_sp(work, response));
    return gn_pirls(work->call.design, &checked, &work->call.penalties, NULL, fit);
}

static bool same_dropped(const gamnum_fit *a, const gamnum_fit *b) {
    return a->rank == b->rank &&
           memcmp(a->dropped, b->dropped, (size_t)(a->p - a->rank) * sizeof *a->dropped) == 0;
}

/* Pins what a fit dropped, if plain least squares with every penalty drops the same. */
static gamnum_status try_to_pin(many_pirls *work, int64_t response, const gamnum_fit *fit) {
    const gamnum_model *model = &work->call.model;
    gamnum_model plain = {.link = GAMNUM_LINK_IDENTITY,
                          .y = gn_block(model->y, 0, response, model->y.rows, 1),
                          .weights = gn_is_shared(model->weights) ? model->weights : gamnum_none(),
                          .tolerance = model->tolerance,
                          .max_iterations = 1};
    for (int64_t index = 0; gn_present(model->each_sp) && index < model->penalty_count; index++) {
        work->call.penalties.sp[index] =
            work->call.penalties.sp[index] > 0 ? work->call.penalties.sp[index] : 1;
    }
    work->tried_to_pin = true;
    gamnum_fit *other = NULL;
    gamnum_status status = gn_pirls(work->call.design, &plain, &work->call.penalties, NULL, &other);
    if (other && same_dropped(fit, other)) {
        work->pinned_count = fit->p - fit->rank;
        for (int64_t k = 0; k < work->pinned_count; k++) {
            work->pinned[fit->dropped[k]] = pin;
        }
    }
    gamnum_fit_free(other);
    return status < 0 ? status : GAMNUM_OK;
}

static gamnum_status run_careful_path(many_pirls *work, int64_t response) {
    gamnum_fit *fit = NULL;
    gamnum_status status = fit_one(work, response, &fit);
    GN_CHECK(gn_many_record(&work->call, response, status, fit, work->call.design->context));
    bool worth_pinning = fit && fit->rank < fit->p && fit->saturated == 0 && !work->tried_to_pin;
    status = worth_pinning ? try_to_pin(work, response, fit) : GAMNUM_OK;
    gamnum_fit_free(fit);
    return status;
}

static int64_t chunk_length(const many_pirls *work) {
    const gamnum_design *design = work->call.design;
    bool is_on_gpu = gn_present(design->cache.copy) || gn_on_device(design->x) ||
                     design->context->policy.device == GN_DEVICE_GPU;
    return is_on_gpu ? work->longest_chunk
                     : gn_many_cpu_chunk(&work->call, &gn_op_pirls_many, work->longest_chunk);
}

/* Moves *next on, to the end of a chunk or to where new pins make the rest worth another try. */
static gamnum_status run_chunk(many_pirls *work, int64_t *next) {
    int64_t end = gn_min(*next + chunk_length(work), work->call.count);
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
        GN_CHECK(!finished || *next == end ? gn_many_report_progress(&work->call, *next)
                                           : GAMNUM_OK);
    }
    return GAMNUM_OK;
}

static gamnum_status fit_all(many_pirls *work, const gamnum_model *given) {
    GN_CHECK(check_call(&work->call, given));
    int64_t square = work->call.p * work->call.p;
    bool own_penalties = gn_present(work->call.model.each_sp);
    int64_t room = own_penalties ? gn_ceil_div(CHUNK_PENALTY_DOUBLES, square) : MOST_IN_CHUNK;
    work->longest_chunk = gn_min(gn_min(room, MOST_IN_CHUNK), work->call.count);
    work->call.fits = gn_fits_allocate(work->call.p, work->call.count);
    work->memory =
        GN_WORKSPACE(GN_ARRAY_2D(work->totals, square, own_penalties ? work->longest_chunk : 1),
                     GN_ARRAY(work->pinned, work->call.p),
                     GN_ARRAY_2D(work->reports, GN_REPORT_COUNT, work->longest_chunk));
    if (!work->call.fits || !work->memory) {
        return gn_no_memory(work->call.design->context);
    }
    for (int64_t next = 0; next < work->call.count;) {
        GN_CHECK(run_chunk(work, &next));
    }
    return GAMNUM_OK;
}

gamnum_status gamnum_pirls_many(gamnum_design *design, const gamnum_model *model,
                                gamnum_fits **fits) {
    many_pirls work = {0};
    GN_CHECK(gn_many_begin(&work.call, "pirls_many", design, fits));
    gamnum_status status = fit_all(&work, model);
    gn_cache_drop(&work.shared_w);
    gn_cache_drop(&work.shared_offset);
    free(work.memory);
    return gn_many_end(&work.call, status, fits);
}
