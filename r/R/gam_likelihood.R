has_scale <- function(family) library_family(family)$has_scale

# Every supported variance function is at most quadratic, so this difference is its derivative.
variance_slope <- function(family, mu) {
  step <- abs(mu) + 1
  (family$variance(mu + step) - family$variance(mu - step)) / (2 * step)
}

fisher_weights <- function(family, prior, eta, mu = family$linkinv(eta)) {
  slope <- family$mu.eta(eta)
  weights <- prior * slope^2 / family$variance(mu)
  # R's links hold the slope at this floor, far above the weight that a separated row has left. A
  # row on the very edge of the link's range has no finite weight.
  replace(weights, slope == .Machine$double.eps | !is.finite(weights), 0)
}

# Each row's observed information over its expected information: just 1 for a canonical link.
observed_ratio <- function(family, y, eta, mu) {
  family <- mgcv::fix.family.link(family)
  if (family$link == family$canonical) {
    return(1)
  }
  bend <- variance_slope(family, mu) / family$variance(mu) + family$d2link(mu) * family$mu.eta(eta)
  1 + (y - mu) * bend
}

binomial_trials <- function(response) {
  if (NCOL(response) == 2) rowSums(response) else rep(1, NROW(response))
}

likelihood_fields <- function(setup, fit) {
  estimated <- has_scale(setup$family)
  scale <- if (estimated) fletcher_scale(setup$family, fit) else 1
  list(
    deviance = fit$deviance,
    null.deviance = null_deviance(setup, fit),
    df.null = sum(fit$prior.weights > 0) - 1,
    scale.estimated = estimated, sig2 = scale, scale = scale,
    reml.scale = fit$reml_scale
  )
}

# Pearson's estimate with the correction of Fletcher (2012), Biometrika 99, 230-237. As in gam(),
# rows of zero weight count, and the correction is at most tenfold.
fletcher_scale <- function(family, fit) {
  used <- fit$prior.weights > 0
  mu <- fit$fitted.values
  error <- fit$y - mu
  pearson <- sum((fit$prior.weights * error^2 / family$variance(mu))[used])
  skew <- mean(variance_slope(family, mu) * error / family$variance(mu))
  pearson / (length(mu) - fit$edf) / if (is.finite(skew)) max(1 + skew, 0.1) else 1
}

# As in gam(), a model with no intercept is compared with the mean too.
null_deviance <- function(setup, fit) {
  weights <- fit$prior.weights
  if (setup$intercept && any(setup$offset != 0)) {
    # Whatever this fit could warn of, the model's own fit has.
    return(suppressWarnings(pirls(
      matrix(1, setup$n), fit$y, setup$family,
      weights = weights, offset = setup$offset
    ))$deviance)
  }
  mu <- rep(sum(weights * fit$y) / sum(weights), setup$n)
  sum(setup$family$dev.resids(fit$y, mu, weights)[weights > 0])
}

# The library sees only the product of a row's trials and its weight. Keeping them apart changes
# the binomial coefficients, and so the score by a constant.
trials_constant <- function(setup, fit) {
  if (NCOL(setup$y) == 1 || all(setup$w == 1)) {
    return(0)
  }
  saturated_aic <- function(trials) setup$family$aic(fit$y, trials, fit$y, fit$prior.weights, 0)
  (saturated_aic(binomial_trials(setup$y)) - saturated_aic(1)) / 2
}

outer_info <- function(setup, penalties, fit) {
  if (length(penalties$free) == 0) {
    return(NULL)
  }
  estimated <- c(penalties$free, if (has_scale(setup$family)) nrow(fit$reml_hessian))
  list(
    conv = if (fit$converged) "full convergence" else "no convergence",
    iter = fit$reml_iterations, hess = fit$reml_hessian[estimated, estimated, drop = FALSE]
  )
}
