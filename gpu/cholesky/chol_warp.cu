// The Cholesky ops with W lanes for each matrix of order up to W, by the right-looking
// algorithm. A lane keeps its row in registers, and finished columns are broadcast through
// shared memory.
#include "gpu/cholesky/chol_item.cuh"

template <typename T, int W> struct Group {
    static constexpr int pack = GN_CHOL_PACK_BYTES / sizeof(T);
    static constexpr int pitch = W + pack;
    struct alignas(GN_CHOL_PACK_BYTES) Pack {
        T at[pack];
    };

    const gn_chol_arguments &args;
    int n = static_cast<int>(args.a.rows);
    int lane = static_cast<int>(threadIdx.x % W);
    int64_t item = int64_t{blockIdx.x} * (GN_CHOL_SMALL_THREADS / W) + threadIdx.x / W;
    bool live = item < args.a.count && lane < n;
    // W columns of the factor, then room for the reciprocals of its diagonal.
    T *columns = gn_shared<T>() + threadIdx.x / W * ((W + 1) * pitch);
    gn_item_status status = {};

    __device__ T &at(int row, int col) const { return columns[col * pitch + row]; }
    __device__ T diagonal() const { return live ? at(lane, lane) : 1; }
    __device__ T &reciprocal(int col) const { return at(col, W); }

    __device__ unsigned lanes_where(bool condition) const {
        const unsigned lanes = __ballot_sync(gn_full_warp, live && condition);
        return lanes >> (threadIdx.x % 32 - lane) & gn_full_warp >> (32 - W);
    }
    __device__ bool any(bool condition) const { return lanes_where(condition) != 0; }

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

    // Long rows leave too few resident warps to hide memory latency, so each prefetches the
    // matrix of a warp that starts soon after.
    __device__ void prefetch() const {
        constexpr int distance = 1024;
        if (W * sizeof(T) > 128 && lane < n && item + distance < args.a.count) {
            const gn_matrix<T> later(args.a, item + distance);
            gn_prefetch(&later(lane, lane));
            if (lane < W / 2) {
                gn_prefetch(&later(n - 1, lane));
            }
        }
    }

    __device__ void load(T (&row)[W]) {
        const T *source = &gn_matrix<T>(args.a, item)(lane, 0);
        const int last = live ? lane : -1;
#pragma unroll
        for (int j = 0; j < W; j++, source += args.a.col_stride) {
            row[j] = j <= last ? *source : 0;
        }
        prefetch();
        T zero_if_finite = 0;
#pragma unroll
        for (int j = 0; j < W; j++) {
            zero_if_finite += 0 * row[j];
        }
        status.bad_input = any(zero_if_finite != 0);
    }

    __device__ void factor(T (&row)[W]) {
#pragma unroll
        for (int j = 0; j < W; j++) {
            if (j < n) {
                const T scale = gn_rsqrt(__shfl_sync(gn_full_warp, row[j], j, W));
                const T mine = lane >= j ? row[j] * scale : 0;
                at(lane, j) = mine;
                __syncwarp();
                walk_column(j, j + 1, [&](int k, T other) { row[k] -= mine * other; });
            }
        }
        // A pivot that is not positive leaves NaN on the diagonal.
        status.pivot = __ffs(static_cast<int>(lanes_where(!(diagonal() > 0))));
    }

    __device__ void adopt_factor(const T (&row)[W]) {
#pragma unroll
        for (int j = 0; j < W; j++) {
            at(lane, j) = row[j];
        }
        __syncwarp();
    }

    __device__ void solve() {
        const T scale = 1 / diagonal();
        gn_for_right_hand_sides(args, 1, [&](int64_t col, bool may_store) {
            T x = live ? gn_element<T>(args.b, lane, col, item) : 0;
            status.bad_input |= any(!isfinite(x));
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
            status.overflow |= any(!isfinite(x));
            if (may_store && live && status.ok()) {
                gn_element<T>(args.x, lane, col, item) = x;
            }
        });
        if (live) {
            gn_fill_failed_solution<T>(args, status, lane, item);
        }
    }

    // Replaces L by V'V, where V L = I. It comes out exactly symmetric.
    __device__ void invert() {
        T row[W];
        reciprocal(lane) = 1 / diagonal();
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
        status.overflow |= any(!finite);
    }

    // Lanes lie along whichever axis of the output is the closer to contiguous.
    __device__ void store(const gamnum_view &view) const {
        const bool by_rows = view.col_stride < view.row_stride;
        const gn_matrix<T> output(view, item);
        T *target = by_rows ? &output(0, lane) : &output(lane, 0);
        const T *source = by_rows ? &at(0, lane) : &at(lane, 0);
        const int64_t target_step = by_rows ? view.row_stride : view.col_stride;
        const int source_step = by_rows ? 1 : pitch;
        if (!status.ok()) {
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
        T row[W];
        load(row);
        if (args.factored) {
            adopt_factor(row);
        } else {
            factor(row);
        }
        if (args.x.data) {
            solve();
        }
        const T half_logdet = args.logdet.data ? gn_warp_sum<W>(log(diagonal())) : 0;
        if (args.inverse.data) {
            invert();
        }
        const gamnum_view &output = args.inverse.data ? args.inverse : args.l;
        if (live && status.writes(output, args.a)) {
            store(output);
        }
        if (live && lane == 0) {
            if (args.logdet.data) {
                gn_element<T>(args.logdet, 0, 0, item) = status.or_nan(2 * half_logdet);
            }
            status.report(args.sink, item);
        }
    }
};

#define WARP_KERNEL(name, T, W, blocks)                                                            \
    GN_KERNEL(name, gn_chol_arguments, GN_CHOL_SMALL_THREADS, blocks) { Group<T, W>{args}.run(); }

WARP_KERNEL(chol_warp8_f32, float, 8, 12)
WARP_KERNEL(chol_warp16_f32, float, 16, 8)
WARP_KERNEL(chol_warp32_f32, float, 32, 8)
WARP_KERNEL(chol_warp8_f64, double, 8, 10)
WARP_KERNEL(chol_warp16_f64, double, 16, 8)
WARP_KERNEL(chol_warp32_f64, double, 32, 4)
