/* A team's arithmetic on small matrices, which are packed by columns. */
#ifndef GN_BASE_MANY_DENSE_H
#define GN_BASE_MANY_DENSE_H

#include "base/many/team.h"

GN_TEAM_STEP double *gn_column(double *matrix, int rows, int column) {
    return matrix + (ptrdiff_t)rows * column;
}

/* One thread's own. Four sums keep a CPU's pipeline full. */
GN_TEAM_STEP double gn_dot(const double *a, const double *b, int count) {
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
GN_TEAM_STEP double gn_weighted_dot(const double *a, const double *weights, const double *b,
                                    int count) {
    double sum = 0;
    GN_ROLLED for (int i = 0; i < count; i++) { sum += a[i] * weights[i] * b[i]; }
    return sum;
}

GN_TEAM_STEP void gn_team_copy(const double *from, double *to, int count) {
    GN_EACH(i, count) { to[i] = from[i]; }
}

GN_TEAM_STEP void gn_team_zero(double *to, int count) {
    GN_EACH(i, count) { to[i] = 0; }
}

/* product (n x cols) = A' B, for n x n A. */
GN_TEAM_CALL void gn_team_multiply(double *a, double *b, int n, int cols, double *product) {
    for (int j = 0; j < cols; j++) {
        const double *right = gn_column(b, n, j);
        GN_EACH(i, n) { product[i + j * n] = gn_dot(gn_column(a, n, i), right, n); }
    }
}

/* v' A v */
GN_TEAM_CALL double gn_team_form(double *a, const double *v, int n) {
    double sum = 0;
    GN_EACH(i, n) { sum += v[i] * gn_dot(gn_column(a, n, i), v, n); }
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
        double pivot = own[j] - gn_dot(own, own, j);
        if (!(pivot > 0 && pivot < INFINITY)) {
            return false;
        }
        double reciprocal = 1 / sqrt(pivot);
        GN_EACH(i, n + 1 - j) {
            double *later = gn_column(matrix, n, j + i);
            later[j] = i == 0 ? reciprocal : (later[j] - gn_dot(own, later, j)) * reciprocal;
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

/* The lower triangle of U'^-1. */
GN_TEAM_CALL void gn_team_invert_factor(double *factor, int n, double *lower) {
    for (int i = 0; i < n; i++) {
        const double *row = gn_column(factor, n, i);
        GN_EACH(j, i + 1) {
            double *own = gn_column(lower, n, j);
            own[i] = j == i ? row[i] : -gn_dot(row + j, own + j, i - j) * row[i];
        }
    }
}

/* From that, the inverse of A's leading block, with zeros around it. */
GN_TEAM_CALL void gn_team_invert(double *lower, int n, int order, double *inverse) {
    for (int i = 0; i < n; i++) {
        const double *own = gn_column(lower, n, i) + i;
        GN_EACH(j, i + 1) {
            inverse[i + j * n] = inverse[j + i * n] =
                gn_dot(own, gn_column(lower, n, j) + i, order - i);
        }
    }
}

#endif
