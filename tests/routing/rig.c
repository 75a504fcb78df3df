#include "tests/routing/rig.h"

#include <cblas.h>

event_record seen;

void record_event(const gamnum_event *event, void *record) {
    event_record *kept = record;
    kept->events++;
    kept->event = *event;
    const char **strings[] = {&kept->event.devices, &kept->event.reason, &kept->event.note};
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
        gn_format(kept->strings[i], sizeof kept->strings[i], "%s", *strings[i]);
        *strings[i] = kept->strings[i];
    }
}

void set_option(const char *name, const char *value) {
    assert_ok(gamnum_set_option(test_context(), name, value));
}

void open_gates(gamnum_context *context) {
    assert_ok(gamnum_set_option(context, "chol_min_p", "0"));
    assert_ok(gamnum_set_option(context, "syevd_min_p", "0"));
    assert_ok(gamnum_set_option(context, "batched_min_flops", "0"));
}

void assert_route_at(const problem *call, gamnum_backend backend, const char *rule,
                     const char *file, int line) {
    int64_t events = seen.events;
    gamnum_status status = solve(test_context(), call);
    require(seen.events == events + 1, "%s:%d: not one event: %s", file, line,
            gamnum_message(test_context()));
    require(is_solved(call, status), "%s:%d: %s gave a wrong answer, with status %s: %s", file,
            line, call->op->name, gamnum_status_name(status), seen.event.reason);
    require(seen.event.backend == backend && strcmp(seen.event.rule, rule) == 0,
            "%s:%d: %s ran on back end %d by the rule %s: %s", file, line, call->op->name,
            seen.event.backend, seen.event.rule, seen.event.reason);
}

void assert_device_is_idle(int device) {
    standin_counters now = standin_count(device);
    require(now.pushed_contexts == 0, "a context is still pushed");
    require(now.queued_work == 0, "work is still queued");
}

void assert_pool_is_empty(int64_t limit) {
    void *everything = NULL;
    assert_ok(gamnum_device_alloc(test_context(), (size_t)limit, &everything));
    assert_ok(gamnum_device_free(test_context(), everything));
}

static void start_on_auto(void) {
    const gamnum_option *option = NULL;
    for (int index = 0; (option = gamnum_option_at(index)); index++) {
        set_variable(option->variable, NULL);
        set_option(option->name, NULL);
    }
    gamnum_set_log(test_context(), record_event, &seen);
}

TCase *add_routing_case(Suite *suite, const char *name) {
    TCase *test_case = add_case(suite, name);
    tcase_add_checked_fixture(test_case, start_on_auto, NULL);
    return test_case;
}

Suite *test_suite(void) {
    /* OpenBLAS starts its threads anew in each of thousands of children. */
    openblas_set_num_threads(1);
    Suite *suite = suite_create("routing");
    add_route_cases(suite);
    add_option_cases(suite);
    add_log_cases(suite);
    add_loader_cases(suite);
    add_card_cases(suite);
    add_fault_cases(suite);
    add_transfer_cases(suite);
    add_device_memory_cases(suite);
    add_host_memory_cases(suite);
    add_concurrency_cases(suite);
    add_several_gpu_cases(suite);
    add_calibration_cases(suite);
    add_fit_cases(suite);
    return suite;
}
