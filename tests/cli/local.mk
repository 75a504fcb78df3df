SUITES += tests/cli/test_command
tests_cli_test_command_SOURCES = tests/cli/test_command.c tests/cli/shell.c tests/cli/shell.h \
    tests/cli/reader.c tests/cli/factor.c tests/cli/usage.c
