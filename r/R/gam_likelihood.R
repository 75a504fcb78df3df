# A fit's figures that come from the likelihood. R's family functions clip the mean, so every value
# of a row is the library's, unless the family is a custom one.

# The library's model of a fit's rows. qq.gam() puts simulated counts in a fit.
row_model <- function(object) {
  rows <- list(y = as_doubles(object$y, "y"), weights = as_doubles(object$prior.weights, "weights"))
  c(fitted_model(object$family), rows)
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
# the criterion's.
likelihood_scale <- function(object, model) {
  if (!object$scale.estimated) {
    object$sig2
  } else if (object$family$family[1L] == "gaussian") {
    object$deviance / sum(model$weights > 0)
  } else if (object$method == "GCV") {
    object$sig2
  } else {
    object$reml.scale
  }
}

gam_aic <- function(object, trials, model = row_model(object)) {
  if (startsWith(model$family, "quasi")) {
    return(NA_real_)
  }
  scale <- if (model$has_scale) likelihood_scale(object, model) else 1
  if (!isTRUE(scale > 0 && scale < Inf)) {
    return(if (isTRUE(scale == 0)) -Inf else NA_real_)
  }
  2 * sum(object$edf) + if (is_custom(model)) {
    custom_aic(model, object$fitted.values, scale)
  } else {
    library_aic(object, model, scale, trials)
  }
}

# -2 times the log likelihood, and 2 for a scale.
library_aic <- function(object, model, scale, trials) {
  # gam() counts a known scale too, but its figure for these two then ignores the residuals.
  is_normal <- model$family %in% c("gaussian", "inverse_gaussian")
  scales <- if (is_normal) object$scale.estimated else model$has_scale
  aic <- 2 * (scales - log_likelihood(model, object$linear.predictors, scale, trials))
  # R's formula for this family takes the scaled deviance to be the number of rows.
  if (model$family == "inverse_gaussian" && object$scale.estimated) {
    aic <- aic + sum(model$weights > 0) - object$deviance / scale
  }
  aic
}

# `report` is from family_report(). gam() takes nothing off an extended family's df.null.
likelihood_fields <- function(setup, model, fit, report) {
  scale <- reported_scale(model, fit)
  null <- report[["null.deviance"]]
  list(
    deviance = c(report[["deviance"]], fit$deviance)[1],
    null.deviance = if (is.null(null)) null_deviance(setup, model) else null,
    df.null = sum(model$weights > 0) - !model$is_extended,
    scale.estimated = estimates_scale(model), sig2 = scale, scale = scale,
    reml.scale = if (is.nan(fit$reml_scale) || criterion_name(model) == "GCV") {
      NA_real_
    } else {
      fit$reml_scale
    }
  )
}

deviance_at <- function(model, eta) {
  sum(row_values(model, eta, "deviance_residual")[model$weights > 0]^2)
}

# As in gam(), a model with no intercept is compared with a constant too, and betar() ignores the
# offset of one that has it.
null_deviance <- function(setup, model) {
  has_offset <- any(setup$offset != 0)
  if (model$family == "beta") {
    if (!setup$intercept) return(deviance_at(model, setup$offset))
  } else if (model$family == "scaled_t" || has_offset && (setup$intercept || model$is_extended)) {
    model[c("penalties", "first", "sp", "ranks")] <- list(list(), numeric(), numeric(), NULL)
    model$start <- NULL
    return(.Call(C_fit, "pirls", matrix(1, setup$n), model)$deviance)
  }
  mean <- sum(model$weights * model$y) / sum(model$weights)
  if (is_custom(model)) {
    return(sum(custom_deviances(model, model$y, rep(mean, setup$n), model$weights)))
  }
  # A family's default link reaches every mean inside its range. At the edge, every y is the mean.
  model[c("link", "link_power")] <- list(model$default_link, 0)
  eta <- link_functions(model$link)$linkfun(mean)
  if (is.finite(eta)) deviance_at(model, rep(eta, setup$n)) else 0
}

# What keeping the trials apart from the weights adds to the score.
trials_constant <- function(setup, model, eta) {
  has_constant <- model$family == "binomial" && criterion_name(model) != "GCV"
  if (!has_constant || NCOL(setup$y) == 1 || all(setup$w == 1)) {
    return(0)
  }
  apart <- log_likelihood(model, eta, 1, binomial_trials(setup$y))
  (log_likelihood(model, eta, 1) - apart) / model$gamma
}

residuals.gamnum_gam <- function(object, type = "deviance", ...) {
  model <- row_model(object)
  if (is_custom(model)) {
    return(mgcv::residuals.gam(object, type, ...))
  }
  type <- match.arg(type, c("deviance", "pearson", "scaled.pearson", "working", "response"))
  from_library <- function(which) row_values(model, object$linear.predictors, which)
  stats::naresid(object$na.action, switch(type,
    deviance = from_library("deviance_residual"),
    pearson = from_library("pearson_residual"),
    scaled.pearson = from_library("pearson_residual") / sqrt(object$sig2),
    working = object$residuals,
    response = object$y - object$fitted.values
  ))
}
