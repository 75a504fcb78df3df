ACLOCAL_AMFLAGS = -I build-aux/m4
AM_CPPFLAGS = -I$(top_srcdir) -D_GNU_SOURCE $(LAPACK_CFLAGS)
# ISO C mode keeps GCC from fusing a product with a sum unasked, but clang must be told.
AM_CFLAGS = -std=c11 -ffp-contract=off -pthread
SOURCE_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -Wall -Wextra -Wconversion $(CLANG_WARNINGS) $(WERROR)

# Tests link the core directly, to reach what the shared library hides. It is position-independent
# even in a static build, so that it can go into a caller's shared object.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_CFLAGS = $(SOURCE_CFLAGS) -prefer-pic
libcore_la_LIBADD = $(LAPACK_LIBS)

lib_LTLIBRARIES = libgamnum.la
libgamnum_la_SOURCES =
libgamnum_la_LIBADD = libcore.la
libgamnum_la_LDFLAGS = -version-info 1:0:1 -no-undefined -pthread -export-symbols exports.txt
EXTRA_libgamnum_la_DEPENDENCIES = exports.txt
include_HEADERS = include/gamnum.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = gamnum.pc

bin_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
TESTS =
EXTRA_DIST = LICENSE README.md bootstrap include/functions.txt
CLEANFILES = exports.txt

exports.txt: include/functions.txt
	$(AM_V_GEN)sed -n 's/^[0-9][0-9]* //p' $(srcdir)/include/functions.txt >$@

include base/local.mk
include src/local.mk
include src/cli/local.mk
include policy/local.mk
include cpu/local.mk
include gpu/local.mk
include tests/local.mk
include tests/standin/local.mk
include tests/routing/local.mk
include tests/fit/local.mk
include tests/cli/local.mk
include tests/released/local.mk
include doc/local.mk

# The R package reaches the library's sources through links, which tar follows.
EXTRA_DIST += r tests/client
dist-hook:
	cd $(distdir)/r && chmod -R u+w . && ./cleanup

if !HAVE_CHECK
check-local:
	@echo "The tests need Check: install the package check, then configure again." >&2; exit 1
endif
