/* Many responses on one design, each with its own smoothing parameters. */
#include "base/workspace.h"
#include "src/fit/many/careful.h"
#include "src/fit/many/fits.h"
#include "src/fit/many/responses.h"
#include "src/fit/model.h"
#include "src/route/router.h"

#include <stdlib.h>

/* A chunk is long enough to fill a GPU, unless its responses would take much memory as doubles. */
enum { MOST_IN_CHUNK = 8192, CHUNK_RESPONSE_DOUBLES = 1 << 24 };

typedef struct many_reml {
    gn_many_call call;
    gn_responses responses;
    gn_careful careful;
    int64_t longest_chunk;
    double *y; /* a chunk's, unless the responses are ready */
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

static gamnum_status allocate(many_reml *work) {
    gn_many_call *call = &work->call;
    int64_t n = gn_responses_are_ready(&work->responses) ? 0 : work->responses.n;
    int64_t room = gn_ceil_div(CHUNK_RESPONSE_DOUBLES, gn_max(n, 1));
    work->longest_chunk = gn_min(gn_min(room, MOST_IN_CHUNK), call->count);
    work->memory = GN_UNZEROED_WORKSPACE(GN_ARRAY_2D(work->y, n, work->longest_chunk));
    call->fits = gn_fits_allocate(call->p, call->count);
    if (!work->memory || !call->fits ||
        !gn_fits_add_smoothing(call->fits, &call->model,
                               work->responses.matrix.wants_covariances)) {
        return gn_no_memory(call->design->context);
    }
    call->fits->has_scale = gn_estimates_scale(&call->model);
    return GAMNUM_OK;
}

static gamnum_status run_chunk(many_reml *work, int64_t first, int64_t length) {
    gn_many_call *call = &work->call;
    gamnum_view y = gn_responses_read(&work->responses, first, length, work->y,
                                      call->design->context->settings.threads);
    for (int64_t k = 0; k < length; k++) {
        call->fits->careful[first + k] = true;
    }
    GN_CHECK(gn_careful_run(&work->careful, y, first));
    return gn_many_report_progress(call, first + length);
}

static gamnum_status fit_all(many_reml *work, const gamnum_model *given,
                             const gamnum_responses *responses) {
    gn_many_call *call = &work->call;
    GN_CHECK(check_call(work, given, responses));
    GN_CHECK(allocate(work));
    for (int64_t first = 0, length; first < call->count; first += length) {
        length = gn_min(gn_many_chunk_length(call, &gn_op_pirls_many, work->longest_chunk),
                        call->count - first);
        GN_CHECK(run_chunk(work, first, length));
    }
    return GAMNUM_OK;
}

gamnum_status gamnum_reml_many(gamnum_design *design, const gamnum_model *model,
                               const gamnum_responses *responses, gamnum_fits **fits) {
    many_reml work = {.careful.call = &work.call};
    GN_CHECK(gn_many_begin(&work.call, "reml_many", design, fits));
    gamnum_status status = fit_all(&work, model, responses);
    gn_careful_close(&work.careful);
    free(work.memory);
    return gn_many_end(&work.call, status, fits);
}
