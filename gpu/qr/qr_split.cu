// Float products on the tensor cores, to about float accuracy (Ootomo and Yokota 2022). Each
// factor is split into a high and a low part of 11 bits, and
//
//     A B ~ A_low B_high + A_high B_low + A_high B_high
#include "gpu/qr/qr_arguments.h"
#include "gpu/runtime/kernel.cuh"

constexpr int row_tiles = 2, col_tiles = 4; // of 16 x 8, for each warp
constexpr int stage_depth = GN_QR_SPLIT_DEPTH;

// Rounds to 11 bits.
__device__ inline float high_part(float value) {
    return __uint_as_float((__float_as_uint(value) + 0x1000U) & 0xffffe000U);
}

// A format's `split` makes a lane's two words from the pairs of neighbours that `pair` returns.
// That permutes the inner dimension, but alike in both factors.
struct Tf32 {
    static constexpr int depth = 8;
    static constexpr float scale = 1;

    template <typename Pair>
    __device__ static void split(Pair pair, int word, unsigned &high, unsigned &low) {
        const float value = word == 0 ? pair(0).x : pair(0).y;
        high = __float_as_uint(high_part(value));
        low = __float_as_uint(value - high_part(value));
    }

    __device__ static void add(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
        gn_mma_tf32(c, a, b);
    }
};

struct Fp16 {
    static constexpr int depth = 16;
    static constexpr float scale = 0x1p13F; // keeps the low parts clear of FP16's underflow

    template <typename Pair>
    __device__ static void split(Pair pair, int word, unsigned &high, unsigned &low) {
        const float2 values = pair(8 * word);
        const float x = high_part(values.x * scale);
        const float y = high_part(values.y * scale);
        high = gn_half_pair(x, y);
        low = gn_half_pair(values.x * scale - x, values.y * scale - y);
    }

    __device__ static void add(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
        gn_mma_fp16(c, a, b);
    }
};

// One factor's part in a block's product: `lines` rows of a, or columns of b. It keeps its
// orientation in shared memory, where its columns are padded against bank conflicts.
template <int lines, bool depth_is_down> struct Strip {
    static constexpr int rows = depth_is_down ? stage_depth : lines;
    static constexpr int cols = depth_is_down ? lines : stage_depth;
    static constexpr int pitch = depth_is_down ? GN_QR_SPLIT_PITCH : lines + 4;

    const float *corner;
    int64_t stride, lines_left, depth_left;

    template <int width, bool whole> __device__ void copy(float *stage) const {
        constexpr int span = rows / width;
        const int row = static_cast<int>(threadIdx.x) % span * width;
        const int first_col = static_cast<int>(threadIdx.x) / span;
        const int valid_rows =
            static_cast<int>(min(depth_is_down ? depth_left : lines_left, int64_t{rows}));
        const int valid_cols =
            static_cast<int>(min(depth_is_down ? lines_left : depth_left, int64_t{cols}));

        const float *from = corner + row + first_col * stride;
#pragma unroll 4
        for (int col = 0; col < cols; col += GN_QR_SPLIT_THREADS / span) {
            const bool valid = whole || (row < valid_rows && first_col + col < valid_cols);
            gn_copy_async<4 * width>(stage + (first_col + col) * pitch + row,
                                     valid ? from + col * stride : corner, valid ? 4 * width : 0);
        }
    }

    __device__ void fetch_next(float *stage) {
        if (depth_left <= 0) {
            return;
        }
        if (depth_left < stage_depth || lines_left < lines) {
            copy<1, false>(stage);
        } else if (stride % 4 == 0 && reinterpret_cast<uintptr_t>(corner) % 16 == 0) {
            copy<4, true>(stage);
        } else {
            copy<1, true>(stage);
        }
        corner += depth_is_down ? stage_depth : stage_depth * stride;
        depth_left -= stage_depth;
    }

    template <typename Format>
    __device__ static void split(const float *stage, int line, int step, int word, unsigned &high,
                                 unsigned &low) {
        const auto pair = [=](int further) {
            const int at = step + further;
            return depth_is_down ? *reinterpret_cast<const float2 *>(stage + line * pitch + at)
                                 : float2{stage[at * pitch + line], stage[(at + 1) * pitch + line]};
        };
        Format::split(pair, word, high, low);
    }
};

// Tensor cores truncate their sums, so each short one is added to the total outside them.
template <typename Format, typename A, typename B>
__device__ void add_step(float (&total)[row_tiles][col_tiles][4], const float *stage, int row,
                         int col, int step) {
    const float *b = stage + GN_QR_SPLIT_ROWS * GN_QR_SPLIT_PITCH;
    unsigned b_high[col_tiles][2];
    unsigned b_low[col_tiles][2];
#pragma unroll
    for (int index = 0; index < 2 * col_tiles; index++) {
        const int j = index / 2;
        const int word = index % 2;
        B::template split<Format>(b, col + 8 * j, step, word, b_high[j][word], b_low[j][word]);
    }
#pragma unroll
    for (int i = 0; i < row_tiles; i++) {
        unsigned a_high[4];
        unsigned a_low[4];
#pragma unroll
        for (int word = 0; word < 4; word++) {
            A::template split<Format>(stage, row + 16 * i + word % 2 * 8, step, word / 2,
                                      a_high[word], a_low[word]);
        }
#pragma unroll
        for (int j = 0; j < col_tiles; j++) {
            float sum[4] = {};
            Format::add(sum, a_low, b_high[j]);
            Format::add(sum, a_high, b_low[j]);
            Format::add(sum, a_high, b_high[j]);
#pragma unroll
            for (int entry = 0; entry < 4; entry++) {
                total[i][j][entry] += sum[entry];
            }
        }
    }
}

