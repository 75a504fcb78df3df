// Factors a panel, or applies reflectors one by one, with a block for each item.
#include "gpu/qr/qr_tile.cuh"

// A panel wider than the tile goes through it from left to right, each part first catching up on
// the reflectors before it.
template <typename T, int depth> __device__ void factor_panel(const gn_qr_panel_arguments &args) {
    Tile<T, depth, GN_QR_THREAD_COLS, GN_QR_FEWEST_PANEL_ROW_THREADS, 512,
         GN_QR_PANEL_WIDTH / GN_QR_FEWEST_PANEL_ROW_THREADS>
        tile(args.team);
    const int64_t item = blockIdx.x;
    const int steps = static_cast<int>(args.tau.rows);
    for (int first = 0; first < args.panel.cols; first += tile.width()) {
        tile.load(args.panel, first, item);
        tile.apply(args.panel, args.tau, item, min(first, steps), true);
        tile.factor(first, steps - first);
        tile.store(args.result, first, item);
        tile.store_taus(args.tau, first, item);
        __syncthreads();
    }
    make_v_explicit<T>(args.explicit_v, item, static_cast<int>(threadIdx.x / 32),
                       static_cast<int>(blockDim.x / 32));
}

// The same for a narrow panel that is too tall for any tile, and so stays in memory.
template <typename T> struct LongPanel {
    static constexpr int width = GN_QR_LONG_PANEL_WIDTH;
    static constexpr int threads = GN_QR_LONG_PANEL_THREADS;

    Tile<T, 1, width, threads> block{gn_qr_team{threads, 1}}; // for its sums
    T *corner;                                                // the diagonal entry of this step
    int64_t rows, stride;
    int cols;

    // Turns the first column into a reflector, and returns its tau.
    __device__ T make_reflector() {
        using Safe = SafeSquares<T>;
        const T alpha = *corner;
        const T scales[3] = {1, Safe::grow, Safe::shrink};
        T sums[3] = {};
#pragma unroll 4
        for (int64_t row = threadIdx.x + 1; row < rows; row += threads) {
#pragma unroll
            for (int index = 0; index < 3; index++) {
                sums[index] += (corner[row] * scales[index]) * (corner[row] * scales[index]);
            }
        }
        block.sum(sums, 0, 3, 0);
        const T squares = sums[0] + alpha * alpha;
        const T scale = squares < Safe::low ? Safe::grow : squares > Safe::high ? Safe::shrink : 1;
        const T below = scale > 1 ? sums[1] : scale < 1 ? sums[2] : sums[0];
        if (below == 0) {
            return 0;
        }
        const Householder<T> scalars(alpha * scale, below + (alpha * scale) * (alpha * scale));
#pragma unroll 4
        for (int64_t row = threadIdx.x + 1; row < rows; row += threads) {
            corner[row] = corner[row] * scale * scalars.inverse;
        }
        if (threadIdx.x == 0) {
            *corner = scalars.beta / scale;
        }
        return scalars.tau;
    }

    // Calls visit(row, its entries), with v first. Each thread has the rows whose v it wrote.
    template <typename Visit> __device__ void for_rows(Visit visit) const {
#pragma unroll 2
        for (int64_t row = threadIdx.x == threads - 1 ? 0 : threadIdx.x + 1; row < rows;
             row += threads) {
            T entries[width];
#pragma unroll
            for (int col = 0; col < width; col++) {
                entries[col] = row + col == 0 ? 1 : col < cols ? corner[row + col * stride] : 0;
            }
            visit(row, entries);
        }
    }

    __device__ void reflect(T tau) {
        T dots[width] = {};
        for_rows([&](int64_t, const T(&entries)[width]) {
#pragma unroll
            for (int col = 1; col < width; col++) {
                dots[col] += entries[0] * entries[col];
            }
        });
        block.sum(dots, 1, width, 0);
        for_rows([&](int64_t row, const T(&entries)[width]) {
#pragma unroll
            for (int col = 1; col < width; col++) {
                if (col < cols) {
                    corner[row + col * stride] = entries[col] - tau * dots[col] * entries[0];
                }
            }
        });
    }
};

template <typename T> __device__ void factor_long_panel(const gn_qr_panel_arguments &args) {
    LongPanel<T> panel;
    panel.stride = args.panel.col_stride;
    for (int step = 0; step < args.panel.cols; step++) {
        panel.corner = &gn_element<T>(args.panel, step, step, blockIdx.x);
        panel.rows = args.panel.rows - step;
        panel.cols = static_cast<int>(args.panel.cols) - step;
        const T tau = panel.make_reflector();
        if (threadIdx.x == 0) {
            gn_element<T>(args.tau, step, 0, blockIdx.x) = tau;
        }
        if (tau != 0 && panel.cols > 1) {
            panel.reflect(tau);
        }
        __syncthreads();
    }
    make_v_explicit<T>(args.explicit_v, blockIdx.x, static_cast<int>(threadIdx.x / 32),
                       panel.threads / 32);
}

GN_KERNEL(factor_long_panel_f32, gn_qr_panel_arguments, GN_QR_LONG_PANEL_THREADS, 2) {
    factor_long_panel<float>(args);
}

GN_KERNEL(factor_long_panel_f64, gn_qr_panel_arguments, GN_QR_LONG_PANEL_THREADS, 1) {
    factor_long_panel<double>(args);
}

// Teams go through the tiles of an item's columns, then through the items.
template <typename T, int depth>
__device__ void apply_reflectors(const gn_qr_apply_arguments &args) {
    Tile<T, depth, GN_QR_THREAD_COLS> tile(args.team);
    const int64_t tiles = (args.c.cols + tile.width() - 1) / tile.width();
    const int64_t index = int64_t{blockIdx.x} * tile.teams + tile.team;
    const int64_t item = min(index / tiles, args.c.count - 1);
    const int64_t first = (index - item * tiles) * tile.width(); // past the end for a spare team
    tile.load(args.c, first, item);
    tile.apply(args.qr, args.tau, item, static_cast<int>(args.tau.rows), args.transpose != 0);
    tile.store(args.c, first, item);
}

#define INSTANCES(suffix, T, depth, thread_cols, threads)                                          \
    GN_KERNEL(factor_panel_##depth##_##thread_cols##_##suffix, gn_qr_panel_arguments, threads,     \
              1) {                                                                                 \
        factor_panel<T, depth>(args);                                                              \
    }                                                                                              \
    GN_KERNEL(apply_reflectors_##depth##_##thread_cols##_##suffix, gn_qr_apply_arguments, threads, \
              1) {                                                                                 \
        apply_reflectors<T, depth>(args);                                                          \
    }
GN_QR_TILES(INSTANCES)
