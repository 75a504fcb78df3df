/* The Cholesky ops on register tiles, a matrix at a time, by the left-looking blocked algorithm
 * (Golub and Van Loan, Matrix Computations, section 4.2). For each block of columns j,
 *
 *     Ljj = chol(Ajj - sum Ljk Ljk'),  Lij = (Aij - sum Lik Ljk') Ljj'^-1,  over k < j
 *
 * Scratch holds a copy of the matrix, padded with the identity to whole vectors. As in the lane
 * kernel, a bad input shows in the results. */
#ifndef GN_CPU_SIMD_TILE_CHOLESKY_H
#define GN_CPU_SIMD_TILE_CHOLESKY_H

#include "cpu/simd/tiles.h"

/* From this many right-hand sides, they go across the lanes. */
enum { MANY_RHS = 3 };

/* Small items go several to a round, each step taken for all in turn, so that their chains of
 * divisions overlap. */
enum { MOST_ITEMS = 4, ROUND_BYTES = 26 << 10 };

/* A large matrix takes the updates from far to the left a block of columns at a time, with a part
 * of the factor's rows that stays in the L2 cache. */
enum { CACHE_BLOCK_COLUMNS = 128, CACHE_BLOCK_DEPTH = 256 };

typedef struct tile_work {
    int64_t n, count, order; /* the count of panels, and n rounded up to whole tiles */
    panels l;
    panels x; /* the solution, or its transpose for many columns; or L^-T */
    real *reciprocal;
    gamnum_view a;
    gamnum_view early; /* the factor, unless it goes over A and must wait for the item's success */
    vec taint;         /* of the pivots */
    lookahead *ahead;
} tile_work;

/* The update of the columns from j, in the panels from `rows`, by the factor's columns from `from`
 * up to `to`. */
INLINE tile_update step_at(const tile_work *work, vec *rows, int64_t j, int64_t from, int64_t to,
                           division direction) {
    panels l = work->l;
    return (tile_update){rows + j,  rows + from, entry(l, j, from), l.stride,
                         to - from, direction,   entry(l, j, j),    work->reciprocal + j};
}

/* Factors the diagonal block, which also finishes the rest of its panel. Each pivot waits for the
 * one before, so the square roots are kept out of that chain and taken together at the end. Returns
 * the taint of the pivots. */
INLINE vec factor_corner(const tile_update *update, int top, real *reciprocal, lookahead *ahead) {
    tile sums;
    vec *column = sums[0];
    vec pivots = splat(1);
    accumulate_tile(sums, update, 0, 1, ahead);
    UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
        vec ratio = column[c] / column[c][top + c];
        pivots = choose(lane_numbers() == top + c, column[c], pivots);
        UNROLLED for (int later = c + 1; later < TILE_COLUMNS; later++) {
            column[later] = subtract_product(column[later], ratio, splat(column[c][top + later]));
        }
    }
    vec roots = square_root(pivots);
    vec scales = 1 / roots;
    memcpy(reciprocal, (const real *)&scales + top, TILE_COLUMNS * sizeof(real));
    UNROLLED for (int c = 0; c < TILE_COLUMNS; c++) {
        update->target[c] = choose(lane_numbers() == top + c, roots, column[c] * scales[top + c]);
    }
    return roots * scales * 0;
}

INLINE void load_padded_strip(tile_work *work, int64_t col) {
    look_ahead(work->ahead);
    load_strip(&work->a, GN_LOWER, col, work->l);
    for (int64_t j = work->n; j < col + LANES; j++) {
        *entry(work->l, j, j) = work->reciprocal[j] = 1;
    }
}

INLINE void store_early_strip(tile_work *work, int64_t col) {
    if (gn_present(work->early)) {
        look_ahead(work->ahead);
        store_strip(work->l, GN_LOWER, col, &work->early);
    }
}

/* Loads the block of columns from `first`, and updates it by all those before. */
static void start_cache_block(tile_work *work, int64_t first) {
    int64_t end = gn_min(first + CACHE_BLOCK_COLUMNS, work->order);
    for (int64_t col = first; col < end; col += LANES) {
        load_padded_strip(work, col);
    }
    for (int64_t from = 0; from < first; from += CACHE_BLOCK_DEPTH) {
        int64_t to = gn_min(from + CACHE_BLOCK_DEPTH, first);
        for (int64_t index = first / LANES; index < work->count; index += TILE_PANELS) {
            int64_t below = gn_min(index + TILE_PANELS, work->count);
            for (int64_t j = first; j < gn_min(end, below * LANES); j += TILE_COLUMNS) {
                tile_update update = step_at(work, work->l.data, j, from, to, UNDIVIDED);
                update_tiles(&update, gn_max(index, j / LANES), below, work->ahead);
            }
        }
    }
}

