/* Options, by setter and by variable. */
#include "tests/routing/rig.h"

#include <ctype.h>
#include <stdlib.h>

static const struct {
    const char *name, *given, *shown;
} accepted[] = {{"device", "GPU", "gpu"},
                {"device", " cpu\r\n", "cpu"},
                {"chol_min_p", "0", "0"},
                {"syevd_min_p", "1e3", "1000"},
                {"batched_min_flops", "2.5e9", "2500000000"},
                {"batched_min_flops", "inf", "inf"},
                {"threads", "3", "3"},
                {"precision", "tf32", "tf32"},
                {"gpus", "2,0", "0,2"},
                {"gpus", "ALL", "all"},
                {"gpu_memory_limit", "1.5k", "1536"},
                {"gpu_memory_limit", "4G", "4294967296"},
                {"log", "json", "json"}};

static const char *const refused[][2] = {{"device", "cuda"},
                                         {"device", " "},
                                         {"chol_min_p", "-1"},
                                         {"chol_min_p", "1.5"},
                                         {"chol_min_p", "12abc"},
                                         {"syevd_min_p", "1e400"},
                                         {"batched_min_flops", "nan"},
                                         {"batched_min_flops", "1,5"},
                                         {"threads", "0"},
                                         {"threads", "99999999999"},
                                         {"precision", "half"},
                                         {"gpus", "0,"},
                                         {"gpus", "-1"},
                                         {"gpus", "16"},
                                         {"gpus", "0 1"},
                                         {"gpu_memory_limit", "G"},
                                         {"gpu_memory_limit", "-1M"},
                                         {"gpu_memory_limit", "1e15T"},
                                         {"log", "%s%n"}};

static const char *variable_of(const char *name) {
    int index = 0;
    while (strcmp(gamnum_option_at(index)->name, name) != 0) {
        index++;
    }
    return gamnum_option_at(index)->variable;
}

static void keep_value(const char *name, char *text, size_t size) {
    gn_format(text, size, "%s", gamnum_get_option(test_context(), name));
}

START_TEST(each_option_has_a_variable_a_default_and_help) {
    const gamnum_option *option = NULL;
    int index = 0;
    for (; (option = gamnum_option_at(index)); index++) {
        char variable[64];
        gn_format(variable, sizeof variable, "GAMNUM_%s", option->name);
        for (char *letter = variable; *letter; letter++) {
            *letter = (char)toupper(*letter);
        }
        ck_assert_str_eq(option->variable, variable);
        ck_assert_str_ne(option->help, "");
        set_option(option->name, option->default_value);
    }
    ck_assert_int_ge(index, 5);
    ck_assert_ptr_null(gamnum_option_at(-1));
    ck_assert_str_eq(gamnum_get_option(test_context(), "device"), "auto");
    ck_assert_str_eq(gamnum_get_option(test_context(), "chol_min_p"), "512");
    ck_assert_str_eq(gamnum_get_option(test_context(), "syevd_min_p"), "256");
    ck_assert_str_eq(gamnum_get_option(test_context(), "batched_min_flops"), "100000000");
}
END_TEST

START_TEST(a_value_is_taken_from_the_setter_or_the_variable) {
    const char *name = accepted[_i].name;
    char at_first[64];
    keep_value(name, at_first, sizeof at_first);
    set_option(name, accepted[_i].given);
    ck_assert_str_eq(gamnum_get_option(test_context(), name), accepted[_i].shown);
    set_option(name, NULL);
    ck_assert_str_eq(gamnum_get_option(test_context(), name), at_first);

    set_variable(variable_of(name), accepted[_i].given);
    gamnum_context *context = NULL;
    assert_ok(gamnum_context_create(&context));
    ck_assert_str_eq(gamnum_get_option(context, name), accepted[_i].shown);
    gamnum_context_free(context);
}
END_TEST

START_TEST(a_bad_value_is_named_and_changes_nothing) {
    const char *name = refused[_i][0];
    const char *value = refused[_i][1];
    char at_first[64];
    keep_value(name, at_first, sizeof at_first);
    assert_status(gamnum_set_option(test_context(), name, value), GAMNUM_INVALID_ARGUMENT);
    assert_contains(gamnum_message(test_context()), name);
    assert_contains(gamnum_message(test_context()), value);
    ck_assert_str_eq(gamnum_get_option(test_context(), name), at_first);

    set_variable(variable_of(name), value);
    gamnum_context *context = NULL;
    assert_status(gamnum_context_create(&context), GAMNUM_INVALID_ARGUMENT);
    assert_contains(gamnum_message(context), variable_of(name));
    ck_assert_str_eq(gamnum_get_option(context, name), at_first);
    gamnum_context_free(context);
}
END_TEST

START_TEST(unknown_names_and_endless_values_are_refused) {
    char endless[5000] = "1";
    memset(endless + 1, ' ', sizeof endless - 3);
    endless[sizeof endless - 2] = 'x';
    assert_status(gamnum_set_option(test_context(), "threads", endless), GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_set_option(test_context(), "devise", "cpu"), GAMNUM_INVALID_ARGUMENT);
    assert_contains(gamnum_message(test_context()), "devise");
    assert_status(gamnum_set_option(test_context(), NULL, "cpu"), GAMNUM_INVALID_ARGUMENT);
    assert_status(gamnum_set_option(NULL, "device", "cpu"), GAMNUM_INVALID_ARGUMENT);
    ck_assert_ptr_null(gamnum_get_option(test_context(), "devise"));
}
END_TEST

START_TEST(a_gate_from_a_variable_is_the_users_and_an_empty_variable_is_unset) {
    set_variable("GAMNUM_CHOL_MIN_P", "4");
    set_variable("GAMNUM_DEVICE", "");
    gamnum_context *context = NULL;
    assert_ok(gamnum_context_create(&context));
    problem call = make_problem(GN_OP_CHOLESKY_LOWER, 4, 1, SEPARATE);
    ck_assert(is_solved(&call, solve(context, &call)));
    ck_assert_int_eq(gamnum_call_count(context, "cholesky_lower", GAMNUM_GPU), 1);
    gamnum_context_free(context);
    assert_route(&call, GAMNUM_CPU, "gate");
}
END_TEST

void add_option_cases(Suite *suite) {
    TCase *options = add_routing_case(suite, "options");
    tcase_add_test(options, each_option_has_a_variable_a_default_and_help);
    tcase_add_loop_test(options, a_value_is_taken_from_the_setter_or_the_variable, 0,
                        sizeof accepted / sizeof *accepted);
    tcase_add_loop_test(options, a_bad_value_is_named_and_changes_nothing, 0,
                        sizeof refused / sizeof *refused);
    tcase_add_test(options, unknown_names_and_endless_values_are_refused);
    tcase_add_test(options, a_gate_from_a_variable_is_the_users_and_an_empty_variable_is_unset);
}
