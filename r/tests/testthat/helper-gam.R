# Evaluates a call of fit_gam() and the same call of gam(), whose argument order differs.
fit_both <- function(call, env = parent.frame()) {
  call <- match.call(fit_gam, substitute(call))
  peer <- call
  peer[[1]] <- quote(mgcv::gam)
  if (is.null(peer$method)) peer$method <- "REML"
  strict <- list(epsilon = 1e-9, mgcv.tol = 1e-10, newton = list(conv.tol = 1e-8))
  peer$control <- c(eval(call$control, env), strict)
  list(ours = eval(call, env), mgcv = with_tweedie_density(eval(peer, env)))
}

# The largest difference, over the size of the expected values or 1. Missing values must match.
relative_gap <- function(actual, expected) {
  if (!identical(is.na(as.vector(actual)), is.na(as.vector(expected)))) {
    return(Inf)
  }
  difference <- max(0, abs(as.vector(actual) - as.vector(expected)), na.rm = TRUE)
  difference / max(1, abs(expected), na.rm = TRUE)
}

# One expectation for a named list of figures, since each expectation takes milliseconds.
expect_all_close <- function(actual, expected, tolerance) {
  gaps <- vapply(names(expected), function(name) relative_gap(actual[[name]], expected[[name]]), 0)
  wrong <- gaps[is.na(gaps) | gaps >= tolerance]
  failures <- sprintf("%s is off by %.3g, not under %g", names(wrong), wrong, tolerance)
  stopifnot(length(gaps) > 0)
  testthat::expect(length(wrong) == 0, paste(failures, collapse = "\n"))
}

expect_close <- function(actual, expected, tolerance, what = deparse1(substitute(actual))) {
  named <- function(value) stats::setNames(list(value), what)
  expect_all_close(named(actual), named(expected), tolerance)
}

# expect_equal() for helpers that run hundreds of times. It is several times as quick.
expect_nearly <- function(actual, expected, tolerance = 1.5e-8, ...) {
  found <- all.equal(expected, actual, tolerance = tolerance, ...)
  testthat::expect(isTRUE(found), paste0(deparse1(substitute(actual)), ": ", toString(found)))
}

# In mgcv 1.9-4 the table is an element of a list.
variance_components <- function(fit) {
  utils::capture.output(found <- mgcv::gam.vcomp(fit))
  if (is.list(found)) found$vc else found
}

gam_figures <- function(fit) {
  report <- summary(fit)
  list(
    eta = fit$linear.predictors, edf = sum(fit$edf), term_edf = report$edf,
    ref_df = report$s.table[, "Ref.df"], p_values = c(report$p.pv, report$s.pv),
    log_scale = log(c(fit$sig2, fit$reml.scale, NA)[1:2]), score = fit$gcv.ubre,
    deviances = log(c(fit$deviance, fit$null.deviance)), r_squared = report$r.sq,
    df = c(fit$df.null, fit$df.residual), log_likelihood = logLik(fit),
    likelihood_df = attr(logLik(fit), "df"), hat = fit$hat, bayesian = vcov(fit) / max(fit$Vp),
    frequentist = vcov(fit, freq = TRUE) / max(fit$Ve),
    unconditional = vcov(fit, unconditional = TRUE) / max(fit$Vp)
  )
}

expect_same_gam <- function(fits, tolerance = 2e-3, except = NULL) {
  theirs <- Filter(length, gam_figures(fits$mgcv))
  expect_all_close(gam_figures(fits$ours), theirs[setdiff(names(theirs), except)], tolerance)
  labels <- function(fit) c(names(coef(fit)), "then sp", names(fit$sp))
  testthat::expect_identical(labels(fits$ours), labels(fits$mgcv))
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

# A response for each family, from one predictor.
responses <- local({
  set.seed(1)
  n <- 150
  rows <- data.frame(x = runif(n), z = runif(n), w = sample(3, n, TRUE), o = rnorm(n, sd = 0.1))
  eta <- sin(5 * rows$x) + 2 * (rows$z - 0.3)^2
  rows$count <- rnbinom(n, 3, mu = exp(1 + eta))
  rows$size <- rgamma(n, 4, 4 / exp(eta))
  rows$amount <- rows$size * rpois(n, 2) / 2
  rows$share <- rbeta(n, 5 * plogis(eta), 5 * plogis(-eta))
  rows$heavy <- 3 + eta + 0.3 * rt(n, 4)
  rows$grade <- findInterval(2 * eta + rlogis(n), 0:2) + 1
  rows$inflated <- rpois(n, exp(1 + eta)) * rbinom(n, 1, plogis(1 + eta))
  rows$censored <- cbind(pmin(rows$heavy, 4), ifelse(rows$heavy > 4, Inf, rows$heavy))
  rows
})

# `family` is evaluated for each side, since gam() leaves its estimates in the object.
fit_both_on <- function(response, family = gaussian(), ..., data = responses) {
  terms <- c("s(x, bs = 'cr', k = 7)", "s(z, bs = 'cr', k = 5)")
  formula <- stats::reformulate(terms, response, env = globalenv())
  others <- eval(substitute(alist(...)))
  call <- as.call(c(quote(fit_gam), formula, substitute(family), list(data), others))
  do.call(fit_both, list(call, parent.frame()))
}

# What a family adds to expect_same_gam().
expect_same_family <- function(fits, except = NULL) {
  expect_same_gam(fits, except = except)
  figures <- function(fit) {
    predicted <- predict(fit, fit$model[1:9, ], type = "response", se.fit = TRUE)
    c(predicted, list(
      thetas = if (is_extended(fit$family)) fit$family$getTheta(TRUE), aic = AIC(fit),
      means = predict(fit, type = "response"), deviance_residuals = residuals(fit),
      weights = fit$weights, hessian = fit$outer.info$hess * !is.null(fit$Vc)
    ))
  }
  ours <- figures(fits$ours)
  theirs <- Filter(function(figure) any(figure != 0, na.rm = TRUE), figures(fits$mgcv))
  expect_all_close(ours, theirs[setdiff(names(theirs), except)], 2e-3)
  testthat::expect_identical(
    c(fits$ours$method, dim(ours$fit)), c(fits$mgcv$method, dim(theirs$fit))
  )
}
