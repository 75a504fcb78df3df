#include "src/fit/many/careful.h"

#include "base/workspace.h"
#include "cpu/blas/threads.h"
#include "src/context/log.h"

#include <inttypes.h>
#include <stdlib.h>

/* Up to this n p^2, a fit takes under a second and has little use for threads or a GPU. */
static const double small_fit_flops = 1e8;

/* Between two reports of progress. With several, a slow fit leaves fewer threads idle. */
enum { SLOTS_PER_THREAD = 4 };

typedef struct gn_careful_slot {
    int64_t response;
    gamnum_view y;
    gamnum_status status;
    gamnum_fit *fit;
    gamnum_context context; /* if it runs beside others */
} slot;

static int thread_count(const gamnum_design *design) {
    double p = (double)design->x.cols;
    bool needs_gpu = gn_on_device(design->x) || design->context->policy.device == GN_DEVICE_GPU;
    bool is_small = (double)design->x.rows * p * p <= small_fit_flops;
    return is_small && !needs_gpu && gn_blas_allows_threads() ? design->context->settings.threads
                                                              : 1;
}

static gamnum_status allocate(gn_careful *careful) {
    gamnum_design *design = careful->call->design;
    careful->threads = thread_count(design);
    careful->slot_count = careful->threads > 1 ? SLOTS_PER_THREAD * careful->threads : 1;
    careful->memory =
        GN_WORKSPACE(GN_ARRAY(careful->slots, careful->slot_count),
                     GN_ARRAY_2D(careful->rows, design->x.rows, 2 * (int64_t)careful->threads));
    return careful->memory ? GAMNUM_OK : gn_no_memory(design->context);
}

/* Gives each missing value a weight of zero, and counts the rows that are left. */
static int64_t take_rows(gamnum_model *model, gamnum_view response, double *rows) {
    int64_t n = response.rows;
    int64_t in_use = 0;
    for (int64_t i = 0; i < n; i++) {
        double y = gn_element(response, i, 0);
        rows[i] = isnan(y) ? 0 : y;
        rows[n + i] = isnan(y) ? 0 : gn_prior_weight(model, i);
        in_use += rows[n + i] > 0;
    }
    model->y = gamnum_vector(rows, n);
    model->weights = gamnum_vector(rows + n, n);
    return in_use;
}

/* The caller's options, but on one thread of the CPU, and with no log. */
static gamnum_design private_design(const gamnum_design *design, gamnum_context *context) {
    *context = (gamnum_context){.policy = design->context->policy,
                                .settings = design->context->settings,
                                .solver = design->context->solver};
    context->policy.device = GN_DEVICE_CPU;
    context->settings.threads = 1;
    gn_clear_error(context);
    return (gamnum_design){.context = context,
                           .x = design->x,
                           .terms = design->terms,
                           .shard.count = 1,
                           .x_is_finite = design->x_is_finite};
}

/* A fit on the calling thread may be long, and can be cancelled at any iteration. */
static int pass_progress_on(const gamnum_progress *progress, void *data) {
    (void)progress;
    const gn_careful *careful = data;
    return gn_many_report_progress(careful->call, careful->slots->response) != GAMNUM_OK;
}

static void fit_slot(void *shared, int64_t task, int worker) {
    gn_careful *careful = shared;
    const gn_many_call *call = careful->call;
    slot *own = &careful->slots[task];
    gamnum_model model = gn_many_single_model(call, own->response);
    model.wants_roots = call->fits->information != NULL;
    call->fits->rows_in_use[own->response] =
        take_rows(&model, own->y, careful->rows + 2 * own->y.rows * worker);
    if (careful->threads > 1) {
        gamnum_design design = private_design(call->design, &own->context);
        own->status = gamnum_reml(&design, &model, &own->fit);
    } else {
        model.progress = pass_progress_on;
        model.progress_data = careful;
        own->status = gamnum_reml(call->design, &model, &own->fit);
    }
}

static gamnum_status run_slots(gn_careful *careful, int64_t count) {
    gn_many_call *call = careful->call;
    double started = gn_seconds();
    gn_blas_parallel_for(careful->threads, count, fit_slot, careful);
    gamnum_status status = GAMNUM_OK;
    for (slot *own = careful->slots; own < careful->slots + count; own++) {
        const gamnum_context *maker = careful->threads > 1 ? &own->context : call->design->context;
        status = status != GAMNUM_OK
                     ? status
                     : gn_many_record(call, own->response, own->status, own->fit, maker);
        gamnum_fit_free(own->fit);
    }
    careful->total += count;
    careful->seconds += gn_seconds() - started;
    return status;
}

gamnum_status gn_careful_run(gn_careful *careful, gamnum_view y, int64_t first) {
    int64_t filled = 0;
    for (int64_t k = 0; k < y.cols; k++) {
        if (!careful->call->fits->careful[first + k]) {
            continue;
        }
        GN_CHECK(careful->memory ? GAMNUM_OK : allocate(careful));
        if (filled == careful->slot_count) {
            GN_CHECK(run_slots(careful, filled));
            GN_CHECK(gn_many_report_progress(careful->call, first + k));
            filled = 0;
        }
        careful->slots[filled].response = first + k;
        careful->slots[filled++].y = gn_block(y, 0, k, y.rows, 1);
    }
    return filled > 0 ? run_slots(careful, filled) : GAMNUM_OK;
}

static void log_total(const gn_careful *careful) {
    const gn_many_call *call = careful->call;
    char reason[GN_MESSAGE_SIZE];
    gn_format(reason, sizeof reason, "%" PRId64 " of %" PRId64 " responses took the careful path",
              careful->total, call->count);
    bool on_gpu = careful->threads == 1 &&
                  (gn_present(call->design->cache.copy) || gn_on_device(call->design->x));
    gamnum_event event = {.op = "careful_fits",
                          .type = GAMNUM_F64,
                          .rows = call->design->x.rows,
                          .cols = call->p,
                          .count = careful->total,
                          .backend = on_gpu ? GAMNUM_GPU : GAMNUM_CPU,
                          .kernel = "reml",
                          .devices = "",
                          .rule = "declined",
                          .reason = reason,
                          .gate = "",
                          .precision = "full",
                          .note = careful->obstacle ? careful->obstacle : "",
                          .seconds = careful->seconds};
    gn_log_event(call->design->context, &event);
}

void gn_careful_close(gn_careful *careful) {
    if (careful->total > 0) {
        log_total(careful);
    }
    free(careful->memory);
}
