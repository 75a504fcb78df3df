#include "src/fit/pass.h"

#include "base/parallel.h"
#include "base/workspace.h"
#include "src/route/devices.h"

#include <stdlib.h>

enum { ROWS_A_TASK = 1 << 13 };

static const gn_row_model least_squares = {.family = GAMNUM_FAMILY_GAUSSIAN,
                                           .link = GAMNUM_LINK_IDENTITY};

gamnum_status gn_data_open(gn_data *data, gamnum_design *design, const gamnum_model *model) {
    const gn_cache empty = {.expected_uses = design->cache.expected_uses};
    int64_t n = model->custom ? design->x.rows : 0;
    *data = (gn_data){design, model, empty, empty, empty, NULL, NULL, NULL, NULL, NULL};
    data->memory =
        GN_WORKSPACE(GN_ARRAY(data->thetas, model->theta_count), GN_ARRAY(data->row_scores, n),
                     GN_ARRAY(data->gram_weights, n), GN_ARRAY(data->root_weights, n));
    return data->memory ? GAMNUM_OK : gn_no_memory(design->context);
}

void gn_data_close(gn_data *data) {
    gn_cache_drop(&data->y_cache);
    gn_cache_drop(&data->weights_cache);
    gn_cache_drop(&data->offset_cache);
    free(data->memory);
}

typedef struct weighing {
    const gn_data *data;
    const gn_row_model *rows;
    const gn_point *at;
    double *values;
} weighing;

static void weigh_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const weighing *work = shared;
    const gamnum_model *model = work->data->model;
    for (int64_t i = task * ROWS_A_TASK; i < gn_min((task + 1) * ROWS_A_TASK, model->y.rows); i++) {
        double prior_weight = gn_prior_weight(model, i);
        if (prior_weight == 0) {
            work->values[i] = 0;
        } else if (model->custom) {
            gn_unit unit = {.fisher = work->at->fisher[i], .newton = work->at->newton[i]};
            work->values[i] = gn_working_weight(work->rows, unit);
        } else {
            gn_unit unit = gn_unit_at(work->rows, gn_element(model->y, i, 0), work->values[i]);
            work->values[i] = prior_weight * gn_working_weight(work->rows, unit);
        }
    }
}

static void weigh(weighing work) {
    const gamnum_design *design = work.data->design;
    gn_parallel_for(design->context->settings.threads, gn_ceil_div(design->x.rows, ROWS_A_TASK),
                    weigh_task, &work);
}

void gn_weigh_rows(const gn_data *data, const gn_point *at, double *eta) {
    weigh((weighing){data, &at->rows, at, eta});
}

gn_job gn_pass_job(gn_data *data, const gn_op *op, const gn_row_model *rows, const gn_point *at) {
    const gamnum_model *model = data->model;
    gn_job job = gn_design_job(data->design, op);
    job.parameters = rows && !model->custom ? rows : &least_squares;
    job.operand[GN_DESIGN_B] = gamnum_vector(at->beta, data->design->x.cols);
    job.operand[GN_DESIGN_Y] = model->y;
    job.operand[GN_DESIGN_W] = model->weights;
    job.operand[GN_DESIGN_OFFSET] = model->offset;
    job.cache[GN_DESIGN_Y] = &data->y_cache;
    job.cache[GN_DESIGN_W] = gn_present(model->weights) ? &data->weights_cache : NULL;
    job.cache[GN_DESIGN_OFFSET] = gn_present(model->offset) ? &data->offset_cache : NULL;
    if (rows && model->custom) {
        double *weights = op->id == GN_OP_PIRLS_QR ? data->root_weights : data->gram_weights;
        weigh((weighing){data, rows, at, weights});
        job.operand[GN_DESIGN_W] = gamnum_vector(weights, model->y.rows);
        job.cache[GN_DESIGN_W] = NULL;
    }
    return job;
}
