AM_CPPFLAGS += $(CHECK_CFLAGS)

# Random matrices and residuals, which the benchmarks use too.
check_LTLIBRARIES += tests/libmatrices.la
tests_libmatrices_la_SOURCES = tests/support/dense.c tests/support/dense.h \
    tests/support/random.c tests/support/random.h \
    tests/support/residuals.c tests/support/residuals.h

# They are most of the tests' arithmetic, and touch only the tests' own memory.
$(tests_libmatrices_la_OBJECTS): CFLAGS += -O3 -fno-sanitize=all

# The suites' own code takes longer to optimise than to run.
tests/test_%.o tests/fit/%.o tests/routing/%.o tests/cli/%.o: CFLAGS := $(CFLAGS:-O3=-O1)

EXTRA_DIST += tests/count-results

include tests/bench/local.mk
include tests/lapack/local.mk

# The suites find the real problems beside the clone.
AM_TESTS_ENVIRONMENT = export GAMNUM_TEST_SHARED="$${GAMNUM_TEST_SHARED-$(abs_top_srcdir)/../shared}";

# The user's own calibration would change the routes.
AM_TESTS_ENVIRONMENT += export XDG_CONFIG_HOME="$(abs_builddir)/tests/no-configuration";

# Each tests/test_NAME.c named in SUITES runs on the CPU. Those in BACKEND_SUITES run again as
# test_NAME-on-gpu, which counts as a skip where there is none, and on the stand-in driver.
SUITES =
SUITES += tests/test_arguments
SUITES += tests/test_blas_threads
BACKEND_SUITES =
BACKEND_SUITES += tests/test_cholesky_panels tests/test_cholesky_ragged
BACKEND_SUITES += tests/test_cholesky tests/test_syevd
BACKEND_SUITES += tests/test_kernels
BACKEND_SUITES += tests/test_qr
BACKEND_SUITES += tests/test_refined
BACKEND_SUITES += tests/test_streams

# These run again on the CPU's lower SIMD levels.
SIMD_SUITES = tests/test_cholesky tests/test_kernels tests/test_qr tests/test_syevd

# A cross build's programs run by `make check EMULATOR=COMMAND`.
LOG_COMPILER = $(if $(filter $<,$(check_PROGRAMS)),$(EMULATOR))

# $(call WRITE_RUNNER,BACK-END,VARIABLE=VALUE...)
WRITE_RUNNER = printf '\043!/bin/sh\n%s exec $$EMULATOR %s $(1)\n' '$(2)' $< >$@ && chmod +x $@
%-on-avx2: %$(EXEEXT)
	$(AM_V_GEN)$(call WRITE_RUNNER,avx2,CK_EXCLUDE_TAGS=bulk)
%-on-baseline: %$(EXEEXT)
	$(AM_V_GEN)$(call WRITE_RUNNER,baseline,CK_EXCLUDE_TAGS=bulk)
%-on-gpu: %$(EXEEXT)
	$(AM_V_GEN)$(call WRITE_RUNNER,gpu)

# The stand-in's solver is LAPACK, so sweeps of sizes would test nothing more of ours.
%-on-standin: %$(EXEEXT)
	$(AM_V_GEN)$(call WRITE_RUNNER,standin,LD_LIBRARY_PATH=tests/standin GAMNUM_TEST_SHORT=1)

if HAVE_CHECK
check_LTLIBRARIES += tests/libharness.la
tests_libharness_la_SOURCES = tests/support/harness.c tests/support/harness.h \
    tests/support/operands.c tests/support/operands.h \
    tests/support/cholesky_trial.c tests/support/cholesky_trial.h
tests_libharness_la_SOURCES += tests/support/qr_trial.c tests/support/qr_trial.h
LDADD = tests/libharness.la tests/libmatrices.la libcore.la $(CHECK_LIBS)

tests_test_blas_threads_LDFLAGS = -Wl,--wrap=gn_start_thread
tests_test_refined_SOURCES = tests/test_refined.c src/cli/files/matrix_market.c src/cli/files/matrix.c \
    src/cli/files/messages.c src/cli/files/numbers.c $(CLI_SYSTEM_SOURCES)

check_PROGRAMS += $(SUITES) $(BACKEND_SUITES)
check_SCRIPTS = $(BACKEND_SUITES:=-on-gpu) $(BACKEND_SUITES:=-on-standin)
check_SCRIPTS += $(SIMD_SUITES:=-on-avx2) $(SIMD_SUITES:=-on-baseline)
TESTS += $(SUITES) $(BACKEND_SUITES) $(check_SCRIPTS)
CLEANFILES += $(check_SCRIPTS)
endif
