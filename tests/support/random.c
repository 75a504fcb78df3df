#include "tests/support/random.h"

#include "base/parallel.h"
#include "tests/support/dense.h"

#include <math.h>
#include <stdlib.h>

enum { ELEMENTS_PER_TASK = 1 << 20 };

/* The finalizer of SplitMix64. */
static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

double random_at(uint64_t seed, uint64_t index) {
    uint64_t bits = mix(mix(seed + 1) + index * 0x9e3779b97f4a7c15);
    return ((double)(int64_t)(bits >> 12) + 0.5) * 0x1p-51 - 1;
}

typedef struct filling {
    gamnum_view view;
    uint64_t seed;
    bool spd;
    int64_t columns_per_task;
} filling;

/* The eigenvalues of the random part lie within about 1.15 sqrt(n) of zero. */
static void fill_columns(void *shared, int64_t task, int worker) {
    (void)worker;
    const filling fill = *(const filling *)shared;
    int64_t n = fill.view.rows;
    double shift = 1.5 * sqrt((double)n) + 3;
    int64_t end = gn_min((task + 1) * fill.columns_per_task, fill.view.cols * fill.view.count);
    for (int64_t column = task * fill.columns_per_task; column < end; column++) {
        int64_t item = column / fill.view.cols;
        int64_t j = column % fill.view.cols;
        for (int64_t i = 0; i < n; i++) {
            int64_t index = fill.spd && i < j ? (column - j + i) * n + j : column * n + i;
            double value = random_at(fill.seed, (uint64_t)index);
            set_element(fill.view, i, j, item, fill.spd && i == j ? value + shift : value);
        }
    }
}

static void fill_all(gamnum_view view, uint64_t seed, bool spd) {
    filling fill = {view, seed, spd, gn_ceil_div(ELEMENTS_PER_TASK, gn_max(view.rows, 1))};
    int64_t tasks = gn_ceil_div(view.cols * view.count, fill.columns_per_task);
    gn_parallel_for(tasks > 1 ? gn_processor_count() : 1, tasks, fill_columns, &fill);
}

void random_fill(gamnum_view view, uint64_t seed) { fill_all(view, seed, false); }
void random_spd(gamnum_view view, uint64_t seed) { fill_all(view, seed, true); }

void random_with_spectrum(gamnum_view view, const double *values, uint64_t seed) {
    int64_t n = view.rows;
    gamnum_view q = zero_batch(GAMNUM_F64, n, n, 1);
    gamnum_view scaled = zero_batch(GAMNUM_F64, n, n, 1);
    gamnum_view product = zero_batch(GAMNUM_F64, n, n, 1);
    gamnum_view tau = zero_batch(GAMNUM_F64, n, 1, 1);
    for (int64_t item = 0; item < view.count; item++) {
        random_fill(q, mix(seed) + (uint64_t)item);
        if (gn_geqrf(q, tau) != 0 || gn_orgqr(q, tau) != 0) {
            abort();
        }
        for (int64_t at = 0; at < n * n; at++) {
            ((double *)scaled.data)[at] = -values[at / n] * ((double *)q.data)[at];
            ((double *)product.data)[at] = 0;
        }
        subtract_product(product, scaled, GN_AS_IS, q, GN_TRANSPOSE);
        for (int64_t j = 0; j < n; j++) {
            for (int64_t i = 0; i < n; i++) {
                set_element(view, i, j, item, gn_element(product, gn_max(i, j), gn_min(i, j)));
            }
        }
    }
    free(q.data);
    free(scaled.data);
    free(product.data);
    free(tau.data);
}

void random_conditioned(gamnum_view view, double condition, uint64_t seed) {
    double *values = must_allocate(view.rows, sizeof(double));
    for (int64_t j = 0; j < view.rows; j++) {
        values[j] = pow(condition, -(double)j / (double)gn_max(view.rows - 1, 1));
    }
    random_with_spectrum(view, values, seed);
    free(values);
}
