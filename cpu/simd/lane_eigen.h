/* The symmetric eigenproblem with one matrix in each lane, by the method of base/eigen.h. The lanes
 * work on the same eigenvalue together. One that has no part in a step takes the identity for its
 * rotation, so an item's result does not depend on its neighbours. */
#ifndef GN_CPU_SIMD_LANE_EIGEN_H
#define GN_CPU_SIMD_LANE_EIGEN_H

#include "cpu/simd/lane_qr.h"

/* A group's matrices, which follow one another. */
typedef struct lane_eigen {
    int64_t n, ld;
    vec *a;      /* A, then the reflectors, then the sorted eigenvectors */
    vec *values; /* sorted; until then, scratch */
    vec *diagonal, *beside, *tau;
    vec *z; /* the eigenvectors as they form, or NULL */
    lookahead *ahead;
} lane_eigen;

static int64_t lane_eigen_stride(const gn_job *job) {
    int64_t squares = gn_present(job->operand[GN_EIG_VECTORS]) ? 2 : 1;
    return squares * lane_matrix_vectors(job->n, job->n) + 4 * lane_matrix_vectors(job->n, 1);
}

static lane_eigen lane_eigen_of(const gn_job *job, lane_round *round, vec *scratch, int64_t group) {
    int64_t n = job->n;
    int64_t column = lane_matrix_vectors(n, 1);
    lane_eigen work = {n, lane_column_length(n), scratch + group * round->stride,
                       .ahead = &round->ahead};
    work.values = work.a + lane_matrix_vectors(n, n);
    work.diagonal = work.values + column;
    work.beside = work.diagonal + column;
    work.tau = work.beside + column;
    work.z = gn_present(job->operand[GN_EIG_VECTORS]) ? work.tau + column : NULL;
    return work;
}

INLINE unsigned lanes_where(vec_bits where) { return ~clean_lanes((vec)where) & ALL_LANES; }
INLINE real eigen_top(void) { return (real)ldexp(1, GN_EIGEN_TOP_EXPONENT(REAL_BYTES)); }

/* Multiplies A by eigen_top() / unit, and returns the unit. A lane that is not finite becomes zero,
 * and its unit NaN. */
static vec scale_lane_matrix(const lane_eigen *work) {
    vec largest = splat(SMALLEST_NORMAL);
    vec_bits taint = {0};
    for (int64_t j = 0; j < work->n; j++) {
        for (int64_t i = j; i < work->n; i++) {
            largest = larger(magnitude(work->a[i + j * work->ld]), largest);
            taint |= (vec_bits)(work->a[i + j * work->ld] * 0);
        }
    }
    vec_bits finite = (vec)taint == 0;
    vec unit = power_of_two_below(largest);
    vec per_unit = 1 / unit;
    for (int64_t j = 0; j < work->n; j++) {
        for (int64_t i = j; i < work->n; i++) {
            vec *entry = &work->a[i + j * work->ld];
            *entry = choose(finite, *entry * per_unit * eigen_top(), splat(0));
        }
    }
    return choose(finite, unit, splat(NAN));
}

/* A -= v w' + w v' in the lower triangle, where p = tau A v and w = p - (tau p'v / 2) v. */
static void reflect_both_sides(vec *a, int64_t n, int64_t ld, const vec *v, vec tau, vec *w) {
    memset(w, 0, (size_t)n * sizeof(vec));
    vec along = splat(0);
    for (int64_t j = 0; j < n; j++) {
        const vec *column = a + j * ld;
        vec own = v[j];
        vec sum = add_product(w[j], column[j], own);
        for (int64_t i = j + 1; i < n; i++) {
            w[i] = add_product(w[i], column[i], own);
            sum = add_product(sum, column[i], v[i]);
        }
        w[j] = tau * sum;
        along = add_product(along, w[j], own);
    }
    along *= tau / 2;
    for (int64_t j = n - 1; j >= 0; j--) {
        vec *column = a + j * ld;
        vec own_v = v[j];
        vec own_w = w[j] = subtract_product(w[j], along, own_v);
        for (int64_t i = j; i < n; i++) {
            column[i] = subtract_product(subtract_product(column[i], v[i], own_w), w[i], own_v);
        }
    }
}

