# Penalized GLM fits on a model matrix.

pirls <- function(x, y, family = gaussian(), penalties = list(), sp = NULL, first = NULL,
                  weights = NULL, offset = NULL, start = NULL, tolerance = 1e-10,
                  max_iterations = 200) {
  family <- as_family(family, parent.frame())
  x <- as_double_matrix(x, "x")
  model <- new_model(x, family, penalties, first, tolerance, max_iterations)
  model <- with_response(model, y, as_double_vector(weights, "weights", nrow(x)), nrow(x))
  model$sp <- read_sp(sp, length(model$penalties))
  check_sp_order(names(sp), model$penalties)
  model$offset <- as_double_vector(offset, "offset", nrow(x))
  model$start <- as_double_vector(start, "start", ncol(x))

  searches <- anyNA(model$sp) || length(free_thetas(model)) > 0
  fit <- .Call(C_fit, if (searches) "reml" else "pirls", x, model)
  model <- with_thetas(model, fit$thetas)
  rows <- if (is.matrix(y)) rownames(y) else names(y)
  if (is.null(rows)) rows <- rownames(x)
  result <- describe_fit(fit, model, fitted_family(family, model), rows, colnames(x))
  warn_of_fit(fit, colnames(x))
  result
}

# The result names sp after the penalties, which would hide that they were paired by position.
check_sp_order <- function(labels, penalties) {
  if (setequal(labels, names(penalties)) && any(labels != names(penalties))) {
    refuse("`sp` must be in the order of `penalties`: ", toString(names(penalties), width = 200))
  }
}

new_model <- function(x, family, penalties, first, tolerance, max_iterations) {
  if (ncol(x) == 0L) refuse("`x` has no columns")
  if (nrow(x) == 0L) refuse("`x` has no rows")
  if (!is.numeric(tolerance) || !isTRUE(tolerance > 0 & tolerance < 1)) {
    refuse("`tolerance` must be a number between 0 and 1")
  }
  check_count(max_iterations, "max_iterations", least = 1)
  c(
    library_family(family), read_penalties(penalties, first, ncol(x)),
    list(tolerance = tolerance, max_iterations = max_iterations)
  )
}

read_penalties <- function(penalties, first, p) {
  if (is.null(penalties)) penalties <- list()
  if (!is.list(penalties) || is.data.frame(penalties)) penalties <- list(penalties)
  if (!is.null(first) && (length(first) != length(penalties) || !are_whole(first, 1))) {
    refuse("`first` must be a whole number from 1 for each penalty")
  }
  for (k in seq_along(penalties)) {
    penalties[[k]] <- read_penalty(penalties[[k]], k, first[k], p)
  }
  first <- if (is.null(first)) rep(1, length(penalties)) else as.double(first)
  list(penalties = penalties, first = first)
}

read_penalty <- function(penalty, k, first, p) {
  name <- paste0("penalties[[", k, "]]")
  penalty <- as_double_matrix(penalty, name)
  size <- nrow(penalty)
  if (ncol(penalty) != size) refuse("`", name, "` must be square, not ", shape_of(penalty))
  if (is.null(first) && size != p) {
    refuse("`", name, "` is ", shape_of(penalty), " but `x` has ", p, " columns: give `first`")
  }
  if (!is.null(first) && first + size - 1 > p) {
    refuse("`", name, "` reaches coefficient ", first + size - 1, " but `x` has ", p, " columns")
  }
  check_symmetric(penalty, name)
  penalty
}

check_symmetric <- function(penalty, name) {
  if (.Call(C_is_asymmetric, penalty)) {
    finite <- all(is.finite(penalty))
    abort(
      if (finite) "not_symmetric" else "not_finite",
      paste0("`", name, "` ", if (finite) "is not symmetric" else "holds NA, NaN or infinity")
    )
  }
}