/* Loading the next strip of A and storing the last of L hide the latency of the diagonal blocks. */
static void factor_tiles(tile_work *begin, const tile_work *end) {
    for (tile_work *work = begin; work < end; work++) {
        work->taint = splat(0);
        load_padded_strip(work, 0);
    }
    for (int64_t j = 0; j < begin->order; j += TILE_COLUMNS) {
        int64_t first = j - j % CACHE_BLOCK_COLUMNS;
        for (tile_work *work = begin; j == first && j > 0 && work < end; work++) {
            start_cache_block(work, first);
        }
        int top = LANES == TILE_COLUMNS ? 0 : (int)(j % LANES);
        tile_update updates[MOST_ITEMS];
        tile_update *update = updates;
        for (tile_work *work = begin; work < end; work++, update++) {
            *update = step_at(work, panel(work->l, j / LANES), j, first, j, FORWARD);
            work->taint += factor_corner(update, top, work->reciprocal + j, work->ahead);
            look_ahead(work->ahead);
        }
        update = updates;
        for (tile_work *work = begin; work < end; work++, update++) {
            if (top == 0 && j + LANES < gn_min(work->n, CACHE_BLOCK_COLUMNS)) {
                load_padded_strip(work, j + LANES);
            }
            if (top == 0 && j > 0) {
                store_early_strip(work, j - LANES);
            }
            update_tiles(update, 1, work->count - j / LANES, work->ahead);
        }
    }
    for (tile_work *work = begin; work < end; work++) {
        store_early_strip(work, (work->count - 1) * LANES);
    }
}

static int32_t first_bad_pivot(const tile_work *work) {
    for (int64_t j = 0; j < work->n; j++) {
        if (isnan(*entry(work->l, j, j) * work->reciprocal[j])) {
            return (int32_t)j + 1;
        }
    }
    return 0;
}

/* True if the diagonal has finite reciprocals. */
static bool load_factor(tile_work *work) {
    bool finite = true;
    for (int64_t j = 0; j < work->n; j++) {
        if (j % LANES == 0) {
            load_padded_strip(work, j);
        }
        work->reciprocal[j] = 1 / *entry(work->l, j, j);
        finite &= isfinite(work->reciprocal[j] * *entry(work->l, j, j)) != 0;
    }
    return finite;
}

/* One step of a substitution on the mirrored factor: solves for the rows of panel `index`, given
 * the elements of x from `from` up to `to`. */
INLINE void solve_panel(tile_work *work, vec *x, int64_t index, int64_t from, int64_t to,
                        bool forward) {
    const vec *rows = panel(work->l, index);
    const real *known = (const real *)x;
    vec sums[LANES / 2] = {x[index]};
    for (int64_t k = from; k < to; k += LANES / 2) {
        UNROLLED for (int part = 0; part < LANES / 2; part++) {
            sums[part] = subtract_product(sums[part], rows[k + part], splat(known[k + part]));
        }
    }
    UNROLLED for (int part = 1; part < LANES / 2; part++) { sums[0] += sums[part]; }
    vec reciprocal = load(work->reciprocal + index * LANES);
    UNROLLED for (int step = 0; step < LANES - 1; step++) {
        int c = forward ? step : LANES - 1 - step;
        vec_bits unsolved = forward ? lanes_from(c + 1) : ~lanes_from(c);
        vec solved = splat((sums[0] * reciprocal)[c]);
        sums[0] =
            subtract_product(sums[0], (vec)((vec_bits)rows[index * LANES + c] & unsolved), solved);
    }
    x[index] = sums[0] * reciprocal;
    look_ahead(work->ahead);
}

static void solve_one_rhs(tile_work *work, vec *x) {
    for (int64_t index = 0; index < work->count; index++) {
        solve_panel(work, x, index, 0, index * LANES, true);
    }
    for (int64_t index = work->count - 1; index >= 0; index--) {
        solve_panel(work, x, index, (index + 1) * LANES, work->count * LANES, false);
    }
}

/* For `height` panels of rows that are zero before column `from`: rows = rows L^-T. */
static void divide_forward(tile_work *work, vec *rows, int64_t height, int64_t from) {
    for (int64_t j = from; j < work->order; j += TILE_COLUMNS) {
        tile_update update = step_at(work, rows, j, from, j, FORWARD);
        update_tiles(&update, 0, height, work->ahead);
    }
}

