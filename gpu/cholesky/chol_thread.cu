// The Cholesky ops with a thread for each matrix.
#include "gpu/cholesky/chol_registers.cuh"

// Moves a warp's 32 matrices between memory and its threads. They pass through shared memory, so
// that lanes touch neighbouring addresses whether the batch is interleaved or not.
template <typename T, int N> struct Exchange {
    static constexpr int size = N * N;
    static constexpr int pitch = size | 1;
    int lane = static_cast<int>(threadIdx.x % 32);
    int64_t first = int64_t{blockIdx.x} * GN_CHOL_SMALL_THREADS + threadIdx.x - lane;
    T *copies = gn_shared<T>() + (threadIdx.x - lane) * pitch;

    __device__ T &mine(int row, int col) const { return copies[lane * pitch + col * N + row]; }

    // Calls visit(element, its copy, the lane that owns its matrix, whether it is in the lower
    // triangle) for the elements that this lane moves.
    template <typename Visit> __device__ void walk(const gamnum_view &view, Visit visit) const {
        const auto visit_at = [&](unsigned index, T &element) {
            const unsigned owner = index / size;
            const unsigned place = index % size;
            visit(element, copies[owner * pitch + place], owner, place % N >= place / N);
        };
        if (view.row_stride == 1 && view.col_stride == N && view.item_stride == size &&
            first + 32 <= view.count) {
            T *elements = static_cast<T *>(view.data) + first * size + lane;
#pragma unroll
            for (int step = 0; step < size; step++) {
                visit_at(step * 32 + lane, elements[step * 32]);
            }
            return;
        }
        const bool interleaved = view.item_stride < view.row_stride;
#pragma unroll 1
        for (int step = 0; step < size; step++) {
            const unsigned index = interleaved ? lane * size + step : step * 32 + lane;
            const int64_t item = first + index / size;
            if (item < view.count) {
                visit_at(index, gn_element<T>(view, index % size % N, index % size / N, item));
            }
        }
    }

    __device__ void load_lower(const gamnum_view &view) const {
        walk(view, [](const T &element, T &copy, unsigned, bool lower) {
            if (lower) {
                gn_copy_async<sizeof(T)>(&copy, &element);
            }
        });
        gn_commit_copies();
        gn_wait_copies<0>();
        __syncwarp();
    }

    __device__ void store(const gamnum_view &view, bool wanted) const {
        const unsigned wanted_lanes = __ballot_sync(gn_full_warp, wanted);
        __syncwarp();
        walk(view, [&](T &element, T copy, unsigned owner, bool) {
            if (wanted_lanes >> owner & 1) {
                element = copy;
            }
        });
    }
};

template <typename T, int N>
__device__ void solve(const gn_chol_arguments &args, const gn_triangle<T, N> &l, int64_t item,
                      gn_item_status &status) {
    gn_for_right_hand_sides(args, 1, [&](int64_t col, bool may_store) {
        T x[N];
#pragma unroll
        for (int i = 0; i < N; i++) {
            x[i] = gn_element<T>(args.b, i, col, item);
            status.bad_input |= !isfinite(x[i]);
        }
        l.forward(x);
        l.backward(x);
        // Whatever is not finite spreads to the last element solved for.
        status.overflow |= !isfinite(x[0]);
        if (may_store && status.ok()) {
#pragma unroll
            for (int i = 0; i < N; i++) {
                gn_element<T>(args.x, i, col, item) = x[i];
            }
        }
    });
    for (int i = 0; i < N; i++) {
        gn_fill_failed_solution<T>(args, status, i, item);
    }
}

// Replaces L by the lower triangle of W'W, where W L = I.
template <typename T, int N> __device__ void invert(gn_triangle<T, N> &l, gn_item_status &status) {
    T w[N][N] = {};
#pragma unroll
    for (int i = 0; i < N; i++) {
        w[i][i] = 1;
        l.backward(w[i]);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
#pragma unroll
        for (int j = 0; j <= i; j++) {
            l.at[i][j] = 0;
#pragma unroll
            for (int k = i; k < N; k++) {
                l.at[i][j] += w[k][i] * w[k][j];
            }
            status.overflow |= !isfinite(l.at[i][j]);
        }
    }
}

template <typename T, int N>
__device__ gn_item_status run_item(const gn_chol_arguments &args, const Exchange<T, N> &exchange,
                                   int64_t item) {
    gn_item_status status;
    gn_triangle<T, N> l;
#pragma unroll
    for (int i = 0; i < N; i++) {
#pragma unroll
        for (int j = 0; j <= i; j++) {
            l.at[i][j] = exchange.mine(i, j);
            status.bad_input |= !isfinite(l.at[i][j]);
        }
        if (args.factored) {
            l.reciprocal[i] = 1 / l.at[i][i];
        }
    }
    if (!args.factored) {
        l.factor(status, 0);
    }
    if (args.x.data) {
        solve(args, l, item, status);
    }
    T half_logdet = 0;
    if (args.logdet.data) {
#pragma unroll
        for (int i = 0; i < N; i++) {
            half_logdet += log(l.at[i][i]);
        }
    }
    if (args.inverse.data) {
        invert(l, status);
    }
    if (args.logdet.data) {
        gn_element<T>(args.logdet, 0, 0, item) = status.or_nan(2 * half_logdet);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
#pragma unroll
        for (int j = 0; j <= i; j++) {
            exchange.mine(j, i) = status.or_nan(args.inverse.data ? l.at[i][j] : T(0));
            exchange.mine(i, j) = status.or_nan(l.at[i][j]);
        }
    }
    status.report(args.sink, item);
    return status;
}

template <typename T, int N> __device__ void run_warp(const gn_chol_arguments &args) {
    const Exchange<T, N> exchange;
    const int64_t item = exchange.first + exchange.lane;
    exchange.load_lower(args.a);
    const gn_item_status status =
        item < args.a.count ? run_item(args, exchange, item) : gn_item_status{};
    const gamnum_view &output = args.inverse.data ? args.inverse : args.l;
    if (output.data) {
        exchange.store(output, status.writes(output, args.a));
    }
}

template <typename T> __device__ void run_block(const gn_chol_arguments &args) {
    switch (args.a.rows) {
    case 1: run_warp<T, 1>(args); break;
    case 2: run_warp<T, 2>(args); break;
    case 3: run_warp<T, 3>(args); break;
    default: run_warp<T, GN_CHOL_THREAD_MAX_N>(args);
    }
}

GN_KERNEL(chol_thread_f32, gn_chol_arguments, GN_CHOL_SMALL_THREADS, 8) { run_block<float>(args); }
GN_KERNEL(chol_thread_f64, gn_chol_arguments, GN_CHOL_SMALL_THREADS, 8) { run_block<double>(args); }
