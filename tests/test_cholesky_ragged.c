/* Ragged batches, on any back end: each item's residuals and outcome, wherever the operands are. */
#include "base/elements.h"
#include "src/route/ragged.h"
#include "tests/support/cholesky_trial.h"

#include <math.h>
#include <string.h>

enum { MOST_ITEMS = 400 };

typedef struct ragged_batch {
    int32_t orders[MOST_ITEMS];
    int64_t count, sides;
    cholesky_batch items[MOST_ITEMS];
    gamnum_view a, b;
} ragged_batch;

typedef struct ragged_trial {
    bool solves, gives_factor, in_place, on_device;
} ragged_trial;

/* The next item of a column, which is left to point past it. */
static gamnum_view take(gamnum_view *rest, int64_t rows, int64_t cols) {
    gamnum_view item = gamnum_batch(rest->type, rest->data, rows, cols, 1);
    rest->data = gn_at(*rest, rows * cols, 0, 0);
    return item;
}

/* Every other item is of some special kind. */
static void fill_batch(ragged_batch *batch, gamnum_type type) {
    int64_t rows = 0;
    int64_t squares = 0;
    for (int64_t item = 0; item < batch->count; item++) {
        rows += batch->orders[item];
        squares += (int64_t)batch->orders[item] * batch->orders[item];
    }
    gamnum_view a = batch->a = scratch_batch(type, squares, 1, 1);
    gamnum_view b = batch->b = scratch_batch(type, rows * batch->sides, 1, 1);
    for (int64_t item = 0; item < batch->count; item++) {
        int64_t n = batch->orders[item];
        if (n > 0) {
            cholesky_batch own = plain_batch(type, n, 1, batch->sides, (uint64_t)item);
            item_kind kind = item % 2 ? (item_kind)(item % ITEM_KINDS) : ITEM_PLAIN;
            /* Its residual is judged after unscaling, which only check_trial does. */
            change_item(own, 0, kind == ITEM_BADLY_SCALED ? ITEM_PLAIN : kind, (uint64_t)item);
            gn_copy(own.a, take(&a, n, n), GN_ALL);
            gn_copy(own.b, take(&b, n, batch->sides), GN_ALL);
            batch->items[item] = own;
        }
    }
}

static gamnum_view copy_of(gamnum_view view, bool on_device) {
    gamnum_view copy = scratch_batch(view.type, view.rows, view.cols, view.count);
    if (on_device) {
        copy = gamnum_on_device(copy);
        copy.data = scratch_on_device((size_t)gn_bytes(view));
    }
    assert_ok(gamnum_copy(test_context(), view, copy));
    return copy;
}

static void check_failed_output(gamnum_view output, gamnum_view input, bool in_place) {
    require(!in_place || memcmp(output.data, input.data, (size_t)gn_bytes(input)) == 0,
            "a failed item of order %d was overwritten", (int)input.rows);
    for (int64_t at = 0; !in_place && at < gn_elements(output); at++) {
        require(isnan(gn_element(output, at, 0)), "order %d failed without NaN", (int)input.rows);
    }
}

static gamnum_outcome check_item(cholesky_batch own, ragged_trial how, gamnum_view l,
                                 gamnum_view x) {
    gamnum_outcome expected = how.solves && !gn_all_finite(own.b, GN_ALL)
                                  ? (gamnum_outcome){GAMNUM_NOT_FINITE, 0}
                                  : own.plan->outcome;
    bool ok = expected.status == GAMNUM_OK;
    if (how.gives_factor && ok) {
        require(cholesky_error(own.a, l) <= 1, "the factor of order %d", (int)l.rows);
    } else if (how.gives_factor) {
        check_failed_output(l, own.a, how.in_place);
    }
    if (how.solves && ok) {
        require(solve_error(own.a, own.b, x) <= 1, "the solution of order %d", (int)l.rows);
    } else if (how.solves) {
        check_failed_output(x, own.b, how.in_place);
    }
    return expected;
}

