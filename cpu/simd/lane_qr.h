/* The QR ops with one matrix in each lane, by unblocked Householder QR (Golub and Van Loan,
 * Matrix Computations, section 5.2). The reflectors I - tau v v' are stored as LAPACK's geqrf
 * does. A lane fails alone if its result is not finite or, in least squares, R is rank
 * deficient. */
#ifndef GN_CPU_SIMD_LANE_QR_H
#define GN_CPU_SIMD_LANE_QR_H

#include "cpu/simd/lanes.h"

enum { REFLECTED_TOGETHER = 4 };

/* A group's matrices, which follow one another. */
typedef struct lane_qr {
    int64_t m, n, k, ld, reflectors;
    vec *a, *tau, *b;
    vec *top; /* R or the solution, which have fewer rows than A */
    lookahead *ahead;
} lane_qr;

static int64_t lane_qr_top_columns(const gn_job *job) {
    return job->op->id == GN_OP_QR_R ? job->n : job->op->id == GN_OP_LEAST_SQUARES ? job->k : 0;
}

static int64_t lane_qr_stride(const gn_job *job) {
    int64_t reflectors = gn_min(job->m, job->n);
    return lane_matrix_vectors(job->m, job->n) + lane_matrix_vectors(reflectors, 1) +
           lane_matrix_vectors(job->m, job->k) +
           lane_matrix_vectors(reflectors, lane_qr_top_columns(job));
}

static lane_qr lane_qr_of(const gn_job *job, lane_round *round, vec *scratch, int64_t group) {
    lane_qr work = {job->m,
                    job->n,
                    job->k,
                    lane_column_length(job->m),
                    gn_min(job->m, job->n),
                    .a = scratch + group * round->stride,
                    .ahead = &round->ahead};
    work.tau = work.a + lane_matrix_vectors(work.m, work.n);
    work.b = work.tau + lane_matrix_vectors(work.reflectors, 1);
    work.top = work.b + lane_matrix_vectors(work.m, work.k);
    return work;
}

