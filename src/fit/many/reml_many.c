/* Many responses on one design, each with its own smoothing parameters. */
#include "base/elements.h"
#include "base/family/saturated.h"
#include "base/parallel.h"
#include "base/workspace.h"
#include "src/fit/many/batch.h"
#include "src/fit/many/careful.h"
#include "src/fit/many/fits.h"
#include "src/fit/many/responses.h"
#include "src/route/router.h"

#include <stdlib.h>

/* A chunk is long enough to fill a GPU, unless its responses would take much memory as doubles. */
enum { MOST_IN_CHUNK = 1 << 15, CHUNK_RESPONSE_DOUBLES = 1 << 25 };

typedef struct many_reml {
    gn_many_call call;
    gn_responses responses;
    gn_batch batch;
    gn_careful careful;
    int64_t chunk_length;

    /* The present chunk: its first response, its values, and the op's outputs for it. */
    int64_t first;
    double *buffer; /* holds y, unless the responses are ready */
    gamnum_view y, coefficients, parameters, reports;
    void *memory;
} many_reml;

static gamnum_status check_call(many_reml *work, const gamnum_model *given,
                                const gamnum_responses *responses) {
    gn_many_call *call = &work->call;
    gamnum_context *context = call->design->context;
    const gamnum_model *model = &call->model;
    GN_CHECK(gn_many_read_model(call, given));
    if (gn_present(model->each_sp) || gn_present(model->each_theta)) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT,
                       "reml_many: each_sp and each_theta are for gamnum_pirls_many");
    }
    GN_CHECK(
        gn_responses_open(&work->responses, context, responses, model->y, call->design->x.rows));
    call->count = work->responses.count;
    return gn_many_check_operands(call);
}

/* The whole call decides whether CUDA's start-up pays, as a short chunk's work might never. */
static bool goes_to_gpu(const many_reml *work) {
    const gn_many_call *call = &work->call;
    gamnum_view shape =
        gamnum_batch(GAMNUM_F64, NULL, work->responses.n, work->batch.model.n, call->count);
    const gamnum_event *route = NULL;
    return !work->batch.obstacle && gn_saturated_is_closed(call->model.family) &&
           gamnum_explain_route(call->design->context, gn_op_reml_many.name, shape, GN_CHOSEN_COUNT,
                                &route) == GAMNUM_OK &&
           route->backend == GAMNUM_GPU;
}

/* All chunks are about as long, so that the last does not leave a GPU idle. */
static int64_t chunk_length(const many_reml *work) {
    const gn_many_call *call = &work->call;
    int64_t n = gn_responses_are_ready(&work->responses) ? 1 : gn_max(work->responses.n, 1);
    int64_t longest = gn_min(gn_ceil_div(CHUNK_RESPONSE_DOUBLES, n), MOST_IN_CHUNK);
    longest = goes_to_gpu(work) ? longest : gn_many_cpu_chunk(call, &gn_op_reml_many, longest);
    return gn_ceil_div(call->count, gn_ceil_div(call->count, longest));
}

static gamnum_status prepare_chunks(many_reml *work) {
    gn_many_call *call = &work->call;
    GN_CHECK(gn_batch_open(&work->batch, call->design, &call->model, &call->penalties));
    work->careful.obstacle = work->batch.obstacle;
    int64_t length = work->chunk_length = chunk_length(work);
    int64_t n = gn_responses_are_ready(&work->responses) ? 0 : work->responses.n;
    int64_t parameters = work->batch.model.penalty_count + work->batch.model.theta_count;
    work->coefficients = gamnum_batch(GAMNUM_F64, NULL, call->p, GN_BATCH_COLUMNS, length);
    work->parameters = gamnum_batch(GAMNUM_F64, NULL, parameters, 1, length);
    work->reports = gamnum_batch(GAMNUM_F64, NULL, 1, GN_CHOSEN_COUNT, length);
    double *outputs[3];
    work->memory = GN_UNZEROED_WORKSPACE(GN_ARRAY_2D(work->buffer, n, length),
                                         GN_ARRAY(outputs[0], gn_elements(work->coefficients)),
                                         GN_ARRAY(outputs[1], gn_elements(work->parameters)),
                                         GN_ARRAY(outputs[2], gn_elements(work->reports)));
    if (!work->memory) {
        return gn_no_memory(call->design->context);
    }
    work->coefficients.data = outputs[0];
    work->parameters.data = parameters > 0 ? outputs[1] : NULL;
    work->reports.data = outputs[2];
    return GAMNUM_OK;
}

