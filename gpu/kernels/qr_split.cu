// Float products on tensor cores. Each factor is split into a high and a low part of 11 bits, and
// only the product of the two low parts is dropped.
#include "gpu/kernels/device.cuh"
#include "gpu/kernels/qr.h"

constexpr int pitch = GN_QR_SPLIT_PITCH;
constexpr int row_tiles = 4, col_tiles = 4; // of 16 x 8, for each warp

// Rounds to 11 bits.
__device__ inline float high_part(float value) {
    return __uint_as_float((__float_as_uint(value) + 0x1000U) & 0xffffe000U);
}

// A format's `split` makes a lane's two words of one line. The order of the terms of a sum is free,
// so the lane takes neighbours.
struct Tf32 {
    static constexpr int depth = 8;
    static constexpr float scale = 1;

    __device__ static void split(const float *line, int word, unsigned &high, unsigned &low) {
        const float2 pair = *reinterpret_cast<const float2 *>(line);
        const float value = word == 0 ? pair.x : pair.y;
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

    __device__ static void split(const float *line, int word, unsigned &high, unsigned &low) {
        const float2 pair = *reinterpret_cast<const float2 *>(line + 8 * word);
        const float x = high_part(pair.x * scale);
        const float y = high_part(pair.y * scale);
        high = gn_half_pair(x, y);
        low = gn_half_pair(pair.x * scale - x, pair.y * scale - y);
    }

    __device__ static void add(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
        gn_mma_fp16(c, a, b);
    }
};

// One factor's part in a block's product: `lines` rows of a, or columns of b.
template <int lines> struct Strip {
    const float *corner;
    int64_t line_stride, depth_stride;
    int64_t lines_left;

    // A warp copies `span` pieces of `width` floats along the depth, from each of 32 / span lines.
    template <int width, int span>
    __device__ void copy(float *stage, int64_t start, int left) const {
        const int first_line = static_cast<int>(threadIdx.x) / span;
        const int first_step = static_cast<int>(threadIdx.x) % span * width;
#pragma unroll 4
        for (int line = first_line; line < lines; line += GN_QR_SPLIT_THREADS / span) {
            const float *from = corner + line * line_stride + (start + first_step) * depth_stride;
#pragma unroll
            for (int step = 0; step < GN_QR_SPLIT_DEPTH; step += span * width) {
                const int valid = line < lines_left ? min(left - first_step - step, width) : 0;
                gn_copy_async<4 * width>(stage + line * pitch + first_step + step,
                                         valid > 0 ? from + step * depth_stride : corner,
                                         4 * max(valid, 0));
            }
        }
    }

    __device__ void fetch(float *stage, int64_t start, int64_t depth) const {
        const int left = static_cast<int>(min(depth - start, int64_t{GN_QR_SPLIT_DEPTH}));
        if (depth_stride != 1) {
            copy<1, 4>(stage, start, left);
        } else if (line_stride % 4 == 0 && reinterpret_cast<uintptr_t>(corner) % 16 == 0) {
            copy<4, 8>(stage, start, left);
        } else {
            copy<1, 32>(stage, start, left);
        }
    }
};

// Tensor cores truncate their sums, so each short one is added to the total outside them.
template <typename Format>
__device__ void add_step(float (&total)[row_tiles][col_tiles][4], const float *a, const float *b) {
    unsigned b_high[col_tiles][2];
    unsigned b_low[col_tiles][2];
#pragma unroll
    for (int index = 0; index < 2 * col_tiles; index++) {
        const int j = index / 2;
        const int word = index % 2;
        Format::split(b + 8 * j * pitch, word, b_high[j][word], b_low[j][word]);
    }
#pragma unroll
    for (int i = 0; i < row_tiles; i++) {
        unsigned a_high[4];
        unsigned a_low[4];
#pragma unroll
        for (int word = 0; word < 4; word++) {
            Format::split(a + (16 * i + word % 2 * 8) * pitch, word / 2, a_high[word], a_low[word]);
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

// All of a tile's old values are fetched before the first is overwritten.
__device__ inline void write_tiles(const gn_qr_split_arguments &args,
                                   const float (&total)[col_tiles][4], float scale, int64_t row,
                                   int64_t col, int64_t item) {
    float *corner = &gn_element<float>(args.c, row, col, item);
    float old[col_tiles * 4];
#pragma unroll
    for (int pass = 0; pass < 2; pass++) {
#pragma unroll
        for (int index = 0; index < col_tiles * 4; index++) {
            const int down = index % 4 / 2 * 8;
            const int across = index / 4 * 8 + index % 2;
            const bool inside = row + down < args.c.rows && col + across < args.c.cols;
            float *element = corner + down + across * args.c.col_stride;
            if (pass == 0) {
                old[index] = inside && args.subtract ? *element : 0;
            } else if (inside) {
                *element = old[index] + scale * total[index / 4][index % 4];
            }
        }
    }
}

// Blocks go down c in x, then across it; items are in y.
template <typename Format> __device__ void split_product(const gn_qr_split_arguments &args) {
    const int64_t blocks_down = (args.c.rows + GN_QR_SPLIT_ROWS - 1) / GN_QR_SPLIT_ROWS;
    const int64_t top = blockIdx.x % blocks_down * GN_QR_SPLIT_ROWS;
    const int64_t left = blockIdx.x / blocks_down * GN_QR_SPLIT_COLS;
    const int64_t item = blockIdx.y;
    const int64_t depth = args.a.cols;
    const Strip<GN_QR_SPLIT_ROWS> a{&gn_element<float>(args.a, top, 0, item), args.a.row_stride,
                                    args.a.col_stride, args.c.rows - top};
    const Strip<GN_QR_SPLIT_COLS> b{&gn_element<float>(args.b, 0, left, item), args.b.col_stride,
                                    args.b.row_stride, args.c.cols - left};
    const int thread = static_cast<int>(threadIdx.x);
    const int warp_row = thread / 32 % 2 * 16 * row_tiles;
    const int warp_col = thread / 64 * 8 * col_tiles;
    const int g = thread % 32 / 4;
    const int t = thread % 4;

    float total[row_tiles][col_tiles][4] = {};
    int stage = 0;
    for (int64_t start = -GN_QR_SPLIT_DEPTH; start < depth; start += GN_QR_SPLIT_DEPTH) {
        const float *ready = gn_shared<float>() + stage * GN_QR_SPLIT_STAGE + g * pitch + 2 * t;
        stage ^= 1;
        gn_wait_copies<0>();
        __syncthreads();
        if (start + GN_QR_SPLIT_DEPTH < depth) {
            float *next = gn_shared<float>() + stage * GN_QR_SPLIT_STAGE;
            a.fetch(next, start + GN_QR_SPLIT_DEPTH, depth);
            b.fetch(next + GN_QR_SPLIT_ROWS * pitch, start + GN_QR_SPLIT_DEPTH, depth);
            gn_commit_copies();
        }
        if (start < 0) {
            continue;
        }
#pragma unroll 2
        for (int step = 0; step < GN_QR_SPLIT_DEPTH; step += Format::depth) {
            add_step<Format>(total, ready + warp_row * pitch + step,
                             ready + (GN_QR_SPLIT_ROWS + warp_col) * pitch + step);
        }
    }
    const float scale = (args.subtract ? -1.0F : 1.0F) / (Format::scale * Format::scale);
#pragma unroll
    for (int i = 0; i < row_tiles; i++) {
        write_tiles(args, total[i], scale, top + warp_row + 16 * i + g, left + warp_col + 2 * t,
                    item);
    }
}

GN_KERNEL(split_product_tf32, gn_qr_split_arguments, GN_QR_SPLIT_THREADS, 2) {
    split_product<Tf32>(args);
}

GN_KERNEL(split_product_fp16, gn_qr_split_arguments, GN_QR_SPLIT_THREADS, 2) {
    split_product<Fp16>(args);
}
