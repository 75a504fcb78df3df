#include "tests/cli/shell.h"

Suite *test_suite(void) {
    Suite *suite = suite_create("command");
    add_reader_tests(add_shell_case(suite, "reader"));
    add_factor_tests(add_shell_case(suite, "factor"));
    add_fit_tests(add_shell_case(suite, "fit"));
    add_folder_tests(add_shell_case(suite, "folder"));
    add_usage_tests(add_shell_case(suite, "usage"));
    return suite;
}
