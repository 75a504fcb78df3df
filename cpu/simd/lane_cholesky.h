/* The Cholesky ops with one matrix in each lane, by the left-looking algorithm on register tiles
 * (Golub and Van Loan, Matrix Computations, section 4.2):
 *
 *     L(j, j)^2 = A(j, j) - sum L(j, k)^2,  L(i, j) = (A(i, j) - sum L(i, k) L(j, k)) / L(j, j)
 *
 * over k < j. Nothing checks the inputs: a NaN or infinity in them always reaches the factor's
 * diagonal or the solution, and fails that lane alone. */
#ifndef GN_CPU_SIMD_LANE_CHOLESKY_H
#define GN_CPU_SIMD_LANE_CHOLESKY_H

#include "cpu/simd/lanes.h"

enum { LANE_TILE = 4, LANE_TILE_ROWS = REGISTERS / 8 };

/* A group's matrices, which follow one another. */
typedef struct lane_work {
    int64_t n, ld;
    vec *l;          /* A, then its factor, then perhaps the inverse */
    vec *reciprocal; /* of the factor's diagonal */
    vec *x;          /* or the log-determinants */
    lookahead *ahead;
} lane_work;

INLINE lane_work lane_work_of(lane_round *round, vec *scratch, int64_t group, int64_t n) {
    vec *l = scratch + group * round->stride;
    vec *reciprocal = l + lane_matrix_vectors(n, n);
    return (lane_work){n, lane_column_length(n), l, reciprocal, reciprocal + n, &round->ahead};
}

static int64_t lane_cholesky_stride(const gn_job *job) {
    int64_t x = job->k > 0 ? lane_matrix_vectors(job->n, job->k) : LANES;
    return lane_matrix_vectors(job->n, job->n) + job->n + x;
}

/* Finishes `rows` x `cols` elements from (i, j), given the columns to their left and, unless they
 * are on the diagonal, the rows above. Returns the taint of any pivots. */
INLINE vec factor_lane_tile(lane_work work, int64_t i, int64_t j, int rows, int cols,
                            bool on_diagonal) {
    vec tile[LANE_TILE][LANE_TILE];
    vec taint = splat(0);
    UNROLLED for (int c = 0; c < cols; c++) {
        UNROLLED for (int r = on_diagonal ? c : 0; r < rows; r++) {
            tile[r][c] = work.l[i + r + (j + c) * work.ld];
        }
    }
    for (const vec *column = work.l; column < work.l + j * work.ld; column += work.ld) {
        UNROLLED for (int c = 0; c < cols; c++) {
            UNROLLED for (int r = on_diagonal ? c : 0; r < rows; r++) {
                tile[r][c] = subtract_product(tile[r][c], column[i + r], column[j + c]);
            }
        }
    }
    UNROLLED for (int c = 0; c < cols; c++) {
        vec *column = work.l + (j + c) * work.ld;
        vec root = on_diagonal ? square_root(tile[c][c]) : splat(0);
        vec reciprocal = on_diagonal ? 1 / root : work.reciprocal[j + c];
        UNROLLED for (int r = on_diagonal ? c + 1 : 0; r < rows; r++) {
            column[i + r] = tile[r][c] *= reciprocal;
        }
        if (on_diagonal) {
            column[j + c] = root;
            work.reciprocal[j + c] = reciprocal;
            taint = tainted(taint, root * reciprocal);
            UNROLLED for (int r = 0; r < c; r++) { column[j + r] = splat(0); }
        }
        UNROLLED for (int later = c + 1; later < cols; later++) {
            vec above = on_diagonal ? tile[later][c] : column[j + later];
            UNROLLED for (int r = on_diagonal ? later : 0; r < rows; r++) {
                tile[r][later] = subtract_product(tile[r][later], tile[r][c], above);
            }
        }
    }
    return taint;
}

INLINE vec factor_lane_columns(lane_work work, int64_t j, int cols) {
    look_ahead(work.ahead);
    vec taint = factor_lane_tile(work, j, j, cols, cols, true);
    for (int64_t i = j + cols; i < work.n; i += LANE_TILE) {
        look_ahead(work.ahead);
        UNROLLED for (int part = 0; part < LANE_TILE; part += LANE_TILE_ROWS) {
            factor_lane_tile(work, i + part, j, LANE_TILE_ROWS, cols, false);
        }
        if (work.n <= SHORT_COLUMN) {
            UNROLLED for (int at = 0; at < LANE_TILE * cols; at++) {
                work.l[j + at % cols + (i + at / cols) * work.ld] = splat(0);
            }
        }
    }
    return taint;
}

