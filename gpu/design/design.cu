// What surrounds X'WX in an iteration: the rows' formulas, and the totals.
#include "gpu/design/design_arguments.h"
#include "gpu/runtime/kernel.cuh"

__device__ inline void write_if_wanted(const gamnum_view &column, int64_t row, double value) {
    if (column.data) {
        gn_element<double>(column, row, 0, 0) = value;
    }
}

__device__ inline double row_times(const gamnum_view &x, int64_t row, const gamnum_view &beta) {
    constexpr int in_flight = 16;
    double sum = 0;
    for (int64_t first = 0; first < x.cols; first += in_flight) {
        double values[in_flight];
#pragma unroll
        for (int step = 0; step < in_flight; step++) {
            values[step] = first + step < x.cols ? gn_element<double>(x, row, first + step, 0) : 0;
        }
#pragma unroll
        for (int step = 0; step < in_flight; step++) {
            if (first + step < x.cols) {
                sum = fma(values[step], gn_element<double>(beta, first + step, 0, 0), sum);
            }
        }
    }
    return sum;
}

// gn_unit_at with only the light families or only the others, whose formulas need more registers.
template <bool light>
__device__ __forceinline__ gn_unit unit_at(const gn_row_model &model, double y, double eta) {
    const double inside = gn_behind_barrier(&model, y);
    gn_unit unit = {};
#define UNIT_CASE(ID, name, ...)                                                                   \
    case GAMNUM_FAMILY_##ID:                                                                       \
        if (gn_is_light(GAMNUM_FAMILY_##ID) == light) {                                            \
            unit = gn_##name##_unit(&model, inside, eta);                                          \
        }                                                                                          \
        break;
    switch (model.family) { GN_FAMILIES(UNIT_CASE) }
#undef UNIT_CASE
    unit.saturated = unit.saturated || gn_is_at_barrier(&model, y, eta);
    return unit;
}

template <bool light> __device__ __forceinline__ void evaluate_rows(const gn_rows_arguments &args) {
    double sums[GN_SUM_COUNT] = {};
    for (int64_t row = int64_t{blockIdx.x} * GN_ROW_THREADS + threadIdx.x; row < args.x.rows;
         row += int64_t{gridDim.x} * GN_ROW_THREADS) {
        const double y = gn_read_or(args.y, row, 0, 0);
        const double prior_weight = gn_read_or(args.prior_weight, row, 0, args.y.data ? 1 : 0);
        const double offset = gn_read_or(args.offset, row, 0, 0);
        const double xb = args.beta.data ? row_times(args.x, row, args.beta) : 0;
        const gn_mixed_eta mixed = gn_mix_start(&args.model, y, prior_weight, offset, xb);
        const gn_unit unit =
            prior_weight != 0 ? unit_at<light>(args.model, y, mixed.eta) : gn_unit{};
        const gn_row result =
            gn_row_from_unit(&args.model, unit, prior_weight, offset, xb, mixed, sums);
        write_if_wanted(args.eta, row, result.eta);
        write_if_wanted(args.weight, row, result.weight);
        write_if_wanted(args.score, row, result.score);
        if (args.root_weight.data) {
            write_if_wanted(args.root_weight, row, sqrt(fmax(result.weight, 0.0)));
        }
    }
    if (!args.sums.data) {
        return;
    }
    __shared__ double of_warp[GN_ROW_THREADS / 32][GN_SUM_COUNT];
#pragma unroll
    for (int index = 0; index < GN_SUM_COUNT; index++) {
        const double sum = gn_warp_sum(sums[index]);
        if (threadIdx.x % 32 == 0) {
            of_warp[threadIdx.x / 32][index] = sum;
        }
    }
    __syncthreads();
    if (threadIdx.x < GN_SUM_COUNT) {
        double sum = 0;
        for (const auto &warp : of_warp) {
            sum += warp[threadIdx.x];
        }
        gn_element<double>(args.sums, threadIdx.x, 0, blockIdx.x) = sum;
    }
}

GN_KERNEL(design_rows, gn_rows_arguments, GN_ROW_THREADS, GN_ROW_BLOCKS_A_PROCESSOR) {
    evaluate_rows<true>(args);
}

GN_KERNEL(design_long_rows, gn_rows_arguments, GN_ROW_THREADS, GN_ROW_BLOCKS_A_PROCESSOR / 2) {
    evaluate_rows<false>(args);
}

// x'Vx = 2 x' lower(V) x less the diagonal, which that counts twice.
GN_KERNEL(design_variances, gn_variances_arguments, GN_ROW_THREADS, 8) {
    const int64_t row = int64_t{blockIdx.x} * GN_ROW_THREADS + threadIdx.x;
    if (row >= args.x.rows) {
        return;
    }
    double sum = 0;
#pragma unroll 4
    for (int64_t col = 0; col < args.x.cols; col++) {
        const double x = gn_element<double>(args.x, row, col, 0);
        sum += x * (2 * gn_element<double>(args.product, row, col, 0) -
                    gn_element<double>(args.v, col, col, 0) * x);
    }
    gn_element<double>(args.result, row, 0, 0) = sum;
}

// A block takes 32 rows of one column, and its warps share the items.
GN_KERNEL(add_totals, gn_totals_arguments, GN_TOTAL_ROWS *GN_MOST_TOTAL_WARPS, 1) {
    int64_t block = blockIdx.x;
    const gn_total *task = args.total;
    for (; block >= task->blocks; task++) {
        block -= task->blocks;
    }
    const gamnum_view &partial = task->partial;
    const int lane = threadIdx.x % 32;
    const int warps = blockDim.x / 32;
    const int64_t col = block % partial.cols;
    const int64_t row = block / partial.cols * GN_TOTAL_ROWS + lane;
    const bool inside = row < partial.rows && row >= col;
    double sum = 0;
#pragma unroll 4
    for (int64_t item = threadIdx.x / 32; inside && item < partial.count; item += warps) {
        sum += gn_element<double>(partial, row, col, item);
    }
    __shared__ double of_warp[GN_MOST_TOTAL_WARPS][GN_TOTAL_ROWS];
    of_warp[threadIdx.x / 32][lane] = sum;
    __syncthreads();
    if (inside && threadIdx.x < 32) {
        for (int warp = 1; warp < warps; warp++) {
            sum += of_warp[warp][lane];
        }
        gn_element<double>(task->total, row, col, 0) += sum;
    }
}
