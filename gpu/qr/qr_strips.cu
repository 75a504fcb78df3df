// Left-looking blocked QR on the FP64 tensor cores, with a block for each item. A strip C of 32
// columns is read once and stays in registers. Each earlier strip's reflectors I - V T V'
// (Schreiber and Van Loan 1989) are applied to it, C -= V T' V'C, and then it is factored as in
// qr_square.cu and written. Floats are widened on the way in.
//
// The registers hold C' in the tensor cores' layout for a result, which with the rows reordered is
// their layout for C as a right factor. Each warp has its own rows of C and needs only
// those rows of V, so warps meet only to add up V'C. V and T wait in scratch memory, in the order
// in which they are read.
#include "gpu/qr/qr_arguments.h"
#include "gpu/qr/qr_reflector.cuh"

constexpr int strip_width = GN_QR_STRIP_WIDTH, threads = GN_QR_STRIP_THREADS;
constexpr int warps = threads / 32, slot_rows = GN_QR_SLOT_ROWS;
constexpr int slot_pairs = GN_QR_SLOT_BYTES / 16, square_pairs = GN_QR_STRIP_T_BYTES / 16;

using Scale = ColumnScale<double>;

// Keeps a number in a register, where the compiler would fetch it again in every step.
__device__ inline int gn_kept(unsigned value) {
    return __shfl_sync(gn_full_warp, static_cast<int>(value), static_cast<int>(threadIdx.x));
}

struct Shared {
    double back[strip_width], tau[strip_width], inverse[strip_width];
    union {
        double total[strip_width][strip_width + 4]; // V'C
        int largest[warps][strip_width];
    };
    double2 multiples[2][strip_width * 8]; // -T'V'C: a tile for each 8 reflectors and 16 columns
    union {
        double2 shares[warps][warps][2][32]; // of V'C, from each warp to each warp
        struct {
            double dots[2][warps + 1][strip_width]; // the last is the pivot's row
            double gram[strip_width][strip_width + 1];
            double2 x[warps][16][4];
        } panel;
    };
};
static_assert(sizeof(Shared) == GN_QR_STRIP_SUM_BYTES);

// A tile is 8 x 8 pairs, in an order that can be read along either side without conflicts. In V it
// has 8 rows of 16 reflectors, and a pair is reflectors `major` and `major` + 8 of row `minor`.
__device__ inline int place_in_tile(int major, int minor) {
    return major * 8 + (minor ^ (major % 4 * 2) ^ (major % 2));
}

// The first 8 rows of a result are `top`, and the others `low`.
__device__ inline void add_product(double2 &top, double2 &low, double2 a, double b) {
    double sum[4] = {top.x, top.y, low.x, low.y};
    gn_mma_16x8x4(sum, a.x, a.y, b);
    top = {sum[0], sum[1]};
    low = {sum[2], sum[3]};
}

