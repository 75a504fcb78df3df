#include "tests/bench/gpu/elementwise.h"

namespace {

constexpr int blocks = 2048;
constexpr int threads = 256;

// Calls visit(item, col, offset of the column) with a warp for each column.
template <typename Visit> __device__ void for_columns(const gamnum_view &view, Visit visit) {
    for (int64_t column = (blockIdx.x * threads + threadIdx.x) / 32;
         column < view.cols * view.count; column += blocks * threads / 32) {
        visit(column / view.cols, column % view.cols, column * view.rows);
    }
}

__device__ double element(const gamnum_view &view, int64_t index) {
    return view.type == GAMNUM_F32 ? static_cast<float *>(view.data)[index]
                                   : static_cast<double *>(view.data)[index];
}

// SplitMix64's output at that place in the sequence.
__device__ double uniform(uint64_t seed, uint64_t index) {
    uint64_t bits = ((seed << 48) + index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-52 - 1;
}

__global__ void fill(gamnum_view view, bench_pattern pattern, uint64_t seed) {
    const int64_t n = view.rows;
    for_columns(view, [&](int64_t item, int64_t col, int64_t offset) {
        for (int64_t row = threadIdx.x % 32; row < n; row += 32) {
            const bool mirrored = pattern == BENCH_DEFINITE && row < col;
            double value = uniform(seed, mirrored ? (item * n + row) * n + col : offset + row);
            if (pattern == BENCH_IDENTITY) {
                value = row == col;
            } else if (pattern == BENCH_DEFINITE && row == col) {
                value = 1.3 * sqrt(static_cast<double>(n)) + 2 + fabs(value);
            }
            if (view.type == GAMNUM_F32) {
                static_cast<float *>(view.data)[offset + row] = static_cast<float>(value);
            } else {
                static_cast<double *>(view.data)[offset + row] = value;
            }
        }
    });
}

__global__ void widen(gamnum_view from, double *to) {
    for_columns(from, [&](int64_t, int64_t, int64_t offset) {
        for (int64_t row = threadIdx.x % 32; row < from.rows; row += 32) {
            to[offset + row] = element(from, offset + row);
        }
    });
}

__global__ void measure(gamnum_view view, bench_region region, double *norms) {
    for_columns(view, [&](int64_t item, int64_t col, int64_t offset) {
        const int64_t end = region == BENCH_WHOLE ? view.rows : min(col, view.rows);
        double sum = 0;
        for (int64_t row = threadIdx.x % 32; row < end; row += 32) {
            sum += fabs(element(view, offset + row));
        }
        for (int distance = 16; distance > 0; distance /= 2) {
            sum += __shfl_xor_sync(~0U, sum, distance);
        }
        if (threadIdx.x % 32 == 0) {
            // Doubles that are not negative order as their bits do.
            atomicMax(reinterpret_cast<long long *>(norms + item),
                      __double_as_longlong(isnan(sum) ? INFINITY : sum));
        }
    });
}

__global__ void logistic(int64_t n, const double *y, double *eta, double *weights, int roots) {
    for (int64_t i = blockIdx.x * threads + threadIdx.x; i < n; i += blocks * threads) {
        const double mu = 1 / (1 + exp(-eta[i]));
        weights[i] = roots ? sqrt(mu * (1 - mu)) : mu * (1 - mu);
        eta[i] = y[i] - mu;
    }
}

} // namespace

void launch_logistic(int64_t n, const double *y, double *eta, double *weights, int roots) {
    logistic<<<blocks, threads>>>(n, y, eta, weights, roots);
}

void launch_fill(gamnum_view view, bench_pattern pattern, uint64_t seed) {
    fill<<<blocks, threads>>>(view, pattern, seed);
}

void launch_widen(gamnum_view from, double *to) { widen<<<blocks, threads>>>(from, to); }

void launch_norms(gamnum_view view, bench_region region, double *norms) {
    measure<<<blocks, threads>>>(view, region, norms);
}
