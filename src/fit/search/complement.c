#include "src/fit/search/complement.h"

#include "base/elements.h"
#include "base/workspace.h"
#include "cpu/blas/lapack.h"

#include <stdlib.h>

static double *at(gamnum_view matrix, int64_t row, int64_t col) {
    return gn_at(matrix, row, col, 0);
}

gamnum_status gn_complement_open(gn_complement *complement, gamnum_context *context, int64_t order,
                                 int64_t most_rank) {
    *complement = (gn_complement){.context = context};
    complement->memory = GN_WORKSPACE(GN_MATRIX(complement->matrix, order, order),
                                      GN_MATRIX(complement->vectors, most_rank, most_rank),
                                      GN_ARRAY(complement->values, most_rank),
                                      GN_MATRIX(complement->columns, order, most_rank),
                                      GN_MATRIX(complement->rotated, order, most_rank));
    return complement->memory ? GAMNUM_OK : gn_no_memory(context);
}

void gn_complement_close(gn_complement *complement) { free(complement->memory); }

void gn_complement_from_hat(const gn_complement *complement, int64_t rows) {
    for (int64_t j = 0; j < rows; j++) {
        double *column = at(complement->matrix, 0, j);
        for (int64_t i = j; i < rows; i++) {
            column[i] = (i == j) - column[i];
        }
    }
}

gamnum_status gn_complement_select(gn_complement *complement, int64_t first, int64_t rank) {
    complement->first = first;
    complement->vectors = gamnum_matrix(complement->vectors.data, rank, rank);
    gn_copy(gn_block(complement->matrix, first, first, rank, rank), complement->vectors, GN_LOWER);
    int info = gn_syevd(complement->vectors, gamnum_vector(complement->values, rank), true);
    for (int64_t i = 0; i < rank; i++) {
        complement->values[i] = fmin(complement->values[i], 1);
    }
    return gn_lapack_status(complement->context, info);
}

static bool is_zero(gamnum_view row) {
    for (int64_t j = 0; j < row.cols; j++) {
        if (*at(row, 0, j) != 0) {
            return false;
        }
    }
    return true;
}

/* The diagonal block outside which the `rank` columns from `*first` are zero, and their place in
 * it. The total penalty's complement couples only penalties that overlap. */
static gamnum_view coupled_block(gamnum_view matrix, int64_t *first, int64_t rank) {
    int64_t low = 0;
    int64_t high = matrix.rows;
    while (low < *first && is_zero(gamnum_transposed(gn_block(matrix, *first, low, rank, 1)))) {
        low++;
    }
    while (high > *first + rank && is_zero(gn_block(matrix, high - 1, *first, 1, rank))) {
        high--;
    }
    *first -= low;
    return gn_block(matrix, low, low, high - low, high - low);
}

/* The parts of a block's columns above and below it, in a lower triangle. */
static gamnum_view part_before(gamnum_view matrix, int64_t first, int64_t rank) {
    return gamnum_transposed(gn_block(matrix, first, 0, rank, first));
}

static gamnum_view part_after(gamnum_view matrix, int64_t first, int64_t rank) {
    return gn_block(matrix, first + rank, first, matrix.rows - first - rank, rank);
}

static gamnum_view rotate(const gn_complement *complement, gamnum_view matrix, int64_t first) {
    int64_t rank = complement->vectors.cols;
    gamnum_view after = part_after(matrix, first, rank);
    gamnum_view columns = gamnum_matrix(complement->columns.data, matrix.rows, rank);
    gamnum_view rotated = gamnum_matrix(complement->rotated.data, matrix.rows, rank);
    gn_fill(columns, 0);
    gn_copy(part_before(matrix, first, rank), gn_block(columns, 0, 0, first, rank), GN_ALL);
    gn_copy(after, gn_block(columns, first + rank, 0, after.rows, rank), GN_ALL);
    gn_gemm(1, columns, GN_AS_IS, complement->vectors, GN_AS_IS, 0, rotated);
    return rotated;
}

gamnum_view gn_complement_coupling(const gn_complement *complement) {
    return rotate(complement, complement->matrix, complement->first);
}

void gn_complement_update(const gn_complement *complement, double factor) {
    int64_t first = complement->first;
    int64_t rank = complement->vectors.cols;
    gamnum_view matrix = coupled_block(complement->matrix, &first, rank);
    gamnum_view rotated = rotate(complement, matrix, first);
    gamnum_view columns = gn_packed_like(rotated, complement->columns.data);
    gn_fill(gn_block(matrix, first, first, rank, rank), 0);
    for (int64_t k = 0; k < rank; k++) {
        double d = gn_complement_growth(complement, k, factor);
        double own = sqrt(factor) / d;
        double others = sqrt(fabs(factor - 1) / d);
        double *from = at(rotated, 0, k);
        double *to = at(columns, 0, k);
        for (int64_t i = 0; i < matrix.rows; i++) {
            to[i] = from[i] * own;
            from[i] *= others;
        }
        *at(matrix, first + k, first + k) = complement->values[k] / d;
    }
    gn_syrk(factor > 1 ? 1 : -1, rotated, GN_AS_IS, 1, matrix);
    gamnum_view after = part_after(matrix, first, rank);
    gn_copy(gn_block(columns, 0, 0, first, rank), part_before(matrix, first, rank), GN_ALL);
    gn_copy(gn_block(columns, first + rank, 0, after.rows, rank), after, GN_ALL);
}
