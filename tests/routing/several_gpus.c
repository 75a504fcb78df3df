/* Three unequal devices, with speeds as 2 : 4 : 1. */
#include "tests/routing/callers.h"

enum { DEVICES = 3, ITEMS = 700, ORDER = 12 };

static void install_devices(void) {
    standin.device_count = DEVICES;
    standin.device[0] = (standin_device){INT64_C(4) << 30, 60, 2};
    standin.device[1] = (standin_device){INT64_C(8) << 30, 120, 2};
    standin.device[2] = (standin_device){INT64_C(2) << 30, 120, 8};
    open_gates(test_context());
}

static int64_t items_on(int device) { return standin_count(device).factored_items; }

static void assert_shares(int64_t first, int64_t second, int64_t third, const char *devices) {
    problem call = make_problem(GN_OP_CHOL_SOLVE, ORDER, first + second + third, IN_PLACE);
    spoil_item(&call, call.operand[0].count - 1, -1);
    standin_reset();
    assert_route(&call, GAMNUM_GPU, "gate");
    ck_assert_int_eq(items_on(0), first);
    ck_assert_int_eq(items_on(1), second);
    ck_assert_int_eq(items_on(2), third);
    ck_assert_str_eq(seen.event.devices, devices);
}

START_TEST(a_batch_is_split_by_speed) {
    assert_shares(200, 400, 100, "0,1,2");
    char last_item[64];
    gn_format(last_item, sizeof last_item, "item %d of %d", ITEMS, ITEMS);
    assert_contains(gamnum_message(test_context()), last_item);
    assert_shares(0, 1, 0, "1");
}
END_TEST

START_TEST(equal_devices_get_equal_shares) {
    standin.device_count = 2;
    standin.device[1] = standin.device[0];
    assert_shares(350, 350, 0, "0,1");
}
END_TEST

START_TEST(a_device_short_of_memory_gets_less) {
    standin.device[1].memory_bytes = 100 << 10;
    standin.device[2].memory_bytes = 1 << 10;
    problem call = make_problem(GN_OP_CHOL_SOLVE, ORDER, ITEMS, SEPARATE);
    assert_route(&call, GAMNUM_GPU, "gate");
    ck_assert(items_on(1) > 0 && items_on(1) < items_on(0));
    ck_assert_str_eq(seen.event.devices, "0,1");
}
END_TEST

START_TEST(a_matrix_too_large_for_the_fastest_goes_to_the_next) {
    standin.device[1].memory_bytes = 10 << 10;
    problem call = make_problem(GN_OP_CHOL_SOLVE, 100, 1, IN_PLACE);
    assert_route(&call, GAMNUM_GPU, "declined");
    ck_assert_int_eq(items_on(0), 1);
}
END_TEST

START_TEST(the_gpus_option_restricts_the_devices) {
    set_option("gpus", "0,2");
    assert_ok(gamnum_warm_up(test_context()));
    scratch_on_device(8);
    ck_assert_int_eq(standin_count(1).calls, 0);
    assert_shares(200, 0, 100, "0,2");
    ck_assert_int_eq(standin_count(1).calls, 0);
    set_option("gpus", "5");
    problem call = make_problem(GN_OP_SYEVD, ORDER, 1, SEPARATE);
    assert_route(&call, GAMNUM_CPU, "no_gpu");
    assert_contains(seen.event.reason, "gpus");
}
END_TEST

START_TEST(a_caller_takes_an_idle_device_before_waiting) {
    static caller first;
    problem single = make_problem(GN_OP_CHOL_SOLVE, ORDER, 1, SEPARATE);
    problem batch = make_problem(GN_OP_CHOL_SOLVE, ORDER, 30, SEPARATE);
    set_trap("cusolverDnXpotrf");
    start_caller(&first, make_problem(GN_OP_CHOL_SOLVE, ORDER, 1, SEPARATE), 1);
    wait_until_trapped();
    assert_route(&single, GAMNUM_GPU, "gate");
    ck_assert_str_eq(seen.event.devices, "0");
    assert_route(&batch, GAMNUM_GPU, "gate");
    ck_assert_str_eq(seen.event.devices, "0,2");
    open_trap();
    finish_caller(&first);
    ck_assert_str_eq(first.seen.event.devices, "1");
}
END_TEST

static unsigned doomed;

/* Each doomed device dies with some of its share delivered. */
static void kill_in_mid_batch(const char *function, int device) {
    if (strstr(function, "cuEventSynchronize") && (doomed >> device & 1) &&
        standin_count(device).bytes_from_device > 50 << 10) {
        standin_kill(device);
    }
}

START_TEST(the_share_of_a_device_that_dies_is_finished_elsewhere) {
    doomed = (unsigned)_i / 2;
    bool any_survives = doomed != (1 << DEVICES) - 1;
    standin.before_call = kill_in_mid_batch;
    set_option("gpu_memory_limit", "100K");
    set_option("device", any_survives && _i % 2 ? "gpu" : "auto");
    problem call = make_problem(GN_OP_CHOL_SOLVE, ORDER, ITEMS, (output_style)(_i % 2));
    spoil_item(&call, ITEMS / 2, -1);
    assert_route(&call, any_survives ? GAMNUM_GPU : GAMNUM_CPU, "fault");
    ck_assert_str_eq(seen.event.devices, "0,1,2");
    ck_assert_int_eq(seen.event.fell_back, !any_survives);
    assert_contains(seen.event.reason, "illegal memory access");

    standin_reset();
    ck_assert(is_solved(&call, solve(test_context(), &call)));
    for (int device = 0; device < DEVICES; device++) {
        ck_assert_int_eq(standin_count(device).calls == 0, doomed >> device & 1);
        assert_device_is_idle(device);
    }
}
END_TEST

START_TEST(operands_on_two_devices_are_refused) {
    gamnum_view ends[2];
    for (int device = 0; device < 2; device++) {
        set_option("gpus", device ? "1" : "0");
        ends[device] = gamnum_on_device(gamnum_vector(scratch_on_device(8), 1));
        ck_assert_int_gt(standin_count(device).device_bytes, 0);
    }
    assert_status(gamnum_cholesky_lower(test_context(), ends[0], ends[1], gamnum_none()),
                  GAMNUM_INVALID_ARGUMENT);
    assert_contains(gamnum_message(test_context()), "device 1");
}
END_TEST

void add_several_gpu_cases(Suite *suite) {
    TCase *several = add_routing_case(suite, "several_gpus");
    tcase_add_checked_fixture(several, install_devices, NULL);
    tcase_add_test(several, a_batch_is_split_by_speed);
    tcase_add_test(several, equal_devices_get_equal_shares);
    tcase_add_test(several, a_device_short_of_memory_gets_less);
    tcase_add_test(several, a_matrix_too_large_for_the_fastest_goes_to_the_next);
    tcase_add_test(several, the_gpus_option_restricts_the_devices);
    tcase_add_test(several, a_caller_takes_an_idle_device_before_waiting);
    tcase_add_loop_test(several, the_share_of_a_device_that_dies_is_finished_elsewhere, 2,
                        2 << DEVICES);
    tcase_add_test(several, operands_on_two_devices_are_refused);
}
