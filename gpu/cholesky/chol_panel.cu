// The steps of the blocked Cholesky factorization other than its updates.
#include "gpu/cholesky/chol_panel_arguments.h"
#include "gpu/cholesky/chol_tiles.cuh"

// Every block factors the top square for itself and carries some of the rows below along, so the
// whole panel takes one launch and no block waits for another.
template <typename T> __device__ void factor_panel(const gn_panel_arguments &args) {
    const int64_t item = blockIdx.y;
    const int width = static_cast<int>(args.panel.cols);
    const int gap = static_cast<int>(blockIdx.x) * args.block_rows;
    const int below = min(args.block_rows, static_cast<int>(args.panel.rows) - width - gap);
    const gn_trapezoid l = {width + below, width, gap};
    const gn_matrix<T> panel(args.panel, item);
    gn_item_status status;
    l.load(panel);
    l.factor(status);

    const auto narrow = [](double value) { return static_cast<T>(value); };
    l.store(width, below, panel, narrow);
    if (args.halves.data) {
        l.store(width, below, gn_matrix<uint16_t>(args.halves, item),
                [](double value) { return gn_half_bits(static_cast<float>(value)); });
    }
    // The last block has the fewest rows to store.
    if (blockIdx.x == gridDim.x - 1) {
        l.store(0, width, gn_matrix<T>(args.diagonal, item), narrow);
        if (l.thread == 0 && status.pivot != 0) {
            gn_report_failure(args.sink, item, GAMNUM_NOT_POSITIVE_DEFINITE,
                              args.first_column + status.pivot);
        }
    }
}

// Puts the squares in their places, with zeros above them. A warp takes a column.
template <typename T> __device__ void finish_factor(const gn_finish_arguments &args) {
    const int n = static_cast<int>(args.a.rows);
    const int width = static_cast<int>(args.diagonals.rows);
    const int col = static_cast<int>(blockIdx.x * GN_CHOL_FINISH_COLUMNS + threadIdx.x / 32);
    if (col >= n) {
        return;
    }
    const gn_matrix<T> a(args.a, blockIdx.y);
    const gn_matrix<T> diagonals(args.diagonals, blockIdx.y);
    const int square = col / width * width;
    const int lane = static_cast<int>(threadIdx.x % 32);
    const int height = min(width, n - square);
    T values[GN_CHOL_WIDE_PANEL / 32];
#pragma unroll
    for (int step = 0; step < GN_CHOL_WIDE_PANEL / 32; step++) {
        values[step] = step * 32 + lane < height ? diagonals(step * 32 + lane, col) : 0;
    }
#pragma unroll
    for (int step = 0; step < GN_CHOL_WIDE_PANEL / 32; step++) {
        if (step * 32 + lane < height) {
            a(square + step * 32 + lane, col) = values[step];
        }
    }
    for (int row = col / args.gemm_width * args.gemm_width + lane; row < square; row += 32) {
        a(row, col) = 0;
    }
}

GN_KERNEL(chol_panel_f32, gn_panel_arguments, GN_CHOL_TILE_THREADS, 2) {
    factor_panel<float>(args);
}
GN_KERNEL(chol_panel_f64, gn_panel_arguments, GN_CHOL_TILE_THREADS, 2) {
    factor_panel<double>(args);
}
GN_KERNEL(chol_finish_f32, gn_finish_arguments, GN_CHOL_FINISH_THREADS, 4) {
    finish_factor<float>(args);
}
GN_KERNEL(chol_finish_f64, gn_finish_arguments, GN_CHOL_FINISH_THREADS, 4) {
    finish_factor<double>(args);
}
