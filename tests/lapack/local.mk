# Linked as a program, since libtool makes no shared library under --disable-shared.
if !WINDOWS
check_PROGRAMS += tests/lapack/adaptor.so
endif
tests_lapack_adaptor_so_SOURCES = tests/lapack/adaptor.c
tests_lapack_adaptor_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_lapack_adaptor_so_LDFLAGS = -Wc,-shared
tests_lapack_adaptor_so_LDADD = libcore.la

TESTS += tests/lapack/run
EXTRA_DIST += tests/lapack/run