static void tridiagonalize_lanes(const lane_eigen *work) {
    for (int64_t k = 0; k < work->n; k++) {
        vec *corner = work->a + k * (work->ld + 1);
        int64_t rest = work->n - k - 1;
        work->tau[k] = rest > 1 ? make_reflector(corner + 1, rest) : splat(0);
        work->diagonal[k] = corner[0];
        work->beside[k] = rest > 0 ? corner[1] : splat(0);
        if (rest > 1) {
            corner[1] = splat(1);
            reflect_both_sides(corner + work->ld + 1, rest, work->ld, corner + 1, work->tau[k],
                               work->values);
        }
        look_ahead(work->ahead);
    }
}

/* Below the first row, the reflectors lie as those of a QR do. */
static void start_lane_vectors(const lane_eigen *work) {
    int64_t rest = work->n - 1;
    memset(work->z, 0, (size_t)(work->ld + 1) * sizeof(vec));
    work->z[0] = splat(1);
    form_lane_q(&(lane_qr){rest, rest, rest, work->ld, rest - 1, work->a + 1, work->tau,
                           work->z + work->ld + 1, .ahead = work->ahead});
}

INLINE void reverse_lanes(vec_bits where, vec *x, int64_t count, int64_t stride) {
    for (int64_t low = 0, high = (count - 1) * stride; low < high; low += stride, high -= stride) {
        vec first = x[low];
        x[low] = choose(where, x[high], first);
        x[high] = choose(where, first, x[high]);
    }
}

static void put_small_end_first(const lane_eigen *work) {
    vec_bits shrinks = magnitude(work->diagonal[work->n - 1]) < magnitude(work->diagonal[0]);
    reverse_lanes(shrinks, work->diagonal, work->n, 1);
    reverse_lanes(shrinks, work->beside, work->n - 1, 1);
    for (int64_t i = 0; work->z && i < work->n; i++) {
        reverse_lanes(shrinks, work->z + i, work->n, work->ld);
    }
}

/* The last row of each lane's unreduced block from `top`, and the largest of them. */
static int64_t find_lane_blocks(const lane_eigen *work, int64_t top, vec *end) {
    const real rounding = (real)(REAL_BYTES == 8 ? DBL_EPSILON : FLT_EPSILON) / 2;
    vec_bits joined = splat(0) == 0;
    *end = splat((real)top);
    int64_t i = top;
    for (; i + 1 < work->n; i++) {
        vec bound = rounding * rounding * magnitude(work->diagonal[i] * work->diagonal[i + 1]);
        joined &= work->beside[i] * work->beside[i] > bound + 1;
        if (lanes_where(joined) == 0) {
            break;
        }
        *end = choose(joined, splat((real)(i + 1)), *end);
    }
    return i;
}

INLINE vec wilkinson_shift(const lane_eigen *work, int64_t top) {
    vec half_gap = (work->diagonal[top + 1] - work->diagonal[top]) / 2;
    vec square = work->beside[top] * work->beside[top];
    vec root = square_root(add_product(square, half_gap, half_gap));
    return work->diagonal[top] - square / (half_gap + choose(half_gap < 0, -root, root));
}

/* One implicit QL step on each lane's block. None ends after row `last`. */
static void sweep_lanes(const lane_eigen *work, int64_t top, int64_t last, vec end) {
    vec shift = wilkinson_shift(work, top);
    vec lower = work->diagonal[last];
    vec lead = lower - shift;
    vec cosine = splat(1);
    vec carried = splat(1); /* the last sine, or 1 where a block starts */
    for (int64_t i = last - 1; i >= top; i--) {
        vec_bits inside = (real)i < end;
        vec upper = work->diagonal[i];
        vec bulge = carried * work->beside[i];
        vec kept = choose(inside, cosine * work->beside[i], splat(0));
        vec length = square_root(add_product(bulge * bulge, lead, lead));
        vec sine = choose(inside, bulge / length, splat(0));
        cosine = choose(inside, lead / length, splat(1));
        work->beside[i + 1] =
            choose(inside, choose((real)(i + 1) < end, length, splat(0)), work->beside[i + 1]);
        vec mixed = add_product((upper - lower) * sine, kept + kept, cosine);
        work->diagonal[i + 1] = add_product(lower, sine, mixed);
        lower = subtract_product(upper, sine, mixed);
        lead = choose(inside, add_product(-kept, cosine, mixed), upper - shift);
        carried = choose(inside, sine, splat(1));
        for (int64_t k = 0, rows = work->z ? work->n : 0; k < rows; k++) {
            vec *pair = work->z + k + i * work->ld;
            vec left = pair[0];
            vec right = pair[work->ld];
            pair[0] = subtract_product(cosine * left, sine, right);
            pair[work->ld] = add_product(cosine * right, sine, left);
        }
    }
    work->diagonal[top] = lower;
    work->beside[top] = choose((real)top < end, lead, work->beside[top]);
    look_ahead(work->ahead);
}

