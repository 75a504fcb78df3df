// The steps of a blocked QR that lie between its panels and its matrix products.
#include "gpu/qr/qr_reflector.cuh"

constexpr int block_warps = GN_QR_THREADS / 32;

// T is the inverse of diag(1 / tau) + the strict upper triangle of V'V, so multiplying by it is a
// substitution, backwards for T and forwards for T'. Eight lanes share two columns of w.
template <typename T, int width> __device__ void apply_t(const gn_qr_apply_t_arguments &args) {
    constexpr int lanes = 8;
    constexpr int columns = GN_QR_APPLY_T_COLUMNS * lanes / GN_QR_THREADS;
    constexpr int depth = width / lanes;
    constexpr int strip = GN_QR_PANEL_WIDTH;
    T *factors = gn_shared<T>(); // width x strip
    const int count = static_cast<int>(args.w.rows);
    const int64_t tiles = (args.w.cols + GN_QR_APPLY_T_COLUMNS - 1) / GN_QR_APPLY_T_COLUMNS;
    const int64_t item = blockIdx.x / tiles;
    const int thread = static_cast<int>(threadIdx.x);
    const int lane = thread % lanes;
    const int64_t first_col = blockIdx.x % tiles * GN_QR_APPLY_T_COLUMNS + thread / lanes * columns;
    const auto place = [&](int turn) { return args.transpose ? turn : count - 1 - turn; };
    const auto inside = [&](int r, int c) {
        return r * lanes + lane < count && first_col + c < args.w.cols;
    };
    T *top = &gn_element<T>(args.w, 0, first_col, item);
    const auto element = [&](int r, int c) -> T & {
        return top[c * args.w.col_stride + place(r * lanes + lane)];
    };
    T *taus = factors + width * strip;
    if (thread < width) {
        taus[thread] = thread < count ? gn_element<T>(args.tau, place(thread), 0, item) : 0;
    }

    const T *gram = &gn_element<T>(args.gram, 0, 0, item);

    T w[depth][columns];
#pragma unroll
    for (int index = 0; index < depth * columns; index++) {
        const int r = index / columns;
        const int c = index % columns;
        w[r][c] = inside(r, c) ? element(r, c) : 0;
    }
#pragma unroll
    for (int first = 0; first < width; first += strip) {
        if (first >= count) {
            break;
        }
        __syncthreads();
        const int row = thread % width;
        for (int turn = first + thread / width; turn < first + strip;
             turn += GN_QR_THREADS / width) {
            const bool used = row > turn && row < count;
            gn_copy_async<sizeof(T)>(factors + (turn - first) * width + row,
                                     used ? gram + place(row) + place(turn) * args.gram.col_stride
                                          : gram,
                                     used ? sizeof(T) : 0);
        }
        gn_commit_copies();
        gn_wait_copies<0>();
        __syncthreads();
#pragma unroll
        for (int r = first / lanes; r < (first + strip) / lanes; r++) {
            const T own_tau = taus[r * lanes + lane];
#pragma unroll 2
            for (int owner = 0; owner < lanes; owner++) {
                const T *column = factors + (r * lanes + owner - first) * width + lane;
#pragma unroll
                for (int c = 0; c < columns; c++) {
                    const T solved = __shfl_sync(gn_full_warp, own_tau * w[r][c], owner, lanes);
#pragma unroll
                    for (int below = r; below < depth; below++) {
                        w[below][c] -= column[below * lanes] * solved;
                    }
                }
            }
        }
    }
#pragma unroll
    for (int index = 0; index < depth * columns; index++) {
        const int r = index / columns;
        const int c = index % columns;
        if (inside(r, c)) {
            element(r, c) = taus[r * lanes + lane] * w[r][c];
        }
    }
}

// A warp for each column of each item.
struct WarpColumn {
    int64_t index, item, col;
    int lane;

    __device__ explicit WarpColumn(int64_t cols)
        : index(int64_t{blockIdx.x} * block_warps + threadIdx.x / 32), item(index / cols),
          col(index % cols), lane(static_cast<int>(threadIdx.x % 32)) {}
};

template <typename T> __device__ void explicit_v_columns(const gn_qr_explicit_v &args) {
    const WarpColumn at(args.count);
    if (at.item < args.a.count) {
        make_v_explicit<T>(args, at.item, static_cast<int>(at.col), static_cast<int>(args.count));
    }
}

