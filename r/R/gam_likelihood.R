# A fit's figures that come from the likelihood. R's family functions clip the mean, so every value
# of a row is the library's.

# The library's model of a fit's rows.
row_model <- function(object) {
  c(library_family(object$family), list(y = object$y, weights = object$prior.weights))
}

binomial_trials <- function(response) if (NCOL(response) == 2) as.double(rowSums(response))

# The library sees the product of a row's trials and its weight. With `trials` given apart, a weight
# counts copies of the row, which changes the binomial coefficients.
log_likelihood <- function(model, eta, scale, trials = NULL) {
  used <- model$weights > 0
  copies <- 1
  if (!is.null(trials)) {
    copies <- model$weights / trials
    model$weights <- trials
  }
  sum((copies * row_values(model, eta, "log_likelihood", scale))[used])
}

# As in gam(), the likelihood of a gaussian fit is at the scale that maximises it, and any other at
# REML's.
gam_aic <- function(object, trials, model = row_model(object)) {
  used <- sum(model$weights > 0)
  scale <- if (model$family == "gaussian") object$deviance / used else object$reml.scale
  if (!isTRUE(scale > 0 && scale < Inf)) {
    return(if (isTRUE(scale == 0)) -Inf else NA_real_)
  }
  parameters <- sum(object$edf) + model$has_scale
  2 * (parameters - log_likelihood(model, object$linear.predictors, scale, trials))
}

likelihood_fields <- function(setup, model, fit) {
  list(
    deviance = fit$deviance,
    null.deviance = null_deviance(setup, model),
    df.null = sum(model$weights > 0) - 1,
    scale.estimated = model$has_scale, sig2 = fit$fletcher_scale, scale = fit$fletcher_scale,
    reml.scale = if (is.nan(fit$reml_scale)) NA_real_ else fit$reml_scale
  )
}

# As in gam(), a model with no intercept is compared with the mean too.
null_deviance <- function(setup, model) {
  if (setup$intercept && any(setup$offset != 0)) {
    # Whatever this fit could warn of, the model's own fit has.
    return(suppressWarnings(pirls(
      matrix(1, setup$n), model$y, setup$family,
      weights = model$weights, offset = setup$offset
    ))$deviance)
  }
  # A family's default link reaches every mean inside its range. At the edge, every y is the mean.
  model$link <- model$default_link
  eta <- stats::make.link(model$link)$linkfun(sum(model$weights * model$y) / sum(model$weights))
  if (!is.finite(eta)) {
    return(0)
  }
  sum(row_values(model, rep(eta, setup$n), "deviance_residual")[model$weights > 0]^2)
}

# What keeping the trials apart from the weights adds to the score.
trials_constant <- function(setup, model, eta) {
  if (NCOL(setup$y) == 1 || all(setup$w == 1)) {
    return(0)
  }
  log_likelihood(model, eta, 1) - log_likelihood(model, eta, 1, binomial_trials(setup$y))
}

residuals.gamnum_gam <- function(object, type = "deviance", ...) {
  type <- match.arg(type, c("deviance", "pearson", "scaled.pearson", "working", "response"))
  from_library <- function(which) row_values(row_model(object), object$linear.predictors, which)
  stats::naresid(object$na.action, switch(type,
    deviance = from_library("deviance_residual"),
    pearson = from_library("pearson_residual"),
    scaled.pearson = from_library("pearson_residual") / sqrt(object$sig2),
    working = object$residuals,
    response = object$y - object$fitted.values
  ))
}
