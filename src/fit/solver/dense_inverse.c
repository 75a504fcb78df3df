#include "src/fit/solver/dense_inverse.h"

#include "base/workspace.h"
#include "src/fit/hat.h"
#include "src/route/router.h"

#include <stdlib.h>

gamnum_status gn_need_dense_inverse(gn_solver *solver) {
    gn_inverse_parts *parts = &solver->inverse;
    int64_t p = solver->p;
    int64_t rows = solver->penalties->rows;
    if (!parts->memory) {
        parts->memory = GN_WORKSPACE(GN_MATRIX(parts->whole, p, p), GN_MATRIX(parts->root, p, p),
                                     GN_MATRIX(parts->times_penalties, p, rows),
                                     GN_MATRIX(parts->penalty_hat, rows, rows));
    }
    return parts->memory ? GAMNUM_OK : gn_no_memory(solver->design->context);
}

gamnum_status gn_dense_solve(gn_solver *solver, gamnum_view right, gamnum_view solution) {
    const gn_inverse_parts *parts = &solver->inverse;
    if (!parts->from_root) {
        gn_gemm(1, parts->whole, GN_AS_IS, right, GN_AS_IS, 0, solution);
        return GAMNUM_OK;
    }
    gamnum_view half = gn_packed_like(right, gn_zeros(gn_elements(right)));
    if (!gn_present(half)) {
        return gn_no_memory(solver->design->context);
    }
    gn_gemm(1, parts->root, GN_TRANSPOSE, right, GN_AS_IS, 0, half);
    gn_gemm(1, parts->root, GN_AS_IS, half, GN_AS_IS, 0, solution);
    free(half.data);
    return GAMNUM_OK;
}

gamnum_status gn_dense_row_variances(gn_solver *solver, double *variances) {
    gamnum_design *design = solver->design;
    const gn_inverse_parts *parts = &solver->inverse;
    GN_CHECK(gn_need_dense_inverse(solver));
    gamnum_view matrix = gn_would_cancel(parts) ? parts->root : parts->whole;
    GN_CHECK(gn_shards_broadcast(design, 0, matrix.data, gn_elements(matrix)));
    if (gn_would_cancel(parts)) {
        return gn_root_variances(design, matrix, variances);
    }
    gn_job job = gn_by_row_job(design, &gn_op_design_variances, matrix,
                               gamnum_vector(variances, design->x.rows));
    return gn_route(design->context, &job);
}

gamnum_status gn_dense_penalty_hat(gn_solver *solver, const int64_t *places, gamnum_view hat) {
    gn_place_hat(solver->inverse.penalty_hat, places, hat);
    return GAMNUM_OK;
}
