/* The design object, its products, and the checks on what goes into them. */
#include "src/design/design.h"

#include "base/elements.h"
#include "src/route/devices.h"
#include "src/route/router.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* About the passes of one fit, which share the cost of the upload. */
static const double expected_passes = 8;

enum { SCAN_ELEMENTS = 1 << 17 };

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

static const char *matrix_defect(gamnum_view view) {
    const char *defect = gn_view_defect(view, false);
    if (!defect && (view.type != GAMNUM_F64 || view.count != 1)) {
        return "must be one matrix of doubles";
    }
    return defect;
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
    const char *defect = matrix_defect(x);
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
    **design = (gamnum_design){
        .context = context, .x = x, .cache.expected_uses = expected_passes, .shard.count = 1};
    return GAMNUM_OK;
}

void gn_release_beside(gamnum_design *design) {
    for (int i = 0; i < 2; i++) {
        (void)gamnum_device_free(design->context, design->beside[i].data);
        design->beside[i] = gamnum_none();
    }
}

void gamnum_design_free(gamnum_design *design) {
    if (design) {
        gn_release_beside(design);
        gn_cache_drop(&design->cache);
        free(design);
    }
}

gn_job gn_design_job(gamnum_design *design, const gn_op *op) {
    return (gn_job){.op = op,
                    .operand[GN_DESIGN_X] = design->x,
                    .cache[GN_DESIGN_X] = gn_on_device(design->x) ? NULL : &design->cache};
}

gn_job gn_by_row_job(gamnum_design *design, const gn_op *op, gamnum_view b, gamnum_view result) {
    gn_job job = gn_design_job(design, op);
    job.operand[GN_DESIGN_B] = b;
    job.operand[GN_DESIGN_RESULT] = result;
    return job;
}

/* `view` holds the rows from `first_row` on of what the caller knows as `name`. */
static gamnum_status check_finite(gamnum_context *context, const char *call, const char *name,
                                  gamnum_view view, gn_part part, int64_t first_row) {
    if (gn_all_finite(view, part)) {
        return GAMNUM_OK;
    }
    for (int64_t i = 0; i < view.rows; i++) {
        for (int64_t j = 0; j < (part == GN_LOWER ? i + 1 : view.cols); j++) {
            double value = gn_element(view, i, j);
            if (isfinite(value)) {
                continue;
            }
            char column[32] = "";
            if (view.cols > 1) {
                gn_format(column, sizeof column, ", column %" PRId64, j + 1);
            }
            return gn_fail_at(context, GAMNUM_NOT_FINITE, name, first_row + i + 1,
                              "%s: %s is %s at row %" PRId64 "%s", call, name,
                              isnan(value) ? "NaN" : "infinite", first_row + i + 1, column);
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_check_x(gamnum_design *design, const char *call) {
    if (design->x_is_finite) {
        return GAMNUM_OK;
    }
    gamnum_view x = design->x;
    int64_t block_rows = gn_ceil_div(SCAN_ELEMENTS, x.cols);
    double *memory = gn_allocate(block_rows * x.cols, sizeof(double));
    gamnum_status status = memory ? GAMNUM_OK : gn_no_memory(design->context);
    for (int64_t first = 0; first < x.rows && status == GAMNUM_OK; first += block_rows) {
        gamnum_view block = gamnum_matrix(memory, gn_min(block_rows, x.rows - first), x.cols);
        status = gamnum_copy(design->context, gn_block(x, first, 0, block.rows, x.cols), block);
        if (status == GAMNUM_OK) {
            status = check_finite(design->context, call, "X", block, GN_ALL, first);
        }
    }
    free(memory);
    design->x_is_finite = status == GAMNUM_OK;
    return status;
}

gamnum_status gn_check_shape(gamnum_context *context, const char *call, const char *name,
                             gamnum_view view, int64_t rows, int64_t cols) {
    const char *defect = matrix_defect(view);
    if (defect || gn_on_device(view)) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name, 0, "%s: %s %s", call, name,
                          defect ? defect : "must be in host memory");
    }
    if (view.rows != rows || view.cols != cols) {
        return gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name, 0,
                          "%s: %s is %" PRId64 " x %" PRId64 " but must be %" PRId64 " x %" PRId64,
                          call, name, view.rows, view.cols, rows, cols);
    }
    return GAMNUM_OK;
}

gamnum_status gn_check_input(gamnum_context *context, const char *call, const char *name,
                             gamnum_view view, int64_t rows, int64_t cols, gn_part part) {
    GN_CHECK(gn_check_shape(context, call, name, view, rows, cols));
    return gn_elements(view) ? check_finite(context, call, name, view, part, 0) : GAMNUM_OK;
}

static bool on_host(gamnum_view view) { return gn_present(view) && !gn_on_device(view); }

gamnum_status gn_blame_inputs(gamnum_design *design, const gn_job *job) {
    for (int role = GN_DESIGN_X + 1; role < GN_MAX_OPERANDS; role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        if ((rule->flags & GN_IN) && on_host(job->operand[role])) {
            GN_CHECK(check_finite(design->context, job->op->name, rule->name, job->operand[role],
                                  gn_rule_part(rule), 0));
        }
    }
    GN_CHECK(gn_check_x(design, job->op->name));
    return gn_fail(design->context, GAMNUM_NOT_FINITE, "%s: the result is not finite",
                   job->op->name);
}

static gamnum_status run_product(gamnum_design *design, gn_job *job) {
    GN_CHECK(gn_route(design->context, job));
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        gamnum_view view = job->operand[role];
        if (!(rule->flags & GN_OUT) || !gn_present(view)) {
            continue;
        }
        if (on_host(view) && !gn_all_finite(view, gn_rule_part(rule))) {
            return gn_blame_inputs(design, job);
        }
        if (rule->flags & GN_WHOLE) {
            GN_CHECK(gn_shards_sum_view(design, view));
        }
    }
    return GAMNUM_OK;
}

static gamnum_status run_by_row(gamnum_design *design, const gn_op *op, gamnum_view b,
                                gamnum_view result) {
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    gn_job job = gn_by_row_job(design, op, b, result);
    return run_product(design, &job);
}

gamnum_status gamnum_design_multiply(gamnum_design *design, gamnum_view b, gamnum_view result) {
    return run_by_row(design, &gn_op_design_multiply, b, result);
}

gamnum_status gamnum_design_variances(gamnum_design *design, gamnum_view v, gamnum_view result) {
    return run_by_row(design, &gn_op_design_variances, v, result);
}

gamnum_status gamnum_design_crossprod(gamnum_design *design, gamnum_view w, gamnum_view v,
                                      gamnum_view xtwx, gamnum_view xtv) {
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    gn_job job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_W] = w;
    job.operand[GN_DESIGN_GRAM] = xtwx;
    job.operand[GN_DESIGN_XTV] = xtv;
    job.operand[GN_DESIGN_V] = v;
    return gn_shards_finish(design, run_product(design, &job));
}
