/* The Cholesky family with one matrix in each lane. Nothing checks the inputs: a NaN or infinity
 * in them always reaches the factor's diagonal or the solution. */
#ifndef GN_CPU_SIMD_LANE_CHOLESKY_H
#define GN_CPU_SIMD_LANE_CHOLESKY_H

#include "cpu/simd/lanes.h"

enum { LANE_TILE = REGISTERS / 8 };

typedef struct lane_work {
    vec *l;          /* A, then its factor, then perhaps the inverse */
    vec *reciprocal; /* of the factor's diagonal */
    vec *x;
    lane_group group;
} lane_work;

/* Finishes `rows` x `cols` elements from (i, j), given the columns to their left and, unless they
 * are on the diagonal, the rows above. */
INLINE vec factor_lane_tile(vec *l, vec *reciprocal, int64_t ld, int64_t i, int64_t j, int rows,
                            int cols, bool on_diagonal) {
    vec tile[4][4];
    vec taint = splat(0);
    UNROLLED for (int c = 0; c < cols; c++) {
        UNROLLED for (int r = on_diagonal ? c : 0; r < rows; r++) {
            tile[r][c] = l[i + r + (j + c) * ld];
        }
    }
    for (const vec *column = l; column < l + j * ld; column += ld) {
        UNROLLED for (int c = 0; c < cols; c++) {
            UNROLLED for (int r = on_diagonal ? c : 0; r < rows; r++) {
                tile[r][c] = less_product(tile[r][c], column[i + r], column[j + c]);
            }
        }
    }
    UNROLLED for (int c = 0; c < cols; c++) {
        vec *column = l + (j + c) * ld;
        if (on_diagonal) {
            column[j + c] = square_root(tile[c][c]);
            reciprocal[j + c] = 1 / column[j + c];
            taint = tainted(taint, column[j + c] * reciprocal[j + c]);
            UNROLLED for (int r = 0; r < c; r++) { column[j + r] = splat(0); }
        }
        UNROLLED for (int r = on_diagonal ? c + 1 : 0; r < rows; r++) {
            column[i + r] = tile[r][c] *= reciprocal[j + c];
        }
        UNROLLED for (int later = c + 1; later < cols; later++) {
            UNROLLED for (int r = on_diagonal ? later : 0; r < rows; r++) {
                tile[r][later] = less_product(tile[r][later], tile[r][c], column[j + later]);
            }
        }
    }
    return taint;
}

/* The first block of columns takes the remainder, so that all other tiles are whole. */
INLINE vec factor_lane_columns(lane_work *work, int64_t n, int64_t j, int cols) {
    int64_t ld = lane_column_length(n);
    vec taint = factor_lane_tile(work->l, work->reciprocal, ld, j, j, cols, cols, true);
    for (int64_t i = j + cols; i < n; i += 4) {
        look_ahead(&work->group.ahead);
        UNROLLED for (int part = 0; part < 4; part += LANE_TILE) {
            factor_lane_tile(work->l, work->reciprocal, ld, i + part, j, LANE_TILE, cols, false);
        }
    }
    return taint;
}

static vec factor_lanes(lane_work *work, int64_t n) {
    vec taint = n % 4 == 1   ? factor_lane_columns(work, n, 0, 1)
                : n % 4 == 2 ? factor_lane_columns(work, n, 0, 2)
                : n % 4 == 3 ? factor_lane_columns(work, n, 0, 3)
                             : splat(0);
    for (int64_t j = n % 4; j < n; j += 4) {
        taint += factor_lane_columns(work, n, j, 4);
    }
    /* A short item leaves as one run, upper triangle and all. */
    for (int64_t j = n % 4; j < n && n > 4 && n <= SHORT_COLUMN; j++) {
        for (int64_t i = 0; i < j; i++) {
            work->l[i + j * n] = splat(0);
        }
    }
    return taint;
}

static vec invert_lane_diagonal(const lane_work *work, int64_t n) {
    vec taint = splat(0);
    for (int64_t j = 0; j < n; j++) {
        vec diagonal = work->l[j + j * lane_column_length(n)];
        work->reciprocal[j] = 1 / diagonal;
        taint = tainted(taint, diagonal * work->reciprocal[j]);
    }
    return taint;
}

/* The last products are taken first, since in a substitution they are ready first. */
INLINE vec less_dot(vec start, const vec *a, const vec *b, int64_t length) {
    vec other = splat(0);
    for (; length >= 2; length -= 2) {
        other = less_product(other, a[length - 1], b[length - 1]);
        start = less_product(start, a[length - 2], b[length - 2]);
    }
    return length ? less_product(start + other, a[0], b[0]) : start + other;
}

/* x = L^-1 x, where x is zero before row `top`. */
INLINE void substitute_lanes(lane_work *work, int64_t n, int64_t top, vec *x) {
    for (int64_t j = top; j < n; j++) {
        const vec *column = work->l + j * lane_column_length(n);
        vec solved = x[j] *= work->reciprocal[j];
        for (int64_t i = j + 1; i < n; i++) {
            x[i] = less_product(x[i], column[i], solved);
        }
        look_ahead(&work->group.ahead);
    }
}

