/* The Cholesky family's residuals and outcomes, on any back end. The case "quick" suits a
 * sanitizer. GAMNUM_TEST_HUGE=1 adds batches of more than 2^31 elements, which need 18 GB. */
#include "base/elements.h"
#include "tests/support/cholesky_trial.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

static const gamnum_type types[] = {GAMNUM_F64, GAMNUM_F32};

/* Odd, and small enough that each size takes about as long. */
static int64_t ragged_count(int64_t n) {
    int64_t whole = n <= 8 ? 290 : n <= 32 ? 36 : 4;
    return full_or_short(whole, n <= 8 ? 32 : n <= 48 ? 14 : 0) + 2 * (n % 3) + 1;
}

/* Makes `calls` of the calls. `turn` varies which, and where their operands are. */
static void check_size(gamnum_type type, int64_t n, int64_t count, int calls, int64_t turn) {
    cholesky_batch batch =
        mixed_batch(type, n, count, turn % 3 ? 1 : 2 + turn % 11, (uint64_t)(4 * n + count + type));
    for (int index = 0; index < calls; index++) {
        uint64_t draw = (uint64_t)(1e6 * fabs(random_at((uint64_t)turn, (uint64_t)index)));
        /* Half the trials take the commonest operands: packed, and where the back end works. */
        int64_t packed = placement_count() - LAYOUT_COUNT;
        check_trial(batch, (trial){.call = (cholesky_call)((turn * calls + index) % CALL_COUNT),
                                   .placement = draw & 1 ? packed : (int64_t)(draw >> 7),
                                   .in_place = draw & 2,
                                   .mixed_placements = (draw & 13) == 0,
                                   .no_outcomes = (draw & 112) == 0});
    }
    release_scratch();
}

START_TEST(a_few_sizes) {
    static const int64_t sizes[] = {1, 3, 4, 7, 12, 16, 25, 32, 33, 50, 64, 65, 100, 129, 200, 300};
    for (int index = 0; index < LENGTH(sizes) - is_short_run(); index++) {
        int64_t n = sizes[index];
        int64_t count = n <= 64 ? 13 : full_or_short(5, n < 200 ? 2 : 1);
        check_size(types[_i], n, count, is_short_run() && n > 32 ? 2 : CALL_COUNT, index + _i);
    }
}
END_TEST

START_TEST(every_size_to_140) {
    for (int64_t n = 1; n <= 140; n += is_short_run() && n > 24 ? 11 : 1) {
        check_size(types[_i], n, ragged_count(n), is_short_run() ? 3 : CALL_COUNT, n + _i);
    }
}
END_TEST

START_TEST(sizes_around_boundaries) {
    static const int64_t edges[] = {160, 192, 224, 256, 320, 384, 512, 768, 1024};
    if (is_short_run()) {
        check_size(types[_i], 321, 1, 2, 0);
        return;
    }
    for (int index = 0; index < LENGTH(edges); index++) {
        for (int64_t n = edges[index] - 1; n <= edges[index] + 1; n++) {
            check_size(types[_i], n, n < 600 ? 3 : 1 + n % 2, n < 300 ? 4 : 2, n + _i);
        }
    }
    check_size(types[_i], 1100, 2, 2, _i);
}
END_TEST

/* Kernels are chosen by count as well as size. */
START_TEST(many_middling_items) {
    static const int64_t batches[][2] = {{70, 301}, {150, 41}, {270, 19}, {530, 10}};
    for (int index = 0; index < full_or_short(LENGTH(batches), 1); index++) {
        int64_t n = batches[index][0];
        check_size(types[_i], n, batches[index][1], n < 500 ? 4 : 2, _i + (n == 150));
    }
}
END_TEST

/* On a GPU these go by squares: directly and on copies, aligned or not, and on one stream or two.
 */
START_TEST(many_items_of_several_squares) {
    static const int64_t sizes[] = {161, 192, 228};
    int64_t packed = placement_count() - LAYOUT_COUNT;
    for (int index = 0; index < LENGTH(sizes); index++) {
        cholesky_batch batch =
            mixed_batch(types[_i], sizes[index], index < 2 ? 150 : 180, 1, (uint64_t)index);
        /* A copy has zero in its place, which must not be reported as a bad pivot. */
        set_element(batch.a, 0, 0, 0, NAN);
        batch.plan[0] = (item_plan){ITEM_NAN, {GAMNUM_NOT_FINITE, 0}};
        check_trial(batch, (trial){CALL_FACTOR, .placement = packed});
        check_trial(batch, (trial){index < 2 ? CALL_FACTOR : CALL_SOLVE_AND_FACTOR, packed + index,
                                   .in_place = index != 1});
        release_scratch();
    }
}
END_TEST

