#include "src/fit/solver/normal.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "cpu/blas/lapack.h"
#include "gpu/backend.h"
#include "src/route/devices.h"
#include "src/route/router.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For z with independent entries of unit variance, z' A z has the mean trace(A) (Hutchinson 1990).
 * A few such probes, solved beside the gradient, estimate the inflation. */
enum { PROBES = 3, SIDES = 1 + PROBES };

static double probe(int64_t row, int column) {
    uint64_t bits = (uint64_t)(row * PROBES + column + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9U;
    return sqrt(3.0) * (ldexp((double)(bits >> 11), -52) - 1);
}

static void use_host(gn_normal *normal) {
    normal->gram = normal->host_gram;
    normal->scaled = normal->host_scaled;
}

gamnum_status gn_normal_open(gn_normal *normal, gamnum_design *design) {
    int64_t p = design->x.cols;
    *normal =
        (gn_normal){.design = design, .penalty_cache.expected_uses = design->cache.expected_uses};
    normal->memory = GN_UNZEROED_WORKSPACE(
        GN_MATRIX(normal->host_gram, p, p), GN_MATRIX(normal->host_scaled, p, p),
        GN_ARRAY(normal->scale, p), GN_ARRAY_2D(normal->sides, p, SIDES),
        GN_ARRAY_2D(normal->solutions, p, SIDES), GN_ARRAY(normal->source_beta, p),
        GN_ARRAY(normal->order, p));
    if (!normal->memory) {
        return gn_no_memory(design->context);
    }
    for (int64_t i = 0; i < p * PROBES; i++) {
        normal->sides[p + i] = probe(i % p, (int)(i / p));
    }
    use_host(normal);
    return GAMNUM_OK;
}

void gn_normal_close(gn_normal *normal) {
    gn_cache_drop(&normal->penalty_cache);
    free(normal->memory);
}

static bool use_device_matrices(gn_normal *normal) {
    gamnum_design *design = normal->design;
    if (!gn_present(design->device_matrices[0]) || !gn_present(design->device_matrices[1])) {
        gn_free_device_matrices(design);
        use_host(normal);
        return false;
    }
    normal->gram = design->device_matrices[0];
    normal->scaled = design->device_matrices[1];
    return true;
}

static void choose_place(gn_normal *normal) {
    gamnum_design *design = normal->design;
    gn_cache holder = design->cache;
    if (gn_on_device(design->x) && gn_gpu_is_loaded()) {
        holder = (gn_cache){.copy = design->x, .device = gn_gpu_locate(design->x.data)};
    }
    if (!gn_present(holder.copy) || holder.device < 0 || design->shard.sum || normal->host_only ||
        design->context->policy.device == GN_DEVICE_CPU) {
        gn_free_device_matrices(design);
    } else if (!gn_present(design->device_matrices[0]) ||
               gn_gpu_locate(design->device_matrices[0].data) != holder.device) {
        gn_free_device_matrices(design);
        for (int i = 0; i < 2; i++) {
            design->device_matrices[i] =
                gn_matrix_beside(design->context, &holder, design->x.cols, design->x.cols);
        }
    }
    use_device_matrices(normal);
}

/* Sends a gram on the host to the design's device matrices, if it has them. */
static void follow_design(gn_normal *normal, gamnum_view gram) {
    if (use_device_matrices(normal) &&
        gamnum_copy(normal->design->context, gram, normal->gram) != GAMNUM_OK) {
        gn_free_device_matrices(normal->design);
        use_host(normal);
    }
}

void gn_normal_move_to_device(gn_normal *normal) {
    gamnum_design *design = normal->design;
    gamnum_view gram = normal->gram;
    if (gn_on_device(gram) || normal->host_only || design->shard.sum) {
        return;
    }
    for (int i = 0; i < 2; i++) {
        design->device_matrices[i] = gamnum_on_device(gram);
        (void)gamnum_device_alloc(design->context, (size_t)gn_bytes(gram),
                                  &design->device_matrices[i].data);
    }
    follow_design(normal, gram);
}

static gamnum_status run_into_gram(gn_normal *normal, gn_job job) {
    job.operand[GN_DESIGN_GRAM] = normal->gram;
    return gn_route(normal->design->context, &job);
}

static void keep_source(gn_normal *normal, gn_job job) {
    if (job.op->id == GN_OP_PIRLS_PASS) {
        gamnum_view beta = job.operand[GN_DESIGN_B];
        normal->source_rows = *(const gn_row_model *)job.parameters;
        job.parameters = &normal->source_rows;
        job.operand[GN_DESIGN_B].data =
            memcpy(normal->source_beta, beta.data, (size_t)gn_bytes(beta));
        job.operand[GN_DESIGN_SUMS].data = normal->source_sums;
        job.operand[GN_DESIGN_RESULT] = job.operand[GN_DESIGN_XTV] = gamnum_none();
    }
    normal->source = job;
}

static const char formed_again[] = "X'WX is formed again: the device that held it failed";

/* True if `status` may be due to the matrices being on a device, which they then no longer are.
 * A dying device can even make them look like bad arguments. */
static bool move_to_host(gn_normal *normal, gamnum_status status) {
    if (status >= 0 || !gn_on_device(normal->gram) ||
        normal->design->context->policy.device == GN_DEVICE_GPU) {
        return false;
    }
    normal->host_only = true;
    choose_place(normal);
    return true;
}

/* What is done with the gram. Each action reads only the fields that it needs. */
typedef struct request {
    gamnum_view penalty, factor; /* both optional */
    double ridge;
    const double *gradient; /* NULL for zero */
    const char *note;
    double *inverse, *logdet;
} request;

/* The one place where the loss of the gram's device is made good. */
static gamnum_status
with_gram(gn_normal *normal, gamnum_status (*action)(gn_normal *, const request *), request asked) {
    gamnum_status status = action(normal, &asked);
    if (!move_to_host(normal, status)) {
        return status;
    }
    normal->source.note = formed_again;
    GN_CHECK(run_into_gram(normal, normal->source));
    return action(normal, &asked);
}

gamnum_status gn_normal_form(gn_normal *normal, gn_job job) {
    keep_source(normal, job);
    choose_place(normal);
    gamnum_status status = run_into_gram(normal, job);
    job.note = formed_again;
    GN_CHECK(move_to_host(normal, status) ? run_into_gram(normal, job) : status);
    gamnum_view gram = normal->gram;
    if (!gn_on_device(gram)) { /* this may be the pass that made X resident */
        choose_place(normal);
        follow_design(normal, gram);
    }
    return gn_shards_sum(normal->design, normal->gram.data, gn_elements(normal->gram));
}

static gamnum_status run_scaling(gn_normal *normal, const request *asked) {
    gamnum_view penalty = asked->penalty;
    int64_t p = normal->gram.cols;
    gn_job job = {.op = &gn_op_scale_hessian,
                  .operand = {[GN_HESSIAN_GRAM] = normal->gram,
                              [GN_HESSIAN_PENALTY] = penalty,
                              [GN_HESSIAN_DROPPED] = gamnum_vector(normal->dropped, p),
                              [GN_HESSIAN_RESULT] = normal->scaled,
                              [GN_HESSIAN_SCALE] = gamnum_vector(normal->scale, p)},
                  .parameters = &asked->ridge};
    if (gn_on_device(normal->gram) && gn_on_host(penalty)) {
        job.cache[GN_HESSIAN_PENALTY] = &normal->penalty_cache;
    }
    return gn_route(normal->design->context, &job);
}

static gamnum_status scale(gn_normal *normal, const request *asked) {
    GN_CHECK(run_scaling(normal, asked));
    for (int64_t j = 0; j < normal->gram.cols; j++) {
        if (!(normal->scale[j] < GN_LARGEST_SCALE)) {
            return gn_fail(normal->design->context, GAMNUM_NOT_FINITE,
                           "X'WX + S is out of a double's range");
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_normal_diagonal(gn_normal *normal, double *diagonal) {
    gamnum_status status = with_gram(normal, run_scaling, (request){0});
    for (int64_t j = 0; status == GAMNUM_OK && j < normal->gram.cols; j++) {
        diagonal[j] = 1 / (normal->scale[j] * normal->scale[j]);
    }
    return status;
}

static gamnum_status solve_once(gn_normal *normal, const request *asked) {
    GN_CHECK(scale(normal, asked));
    int64_t p = normal->gram.cols;
    for (int64_t j = 0; j < p; j++) {
        normal->sides[j] = asked->gradient ? normal->scale[j] * asked->gradient[j] : 0;
    }
    gn_job job = {.op = &gn_op_chol_solve,
                  .operand = {[GN_CHOL_A] = normal->scaled,
                              [GN_CHOL_B] = gamnum_matrix(normal->sides, p, SIDES),
                              [GN_CHOL_X] = gamnum_matrix(normal->solutions, p, SIDES),
                              [GN_CHOL_L] = asked->factor},
                  .note = asked->note};
    return gn_route(normal->design->context, &job);
}

static gamnum_status solve(gn_normal *normal, request asked, double *inflation) {
    GN_CHECK(with_gram(normal, solve_once, asked));
    int64_t p = normal->gram.cols;
    *inflation = 0;
    for (int64_t i = p; i < p * SIDES; i++) {
        *inflation += normal->sides[i] * normal->solutions[i] / PROBES;
    }
    return GAMNUM_OK;
}

gamnum_status gn_normal_solve(gn_normal *normal, double ridge, const double *gradient, double *step,
                              double *inflation) {
    request asked = {.penalty = normal->penalty, .ridge = ridge, .gradient = gradient};
    GN_CHECK(solve(normal, asked, inflation));
    int64_t p = normal->gram.cols;
    for (int64_t j = 0; j < p; j++) {
        step[j] = normal->scale[j] * normal->solutions[j];
    }
    return GAMNUM_OK;
}

gamnum_status gn_normal_triangle(gn_normal *normal, const char *note, gamnum_view r,
                                 double *inflation) {
    request asked = {.factor = gamnum_transposed(r), .note = note};
    GN_CHECK(solve(normal, asked, inflation));
    for (int64_t j = 0; j < r.cols; j++) {
        double *column = gn_at(r, 0, j, 0);
        for (int64_t i = 0; i <= j; i++) {
            column[i] = normal->scale[j] > 0 ? column[i] / normal->scale[j] : 0;
        }
    }
    return GAMNUM_OK;
}

static gamnum_status invert(gn_normal *normal, const request *asked) {
    GN_CHECK(scale(normal, asked));
    return gamnum_chol_inverse(normal->design->context, normal->scaled,
                               gn_packed_like(normal->scaled, asked->inverse),
                               gamnum_vector(asked->logdet, 1), gamnum_none());
}

gamnum_status gn_normal_invert(gn_normal *normal, double *inverse, double *logdet,
                               double *inflation) {
    GN_CHECK(
        with_gram(normal, invert,
                  (request){.penalty = normal->penalty, .inverse = inverse, .logdet = logdet}));
    int64_t p = normal->gram.cols;
    *inflation = 0;
    for (int64_t j = 0; j < p; j++) {
        *inflation += inverse[j + j * p];
        *logdet -= normal->scale[j] > 0 ? 2 * log(normal->scale[j]) : 0;
        for (int64_t i = 0; i < p; i++) {
            inverse[i + j * p] *= normal->scale[i] * normal->scale[j];
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_normal_inverse_root(gn_normal *normal, gamnum_view root) {
    double inflation = 0;
    GN_CHECK(solve(normal, (request){.penalty = normal->penalty, .factor = gamnum_transposed(root)},
                   &inflation));
    gn_trtri(root, GN_UPPER_TRIANGLE);
    for (int64_t j = 0; j < root.cols; j++) {
        double *column = gn_at(root, 0, j, 0);
        for (int64_t i = 0; i <= j; i++) {
            column[i] *= normal->scale[i];
        }
    }
    return GAMNUM_OK;
}

static gamnum_status fetch_scaled(gn_normal *normal, const request *asked) {
    GN_CHECK(run_scaling(normal, asked));
    return gn_on_device(normal->scaled)
               ? gamnum_copy(normal->design->context, normal->scaled, normal->host_scaled)
               : GAMNUM_OK;
}

/* By pivoted Cholesky, which stops where only rounding is left. */
gamnum_status gn_normal_gram_root(gn_normal *normal, gamnum_view root) {
    GN_CHECK(with_gram(normal, fetch_scaled, (request){0}));
    gamnum_view l = normal->host_scaled;
    int rank = 0;
    GN_CHECK(gn_lapack_status(normal->design->context,
                              gn_pstrf(l, 4 * DBL_EPSILON, normal->order, &rank)));
    gn_fill(root, 0);
    for (int64_t i = 0; i < l.rows; i++) {
        double scale = normal->scale[normal->order[i]];
        double *column = gn_at(root, 0, normal->order[i], 0);
        for (int64_t k = 0; scale > 0 && k < gn_min(i + 1, rank); k++) {
            column[k] = gn_element(l, i, k) / scale;
        }
    }
    return GAMNUM_OK;
}
