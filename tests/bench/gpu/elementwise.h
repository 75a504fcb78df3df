/* The kernels behind on_device.h. Views are packed, and the work goes to the default stream. */
#ifndef TESTS_BENCH_GPU_ELEMENTWISE_H
#define TESTS_BENCH_GPU_ELEMENTWISE_H

#include "include/gamnum.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum bench_pattern { BENCH_UNIFORM, BENCH_DEFINITE, BENCH_IDENTITY } bench_pattern;
typedef enum bench_region { BENCH_WHOLE, BENCH_ABOVE_DIAGONAL } bench_region;

void launch_fill(gamnum_view view, bench_pattern pattern, uint64_t seed);
void launch_widen(gamnum_view from, double *to);

/* `norms` starts as zeros. */
void launch_norms(gamnum_view view, bench_region region, double *norms);

/* Replaces eta by y - mu, and sets the logistic weights or their roots. */
void launch_logistic(int64_t n, const double *y, double *eta, double *weights, int roots);

#ifdef __cplusplus
}
#endif

#endif
