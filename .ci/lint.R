#!/usr/bin/env Rscript
# Runs lintr on the files named, and fails if it finds anything.
lints <- lapply(commandArgs(trailingOnly = TRUE), lintr::lint)
invisible(lapply(lints, print))
quit(status = as.integer(sum(lengths(lints)) > 0))
