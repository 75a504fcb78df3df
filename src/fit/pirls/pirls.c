/* A penalized GLM fit, from the call to its result. */
#include "src/fit/pirls/fitter.h"
#include "src/route/devices.h"
#include "src/route/router.h"

#include <stdlib.h>
#include <string.h>

static gamnum_status equip(gn_fitter *fitter) {
    gamnum_design *design = fitter->design;
    int64_t p = fitter->p;
    int64_t point_length = 2 * p + GN_TOTAL_COUNT;
    int64_t penalty_length = fitter->penalties->rows > 0 ? p * p : 0;
    GN_CHECK(gn_normal_open(&fitter->normal, design));
    fitter->fit = gn_fit_allocate(fitter);
    fitter->memory = gn_zeros(2 * point_length + GN_NEWS_COUNT + 3 * p + penalty_length);
    if (!fitter->fit || !fitter->memory) {
        return gn_no_memory(design->context);
    }
    for (int i = 0; i < 2; i++) {
        double *beta = fitter->memory + i * point_length;
        fitter->points[i] = (gn_point){.beta = beta, .score = beta + p, .totals = beta + 2 * p};
    }
    fitter->here = &fitter->points[0];
    fitter->next = &fitter->points[1];
    fitter->news = fitter->memory + 2 * point_length;
    fitter->step = fitter->news + GN_NEWS_COUNT;
    fitter->normal.dropped = fitter->dropped = fitter->step + p;
    fitter->gradient = fitter->dropped + p;
    if (penalty_length > 0) {
        fitter->total_penalty = fitter->gradient + p;
        gn_penalties_add_to(fitter->penalties, fitter->total_penalty);
        fitter->normal.penalty = gamnum_matrix(fitter->total_penalty, p, p);
    }
    return GAMNUM_OK;
}

/* The result's status is left GAMNUM_OK by any failure that does not fill it. */
static gamnum_status run(gn_fitter *fitter) {
    gamnum_context *context = fitter->design->context;
    GN_CHECK(gn_read_response(fitter->design, fitter->model, &fitter->response));
    GN_CHECK(equip(fitter));
    char message[sizeof context->message] = "";
    GN_CHECK(gn_start(fitter, fitter->selects ? gamnum_none() : fitter->model->start));
    gamnum_status status = fitter->selects ? gn_select_smoothing(fitter) : gn_descend(fitter);
    if (status != GAMNUM_OK) {
        if (status != GAMNUM_NOT_CONVERGED || fitter->here->rows.start_fraction > 0) {
            return status;
        }
        memcpy(message, context->message, sizeof message);
    }
    GN_CHECK(gn_conclude(fitter));
    fitter->fit->status = status;
    return gn_fail(context, status, "%s", message);
}

gamnum_status gn_pirls(gamnum_design *design, const gamnum_model *model, gn_penalties *penalties,
                       bool selects, gamnum_fit **fit) {
    const gn_cache fresh = {.expected_uses = design->cache.expected_uses};
    gn_fitter fitter = {.design = design,
                        .model = model,
                        .penalties = penalties,
                        .selects = selects,
                        .p = design->x.cols,
                        .y_cache = fresh,
                        .weights_cache = fresh,
                        .offset_cache = fresh};
    gamnum_status status = run(&fitter);
    if (fitter.fit && fitter.fit->status == status) {
        *fit = fitter.fit;
    } else {
        gamnum_fit_free(fitter.fit);
    }
    gn_cache_drop(&fitter.y_cache);
    gn_cache_drop(&fitter.weights_cache);
    gn_cache_drop(&fitter.offset_cache);
    gn_normal_close(&fitter.normal);
    gn_stack_close(&fitter.stack);
    free(fitter.memory);
    return status;
}

static gamnum_status check_and_fit(gamnum_design *design, const gamnum_model *given, bool selects,
                                   gamnum_fit **fit) {
    gamnum_context *context = design->context;
    if (!fit) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "pirls: fit is NULL");
    }
    gamnum_model model;
    GN_CHECK(gn_read_model(context, given, false, &model));
    gn_penalties penalties;
    gamnum_status status = gn_penalties_open(&penalties, context, design->x.cols, model.penalties,
                                             model.penalty_count);
    if (status == GAMNUM_OK) {
        status = gn_pirls(design, &model, &penalties, selects, fit);
    }
    gn_penalties_close(&penalties);
    return status;
}

static gamnum_status fit_on_all_shards(gamnum_design *design, const gamnum_model *model,
                                       bool selects, gamnum_fit **fit) {
    if (fit) {
        *fit = NULL;
    }
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    gamnum_status status = gn_shards_finish(design, check_and_fit(design, model, selects, fit));
    if (fit && *fit && (*fit)->status != status) {
        gamnum_fit_free(*fit);
        *fit = NULL;
    }
    return status;
}

gamnum_status gamnum_pirls(gamnum_design *design, const gamnum_model *model, gamnum_fit **fit) {
    return fit_on_all_shards(design, model, false, fit);
}

gamnum_status gamnum_reml(gamnum_design *design, const gamnum_model *model, gamnum_fit **fit) {
    return fit_on_all_shards(design, model, true, fit);
}
