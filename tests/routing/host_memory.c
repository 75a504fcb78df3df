/* The Nth host allocation or thread start fails, for every N. The leak sanitizer sees the rest. */
#include "tests/routing/rig.h"

enum { LIMIT = 16 << 20 };

/* Returns how many allocations the call makes. */
static long fail_every_allocation(const problem *call) {
    for (long nth = 1;; nth++) {
        intercepted.allocations_to_failure = nth;
        gamnum_status status = solve(test_context(), call);
        bool struck = atomic_exchange(&intercepted.allocations_to_failure, 0) <= 0;
        if (struck && status == GAMNUM_OUT_OF_MEMORY) {
            assert_contains(gamnum_message(test_context()), "memory");
        } else {
            require(is_solved(call, status), "%s, allocation %ld: %s", call->op->name, nth,
                    gamnum_status_name(status));
        }
        if (!struck) {
            return nth - 1;
        }
    }
}

START_TEST(a_context_that_cannot_be_made_is_null) {
    gamnum_context *context = test_context();
    intercepted.allocations_to_failure = 1;
    assert_status(gamnum_context_create(&context), GAMNUM_OUT_OF_MEMORY);
    ck_assert_ptr_null(context);
}
END_TEST

START_TEST(every_allocation_fails_on_the_cpu) {
    set_option("device", "cpu");
    set_option("threads", "3");
    problem single = make_problem((gn_op_id)_i, 150, 1, IN_PLACE);
    problem batch = make_problem((gn_op_id)_i, 48, 24, SEPARATE);
    ck_assert_int_gt(fail_every_allocation(&single) + fail_every_allocation(&batch), 0);
}
END_TEST

START_TEST(every_allocation_fails_on_the_gpu) {
    open_gates(test_context());
    set_option("device", _i % 2 ? "gpu" : "auto");
    set_option("threads", "3");
    set_option("gpu_memory_limit", "16M");
    problem batch = make_problem((gn_op_id)(_i / 2), 6, 9, IN_PLACE);
    spoil_item(&batch, 4, -1);
    ck_assert_int_gt(fail_every_allocation(&batch), 0);
    if (batch.op->id == GN_OP_CHOLESKY_LOWER) {
        problem for_several_threads = make_problem(batch.op->id, 520, 1, IN_PLACE);
        ck_assert_int_gt(fail_every_allocation(&for_several_threads), 0);
    }
    ck_assert_int_eq(seen.event.backend, GAMNUM_GPU);
    assert_device_is_idle(0);
    assert_pool_is_empty(LIMIT);
}
END_TEST

void add_host_memory_cases(Suite *suite) {
    TCase *memory = add_routing_case(suite, "host_memory");
    tcase_add_test(memory, a_context_that_cannot_be_made_is_null);
    tcase_add_loop_test(memory, every_allocation_fails_on_the_cpu, 0, FACTORIZATIONS);
    tcase_add_loop_test(memory, every_allocation_fails_on_the_gpu, 0, 2 * FACTORIZATIONS);
}
