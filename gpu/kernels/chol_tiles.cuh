// A lower trapezoid of 8 x 8 tiles in shared memory, and its Cholesky factorization by one block.
// Floats are widened as they are loaded: the FP64 tensor cores are as fast as FP32 arithmetic.
#pragma once

#include "gpu/kernels/chol_registers.cuh"

constexpr int gn_tile_size = GN_CHOL_TILE * GN_CHOL_TILE;
using gn_tile_row = double[GN_CHOL_TILE];
using gn_diagonal_tile = gn_triangle<double, GN_CHOL_TILE>;

// Row-major, with pairs of columns permuted so that neither a thread for each row nor the tensor
// cores' fragments meet a bank conflict. Rows past the eighth run on into the tiles that follow.
struct gn_tile {
    double *data;

    __device__ double &at(int row, int col) const {
        return data[row * GN_CHOL_TILE + (col ^ (row & 6))];
    }
    __device__ double2 &pair(int row, int col) const {
        return reinterpret_cast<double2 &>(at(row, col));
    }

    // One layout serves as either factor of A B' and as the sum.
    __device__ double2 &fragment() const { return pair(threadIdx.x % 32 / 4, threadIdx.x % 4 * 2); }
    __device__ double2 transposed_fragment() const {
        const int row = threadIdx.x % 4 * 2;
        const int col = threadIdx.x % 32 / 4;
        return make_double2(at(row, col), at(row + 1, col));
    }
    __device__ void subtract(double first, double second) const {
        const double2 old = fragment();
        fragment() = make_double2(old.x - first, old.y - second);
    }

    __device__ void read_row(int row, gn_tile_row &values, int length = GN_CHOL_TILE) const {
#pragma unroll
        for (int col = 0; col < length; col += 2) {
            const double2 both = pair(row, col);
            values[col] = both.x;
            values[col + 1] = both.y;
        }
    }
    __device__ void write_row(int row, const gn_tile_row &values) const {
#pragma unroll
        for (int col = 0; col < GN_CHOL_TILE; col += 2) {
            pair(row, col) = make_double2(values[col], values[col + 1]);
        }
    }
    __device__ void read_lower(gn_diagonal_tile &triangle) const {
#pragma unroll
        for (int row = 0; row < GN_CHOL_TILE; row++) {
            read_row(row, triangle.at[row], row + 1);
        }
    }
};

// sum += A B', on fragments.
__device__ inline void gn_add_product(double2 &sum, double2 a, double2 b) {
    gn_mma_8x8x4(sum.x, sum.y, a.x, b.x);
    gn_mma_8x8x4(sum.x, sum.y, a.y, b.y);
}

__device__ inline int gn_tiles_for(int length) {
    return (length + GN_CHOL_TILE - 1) / GN_CHOL_TILE;
}

// The leading `cols` x `cols` triangle of a matrix, and rows - cols of the rows below it, which
// start `gap` rows further down. It is padded to whole tiles as the identity would be.
struct gn_trapezoid {
    int rows, cols;
    int gap = 0;
    int tile_rows = gn_tiles_for(rows), tile_cols = gn_tiles_for(cols);
    int thread = static_cast<int>(threadIdx.x), threads = static_cast<int>(blockDim.x);
    double *reciprocals = gn_shared<double>();

    // Tile columns lie one after another, each from its diagonal tile down.
    __device__ gn_tile tile(int i, int j) const {
        const int index = j * tile_rows - j * (j + 1) / 2 + i;
        return {reciprocals + tile_cols * GN_CHOL_TILE + index * gn_tile_size};
    }
    __device__ double *end() const { return tile(tile_rows, tile_cols - 1).data; }
    __device__ double &at(int row, int col) const {
        return tile(0, col / GN_CHOL_TILE).at(row, col % GN_CHOL_TILE);
    }
    __device__ int source_row(int row) const { return row < cols ? row : row + gap; }

