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

/* Up to LANES x LANES elements of a view, padded with zeros. */
INLINE void load_block(const real *from, int64_t row_stride, int64_t col_stride, int64_t rows,
                       int64_t cols, vec *block) {
    if (row_stride == 1 && cols >= LANES && rows >= LANES) {
        UNROLLED for (int c = 0; c < LANES; c++) { block[c] = load(from + c * col_stride); }
    } else if (row_stride == 1 && cols >= LANES) {
        UNROLLED for (int c = 0; c < LANES; c++) {
            block[c] = load_some(from + c * col_stride, 1, rows);
        }
    } else if (col_stride == 1) {
        vec turned[LANES];
        UNROLLED for (int r = 0; r < LANES; r++) {
            turned[r] = r < rows ? load_some(from + r * row_stride, 1, cols) : splat(0);
        }
        transpose(turned);
        memcpy(block, turned, sizeof turned);
    } else {
        ROLLED for (int c = 0; c < LANES; c++) {
            block[c] = c < cols ? load_some(from + c * col_stride, row_stride, rows) : splat(0);
        }
    }
}

INLINE void store_block(const vec *block, real *to, int64_t row_stride, int64_t col_stride,
                        int64_t rows, int64_t cols) {
    if (row_stride == 1 && cols >= LANES && rows >= LANES) {
        UNROLLED for (int c = 0; c < LANES; c++) { store(to + c * col_stride, block[c]); }
    } else if (row_stride == 1 && cols >= LANES) {
        UNROLLED for (int c = 0; c < LANES; c++) {
            store_some(to + c * col_stride, 1, rows, block[c]);
        }
    } else if (col_stride == 1) {
        vec turned[LANES];
        UNROLLED for (int c = 0; c < LANES; c++) { turned[c] = block[c]; }
        transpose(turned);
        ROLLED for (int r = 0; r < gn_min(rows, LANES); r++) {
            store_some(to + r * row_stride, 1, cols, turned[r]);
        }
    } else {
        ROLLED for (int c = 0; c < gn_min(cols, LANES); c++) {
            store_some(to + c * col_stride, row_stride, rows, block[c]);
        }
    }
}

INLINE void clear_above_diagonal(vec *block) {
    UNROLLED for (int c = 1; c < LANES; c++) { block[c] = zero_before(block[c], c); }
}

/* Loads a strip of LANES columns from `col`. With GN_LOWER, the top of the diagonal block is zero,
 * and the blocks above it are not touched. */
static void load_strip(const gamnum_view *source, gn_part part, int64_t col, panels to) {
    const gamnum_view view = *source;
    const real *from = (const real *)view.data + col * view.col_stride;
    for (int64_t row = part == GN_LOWER ? col : 0; row < view.rows; row += LANES) {
        load_block(from + row * view.row_stride, view.row_stride, view.col_stride, view.rows - row,
                   view.cols - col, (vec *)entry(to, row, col));
    }
    if (part == GN_LOWER) {
        clear_above_diagonal((vec *)entry(to, col, col));
    }
}

/* With GN_LOWER it writes zeros above the diagonal, also in the diagonal block of `from`. */
static void store_strip(panels from, gn_part part, int64_t col, const gamnum_view *target) {
    static const vec zeros[LANES];
    const gamnum_view view = *target;
    real *to = (real *)view.data + col * view.col_stride;
    if (part == GN_LOWER) {
        clear_above_diagonal((vec *)entry(from, col, col));
    }
    for (int64_t row = 0; row < view.rows; row += LANES) {
        const vec *block = part == GN_LOWER && row < col ? zeros : (vec *)entry(from, row, col);
        store_block(block, to + row * view.row_stride, view.row_stride, view.col_stride,
                    view.rows - row, view.cols - col);
    }
}