# NA for each parameter that is to be chosen.
read_sp <- function(sp, count) {
  if (is.null(sp)) return(rep(NA_real_, count))
  sp <- as_doubles(sp, "sp")
  if (length(sp) == 1L && count > 0L) sp <- rep(sp, count)
  if (length(sp) != count) {
    refuse("`sp` has length ", length(sp), " but there are ", count, " penalties")
  }
  if (any(is.nan(sp) | is.infinite(sp))) abort("not_finite", "`sp` holds NaN or infinity")
  replace(as.vector(sp), which(sp < 0), NA_real_)
}

with_response <- function(model, y, weights, n) {
  if (is_custom(model)) {
    return(with_custom_response(model, y, weights, n))
  }
  model <- c(model, lapply(read_response(y, weights, model, n), as.vector))
  if (model$family == "beta") model$y <- beta_response(model$y, model)
  model
}

# y and weights as the library takes them: a binomial y is a proportion, weighted by its trials.
read_response <- function(y, weights, model, n) {
  if (model$has_trials && is.factor(y)) y <- y != levels(y)[1L]
  y <- as_doubles(y, "y")
  if (model$has_trials && is.matrix(y) && ncol(y) == 2L) {
    if (nrow(y) != n) refuse("`y` has ", nrow(y), " rows but `x` has ", n)
    row <- unname(which(y[, 1L] < 0 | y[, 2L] < 0)[1L])
    if (!is.na(row)) {
      message <- paste("`y` has a negative count at row", row)
      abort("invalid_argument", message, operand = "y", row = row)
    }
    trials <- y[, 1L] + y[, 2L]
    y <- ifelse(trials == 0, 0, y[, 1L] / trials)
    weights <- if (is.null(weights)) trials else weights * trials
  }
  list(y = as_double_vector(y, "y", n), weights = weights)
}

describe_fit <- function(fit, model, family, rows, columns) {
  named <- function(values, names) `names<-`(as.vector(values), names)
  square <- function(values, names) {
    if (!is.null(names)) dimnames(values) <- list(names, names)
    values
  }
  eta <- named(fit$eta, rows)
  weights <- if (is.null(model$weights)) rep(1, length(eta)) else model$weights
  c(
    list(
      coefficients = named(fit$beta, columns),
      linear.predictors = eta,
      fitted.values = named(means_at(model, eta), rows),
      se = named(fit$se, columns),
      covariance = square(fit$covariance, columns),
      coefficient_edf = named(fit$coefficient_edf, columns)
    ),
    fit[c("edf", "deviance", "penalized_deviance", "logdet", "scale", "rank")],
    list(
      dropped = fit$dropped + 1L,
      saturated = fit$saturated,
      iterations = fit$iterations,
      converged = fit$converged,
      sp = named(fit$sp, names(model$penalties)),
      theta = if (model$is_extended) theta_values(model, family),
      reml = if (is.nan(fit$reml)) NA_real_ else fit$reml,
      reml_scale = if (is.nan(fit$reml_scale)) NA_real_ else fit$reml_scale,
      reml_iterations = fit$reml_iterations,
      reml_hessian = fit$reml_hessian,
      reml_hessian_is_exact = fit$reml_hessian_is_exact,
      y = named(model$y, rows),
      prior.weights = named(weights, rows),
      family = family
    )
  )
}

# The last line of the library's warning is on separation, if there is any.
warn_of_fit <- function(fit, columns) {
  dropped <- fit$dropped + 1L
  if (length(dropped)) {
    labels <- if (!is.null(columns)) paste0(" (", toString(columns[dropped], width = 200), ")")
    warn("rank_deficient", dropped = dropped, paste0(
      "the model has rank ", fit$rank, " of ", length(fit$beta), ": dropped ",
      ngettext(length(dropped), "column ", "columns "), toString(dropped, width = 200), labels
    ))
  }
  if (fit$saturated > 0L) warn("separation", utils::tail(strsplit(fit$warning, "\n")[[1L]], 1L))
  if (!fit$converged) warn("not_converged", fit$message)
}

