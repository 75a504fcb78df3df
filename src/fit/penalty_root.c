#include "src/fit/penalty_root.h"

#include "base/workspace.h"
#include "cpu/blas/lapack.h"

#include <math.h>
#include <stdlib.h>

/* What a root may leave unexplained: half of a double's digits. */
static const double largest_remainder = 1e-8;

typedef struct root_work {
    gamnum_view s, factor;
    double *norms;
    int *order;
    int rank;
} root_work;

static double scaled_entry(const root_work *work, int64_t i, int64_t j) {
    return gn_element(work->s, gn_max(i, j), gn_min(i, j)) / work->norms[i] / work->norms[j];
}

/* A null space begins with a steep fall in the pivots. Small ones that come without it are real,
 * as in the sum of a huge penalty and a modest one. */
static int pivots_before_gap(const root_work *work) {
    double previous = 1;
    for (int k = 0; k < work->rank; k++) {
        double pivot = gn_element(work->factor, k, k) * gn_element(work->factor, k, k);
        if (pivot < GN_NULL_PIVOT * (double)work->s.rows && pivot < previous / 100) {
            return k;
        }
        previous = pivot;
    }
    return work->rank;
}

static int factor_scaled(root_work *work) {
    int64_t size = work->s.rows;
    double *factor = work->factor.data;
    for (int64_t j = 0; j < size; j++) {
        for (int64_t i = j; i < size; i++) {
            factor[i + j * size] = scaled_entry(work, i, j);
        }
    }
    int info = gn_pstrf(work->factor, 4 * DBL_EPSILON, work->order, &work->rank);
    if (info < 0) {
        return info;
    }
    int64_t rank = work->rank = pivots_before_gap(work);
    int64_t rest = size - rank;
    gamnum_view explained = gn_block(work->factor, rank, rank, rest, rest);
    if (rest > 0 && rank > 0) {
        gn_syrk(1, gn_block(work->factor, rank, 0, rest, rank), GN_AS_IS, 0, explained);
    }
    for (int64_t j = rank; j < size; j++) {
        for (int64_t i = j; i < size; i++) {
            double entry = scaled_entry(work, work->order[i], work->order[j]);
            if (!(fabs(entry - (rank ? factor[i + j * size] : 0)) <= largest_remainder)) {
                return work->order[i] + 1;
            }
        }
    }
    return 0;
}

/* A unit diagonal keeps the small part of a penalty on columns of very different scale. But where
 * a diagonal entry is itself rounding, only the scale of the whole block makes sense. */
static int factor_block(root_work *work) {
    int64_t size = work->s.rows;
    double largest = DBL_MIN;
    for (int64_t j = 0; j < size; j++) {
        largest = gn_larger(fabs(gn_element(work->s, j, j)), largest);
    }
    for (int64_t j = 0; j < size; j++) {
        double diagonal = gn_element(work->s, j, j);
        work->norms[j] = sqrt(diagonal > 0 ? diagonal : largest);
    }
    int info = factor_scaled(work);
    for (int64_t j = 0; info > 0 && j < size; j++) {
        work->norms[j] = sqrt(largest);
    }
    return info > 0 ? factor_scaled(work) : info;
}

int gn_penalty_root(gamnum_view s, double *zeros, gamnum_view *root) {
    int64_t size = s.rows;
    if (size == 1 && gn_element(s, 0, 0) >= 0) {
        *zeros = sqrt(gn_element(s, 0, 0));
        *root = gamnum_matrix(zeros, 1, *zeros > 0);
        return 0;
    }
    root_work work = {.s = s};
    void *memory = GN_WORKSPACE(GN_MATRIX(work.factor, size, size), GN_ARRAY(work.norms, size),
                                GN_ARRAY(work.order, size));
    int info = memory ? factor_block(&work) : GAMNUM_OUT_OF_MEMORY;
    *root = gamnum_matrix(zeros, size, info == 0 ? work.rank : 0);
    for (int64_t k = 0; k < root->cols; k++) {
        for (int64_t i = k; i < size; i++) {
            int row = work.order[i];
            zeros[row + k * size] = work.norms[row] * gn_element(work.factor, i, k);
        }
    }
    free(memory);
    return info;
}

double gn_last_pivot(gamnum_view root) {
    double pivot = 0;
    for (int64_t i = 0; i < root.rows; i++) {
        double diagonal = 0;
        for (int64_t k = 0; k < root.cols; k++) {
            diagonal += gn_element(root, i, k) * gn_element(root, i, k);
        }
        double last = gn_element(root, i, root.cols - 1);
        pivot = last != 0 ? gn_larger(last * last / diagonal, pivot) : pivot;
    }
    return pivot;
}
