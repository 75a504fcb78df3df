#include "src/fit/many/batch.h"

#include "base/elements.h"
#include "base/family/saturated.h"
#include "base/workspace.h"
#include "src/fit/many/basis.h"
#include "src/fit/pirls/pirls.h"
#include "src/fit/smoothing/start.h"
#include "src/route/devices.h"
#include "src/route/router.h"

#include <stdlib.h>

/* Beyond this the search's own matrices, of this order, would outweigh the fit's. */
enum { MOST_PENALTIES = 64 };

typedef struct preparation {
    gn_batch *batch;
    gamnum_design *design;
    const gamnum_model *model;
    gn_penalties penalties; /* at sp that balance the data, where they are free */
    double *data, *log_sp;  /* the first is diag(X'WX) */
    double weight;          /* of all rows */
    gamnum_view gram, ones;
    gamnum_fit *constant; /* the least-squares fit to a response of ones */
} preparation;

static const char *obstacle_in(const gamnum_design *design, const gamnum_model *model) {
    if (model->custom) {
        return "the family is the caller's own";
    }
    if (design->context->policy.device == GN_DEVICE_GPU && !gn_saturated_is_closed(model->family)) {
        return "no GPU kernel sums this family's series";
    }
    if (design->x.cols > GN_BATCH_LARGEST_ORDER || model->penalty_count > MOST_PENALTIES) {
        return "the model has too many coefficients or penalties";
    }
    return NULL;
}

/* It also finds the columns that neither the data nor the penalties determine. */
static gamnum_status fit_constant(preparation *work) {
    const gamnum_model *model = work->model;
    gamnum_design *design = work->design;
    gamnum_view weights = model->weights.cols == 1 ? model->weights : gamnum_none();
    GN_CHECK(gamnum_design_crossprod(design, weights, gamnum_none(), work->gram, gamnum_none()));
    for (int64_t j = 0; j < design->x.cols; j++) {
        work->data[j] = gn_element(work->gram, j, j);
    }
    GN_CHECK(gn_choose_first_sp(design->context, &work->penalties, work->data, work->log_sp));
    for (int64_t j = 0; j < model->penalty_count; j++) {
        const gamnum_penalty *penalty = &model->penalties[j];
        work->penalties.sp[j] = penalty->fixed ? penalty->sp : exp(work->log_sp[j]);
    }
    gn_fill(work->ones, 1);
    for (int64_t i = 0; i < design->x.rows; i++) {
        work->weight += gn_present(weights) ? gn_element(weights, i, 0) : 1;
    }
    gamnum_model plain = {.link = GAMNUM_LINK_IDENTITY,
                          .y = work->ones,
                          .weights = weights,
                          .penalties = model->penalties,
                          .penalty_count = model->penalty_count,
                          .tolerance = 1e-10,
                          .max_iterations = 20,
                          .gamma = 1};
    gamnum_status status = gn_pirls(design, &plain, &work->penalties, NULL, &work->constant);
    return work->constant ? GAMNUM_OK : status;
}

static gn_batch_model describe(const gamnum_model *model, const gamnum_fit *constant) {
    gn_family family = gn_family_of(model->family);
    gn_batch_model batch = {.rows = gn_row_model_of(model),
                            .criterion = model->criterion,
                            .gamma = model->gamma,
                            .scale = gn_estimates_scale(model) ? 0
                                     : model->scale > 0        ? model->scale
                                                               : 1,
                            .tolerance = model->tolerance,
                            .max_iterations = (int)gn_min(model->max_iterations, INT32_MAX),
                            .p = (int)constant->p,
                            .n = (int)constant->rank,
                            .penalty_count = (int)model->penalty_count,
                            .theta_count = family.theta_count};
    for (int t = 0; t < family.theta_count; t++) {
        batch.thetas[t] = gn_read_theta(model, t);
    }
    return batch;
}

static bool has_rival(const gamnum_model *model, int64_t j) {
    const gamnum_penalty *own = &model->penalties[j];
    int64_t own_end = own->first + own->s.rows * gn_max(own->repeats, 1);
    for (int64_t k = 0; k < model->penalty_count; k++) {
        const gamnum_penalty *other = &model->penalties[k];
        if (k != j && !other->fixed && other->first < own_end &&
            own->first < other->first + other->s.rows * gn_max(other->repeats, 1)) {
            return true;
        }
    }
    return false;
}

