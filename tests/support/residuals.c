#include "tests/support/residuals.h"

#include "base/parallel.h"
#include "tests/support/dense.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { RESIDUAL_LIMIT = 20, ORTHOGONALITY_LIMIT = 100, ITEMS_PER_TASK = 512, MOST_HELD = 8 };

/* One item's operands, and the dense matrices made while checking it. */
typedef struct inspection {
    gamnum_view operand[3];
    double n_eps;
    void *held[MOST_HELD];
    int held_count;
} inspection;

typedef struct survey {
    double (*measure)(inspection *item);
    gamnum_view operand[3];
    double worst[GN_MAX_THREADS];
} survey;

double epsilon_of(gamnum_type type) { return type == GAMNUM_F32 ? FLT_EPSILON : DBL_EPSILON; }

static gamnum_view hold(inspection *item, gamnum_view matrix) {
    item->held[item->held_count++] = matrix.data;
    return matrix;
}

static double worse(double a, double b) { return isnan(a) || isnan(b) ? INFINITY : fmax(a, b); }

static double relative(const inspection *item, double defect, double norm) {
    return defect == 0 ? 0 : defect / norm / (RESIDUAL_LIMIT * item->n_eps);
}

static void inspect_items(void *shared, int64_t task, int worker) {
    survey *all = shared;
    gamnum_view first = all->operand[0];
    int64_t end = gn_min((task + 1) * ITEMS_PER_TASK, first.count);
    double worst = all->worst[worker];
    for (int64_t index = task * ITEMS_PER_TASK; index < end; index++) {
        inspection item = {.n_eps =
                               (double)gn_max(first.rows, first.cols) * epsilon_of(first.type)};
        for (int role = 0; role < 3; role++) {
            item.operand[role] = item_of(all->operand[role], index);
        }
        worst = worse(worst, all->measure(&item));
        while (item.held_count > 0) {
            free(item.held[--item.held_count]);
        }
    }
    all->worst[worker] = worst;
}

static double worst_of(survey all) {
    gamnum_view first = all.operand[0];
    int64_t tasks = gn_ceil_div(first.count, ITEMS_PER_TASK);
    bool small = gn_max(first.rows, first.cols) <= PLAIN_LOOP_ORDER;
    int threads = small && tasks > 1 ? (int)gn_min(gn_processor_count(), GN_MAX_THREADS) : 1;
    gn_parallel_for(threads, tasks, inspect_items, &all);
    double worst = 0;
    for (int worker = 0; worker < threads; worker++) {
        worst = worse(worst, all.worst[worker]);
    }
    return worst;
}

#define WORST(function, ...) worst_of((survey){.measure = (function), .operand = {__VA_ARGS__}})

static bool is_lower(gamnum_view matrix) {
    for (int64_t j = 1; j < matrix.cols; j++) {
        if (one_norm(gn_block(matrix, 0, j, gn_min(j, matrix.rows), 1)) != 0) {
            return false;
        }
    }
    return true;
}

static double cholesky_item(inspection *item) {
    gamnum_view a = hold(item, dense_symmetric(item->operand[0]));
    gamnum_view l = hold(item, dense_copy(item->operand[1]));
    for (int64_t j = 0; j < l.rows; j++) {
        if (!(gn_element(l, j, j) > 0)) {
            return INFINITY;
        }
    }
    double norm = one_norm(a);
    subtract_product(a, l, GN_AS_IS, l, GN_TRANSPOSE);
    return is_lower(l) ? relative(item, one_norm(a), norm) : INFINITY;
}

static double residual_by_columns(inspection *item, gamnum_view a) {
    gamnum_view b = hold(item, dense_copy(item->operand[1]));
    gamnum_view x = hold(item, dense_copy(item->operand[2]));
    subtract_product(b, a, GN_AS_IS, x, GN_AS_IS);
    double norm = one_norm(a);
    double worst = 0;
    for (int64_t j = 0; j < b.cols; j++) {
        worst = worse(worst, relative(item, one_norm(gn_block(b, 0, j, b.rows, 1)),
                                      norm * one_norm(gn_block(x, 0, j, x.rows, 1))));
    }
    return worst;
}

static double solve_item(inspection *item) {
    return residual_by_columns(item, hold(item, dense_symmetric(item->operand[0])));
}

static gamnum_view negated(gamnum_view dense) {
    for (int64_t at = 0; at < gn_elements(dense); at++) {
        ((double *)dense.data)[at] *= -1;
    }
    return dense;
}

static double backsolve_item(inspection *item) {
    gamnum_view l = hold(item, dense_lower(item->operand[0]));
    gamnum_view a = hold(item, zero_batch(GAMNUM_F64, l.rows, l.rows, 1));
    subtract_product(a, l, GN_AS_IS, l, GN_TRANSPOSE);
    return residual_by_columns(item, negated(a));
}

static double inverse_item(inspection *item) {
    gamnum_view a = hold(item, dense_symmetric(item->operand[0]));
    gamnum_view inverse = hold(item, dense_symmetric(item->operand[1]));
    for (int64_t j = 0; j < a.cols; j++) {
        for (int64_t i = 0; i < j; i++) {
            if (gn_element(item->operand[1], i, j) != gn_element(inverse, i, j)) {
                return INFINITY;
            }
        }
    }
    gamnum_view defect = hold(item, dense_identity(a.rows, a.rows));
    subtract_product(defect, a, GN_AS_IS, inverse, GN_AS_IS);
    return relative(item, one_norm(defect), one_norm(a) * one_norm(inverse));
}

