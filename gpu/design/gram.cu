// The lower triangle of X'WX, and X'v, on the FP64 tensor cores. X is cut into panels of columns
// and slices of rows. A block sums tile (i, j) = Xi' (W Xj) over one slice, and add_totals then
// adds the slices in a fixed order, so results repeat exactly.
//
// Weights are applied in registers, so no weighted copy of X exists, and they may be negative. A
// block has two threads for each column of a panel.
#include "gpu/design/gram_arguments.h"
#include "gpu/runtime/kernel.cuh"

// Streams the block's panels of X, with w and v, through stages of `depth` rows.
template <int panel_columns, int panels, int stage_rows, int stages> struct row_pipeline {
    static constexpr int panel = panel_columns;
    static constexpr int depth = stage_rows;
    static constexpr int parts = depth / 4;
    static constexpr int pitch = depth + GN_GRAM_PADDING;
    static constexpr int vectors = panels * panel * pitch; // where w and v sit in a stage
    static constexpr int stage_size = vectors + 2 * depth;
    static constexpr int columns_at_once = panel / parts;

    const gn_gram_arguments &args;
    int64_t first_column[2]; // of the rows and of the columns of the tile

    __device__ int sides() const {
        return panels == 1 || first_column[0] == first_column[1] ? 1 : 2;
    }

    // Each of the first threads loads one element of w or v.
    __device__ const gamnum_view &own_vector() const {
        return threadIdx.x < depth ? args.w : args.v;
    }
    __device__ bool loads_vector() const { return threadIdx.x < 2 * depth && own_vector().data; }

    // For any layout, and for the first and last rows.
    __device__ void load_singly(double *stage, int64_t first_row) const {
        const int row = threadIdx.x % depth;
        const bool valid = first_row + row < args.x.rows;
        const auto load = [&](int offset, const gamnum_view &view, int64_t col) {
            gn_copy_async<8>(stage + offset,
                             &gn_element<double>(view, valid ? first_row + row : 0, col, 0),
                             valid ? 8 : 0);
        };
        if (loads_vector()) {
            load(vectors + threadIdx.x, own_vector(), 0);
        }
#pragma unroll 1
        for (int column = threadIdx.x / depth; column < sides() * panel;
             column += 2 * panel / depth) {
            const int64_t col =
                (column < panel ? first_column[0] : first_column[1] - panel) + column;
            if (col < args.x.cols) {
                load(column * pitch + row, args.x, col);
            }
        }
    }

    // Each stage has parts of four rows. Its work is apply_weights(w), then multiply(part, x, w)
    // for each part; fetch(part, x) sees it one stage early. The pointers are at the lane's row,
    // x in the lane's column of the first eight, and v comes `depth` after w.
    template <typename Work> __device__ void feed(Work &work) const {
        const gamnum_view &x = args.x;
        const int64_t first_row = blockIdx.y * args.slice_rows;
        const int rows = int(min(args.slice_rows, x.rows - first_row));
        double *const shared = gn_shared<double>();
#pragma unroll 1
        for (int stage = 0; stage < stages; stage++) {
            if (threadIdx.x < 2 * depth && !loads_vector()) {
                shared[stage * stage_size + vectors + threadIdx.x] = 1;
            }
            if (stage < stages - 1) {
                if (stage * depth < rows) {
                    load_singly(shared + stage * stage_size, first_row + stage * depth);
                }
                gn_commit_copies();
            }
        }
        const int lane_offset = threadIdx.x % 32 / 4 * pitch + threadIdx.x % 4;
        gn_wait_copies<stages - 2>();
        gn_sync_block_from_any_branch();
#pragma unroll
        for (int part = 0; part < parts; part++) {
            work.fetch(part, shared + lane_offset + 4 * part);
        }

        constexpr int lead = (stages - 1) * depth;
        const int row = threadIdx.x % (depth / 2) * 2;
        const int column = threadIdx.x / (depth / 2);
        const bool has_vector = loads_vector();
        const int64_t vector_stride = own_vector().row_stride;
        const double *vector =
            &gn_element<double>(own_vector(), first_row + lead + threadIdx.x % depth, 0, 0);
        const double *from[panels];
        int columns_left[panels];
#pragma unroll
        for (int side = 0; side < panels; side++) {
            const int64_t first = first_column[side] + column;
            from[side] = &gn_element<double>(x, first_row + lead + row, first, 0);
            columns_left[side] = side < sides() ? int(x.cols - first) : 0;
        }
        int spent = (stages - 1) * stage_size;
        int now = 0;
        for (int done = 0; done < rows; done += depth) {
            const int next = now == (stages - 1) * stage_size ? 0 : now + stage_size;
            const double *w = shared + now + vectors + threadIdx.x % 4;
            gn_wait_copies<stages - 3>();
            gn_sync_block_from_any_branch();
            work.apply_weights(w);
            const bool in_pairs = args.paired && done + lead + depth <= rows;
            if (!in_pairs && done + lead < rows) {
                load_singly(shared + spent, first_row + done + lead);
            }
            gn_copy_async_if<8>(in_pairs & has_vector, shared + spent + vectors + threadIdx.x,
                                vector + done * vector_stride);
#pragma unroll
            for (int part = 0; part < parts; part++) {
                work.multiply(part, shared + now + lane_offset + 4 * part, w + 4 * part);
                work.fetch(part, shared + next + lane_offset + 4 * part);
                // Loads go between the products, where issue slots are free, and early enough to
                // land before the next barrier.
#pragma unroll
                for (int load = 4 * part; load < min(4 * part + 4, panels * parts); load++) {
                    const int side = load % panels;
                    const int skip = load / panels * columns_at_once;
                    gn_copy_async_if<16>(in_pairs & (skip < columns_left[side]),
                                         shared + spent + (side * panel + column + skip) * pitch +
                                             row,
                                         from[side] + skip * x.col_stride + done);
                }
            }
            gn_commit_copies();
            spent = now;
            now = next;
        }
    }
};

