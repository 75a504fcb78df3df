// Folds blocks of rows into triangles: R becomes the R factor of [R; rows].
#include "gpu/kernels/qr_tile.cuh"

// One triangle of the stack, and the rows that it takes.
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
__device__ void load_rows(Tile<T, depth> &tile, const Fold<T> &fold, int64_t first) {
    const int rows = static_cast<int>(min(fold.end - first, int64_t{tile.lanes} * depth));
#pragma unroll
    for (int slot = 0; slot < GN_QR_SLOTS; slot++) {
        const int col = tile.column(slot);
        tile.load_column(tile.a[slot], &fold.source(first, col), fold.row_stride(col),
                         col < fold.args.triangles.cols ? rows : 0);
    }
    if (fold.args.row_scale == nullptr) {
        return;
    }
#pragma unroll
    for (int r = 0; r < depth; r++) {
        const T scale = tile.row(r) < rows ? T(fold.args.row_scale[first + tile.row(r)]) : 0;
#pragma unroll
        for (int slot = 0; slot < GN_QR_SLOTS; slot++) {
            tile.a[slot][r] *= scale;
        }
    }
}

// Step j touches only row j of the triangle, so that stays in memory. The first lane of each group
// keeps its columns, and fetches each row a step ahead.
template <typename T, int depth>
__device__ void fold_tile(Tile<T, depth> &tile, const Fold<T> &fold) {
    const int n = static_cast<int>(fold.args.triangles.cols);
    const int64_t down = fold.args.triangles.row_stride;
    const int64_t across = tile.groups * fold.args.triangles.col_stride;
    const int kept = tile.lane == 0 ? n : 0;
    T *entry = &fold.triangle(0, tile.group);
    T next[GN_QR_SLOTS];
#pragma unroll
    for (int slot = 0; slot < GN_QR_SLOTS; slot++) {
        next[slot] = tile.column(slot) < kept ? entry[slot * across] : 0;
    }
#pragma unroll
    for (int first = 0; first < GN_QR_SLOTS; first++) {
#pragma unroll 1
        for (int owner = 0; owner < min(tile.groups, n - first * tile.groups); owner++) {
            T row[GN_QR_SLOTS];
            T weights[GN_QR_SLOTS];
#pragma unroll
            for (int slot = first; slot < GN_QR_SLOTS; slot++) {
                const bool ahead = slot > first || tile.group > owner;
                weights[slot] = row[slot] = next[slot];
                next[slot] = ahead && tile.column(slot) < kept ? entry[down + slot * across] : 0;
            }
            Reflector<T, depth> step;
            if (tile.helps(owner)) {
#pragma unroll
                for (int r = 0; r < depth; r++) {
                    step.v[r] = tile.a[first][r];
                }
                const T beta = tile.make_reflector(step, row[first], owner);
                row[first] = tile.group == owner ? beta : row[first];
            }
            tile.share(step, owner);
            tile.reflect(step, first, owner, weights);
#pragma unroll
            for (int slot = first; slot < GN_QR_SLOTS; slot++) {
                if ((slot > first || tile.group >= owner) && tile.column(slot) < kept) {
                    entry[slot * across] = row[slot] - weights[slot];
                }
            }
            entry += down;
        }
    }
}

template <typename T, int depth> __device__ void fold_rows(const gn_qr_fold_arguments &args) {
    Tile<T, depth> tile(args.team);
    const Fold<T> fold(args, blockIdx.x);
    for (int64_t first = fold.begin; first < fold.end; first += tile.lanes * depth) {
        load_rows(tile, fold, first);
        fold_tile(tile, fold);
    }
}

#define INSTANCE(suffix, T, depth, threads)                                                        \
    GN_KERNEL(fold_rows_##depth##_##suffix, gn_qr_fold_arguments, threads, 1) {                    \
        fold_rows<T, depth>(args);                                                                 \
    }
GN_QR_TILES(INSTANCE)

// A block for each column of each item of the work.
template <typename T> __device__ void stack_rows(const gn_qr_stack_arguments &args) {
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

GN_KERNEL(stack_rows_f32, gn_qr_stack_arguments, GN_QR_THREADS, 8) { stack_rows<float>(args); }
GN_KERNEL(stack_rows_f64, gn_qr_stack_arguments, GN_QR_THREADS, 8) { stack_rows<double>(args); }
