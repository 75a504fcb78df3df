/* Moves items between their views and matrices of vectors, one item to a lane. A group is LANES
 * items. Tiny items go several groups to a round, each step taken for all of them in turn, so that
 * their chains of square roots and divisions overlap. */
#ifndef GN_CPU_SIMD_LANES_H
#define GN_CPU_SIMD_LANES_H

/* Up to SHORT_COLUMN rows, a packed item is moved as one run. Longer columns are moved one by one,
 * which skips the upper triangle, and get an odd length, which spreads a row over the cache. */
enum { SHORT_COLUMN = LANES > 8 ? 12 : 8, MOST_GROUPS = 8, ROUND_VECTORS = 128 };

/* In an interleaved batch (item stride 1), longer rounds read several cache lines per element. */
enum { INTERLEAVED_ROUND_VECTORS = 8192 };

typedef struct lane_round {
    int64_t stride; /* vectors from one group's matrices to the next's */
    int64_t capacity, first, items, groups;
    bool whole;                         /* every lane has an item, and none has failed */
    unsigned good[MOST_GROUPS];         /* a bit for each lane with an item that has not failed */
    int32_t pivot[MOST_GROUPS * LANES]; /* of the lanes that failed: the bad one, or 0 */
    lookahead ahead;
} lane_round;

INLINE int64_t lane_column_length(int64_t rows) { return rows <= SHORT_COLUMN ? rows : rows | 1; }

/* Runs move whole blocks of LANES vectors, so a matrix has some to spare. */
INLINE int64_t lane_matrix_vectors(int64_t rows, int64_t cols) {
    return cols > 0 ? lane_column_length(rows) * cols + LANES - 1 : 0;
}

static int64_t groups_in_a_round(const gn_job *job, int64_t stride) {
    int64_t wanted = job->operand[0].item_stride == 1
                         ? gn_ceil_div(INTERLEAVED_ROUND_VECTORS, stride)
                         : gn_ceil_div(ROUND_VECTORS, job->m * gn_max(job->n, job->k));
    return gn_min(wanted, gn_min(gn_ceil_div(job->count, LANES), MOST_GROUPS));
}

static int64_t round_bytes(const gn_job *job, int64_t stride) {
    return groups_in_a_round(job, stride) * stride * VECTOR_BYTES;
}

static lane_round first_round(const gn_job *job, int64_t stride) {
    int64_t capacity = groups_in_a_round(job, stride) * LANES;
    return (lane_round){stride, capacity, .ahead = lookahead_for(job->operand[0], capacity)};
}

/* False when no items are left. `output` is the one shaped like the first operand. */
INLINE bool next_round(lane_round *round, const gn_job *job, const gamnum_view *output) {
    round->first += round->items;
    round->items = gn_min(round->capacity, job->count - round->first);
    round->groups = gn_ceil_div(round->items, LANES);
    round->whole = round->items % LANES == 0;
    for (int group = 0; group < MOST_GROUPS; group++) {
        round->good[group] = ALL_LANES;
    }
    if (!round->whole) {
        round->good[round->groups - 1] = (1U << round->items % LANES) - 1;
    }
    start_lookahead(&round->ahead, &job->operand[0], output, round->first + round->items);
    return round->items > 0;
}

static void fail_lanes(lane_round *round, int64_t group, unsigned lanes, int32_t pivot) {
    for (int lane = 0; lane < LANES; lane++) {
        if ((lanes & round->good[group]) >> lane & 1) {
            round->pivot[group * LANES + lane] = pivot;
            round->whole = false;
        }
    }
    round->good[group] &= ~lanes;
}

INLINE void fail_tainted(lane_round *round, int64_t group, vec taint) {
    if (clean_lanes(taint) != ALL_LANES) {
        fail_lanes(round, group, ~clean_lanes(taint), 0);
    }
}

INLINE void gather_block(const real *from, int64_t item_stride, int64_t length, vec *to) {
    vec block[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        block[lane] = load_some(from + lane * item_stride, 1, length);
    }
    transpose(block);
    UNROLLED for (int i = 0; i < LANES; i++) { to[i] = block[i]; }
}

INLINE void scatter_block(const vec *from, int64_t length, real *to, int64_t item_stride) {
    vec block[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) { block[i] = from[i]; }
    transpose(block);
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        store_some(to + lane * item_stride, 1, length, block[lane]);
    }
}

