#include "tests/bench/gpu/on_device.h"

#include <math.h>

static void finish_launch(void) {
    CUDA(cudaGetLastError());
    CUDA(cudaDeviceSynchronize());
}

static gamnum_view filled(gamnum_view view, bench_pattern pattern, uint64_t seed) {
    launch_fill(view, pattern, seed);
    finish_launch();
    return view;
}

gamnum_view device_random(gamnum_type type, int64_t rows, int64_t cols, int64_t count,
                          uint64_t seed) {
    return filled(bench_device_batch(type, rows, cols, count), BENCH_UNIFORM, seed);
}

gamnum_view device_random_definite(gamnum_type type, int64_t n, int64_t count, uint64_t seed) {
    return filled(bench_device_batch(type, n, n, count), BENCH_DEFINITE, seed);
}

gamnum_view device_identity(int64_t n, int64_t count) {
    return filled(bench_device_batch(GAMNUM_F64, n, n, count), BENCH_IDENTITY, 0);
}

gamnum_view device_doubles(gamnum_view view) {
    gamnum_view wide = bench_device_batch(GAMNUM_F64, view.rows, view.cols, view.count);
    launch_widen(view, wide.data);
    finish_launch();
    return wide;
}

static cublasOperation_t operation_of(gamnum_view view) {
    return view.row_stride == 1 && view.col_stride >= view.rows ? CUBLAS_OP_N : CUBLAS_OP_T;
}

static int leading_dimension(gamnum_view view) {
    return (int)(operation_of(view) == CUBLAS_OP_N ? view.col_stride : view.row_stride);
}

void device_subtract_product(gamnum_view a, gamnum_view b, gamnum_view c) {
    CUDA(cublasDgemmStridedBatched(
        vendor.blas, operation_of(a), operation_of(b), (int)c.rows, (int)c.cols, (int)a.cols,
        &(double){-1}, a.data, leading_dimension(a), a.item_stride, b.data, leading_dimension(b),
        b.item_stride, &(double){1}, c.data, (int)c.col_stride, c.item_stride, (int)c.count));
}

const double *device_norms(gamnum_view view, bench_region region) {
    gamnum_view norms = bench_device_batch(GAMNUM_F64, 1, 1, view.count);
    launch_norms(view, region, norms.data);
    finish_launch();
    return bench_download(norms).data;
}

double device_worst_error(gamnum_view residual, double limit, gamnum_view a, gamnum_view b) {
    const double *residuals = device_norms(residual, BENCH_WHOLE);
    const double *first = device_norms(a, BENCH_WHOLE);
    const double *second = gn_present(b) ? device_norms(b, BENCH_WHOLE) : NULL;
    double worst = 0;
    for (int64_t item = 0; item < residual.count; item++) {
        double error = residuals[item] / (limit * first[item] * (second ? second[item] : 1));
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    return worst;
}

double device_factor_error(gamnum_view a, gamnum_view factor, double limit) {
    enum { RESIDUAL_SLAB = 2048 };
    const double *above = device_norms(factor, BENCH_ABOVE_DIAGONAL);
    for (int item = 0; item < a.count; item++) {
        if (above[item] != 0) {
            return INFINITY;
        }
    }
    gamnum_view residual = device_doubles(a);
    gamnum_view l = device_doubles(factor);
    for (int first = 0; first < (int)a.rows; first += RESIDUAL_SLAB) {
        int rest = (int)a.rows - first;
        gamnum_view slab = gn_block(l, first, first, rest, gn_min(rest, RESIDUAL_SLAB));
        device_subtract_product(slab, gamnum_transposed(slab),
                                gn_block(residual, first, first, rest, rest));
    }
    return device_worst_error(residual, limit, a, gamnum_none());
}

double device_solution_error(gamnum_view a, gamnum_view b, gamnum_view x, double limit) {
    gamnum_view residual = device_doubles(b);
    device_subtract_product(device_doubles(a), device_doubles(x), residual);
    return device_worst_error(residual, limit, a, x);
}
