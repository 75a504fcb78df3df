#include "src/fit/pass.h"

#include "src/route/devices.h"

gn_data gn_data_open(gamnum_design *design, const gamnum_model *model) {
    const gn_cache empty = {.expected_uses = design->cache.expected_uses};
    return (gn_data){design, model, empty, empty, empty};
}

void gn_data_close(gn_data *data) {
    gn_cache_drop(&data->y_cache);
    gn_cache_drop(&data->weights_cache);
    gn_cache_drop(&data->offset_cache);
}

gn_job gn_pass_job(gn_data *data, const gn_op *op, const gn_row_model *rows, const double *beta) {
    const gamnum_model *model = data->model;
    gn_job job = gn_design_job(data->design, op);
    job.parameters = rows;
    job.operand[GN_DESIGN_B] = gamnum_vector(beta, data->design->x.cols);
    job.operand[GN_DESIGN_Y] = model->y;
    job.operand[GN_DESIGN_W] = model->weights;
    job.operand[GN_DESIGN_OFFSET] = model->offset;
    job.cache[GN_DESIGN_Y] = &data->y_cache;
    job.cache[GN_DESIGN_W] = gn_present(model->weights) ? &data->weights_cache : NULL;
    job.cache[GN_DESIGN_OFFSET] = gn_present(model->offset) ? &data->offset_cache : NULL;
    return job;
}