START_TEST(every_layout_and_call) {
    static const int64_t sizes[] = {2, 5, 19, 45, 90};
    for (int index = 0; index < full_or_short(LENGTH(sizes), 3); index++) {
        int64_t count = sizes[index] < full_or_short(40, 10) ? 37 : 7;
        cholesky_batch batch = mixed_batch(types[_i], sizes[index], count, 1 + index % 2, 3);
        for (int turn = 0; turn < 2 * CALL_COUNT * placement_count(); turn++) {
            check_trial(batch, (trial){.call = (cholesky_call)(turn / 2 % CALL_COUNT),
                                       .placement = turn / 2 / CALL_COUNT,
                                       .in_place = turn % 2});
        }
    }
}
END_TEST

START_TEST(one_matrix_of_each_kind) {
    static const int64_t sizes[] = {1, 6, 37, 150};
    for (int turn = 0; turn < full_or_short(LENGTH(sizes), 3) * ITEM_KINDS; turn++) {
        cholesky_batch batch = plain_batch(types[_i], sizes[turn / ITEM_KINDS], 1, 2, 5);
        change_item(batch, 0, (item_kind)(turn % ITEM_KINDS), (uint64_t)turn);
        for (int call = 0; call < CALL_COUNT; call++) {
            check_trial(batch, (trial){(cholesky_call)call, turn, .in_place = (turn + call) % 2});
        }
        release_scratch();
    }
}
END_TEST

START_TEST(many_right_hand_sides) {
    static const int64_t sizes[] = {1, 4, 13, 32, 70, 200};
    for (int index = 0; index < full_or_short(LENGTH(sizes), 4); index++) {
        cholesky_batch batch = mixed_batch(types[_i], sizes[index], 9, 300 - 50 * index + 1, 4);
        check_trial(batch, (trial){CALL_SOLVE, index, .in_place = true});
        check_trial(batch, (trial){CALL_SOLVE_AND_FACTOR, .placement = index + LAYOUT_COUNT});
        check_trial(batch, (trial){CALL_BACKSOLVE, .placement = index + 7});
    }
}
END_TEST

/* On the CPU, these reach LAPACK. */
START_TEST(large_items_of_each_kind) {
    assert_ok(gamnum_set_option(test_context(), "threads", "2"));
    cholesky_batch batch = mixed_batch(types[_i], 1030, full_or_short(ITEM_KINDS + 1, 3), 1,
                                       full_or_short(0, ITEM_NEGATIVE_PIVOT));
    check_trial(batch, (trial){_i ? CALL_SOLVE_AND_FACTOR : CALL_FACTOR, .in_place = _i});
}
END_TEST

static void check_every_call(cholesky_batch batch) {
    for (int turn = 0; turn < 2 * CALL_COUNT; turn++) {
        check_trial(batch, (trial){(cholesky_call)(turn / 2), placement_count() - LAYOUT_COUNT,
                                   .in_place = turn % 2});
    }
}

START_TEST(a_matrix_of_ones_fails_alone) {
    cholesky_batch batch = plain_batch(types[_i], 2, 35, 1, 6);
    gn_fill(item_of(batch.a, 17), 1);
    batch.plan[17].outcome = (gamnum_outcome){GAMNUM_NOT_POSITIVE_DEFINITE, 2};
    check_every_call(batch);
}
END_TEST

static void set_diagonal(gamnum_view a, double value) {
    gn_fill(a, 0);
    for (int64_t j = 0; j < a.rows; j++) {
        set_element(a, j, j, 0, value);
    }
}

START_TEST(the_ends_of_the_range_give_an_answer_or_not_finite) {
    bool single = types[_i] == GAMNUM_F32;
    static const int64_t sizes[] = {1, 3, 20, 70, 300};
    for (int index = 0; index < full_or_short(LENGTH(sizes), 3); index++) {
        cholesky_batch batch = plain_batch(types[_i], sizes[index], 4, 1, 7);
        set_diagonal(item_of(batch.a, 1), single ? 3e38 : 1.7e308);
        set_diagonal(item_of(batch.a, 2), single ? 1e-40 : 1e-310);
        gn_fill(gn_items(batch.b, 1, 1), single ? 1e38 : 1e308);
        gn_fill(gn_items(batch.b, 2, 1), 1);
        batch.plan[1].kind = batch.plan[2].kind = ITEM_MAY_OVERFLOW;
        check_every_call(batch);
    }
}
END_TEST

START_TEST(a_zero_on_the_diagonal_is_seen_with_a_zero_right_side) {
    for (int64_t n = 1; n < full_or_short(400, 200); n = 3 * n + 1) {
        cholesky_batch batch = plain_batch(types[_i], n, 3, 1 + n % 2, 8);
        change_item(batch, 1, ITEM_NEGATIVE_PIVOT, (uint64_t)n);
        gn_fill(batch.b, 0);
        check_trial(batch, (trial){.call = CALL_BACKSOLVE});
    }
}
END_TEST

