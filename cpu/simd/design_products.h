/* X b, X'v and X'WX for one block of a design's rows, in double. Vectors run down the columns.
 * X'WX is summed in register tiles, from a weighted copy of a few columns at a time. */
#ifndef GN_CPU_SIMD_DESIGN_PRODUCTS_H
#define GN_CPU_SIMD_DESIGN_PRODUCTS_H

/* A tile of X'WX: its weighted columns stay in the L1 cache while the unweighted ones pass by. */
#define GRAM_UNWEIGHTED (REGISTERS == 32 ? 4 : 3)
#define GRAM_WEIGHTED (REGISTERS == 32 ? 6 : 4)
#define GRAM_TILE (GRAM_UNWEIGHTED * GRAM_WEIGHTED)

/* Columns that one sweep down the rows reads together. */
enum { SWEEP = 4 };

enum { NARROW_BLOCK = 48 };

/* Past the last column, the last stands in. */
INLINE const real *column_or_last(gamnum_view x, int64_t j) {
    return (const real *)x.data + gn_min(j, x.cols - 1) * x.col_stride;
}

/* Lane k of the result is the sum of v[k]. */
INLINE vec lane_sums(const vec *v, int count) {
    vec square[LANES];
    UNROLLED for (int k = 0; k < LANES; k++) { square[k] = k < count ? v[k] : splat(0); }
    transpose(square);
    UNROLLED for (int half = LANES / 2; half > 0; half /= 2) {
        UNROLLED for (int k = 0; k < half; k++) { square[k] += square[k + half]; }
    }
    return square[0];
}

static void block_product(gamnum_view x, const real *b, real *xb) {
    for (int64_t j = 0; j < x.cols; j += SWEEP) {
        const real *column[SWEEP];
        vec factor[SWEEP];
        UNROLLED for (int c = 0; c < SWEEP; c++) {
            column[c] = column_or_last(x, j + c);
            factor[c] = splat(j + c < x.cols ? b[j + c] : 0);
        }
        for (int64_t i = 0; i < x.rows; i += LANES) {
            vec sum = load_some(xb + i, 1, x.rows - i);
            UNROLLED for (int c = 0; c < SWEEP; c++) {
                sum = add_product(sum, load_some(column[c] + i, 1, x.rows - i), factor[c]);
            }
            store_some(xb + i, 1, x.rows - i, sum);
        }
    }
}

static void block_transposed_product(gamnum_view x, const real *v, real *xtv) {
    for (int64_t j = 0; j < x.cols; j += LANES) {
        const real *column[LANES];
        vec sum[LANES];
        UNROLLED for (int c = 0; c < LANES; c++) {
            column[c] = column_or_last(x, j + c);
            sum[c] = splat(0);
        }
        for (int64_t i = 0; i < x.rows; i += LANES) {
            vec factor = load_some(v + i, 1, x.rows - i);
            UNROLLED for (int c = 0; c < LANES; c++) {
                sum[c] = add_product(sum[c], load_some(column[c] + i, 1, x.rows - i), factor);
            }
        }
        store_some(xtv + j, 1, x.cols - j,
                   load_some(xtv + j, 1, x.cols - j) + lane_sums(sum, LANES));
    }
}

/* Adds the tile whose corner is (row, col), as far as it lies inside the matrix. */
INLINE void gram_tile(gamnum_view x, const vec *weighted, int64_t row, int64_t col, real *gram) {
    const real *unweighted[GRAM_UNWEIGHTED];
    vec sum[GRAM_TILE];
    UNROLLED for (int r = 0; r < GRAM_UNWEIGHTED; r++) {
        unweighted[r] = column_or_last(x, row + r);
        UNROLLED for (int c = 0; c < GRAM_WEIGHTED; c++) {
            sum[r + c * GRAM_UNWEIGHTED] = splat(0);
        }
    }
    ROLLED for (int64_t i = 0; i < x.rows; i += LANES, weighted += GRAM_WEIGHTED) {
        vec left[GRAM_UNWEIGHTED];
        UNROLLED for (int r = 0; r < GRAM_UNWEIGHTED; r++) { left[r] = load(unweighted[r] + i); }
        UNROLLED for (int c = 0; c < GRAM_WEIGHTED; c++) {
            UNROLLED for (int r = 0; r < GRAM_UNWEIGHTED; r++) {
                sum[r + c * GRAM_UNWEIGHTED] =
                    add_product(sum[r + c * GRAM_UNWEIGHTED], left[r], weighted[c]);
            }
        }
    }
    real totals[GRAM_TILE];
    UNROLLED for (int k = 0; k < GRAM_TILE; k += LANES) {
        store(totals + k, lane_sums(sum + k, LANES));
    }
    UNROLLED for (int c = 0; c < GRAM_WEIGHTED; c++) {
        UNROLLED for (int r = 0; r < GRAM_UNWEIGHTED; r++) {
            if (row + r < x.cols && col + c < x.cols) {
                gram[row + r + (col + c) * x.cols] += totals[r + c * GRAM_UNWEIGHTED];
            }
        }
    }
}

/* A copy in whole, aligned vectors. Its odd stride keeps the columns off each other's cache sets,
 * whatever the design's height. */
static gamnum_view aligned_block(gamnum_view x, real *memory) {
    gamnum_view copy = gamnum_matrix(memory, gn_round_up(x.rows, LANES), x.cols);
    copy.col_stride = gn_round_up(x.rows, 8) | 8;
    for (int64_t j = 0; j < x.cols; j++) {
        for (int64_t i = 0; i < x.rows; i += LANES) {
            store(memory + i + j * copy.col_stride,
                  load_some(column_or_last(x, j) + i, 1, x.rows - i));
        }
    }
    return copy;
}

/* `copy` holds x in whole vectors, and may be x. */
static void gram_of(gamnum_view x, gamnum_view copy, const real *w, vec *weighted, real *gram) {
    for (int64_t col = 0; col < x.cols; col += GRAM_WEIGHTED) {
        for (int64_t i = 0; i < x.rows; i += LANES) {
            vec weight = load_some(w + i, 1, x.rows - i);
            UNROLLED for (int c = 0; c < GRAM_WEIGHTED; c++) {
                weighted[i / LANES * GRAM_WEIGHTED + c] =
                    weight * load(column_or_last(copy, col + c) + i);
                /* The next block arrives while this one is multiplied. */
                __builtin_prefetch(column_or_last(x, col + c) + x.rows + i, 0, 2);
            }
        }
        for (int64_t row = col; row < x.cols; row += GRAM_UNWEIGHTED) {
            gram_tile(copy, weighted, row, col, gram);
        }
    }
}

/* A narrow block is read too few times to repay a copy, unless its columns share cache sets. */
static void block_gram(gamnum_view x, const real *w, real *scratch, real *gram) {
    vec *weighted = (vec *)(scratch + (gn_round_up(x.rows, 8) | 8) * x.cols);
    bool in_place = x.cols <= NARROW_BLOCK && x.col_stride % 256 != 0;
    gamnum_view whole = gn_block(x, 0, 0, in_place ? x.rows / LANES * LANES : 0, x.cols);
    gamnum_view rest = gn_block(x, whole.rows, 0, x.rows - whole.rows, x.cols);
    if (whole.rows > 0) {
        gram_of(whole, whole, w, weighted, gram);
    }
    if (rest.rows > 0) {
        gram_of(rest, aligned_block(rest, scratch), w + whole.rows, weighted, gram);
    }
}

#endif
