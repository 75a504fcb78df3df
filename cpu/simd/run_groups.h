/* Products of runs with a table, for groups of rows that reach the same cells. A tile of the cells
 * stays in registers while a group's rows go by, as in a matrix product. A tile may read past the
 * end of a run, and what it makes of that is neither stored nor counted. */
#ifndef GN_CPU_SIMD_RUN_GROUPS_H
#define GN_CPU_SIMD_RUN_GROUPS_H

/* Each of a group's tiles reads so many rows again, from the first cache. */
enum { GROUP_VECTORS = 3, GROUP_COLS = REGISTERS == 32 ? 9 : 4, GROUP_ROWS = 96 };

/* Part of the runs of the rows order[0] to order[count - 1], and their cells. */
typedef struct group_tile {
    const double *inner, *outer;
    int64_t inner_stride, outer_stride;
    double *rows;
    const int32_t *order;
    int64_t count;
    double *cells;
    int64_t height, col_stride;
    double factor;
    bool on_diagonal; /* of a lower triangle that stands for a symmetric table */
} group_tile;

INLINE int64_t lanes_in(const group_tile *tile, int64_t k, int vectors) {
    return k + 1 < vectors ? LANES : tile->height - k * LANES;
}

SPECIALIZED void add_tile(int vectors, int cols, group_tile tile) {
    vec sums[GROUP_COLS][GROUP_VECTORS];
    UNROLLED for (int j = 0; j < cols; j++) {
        UNROLLED for (int k = 0; k < vectors; k++) { sums[j][k] = splat(0); }
    }
    for (int64_t place = 0; place < tile.count; place++) {
        int64_t i = tile.order[place];
        vec weighted[GROUP_VECTORS];
        UNROLLED for (int64_t k = 0; k < vectors; k++) {
            weighted[k] = tile.rows[i] * load(tile.inner + i * tile.inner_stride + k * LANES);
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
            int64_t count = lanes_in(&tile, k, vectors);
            store_some(cells, 1, count, load_some(cells, 1, count) + sums[j][k]);
        }
    }
}

INLINE double sum_of_lanes(vec v) {
#if LANES == 8
    return _mm512_reduce_add_pd(v);
#elif LANES == 4
    return (v[0] + v[2]) + (v[1] + v[3]);
#else
    return v[0] + v[1];
#endif
}

SPECIALIZED void read_tile(int vectors, int cols, group_tile tile) {
    vec cells[GROUP_COLS][GROUP_VECTORS];
    UNROLLED for (int j = 0; j < cols; j++) {
        UNROLLED for (int64_t k = 0; k < vectors; k++) {
            vec some = load_some(tile.cells + j * tile.col_stride + k * LANES, 1,
                                 lanes_in(&tile, k, vectors));
            cells[j][k] = tile.on_diagonal ? zero_before(some, j - k * LANES) +
                                                 zero_before(some, j + 1 - k * LANES)
                                           : tile.factor * some;
        }
    }
    for (int64_t place = 0; place < tile.count; place++) {
        int64_t i = tile.order[place];
        vec across[GROUP_VECTORS];
        UNROLLED for (int j = 0; j < cols; j++) {
            vec factor = splat(tile.outer[i * tile.outer_stride + j]);
            UNROLLED for (int k = 0; k < vectors; k++) {
                across[k] =
                    j > 0 ? add_product(across[k], factor, cells[j][k]) : factor * cells[j][k];
            }
        }
        const double *inner = tile.inner + i * tile.inner_stride;
        vec sum = across[0] * load(inner);
        UNROLLED for (int64_t k = 1; k < vectors; k++) {
            sum = add_product(sum, across[k], load(inner + k * LANES));
        }
        tile.rows[i] += sum_of_lanes(sum);
    }
}

INLINE void meet_tile(bool reads, int cols, const group_tile *tile) {
    int64_t vectors = gn_ceil_div(tile->height, LANES);
    if (vectors == 1) {
        reads ? read_tile(1, cols, *tile) : add_tile(1, cols, *tile);
    } else if (vectors == 2) {
        reads ? read_tile(2, cols, *tile) : add_tile(2, cols, *tile);
    } else {
        reads ? read_tile(GROUP_VECTORS, cols, *tile) : add_tile(GROUP_VECTORS, cols, *tile);
    }
}

INLINE void meet_tile_of(bool reads, int64_t cols, const group_tile *tile) {
    switch (cols) {
    case 1: meet_tile(reads, 1, tile); break;
    case 2: meet_tile(reads, 2, tile); break;
    case 3: meet_tile(reads, 3, tile); break;
#if REGISTERS == 32
    case 4: meet_tile(reads, 4, tile); break;
    case 5: meet_tile(reads, 5, tile); break;
    case 6: meet_tile(reads, 6, tile); break;
    case 7: meet_tile(reads, 7, tile); break;
    case 8: meet_tile(reads, 8, tile); break;
#endif
    default: meet_tile(reads, GROUP_COLS, tile);
    }
}

/* `whole` has all of the runs. */
static void meet_group(bool reads, bool triangle, int64_t cols, const group_tile *whole) {
    for (int64_t col = 0; col < cols; col += GROUP_COLS) {
        group_tile tile = *whole;
        tile.outer += col;
        for (int64_t top = triangle ? col : 0; top < whole->height; top += tile.height) {
            int64_t left = whole->height - top;
            bool four_left = gn_ceil_div(left, LANES) == 4;
            tile.height = gn_min(left, (int64_t)(four_left ? 2 : GROUP_VECTORS) * LANES);
            tile.inner = whole->inner + top;
            tile.cells = whole->cells + top + col * whole->col_stride;
            tile.on_diagonal = triangle && top == col;
            if (reads) {
                meet_tile_of(true, cols - col, &tile);
            } else {
                meet_tile_of(false, cols - col, &tile);
            }
        }
    }
}

static void meet_groups(bool reads, const gn_runs *inner, const gn_runs *outer,
                        gn_row_groups groups, gn_cell_table table, double *rows) {
    group_tile whole = {.inner = inner->values,
                        .outer = outer->values,
                        .inner_stride = inner->stride,
                        .outer_stride = outer->stride,
                        .height = inner->length,
                        .col_stride = table.col_stride,
                        .factor = table.is_triangle ? 2 : table.factor};
    whole.rows = rows;
    for (int64_t g = 0; g < groups.count; g++) {
        for (int64_t first = groups.starts[g]; first < groups.starts[g + 1]; first += whole.count) {
            int64_t left = groups.starts[g + 1] - first;
            whole.order = groups.order + first;
            whole.count = left < GROUP_ROWS * 3 / 2 ? left : GROUP_ROWS;
            whole.cells = table.cells + inner->index[*whole.order] * table.inner_step +
                          outer->index[*whole.order] * table.outer_step;
            meet_group(reads, table.is_triangle, outer->length, &whole);
        }
    }
}

#endif
