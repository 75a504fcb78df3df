#include "tests/cli/shell.h"

#include <stdlib.h>

int main(void) {
    Suite *suite = suite_create("command");
    add_reader_tests(add_shell_case(suite, "reader"));
    add_factor_tests(add_shell_case(suite, "factor"));
    add_fit_tests(add_shell_case(suite, "fit"));
    add_folder_tests(add_shell_case(suite, "folder"));
    add_usage_tests(add_shell_case(suite, "usage"));
    if (is_for_windows()) {
        add_windows_tests(add_shell_case(suite, "windows"));
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
