AC_PREREQ([2.69])
AC_INIT([gamnum], [0.2.0])
AC_CONFIG_SRCDIR([include/gamnum.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AM_INIT_AUTOMAKE([foreign subdir-objects no-define tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
AM_PROG_AR
LT_INIT([win32-dll])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is needed: install it and run autoreconf])])
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])
PKG_CHECK_MODULES([MPI], [ompi-c], [have_mpi=yes], [have_mpi=no])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([sqrt], [m])

# Any BLAS and LAPACK with LAPACKE will do. Outside Debian, OpenBLAS holds all three.
AC_ARG_VAR([LAPACK_LIBS], [linker flags for LAPACKE, LAPACK and the BLAS @<:@OpenBLAS@:>@])
AC_ARG_VAR([LAPACK_CFLAGS], [compiler flags that find lapacke.h])
AC_SUBST([LAPACK_MODULES])
AC_SUBST([LAPACK_OWN_LIBS], [$LAPACK_LIBS])
AS_IF([test -z "$LAPACK_LIBS"],
  [for modules in "lapacke openblas" openblas "lapacke lapack blas"; do
     PKG_CHECK_EXISTS([$modules], [LAPACK_MODULES=$modules; break])
   done
   AS_IF([test -z "$LAPACK_MODULES"],
     [AC_MSG_ERROR([LAPACKE and a BLAS are needed: install liblapacke-dev and libopenblas-dev, or set LAPACK_LIBS])])
   LAPACK_LIBS=$($PKG_CONFIG --libs "$LAPACK_MODULES")
   : "${LAPACK_CFLAGS:=$($PKG_CONFIG --cflags "$LAPACK_MODULES")}"])

saved_CPPFLAGS=$CPPFLAGS
saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS -I$srcdir $LAPACK_CFLAGS"
LIBS="$LAPACK_LIBS $LIBS"
AC_CHECK_HEADER([lapacke.h], [],
  [AC_MSG_ERROR([lapacke.h is needed: install liblapacke-dev, or set LAPACK_CFLAGS])], [ ])
m4_define([GN_REFUSE_ILP64],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([$1 has 64-bit integers (ILP64), and gamnum needs 32-bit ones (LP64):
set LAPACK_LIBS and LAPACK_CFLAGS for such a build, which is the usual kind])])
AC_MSG_CHECKING([whether $LAPACK_LIBS has LAPACKE and a BLAS with 32-bit integers])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <lapacke.h>
  #if __has_include(<openblas_config.h>)
  #include <openblas_config.h>
  #endif
  #if defined(OPENBLAS_USE64BITINT) || defined(MKL_ILP64)
  #error
  #endif
  _Static_assert(sizeof(lapack_int) == 4, "");]])], [],
  [GN_REFUSE_ILP64([by its headers, this BLAS or LAPACK])])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[void dgemm_(void), LAPACKE_dtpqrt_work(void);]],
                                [[dgemm_(); LAPACKE_dtpqrt_work();]])], [],
  [AC_LINK_IFELSE([AC_LANG_CALL([], [dgemm_64_])], [GN_REFUSE_ILP64([this BLAS])])
   AC_MSG_RESULT([no])
   AC_MSG_ERROR([LAPACK_LIBS must link a BLAS, and LAPACKE with LAPACK 3.4 or later; see config.log])])
AC_RUN_IFELSE([AC_LANG_PROGRAM([[#include "cpu/blas/integer_probe.h"]],
                               [[return gn_probe_integers();]])],
  [AC_MSG_RESULT([yes])],
  [AS_CASE([$ac_retval], [64], [GN_REFUSE_ILP64([this BLAS])], [65], [GN_REFUSE_ILP64([this LAPACK])])
   AC_MSG_RESULT([no])
   AC_MSG_ERROR([a program linked with LAPACK_LIBS does not run: it may need an rpath; see config.log])],
  [AS_CASE([$LAPACK_LIBS], [*blas64*|*lapack64*|*lapacke64*|*blis64*|*ilp64*], [GN_REFUSE_ILP64([by its name, this BLAS])])
   AC_MSG_RESULT([yes, as far as a cross build can tell])])
CPPFLAGS=$saved_CPPFLAGS
LIBS=$saved_LIBS

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [make warnings in the library and the command errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

# Newer clangs count a named constant in a formula as a conversion.
AC_CHECK_DECL([__clang__],
  [AC_SUBST([CLANG_WARNINGS], ["-Wno-unknown-warning-option -Wno-enum-float-conversion"])])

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
AM_CONDITIONAL([WINDOWS], [test "$host_os" = mingw32])
AC_CHECK_TOOL([WINDRES], [windres])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_CONFIG_FILES([Makefile gamnum.pc:src/gamnum.pc.in])
AC_OUTPUT
AS_IF([test -n "$NVCC"], [AC_MSG_NOTICE([GPU kernels: compiled by $NVCC])],
  [AC_MSG_NOTICE([GPU kernels: left out, so a GPU runs cuSOLVER only (nvcc: $nvcc_trouble)])])
