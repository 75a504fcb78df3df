// Folds blocks of rows into triangles: R becomes the R factor of [R; rows].
#include "gpu/qr/qr_tile.cuh"

// One of the triangles, and the rows that are folded into it.
template <typename T> struct Fold {
    const gn_qr_fold_arguments &args;
    int64_t item, top, begin, end;

    __device__ Fold(const gn_qr_fold_arguments &arguments, int64_t index) : args(arguments) {
        const int64_t block = index % args.blocks;
        item = index / args.blocks;
        top = block * args.triangles.cols;
        begin = block * args.rows_per_block;
        end = min(begin + args.rows_per_block, args.left.rows);
    }

    __device__ T &triangle(int64_t row, int64_t col) const {
        return gn_element<T>(args.triangles, top + row, col, item);
    }

    __device__ const T &source(int64_t row, int64_t col) const {
        return col < args.left.cols ? gn_element<T>(args.left, row, col, item)
                                    : gn_element<T>(args.right, row, col - args.left.cols, item);
    }

    __device__ int64_t row_stride(int64_t col) const {
        return col < args.left.cols ? args.left.row_stride : args.right.row_stride;
    }
};

template <typename T, int depth>
using FoldTile = Tile<T, depth, GN_QR_THREAD_COLS, GN_QR_THREAD_COLS, 32>;

// A tile's unused columns come first, since the early columns are the first to drop out of the
// work. They have negative numbers.
template <typename T, int depth>
__device__ int column_in(const FoldTile<T, depth> &tile, int c, int n) {
    return tile.column(c) - (tile.width() - n);
}

template <typename T, int depth>
__device__ void load_rows(FoldTile<T, depth> &tile, const Fold<T> &fold, int64_t first) {
    const int rows = static_cast<int>(min(fold.end - first, int64_t{tile.row_threads} * depth));
#pragma unroll
    for (int c = 0; c < GN_QR_THREAD_COLS; c++) {
        const int col = column_in(tile, c, static_cast<int>(fold.args.triangles.cols));
        tile.load_column(tile.a[c], &fold.source(first, col), fold.row_stride(col),
                         col >= 0 ? rows : 0);
    }
    if (fold.args.row_scale == nullptr) {
        return;
    }
#pragma unroll
    for (int r = 0; r < depth; r++) {
        const T scale = tile.row(r) < rows ? T(fold.args.row_scale[first + tile.row(r)]) : 0;
#pragma unroll
        for (int c = 0; c < GN_QR_THREAD_COLS; c++) {
            tile.a[c][r] *= scale;
        }
    }
}

// Reflector j touches only row j of the triangle, which stays in shared memory. The first threads
// of a group each keep one of its columns: `entry` is its top, and `ahead` its number, or -1 for
// none.
//
// Each turn applies one reflector and makes the next. The warp that makes it puts off its other
// columns until it has sent it, so that the block waits for as little as it can.
template <typename T, int depth>
__device__ void fold_tile(FoldTile<T, depth> &tile, int n, T *entry, int ahead) {
    Reflector<T, depth> step = {};
    bool started = false;
#pragma unroll
    for (int first = 0; first < GN_QR_THREAD_COLS; first++) {
#pragma unroll 1
        for (int owner = max(tile.width() - n - first * tile.groups, 0); owner < tile.groups;
             owner++) {
            const bool changes = started && ahead >= 0;
            const T above = changes ? entry[-1] : 0;
            const T diagonal = ahead == 0 ? *entry : 0;
            T dots[GN_QR_THREAD_COLS];
#pragma unroll
            for (int c = first; c < GN_QR_THREAD_COLS; c++) {
                dots[c] = tile.row_thread == c ? above : 0;
            }
            const auto finish_step = [&] {
                tile.reflect(step, first + 1, GN_QR_THREAD_COLS, false, dots);
                T dot_product = dots[first];
#pragma unroll
                for (int c = first + 1; c < GN_QR_THREAD_COLS; c++) {
                    // With ==, the compiler would index `dots`, and so keep it in memory.
                    dot_product = tile.row_thread >= c ? dots[c] : dot_product;
                }
                if (changes) {
                    entry[-1] = above - dot_product;
                }
            };
            const bool makes = tile.helps(owner);
            auto &box = tile.next_mailbox();
            tile.reflect(step, first, first + 1, false, dots);
            if (makes) {
                Reflector<T, depth> next;
#pragma unroll
                for (int r = 0; r < depth; r++) {
                    next.v[r] = tile.a[first][r];
                }
                const T beta = tile.make_reflector(next, diagonal, owner);
                if (tile.group == owner) {
                    box = next;
                }
                if (ahead == 0) {
                    *entry = beta;
                }
            } else {
                finish_step();
            }
            __syncthreads();
            if (makes) {
                finish_step();
            }
            step = box;
            started = true;
            entry++;
            ahead--;
        }
    }
}

template <typename T, int depth> __device__ void fold_rows(const gn_qr_fold_arguments &args) {
    FoldTile<T, depth> tile(args.team);
    const Fold<T> fold(args, blockIdx.x);
    const int n = static_cast<int>(args.triangles.cols);
    const int col =
        tile.row_thread < GN_QR_THREAD_COLS ? max(column_in(tile, tile.row_thread, n), -1) : -1;
    T *kept = tile.extra_shared() + col * (col + 1) / 2;
    T *in_memory = &fold.triangle(0, max(col, 0));
    for (int row = 0; row <= col; row++) {
        gn_copy_async<sizeof(T)>(kept + row, in_memory + row);
    }
    gn_commit_copies();
    for (int64_t first = fold.begin; first < fold.end; first += tile.row_threads * depth) {
        load_rows(tile, fold, first);
        gn_wait_copies<0>();
        fold_tile(tile, n, kept, col);
    }
    gn_wait_copies<0>();
    for (int row = 0; row <= col; row++) {
        in_memory[row] = kept[row];
    }
}

#define INSTANCE(suffix, T, depth, thread_cols, threads)                                           \
    GN_KERNEL(fold_rows_##depth##_##thread_cols##_##suffix, gn_qr_fold_arguments, threads, 1) {    \
        fold_rows<T, depth>(args);                                                                 \
    }
GN_QR_TILES(INSTANCE)

// A block for each column of each item of the work.
template <typename T> __device__ void copy_work(const gn_qr_work_arguments &args) {
    const int64_t n = args.work.cols;
    const int64_t index = blockIdx.x / n;
    const int64_t col = blockIdx.x % n;
    const Fold<T> fold(args.fold, index);
    T *work = &gn_element<T>(args.work, 0, col, index);
    if (args.take_back) {
        for (int64_t row = threadIdx.x; row <= col; row += GN_QR_THREADS) {
            fold.triangle(row, col) = work[row];
        }
        return;
    }
    for (int64_t row = threadIdx.x; row < n; row += GN_QR_THREADS) {
        work[row] = row <= col ? fold.triangle(row, col) : 0;
    }
    const double *scale = args.fold.row_scale;
    for (int64_t row = threadIdx.x; row < args.work.rows - n; row += GN_QR_THREADS) {
        const int64_t from = fold.begin + args.offset + row;
        work[n + row] =
            from < fold.end ? fold.source(from, col) * (scale != nullptr ? T(scale[from]) : 1) : 0;
    }
}

GN_KERNEL(copy_work_f32, gn_qr_work_arguments, GN_QR_THREADS, 8) { copy_work<float>(args); }
GN_KERNEL(copy_work_f64, gn_qr_work_arguments, GN_QR_THREADS, 8) { copy_work<double>(args); }
