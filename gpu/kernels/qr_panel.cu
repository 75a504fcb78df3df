// Factors a panel, or applies reflectors one by one, for columns that fit in a block's registers.
#include "gpu/kernels/qr_exposure.cuh"
#include "gpu/kernels/qr_tile.cuh"

// A panel wider than the tile goes through it from left to right, each part first catching up on
// the reflectors before it.
template <typename T, int depth> __device__ void factor_panel(const gn_qr_panel_arguments &args) {
    Tile<T, depth, GN_QR_SLOTS, GN_QR_FEWEST_PANEL_LANES, 512,
         GN_QR_PANEL_WIDTH / GN_QR_FEWEST_PANEL_LANES>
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
    expose<T>(args.exposure, item, static_cast<int>(threadIdx.x / 32),
              static_cast<int>(blockDim.x / 32));
}

// Teams go through the tiles of an item's columns, then through the items.
template <typename T, int depth>
__device__ void apply_reflectors(const gn_qr_apply_arguments &args) {
    Tile<T, depth, GN_QR_SLOTS> tile(args.team);
    const int64_t tiles = (args.c.cols + tile.width() - 1) / tile.width();
    const int64_t index = int64_t{blockIdx.x} * tile.teams + tile.team;
    const int64_t item = min(index / tiles, args.c.count - 1);
    const int64_t first = (index - item * tiles) * tile.width(); // past the end for a spare team
    tile.load(args.c, first, item);
    tile.apply(args.qr, args.tau, item, static_cast<int>(args.tau.rows), args.transpose != 0);
    tile.store(args.c, first, item);
}

#define INSTANCES(suffix, T, depth, slots, threads)                                                \
    GN_KERNEL(factor_panel_##depth##_##slots##_##suffix, gn_qr_panel_arguments, threads, 1) {      \
        factor_panel<T, depth>(args);                                                              \
    }                                                                                              \
    GN_KERNEL(apply_reflectors_##depth##_##slots##_##suffix, gn_qr_apply_arguments, threads, 1) {  \
        apply_reflectors<T, depth>(args);                                                          \
    }
GN_QR_TILES(INSTANCES)