/* `length` elements that lie together in each item of a whole group. */
INLINE void gather_run(const real *from, int64_t item_stride, int64_t length, vec *to) {
    for (; length >= LANES; length -= LANES, from += LANES, to += LANES) {
        gather_block(from, item_stride, LANES, to);
    }
    if (length == 1) {
        *to = load_some(from, item_stride, LANES);
    } else if (length > 1) {
        gather_block(from, item_stride, length, to);
    }
}

INLINE void scatter_run(const vec *from, int64_t length, real *to, int64_t item_stride) {
    for (; length >= LANES; length -= LANES, from += LANES, to += LANES) {
        scatter_block(from, LANES, to, item_stride);
    }
    if (length == 1) {
        store_some(to, item_stride, LANES, *from);
    } else if (length > 1) {
        scatter_block(from, length, to, item_stride);
    }
}

INLINE bool has_runs(const gamnum_view *view) {
    return view->row_stride == 1 && view->item_stride > 1;
}

INLINE bool is_one_run(const gamnum_view *view) {
    return has_runs(view) && view->col_stride == view->rows && view->rows <= SHORT_COLUMN;
}

static void gather_group(gamnum_view view, gn_part part, vec *to, lookahead *ahead) {
    const real *from = view.data;
    for (int64_t j = 0; j < view.cols; j++) {
        int64_t top = part == GN_LOWER ? j : 0;
        look_ahead(ahead);
        if (has_runs(&view) && view.count == LANES) {
            /* Whole blocks that end with the column, if they fit. */
            top = gn_max(view.rows - ((view.rows - top + LANES - 1) & -LANES), 0);
            gather_run(from + top, view.item_stride, view.rows - top, to + top);
        } else {
            for (int64_t i = top; i < view.rows; i++) {
                to[i] = load_some(from + i * view.row_stride, view.item_stride, view.count);
            }
        }
        from += view.col_stride;
        to += lane_column_length(view.rows);
    }
}

INLINE gamnum_view group_of(const lane_round *round, const gamnum_view *view, int64_t group) {
    return gn_items(*view, round->first + group * LANES,
                    gn_min(round->items - group * LANES, LANES));
}

/* Moves a whole round to or from an interleaved view, and fetches the next one's elements. */
INLINE void copy_interleaved(const lane_round *round, gamnum_view view, gn_part part, vec *matrix,
                             bool outward) {
    int64_t items = round->items;
    int64_t stride = round->stride;
    for (int64_t j = 0; j < view.cols; j++) {
        int64_t top = part == GN_LOWER ? j : 0;
        for (int64_t i = outward ? 0 : top; i < view.rows; i++) {
            real *run =
                (real *)view.data + round->first + i * view.row_stride + j * view.col_stride;
            vec *element = matrix + i + j * lane_column_length(view.rows);
            for (int64_t item = 0; item < items; item += LANES, element += stride) {
                __builtin_prefetch(run + items + item, 0, 2);
                if (outward) {
                    store(run + item, i < top ? splat(0) : *element);
                } else {
                    *element = load(run + item);
                }
            }
        }
    }
}

/* A square row-major item is copied as its transpose, and then transposed in each group. */
INLINE bool is_square_row_major(const gamnum_view *view) {
    return view->col_stride == 1 && view->row_stride > 1 && view->rows == view->cols;
}

/* With GN_LOWER, zeros take the place of what was above the diagonal. */
static void transpose_groups(const lane_round *round, int64_t n, gn_part part, vec *matrix) {
    int64_t ld = lane_column_length(n);
    for (int64_t group = 0; group < round->groups; group++, matrix += round->stride) {
        for (int64_t j = 0; j < n; j++) {
            for (int64_t i = j + 1; i < n; i++) {
                vec upper = matrix[j + i * ld];
                matrix[j + i * ld] = matrix[i + j * ld];
                matrix[i + j * ld] = part == GN_LOWER ? splat(0) : upper;
            }
        }
    }
}

/* With GN_LOWER, what is left above the diagonal is unspecified. */
static void gather(lane_round *round, const gamnum_view *view, gn_part part, vec *to) {
    if (round->whole && view->item_stride == 1) {
        copy_interleaved(round, *view, part, to, false);
        return;
    }
    if (is_square_row_major(view)) {
        gamnum_view transposed = gamnum_transposed(*view);
        gather(round, &transposed, GN_ALL, to);
        transpose_groups(round, view->rows, GN_ALL, to);
        return;
    }
    if (!round->whole || !is_one_run(view)) {
        for (int64_t group = 0; group < round->groups; group++) {
            gather_group(group_of(round, view, group), part, to + group * round->stride,
                         &round->ahead);
        }
        return;
    }
    int64_t item_stride = view->item_stride;
    int64_t length = view->rows * view->cols;
    const real *from = (const real *)view->data + round->first * item_stride;
    for (int64_t left = round->groups; left > 0; left--) {
        look_ahead(&round->ahead);
        gather_run(from, item_stride, length, to);
        from += LANES * item_stride;
        to += round->stride;
    }
}

