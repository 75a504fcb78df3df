/* The Cholesky modules that keep the whole contract, which differ mostly in how they share work. */
#include "gpu/cholesky_batch/chol_batch_arguments.h"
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

/* Item `item` of a resolved operand that is ragged if it has starts. */
static gamnum_view item_at(gamnum_view view, const int64_t *starts, int64_t item, int64_t n) {
    if (!starts || !gn_present(view) || n == 0) {
        return starts ? gamnum_none() : item_of(view, item);
    }
    REQUIRE(starts[item + 1] - starts[0] <= view.rows);
    return gamnum_batch(view.type, gn_at(view, starts[item] - starts[0], 0, 0), n,
                        (starts[item + 1] - starts[item]) / n, 1);
}

static const int64_t *resolved_starts(const int64_t *starts, int64_t count) {
    return starts ? standin_resolve(starts, (size_t)(count + 1) * sizeof *starts) : NULL;
}

static int64_t order_at(gamnum_view a, const int64_t *starts, int64_t item) {
    return starts ? (int64_t)sqrt((double)(starts[item + 1] - starts[item])) : a.rows;
}

static gn_sink sink_at(gn_sink sink, int64_t item) {
    sink = resolved_sink(sink, item + 1);
    sink.outcomes += item * sink.stride;
    return sink;
}

/* Factors the items whose orders lie in the range. */
static void factor_items(gn_factor_arguments args, int64_t least, int64_t most) {
    RESOLVE(&args.a, &args.l);
    const int32_t *items =
        args.items ? standin_resolve(args.items, (size_t)args.count * sizeof *items) : NULL;
    for (int64_t index = 0; index < args.count; index++) {
        int64_t item = items ? items[index] : index;
        const int64_t *starts = resolved_starts(args.starts, item + 1);
        int64_t n = order_at(args.a, starts, item);
        gn_sink sink = sink_at(args.sink, item);
        if (n >= least && n <= most && (args.self_checking || sink.outcomes->status == GAMNUM_OK)) {
            run_item(&(gn_chol_arguments){.a = item_at(args.a, starts, item, n),
                                          .l = item_at(args.l, starts, item, n),
                                          .sink = sink},
                     0);
        }
    }
}

#define FRAGMENTS(most)                                                                            \
    static void fragments##most(const void *arguments, standin_grid grid) {                        \
        const gn_factor_arguments *args = arguments;                                               \
        REQUIRE(grid.x *grid.threads >= 32 * args->count);                                         \
        factor_items(*args, args->least_order, most);                                              \
    }
FRAGMENTS(32)
FRAGMENTS(48)
FRAGMENTS(64)

/* An item's last step does all of its work, and step 0 none unless it is the last. */
static void left_step(const void *arguments, standin_grid grid) {
    const gn_factor_arguments *args = arguments;
    int64_t done = (int64_t)args->step * GN_LEFT_WIDTH;
    REQUIRE(grid.x == args->count * args->squares);
    factor_items(*args, done + 1, done + GN_LEFT_WIDTH);
}

static void finish_ragged_item(const gn_ragged_arguments *args, int64_t item) {
    int64_t n = order_at(args->a, args->square_starts, item);
    gamnum_view a = item_at(args->a, args->square_starts, item, n);
    gamnum_view factor = item_at(args->factor, args->square_starts, item, n);
    gn_sink sink = sink_at(args->sink, item);
    gn_chol_arguments own = {.a = factor,
                             .b = item_at(args->b, args->side_starts, item, n),
                             .x = item_at(args->x, args->side_starts, item, n),
                             .sink = sink,
                             .factored = args->factored || sink.outcomes->status == GAMNUM_OK};
    /* A failed factor is NaN, and the outcome comes again from A. */
    own.a = own.factored ? factor : a;
    run_item(&own, 0);
    double *l = standin_allocate((size_t)(n * n + 1) * sizeof(double));
    load(factor, GN_LOWER, l);
    store(l, item_at(args->l, args->square_starts, item, n), a, sink.outcomes->status == GAMNUM_OK);
    free(l);
}

static void finish_ragged(const void *arguments, standin_grid grid) {
    gn_ragged_arguments args = *(const gn_ragged_arguments *)arguments;
    RESOLVE(&args.a, &args.b, &args.l, &args.x, &args.factor, &args.solution);
    args.square_starts = resolved_starts(args.square_starts, grid.x);
    args.side_starts = resolved_starts(args.side_starts, grid.x);
    for (int64_t item = 0; item < grid.x; item++) {
        finish_ragged_item(&args, item);
    }
}

#define BOTH_TYPES(name, run, arguments)                                                           \
    {name "_f32", run, sizeof(arguments)}, { name "_f64", run, sizeof(arguments) }
const standin_kernel standin_module_chol_fragments[] = {
    BOTH_TYPES("chol_fragments32", fragments32, gn_factor_arguments),
    BOTH_TYPES("chol_fragments48", fragments48, gn_factor_arguments),
    BOTH_TYPES("chol_fragments64", fragments64, gn_factor_arguments),
    {0}};
const standin_kernel standin_module_chol_left[] = {
    BOTH_TYPES("chol_left", left_step, gn_factor_arguments), {0}};
const standin_kernel standin_module_chol_ragged[] = {
    BOTH_TYPES("chol_ragged", finish_ragged, gn_ragged_arguments), {0}};

/* In double alone, which is all that fits use. */
#define CHOLESKY(name)                                                                             \
    { name "_f64", cholesky, sizeof(gn_chol_arguments) }
const standin_kernel standin_module_chol_thread[] = {CHOLESKY("chol_thread"), {0}};
const standin_kernel standin_module_chol_block[] = {CHOLESKY("chol_block"), {0}};
const standin_kernel standin_module_chol_warp[] = {
    CHOLESKY("chol_warp8"), CHOLESKY("chol_warp16"), CHOLESKY("chol_warp32"), {0}};
