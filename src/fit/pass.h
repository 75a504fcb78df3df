/* What a pass over a model's rows reads, and what it finds. */
#ifndef GN_FIT_PASS_H
#define GN_FIT_PASS_H

#include "src/fit/model.h"

/* A design and a checked model, with the device's copies of the model's vectors. */
typedef struct gn_data {
    gamnum_design *design;
    const gamnum_model *model;
    gn_cache y_cache, weights_cache, offset_cache;
    double *thetas; /* the present values of the model's */

    /* n each, for a custom family alone. A solver may run its last job for X'WX again, so QR jobs
     * have their own weights. */
    double *row_scores, *gram_weights, *root_weights;
    void *memory;
} gn_data;

/* A zeroed one may be closed. */
gamnum_status gn_data_open(gn_data *data, gamnum_design *design, const gamnum_model *model);
void gn_data_close(gn_data *data);

static inline bool gn_has_constant_weights(const gn_data *data) {
    return !data->model->custom && gn_is_linear(data->model->family, data->model->link);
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
    double *eta, *newton, *fisher; /* n each, for a custom family alone */
} gn_point;

/* True if the weights are Newton's, and not yet raised all the way to Fisher's. */
static inline bool gn_may_be_indefinite(const gn_point *point) {
    return point->rows.weights == GN_NEWTON && point->rows.fisher_fraction < 1;
}

static inline bool gn_has_negative_weights(const gn_point *point) {
    return gn_may_be_indefinite(point) && point->totals[GN_SUM_NEGATIVE] > 0;
}

/* A job of pirls_pass or pirls_qr with its inputs set. It points to `rows` and the point's beta,
 * and NULL rows ask for the prior weights. For a custom family, it yields GRAM or ROOT alone, from
 * the weights that the point's own pass found. */
gn_job gn_pass_job(gn_data *data, const gn_op *op, const gn_row_model *rows, const gn_point *at);

/* Replaces the point's eta (n) by its working weights. */
void gn_weigh_rows(const gn_data *data, const gn_point *at, double *eta);

#endif
