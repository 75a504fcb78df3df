# Libtool makes no shared library under --disable-shared, so these two are linked as programs.
STANDIN_DRIVER = tests/standin/libcuda.so.1
STANDIN_SOLVER = tests/standin/libcusolver.so.12
STANDIN_CFLAGS = $(AM_CFLAGS) -fPIC -Wall -Wextra $(WERROR)
STANDIN_LINK = $(CCLD) $(CFLAGS) $(LDFLAGS) -pthread -shared -Wl,-soname,$(@F) -o $@
check_PROGRAMS += tests/standin/libcuda.so.1 tests/standin/libcusolver.so.12

tests_standin_libcuda_so_1_SOURCES = tests/standin/standin.h tests/standin/internal.h \
    tests/standin/driver.c tests/standin/streams.c tests/standin/memory.c \
    tests/standin/copies.c tests/standin/modules.c \
    tests/standin/kernels/kernel.h tests/standin/kernels/kernel.c \
    tests/standin/kernels/chol.c tests/standin/kernels/design.c tests/standin/kernels/gram.c \
    tests/standin/kernels/compact.c tests/standin/kernels/hessian.c \
    tests/standin/kernels/many.c tests/standin/kernels/selection.c \
    tests/standin/kernels/qr_blocked.c \
    tests/standin/kernels/qr_tall.c tests/standin/kernels/views.c
tests_standin_libcuda_so_1_CFLAGS = $(STANDIN_CFLAGS)
tests_standin_libcuda_so_1_LINK = $(STANDIN_LINK)
tests_standin_libcuda_so_1_LDADD = -lm

tests_standin_libcusolver_so_12_SOURCES = tests/standin/matrix.h tests/standin/matrix.c \
    tests/standin/solver.c tests/standin/blas.c
tests_standin_libcusolver_so_12_CFLAGS = $(STANDIN_CFLAGS)
tests_standin_libcusolver_so_12_LINK = $(STANDIN_LINK)
tests_standin_libcusolver_so_12_LDADD = $(STANDIN_DRIVER) $(LAPACK_LIBS)
tests_standin_libcusolver_so_12_DEPENDENCIES = $(STANDIN_DRIVER)

# The stand-in's folder on a program's RPATH, which dlopen searches before LD_LIBRARY_PATH and the
# system's folders.
STANDIN_RPATH = -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/standin'

if HAVE_NVCC
check_PROGRAMS += tests/test_cuda_headers
TESTS += tests/test_cuda_headers
tests_test_cuda_headers_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -isystem $(CUDA_ROOT)/include
tests_test_cuda_headers_LDADD = $(CHECK_LIBS)
endif
