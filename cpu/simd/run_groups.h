/* Adds the outer products of neighbouring rows that reach the same cells. They are summed in
 * registers, a tile at a time, as in a matrix product. A tile may read past the end of a run, and
 * what it makes of that is not stored. */
#ifndef GN_CPU_SIMD_RUN_GROUPS_H
#define GN_CPU_SIMD_RUN_GROUPS_H

enum { GROUP_VECTORS = 3, GROUP_COLS = 4 };

/* Some of the elements of a group's runs. The rows are order[first] and on. */
typedef struct group_tile {
    const double *inner, *outer, *weights;
    int64_t inner_stride, outer_stride;
    const int32_t *order;
    int64_t first, end;
    double *cells;
    int64_t height, col_stride;
} group_tile;

INLINE void add_tile(int vectors, int cols, group_tile tile) {
    vec sums[GROUP_COLS][GROUP_VECTORS];
    UNROLLED for (int j = 0; j < cols; j++) {
        UNROLLED for (int k = 0; k < vectors; k++) { sums[j][k] = splat(0); }
    }
    for (int64_t place = tile.first; place < tile.end; place++) {
        int64_t i = tile.order[place];
        vec weighted[GROUP_VECTORS];
        UNROLLED for (int64_t k = 0; k < vectors; k++) {
            weighted[k] = tile.weights[i] * load(tile.inner + i * tile.inner_stride + k * LANES);
        }
        UNROLLED for (int j = 0; j < cols; j++) {
            vec factor = splat(tile.outer[i * tile.outer_stride + j]);
            UNROLLED for (int k = 0; k < vectors; k++) {
                sums[j][k] = add_product(sums[j][k], factor, weighted[k]);
            }
        }
    }
    UNROLLED for (int j = 0; j < cols; j++) {
        UNROLLED for (int64_t k = 0; k < vectors; k++) {
            double *cells = tile.cells + j * tile.col_stride + k * LANES;
            int64_t count = k + 1 < vectors ? LANES : tile.height - k * LANES;
            store_some(cells, 1, count, load_some(cells, 1, count) + sums[j][k]);
        }
    }
}

INLINE void add_tiles_across(int vectors, int64_t cols, group_tile tile) {
    for (; cols >= GROUP_COLS; cols -= GROUP_COLS) {
        add_tile(vectors, GROUP_COLS, tile);
        tile.outer += GROUP_COLS;
        tile.cells += GROUP_COLS * tile.col_stride;
    }
    switch (cols) {
    case 1: add_tile(vectors, 1, tile); break;
    case 2: add_tile(vectors, 2, tile); break;
    case 3: add_tile(vectors, 3, tile); break;
    default: break;
    }
}

static void add_group_products(const gn_runs *inner, const gn_runs *outer, const double *w,
                               gn_row_groups groups, gn_cell_table table) {
    for (int64_t g = 0; g < groups.count; g++) {
        if (groups.starts[g] == groups.starts[g + 1]) {
            continue;
        }
        int64_t row = groups.order[groups.starts[g]];
        double *cells = table.cells + inner->index[row] * table.inner_step +
                        outer->index[row] * table.outer_step;
        for (int64_t top = 0; top < inner->length; top += (int64_t)GROUP_VECTORS * LANES) {
            group_tile tile = {inner->values + top, outer->values,        w,
                               inner->stride,       outer->stride,        groups.order,
                               groups.starts[g],    groups.starts[g + 1], cells + top,
                               inner->length - top, table.col_stride};
            switch (gn_ceil_div(tile.height, LANES)) {
            case 1: add_tiles_across(1, outer->length, tile); break;
            case 2: add_tiles_across(2, outer->length, tile); break;
            default: add_tiles_across(GROUP_VECTORS, outer->length, tile);
            }
        }
    }
}

#endif
