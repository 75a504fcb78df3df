// A warp's tile of X, in shared memory if it fits, and its products on the FP64 tensor cores.
#pragma once

#include "base/many/team.h"
#include "gpu/many/selection_arguments.h"
#include "gpu/runtime/kernel.cuh"

// The whole warp calls each method. A lane has the row of its number.
struct row_tile {
    const int n;
    const int lane = static_cast<int>(threadIdx.x);
    const int group = lane / 4;
    const int member = lane % 4;
    double *const weights;

    __device__ row_tile(int columns, double *memory) : n(columns), weights(memory) {}

    __device__ double &at(int row, int col) const {
        return weights[(1 + col) * GN_TILE_STRIDE + row];
    }

    // Starts the copy. Rows past X's last are zeros.
    __device__ void request(const double *x, int64_t stride, int first, int rows) const {
        const bool inside = first + lane < rows;
        const double *from = x + (inside ? first + lane : 0);
        __syncwarp();
#pragma unroll 4
        for (int j = 0; j < n; j++) {
            if (__isShared(weights)) {
                gn_copy_async<8>(&at(lane, j), from + j * stride, inside ? 8 : 0);
            } else {
                at(lane, j) = inside ? from[j * stride] : 0;
            }
        }
        gn_commit_copies();
    }

    __device__ void await() const {
        gn_wait_copies<0>();
        __syncwarp();
    }

    __device__ double times(const double *beta) const {
        double sum = 0;
#pragma unroll 4
        for (int j = 0; j < n; j++) {
            sum += at(lane, j) * beta[j];
        }
        return sum;
    }

    // x' form x, as the row sums of (X form) times X, element by element.
    __device__ double quadratic(const double *form) const {
        double sums[4] = {}; // of the rows group + 8 i
        GN_ROLLED for (int first = 0; first < n; first += 8) {
            double products[2][4] = {};
            GN_ROLLED for (int k = member; k < n + member; k += 4) {
                const double right = k < n && first + group < n ? form[first + group + k * n] : 0;
                const auto left = [&](int i) { return k < n ? at(group + 8 * i, k) : 0; };
                gn_mma_16x8x4(products[0], left(0), left(1), right);
                gn_mma_16x8x4(products[1], left(2), left(3), right);
            }
#pragma unroll
            for (int entry = 0; entry < 8; entry++) {
                const int col = first + 2 * member + entry % 2;
                const double x = col < n ? at(group + 8 * (entry / 2), col) : 0;
                sums[entry / 2] += products[entry / 4][entry % 4] * x;
            }
        }
        double own = 0;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const double sum = __shfl_sync(gn_full_warp, gn_warp_sum<4>(sums[i]), lane % 8 * 4);
            own = lane / 8 == i ? sum : own;
        }
        return own;
    }

    __device__ void put(const gn_pass_row &row) const {
        weights[lane] = row.weight;
#pragma unroll
        for (int score = 0; score < GN_PASS_SCORES; score++) {
            at(lane, n + score) = row.scores[score];
        }
        __syncwarp();
    }

    // Adds rows `first` to before `end` of the lower triangle of [W X, scores]' X to the pass's
    // Gram matrix and scores, which the first tile starts. Padding reaches only what is not stored.
    __device__ void add_products(double *gram, double *scores, int first, int end,
                                 bool starts) const {
        GN_ROLLED for (int top = first / GN_TILE_PANEL * GN_TILE_PANEL; top < end;
                       top += GN_TILE_PANEL) {
            double left[2][GN_TILE_ROWS / 4];
#pragma unroll
            for (int step = 0; step < GN_TILE_ROWS / 4; step++) {
                const double weight = weights[4 * step + member];
#pragma unroll
                for (int half = 0; half < 2; half++) {
                    const int i = top + 8 * half + group;
                    left[half][step] = at(4 * step + member, i) * (i < n ? weight : 1);
                }
            }
            GN_ROLLED for (int side = 0; side < min(top + GN_TILE_PANEL, n); side += 8) {
                double *places[4];
                double before[4];
                double sums[4] = {};
#pragma unroll
                for (int entry = 0; entry < 4; entry++) {
                    const int i = top + group + 8 * (entry / 2);
                    const int j = side + 2 * member + entry % 2;
                    places[entry] = i < first || i >= end || j > i || j >= n ? nullptr
                                    : i < n                                  ? gram + (i + j * n)
                                            : scores + (j + (i - n) * n);
                    before[entry] = places[entry] && !starts ? *places[entry] : 0;
                }
#pragma unroll
                for (int step = 0; step < GN_TILE_ROWS / 4; step++) {
                    gn_mma_16x8x4(sums, left[0][step], left[1][step],
                                  at(4 * step + member, side + group));
                }
#pragma unroll
                for (int entry = 0; entry < 4; entry++) {
                    if (places[entry]) {
                        *places[entry] = before[entry] + sums[entry];
                    }
                }
            }
        }
    }
};
