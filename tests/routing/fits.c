/* A whole fit makes many routed calls, and trouble in any one of them must not change it. */
#include "tests/routing/rig.h"

#include "base/elements.h"

#include <math.h>

enum { ROWS = 60, COLUMNS = 4 };

static gamnum_view x;
static gamnum_penalty penalties[2];
static gamnum_model model;
static gamnum_design *design;
static gamnum_fit *expected;
static gamnum_status (*fit_model)(gamnum_design *, const gamnum_model *, gamnum_fit **);

static void set_up_model(void) {
    x = scratch_batch(GAMNUM_F64, ROWS, COLUMNS, 1);
    random_fill(x, 1);
    penalties[0] =
        (gamnum_penalty){scratch_batch(GAMNUM_F64, 2, 2, 1), .first = 1, .sp = 0.5, .fixed = true};
    random_spd(penalties[0].s, 2);
    penalties[1] = (gamnum_penalty){penalties[0].s, .first = 0, .sp = 0.5};
    model = (gamnum_model){.size = sizeof model,
                           .family = GAMNUM_FAMILY_POISSON,
                           .y = scratch_batch(GAMNUM_F64, ROWS, 1, 1),
                           .penalties = penalties,
                           .penalty_count = 2};
    for (int row = 0; row < ROWS; row++) {
        set_element(model.y, row, 0, 0, floor(exp(gn_element(x, row, 0)) + random_at(3, row) + 1));
    }
    assert_ok(gamnum_design_create(test_context(), x, &design));
    assert_ok(fit_model(design, &model, &expected));
    set_option("gpu_memory_limit", "8M");
    open_gates(test_context());
}

static void set_up_pirls(void) {
    fit_model = gamnum_pirls;
    set_up_model();
}

static void set_up_reml(void) {
    fit_model = gamnum_reml;
    set_up_model();
}

static void tear_down_model(void) {
    gamnum_fit_free(expected);
    gamnum_design_free(design);
}

/* Fits the model. Unless memory ran out, the answer must be the CPU's. */
static gamnum_status fit_and_check(void) {
    gamnum_fit *fit = NULL;
    gamnum_status status = fit_model(design, &model, &fit);
    if (status == GAMNUM_OUT_OF_MEMORY && !fit) {
        return status;
    }
    assert_ok(status);
    for (int col = 0; col < COLUMNS; col++) {
        require(fabs(fit->beta[col] - expected->beta[col]) < 1e-9, "beta differs");
        require(fabs(fit->se[col] - expected->se[col]) < 1e-9, "a standard error differs");
    }
    require(fabs(fit->eta[ROWS - 1] - expected->eta[ROWS - 1]) < 1e-9, "eta differs");
    require(fabs(fit->edf - expected->edf) < 1e-9, "edf differs");
    gamnum_fit_free(fit);
    return status;
}

static void assert_design_held_everything(void) {
    gamnum_design_free(design);
    design = NULL;
    assert_device_is_idle(0);
    assert_pool_is_empty(8 << 20);
}

/* False if the fit ended before the fault. */
static bool outlives_the_device(const void *nth) {
    assert_ok(gamnum_warm_up(test_context()));
    standin_fail_call("", *(const int *)nth, STANDIN_ILLEGAL_ADDRESS);
    assert_ok(fit_and_check());
    assert_device_is_idle(0);
    return !standin_fault_is_pending();
}

START_TEST(the_device_dies_at_every_call_of_a_fit) {
    int nth = 1;
    while (in_child(outlives_the_device, &nth)) {
        nth++;
    }
    ck_assert_int_gt(nth, 50);
}
END_TEST

START_TEST(device_memory_runs_out_at_every_call_of_a_fit) {
    assert_ok(gamnum_warm_up(test_context()));
    int nth = 0;
    do {
        standin_fail_call("", ++nth, STANDIN_OUT_OF_MEMORY);
        assert_ok(fit_and_check());
    } while (!standin_fault_is_pending());
    ck_assert_int_gt(nth, 50);
    standin_reset();
    assert_design_held_everything();
}
END_TEST

START_TEST(every_host_allocation_of_a_fit_fails) {
    set_option("device", _i ? "auto" : "cpu");
    long nth = 0;
    for (bool struck = true; struck;) {
        intercepted.allocations_to_failure = ++nth;
        gamnum_status status = fit_and_check();
        struck = atomic_exchange(&intercepted.allocations_to_failure, 0) <= 0;
        if (status != GAMNUM_OK) {
            ck_assert(struck);
            assert_contains(gamnum_message(test_context()), "memory");
        }
    }
    ck_assert_int_gt(nth, 1);
    assert_design_held_everything();
}
END_TEST

static bool fits_and_frees_the_design(const void *unused) {
    (void)unused;
    assert_ok(fit_and_check());
    gamnum_design_free(design);
    return seen.event.backend == GAMNUM_CPU;
}

START_TEST(a_child_goes_on_with_its_parents_design) {
    assert_ok(fit_and_check());
    ck_assert_int_gt(standin_count(0).factored_items, 0);
    ck_assert(in_child(fits_and_frees_the_design, NULL));
    assert_ok(fit_and_check());
}
END_TEST

static void add_fit_case(Suite *suite, const char *name, SFun set_up) {
    TCase *fits = add_routing_case(suite, name);
    tcase_set_tags(fits, "one_thread");
    tcase_add_checked_fixture(fits, set_up, tear_down_model);
    tcase_add_test(fits, the_device_dies_at_every_call_of_a_fit);
    tcase_add_test(fits, device_memory_runs_out_at_every_call_of_a_fit);
    tcase_add_loop_test(fits, every_host_allocation_of_a_fit_fails, 0, 2);
    tcase_add_test(fits, a_child_goes_on_with_its_parents_design);
}

void add_fit_cases(Suite *suite) {
    add_fit_case(suite, "fits", set_up_pirls);
    add_fit_case(suite, "reml", set_up_reml);
}