/* rows = rows L^-1, from the mirrored factor. */
static void divide_backward(tile_work *work, vec *rows, int64_t height) {
    for (int64_t end = work->order; end > 0; end -= TILE_COLUMNS) {
        tile_update update = step_at(work, rows, end - TILE_COLUMNS, end, work->order, BACKWARD);
        update_tiles(&update, 0, height, work->ahead);
    }
}

static bool vectors_are_finite(const vec *vectors, int64_t count) {
    vec taint = splat(0);
    for (int64_t index = 0; index < count; index++) {
        taint += vectors[index] * 0;
    }
    return clean_lanes(taint) == ALL_LANES;
}

static bool panels_are_finite(panels matrix, int64_t count, int64_t cols) {
    bool finite = true;
    for (int64_t index = 0; index < count; index++) {
        finite &= vectors_are_finite(panel(matrix, index), cols);
    }
    return finite;
}

/* Writes x only if all of it is finite. */
static bool solve_few_rhs(tile_work *work, gamnum_view b, gamnum_view x) {
    vec *columns = work->x.data;
    for (int64_t rhs = 0; rhs < b.cols; rhs++) {
        for (int64_t row = 0; row < b.rows; row += LANES) {
            columns[rhs * work->count + row / LANES] =
                load_some(gn_at(b, row, rhs, 0), b.row_stride, b.rows - row);
        }
        solve_one_rhs(work, columns + rhs * work->count);
    }
    if (!vectors_are_finite(columns, b.cols * work->count)) {
        return false;
    }
    for (int64_t rhs = 0; rhs < b.cols; rhs++) {
        for (int64_t row = 0; row < b.rows; row += LANES) {
            store_some(gn_at(x, row, rhs, 0), x.row_stride, x.rows - row,
                       columns[rhs * work->count + row / LANES]);
        }
    }
    return true;
}

static bool solve_many_rhs(tile_work *work, gamnum_view b, gamnum_view x) {
    int64_t count = panel_count(b.cols);
    load_panels(gamnum_transposed(b), GN_ALL, work->x, work->ahead);
    for (int64_t index = 0; index < count; index += TILE_PANELS) {
        int64_t height = gn_min(count - index, TILE_PANELS);
        divide_forward(work, panel(work->x, index), height, 0);
        divide_backward(work, panel(work->x, index), height);
    }
    if (!panels_are_finite(work->x, count, work->n)) {
        return false;
    }
    store_panels(work->x, GN_ALL, gamnum_transposed(x), work->ahead);
    return true;
}

/* With Y = L^-T, which is upper triangular, the inverse is Y Y'. It replaces the factor. */
static bool invert_tiles(tile_work *work) {
    panels l = work->l;
    panels y = work->x;
    memset(y.data, 0, (size_t)(work->count * y.stride) * sizeof(vec));
    for (int64_t j = 0; j < work->n; j++) {
        *entry(y, j, j) = 1;
    }
    for (int64_t index = 0; index < work->count; index += TILE_PANELS) {
        divide_forward(work, panel(y, index), gn_min(work->count - index, TILE_PANELS),
                       index * LANES);
    }
    memset(l.data, 0, (size_t)(work->count * l.stride) * sizeof(vec));
    for (int64_t index = 0; index < work->count; index += TILE_PANELS) {
        int64_t height = gn_min(work->count - index, TILE_PANELS);
        for (int64_t j = 0; j < gn_min((index + height) * LANES, work->order); j += TILE_COLUMNS) {
            int64_t first = gn_max(index, j / LANES);
            int64_t from = first * LANES;
            tile_update update = {l.data + j, y.data + from,      entry(y, j, from),
                                  l.stride,   work->order - from, .division = UNDIVIDED};
            update_tiles(&update, first, index + height, work->ahead);
        }
    }
    for (int64_t index = 0; index < work->count; index++) {
        for (int64_t j = 0; j < (index + 1) * LANES; j++) {
            panel(l, index)[j] = 0 - panel(l, index)[j];
        }
    }
    mirror_panels(l, work->count);
    return panels_are_finite(l, work->count, work->n);
}

static real tile_log_determinant(const tile_work *work) {
    gn_determinant determinant = {1, 0};
    for (int64_t j = 0; j < work->n; j++) {
        gn_take_diagonal(&determinant, *entry(work->l, j, j));
    }
    return (real)gn_log_determinant(determinant);
}

