/* A solve in double from a Cholesky factor in float, by iterative refinement as in LAPACK's
 * dsposv (Langou et al. 2006). With D A D = L L', where D holds powers of two,
 *
 *     r = b - A x in double,  x += D (L L')^-1 D r in float
 *
 * The answer is kept once |r| / (|A| |x|) <= sqrt(n) eps / 2 in the 1-norm. If the factor breaks
 * down or that error stops halving, the system is solved again in double. */
#include "base/elements.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/items.h"

#include <float.h>
#include <math.h>

/* The temporaries. The float factor and the float correction lie in those of doubles. */
enum { FACTOR, RESIDUAL, CORRECTION, VECTORS };
enum { SCALE, SUMS, SCALED_SUMS, VECTOR_COUNT };

/* A batch of matrices up to this order is faster in double, on the SIMD kernels. */
enum { SMALL_ORDER = 256, MOST_STEPS = 30 };

typedef struct refinement {
    gamnum_view a, b, x;
    gamnum_view factor, residual, correction;
    double *scale; /* powers of two that bring the diagonal near 1, and so into a float's range */
    double norm, scaled_norm;
} refinement;

static bool choose_scale(const refinement *work) {
    for (int64_t j = 0; j < work->a.rows; j++) {
        double diagonal = gn_element(work->a, j, j);
        if (!(diagonal > 0)) {
            return false;
        }
        work->scale[j] = ldexp(1, -ilogb(diagonal) / 2);
    }
    return true;
}

/* Also takes the 1-norms of A and of scaled A. */
static void round_to_floats(refinement *work, double *restrict sums, double *restrict scaled_sums) {
    int64_t n = work->a.rows;
    const double *scale = work->scale;
    for (int64_t j = 0; j < n; j++) {
        sums[j] = scaled_sums[j] = 0;
    }
    for (int64_t j = 0; j < n; j++) {
        const double *column = gn_at(work->a, 0, j, 0);
        float *rounded = gn_at(work->factor, 0, j, 0);
        double sum = sums[j];
        double scaled_sum = scaled_sums[j];
        for (int64_t i = j; i < n; i++) {
            double entry = column[i * work->a.row_stride];
            double scaled = entry * scale[i] * scale[j];
            rounded[i] = (float)scaled;
            sums[i] += fabs(entry);
            scaled_sums[i] += fabs(scaled);
            sum += fabs(entry);
            scaled_sum += fabs(scaled);
        }
        work->norm = fmax(work->norm, sum);
        work->scaled_norm = fmax(work->scaled_norm, scaled_sum);
    }
}

/* The worst column's |r| / (|A| |x|), both as given and scaled; infinity in place of NaN. */
static double backward_error(const refinement *work) {
    double worst = 0;
    for (int64_t j = 0; j < work->x.cols; j++) {
        double r[2] = {0, 0};
        double x[2] = {0, 0};
        for (int64_t i = 0; i < work->x.rows; i++) {
            r[0] += fabs(gn_element(work->residual, i, j));
            r[1] += fabs(gn_element(work->residual, i, j)) * work->scale[i];
            x[0] += fabs(gn_element(work->x, i, j));
            x[1] += fabs(gn_element(work->x, i, j)) / work->scale[i];
        }
        /* A solution of zeros would fit an indefinite matrix as well. */
        if (!isfinite(r[0] + r[1] + x[0] + x[1] + work->norm) || x[0] == 0) {
            return INFINITY;
        }
        worst = fmax(worst, fmax(r[0] / x[0] / work->norm, r[1] / x[1] / work->scaled_norm));
    }
    return worst;
}

static double largest_scaled_residual(const refinement *work, int64_t j) {
    double largest = DBL_MIN;
    for (int64_t i = 0; i < work->x.rows; i++) {
        largest = gn_larger(fabs(gn_element(work->residual, i, j)) * work->scale[i], largest);
    }
    return largest;
}

