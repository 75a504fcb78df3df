// The work on a fit's Hessian that is no product of matrices.
#include "gpu/hessian/hessian_arguments.h"
#include "gpu/runtime/kernel.cuh"

constexpr int threads = GN_HESSIAN_THREADS;
constexpr int warps = threads / 32;

__device__ inline double &at(const gamnum_view &view, int64_t row, int64_t col) {
    return gn_element<double>(view, row, col, 0);
}

__device__ inline int64_t own_index() { return int64_t{blockIdx.x} * threads + threadIdx.x; }

// A thread takes one element.
GN_KERNEL(add_block, gn_add_block_arguments, threads, 8) {
    const int64_t size = args.square.rows;
    const int64_t row = own_index() % size;
    const int64_t col = own_index() / size % size;
    const int64_t copy = own_index() / size / size;
    if (copy < args.copies.count) {
        gn_element<double>(args.copies, row, col, copy) += args.sp * at(args.square, row, col);
    }
}

__device__ inline double hessian_at(const gn_scaling_arguments &args, int64_t row, int64_t col) {
    return at(args.gram, row, col) + gn_read_or(args.penalty, row, col, 0);
}

__device__ inline double scale_at(const gn_scaling_arguments &args, int64_t index) {
    return gn_read_or(args.dropped, index, 0, 0) != 0
               ? 0
               : gn_hessian_scale(hessian_at(args, index, index));
}

// In this and the next, a thread takes one row, and every gridDim.y-th column.
GN_KERNEL(scale_hessian, gn_scaling_arguments, threads, 8) {
    const int64_t row = own_index();
    if (row >= args.gram.rows) {
        return;
    }
    const double row_scale = scale_at(args, row);
    for (int64_t col = blockIdx.y; col < args.gram.rows; col += gridDim.y) {
        const double col_scale = col <= row ? scale_at(args, col) : 0;
        double value = row == col;
        if (row_scale != 0 && col_scale != 0) {
            value = row_scale * hessian_at(args, row, col) * col_scale + value * args.ridge;
        }
        at(args.result, row, col) = value;
    }
    if (blockIdx.y == 0) {
        at(args.scale, row, 0) = row_scale;
    }
}

GN_KERNEL(unscale, gn_unscale_arguments, threads, 8) {
    const int64_t row = own_index();
    if (row >= args.matrix.rows) {
        return;
    }
    const double row_scale = at(args.scale, row, 0);
    const int64_t end = args.both_sides ? row + 1 : args.matrix.cols;
    for (int64_t col = blockIdx.y; col < end; col += gridDim.y) {
        const double col_scale = args.both_sides ? at(args.scale, col, 0) : 1;
        at(args.result, row, col) = row_scale * at(args.matrix, row, col) * col_scale;
    }
}

// A warp takes one line.
GN_KERNEL(trace_parts, gn_traces_arguments, threads, 8) {
    const int64_t a = own_index() / 32;
    const int lane = threadIdx.x % 32;
    if (a >= args.parts.rows) {
        return;
    }
    const int64_t column = args.columns[a];
    for (int64_t k = 0; k < args.traces.rows; k++) {
        double sum = 0;
        for (int64_t b = args.first_lines[k] + lane; b < args.first_lines[k + 1]; b += 32) {
            sum += at(args.products, args.columns[b], a) * at(args.products, column, b);
        }
        sum = gn_warp_sum(sum);
        if (lane == 0) {
            at(args.parts, a, k) = sum;
        }
    }
    if (lane == 0) {
        at(args.parts, a, args.traces.rows) = at(args.products, column, a);
    }
}

// A warp takes one trace. Both of a pair add up the same parts, so that they are equal.
GN_KERNEL(add_trace_parts, gn_traces_arguments, threads, 8) {
    const int64_t count = args.traces.rows;
    const int64_t row = own_index() / 32 % count;
    const int64_t col = own_index() / 32 / count;
    const int lane = threadIdx.x % 32;
    if (col > count) {
        return;
    }
    const int64_t j = col < row ? col : row;
    const int64_t k = col < row ? row : col;
    double sum = 0;
    for (int64_t a = args.first_lines[j] + lane; a < args.first_lines[j + 1]; a += 32) {
        sum += at(args.parts, a, k);
    }
    sum = gn_warp_sum(sum);
    if (lane == 0) {
        at(args.traces, row, col) = sum;
    }
}

struct candidate {
    double value;
    int row;
};

__device__ inline candidate better(candidate a, candidate b) {
    return b.value > a.value || (b.value == a.value && b.row < a.row) ? b : a;
}

// Every block finds the same one.
__device__ inline candidate largest_of(const double *values, int64_t count) {
    __shared__ candidate of_warp[warps];
    candidate best{-1, 0};
#pragma unroll 8
    for (int row = threadIdx.x; row < count; row += threads) {
        best = better(best, {values[row], row});
    }
    for (int distance = 16; distance > 0; distance /= 2) {
        best = better(best, {__shfl_xor_sync(gn_full_warp, best.value, distance),
                             __shfl_xor_sync(gn_full_warp, best.row, distance)});
    }
    if (threadIdx.x % 32 == 0) {
        of_warp[threadIdx.x / 32] = best;
    }
    __syncthreads();
    for (int warp = 0; warp < warps; warp++) {
        best = better(best, of_warp[warp]);
    }
    return best;
}

// A thread takes one row.
GN_KERNEL(pivot_step, gn_pivot_arguments, threads, 8) {
    const int64_t row = own_index();
    const int64_t side = args.step % 2;
    const int64_t done = args.step % args.panel.cols;
    const candidate pivot = largest_of(&at(args.pivots, 0, side), args.rest.rows);
    if (row >= args.rest.rows) {
        return;
    }
    const double left = at(args.pivots, row, side);
    double entry = 0;
    if (pivot.value > GN_LEAST_PIVOT && left > -1) {
        entry = at(args.rest, row, pivot.row);
#pragma unroll 8
        for (int64_t k = 0; k < done; k++) {
            entry -= at(args.panel, row, k) * at(args.panel, pivot.row, k);
        }
        entry = (row == pivot.row ? pivot.value : entry) / sqrt(pivot.value);
    }
    const double scale = at(args.scale, row, 0);
    at(args.panel, row, done) = entry;
    at(args.pivots, row, 1 - side) = row == pivot.row ? -1 : left - entry * entry;
    at(args.root, args.step, row) = scale > 0 ? entry / scale : 0;
}
