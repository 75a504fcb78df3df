/* Scaling a fit's Hessian, inverting it, and taking its roots. */
#include "base/elements.h"
#include "base/family/convergence.h"
#include "base/penalties.h"
#include "base/workspace.h"
#include "cpu/backend.h"
#include "cpu/blas/lapack.h"
#include "cpu/blas/triangular.h"

#include <stdlib.h>

static double *column_of(gamnum_view matrix, int64_t j) { return gn_at(matrix, 0, j, 0); }

static void scale_lower(gamnum_view matrix, const double *scale) {
    for (int64_t j = 0; j < matrix.cols; j++) {
        double *column = column_of(matrix, j);
        double column_scale = scale[j];
        for (int64_t i = j; i < matrix.rows; i++) {
            column[i] = scale[i] * column[i] * column_scale;
        }
    }
}

static gamnum_status scale_hessian(const gn_job *job, gn_result *result) {
    (void)result;
    const gn_hessian_parameters *parameters = job->parameters;
    gamnum_view hessian = job->operand[GN_HESSIAN_RESULT];
    gamnum_view penalty = job->operand[GN_HESSIAN_PENALTY];
    gamnum_view dropped = job->operand[GN_HESSIAN_DROPPED];
    double *scale = job->operand[GN_HESSIAN_SCALE].data;
    gn_copy(job->operand[GN_HESSIAN_A], hessian, GN_LOWER);
    if (gn_present(job->operand[GN_HESSIAN_NUMBERS])) {
        gn_penalties_add_to(parameters->penalties, hessian.data);
    }
    for (int64_t j = 0; j < job->n; j++) {
        double *column = column_of(hessian, j);
        for (int64_t i = j; gn_present(penalty) && i < job->n; i++) {
            column[i] += gn_element(penalty, i, j);
        }
        bool is_dropped = gn_present(dropped) && gn_element(dropped, j, 0) != 0;
        scale[j] = is_dropped ? 0 : gn_hessian_scale(column[j]);
    }
    scale_lower(hessian, scale);
    for (int64_t j = 0; j < job->n; j++) {
        double *diagonal = column_of(hessian, j) + j;
        *diagonal = scale[j] == 0 ? 1 : *diagonal + parameters->ridge;
    }
    return GAMNUM_OK;
}

static void copy_diagonal(gamnum_view matrix, double *diagonal) {
    for (int64_t j = 0; j < matrix.cols; j++) {
        diagonal[j] = column_of(matrix, j)[j];
    }
}

static gamnum_status invert_hessian(const gn_job *job, gn_result *result) {
    (void)result;
    gamnum_view l = job->operand[GN_HESSIAN_A];
    gamnum_view inverse = job->operand[GN_HESSIAN_RESULT];
    gamnum_view root = job->operand[GN_HESSIAN_ROOT];
    gamnum_view diagonals = job->operand[GN_HESSIAN_DIAGONALS];
    const double *scale = job->operand[GN_HESSIAN_SCALE].data;
    copy_diagonal(l, column_of(diagonals, 0));
    if (gn_present(inverse)) {
        gn_copy(l, inverse, GN_LOWER);
        gn_invert_lower(inverse);
        gn_lauum(inverse);
        copy_diagonal(inverse, column_of(diagonals, 1));
        scale_lower(inverse, scale);
        gn_mirror_lower(inverse);
    }
    if (gn_present(root)) {
        gn_copy(l, root, GN_LOWER);
        gn_invert_lower(root);
        gn_mirror_lower(root);
        for (int64_t j = 0; j < root.cols; j++) {
            double *column = column_of(root, j);
            for (int64_t i = 0; i < root.rows; i++) {
                column[i] = i <= j ? scale[i] * column[i] : 0;
            }
        }
    }
    return GAMNUM_OK;
}

static gamnum_status gram_root(const gn_job *job, gn_result *result) {
    gamnum_view root = job->operand[GN_HESSIAN_ROOT];
    const double *scale = job->operand[GN_HESSIAN_SCALE].data;
    gamnum_view r;
    int *order = NULL;
    int rank = 0;
    void *memory = GN_UNZEROED_WORKSPACE(GN_MATRIX(r, job->n, job->n), GN_ARRAY(order, job->n));
    gn_copy(job->operand[GN_HESSIAN_A], root, GN_LOWER);
    if (!memory || gn_pstrf(root, GN_LEAST_PIVOT, order, &rank) < 0) {
        free(memory);
        return gn_result_fail(result, GAMNUM_OUT_OF_MEMORY, "no memory for the root of X'WX");
    }
    gn_copy(root, gamnum_transposed(r), GN_LOWER);
    for (int64_t j = 0; j < job->n; j++) {
        double column_scale = scale[order[j]];
        const double *from = column_of(r, j);
        double *to = column_of(root, order[j]);
        for (int64_t k = 0; k < job->n; k++) {
            to[k] = column_scale > 0 && k < rank ? from[k] / column_scale : 0;
        }
    }
    free(memory);
    return GAMNUM_OK;
}

const gn_cpu_kernel gn_cpu_scale_hessian = {"scale_hessian", GN_OP_BIT(SCALE_HESSIAN), NULL,
                                            scale_hessian};
const gn_cpu_kernel gn_cpu_invert_hessian = {"lapack", GN_OP_BIT(INVERT_HESSIAN), NULL,
                                             invert_hessian};
const gn_cpu_kernel gn_cpu_gram_root = {"lapack", GN_OP_BIT(GRAM_ROOT), NULL, gram_root};
