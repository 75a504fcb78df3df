/* Means, residuals and log likelihoods, from the same formulas as the fit. */
#include "base/family/saturated.h"
#include "base/parallel.h"
#include "src/fit/model.h"

enum { ROWS_A_TASK = 1 << 13 };

/* An infinite eta counts as this, where every mean has reached its limit and no square overflows.
 */
static const double largest_eta = 1e150;

typedef struct row_request {
    gamnum_model model;
    gn_row_model rows;
    gamnum_view eta, result;
    double scale;
    gamnum_row_kind kind;
} row_request;

static double log_likelihood(const row_request *request, int64_t row, gn_unit unit) {
    const gamnum_model *model = &request->model;
    double precision = gn_family_of(model->family).has_scale ? 1 / request->scale : 1;
    gn_saturated saturated = {0};
    gn_sum_saturated(&request->rows, model->y, model->weights, row, row + 1, precision, &saturated);
    return saturated.value - gn_prior_weight(model, row) * precision * unit.half_deviance;
}

/* That of y - mu. The score has it even where mu rounds to y, unless the link's mean falls or the
 * likelihood peaks elsewhere. */
static double residual_sign(const gn_row_model *rows, double y, double eta, gn_unit unit) {
    if (rows->family == GAMNUM_FAMILY_BETA) {
        return y - gn_inverse_link(rows, eta);
    }
    return gn_link_power(rows) < 0 ? -unit.score : unit.score;
}

static double value_of_row(const row_request *request, int64_t row) {
    const gamnum_model *model = &request->model;
    double eta = gn_element(request->eta, row, 0);
    if (request->kind == GAMNUM_ROW_MEAN || isnan(eta)) {
        return isnan(eta) ? eta : gn_inverse_link(&request->rows, eta);
    }
    double prior_weight = gn_prior_weight(model, row);
    if (prior_weight == 0 && request->kind != GAMNUM_ROW_WORKING_RESIDUAL) {
        return 0;
    }
    double y = gn_response_at(model, row);
    const gn_row_model *rows = &request->rows;
    eta = isinf(eta) ? copysign(largest_eta, eta) : eta;
    gn_unit unit = gn_family_unit(rows, y, eta);
    if (isnan(unit.half_deviance) && request->kind != GAMNUM_ROW_WEIGHT) {
        return NAN;
    }
    double sign = residual_sign(rows, y, eta, unit);
    switch (request->kind) {
    case GAMNUM_ROW_WEIGHT: return prior_weight * unit.fisher;
    case GAMNUM_ROW_DEVIANCE_RESIDUAL:
        unit.half_deviance -= gn_least_half_deviance(rows, y);
        return copysign(sqrt(2 * prior_weight * fmax(unit.half_deviance, 0)), sign);
    case GAMNUM_ROW_PEARSON_RESIDUAL:
        return copysign(sqrt(prior_weight) * gn_pearson_at(rows, y, eta, unit), sign);
    case GAMNUM_ROW_WORKING_RESIDUAL:
        return unit.score == 0 ? 0 : unit.score / (unit.newton != 0 ? unit.newton : unit.fisher);
    default: return log_likelihood(request, row, unit);
    }
}

static void fill_rows(void *shared, int64_t task, int worker) {
    (void)worker;
    const row_request *request = shared;
    int64_t end = gn_min((task + 1) * ROWS_A_TASK, request->eta.rows);
    for (int64_t row = task * ROWS_A_TASK; row < end; row++) {
        *(double *)gn_at(request->result, row, 0, 0) = value_of_row(request, row);
    }
}

gamnum_status gamnum_row_values(gamnum_context *context, const gamnum_model *model, gamnum_view eta,
                                double scale, gamnum_row_kind kind, gamnum_view result) {
    static const char call[] = "row_values";
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    row_request request = {.eta = eta, .result = result, .scale = scale, .kind = kind};
    GN_CHECK(gn_read_model(context, model, false, &request.model));
    if (request.model.custom) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "custom", 0,
                          "%s: the family must be a built-in one", call);
    }
    GN_CHECK(gn_require_thetas(context, &request.model));
    request.rows = gn_row_model_of(&request.model);
    if ((unsigned)kind > GAMNUM_ROW_LOG_LIKELIHOOD) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "kind", 0,
                          "%s: kind is not a gamnum_row_kind", call);
    }
    bool uses_scale = kind == GAMNUM_ROW_LOG_LIKELIHOOD && gn_family_of(model->family).has_scale;
    if (uses_scale && !(scale > 0 && isfinite(scale))) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "scale", 0,
                          "%s: scale must be positive and finite", call);
    }
    int64_t n = eta.rows;
    GN_CHECK(gn_check_shape(context, call, "eta", eta, n, 1));
    GN_CHECK(gn_check_output(context, call, "result", result, n, 1));
    if (kind != GAMNUM_ROW_MEAN && kind != GAMNUM_ROW_WEIGHT) {
        GN_CHECK(gn_check_shape(context, call, "y", model->y, n, 1));
    }
    double tally[GN_TALLY_COUNT] = {0};
    GN_CHECK(gn_tally_rows(context, call, &request.model, n, tally));
    gn_parallel_for(context->settings.threads, gn_ceil_div(n, ROWS_A_TASK), fill_rows, &request);
    return GAMNUM_OK;
}
