#include "src/fit/solver/normal.h"

#include "base/workspace.h"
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

void gn_normal_forget_factor(gn_normal *normal) {
    normal->factored = normal->inverted = false;
    if (gn_on_device(normal->inverse)) {
        (void)gamnum_device_free(normal->design->context, normal->inverse.data);
    }
    normal->inverse = normal->host_inverse;
}

static void use_host(gn_normal *normal) {
    normal->gram = normal->host_gram;
    normal->scaled = normal->host_scaled;
}

gamnum_status gn_normal_open(gn_normal *normal, gamnum_design *design) {
    int64_t p = design->x.cols;
    const gn_cache empty = {.expected_uses = design->cache.expected_uses};
    *normal = (gn_normal){.design = design, .penalty_cache = empty, .numbers_cache = empty};
    normal->memory = GN_UNZEROED_WORKSPACE(
        GN_MATRIX(normal->host_gram, p, p), GN_MATRIX(normal->host_scaled, p, p),
        GN_MATRIX(normal->host_inverse, p, p), GN_MATRIX(normal->diagonals, p, 2),
        GN_ARRAY(normal->scale, p), GN_ARRAY_2D(normal->sides, p, SIDES),
        GN_ARRAY_2D(normal->solutions, p, SIDES), GN_ARRAY(normal->source_beta, p),
        GN_ARRAY(normal->dropped_in_factor, p));
    if (!normal->memory) {
        return gn_no_memory(design->context);
    }
    for (int64_t i = 0; i < p * PROBES; i++) {
        normal->sides[p + i] = probe(i % p, (int)(i / p));
    }
    use_host(normal);
    gn_normal_forget_factor(normal);
    return GAMNUM_OK;
}

