// QR of matrices that fit in registers: one read, one write, and the checks on the way.
#include "gpu/qr/qr_tile.cuh"

// Whatever was not finite in the input is still so in the result.
template <typename T, int depth, int slots>
__device__ bool team_failed(const Tile<T, depth, slots> &tile) {
    T poison = 0;
#pragma unroll
    for (int slot = 0; slot < slots; slot++) {
        poison += 0 * tile.taus[slot];
#pragma unroll
        for (int r = 0; r < depth; r++) {
            poison += 0 * tile.a[slot][r];
        }
    }
    if (tile.teams == 1) {
        return __syncthreads_or(poison != 0) != 0;
    }
    const int size = tile.lanes * tile.groups;
    return (__ballot_sync(gn_full_warp, poison != 0) >> (tile.team * size) & ((1U << size) - 1)) !=
           0;
}

template <typename T, int depth, int slots>
__device__ void factor_whole(const gn_qr_small_arguments &args) {
    Tile<T, depth, slots> tile(args.team);
    const int64_t item = int64_t{blockIdx.x} * tile.teams + tile.team;
    tile.load(args.a, 0, min(item, args.a.count - 1));
    tile.factor(0, static_cast<int>(min(args.a.rows, args.a.cols)));
    const bool failed = team_failed(tile);
    if (item >= args.a.count) {
        return;
    }
    const bool triangle_only = args.tau.data == nullptr;
    if (failed || triangle_only) {
#pragma unroll
        for (int slot = 0; slot < slots; slot++) {
            const int above = tile.last_through(tile.column(slot));
            tile.taus[slot] = T(NAN);
#pragma unroll
            for (int r = 0; r < depth; r++) {
                tile.a[slot][r] = failed ? T(NAN) : r > above ? 0 : tile.a[slot][r];
            }
        }
    }
    if (!failed || !args.in_place) {
        tile.store(args.result, 0, item);
    }
    if (!triangle_only) {
        tile.store_taus(args.tau, 0, item);
    }
    if (tile.lane == 0 && tile.group == 0) {
        gn_report(args.sink, item, failed ? GAMNUM_NOT_FINITE : GAMNUM_OK, 0);
    }
}

#define INSTANCE(suffix, T, depth, slots, threads)                                                 \
    GN_KERNEL(factor_whole_##depth##_##slots##_##suffix, gn_qr_small_arguments, threads, 1) {      \
        factor_whole<T, depth, slots>(args);                                                       \
    }
GN_QR_TILES(INSTANCE)
GN_QR_WHOLE_TILES(INSTANCE)
