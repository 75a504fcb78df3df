# The suite r-help. The arguments are the folder of the tests' helpers, then those of its script.
arguments <- commandArgs(trailingOnly = TRUE)
helpers <- new.env()
for (name in c("helper-compare.R", "helper-replay.R")) {
  sys.source(file.path(arguments[1], name), helpers)
}
pattern <- c(sub("^r-help:", "", grep("^r-help:", arguments, value = TRUE)), "*")[1]
suppressMessages(library(mgcv))
invisible(loadNamespace("gamnum"))

# A page may overwrite any global name, and its methods must be global. So each run has a process,
# and reads nothing of this script's from there.
replay_page <- local({
  helpers <- helpers
  function(name, code) {
    run <- function(is_routed) {
      job <- parallel::mcparallel(helpers$replay_example(code, globalenv(), is_routed))
      parallel::mccollect(job)[[1]]
    }
    seconds <- system.time(found <- run(TRUE), gcFirst = FALSE)[["elapsed"]]
    if (!is.list(found)) stop(name, " ended its process")
    failed <- which(!is.na(found$errors))
    if (length(failed) > 0) failed <- failed[is.na(run(FALSE)$errors[failed])]
    shown <- which(!found$outcomes %in% c("agrees", "lower"))
    count <- length(found$outcomes)
    fitted <- sum(found$outcomes != "mgcv")
    cat(sep = "",
      if (count > 0) sprintf("# %s: %d of %d by gamnum, %.1f s\n", name, fitted, count, seconds),
      sprintf("# %s, call %d, %s: %s\n", name, shown, found$outcomes[shown], found$notes[shown]),
      sprintf("# %s, statement %d failed: %s\n", name, failed, found$errors[failed])
    )
    c(found, has_failed = length(failed) > 0)
  }
})

pages <- tools::Rd_db("mgcv")
if (length(pages) == 0) stop("the installed mgcv has no help pages", call. = FALSE)
names(pages) <- sub("[.]Rd$", "", names(pages))
examples <- lapply(pages[grep(glob2rx(pattern), names(pages))], helpers$example_code)
examples <- examples[lengths(examples) > 0]
cat(sprintf(
  "# R %s, mgcv %s, gamnum %s\n", getRversion(), packageVersion("mgcv"), packageVersion("gamnum")
))
cores <- as.integer(system2("nproc", env = "OMP_NUM_THREADS=", stdout = TRUE))
replays <- parallel::mcmapply(
  replay_page, names(examples), examples,
  SIMPLIFY = FALSE, mc.cores = cores, mc.preschedule = FALSE
)
of_pages <- function(name) unlist(lapply(replays, `[[`, name))
counts <- table(factor(of_pages("outcomes"), helpers$replay_outcomes))
failures <- sum(of_pages("has_failed"))
shares <- c(1 - counts[["mgcv"]] / sum(counts), mean(of_pages("runs") == "gamnum"))
cat("suite", "pages", "failed_pages", "calls", names(counts), "runs", sep = "\t")
cat("\tshare_of_calls\tshare_of_runs\n")
cat("r-help", length(replays), failures, sum(counts), counts, length(of_pages("runs")), sep = "\t")
cat(sprintf("\t%.3f\t%.3f\n", shares[1], shares[2]))
quit(status = as.integer(failures + counts[["wrong"]] > 0))