static void check_call(const ragged_batch *batch, ragged_trial how) {
    scratch_mark mark = mark_scratch();
    gamnum_view a = copy_of(batch->a, how.on_device);
    gamnum_view b = copy_of(batch->b, how.on_device);
    gamnum_view l = how.in_place ? a : copy_of(batch->a, how.on_device);
    gamnum_view x = how.in_place ? b : copy_of(batch->b, how.on_device);
    gamnum_outcome outcomes[MOST_ITEMS];
    memset(outcomes, 1, sizeof outcomes);
    gamnum_view sink = copy_of(gamnum_outcomes(outcomes, batch->count), how.on_device);
    gamnum_status status =
        how.solves
            ? gamnum_chol_solve_ragged(test_context(), batch->orders, batch->count, batch->sides, a,
                                       b, x, how.gives_factor ? l : gamnum_none(), sink)
            : gamnum_cholesky_lower_ragged(test_context(), batch->orders, batch->count, a, l, sink);
    require(status >= 0, "%s", gamnum_message(test_context()));
    ck_assert_str_eq(last_call()->kernel,
                     backend_under_test() == ON_CPU ? "by_order" : "chol_ragged");
    assert_ok(gamnum_copy(test_context(), sink, gamnum_outcomes(outcomes, batch->count)));
    l = copy_of(l, false);
    x = copy_of(x, false);
    gamnum_status first_failure = GAMNUM_OK;
    for (int64_t item = 0; item < batch->count; item++) {
        int64_t n = batch->orders[item];
        gamnum_outcome expected =
            n > 0 ? check_item(batch->items[item], how, take(&l, n, n), take(&x, n, batch->sides))
                  : (gamnum_outcome){GAMNUM_OK, 0};
        require(outcomes[item].status == expected.status && outcomes[item].pivot == expected.pivot,
                "item %d of order %d has the status %d and pivot %d", (int)item, (int)n,
                outcomes[item].status, outcomes[item].pivot);
        first_failure = first_failure ? first_failure : (gamnum_status)expected.status;
    }
    ck_assert_int_eq(status, first_failure);
    release_scratch_since(mark);
}

static void check_every_call(ragged_batch *batch, gamnum_type type) {
    fill_batch(batch, type);
    for (int turn = 0; turn < (backend_under_test() == ON_GPU ? 12 : 6); turn++) {
        check_call(batch, (ragged_trial){turn % 3 > 0, turn % 3 < 2, turn / 3 % 2, turn / 6});
    }
}

START_TEST(each_item_gets_its_answer) {
    static const struct {
        int64_t count, orders, sides;
    } rows[] = {{MOST_ITEMS, 7, 1}, {90, 65, 10}, {36, 200, 2}};
    ragged_batch batch = {.count = rows[_i / 2].count, .sides = rows[_i / 2].sides};
    int64_t orders = rows[_i / 2].orders;
    batch.count /= is_short_run() && orders > 7 ? orders / 20 : 1;
    for (int64_t item = 0; item < batch.count; item++) {
        double draw = fabs(random_at((uint64_t)_i, (uint64_t)item));
        batch.orders[item] = (int32_t)(draw * (double)orders);
    }
    check_every_call(&batch, _i % 2 ? GAMNUM_F32 : GAMNUM_F64);
}
END_TEST

/* A GPU takes it in chunks, of which one is all empty and one all small. The CPU takes the last run
 * as it lies. */
START_TEST(a_batch_may_be_cut) {
    ragged_batch batch = {.count = 130, .sides = 1};
    for (int item = 40; item < batch.count; item++) {
        batch.orders[item] = item < 70 ? item % 5 : 66;
    }
    assert_ok(gamnum_set_option(test_context(), "gpu_memory_limit", "4000000"));
    fill_batch(&batch, GAMNUM_F64);
    check_call(&batch, (ragged_trial){.solves = true, .gives_factor = true, .in_place = _i});
}
END_TEST

/* As the arrow solver inverts its factors: L'^-1 solves L L' X = L. */
START_TEST(an_item_may_have_as_many_sides_as_rows) {
    const int32_t starts[] = {0, 1, 4, 44, 45, 48, 118};
    enum { ITEMS = 6, SQUARES = 1 + 9 + 1600 + 1 + 9 + 4900 };
    gamnum_view l = scratch_batch(GAMNUM_F64, SQUARES, 1, 1);
    gamnum_view x = scratch_batch(GAMNUM_F64, SQUARES, 1, 1);
    gamnum_view rest = l;
    for (int item = 0; item < ITEMS; item++) {
        int64_t n = starts[item + 1] - starts[item];
        random_spd(take(&rest, n, n), (uint64_t)item);
    }
    gn_job factor = {.op = &gn_op_cholesky_lower, .operand = {[GN_CHOL_A] = l, [GN_CHOL_L] = l}};
    gn_job solve = {.op = &gn_op_chol_backsolve,
                    .operand = {[GN_CHOL_A] = l, [GN_CHOL_B] = l, [GN_CHOL_X] = x}};
    gn_orders orders = {.starts = starts, .count = ITEMS};
    assert_ok(gn_route_ragged(test_context(), factor, orders));
    orders.sides = GN_SQUARE_SIDES;
    assert_ok(gn_route_ragged(test_context(), solve, orders));
    for (int item = 0; item < ITEMS; item++) {
        int64_t n = starts[item + 1] - starts[item];
        gamnum_view own = take(&l, n, n);
        require(backsolve_error(own, own, take(&x, n, n)) <= 1, "item %d", item);
    }
}
END_TEST