    // True, in every thread, if an element is not finite.
    template <typename T> __device__ bool load(const gn_matrix<T> &source) const {
        constexpr int depth = 4; // rows of a tile that a thread has in flight
        const int height = tile_rows * GN_CHOL_TILE;
        const int total = static_cast<int>(end() - tile(0, 0).data) / GN_CHOL_TILE;
        T zero_if_finite = 0;
        int row = thread;
        int col = 0;
        for (int first = thread; first < total; first += depth * threads) {
            T values[depth][GN_CHOL_TILE];
#pragma unroll
            for (int step = 0; step < depth; step++, row += threads) {
                while (row >= height && col < cols) {
                    col += GN_CHOL_TILE;
                    row += col - height;
                }
                const int length = row < rows ? min(row + 1, cols) - col : 0;
                const T *element = &source(source_row(row), col);
#pragma unroll
                for (int k = 0; k < GN_CHOL_TILE; k++, element += source.col_stride) {
                    values[step][k] = k < length ? *element : T(row - col == k ? 1 : 0);
                }
            }
#pragma unroll
            for (int step = 0; step < depth; step++) {
                if (first + step * threads < total) {
                    gn_tile_row wide;
#pragma unroll
                    for (int k = 0; k < GN_CHOL_TILE; k++) {
                        wide[k] = values[step][k];
                        zero_if_finite += 0 * values[step][k];
                    }
                    tile(0, 0).write_row(first + step * threads, wide);
                }
            }
        }
        return __syncthreads_or(zero_if_finite != 0) != 0;
    }

    // Calls put(col, value) along a row of tile column j, zeros above the diagonal included.
    template <typename Put> __device__ void walk_tile_row(int row, int j, Put put) const {
        gn_tile_row values = {};
        if (row >= j * GN_CHOL_TILE) {
            tile(0, j).read_row(row, values);
        }
#pragma unroll
        for (int k = 0; k < GN_CHOL_TILE; k++) {
            if (j * GN_CHOL_TILE + k < cols) {
                put(j * GN_CHOL_TILE + k, values[k]);
            }
        }
    }

    // Subtracts the finished columns' part from tile column j, two tiles to a warp.
    __device__ void update_column(int j) const {
        for (int i = j + thread / 32 * 2; i < tile_rows; i += threads / 32 * 2) {
            const int below = min(i + 1, tile_rows - 1);
            double even[4] = {};
            double odd[4] = {};
            const double2 *column = &tile(0, 0).fragment();
#pragma unroll 4
            for (int k = 0; k < j; k++) {
                const double2 top = column[i * 32];
                const double2 low = column[below * 32];
                const double2 pivot = column[j * 32];
                gn_mma_16x8x4(even, top.x, low.x, pivot.x);
                gn_mma_16x8x4(odd, top.y, low.y, pivot.y);
                column += (tile_rows - k - 1) * 32;
            }
            tile(i, j).subtract(even[0] + odd[0], even[1] + odd[1]);
            if (below != i) {
                tile(below, j).subtract(even[2] + odd[2], even[3] + odd[3]);
            }
        }
    }

    // Each thread factors the diagonal tile for itself, which is quicker than sharing the work,
    // and then solves for one row. Thread 0 sees every pivot.
    __device__ void factor_column(int j, gn_verdict &verdict) const {
        const gn_tile column = tile(j, j);
        const bool has_row = thread < (tile_rows - j) * GN_CHOL_TILE;
        gn_tile_row row;
        if (has_row) {
            gn_diagonal_tile diagonal;
            column.read_lower(diagonal);
            column.read_row(thread, row);
            diagonal.factor(verdict, j * GN_CHOL_TILE);
            diagonal.forward(row);
            if (thread >= GN_CHOL_TILE) {
                column.write_row(thread, row);
            } else if (thread == 0) {
                gn_tile{reciprocals + j * GN_CHOL_TILE}.write_row(0, diagonal.reciprocal);
            }
        }
        __syncthreads();
        // Only now is the diagonal tile free to be overwritten; no later column reads it.
        if (thread < GN_CHOL_TILE) {
#pragma unroll
            for (int k = 0; k < GN_CHOL_TILE; k++) {
                row[k] = k <= thread ? row[k] : 0;
            }
            column.write_row(thread, row);
        }
    }

    __device__ void factor(gn_verdict &verdict) const {
        for (int j = 0; j < tile_cols; j++) {
            factor_column(j, verdict);
            if (j + 1 < tile_cols) {
                update_column(j + 1);
            }
            __syncthreads();
        }
    }
};
