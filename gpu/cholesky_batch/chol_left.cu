// Left-looking Cholesky factorization of a batch by squares (Golub and Van Loan, Matrix
// Computations, section 4.2). Launch j + 1 has a block for each square (i, j) below the diagonal:
//
//     Lij = (Aij - sum Lik Ljk') Ljj'^-1,  over k < j
//
// The block with i = j + 1, the leader, also sums Lik Lik' from the rows that it reads anyway, and
// factors the next diagonal square. So A is read once and L is written once. chol_fragments has
// factored the first, which takes the columns left over by whole squares.
#include "gpu/cholesky/chol_tiles.cuh"
#include "gpu/cholesky_batch/chol_batch.cuh"

// Two Newton steps. A factor's diagonal is a square root, so neither it nor this is subnormal.
__device__ inline double reciprocal(double value) {
    double estimate = gn_estimate_reciprocal(value);
    estimate = fma(estimate, fma(-value, estimate, 1.0), estimate);
    return fma(estimate, fma(-value, estimate, 1.0), estimate);
}

// A warp has a strip of 16 rows. Columns pass through shared memory in stages of eight.
template <typename T> struct Square {
    static constexpr int width = GN_LEFT_WIDTH, tile = GN_CHOL_TILE, tiles = width / tile;
    static constexpr int pack = GN_CHOL_PACK_BYTES / sizeof(T), pitch = width + pack;
    static constexpr int strips = width / 16;
    // The diagonal square is symmetric, so a strip needs only half the columns, taken cyclically.
    static constexpr int diagonal_tiles = 2 * (strips / 2 + 1);
    enum Side { OWN_ROWS, PIVOT_ROWS };

    gn_matrix<T> a, l;
    int pad, top, left;
    int thread = static_cast<int>(threadIdx.x);
    int strip = thread / 32, g = thread % 32 / 4, t = thread % 4;
    bool aligned = (reinterpret_cast<uintptr_t>(a.data) | reinterpret_cast<uintptr_t>(l.data) |
                    (a.col_stride | l.col_stride | pad) * sizeof(T)) %
                       GN_CHOL_PACK_BYTES ==
                   0;
    int slot = 0; // of the stage in use
    // What this thread fetches next: its place in a stage, and where that comes from.
    int copy_row = aligned ? thread % (width / pack) * pack : thread % width;
    int copy_col = aligned ? thread / (width / pack) : thread / width;
    int next = pad / tile * tile;
    const T *own_source = &l(top + copy_row, next + copy_col);
    const T *pivot_source = &l(left + copy_row, next + copy_col);
    int64_t own_stride = l.col_stride;
    double sums[tiles][4] = {};
    double diagonal_sums[diagonal_tiles][4] = {};

    __device__ static T *buffer(int place, Side side) {
        return gn_shared<T>() + (place * 2 + side) * tile * pitch;
    }

    // Row g + offset of the stage's column 2t + half.
    __device__ T &staged(Side side, int offset, int half) const {
        return buffer(slot, side)[(2 * t + half) * pitch + g + offset];
    }

    template <int length> __device__ void start_copies() const {
        constexpr int bytes = length * sizeof(T);
        const int offset = copy_col * pitch + copy_row;
#pragma unroll
        for (int k = 0; k < tile; k += GN_LEFT_THREADS * length / width) {
            const int valid = next + copy_col + k >= pad ? bytes : 0;
            gn_copy_async<bytes>(buffer(slot, OWN_ROWS) + offset + k * pitch,
                                 own_source + k * own_stride, valid);
            gn_copy_async<bytes>(buffer(slot, PIVOT_ROWS) + offset + k * pitch,
                                 pivot_source + k * l.col_stride,
                                 left + copy_row >= max(next, pad) ? valid : 0);
        }
    }

    // Refills the slot and moves to the next. The own rows are L's up to the panel, and A's in it.
    __device__ void fetch() {
        if (next == max(left, pad / tile * tile)) {
            own_source = &a(top + copy_row, next + copy_col);
            own_stride = a.col_stride;
        }
        if (next < left + width) {
            aligned ? start_copies<pack>() : start_copies<1>();
        }
        gn_commit_copies();
        next += tile;
        own_source += tile * own_stride;
        pivot_source += tile * l.col_stride;
        slot = slot + 1 == GN_LEFT_STAGES ? 0 : slot + 1;
    }

    __device__ void advance() {
        gn_wait_copies<GN_LEFT_STAGES - 2>();
        __syncthreads();
        fetch();
    }

    __device__ void read_strip(double (&x)[4]) const {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            x[i] = staged(OWN_ROWS, 16 * strip + i / 2 * tile, i % 2);
        }
    }

    __device__ void add_to_sums(const double (&x)[4]) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