static vec solve_lanes(lane_work *work, int64_t n, vec *x) {
    int64_t ld = lane_column_length(n);
    vec taint = splat(0);
    substitute_lanes(work, n, 0, x);
    for (int64_t j = n - 1; j >= 0; j--) {
        x[j] = less_dot(x[j], work->l + j * ld + j + 1, x + j + 1, n - j - 1) * work->reciprocal[j];
        taint = tainted(taint, x[j]);
        look_ahead(&work->group.ahead);
    }
    return taint;
}

/* Column j of L^-1 needs only the columns of L from j on, so it takes the place of the first. */
static vec invert_lanes(lane_work *work, int64_t n) {
    int64_t ld = lane_column_length(n);
    vec *l = work->l;
    vec taint = splat(0);
    for (int64_t j = 0; j < n; j++) {
        vec *column = l + j * ld;
        column[j] = work->reciprocal[j];
        for (int64_t i = j + 1; i < n; i++) {
            column[i] *= -column[j];
        }
        substitute_lanes(work, n, j + 1, column);
    }
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = j; i < n; i++) {
            vec entry = -less_dot(splat(0), l + i * ld + i, l + j * ld + i, n - i);
            l[i + j * ld] = l[j + i * ld] = entry;
            taint = tainted(taint, entry);
            look_ahead(&work->group.ahead);
        }
    }
    return taint;
}

static vec lane_log_determinants(const lane_work *work, int64_t n) {
    vec logarithms = splat(0);
    for (int lane = 0; lane < work->group.live; lane++) {
        gn_determinant determinant = {1, 0};
        for (int64_t j = 0; j < n; j++) {
            gn_take_diagonal(&determinant, work->l[j + j * lane_column_length(n)][lane]);
        }
        logarithms[lane] = (real)gn_log_determinant(determinant);
    }
    return logarithms;
}

static void find_lane_pivots(const lane_work *work, int64_t n, int32_t *pivots) {
    for (int lane = 0; lane < LANES; lane++) {
        for (int64_t j = n - 1; j >= 0; j--) {
            if (!(work->l[j + j * lane_column_length(n)][lane] > 0)) {
                pivots[lane] = (int32_t)j + 1;
            }
        }
    }
}

INLINE void run_lane_group(const gn_job *job, lane_work *work, gn_result *result) {
    const gamnum_view *operand = job->operand;
    lane_group *group = &work->group;
    int64_t n = job->n;
    int32_t pivots[LANES] = {0};
    bool factored = job->op->id == GN_OP_CHOL_BACKSOLVE;
    gather(group, &operand[GN_CHOL_A], GN_LOWER, work->l);
    if (job->k > 0) {
        gather(group, &operand[GN_CHOL_B], GN_ALL, work->x);
    }
    vec taint = factored ? invert_lane_diagonal(work, n) : factor_lanes(work, n);
    if (!factored && (clean_lanes(taint) & group->good) != group->good) {
        find_lane_pivots(work, n, pivots);
    }
    vec logdet = gn_present(operand[GN_CHOL_LOGDET]) ? lane_log_determinants(work, n) : splat(0);
    for (int64_t column = 0; column < job->k; column++) {
        taint += solve_lanes(work, n, work->x + column * lane_column_length(n));
    }
    if (gn_present(operand[GN_CHOL_INVERSE])) {
        taint += invert_lanes(work, n);
    }
    group->good &= clean_lanes(taint);
    if (gn_present(operand[GN_CHOL_L])) {
        scatter(group, work->l, GN_LOWER, &operand[GN_CHOL_L]);
    }
    if (job->k > 0) {
        scatter(group, work->x, GN_ALL, &operand[GN_CHOL_X]);
    }
    if (gn_present(operand[GN_CHOL_INVERSE])) {
        scatter(group, work->l, GN_ALL, &operand[GN_CHOL_INVERSE]);
    }
    if (gn_present(operand[GN_CHOL_LOGDET])) {
        scatter(group, &logdet, GN_ALL, &operand[GN_CHOL_LOGDET]);
    }
    close_group(job, group, pivots, result);
}

static gamnum_status run_lane_cholesky(const gn_job *job, const void *unused, void *scratch,
                                       gn_result *result) {
    (void)unused;
    int64_t ld = lane_column_length(job->n);
    vec *vectors = scratch;
    const gamnum_view *a = &job->operand[GN_CHOL_A];
    const gamnum_view *square = &job->operand[gn_cholesky_square_output(job)];
    lane_work work = {vectors,
                      vectors + job->n * ld,
                      vectors + (job->n + 1) * ld,
                      {.ahead = lookahead_for(*a, LANES)}};
    int64_t distance = lane_lookahead_distance(&work.group);
    for (int64_t first = 0; first < job->count; first += LANES) {
        start_group(&work.group, first, job->count);
        aim_at(&work.group.ahead, a, square, first + distance);
        run_lane_group(job, &work, result);
    }
    return GAMNUM_OK;
}

static gn_range_method lane_cholesky_method(const gn_job *job) {
    int64_t vectors = (job->n + 1 + job->k) * lane_column_length(job->n);
    return (gn_range_method){.run = run_lane_cholesky, .scratch_bytes = vectors * VECTOR_BYTES};
}

#endif
