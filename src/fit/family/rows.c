#include "src/fit/family/rows.h"

#include "base/parallel.h"
#include "base/workspace.h"

#include <inttypes.h>
#include <string.h>

/* The rows are cut into parts by their number alone, so the sums do not depend on the threads. */
enum { MOST_PARTS = 256, LEAST_PART = 1 << 13 };

/* The formulas' block stays in the cache. A callback's is long, since a call may be slow. */
enum { FORMULA_ROWS = 128, CALLBACK_DOUBLES = 1 << 19 };

typedef struct sweep_work {
    const gn_data *data;
    const gn_row_model *model;
    const double *eta;
    const gn_row_sweep *sweep;
    int64_t n, part_rows, block_rows;
    int64_t thetas, columns; /* that are wanted; and of all a block's arrays together */
    double *numbers;         /* for each worker */
    bool *saturated;
    double *part_sums;
} sweep_work;

static double *take_columns(double *numbers, int64_t rows, int64_t *taken, int64_t columns) {
    *taken += columns;
    return numbers && columns > 0 ? numbers + (*taken - columns) * rows : NULL;
}

/* Points a block's arrays into `numbers`, unless that is NULL, and counts their columns. */
static int64_t lay_out(const sweep_work *work, double *numbers, gn_family_block *block) {
    gamnum_family_rows *rows = &block->rows;
    int64_t gradient = work->sweep->detail >= GN_ROW_GRADIENT;
    int64_t hessian = work->sweep->detail >= GN_ROW_HESSIAN;
    int64_t thetas = work->thetas;
    int64_t pairs = gn_pair_count(thetas);
    const struct {
        double **array;
        int64_t columns;
    } arrays[] = {{&block->eta_unit, 1},
                  {&rows->deviance, 1},
                  {&rows->score, 1},
                  {&rows->newton, 1},
                  {&rows->fisher, 1},
                  {&rows->pearson, gn_estimates_scale(work->data->model)},
                  {&rows->skew, gn_estimates_scale(work->data->model) && !gradient},
                  {&rows->newton_eta, gradient},
                  {&rows->fisher_eta, gradient},
                  {&rows->deviance_theta, gradient * thetas},
                  {&rows->score_theta, gradient * thetas},
                  {&rows->newton_theta, gradient * thetas},
                  {&rows->deviance_theta_theta, gradient * pairs},
                  {&rows->newton_eta_eta, hessian},
                  {&rows->newton_eta_theta, hessian * thetas},
                  {&rows->score_theta_theta, hessian * pairs},
                  {&rows->newton_theta_theta, hessian * pairs}};
    int64_t taken = 0;
    for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++) {
        *arrays[k].array = take_columns(numbers, rows->count, &taken, arrays[k].columns);
    }
    return taken;
}

static gn_family_block zeroed_block(const sweep_work *work, int worker, int64_t first,
                                    int64_t end) {
    int64_t count = gn_min(end - first, work->block_rows);
    gn_family_block block = {
        .rows = {first, count, .eta = work->eta + first, .thetas = work->data->thetas},
        .saturated = work->saturated + worker * work->block_rows};
    double *numbers = work->numbers + worker * work->block_rows * work->columns;
    memset(numbers, 0, (size_t)(count * work->columns) * sizeof *numbers);
    memset(block.saturated, 0, (size_t)count * sizeof *block.saturated);
    lay_out(work, numbers, &block);
    for (int64_t i = 0; i < count; i++) {
        block.eta_unit[i] = 1;
    }
    return block;
}

/* ---- The table's families ---- */

/* The derivatives are linear in the unit's score and weights, so the factor goes into those. */
static gn_weight_derivatives times_weight_derivatives(double factor, const gn_row_model *model,
                                                      double y, double eta, gn_unit unit) {
    unit.score *= factor;
    unit.fisher *= factor;
    unit.newton *= factor;
    return gn_weight_derivatives_at(model, y, eta, unit);
}

static void set_eta_derivatives(const gn_family_block *block, int64_t i, const gn_row_model *model,
                                double y, double prior_weight, gn_unit unit) {
    const gamnum_family_rows *rows = &block->rows;
    double eta = rows->eta[i];
    bool has_units = gn_family_of(model->family).has_scale && gn_is_power_link(model->link);
    double size = block->eta_unit[i] = has_units && eta != 0 ? eta : 1;
    gn_weight_derivatives by_eta = times_weight_derivatives(size, model, y, eta, unit);
    rows->newton_eta[i] = prior_weight * by_eta.first;
    rows->fisher_eta[i] = prior_weight * by_eta.fisher_first;
    if (rows->newton_eta_eta) {
        by_eta = size == 1 ? by_eta : times_weight_derivatives(size * size, model, y, eta, unit);
        rows->newton_eta_eta[i] = prior_weight * by_eta.second;
    }
}

static void set_row(double *array, int64_t i, int64_t rows, double factor, const double *values,
                    int64_t columns) {
    for (int64_t k = 0; array && k < columns; k++) {
        array[i + k * rows] = factor * values[k];
    }
}

