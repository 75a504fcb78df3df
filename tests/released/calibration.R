# A calibration in the release's folder is still used, until R's own folder has one. Needs the
# stand-in driver. usage: Rscript calibration.R FILE
library(testthat)
released <- readLines(commandArgs(trailingOnly = TRUE))
Sys.setenv(XDG_CONFIG_HOME = tempfile(), GAMNUM_THREADS = 1)
Sys.unsetenv("R_USER_CONFIG_DIR")

# A file counts only on the machine that wrote it, so it gets this one's names.
doctor <- function() system2(file.path(R.home("bin"), "Rscript"), "-e 'gamnum::doctor()'", TRUE)
report <- trimws(doctor())
reported <- function(name) {
  sub("^[^:]*: ", "", grep(paste0("^", name, "\\s*:"), report, value = TRUE))
}
report <- c(report, readLines("/proc/cpuinfo"))
released[startsWith(released, "cpu ")] <- paste("cpu", c(reported("model name"), "unknown")[1])
released[startsWith(released, "blas ")] <- sprintf(
  "blas %s; %s kernels; %s threads",
  reported("BLAS"), reported("BLAS kernels"), reported("BLAS threads")
)
released <- sub("gamnum's kernels", "vendor routines", released)

save_in <- function(folder, lines) {
  dir.create(folder, recursive = TRUE)
  writeLines(lines, file.path(folder, "calibration"))
}

expect_in_use <- function(folder, gate) {
  report <- doctor()
  expect_match(report, file.path(folder, "calibration: in use"), fixed = TRUE, all = FALSE)
  expect_match(report, paste0("chol_min_p +", gate, " "), all = FALSE)
}

old <- file.path(Sys.getenv("XDG_CONFIG_HOME"), "gamnum")
save_in(old, released)
expect_in_use(old, 4685)

new <- tools::R_user_dir("gamnum", "config")
save_in(new, sub("^chol_min_p .*", "chol_min_p 1234", released))
expect_in_use(new, 1234)
