/* A whole fit makes many routed calls, and trouble in any one of them must not change it. */
#include "tests/routing/fit_trial.h"

static fit_trial trial;

#define require_at(nth, condition)                                                                 \
    require(condition, "%s, fault at %ld: not %s", trial.name, (long)(nth), #condition)

static void run_our_kernels(void) { standin.runs_kernels = true; }

static void assert_nothing_is_held(void) {
    standin_reset();
    assert_device_is_idle(0);
    assert_pool_is_empty(trial.memory_limit);
}

/* Without this, the sweeps could pass with no design on the device. */
static void assert_undisturbed_route(void) {
    const fit_log *log = &trial.log;
    standin_reset();
    assert_ok(run_fit_trial(&trial));
    require_at(0, log->on_gpu > 0 && log->on_cpu == 0 && log->setbacks == 0);
    require_at(0, (log->qr_passes > 0) == (trial.kind == QR_FIT));
    if (trial.kind == STREAMED_FIT) {
        require_at(0, log->passes > 1 && log->x_uploads == log->passes);
        require_at(0, standin_count(0).peak_device_bytes < gn_bytes(trial.problem.x));
    } else if (trial.kind == MANY_FITS) {
        require_at(0, log->passes == 1);
    } else {
        require_at(0, log->x_uploads == 1 && log->resident_solves > 0);
    }
}

START_TEST(an_undisturbed_fit_stays_on_the_device) {
    prepare_fit_trial(&trial, (fit_kind)_i);
    assert_undisturbed_route();
    assert_nothing_is_held();
}
END_TEST

static void require_fit_at(int64_t nth) {
    require_at(nth, run_fit_trial(&trial) == GAMNUM_OK);
    require_at(nth, trial.log.unexplained == 0);
}

static int doomed_device = -1;

/* A fault in a call that has no context would otherwise spare the device. */
static void kill_after_the_fault(const char *function, int device) {
    (void)function;
    (void)device;
    if (doomed_device >= 0 && !standin_fault_is_pending()) {
        standin_kill(doomed_device);
    }
}

/* A dead device stays dead, so a process can try only one N for each device. */
static bool outlives_each_device(const void *first) {
    for (int device = 0; device < STANDIN_MAX_DEVICES; device++) {
        int64_t nth = *(const int64_t *)first + device;
        set_option("gpus", (char[]){(char)('0' + device), '\0'});
        assert_ok(gamnum_warm_up(test_context()));
        standin_fail_call("", nth, STANDIN_ILLEGAL_ADDRESS);
        doomed_device = device;
        require_fit_at(nth);
        doomed_device = -1;
        if (standin_fault_is_pending()) {
            return false;
        }
        require_at(nth, trial.log.on_gpu_after_fault == 0);
        assert_device_is_idle(device);
    }
    return true;
}

START_TEST(the_device_dies_at_every_call) {
    prepare_fit_trial(&trial, (fit_kind)_i);
    standin.device_count = STANDIN_MAX_DEVICES;
    for (int device = 1; device < STANDIN_MAX_DEVICES; device++) {
        standin.device[device] = standin.device[0];
    }
    standin.before_call = kill_after_the_fault;
    int64_t nth = 1;
    while (in_child(outlives_each_device, &nth)) {
        nth += STANDIN_MAX_DEVICES;
    }
    ck_assert_int_gt(nth, 50);
}
END_TEST

typedef struct setback {
    const char *name;
    int64_t nth;
    int code;
} setback;

/* The device must stay in use. False if the fit ended before the fault. */
static bool survives(const void *argument) {
    const setback *planned = argument;
    assert_ok(gamnum_warm_up(test_context()));
    standin_fail_call(planned->name, planned->nth, planned->code);
    require_fit_at(planned->nth);
    bool struck = !standin_fault_is_pending();
    assert_nothing_is_held();
    return struck;
}

/* A process loads each kernel only once, so those calls fail in children. */
static void fail_every_call(fit_kind kind, int code) {
    prepare_fit_trial(&trial, kind);
    setback loading = {"cuModule", 1, code};
    while (in_child(survives, &loading)) {
        loading.nth++;
    }
    ck_assert_int_gt(loading.nth, 5);
    assert_undisturbed_route();
    int logged = 0;
    for (setback any = {"", 1, code}; survives(&any); any.nth++) {
        logged += trial.log.setbacks > 0;
    }
    ck_assert_int_gt(logged, 10);
    assert_undisturbed_route();
}

START_TEST(every_call_gives_an_error) { fail_every_call((fit_kind)_i, STANDIN_UNKNOWN_ERROR); }
END_TEST

START_TEST(device_memory_runs_out_at_every_call) {
    fail_every_call((fit_kind)_i, STANDIN_OUT_OF_MEMORY);
}
END_TEST

START_TEST(every_host_allocation_fails) {
    prepare_fit_trial(&trial, (fit_kind)(_i / 2));
    set_option("device", _i % 2 ? "auto" : "cpu");
    long nth = 0;
    for (bool struck = true; struck;) {
        intercepted.allocations_to_failure = ++nth;
        gamnum_status status = run_fit_trial(&trial);
        struck = atomic_exchange(&intercepted.allocations_to_failure, 0) <= 0;
        require_at(nth, status == GAMNUM_OK ||
                            (struck && strstr(gamnum_message(test_context()), "memory")));
        if (_i % 2) {
            require_at(nth, trial.log.unexplained == 0);
            assert_nothing_is_held();
        }
    }
    ck_assert_int_gt(nth, 3);
    if (_i % 2) {
        assert_undisturbed_route();
    }
}
END_TEST

static bool fits_on_the_cpu_and_frees(const void *design) {
    assert_ok(run_on_design(&trial, (gamnum_design *)design));
    gamnum_design_free((gamnum_design *)design);
    return trial.log.on_gpu == 0;
}

START_TEST(a_child_goes_on_with_its_parents_design) {
    gamnum_design *design = NULL;
    prepare_fit_trial(&trial, (fit_kind)_i);
    assert_ok(gamnum_design_create(test_context(), trial.problem.x, &design));
    assert_ok(run_on_design(&trial, design));
    ck_assert(in_child(fits_on_the_cpu_and_frees, design));
    assert_ok(run_on_design(&trial, design));
    ck_assert_int_eq(trial.log.on_cpu, 0);
    ck_assert(trial.kind == STREAMED_FIT || trial.kind == MANY_FITS || trial.log.x_uploads == 0);
    gamnum_design_free(design);
}
END_TEST

START_TEST(a_device_that_rejects_our_kernels_only_factors) {
    prepare_fit_trial(&trial, (fit_kind)_i);
    standin.runs_kernels = false;
    assert_ok(run_fit_trial(&trial));
    require_at(0, trial.log.setbacks >= trial.log.passes && trial.log.unexplained == 0);
    require_at(0, trial.log.x_uploads == 0);
    require_at(0, trial.kind == MANY_FITS || standin_count(0).factored_items > 0);
    assert_nothing_is_held();
}
END_TEST

static TCase *add_fit_case(Suite *suite, const char *name) {
    TCase *fits = add_routing_case(suite, name);
    tcase_set_tags(fits, "one_thread");
    tcase_add_checked_fixture(fits, run_our_kernels, NULL);
    return fits;
}

void add_fit_cases(Suite *suite) {
    TCase *fits = add_fit_case(suite, "fits");
    tcase_add_loop_test(fits, an_undisturbed_fit_stays_on_the_device, 0, FIT_KINDS);
    tcase_add_loop_test(fits, a_child_goes_on_with_its_parents_design, 0, FIT_KINDS);
    tcase_add_loop_test(fits, a_device_that_rejects_our_kernels_only_factors, 0, FIT_KINDS);
    TCase *faults = add_fit_case(suite, "fit_faults");
    tcase_add_loop_test(faults, the_device_dies_at_every_call, 0, FIT_KINDS);
    tcase_add_loop_test(faults, every_call_gives_an_error, 0, FIT_KINDS);
    tcase_add_loop_test(faults, device_memory_runs_out_at_every_call, 0, FIT_KINDS);
    tcase_add_loop_test(faults, every_host_allocation_fails, 0, 2 * FIT_KINDS);
}