template <typename T, int slots> struct Strip {
    // c[s][j] is rows top + 64 s + 8 warp + 2t and the next, of column first + 8 j + g. Finished
    // slots are stored and the rest move up, so that the diagonal is always in slot 0.
    double2 c[slots][4];
    int first, top, live; // `live` slots have rows
    int largest = 0;      // magnitude_bits of what was stored

    const gn_qr_strips_arguments &args;
    const int64_t item;
    const int lane = gn_kept(threadIdx.x % 32), warp = gn_kept(threadIdx.x / 32), g = lane / 4,
              t = lane % 4;
    const int rows = static_cast<int>(args.whole.a.rows),
              cols = static_cast<int>(args.whole.a.cols);
    const int all_slots = (rows - 1) / slot_rows + 1;
    Shared &shared = *gn_shared<Shared>();

    __device__ Strip(const gn_qr_strips_arguments &arguments, int64_t index)
        : args(arguments), item(index) {}

    __device__ int row_in_slot() const { return 8 * warp + 2 * t; }

    // This warp's two tiles of each slot of V lie together.
    __device__ double2 *staged_v() const {
        return reinterpret_cast<double2 *>(&shared + 1) + warp * 4 * 32;
    }
    __device__ double2 *saved_t(int panel) const {
        const int panels = (min(rows, cols) - 1) / strip_width + 1;
        return reinterpret_cast<double2 *>(args.panels) +
               (int64_t{blockIdx.x} * panels + panel) * (square_pairs + all_slots * slot_pairs);
    }
    __device__ double2 *saved_v(int panel) const {
        return saved_t(panel) + square_pairs + warp * 4 * 32;
    }

    // Starts fetching 16 of a panel's reflectors.
    __device__ void fetch(int panel, int half) const {
        const int offset = half * 64 + lane;
        const double2 *from = saved_v(panel) + offset;
        double2 *to = staged_v() + offset;
#pragma unroll 1
        for (int s = panel / 2; s < all_slots; s++, from += slot_pairs, to += slot_pairs) {
            gn_copy_async<16>(to, from);
            gn_copy_async<16>(to + 32, from + 32);
        }
    }

    // Calls visit(entry, element, row, j) for the entries of slots below `end` that the view has.
    template <typename Visit>
    __device__ void for_elements(const gamnum_view &view, int64_t index, int end, Visit visit) {
        const int row = top + row_in_slot();
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const int left = first + 8 * j + g < cols ? static_cast<int>(view.rows) - row : 0;
            T *element = &gn_element<T>(view, row, first + 8 * j + g, index);
#pragma unroll
            for (int s = 0; s < end; s++, element += slot_rows * view.row_stride) {
                if (s * slot_rows < left) {
                    visit(c[s][j].x, element[0]);
                }
                if (s * slot_rows + 1 < left) {
                    visit(c[s][j].y, element[view.row_stride]);
                }
            }
        }
    }

    __device__ void load() {
        top = 0;
        live = all_slots;
#pragma unroll
        for (int index = 0; index < 4 * slots; index++) {
            c[index / 4][index % 4] = {0, 0};
        }
        for_elements(args.whole.a, item, slots, [](double &to, const T &from) { to = from; });
        if (args.whole.in_place) {
            for_elements(args.backup, blockIdx.x, slots,
                         [](const double &from, T &to) { to = T(from); });
        }
    }

    // The next strip comes to the L2 cache while this one is factored.
    __device__ void prefetch_next() const {
        const bool last = first + strip_width >= cols;
        const int64_t next_item = last ? item + gridDim.x : item;
        const int col = (last ? 0 : first + strip_width) + threadIdx.x / 8;
        constexpr int line = 64 / sizeof(T);
        if (next_item < args.whole.a.count && col < cols) {
            for (int row = threadIdx.x % 8 * line; row < rows; row += 8 * line) {
                gn_prefetch(&gn_element<T>(args.whole.a, row, col, next_item));
            }
        }
    }

    __device__ void scale_columns() {
#pragma unroll
        for (int j = 0; j < 4; j++) {
            int bits = 0;
#pragma unroll
            for (int s = 0; s < slots; s++) {
                bits = max(bits, max(magnitude_bits(c[s][j].x), magnitude_bits(c[s][j].y)));
            }
            bits = max(bits, __shfl_xor_sync(gn_full_warp, bits, 1));
            bits = max(bits, __shfl_xor_sync(gn_full_warp, bits, 2));
            if (t == 0) {
                shared.largest[warp][8 * j + g] = bits;
            }
        }
        __syncthreads();
        int bits = 0;
#pragma unroll
        for (int other = 0; other < warps; other++) {
            bits = max(bits, shared.largest[other][lane]);
        }
        const Scale scale(bits);
        if (warp == 0) {
            shared.back[lane] = scale.back;
            shared.tau[lane] = shared.inverse[lane] = 0;
        }
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const double forth = __shfl_sync(gn_full_warp, scale.forth, 8 * j + g);
#pragma unroll
            for (int s = 0; s < slots; s++) {
                c[s][j] = {c[s][j].x * forth, c[s][j].y * forth};
            }
        }
    }

    // Scales R back and x to v, or to zero, and stores slots below `end`.
    __device__ void store(int end) {
        const bool reflectors = args.whole.tau.data != nullptr;
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const double above = shared.back[8 * j + g];
            const double below = reflectors ? shared.inverse[8 * j + g] : 0;
            const int diagonal = first + 8 * j + g - top - row_in_slot();
#pragma unroll
            for (int s = 0; s < end; s++) {
                c[s][j] = {fma(c[s][j].x, s == 0 && diagonal >= 0 ? above : below, 0.0),
                           fma(c[s][j].y, s == 0 && diagonal >= 1 ? above : below, 0.0)};
                largest =
                    max(largest, max(magnitude_bits(T(c[s][j].x)), magnitude_bits(T(c[s][j].y))));
            }
        }
        for_elements(args.whole.result, item, end, [](const double &from, T &to) { to = T(from); });
    }

    __device__ void retire_top_slot() {
        store(1);
#pragma unroll
        for (int index = 0; index < 4 * slots; index++) {
            const int s = index / 4;
            c[s][index % 4] =
                s + 1 < slots ? c[s + 1 < slots ? s + 1 : s][index % 4] : double2{0, 0};
        }
        top += slot_rows;
        live--;
    }

    // Posts this warp's share of V'C, for 16 reflectors.
    __device__ void project(int half) const {
        const double2 *even = staged_v() + half * 64 + place_in_tile(g, 2 * t);
        const double2 *odd = staged_v() + half * 64 + place_in_tile(g, 2 * t + 1);
        double2 sums[4][2] = {};
        double2 next[2] = {*even, *odd};
#pragma unroll
        for (int s = 0; s < slots; s++) {
            if (s > 0 && s >= live) {
                break;
            }
            const double2 v[2] = {next[0], next[1]};
            if (s + 1 < slots) {
                next[0] = even[(s + 1) * slot_pairs];
                next[1] = odd[(s + 1) * slot_pairs];
            }
#pragma unroll
            for (int index = 0; index < 8; index++) {
                const int j = index % 4;
                add_product(sums[j][0], sums[j][1], v[index / 4],
                            index < 4 ? c[s][j].x : c[s][j].y);
            }
        }
#pragma unroll
        for (int index = 0; index < 8; index++) {
            shared.shares[warp][4 * half + index / 2][index % 2][lane] = sums[index / 2][index % 2];
        }
    }

    // Adds the shares up, and multiplies by -T'. Each warp does an eighth of both.
    __device__ void combine(int panel) const {
        double2 factor[4];
#pragma unroll
        for (int inner = 0; inner < 4; inner++) {
            factor[inner] = saved_t(panel)[(warp / 2 * 4 + inner) * 32 + lane];
        }
        __syncthreads();
#pragma unroll
        for (int low = 0; low < 2; low++) {
            double2 sum = shared.shares[0][warp][low][lane];
#pragma unroll
            for (int other = 1; other < warps; other++) {
                const double2 share = shared.shares[other][warp][low][lane];
                sum = {sum.x + share.x, sum.y + share.y};
            }
            *reinterpret_cast<double2 *>(
                &shared.total[warp / 4 * 16 + 8 * low + g][warp % 4 * 8 + 2 * t]) = sum;
        }
        __syncthreads();
        double2 sums[2][2] = {};
#pragma unroll
        for (int inner = 0; inner < 8; inner++) {
            const double *from = &shared.total[4 * inner + t][warp % 2 * 16 + g];
            add_product(sums[inner % 2][0], sums[inner % 2][1], {from[0], from[8]},
                        inner % 2 == 0 ? factor[inner / 2].x : factor[inner / 2].y);
        }
        double2 *to = shared.multiples[warp % 2] + warp / 2 * 64;
        to[place_in_tile(2 * t, g)] = {sums[0][0].x + sums[1][0].x, sums[0][1].x + sums[1][1].x};
        to[place_in_tile(2 * t + 1, g)] = {sums[0][0].y + sums[1][0].y,
                                           sums[0][1].y + sums[1][1].y};
        __syncthreads();
    }

    // C' += (-T'V'C)' V', for 16 reflectors.
    __device__ void update(int half) {
        const int place = place_in_tile(t, g);
        double2 multiples[2][4];
#pragma unroll
        for (int index = 0; index < 8; index++) {
            multiples[index / 4][index % 4] =
                shared.multiples[index / 4][(4 * half + index % 4) * 32 + place];
        }
        const double2 *from = staged_v() + half * 64 + place;
        double2 next[2] = {from[0], from[32]};
#pragma unroll
        for (int s = 0; s < slots; s++) {
            if (s > 0 && s >= live) {
                break;
            }
            const double v[4] = {next[0].x, next[1].x, next[0].y, next[1].y};
            if (s + 1 < slots) {
                next[0] = from[(s + 1) * slot_pairs];
                next[1] = from[(s + 1) * slot_pairs + 32];
            }
#pragma unroll
            for (int index = 0; index < 8; index++) {
                const int j = index % 2 * 2;
                add_product(c[s][j], c[s][j + 1], multiples[index % 2][index / 2], v[index / 2]);
            }
        }
    }

    // Applies a panel whose V is on its way, and sends for the next of `panels`.
    __device__ void apply(int panel, int panels) {
#pragma unroll 1
        for (int half = 0; half < 2; half++) {
            half == 0 ? gn_wait_copies<1>() : gn_wait_copies<0>();
            __syncwarp();
            project(half);
        }
        combine(panel);
#pragma unroll 1
        for (int half = 0; half < 2; half++) {
            update(half);
            __syncwarp();
            if (panel + 1 < panels) {
                fetch(panel + 1, half);
            }
            gn_commit_copies();
        }
    }

    // Gives every lane its rows of column 8 j + owner below row `pivot` of slot 0.
    __device__ void share_column(double2 (&x)[slots], int j, int owner, int pivot) {
        auto &mail = shared.panel.x[warp];
        if (g == owner) {
            mail[0][t] = {row_in_slot() > pivot ? c[0][j].x : 0,
                          row_in_slot() >= pivot ? c[0][j].y : 0};
#pragma unroll
            for (int s = 1; s < slots; s++) {
                if (s < live) {
                    mail[s][t] = c[s][j];
                }
            }
        }
        __syncwarp();
#pragma unroll
        for (int s = 0; s < slots; s++) {
            x[s] = s == 0 || s < live ? mail[s][t] : double2{0, 0};
        }
    }

    // Leaves this warp's share of every x'a, and the pivot's row if it has that.
    __device__ void post_dots(const double2 (&x)[slots], int pivot,
                              double (*post)[strip_width]) const {
        double dots[4] = {};
#pragma unroll
        for (int s = 0; s < slots; s++) {
            if (s > 0 && s >= live) {
                break;
            }
#pragma unroll
            for (int j = 0; j < 4; j++) {
                dots[j] = fma(x[s].y, c[s][j].y, fma(x[s].x, c[s][j].x, dots[j]));
            }
        }
        // Each exchange halves what a lane holds, until lane t has column 8 t + g.
        const auto exchange = [this](double low, double high, int distance) {
            const bool upper = (t & distance) != 0;
            return (upper ? high : low) +
                   __shfl_xor_sync(gn_full_warp, upper ? low : high, distance);
        };
        post[warp][8 * t + g] =
            exchange(exchange(dots[0], dots[1], 1), exchange(dots[2], dots[3], 1), 2);
        if (row_in_slot() == (pivot & ~1)) {
#pragma unroll
            for (int j = 0; j < 4; j++) {
                post[warps][8 * j + g] = pivot % 2 == 0 ? c[0][j].x : c[0][j].y;
            }
        }
    }

    __device__ void grow_column(int j, int owner, int pivot) {
        const double factor = g == owner ? Scale::grow : 1;
#pragma unroll
        for (int s = 0; s < slots; s++) {
            c[s][j].x *= s > 0 || row_in_slot() >= pivot ? factor : 1;
            c[s][j].y *= s > 0 || row_in_slot() + 1 >= pivot ? factor : 1;
        }
        __syncthreads();
    }

    // Eliminates column 8 j + owner, or grows it and returns false. In the middle part, each lane
    // stands for a column. Those before the pivot's give V'V.
    __device__ bool step(int j, int owner, bool grown) {
        const int col = 8 * j + owner;
        const int pivot = first - top + col;
        double2 x[slots];
        share_column(x, j, owner, pivot);
        auto *post = shared.panel.dots[owner % 2];
        post_dots(x, pivot, post);
        __syncthreads();

        const double dot = ((post[0][lane] + post[1][lane]) + (post[2][lane] + post[3][lane])) +
                           ((post[4][lane] + post[5][lane]) + (post[6][lane] + post[7][lane]));
        const double alpha = post[warps][col];
        const double below = __shfl_sync(gn_full_warp, dot, col);
        const Householder<double> scalars = Scale::reflector(alpha, below);
        if (!grown && Scale::is_tiny(alpha, below)) {
            grow_column(j, owner, pivot);
            return false;
        }
        const double beta = scalars.beta * (grown ? 1 / Scale::grow : 1);
        const double with_v = post[warps][lane] + scalars.inverse * dot;
        const double multiple = lane > col ? scalars.tau * with_v : 0;
        if (warp == owner) {
            shared.panel.gram[lane][col] = with_v;
            if (lane == 0) {
                shared.tau[col] = scalars.tau;
                shared.inverse[col] = scalars.inverse;
            }
        }

        const bool in_x = row_in_slot() == pivot;
        const bool in_y = row_in_slot() + 1 == pivot;
        const double2 v = {in_x ? 1 : x[0].x * scalars.inverse,
                           in_y ? 1 : x[0].y * scalars.inverse};
        double along_x[4];
#pragma unroll
        for (int later = j; later < 4; later++) {
            const double along_v = __shfl_sync(gn_full_warp, multiple, 8 * later + g);
            along_x[later] = along_v * scalars.inverse;
            c[0][later] = {c[0][later].x - along_v * v.x, c[0][later].y - along_v * v.y};
        }
        c[0][j] = {in_x && g == owner ? beta : c[0][j].x, in_y && g == owner ? beta : c[0][j].y};
#pragma unroll
        for (int s = 1; s < slots; s++) {
            if (s >= live) {
                break;
            }
#pragma unroll
            for (int later = j; later < 4; later++) {
                c[s][later].x -= along_x[later] * x[s].x;
                c[s][later].y -= along_x[later] * x[s].y;
            }
        }
        return true;
    }

    // V with its ones and zeros written out.
    __device__ void save_v() const {
        double2 *to = saved_v(first / strip_width);
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
            const double inverse[2] = {shared.inverse[8 * j + g], shared.inverse[8 * j + 8 + g]};
            const int diagonal = first + 8 * j + g - top - row_in_slot();
            const auto entry = [&](double x, int s, int row, int second) {
                const int gap = diagonal + 8 * second - row;
                return s > 0 || gap < 0 ? x * inverse[second] : gap == 0;
            };
#pragma unroll
            for (int s = 0; s < slots; s++) {
                if (s < live) {
                    to[s * slot_pairs + 32 * j + place_in_tile(g, 2 * t)] = {
                        entry(c[s][j].x, s, 0, 0), entry(c[s][j + 1].x, s, 0, 1)};
                    to[s * slot_pairs + 32 * j + place_in_tile(g, 2 * t + 1)] = {
                        entry(c[s][j].y, s, 1, 0), entry(c[s][j + 1].y, s, 1, 1)};
                }
            }
        }
    }

    // Saves -T, from T(i, k) = tau(k) ([i = k] - sum over j < k of T(i, j) v(j)'v(k)) as in
    // LAPACK's larft. Eight lanes share a row.
    __device__ void save_t(int steps) const {
        const int row = threadIdx.x / 8;
        const int part = threadIdx.x % 8;
        double *to = reinterpret_cast<double *>(saved_t(first / strip_width));
        double sums[4];
#pragma unroll
        for (int j = 0; j < 4; j++) {
            sums[j] = 8 * j + part == row ? -1 : 0;
        }
#pragma unroll
        for (int j = 0; j < 4; j++) {
#pragma unroll 2
            for (int owner = 0; owner < 8; owner++) {
                const int col = 8 * j + owner;
                const double entry = __shfl_sync(gn_full_warp, sums[j], owner, 8) *
                                     (shared.tau[col] * shared.inverse[col]);
#pragma unroll
                for (int later = j; later < 4; later++) {
                    if (8 * later + part > col && 8 * later + part < steps) {
                        sums[later] -= entry * shared.panel.gram[col][8 * later + part];
                    }
                }
            }
            to[(j * 4 + row / 8) * 64 + part * 8 + row % 4 * 2 + row / 4 % 2] =
                sums[j] * shared.tau[8 * j + part];
        }
    }

    __device__ void factor_strip() {
        const int reflectors = min(rows, cols);
        const int panels = (min(first, reflectors) + strip_width - 1) / strip_width;
#pragma unroll 1
        for (int half = 0; half < 2 && panels > 0; half++) {
            fetch(0, half);
            gn_commit_copies();
        }
        load();
        scale_columns();
#pragma unroll 1
        for (int panel = 0; panel < panels; panel++) {
            apply(panel, panels);
            if (panel % 2 == 1) {
                retire_top_slot();
            }
        }
        prefetch_next();
        const int steps = min(reflectors - first, strip_width);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            bool grown = false;
#pragma unroll 1
            for (int owner = 0; owner < min(8, steps - 8 * j); owner += !grown) {
                grown = !step(j, owner, grown);
            }
        }
        __syncthreads();
        const bool needed = steps > 0 && first + strip_width < cols;
        if (needed) {
            save_v();
        }
        store(slots);
        if (needed) {
            save_t(steps);
        }
        if (args.whole.tau.data != nullptr && static_cast<int>(threadIdx.x) < steps) {
            gn_element<T>(args.whole.tau, first + threadIdx.x, 0, item) =
                T(shared.tau[threadIdx.x]);
        }
        __syncthreads();
    }
};

