/* A whole fit makes many routed calls, and trouble in any one of them must not change it. */
#include "tests/routing/fits/trial.h"

static fit_trial trial;

#define require_at(nth, condition)                                                                 \
    require(condition, "%s, fault at %ld: not %s", trial.name, (long)(nth), #condition)

static void run_our_kernels(void) { standin.runs_kernels = true; }

static void assert_nothing_is_held(int device) {
    standin_reset();
    assert_device_is_idle(device);
    assert_pool_is_empty(trial.memory_limit);
}

/* Without this, the sweeps could pass with no design on the device. */
static void assert_undisturbed_route(int device) {
    const fit_log *log = &trial.log;
    standin_reset();
    assert_ok(run_fit_trial(&trial));
    require_at(0, log->on_gpu > 0 && log->on_cpu == 0 && log->setbacks == 0);
    require_at(0, (log->qr_passes > 0) == (trial.kind == QR_FIT));
    if (trial.kind == STREAMED_FIT) {
        require_at(0, log->passes > 1 && log->x_uploads == log->passes);
        require_at(0, standin_count(device).peak_device_bytes < gn_bytes(trial.problem.x));
    } else if (trial.kind == ARROW_FIT) {
        require_at(0, log->arrow_factors > 0);
    } else if (trial.kind == MANY_FITS) {
        require_at(0, log->passes == 1);
    } else if (trial.kind == MANY_REML_FITS) {
        require_at(0, gamnum_call_count(test_context(), "reml_many", GAMNUM_GPU) > 0);
    } else {
        require_at(0, log->x_uploads == 1 && log->resident_solves > 0);
    }
}

START_TEST(an_undisturbed_fit_stays_on_the_device) {
    prepare_fit_trial(&trial, (fit_kind)_i);
    assert_undisturbed_route(0);
    assert_nothing_is_held(0);
}
END_TEST

START_TEST(several_devices_split_the_responses) {
    standin.device_count = 2;
    standin.device[1] = standin.device[0];
    prepare_fit_trial(&trial, (fit_kind)_i);
    assert_ok(run_fit_trial(&trial));
    require_at(0, trial.log.split == 1 && trial.log.on_cpu == 0);
    assert_device_is_idle(0);
    assert_device_is_idle(1);
}
END_TEST

static gamnum_backend route_of_searches(int64_t rows, int64_t cols, int64_t count) {
    const gamnum_event *route = NULL;
    assert_ok(gamnum_explain_route(test_context(), "reml_many",
                                   gamnum_batch(GAMNUM_F64, NULL, rows, cols, count), 1, &route));
    return route->backend;
}

/* A GPU gives each search one warp, which is far slower than a core. */
START_TEST(only_many_searches_go_to_the_gpu) {
    set_option("threads", "16");
    ck_assert_int_eq(route_of_searches(5000, 13, 20000), GAMNUM_GPU);
    ck_assert_int_eq(route_of_searches(1000000, 13, 16), GAMNUM_CPU);
    ck_assert_int_eq(route_of_searches(5000, 500, 30), GAMNUM_CPU);
}
END_TEST

typedef struct sweep {
    const char *name; /* part of the names of the calls that fail */
    int code;
    bool from_cold; /* each fit is the first on its device, and so loads the kernels */
    struct {
        int64_t faults, logged;
    } so_far;
} sweep;

static int doomed_device = -1;

/* A fault in a call that has no context would otherwise spare the device. */
static void kill_after_the_fault(const char *function, int device) {
    (void)function;
    (void)device;
    if (doomed_device >= 0 && !standin_fault_is_pending()) {
        standin_kill(doomed_device);
    }
}

/* False if the fit ended before the fault. */
static bool survives_next_fault(sweep *state, int device) {
    int64_t nth = 1 + state->so_far.faults++ * (*state->name ? 1 : sweep_stride());
    bool is_fatal = state->code == STANDIN_ILLEGAL_ADDRESS;
    standin_fail_call(state->name, nth, state->code);
    doomed_device = is_fatal ? device : -1;
    require_at(nth, run_fit_trial(&trial) == GAMNUM_OK);
    doomed_device = -1;
    if (standin_fault_is_pending()) {
        return false;
    }
    state->so_far.logged += trial.log.setbacks > 0;
    require_at(nth, trial.log.unexplained == 0);
    require_at(nth, !is_fatal || trial.log.on_gpu_after_fault == 0);
    if (is_fatal) {
        assert_device_is_idle(device);
    } else if (gamnum_warm_up(test_context()) == GAMNUM_OK) {
        assert_nothing_is_held(device);
    } else { /* only a wait that fails after other trouble may cost the device */
        assert_contains(gamnum_message(test_context()), "retired after cuStreamSynchronize");
    }
    return true;
}

/* A retired device stays retired, so a process goes on only while it has another. */
static bool uses_up_the_devices(const void *argument) {
    sweep *state = (sweep *)argument;
    for (int device = 0; device < STANDIN_MAX_DEVICES; device++) {
        set_option("gpus", (char[]){(char)('0' + device), '\0'});
        assert_ok(gamnum_warm_up(test_context()));
        if (!state->from_cold) {
            assert_undisturbed_route(device);
            assert_nothing_is_held(device);
        }
        do {
            if (!survives_next_fault(state, device)) {
                return false;
            }
        } while (!state->from_cold && gamnum_warm_up(test_context()) == GAMNUM_OK);
    }
    return true;
}

static void fail_every_call(sweep plan) {
    standin.device_count = STANDIN_MAX_DEVICES;
    for (int device = 1; device < STANDIN_MAX_DEVICES; device++) {
        standin.device[device] = standin.device[0];
    }
    standin.before_call = kill_after_the_fault;
    while (in_child_with_results(uses_up_the_devices, &plan, &plan.so_far, sizeof plan.so_far)) {
    }
    int64_t faults = plan.so_far.faults;
    int64_t logged = plan.so_far.logged;
    /* Smaller chunks overcome many shortages of memory, with no need of the CPU. */
    require(faults > 5 && (logged > faults / 4 || plan.code == STANDIN_OUT_OF_MEMORY),
            "%s: %ld of %ld faults logged", trial.name, (long)logged, (long)faults);
}

START_TEST(the_device_dies_at_every_call) {
    prepare_fit_trial(&trial, (fit_kind)_i);
    fail_every_call((sweep){"", STANDIN_ILLEGAL_ADDRESS, .from_cold = true});
}
END_TEST

START_TEST(every_call_fails_or_runs_out_of_memory) {
    int code = _i % 2 ? STANDIN_OUT_OF_MEMORY : STANDIN_UNKNOWN_ERROR;
    prepare_fit_trial(&trial, (fit_kind)(_i / 2));
    fail_every_call((sweep){"cuModule", code, .from_cold = true});
    fail_every_call((sweep){"", code, .from_cold = false});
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
            assert_nothing_is_held(0);
        }
    }
    ck_assert_int_gt(nth, 3);
    if (_i % 2) {
        assert_undisturbed_route(0);
    }
}
END_TEST

