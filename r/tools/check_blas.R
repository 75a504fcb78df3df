# Refuses a BLAS with 64-bit integers, and an old LAPACK. The probe is built and loaded as the
# package will be, so it meets the same libraries. configure runs this in src/objects/blas.
writeLines(con = "blas_probe.c", c(
  '#include "../core/cpu/blas/integer_probe.h"',
  "void dtpqrt_(void), (*const newest_routine)(void) = dtpqrt_;",
  "void probe(int *is_wide) { *is_wide = gn_probe_integers() != 0; }"
))
output <- tempfile()
probe <- file.path(getwd(), paste0("blas_probe", .Platform$dynlib.ext))
if (tools::Rcmd("SHLIB --preclean blas_probe.c", stdout = output, stderr = output) != 0 ||
  inherits(try(dyn.load(probe)), "try-error")) {
  writeLines(readLines(output))
  stop(
    "gamnum needs a C compiler (on Windows, Rtools), and an R whose LAPACK has dtpqrt, as any ",
    "from 3.4 has. The lines above say which is missing.",
    call. = FALSE
  )
}
if (.C("probe", is_wide = FALSE, PACKAGE = "blas_probe")$is_wide) {
  stop(
    "gamnum: R's BLAS or LAPACK has 64-bit integers (ILP64), and gamnum, like R, needs 32-bit ",
    "ones (LP64). Switch R to such a build, which is the usual kind. sessionInfo() names both.",
    call. = FALSE
  )
}
