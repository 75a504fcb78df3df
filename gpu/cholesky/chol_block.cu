// The Cholesky ops with a block for each matrix, whose triangle is packed in shared memory.
#include "gpu/cholesky/chol_tiles.cuh"

template <typename T> struct Block {
    const gn_chol_arguments &args;
    int n = static_cast<int>(args.a.rows);
    gn_trapezoid l = {n, n};
    int64_t item = blockIdx.x;
    int lane = l.thread % 32, warp = l.thread / 32, warps = l.threads / 32;
    gn_item_status status = {};

    // A strip is a tile row of workspace. The strips follow the factor and 8 doubles that
    // broadcast the failed pivot.
    __device__ gn_tile strip_tile(int strip, int j) const {
        return {l.end() + GN_CHOL_TILE + (strip * l.tile_cols + j) * gn_tile_size};
    }

    __device__ void factor() {
        if (!args.factored) {
            l.factor(status);
        } else if (l.thread < l.tile_cols * GN_CHOL_TILE) {
            l.reciprocals[l.thread] = 1 / l.at(l.thread, l.thread);
        }
        int &pivot = *reinterpret_cast<int *>(l.end());
        if (l.thread == 0) {
            pivot = status.pivot;
        }
        __syncthreads();
        status.pivot = pivot;
    }

    // One warp solves for the eight right-hand sides that are the rows of its strip.
    template <bool forward> __device__ void sweep_strip() const {
        for (int step = 0; step < l.tile_cols; step++) {
            const int j = forward ? step : l.tile_cols - 1 - step;
            double2 sum = {};
#pragma unroll 2
            for (int done = 0; done < step; done++) {
                const int k = forward ? done : l.tile_cols - 1 - done;
                gn_add_product(sum, strip_tile(warp, k).fragment(),
                               forward ? l.tile(j, k).fragment()
                                       : l.tile(k, j).transposed_fragment());
            }
            const gn_tile unknowns = strip_tile(warp, j);
            unknowns.subtract(sum.x, sum.y);
            __syncwarp();
            if (lane < GN_CHOL_TILE) {
                gn_tile_row row;
                unknowns.read_row(lane, row);
                forward ? l.factored_tile(j).forward(row) : l.factored_tile(j).backward(row);
                unknowns.write_row(lane, row);
            }
            __syncwarp();
        }
    }

    // This thread's element of the right-hand side with that place in the workspace.
    __device__ double &unknown(int rhs) const {
        return strip_tile(rhs / GN_CHOL_TILE, l.thread / GN_CHOL_TILE)
            .at(rhs % GN_CHOL_TILE, l.thread % GN_CHOL_TILE);
    }

    __device__ void solve() {
        const int group = args.strips * GN_CHOL_TILE;
        const gn_matrix<T> b(args.b, item);
        const gn_matrix<T> x(args.x, item);
        gn_for_right_hand_sides(args, group, [&](int64_t first, bool may_store) {
            const int64_t left = args.b.cols - first;
            const int rhs_count = l.thread >= n ? 0 : left < group ? static_cast<int>(left) : group;
            bool finite = true;
            if (l.thread < l.tile_cols * GN_CHOL_TILE) {
#pragma unroll 8
                for (int rhs = 0; rhs < group; rhs++) {
                    const T value = rhs < rhs_count ? b(l.thread, first + rhs) : 0;
                    finite &= isfinite(value);
                    unknown(rhs) = value;
                }
            }
            status.bad_input |= __syncthreads_or(!finite) != 0;
            if (warp < args.strips) {
                sweep_strip<true>();
                sweep_strip<false>();
            }
            __syncthreads();
            for (int rhs = 0; rhs < rhs_count; rhs++) {
                finite &= isfinite(static_cast<T>(unknown(rhs)));
            }
            status.overflow |= __syncthreads_or(!finite) != 0;
            for (int rhs = 0; rhs < rhs_count && may_store && status.ok(); rhs++) {
                x(l.thread, first + rhs) = static_cast<T>(unknown(rhs));
            }
        });
        if (l.thread < n) {
            gn_fill_failed_solution<T>(args, status, l.thread, item);
        }
    }

    __device__ double logdet() const {
        double sum = 0;
        for (int i = lane; i < n; i += 32) {
            sum -= log(l.reciprocals[i]);
        }
        return 2 * gn_warp_sum(sum);
    }

    // Replaces L by the V for which V L = I, from the last tile column to the first.
    __device__ void invert_factor() const {
        for (int j = l.tile_cols - 1; j >= 0; j--) {
            for (int i = j + warp; i < l.tile_rows; i += warps) {
                double2 sum = {};
#pragma unroll 2
                for (int k = j + 1; k <= i; k++) {
                    gn_add_product(sum, l.tile(i, k).fragment(),
                                   l.tile(k, j).transposed_fragment());
                }
                strip_tile(0, i).fragment() = sum;
            }
            __syncthreads();
            const bool has_row = l.thread < (l.tile_rows - j) * GN_CHOL_TILE;
            gn_tile_row row;
            if (has_row) {
                strip_tile(0, j).read_row(l.thread, row);
#pragma unroll
                for (int k = 0; k < GN_CHOL_TILE; k++) {
                    row[k] = (k == l.thread ? 1 : 0) - row[k];
                }
                l.factored_tile(j).backward(row);
            }
            __syncthreads();
            if (has_row) {
                l.tile(j, j).write_row(l.thread, row);
            }
            __syncthreads();
        }
    }

    // No element of V'V is larger than the largest on its diagonal.
    __device__ void check_inverse() {
        double diagonal = 0;
        for (int row = l.thread; row < n; row++) {
            diagonal += l.at(row, l.thread) * l.at(row, l.thread);
        }
        status.overflow |= __syncthreads_or(!isfinite(static_cast<T>(diagonal * (1 + 1e-13)))) != 0;
    }

    __device__ void store_inverse() const {
        const gn_matrix<T> inverse(args.inverse, item);
        const auto put = [&](int row, int col, double value) {
            if (row < n && col <= row) {
                inverse(row, col) = inverse(col, row) = status.or_nan(static_cast<T>(value));
            }
        };
        for (int j = 0; j < l.tile_cols; j++) {
            for (int i = j + (warp + j) % warps; i < l.tile_rows; i += warps) {
                double2 sum = {};
#pragma unroll 2
                for (int k = i; k < l.tile_rows; k++) {
                    gn_add_product(sum, l.tile(k, i).transposed_fragment(),
                                   l.tile(k, j).transposed_fragment());
                }
                const int row = i * GN_CHOL_TILE + lane / 4;
                const int col = j * GN_CHOL_TILE + lane % 4 * 2;
                put(row, col, sum.x);
                put(row, col + 1, sum.y);
            }
        }
    }

    __device__ void store_factor() const {
        const gn_matrix<T> output(args.l, item);
        const auto convert = [&](double value) { return status.or_nan(static_cast<T>(value)); };
        if (output.row_stride <= output.col_stride) {
            l.store(0, n, output, convert);
            return;
        }
        for (int row = 0; row < n && l.thread < n; row++) {
            output(row, l.thread) = convert(row >= l.thread ? l.at(row, l.thread) : 0);
        }
    }

    __device__ void run() {
        status.bad_input = l.load(gn_matrix<T>(args.a, item));
        factor();
        if (args.x.data) {
            solve();
        }
        if (args.inverse.data) {
            invert_factor();
            check_inverse();
            if (status.writes(args.inverse, args.a)) {
                store_inverse();
            }
        }
        if (status.writes(args.l, args.a)) {
            store_factor();
        }
        if (args.logdet.data && warp == 0) {
            const T value = status.or_nan(static_cast<T>(logdet()));
            if (lane == 0) {
                gn_element<T>(args.logdet, 0, 0, item) = value;
            }
        }
        if (l.thread == 0) {
            status.report(args.sink, item);
        }
    }
};

GN_KERNEL(chol_block_f32, gn_chol_arguments, GN_CHOL_TILE_THREADS, 2) { Block<float>{args}.run(); }
GN_KERNEL(chol_block_f64, gn_chol_arguments, GN_CHOL_TILE_THREADS, 2) { Block<double>{args}.run(); }