static void scatter_some_lanes(vec v, unsigned lanes, real *to, int64_t item_stride) {
    for (int lane = 0; lane < LANES; lane++) {
        if (lanes >> lane & 1) {
            to[lane * item_stride] = v[lane];
        }
    }
}

/* Writes whole blocks of zeros for the rows before `top`, and returns the row where they end. */
INLINE int64_t scatter_zeros(vec *from, int64_t top, real *to, int64_t item_stride) {
    int64_t row = 0;
    for (; row + LANES <= top; row += LANES) {
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            store(to + lane * item_stride + row, splat(0));
        }
        __asm__ volatile("" ::: "memory"); /* or GCC would call memset for each lane's few bytes */
    }
    UNROLLED for (int i = 0; i < LANES - 1; i++) {
        if (row + i < top) {
            from[row + i] = splat(0);
        }
    }
    return row;
}

/* A group with longer columns has left the L1 cache by the time it is written back. */
enum { NEAR_COLUMN = 16 };

INLINE void fetch_column(const real *column, int64_t rows, int64_t item_stride) {
    for (int64_t row = 0; row < rows; row += LANES) {
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            __builtin_prefetch(column + lane * item_stride + row, 0, 3);
        }
    }
}

static void scatter_group(vec *from, unsigned good, gn_part part, gamnum_view view,
                          lookahead *ahead) {
    real *to = view.data;
    for (int64_t j = 0; j < view.cols; j++) {
        int64_t top = part == GN_LOWER ? j : 0;
        look_ahead(ahead);
        if (has_runs(&view) && good == ALL_LANES) {
            if (view.rows > NEAR_COLUMN) {
                fetch_column(to + view.col_stride, view.rows, view.item_stride);
            }
            int64_t row = scatter_zeros(from, top, to, view.item_stride);
            scatter_run(from + row, view.rows - row, to + row, view.item_stride);
        } else {
            for (int64_t i = 0; i < view.rows; i++) {
                vec v = i < top ? splat(0) : from[i];
                if (good == ALL_LANES) {
                    store_some(to + i * view.row_stride, view.item_stride, LANES, v);
                } else {
                    scatter_some_lanes(v, good, to + i * view.row_stride, view.item_stride);
                }
            }
        }
        to += view.col_stride;
        from += lane_column_length(view.rows);
    }
}

/* Writes the good lanes only, and may overwrite `from`. GN_LOWER puts zeros above the diagonal, but
 * a matrix with short columns must have them already. */
static void scatter(lane_round *round, vec *from, gn_part part, const gamnum_view *view) {
    if (round->whole && view->item_stride == 1) {
        copy_interleaved(round, *view, part, from, true);
        return;
    }
    if (is_square_row_major(view)) {
        gamnum_view transposed = gamnum_transposed(*view);
        transpose_groups(round, view->rows, part, from);
        scatter(round, from, GN_ALL, &transposed);
        return;
    }
    if (!round->whole || !is_one_run(view)) {
        for (int64_t group = 0; group < round->groups; group++) {
            scatter_group(from + group * round->stride, round->good[group], part,
                          group_of(round, view, group), &round->ahead);
        }
        return;
    }
    int64_t item_stride = view->item_stride;
    int64_t length = view->rows * view->cols;
    real *to = (real *)view->data + round->first * item_stride;
    for (int64_t left = round->groups; left > 0; left--) {
        look_ahead(&round->ahead);
        scatter_run(from, length, to, item_stride);
        to += LANES * item_stride;
        from += round->stride;
    }
}

static void close_round(const gn_job *job, const lane_round *round, gn_result *result) {
    if (round->whole && (!gn_present(job->outcomes) || job->outcomes.item_stride == 1)) {
        if (gn_present(job->outcomes)) {
            memset((gamnum_outcome *)job->outcomes.data + round->first, 0,
                   (size_t)round->items * sizeof(gamnum_outcome));
        }
        return;
    }
    for (int64_t item = 0; item < round->items; item++) {
        if (round->good[item / LANES] >> item % LANES & 1) {
            gn_job_close_item(job, round->first + item, (gamnum_outcome){GAMNUM_OK, 0}, result);
        } else {
            gn_cpu_close_failed(job, round->first + item, round->pivot[item], result);
        }
    }
}

#endif
