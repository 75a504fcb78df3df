#include "tests/standin/kernels/kernel.h"

#include <math.h>

gamnum_view resolved(gamnum_view view) {
    if (!gn_present(view) || gn_elements(view) == 0) {
        return view;
    }
    int64_t size = gn_type_size(view.type);
    int64_t last = (view.rows - 1) * view.row_stride + (view.cols - 1) * view.col_stride +
                   (view.count - 1) * view.item_stride;
    REQUIRE(view.type == GAMNUM_OUTCOME || (uintptr_t)view.data % (uintptr_t)size == 0);
    view.data = standin_resolve(view.data, (size_t)((last + 1) * size));
    return view;
}

void resolve_each(gamnum_view *const *views) {
    for (; *views; views++) {
        **views = resolved(**views);
    }
}

gn_sink resolved_sink(gn_sink sink, int64_t items) {
    gamnum_view outcomes = gamnum_outcomes(sink.outcomes, items);
    outcomes.item_stride = sink.stride;
    sink.outcomes = resolved(outcomes).data;
    REQUIRE(!sink.outcomes || standin_is_pinned(sink.any_failed, sizeof *sink.any_failed));
    return sink;
}

void report_outcome(gn_sink sink, int64_t item, gamnum_status status, int pivot) {
    sink.outcomes[item * sink.stride] = (gamnum_outcome){status, pivot};
    if (status != GAMNUM_OK) {
        *sink.any_failed = 1;
    }
}

void put(gamnum_view view, int64_t row, int64_t col, double value) {
    if (view.type == GAMNUM_F32) {
        *(float *)gn_at(view, row, col, 0) = (float)value;
    } else {
        *(double *)gn_at(view, row, col, 0) = value;
    }
}

int factor_lower(double *a, int64_t n) {
    for (int64_t j = 0; j < n; j++) {
        for (int64_t k = 0; k < j; k++) {
            for (int64_t i = j; i < n; i++) {
                a[i + j * n] -= a[i + k * n] * a[j + k * n];
            }
        }
        if (!(a[j + j * n] > 0)) {
            return (int)j + 1;
        }
        double root = sqrt(a[j + j * n]);
        for (int64_t i = j; i < n; i++) {
            a[i + j * n] /= root;
        }
    }
    return 0;
}

void solve_with_factor(const double *l, int64_t n, double *b) {
    for (int64_t j = 0; j < n; j++) {
        b[j] /= l[j + j * n];
        for (int64_t i = j + 1; i < n; i++) {
            b[i] -= l[i + j * n] * b[j];
        }
    }
    for (int64_t j = n - 1; j >= 0; j--) {
        for (int64_t i = j + 1; i < n; i++) {
            b[j] -= l[i + j * n] * b[i];
        }
        b[j] /= l[j + j * n];
    }
}

void invert_with_factor(const double *l, int64_t n, double *inverse) {
    for (int64_t j = 0; j < n; j++) {
        inverse[j + j * n] = 1;
        solve_with_factor(l, n, inverse + j * n);
        for (int64_t i = 0; i < j; i++) {
            inverse[i + j * n] = inverse[j + i * n];
        }
    }
}

double logdet_from_factor(const double *l, int64_t n) {
    double logdet = 0;
    for (int64_t j = 0; j < n; j++) {
        logdet += 2 * log(l[j + j * n]);
    }
    return logdet;
}