/* Does all that follows the factorization. It writes nothing unless everything is finite. */
static bool finish_tile_item(const gn_job *job, int64_t item, tile_work *work) {
    const gamnum_view *operand = job->operand;
    real logdet = gn_present(operand[GN_CHOL_LOGDET]) ? tile_log_determinant(work) : 0;
    if (job->k > 0) {
        mirror_panels(work->l, work->count);
        if (!(job->k < MANY_RHS ? solve_few_rhs
                                : solve_many_rhs)(work, gn_items(operand[GN_CHOL_B], item, 1),
                                                  gn_items(operand[GN_CHOL_X], item, 1))) {
            return false;
        }
    }
    if (gn_present(operand[GN_CHOL_INVERSE])) {
        if (!invert_tiles(work)) {
            return false;
        }
        store_panels(work->l, GN_ALL, gn_items(operand[GN_CHOL_INVERSE], item, 1), work->ahead);
    }
    if (gn_present(operand[GN_CHOL_L]) && !gn_present(work->early)) {
        store_panels(work->l, GN_LOWER, gn_items(operand[GN_CHOL_L], item, 1), work->ahead);
    }
    if (gn_present(operand[GN_CHOL_LOGDET])) {
        *(real *)gn_at(operand[GN_CHOL_LOGDET], 0, 0, item) = logdet;
    }
    return true;
}

static void close_tile_item(const gn_job *job, int64_t item, tile_work *work, gn_result *result) {
    bool factored = job->op->id == GN_OP_CHOL_BACKSOLVE;
    if (!factored && clean_lanes(work->taint) != ALL_LANES) {
        gn_cpu_close_failed(job, item, first_bad_pivot(work), result);
    } else if ((factored && !load_factor(work)) || !finish_tile_item(job, item, work)) {
        gn_cpu_close_failed(job, item, 0, result);
    } else if (gn_present(job->outcomes)) {
        *(gamnum_outcome *)gn_at(job->outcomes, 0, 0, item) = (gamnum_outcome){GAMNUM_OK, 0};
    }
}

static int64_t items_in_a_round(const gn_job *job) {
    return gn_min(gn_max(ROUND_BYTES / REAL_BYTES / (job->n * job->n), 1), MOST_ITEMS);
}

/* Of the factor and the reciprocals. The items of a round share the room for x, after these. */
static int64_t vectors_per_item(const gn_job *job) {
    return panel_count(job->n) * (panel_stride(job->n) + 1);
}

static gamnum_status run_tile_cholesky(const gn_job *job, const void *unused, void *scratch,
                                       gn_result *result) {
    (void)unused;
    const gamnum_view *a = &job->operand[GN_CHOL_A];
    gamnum_view early = gn_job_in_place(job, GN_CHOL_L) ? gamnum_none() : job->operand[GN_CHOL_L];
    int64_t items = items_in_a_round(job);
    int64_t count = panel_count(job->n);
    lookahead ahead = lookahead_for(*a, items);
    tile_work round[MOST_ITEMS];
    for (int64_t index = 0; index < items; index++) {
        vec *own = (vec *)scratch + index * vectors_per_item(job);
        round[index] =
            (tile_work){.n = job->n,
                        .count = count,
                        .order = gn_round_up(job->n, TILE_COLUMNS),
                        .l = {own + count, panel_stride(job->n)},
                        .x = {(vec *)scratch + items * vectors_per_item(job), panel_stride(job->n)},
                        .reciprocal = (real *)own,
                        .a = *a,
                        .early = early,
                        .ahead = &ahead};
    }
    for (int64_t first = 0; first < job->count; first += items) {
        items = gn_min(items, job->count - first);
        start_lookahead(&ahead, a, &job->operand[gn_cholesky_square_output(job)], first + items);
        for (int64_t index = 0; index < items; index++) {
            round[index].a.data = gn_items(*a, first + index, 1).data;
            round[index].early.data = gn_items(early, first + index, 1).data;
        }
        if (job->op->id != GN_OP_CHOL_BACKSOLVE) {
            factor_tiles(round, round + items);
        }
        for (int64_t index = 0; index < items; index++) {
            close_tile_item(job, first + index, &round[index], result);
        }
    }
    return GAMNUM_OK;
}

static gn_range_method tile_cholesky_method(const gn_job *job) {
    int64_t x_panels = panel_count(job->op->id == GN_OP_CHOL_INVERSE ? job->n : job->k);
    int64_t vectors =
        items_in_a_round(job) * vectors_per_item(job) + x_panels * panel_stride(job->n);
    return (gn_range_method){.run = run_tile_cholesky, .scratch_bytes = vectors * VECTOR_BYTES};
}

#endif
