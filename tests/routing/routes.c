/* The decision, rule by rule. */
#include "src/design/design.h"
#include "src/route/ops.h"
#include "src/route/plan.h"
#include "tests/routing/rig.h"

#include <math.h>
#include <stdlib.h>

static const gamnum_event *explain(const char *op, int64_t n, int64_t count) {
    const gamnum_event *route = NULL;
    assert_ok(gamnum_explain_route(test_context(), op, gamnum_batch(GAMNUM_F64, NULL, n, n, count),
                                   1, &route));
    return route;
}

static void assert_cuda_is_untouched(void) {
    ck_assert_int_eq(intercepted.libraries_opened, 0);
    ck_assert_int_eq(standin_total_calls(), 0);
}

START_TEST(small_work_never_loads_cuda) {
    for (gn_op_id op = 0; op < (gn_op_id)FACTORIZATIONS; op++) {
        problem single = make_problem(op, 30, 1, SEPARATE);
        problem batch = make_problem(op, 6, 50, IN_PLACE);
        assert_route(&single, GAMNUM_CPU, "gate");
        assert_route(&batch, GAMNUM_CPU, "gate");
        ck_assert_int_eq(explain(single.op->name, 30, 1)->backend, GAMNUM_CPU);
    }
    assert_cuda_is_untouched();
}
END_TEST

START_TEST(one_large_solve_does_not_repay_the_start_up) {
    problem call = make_problem(GN_OP_CHOL_SOLVE, 1024, 1, SEPARATE);
    assert_route(&call, GAMNUM_CPU, "startup");
    assert_contains(seen.event.reason, "start-up");
    assert_cuda_is_untouched();
}
END_TEST

START_TEST(repeated_work_repays_the_start_up) {
    set_option("threads", "1");
    problem call = make_problem(GN_OP_CHOL_LOGDET, 1200, 1, SEPARATE);
    int calls = 0;
    for (; explain("chol_logdet", 1200, 1)->backend == GAMNUM_CPU; calls++) {
        require(calls < 200, "the GPU is never started");
        assert_route(&call, GAMNUM_CPU, "startup");
    }
    ck_assert_int_gt(calls, 1);
    assert_route(&call, GAMNUM_GPU, "cost");
}
END_TEST

START_TEST(explaining_does_not_count_towards_the_start_up) {
    for (int i = 0; i < 1000; i++) {
        ck_assert_str_eq(explain("chol_solve", 1024, 1)->rule, "startup");
    }
    assert_cuda_is_untouched();
}
END_TEST

START_TEST(warming_up_removes_the_start_up_cost) {
    assert_ok(gamnum_warm_up(test_context()));
    ck_assert_int_eq(explain("chol_solve", 1024, 1)->backend, GAMNUM_GPU);
    ck_assert_str_eq(explain("chol_solve", 511, 1)->rule, "gate");
    assert_device_is_idle(0);
}
END_TEST

START_TEST(a_card_with_weak_fp64_loses_to_many_cores) {
    standin.device[0] = (standin_device){INT64_C(4) << 30, 14, 64};
    set_option("threads", "8");
    assert_ok(gamnum_warm_up(test_context()));
    const gamnum_event *route = explain("cholesky_lower", 8192, 1);
    ck_assert_int_eq(route->backend, GAMNUM_CPU);
    ck_assert_str_eq(route->rule, "cost");
}
END_TEST

/* The plan for a product with ten lookups of 50 columns, with or without X'WX. Nothing is run, so
 * the operands need only their shapes. */
