/* What crosses the bus, and what memory that takes. */
#include "tests/routing/rig.h"

static standin_counters cost_of(const problem *call) {
    standin_reset();
    assert_route(call, GAMNUM_GPU, "forced");
    assert_device_is_idle(0);
    standin_counters cost = standin_count(0);
    ck_assert_int_eq(seen.event.bytes_to_device, cost.bytes_to_device);
    ck_assert_int_eq(seen.event.bytes_from_device, cost.bytes_from_device);
    return cost;
}

/* Queued work runs as late as it may in even rounds, and as early in odd ones. */
static void force_gpu(int round) {
    set_option("device", "gpu");
    set_option("threads", "4");
    standin.eager = round % 2;
}

START_TEST(only_the_triangle_crosses_the_bus) {
    enum { N = 800, TRIANGLE = 8 * N * (N + 1) / 2 };
    force_gpu(_i);
    problem call = make_problem(GN_OP_CHOL_SOLVE, N, 1, (output_style)(_i / 2));
    standin_counters cost = cost_of(&call);
    ck_assert(cost.bytes_to_device >= TRIANGLE && cost.bytes_to_device < 1.1 * TRIANGLE);
    ck_assert(cost.bytes_from_device >= TRIANGLE && cost.bytes_from_device < 1.1 * TRIANGLE);
}
END_TEST

START_TEST(an_absent_output_is_not_transferred) {
    enum { N = 200 };
    force_gpu(0);
    problem call = make_problem(_i ? GN_OP_SYEVD : GN_OP_CHOL_SOLVE, N, 1, SEPARATE);
    call.operand[_i ? GN_EIG_VECTORS : GN_CHOL_L] = gamnum_none();
    ck_assert_int_le(cost_of(&call).bytes_from_device, sizeof(double) * N * (PROBLEM_NRHS + 2));
}
END_TEST

START_TEST(a_warm_call_allocates_nothing) {
    force_gpu(0);
    problem calls[] = {make_problem((gn_op_id)_i, 90, 1, SEPARATE),
                       make_problem((gn_op_id)_i, 10, 300, IN_PLACE)};
    ck_assert_int_gt(cost_of(&calls[0]).allocations, 0);
    int64_t handles = cost_of(&calls[1]).handles;
    for (int round = 0; round < 4; round++) {
        standin_counters cost = cost_of(&calls[round % 2]);
        ck_assert_int_eq(cost.allocations, 0);
        ck_assert_int_eq(cost.handles, handles);
    }
}
END_TEST

START_TEST(a_warm_batch_in_uneven_chunks_allocates_nothing) {
    force_gpu(0);
    set_option("gpu_memory_limit", "1M");
    for (int64_t count = 500; count < 700; count += 37) {
        problem call = make_problem(GN_OP_CHOL_SOLVE, 12, count, SEPARATE);
        cost_of(&call);
        cost_of(&call);
        ck_assert_int_eq(cost_of(&call).allocations, 0);
    }
}
END_TEST

START_TEST(pinned_memory_stays_under_128_mib) {
    force_gpu(0);
    set_option("threads", "256");
    assert_ok(gamnum_warm_up(test_context()));
    problem call = make_problem(GN_OP_CHOLESKY_LOWER, 16, 10000, IN_PLACE);
    int64_t pinned = cost_of(&call).pinned_bytes;
    ck_assert(pinned > 0 && pinned < 128 << 20);
}
END_TEST

START_TEST(a_batch_larger_than_the_card_runs_in_chunks) {
    enum { CARD = 300 << 10, ITEMS = 1001 };
    standin.device[0].memory_bytes = CARD;
    force_gpu(_i);
    problem call = make_problem((gn_op_id)(_i / 2), 16, ITEMS, (output_style)(_i % 2));
    spoil_item(&call, ITEMS - 1, -1);
    ck_assert_int_gt(cost_of(&call).bytes_to_device, 3L * CARD);
}
END_TEST

START_TEST(the_memory_limit_is_kept) {
    force_gpu(_i);
    set_option("gpu_memory_limit", "200K");
    for (int64_t n = 5; n <= 100; n += 19) {
        problem call = make_problem(GN_OP_CHOL_INVERSE, n, 2000 / n, SEPARATE);
        ck_assert_int_le(cost_of(&call).peak_device_bytes, 200 << 10);
    }
    assert_pool_is_empty(200 << 10);
}
END_TEST

START_TEST(a_matrix_larger_than_the_card_goes_to_the_cpu) {
    standin.device[0].memory_bytes = 64 << 10;
    problem large = make_problem(GN_OP_CHOL_SOLVE, 100, 1 + _i, IN_PLACE);
    problem small = make_problem(GN_OP_CHOL_SOLVE, 50, 1, IN_PLACE);
    open_gates(test_context());
    assert_route(&large, GAMNUM_CPU, "declined");
    assert_contains(seen.event.reason, "out of memory");
    assert_route(&small, GAMNUM_GPU, "gate");
    force_gpu(0);
    assert_status(solve(test_context(), &large), GAMNUM_OUT_OF_MEMORY);
}
END_TEST

void add_transfer_cases(Suite *suite) {
    TCase *transfers = add_routing_case(suite, "transfers");
    tcase_add_loop_test(transfers, only_the_triangle_crosses_the_bus, 0, 4);
    tcase_add_loop_test(transfers, an_absent_output_is_not_transferred, 0, 2);
    tcase_add_loop_test(transfers, a_warm_call_allocates_nothing, 0, FACTORIZATIONS);
    tcase_add_test(transfers, a_warm_batch_in_uneven_chunks_allocates_nothing);
    tcase_add_test(transfers, pinned_memory_stays_under_128_mib);
    tcase_add_loop_test(transfers, a_batch_larger_than_the_card_runs_in_chunks, 0,
                        2 * FACTORIZATIONS);
    tcase_add_loop_test(transfers, the_memory_limit_is_kept, 0, 2);
    tcase_add_loop_test(transfers, a_matrix_larger_than_the_card_goes_to_the_cpu, 0, 2);
}
