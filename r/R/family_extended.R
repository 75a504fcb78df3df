# mgcv's extended families, which have parameters of their own. An object holds them in an
# environment, on the scale of the search. A model holds them as `thetas`, a list of the vectors
# `value`, `fixed`, `lower` and `upper` of gamnum_theta.

# Those in the library's table: what a fit calls each, and its `ini.theta` if no start was given.
extended_rows <- list(
  negbin = list(label = "Negative Binomial(%s)", no_start = 0),
  tweedie = list(label = "Tweedie(p=%s)", no_start = 0),
  beta = list(label = "Beta regression(%s)", no_start = 0),
  scaled_t = list(label = "Scaled t(%s)", no_start = c(-2, -1))
)

# A copy whose putTheta() leaves the original alone.
unshared_family <- function(family) {
  shared <- if (is.function(family$putTheta)) environment(family$putTheta)
  if (is.null(shared) || identical(shared, top_level(shared))) {
    return(family)
  }
  # The functions of mgcv's objects look for its others only where it is attached.
  mgcv <- asNamespace("mgcv")
  is_of_mgcv <- function(part) {
    typeof(part) == "closure" && identical(top_level(environment(part)), mgcv)
  }
  needs_mgcv <- identical(parent.env(shared), globalenv()) && any(vapply(family, is_of_mgcv, NA))
  own <- new.env(parent = if (needs_mgcv) mgcv else parent.env(shared))
  moved <- function(value) {
    if (is.function(value) && identical(environment(value), shared)) environment(value) <- own
    value
  }
  list2env(lapply(as.list(shared, all.names = TRUE), moved), own)
  family[] <- lapply(family, moved)
  family
}

estimates_thetas <- function(family) isTRUE(family$n.theta > 0)

# gam() leaves its estimates in the object that it was given, so they are no guide to a start.
starting_thetas <- function(family) {
  given <- if (estimates_thetas(family)) family[["ini.theta"]]
  as.double(if (is.null(given)) family$getTheta() else given)
}

# `model` with the object's thetas, or NULL if it is not that row of the table.
extended_family <- function(family, model) {
  row <- extended_rows[[model$family]]
  start <- starting_thetas(family)
  family <- unshared_family(family)
  values_at <- function(searched) {
    family$putTheta(rep_len(searched, length(start)))
    family$getTheta(TRUE)
  }
  upper <- values_at(700)
  model$thetas <- list(
    value = values_at(0.5), fixed = rep(!estimates_thetas(family), length(start)),
    lower = values_at(-800), upper = ifelse(upper < 1e300, upper, 0)
  )
  # Zero would stand for the library's own bound.
  if (model$family == "scaled_t") model$thetas$lower[1] <- max(model$thetas$lower[1], 1e-300)
  if (is.null(row) || !is_standard_likelihood(family, model, rep(0.5, length(start)))) {
    return(NULL)
  }
  has_start <- !estimates_thetas(family) || any(start != row$no_start)
  model$thetas$value <- if (has_start) values_at(start) else 0 * start
  c(model, list(object = family))
}

is_standard_likelihood <- function(family, model, searched) {
  rows <- probe_rows(family, model)
  saturated <- family$ls(rows$y, rows$weights, searched, 1)$ls
  deviance <- sum(family$dev.resids(rows$y, rows$mu, rows$weights, searched))
  # scat() leaves the prior weights out of its own.
  information <- rows$weights * family$Dd(rows$y, rows$mu, searched, c(1, 1), level = 0)$EDmu2 / 2
  agree(saturated - deviance / 2, sum(row_values(rows, rows$eta, "log_likelihood")), 1e-7) &&
    agree(information * family$mu.eta(rows$eta)^2, row_values(rows, rows$eta, "weight"), 1e-7)
}

free_thetas <- function(model) which(!as.logical(model[["thetas"]]$fixed))

# The model at a fit's thetas.
with_thetas <- function(model, values) {
  if (!is.null(model[["thetas"]])) model$thetas$value <- as.double(values)
  model
}

# The model's thetas as its family object holds them.
searched_thetas <- function(model) {
  thetas <- model[["thetas"]]
  if (is_custom(model)) {
    return(if (is.null(thetas)) model$object$getTheta() else thetas$value)
  }
  room <- ifelse(thetas$upper > 0, thetas$upper - thetas$value, 1)
  searched <- log(pmax(thetas$value - thetas$lower, 0) / pmax(room, 0))
  # Rounding can put an estimate on its bound.
  ifelse(is.finite(searched), searched, 40 * sign(searched))
}

# Those of a fitted family, as its getTheta(TRUE) gives them.
theta_values <- function(model, family) {
  if (is_custom(model)) family$getTheta(TRUE) else model$thetas$value
}

# The family object of a fit, whose `model` is at the estimates.
fitted_family <- function(family, model) {
  if (!is_extended(family)) {
    return(family)
  }
  fitted <- unshared_family(family)
  if (length(free_thetas(model)) > 0) fitted$putTheta(searched_thetas(model))
  if (is_custom(model)) {
    # A function that wraps one of mgcv's still reads the original's thetas.
    if (!reads_own_thetas(fitted, model)) family$putTheta(searched_thetas(model))
  } else {
    shown <- round(model$thetas$value, 3)
    if (model$family == "scaled_t" && shown[1] > 999) shown[1] <- Inf
    fitted$family <- sprintf(extended_rows[[model$family]]$label, paste(shown, collapse = ","))
  }
  # For vcov(sandwich = TRUE). mgcv does not know every link.
  tryCatch(mgcv::fix.family.link(fitted), error = function(e) fitted)
}

# The library's family for the object in a fit, whose thetas are estimates and no start.
fitted_model <- function(family) {
  if (is_extended(family)) family$n.theta <- 0
  library_family(family)
}

reads_own_thetas <- function(family, model) {
  mu <- family$linkinv(model$start_eta)
  identical(
    family$dev.resids(model$y, mu, model$weights),
    family$dev.resids(model$y, mu, model$weights, searched_thetas(model))
  )
}

# betar() moves zeros and ones inside its range.
beta_response <- function(y, model) {
  if (any(y < 0 | y > 1, na.rm = TRUE)) {
    warn("truncated", "responses outside [0, 1] were truncated, as betar() asks")
  }
  known <- !is.na(y)
  replace(y, known, model$object$preinitialize(y[known], model$object)$y)
}
