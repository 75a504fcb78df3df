/* Cards that are old, new or slow in double precision. */
#include "gpu/backend.h"
#include "src/route/ops.h"
#include "src/route/plan.h"
#include "tests/routing/rig.h"

enum { NO_BINARY_FOR_GPU = 209, UNSUPPORTED_PTX_VERSION = 222 };

static const char *doctors_report(void) {
    const char *report = NULL;
    assert_ok(gamnum_doctor(test_context(), &report));
    return report;
}

static const gamnum_event *route_of(const char *op, gamnum_type type, int64_t rows, int64_t cols,
                                    int64_t count) {
    const gamnum_event *route = NULL;
    gamnum_status status = gamnum_explain_route(
        test_context(), op, gamnum_batch(type, NULL, rows, cols, count), 1, &route);
    return status == GAMNUM_OK ? route : NULL;
}

START_TEST(a_card_that_rejects_the_kernels_is_not_said_to_fit) {
    const char *const advice[] = {"--with-cuda-archs=75", "A newer driver", "7.5 or more"};
    standin.runs_kernels = true;
    intercepted.has_cuda_12 = true;
    standin.device[0].capability = _i == 0 ? 75 : _i == 1 ? 130 : 70;
    standin.device[0].module_error = _i == 1 ? UNSUPPORTED_PTX_VERSION : NO_BINARY_FOR_GPU;
    open_gates(test_context());
    const gamnum_event *route = route_of("pirls_pass", GAMNUM_F64, 100000, 200, 1);
    require(route->backend == GAMNUM_CPU && !route->devices[0], "a fit is said to use the GPU");
    assert_contains(route->reason, "kernels, which the device rejected");
    ck_assert_int_eq(route_of("chol_solve", GAMNUM_F64, 900, 900, 1)->backend, GAMNUM_GPU);
    assert_contains(doctors_report(), "fits stay on the CPU");
    assert_contains(doctors_report(), advice[_i]);
    set_option("device", "gpu");
    ck_assert_int_eq(route_of("pirls_pass", GAMNUM_F64, 900, 20, 1)->status, GAMNUM_UNSUPPORTED);
}
END_TEST

START_TEST(the_time_that_ptx_takes_is_announced) {
    standin.runs_kernels = true;
    standin.device[0].capability = 110;
    standin.device[0].compiles_ptx = _i;
    open_gates(test_context());
    ck_assert_int_eq(route_of("pirls_pass", GAMNUM_F64, 100000, 200, 1)->backend, GAMNUM_GPU);
    assert_contains(doctors_report(), "GiB: usable\n");
    ck_assert_int_eq(strstr(doctors_report(), "on first use") != NULL, _i);
    ck_assert_int_eq(strstr(doctors_report(), "GAMNUM_CUDA_ARCHS=110") != NULL, _i);
}
END_TEST

START_TEST(an_old_card_gets_cuda_12_if_that_is_there) {
    bool old = _i & 1;
    intercepted.has_cuda_12 = _i & 2;
    standin.device[0].capability = old ? 70 : 75;
    problem call = make_problem(GN_OP_CHOL_SOLVE, 9, 1, IN_PLACE);
    open_gates(test_context());
    if (old && !intercepted.has_cuda_12) {
        assert_route(&call, GAMNUM_CPU, "no_gpu");
        assert_contains(doctors_report(), "too old for CUDA 13");
    } else {
        assert_route(&call, GAMNUM_GPU, "gate");
        ck_assert_str_eq(intercepted.last_solver, old ? GN_CUDA_12_SOLVER : GN_CUDA_13_SOLVER);
    }
}
END_TEST

/* Its doubles peak at 220 GFLOP/s, which eight cores match. */
static void use_card(bool slow) {
    standin.runs_kernels = true;
    standin.device[0].multiprocessors = 28;
    standin.device[0].f32_to_f64_ratio = slow ? 64 : 2;
    set_option("threads", "8");
    assert_ok(gamnum_warm_up(test_context()));
}

