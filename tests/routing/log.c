/* Events, counters and printed lines. */
#include "tests/routing/rig.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char odd_message[] = "a \"quoted\" C:\\path,\n\t100%s\x01 caf\xc3\xa9";

/* What solving the problem writes to stdout and stderr. */
static const char *printed_by(const problem *call) {
    static char text[16384];
    FILE *file = tmpfile();
    ck_assert_ptr_nonnull(file);
    int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    dup2(fileno(file), STDOUT_FILENO);
    dup2(fileno(file), STDERR_FILENO);
    gamnum_status status = solve(test_context(), call);
    (void)fflush(NULL);
    dup2(saved[0], STDOUT_FILENO);
    dup2(saved[1], STDERR_FILENO);
    ck_assert(is_solved(call, status));
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    return text;
}

/* ---- JSON's grammar (RFC 8259), for one flat object. Each moves *at past what it accepts. ---- */

static bool take_one_of(const char **at, const char *letters) {
    bool found = **at && strchr(letters, **at);
    *at += found;
    return found;
}

static bool take_word(const char **at, const char *word) {
    bool found = strncmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static bool take_digits(const char **at) {
    size_t count = strspn(*at, "0123456789");
    *at += count;
    return count > 0;
}

static bool take_number(const char **at) {
    take_word(at, "-");
    if (!(take_word(at, "0") || take_digits(at)) || (take_word(at, ".") && !take_digits(at))) {
        return false;
    }
    if (!take_one_of(at, "eE")) {
        return true;
    }
    take_one_of(at, "+-");
    return take_digits(at);
}

static bool take_string(const char **at) {
    bool ok = take_word(at, "\"");
    while (ok && !take_word(at, "\"")) {
        if (take_word(at, "\\u")) {
            ok = strspn(*at, "0123456789abcdefABCDEF") >= 4;
        } else if (take_word(at, "\\")) {
            ok = take_one_of(at, "\"\\/bfnrt");
        } else {
            ok = !iscntrl((unsigned char)*(*at)++);
        }
    }
    return ok;
}

static bool take_list(const char **at, bool (*take_item)(const char **at), const char *end) {
    bool ok = take_item(at);
    while (ok && take_word(at, ",")) {
        ok = take_item(at);
    }
    return ok && take_word(at, end);
}

static bool take_member(const char **at) {
    if (!take_string(at) || !take_word(at, ":")) {
        return false;
    }
    if (take_word(at, "[")) {
        return take_word(at, "]") || take_list(at, take_number, "]");
    }
    return **at == '"' ? take_string(at)
                       : take_word(at, "true") || take_word(at, "false") || take_number(at);
}

static void assert_json_line(const char *text) {
    const char *at = text;
    require(take_word(&at, "{") && take_list(&at, take_member, "}\n") && !*at,
            "not a line of JSON: %s", text);
}

/* ---- Tests ---- */

static const char *printed_by_a_fault(const char *message) {
    problem call = make_problem(GN_OP_CHOL_SOLVE, 7, 1, SEPARATE);
    open_gates(test_context());
    standin.error_text = message;
    standin_fail_call("cuMemcpy", 1, STANDIN_ILLEGAL_ADDRESS);
    return printed_by(&call);
}

START_TEST(an_event_describes_the_call) {
    set_option("device", "gpu");
    problem call = make_problem(GN_OP_CHOL_SOLVE, 30, 4, SEPARATE);
    assert_route(&call, GAMNUM_GPU, "forced");
    const gamnum_event *event = &seen.event;
    ck_assert_str_eq(event->op, "chol_solve");
    ck_assert(event->type == GAMNUM_F64 && event->rows == 30 && event->cols == 30);
    ck_assert(event->count == 4 && event->nrhs == PROBLEM_NRHS);
    ck_assert(event->status == GAMNUM_OK && !event->fell_back && event->seconds > 0);
    ck_assert_str_eq(event->devices, "0");
    ck_assert_str_eq(event->precision, "full");
    ck_assert_str_ne(event->kernel, "");
    ck_assert_double_eq_tol(event->flops, 4 * (9000 + 2 * 900 * PROBLEM_NRHS), 1);
    ck_assert_int_eq(event->bytes_to_device, standin_count(0).bytes_to_device);
    ck_assert_int_eq(event->bytes_from_device, standin_count(0).bytes_from_device);

    set_option("device", "cpu");
    assert_route(&call, GAMNUM_CPU, "forced");
    ck_assert(event->bytes_to_device == 0 && event->bytes_from_device == 0);
    ck_assert_str_eq(event->devices, "");
}
END_TEST

START_TEST(counters_follow_the_op_and_the_route_that_finished) {
    gamnum_context *context = test_context();
    problem factor = make_problem(GN_OP_CHOLESKY_LOWER, 5, 3, SEPARATE);
    problem eigen = make_problem(GN_OP_SYEVD, 5, 1, SEPARATE);
    assert_route(&factor, GAMNUM_CPU, "gate");
    open_gates(context);
    assert_route(&factor, GAMNUM_GPU, "gate");
    assert_route(&factor, GAMNUM_GPU, "gate");
    standin_kill(0);
    assert_route(&eigen, GAMNUM_CPU, "fault");
    set_option("device", "gpu");
    assert_status(solve(context, &eigen), GAMNUM_NO_GPU);
    ck_assert_int_eq(gamnum_call_count(context, "cholesky_lower", GAMNUM_CPU), 1);
    ck_assert_int_eq(gamnum_call_count(context, "cholesky_lower", GAMNUM_GPU), 2);
    ck_assert_int_eq(gamnum_call_count(context, "syevd", GAMNUM_CPU), 1);
    ck_assert_int_eq(gamnum_call_count(context, "syevd", GAMNUM_GPU), 0);
    ck_assert_int_eq(gamnum_call_count(context, "lu", GAMNUM_CPU), -1);
}
END_TEST

static void solve_again(const gamnum_event *event, void *call) {
    ck_assert_int_eq(event->backend, GAMNUM_GPU);
    gamnum_set_log(test_context(), record_event, &seen);
    assert_route(call, GAMNUM_GPU, "forced");
}

START_TEST(a_callback_runs_with_the_device_released) {
    problem outer = make_problem(GN_OP_CHOLESKY_LOWER, 5, 1, SEPARATE);
    problem inner = make_problem(GN_OP_SYEVD, 5, 1, SEPARATE);
    set_option("device", "gpu");
    gamnum_set_log(test_context(), solve_again, &inner);
    ck_assert(is_solved(&outer, solve(test_context(), &outer)));
    ck_assert_int_eq(seen.events, 1);
}
END_TEST

START_TEST(nothing_is_printed_unasked) { ck_assert_str_eq(printed_by_a_fault("lost"), ""); }
END_TEST

START_TEST(a_text_event_is_one_line) {
    set_option("log", "text");
    const char *line = printed_by_a_fault(odd_message);
    ck_assert_str_eq(strchr(line, '\n'), "\n");
    assert_contains(line, "chol_solve");
    assert_contains(line, "backend=cpu");
    assert_contains(line, "chol_min_p=0");
    assert_contains(line, "quoted");
    assert_contains(seen.event.reason, odd_message);
}
END_TEST

START_TEST(the_drivers_words_stay_text_in_json) {
    set_option("log", "json");
    const char *line = printed_by_a_fault(odd_message);
    assert_json_line(line);
    assert_contains(line, "\"backend\":\"cpu\",\"fell_back\":true");
    assert_contains(line, "a \\\"quoted\\\" C:\\\\path,\\u000a\\u0009100%s\\u0001 caf\xc3\xa9");
}
END_TEST

START_TEST(an_endless_message_does_not_cut_the_json) {
    static char endless[20000];
    memset(endless, '\x02', sizeof endless - 1);
    set_option("log", "json");
    assert_json_line(printed_by_a_fault(endless));
}
END_TEST

START_TEST(a_shut_gate_is_a_number_in_json) {
    set_option("log", "json");
    set_option("batched_min_flops", "inf");
    problem call = make_problem(GN_OP_CHOLESKY_LOWER, 3, 2, SEPARATE);
    assert_json_line(printed_by(&call));
}
END_TEST

START_TEST(a_decimal_comma_reaches_neither_options_nor_json) {
    /* The build makes this locale where the system has its source. */
    set_variable("LOCPATH", "tests/routing/locales");
    if (!setlocale(LC_NUMERIC, "de_DE")) {
        puts("SKIP: there is no locale with a decimal comma");
        return;
    }
    set_option("log", "json");
    set_option("batched_min_flops", "1234.5");
    ck_assert_str_eq(gamnum_get_option(test_context(), "batched_min_flops"), "1234.5");
    problem call = make_problem(GN_OP_CHOLESKY_LOWER, 2, 2, SEPARATE);
    const char *line = printed_by(&call);
    assert_json_line(line);
    assert_contains(line, "\"gate_value\":1234.5,");
    ck_assert_str_eq(localeconv()->decimal_point, ",");
}
END_TEST

void add_log_cases(Suite *suite) {
    TCase *log = add_routing_case(suite, "log");
    tcase_add_test(log, an_event_describes_the_call);
    tcase_add_test(log, counters_follow_the_op_and_the_route_that_finished);
    tcase_add_test(log, a_callback_runs_with_the_device_released);
    tcase_add_test(log, nothing_is_printed_unasked);
    tcase_add_test(log, a_text_event_is_one_line);
    tcase_add_test(log, the_drivers_words_stay_text_in_json);
    tcase_add_test(log, an_endless_message_does_not_cut_the_json);
    tcase_add_test(log, a_shut_gate_is_a_number_in_json);
    tcase_add_test(log, a_decimal_comma_reaches_neither_options_nor_json);
}
