#include "base/many/selection.h"
#include "base/many/rows.h"
#include "gpu/many/selection_arguments.h"
#include "tests/standin/kernels/kernel.h"

static double row_times(gamnum_view x, int64_t row, const double *vector) {
    double sum = 0;
    for (int64_t j = 0; j < x.cols; j++) {
        sum += gn_element(x, row, j) * vector[j];
    }
    return sum;
}

static double row_form(gamnum_view x, int64_t row, const double *form) {
    double sum = 0;
    for (int64_t j = 0; j < x.cols; j++) {
        sum += gn_element(x, row, j) * row_times(x, row, form + j * x.cols);
    }
    return sum;
}

static void add_row(const gn_selection_arguments *args, int64_t response, int64_t row,
                    const gn_pass *pass) {
    gamnum_view x = args->x;
    double y = gn_element(item_of(args->y, response), row, 0);
    double weight = isnan(y) ? 0 : element_or(item_of(args->prior_weight, response), row, 0, 1);
    double offset = element_or(item_of(args->offset, response), row, 0, 0);
    if (pass->kind == GN_TALLY_PASS) {
        gn_add_moments(&pass->rows, y, weight, offset, pass->sums);
        return;
    }
    bool fit = pass->kind == GN_FIT_PASS;
    double xb = row_times(x, row, pass->beta);
    gn_pass_row result =
        fit ? gn_fit_row(&pass->rows, pass->with_thetas, y, weight, offset, xb, pass->sums)
            : gn_slope_row(&pass->rows, pass->with_thetas, y, weight, offset, xb,
                           row_form(x, row, pass->form), pass->sums);
    for (int64_t j = 0; j < x.cols; j++) {
        for (int score = 0; score < (fit ? GN_PASS_SCORES : 1); score++) {
            pass->scores[j + score * x.cols] += gn_element(x, row, j) * result.scores[score];
        }
        for (int64_t i = j; fit && i < x.cols; i++) {
            pass->gram[i + j * x.cols] +=
                result.weight * gn_element(x, row, i) * gn_element(x, row, j);
        }
    }
    if (fit && pass->with_saturated && weight > 0) {
        gn_saturated term = gn_saturated_at(&pass->rows, y, weight, pass->precision);
        gn_saturated_add(pass->saturated, 1, &term);
    }
}

static void take_pass(const gn_selection_arguments *args, int64_t response, const gn_pass *pass) {
    int n = args->model.n;
    bool fit = pass->kind == GN_FIT_PASS;
    gn_team_zero(pass->sums, GN_PASS_SUMS);
    gn_team_zero(pass->gram, fit ? n * n : 0);
    gn_team_zero(pass->scores, fit ? n * GN_PASS_SCORES : pass->kind == GN_SLOPE_PASS ? n : 0);
    if (fit && pass->with_saturated) {
        *pass->saturated = (gn_saturated){0};
    }
    for (int64_t row = 0; row < args->x.rows; row++) {
        add_row(args, response, row, pass);
    }
}

static void select_many(const void *arguments, standin_grid grid) {
    gn_selection_arguments args = *(const gn_selection_arguments *)arguments;
    gn_batch_outputs *all = &args.outputs;
    RESOLVE(&args.x, &args.y, &args.prior_weight, &args.offset, &args.tiles, &args.workspaces,
            &all->coefficients, &all->covariance, &all->information, &all->parameters,
            &all->report);
    args.sink = resolved_sink(args.sink, args.y.count);
    double *numbers =
        standin_resolve(args.numbers, (size_t)gn_batch_number_count(&args.model) * sizeof *numbers);
    int *taken = standin_resolve(args.taken, sizeof *taken);
    int64_t length = gn_selection_workspace_length(&args.model);
    REQUIRE(*taken == 0 && grid.threads == GN_TILE_ROWS && args.x.cols == args.model.n);
    REQUIRE(args.workspaces.rows >= length && args.workspaces.cols >= grid.x);
    for (; *taken < args.y.count; ++*taken) {
        gn_selection state;
        gn_selection_begin(&state, &args.model, numbers, args.workspaces.data);
        do {
            take_pass(&args, *taken, &state.pass);
        } while (gn_selection_advance(&state));
        gn_batch_outputs outputs = gn_outputs_of(all, *taken);
        gn_selection_deliver(&state, &outputs);
        report_outcome(args.sink, *taken, GAMNUM_OK, 0);
    }
}

const standin_kernel standin_module_selection[] = {
    {"select_many", select_many, sizeof(gn_selection_arguments)}, {0}};
