#include "gpu/hessian/hessian_arguments.h"
#include "tests/standin/kernels/kernel.h"

static void add_block(const void *arguments, standin_grid grid) {
    gn_add_block_arguments args = *(const gn_add_block_arguments *)arguments;
    RESOLVE(&args.square, &args.copies);
    REQUIRE(grid.x * grid.threads >= gn_elements(args.copies));
    for (int64_t copy = 0; copy < args.copies.count; copy++) {
        for (int64_t col = 0; col < args.square.cols; col++) {
            for (int64_t row = 0; row < args.square.rows; row++) {
                *(double *)gn_at(args.copies, row, col, copy) +=
                    args.sp * gn_element(args.square, row, col);
            }
        }
    }
}

static double hessian_at(const gn_scaling_arguments *args, int64_t row, int64_t col) {
    return gn_element(args->gram, row, col) + element_or(args->penalty, row, col, 0);
}

static void scale_hessian(const void *arguments, standin_grid grid) {
    gn_scaling_arguments args = *(const gn_scaling_arguments *)arguments;
    RESOLVE(&args.gram, &args.penalty, &args.dropped, &args.result, &args.scale);
    REQUIRE(grid.x * grid.threads >= args.gram.rows);
    for (int64_t row = 0; row < args.gram.rows; row++) {
        bool dropped = element_or(args.dropped, row, 0, 0) != 0;
        double row_scale = dropped ? 0 : gn_hessian_scale(hessian_at(&args, row, row));
        put(args.scale, row, 0, row_scale);
        for (int64_t col = 0; col < args.gram.rows; col++) {
            double col_scale = col <= row ? gn_element(args.scale, col, 0) : 0;
            double value = row == col;
            if (row_scale != 0 && col_scale != 0) {
                value = row_scale * hessian_at(&args, row, col) * col_scale + value * args.ridge;
            }
            put(args.result, row, col, value);
        }
    }
}

static void unscale(const void *arguments, standin_grid grid) {
    gn_unscale_arguments args = *(const gn_unscale_arguments *)arguments;
    RESOLVE(&args.matrix, &args.scale, &args.result);
    REQUIRE(grid.x * grid.threads >= args.matrix.rows);
    for (int64_t col = 0; col < args.matrix.cols; col++) {
        double col_scale = args.both_sides ? gn_element(args.scale, col, 0) : 1;
        for (int64_t row = args.both_sides ? col : 0; row < args.matrix.rows; row++) {
            put(args.result, row, col,
                gn_element(args.scale, row, 0) * gn_element(args.matrix, row, col) * col_scale);
        }
    }
}

static gn_traces_arguments resolved_traces(const void *arguments) {
    gn_traces_arguments args = *(const gn_traces_arguments *)arguments;
    RESOLVE(&args.products, &args.parts, &args.traces);
    args.columns = standin_resolve(args.columns, (size_t)args.parts.rows * sizeof(int64_t));
    args.first_lines = standin_resolve(args.first_lines, (size_t)args.parts.cols * sizeof(int64_t));
    return args;
}

static void trace_parts(const void *arguments, standin_grid grid) {
    gn_traces_arguments args = resolved_traces(arguments);
    REQUIRE(grid.x * grid.threads >= 32 * args.parts.rows);
    for (int64_t a = 0; a < args.parts.rows; a++) {
        for (int64_t k = 0; k < args.traces.rows; k++) {
            double sum = 0;
            for (int64_t b = args.first_lines[k]; b < args.first_lines[k + 1]; b++) {
                sum += gn_element(args.products, args.columns[b], a) *
                       gn_element(args.products, args.columns[a], b);
            }
            put(args.parts, a, k, sum);
        }
        put(args.parts, a, args.traces.rows, gn_element(args.products, args.columns[a], a));
    }
}

static void add_trace_parts(const void *arguments, standin_grid grid) {
    gn_traces_arguments args = resolved_traces(arguments);
    REQUIRE(grid.x * grid.threads >= 32 * gn_elements(args.traces));
    for (int64_t col = 0; col < args.traces.cols; col++) {
        for (int64_t row = 0; row < args.traces.rows; row++) {
            const int64_t *lines = &args.first_lines[gn_min(row, col)];
            double sum = 0;
            for (int64_t a = lines[0]; a < lines[1]; a++) {
                sum += gn_element(args.parts, a, gn_max(row, col));
            }
            put(args.traces, row, col, sum);
        }
    }
}

static double pivot_entry(const gn_pivot_arguments *args, int64_t row, int64_t pivot) {
    double entry = gn_element(args->rest, row, pivot);
    for (int64_t k = 0; k < args->step % args->panel.cols; k++) {
        entry -= gn_element(args->panel, row, k) * gn_element(args->panel, pivot, k);
    }
    return entry;
}

static void pivot_step(const void *arguments, standin_grid grid) {
    gn_pivot_arguments args = *(const gn_pivot_arguments *)arguments;
    RESOLVE(&args.rest, &args.panel, &args.pivots, &args.scale, &args.root);
    REQUIRE(grid.x * grid.threads >= args.rest.rows);
    const double *left = gn_at(args.pivots, 0, args.step % 2, 0);
    int64_t pivot = 0;
    for (int64_t row = 0; row < args.rest.rows; row++) {
        pivot = left[row] > left[pivot] ? row : pivot;
    }
    for (int64_t row = 0; row < args.rest.rows; row++) {
        double entry = 0;
        if (left[pivot] > GN_LEAST_PIVOT && left[row] > -1) {
            entry = (row == pivot ? left[row] : pivot_entry(&args, row, pivot)) / sqrt(left[pivot]);
        }
        double scale = gn_element(args.scale, row, 0);
        put(args.panel, row, args.step % args.panel.cols, entry);
        put(args.pivots, row, 1 - args.step % 2, row == pivot ? -1 : left[row] - entry * entry);
        put(args.root, args.step, row, scale > 0 ? entry / scale : 0);
    }
}

const standin_kernel standin_module_hessian[] = {
    {"add_block", add_block, sizeof(gn_add_block_arguments)},
    {"scale_hessian", scale_hessian, sizeof(gn_scaling_arguments)},
    {"unscale", unscale, sizeof(gn_unscale_arguments)},
    {"trace_parts", trace_parts, sizeof(gn_traces_arguments)},
    {"add_trace_parts", add_trace_parts, sizeof(gn_traces_arguments)},
    {"pivot_step", pivot_step, sizeof(gn_pivot_arguments)},
    {0}};
