# How a fit compares with gam()'s, for the tests and for the scripts in tests/bench.

# gam() needs it on the search path to fit tw().
with_tweedie_density <- function(code) {
  attach(list(ldTweedie = mgcv::ldTweedie), name = "tweedie", warn.conflicts = FALSE)
  on.exit(detach("tweedie"))
  code
}

# NULL if mgcv fails. Its step halving never ends on some negative binomial models with the identity
# link.
mgcv_fit <- function(setup, arguments, seconds = 100) {
  setTimeLimit(cpu = seconds)
  on.exit(setTimeLimit())
  arguments$G <- quote(setup)
  fit <- tryCatch(
    with_tweedie_density(suppressWarnings(do.call(mgcv::gam, arguments))),
    error = function(error) NULL
  )
  if (!is.null(fit) && is.finite(fit$gcv.ubre)) fit
}

is_sound <- function(fit) {
  search <- c(fit$outer.info$conv == "full convergence", fit$mgcv.conv$fully.converged)
  !is.null(fit) && all(search, fit$converged)
}

# The largest difference in eta, the total edf, the thetas and the standard errors of eta. Each is
# relative to its own size, which for all but the last is at least 1.
fit_gap <- function(ours, theirs, setup) {
  gap <- function(of, least = 1) max(0, abs(of(ours) - of(theirs))) / max(least, abs(of(theirs)))
  # The inverse of a theta that runs to infinity settles.
  thetas <- function(fit) {
    values <- if (inherits(fit$family, "extended.family")) fit$family$getTheta(TRUE) else 0
    values / pmax(abs(values), 1)^2
  }
  x <- if (is.null(setup[["P"]])) setup$X else stats::model.matrix(theirs)
  max(
    gap(function(fit) fit$linear.predictors), gap(function(fit) sum(fit$edf)), gap(thetas),
    gap(function(fit) sqrt(pmax(rowSums(x %*% fit$Vp * x), 0)), 0)
  )
}

# GCV and UBRE are put in the units of a log likelihood, as REML and ML are.
score_in_units <- function(fit) {
  half <- length(fit$y) / 2
  score <- unname(fit$gcv.ubre)
  switch(fit$method, GCV = half * log(score), UBRE = half * score / fit$sig2, score)
}

# `gap` is from fit_gap(). `excess` is mgcv's score at our smoothing parameters and thetas, less its
# score at its own, and `gap_at_ours` compares with its fit there.
compare_with_gam <- function(ours, theirs, setup, arguments) {
  if (inherits(setup$family, "extended.family")) {
    setup$family <- replace(ours$family, c("family", "n.theta"), list(setup$family$family, 0))
  }
  if (length(ours$sp) > 0) arguments$sp <- unname(ours$sp)
  # Some links have several minima in the coefficients, so mgcv starts from ours.
  if (is.null(setup[["P"]])) arguments$start <- unname(stats::coef(ours))
  rescored <- mgcv_fit(setup, arguments)
  list(
    gap = fit_gap(ours, theirs, setup),
    excess = if (is.null(rescored)) Inf else score_in_units(rescored) - score_in_units(theirs),
    gap_at_ours = if (is.null(rescored)) NA else fit_gap(ours, rescored, setup)
  )
}

agrees_or_is_lower <- function(comparison) isTRUE(comparison$gap < 1e-3 || comparison$excess < 0)

# Under GCV, gam() fits a gaussian additive model by magic(), which loses the smaller penalties
# beside a huge one. Its score there can be lower than that of any true fit. Its route for all other
# models keeps them, so this asks that route for the fit at gam()'s own parameters.
is_rounding_of_gam <- function(ours, theirs, setup, arguments) {
  if (is.null(theirs$mgcv.conv)) {
    return(FALSE)
  }
  setup$am <- FALSE
  true_fit <- mgcv_fit(setup, c(arguments, list(sp = unname(theirs$sp))))
  !is.null(true_fit) && agrees_or_is_lower(compare_with_gam(ours, true_fit, setup, arguments))
}

# A model of real data for each family, as the arguments of gam().
real_models <- function() {
  ozone <- stats::na.omit(datasets::airquality)
  boston <- MASS::Boston[seq(1, 506, 3), ]
  of_ozone <- function(family) list(Ozone ~ s(Temp, k = 6) + s(Wind, k = 6), family, ozone)
  of_days <- function(family) list(Days ~ Eth + s(Age, bs = "re"), family, MASS::quine)
  of_ages <- function(family) {
    list(cbind(Menarche, Total - Menarche) ~ s(Age, k = 6), family, MASS::menarche)
  }
  of_crashes <- function(family) list(accel ~ s(times, k = 12), family, MASS::mcycle)
  list(
    of_crashes(stats::gaussian()), of_ages(stats::binomial("probit")), of_days(stats::poisson()),
    of_ozone(stats::Gamma()), of_days(mgcv::negbin(1.3)), of_ozone(stats::inverse.gaussian("log")),
    of_days(stats::quasipoisson()), of_ages(stats::quasibinomial()),
    of_ozone(stats::quasi(stats::power(1 / 3), "mu^2")), of_days(mgcv::Tweedie(1.5)),
    of_days(mgcv::nb()), list(zn ~ s(dis, k = 5), mgcv::tw(), boston),
    list(Agriculture / 100 ~ s(Examination, k = 5), mgcv::betar(), datasets::swiss),
    of_crashes(mgcv::scat()), of_days(mgcv::ziP()),
    list(pmin(ftv, 2) + 1 ~ s(age, k = 5), mgcv::ocat(R = 3), MASS::birthwt),
    list(cbind(medv, ifelse(medv == 50, Inf, medv)) ~ s(lstat, k = 6), mgcv::cnorm(), boston)
  )
}