static bool fits_on_the_cpu_and_frees(const void *design) {
    assert_ok(run_on_design(&trial, (gamnum_design *)design));
    gamnum_design_free((gamnum_design *)design);
    return trial.log.on_gpu == 0;
}

START_TEST(a_child_goes_on_with_its_parents_design) {
    if (!can_fork()) {
        return;
    }
    gamnum_design *design = NULL;
    prepare_fit_trial(&trial, (fit_kind)_i);
    assert_ok(create_trial_design(&trial, &design));
    assert_ok(run_on_design(&trial, design));
    ck_assert(in_child(fits_on_the_cpu_and_frees, design));
    assert_ok(run_on_design(&trial, design));
    ck_assert_int_eq(trial.log.on_cpu, 0);
    ck_assert(trial.kind == STREAMED_FIT || is_many(trial.kind) || trial.log.x_uploads == 0);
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
    assert_nothing_is_held(0);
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
    tcase_add_loop_test(fits, several_devices_split_the_responses, MANY_FITS, MANY_REML_FITS + 1);
    tcase_add_test(fits, only_many_searches_go_to_the_gpu);
    TCase *faults = add_fit_case(suite, "fit_faults");
    tcase_add_loop_test(faults, the_device_dies_at_every_call, 0, FIT_KINDS);
    tcase_add_loop_test(faults, every_call_fails_or_runs_out_of_memory, 0, 2 * FIT_KINDS);
    tcase_add_loop_test(faults, every_host_allocation_fails, 0, 2 * FIT_KINDS);
}
