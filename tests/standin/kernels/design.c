#include "gpu/design/design_arguments.h"
#include "tests/standin/kernels/kernel.h"

static void put_if_wanted(gamnum_view column, int64_t row, double value) {
    if (gn_present(column)) {
        put(column, row, 0, value);
    }
}

static void weigh_row(const gn_rows_arguments *args, int64_t row, double sums[GN_SUM_COUNT]) {
    double xb = 0;
    for (int64_t col = 0; gn_present(args->beta) && col < args->x.cols; col++) {
        xb += gn_element(args->x, row, col) * gn_element(args->beta, col, 0);
    }
    gn_row result = gn_row_at(&args->model, element_or(args->y, row, 0, 0),
                              element_or(args->prior_weight, row, 0, gn_present(args->y)),
                              element_or(args->offset, row, 0, 0), xb, sums);
    put_if_wanted(args->eta, row, result.eta);
    put_if_wanted(args->weight, row, result.weight);
    put_if_wanted(args->root_weight, row, sqrt(fmax(result.weight, 0)));
    put_if_wanted(args->score, row, result.score);
}

static void design_rows(const void *arguments, standin_grid grid) {
    gn_rows_arguments args = *(const gn_rows_arguments *)arguments;
    RESOLVE(&args.x, &args.beta, &args.y, &args.prior_weight, &args.offset, &args.eta, &args.weight,
            &args.root_weight, &args.score, &args.sums);
    REQUIRE(!gn_present(args.sums) || args.sums.count == grid.x);
    for (int64_t block = 0; block < grid.x; block++) {
        double sums[GN_SUM_COUNT] = {0};
        for (int64_t top = block * grid.threads; top < args.x.rows; top += grid.x * grid.threads) {
            for (int64_t row = top; row < gn_min(top + grid.threads, args.x.rows); row++) {
                weigh_row(&args, row, sums);
            }
        }
        for (int kind = 0; kind < GN_SUM_COUNT; kind++) {
            put_if_wanted(item_of(args.sums, block), kind, sums[kind]);
        }
    }
}

static void design_variances(const void *arguments, standin_grid grid) {
    gn_variances_arguments args = *(const gn_variances_arguments *)arguments;
    RESOLVE(&args.x, &args.v, &args.product, &args.result);
    REQUIRE(grid.x * grid.threads >= args.x.rows);
    for (int64_t row = 0; row < args.x.rows; row++) {
        double sum = 0;
        for (int64_t col = 0; col < args.x.cols; col++) {
            double x = gn_element(args.x, row, col);
            sum += x * (2 * gn_element(args.product, row, col) - gn_element(args.v, col, col) * x);
        }
        put(args.result, row, 0, sum);
    }
}

static void add_total(gamnum_view partial, gamnum_view total) {
    for (int64_t col = 0; col < partial.cols; col++) {
        for (int64_t row = col; row < partial.rows; row++) {
            double sum = 0;
            for (int64_t item = 0; item < partial.count; item++) {
                sum += gn_element(item_of(partial, item), row, col);
            }
            put(total, row, col, gn_element(total, row, col) + sum);
        }
    }
}

static void add_totals(const void *arguments, standin_grid grid) {
    const gn_total *task = ((const gn_totals_arguments *)arguments)->total;
    for (int64_t blocks = grid.x; blocks > 0; blocks -= task++->blocks) {
        REQUIRE(task->blocks <= blocks);
        REQUIRE(task->blocks * GN_TOTAL_ROWS >= task->total.rows * task->total.cols);
        add_total(resolved(task->partial), resolved(task->total));
    }
}

const standin_kernel standin_module_design[] = {
    {"design_rows", design_rows, sizeof(gn_rows_arguments)},
    {"design_long_rows", design_rows, sizeof(gn_rows_arguments)},
    {"design_variances", design_variances, sizeof(gn_variances_arguments)},
    {"add_totals", add_totals, sizeof(gn_totals_arguments)},
    {0}};
