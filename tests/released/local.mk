# The program sees the released header alone, and links to the library as its users do.
check_PROGRAMS += tests/released/program
tests_released_program_SOURCES = tests/released/main.c tests/released/checks.c \
    tests/released/checks.h tests/released/contexts.c tests/released/factorizations.c \
    tests/released/fits.c
tests_released_program_CPPFLAGS = -I$(top_srcdir)/tests/released/include
tests_released_program_LDADD = libgamnum.la

RELEASED_TESTS = tests/released/run-program tests/released/command tests/released/open-calibration
TESTS += $(RELEASED_TESTS)
EXTRA_DIST += $(addprefix tests/released/,README.md include r-include client run-program command \
    calibration open-calibration calibration.R exports.R saved-fits.R saved-fits.rds)