static void set_theta_derivatives(const gamnum_family_rows *rows, int64_t i, int64_t thetas,
                                  double prior_weight, const gn_theta_derivatives *by) {
    int64_t n = rows->count;
    int64_t pairs = gn_pair_count(thetas);
    set_row(rows->deviance_theta, i, n, 2 * prior_weight, by->half_deviance, thetas);
    set_row(rows->score_theta, i, n, prior_weight, by->score, thetas);
    set_row(rows->newton_theta, i, n, prior_weight, by->newton, thetas);
    set_row(rows->newton_eta_theta, i, n, prior_weight, by->newton_eta, thetas);
    set_row(rows->deviance_theta_theta, i, n, 2 * prior_weight, by->half_deviance_pair, pairs);
    set_row(rows->score_theta_theta, i, n, prior_weight, by->score_pair, pairs);
    set_row(rows->newton_theta_theta, i, n, prior_weight, by->newton_pair, pairs);
}

static void apply_formulas(const sweep_work *work, const gn_family_block *block, int64_t i) {
    const gn_row_model *model = work->model;
    const gamnum_family_rows *rows = &block->rows;
    double prior_weight = gn_prior_weight(work->data->model, rows->first + i);
    if (prior_weight == 0) {
        return;
    }
    double y = gn_element(work->data->model->y, rows->first + i, 0);
    double eta = rows->eta[i];
    gn_unit unit = gn_unit_at(model, y, eta);
    block->saturated[i] = unit.saturated;
    rows->deviance[i] = 2 * prior_weight * unit.half_deviance;
    rows->score[i] = prior_weight * unit.score;
    rows->newton[i] = prior_weight * unit.newton;
    rows->fisher[i] = prior_weight * unit.fisher;
    if (rows->pearson) {
        rows->pearson[i] = prior_weight * unit.pearson;
    }
    if (rows->skew) {
        rows->skew[i] = gn_skew_at(model, y, eta);
    }
    if (rows->newton_eta) {
        set_eta_derivatives(block, i, model, y, prior_weight, unit);
    }
    if (rows->score_theta) {
        gn_theta_derivatives by_theta = gn_theta_derivatives_at(model, y, eta, unit);
        set_theta_derivatives(rows, i, work->thetas, prior_weight, &by_theta);
    }
}

static void sweep_part(void *shared, int64_t part, int worker) {
    const sweep_work *work = shared;
    const gn_row_sweep *sweep = work->sweep;
    int64_t end = gn_min((part + 1) * work->part_rows, work->n);
    for (int64_t first = part * work->part_rows; first < end; first += work->block_rows) {
        gn_family_block block = zeroed_block(work, worker, first, end);
        for (int64_t i = 0; i < block.rows.count; i++) {
            apply_formulas(work, &block, i);
        }
        sweep->visit(&block, sweep->shared, work->part_sums + part * sweep->sum_count);
    }
}

/* ---- A custom family ---- */

static void clear_unused_rows(const sweep_work *work, const gn_family_block *block) {
    int64_t count = block->rows.count;
    for (int64_t i = 0; i < count; i++) {
        bool unused = gn_prior_weight(work->data->model, block->rows.first + i) == 0;
        for (int64_t k = 1; unused && k < work->columns; k++) { /* after eta_unit */
            work->numbers[i + k * count] = 0;
        }
    }
}

static gamnum_status sweep_callback(const sweep_work *work) {
    const gamnum_custom_family *custom = work->data->model->custom;
    for (int64_t first = 0; first < work->n; first += work->block_rows) {
        gn_family_block block = zeroed_block(work, 0, first, work->n);
        if (custom->rows(&block.rows, custom->user_data)) {
            return gn_fail(work->data->design->context, GAMNUM_CALLBACK_FAILED,
                           "pirls: the custom family failed on rows %" PRId64 " to %" PRId64,
                           first + 1, first + block.rows.count);
        }
        clear_unused_rows(work, &block);
        work->sweep->visit(&block, work->sweep->shared, work->part_sums);
    }
    return GAMNUM_OK;
}

gamnum_status gn_sweep_rows(const gn_data *data, const gn_row_model *model, const double *eta,
                            const gn_row_sweep *sweep) {
    gamnum_context *context = data->design->context;
    bool custom = data->model->custom != NULL;
    int64_t n = data->design->x.rows;
    sweep_work work = {.data = data,
                       .model = model,
                       .eta = eta,
                       .sweep = sweep,
                       .n = n,
                       .part_rows = gn_max(gn_ceil_div(n, MOST_PARTS), LEAST_PART),
                       .thetas = sweep->with_thetas ? data->model->theta_count : 0};
    work.columns = lay_out(&work, NULL, &(gn_family_block){0});
    work.block_rows = gn_min(n, gn_max(custom ? CALLBACK_DOUBLES / work.columns : 0, FORMULA_ROWS));
    int64_t parts = custom ? 1 : gn_ceil_div(n, work.part_rows);
    int workers = (int)gn_max(gn_min(context->settings.threads, parts), 1);
    void *memory = GN_WORKSPACE(GN_ARRAY_2D(work.numbers, work.block_rows * work.columns, workers),
                                GN_ARRAY_2D(work.saturated, work.block_rows, workers),
                                GN_ARRAY_2D(work.part_sums, sweep->sum_count, parts));
    if (!memory) {
        return gn_no_memory(context);
    }
    gamnum_status status = custom ? sweep_callback(&work) : GAMNUM_OK;
    gn_parallel_for(workers, custom ? 0 : parts, sweep_part, &work);
    for (int64_t k = 0; k < sweep->sum_count; k++) {
        sweep->sums[k] = 0;
        for (int64_t part = 0; part < parts; part++) {
            sweep->sums[k] += work.part_sums[k + part * sweep->sum_count];
        }
    }
    free(memory);
    return status;
}
