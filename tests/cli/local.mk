if WINDOWS
TESTS += tests/cli/on-wine
else
SUITES += tests/cli/test_command
endif
tests_cli_test_command_SOURCES = tests/cli/test_command.c tests/cli/shell.c tests/cli/shell.h \
    tests/cli/reader.c tests/cli/factor.c tests/cli/fit.c tests/cli/folder.c tests/cli/usage.c \
    tests/cli/windows.c
tests_cli_test_command_LDADD = $(CHECK_LIBS)

COMMAND_CHECKS = tests/cli/shared-cases tests/cli/memory-limits tests/cli/with-r tests/cli/with-scipy
TESTS += $(COMMAND_CHECKS)
EXTRA_DIST += $(COMMAND_CHECKS) tests/cli/on-wine tests/cli/exchange.R tests/cli/exchange.py
