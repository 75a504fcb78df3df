/* Moves a group of items, one to a lane, between their views and matrices of vectors. */
#ifndef GN_CPU_SIMD_LANES_H
#define GN_CPU_SIMD_LANES_H

/* Up to this many rows, a packed item is moved as one run. Longer columns are moved one by one,
 * which skips the upper triangle, and get an odd length, which spreads a row over the cache. */
enum { SHORT_COLUMN = 12 };

typedef struct lane_group {
    int64_t first, live; /* the lanes past `live` have no item */
    unsigned good;       /* a bit for each live lane that has not failed */
    lookahead ahead;
} lane_group;

INLINE int64_t lane_column_length(int64_t rows) { return rows <= SHORT_COLUMN ? rows : rows | 1; }

/* Items between the group at work and the one being fetched: enough to cover memory's delay. */
INLINE int64_t lane_lookahead_distance(const lane_group *group) {
    return LANES * (1 + 4096 / gn_max(group->ahead.bytes, CACHE_LINE));
}

INLINE void start_group(lane_group *group, int64_t first, int64_t count) {
    group->first = first;
    group->live = gn_min(LANES, count - first);
    group->good = (1U << group->live) - 1;
}

/* `length` elements that lie together in each item of a whole group. */
INLINE void gather_run(const real *from, int64_t item_stride, int64_t length, vec *to, int64_t step,
                       lookahead *ahead) {
    for (int64_t at = 0; at < length; at += LANES, to += LANES * step) {
        vec block[LANES];
        look_ahead(ahead);
        if (length - at >= LANES) {
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                block[lane] = load(from + lane * item_stride + at);
            }
        } else {
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                block[lane] = load_some(from + lane * item_stride + at, 1, length - at);
            }
        }
        transpose(block);
        UNROLLED for (int i = 0; i < LANES; i++) {
            if (at + i < length) {
                to[i * step] = block[i];
            }
        }
    }
}

/* Zeros stand in for the first `zeros` vectors. */
INLINE void scatter_run(const vec *from, int64_t step, int64_t zeros, int64_t length, real *to,
                        int64_t item_stride, lookahead *ahead) {
    for (int64_t at = 0; at < length; at += LANES, from += LANES * step) {
        vec block[LANES];
        look_ahead(ahead);
        if (at >= zeros && at + LANES <= length) {
            UNROLLED for (int i = 0; i < LANES; i++) { block[i] = from[i * step]; }
        } else {
            UNROLLED for (int i = 0; i < LANES; i++) {
                block[i] = at + i >= zeros && at + i < length ? from[i * step] : splat(0);
            }
        }
        if (at + LANES > zeros) {
            transpose(block);
        }
        if (length - at >= LANES) {
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                store(to + lane * item_stride + at, block[lane]);
            }
        } else {
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
                store_some(to + lane * item_stride + at, 1, length - at, block[lane]);
            }
        }
    }
}

INLINE bool is_one_run(const gamnum_view *view) {
    return view->col_stride == view->rows && view->rows <= SHORT_COLUMN;
}

/* With GN_LOWER, what is left above the diagonal is unspecified. */
static void gather(lane_group *group, const gamnum_view *view, gn_part part, vec *to) {
    const real *from = (const real *)view->data + group->first * view->item_stride;
    int64_t rows = view->rows;
    int64_t ld = lane_column_length(rows);
    bool by_runs = group->live == LANES && view->item_stride > 1 && view->row_stride == 1;
    if (by_runs && is_one_run(view)) {
        gather_run(from, view->item_stride, rows * view->cols, to, 1, &group->ahead);
        return;
    }
    for (int64_t j = 0; j < view->cols; j++, from += view->col_stride, to += ld) {
        int64_t top = part == GN_LOWER ? j : 0;
        if (by_runs) {
            top -= top % LANES;
            gather_run(from + top, view->item_stride, rows - top, to + top, 1, &group->ahead);
            continue;
        }
        look_ahead(&group->ahead);
        for (int64_t i = top; i < rows; i++) {
            to[i] = load_some(from + i * view->row_stride, view->item_stride, group->live);
        }
    }
}

static void scatter_good_lanes(const lane_group *group, vec v, real *to, int64_t item_stride) {
    for (int lane = 0; lane < LANES; lane++) {
        if (group->good >> lane & 1) {
            to[lane * item_stride] = v[lane];
        }
    }
}

/* Writes the good lanes only. With GN_LOWER, zeros go above the diagonal, in `from` too. */
static void scatter(lane_group *group, vec *from, gn_part part, const gamnum_view *view) {
    real *to = (real *)view->data + group->first * view->item_stride;
    int64_t rows = view->rows;
    int64_t ld = lane_column_length(rows);
    bool whole = group->good == ALL_LANES;
    bool by_runs = whole && view->item_stride > 1 && view->row_stride == 1;
    if (by_runs && is_one_run(view)) {
        scatter_run(from, 1, 0, rows * view->cols, to, view->item_stride, &group->ahead);
        return;
    }
    for (int64_t j = 0; j < view->cols; j++, to += view->col_stride, from += ld) {
        int64_t top = part == GN_LOWER ? j : 0;
        if (by_runs) {
            scatter_run(from, 1, top, rows, to, view->item_stride, &group->ahead);
            continue;
        }
        look_ahead(&group->ahead);
        for (int64_t i = 0; i < rows; i++) {
            vec v = i < top ? splat(0) : from[i];
            if (whole) {
                store_some(to + i * view->row_stride, view->item_stride, LANES, v);
            } else {
                scatter_good_lanes(group, v, to + i * view->row_stride, view->item_stride);
            }
        }
    }
}

/* `pivots` gives the bad pivot, or 0, of each lane that failed. */
INLINE void close_group(const gn_job *job, const lane_group *group, const int32_t *pivots,
                        gn_result *result) {
    if (group->good == ALL_LANES && job->outcomes.item_stride <= 1) {
        if (gn_present(job->outcomes)) {
            memset((gamnum_outcome *)job->outcomes.data + group->first, 0,
                   LANES * sizeof(gamnum_outcome));
        }
        return;
    }
    for (int lane = 0; lane < group->live; lane++) {
        if (group->good >> lane & 1) {
            gn_job_close_item(job, group->first + lane, (gamnum_outcome){GAMNUM_OK, 0}, result);
        } else {
            gn_cpu_close_failed(job, group->first + lane, pivots[lane], result);
        }
    }
}

#endif