static void list_numbers(const preparation *work, gn_batch_numbers numbers) {
    const gn_batch_model *batch = &work->batch->model;
    int64_t count = batch->penalty_count;
    for (int64_t j = 0; j < count; j++) {
        const gamnum_penalty *penalty = &work->model->penalties[j];
        numbers.sp[j + GN_SP_GIVEN * count] = penalty->sp;
        numbers.sp[j + GN_SP_LEAST * count] = penalty->min_sp;
        numbers.sp[j + GN_SP_IS_FREE * count] = !penalty->fixed;
        numbers.sp[j + GN_SP_HAS_RIVAL * count] = has_rival(work->model, j);
    }
    gn_gemv(1, gamnum_matrix(numbers.coordinates, batch->n, batch->p), GN_AS_IS,
            gamnum_vector(work->constant->beta, batch->p), 0,
            gamnum_vector(numbers.constant, batch->n));
}

static gamnum_status change_basis(const preparation *work) {
    gn_batch *batch = work->batch;
    gn_batch_model *model = &batch->model;
    gamnum_design *design = work->design;
    *model = describe(work->model, work->constant);
    /* An odd number of cache lines between X's columns keeps them off each other's sets. */
    batch->memory = GN_WORKSPACE(GN_MATRIX(batch->numbers, gn_batch_number_count(model), 1),
                                 GN_MATRIX(batch->x, gn_round_up(design->x.rows, 8) | 8, model->n));
    if (!batch->memory) {
        return gn_no_memory(design->context);
    }
    batch->x.rows = design->x.rows;
    gn_batch_numbers numbers = gn_batch_numbers_in(model, batch->numbers.data);
    gn_basis basis;
    GN_CHECK(gn_find_basis(design->context, &work->penalties, work->gram, work->constant, numbers,
                           &basis));
    if (!basis.exists) {
        batch->obstacle = "no coefficients make every penalty diagonal";
        return GAMNUM_OK;
    }
    model->penalized = (int)basis.penalized;
    model->unpenalized = model->p - model->penalized;
    model->hessian_shift = basis.hessian_shift;
    model->score_shift = model->criterion == GAMNUM_CRITERION_REML ? basis.dropped_shift : 0;
    model->has_intercept = work->constant->penalized_deviance < 1e-12 * work->weight;
    list_numbers(work, numbers);
    return gamnum_design_multiply(
        design, gamnum_transposed(gamnum_matrix(numbers.basis, model->n, model->p)), batch->x);
}

static gamnum_status prepare(preparation *work) {
    GN_CHECK(fit_constant(work));
    if (work->constant->rank == 0) {
        work->batch->obstacle = "every column is dropped";
        return GAMNUM_OK;
    }
    return change_basis(work);
}

gamnum_status gn_batch_open(gn_batch *batch, gamnum_design *design, const gamnum_model *model,
                            const gn_penalties *penalties) {
    *batch = (gn_batch){.obstacle = obstacle_in(design, model),
                        .x_cache.expected_uses = design->cache.expected_uses};
    for (int t = 0; model->criterion == GAMNUM_CRITERION_GCV && t < model->theta_count; t++) {
        if (!model->custom && !gn_read_theta(model, t).fixed) {
            return gn_fail_at(design->context, GAMNUM_INVALID_ARGUMENT, "criterion", 0,
                              "reml_many: GCV estimates no theta: fix each, or use REML or ML");
        }
    }
    if (batch->obstacle) {
        return GAMNUM_OK;
    }
    int64_t p = design->x.cols;
    preparation work = {.batch = batch, .design = design, .model = model, .penalties = *penalties};
    void *memory =
        GN_WORKSPACE(GN_ARRAY(work.penalties.sp, penalties->count),
                     GN_ARRAY(work.log_sp, penalties->count), GN_ARRAY(work.data, p),
                     GN_MATRIX(work.gram, p, p), GN_MATRIX(work.ones, design->x.rows, 1));
    gamnum_status status = memory ? prepare(&work) : gn_no_memory(design->context);
    gamnum_fit_free(work.constant);
    free(memory);
    return status;
}

void gn_batch_close(gn_batch *batch) {
    gn_cache_drop(&batch->x_cache);
    free(batch->memory);
}

gn_job gn_batch_job(gn_batch *batch) {
    return (gn_job){.op = &gn_op_reml_many,
                    .operand = {[GN_MANY_X] = batch->x, [GN_MANY_NUMBERS] = batch->numbers},
                    .cache = {[GN_MANY_X] = &batch->x_cache},
                    .parameters = &batch->model};
}