static void load_panels(gamnum_view view, gn_part part, panels to, lookahead *ahead) {
    for (int64_t col = 0; col < view.cols; col += LANES) {
        look_ahead(ahead);
        load_strip(&view, part, col, to);
    }
}

static void store_panels(panels from, gn_part part, gamnum_view view, lookahead *ahead) {
    for (int64_t col = 0; col < view.cols; col += LANES) {
        look_ahead(ahead);
        store_strip(from, part, col, &view);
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

/* After its update, a tile may be divided on the right by the transpose of a triangle: the lower
 * one going forward, or the upper going backward. */
typedef enum division { UNDIVIDED, FORWARD, BACKWARD } division;

/* target(r, c) -= the sum over k < depth of left(r, k) right(c, k). The first two point into panels
 * `stride` apart; `right` and the triangle are entries. The depth is a multiple of TILE_COLUMNS. */
typedef struct tile_update {
    vec *target;
    const vec *left;
    const real *right;
    int64_t stride, depth;
    division division;
    const real *triangle, *reciprocal;
} tile_update;

typedef vec tile[TILE_PANELS][TILE_COLUMNS];

INLINE void accumulate_tile(tile sums, const tile_update *update, int64_t first, int height,
                            lookahead *ahead) {
    int64_t stride = update->stride;
    const vec *left = update->left + first * stride;
    const real *right = update->right;
    UNROLLED for (int r = 0; r < height; r++) {
        UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
            sums[r][c] = update->target[(first + r) * stride + c];
        }
    }
    for (const vec *end = left + update->depth; left < end;) {
        look_ahead(ahead);
        ROLLED for (int k = 0; k < TILE_COLUMNS; k++, left++, right += LANES) {
            UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
                UNROLLED for (int r = 0; r < height; r++) {
                    sums[r][c] = subtract_product(sums[r][c], left[r * stride], splat(right[c]));
                }
            }
        }
    }
}

INLINE void divide_tile(tile sums, const tile_update *update, int height, bool forward) {
    UNROLLED for (int step = 0; step < TILE_COLUMNS; step++) {
        int c = forward ? step : TILE_COLUMNS - 1 - step;
        UNROLLED for (int r = 0; r < height; r++) { sums[r][c] *= update->reciprocal[c]; }
        UNROLLED for (int next = step + 1; next < TILE_COLUMNS; next++) {
            int later = forward ? next : TILE_COLUMNS - 1 - next;
            vec factor = splat(update->triangle[c * LANES + later]);
            UNROLLED for (int r = 0; r < height; r++) {
                sums[r][later] = subtract_product(sums[r][later], sums[r][c], factor);
            }
        }
    }
}

INLINE void update_tile(const tile_update *update, int64_t first, int height, lookahead *ahead) {
    tile sums;
    accumulate_tile(sums, update, first, height, ahead);
    look_ahead(ahead);
    if (update->division == FORWARD) {
        divide_tile(sums, update, height, true);
    } else if (update->division == BACKWARD) {
        divide_tile(sums, update, height, false);
    }
    vec *target = update->target + first * update->stride;
    int64_t stride = update->stride;
    UNROLLED for (int r = 0; r < height; r++) {
        UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) { target[r * stride + c] = sums[r][c]; }
    }
}

/* Out of line, since GCC would otherwise hoist the address of every element of the triangle. */
__attribute__((noinline)) static void update_one_tile(const tile_update *update, int64_t first,
                                                      int64_t height, lookahead *ahead) {
    switch (height) {
    case 1: update_tile(update, first, 1, ahead); break;
    case 2: update_tile(update, first, 2, ahead); break;
    default: update_tile(update, first, TILE_PANELS, ahead); break;
    }
}

/* Updates the panels from `first` up to `end`. */
INLINE void update_tiles(const tile_update *update, int64_t first, int64_t end, lookahead *ahead) {
    for (; first < end; first += TILE_PANELS) {
        update_one_tile(update, first, end - first, ahead);
    }
}

#endif
