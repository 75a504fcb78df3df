# The suite r-help. The arguments are the tests' comparison with gam(), then those of its script.
arguments <- commandArgs(trailingOnly = TRUE)
comparison <- new.env()
sys.source(arguments[1], comparison)
pattern <- c(sub("^r-help:", "", grep("^r-help:", arguments, value = TRUE)), "*")[1]
suppressMessages(library(mgcv))
invisible(loadNamespace("gamnum"))

# From best to worst. A call in a loop counts once, by its worst fit.
outcomes <- c("agrees", "lower", "level", "higher", "refused", "wrong", "error")

# `level` is a different fit whose score is within 0.01, and `higher` another minimum. Either is
# `wrong` unless gam() gives the same fit at our parameters.
outcome_of <- function(found) {
  if (isTRUE(found$gap < 1e-3)) return("agrees")
  if (!isTRUE(found$gap_at_ours < 1e-3)) return("wrong")
  if (found$excess < 0) "lower" else if (found$excess < 0.01) "level" else "higher"
}

use_seed <- function(seed) assign(".Random.seed", seed, globalenv()) # nolint: object_name_linter.

# A call may draw its own data, so each evaluation starts from the `seed` that gam()'s did.
judge_call <- function(call, theirs, caller, seed) {
  if (is.null(call$method)) call$method <- "GCV.Cp"
  call[[1]] <- quote(gamnum::fit_gam)
  of_fit <- intersect(names(call), c("method", "gamma", "scale"))
  criterion <- lapply(as.list(call)[of_fit], eval, caller)
  use_seed(seed)
  ours <- eval(call, caller)
  use_seed(seed)
  if (inherits(ours, "gam.prefit")) {
    setup <- ours
    ours <- do.call(gamnum::fit_gam, c(list(G = quote(setup)), criterion))
    theirs <- comparison$mgcv_fit(theirs, criterion)
  } else if (is.null(call[["G"]])) {
    setup <- eval(replace(call, c("fit", "in.out"), list(FALSE, NULL)), caller)
  } else {
    setup <- eval(call$G, caller)
  }
  found <- comparison$compare_with_gam(ours, theirs, setup, criterion)
  list(outcome = outcome_of(found), note = toString(paste(names(found), signif(unlist(found), 2))))
}

# Numbers the gam() calls of some code, as replayed(number, call).
numbered <- function(code, counter) {
  if (!is.call(code)) return(code)
  if (identical(code[[1]], quote(gam))) {
    counter$calls <- counter$calls + 1
    return(call("replayed", counter$calls, code))
  }
  for (k in seq_along(code)) if (is.call(code[[k]])) code[[k]] <- numbered(code[[k]], counter)
  code
}

# The page goes on with gam()'s fit, and with the random numbers that gam() left.
replay_page <- function(name, page) {
  script <- tempfile()
  tools::Rd2ex(page, script, commentDontrun = FALSE, commentDonttest = FALSE)
  counter <- list2env(list(calls = 0, results = list()))
  code <- if (file.exists(script)) lapply(parse(script), numbered, counter)
  has_calls <- vapply(code, function(part) "replayed" %in% all.names(part), NA)
  replayed <- function(number, call) {
    call <- match.call(mgcv::gam, substitute(call))
    caller <- parent.frame()
    before <- get(".Random.seed")
    theirs <- eval(call, caller)
    after <- get(".Random.seed")
    result <- tryCatch(judge_call(call, theirs, caller, before), error = function(error) {
      outcome <- if (inherits(error, "gamnum_unsupported")) "refused" else "error"
      list(outcome = outcome, note = conditionMessage(error))
    })
    use_seed(after)
    counter$results <- c(counter$results, list(data.frame(page = name, call = number, result)))
    theirs
  }
  set.seed(1)
  grDevices::pdf(NULL)
  # Methods that a page defines must be global.
  assign("replayed", replayed, globalenv())
  for (part in code[seq_len(max(0, which(has_calls)))]) {
    utils::capture.output(try(suppressWarnings(suppressMessages(eval(part, globalenv()))), TRUE))
  }
  results <- do.call(rbind, counter$results)
  if (!is.null(results)) {
    results <- results[order(results$call, -match(results$outcome, outcomes)), ]
    results <- results[!duplicated(results$call), ]
    shown <- results[!results$outcome %in% c("agrees", "lower"), ]
    cat(sprintf("# %s, call %d, %s: %s\n", name, shown$call, shown$outcome, shown$note), sep = "")
  }
  list(calls = counter$calls, outcomes = results$outcome)
}

pages <- tools::Rd_db("mgcv")
if (length(pages) == 0) stop("the installed mgcv has no help pages", call. = FALSE)
names(pages) <- sub("[.]Rd$", "", names(pages))
cat(sprintf(
  "# R %s, mgcv %s, gamnum %s\n", getRversion(), packageVersion("mgcv"), packageVersion("gamnum")
))
cores <- as.integer(system2("nproc", env = "OMP_NUM_THREADS=", stdout = TRUE))
# A process for each page, which may overwrite any global name.
replays <- parallel::mclapply(
  grep(glob2rx(pattern), names(pages), value = TRUE),
  function(name) replay_page(name, pages[[name]]),
  mc.cores = max(cores, 2), mc.preschedule = FALSE
)
counts <- table(factor(unlist(lapply(replays, `[[`, "outcomes")), outcomes))
written <- sum(vapply(replays, `[[`, 0, "calls"))
cat("suite", "calls", "not_reached", outcomes, "share_run\n", sep = "\t")
cat("r-help", written, written - sum(counts), counts, sep = "\t")
cat(sprintf("\t%.3f\n", sum(counts[c("agrees", "lower", "level", "higher")]) / sum(counts)))
