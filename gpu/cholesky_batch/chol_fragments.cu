// Right-looking Cholesky factorization with a warp for each matrix, whose triangle stays in
// registers as 8 x 8 fragments of the FP64 tensor cores. Floats are widened as they are loaded.
#include "gpu/cholesky_batch/chol_batch.cuh"

// A lane holds the elements (g, 2t) and (g, 2t + 1) of each tile. That layout serves as either
// factor of A B' and as the sum, so only the pivots pass between lanes.
template <typename T, int N> struct Fragments {
    static constexpr int tile = GN_CHOL_TILE;

    int pad; // leading rows and columns that are the identity's
    int g = static_cast<int>(threadIdx.x % 32 / 4), t = static_cast<int>(threadIdx.x % 4);
    gn_item_status status = {};
    double at[N][N][2];

    __device__ bool is_padding(int j) const { return (j + 1) * tile <= pad; }

    __device__ void load(const gn_matrix<T> &a) {
        T values[N][N][2];
#pragma unroll
        for (int j = 0; j < N; j++) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const int col = 2 * t + half;
                const bool inside = j * tile + col >= pad;
                const T *column = &a(g, j * tile + col);
                values[j][j][half] = inside && g >= col ? column[j * tile] : T(g == col);
#pragma unroll
                for (int i = j + 1; i < N; i++) {
                    values[i][j][half] = inside ? column[i * tile] : 0;
                }
            }
        }
        T zero_if_finite[2] = {};
#pragma unroll
        for (int j = 0; j < N; j++) {
#pragma unroll
            for (int i = j; i < N; i++) {
#pragma unroll
                for (int half = 0; half < 2; half++) {
                    zero_if_finite[half] += 0 * values[i][j][half];
                    at[i][j][half] = values[i][j][half];
                }
            }
        }
        status.bad_input = __any_sync(gn_full_warp, zero_if_finite[0] + zero_if_finite[1] != 0);
    }

    // Each pivot is a product of rank one, whose second factor is zero but in the pivot's column.
    __device__ void factor_tile_column(int j) {
        double scales[2] = {};
#pragma unroll
        for (int pair = 0; pair < tile / 2; pair++) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const int col = 2 * pair + half;
                const double pivot = __shfl_sync(gn_full_warp, at[j][j][half], 4 * col + pair);
                status.see_pivot(pivot, j * tile + col - pad);
                const double scale = gn_rsqrt(pivot);
                scales[half] = t == pair ? scale : scales[half];
                if (col == tile - 1) {
                    break;
                }
                const double below = t == pair && g > col ? at[j][j][half] : 0;
                const double multiplier = -below * scale * scale;
#pragma unroll
                for (int i = j; i < N; i++) {
                    gn_mma_8x8x4(at[i][j][0], at[i][j][1], i == j ? below : at[i][j][half],
                                 multiplier);
                }
            }
        }
#pragma unroll
        for (int i = j; i < N; i++) {
            at[i][j][0] *= scales[0];
            at[i][j][1] *= scales[1];
        }
    }

    __device__ void update_after(int j) {
#pragma unroll
        for (int k = j + 1; k < N; k++) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
#pragma unroll
                for (int i = k; i < N; i++) {
                    gn_mma_8x8x4(at[i][k][0], at[i][k][1], at[i][j][half], -at[k][j][half]);
                }
            }
        }
    }

    __device__ void store(const gn_matrix<T> &l) const {
#pragma unroll
        for (int j = 0; j < N; j++) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const int col = 2 * t + half;
                T *column = &l(g, j * tile + col);
                if (j * tile + col >= pad) {
#pragma unroll
                    for (int i = 0; i < N; i++) {
                        const bool lower = i > j || (i == j && g >= col);
                        if (i > j || i * tile + g >= pad) {
                            column[i * tile] = lower ? static_cast<T>(at[i][j][half]) : 0;
                        }
                    }
                }
            }
        }
    }

    __device__ void fill_with_nan(const gn_matrix<T> &l) const {
#pragma unroll 1
        for (int col = pad + t; col < N * tile; col += 4) {
#pragma unroll 1
            for (int row = pad + g; row < N * tile; row += tile) {
                l(row, col) = T(NAN);
            }
        }
    }
};

template <typename T, int N> __device__ void factor_item(const gn_factor_arguments &args) {
    const int64_t item = int64_t{blockIdx.x} * (GN_FRAGMENT_THREADS / 32) + threadIdx.x / 32;
    if (item >= args.count) {
        return;
    }
    // The shuffle tells the compiler that the warp does not diverge.
    const int order = __shfl_sync(gn_full_warp, gn_order_of(args, item), 0);
    const int n = GN_FIRST_SQUARE(order);
    if (n < args.least_order || n > N * GN_CHOL_TILE) {
        return;
    }
    Fragments<T, N> matrix;
    matrix.pad = N * GN_CHOL_TILE - n;
    matrix.load(gn_padded_item<T>(args.a, args.starts, item, order, matrix.pad));
#pragma unroll
    for (int j = 0; j < N; j++) {
        if (!matrix.is_padding(j)) {
            matrix.factor_tile_column(j);
            matrix.update_after(j);
        }
    }
    const gn_matrix<T> l = gn_padded_item<T>(args.l, args.starts, item, order, matrix.pad);
    if (matrix.status.ok()) {
        matrix.store(l);
    } else if (args.l.data != args.a.data) {
        matrix.fill_with_nan(l);
    }
    if (threadIdx.x % 32 == 0 && args.self_checking) {
        matrix.status.report(args.sink, item);
    } else if (threadIdx.x % 32 == 0 && !matrix.status.ok()) {
        gn_report_failure(args.sink, item, GAMNUM_NOT_POSITIVE_DEFINITE, matrix.status.pivot);
    }
}

#define FRAGMENT_KERNEL(name, T, N, blocks)                                                        \
    GN_KERNEL(name, gn_factor_arguments, GN_FRAGMENT_THREADS, blocks) { factor_item<T, N>(args); }

FRAGMENT_KERNEL(chol_fragments32_f32, float, 4, 6)
FRAGMENT_KERNEL(chol_fragments48_f32, float, 6, 4)
FRAGMENT_KERNEL(chol_fragments64_f32, float, 8, 3)
FRAGMENT_KERNEL(chol_fragments32_f64, double, 4, 6)
FRAGMENT_KERNEL(chol_fragments48_f64, double, 6, 4)
FRAGMENT_KERNEL(chol_fragments64_f64, double, 8, 3)