INLINE vec magnitude(vec v) { return (vec)((vec_bits)v & ~(vec_bits)splat(-0.0F)); }
INLINE vec larger(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec power_of_two_below(vec v) { return (vec)((vec_bits)v & (vec_bits)splat(INFINITY)); }

static vec taint_of(const vec *matrix, int64_t rows, int64_t cols) {
    vec_bits taint = {0};
    for (int64_t j = 0; j < cols; j++, matrix += lane_column_length(rows)) {
        for (int64_t i = 0; i < rows; i++) {
            taint |= (vec_bits)(matrix[i] * 0);
        }
    }
    return (vec)taint;
}

/* A vector's length is `scaled` times `unit`, a power of two near its largest element, so that no
 * square leaves the range. */
typedef struct lane_length {
    vec scaled, unit, per_unit;
    vec tail; /* the largest magnitude after the first element */
} lane_length;

INLINE lane_length length_of(const vec *x, int64_t count) {
    vec largest = splat(0);
    for (int64_t i = 1; i < count; i++) {
        largest = larger(magnitude(x[i]), largest);
    }
    lane_length length = {.tail = largest};
    largest = larger(larger(magnitude(x[0]), largest), splat(SMALLEST_NORMAL));
    length.unit = power_of_two_below(largest);
    length.per_unit = 1 / length.unit;
    vec squares = splat(0);
    for (int64_t i = 0; i < count; i++) {
        squares = add_product(squares, x[i] * length.per_unit, x[i] * length.per_unit);
    }
    length.scaled = square_root(squares);
    return length;
}

/* Turns x into R's diagonal element followed by the reflector, as LAPACK does, and returns tau. */
static vec make_reflector(vec *x, int64_t count) {
    lane_length length = length_of(x, count);
    vec alpha = x[0] * length.per_unit;
    vec beta = (vec)((vec_bits)length.scaled | (~(vec_bits)alpha & (vec_bits)splat(-0.0F)));
    vec_bits has_tail = length.tail > 0;
    vec tau = choose(has_tail, (beta - alpha) / beta, splat(0));
    vec factor = choose(has_tail, 1 / (alpha - beta), splat(0));
    x[0] = choose(has_tail, beta * length.unit, x[0]);
    for (int64_t i = 1; i < count; i++) {
        x[i] = x[i] * length.per_unit * factor;
    }
    return tau;
}

INLINE void reflect(const lane_qr *work, int64_t j, vec *columns, int cols) {
    const vec *v = work->a + j * work->ld;
    int64_t ld = work->ld;
    int64_t m = work->m;
    vec dot[REFLECTED_TOGETHER];
    UNROLLED for (int c = 0; c < cols; c++) { dot[c] = columns[j + c * ld]; }
    for (int64_t i = j + 1; i < m; i++) {
        UNROLLED for (int c = 0; c < cols; c++) {
            dot[c] = add_product(dot[c], v[i], columns[i + c * ld]);
        }
    }
    UNROLLED for (int c = 0; c < cols; c++) {
        dot[c] *= work->tau[j];
        columns[j + c * ld] -= dot[c];
    }
    for (int64_t i = j + 1; i < m; i++) {
        vec element = v[i];
        UNROLLED for (int c = 0; c < cols; c++) {
            columns[i + c * ld] = subtract_product(columns[i + c * ld], element, dot[c]);
        }
    }
    look_ahead(work->ahead);
}

/* Applies the reflectors from `from` up to `to`, or in the reverse order, to a few columns at a
 * time, which stay in the nearest cache meanwhile. */
static void reflect_columns(const lane_qr *work, int64_t from, int64_t to, bool reverse,
                            vec *columns, int64_t cols) {
    for (; cols > 0; cols -= REFLECTED_TOGETHER, columns += REFLECTED_TOGETHER * work->ld) {
        for (int64_t step = from; step < to; step++) {
            int64_t j = reverse ? from + to - 1 - step : step;
            switch (cols) {
            case 1: reflect(work, j, columns, 1); break;
            case 2: reflect(work, j, columns, 2); break;
            case 3: reflect(work, j, columns, 3); break;
            default: reflect(work, j, columns, REFLECTED_TOGETHER); break;
            }
        }
    }
}

static void factor_lane_qr(const lane_qr *work) {
    for (int64_t first = 0; first < work->n; first += REFLECTED_TOGETHER) {
        int64_t end = gn_min(first + REFLECTED_TOGETHER, work->n);
        reflect_columns(work, 0, gn_min(first, work->reflectors), false, work->a + first * work->ld,
                        end - first);
        for (int64_t j = first; j < gn_min(end, work->reflectors); j++) {
            vec *column = work->a + j * work->ld;
            work->tau[j] = make_reflector(column + j, work->m - j);
            reflect_columns(work, j, j + 1, false, column + work->ld, end - j - 1);
        }
    }
}

static void take_lane_r(const lane_qr *work) {
    for (int64_t j = 0; j < work->n; j++) {
        vec *column = work->top + j * lane_column_length(work->reflectors);
        for (int64_t i = 0; i < work->reflectors; i++) {
            column[i] = i <= j ? work->a[i + j * work->ld] : splat(0);
        }
    }
}

/* Reflector j leaves the identity's columns before j as they are. */
static void form_lane_q(const lane_qr *work) {
    memset(work->b, 0, (size_t)(work->k * work->ld) * sizeof(vec));
    for (int64_t j = 0; j < work->k; j++) {
        work->b[j + j * work->ld] = splat(1);
    }
    for (int64_t first = 0; first < work->k; first += REFLECTED_TOGETHER) {
        int64_t end = gn_min(first + REFLECTED_TOGETHER, work->k);
        reflect_columns(work, 0, gn_min(end, work->reflectors), true, work->b + first * work->ld,
                        end - first);
    }
}

static void solve_lane_least_squares(const lane_qr *work, real limit, lane_round *round,
                                     int64_t group) {
    for (int64_t j = 0; j < work->n; j++) {
        const vec *column = work->a + j * work->ld;
        lane_length length = length_of(column, j + 1);
        vec_bits dependent = magnitude(column[j]) * length.per_unit <= limit * length.scaled;
        fail_lanes(round, group, ~clean_lanes((vec)dependent), (int32_t)j + 1);
    }
    reflect_columns(work, 0, work->n, false, work->b, work->k);
    for (int64_t rhs = 0; rhs < work->k; rhs++) {
        vec *b = work->b + rhs * work->ld;
        vec *x = work->top + rhs * lane_column_length(work->n);
        for (int64_t j = work->n - 1; j >= 0; j--) {
            const vec *column = work->a + j * work->ld;
            vec solved = x[j] = b[j] / column[j];
            for (int64_t i = 0; i < j; i++) {
                b[i] = subtract_product(b[i], column[i], solved);
            }
        }
    }
    fail_tainted(round, group, taint_of(work->top, work->n, work->k));
}

static void compute_lane_qr(const gn_job *job, lane_round *round, vec *scratch, int64_t group) {
    lane_qr work = lane_qr_of(job, round, scratch, group);
    gn_op_id op = job->op->id;
    bool factored = op == GN_OP_QR_APPLY || op == GN_OP_QR_Q;
    if (!factored) {
        factor_lane_qr(&work);
    }
    /* A bad input or an overflow is still there to see after the factorization. */
    fail_tainted(round, group,
                 taint_of(work.a, work.m, work.n) + taint_of(work.tau, work.reflectors, 1));
    if (op == GN_OP_QR_R) {
        take_lane_r(&work);
    } else if (op == GN_OP_QR_Q) {
        form_lane_q(&work);
    } else if (op == GN_OP_QR_APPLY) {
        reflect_columns(&work, 0, work.reflectors, !*(const bool *)job->parameters, work.b, work.k);
    } else if (op == GN_OP_LEAST_SQUARES) {
        solve_lane_least_squares(&work, (real)gn_rank_tolerance(job), round, group);
    }
    fail_tainted(round, group, taint_of(work.b, work.m, work.k));
}

static gamnum_status run_lane_qr(const gn_job *job, const void *unused, void *scratch,
                                 gn_result *result) {
    (void)unused;
    const gamnum_view *operand = job->operand;
    const gamnum_view *output = &operand[GN_QR_RESULT];
    bool compact = job->op->id == GN_OP_QR;
    lane_round round = first_round(job, lane_qr_stride(job));
    lane_qr work = lane_qr_of(job, &round, scratch, 0);
    vec *answer = compact ? work.a : lane_qr_top_columns(job) ? work.top : work.b;
    while (next_round(&round, job, output)) {
        gather(&round, &operand[GN_QR_A], GN_ALL, work.a);
        if (!compact && gn_present(operand[GN_QR_TAU])) {
            gather(&round, &operand[GN_QR_TAU], GN_ALL, work.tau);
        }
        if (gn_present(operand[GN_QR_B])) {
            gather(&round, &operand[GN_QR_B], GN_ALL, work.b);
        }
        for (int64_t group = 0; group < round.groups; group++) {
            compute_lane_qr(job, &round, scratch, group);
        }
        if (gn_present(*output)) {
            scatter(&round, answer, GN_ALL, output);
        }
        if (compact) {
            scatter(&round, work.tau, GN_ALL, &operand[GN_QR_TAU]);
        }
        close_round(job, &round, result);
    }
    return GAMNUM_OK;
}

static gn_range_method lane_qr_method(const gn_job *job) {
    return (gn_range_method){.run = run_lane_qr,
                             .scratch_bytes = round_bytes(job, lane_qr_stride(job))};
}

#endif
