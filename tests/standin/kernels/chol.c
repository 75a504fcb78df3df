/* The modules chol_thread, chol_warp and chol_block, which differ only in how they share work. */
#include "gpu/cholesky/chol_arguments.h"
#include "tests/standin/kernels/kernel.h"

#include <math.h>
#include <stdlib.h>

static bool all_finite(const double *values, int64_t length) {
    bool finite = true;
    for (int64_t i = 0; i < length; i++) {
        finite &= isfinite(values[i]) != 0;
    }
    return finite;
}

static void load(gamnum_view from, gn_part part, double *values) {
    for (int64_t col = 0; gn_present(from) && col < from.cols; col++) {
        for (int64_t row = part == GN_LOWER ? col : 0; row < from.rows; row++) {
            values[row + col * from.rows] = gn_element(from, row, col);
        }
    }
}

/* A failed item's separate outputs become NaN, and those in place stay. */
static void store(const double *values, gamnum_view to, gamnum_view input, bool ok) {
    for (int64_t col = 0; gn_present(to) && (ok || to.data != input.data) && col < to.cols; col++) {
        for (int64_t row = 0; row < to.rows; row++) {
            put(to, row, col, ok ? values[row + col * to.rows] : NAN);
        }
    }
}

static void run_item(const gn_chol_arguments *args, int64_t item) {
    gamnum_view a = item_of(args->a, item);
    gamnum_view b = item_of(args->b, item);
    int64_t n = a.rows;
    int64_t sides = gn_present(b) ? b.cols : 0;
    int64_t length = n * (2 * n + sides);
    double *l = standin_allocate((size_t)length * sizeof(double));
    double *inverse = l + n * n;
    double *x = inverse + n * n;
    load(a, GN_LOWER, l);
    load(b, GN_ALL, x);
    int pivot = args->factored || !all_finite(l, length) ? 0 : factor_lower(l, n);
    for (int64_t side = 0; side < sides; side++) {
        solve_with_factor(l, n, x + side * n);
    }
    if (gn_present(args->inverse)) {
        invert_with_factor(l, n, inverse);
    }
    double logdet = logdet_from_factor(l, n);
    bool ok = pivot == 0 && all_finite(l, length);
    store(l, item_of(args->l, item), a, ok);
    store(x, item_of(args->x, item), b, ok);
    store(inverse, item_of(args->inverse, item), a, ok);
    store(&logdet, item_of(args->logdet, item), gamnum_none(), ok);
    gamnum_status failure = pivot ? GAMNUM_NOT_POSITIVE_DEFINITE : GAMNUM_NOT_FINITE;
    report_outcome(args->sink, item, ok ? GAMNUM_OK : failure, pivot);
    free(l);
}

static void cholesky(const void *arguments, standin_grid grid) {
    gn_chol_arguments args = *(const gn_chol_arguments *)arguments;
    RESOLVE(&args.a, &args.b, &args.l, &args.x, &args.inverse, &args.logdet);
    args.sink = resolved_sink(args.sink, args.a.count);
    REQUIRE(grid.x * grid.threads >= args.a.count);
    for (int64_t item = 0; item < args.a.count; item++) {
        run_item(&args, item);
    }
}

/* In double alone, which is all that fits use. */
#define CHOLESKY(name)                                                                             \
    { name "_f64", cholesky, sizeof(gn_chol_arguments) }
const standin_kernel standin_module_chol_thread[] = {CHOLESKY("chol_thread"), {0}};
const standin_kernel standin_module_chol_block[] = {CHOLESKY("chol_block"), {0}};
const standin_kernel standin_module_chol_warp[] = {
    CHOLESKY("chol_warp8"), CHOLESKY("chol_warp16"), CHOLESKY("chol_warp32"), {0}};
