// Copies, checks and commits views in any layout.
#include "gpu/runtime/kernel.cuh"
#include "gpu/staging/views_arguments.h"

// Blocks tile the columns of all items in x, and the rows in y.
template <typename T> __device__ void walk_view(const gn_view_arguments &args) {
    const gamnum_view &from = args.from;
    const int64_t column =
        int64_t{blockIdx.x} * (GN_VIEW_THREADS / args.row_threads) + threadIdx.x / args.row_threads;
    const int64_t item = column / from.cols;
    const int64_t col = column - item * from.cols;
    if (item >= from.count) {
        return;
    }
    const bool commits = args.action == GN_VIEW_COMMIT || args.action == GN_VIEW_COMMIT_IN_PLACE;
    const bool checks = args.action == GN_VIEW_COPY_CHECKED || args.action == GN_VIEW_CHECK;
    const bool failed = commits && args.sink.outcomes[item * args.sink.stride].status != GAMNUM_OK;
    if (commits && (failed ? args.action == GN_VIEW_COMMIT_IN_PLACE : from.data == args.to.data)) {
        return;
    }
    const int64_t top = args.lower ? col : 0;
    const int64_t first_written = args.action == GN_VIEW_COPY_BELOW_DIAGONAL ? col + 1 : 0;
    const int64_t tile = int64_t{args.row_threads} * GN_VIEW_UNROLL;
    bool finite = true;
    for (int64_t first = blockIdx.y * tile + threadIdx.x % args.row_threads; first < from.rows;
         first += gridDim.y * tile) {
        T values[GN_VIEW_UNROLL];
        const T *source = &gn_element<T>(from, first, col, item);
        T *target = &gn_element<T>(args.to, first, col, item);
        const int skipped = static_cast<int>(max(min(top - first, tile), int64_t{0}));
        const int left = static_cast<int>(min(from.rows - first, tile));
#pragma unroll
        for (int step = 0; step < GN_VIEW_UNROLL; step++) {
            const int offset = step * args.row_threads;
            values[step] = offset >= skipped && offset < left ? *source : 0;
            source += args.row_threads * from.row_stride;
        }
#pragma unroll
        for (int step = 0; step < GN_VIEW_UNROLL; step++) {
            if (checks && !isfinite(values[step])) {
                finite = false;
                values[step] = 0;
            }
            const int offset = step * args.row_threads;
            if (args.action != GN_VIEW_CHECK && first + offset >= first_written && offset < left) {
                *target = failed ? T(NAN) : values[step];
            }
            target += args.row_threads * args.to.row_stride;
        }
    }
    if (!finite) {
        gn_report_failure(args.sink, item, GAMNUM_NOT_FINITE,
                          args.action == GN_VIEW_CHECK ? GN_OVERFLOW_PIVOT : 0);
    }
}

GN_KERNEL(walk_view_f32, gn_view_arguments, GN_VIEW_THREADS, 4) { walk_view<float>(args); }
GN_KERNEL(walk_view_f64, gn_view_arguments, GN_VIEW_THREADS, 4) { walk_view<double>(args); }
