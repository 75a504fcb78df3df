#include "src/fit/solver/normal.h"

#include "base/family/convergence.h"
#include "gpu/backend.h"
#include "src/route/devices.h"
#include "src/route/router.h"

#include <math.h>
#include <stdlib.h>

/* For z with independent entries of unit variance, z' A z has the mean trace(A). */
enum { PROBES = 3, SIDES = 1 + PROBES };

static double probe(int64_t row, int column) {
    uint64_t bits = (uint64_t)(row * PROBES + column + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9U;
    return sqrt(3.0) * (ldexp((double)(bits >> 11), -52) - 1);
}

static void use_host(gn_normal *normal) {
    int64_t p = normal->design->x.cols;
    normal->gram = gamnum_matrix(normal->memory, p, p);
    normal->scaled = gamnum_matrix(normal->memory + p * p, p, p);
}

/* The right-hand sides are followed by their solutions. */
gamnum_status gn_normal_open(gn_normal *normal, gamnum_design *design) {
    int64_t p = design->x.cols;
    *normal =
        (gn_normal){.design = design,
                    .penalty_cache.expected_uses = design->cache.expected_uses,
                    .memory = gn_allocate(p * (2 * p + 1 + 2 * (int64_t)SIDES), sizeof(double))};
    if (!normal->memory) {
        return gn_no_memory(design->context);
    }
    normal->scale = normal->memory + 2 * p * p;
    normal->sides = normal->scale + p;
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

static bool use_beside(gn_normal *normal) {
    gamnum_design *design = normal->design;
    if (!gn_present(design->beside[0]) || !gn_present(design->beside[1])) {
        gn_release_beside(design);
        use_host(normal);
        return false;
    }
    normal->gram = design->beside[0];
    normal->scaled = design->beside[1];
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
        gn_release_beside(design);
    } else if (!gn_present(design->beside[0]) ||
               gn_gpu_locate(design->beside[0].data) != holder.device) {
        gn_release_beside(design);
        for (int i = 0; i < 2; i++) {
            design->beside[i] =
                gn_matrix_beside(design->context, &holder, design->x.cols, design->x.cols);
        }
    }
    use_beside(normal);
}

/* Sends a gram on the host to the design's device matrices, if it has them. */
static void follow_design(gn_normal *normal, gamnum_view gram) {
    if (use_beside(normal) &&
        gamnum_copy(normal->design->context, gram, normal->gram) != GAMNUM_OK) {
        gn_release_beside(normal->design);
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
        design->beside[i] = gamnum_on_device(gram);
        (void)gamnum_device_alloc(design->context, (size_t)gn_bytes(gram), &design->beside[i].data);
    }
    follow_design(normal, gram);
}

static gamnum_status run_source(gn_normal *normal) {
    gn_job job = normal->source;
    job.operand[GN_DESIGN_GRAM] = normal->gram;
    return gn_route(normal->design->context, &job);
}

/* True if `status` may be due to the matrices being on a device, which they then no longer are.
 * A dying device can even make them look like bad arguments. */
static bool retreat(gn_normal *normal, gamnum_status status) {
    if (status >= 0 || !gn_on_device(normal->gram) ||
        normal->design->context->policy.device == GN_DEVICE_GPU) {
        return false;
    }
    normal->host_only = true;
    normal->source.note = "X'WX is formed again: the device that held it failed";
    choose_place(normal);
    return true;
}

gamnum_status gn_normal_form(gn_normal *normal, gn_job job) {
    normal->source = job;
    choose_place(normal);
    gamnum_status status = run_source(normal);
    GN_CHECK(retreat(normal, status) ? run_source(normal) : status);
    normal->source.operand[GN_DESIGN_RESULT] = gamnum_none(); /* never wanted again */
    gamnum_view gram = normal->gram;
    if (!gn_on_device(gram)) { /* this may be the pass that made X resident */
        choose_place(normal);
        follow_design(normal, gram);
    }
    return gn_shards_sum(normal->design, normal->gram.data, gn_elements(normal->gram));
}

static gamnum_status run_scaling(gn_normal *normal, gamnum_view penalty, double ridge) {
    int64_t p = normal->gram.cols;
    gn_job job = {.op = &gn_op_scale_hessian,
                  .operand = {[GN_HESSIAN_GRAM] = normal->gram,
                              [GN_HESSIAN_PENALTY] = penalty,
                              [GN_HESSIAN_DROPPED] = gamnum_vector(normal->dropped, p),
                              [GN_HESSIAN_RESULT] = normal->scaled,
                              [GN_HESSIAN_SCALE] = gamnum_vector(normal->scale, p)},
                  .parameters = &ridge};
    if (gn_on_device(normal->gram) && gn_present(penalty) && !gn_on_device(penalty)) {
        job.cache[GN_HESSIAN_PENALTY] = &normal->penalty_cache;
    }
    return gn_route(normal->design->context, &job);
}

static gamnum_status scale(gn_normal *normal, gamnum_view penalty, double ridge) {
    GN_CHECK(run_scaling(normal, penalty, ridge));
    for (int64_t j = 0; j < normal->gram.cols; j++) {
        if (!(normal->scale[j] < GN_LARGEST_SCALE)) {
            return gn_fail(normal->design->context, GAMNUM_NOT_FINITE,
                           "X'WX + S is out of a double's range");
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_normal_diagonal(gn_normal *normal, double *diagonal) {
    gamnum_status status = run_scaling(normal, gamnum_none(), 0);
    if (retreat(normal, status)) {
        GN_CHECK(run_source(normal));
        status = run_scaling(normal, gamnum_none(), 0);
    }
    for (int64_t j = 0; status == GAMNUM_OK && j < normal->gram.cols; j++) {
        diagonal[j] = 1 / (normal->scale[j] * normal->scale[j]);
    }
    return status;
}

typedef struct solve_request {
    gamnum_view penalty, factor; /* both optional */
    double ridge;
    const double *gradient; /* NULL for zero */
    const char *note;
} solve_request;

static gamnum_status solve_once(gn_normal *normal, const solve_request *request) {
    GN_CHECK(scale(normal, request->penalty, request->ridge));
    int64_t p = normal->gram.cols;
    for (int64_t j = 0; j < p; j++) {
        normal->sides[j] = request->gradient ? normal->scale[j] * request->gradient[j] : 0;
    }
    gn_job job = {.op = &gn_op_chol_solve,
                  .operand = {[GN_CHOL_A] = normal->scaled,
                              [GN_CHOL_B] = gamnum_matrix(normal->sides, p, SIDES),
                              [GN_CHOL_X] = gamnum_matrix(normal->sides + p * SIDES, p, SIDES),
                              [GN_CHOL_L] = request->factor},
                  .note = request->note};
    return gn_route(normal->design->context, &job);
}

static gamnum_status solve(gn_normal *normal, const solve_request *request, double *inflation) {
    gamnum_status status = solve_once(normal, request);
    if (retreat(normal, status)) {
        GN_CHECK(run_source(normal));
        status = solve_once(normal, request);
    }
    GN_CHECK(status);
    int64_t p = normal->gram.cols;
    *inflation = 0;
    for (int64_t i = p; i < p * SIDES; i++) {
        *inflation += normal->sides[i] * normal->sides[i + p * SIDES] / PROBES;
    }
    return GAMNUM_OK;
}

gamnum_status gn_normal_solve(gn_normal *normal, double ridge, const double *gradient, double *step,
                              double *inflation) {
    solve_request request = {.penalty = normal->penalty, .ridge = ridge, .gradient = gradient};
    GN_CHECK(solve(normal, &request, inflation));
    int64_t p = normal->gram.cols;
    for (int64_t j = 0; j < p; j++) {
        step[j] = normal->scale[j] * normal->sides[j + p * SIDES];
    }
    return GAMNUM_OK;
}

gamnum_status gn_normal_triangle(gn_normal *normal, const char *note, gamnum_view r,
                                 double *inflation) {
    solve_request request = {.factor = gamnum_transposed(r), .note = note};
    GN_CHECK(solve(normal, &request, inflation));
    for (int64_t j = 0; j < r.cols; j++) {
        double *column = gn_at(r, 0, j, 0);
        for (int64_t i = 0; i <= j; i++) {
            column[i] = normal->scale[j] > 0 ? column[i] / normal->scale[j] : 0;
        }
    }
    return GAMNUM_OK;
}

static gamnum_status invert(gn_normal *normal, double *inverse, double *logdet) {
    GN_CHECK(scale(normal, normal->penalty, 0));
    return gamnum_chol_inverse(normal->design->context, normal->scaled,
                               gn_packed_like(normal->scaled, inverse), gamnum_vector(logdet, 1),
                               gamnum_none());
}

gamnum_status gn_normal_invert(gn_normal *normal, double *inverse, double *logdet,
                               double *inflation) {
    gamnum_status status = invert(normal, inverse, logdet);
    if (retreat(normal, status)) {
        GN_CHECK(run_source(normal));
        status = invert(normal, inverse, logdet);
    }
    GN_CHECK(status);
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