START_TEST(equal_orders_are_an_ordinary_batch) {
    const int32_t orders[] = {1, 1, 1};
    double a[] = {4, 9, 16};
    double b[] = {8, 27, 64};
    gamnum_view squares = gamnum_vector(a, 3);
    gamnum_view sides = gamnum_vector(b, 3);
    assert_ok(gamnum_chol_solve_ragged(test_context(), orders, 3, 1, squares, sides, sides, squares,
                                       gamnum_none()));
    ck_assert_str_ne(last_call()->kernel, "by_order");
    ck_assert_str_ne(last_call()->kernel, "chol_ragged");
    for (int item = 0; item < 3; item++) {
        ck_assert_double_eq_tol(a[item], item + 2, 1e-15);
        ck_assert_double_eq_tol(b[item], item + 2, 1e-15);
    }
}
END_TEST

static void assert_refused(gamnum_status status, const char *operand, int64_t row) {
    assert_status(status, GAMNUM_INVALID_ARGUMENT);
    ck_assert_str_eq(gamnum_last_error(test_context())->operand, operand);
    ck_assert_int_eq(gamnum_last_error(test_context())->row, row);
}

START_TEST(operands_must_match_the_orders) {
    gamnum_context *context = test_context();
    const int32_t orders[] = {1, 2, -1, INT32_MAX};
    double values[20] = {0};
    gamnum_outcome outcomes[2];
    gamnum_view none = gamnum_none();
    gamnum_view a = gamnum_vector(values, 5);
    gamnum_view b = gamnum_vector(values + 10, 3);
    gamnum_view gapped = a;
    gapped.row_stride = 2;
    assert_status(gamnum_cholesky_lower_ragged(NULL, orders, 2, a, a, none),
                  GAMNUM_INVALID_ARGUMENT);
    assert_refused(gamnum_cholesky_lower_ragged(context, NULL, 2, a, a, none), "orders", 0);
    assert_refused(gamnum_cholesky_lower_ragged(context, orders, -1, a, a, none), "count", 0);
    assert_refused(gamnum_cholesky_lower_ragged(context, orders, 3, a, a, none), "orders", 3);
    assert_refused(gamnum_cholesky_lower_ragged(context, orders + 3, 1, a, a, none), "orders", 1);
    assert_refused(gamnum_cholesky_lower_ragged(context, orders, 1, a, a, none), "a", 0);
    assert_refused(gamnum_cholesky_lower_ragged(context, orders, 2, a, b, none), "l", 0);
    assert_refused(gamnum_cholesky_lower_ragged(context, orders, 2, gapped, a, none), "a", 0);
    assert_refused(
        gamnum_cholesky_lower_ragged(context, orders, 2, a, gamnum_vector(values + 1, 5), none),
        "l", 0);
    assert_refused(
        gamnum_cholesky_lower_ragged(context, orders, 2, a, a, gamnum_outcomes(outcomes, 1)),
        "outcomes", 0);
    assert_refused(gamnum_chol_solve_ragged(context, orders, 2, 2, a, b, b, none, none), "b", 0);
    assert_refused(gamnum_chol_solve_ragged(context, orders, 2, -1, a, b, b, none, none), "nrhs",
                   0);
    assert_ok(gamnum_cholesky_lower_ragged(context, NULL, 0, none, none, none));
}
END_TEST

START_TEST(no_sides_still_give_the_outcomes) {
    const int32_t orders[] = {1, 2};
    const double a[] = {1, 1, 1, 1, 1};
    gamnum_view none = gamnum_none();
    assert_status(gamnum_chol_solve_ragged(test_context(), orders, 2, 0, gamnum_vector(a, 5), none,
                                           none, none, none),
                  GAMNUM_NOT_POSITIVE_DEFINITE);
    ck_assert_ptr_nonnull(strstr(gamnum_message(test_context()), "item 2 of 2"));
}
END_TEST

START_TEST(the_vendor_declines) {
    const int32_t orders[] = {1, 2};
    double values[] = {1, 1, 0, 0, 1};
    gamnum_view a = gamnum_vector(values, 5);
    assert_status(gamnum_cholesky_lower_ragged(test_context(), orders, 2, a, a, gamnum_none()),
                  GAMNUM_UNSUPPORTED);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("ragged");
    TCase *arguments = add_case(suite, "arguments");
    tcase_add_test(arguments, operands_must_match_the_orders);
    tcase_add_test(arguments, equal_orders_are_an_ordinary_batch);
    if (backend_under_test() == ON_STANDIN) {
        tcase_add_test(arguments, the_vendor_declines);
        return suite;
    }
    TCase *quick = add_case(suite, "quick");
    tcase_add_loop_test(quick, each_item_gets_its_answer, 0, 6);
    tcase_add_loop_test(quick, a_batch_may_be_cut, 0, 2);
    tcase_add_test(quick, an_item_may_have_as_many_sides_as_rows);
    tcase_add_test(quick, no_sides_still_give_the_outcomes);
    return suite;
}
