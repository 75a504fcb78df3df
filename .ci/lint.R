#!/usr/bin/env Rscript
# Runs lintr on the files named, and fails if it finds anything.

# lintr reads one file at a time, so the package's other names go on the search path.
library(testthat)
known <- attach(NULL, name = "gamnum sources")
for (file in Sys.glob(c("r/R/*.R", "r/tests/testthat/helper*.R"))) {
  for (statement in parse(file)) {
    if (identical(statement[[1L]], quote(`<-`)) && is.name(statement[[2L]])) {
      assign(as.character(statement[[2L]]), function(...) NULL, known)
    }
  }
}
glue <- readLines("r/src/glue.h")
for (routine in sub("^SEXP gnr_(\\w+).*", "C_\\1", grep("^SEXP gnr_", glue, value = TRUE))) {
  assign(routine, NULL, known)
}

lints <- lapply(commandArgs(trailingOnly = TRUE), lintr::lint)
invisible(lapply(lints, print))
quit(status = as.integer(sum(lengths(lints)) > 0))
