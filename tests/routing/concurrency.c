/* Threads and fork. The stand-in aborts on any call from a child of the process that loaded it. */
#include "tests/routing/callers.h"

#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 12, ROUNDS = 20 };

static void start_crowd(caller *crowd) {
    problem calls[THREADS];
    for (int i = 0; i < THREADS; i++) {
        calls[i] = make_problem((gn_op_id)(i % FACTORIZATIONS), 5 + 3 * i, i % 3 ? 1 : 9,
                                (output_style)(i % 2));
    }
    for (int i = 0; i < THREADS; i++) {
        start_caller(&crowd[i], calls[i], ROUNDS);
    }
}

static int64_t finish_crowd(caller *crowd) {
    int64_t on_gpu = 0;
    for (int i = 0; i < THREADS; i++) {
        on_gpu += finish_caller(&crowd[i]);
    }
    for (int device = 0; device < standin.device_count; device++) {
        assert_device_is_idle(device);
    }
    return on_gpu;
}

static void install_devices(int count) {
    standin.device_count = count;
    for (int device = 1; device < count; device++) {
        standin.device[device] = standin.device[0];
        standin.device[device].multiprocessors /= 1 + device;
    }
}

START_TEST(many_threads_load_and_share_the_devices) {
    static caller crowd[THREADS];
    install_devices(_i);
    start_crowd(crowd);
    ck_assert_int_eq(finish_crowd(crowd), (int64_t)THREADS * ROUNDS);
    ck_assert_int_eq(intercepted.libraries_opened, GN_CUDA_13_BLAS ? 3 : 2);
}
END_TEST

START_TEST(a_device_dies_under_many_threads) {
    static caller crowd[THREADS];
    install_devices(_i);
    standin_fail_call("cuEventSynchronize", 200, STANDIN_ILLEGAL_ADDRESS);
    start_crowd(crowd);
    int64_t on_gpu = finish_crowd(crowd);
    ck_assert(!standin_fault_is_pending() && on_gpu > 0);
    bool others_took_over = on_gpu == (int64_t)THREADS * ROUNDS;
    ck_assert_int_eq(others_took_over, _i > 1);
}
END_TEST

static bool uses_the_gpu(const void *call) {
    open_gates(test_context());
    assert_route(call, GAMNUM_GPU, "gate");
    return true;
}

static bool stays_on_the_cpu(const void *call) {
    open_gates(test_context());
    assert_route(call, GAMNUM_CPU, "no_gpu");
    assert_contains(seen.event.reason, "forked");
    set_option("device", "gpu");
    assert_status(solve(test_context(), call), GAMNUM_NO_GPU);
    assert_status(gamnum_warm_up(test_context()), GAMNUM_NO_GPU);
    const char *report = NULL;
    assert_ok(gamnum_doctor(test_context(), &report));
    assert_contains(report, "forked");
    return true;
}

START_TEST(a_child_uses_the_gpu_only_if_its_parent_had_not) {
    if (!can_fork()) {
        return;
    }
    problem call = make_problem(GN_OP_CHOL_SOLVE, 10, 3, IN_PLACE);
    assert_route(&call, GAMNUM_CPU, "gate");
    ck_assert(in_child(uses_the_gpu, &call));
    uses_the_gpu(&call);
    ck_assert(in_child(stays_on_the_cpu, &call));
    uses_the_gpu(&call);
}
END_TEST

static bool finds_it_lost(const void *device_memory) {
    double value = 0;
    gamnum_view theirs = gamnum_on_device(gamnum_vector(device_memory, 1));
    assert_status(gamnum_copy(test_context(), theirs, gamnum_vector(&value, 1)), GAMNUM_DATA_LOST);
    assert_status(gamnum_cholesky_lower(test_context(), theirs, theirs, gamnum_none()),
                  GAMNUM_DATA_LOST);
    assert_ok(gamnum_device_free(test_context(), theirs.data));
    return true;
}

START_TEST(a_child_neither_reads_nor_frees_device_memory) {
    if (!can_fork()) {
        return;
    }
    ck_assert(in_child(finds_it_lost, scratch_on_device(8)));
}
END_TEST

/* What the parent's other threads held would look like a leak, so this child leaves at once. */
static bool stays_on_the_cpu_and_leaves(const void *call) {
    _exit(stays_on_the_cpu(call) ? EXIT_SUCCESS : EXIT_FAILURE);
}

START_TEST(a_child_does_not_wait_for_a_thread_that_was_inside_a_call) {
    if (!can_fork()) {
        return;
    }
    static const char *const places[] = {"cuInit", "cuDevicePrimaryCtxRetain", "cuMemAlloc",
                                         "cuEventSynchronize"};
    static caller inside;
    problem call = make_problem(GN_OP_CHOL_SOLVE, 10, 1, SEPARATE);
    set_trap(places[_i]);
    start_caller(&inside, make_problem(GN_OP_CHOL_SOLVE, 10, 1, SEPARATE), 1);
    wait_until_trapped();
    ck_assert(in_child(stays_on_the_cpu_and_leaves, &call));
    open_trap();
    ck_assert_int_eq(finish_caller(&inside), 1);
}
END_TEST

void add_concurrency_cases(Suite *suite) {
    TCase *concurrency = add_routing_case(suite, "concurrency");
    tcase_add_loop_test(concurrency, many_threads_load_and_share_the_devices, 1, 4);
    tcase_add_loop_test(concurrency, a_device_dies_under_many_threads, 1, 4);
    tcase_add_test(concurrency, a_child_uses_the_gpu_only_if_its_parent_had_not);
    tcase_add_test(concurrency, a_child_neither_reads_nor_frees_device_memory);
    tcase_add_loop_test(concurrency, a_child_does_not_wait_for_a_thread_that_was_inside_a_call, 0,
                        4);
}
