#include "src/fit/elimination/careful.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "src/fit/augmented_qr.h"

#include <math.h>
#include <stdlib.h>

/* Against a unit diagonal. Sums over millions of rows leave rounding of nearly this size. */
static const double null_pivot = 1e-12;

static double *at(gamnum_view view, int64_t row, int64_t col) { return gn_at(view, row, col, 0); }

/* Zero for a column of which only rounding is left, as the QR would scale that up again. */
static double scale_of(const gn_careful_problem *problem, int64_t j) {
    double size = fabs(gn_element(problem->sizes, j, j));
    bool real = size > 0 && fabs(gn_element(problem->data, j, j)) > null_pivot * size;
    return real && problem->dropped[j] == 0 ? 1 / sqrt(size) : 0;
}

/* False if the root leaves a negative diagonal entry behind. */
static bool unscale(const gn_careful_problem *problem, gamnum_view l, const int *order, int rank,
                    gamnum_view root) {
    bool semidefinite = true;
    gn_fill(root, 0);
    for (int64_t i = 0; i < l.rows; i++) {
        int64_t j = order[i];
        double scale = scale_of(problem, j);
        double left = gn_element(problem->data, j, j) * scale * scale;
        for (int64_t k = 0; scale > 0 && k < gn_min(i + 1, rank); k++) {
            left -= *at(l, i, k) * *at(l, i, k);
            *at(root, k, j) = *at(l, i, k) / scale;
        }
        semidefinite &= left > -100 * null_pivot;
    }
    return semidefinite;
}

gamnum_status gn_data_root(gamnum_context *context, gn_careful_problem problem, gamnum_view root) {
    int64_t size = problem.data.rows;
    gamnum_view l;
    double *scales = NULL;
    int *order = NULL;
    void *memory =
        GN_WORKSPACE(GN_MATRIX(l, size, size), GN_ARRAY(scales, size), GN_ARRAY(order, size));
    GN_CHECK(memory ? GAMNUM_OK : gn_no_memory(context));
    for (int64_t j = size - 1; j >= 0; j--) {
        scales[j] = scale_of(&problem, j);
        for (int64_t i = j; i < size; i++) {
            *at(l, i, j) = scales[i] * gn_element(problem.data, i, j) * scales[j];
        }
    }
    int rank = 0;
    gamnum_status status = gn_lapack_status(context, gn_pstrf(l, null_pivot, order, &rank));
    if (status == GAMNUM_OK && !unscale(&problem, l, order, rank, root) &&
        problem.has_negative_weights) {
        status = GAMNUM_NOT_POSITIVE_DEFINITE;
    }
    free(memory);
    return status;
}

static gamnum_status factor(gn_augmented_qr *qr, gn_careful_problem problem) {
    GN_CHECK(gn_data_root(qr->context, problem, qr->r));
    GN_CHECK(problem.finds_rank ? gn_augmented_qr_find_rank(qr, qr->r, problem.dropped)
                                : GAMNUM_OK);
    return gn_augmented_qr_factor(qr, problem.dropped);
}

gamnum_status gn_careful_inverse_root(gamnum_context *context, gn_careful_problem problem,
                                      gamnum_view root, gn_careful_result *result) {
    gn_augmented_qr qr;
    gamnum_status status = gn_augmented_qr_open(&qr, context, problem.penalties);
    status = status == GAMNUM_OK ? factor(&qr, problem) : status;
    if (status == GAMNUM_OK) {
        gn_augmented_qr_inverse_root(&qr, root);
        *result = (gn_careful_result){gn_augmented_qr_logdet(&qr), qr.inflation, qr.lost};
    }
    gn_augmented_qr_close(&qr);
    return status;
}
