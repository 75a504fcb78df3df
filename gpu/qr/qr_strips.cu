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
    // c[s][j] is rows row_of(s) and 4 below, of column first + 8 j + g. Slots count from the
    // bottom, so a reflector changes the first few: those that are `live`. While the strip is
    // factored, the one with the diagonal is moved to `head`.
    double2 c[slots][4], head[4];
    int first, live;
    int largest = 0; // magnitude_bits of what was stored
    int thread = static_cast<int>(threadIdx.x), lane, warp, g, t;

    const gn_qr_strips_arguments &args;
    const int item;
    const int rows = static_cast<int>(args.whole.a.rows),
              cols = static_cast<int>(args.whole.a.cols);
    const int all_slots = (rows - 1) / slot_rows + 1;
    Shared &shared = *gn_shared<Shared>();

    __device__ Strip(const gn_qr_strips_arguments &arguments, int index)
        : args(arguments), item(index) {}

    // Registers are too few to hold one phase's addresses through the others.
    __device__ void begin_phase() {
        gn_forget(thread);
        lane = thread & 31;
        warp = thread >> 5;
        g = lane >> 2;
        t = lane & 3;
    }

    __device__ int row_in_slot() const { return 8 * warp + t; }
    __device__ int row_of(int s) const { return (all_slots - 1 - s) * slot_rows + row_in_slot(); }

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

    // Starts fetching a slot of 16 reflectors.
    __device__ void fetch(const double2 *panel, int half, int s) const {
        const int offset = s * slot_pairs + half * 64 + lane;
        gn_copy_async<16>(staged_v() + offset, panel + offset);
        gn_copy_async<16>(staged_v() + offset + 32, panel + offset + 32);
    }

    // Calls visit(s, j, second, element) for the entries that the view has.
    template <typename Visit>
    __device__ void for_elements(const gamnum_view &view, int64_t index, Visit visit) {
        int slot_stride = slot_rows;
        gn_forget(slot_stride);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const auto end = static_cast<unsigned>(first + 8 * j + g < cols ? view.rows : 0);
            T *element = &gn_element<T>(view, row_of(0), first + 8 * j + g, index);
#pragma unroll
            for (int s = 0; s < slots; s++, element -= slot_stride * view.row_stride) {
                if (static_cast<unsigned>(row_of(s)) < end) {
                    visit(s, j, false, element[0]);
                }
                if (static_cast<unsigned>(row_of(s) + 4) < end) {
                    visit(s, j, true, element[4 * view.row_stride]);
                }
            }
        }
    }

    __device__ void write(const gamnum_view &view, int64_t index) {
        for_elements(view, index, [this](int s, int j, bool second, T &element) {
            element = T(second ? c[s][j].y : c[s][j].x);
        });
    }

    __device__ void load() {
        T given[slots][4][2] = {};
        for_elements(args.whole.a, item, [&](int s, int j, bool second, const T &element) {
            given[s][j][second] = element;
        });
#pragma unroll
        for (int index = 0; index < 4 * slots; index++) {
            c[index / 4][index % 4] = {given[index / 4][index % 4][0],
                                       given[index / 4][index % 4][1]};
        }
        if (args.whole.in_place) {
            write(args.backup, blockIdx.x);
        }
    }

    // The next strip comes to the L2 cache while this one is factored.
    __device__ void prefetch_next() const {
        const bool last = first + strip_width >= cols;
        const int64_t next_item = last ? int64_t{item} + gridDim.x : item;
        const int col = (last ? 0 : first + strip_width) + (thread >> 3);
        constexpr int line = 64 / sizeof(T);
        if (next_item < args.whole.a.count && col < cols) {
#pragma unroll 1
            for (int row = (thread & 7) * line; row < rows; row += 8 * line) {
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

    // Scales R back and x to v, or to zero, and stores the strip.
    __device__ void store() {
        const bool reflectors = args.whole.tau.data != nullptr;
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const double above = shared.back[8 * j + g];
            const double below = reflectors ? shared.inverse[8 * j + g] : 0;
            const int col = first + 8 * j + g;
#pragma unroll
            for (int s = 0; s < slots; s++) {
                c[s][j] = {fma(c[s][j].x, row_of(s) <= col ? above : below, 0.0),
                           fma(c[s][j].y, row_of(s) + 4 <= col ? above : below, 0.0)};
                largest =
                    max(largest, max(magnitude_bits(T(c[s][j].x)), magnitude_bits(T(c[s][j].y))));
            }
        }
        write(args.whole.result, item);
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

    // C' += (-T'V'C)' V', for 16 reflectors. Each slot of V then makes room for the next panel's.
    __device__ void update(int half, const double2 *next_panel, int next_slots) {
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
            __syncwarp();
            if (s < next_slots) {
                fetch(next_panel, half, s);
            }
        }
    }

    // Applies a panel whose V is on its way, and sends for the next of `panels`.
    __device__ void apply(int panel, int panels) {
        begin_phase();
#pragma unroll 1
        for (int half = 0; half < 2; half++) {
            half == 0 ? gn_wait_copies<1>() : gn_wait_copies<0>();
            __syncwarp();
            project(half);
        }
        begin_phase();
        combine(panel);
#pragma unroll 1
        for (int half = 0; half < 2; half++) {
            update(half, saved_v(panel + 1), panel + 1 < panels ? live - panel % 2 : 0);
            gn_commit_copies();
        }
    }

    // The slot holds zeros while its entries are away.
    __device__ void exchange_head(bool take) {
#pragma unroll
        for (int index = 0; index < 4 * slots; index++) {
            const int j = index % 4;
            double2 &entry = c[index / 4][j];
            const bool chosen = index / 4 == live - 1;
            if (take) {
                head[j] = chosen || index < 4 ? entry : head[j];
            }
            entry = !chosen ? entry : take ? double2{0, 0} : head[j];
        }
    }

    // Calls visit(s) for the slots below the head, and perhaps for its zeros, to save tests.
    template <typename Visit> __device__ void for_lower_slots(Visit visit) const {
#pragma unroll
        for (int s = 0; s < slots - 1; s++) {
            if (s % 2 == 0 && s >= live - 1) {
                break;
            }
            visit(s);
        }
    }

    // This lane's rows of the column that is being eliminated, with zeros down to the pivot. The
    // head's come last.
    __device__ double2 &x(int s = slots) const { return shared.panel.x[warp][s][t]; }

    __device__ void share_column(int j, int owner, int pivot) {
        if (g == owner) {
            x() = {row_in_slot() > pivot ? head[j].x : 0,
                   row_in_slot() + 4 > pivot ? head[j].y : 0};
#pragma unroll
            for (int s = 0; s < slots - 1; s++) {
                x(s) = c[s][j];
            }
        }
        __syncwarp();
    }

    // Leaves this warp's share of every x'a, and the pivot's row if it has that.
    __device__ void post_dots(int pivot, double (*post)[strip_width]) const {
        double dots[4] = {};
        const auto add_slot = [&](double2 own, const double2(&slot)[4]) {
#pragma unroll
            for (int j = 0; j < 4; j++) {
                dots[j] = fma(own.y, slot[j].y, fma(own.x, slot[j].x, dots[j]));
            }
        };
        add_slot(x(), head);
        for_lower_slots([&](int s) { add_slot(x(s), c[s]); });
        // Each exchange halves what a lane holds, until lane t has column 8 t + g.
        const auto exchange = [this](double low, double high, int distance) {
            const bool upper = (t & distance) != 0;
            return (upper ? high : low) +
                   __shfl_xor_sync(gn_full_warp, upper ? low : high, distance);
        };
        post[warp][8 * t + g] =
            exchange(exchange(dots[0], dots[1], 1), exchange(dots[2], dots[3], 1), 2);
        if (row_in_slot() == (pivot & ~4)) {
#pragma unroll
            for (int j = 0; j < 4; j++) {
                post[warps][8 * j + g] = (pivot & 4) == 0 ? head[j].x : head[j].y;
            }
        }
    }

    __device__ void grow_column(int j, int owner, int pivot) {
        const double factor = g == owner ? Scale::grow : 1;
        head[j].x *= row_in_slot() >= pivot ? factor : 1;
        head[j].y *= row_in_slot() + 4 >= pivot ? factor : 1;
        for_lower_slots([&](int s) { c[s][j] = {c[s][j].x * factor, c[s][j].y * factor}; });
        __syncthreads();
    }

    // Eliminates column 8 j + owner, or grows it and returns false. In the middle part, each lane
    // stands for a column. Those before the pivot's give V'V.
    __device__ bool step(int j, int owner, bool grown) {
        const int col = 8 * j + owner;
        const int pivot = first % slot_rows + col;
        share_column(j, owner, pivot);
        auto *post = shared.panel.dots[owner % 2];
        post_dots(pivot, post);
        __syncthreads();

        const double dot = ((post[0][lane] + post[1][lane]) + (post[2][lane] + post[3][lane])) +
                           ((post[4][lane] + post[5][lane]) + (post[6][lane] + post[7][lane]));
        const double alpha = post[warps][col];
        const double below = __shfl_sync(gn_full_warp, dot, col);
        const Householder<double> scalars = Scale::reflector(alpha, below);
        if (__any_sync(gn_full_warp, !grown && Scale::is_tiny(alpha, below))) {
            grow_column(j, owner, pivot);
            return false;
        }
        const double beta = scalars.beta * (grown ? 1 / Scale::grow : 1);
        const double with_v = post[warps][lane] + scalars.inverse * dot;
        const double multiple = lane > col ? scalars.tau * with_v : 0;
        if (warp == owner) {
            shared.panel.gram[lane][col] = lane < col ? with_v : 0;
            if (lane == 0) {
                shared.tau[col] = scalars.tau;
                shared.inverse[col] = scalars.inverse;
            }
        }

        const bool in_x = row_in_slot() == pivot;
        const bool in_y = row_in_slot() + 4 == pivot;
        const double2 v = {in_x ? 1 : x().x * scalars.inverse, in_y ? 1 : x().y * scalars.inverse};
        double along_x[4];
#pragma unroll
        for (int later = j; later < 4; later++) {
            const double along_v = __shfl_sync(gn_full_warp, multiple, 8 * later + g);
            along_x[later] = along_v * scalars.inverse;
            head[later] = {head[later].x - along_v * v.x, head[later].y - along_v * v.y};
        }
        head[j] = {in_x && g == owner ? beta : head[j].x, in_y && g == owner ? beta : head[j].y};
        for_lower_slots([&](int s) {
            const double2 own = x(s);
#pragma unroll
            for (int later = j; later < 4; later++) {
                c[s][later].x -= along_x[later] * own.x;
                c[s][later].y -= along_x[later] * own.y;
            }
        });
        __syncwarp();
        return true;
    }

    // V with its ones and zeros written out.
    __device__ void save_v() const {
        double2 *to = saved_v(first / strip_width);
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
            const double inverse[2] = {shared.inverse[8 * j + g], shared.inverse[8 * j + 8 + g]};
            const auto entry = [&](double x, int s, int row, int second) {
                const int gap = first + 8 * (j + second) + g - row_of(s) - row;
                return gap < 0 ? x * inverse[second] : gap == 0;
            };
#pragma unroll
            for (int s = 0; s < slots; s++) {
                if (s < live) {
                    to[s * slot_pairs + 32 * j + place_in_tile(g, 2 * t)] = {
                        entry(c[s][j].x, s, 0, 0), entry(c[s][j + 1].x, s, 0, 1)};
                    to[s * slot_pairs + 32 * j + place_in_tile(g, 2 * t + 1)] = {
                        entry(c[s][j].y, s, 4, 0), entry(c[s][j + 1].y, s, 4, 1)};
                }
            }
        }
    }

    // Saves -T, from T(i, k) = tau(k) ([i = k] - sum over j < k of T(i, j) v(j)'v(k)) as in
    // LAPACK's larft. Eight lanes share a row.
    __device__ void save_t() const {
        const int row = (thread >> 3);
        const int part = (thread & 7);
        double *to = reinterpret_cast<double *>(saved_t(first / strip_width));
        double sums[4];
#pragma unroll
        for (int j = 0; j < 4; j++) {
            sums[j] = 8 * j + part == row ? -1 : 0;
        }
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const double factor = shared.tau[8 * j + part] * shared.inverse[8 * j + part];
#pragma unroll
            for (int owner = 0; owner < 8; owner++) {
                const double entry = __shfl_sync(gn_full_warp, sums[j] * factor, owner, 8);
#pragma unroll
                for (int later = j; later < 4; later++) {
                    sums[later] -= entry * shared.panel.gram[8 * j + owner][8 * later + part];
                }
            }
            to[(j * 4 + row / 8) * 64 + part * 8 + row % 4 * 2 + row / 4 % 2] =
                sums[j] * shared.tau[8 * j + part];
        }
    }

    __device__ void factor_strip() {
        begin_phase();
        const int reflectors = min(rows, cols);
        const int panels = (min(first, reflectors) + strip_width - 1) / strip_width;
#pragma unroll 1
        for (int half = 0; half < 2 && panels > 0; half++) {
#pragma unroll 1
            for (int s = 0; s < all_slots; s++) {
                fetch(saved_v(0), half, s);
            }
            gn_commit_copies();
        }
        load();
        live = all_slots;
        scale_columns();
#pragma unroll 1
        for (int panel = 0; panel < panels; panel++) {
            apply(panel, panels);
            live -= panel % 2;
        }
        prefetch_next();
        const int steps = min(reflectors - first, strip_width);
#pragma unroll 1
        for (int col = max(steps, 0) + warp; col < strip_width; col += warps) {
            shared.panel.gram[lane][col] = 0;
        }
        exchange_head(true);
#pragma unroll
        for (int j = 0; j < 4; j++) {
            begin_phase();
            bool grown = false;
#pragma unroll 1
            for (int owner = 0; owner < min(8, steps - 8 * j); owner += !grown) {
                grown = !step(j, owner, grown);
            }
        }
        exchange_head(false);
        __syncthreads();
        begin_phase();
        const bool needed = steps > 0 && first + strip_width < cols;
        if (needed) {
            save_v();
        }
        store();
        if (needed) {
            save_t();
        }
        if (args.whole.tau.data != nullptr && thread < steps) {
            gn_element<T>(args.whole.tau, first + thread, 0, item) = T(shared.tau[thread]);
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
    for (int item = blockIdx.x; item < args.whole.a.count; item += gridDim.x) {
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
