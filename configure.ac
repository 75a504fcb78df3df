AC_PREREQ([2.69])
AC_INIT([gamnum], [0.1.0])
AC_CONFIG_SRCDIR([include/gamnum.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([foreign subdir-objects no-define tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
AM_PROG_AR
LT_INIT
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is needed: install it and run autoreconf])])
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([LAPACK], [lapacke openblas], [],
  [AC_MSG_ERROR([LAPACKE and OpenBLAS are needed: install liblapacke-dev and libopenblas-dev])])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
PKG_CHECK_MODULES([MPI], [ompi-c], [have_mpi=yes], [have_mpi=no])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([sqrt], [m])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [make warnings in the library and the command errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [more flags for it])
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--without-cuda], [do not compile GPU kernels, even if nvcc is found])])
AC_ARG_WITH([cuda-archs],
  [AS_HELP_STRING([--with-cuda-archs=LIST],
    [compile for these compute capabilities @<:@75 80 90 100 120, as far as nvcc has them@:>@])])

# An nvcc counts only if it works: distributions ship old ones, and each rejects some host compilers.
AC_MSG_CHECKING([for a working nvcc of CUDA 12 or later])
nvcc_wanted=$NVCC
NVCC=
nvcc_trouble="none was found"
echo 'static_assert(__CUDACC_VER_MAJOR__ >= 12, "CUDA 12 or later is needed");' >conftest.cu
AS_IF([test "$with_cuda" = no], [nvcc_trouble="turned off"],
  [for name in ${nvcc_wanted:-nvcc /usr/local/cuda/bin/nvcc}; do
     NVCC=$(command -v "$name") || continue
     GENCODE=$(sh "$srcdir/gpu/gencode.sh" "$NVCC" "$with_cuda_archs" 2>&AS_MESSAGE_LOG_FD)
     "$NVCC" -fatbin -std=c++17 $GENCODE $NVCCFLAGS -o conftest.fatbin \
       conftest.cu >&AS_MESSAGE_LOG_FD 2>&1 && break
     nvcc_trouble="$NVCC is too old or does not work; see config.log"
     NVCC=
   done])
rm -f conftest.cu conftest.fatbin
AC_MSG_RESULT([${NVCC:-$nvcc_trouble}])
AS_IF([test "$with_cuda" = yes && test -z "$NVCC"],
  [AC_MSG_ERROR([--with-cuda needs nvcc: $nvcc_trouble])])
AC_SUBST([GENCODE])
AM_CONDITIONAL([HAVE_NVCC], [test -n "$NVCC"])
AS_IF([test -n "$NVCC"], [AC_SUBST([CUDA_ROOT], [$(dirname "$(dirname "$NVCC")")])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_CONFIG_FILES([Makefile gamnum.pc:src/gamnum.pc.in])
AC_OUTPUT
AS_IF([test -n "$NVCC"], [AC_MSG_NOTICE([GPU kernels: compiled by $NVCC])],
  [AC_MSG_NOTICE([GPU kernels: left out, so a GPU runs cuSOLVER only (nvcc: $nvcc_trouble)])])
