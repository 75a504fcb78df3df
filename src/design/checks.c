/* Checks on what goes into a call on a design, which name the operand and row at fault. */
#include "base/elements.h"
#include "src/design/design.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { SCAN_ELEMENTS = 1 << 17 };

const char *gn_matrix_defect(gamnum_view view) {
    const char *defect = gn_view_defect(view, false);
    if (!defect && (view.type != GAMNUM_F64 || view.count != 1)) {
        return "must be one matrix of doubles";
    }
    return defect;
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
    const char *defect = gn_matrix_defect(view);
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

gamnum_status gn_check_output(gamnum_context *context, const char *call, const char *name,
                              gamnum_view view, int64_t rows, int64_t cols) {
    GN_CHECK(gn_check_shape(context, call, name, view, rows, cols));
    const char *defect = gn_view_defect(view, true);
    return defect ? gn_fail_at(context, GAMNUM_INVALID_ARGUMENT, name, 0, "%s: %s %s", call, name,
                               defect)
                  : GAMNUM_OK;
}

gamnum_status gn_check_input(gamnum_context *context, const char *call, const char *name,
                             gamnum_view view, int64_t rows, int64_t cols, gn_part part) {
    GN_CHECK(gn_check_shape(context, call, name, view, rows, cols));
    return gn_elements(view) ? check_finite(context, call, name, view, part, 0) : GAMNUM_OK;
}

gamnum_status gn_blame_inputs(gamnum_design *design, const gn_job *job) {
    for (int role = GN_DESIGN_X + 1; role < GN_MAX_OPERANDS; role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        if ((rule->flags & GN_IN) && gn_on_host(job->operand[role])) {
            GN_CHECK(check_finite(design->context, job->op->name, rule->name, job->operand[role],
                                  gn_rule_part(rule), 0));
        }
    }
    GN_CHECK(gn_check_x(design, job->op->name));
    return gn_fail(design->context, GAMNUM_NOT_FINITE, "%s: the result is not finite",
                   job->op->name);
}
