// The Cholesky family with part of a warp for each matrix of order up to W. Lanes keep rows in
// registers, and finished columns are broadcast through shared memory.
#include "gpu/kernels/chol_item.cuh"

// Which of the `width` lanes around this one have `condition`, from bit 0.
template <int width> __device__ unsigned group_ballot(bool condition) {
    const unsigned lanes = __ballot_sync(gn_full_warp, condition);
    return lanes >> (threadIdx.x % 32 / width * width) & gn_full_warp >> (32 - width);
}

// One of the block's matrices in shared memory: W columns, and one more for the reciprocals of the
// diagonal. The first column's padding says whether the input was finite.
template <typename T, int W> struct Square {
    static constexpr int pack = GN_CHOL_PACK_BYTES / sizeof(T);
    static constexpr int pitch = W + pack;
    struct alignas(GN_CHOL_PACK_BYTES) Pack {
        T at[pack];
    };

    const gn_chol_arguments &args;
    int n;
    int64_t item;
    T *columns;

    __device__ Square(const gn_chol_arguments &arguments, unsigned slot)
        : args(arguments), n(static_cast<int>(args.a.rows)),
          item(int64_t{blockIdx.x} * GN_CHOL_WARP_ITEMS(W) + slot),
          columns(gn_shared<T>() + slot * ((W + 1) * pitch)) {}

    __device__ T &at(int row, int col) const { return columns[col * pitch + row]; }
    __device__ T &reciprocal(int col) const { return at(col, W); }
    __device__ T &bad_input() const { return at(W, 0); }

    // Calls visit(row, element) for a column from row `first`, a constant once unrolled.
    template <typename Visit> __device__ void walk_column(int col, int first, Visit visit) const {
#pragma unroll
        for (int row = 0; row < W; row += pack) {
            if (row + pack > first) {
                const Pack values = *reinterpret_cast<const Pack *>(&at(row, col));
#pragma unroll
                for (int i = 0; i < pack; i++) {
                    if (row + i >= first) {
                        visit(row + i, values.at[i]);
                    }
                }
            }
        }
    }
};

// Reads and factors a matrix with R rows to a lane. Each broadcast then serves more arithmetic,
// and a lane's upper rows are short.
template <typename T, int W, int R> __device__ void factor(const gn_chol_arguments &args) {
    constexpr int lanes = W / R;
    const int lane = static_cast<int>(threadIdx.x % lanes);
    const Square<T, W> l(args, threadIdx.x / lanes);
    T rows[R][W];
#pragma unroll
    for (int r = 0; r < R; r++) {
        const int row = r * lanes + lane;
        const int last = l.item < args.a.count && row < l.n ? row : -1;
        const T *source = &gn_matrix<T>(args.a, l.item)(row, 0);
#pragma unroll
        for (int j = 0; j < W; j++, source += args.a.col_stride) {
            rows[r][j] = j < (r + 1) * lanes && j <= last ? *source : 0;
        }
    }
    T zero_if_finite = 0;
#pragma unroll
    for (int r = 0; r < R; r++) {
#pragma unroll
        for (int j = 0; j < (r + 1) * lanes; j++) {
            zero_if_finite += 0 * rows[r][j];
        }
    }
    const bool bad_input = group_ballot<lanes>(zero_if_finite != 0) != 0;
    if (lane == 0) {
        l.bad_input() = bad_input;
    }
    if (args.factored) {
#pragma unroll
        for (int index = 0; index < R * W; index++) {
            l.at(index / W * lanes + lane, index % W) = rows[index / W][index % W];
        }
        return;
    }
#pragma unroll
    for (int j = 0; j < W; j++) {
        if (j < l.n) {
            const T scale = gn_rsqrt(__shfl_sync(gn_full_warp, rows[j / lanes][j], j, lanes));
#pragma unroll
            for (int r = 0; r < R; r++) {
                rows[r][j] = r >= j / lanes && lane >= j - r * lanes ? rows[r][j] * scale : 0;
                l.at(r * lanes + lane, j) = rows[r][j];
            }
            __syncwarp();
            l.walk_column(j, j + 1, [&](int k, T other) {
#pragma unroll
                for (int r = k / lanes; r < R; r++) {
                    rows[r][k] -= rows[r][j] * other;
                }
            });
        }
    }
}

