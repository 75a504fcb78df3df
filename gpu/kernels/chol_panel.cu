// The steps of the blocked Cholesky factorization that are not matrix products.
#include "gpu/kernels/chol_panel.h"
#include "gpu/kernels/chol_tiles.cuh"

// Calls put(row, col, value) for a range of the trapezoid's rows, shared among the threads.
template <typename Put>
__device__ void walk_rows(const gn_trapezoid &l, int first, int count, Put put) {
    for (int index = l.thread; index < count * l.tile_cols; index += l.threads) {
        const int row = first + index % count;
        l.walk_tile_row(row, index / count, [&](int col, double value) { put(row, col, value); });
    }
}

// Every block factors the top square for itself and carries some of the rows below along, so the
// whole panel takes one launch and no block waits for another.
template <typename T> __device__ void factor_panel(const gn_panel_arguments &args) {
    const int64_t item = blockIdx.y;
    const int width = static_cast<int>(args.panel.cols);
    const int gap = static_cast<int>(blockIdx.x) * args.block_rows;
    const int below = min(args.block_rows, static_cast<int>(args.panel.rows) - width - gap);
    const gn_trapezoid l = {width + below, width, gap};
    const gn_matrix<T> panel(args.panel, item);
    gn_verdict verdict;
    l.load(panel);
    l.factor(verdict);

    walk_rows(l, width, below, [&](int row, int col, double value) {
        panel(row + gap, col) = static_cast<T>(value);
    });
    if (args.halves.data) {
        const gn_matrix<uint16_t> halves(args.halves, item);
        walk_rows(l, width, below, [&](int row, int col, double value) {
            halves(row + gap, col) = gn_half_bits(static_cast<float>(value));
        });
    }
    // The last block has the fewest rows to store.
    if (blockIdx.x == gridDim.x - 1) {
        const gn_matrix<T> diagonal(args.diagonal, item);
        walk_rows(l, 0, width, [&](int row, int col, double value) {
            diagonal(row, col) = static_cast<T>(value);
        });
        if (l.thread == 0 && verdict.pivot != 0) {
            gn_report_failure(args.sink, item, GAMNUM_NOT_POSITIVE_DEFINITE,
                              args.first_column + verdict.pivot);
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
    const int end = min(square + width, n);
    for (int row = col / args.slab * args.slab + threadIdx.x % 32; row < end; row += 32) {
        a(row, col) = row < col ? 0 : diagonals(row - square, col);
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