static gamnum_status run_fast_path(many_reml *work) {
    gn_many_call *call = &work->call;
    int64_t length = work->y.cols;
    gamnum_view squares = gamnum_batch(GAMNUM_F64, NULL, call->p, call->p, call->count);
    gn_job job = gn_batch_job(&work->batch);
    gn_many_set_rows(call, &job, work->y, work->first);
    job.operand[GN_MANY_COEFFICIENTS] = gn_items(work->coefficients, 0, length);
    job.operand[GN_MANY_PARAMETERS] = gn_items(work->parameters, 0, length);
    job.operand[GN_MANY_REPORT] = gn_items(work->reports, 0, length);
    squares.data = call->fits->covariance;
    job.operand[GN_MANY_COVARIANCE] = gn_items(squares, work->first, length);
    squares.data = call->fits->information;
    job.operand[GN_MANY_INFORMATION] = gn_items(squares, work->first, length);
    return gn_route(call->design->context, &job);
}

static void record_fast(void *shared, int64_t item, int worker) {
    (void)worker;
    const many_reml *work = shared;
    gamnum_fits *fits = work->call.fits;
    int64_t response = work->first + item;
    const double *report = gn_at(work->reports, 0, 0, item);
    fits->careful[response] = report[GN_CHOSEN_FINISHED] == 0;
    if (fits->careful[response]) {
        return;
    }
    gn_fits_take_chosen(fits, response, work->batch.model.n, report,
                        gn_items(work->coefficients, item, 1).data,
                        gn_items(work->parameters, item, 1).data);
    gn_row_model rows = work->batch.model.rows;
    for (int64_t k = 0; k < fits->theta_count; k++) {
        rows.theta[k] = fits->thetas[response * fits->theta_count + k];
    }
    gn_many_subtract_excess(&work->call, response, &rows,
                            gn_block(work->y, 0, item, work->y.rows, 1), 1);
}

static gamnum_status run_chunk(many_reml *work, int64_t length) {
    gn_many_call *call = &work->call;
    int threads = call->design->context->settings.threads;
    work->y = gn_responses_read(&work->responses, work->first, length, work->buffer, threads);
    gn_fill(work->reports, 0);
    GN_CHECK(work->batch.obstacle ? GAMNUM_OK : run_fast_path(work));
    /* Only the beta family's excess takes any time. */
    gn_parallel_for(call->model.family == GAMNUM_FAMILY_BETA ? threads : 1, length, record_fast,
                    work);
    GN_CHECK(gn_careful_run(&work->careful, work->y, work->first));
    return gn_many_report_progress(call, work->first + length);
}

static gamnum_status fit_all(many_reml *work, const gamnum_model *given,
                             const gamnum_responses *responses) {
    gn_many_call *call = &work->call;
    GN_CHECK(check_call(work, given, responses));
    call->fits = gn_fits_allocate(call->p, call->count);
    if (!call->fits || !gn_fits_add_smoothing(call->fits, &call->model)) {
        return gn_no_memory(call->design->context);
    }
    call->fits->has_scale = gn_estimates_scale(&call->model);
    GN_CHECK(call->count > 0 ? prepare_chunks(work) : GAMNUM_OK);
    for (; work->first < call->count; work->first += work->chunk_length) {
        GN_CHECK(run_chunk(work, gn_min(work->chunk_length, call->count - work->first)));
    }
    return GAMNUM_OK;
}

gamnum_status gamnum_reml_many(gamnum_design *design, const gamnum_model *model,
                               const gamnum_responses *responses, gamnum_fits **fits) {
    many_reml work = {.careful.call = &work.call};
    GN_CHECK(gn_many_begin(&work.call, "reml_many", design, fits));
    gamnum_status status = fit_all(&work, model, responses);
    gn_careful_close(&work.careful);
    gn_batch_close(&work.batch);
    free(work.memory);
    return gn_many_end(&work.call, status, fits);
}
