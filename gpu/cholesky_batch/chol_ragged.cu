// Ends each item of a ragged batch, with a block: solves from its factor, decides its outcome, and
// fills or delivers its outputs.
#include "gpu/cholesky_batch/chol_batch.cuh"

// One warp solves L x = b, or L' x = b, by bands of 32 rows with a lane for each. x may be b.
template <bool forward, typename T>
__device__ void substitute(const T *l, int64_t n, const T *b, T *x) {
    const int lane = static_cast<int>(threadIdx.x % 32);
    const int64_t last_band = (n - 1) / 32 * 32;
    for (int64_t done = 0; done <= last_band; done += 32) {
        const int64_t top = forward ? done : last_band - done;
        const int height = static_cast<int>(min(n - top, int64_t{32}));
        const int64_t row = top + min(lane, height - 1);
        const auto element = [&](int64_t col) {
            return forward ? l[row + col * n] : l[col + row * n];
        };
        const T scale = 1 / element(row);
        T value = b[row];
#pragma unroll 8
        for (int64_t col = forward ? 0 : top + height; col < (forward ? top : n); col++) {
            value -= element(col) * x[col];
        }
#pragma unroll 4
        for (int step = 0; step < height - 1; step++) {
            const int col = forward ? step : height - 1 - step;
            const T solved = __shfl_sync(gn_full_warp, value * scale, col);
            if (forward ? lane > col : lane < col) {
                value -= element(top + col) * solved;
            }
        }
        __syncwarp();
        if (lane < height) {
            x[row] = value * scale;
        }
        __syncwarp();
    }
}

template <typename T>
__device__ bool any_not_finite(const T *values, int64_t length, int64_t stride) {
    bool finite = true;
    for (int64_t index = threadIdx.x; index < length; index += blockDim.x) {
        finite &= isfinite(values[index * stride]);
    }
    return __syncthreads_or(!finite) != 0;
}

template <typename T> __device__ void finish_item(const gn_ragged_arguments &args) {
    const int64_t item = blockIdx.x;
    const int64_t n = gn_ragged_order(args.square_starts, item);
    const int64_t square = args.square_starts[item] - args.square_starts[0];
    const int64_t side = args.side_starts[item] - args.side_starts[0];
    const int64_t length = args.x.data ? args.side_starts[item + 1] - args.side_starts[item] : 0;
    const T *l = static_cast<const T *>(args.factor.data) + square;
    const T *b = static_cast<const T *>(args.b.data) + side;
    T *x = static_cast<T *>(args.solution.data) + side;

    gn_item_status status;
    if (args.factored) {
        // Whatever else is not finite in L spreads to the solution.
        status.bad_input = any_not_finite(l, n, n + 1);
    } else {
        const gamnum_outcome outcome = args.sink.outcomes[item * args.sink.stride];
        status.bad_input = outcome.status == GAMNUM_NOT_FINITE;
        status.pivot = outcome.pivot;
    }
    status.bad_input |= any_not_finite(b, length, 1);
    if (status.ok() && length > 0) {
        for (int64_t first = threadIdx.x / 32 * n; first < length; first += blockDim.x / 32 * n) {
            substitute<true>(l, n, b + first, x + first);
            substitute<false>(l, n, x + first, x + first);
        }
        __syncthreads();
        status.overflow = any_not_finite(x, length, 1);
    }

    const auto deliver = [&](const T *from, const gamnum_view &output, const gamnum_view &input,
                             int64_t start, int64_t elements) {
        T *to = static_cast<T *>(output.data) + start;
        if (status.writes(output, input) && (to != from || !status.ok())) {
            for (int64_t index = threadIdx.x; index < elements; index += blockDim.x) {
                to[index] = status.ok() ? from[index] : T(NAN);
            }
        }
    };
    deliver(l, args.l, args.a, square, n * n);
    deliver(x, args.x, args.b, side, length);
    if (threadIdx.x == 0) {
        status.report(args.sink, item);
    }
}

GN_KERNEL(chol_ragged_f32, gn_ragged_arguments, GN_RAGGED_THREADS, 4) { finish_item<float>(args); }
GN_KERNEL(chol_ragged_f64, gn_ragged_arguments, GN_RAGGED_THREADS, 4) { finish_item<double>(args); }
