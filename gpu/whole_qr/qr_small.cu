// QR of matrices of any shape that fit in registers: one read, one write, and the checks on the
// way.
#include "gpu/qr/qr_tile.cuh"
#include "gpu/whole_qr/whole_arguments.h"

// Whatever was not finite in the input is still so in the result.
template <typename T, int depth, int thread_cols>
__device__ bool team_failed(const Tile<T, depth, thread_cols> &tile) {
    T zero_if_finite = 0;
#pragma unroll
    for (int c = 0; c < thread_cols; c++) {
        zero_if_finite += 0 * tile.taus[c];
#pragma unroll
        for (int r = 0; r < depth; r++) {
            zero_if_finite += 0 * tile.a[c][r];
        }
    }
    if (tile.teams == 1) {
        return __syncthreads_or(zero_if_finite != 0) != 0;
    }
    const int size = tile.row_threads * tile.groups;
    return (__ballot_sync(gn_full_warp, zero_if_finite != 0) >> (tile.team * size) &
            ((1U << size) - 1)) != 0;
}

template <typename T, int depth, int thread_cols>
__device__ void factor_whole(const gn_qr_whole_arguments &args, gn_qr_team team) {
    Tile<T, depth, thread_cols> tile(team);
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
        for (int c = 0; c < thread_cols; c++) {
            const int above = tile.last_through(tile.column(c));
            tile.taus[c] = T(NAN);
#pragma unroll
            for (int r = 0; r < depth; r++) {
                tile.a[c][r] = failed ? T(NAN) : r > above ? 0 : tile.a[c][r];
            }
        }
    }
    if (!failed || !args.in_place) {
        tile.store(args.result, 0, item);
    }
    if (!triangle_only) {
        tile.store_taus(args.tau, 0, item);
    }
    if (tile.row_thread == 0 && tile.group == 0) {
        gn_report(args.sink, item, failed ? GAMNUM_NOT_FINITE : GAMNUM_OK, 0);
    }
}

#define INSTANCE(suffix, T, depth, thread_cols, threads)                                           \
    GN_KERNEL(factor_whole_##depth##_##thread_cols##_##suffix, gn_qr_small_arguments, threads,     \
              1) {                                                                                 \
        factor_whole<T, depth, thread_cols>(args.whole, args.team);                                \
    }
GN_QR_TILES(INSTANCE)