#pragma unroll
            for (int j = 0; j < tiles; j++) {
                gn_mma_16x8x4(sums[j], x[half], x[2 + half], staged(PIVOT_ROWS, j * tile, half));
            }
        }
    }

    // Adds tile column j to the sums after it, and moves those down by one. The next is then always
    // sums[0], so the loop over j need not be unrolled and fits the instruction cache.
    __device__ void add_and_shift_sums(const double (&x)[4], int j) {
#pragma unroll
        for (int k = 1; k < tiles; k++) {
            if (j + k < tiles) {
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    sums[k - 1][i] = sums[k][i];
                }
#pragma unroll
                for (int half = 0; half < 2; half++) {
                    gn_mma_16x8x4(sums[k - 1], x[half], x[2 + half],
                                  staged(PIVOT_ROWS, (j + k) * tile, half));
                }
            }
        }
    }

    __device__ int diagonal_column(int j) const { return (2 * strip + j) % tiles * tile; }
    __device__ bool has_diagonal_tile(int j) const {
        return j / 2 * 2 < strips || 2 * strip < strips;
    }

    __device__ void add_to_diagonal(const double (&x)[4]) {
#pragma unroll
        for (int half = 0; half < 2; half++) {
#pragma unroll
            for (int j = 0; j < diagonal_tiles; j++) {
                if (has_diagonal_tile(j)) {
                    gn_mma_16x8x4(diagonal_sums[j], x[half], x[2 + half],
                                  staged(OWN_ROWS, diagonal_column(j), half));
                }
            }
        }
    }

    // x = x Ljj'^-1 for the diagonal tile j, by substitution: a product of rank one a column.
    __device__ void substitute(double (&x)[4], int j) const {
        double scales[2];
        double multipliers[2];
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int col = 2 * t + half;
            const double pivot = staged(PIVOT_ROWS, j * tile + col - g, half);
            scales[half] = reciprocal(left + j * tile + col >= pad ? pivot : 1);
            multipliers[half] = g > col ? -staged(PIVOT_ROWS, j * tile, half) * scales[half] : 0;
        }
#pragma unroll
        for (int col = 0; col < tile - 1; col++) {
            gn_mma_16x8x4(x, x[col % 2], x[2 + col % 2], t == col / 2 ? multipliers[col % 2] : 0);
        }
#pragma unroll
        for (int i = 0; i < 4; i++) {
            x[i] *= scales[i % 2];
        }
    }

    __device__ void store(const double (&x)[4], int j) const {
#pragma unroll
        for (int half = 0; half < 2; half++) {
            const int col = left + j * tile + 2 * t + half;
            T *target = &l(top + 16 * strip + g, col);
            if (col >= pad) {
                target[0] = static_cast<T>(x[half]);
                target[tile] = static_cast<T>(x[2 + half]);
            }
        }
    }

    // The square's image above the diagonal is zero, and is not read again.
    __device__ void clear_mirror() const {
        T *target = &l(left + thread % width, top + thread / width);
        if (left + thread % width >= pad) {
#pragma unroll 8
            for (int col = 0; col < width; col += 2, target += 2 * l.col_stride) {
                __stcs(target, T(0));
            }
        }
    }

    __device__ void prefetch_diagonal() const {
        constexpr int line = 128 / sizeof(T);
        const int col = thread % width;
        for (int row = width - 1 - thread / width * line; row >= col; row -= 2 * line) {
            gn_prefetch(&a(top + row, top + col));
        }
    }

    __device__ void solve_tile_column(int j, bool leads) {
        double x[4];
        read_strip(x);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            x[i] -= sums[0][i];
        }
        substitute(x, j);
        add_and_shift_sums(x, j);
        store(x, j);
        if (leads) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                staged(OWN_ROWS, 16 * strip + i / 2 * tile, i % 2) = static_cast<T>(x[i]);
            }
            __syncthreads();
            add_to_diagonal(x);
        }
    }

    __device__ void run(bool leads) {
        const int start = next;
#pragma unroll 1
        for (int stage = 0; stage < GN_LEFT_STAGES - 1; stage++) {
            fetch();
        }
#pragma unroll 1
        for (int first = start; first < left; first += tile) {
            double x[4];
            advance();
            read_strip(x);
            add_to_sums(x);
            if (leads) {
                add_to_diagonal(x);
            }
        }
        if (leads) {
            prefetch_diagonal();
        }
#pragma unroll 1
        for (int j = max(start - left, 0) / tile; j < tiles; j++) {
            advance();
            solve_tile_column(j, leads);
        }
        clear_mirror();
    }

    __device__ void subtract_diagonal_sums(const gn_trapezoid &square) const {
#pragma unroll
        for (int j = 0; j < diagonal_tiles; j++) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int row = 16 * strip + i / 2 * tile + g;
                const int col = diagonal_column(j) + 2 * t + i % 2;
                if (has_diagonal_tile(j) && (j >= 2 || row >= col)) {
                    square.at(max(row, col), min(row, col)) -= diagonal_sums[j][i];
                }
            }
        }
    }
};

