/* Inputs made, and errors measured, on the device, so that large rows take little time. Views are
 * column-major device views, and new ones last until the row ends. */
#ifndef TESTS_BENCH_GPU_ON_DEVICE_H
#define TESTS_BENCH_GPU_ON_DEVICE_H

#include "tests/bench/gpu/elementwise.h"
#include "tests/bench/gpu/suites.h"

/* Uniform on (-1, 1). */
gamnum_view device_random(gamnum_type type, int64_t rows, int64_t cols, int64_t count,
                          uint64_t seed);

/* The same off the diagonal, symmetric, with a diagonal near 1.3 sqrt(n) + 2. Its condition number
 * is below 20, and from n = 16 it is not diagonally dominant. */
gamnum_view device_random_definite(gamnum_type type, int64_t n, int64_t count, uint64_t seed);

gamnum_view device_identity(int64_t n, int64_t count);
gamnum_view device_doubles(gamnum_view view);

/* C -= A B in double. A or B may be a gamnum_transposed view. */
void device_subtract_product(gamnum_view a, gamnum_view b, gamnum_view c);

/* A host array with each item's 1-norm, which is infinite where the item holds a NaN. */
const double *device_norms(gamnum_view view, bench_region region);

/* The largest |residual| / (limit |a| |b|) of any item. `b` may be absent. */
double device_worst_error(gamnum_view residual, double limit, gamnum_view a, gamnum_view b);

/* The largest |A - LL'| / (limit |A|) of any item; infinite unless L is zero above its diagonal. */
double device_factor_error(gamnum_view a, gamnum_view factor, double limit);

/* The largest |B - AX| / (limit |A| |X|) of any item. */
double device_solution_error(gamnum_view a, gamnum_view b, gamnum_view x, double limit);

#endif