template <typename T> __device__ void undo(const gn_qr_strips_arguments &args, int64_t item) {
    const gn_qr_whole_arguments &whole = args.whole;
    const int thread = static_cast<int>(threadIdx.x);
    if (whole.tau.data != nullptr) {
        gn_fill_item(whole.tau, item, T(NAN), thread, threads);
    }
#pragma unroll 1
    for (int col = 0; col < whole.result.cols; col++) {
#pragma unroll 1
        for (int row = thread; row < whole.result.rows; row += threads) {
            gn_element<T>(whole.result, row, col, item) =
                whole.in_place ? gn_element<T>(args.backup, row, col, blockIdx.x) : T(NAN);
        }
    }
}

template <typename T, int slots> __device__ void factor_strips(const gn_qr_strips_arguments &args) {
    for (int64_t item = blockIdx.x; item < args.whole.a.count; item += gridDim.x) {
        Strip<T, slots> strip(args, item);
        for (strip.first = 0; strip.first < strip.cols; strip.first += strip_width) {
            strip.factor_strip();
        }
        // Whatever was not finite in the input is still so in the result.
        const bool failed = __syncthreads_or(!ColumnScale<T>::is_finite(strip.largest)) != 0;
        if (failed) {
            undo<T>(args, item);
            __syncthreads();
        }
        if (threadIdx.x == 0) {
            gn_report(args.whole.sink, item, failed ? GAMNUM_NOT_FINITE : GAMNUM_OK, 0);
        }
    }
}

#define INSTANCES(suffix, T)                                                                       \
    GN_KERNEL(factor_short_strips_##suffix, gn_qr_strips_arguments, threads, 1) {                  \
        factor_strips<T, GN_QR_FEW_SLOTS>(args);                                                   \
    }                                                                                              \
    GN_KERNEL(factor_long_strips_##suffix, gn_qr_strips_arguments, threads, 1) {                   \
        factor_strips<T, GN_QR_MOST_SLOTS>(args);                                                  \
    }
INSTANCES(f32, float)
INSTANCES(f64, double)