static double logdet_item(inspection *item) {
    gamnum_view l = hold(item, dense_lower(item->operand[0]));
    if (gn_potrf(l) != 0) {
        return INFINITY;
    }
    double sum = 0;
    double size = 0;
    for (int64_t j = 0; j < l.rows; j++) {
        double term = 2 * log(gn_element(l, j, j));
        sum += term;
        size += 1 + fabs(term);
    }
    return relative(item, fabs(gn_element(item->operand[1], 0, 0) - sum), size / (double)l.rows);
}

static double orthogonality_of(inspection *item, gamnum_view q) {
    gamnum_view defect = hold(item, dense_identity(q.cols, q.cols));
    subtract_product(defect, q, GN_TRANSPOSE, q, GN_AS_IS);
    return one_norm(defect) / (ORTHOGONALITY_LIMIT * item->n_eps);
}

static double orthogonality_item(inspection *item) {
    return orthogonality_of(item, hold(item, dense_copy(item->operand[0])));
}

static double eigen_item(inspection *item) {
    gamnum_view a = hold(item, dense_symmetric(item->operand[0]));
    gamnum_view vectors = hold(item, dense_copy(item->operand[2]));
    gamnum_view defect = hold(item, dense_copy(vectors));
    for (int64_t j = 0; j < a.cols; j++) {
        double value = gn_element(item->operand[1], j, 0);
        if (j > 0 && value < gn_element(item->operand[1], j - 1, 0)) {
            return INFINITY;
        }
        for (int64_t i = 0; i < a.rows; i++) {
            *(double *)gn_at(defect, i, j, 0) *= value;
        }
    }
    subtract_product(defect, a, GN_AS_IS, vectors, GN_AS_IS);
    return worse(relative(item, one_norm(defect), one_norm(a)), orthogonality_of(item, vectors));
}

static double eigenvalue_item(inspection *item) {
    gamnum_view a = hold(item, dense_symmetric(item->operand[0]));
    gamnum_view expected = hold(item, zero_batch(GAMNUM_F64, a.rows, 1, 1));
    double norm = one_norm(a);
    double distance = gn_syevd(a, expected, false) == 0 ? 0 : INFINITY;
    for (int64_t j = 0; j < a.rows; j++) {
        distance =
            worse(distance, fabs(gn_element(expected, j, 0) - gn_element(item->operand[1], j, 0)));
    }
    return relative(item, distance, norm);
}

static double qr_item(inspection *item) {
    gamnum_view a = hold(item, dense_copy(item->operand[0]));
    gamnum_view compact = item->operand[1];
    int64_t k = gn_min(a.rows, a.cols);
    gamnum_view q = hold(item, dense_copy(gn_block(compact, 0, 0, a.rows, k)));
    gamnum_view r_transposed =
        hold(item, dense_lower(gamnum_transposed(gn_block(compact, 0, 0, k, a.cols))));
    if (gn_orgqr(q, hold(item, dense_copy(item->operand[2]))) != 0) {
        return INFINITY;
    }
    double norm = one_norm(a);
    subtract_product(a, q, GN_AS_IS, r_transposed, GN_TRANSPOSE);
    return worse(relative(item, one_norm(a), norm), orthogonality_of(item, q));
}

static gamnum_view scaled_down(gamnum_view dense, int exponent) {
    for (int64_t at = 0; at < gn_elements(dense) && exponent != 0; at++) {
        ((double *)dense.data)[at] = ldexp(((double *)dense.data)[at], -exponent);
    }
    return dense;
}

static double r_item(inspection *item) {
    /* Squares of extreme entries would leave the range. */
    int exponent = 0;
    (void)frexp(one_norm(item->operand[1]), &exponent);
    exponent = abs(exponent) > 100 ? exponent : 0;
    gamnum_view a = scaled_down(hold(item, dense_copy(item->operand[0])), exponent);
    gamnum_view r = scaled_down(hold(item, dense_copy(item->operand[1])), exponent);
    gamnum_view gram = hold(item, zero_batch(GAMNUM_F64, a.cols, a.cols, 1));
    subtract_product(gram, a, GN_TRANSPOSE, a, GN_AS_IS);
    double norm = one_norm(negated(gram));
    subtract_product(gram, r, GN_TRANSPOSE, r, GN_AS_IS);
    return is_lower(gamnum_transposed(r)) ? relative(item, one_norm(gram), norm) : INFINITY;
}

double cholesky_error(gamnum_view a, gamnum_view l) { return WORST(cholesky_item, a, l); }

double solve_error(gamnum_view a, gamnum_view b, gamnum_view x) {
    return WORST(solve_item, a, b, x);
}

double backsolve_error(gamnum_view l, gamnum_view b, gamnum_view x) {
    return WORST(backsolve_item, l, b, x);
}

double inverse_error(gamnum_view a, gamnum_view inverse) { return WORST(inverse_item, a, inverse); }
double logdet_error(gamnum_view a, gamnum_view logdet) { return WORST(logdet_item, a, logdet); }
double orthogonality_error(gamnum_view q) { return WORST(orthogonality_item, q); }

double eigen_error(gamnum_view a, gamnum_view values, gamnum_view vectors) {
    return WORST(eigen_item, a, values, vectors);
}

double eigenvalue_error(gamnum_view a, gamnum_view values) {
    return WORST(eigenvalue_item, a, values);
}

double qr_error(gamnum_view a, gamnum_view qr, gamnum_view tau) {
    return WORST(qr_item, a, qr, tau);
}

double r_error(gamnum_view a, gamnum_view r) { return WORST(r_item, a, r); }