// A warp's part of the block's tile: `strips` of 16 rows from `top`, by 32 columns from `left`.
struct warp_tile {
    int top, left, strips;
};

// An ordinary FP64 instruction among tensor-core ones drains their shared pipeline. So the columns
// of a whole stage are fetched ahead and weighted at once, while no product is running.
template <typename Pipeline, int strips, bool diagonal> struct gram_work {
    static constexpr int parts = Pipeline::parts;
    static constexpr int width = diagonal && strips == 1 ? 2 : 4;
    static constexpr int eight_columns = 8 * Pipeline::pitch;

    int a_offset, b_offset;
    double b[parts][width];
    double sum[strips][width][4];

    __device__ void fetch(int part, const double *x) {
#pragma unroll
        for (int j = 0; j < width; j++) {
            b[part][j] = x[b_offset + j * eight_columns];
        }
    }

    __device__ void apply_weights(const double *w) {
#pragma unroll
        for (int index = 0; index < parts * width; index++) {
            b[index / width][index % width] *= w[index / width * 4];
        }
    }

    __device__ void multiply(int part, const double *x, const double *) {
#pragma unroll
        for (int i = 0; i < strips; i++) {
            const double *a = x + a_offset + 2 * i * eight_columns;
#pragma unroll
            for (int j = 0; j < (diagonal && i == 0 ? 2 : width); j++) {
                gn_mma_16x8x4(sum[i][j], a[0], a[eight_columns], b[part][j]);
            }
        }
    }
};

// X'v for `strips` of 16 columns. All eight columns of each product are the same.
template <typename Pipeline, int strips> struct vector_work {
    int a_offset;
    double sum[strips ? strips : 1][4];

    __device__ void fetch(int, const double *) {}
    __device__ void apply_weights(const double *) {}
    __device__ void multiply(int, const double *x, const double *w) {
#pragma unroll
        for (int i = 0; i < strips; i++) {
            const double *a = x + a_offset + 16 * i * Pipeline::pitch;
            gn_mma_16x8x4(sum[i], a[0], a[8 * Pipeline::pitch], w[Pipeline::depth]);
        }
    }
};

template <int strips, bool diagonal, typename Pipeline>
__device__ void multiply_warp_tile(const Pipeline &pipeline, warp_tile tile) {
    gram_work<Pipeline, strips, diagonal> work = {
        tile.top * Pipeline::pitch,
        (tile.left + (pipeline.sides() - 1) * Pipeline::panel) * Pipeline::pitch};
    pipeline.feed(work);
    const gamnum_view &gram = pipeline.args.gram;
    const int64_t top = pipeline.first_column[0] + tile.top + threadIdx.x % 32 / 4;
    const int64_t left = pipeline.first_column[1] + tile.left + threadIdx.x % 4 * 2;
#pragma unroll
    for (int j = 0; j < 2 * work.width; j++) {
        const int64_t col = left + j / 2 * 8 + j % 2;
        double *column = &gn_element<double>(gram, top, col, blockIdx.y);
#pragma unroll
        for (int i = 0; i < 2 * strips; i++) {
            if (top + 8 * i < gram.rows && col <= top + 8 * i) {
                column[8 * i] = work.sum[i / 2][j / 2][i % 2 * 2 + j % 2];
            }
        }
    }
}