static void fail_bad_pivots(lane_round *round, int64_t group, const vec *l, int64_t n) {
    for (int64_t j = 0; j < n; j++) {
        vec root = l[j + j * lane_column_length(n)];
        vec taint = tainted(splat(0), root * (1 / root));
        fail_lanes(round, group, ~clean_lanes(taint), (int32_t)j + 1);
    }
}

/* The first block of columns takes the remainder, so that all other tiles are whole. */
INLINE void factor_lanes(lane_round *round, vec *scratch, int64_t n, int first_cols) {
    for (int64_t group = 0; group < round->groups; group++) {
        lane_work work = lane_work_of(round, scratch, group, n);
        vec taint = factor_lane_columns(work, 0, first_cols);
        for (int64_t j = first_cols; j < n; j += LANE_TILE) {
            taint += factor_lane_columns(work, j, LANE_TILE);
        }
        if (clean_lanes(taint) != ALL_LANES) {
            fail_bad_pivots(round, group, work.l, n);
        }
    }
}

static void invert_lane_diagonals(lane_round *round, vec *scratch, int64_t n) {
    for (int64_t group = 0; group < round->groups; group++) {
        lane_work work = lane_work_of(round, scratch, group, n);
        vec taint = splat(0);
        for (int64_t j = 0; j < n; j++) {
            work.reciprocal[j] = 1 / work.l[j + j * work.ld];
            taint = tainted(taint, work.l[j + j * work.ld] * work.reciprocal[j]);
        }
        fail_tainted(round, group, taint);
    }
}

/* Solves for `rows` elements of x from row i, given those from `from` up to `to`: with L going
 * forward, or else with L'. */
INLINE vec substitute_lane_rows(lane_work work, vec *x, int64_t i, int rows, int64_t from,
                                int64_t to, bool forward) {
    int64_t down = forward ? 1 : work.ld;
    int64_t across = forward ? work.ld : 1;
    const vec *band = work.l + i * down;
    vec part[LANE_TILE];
    vec taint = splat(0);
    UNROLLED for (int r = 0; r < rows; r++) { part[r] = x[i + r]; }
    for (int64_t k = from; k < to; k++) {
        UNROLLED for (int r = 0; r < rows; r++) {
            part[r] = subtract_product(part[r], band[r * down + k * across], x[k]);
        }
    }
    UNROLLED for (int step = 0; step < rows; step++) {
        int r = forward ? step : rows - 1 - step;
        x[i + r] = part[r] *= work.reciprocal[i + r];
        taint = tainted(taint, part[r]);
        UNROLLED for (int next = step + 1; next < rows; next++) {
            int later = forward ? next : rows - 1 - next;
            part[later] =
                subtract_product(part[later], band[later * down + (i + r) * across], part[r]);
        }
    }
    return taint;
}

INLINE void solve_lanes(lane_round *round, vec *scratch, int64_t n, int64_t rhs_count,
                        int first_rows) {
    for (int64_t group = 0; group < round->groups; group++) {
        lane_work work = lane_work_of(round, scratch, group, n);
        for (vec *x = work.x; x < work.x + rhs_count * work.ld; x += work.ld) {
            look_ahead(work.ahead);
            substitute_lane_rows(work, x, 0, first_rows, 0, 0, true);
            for (int64_t i = first_rows; i < n; i += LANE_TILE) {
                substitute_lane_rows(work, x, i, LANE_TILE, 0, i, true);
            }
            for (int64_t i = n - LANE_TILE; i >= first_rows; i -= LANE_TILE) {
                look_ahead(work.ahead);
                substitute_lane_rows(work, x, i, LANE_TILE, i + LANE_TILE, n, false);
            }
            /* All the other elements feed these, so checking these is enough. */
            fail_tainted(round, group,
                         substitute_lane_rows(work, x, 0, first_rows, first_rows, n, false));
        }
    }
}

INLINE void factor_and_solve_lanes(const gn_job *job, lane_round *round, vec *scratch, int64_t n,
                                   int remainder) {
    if (job->op->id == GN_OP_CHOL_BACKSOLVE) {
        invert_lane_diagonals(round, scratch, n);
    } else {
        factor_lanes(round, scratch, n, remainder);
    }
    if (job->k > 0) {
        solve_lanes(round, scratch, n, job->k, remainder);
    }
}

/* Rows i to i + rows - 1 of column j of M'M, for lower triangular M, over M's own. */
INLINE vec multiply_lane_rows(lane_work work, int64_t i, int64_t j, int rows) {
    const vec *left = work.l + i * work.ld;
    vec *right = work.l + j * work.ld;
    vec sum[LANE_TILE];
    vec taint = splat(0);
    UNROLLED for (int r = 0; r < rows; r++) {
        sum[r] = splat(0);
        UNROLLED for (int k = r; k < rows; k++) {
            sum[r] = add_product(sum[r], left[r * work.ld + i + k], right[i + k]);
        }
    }
    for (int64_t k = i + rows; k < work.n; k++) {
        UNROLLED for (int r = 0; r < rows; r++) {
            sum[r] = add_product(sum[r], left[r * work.ld + k], right[k]);
        }
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        right[i + r] = work.l[j + (i + r) * work.ld] = sum[r];
        taint = tainted(taint, sum[r]);
    }
    return taint;
}