template <typename T> __device__ void copy_upper(const gn_qr_upper_arguments &args) {
    const WarpColumn at(args.to.cols);
    for (int64_t row = at.lane; at.item < args.to.count && row < args.to.rows; row += 32) {
        gn_element<T>(args.to, row, at.col, at.item) =
            args.from.data != nullptr && row <= at.col
                ? gn_element<T>(args.from, row, at.col, at.item)
                : T(row == at.col);
    }
}

// Powers of two change neither the reflectors nor any rounding.
template <typename T> __device__ void balance(const gn_qr_balance_arguments &args) {
    const WarpColumn at(args.a.cols);
    if (at.item >= args.a.count) {
        return;
    }
    T *column = &gn_element<T>(args.a, 0, at.col, at.item);
    const int64_t rows = args.undo ? min(at.col + 1, args.a.rows) : args.a.rows;
    int exponent = 0;
    if (args.undo) {
        exponent = -args.exponents[at.index];
    } else {
        T largest = 0;
#pragma unroll 8
        for (int64_t row = at.lane; row < rows; row += 32) {
            largest = fmax(largest, fabs(column[row]));
        }
        for (int distance = 16; distance > 0; distance /= 2) {
            largest = fmax(largest, __shfl_xor_sync(gn_full_warp, largest, distance));
        }
        (void)frexp(largest, &exponent);
        exponent = -exponent - (ilogb(static_cast<T>(rows)) + 2) / 2;
        if (at.lane == 0) {
            args.exponents[at.index] = exponent;
        }
    }
#pragma unroll 8
    for (int64_t row = at.lane; row < rows; row += 32) {
        column[row] = scalbn(column[row], exponent);
    }
}

// A block for each item, and a warp for each column. Q keeps the norms of A's columns in R's.
template <typename T> __device__ void inspect(const gn_qr_inspect_arguments &args) {
    int *first_negligible = gn_shared<int>();
    const int64_t item = blockIdx.x;
    if (threadIdx.x == 0) {
        *first_negligible = INT32_MAX;
    }
    __syncthreads();
    bool finite = true;
    for (int64_t col = threadIdx.x / 32; col < args.r.cols; col += blockDim.x / 32) {
        const bool ranked = col < args.ranked;
        const double diagonal = ranked ? gn_element<T>(args.r, col, col, item) : 1;
        double squares = 0; // in units of the diagonal, where overflow gives the right answer
        for (int64_t row = threadIdx.x % 32; row <= col && row < args.r.rows; row += 32) {
            const double value = gn_element<T>(args.r, row, col, item);
            finite = finite && isfinite(value);
            squares += (value / diagonal) * (value / diagonal);
        }
        const bool clear = args.tolerance * sqrt(gn_warp_sum(squares)) < 1;
        if (ranked && !clear && threadIdx.x % 32 == 0) {
            atomicMin(first_negligible, static_cast<int>(col) + 1);
        }
    }
    finite = __syncthreads_or(!finite) == 0;
    if (threadIdx.x != 0) {
        return;
    }
    const int pivot = finite && *first_negligible != INT32_MAX ? *first_negligible : 0;
    const int status = !finite ? GAMNUM_NOT_FINITE : pivot > 0 ? GAMNUM_RANK_DEFICIENT : GAMNUM_OK;
    if (args.first_report) {
        gn_report(args.sink, item, status, pivot);
    } else if (status != GAMNUM_OK) {
        gn_report_failure(args.sink, item, status, pivot);
    }
}

#define INSTANCES(suffix, T)                                                                       \
    GN_KERNEL(apply_t_panel_##suffix, gn_qr_apply_t_arguments, GN_QR_THREADS, 4) {                 \
        apply_t<T, GN_QR_PANEL_WIDTH>(args);                                                       \
    }                                                                                              \
    GN_KERNEL(apply_t_block_##suffix, gn_qr_apply_t_arguments, GN_QR_THREADS, 2) {                 \
        apply_t<T, GN_QR_MAX_BLOCK_WIDTH>(args);                                                   \
    }                                                                                              \
    GN_KERNEL(explicit_v_##suffix, gn_qr_explicit_v, GN_QR_THREADS, 4) {                           \
        explicit_v_columns<T>(args);                                                               \
    }                                                                                              \
    GN_KERNEL(copy_upper_##suffix, gn_qr_upper_arguments, GN_QR_THREADS, 4) {                      \
        copy_upper<T>(args);                                                                       \
    }                                                                                              \
    GN_KERNEL(balance_##suffix, gn_qr_balance_arguments, GN_QR_THREADS, 4) { balance<T>(args); }   \
    GN_KERNEL(inspect_##suffix, gn_qr_inspect_arguments, 1024, 1) { inspect<T>(args); }
INSTANCES(f32, float)
INSTANCES(f64, double)