/* Returns a bit for each lane that ran out of sweeps. */
static unsigned diagonalize_lanes(const lane_eigen *work, int64_t most_sweeps) {
    vec sweeps = splat(0);
    vec_bits stalled = {0};
    for (int64_t top = 0; top + 1 < work->n;) {
        vec end;
        int64_t last = find_lane_blocks(work, top, &end);
        vec_bits unfinished = (real)top < end;
        stalled |= unfinished & (sweeps >= (real)most_sweeps);
        if (lanes_where(unfinished & ~stalled) == 0) {
            top++;
            continue;
        }
        sweeps = choose(unfinished, sweeps + 1, sweeps);
        sweep_lanes(work, top, last, end);
    }
    return lanes_where(stalled);
}

static void sort_lanes(const lane_eigen *work) {
    for (int64_t j = 0; j < work->n; j++) {
        vec_bits rank = {0};
        for (int64_t i = 0; i < work->n; i++) {
            rank -= i < j ? work->diagonal[i] <= work->diagonal[j]
                          : work->diagonal[i] < work->diagonal[j];
        }
        for (int lane = 0; lane < LANES; lane++) {
            work->values[rank[lane]][lane] = work->diagonal[j][lane];
            vec *to = work->a + rank[lane] * work->ld;
            for (int64_t i = 0, rows = work->z ? work->n : 0; i < rows; i++) {
                to[i][lane] = work->z[i + j * work->ld][lane];
            }
        }
    }
}

static void compute_lane_eigen(const gn_job *job, lane_round *round, vec *scratch, int64_t group) {
    const gn_eigen_parameters *parameters = job->parameters;
    lane_eigen work = lane_eigen_of(job, round, scratch, group);
    vec unit = scale_lane_matrix(&work);
    tridiagonalize_lanes(&work);
    if (work.z) {
        start_lane_vectors(&work);
    }
    put_small_end_first(&work);
    unsigned stalled = diagonalize_lanes(&work, parameters->sweeps_a_row * work.n);
    if (stalled) {
        fail_lanes(round, group, stalled, 1);
    }
    sort_lanes(&work);
    for (int64_t j = 0; j < work.n; j++) {
        work.values[j] = work.values[j] * (1 / eigen_top()) * unit;
    }
    fail_tainted(round, group, taint_of(work.values, work.n, 1));
}

static gamnum_status run_lane_eigen(const gn_job *job, const void *unused, void *scratch,
                                    gn_result *result) {
    (void)unused;
    const gamnum_view *operand = job->operand;
    lane_round round = first_round(job, lane_eigen_stride(job));
    lane_eigen work = lane_eigen_of(job, &round, scratch, 0);
    while (next_round(&round, job, &operand[GN_EIG_VECTORS])) {
        gather(&round, &operand[GN_EIG_A], GN_LOWER, work.a);
        for (int64_t group = 0; group < round.groups; group++) {
            compute_lane_eigen(job, &round, scratch, group);
        }
        if (work.z) {
            scatter(&round, work.a, GN_ALL, &operand[GN_EIG_VECTORS]);
        }
        scatter(&round, work.values, GN_ALL, &operand[GN_EIG_VALUES]);
        close_round(job, &round, result);
    }
    return GAMNUM_OK;
}

static gn_range_method lane_eigen_method(const gn_job *job) {
    return (gn_range_method){.run = run_lane_eigen,
                             .scratch_bytes = round_bytes(job, lane_eigen_stride(job))};
}

#endif
