// A strip C of 32 columns in a block's registers, and the products C -= V T' V'C that apply the
// reflectors I - V T V' of an earlier strip (Schreiber and Van Loan 1989). With g = lane / 4 and
// t = lane % 4, the layouts are those of gn_mma_16x8x4.
//
// The registers hold C' in the tensor cores' layout for a result, which with the rows reordered is
// their layout for C as a right factor. Each warp has its own rows of C and needs only
// those rows of V, so warps meet only to add up V'C. V and T wait in scratch memory, in the order
// in which they are read.
#pragma once

#include "gpu/qr/qr_reflector.cuh"
#include "gpu/whole_qr/whole_arguments.h"

constexpr int strip_width = GN_QR_STRIP_WIDTH, threads = GN_QR_STRIP_THREADS;
constexpr int warps = threads / 32, slots = GN_QR_STRIP_SLOTS, slot_rows = GN_QR_SLOT_ROWS;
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

struct Strip {
    // c[s][j] is rows row_of(s) and 4 below, of column first + 8 j + g. Slots count from the
    // bottom, so a reflector changes the first few: those that are `live`.
    double2 c[slots][4];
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
    template <typename T, typename Visit>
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

    template <typename T> __device__ void write(const gamnum_view &view, int64_t index) {
        for_elements<T>(view, index, [this](int s, int j, bool second, T &element) {
            element = T(second ? c[s][j].y : c[s][j].x);
        });
    }

    template <typename T> __device__ void load() {
        T given[slots][4][2] = {};
        for_elements<T>(args.whole.a, item, [&](int s, int j, bool second, const T &element) {
            given[s][j][second] = element;
        });
#pragma unroll
        for (int index = 0; index < 4 * slots; index++) {
            c[index / 4][index % 4] = {given[index / 4][index % 4][0],
                                       given[index / 4][index % 4][1]};
        }
        if (args.whole.in_place) {
            write<T>(args.backup, blockIdx.x);
        }
    }

    // The next strip comes to the L2 cache while this one is factored.
    template <typename T> __device__ void prefetch_next() const {
        const bool last = first + strip_width >= cols;
        const int64_t next_item = last ? int64_t{item} + gridDim.x : item;
        const int col = (last ? 0 : first + strip_width) + thread >> 3;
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
    template <typename T> __device__ void store() {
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
        write<T>(args.whole.result, item);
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
};
