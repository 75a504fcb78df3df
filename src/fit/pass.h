/* What a pass over a model's rows reads, and what it finds. */
#ifndef GN_FIT_PASS_H
#define GN_FIT_PASS_H

#include "src/fit/model.h"

/* A design and a checked model, with the device's copies of the model's vectors. */
typedef struct gn_data {
    gamnum_design *design;
    const gamnum_model *model;
    gn_cache y_cache, weights_cache, offset_cache;
} gn_data;

gn_data gn_data_open(gamnum_design *design, const gamnum_model *model);
void gn_data_close(gn_data *data);

static inline bool gn_has_constant_weights(const gn_data *data) {
    return gn_is_linear(data->model->family, data->model->link);
}

/* After a pass's sums come the penalty and its rounding. */
enum { GN_TOTAL_PENALTY = GN_SUM_COUNT, GN_TOTAL_PENALTY_NOISE, GN_TOTAL_COUNT };

/* Coefficients, and what a pass found there. */
typedef struct gn_point {
    gn_row_model rows;
    double *beta;
    int64_t weights_id; /* positive; points with the same one have the same X'WX */
    double *score,
        *totals;      /* p, and GN_TOTAL_COUNT straight after, so that shards sum them at once */
    double objective; /* the penalized deviance; infinite if a row is out of range */
} gn_point;

/* True if the weights are Newton's, and not yet raised all the way to Fisher's. */
static inline bool gn_may_be_indefinite(const gn_point *point) {
    return point->rows.weights == GN_NEWTON && point->rows.fisher_fraction < 1;
}

static inline bool gn_has_negative_weights(const gn_point *point) {
    return gn_may_be_indefinite(point) && point->totals[GN_SUM_NEGATIVE] > 0;
}

/* A job of pirls_pass or pirls_qr with its inputs set. It points to `rows` and `beta`. */
gn_job gn_pass_job(gn_data *data, const gn_op *op, const gn_row_model *rows, const double *beta);

#endif
