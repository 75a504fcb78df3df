# Libtool makes no shared library under --disable-shared, so these are linked from archives.
STANDIN_CFLAGS = $(AM_CFLAGS) -fPIC -Wall -Wextra $(WERROR)
check_LIBRARIES = tests/standin/libdriver.a tests/standin/libblas.a tests/standin/libsolver.a

tests_standin_libdriver_a_CFLAGS = $(STANDIN_CFLAGS)
tests_standin_libdriver_a_SOURCES = tests/standin/standin.h tests/standin/internal.h \
    tests/standin/driver.c tests/standin/streams.c tests/standin/memory.c \
    tests/standin/copies.c tests/standin/modules.c \
    tests/standin/kernels/kernel.h tests/standin/kernels/kernel.c \
    tests/standin/kernels/chol.c tests/standin/kernels/design.c tests/standin/kernels/gram.c \
    tests/standin/kernels/compact.c tests/standin/kernels/hessian.c \
    tests/standin/kernels/many.c tests/standin/kernels/selection.c \
    tests/standin/kernels/qr_blocked.c \
    tests/standin/kernels/qr_tall.c tests/standin/kernels/views.c
tests_standin_libblas_a_CFLAGS = $(STANDIN_CFLAGS)
tests_standin_libblas_a_SOURCES = tests/standin/matrix.h tests/standin/matrix.c tests/standin/blas.c
tests_standin_libsolver_a_CFLAGS = $(STANDIN_CFLAGS)
tests_standin_libsolver_a_SOURCES = tests/standin/solver.c

if WINDOWS
STANDIN_DRIVER = tests/standin/nvcuda.dll
STANDIN_SOLVER = tests/standin/cusolver64_12.dll
STANDIN_BLAS = tests/standin/cublas64_13.dll
CLEANFILES += $(STANDIN_BLAS)
# What a library needs is not looked for along PATH.
STANDIN_OPTIONS = -static-libgcc
$(STANDIN_BLAS): tests/standin/libblas.a $(STANDIN_DRIVER)
	$(AM_V_CCLD)$(STANDIN_LINK) $(LAPACK_LIBS)
else
STANDIN_DRIVER = tests/standin/libcuda.so.1
STANDIN_SOLVER = tests/standin/libcusolver.so.12
STANDIN_BLAS = tests/standin/libblas.a
STANDIN_OPTIONS = -Wl,-soname,$(@F)
# The stand-in's folder on a program's RPATH, which dlopen searches before LD_LIBRARY_PATH and the
# system's folders.
STANDIN_RPATH = -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/standin'
endif

STANDIN_LINK = $(CCLD) $(CFLAGS) $(LDFLAGS) -pthread -shared $(STANDIN_OPTIONS) -o $@ \
    -Wl,--whole-archive $^ -Wl,--no-whole-archive -lm
$(STANDIN_DRIVER): tests/standin/libdriver.a
	$(AM_V_CCLD)$(STANDIN_LINK)
$(STANDIN_SOLVER): tests/standin/libsolver.a $(STANDIN_BLAS) $(STANDIN_DRIVER)
	$(AM_V_CCLD)$(STANDIN_LINK) $(LAPACK_LIBS)
check_DATA = $(STANDIN_DRIVER) $(STANDIN_SOLVER)
CLEANFILES += $(check_DATA)

if HAVE_NVCC
check_PROGRAMS += tests/test_cuda_headers
TESTS += tests/test_cuda_headers
tests_test_cuda_headers_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -isystem $(CUDA_ROOT)/include
tests_test_cuda_headers_LDADD = $(CHECK_LIBS)
endif