template <typename T> __device__ gn_matrix<T> from_diagonal(gn_matrix<T> matrix, int first) {
    matrix.data = &matrix(first, first);
    return matrix;
}

// Whatever is not finite in A fails a diagonal square, so only a failed item is searched for it.
template <typename T>
__device__ void close_failed_item(const gn_sink &sink, int64_t item, const gn_matrix<T> &a,
                                  const gn_matrix<T> &l, int n) {
    bool finite = true;
    for (int col = 0; col < n; col++) {
        for (int row = static_cast<int>(threadIdx.x); row < n; row += GN_LEFT_THREADS) {
            finite &= row < col || isfinite(a(row, col));
            l(row, col) = T(NAN);
        }
    }
    if (__syncthreads_or(!finite) && threadIdx.x == 0) {
        gn_report(sink, item, GAMNUM_NOT_FINITE, 0);
    }
}

template <typename T> __device__ void run_step(const gn_factor_arguments &args) {
    constexpr int width = GN_LEFT_WIDTH;
    // Each launch starts with the items that the last one left in the cache.
    const int64_t turn = blockIdx.x / args.squares;
    const int64_t index = args.step % 2 ? args.count - 1 - turn : turn;
    const int64_t item = args.items ? args.items[index] : index;
    const int n = gn_order_of(args, item);
    const int pad = (width - n % width) % width;
    const int below = static_cast<int>(blockIdx.x % args.squares);
    const int top = (args.step + below) * width;
    if (top >= pad + n) {
        return;
    }
    Square<T> square = {gn_padded_item<T>(args.a, args.starts, item, n, pad),
                        gn_padded_item<T>(args.l, args.starts, item, n, pad), pad, top,
                        (args.step - 1) * width};
    square.run(below == 0);
    if (below > 0) {
        return;
    }
    __syncthreads();
    const gn_trapezoid diagonal = {width, width};
    gn_item_status status;
    status.bad_input = diagonal.load(from_diagonal(square.a, top));
    square.subtract_diagonal_sums(diagonal);
    __syncthreads();
    diagonal.factor(status);
    diagonal.store(0, width, from_diagonal(square.l, top),
                   [](double value) { return static_cast<T>(value); });
    if (threadIdx.x == 0 && !status.ok()) {
        gn_report_failure(args.sink, item, GAMNUM_NOT_POSITIVE_DEFINITE, top - pad + status.pivot);
    }
    if (args.self_checking && top + width == pad + n &&
        __syncthreads_or(!status.ok() || (threadIdx.x == 0 &&
                                          args.sink.outcomes[item * args.sink.stride].status))) {
        close_failed_item(args.sink, item, from_diagonal(square.a, pad),
                          from_diagonal(square.l, pad), n);
    }
}

GN_KERNEL(chol_left_f32, gn_factor_arguments, GN_LEFT_THREADS, 3) { run_step<float>(args); }
GN_KERNEL(chol_left_f64, gn_factor_arguments, GN_LEFT_THREADS, 3) { run_step<double>(args); }
