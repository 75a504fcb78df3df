/* The diagonally scaled Hessian of a fit. */
#include "base/family/convergence.h"
#include "cpu/backend.h"

static double hessian_at(const gamnum_view *operand, int64_t i, int64_t j) {
    gamnum_view penalty = operand[GN_HESSIAN_PENALTY];
    return gn_element(operand[GN_HESSIAN_GRAM], i, j) +
           (gn_present(penalty) ? gn_element(penalty, i, j) : 0);
}

static gamnum_status run_scaling(const gn_job *job, gn_result *result) {
    (void)result;
    const gamnum_view *operand = job->operand;
    gamnum_view scale = operand[GN_HESSIAN_SCALE];
    gamnum_view dropped = operand[GN_HESSIAN_DROPPED];
    double ridge = *(const double *)job->parameters;
    for (int64_t j = 0; j < job->n; j++) {
        bool is_dropped = gn_present(dropped) && gn_element(dropped, j, 0) != 0;
        *(double *)gn_at(scale, j, 0, 0) =
            is_dropped ? 0 : gn_hessian_scale(hessian_at(operand, j, j));
    }
    for (int64_t j = 0; j < job->n; j++) {
        double column_scale = gn_element(scale, j, 0);
        for (int64_t i = 0; i < job->n; i++) {
            double value =
                i < j ? 0 : gn_element(scale, i, 0) * hessian_at(operand, i, j) * column_scale;
            if (i == j) {
                value = column_scale == 0 ? 1 : value + ridge;
            }
            *(double *)gn_at(operand[GN_HESSIAN_RESULT], i, j, 0) = value;
        }
    }
    return GAMNUM_OK;
}

const gn_cpu_kernel gn_cpu_hessian = {
    .name = "scale_hessian", .ops = GN_OP_BIT(SCALE_HESSIAN), .run = run_scaling};
