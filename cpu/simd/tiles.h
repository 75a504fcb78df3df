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

/* True where a square block of LANES lies inside the view, as whole vectors. */
INLINE bool is_whole_block(gamnum_view view, int64_t row, int64_t col) {
    return view.row_stride == 1 && row + LANES <= view.rows && col + LANES <= view.cols;
}

/* Rows and columns past the view's, to whole blocks, are zero. With GN_LOWER, so is the top of each
 * diagonal block, and the blocks above are not touched. */
static void load_panels(gamnum_view view, gn_part part, panels to, lookahead *ahead) {
    for (int64_t col = 0; col < view.cols; col += LANES) {
        for (int64_t row = part == GN_LOWER ? col : 0; row < view.rows; row += LANES) {
            const real *from =
                (const real *)view.data + row * view.row_stride + col * view.col_stride;
            vec *block = panel(to, row / LANES) + col;
            if (is_whole_block(view, row, col)) {
                UNROLLED for (int c = 0; c < LANES; c++) {
                    block[c] = load(from + c * view.col_stride);
                }
            } else {
                ROLLED for (int c = 0; c < LANES; c++) {
                    block[c] = col + c < view.cols ? load_some(from + c * view.col_stride,
                                                               view.row_stride, view.rows - row)
                                                   : splat(0);
                }
            }
            if (part == GN_LOWER && row == col) {
                UNROLLED for (int c = 1; c < LANES; c++) { block[c] = zero_before(block[c], c); }
            }
            look_ahead(ahead);
        }
    }
}

/* With GN_LOWER it writes zeros above the diagonal, also in the diagonal blocks of `from`. */
static void store_panels(panels from, gn_part part, gamnum_view view, lookahead *ahead) {
    static const vec zeros[LANES];
    for (int64_t col = 0; col < view.cols; col += LANES) {
        if (part == GN_LOWER) {
            vec *corner = panel(from, col / LANES) + col;
            UNROLLED for (int c = 1; c < LANES; c++) { corner[c] = zero_before(corner[c], c); }
        }
        for (int64_t row = 0; row < view.rows; row += LANES) {
            real *to = (real *)view.data + row * view.row_stride + col * view.col_stride;
            const vec *block =
                part == GN_LOWER && row < col ? zeros : panel(from, row / LANES) + col;
            if (is_whole_block(view, row, col)) {
                UNROLLED for (int c = 0; c < LANES; c++) {
                    store(to + c * view.col_stride, block[c]);
                }
            } else {
                ROLLED for (int c = 0; c < gn_min(LANES, view.cols - col); c++) {
                    store_some(to + c * view.col_stride, view.row_stride, view.rows - row,
                               block[c]);
                }
            }
            look_ahead(ahead);
        }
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
        int64_t taken = gn_min(height, TILE_PANELS);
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