// Calls visit(element of c, its total) for the lane's elements, from (row, col) on.
template <typename Visit>
__device__ void for_elements(const gamnum_view &c, int64_t row, int64_t col,
                             float (&total)[row_tiles][col_tiles][4], Visit visit) {
    float *corner = &gn_element<float>(c, row, col, blockIdx.y);
    const int rows = static_cast<int>(min(c.rows - row, int64_t{GN_QR_SPLIT_ROWS}));
    const int cols = static_cast<int>(min(c.cols - col, int64_t{GN_QR_SPLIT_COLS}));
#pragma unroll
    for (int j = 0; j < 2 * col_tiles; j++) {
        const int across = j / 2 * 8 + j % 2;
#pragma unroll
        for (int i = 0; i < 2 * row_tiles; i++) {
            if (8 * i < rows && across < cols) {
                visit(corner[across * c.col_stride + 8 * i],
                      total[i / 2][j / 2][i % 2 * 2 + j % 2]);
            }
        }
    }
}

// c -= a b, or c = a'b. Blocks go down c in x, then across it; items are in y.
template <typename Format, bool subtract>
__device__ void split_product(const gn_qr_split_arguments &args) {
    using A = Strip<GN_QR_SPLIT_ROWS, !subtract>;
    using B = Strip<GN_QR_SPLIT_COLS, true>;
    constexpr float scale = (subtract ? -1 : 1) * Format::scale * Format::scale;
    const auto blocks_down = static_cast<unsigned>((args.c.rows - 1) / GN_QR_SPLIT_ROWS + 1);
    const int64_t top = int64_t{blockIdx.x % blocks_down} * GN_QR_SPLIT_ROWS;
    const int64_t left = int64_t{blockIdx.x / blocks_down} * GN_QR_SPLIT_COLS;
    A a{&gn_element<float>(args.a, subtract ? top : 0, subtract ? 0 : top, blockIdx.y),
        args.a.col_stride, args.c.rows - top, args.b.rows};
    B b{&gn_element<float>(args.b, 0, left, blockIdx.y), args.b.col_stride, args.c.cols - left,
        args.b.rows};
    const auto stage = [](int turn) {
        return gn_shared<float>() + turn % GN_QR_SPLIT_STAGES * GN_QR_SPLIT_STAGE;
    };
    const auto fetch = [&](int turn) {
        a.fetch_next(stage(turn));
        b.fetch_next(stage(turn) + GN_QR_SPLIT_ROWS * GN_QR_SPLIT_PITCH);
        gn_commit_copies();
    };
    const int thread = static_cast<int>(threadIdx.x);
    const int row = thread / 32 % 4 * 16 * row_tiles + thread % 32 / 4;
    const int warp_col = thread / 128 * 8 * col_tiles;
    const int pair = thread % 4 * 2;

    for (int turn = 0; turn < GN_QR_SPLIT_STAGES - 1; turn++) {
        fetch(turn);
    }
    float total[row_tiles][col_tiles][4] = {};
    if (subtract) {
        for_elements(args.c, top + row, left + warp_col + pair, total,
                     [](const float &element, float &sum) { sum = element; });
        for (auto &tiles : total) {
            for (auto &tile : tiles) {
                for (float &sum : tile) {
                    sum *= scale;
                }
            }
        }
    }
    const int turns = static_cast<int>((args.b.rows - 1) / stage_depth + 1);
    for (int turn = 0; turn < turns; turn++) {
        gn_wait_copies<GN_QR_SPLIT_STAGES - 2>();
        __syncthreads();
        fetch(turn + GN_QR_SPLIT_STAGES - 1);
#pragma unroll
        for (int step = 0; step < stage_depth; step += Format::depth) {
            add_step<Format, A, B>(total, stage(turn), row, warp_col + thread % 32 / 4,
                                   step + pair);
        }
    }
    for_elements(args.c, top + row, left + warp_col + pair, total,
                 [](float &element, const float &sum) { element = sum * (1 / scale); });
}

#define INSTANCES(suffix, Format)                                                                  \
    GN_KERNEL(split_subtract_##suffix, gn_qr_split_arguments, GN_QR_SPLIT_THREADS, 2) {            \
        split_product<Format, true>(args);                                                         \
    }                                                                                              \
    GN_KERNEL(split_project_##suffix, gn_qr_split_arguments, GN_QR_SPLIT_THREADS, 2) {             \
        split_product<Format, false>(args);                                                        \
    }
INSTANCES(tf32, Tf32)
INSTANCES(fp16, Fp16)
