# R's family objects, and the library's families behind them.

# The family object for an object, a function or a name, if the library fits it.
as_family <- function(family, envir = parent.frame()) {
  if (is_string(family)) {
    name <- family
    family <- get0(name, envir, mode = "function", ifnotfound = get0(name, asNamespace("stats")))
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
  library_family(family)
  family
}

# A family object's row of the library's table, with its link and theta. The library has its own
# formulas, so the object's functions must be what their names say.
library_family <- function(family) {
  label <- family$family[1L]
  table <- .Call(C_families)
  row <- table[[sub("[(].*", "", label)]]
  if (is.null(row) || inherits(family, "extended.family")) {
    known_theta <- ifelse(vapply(table, `[[`, NA, "has_theta"), " with a known theta", "")
    abort("unsupported", paste0(
      "the ", label, " family is not supported, only ", toString(paste0(names(table), known_theta))
    ))
  }
  row$link <- toString(family$link)
  if (!row$link %in% row$links) {
    abort("unsupported", paste0(
      "the ", row$link, " link is not supported for the ", label, " family, only ",
      toString(row$links)
    ))
  }
  if (!is_standard_link(family, row)) {
    abort("unsupported", paste0("a custom link is not supported, though it is named ", row$link))
  }
  row$theta <- if (row$has_theta) negbin_theta(family) else 0
  if (!is_standard_distribution(family, row)) {
    abort("unsupported", paste0("a custom family is not supported, though it is named ", label))
  }
  row
}

agree <- function(found, expected) {
  found <- tryCatch(suppressWarnings(found), error = function(e) NULL)
  is.numeric(found) && length(found) == length(expected) &&
    isTRUE(all(abs(found - expected) <= 1e-9 * abs(expected)))
}

is_standard_link <- function(family, row) {
  standard <- stats::make.link(row$link)
  mu <- c(1e-9, 0.03, 0.4, 0.9, 1 - 1e-6, if (!row$has_trials) c(7, 1e9))
  eta <- standard$linkfun(mu)
  agree(family$linkfun(mu), eta) && agree(family$linkinv(eta), standard$linkinv(eta))
}

# The negative binomial is the one family whose objects, from MASS and mgcv, need recognising.
# Their name holds a rounded theta. At this mean, the variance is mu^2 / theta to the last bit.
negbin_theta <- function(family) {
  theta <- suppressWarnings(2^800 / family$variance(2^400))
  is_range <- is.function(family$getTheta) && length(family$getTheta()) != 1L
  if (is_range || length(theta) != 1L || !is.finite(theta) || theta <= 0) {
    abort("unsupported", "a negative binomial family needs one positive, finite theta")
  }
  theta
}

is_standard_distribution <- function(family, row) {
  mu <- c(0.2, 0.7)
  y <- c(0.9, 0.1)
  if (row$has_theta) {
    return(agree(family$variance(mu), mu + mu^2 / row$theta))
  }
  standard <- getExportedValue("stats", family$family)()
  agree(family$variance(mu), standard$variance(mu)) &&
    agree(family$dev.resids(y, mu, 2:3), standard$dev.resids(y, mu, 2:3))
}

# In the order of the library's gamnum_row_value.
row_value_names <- c(
  "mean", "weight", "deviance_residual", "pearson_residual", "working_residual", "log_likelihood"
)

# One of the library's unclipped values for each row of `model`.
row_values <- function(model, eta, which, scale = 1) {
  .Call(C_row_values, model, as.double(eta), as.double(scale), match(which, row_value_names) - 1L)
}

# The inverse link, for any eta and with no response.
means_at <- function(model, eta) {
  means <- row_values(model[c("family", "link", "theta")], eta, "mean")
  if (anyNA(eta)) replace(means, is.na(eta), NA) else means
}
