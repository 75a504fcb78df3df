/* Machines on which CUDA is missing or broken. */
#include "tests/routing/rig.h"

static void assert_gpu_is_unusable(const char *cause) {
    gamnum_context *context = test_context();
    problem call = make_problem(GN_OP_CHOL_SOLVE, 9, 1, IN_PLACE);
    open_gates(context);
    assert_route(&call, GAMNUM_CPU, "no_gpu");
    assert_contains(seen.event.reason, cause);
    ck_assert(!seen.event.fell_back);

    int opened = intercepted.libraries_opened;
    standin_reset();
    set_option("device", "gpu");
    assert_status(solve(context, &call), GAMNUM_NO_GPU);
    assert_contains(gamnum_message(context), cause);
    assert_status(gamnum_warm_up(context), GAMNUM_NO_GPU);
    void *memory = &call;
    assert_status(gamnum_device_alloc(context, 8, &memory), GAMNUM_NO_GPU);
    ck_assert_ptr_null(memory);
    require(intercepted.libraries_opened == opened && standin_total_calls() == 0,
            "the failed probe was repeated");

    const char *report = NULL;
    assert_ok(gamnum_doctor(context, &report));
    assert_contains(report, cause);
}

/* It takes far longer to load than the driver takes to probe. */
static void assert_cusolver_is_not_loaded(void) { ck_assert(!is_loaded(GN_CUDA_13_SOLVER)); }

START_TEST(no_driver) {
    intercepted.hidden_library = GN_CUDA_DRIVER;
    assert_gpu_is_unusable(GN_CUDA_DRIVER);
    assert_cusolver_is_not_loaded();
}
END_TEST

START_TEST(the_link_time_stub) {
    standin.is_stub = true;
    assert_gpu_is_unusable("stub");
    assert_cusolver_is_not_loaded();
}
END_TEST

START_TEST(no_device) {
    standin.device_count = 0;
    assert_gpu_is_unusable("no CUDA-capable device");
    assert_cusolver_is_not_loaded();
}
END_TEST

START_TEST(no_cusolver) {
    intercepted.hidden_library = "cusolver";
    assert_gpu_is_unusable(GN_CUDA_13_SOLVER);
}
END_TEST

void add_loader_cases(Suite *suite) {
    TCase *loader = add_routing_case(suite, "loader");
    tcase_add_test(loader, no_driver);
    tcase_add_test(loader, the_link_time_stub);
    tcase_add_test(loader, no_device);
    tcase_add_test(loader, no_cusolver);
}