void gn_normal_close(gn_normal *normal) {
    gn_normal_forget_factor(normal);
    gn_cache_drop(&normal->penalty_cache);
    gn_cache_drop(&normal->numbers_cache);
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

static gn_cache holder_of(gamnum_view on_device) {
    return (gn_cache){.copy = on_device, .device = gn_gpu_locate(on_device.data)};
}

gamnum_view gn_normal_matrix_beside(const gn_normal *normal) {
    gamnum_view gram = normal->gram;
    gn_cache holder = gn_on_device(gram) ? holder_of(gram) : (gn_cache){.device = -1};
    return holder.device < 0
               ? gamnum_none()
               : gn_matrix_beside(normal->design->context, &holder, gram.rows, gram.cols);
}

static void choose_place(gn_normal *normal) {
    gamnum_design *design = normal->design;
    gn_cache holder =
        gn_on_device(design->x) && gn_gpu_is_loaded() ? holder_of(design->x) : design->cache;
    gn_normal_forget_factor(normal);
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

gamnum_status gn_with_normal(gn_normal *normal, gn_normal_action action, const void *request) {
    gamnum_status status = action(normal, request);
    if (!move_to_host(normal, status)) {
        return status;
    }
    normal->source.note = formed_again;
    GN_CHECK(run_into_gram(normal, normal->source));
    return action(normal, request);
}

gamnum_status gn_normal_form(gn_normal *normal, gn_job job) {
    keep_source(normal, job);
    normal->worth_moving = false;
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

/* ---- Scaling and factoring ---- */

gn_job gn_normal_penalty_job(gn_normal *normal, const gn_op *op,
                             const gn_hessian_parameters *parameters) {
    gn_job job = {.op = op, .parameters = parameters};
    if (parameters->penalties && parameters->penalties->block_count > 0) {
        job.operand[GN_HESSIAN_NUMBERS] = parameters->penalties->numbers;
        job.cache[GN_HESSIAN_NUMBERS] = gn_on_device(normal->gram) ? &normal->numbers_cache : NULL;
    }
    return job;
}

static gamnum_status run_scaling(gn_normal *normal, bool penalized, double ridge) {
    int64_t p = normal->gram.cols;
    const gn_hessian_parameters parameters = {penalized ? normal->penalties : NULL, ridge};
    gn_job job = gn_normal_penalty_job(normal, &gn_op_scale_hessian, &parameters);
    job.operand[GN_HESSIAN_A] = normal->gram;
    job.operand[GN_HESSIAN_PENALTY] = penalized ? normal->penalty : gamnum_none();
    job.operand[GN_HESSIAN_DROPPED] = gamnum_vector(normal->dropped, p);
    job.operand[GN_HESSIAN_RESULT] = normal->scaled;
    job.operand[GN_HESSIAN_SCALE] = gamnum_vector(normal->scale, p);
    if (gn_on_device(normal->gram) && gn_on_host(job.operand[GN_HESSIAN_PENALTY])) {
        job.cache[GN_HESSIAN_PENALTY] = &normal->penalty_cache;
    }
    normal->factored = normal->inverted = false;
    return gn_route(normal->design->context, &job);
}

static gamnum_status scale_gram(gn_normal *normal, const void *request) {
    (void)request;
    return run_scaling(normal, false, 0);
}

gamnum_status gn_normal_diagonal(gn_normal *normal, double *diagonal) {
    gamnum_status status = gn_with_normal(normal, scale_gram, NULL);
    for (int64_t j = 0; status == GAMNUM_OK && j < normal->gram.cols; j++) {
        diagonal[j] = 1 / (normal->scale[j] * normal->scale[j]);
    }
    return status;
}

static gamnum_status take_gram_root(gn_normal *normal, const void *root) {
    GN_CHECK(run_scaling(normal, false, 0));
    gn_job job = {.op = &gn_op_gram_root,
                  .operand = {[GN_HESSIAN_A] = normal->scaled,
                              [GN_HESSIAN_SCALE] = gamnum_vector(normal->scale, normal->gram.cols),
                              [GN_HESSIAN_ROOT] = *(const gamnum_view *)root}};
    return gn_route(normal->design->context, &job);
}

gamnum_status gn_normal_gram_root(gn_normal *normal, gamnum_view root) {
    return gn_with_normal(normal, take_gram_root, &root);
}

typedef struct solve_request {
    bool penalized;
    double ridge;
    const double *gradient; /* NULL for zero */
    gamnum_view factor;     /* optional */
    const char *note;
} solve_request;

static void scale_gradient(gn_normal *normal, const double *gradient) {
    for (int64_t j = 0; j < normal->gram.cols; j++) {
        normal->sides[j] = gradient ? normal->scale[j] * gradient[j] : 0;
    }
}

static gamnum_status factor_and_solve(gn_normal *normal, const void *request) {
    const solve_request *asked = request;
    int64_t p = normal->gram.cols;
    GN_CHECK(run_scaling(normal, asked->penalized, asked->ridge));
    for (int64_t j = 0; j < p; j++) {
        if (!(normal->scale[j] < GN_LARGEST_SCALE)) {
            return gn_fail(normal->design->context, GAMNUM_NOT_FINITE,
                           "X'WX + S is out of a double's range");
        }
    }
    scale_gradient(normal, asked->gradient);
    gn_job job = {.op = &gn_op_chol_solve,
                  .operand = {[GN_CHOL_A] = normal->scaled,
                              [GN_CHOL_B] = gamnum_matrix(normal->sides, p, SIDES),
                              [GN_CHOL_X] = gamnum_matrix(normal->solutions, p, SIDES),
                              [GN_CHOL_L] = asked->factor},
                  .note = asked->note};
    GN_CHECK(gn_route(normal->design->context, &job));
    normal->inflation = 0;
    for (int64_t i = p; i < p * SIDES; i++) {
        normal->inflation += normal->sides[i] * normal->solutions[i] / PROBES;
    }
    return GAMNUM_OK;
}

static bool has_factor(const gn_normal *normal) {
    return normal->factored && memcmp(normal->dropped, normal->dropped_in_factor,
                                      (size_t)normal->gram.cols * sizeof(double)) == 0;
}

static gamnum_status solve_by_kept_factor(gn_normal *normal, const void *gradient) {
    int64_t p = normal->gram.cols;
    if (has_factor(normal)) {
        scale_gradient(normal, gradient);
        return gamnum_chol_backsolve(normal->design->context, normal->scaled,
                                     gamnum_vector(normal->sides, p),
                                     gamnum_vector(normal->solutions, p), gamnum_none());
    }
    if (normal->worth_moving) {
        normal->worth_moving = false;
        gn_normal_move_to_device(normal);
    }
    const solve_request asked = {.penalized = true, .gradient = gradient, .factor = normal->scaled};
    GN_CHECK(factor_and_solve(normal, &asked));
    memcpy(normal->dropped_in_factor, normal->dropped, (size_t)p * sizeof(double));
    normal->factored = true;
    return GAMNUM_OK;
}

gamnum_status gn_normal_need_factor(gn_normal *normal) {
    return has_factor(normal) ? GAMNUM_OK : solve_by_kept_factor(normal, NULL);
}

static gamnum_status take_step(const gn_normal *normal, gamnum_status status, double *step,
                               double *inflation) {
    GN_CHECK(status);
    for (int64_t j = 0; j < normal->gram.cols; j++) {
        step[j] = normal->scale[j] * normal->solutions[j];
    }
    *inflation = normal->inflation;
    return GAMNUM_OK;
}

gamnum_status gn_normal_solve(gn_normal *normal, const double *gradient, double *step,
                              double *inflation) {
    return take_step(normal, gn_with_normal(normal, solve_by_kept_factor, gradient), step,
                     inflation);
}

gamnum_status gn_normal_solve_with_ridge(gn_normal *normal, double ridge, const double *gradient,
                                         double *step, double *inflation) {
    const solve_request asked = {.penalized = true, .ridge = ridge, .gradient = gradient};
    return take_step(normal, gn_with_normal(normal, factor_and_solve, &asked), step, inflation);
}

gamnum_status gn_normal_triangle(gn_normal *normal, const char *note, gamnum_view r,
                                 double *inflation) {
    const solve_request asked = {.factor = gamnum_transposed(r), .note = note};
    GN_CHECK(gn_with_normal(normal, factor_and_solve, &asked));
    *inflation = normal->inflation;
    for (int64_t j = 0; j < r.cols; j++) {
        double *column = gn_at(r, 0, j, 0);
        for (int64_t i = 0; i <= j; i++) {
            column[i] = normal->scale[j] > 0 ? column[i] / normal->scale[j] : 0;
        }
    }
    return GAMNUM_OK;
}
