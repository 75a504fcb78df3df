FIT_SUITES = tests/fit/test_design tests/fit/test_hard_fits tests/fit/test_pirls
FIT_SUITES += tests/fit/test_paths tests/fit/test_many tests/fit/test_reml tests/fit/test_shards
FIT_SUITES += tests/fit/test_inference tests/fit/test_search tests/fit/test_terms
FIT_SUITES += tests/fit/test_hessian tests/fit/arrow/test_arrow
FIT_SUITES += tests/fit/criteria/test_laplace tests/fit/criteria/test_custom
FIT_SUITES += tests/fit/many/test_reml_many tests/fit/many/test_searches
FIT_SUITES += tests/fit/criteria/test_scores tests/fit/criteria/test_prediction
FIT_SUITES += tests/fit/families/test_fits
SUITES += tests/fit/families/test_rows tests/fit/families/test_derivatives tests/fit/test_penalties
SUITES += tests/fit/many/test_term_tests

if HAVE_CHECK
tests_libharness_la_SOURCES += tests/fit/problem.c tests/fit/problem.h
tests_libharness_la_SOURCES += tests/fit/reference.c tests/fit/reference.h
tests_libharness_la_SOURCES += tests/fit/terms.c tests/fit/terms.h
tests_libharness_la_SOURCES += tests/fit/arrow/levels.c tests/fit/arrow/levels.h
check_PROGRAMS += $(FIT_SUITES)
TESTS += $(FIT_SUITES)
check_SCRIPTS += $(FIT_SUITES:=-on-gpu)
SIMD_SUITES += tests/fit/test_design tests/fit/test_hard_fits tests/fit/test_paths
SIMD_SUITES += tests/fit/test_terms tests/fit/many/test_searches tests/fit/families/test_fits

# These suites are linked again with the stand-in's host kernels, and take it for a GPU.
HOSTED_SUITES = tests/fit/hosted_design tests/fit/hosted_many tests/fit/hosted_paths
HOSTED_SUITES += tests/fit/hosted_hessian tests/fit/hosted_terms
HOSTED_SUITES += tests/fit/hosted_ragged
HOSTED_SUITES += tests/fit/hosted_families
HOSTED_SUITES += tests/fit/hosted_reml_many
HOSTED_SOURCES = tests/standin/images.c tests/standin/with_kernels.c
tests_fit_hosted_design_SOURCES = tests/fit/test_design.c $(HOSTED_SOURCES)
tests_fit_hosted_design_LDADD = $(LDADD) $(STANDIN_DRIVER)
tests_fit_hosted_families_SOURCES = tests/fit/families/test_fits.c $(HOSTED_SOURCES)
tests_fit_hosted_families_LDADD = $(LDADD) $(STANDIN_DRIVER)
tests_fit_hosted_hessian_SOURCES = tests/fit/test_hessian.c $(HOSTED_SOURCES)
tests_fit_hosted_hessian_LDADD = $(LDADD) $(STANDIN_DRIVER)
tests_fit_hosted_many_SOURCES = tests/fit/test_many.c $(HOSTED_SOURCES)
tests_fit_hosted_many_LDADD = $(LDADD) $(STANDIN_DRIVER)
tests_fit_hosted_paths_SOURCES = tests/fit/test_paths.c $(HOSTED_SOURCES)
tests_fit_hosted_paths_LDADD = $(LDADD) $(STANDIN_DRIVER)
tests_fit_hosted_ragged_SOURCES = tests/test_cholesky_ragged.c $(HOSTED_SOURCES)
tests_fit_hosted_ragged_LDADD = $(LDADD) $(STANDIN_DRIVER)
tests_fit_hosted_reml_many_SOURCES = tests/fit/many/test_reml_many.c $(HOSTED_SOURCES)
tests_fit_hosted_reml_many_LDADD = $(LDADD) $(STANDIN_DRIVER)
tests_fit_hosted_terms_SOURCES = tests/fit/test_terms.c $(HOSTED_SOURCES)
tests_fit_hosted_terms_LDADD = $(LDADD) $(STANDIN_DRIVER)
check_PROGRAMS += $(HOSTED_SUITES)
check_SCRIPTS += $(HOSTED_SUITES:=-on-host-kernels)
endif

# The panel kernels of Cholesky have no host versions.
ON_HOST_KERNELS = LD_LIBRARY_PATH=tests/standin GAMNUM_TEST_REQUIRE_GPU=1 CK_EXCLUDE_TAGS=panels
%-on-host-kernels: %$(EXEEXT) $(STANDIN_SOLVER)
	$(AM_V_GEN)$(call WRITE_RUNNER,gpu,$(ON_HOST_KERNELS))

if HAVE_MPI
check_PROGRAMS += tests/fit/sharded
tests_fit_sharded_SOURCES = doc/examples/sharded.c
tests_fit_sharded_CPPFLAGS = -I$(top_srcdir)/include $(MPI_CFLAGS)
tests_fit_sharded_LDADD = libgamnum.la $(MPI_LIBS)
endif
TESTS += tests/fit/mpi-ranks
EXTRA_DIST += tests/fit/mpi-ranks
