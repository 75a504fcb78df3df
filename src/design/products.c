/* Products with a design. */
#include "base/elements.h"
#include "src/design/design.h"
#include "src/route/router.h"

#include <stdlib.h>
#include <string.h>

enum { PRODUCT_DOUBLES = 1 << 22 };

static gamnum_status run_product(gamnum_design *design, gn_job *job) {
    GN_CHECK(gn_route(design->context, job));
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        gamnum_view view = job->operand[role];
        if (!(rule->flags & GN_OUT) || !gn_present(view)) {
            continue;
        }
        if (gn_on_host(view) && !gn_all_finite(view, gn_rule_part(rule))) {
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

gamnum_status gn_root_variances(gamnum_design *design, gamnum_view root, double *variances) {
    int64_t n = design->x.rows;
    int64_t width = gn_min(gn_max(PRODUCT_DOUBLES / gn_max(n, 1), 4), root.cols);
    double *product = gn_zeros(n * width);
    gamnum_status status = product ? GAMNUM_OK : gn_no_memory(design->context);
    memset(variances, 0, (size_t)n * sizeof *variances);
    for (int64_t first = 0; first < root.cols && status == GAMNUM_OK; first += width) {
        int64_t cols = gn_min(width, root.cols - first);
        gn_job job =
            gn_by_row_job(design, &gn_op_design_multiply, gn_block(root, 0, first, root.rows, cols),
                          gamnum_matrix(product, n, cols));
        status = gn_route(design->context, &job);
        for (int64_t j = 0; j < cols; j++) {
            for (int64_t i = 0; i < n; i++) {
                variances[i] += product[i + j * n] * product[i + j * n];
            }
        }
    }
    free(product);
    return status;
}

gamnum_status gamnum_design_root_variances(gamnum_design *design, gamnum_view root,
                                           gamnum_view result) {
    static const char call[] = "design_root_variances";
    if (!design) {
        return GAMNUM_INVALID_ARGUMENT;
    }
    gamnum_context *context = design->context;
    int64_t n = design->x.rows;
    GN_CHECK(gn_check_input(context, call, "root", root, design->x.cols, root.cols, GN_ALL));
    GN_CHECK(gn_check_output(context, call, "result", result, n, 1));
    gamnum_view variances = gamnum_vector(gn_zeros(n), n);
    if (!gn_present(variances)) {
        return gn_no_memory(context);
    }
    gamnum_status status = gn_root_variances(design, root, variances.data);
    if (status == GAMNUM_OK && n > 0) {
        gn_copy(variances, result, GN_ALL);
        gn_job no_operands = {.op = &gn_op_design_variances};
        status =
            gn_all_finite(variances, GN_ALL) ? GAMNUM_OK : gn_blame_inputs(design, &no_operands);
    }
    free(variances.data);
    return status;
}