static gn_plan plan_on_terms(int64_t rows, bool with_gram) {
    enum { TERMS = 10, LEVELS = 50, P = TERMS * LEVELS };
    void *zeros = calloc((size_t)rows, sizeof(double));
    gamnum_margin lookup = {GAMNUM_MARGIN_LOOKUP, gamnum_matrix(zeros, LEVELS, LEVELS),
                            .index = zeros};
    gamnum_term terms[TERMS];
    for (int t = 0; t < TERMS; t++) {
        terms[t] = (gamnum_term){sizeof *terms, &lookup, 1};
    }
    gamnum_design *design = NULL;
    assert_ok(gamnum_design_create_from_terms(test_context(), rows, terms, TERMS, &design));
    gn_job job = gn_design_job(design, &gn_op_design_crossprod);
    job.operand[GN_DESIGN_V] = gamnum_vector(zeros, rows);
    job.operand[GN_DESIGN_XTV] = gamnum_vector(zeros, P);
    job.operand[GN_DESIGN_GRAM] = with_gram ? gamnum_matrix(zeros, P, P) : gamnum_none();
    job.m = rows;
    job.n = P;
    job.k = job.count = 1;
    job.type = GAMNUM_F64;
    job.settings = test_context()->settings;
    gn_plan plan;
    gn_make_plan(test_context(), &job, -1, &plan);
    gamnum_design_free(design);
    free(zeros);
    return plan;
}

START_TEST(terms_are_routed_by_their_own_cost_and_not_by_that_of_x) {
    set_option("threads", "8");
    ck_assert_int_eq(plan_on_terms(1000000, true).decision.rule, GN_RULE_STARTUP);
    assert_cuda_is_untouched();
    set_option("threads", "1");
    ck_assert(plan_on_terms(1000000, true).devices);
    static const struct {
        const char *threads;
        int64_t rows;
        bool with_gram, on_gpu;
    } cases[] = {
        {"8", 1000000, true, true}, {"1", 1000000, false, true}, {"64", 200000, false, false}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        set_option("threads", cases[k].threads);
        gn_plan plan = plan_on_terms(cases[k].rows, cases[k].with_gram);
        ck_assert_int_eq(plan.decision.rule, GN_RULE_COST);
        require((plan.devices != 0) == cases[k].on_gpu, "case %d took the other route", (int)k);
    }
}
END_TEST

START_TEST(a_gate_that_the_user_set_is_obeyed_at_its_edge) {
    static const struct {
        gn_op_id op;
        const char *gate, *value;
        int64_t n[2], count[2]; /* just short of the gate, and at it */
    } edges[] = {{GN_OP_CHOL_SOLVE, "chol_min_p", "20", {19, 20}, {1, 1}},
                 {GN_OP_SYEVD, "syevd_min_p", "12", {11, 12}, {1, 1}},
                 {GN_OP_CHOLESKY_LOWER, "batched_min_flops", "720", {6, 6}, {9, 10}}};
    set_option(edges[_i].gate, edges[_i].value);
    for (int reached = 0; reached < 2; reached++) {
        assert_cuda_is_untouched();
        problem call =
            make_problem(edges[_i].op, edges[_i].n[reached], edges[_i].count[reached], SEPARATE);
        assert_route(&call, reached ? GAMNUM_GPU : GAMNUM_CPU, "gate");
        char threshold[64];
        gn_format(threshold, sizeof threshold, "%s=%s", edges[_i].gate, edges[_i].value);
        assert_contains(seen.event.reason, threshold);
        ck_assert_str_eq(seen.event.gate, edges[_i].gate);
    }
}
END_TEST

START_TEST(a_batch_is_gated_by_its_flops_whatever_its_order) {
    set_option("chol_min_p", "2");
    problem batch = make_problem(GN_OP_CHOLESKY_LOWER, 40, 2, SEPARATE);
    assert_route(&batch, GAMNUM_CPU, "gate");
    ck_assert_str_eq(seen.event.gate, "batched_min_flops");
    ck_assert(seen.event.gate_value == 1e8);
}
END_TEST

START_TEST(a_forced_device_overrides_the_gates) {
    problem call = make_problem(GN_OP_CHOL_SOLVE, 3, 1, SEPARATE);
    open_gates(test_context());
    set_option("device", "cpu");
    assert_route(&call, GAMNUM_CPU, "forced");
    assert_cuda_is_untouched();
    set_option("chol_min_p", "1000");
    set_option("device", "gpu");
    assert_route(&call, GAMNUM_GPU, "forced");
    ck_assert_int_eq(standin_count(0).factored_items, 1);
}
END_TEST