# ---- Many responses ----

pirls_many <- function(x, y, family = gaussian(), penalties = list(), sp = NULL, first = NULL,
                       weights = NULL, offset = NULL, theta = NULL, tolerance = 1e-10,
                       max_iterations = 200) {
  family <- as_family(family, parent.frame())
  x <- as_double_matrix(x, "x")
  y <- as_double_matrix(y, "y")
  if (nrow(y) != nrow(x)) refuse("`y` has ", nrow(y), " rows but `x` has ", nrow(x))
  model <- new_model(x, family, penalties, first, tolerance, max_iterations)
  model <- c(model, read_each_sp(sp, length(model$penalties), ncol(y)), list(
    y = y,
    weights = shared_or_each(weights, "weights", y),
    offset = shared_or_each(offset, "offset", y)
  ))
  check_sp_order(if (is.matrix(sp)) rownames(sp) else names(sp), model$penalties)
  model <- with_each_theta(model, theta, family$family)

  fits <- .Call(C_fit, "pirls_many", x, model)
  warn_of_fits(fits, ncol(x))
  fits$message <- NULL
  fits$converged <- fits$status == "ok"
  for (name in names(fits)) {
    if (anyNA(fits[[name]])) fits[[name]][is.na(fits[[name]])] <- NA
    if (!is.matrix(fits[[name]])) {
      names(fits[[name]]) <- colnames(y)
    } else if (!is.null(colnames(x)) || !is.null(colnames(y))) {
      dimnames(fits[[name]]) <- list(colnames(x), colnames(y))
    }
  }
  c(fits, list(family = family))
}

with_each_theta <- function(model, theta, label) {
  if (is_custom(model)) {
    abort("unsupported", paste0(
      "pirls_many() takes only the library's own families and links, and this ", label,
      " family is not one: use pirls()"
    ))
  }
  if (model$family == "beta") model$y[] <- beta_response(model$y, model)
  if (is.null(theta)) {
    if (length(free_thetas(model)) > 0) {
      abort("unsupported", paste0("pirls_many() does not estimate the ", label, " family's theta"))
    }
    return(model)
  }
  if (!model$family %in% c("negbin", "tweedie", "beta")) {
    refuse("the ", label, " family has no single `theta`")
  }
  model$each_theta <- t(as_double_vector(theta, "theta", ncol(model$y)))
  model$thetas <- NULL
  model
}

read_each_sp <- function(sp, penalties, responses) {
  each <- is.matrix(sp)
  if (each && (nrow(sp) != penalties || ncol(sp) != responses)) {
    refuse("a matrix `sp` must be ", penalties, " x ", responses, ", not ", shape_of(sp))
  }
  values <- read_sp(sp, if (each) length(sp) else penalties)
  if (anyNA(values)) {
    abort("unsupported", "pirls_many() does not choose smoothing parameters by REML: give `sp`")
  }
  if (each) list(sp = rep(1, penalties), each_sp = array(values, dim(sp))) else list(sp = values)
}

shared_or_each <- function(values, name, y) {
  if (NCOL(values) == 1L || is.null(values)) return(as_double_vector(values, name, nrow(y)))
  values <- as_double_matrix(values, name)
  if (any(dim(values) != dim(y))) {
    refuse("a matrix `", name, "` must be ", shape_of(y), " like `y`, not ", shape_of(values))
  }
  values
}

warn_of_fits <- function(fits, p) {
  warn_of <- function(class, affected, what) {
    items <- which(affected)
    if (length(items)) {
      warn(class, paste(length(items), "of", length(affected), "responses", what), items = items)
    }
  }
  fitted <- !is.na(fits$deviance)
  warn_of("failed_responses", fits$status != "ok", paste0("failed, first ", fits$message))
  warn_of("rank_deficient", fitted & fits$rank < p, "have columns that others determine")
  warn_of("separation", fits$saturated > 0L, "have fitted means at the edge of their range")
}
