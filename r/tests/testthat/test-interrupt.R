# Each fit takes `last` for the argument that it evaluates just before it enters C.
long_fits <- function(n) {
  set.seed(1)
  problem <- smooth_problem(n, 4)
  y <- rpois(n, exp(1 + problem$f))
  responses <- matrix(rpois(8 * 40000, 9), 8)
  list(
    pirls = function(last) pirls(problem$x, y, poisson, problem$penalty, 1, 2, start = last),
    reml = function(last) pirls(problem$x, y, poisson, problem$penalty, NULL, 2, start = last),
    many = function(last) pirls_many(cbind(1, 1:8), responses, poisson, theta = last)
  )
}

send_sigint <- function() {
  tools::pskill(Sys.getpid(), tools::SIGINT)
  NULL
}

# The routed calls that a fit made before a real SIGINT stopped it. R may notice the signal before
# the fit starts, so this tries again until the library has run.
calls_before_interrupt <- function(fit) {
  for (attempt in 1:50) {
    calls <- nrow(routes_of(outcome <- tryCatch(fit(send_sigint()), interrupt = identity)))
    stopifnot(inherits(outcome, "interrupt"))
    if (calls > 0) return(calls)
  }
  stop("the fit never started")
}

test_that("SIGINT stops a fit early, as an ordinary interrupt", {
  skip_on_os("windows") # where pskill() ends the process
  for (fit in long_fits(500)) {
    whole <- nrow(routes_of(expected <- fit(NULL)))
    expect_lte(calls_before_interrupt(fit), whole / 2)
    expect_equal(fit(NULL)$coefficients, expected$coefficients)
  }
})

test_that("interrupted, failed and finished fits leak nothing", {
  skip_if_not(file.exists("/proc/self/status"))
  withr::local_options(gamnum.device = "cpu", gamnum.threads = 1)
  megabytes <- function() {
    gc()
    line <- grep("^VmData", readLines("/proc/self/status"), value = TRUE)
    as.numeric(gsub("\\D", "", line)) / 1024
  }
  # Each of these holds more than 2 MB in C when it ends, so eight leaks would pass 16 MB.
  fits <- long_fits(3e5)
  x <- cbind(1, sin(1:3e5))
  failing <- modifyList(gaussian(), list(link = "own", dev.resids = function(...) stop("failed")))
  ends <- c(
    function() expect_error(pirls(x, x[, 2], failing), "failed"),
    lapply(fits, function(fit) function() calls_before_interrupt(fit)),
    function() expect_error(pirls(replace(x, 1, NA), x[, 2]), class = "gamnum_not_finite"),
    function() pirls(x, x[, 2]^2)
  )
  for (end in ends) {
    after_eight <- function() {
      for (round in 1:8) end()
      megabytes()
    }
    sizes <- c(after_eight(), after_eight())
    # The allocator may grow once more before it settles.
    if (diff(sizes) >= 8) sizes <- c(sizes[2], after_eight())
    expect_lt(diff(sizes), 8)
  }
})

test_that("a time limit stops a fit with R's own error", {
  withr::local_options(gamnum.device = "cpu")
  fit <- long_fits(1e5)$reml
  withr::defer(setTimeLimit())
  expect_error(
    for (round in 1:1000) fit(if (round == 1) invisible(setTimeLimit(elapsed = 0.02))),
    gettext("reached elapsed time limit", domain = "R")
  )
})

test_that("a fit shows its progress only after its quiet time, and then clears the line", {
  setup <- mgcv::gam(count ~ s(u), poisson, mixed_rows, fit = FALSE)
  shown_after <- function(seconds) {
    capture.output(invisible(fit_by_reml(setup$X, setup_model(setup), seconds)), type = "message")
  }
  expect_match(shown_after(0), "^\rgamnum: iteration +1, penalized deviance [0-9.]+.*\r +\r$")
  expect_length(shown_after(1000), 0)
})