/* x += A^-1 r in float, with each column of r brought into range first; then r = b - A x. */
static int correct(const refinement *work) {
    for (int64_t j = 0; j < work->x.cols; j++) {
        double unit = largest_scaled_residual(work, j);
        for (int64_t i = 0; i < work->x.rows; i++) {
            *(float *)gn_at(work->correction, i, j, 0) =
                (float)(gn_element(work->residual, i, j) * work->scale[i] / unit);
        }
    }
    int info = gn_potrs(work->factor, work->correction);
    for (int64_t j = 0; j < work->x.cols; j++) {
        double unit = largest_scaled_residual(work, j);
        for (int64_t i = 0; i < work->x.rows; i++) {
            *(double *)gn_at(work->x, i, j, 0) +=
                gn_element(work->correction, i, j) * unit * work->scale[i];
        }
    }
    gn_copy(work->b, work->residual, GN_ALL);
    return info ? info : gn_symm(-1, work->a, work->x, 1, work->residual);
}

/* NULL, or why the answer is not good enough. */
static const char *refine(refinement *work, gamnum_view vectors) {
    static const char broke_down[] =
        "the float factor broke down, so it was solved again in double";
    if (!choose_scale(work)) {
        return broke_down;
    }
    round_to_floats(work, gn_at(vectors, 0, SUMS, 0), gn_at(vectors, 0, SCALED_SUMS, 0));
    if (gn_potrf(work->factor) != 0) {
        return broke_down;
    }
    gn_fill(work->x, 0);
    gn_copy(work->b, work->residual, GN_ALL);
    double previous = DBL_MAX;
    for (int step = 0; step < MOST_STEPS && correct(work) == 0; step++) {
        double error = backward_error(work);
        if (error <= sqrt((double)work->a.rows) * DBL_EPSILON / 2) {
            return NULL;
        }
        if (error > previous / 2) {
            break;
        }
        previous = error;
    }
    return "refinement did not reach double accuracy, so it was solved again in double";
}

static gamnum_view as_floats(gamnum_view temporary) {
    temporary.type = GAMNUM_F32;
    return temporary;
}

static int solve_item(const gn_item *item) {
    refinement work = {.a = item->operand[GN_CHOL_A],
                       .b = item->operand[GN_CHOL_B],
                       .x = item->operand[GN_CHOL_X],
                       .factor = as_floats(item->temporary[FACTOR]),
                       .residual = item->temporary[RESIDUAL],
                       .correction = as_floats(item->temporary[CORRECTION]),
                       .scale = gn_at(item->temporary[VECTORS], 0, SCALE, 0)};
    const char *why_rejected = refine(&work, item->temporary[VECTORS]);
    if (!why_rejected) {
        item->result->precision = "f32";
        return 0;
    }
    item->result->note = why_rejected;
    gn_copy(work.a, item->temporary[FACTOR], GN_LOWER);
    gn_copy(work.b, work.x, GN_ALL);
    int info = gn_potrf(item->temporary[FACTOR]);
    return info ? info : gn_potrs(item->temporary[FACTOR], work.x);
}

static bool can_run(const gn_job *job) {
    gamnum_view a = job->operand[GN_CHOL_A];
    return job->settings.precision != GN_PRECISION_FULL && job->type == GAMNUM_F64 && job->k > 0 &&
           !gn_present(job->operand[GN_CHOL_L]) && (job->count == 1 || job->n > SMALL_ORDER) &&
           (gn_is_column_major(a) || gn_is_column_major(gamnum_transposed(a))) &&
           gn_blas_takes(GAMNUM_F32);
}

static gamnum_status run(const gn_job *job, gn_result *result) {
    int64_t n = job->n;
    gn_item_method method = {solve_item,
                             .temporary = {{n, n}, {n, job->k}, {n, job->k}, {n, VECTOR_COUNT}}};
    gamnum_status status = gn_cpu_each_item(job, &method, result);
    if (!result->note && result->precision) {
        result->note = "factored in float, and refined to double accuracy";
    }
    return status;
}

const gn_cpu_kernel gn_cpu_refined_solve = {"lapack_refined", GN_OP_BIT(CHOL_SOLVE), can_run, run};
