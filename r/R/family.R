# R's family objects, and the library's families behind them.

# The family object for an object, a function or a name.
as_family <- function(family, envir = parent.frame()) {
  if (is_string(family)) {
    name <- family
    family <- get0(name, envir, mode = "function", ifnotfound = get0(name, asNamespace("stats")))
    if (is.null(family) && name %in% getNamespaceExports("mgcv")) {
      family <- getExportedValue("mgcv", name)
    }
    if (is.null(family)) abort("unsupported", paste0("there is no family \"", name, "\""))
  }
  if (is.function(family)) {
    family <- tryCatch(family(), error = function(e) {
      refuse("the `family` function needs arguments: ", conditionMessage(e))
    })
  }
  if (!inherits(family, "family") || !is.character(family$family)) {
    refuse("`family` must be a family object, a family function or its name")
  }
  if (inherits(family, "general.family")) {
    abort("unsupported", paste0(
      "the ", family$family[1L], " family is not supported: it has several linear predictors, ",
      "or a likelihood that is not a sum over rows"
    ))
  }
  library_family(family)
  family
}

is_extended <- function(family) inherits(family, "extended.family")

# The part of the library's model that a family object stands for. The library has its own formulas,
# so a row of its table serves only if the object's functions agree with them. Any other object is a
# custom family, whose functions the library calls.
library_family <- function(family) {
  row <- named_row(family)
  if (identical(row$family, "negbin") && !is_extended(family)) negbin_theta(family)
  model <- if (!is.null(row)) {
    tryCatch(suppressWarnings(table_family(family, row)), error = function(e) NULL)
  }
  if (is.null(model)) custom_family(family, row) else model
}

# The row of the library's table that has the object's name, or NULL.
named_row <- function(family) {
  name <- tolower(sub("[(].*", "", family$family[1L]))
  if (name == "quasi") {
    name <- switch(toString(family$varfun), mu = "quasipoisson", "mu(1-mu)" = "quasibinomial", name)
  }
  table <- .Call(C_families)
  table[[match(name, tolower(names(table)))]]
}

# NULL if the object is not what its names say.
table_family <- function(family, row) {
  model <- c(row, library_link(family), list(theta = 0, is_extended = is_extended(family)))
  if (!model$link %in% row$links || !is_standard_link(family, model)) {
    return(NULL)
  }
  if (model$is_extended) {
    return(extended_family(family, model))
  }
  model$theta <- switch(row$family,
    negbin = negbin_theta(family), tweedie = , quasi = exponent_of(family$variance), 0
  )
  if (is_standard_distribution(family, model)) model
}

exponent_of <- function(power) signif(log2(power(2^16)) / 16, 14)

library_link <- function(family) {
  name <- toString(family$link)
  if (startsWith(name, "mu^")) {
    return(list(link = "power", link_power = exponent_of(family$linkfun)))
  }
  list(link = if (name == "1/mu^2") "inverse_square" else name, link_power = 0)
}

link_functions <- function(link, power = 0) {
  if (link == "power") {
    return(list(linkfun = function(mu) mu^power, linkinv = function(eta) eta^(1 / power)))
  }
  stats::make.link(if (link == "inverse_square") "1/mu^2" else link)
}

agree <- function(found, expected, tolerance = 1e-9) {
  is.numeric(found) && length(found) == length(expected) &&
    isTRUE(all(abs(found - expected) <= tolerance * abs(expected)))
}

is_standard_link <- function(family, model) {
  standard <- link_functions(model$link, model$link_power)
  has_ceiling <- model$has_trials || model$link %in% c("logit", "probit", "cloglog", "cauchit")
  mu <- c(1e-9, 0.03, 0.4, 0.9, 1 - 1e-6, if (!has_ceiling) c(7, 1e9))
  eta <- standard$linkfun(mu)
  agree(family$linkfun(mu), eta) && agree(family$linkinv(eta), standard$linkinv(eta))
}

# The objects of MASS and mgcv have a rounded theta in their name. At this mean, the variance is
# mu^2 / theta to the last bit.
negbin_theta <- function(family) {
  theta <- suppressWarnings(2^800 / family$variance(2^400))
  is_range <- is.function(family$getTheta) && length(family$getTheta()) != 1L
  if (is_range || length(theta) != 1L || !is.finite(theta) || theta <= 0) {
    abort("unsupported", "a negative binomial family needs one positive, finite theta")
  }
  theta
}

# Two rows on which to compare an object with the library.
probe_rows <- function(family, model) {
  mu <- c(0.2, 0.7)
  y <- if (model$has_trials || model$family == "beta") c(0.9, 0.1) else c(3, 1)
  c(model, list(y = y, weights = c(2, 3), mu = mu, eta = family$linkfun(mu)))
}

is_standard_distribution <- function(family, model) {
  rows <- probe_rows(family, model)
  weights <- rows$weights * family$mu.eta(rows$eta)^2 / family$variance(rows$mu)
  deviances <- row_values(rows, rows$eta, "deviance_residual")^2
  # R's negative binomial deviance loses digits as theta grows.
  agree(weights, row_values(rows, rows$eta, "weight")) &&
    agree(family$dev.resids(rows$y, rows$mu, rows$weights), deviances, 1e-9 * (1 + model$theta))
}

# In the order of the library's gamnum_row_kind.
row_value_names <- c(
  "mean", "weight", "deviance_residual", "pearson_residual", "working_residual", "log_likelihood"
)

# One of the library's unclipped values for each row of `model`.
row_values <- function(model, eta, which, scale = 1) {
  if (is_custom(model)) {
    return(custom_row_values(model, as.double(eta), which))
  }
  .Call(C_row_values, model, as.double(eta), as.double(scale), match(which, row_value_names) - 1L)
}

# The inverse link, for any eta and with no response.
means_at <- function(model, eta) {
  model[c("y", "weights")] <- NULL
  if (!anyNA(eta)) {
    return(row_values(model, eta, "mean"))
  }
  known <- !is.na(eta)
  replace(rep(NA_real_, length(eta)), known, if (any(known)) row_values(model, eta[known], "mean"))
}

# d mu / d eta.
mean_slopes <- function(model, eta) {
  eta <- as.double(eta)
  if (is_custom(model)) model$object$mu.eta(eta) else .Call(C_mean_slopes, model, eta)
}
