// C -= A A' on and below the diagonal alone, on the FP64 tensor cores for floats too.
#include "gpu/cholesky/chol_item.cuh"
#include "gpu/cholesky/chol_panel_arguments.h"

// A block takes one square tile of C, and each of its four warps a quarter.
template <typename T> struct Update {
    static constexpr int tile = GN_UPDATE_TILE;
    static constexpr int pitch = tile + GN_UPDATE_PADDING_BYTES / sizeof(T);
    static constexpr int steps = GN_UPDATE_STAGE_BYTES / sizeof(T); // columns of A in a stage
    static constexpr int pack = GN_CHOL_PACK_BYTES / sizeof(T);

    const gn_update_arguments &args;
    int rows = static_cast<int>(args.c.rows), cols = static_cast<int>(args.c.cols);
    // Neighbouring blocks share rows of A, so that those come from the cache.
    int top = static_cast<int>(blockIdx.x) / args.tiles_across * tile;
    int left =
        static_cast<int>(blockIdx.y * args.tiles_across + blockIdx.x % args.tiles_across) * tile;
    int thread = static_cast<int>(threadIdx.x);
    int warp_row = thread / 32 % 2 * 32, warp_col = thread / 64 * 32;
    gn_matrix<T> a = {args.a, blockIdx.z};
    double sums[2][4][4] = {};

    // Side 0 holds the rows of A that go with the tile's rows, and side 1 with its columns.
    __device__ T *buffer(int stage, int side) const {
        return gn_shared<T>() + (stage % GN_UPDATE_STAGES * 2 + side) * steps * pitch;
    }

    template <int length> __device__ void fetch_side(int stage, int side) const {
        constexpr int across = tile / length;
        constexpr int stride = GN_UPDATE_THREADS / across;
        const int row = (side == 0 ? top : left) + thread % across * length;
        const int valid = max(min(rows - row, length), 0) * static_cast<int>(sizeof(T));
        const T *source =
            a.data + (valid ? row : 0) + (stage * steps + thread / across) * a.col_stride;
        T *target = buffer(stage, side) + thread / across * pitch + thread % across * length;
#pragma unroll
        for (int step = 0; step < steps; step += stride) {
            gn_copy_async<length * sizeof(T)>(target + step * pitch, source, valid);
            source += stride * a.col_stride;
        }
    }

    __device__ void fetch(int stage) const {
        if (stage * steps < args.a.cols) {
#pragma unroll
            for (int side = 0; side < 2; side++) {
                args.aligned ? fetch_side<pack>(stage, side) : fetch_side<1>(stage, side);
            }
        }
        gn_commit_copies();
    }

    __device__ void multiply(int stage) {
        const int fragment = thread % 4 * pitch + thread % 32 / 4;
        const T *down = buffer(stage, 0) + warp_row + fragment;
        const T *across = buffer(stage, 1) + warp_col + fragment;
#pragma unroll
        for (int step = 0; step < steps; step += 4) {
#pragma unroll
            for (int j = 0; j < 4; j++) {
#pragma unroll
                for (int i = 0; i < 2; i++) {
                    gn_mma_16x8x4(sums[i][j], down[step * pitch + 16 * i],
                                  down[step * pitch + 16 * i + 8], across[step * pitch + 8 * j]);
                }
            }
        }
    }

    // Calls visit(element of C, its sum) for those that this thread holds.
    template <typename Visit> __device__ void walk_sums(Visit visit) {
        const gn_matrix<T> c(args.c, blockIdx.z);
        const int first_row = top + warp_row + thread % 32 / 4;
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const int col = left + warp_col + j / 2 * 8 + thread % 4 * 2 + j % 2;
            T *column = c.data + first_row + col * c.col_stride;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int row = first_row + 8 * i;
                if (row < rows && col < cols && row >= col) {
                    visit(column[8 * i], sums[i / 2][j / 2][i % 2 * 2 + j % 2]);
                }
            }
        }
    }

    __device__ void run() {
        if (top < left || left >= cols) {
            return;
        }
        for (int stage = 0; stage < GN_UPDATE_STAGES - 1; stage++) {
            fetch(stage);
        }
        walk_sums([](const T &element, double &sum) { sum = -element; });
        const bool has_work =
            top + warp_row >= left + warp_col && top + warp_row < rows && left + warp_col < cols;
        for (int stage = 0; stage * steps < args.a.cols; stage++) {
            gn_wait_copies<GN_UPDATE_STAGES - 2>();
            __syncthreads();
            fetch(stage + GN_UPDATE_STAGES - 1);
            if (has_work) {
                multiply(stage);
            }
        }
        walk_sums([](T &element, double sum) { element = static_cast<T>(0 - sum); });
    }
};

GN_KERNEL(chol_update_f32, gn_update_arguments, GN_UPDATE_THREADS, 4) { Update<float>{args}.run(); }
GN_KERNEL(chol_update_f64, gn_update_arguments, GN_UPDATE_THREADS, 4) {
    Update<double>{args}.run();
}
