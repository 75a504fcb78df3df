#include "src/fit/inference/small.h"

#include "src/fit/vectors.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Of a matrix with a unit diagonal, for each of its rows: a smaller pivot is rounding. */
static const double least_pivot = 8 * DBL_EPSILON;

static const double orthogonal_cosine = 1e-12;
enum { MOST_SWEEPS = 40 };

gamnum_view gn_small_zeros(gn_scratch *scratch, int64_t rows, int64_t cols) {
    gamnum_view result = gamnum_matrix(scratch->next, rows, cols);
    memset(scratch->next, 0, (size_t)(rows * cols) * sizeof(double));
    scratch->next += rows * cols;
    return result;
}

static void add_multiple(double multiple, const double *from, int64_t stride, double *to,
                         int64_t length) {
    for (int64_t i = 0; i < length; i++) {
        to[i] += multiple * from[i * stride];
    }
}

gamnum_view gn_small_product(gn_scratch *scratch, gamnum_view a, gamnum_view b) {
    gamnum_view c = gn_small_zeros(scratch, a.rows, b.cols);
    for (int64_t j = 0; j < b.cols; j++) {
        for (int64_t k = 0; k < a.cols; k++) {
            add_multiple(*gn_cell(b, k, j), gn_cell(a, 0, k), a.row_stride, gn_cell(c, 0, j),
                         a.rows);
        }
    }
    return c;
}

double gn_small_squares(gamnum_view a) { return gn_dot(a.rows * a.cols, a.data, a.data); }

/* Cholesky's factor with its rows in A's order. Each pivot is the row that has most left of its
 * diagonal entry, so the rows' scales do not matter. */
static gamnum_view pivoted_root(gn_scratch *scratch, gamnum_view a, double **pivots) {
    int64_t n = a.rows;
    double *left = gn_small_zeros(scratch, n, 1).data;
    *pivots = gn_small_zeros(scratch, n, 1).data;
    gamnum_view root = gn_small_zeros(scratch, n, n);
    for (int64_t i = 0; i < n; i++) {
        left[i] = *gn_cell(a, i, i) > 0;
    }
    for (root.cols = 0; root.cols < n; root.cols++) {
        int64_t pivot = 0;
        for (int64_t i = 1; i < n; i++) {
            pivot = left[i] > left[pivot] ? i : pivot;
        }
        if (!(left[pivot] > least_pivot * (double)n)) {
            break;
        }
        double *column = gn_cell(root, 0, root.cols);
        add_multiple(1, gn_cell(a, 0, pivot), a.row_stride, column, n);
        for (int64_t k = 0; k < root.cols; k++) {
            add_multiple(-*gn_cell(root, pivot, k), gn_cell(root, 0, k), 1, column, n);
        }
        double size = sqrt(column[pivot]);
        for (int64_t i = 0; i < n; i++) {
            bool is_open = left[i] != 0;
            column[i] = is_open ? column[i] / size : 0;
            left[i] -= is_open ? column[i] * column[i] / *gn_cell(a, i, i) : 0;
        }
        left[pivot] = 0;
        (*pivots)[root.cols] = (double)pivot;
    }
    return root;
}

gamnum_view gn_small_root(gn_scratch *scratch, gamnum_view a) {
    double *pivots = NULL;
    return pivoted_root(scratch, a, &pivots);
}

/* The pivots' rows of K are a triangle L, and those of J are L'^-1. */
gamnum_view gn_small_inverse_root(gn_scratch *scratch, gamnum_view a) {
    double *pivots = NULL;
    gamnum_view root = pivoted_root(scratch, a, &pivots);
    gamnum_view result = gn_small_zeros(scratch, a.rows, root.cols);
    for (int64_t j = 0; j < root.cols; j++) {
        int64_t pivot = (int64_t)pivots[j];
        double diagonal = *gn_cell(root, pivot, j);
        double *column = gn_cell(result, 0, j);
        column[pivot] = 1 / diagonal;
        for (int64_t k = 0; k < j; k++) {
            add_multiple(-*gn_cell(root, pivot, k) / diagonal, gn_cell(result, 0, k), 1, column,
                         a.rows);
        }
    }
    return result;
}

static void rotate(double *x, double *y, int64_t length, double cosine, double sine) {
    for (int64_t i = 0; i < length; i++) {
        double first = x[i];
        x[i] = cosine * first - sine * y[i];
        y[i] = sine * first + cosine * y[i];
    }
}

/* Leaves the longer column first. Returns whether it had to turn them. */
static bool orthogonalize_pair(gamnum_view a, int64_t rows, int64_t i, int64_t j, double *norms) {
    double *x = gn_cell(a, 0, i);
    double *y = gn_cell(a, 0, j);
    double cross = gn_dot(rows, x, y);
    double longer = fmax(norms[i], norms[j]);
    bool is_rounding = fmin(norms[i], norms[j]) < DBL_EPSILON * DBL_EPSILON * longer;
    bool is_skew = !is_rounding && fabs(cross) > orthogonal_cosine * sqrt(norms[i] * norms[j]);
    if (!is_skew && !(norms[j] > norms[i])) {
        return false;
    }
    double angle = atan2(-2 * cross, norms[i] - norms[j]) / 2;
    rotate(x, y, a.rows, cos(angle), sin(angle));
    norms[i] = gn_dot(rows, x, x);
    norms[j] = gn_dot(rows, y, y);
    return true;
}

double *gn_small_orthogonalize(gn_scratch *scratch, gamnum_view a, int64_t rows) {
    double *norms = gn_small_zeros(scratch, a.cols, 1).data;
    for (int64_t j = 0; j < a.cols; j++) {
        norms[j] = gn_dot(rows, gn_cell(a, 0, j), gn_cell(a, 0, j));
    }
    bool turned = true;
    for (int sweep = 0; turned && sweep < MOST_SWEEPS; sweep++) {
        turned = false;
        for (int64_t i = 0; i < a.cols; i++) {
            for (int64_t j = i + 1; j < a.cols; j++) {
                turned |= orthogonalize_pair(a, rows, i, j, norms);
            }
        }
    }
    return norms;
}
