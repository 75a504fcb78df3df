#include "src/design/design.h"

#include "src/route/devices.h"

#include <stdlib.h>

/* About the passes of one fit, which share the cost of the upload. */
static const double expected_passes = 8;

gamnum_status gn_no_memory(gamnum_context *context) {
    return gn_fail(context, GAMNUM_OUT_OF_MEMORY, "there is not enough memory");
}

double *gn_zeros(int64_t length) { return calloc((size_t)gn_max(length, 1), sizeof(double)); }

gamnum_status gn_lapack_status(gamnum_context *context, int info) {
    if (info == GAMNUM_OUT_OF_MEMORY) {
        return gn_no_memory(context);
    }
    return info < 0 ? gn_fail(context, GAMNUM_TOO_LARGE, "a matrix is too large for LAPACK")
                    : GAMNUM_OK;
}

gamnum_status gamnum_design_create(gamnum_context *context, gamnum_view x, gamnum_design **design) {
    if (design) {
        *design = NULL;
    }
    if (!context) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    if (!design) {
        return gn_fail(context, GAMNUM_INVALID_ARGUMENT, "design_create: design is NULL");
    }
    const char *defect = gn_matrix_defect(x);
    if (defect || x.cols == 0) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, "x", 0, "design_create: x %s",
                          defect ? defect : "has no columns");
    }
    if (x.cols > GN_MAX_COLUMNS) {
        return gn_fail_at(context, GAMNUM_TOO_LARGE, "x", 0,
                          "design_create: x has more than %d columns", GN_MAX_COLUMNS);
    }
    *design = malloc(sizeof **design);
    if (!*design) {
        return gn_no_memory(context);
    }
    **design = (gamnum_design){.context = context,
                               .x = x,
                               .cache.expected_uses = expected_passes,
                               .expanded_cache.expected_uses = expected_passes,
                               .shard.count = 1};
    return GAMNUM_OK;
}

void gn_free_device_matrices(gamnum_design *design) {
    for (int i = 0; i < 2; i++) {
        (void)gamnum_device_free(design->context, design->device_matrices[i].data);
        design->device_matrices[i] = gamnum_none();
    }
}

void gamnum_design_free(gamnum_design *design) {
    if (design) {
        gn_free_device_matrices(design);
        gn_cache_drop(&design->cache);
        gn_cache_drop(&design->expanded_cache);
        gn_terms_free(design->terms);
        free(design);
    }
}

gn_job gn_design_job(gamnum_design *design, const gn_op *op) {
    gn_job job = {.op = op, .terms = design->terms, .operand[GN_DESIGN_X] = design->x};
    if (!gn_on_device(design->x)) {
        job.cache[GN_DESIGN_X] =
            design->terms && !gn_job_is_compact(&job) ? &design->expanded_cache : &design->cache;
    }
    return job;
}

gn_job gn_by_row_job(gamnum_design *design, const gn_op *op, gamnum_view b, gamnum_view result) {
    gn_job job = gn_design_job(design, op);
    job.operand[GN_DESIGN_B] = b;
    job.operand[GN_DESIGN_RESULT] = result;
    return job;
}
