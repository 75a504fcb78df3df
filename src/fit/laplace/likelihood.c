#include "src/fit/laplace/likelihood.h"

#include "base/family/saturated.h"
#include "base/parallel.h"
#include "src/fit/model.h"

/* The rows are cut into parts by their number alone, so the sums do not depend on the threads. */
enum { MOST_PARTS = 64, LEAST_PART = 1 << 15 };

/* In log precision. */
static const double taylor_reach = 0.01;

typedef struct row_sum {
    const gamnum_model *model;
    double precision;
    int64_t part_rows;
    gn_log_derivatives parts[MOST_PARTS];
} row_sum;

static gn_log_derivatives sum_rows(const gn_saturated_model *saturated, double precision,
                                   gn_task_fn sum_part) {
    int64_t rows = saturated->model->y.rows;
    row_sum sum = {.model = saturated->model,
                   .precision = precision,
                   .part_rows = gn_max(gn_ceil_div(rows, MOST_PARTS), LEAST_PART)};
    int64_t parts = gn_ceil_div(rows, sum.part_rows);
    gn_parallel_for(saturated->threads, parts, sum_part, &sum);
    gn_log_derivatives total = {0, 0, 0};
    for (int64_t part = 0; part < parts; part++) {
        total.value += sum.parts[part].value;
        total.first += sum.parts[part].first;
        total.second += sum.parts[part].second;
    }
    return total;
}

static int64_t part_end(const row_sum *sum, int64_t part) {
    return gn_min((part + 1) * sum->part_rows, sum->model->y.rows);
}

static void sum_free_part(void *shared, int64_t part, int worker) {
    (void)worker;
    row_sum *sum = shared;
    const gamnum_model *model = sum->model;
    gn_row_model rows = gn_row_model_of(model);
    gn_saturated total = {0};
    gn_sum_saturated(&rows, model->y, model->weights, part * sum->part_rows, part_end(sum, part), 0,
                     &total);
    sum->parts[part].value = total.value;
}

double gn_total_saturated(const gn_saturated_model *saturated) {
    return sum_rows(saturated, 0, sum_free_part).value;
}

/* Rows of equal weight in a run share one evaluation. */
static void sum_scaled_part(void *shared, int64_t part, int worker) {
    (void)worker;
    row_sum *sum = shared;
    const gamnum_model *model = sum->model;
    gn_log_derivatives total = {0, 0, 0};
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
            total.first += (double)(run_end - i) * f.first;
            total.second += (double)(run_end - i) * f.second;
        }
    }
    sum->parts[part] = total;
}

/* The series is exact where the curvature is zero, as for the normal distribution. */
void gn_saturated_by_scale_at(gn_saturated_model *saturated, double precision, bool roughly,
                              double terms[GN_SCALE_TERMS]) {
    gn_log_derivatives *last = &saturated->last;
    double change = log(precision / saturated->precision);
    if (!isfinite(change) || (last->second != 0 && fabs(change) > (roughly ? taylor_reach : 0))) {
        *last = sum_rows(saturated, precision, sum_scaled_part);
        saturated->precision = precision;
        change = 0;
    }
    terms[GN_SCALE_VALUE] = last->value + change * (last->first + change * last->second / 2);
    terms[GN_SCALE_SLOPE] = last->first + change * last->second;
    terms[GN_SCALE_CURVATURE] = last->second;
}
