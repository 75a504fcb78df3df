SUITES += tests/cli/test_command
tests_cli_test_command_SOURCES = tests/cli/test_command.c tests/cli/shell.c tests/cli/shell.h \
    tests/cli/reader.c tests/cli/factor.c tests/cli/fit.c tests/cli/usage.c

TESTS += tests/cli/shared-cases
EXTRA_DIST += tests/cli/shared-cases
