# Designs and fits need our own kernels on a GPU, so the stand-in driver does not run them.
FIT_SUITES = tests/fit/test_design tests/fit/test_hard_fits tests/fit/test_pirls
FIT_SUITES += tests/fit/test_many tests/fit/test_reml tests/fit/test_shards

if HAVE_CHECK
tests_libharness_la_SOURCES += tests/fit/problem.c tests/fit/problem.h
tests_libharness_la_SOURCES += tests/fit/reference.c tests/fit/reference.h
check_PROGRAMS += $(FIT_SUITES)
TESTS += $(FIT_SUITES)
check_SCRIPTS += $(FIT_SUITES:=-on-gpu)
SIMD_SUITES += tests/fit/test_design tests/fit/test_hard_fits
endif

if HAVE_MPI
check_PROGRAMS += tests/fit/sharded
tests_fit_sharded_SOURCES = doc/examples/sharded.c
tests_fit_sharded_CPPFLAGS = -I$(top_srcdir)/include $(MPI_CFLAGS)
tests_fit_sharded_LDADD = libgamnum.la $(MPI_LIBS)
endif
TESTS += tests/fit/mpi-ranks
EXTRA_DIST += tests/fit/mpi-ranks
