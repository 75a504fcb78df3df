// What the on-chip Cholesky kernels share: an item's operands, and how its outcome is decided.
#pragma once

#include "gpu/cholesky/chol_arguments.h"
#include "gpu/runtime/kernel.cuh"

template <typename T> struct gn_matrix {
    T *data;
    int64_t row_stride, col_stride;

    __device__ gn_matrix(const gamnum_view &view, int64_t item)
        : data(static_cast<T *>(view.data) + item * view.item_stride), row_stride(view.row_stride),
          col_stride(view.col_stride) {}

    __device__ T &operator()(int64_t row, int64_t col) const {
        return data[row * row_stride + col * col_stride];
    }
};

__device__ inline float gn_rsqrt(float value) { return rsqrtf(value); }
__device__ inline double gn_rsqrt(double value) { return rsqrt(value); }

// A failed item is computed to the end like any other, and only its stores differ.
struct gn_item_status {
    bool bad_input = false;
    bool overflow = false;
    int pivot = 0;

    template <typename T> __device__ void see_pivot(T value, int column) {
        if (!(value > 0) && pivot == 0) {
            pivot = column + 1;
        }
    }

    __device__ bool ok() const { return !bad_input && !overflow && pivot == 0; }

    // A result, or NaN in its place.
    template <typename T> __device__ T or_nan(T value) const { return ok() ? value : T(NAN); }

    __device__ bool writes(const gamnum_view &output, const gamnum_view &input) const {
        return output.data != nullptr && (ok() || output.data != input.data);
    }

    __device__ void report(const gn_sink &sink, int64_t item) const {
        if (pivot != 0 && !bad_input) {
            gn_report(sink, item, GAMNUM_NOT_POSITIVE_DEFINITE, pivot);
        } else {
            gn_report(sink, item, ok() ? GAMNUM_OK : GAMNUM_NOT_FINITE, 0);
        }
    }
};

// Calls solve(first column, whether it may store) for each group of right-hand sides. In place, a
// late group could fail the item after an early one was overwritten, so a dry run comes first.
template <typename Solve>
__device__ inline void gn_for_right_hand_sides(const gn_chol_arguments &args, int group,
                                               Solve solve) {
    const bool dry_run = args.x.data == args.b.data && args.b.cols > group;
#pragma unroll 1
    for (int pass = dry_run ? 0 : 1; pass < 2; pass++) {
#pragma unroll 1
        for (int64_t first = 0; first < args.b.cols; first += group) {
            solve(first, pass == 1);
        }
    }
}

// Fills one row of a failed item's separate solution.
template <typename T>
__device__ inline void gn_fill_failed_solution(const gn_chol_arguments &args,
                                               const gn_item_status &status, int row,
                                               int64_t item) {
    if (!status.ok() && args.x.data != args.b.data) {
#pragma unroll 1
        for (int64_t col = 0; col < args.x.cols; col++) {
            gn_element<T>(args.x, row, col, item) = T(NAN);
        }
    }
}