// Makes the outputs from a factor, with a lane for each row.
template <typename T, int W> struct Finisher : Square<T, W> {
    using Base = Square<T, W>;
    using Base::args, Base::at, Base::item, Base::n, Base::reciprocal, Base::walk_column;
    using Base::Base;

    int lane = static_cast<int>(threadIdx.x % W);
    bool live = item < args.a.count && lane < n;
    T diagonal = live ? at(lane, lane) : 1;
    gn_verdict verdict;

    __device__ bool any(bool condition) const { return group_ballot<W>(live && condition) != 0; }

    __device__ void solve() {
        const T scale = 1 / diagonal;
        gn_for_right_hand_sides(args, 1, [&](int64_t col, bool may_store) {
            T x = live ? gn_element<T>(args.b, lane, col, item) : 0;
            verdict.bad_input |= any(!isfinite(x));
#pragma unroll 4
            for (int j = 0; j < n - 1; j++) {
                const T solved = __shfl_sync(gn_full_warp, x * scale, j, W);
                x -= lane > j ? solved * at(lane, j) : 0;
            }
            x *= scale;
#pragma unroll 4
            for (int j = n - 1; j > 0; j--) {
                const T solved = __shfl_sync(gn_full_warp, x * scale, j, W);
                x -= lane < j ? solved * at(j, lane) : 0;
            }
            x *= scale;
            verdict.overflow |= any(!isfinite(x));
            if (may_store && live && verdict.ok()) {
                gn_element<T>(args.x, lane, col, item) = x;
            }
        });
        if (live) {
            gn_spoil_solution<T>(args, verdict, lane, item);
        }
    }

    // Replaces L by V'V, where V L = I. It comes out exactly symmetric.
    __device__ void invert() {
        T row[W];
        reciprocal(lane) = 1 / diagonal;
        __syncwarp();
#pragma unroll
        for (int j = W - 1; j >= 0; j--) {
            row[j] = 0;
            if (j < n) {
                T sum = lane == j ? 1 : 0;
                walk_column(j, j + 1, [&](int k, T other) { sum -= row[k] * other; });
                row[j] = sum * reciprocal(j);
                __syncwarp();
                at(lane, j) = row[j];
            }
        }
        __syncwarp();
        walk_column(live ? lane : 0, 0, [&](int k, T value) { row[k] = value; });
        bool finite = true;
#pragma unroll
        for (int j = 0; j < W; j++) {
            if (j < n) {
                T sum = 0;
                walk_column(j, j, [&](int k, T other) { sum += row[k] * other; });
                finite &= isfinite(sum);
                __syncwarp();
                at(lane, j) = sum;
            }
        }
        __syncwarp();
        verdict.overflow |= any(!finite);
    }

    // Lanes lie along whichever axis of the output is the closer to contiguous.
    __device__ void store(const gamnum_view &view) const {
        const bool by_rows = view.col_stride < view.row_stride;
        const gn_matrix<T> output(view, item);
        T *target = by_rows ? &output(0, lane) : &output(lane, 0);
        const T *source = by_rows ? &at(0, lane) : &at(lane, 0);
        const int64_t target_step = by_rows ? view.row_stride : view.col_stride;
        const int source_step = by_rows ? 1 : Base::pitch;
        if (!verdict.ok()) {
#pragma unroll 1
            for (int j = 0; j < n; j++) {
                target[j * target_step] = T(NAN);
            }
            return;
        }
#pragma unroll 8
        for (int j = 0; j < n; j++, target += target_step, source += source_step) {
            *target = *source;
        }
    }

    __device__ void run() {
        verdict.bad_input = Base::bad_input() != 0;
        if (!args.factored) {
            // A pivot that is not positive leaves NaN on the diagonal.
            verdict.pivot = __ffs(static_cast<int>(group_ballot<W>(!(diagonal > 0))));
        }
        if (args.x.data) {
            solve();
        }
        const T half_logdet = args.logdet.data ? gn_warp_sum<W>(log(diagonal)) : 0;
        if (args.inverse.data) {
            invert();
        }
        const gamnum_view &output = args.inverse.data ? args.inverse : args.l;
        if (live && verdict.writes(output, args.a)) {
            store(output);
        }
        if (live && lane == 0) {
            if (args.logdet.data) {
                gn_element<T>(args.logdet, 0, 0, item) = verdict.filter(2 * half_logdet);
            }
            verdict.report(args.sink, item);
        }
    }
};

template <typename T, int W> __device__ void run_warp(const gn_chol_arguments &args) {
    constexpr int R = GN_CHOL_LANE_ROWS(W);
    factor<T, W, R>(args);
    __syncwarp();
#pragma unroll 1
    for (int turn = 0; turn < R; turn++) {
        Finisher<T, W>(args, threadIdx.x / W * R + turn).run();
    }
}

#define WARP_KERNEL(name, T, W, blocks)                                                            \
    GN_KERNEL(name, gn_chol_arguments, GN_CHOL_SMALL_THREADS, blocks) { run_warp<T, W>(args); }

WARP_KERNEL(chol_warp8_f32, float, 8, 12)
WARP_KERNEL(chol_warp16_f32, float, 16, 8)
WARP_KERNEL(chol_warp32_f32, float, 32, 5)
WARP_KERNEL(chol_warp8_f64, double, 8, 10)
WARP_KERNEL(chol_warp16_f64, double, 16, 5)
WARP_KERNEL(chol_warp32_f64, double, 32, 3)
