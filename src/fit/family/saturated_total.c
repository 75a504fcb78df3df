#include "src/fit/family/saturated_total.h"

#include "base/family/saturated.h"
#include "base/parallel.h"
#include "base/workspace.h"

#include <stdlib.h>
#include <string.h>

/* The rows are cut into parts by their number alone, so the sums do not depend on the threads. */
enum { MOST_PARTS = 64, LEAST_PART = 1 << 15 };

typedef struct row_sum {
    const gamnum_model *model;
    const gn_row_model *rows;
    double precision;
    int64_t part_rows;
    gn_saturated parts[MOST_PARTS];
} row_sum;

static int64_t number_count(int64_t order) { return 1 + order + order * order; }

gamnum_status gn_saturated_total_open(gn_saturated_total *total, const gn_data *data) {
    int64_t order = data->model->theta_count + 1;
    *total = (gn_saturated_total){.data = data, .order = order};
    total->memory = GN_WORKSPACE(GN_ARRAY(total->value, number_count(order)),
                                 GN_ARRAY(total->thetas, order - 1));
    GN_CHECK(total->memory ? GAMNUM_OK : gn_no_memory(data->design->context));
    total->gradient = total->value + 1;
    total->hessian = total->gradient + order;
    return GAMNUM_OK;
}

void gn_saturated_total_close(gn_saturated_total *total) { free(total->memory); }

/* ---- The table's families ---- */

static gn_saturated sum_rows(const gn_data *data, const gn_row_model *model, double precision,
                             gn_task_fn sum_part) {
    int64_t rows = data->model->y.rows;
    row_sum sum = {.model = data->model,
                   .rows = model,
                   .precision = precision,
                   .part_rows = gn_max(gn_ceil_div(rows, MOST_PARTS), LEAST_PART)};
    int64_t parts = gn_ceil_div(rows, sum.part_rows);
    gn_parallel_for(data->design->context->settings.threads, parts, sum_part, &sum);
    gn_saturated total = {0};
    for (int64_t part = 0; part < parts; part++) {
        gn_saturated_add(&total, 1, &sum.parts[part]);
    }
    return total;
}

static int64_t part_end(const row_sum *sum, int64_t part) {
    return gn_min((part + 1) * sum->part_rows, sum->model->y.rows);
}

static void sum_whole_part(void *shared, int64_t part, int worker) {
    (void)worker;
    row_sum *sum = shared;
    gn_saturated total = {0};
    gn_sum_saturated(sum->rows, sum->model->y, sum->model->weights, part * sum->part_rows,
                     part_end(sum, part), sum->precision, &total);
    sum->parts[part] = total;
}

/* Rows of equal weight in a run share one evaluation. */
static void sum_scaled_part(void *shared, int64_t part, int worker) {
    (void)worker;
    row_sum *sum = shared;
    const gamnum_model *model = sum->model;
    gn_saturated total = {0};
    for (int64_t i = part * sum->part_rows, end = part_end(sum, part), run_end = i; i < end;
         i = run_end) {
        double prior_weight = gn_prior_weight(model, i);
        while (run_end < end && gn_prior_weight(model, run_end) == prior_weight) {
            run_end++;
        }
        if (prior_weight > 0) {
            gn_log_derivatives f =
                gn_saturated_by_scale(model->family, prior_weight * sum->precision);
            total.value += (double)(run_end - i) * f.value;
            total.gradient[GN_LOG_PRECISION] += (double)(run_end - i) * f.first;
            total.hessian[GN_LOG_PRECISION][GN_LOG_PRECISION] += (double)(run_end - i) * f.second;
        }
    }
    sum->parts[part] = total;
}

static void sum_formulas(gn_saturated_total *total, const gn_row_model *model, double precision) {
    bool in_parts = gn_family_of(model->family).weighting == GN_PRECISION;
    if (in_parts && total->precision == 0) {
        total->free_part = sum_rows(total->data, model, 0, sum_whole_part).value;
    }
    gn_saturated sum =
        sum_rows(total->data, model, precision, in_parts ? sum_scaled_part : sum_whole_part);
    int64_t order = total->order;
    *total->value = total->free_part + sum.value;
    for (int64_t k = 0; k < order; k++) {
        int64_t own = k < order - 1 ? k : GN_LOG_PRECISION;
        total->gradient[k] = sum.gradient[own];
        for (int64_t j = 0; j < order; j++) {
            total->hessian[j + k * order] = sum.hessian[j < order - 1 ? j : GN_LOG_PRECISION][own];
        }
    }
}

/* ---- A custom family ---- */

/* Its last variable is the log of the scale, so those derivatives change sign. */
static gamnum_status sum_callback(const gn_saturated_total *total, double precision) {
    const gn_data *data = total->data;
    const gamnum_custom_family *custom = data->model->custom;
    int64_t order = total->order;
    int64_t last = order - 1;
    memset(total->value, 0, (size_t)number_count(order) * sizeof(double));
    if (custom->saturated(data->thetas, 1 / precision, total->value, total->gradient,
                          total->hessian, custom->user_data)) {
        return gn_fail(data->design->context, GAMNUM_CALLBACK_FAILED,
                       "reml: the custom family failed on its saturated likelihood");
    }
    total->gradient[last] *= -1;
    for (int64_t j = 0; j < last; j++) {
        total->hessian[j + last * order] *= -1;
        total->hessian[last + j * order] *= -1;
    }
    return GAMNUM_OK;
}

/* ---- Either ---- */

/* Without thetas, no curvature means a straight line, as for the normal distribution. */
static bool is_near(const gn_saturated_total *total, double precision, double reach) {
    bool straight = total->order == 1 && *total->hessian == 0;
    bool near =
        total->precision > 0 && (straight || fabs(log(precision / total->precision)) <= reach);
    for (int64_t k = 0; k < total->order - 1; k++) {
        near &= total->thetas[k] == total->data->thetas[k];
    }
    return near;
}

gamnum_status gn_sum_saturated_near(gn_saturated_total *total, const gn_row_model *model,
                                    double precision, double reach) {
    const gn_data *data = total->data;
    double near = is_near(total, precision, reach);
    GN_CHECK(gn_shards_broadcast(data->design, 0, &near, 1));
    if (near != 0) {
        return GAMNUM_OK;
    }
    if (data->model->custom) {
        GN_CHECK(sum_callback(total, precision));
    } else {
        sum_formulas(total, model, precision);
    }
    total->precision = precision;
    memcpy(total->thetas, data->thetas, (size_t)(total->order - 1) * sizeof(double));
    return gn_shards_sum(data->design, total->value, number_count(total->order));
}
