/* A team's arithmetic on small matrices, which are packed by columns. */
#ifndef GN_BASE_MANY_DENSE_H
#define GN_BASE_MANY_DENSE_H

#include "base/many/batch.h"
#include "base/many/team.h"

GN_TEAM_STEP double *gn_column(double *matrix, int rows, int column) {
    return matrix + (ptrdiff_t)rows * column;
}

/* One thread's own. Four sums keep a CPU's pipeline full. */
GN_TEAM_STEP double gn_inner(const double *a, const double *b, int count) {
    double sums[4] = {0, 0, 0, 0};
    int i = 0;
    for (; GN_TEAM_SIZE == 1 && i + 4 <= count; i += 4) {
        GN_UNROLLED for (int k = 0; k < 4; k++) { sums[k] += a[i + k] * b[i + k]; }
    }
    double sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    GN_ROLLED for (; i < count; i++) { sum += a[i] * b[i]; }
    return sum;
}

/* a' diag(weights) b */
GN_TEAM_STEP double gn_weighted_inner(const double *a, const double *weights, const double *b,
                                      int count) {
    double sum = 0;
    GN_ROLLED for (int i = 0; i < count; i++) { sum += a[i] * weights[i] * b[i]; }
    return sum;
}

/* The products of one vector with a matrix's columns, which a GN_EACH then takes one by one. A file
 * that has vector code for them defines GN_FIND_DOTS(columns, stride, rows, count, v, values). */
typedef struct gn_dots {
#ifdef GN_FIND_DOTS
    double values[GN_BATCH_LARGEST_ORDER + 1];
#else
    const double *columns, *v;
    int stride, rows;
#endif
} gn_dots;

#ifdef GN_FIND_DOTS

GN_TEAM_STEP void gn_begin_dots(gn_dots *dots, const double *columns, int stride, int rows,
                                int count, const double *v) {
    bool few = rows < 4 || count < 4;
    for (int i = 0; i < count; i++) {
        dots->values[i] = few ? gn_inner(columns + (ptrdiff_t)stride * i, v, rows) : 0;
    }
    if (!few) {
        GN_FIND_DOTS(columns, stride, rows, count, v, dots->values);
    }
}

GN_TEAM_STEP double gn_dot_at(const gn_dots *dots, int i) { return dots->values[i]; }

#else

GN_TEAM_STEP void gn_begin_dots(gn_dots *dots, const double *columns, int stride, int rows,
                                int count, const double *v) {
    (void)count;
    gn_dots later = {columns, v, stride, rows};
    *dots = later;
}

GN_TEAM_STEP double gn_dot_at(const gn_dots *dots, int i) {
    return gn_inner(dots->columns + (ptrdiff_t)dots->stride * i, dots->v, dots->rows);
}

#endif

GN_TEAM_STEP void gn_team_copy(const double *from, double *to, int count) {
    GN_EACH(i, count) { to[i] = from[i]; }
}

GN_TEAM_STEP void gn_team_zero(double *to, int count) {
    GN_EACH(i, count) { to[i] = 0; }
}

/* product (n x cols) = A' B, for n x n A. */
GN_TEAM_CALL void gn_team_multiply(double *a, double *b, int n, int cols, double *product) {
    for (int j = 0; j < cols; j++) {
        gn_dots dots;
        gn_begin_dots(&dots, a, n, n, n, gn_column(b, n, j));
        GN_EACH(i, n) { product[i + j * n] = gn_dot_at(&dots, i); }
    }
}

/* v' A v */
GN_TEAM_CALL double gn_team_form(double *a, const double *v, int n) {
    double sum = 0;
    gn_dots dots;
    gn_begin_dots(&dots, a, n, n, n, v);
    GN_EACH(i, n) { sum += v[i] * gn_dot_at(&dots, i); }
    return gn_team_sum(sum);
}

/* The sum of the logs of positive values, at few calls of log. */
GN_TEAM_CALL double gn_team_log_product(const double *values, int stride, int count) {
    double sum = 0;
    double product = 1;
    GN_EACH(i, count) {
        double next = product * values[(ptrdiff_t)i * stride];
        bool in_range = next > 1e-200 && next < 1e200;
        sum += in_range ? 0 : log(product);
        product = in_range ? next : values[(ptrdiff_t)i * stride];
    }
    return gn_team_sum(sum + log(product));
}

/* Cholesky's A = U'U, in place in the upper triangle, with U's diagonal left as its reciprocals.
 * The matrix has a column more, which is replaced by A^-1 times it. False if there is no U. */
GN_TEAM_CALL bool gn_team_solve(double *matrix, int n) {
    for (int j = 0; j < n; j++) {
        const double *own = gn_column(matrix, n, j);
        gn_dots dots;
        gn_begin_dots(&dots, own, n, j, n + 1 - j, own);
        double pivot = own[j] - gn_dot_at(&dots, 0);
        if (!(pivot > 0 && pivot < INFINITY)) {
            return false;
        }
        double reciprocal = 1 / sqrt(pivot);
        GN_EACH(i, n + 1 - j) {
            double *later = gn_column(matrix, n, j + i);
            later[j] = i == 0 ? reciprocal : (later[j] - gn_dot_at(&dots, i)) * reciprocal;
        }
    }
    double *solution = gn_column(matrix, n, n);
    for (int j = n - 1; j >= 0; j--) {
        const double *own = gn_column(matrix, n, j);
        double value = solution[j] * own[j];
        GN_EACH(i, j + 1) { solution[i] = i == j ? value : solution[i] - own[i] * value; }
    }
    return true;
}

/* log |A| of A's leading block, from gn_team_solve. */
GN_TEAM_STEP double gn_team_logdet(const double *factor, int n, int order) {
    return -2 * gn_team_log_product(factor, n + 1, order);
}

/* lower = U'^-1 */
GN_TEAM_CALL void gn_team_invert_factor(double *factor, int n, double *lower) {
    gn_team_zero(lower, n * n);
    for (int i = 0; i < n; i++) {
        const double *row = gn_column(factor, n, i);
        gn_dots dots;
        gn_begin_dots(&dots, lower, n, i, i + 1, row);
        GN_EACH(j, i + 1) { lower[i + j * n] = ((j == i) - gn_dot_at(&dots, j)) * row[i]; }
    }
}

/* From that, the inverse of A's leading block, with zeros around it. */
GN_TEAM_CALL void gn_team_invert(double *lower, int n, int order, double *inverse) {
    for (int i = 0; i < n; i++) {
        gn_dots dots;
        gn_begin_dots(&dots, lower + i, n, order - i, i + 1, gn_column(lower, n, i) + i);
        GN_EACH(j, i + 1) { inverse[i + j * n] = inverse[j + i * n] = gn_dot_at(&dots, j); }
    }
}

#endif