/* Column j of L^-1 needs only the columns of L from j on, so it takes the place of the first. */
static vec invert_lanes(lane_work work) {
    vec taint = splat(0);
    for (int64_t j = 0; j < work.n; j++) {
        vec *column = work.l + j * work.ld;
        column[j] = work.reciprocal[j];
        for (int64_t i = j + 1; i < work.n; i++) {
            column[i] *= -work.reciprocal[j];
        }
        int64_t i = j + 1;
        for (; (work.n - i) % LANE_TILE != 0; i++) {
            substitute_lane_rows(work, column, i, 1, j + 1, i, true);
        }
        for (; i < work.n; i += LANE_TILE) {
            substitute_lane_rows(work, column, i, LANE_TILE, j + 1, i, true);
        }
        look_ahead(work.ahead);
    }
    for (int64_t j = 0; j < work.n; j++) {
        int64_t i = j;
        for (; i + LANE_TILE <= work.n; i += LANE_TILE) {
            taint += multiply_lane_rows(work, i, j, LANE_TILE);
        }
        for (; i < work.n; i++) {
            taint += multiply_lane_rows(work, i, j, 1);
        }
        look_ahead(work.ahead);
    }
    return taint;
}

static void take_lane_determinants(lane_work work, unsigned lanes) {
    for (int lane = 0; lane < LANES; lane++) {
        gn_determinant determinant = {1, 0};
        for (int64_t j = 0; j < work.n && lanes >> lane & 1; j++) {
            gn_take_diagonal(&determinant, work.l[j + j * work.ld][lane]);
        }
        work.x[0][lane] = (real)gn_log_determinant(determinant);
    }
}

/* A matrix of one tile is compiled apart, since there the loops would cost as much as the work. */
INLINE void factor_and_solve_by_size(const gn_job *job, lane_round *round, vec *scratch,
                                     int remainder) {
    if (job->n == remainder) {
        factor_and_solve_lanes(job, round, scratch, remainder, remainder);
    } else {
        factor_and_solve_lanes(job, round, scratch, job->n, remainder);
    }
}

static void compute_lane_round(const gn_job *job, lane_round *round, vec *scratch) {
    int64_t n = job->n;
    switch (n % LANE_TILE) {
    case 1: factor_and_solve_by_size(job, round, scratch, 1); break;
    case 2: factor_and_solve_by_size(job, round, scratch, 2); break;
    case 3: factor_and_solve_by_size(job, round, scratch, 3); break;
    default: factor_and_solve_by_size(job, round, scratch, LANE_TILE); break;
    }
    bool logdet = gn_present(job->operand[GN_CHOL_LOGDET]);
    for (int64_t group = 0; logdet && group < round->groups; group++) {
        take_lane_determinants(lane_work_of(round, scratch, group, n), round->good[group]);
    }
    for (int64_t group = 0; job->op->id == GN_OP_CHOL_INVERSE && group < round->groups; group++) {
        fail_tainted(round, group, invert_lanes(lane_work_of(round, scratch, group, n)));
    }
}

static gamnum_status run_lane_cholesky(const gn_job *job, const void *unused, void *scratch,
                                       gn_result *result) {
    (void)unused;
    const gamnum_view *operand = job->operand;
    int square = gn_cholesky_square_output(job);
    const gamnum_view *small = &operand[job->k > 0 ? GN_CHOL_X : GN_CHOL_LOGDET];
    lane_round round = first_round(job, lane_cholesky_stride(job));
    lane_work work = lane_work_of(&round, scratch, 0, job->n);
    while (next_round(&round, job, &operand[square])) {
        gather(&round, &operand[GN_CHOL_A], GN_LOWER, work.l);
        if (job->k > 0) {
            gather(&round, &operand[GN_CHOL_B], GN_ALL, work.x);
        }
        compute_lane_round(job, &round, scratch);
        if (gn_present(operand[square])) {
            scatter(&round, work.l, square == GN_CHOL_L ? GN_LOWER : GN_ALL, &operand[square]);
        }
        if (gn_present(*small)) {
            scatter(&round, work.x, GN_ALL, small);
        }
        close_round(job, &round, result);
    }
    return GAMNUM_OK;
}

static gn_range_method lane_cholesky_method(const gn_job *job) {
    return (gn_range_method){.run = run_lane_cholesky,
                             .scratch_bytes = round_bytes(job, lane_cholesky_stride(job))};
}

#endif
