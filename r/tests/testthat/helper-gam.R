# Evaluates a call of fit_gam() and the same call of gam(), whose argument order differs.
fit_both <- function(call, env = parent.frame()) {
  call <- match.call(fit_gam, substitute(call))
  peer <- call
  peer[[1]] <- quote(mgcv::gam)
  peer$method <- "REML"
  peer$control <- quote(list(epsilon = 1e-9, newton = list(conv.tol = 1e-8)))
  list(ours = eval(call, env), mgcv = eval(peer, env))
}

# The largest difference, over the size of the expected values or 1.
expect_close <- function(actual, expected, tolerance, what = deparse(substitute(actual))) {
  testthat::expect_identical(is.na(as.vector(actual)), is.na(as.vector(expected)), label = what)
  size <- max(1, abs(expected), na.rm = TRUE)
  difference <- max(0, abs(as.vector(actual) - as.vector(expected)), na.rm = TRUE)
  testthat::expect_lt(difference / size, tolerance, label = what)
}

gam_figures <- function(fit) {
  report <- summary(fit)
  list(
    eta = fit$linear.predictors, edf = sum(fit$edf), term_edf = report$edf,
    ref_df = report$s.table[, "Ref.df"], p_values = c(report$p.pv, report$s.pv),
    log_scale = log(c(fit$sig2, fit$reml.scale)), score = fit$gcv.ubre,
    deviances = log(c(fit$deviance, fit$null.deviance)), r_squared = report$r.sq,
    df = c(fit$df.null, fit$df.residual), log_likelihood = logLik(fit),
    likelihood_df = attr(logLik(fit), "df"), hat = fit$hat, bayesian = vcov(fit) / max(fit$Vp),
    frequentist = vcov(fit, freq = TRUE) / max(fit$Ve),
    unconditional = vcov(fit, unconditional = TRUE) / max(fit$Vp)
  )
}

expect_same_gam <- function(fits, tolerance = 2e-3, except = NULL) {
  ours <- gam_figures(fits$ours)
  theirs <- gam_figures(fits$mgcv)
  for (figure in setdiff(names(theirs), except)) {
    if (length(theirs[[figure]]) > 0) {
      expect_close(ours[[figure]], theirs[[figure]], tolerance, figure)
    }
  }
  testthat::expect_identical(names(coef(fits$ours)), names(coef(fits$mgcv)))
  testthat::expect_identical(as.character(names(fits$ours$sp)), as.character(names(fits$mgcv$sp)))
}

quietly <- function(code, classes = "warning") {
  suppressWarnings(code, classes = paste0("gamnum_", classes))
}

# The fields that a fit has yet to compute.
pending_fields <- function(fit) {
  fields <- c(unclass(fit), unclass(fit)$outer.info["hess"])
  sort(names(Filter(function(field) .Call(C_is_pending, field), fields)), method = "radix")
}

# Too large for any costly field to be stored.
fit_large <- function(engine = fit_gam, ...) {
  rows <- datasets::quakes[rep_len(1:1000, 5001), ]
  rows$stations <- rows$stations + rep_len(0:6, 5001)
  rows$text <- rep(c("b", "c", "a"), c(2500, 2500, 1))
  engine(stations ~ text + s(mag, bs = "cr", k = 8) + s(depth, bs = "cr", k = 50, sp = 1e4) +
    s(lat, bs = "cr", k = 50) + s(long, bs = "cr", k = 20), stats::poisson("sqrt"), rows, ...)
}

ozone <- stats::na.omit(datasets::airquality)
ozone$month <- factor(ozone$Month)

chicks <- as.data.frame(datasets::ChickWeight)
chicks$Chick <- factor(chicks$Chick, ordered = FALSE)

# What the saved fit in fixtures/ was made from.
fit_for_fixture <- function() {
  fit_gam(stations ~ s(mag, k = 5, bs = "cr") + s(depth, k = 4, bs = "cr"),
    family = stats::poisson("sqrt"), data = datasets::quakes[1:60, ]
  )
}

# Changes some of report_limits until the caller returns.
local_report_limits <- function(..., env = parent.frame()) {
  before <- as.list(report_limits)
  list2env(list(...), report_limits)
  withr::defer(list2env(before, report_limits), env)
}
