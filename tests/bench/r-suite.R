# The suites r-cpu, r-gpu and r-family, whose scripts set the device and threads. The first two are
# a logistic REML fit of ten cubic regression splines, and the last a fit of four with a family's
# own parameters. The arguments are the suite's name, then those of its script.
library(gamnum)
suppressMessages(library(mgcv)) # gam() cannot fit tw() otherwise.
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
common <- new.env()
sys.source(file.path(dirname(script), "r-common.R"), common)
timed <- common$timed
cores <- common$cores

suites <- list(
  "r-cpu" = list(
    row = "f64:10000x500", peer = "gam", limit = 5e-3,
    set_up = function(...) mgcv::gam(..., fit = FALSE),
    fit = function(setup) mgcv::gam(G = setup, method = "REML")
  ),
  "r-gpu" = list(
    row = "f64:100000x500", peer = "bam", limit = 5e-2,
    set_up = function(...) mgcv::bam(..., discrete = TRUE, nthreads = cores, fit = FALSE),
    fit = function(setup) mgcv::bam(G = setup, discrete = TRUE, nthreads = cores)
  )
)

# From wiggly to straight and null, so that some smoothing parameters run off to infinity.
truths <- list(
  function(x) 0.6 * sin(10 * pi * x),
  function(x) 0.4 * dbeta(x, 12, 7) + 0.3 * dbeta(x, 3, 14),
  function(x) 1.2 * exp(-200 * (x - 0.4)^2),
  function(x) 0.7 * sin(2 * pi * x),
  function(x) 0.2 * exp(2 * x),
  function(x) 2 * (x - 0.5)^2,
  function(x) x,
  function(x) -0.4 * x,
  function(x) 0 * x,
  function(x) 0 * x
)

simulate_problem <- function(rows, p) {
  set.seed(1)
  data <- as.data.frame(matrix(runif(rows * length(truths)), rows))
  eta <- Reduce(`+`, Map(function(truth, x) truth(x), truths, data))
  terms <- sprintf("s(%s, bs = 'cr', k = %d)", names(data), p %/% length(truths) + 1)
  data$y <- rbinom(rows, 1, plogis(eta - mean(eta)))
  list(formula = reformulate(terms, "y"), data = data)
}

run_side <- function(side, problem) {
  setup <- timed(side$set_up(problem$formula, family = binomial(), data = problem$data))
  fit <- timed(side$fit(setup$value))
  list(fit = fit$value, ms = c(fit = fit$ms, whole = setup$ms + fit$ms))
}

run_row <- function(name, row, rounds) {
  suite <- suites[[name]]
  shape <- sub("^f64:", "", row)
  size <- as.numeric(strsplit(shape, "x")[[1]])
  problem <- simulate_problem(size[1], size[2])
  sides <- list(
    peer = suite,
    gamnum = list(set_up = suites[["r-cpu"]]$set_up, fit = function(setup) fit_gam(G = setup))
  )
  ms <- NULL
  for (round in 0:rounds) {
    last <- lapply(sides, run_side, problem)
    if (round > 0) ms <- rbind(ms, unlist(lapply(last, `[[`, "ms")))
  }
  ms <- apply(ms, 2, median)
  error <- max(abs(last$gamnum$fit$linear.predictors - last$peer$fit$linear.predictors))
  # gamnum leaves some fields until they are read, so show what these two then cost.
  later <- vapply(last, function(side) timed(list(summary(side$fit), AIC(side$fit)))$ms, 0)
  note <- function(what, ours, theirs) {
    cat(sprintf("# %s %s, %s: gamnum %.5g, %s %.5g\n", name, shape, what, ours, suite$peer, theirs))
  }
  note("ms with set-up", ms[["gamnum.whole"]], ms[["peer.whole"]])
  note("ms of the first summary and AIC", later[["gamnum"]], later[["peer"]])
  note("edf", sum(last$gamnum$fit$edf), sum(last$peer$fit$edf))
  cat(sprintf(
    "%s\tf64\t%s\t%.5g\t%s\t%.5g\t%.3g\n",
    name, shape, ms[["gamnum.fit"]], suite$peer, ms[["peer.fit"]], error / suite$limit
  ))
}

family_problem <- function(name, rows) {
  set.seed(1)
  data <- as.data.frame(matrix(runif(rows * 4), rows))
  eta <- Reduce(`+`, Map(function(truth, x) truth(x), truths[c(2, 4, 5, 9)], data))
  eta <- eta - mean(eta)
  formula <- reformulate(sprintf("s(%s, bs = 'cr', k = 20)", names(data)), "y")
  data$y <- switch(name,
    nb = rnbinom(rows, 3, mu = exp(1 + eta)),
    tw = mgcv::rTweedie(exp(eta), 1.5, 1.3),
    betar = rbeta(rows, 10 * plogis(eta), 10 * plogis(-eta)),
    scat = eta + rt(rows, 5)
  )
  list(formula = formula, data = data)
}

# Each fit gets a new family object, since gam() leaves its estimates in one.
run_family_row <- function(row, rounds) {
  shape <- strsplit(row, ":")[[1]][-1]
  problem <- family_problem(shape[1], as.numeric(shape[2]))
  sides <- list(gamnum = fit_gam, gam = mgcv::gam)
  ms <- NULL
  for (round in 0:rounds) {
    last <- lapply(sides, function(side) {
      timed(side(problem$formula, match.fun(shape[1])(), problem$data, method = "REML"))
    })
    if (round > 0) ms <- rbind(ms, vapply(last, `[[`, 0, "ms"))
  }
  fits <- lapply(last, `[[`, "value")
  error <- max(abs(fits$gamnum$linear.predictors - fits$gam$linear.predictors))
  cat(sprintf("# r-family: gamnum %s, gam %s\n", fits$gamnum$family$family, fits$gam$family$family))
  cat(sprintf(
    "r-family\tf64\t%s:%s\t%.5g\tgam\t%.5g\t%.3g\n",
    shape[1], shape[2], median(ms[, "gamnum"]), median(ms[, "gam"]), error / 5e-3
  ))
}

arguments <- commandArgs(trailingOnly = TRUE)
name <- arguments[1]
is_rounds <- grepl("^--rounds=[1-9][0-9]*$", arguments)
rounds <- as.integer(c(sub(".*=", "", arguments[is_rounds]), 3)[1])
row <- sub(paste0("^", name, ":?"), "", tail(arguments[!is_rounds], 1))
is_family <- name == "r-family"
families <- c("nb", "tw", "betar", "scat")
own <- if (is_family) paste0("f64:", families, ":10000") else suites[[name]]$row
rows <- if (row == "") own else grep(glob2rx(row), own, value = TRUE)
if (length(rows) == 0) rows <- row
form <- if (is_family) {
  c(sprintf("(%s):[1-9][0-9]*", paste(families, collapse = "|")), "FAMILY:ROWS")
} else {
  c("[1-9][0-9]*x([2-9]|[1-9][0-9]+)0", "ROWSxP, with P a multiple of 10 from 20")
}
if (!grepl(paste0("^f64:", form[1], "$"), rows[1])) {
  stop(row, " names no row: give f64:", form[2], call. = FALSE)
}
common$print_header(c("CPU", if (name == "r-gpu") "GPU"))
for (row in rows) if (is_family) run_family_row(row, rounds) else run_row(name, row, rounds)