#define OP_NAME(ID, name) #name,

/* These shapes keep all eight cores busy. The same card with fast doubles shows that they would go
 * to a GPU, and so do floats. */
START_TEST(slow_doubles_get_no_work_of_any_op) {
    static const char *const ops[] = { GN_OPS(OP_NAME) };
    static const int64_t shapes[][3] = {{16, 16, 100000},  {128, 128, 2000},  {1024, 1024, 32},
                                        {8192, 8192, 1},   {1000000, 100, 1}, {100000, 2000, 1},
                                        {5000, 13, 20000}, {5000, 64, 4096}};
    use_card(_i);
    int sent[2] = {0, 0};
    for (size_t op = 0; op < sizeof ops / sizeof *ops; op++) {
        for (size_t next = 0; next < 2 * sizeof shapes / sizeof *shapes; next++) {
            const int64_t *shape = shapes[next / 2];
            bool doubles = next % 2;
            const gamnum_event *route =
                route_of(ops[op], doubles ? GAMNUM_F64 : GAMNUM_F32, shape[0], shape[1], shape[2]);
            bool to_gpu = route && route->backend == GAMNUM_GPU;
            require(!(_i && doubles && to_gpu), "%s: %s", ops[op], route->reason);
            sent[doubles] += to_gpu;
        }
    }
    require(sent[0] >= 10 && (_i || sent[1] >= 10), "%d floats and %d doubles", sent[0], sent[1]);
}
END_TEST

/* A batch of fits has one X, so its shape cannot be given to gamnum_explain_route. */
START_TEST(slow_doubles_get_no_batch_of_fits) {
    enum { ROWS = 5000, COLS = 40, FITS = 20000 };
    use_card(_i % 2);
    const gn_op *op = _i / 2 ? &gn_op_reml_many : &gn_op_pirls_many;
    gn_work work = {.op = op,
                    .type = GAMNUM_F64,
                    .m = ROWS,
                    .n = COLS,
                    .count = FITS,
                    .flops = 10.0 * ROWS * COLS * COLS * FITS,
                    .bytes_to_device = 8.0 * ROWS * FITS,
                    .expected_uses = 1};
    gn_machine machine = {8, true, gn_gpu_load()->device[0].f64_flops, 0};
    ck_assert_int_eq(gn_decide(&test_context()->policy, &work, &machine).gpu, _i % 2 == 0);
}
END_TEST

/* A pass over terms mostly waits for memory, but its rows' formulas do not. */
START_TEST(a_pass_over_terms_costs_at_least_its_arithmetic) {
    use_card(true);
    gn_work work = {.op = &gn_op_pirls_pass,
                    .type = GAMNUM_F64,
                    .m = 10000000,
                    .n = 50,
                    .count = 1,
                    .on_terms = {.numbers = 3, .formulas = 1},
                    .expected_uses = 1};
    gn_machine machine = {8, true, gn_gpu_load()->device[0].f64_flops, 0};
    gn_estimate estimate = gn_estimate_cost(&work, &machine, NULL);
    require(estimate.gpu_seconds > estimate.cpu_seconds, "%g s on the GPU and %g on the CPU",
            estimate.gpu_seconds, estimate.cpu_seconds);
}
END_TEST

void add_card_cases(Suite *suite) {
    TCase *cards = add_routing_case(suite, "cards");
    tcase_add_loop_test(cards, a_card_that_rejects_the_kernels_is_not_said_to_fit, 0, 3);
    tcase_add_loop_test(cards, the_time_that_ptx_takes_is_announced, 0, 2);
    tcase_add_loop_test(cards, an_old_card_gets_cuda_12_if_that_is_there, 0, 4);
    tcase_add_loop_test(cards, slow_doubles_get_no_work_of_any_op, 0, 2);
    tcase_add_loop_test(cards, slow_doubles_get_no_batch_of_fits, 0, 4);
    tcase_add_test(cards, a_pass_over_terms_costs_at_least_its_arithmetic);
}
