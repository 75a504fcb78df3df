#include "src/fit/overlap/graded_qr.h"

#include "base/workspace.h"

#include <math.h>
#include <stdlib.h>

gamnum_status gn_graded_qr_open(gamnum_context *context, gamnum_view matrix, const double *sizes,
                                gn_graded_qr *factor) {
    int64_t rows = matrix.rows;
    int64_t cols = matrix.cols;
    *factor = (gn_graded_qr){0};
    factor->memory = GN_WORKSPACE(GN_MATRIX(factor->qr, rows, cols), GN_ARRAY(factor->tau, cols),
                                  GN_ARRAY(factor->rows, rows), GN_ARRAY(factor->columns, cols));
    if (!factor->memory) {
        return gn_no_memory(context);
    }
    gn_sized_row *order = factor->rows;
    for (int64_t j = 0; j < cols; j++) {
        for (int64_t i = 0; i < rows; i++) {
            order[i].size = gn_larger(fabs(gn_element(matrix, i, j)), order[i].size);
        }
    }
    for (int64_t i = 0; i < rows; i++) {
        order[i] = (gn_sized_row){(sizes ? sizes[i] : 1) * order[i].size, i};
    }
    gn_sort_rows(order, rows);
    for (int64_t j = 0; j < cols; j++) {
        double *column = gn_at(factor->qr, 0, j, 0);
        for (int64_t i = 0; i < rows; i++) {
            int64_t source = order[i].source;
            column[i] = (sizes ? sizes[source] : 1) * gn_element(matrix, source, j);
        }
    }
    return gn_lapack_status(
        context,
        gn_geqp3(factor->qr, gamnum_vector(factor->tau, gn_min(rows, cols)), factor->columns));
}

void gn_graded_qr_close(gn_graded_qr *factor) { free(factor->memory); }

double gn_graded_qr_logdet(const gn_graded_qr *factor) {
    double sum = 0;
    for (int64_t k = 0; k < factor->qr.cols; k++) {
        sum += 2 * log(fabs(gn_element(factor->qr, k, k)));
    }
    return sum;
}

gamnum_status gn_graded_qr_take_q(gamnum_context *context, const gn_graded_qr *factor,
                                  gamnum_view q) {
    gamnum_view sorted = gn_block(factor->qr, 0, 0, q.rows, q.cols);
    GN_CHECK(gn_lapack_status(context, gn_orgqr(sorted, gamnum_vector(factor->tau, q.cols))));
    for (int64_t j = 0; j < q.cols; j++) {
        double *column = gn_at(q, 0, j, 0);
        for (int64_t i = 0; i < q.rows; i++) {
            column[factor->rows[i].source] = gn_element(sorted, i, j);
        }
    }
    return GAMNUM_OK;
}

gamnum_status gn_graded_logdet(gamnum_context *context, gamnum_view a, double *logdet) {
    if (a.cols == 1) {
        *logdet = 2 * log(gn_nrm2(a));
        return GAMNUM_OK;
    }
    gn_graded_qr factor;
    gamnum_status status = gn_graded_qr_open(context, a, NULL, &factor);
    *logdet = status == GAMNUM_OK ? gn_graded_qr_logdet(&factor) : 0;
    gn_graded_qr_close(&factor);
    return status;
}