template <int strips, typename Pipeline>
__device__ void multiply_vector(const Pipeline &pipeline, int left) {
    vector_work<Pipeline, strips> work = {left * Pipeline::pitch};
    pipeline.feed(work);
#pragma unroll
    for (int i = 0; i < 2 * strips; i++) {
        const int64_t col = pipeline.first_column[0] + left + 8 * i + threadIdx.x % 32 / 4;
        if (threadIdx.x % 4 == 0 && col < pipeline.args.x.cols) {
            gn_element<double>(pipeline.args.xtv, col, 0, blockIdx.y) = work.sum[i / 2][i % 2 * 2];
        }
    }
}

// Warps w and w + 4 use the same tensor core, so their parts of a diagonal tile are paired to be
// nearly equal. Hex digit w of each constant is warp w's. The warps with no strips take X'v.
template <int panel> __device__ warp_tile diagonal_warp_tile(int warp) {
    if (panel == 128) {
        return {(0x13002022 >> 4 * warp & 15) * 32, (0x13202010 >> 4 * warp & 15) * 32,
                0x22004444 >> 4 * warp & 15};
    }
    return {warp == 1 || warp == 2 ? 32 : 0, warp == 2 ? 32 : 0, warp == panel / 16 - 1 ? 0 : 2};
}

template <int most, typename Pipeline>
__device__ void multiply_strips(const Pipeline &pipeline, warp_tile tile) {
    if constexpr (most == 0) {
        multiply_vector<0>(pipeline, 0); // only helps to load
    } else if (tile.strips < most) {
        multiply_strips<most - 1>(pipeline, tile);
    } else if (pipeline.first_column[0] + tile.top == pipeline.first_column[1] + tile.left) {
        multiply_warp_tile<most, true>(pipeline, tile);
    } else {
        multiply_warp_tile<most, false>(pipeline, tile);
    }
}

template <int panel, int panels, int depth, int stages>
__device__ void gram(const gn_gram_arguments &args) {
    int tile_row = args.gram.data ? 0 : blockIdx.x;
    int tile_col = blockIdx.x;
    while (tile_col > tile_row) {
        tile_col -= ++tile_row;
    }
    const row_pipeline<panel, panels, depth, stages> pipeline{
        args, {int64_t{tile_row} * panel, int64_t{tile_col} * panel}};
    const int warp = threadIdx.x / 32;
    warp_tile tile = tile_row == tile_col ? diagonal_warp_tile<panel>(warp)
                                          : warp_tile{warp / 4 * 64, warp % 4 * 32, 4};
    if (tile.strips == 0 && args.xtv.data) {
        multiply_vector<panel == 32 ? 2 : 4>(pipeline, tile.left);
        return;
    }
    const int64_t rows = args.gram.data ? args.x.cols - pipeline.first_column[0] - tile.top : 0;
    tile.strips = int(min(int64_t{tile.strips}, (rows + 15) / 16));
    multiply_strips<panel == 128 ? 4 : 2>(pipeline, tile);
}

// Deep stages amortize the barrier. With one panel, the warps run many different shapes, and
// shallow stages keep their code within the instruction cache.
GN_KERNEL(gram_32, gn_gram_arguments, 64, 6) { gram<32, 1, 16, 5>(args); }
GN_KERNEL(gram_64, gn_gram_arguments, 128, 3) { gram<64, 1, 16, 5>(args); }
#if __CUDA_ARCH__ >= 800 // older code gets 64 KB of shared memory
GN_KERNEL(gram_128, gn_gram_arguments, 256, 1) { gram<128, 1, 16, 5>(args); }
GN_KERNEL(gram_wide, gn_gram_arguments, 256, 1) { gram<128, 2, 32, 3>(args); }
GN_KERNEL(gram_wide_shallow, gn_gram_arguments, 256, 1) { gram<128, 2, 8, 4>(args); }
#endif
GN_KERNEL(gram_wide_thin, gn_gram_arguments, 256, 1) { gram<128, 2, 4, 3>(args); }
