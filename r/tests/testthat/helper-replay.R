# Runs the examples of the installed mgcv with gam and bam routed, for the tests and tests/bench.

# From best to worst. `near` is for bam(), whose estimates are approximate. `level` is another fit
# whose score is within 0.01, and `higher` another minimum. Either is `wrong` unless gam() gives the
# same fit at our parameters.
replay_outcomes <- c("agrees", "near", "lower", "level", "higher", "mgcv", "wrong")

example_code <- function(page) {
  script <- tempfile()
  on.exit(unlink(script))
  tools::Rd2ex(page, script, commentDontrun = FALSE, commentDonttest = FALSE)
  if (file.exists(script)) parse(script, keep.source = FALSE)
}

use_seed <- function(seed) assign(".Random.seed", seed, globalenv()) # nolint: object_name_linter.

outcome_of_excess <- function(excess) {
  c("lower", "level", "higher")[findInterval(excess, c(0, 0.01)) + 1]
}

# `refit` gives mgcv's result for the call, with any more arguments.
judge_gam <- function(ours, call, refit, caller) {
  criterion <- lapply(as.list(call)[names(call) %in% c("method", "gamma", "scale")], eval, caller)
  setup <- if (is.null(call[["G"]])) refit(fit = FALSE) else eval(call$G, caller)
  theirs <- refit()
  if (isTRUE(fit_gap(ours, theirs, setup) < 1e-3)) {
    return(list(outcome = "agrees", note = ""))
  }
  found <- compare_with_gam(ours, theirs, setup, criterion)
  outcome <- if (isTRUE(found$gap_at_ours < 1e-3)) outcome_of_excess(found$excess) else "wrong"
  list(outcome = outcome, note = toString(paste(names(found), signif(unlist(found), 2))))
}

# The distance is the root mean square of the differences, in standard errors.
judge_bam <- function(ours, theirs) {
  squares <- sum(ours$weights * (ours$linear.predictors - theirs$linear.predictors)^2)
  distance <- sqrt(squares / ours$sig2 / sum(ours$edf))
  outcome <- c("agrees", "near", "wrong")[findInterval(distance, c(0.01, 0.5)) + 1]
  # Only then are the two scores of one criterion.
  is_additive <- identical(c(ours$family$family, ours$family$link), c("gaussian", "identity"))
  if (outcome == "wrong" && is_additive && is.null(theirs$dinfo)) {
    outcome <- outcome_of_excess(score_in_units(ours) - score_in_units(theirs))
  }
  list(outcome = outcome, note = paste("distance", signif(distance, 2)))
}

# Stands for gam or bam on a page, which goes on with the routed fit. Each call as written is
# compared with mgcv the first time that it runs, from the same random numbers.
replaying_fitter <- function(fitter, replay) {
  force(fitter)
  function(...) {
    caller <- parent.frame()
    call <- match.call(getExportedValue("mgcv", fitter), sys.call(), envir = caller)
    key <- paste(replay$statement, deparse1(call))
    before <- globalenv()$.Random.seed
    call[[1]] <- str2lang(paste0("gamnum::routed_", fitter))
    ours <- eval(call, caller)
    after <- globalenv()$.Random.seed
    on.exit(use_seed(after))
    call[[1]] <- str2lang(paste0("mgcv::", fitter))
    refit <- function(...) {
      use_seed(before)
      with_tweedie_density(eval(as.call(utils::modifyList(as.list(call), list(...))), caller))
    }
    logged <- utils::tail(gamnum::route_log(models = TRUE), 1)
    replay$runs <- c(replay$runs, logged$kernel)
    if (logged$kernel == "mgcv") {
      replay$calls[[key]] <- list(outcome = "mgcv", note = logged$reason)
    } else if (is.null(replay$calls[[key]])) {
      replay$calls[[key]] <- tryCatch(
        if (fitter == "gam") judge_gam(ours, call, refit, caller) else judge_bam(ours, refit()),
        error = function(error) list(outcome = "wrong", note = conditionMessage(error))
      )
    }
    ours
  }
}

# Runs every statement of `code` in `env`. The result has the message of each that failed, the
# outcome of each call as written, and who fitted each that ran.
replay_example <- function(code, env, is_routed = TRUE) {
  replay <- list2env(list(calls = list(), runs = character()))
  if (is_routed) for (fitter in c("gam", "bam")) env[[fitter]] <- replaying_fitter(fitter, replay)
  set.seed(1)
  grDevices::pdf(NULL)
  on.exit(grDevices::graphics.off())
  errors <- vapply(seq_along(code), FUN.VALUE = "", function(k) {
    replay$statement <- k
    tryCatch(error = conditionMessage, {
      suppressWarnings(suppressMessages(utils::capture.output(eval(code[[k]], env))))
      NA_character_
    })
  })
  of_calls <- function(name) vapply(replay$calls, `[[`, "", name)
  list(
    errors = errors, outcomes = of_calls("outcome"), notes = of_calls("note"), runs = replay$runs
  )
}
