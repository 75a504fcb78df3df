# The suites r-large-cpu, r-large-gpu and r-giant, whose scripts set the device and threads:
# fit_gam() from the data frame to the fit. The arguments are the suite's name, then its row.
# Each fit has a process of its own, so that its peak memory can be read.
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
models <- file.path(Sys.getenv("GAMNUM_TEST_SHARED", "../shared"), "models", "large.R")
large_rows <- c(
  "additive:1000000x500", "claims:1000000", "network:1000000x500", "groups:200000x2000",
  "curves:100000x300"
)
suite_rows <- list(
  "r-large-cpu" = large_rows, "r-large-gpu" = large_rows,
  "r-giant" = c("additive:10000000x500", "network:10000000x2800", "groups:10000000x1000000")
)

peak_gb <- function() {
  status <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("[^0-9]", "", status)) * 1024 / 1e9
}

# Prints the fit's seconds, peak memory, error against the true eta, and seconds for its report.
measure <- function(side, name, rows, size) {
  definitions <- new.env()
  sys.source(models, definitions)
  model <- definitions$large_model(name, rows, if (!is.na(size)) size)
  loadNamespace("mgcv")
  if (side == "gamnum") { # CUDA starts in the first fit
    gamnum::pirls(matrix(1, 2), c(1, 2))
  }
  threads <- as.integer(Sys.getenv("GAMNUM_THREADS"))
  fit_time <- system.time(fit <- switch(side,
    gamnum = gamnum::fit_gam(model$formula, model$family, model$data),
    bam = mgcv::bam(model$formula, model$family, model$data, discrete = TRUE, nthreads = threads)
  ))
  memory <- peak_gb()
  error <- sqrt(mean((fit$linear.predictors - model$truth)^2))
  report_time <- if (side == "gamnum") {
    system.time(list(summary(fit), AIC(fit), predict(fit, se.fit = TRUE)))[["elapsed"]]
  }
  cat(fit_time[["elapsed"]], memory, error, report_time, "\n")
}

# bam's threads each call the BLAS, and are slower if that has threads of its own.
measure_apart <- function(side, name, shape) {
  printed <- system2("Rscript", c(shQuote(script), "--side", side, name, shape),
    stdout = TRUE, env = if (side == "bam") "OPENBLAS_NUM_THREADS=1"
  )
  figures <- scan(text = tail(printed, 1), quiet = TRUE)
  list(seconds = figures[1], gb = figures[2], error = figures[3], report_seconds = figures[4])
}

# r-giant has no peer. Its error is judged by that of a fit to a tenth of the rows.
run_row <- function(suite, row) {
  name <- sub(":.*", "", row)
  shape <- as.numeric(strsplit(sub(".*:", "", row), "x")[[1]])[1:2]
  has_peer <- suite != "r-giant"
  ours <- measure_apart("gamnum", name, shape)
  other <- if (has_peer) {
    measure_apart("bam", name, shape)
  } else {
    measure_apart("gamnum", name, shape / c(10, 1))
  }
  cat(sprintf(
    "# %s %s: %.2f GB, and %.2f s for summary, AIC and predict; %s: %.2f GB, %.2f s\n", suite, row,
    ours$gb, ours$report_seconds, if (has_peer) "bam" else "a tenth", other$gb, other$seconds
  ))
  cat(sprintf(
    "%s\tf64\t%s\t%.5g\t%s\t%.3g\n", suite, row, 1000 * ours$seconds,
    if (has_peer) sprintf("bam\t%.5g", 1000 * other$seconds) else "\t",
    ours$error / other$error / if (has_peer) 1.02 else 1
  ))
}

arguments <- commandArgs(trailingOnly = TRUE)
if (!file.exists(models)) {
  stop(models, " is missing: set GAMNUM_TEST_SHARED to the folder with the models", call. = FALSE)
}
if (arguments[1] == "--side") {
  shape <- type.convert(arguments[4:5], as.is = TRUE)
  measure(arguments[2], arguments[3], shape[1], shape[2])
} else {
  suite <- arguments[1]
  row <- sub(paste0("^", suite, "(:f64:)?"), "", tail(arguments[!startsWith(arguments, "--")], 1))
  cat("suite\ttype\tshape\tms\tpeer\tpeer_ms\terror\n")
  for (each in if (nzchar(row)) row else suite_rows[[suite]]) run_row(suite, each)
}