START_TEST(one_matrix_may_serve_every_item) {
    for (int64_t n = 3; n < full_or_short(200, 50); n *= 4) {
        cholesky_batch batch = plain_batch(types[_i], n, 21, 1, 9);
        placement where = placement_at(placement_count() - LAYOUT_COUNT);
        gamnum_view a = place(item_of(batch.a, 0), where).view;
        a.count = batch.a.count;
        a.item_stride = batch.a.item_stride = 0;
        operand x = place(batch.b, where);
        assert_ok(
            gamnum_chol_solve(test_context(), a, x.view, x.view, gamnum_none(), gamnum_none()));
        ck_assert_double_le(solve_error(batch.a, batch.b, fetch(x)), 1);
    }
}
END_TEST

START_TEST(counts_past_the_grid_limits) {
    static const struct {
        int64_t count, n;
        cholesky_call call;
    } rows[] = {{65536, 2, CALL_INVERSE}, {65536, 9, CALL_FACTOR}, {524281, 3, CALL_SOLVE}};
    for (int index = 0; index < full_or_short(LENGTH(rows), 1); index++) {
        int64_t count = rows[index].count;
        cholesky_batch batch = plain_batch(types[_i], rows[index].n, count, 1, 10);
        change_item(batch, count - 2, ITEM_NEGATIVE_PIVOT, 11);
        check_trial(batch, (trial){rows[index].call, .placement = _i ? 0 : LAYOUT_COUNT});
        release_scratch();
    }
}
END_TEST

START_TEST(threads_do_not_change_the_outcomes) {
    assert_ok(gamnum_set_option(test_context(), "threads", "5"));
    check_size(types[_i], 6, full_or_short(40011, 10011), 2, _i);
    check_size(types[_i], 40, full_or_short(1003, 203), 2, 1 + _i);
}
END_TEST

START_TEST(more_than_two_billion_elements) {
    int64_t n = _i == 0 ? 8 : 100;
    int64_t count = (INT64_C(1) << 31) / (n * n) + 1001;
    gamnum_view a = scratch_batch(GAMNUM_F32, n, n, count);
    gamnum_view l = scratch_batch(GAMNUM_F32, n, n, count);
    random_spd(a, 12);
    if (backend_under_test() == ON_GPU) {
        gamnum_view resident = gamnum_on_device(a);
        resident.data = scratch_on_device((size_t)gn_bytes(a));
        assert_ok(gamnum_copy(test_context(), a, resident));
        assert_ok(gamnum_cholesky_lower(test_context(), resident, resident, gamnum_none()));
        assert_ok(gamnum_copy(test_context(), resident, l));
    } else {
        assert_ok(gamnum_cholesky_lower(test_context(), a, l, gamnum_none()));
    }
    ck_assert_double_le(cholesky_error(a, l), 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("cholesky");
    TCase *quick = add_case(suite, "quick");
    tcase_add_loop_test(quick, a_few_sizes, 0, 2);
    tcase_add_loop_test(quick, a_matrix_of_ones_fails_alone, 0, 2);
    tcase_add_loop_test(add_case(suite, "sizes"), every_size_to_140, 0, 2);
    tcase_add_loop_test(add_case(suite, "large"), sizes_around_boundaries, 0, 2);
    if (backend_under_test() == ON_GPU) {
        tcase_add_loop_test(add_case(suite, "squares"), many_items_of_several_squares, 0, 2);
    }
    TCase *layouts = add_case(suite, "layouts");
    tcase_add_loop_test(layouts, every_layout_and_call, 0, 2);
    tcase_add_loop_test(layouts, many_right_hand_sides, 0, 2);
    tcase_add_loop_test(layouts, one_matrix_may_serve_every_item, 0, 2);
    TCase *numbers = add_case(suite, "numbers");
    tcase_add_loop_test(numbers, one_matrix_of_each_kind, 0, 2);
    tcase_add_loop_test(numbers, the_ends_of_the_range_give_an_answer_or_not_finite, 0, 2);
    tcase_add_loop_test(numbers, a_zero_on_the_diagonal_is_seen_with_a_zero_right_side, 0, 2);
    if (getenv("GAMNUM_TEST_HUGE")) {
        tcase_add_loop_test(add_case(suite, "huge"), more_than_two_billion_elements, 0, 2);
    }
    TCase *bulk = add_bulk_case(suite);
    tcase_add_loop_test(bulk, many_middling_items, 0, 2);
    tcase_add_loop_test(bulk, large_items_of_each_kind, 0, 2);
    tcase_add_loop_test(bulk, counts_past_the_grid_limits, 0, 2);
    tcase_add_loop_test(bulk, threads_do_not_change_the_outcomes, 0, 2);
    return suite;
}
