#include "tests/support/dense.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TILE = 32 };

void *must_allocate(int64_t count, int64_t size) {
    void *data = calloc((size_t)gn_max(count, 1), (size_t)size);
    if (!data) {
        (void)fprintf(stderr, "no memory for %.3g MB\n", 1e-6 * (double)count * (double)size);
        exit(EXIT_FAILURE);
    }
    return data;
}

gamnum_view zero_batch(gamnum_type type, int64_t rows, int64_t cols, int64_t count) {
    void *data = must_allocate(rows * cols * count, gn_type_size(type));
    return gamnum_batch(type, data, rows, cols, count);
}

static gamnum_view widened(gamnum_view item, gn_part part) {
    gamnum_view copy = zero_batch(GAMNUM_F64, item.rows, item.cols, 1);
    double *data = copy.data;
    for (int64_t j = 0; j < item.cols; j++) {
        for (int64_t i = part == GN_LOWER ? j : 0; i < item.rows; i++) {
            data[i + j * item.rows] = gn_element(item, i, j);
        }
    }
    return copy;
}

gamnum_view dense_copy(gamnum_view item) { return widened(item, GN_ALL); }
gamnum_view dense_lower(gamnum_view item) { return widened(item, GN_LOWER); }

gamnum_view dense_symmetric(gamnum_view item) {
    gamnum_view copy = dense_lower(item);
    double *data = copy.data;
    int64_t n = item.rows;
    for (int64_t strip = 0; strip < n; strip += TILE) {
        for (int64_t i = strip; i < n; i++) {
            for (int64_t j = strip; j < gn_min(strip + TILE, i); j++) {
                data[j + i * n] = data[i + j * n];
            }
        }
    }
    return copy;
}

gamnum_view dense_identity(int64_t rows, int64_t cols) {
    gamnum_view identity = zero_batch(GAMNUM_F64, rows, cols, 1);
    for (int64_t j = 0; j < gn_min(rows, cols); j++) {
        set_element(identity, j, j, 0, 1);
    }
    return identity;
}

void subtract_product(gamnum_view c, gamnum_view a, gn_transpose a_op, gamnum_view b,
                      gn_transpose b_op) {
    if (gn_max(gn_max(a.rows, a.cols), c.cols) > PLAIN_LOOP_ORDER) {
        if (gn_gemm(-1, a, a_op, b, b_op, 1, c) != 0) {
            abort();
        }
        return;
    }
    a = a_op ? gamnum_transposed(a) : a;
    b = b_op ? gamnum_transposed(b) : b;
    for (int64_t j = 0; j < c.cols; j++) {
        double *restrict target = gn_at(c, 0, j, 0);
        for (int64_t k = 0; k < a.cols; k++) {
            const double *restrict source = gn_at(a, 0, k, 0);
            double factor = gn_element(b, k, j);
            for (int64_t i = 0; i < c.rows; i++) {
                target[i] -= source[i * a.row_stride] * factor;
            }
        }
    }
}

double one_norm(gamnum_view item) {
    double largest = 0;
    for (int64_t j = 0; j < item.cols; j++) {
        double sum = 0;
        for (int64_t i = 0; i < item.rows; i++) {
            sum += fabs(gn_element(item, i, j));
        }
        largest = isnan(sum) ? INFINITY : fmax(largest, sum);
    }
    return largest;
}

double relative_gap(gamnum_view actual, gamnum_view expected) {
    double gap = 0;
    double size = 0;
    for (int64_t j = 0; j < expected.cols; j++) {
        for (int64_t i = 0; i < expected.rows; i++) {
            double difference = fabs(gn_element(actual, i, j) - gn_element(expected, i, j));
            if (isnan(difference)) {
                return INFINITY;
            }
            gap = fmax(gap, difference);
            size = fmax(size, fabs(gn_element(expected, i, j)));
        }
    }
    return gap > 0 ? gap / size : 0;
}
