/* The Nth CUDA call fails, for every N. A dead device stays dead, so each N has its own process. */
#include "tests/routing/rig.h"

#include <math.h>

enum { LIMIT = 256 << 10, ORDER = 12, ITEMS_FOR_CHUNKS = 70 };

typedef struct scenario {
    problem call;
    const char *device;
    int code;
    bool from_cold;
    int64_t nth;
} scenario;

static const int codes[] = {STANDIN_ILLEGAL_ADDRESS, STANDIN_OUT_OF_MEMORY, STANDIN_UNKNOWN_ERROR};
enum { CODES = sizeof codes / sizeof *codes };

#define require_of(trial, condition)                                                               \
    require(condition, "%s, device=%s, code %d at call %ld: not %s; status %s; %s; %s",            \
            (trial)->call.op->name, (trial)->device, (trial)->code, (long)(trial)->nth,            \
            #condition, gamnum_status_name(seen.event.status), seen.event.rule, seen.event.reason)

static void check_the_report(const scenario *trial, gamnum_status status) {
    const gamnum_event *event = &seen.event;
    bool forced = strcmp(trial->device, "gpu") == 0;
    bool out_of_memory = trial->code == STANDIN_OUT_OF_MEMORY;
    require_of(trial, event->status == status);
    if (event->backend == GAMNUM_GPU && status >= 0) {
        /* The fault was overcome, or came when the work was done. */
        require_of(trial, strcmp(event->rule, forced ? "forced" : "gate") == 0);
        return;
    }
    require_of(trial, strstr(event->reason, out_of_memory ? "out of memory" : " cu") ||
                          strstr(event->reason, "listing the devices"));
    if (strcmp(event->rule, "no_gpu") == 0) {
        require_of(trial, trial->from_cold && (!forced || status == GAMNUM_NO_GPU));
        return;
    }
    /* An odd code from a workspace query cannot be told from a refusal of the size. */
    bool refused = trial->code == STANDIN_UNKNOWN_ERROR && strstr(event->reason, "_bufferSize");
    gamnum_status cause = out_of_memory ? GAMNUM_OUT_OF_MEMORY
                          : refused     ? GAMNUM_TOO_LARGE
                                        : GAMNUM_DEVICE_FAULT;
    require_of(trial,
               strcmp(event->rule, cause == GAMNUM_DEVICE_FAULT ? "fault" : "declined") == 0);
    require_of(trial, forced ? status == cause : event->fell_back);
}

static void check_the_aftermath(const scenario *trial) {
    bool was_found = strcmp(seen.event.rule, "no_gpu") != 0;
    assert_device_is_idle(0);
    set_option("device", "auto");
    require_of(trial, is_solved(&trial->call, solve(test_context(), &trial->call)));
    if (trial->code == STANDIN_OUT_OF_MEMORY && was_found) {
        require_of(trial, seen.event.backend == GAMNUM_GPU);
    }
    if (seen.event.backend == GAMNUM_GPU) {
        assert_pool_is_empty(LIMIT);
    } else {
        standin_reset();
        assert_route(&trial->call, GAMNUM_CPU, "no_gpu");
        require_of(trial, standin_total_calls() == 0);
    }
}

/* False if the call ended before the fault. */
static bool survives_the_fault(const void *argument) {
    const scenario *trial = argument;
    gamnum_context *context = test_context();
    if (!trial->from_cold) {
        assert_ok(gamnum_warm_up(context));
    }
    set_option("device", trial->device);
    standin_fail_call("", trial->nth, trial->code);
    gamnum_status status = solve(context, &trial->call);
    if (standin_fault_is_pending()) {
        require_of(trial, seen.event.backend == GAMNUM_GPU && is_solved(&trial->call, status));
        return false;
    }
    bool may_fail = strcmp(trial->device, "gpu") == 0;
    require_of(trial, seen.events == 1);
    require_of(trial, (may_fail && status < 0) || is_solved(&trial->call, status));
    check_the_report(trial, status);
    check_the_aftermath(trial);
    return true;
}

static void fail_every_call(scenario trial) {
    char limit[32];
    gn_format(limit, sizeof limit, "%d", LIMIT);
    set_option("gpu_memory_limit", limit);
    set_option("threads", "1");
    open_gates(test_context());
    trial.nth = 1;
    while (in_child(survives_the_fault, &trial)) {
        trial.nth += sweep_stride();
    }
    ck_assert_int_gt(trial.nth, 10);
}

START_TEST(every_call_of_the_start_up_fails) {
    fail_every_call((scenario){make_problem(GN_OP_CHOL_SOLVE, ORDER, 1, SEPARATE),
                               _i / CODES ? "gpu" : "auto", codes[_i % CODES], .from_cold = true});
}
END_TEST

START_TEST(every_call_of_each_op_fails) {
    gn_op_id op = (gn_op_id)_i;
    problem single = make_problem(op, ORDER, 1, IN_PLACE);
    problem batch = make_problem(op, 4, 5, SEPARATE);
    spoil_item(&batch, 1, NAN);
    fail_every_call((scenario){single, "auto", .code = STANDIN_ILLEGAL_ADDRESS});
    fail_every_call((scenario){single, "gpu", .code = STANDIN_OUT_OF_MEMORY});
    fail_every_call((scenario){batch, "gpu", .code = STANDIN_ILLEGAL_ADDRESS});
    fail_every_call((scenario){batch, "auto", .code = STANDIN_OUT_OF_MEMORY});
}
END_TEST

/* Items already delivered in place must not be factored again, nor a failed one be touched. */
START_TEST(every_call_of_a_chunked_batch_fails) {
    problem batch = make_problem(GN_OP_CHOL_SOLVE, ORDER, ITEMS_FOR_CHUNKS, (output_style)(_i % 2));
    spoil_item(&batch, 3, -1);
    spoil_item(&batch, ITEMS_FOR_CHUNKS - 2, -1);
    fail_every_call((scenario){batch, "auto", .code = codes[_i / 2]});
}
END_TEST

/* The factor is large enough to come down in many pieces. */
START_TEST(a_download_dies_halfway_through_an_in_place_factor) {
    problem call = make_problem(GN_OP_CHOL_SOLVE, 300, 1, IN_PLACE);
    open_gates(test_context());
    assert_route(&call, GAMNUM_GPU, "gate");
    int64_t whole = standin_count(0).bytes_from_device;
    standin_reset();
    standin_fail_call("cuMemcpy3D", 16, STANDIN_ILLEGAL_ADDRESS);
    assert_route(&call, GAMNUM_CPU, "fault");
    int64_t part = standin_count(0).bytes_from_device;
    ck_assert(part > whole / 4 && part < whole);
    assert_contains(seen.event.reason, "illegal memory access");
}
END_TEST

START_TEST(a_refused_workspace_query_keeps_the_device) {
    problem call = make_problem(GN_OP_SYEVD, ORDER, 1 + _i, IN_PLACE);
    open_gates(test_context());
    standin_fail_call("_bufferSize", 1, STANDIN_INVALID_VALUE);
    assert_route(&call, GAMNUM_CPU, "declined");
    assert_contains(seen.event.reason, "_bufferSize");
    assert_route(&call, GAMNUM_GPU, "gate");

    set_option("device", "gpu");
    standin_fail_call("_bufferSize", 1, STANDIN_NOT_SUPPORTED);
    assert_status(solve(test_context(), &call), GAMNUM_TOO_LARGE);
    assert_route(&call, GAMNUM_GPU, "forced");
}
END_TEST

START_TEST(an_eigensolver_that_stalls_is_retried_on_the_cpu) {
    problem call = make_problem(GN_OP_SYEVD, ORDER, 1 + _i, IN_PLACE);
    open_gates(test_context());
    standin.syevd_diverges = true;
    assert_route(&call, GAMNUM_CPU, "declined");
    assert_contains(seen.event.reason, "did not converge");
    ck_assert(seen.event.fell_back);

    set_option("device", "gpu");
    assert_status(solve(test_context(), &call), GAMNUM_NOT_CONVERGED);
    gamnum_view a = call.operand[GN_EIG_A];
    ck_assert_mem_eq(a.data, call.given[GN_EIG_A].data, gn_bytes(a));
    standin.syevd_diverges = false;
    assert_route(&call, GAMNUM_GPU, "forced");
}
END_TEST

START_TEST(a_poisoned_device_is_retired_for_every_context) {
    problem call = make_problem(GN_OP_CHOLESKY_LOWER, ORDER, 1, SEPARATE);
    open_gates(test_context());
    standin_fail_call("cusolverDnXpotrf", 2, standin_sticky_codes[_i]);
    assert_route(&call, GAMNUM_CPU, "fault");
    standin_reset();
    gamnum_context *other = NULL;
    assert_ok(gamnum_context_create(&other));
    assert_status(gamnum_warm_up(other), GAMNUM_NO_GPU);
    assert_contains(gamnum_message(other), "retired");
    ck_assert_int_eq(standin_total_calls(), 0);
    gamnum_context_free(other);
}
END_TEST

void add_fault_cases(Suite *suite) {
    TCase *sweeps = add_routing_case(suite, "every_call");
    /* CK_EXCLUDE_TAGS leaves it out where it would be slow and show nothing, as under TSan. */
    tcase_set_tags(sweeps, "one_thread");
    tcase_add_loop_test(sweeps, every_call_of_the_start_up_fails, 0, CODES + 1);
    tcase_add_loop_test(sweeps, every_call_of_each_op_fails, 0, FACTORIZATIONS);
    tcase_add_loop_test(sweeps, every_call_of_a_chunked_batch_fails, 0, 2 * CODES);
    TCase *faults = add_routing_case(suite, "faults");
    tcase_add_test(faults, a_download_dies_halfway_through_an_in_place_factor);
    tcase_add_loop_test(faults, a_refused_workspace_query_keeps_the_device, 0, 2);
    tcase_add_loop_test(faults, an_eigensolver_that_stalls_is_retried_on_the_cpu, 0, 2);
    tcase_add_loop_test(faults, a_poisoned_device_is_retired_for_every_context, 0,
                        STANDIN_STICKY_CODES);
}
