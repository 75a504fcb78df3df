# What the suites that are written in R share.

cores <- as.integer(system2("nproc", env = "OMP_NUM_THREADS=", stdout = TRUE))

timed <- function(expression) {
  gc()
  start <- Sys.time()
  value <- expression
  list(value = value, ms = 1000 * as.numeric(Sys.time() - start, units = "secs"))
}

# `hardware` names the sections of doctor()'s report to show.
print_header <- function(hardware) {
  processor <- grep("^model name", readLines("/proc/cpuinfo"), value = TRUE)
  cat("# processor", sub("^[^:]*", "", processor[1]), "\n", sep = "")
  cat(sprintf(
    "# R %s, mgcv %s, gamnum %s, device %s, threads %s of %d\n",
    getRversion(), packageVersion("mgcv"), packageVersion("gamnum"), Sys.getenv("GAMNUM_DEVICE"),
    Sys.getenv("GAMNUM_THREADS"), cores
  ))
  report <- capture.output(gamnum::doctor())
  sections <- split(report, cumsum(grepl("^[^ ]", report)))
  for (lines in Filter(function(lines) lines[1] %in% hardware, sections)) {
    writeLines(paste0("# ", lines[1], ": ", trimws(lines[-1][nzchar(lines[-1])])))
  }
  cat("suite\ttype\tshape\tms\tpeer\tpeer_ms\terror\n")
}
