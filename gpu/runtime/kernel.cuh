// What every kernel file starts from.
#pragma once

#include "gpu/runtime/arguments.h"
#include "gpu/runtime/hardware.cuh"

constexpr unsigned gn_full_warp = 0xffffffffU;

template <typename T>
__device__ inline T &gn_element(const gamnum_view &view, int64_t row, int64_t col, int64_t item) {
    return static_cast<T *>(
        view.data)[row * view.row_stride + col * view.col_stride + item * view.item_stride];
}

// An element of a matrix of doubles that may be absent.
__device__ inline double gn_read_or(const gamnum_view &view, int64_t row, int64_t col,
                                    double absent) {
    return view.data ? gn_element<double>(view, row, col, 0) : absent;
}

// Sets every element of an item. The caller is thread `thread` of the `threads` that do it.
template <typename T>
__device__ inline void gn_fill_item(const gamnum_view &view, int64_t item, T value, int thread,
                                    int threads) {
#pragma unroll 1
    for (int64_t col = 0; col < view.cols; col++) {
#pragma unroll 1
        for (int64_t row = thread; row < view.rows; row += threads) {
            gn_element<T>(view, row, col, item) = value;
        }
    }
}

// Writes an item's outcome, good or bad. A self-checking kernel does this once for every item.
__device__ inline void gn_report(const gn_sink &sink, int64_t item, int status, int pivot) {
    sink.outcomes[item * sink.stride] = gamnum_outcome{status, pivot};
    if (status != GAMNUM_OK) {
        *sink.any_failed = 1;
    }
}

// For outcomes that start as zeros: the first failure reported for an item stands.
__device__ inline void gn_report_failure(const gn_sink &sink, int64_t item, int status, int pivot) {
    gamnum_outcome &outcome = sink.outcomes[item * sink.stride];
    if (atomicCAS(&outcome.status, GAMNUM_OK, status) == GAMNUM_OK) {
        outcome.pivot = pivot;
        *sink.any_failed = 1;
    }
}

// Every lane gets the sum over its group of `width` lanes, added in a fixed order.
template <int width = 32, typename T> __device__ inline T gn_warp_sum(T value) {
#pragma unroll
    for (int distance = width / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(gn_full_warp, value, distance);
    }
    return value;
}