START_TEST(the_route_explained_is_the_route_taken) {
    static const char *const settings[][2] = {{"device", "cpu"},          {"device", "gpu"},
                                              {"device", "auto"},         {"chol_min_p", "10"},
                                              {"batched_min_flops", "0"}, {"gpus", "3"}};
    for (size_t setting = 0; setting < sizeof settings / sizeof *settings; setting++) {
        set_option(settings[setting][0], settings[setting][1]);
        for (int64_t count = 1; count <= 3; count += 2) {
            problem call = make_problem((gn_op_id)_i, 10, count, SEPARATE);
            const gamnum_event *route = NULL;
            assert_ok(gamnum_explain_route(test_context(), call.op->name, call.operand[0],
                                           PROBLEM_NRHS, &route));
            event_record said = {0};
            record_event(route, &said);
            assert_route(&call, said.event.backend, said.event.rule);
            ck_assert_str_eq(seen.event.reason, said.event.reason);
            ck_assert_str_eq(seen.event.devices, said.event.devices);
            ck_assert(seen.event.flops == said.event.flops);
        }
    }
}
END_TEST

START_TEST(explaining_refuses_what_cannot_be_called) {
    const gamnum_event *route = NULL;
    gamnum_context *context = test_context();
    gamnum_view square = gamnum_matrix(NULL, 4, 4);
    assert_status(gamnum_explain_route(context, "lu", square, 1, &route), GAMNUM_INVALID_ARGUMENT);
    assert_contains(gamnum_message(context), "lu");
    assert_status(gamnum_explain_route(context, NULL, square, 1, &route), GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_explain_route(context, "chol_solve", square, -1, &route),
                  GAMNUM_INVALID_ARGUMENT);
    gamnum_view absurd = gamnum_matrix(NULL, INT64_MAX, INT64_MAX);
    ck_assert_int_lt(gamnum_explain_route(context, "syevd", absurd, 0, &route), 0);
    assert_cuda_is_untouched();
}
END_TEST

START_TEST(a_failed_item_is_an_answer_and_not_a_fault) {
    open_gates(test_context());
    for (int64_t count = 1; count <= 41; count += 40) {
        problem call = make_problem(GN_OP_CHOL_SOLVE, 8, count, (output_style)_i);
        spoil_item(&call, count / 2, -1);
        assert_route(&call, GAMNUM_GPU, "gate");
        ck_assert_int_eq(seen.event.status, GAMNUM_NOT_POSITIVE_DEFINITE);
        assert_contains(gamnum_message(test_context()), "pivot 5");
        spoil_item(&call, 0, NAN);
        assert_route(&call, GAMNUM_GPU, "gate");
        ck_assert_int_eq(seen.event.status, GAMNUM_NOT_FINITE);
    }
}
END_TEST

void add_route_cases(Suite *suite) {
    TCase *routes = add_routing_case(suite, "routes");
    tcase_add_test(routes, small_work_never_loads_cuda);
    tcase_add_test(routes, one_large_solve_does_not_repay_the_start_up);
    tcase_add_test(routes, repeated_work_repays_the_start_up);
    tcase_add_test(routes, explaining_does_not_count_towards_the_start_up);
    tcase_add_test(routes, warming_up_removes_the_start_up_cost);
    tcase_add_test(routes, a_card_with_weak_fp64_loses_to_many_cores);
    tcase_add_test(routes, terms_are_routed_by_their_own_cost_and_not_by_that_of_x);
    tcase_add_loop_test(routes, a_gate_that_the_user_set_is_obeyed_at_its_edge, 0, 3);
    tcase_add_test(routes, a_batch_is_gated_by_its_flops_whatever_its_order);
    tcase_add_test(routes, a_forced_device_overrides_the_gates);
    tcase_add_loop_test(routes, the_route_explained_is_the_route_taken, 0, FACTORIZATIONS);
    tcase_add_test(routes, explaining_refuses_what_cannot_be_called);
    tcase_add_loop_test(routes, a_failed_item_is_an_answer_and_not_a_fault, SEPARATE, IN_PLACE + 1);
}
