/* One matrix cut into panels of LANES rows, in which each column is a vector, and the register
 * tiles that work on it. A tile is up to TILE_PANELS panels tall and TILE_COLUMNS wide. */
#ifndef GN_CPU_SIMD_TILES_H
#define GN_CPU_SIMD_TILES_H

enum { TILE_PANELS = 3, TILE_COLUMNS = LANES < REGISTERS / 4 ? LANES : REGISTERS / 4 };

typedef struct panels {
    vec *data;
    int64_t stride; /* vectors from one panel to the next; odd, to spread them over the cache */
} panels;

INLINE int64_t panel_count(int64_t rows) { return (rows + LANES - 1) / LANES; }
INLINE int64_t panel_stride(int64_t cols) { return panel_count(cols) * LANES + 1; }
INLINE vec *panel(panels matrix, int64_t index) { return matrix.data + index * matrix.stride; }

/* Element (row, col). The next column's is LANES further on. */
INLINE real *entry(panels matrix, int64_t row, int64_t col) {
    return (real *)(panel(matrix, (int64_t)((uint64_t)row / LANES)) + col) + (uint64_t)row % LANES;
}

/* Rows and columns past the view's, to whole vectors, are zero; and so with GN_LOWER is the rest
 * of each vector that holds some of the diagonal. */
INLINE void load_panels(gamnum_view view, gn_part part, panels to, lookahead *ahead) {
    for (int64_t j = 0; j < view.cols; j++) {
        const real *column = (const real *)view.data + j * view.col_stride;
        int64_t row = part == GN_LOWER ? j & -LANES : 0;
        vec *top = panel(to, row / LANES) + j;
        vec *target = top;
        for (; view.row_stride == 1 && row + LANES <= view.rows; row += LANES) {
            *target = load(column + row);
            target += to.stride;
        }
        for (; row < view.rows; row += LANES, target += to.stride) {
            *target = load_some(column + row * view.row_stride, view.row_stride, view.rows - row);
        }
        if (part == GN_LOWER) {
            *top = zero_before(*top, j & (LANES - 1));
        }
        look_ahead(ahead);
    }
    for (int64_t index = 0; index < panel_count(view.rows); index++) {
        for (int64_t j = view.cols; j < to.stride - 1; j++) {
            panel(to, index)[j] = splat(0);
        }
    }
}

INLINE void store_panels(panels from, gn_part part, gamnum_view view, lookahead *ahead) {
    for (int64_t j = 0; j < view.cols; j++) {
        real *column = (real *)view.data + j * view.col_stride;
        int64_t row = 0;
        for (; part == GN_LOWER && row + LANES <= j; row += LANES) {
            store_some(column + row * view.row_stride, view.row_stride, LANES, splat(0));
        }
        const vec *source = panel(from, row / LANES) + j;
        if (part == GN_LOWER) {
            store_some(column + row * view.row_stride, view.row_stride, view.rows - row,
                       zero_before(*source, j - row));
            row += LANES;
            source += from.stride;
        }
        for (; view.row_stride == 1 && row + LANES <= view.rows; row += LANES) {
            store(column + row, *source);
            source += from.stride;
        }
        for (; row < view.rows; row += LANES, source += from.stride) {
            store_some(column + row * view.row_stride, view.row_stride, view.rows - row, *source);
        }
        look_ahead(ahead);
    }
}

/* Copies the lower triangle of a square of `count` panels onto the upper. */
static void mirror_panels(panels square, int64_t count) {
    for (int64_t lower = 0; lower < count; lower++) {
        for (int64_t upper = 0; upper <= lower; upper++) {
            const vec *from = panel(square, lower) + upper * LANES;
            vec *to = panel(square, upper) + lower * LANES;
            vec block[LANES];
            UNROLLED for (int c = 0; c < LANES; c++) { block[c] = from[c]; }
            transpose(block);
            UNROLLED for (int c = 0; c < LANES; c++) {
                to[c] = upper < lower ? block[c] : choose(lanes_from(c), from[c], block[c]);
            }
        }
    }
}

/* target(r, c) -= the sum over k < depth of left(r, k) right(c, k). The first two point into
 * panels `stride` apart, and `right` is an entry. */
typedef struct tile_update {
    vec *target;
    const vec *left;
    const real *right;
    int64_t stride, depth;
} tile_update;

INLINE void update_tile(tile_update update, int height, lookahead *ahead) {
    vec tile[TILE_PANELS][TILE_COLUMNS];
    UNROLLED for (int r = 0; r < height; r++) {
        UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
            tile[r][c] = update.target[r * update.stride + c];
        }
    }
    for (int64_t block = 0; block < update.depth; block += TILE_COLUMNS) {
        look_ahead(ahead);
        ROLLED for (int64_t k = block; k < block + TILE_COLUMNS; k++) {
            UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
                vec right = splat(update.right[k * LANES + c]);
                UNROLLED for (int r = 0; r < height; r++) {
                    tile[r][c] =
                        less_product(tile[r][c], update.left[r * update.stride + k], right);
                }
            }
        }
    }
    UNROLLED for (int r = 0; r < height; r++) {
        UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
            update.target[r * update.stride + c] = tile[r][c];
        }
    }
}

/* The same for any number of panels. The depth is a multiple of TILE_COLUMNS. */
static void update_tiles(tile_update update, int64_t height, lookahead *ahead) {
    while (height > 0 && update.depth > 0) {
        int64_t taken = height == 4 ? 2 : gn_min(height, TILE_PANELS);
        if (taken == 3) {
            update_tile(update, 3, ahead);
        } else if (taken == 2) {
            update_tile(update, 2, ahead);
        } else {
            update_tile(update, 1, ahead);
        }
        update.target += taken * update.stride;
        update.left += taken * update.stride;
        height -= taken;
    }
}

/* Divides a block of columns on the right by the transpose of the triangle at the entry `corner`:
 * the lower one going forward, or else the upper. */
INLINE void divide_columns(vec *columns, const real *corner, const real *reciprocal, bool forward) {
    vec tile[TILE_COLUMNS];
    UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) { tile[c] = columns[c]; }
    UNROLLED for (int step = 0; step < TILE_COLUMNS; step++) {
        int c = forward ? step : TILE_COLUMNS - 1 - step;
        columns[c] = tile[c] *= reciprocal[c];
        UNROLLED for (int next = step + 1; next < TILE_COLUMNS; next++) {
            int later = forward ? next : TILE_COLUMNS - 1 - next;
            tile[later] = less_product(tile[later], tile[c], splat(corner[c * LANES + later]));
        }
    }
}

#endif
