// Left-looking Cholesky factorization of a lower trapezoid of 8 x 8 tiles in shared memory, by
// one block (Golub and Van Loan, Matrix Computations, section 4.2). For each tile column j,
//
//     Ljj = chol(Ajj - sum Ljk Ljk'),  Lij = (Aij - sum Lik Ljk') Ljj'^-1,  over k < j
//
// Floats are widened as they are loaded: the FP64 tensor cores are as fast as FP32 arithmetic.
#pragma once

#include "gpu/cholesky/chol_registers.cuh"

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
    __device__ gn_tile reciprocals_of(int j) const { return {reciprocals + j * GN_CHOL_TILE}; }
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
                    values[step][k] = k < length ? *element : 0;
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
        const bool bad_input = __syncthreads_or(zero_if_finite != 0) != 0;
        if (cols % GN_CHOL_TILE != 0) {
            if (thread >= cols % GN_CHOL_TILE && thread < GN_CHOL_TILE) {
                tile(tile_cols - 1, tile_cols - 1).at(thread, thread) = 1;
            }
            __syncthreads();
        }
        return bad_input;
    }

    // Stores convert(element) for `count` rows from `first`, zeros above the diagonal included.
    template <typename T, typename Convert>
    __device__ void store(int first, int count, const gn_matrix<T> &target, Convert convert) const {
        for (int index = thread; index < count * tile_cols; index += threads) {
            const int row = first + index % count;
            const int col = index / count * GN_CHOL_TILE;
            gn_tile_row values = {};
            if (row >= col) {
                tile(0, index / count).read_row(row, values);
            }
            T *element = &target(source_row(row), col);
#pragma unroll
            for (int k = 0; k < GN_CHOL_TILE; k++, element += target.col_stride) {
                if (col + k < cols) {
                    *element = convert(values[k]);
                }
            }
        }
    }

    // One warp updates tiles (top, j) and (low, j), which may be the same, by tile columns
    // `first` to `last` - 1.
    __device__ void update(int top, int low, int j, int first, int last) const {
        double even[4] = {};
        double odd[4] = {};
        const double2 *column = &tile(0, first).fragment();
#pragma unroll 4
        for (int k = first; k < last; k++) {
            const double2 upper = column[top * 32];
            const double2 lower = column[low * 32];
            const double2 pivot = column[j * 32];
            gn_mma_16x8x4(even, upper.x, lower.x, pivot.x);
            gn_mma_16x8x4(odd, upper.y, lower.y, pivot.y);
            column += (tile_rows - k - 1) * 32;
        }
        tile(top, j).subtract(even[0] + odd[0], even[1] + odd[1]);
        if (low != top) {
            tile(low, j).subtract(even[2] + odd[2], even[3] + odd[3]);
        }
    }

    // Each lane of one warp factors the whole tile, which is quicker than passing pivots around.
    __device__ void factor_diagonal(int j, gn_item_status &status) const {
        const gn_tile square = tile(j, j);
        if (j > 0) {
            double2 sum = {};
            gn_add_product(sum, tile(j, j - 1).fragment(), tile(j, j - 1).fragment());
            square.subtract(sum.x, sum.y);
            __syncwarp();
        }
        gn_diagonal_tile diagonal;
        gn_tile_row row;
        square.read_lower(diagonal);
        square.read_row(thread % GN_CHOL_TILE, row);
        __syncwarp();
        diagonal.factor(status, j * GN_CHOL_TILE);
        diagonal.forward(row);
#pragma unroll
        for (int k = 0; k < GN_CHOL_TILE; k++) {
            row[k] = k <= thread ? row[k] : 0;
        }
        if (thread < GN_CHOL_TILE) {
            square.write_row(thread, row);
        }
        if (thread == 0) {
            reciprocals_of(j).write_row(0, diagonal.reciprocal);
        }
    }

    // Meanwhile the other warps bring the tiles below up to date, and the next diagonal tile too.
    __device__ void update_below(int j) const {
        const int helpers = threads / 32 - 1;
        int top = j + 1 + 2 * (thread / 32 - 1);
        for (; top < tile_rows; top += 2 * helpers) {
            update(top, min(top + 1, tile_rows - 1), j, 0, j);
        }
        if (top < tile_rows + 2 && j + 1 < tile_cols) {
            update(j + 1, j + 1, j + 1, 0, j);
        }
    }

    __device__ gn_diagonal_tile factored_tile(int j) const {
        gn_diagonal_tile diagonal;
        tile(j, j).read_lower(diagonal);
        reciprocals_of(j).read_row(0, diagonal.reciprocal);
        return diagonal;
    }

    // Needs two warps or more. The first sees every pivot.
    __device__ void factor(gn_item_status &status) const {
        for (int j = 0; j < tile_cols; j++) {
            if (thread < 32) {
                factor_diagonal(j, status);
            } else if (j > 0) {
                update_below(j);
            }
            __syncthreads();
            if (thread < (tile_rows - j - 1) * GN_CHOL_TILE) {
                gn_tile_row row;
                tile(j + 1, j).read_row(thread, row);
                factored_tile(j).forward(row);
                tile(j + 1, j).write_row(thread, row);
            }
            __syncthreads();
        }
    }
};
