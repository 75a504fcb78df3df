# Routing, staging and faults, on the stand-in.
if HAVE_CHECK
check_PROGRAMS += tests/test_routing
TESTS += tests/test_routing
tests_test_routing_SOURCES = tests/routing/rig.h tests/routing/rig.c tests/routing/intercept.c \
    tests/routing/problem.h tests/routing/problem.c tests/routing/callers.h \
    tests/routing/callers.c tests/routing/routes.c tests/routing/options.c tests/routing/log.c \
    tests/routing/loader.c tests/routing/cards.c tests/routing/faults.c tests/routing/transfers.c \
    tests/routing/device_memory.c tests/routing/host_memory.c tests/routing/concurrency.c \
    tests/routing/several_gpus.c tests/routing/fits/faults.c tests/routing/calibration.c \
    tests/routing/fits/trial.h tests/routing/fits/trial.c tests/standin/images.c \
    tests/routing/processes/processes.h
tests_test_routing_LDADD = $(LDADD) $(STANDIN_DRIVER)
tests_test_routing_LDFLAGS = $(STANDIN_RPATH) -Wl,--wrap=gn_open_library,--wrap=gn_start_thread \
    -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc
EXTRA_tests_test_routing_DEPENDENCIES = $(STANDIN_SOLVER) tests/routing/locales
if WINDOWS
tests_test_routing_SOURCES += tests/routing/processes/windows.c
tests_test_routing_LDFLAGS += -Wl,--wrap=_tcase_add_test,--wrap=srunner_run_all
else
tests_test_routing_SOURCES += tests/routing/processes/posix.c
endif
endif

# Without the system's locale sources this fails, and the test that needs it is skipped.
tests/routing/locales:
	$(AM_V_GEN)$(MKDIR_P) $@ && { localedef -i de_DE -f ISO-8859-1 $@/de_DE || true; }

clean-local: clean-routing
clean-routing:
	rm -rf tests/routing/locales
.PHONY: clean-routing
