# A family object that is no row of the library's table. src/custom.c calls custom_rows() and
# custom_saturated(), which fill in a gamnum_custom_family from the object's own functions.

is_custom <- function(model) identical(model[["family"]], "custom")

# `row` is the table's row of the same name, or NULL.
custom_family <- function(family, row = NULL) {
  needed <- c(
    "linkfun", "linkinv", "mu.eta", "dev.resids",
    if (is_extended(family)) c("Dd", "ls", "getTheta", "putTheta") else "variance"
  )
  lacking <- needed[!vapply(needed, function(name) is.function(family[[name]]), NA)]
  if (length(lacking) > 0 || is.null(family[["initialize"]])) {
    refuse("the ", family$family[1L], " family has no `", c(lacking, "initialize")[1], "`")
  }
  model <- list(
    family = "custom", object = unshared_family(family), theta = 0,
    is_extended = is_extended(family),
    has_scale = if (is_extended(family)) isTRUE(family[["scale"]] < 0) else !isFALSE(row$has_scale),
    has_trials = FALSE, has_counts = FALSE
  )
  if (is_extended(family) && estimates_thetas(family)) {
    start <- starting_thetas(family)
    none <- numeric(length(start))
    model$thetas <- list(value = start, fixed = none > 0, lower = none, upper = none)
  }
  model
}

# The model with the response and the start that the family makes, as glm.fit() and gam() let it.
with_custom_response <- function(model, y, weights, n) {
  if (NROW(y) != n) refuse("`y` has ", NROW(y), " rows but `x` has ", n)
  if (anyNA(y)) abort("not_finite", "`y` holds NA or NaN")
  if (is.null(weights)) weights <- rep(1, n)
  if (!all(is.finite(weights) & weights >= 0)) refuse("`weights` must be finite and not negative")
  family <- model$object
  if (is.function(family$preinitialize)) {
    prepared <- family$preinitialize(y, family)
    if (!is.null(prepared[["y"]])) y <- prepared[["y"]]
    if (!is.null(prepared$Theta)) model <- with_thetas(model, prepared$Theta)
  }
  frame <- list2env(parent = asNamespace("stats"), list(
    y = y, weights = weights, nobs = n, n = rep(1, n), family = family, offset = rep(0, n),
    start = NULL, etastart = NULL, mustart = NULL
  ))
  eval(family$initialize, frame)
  if (is.logical(frame$y)) storage.mode(frame$y) <- "double"
  model[c("y", "weights", "trials")] <- list(frame$y, as.double(frame$weights), frame$n)
  model$start_eta <- as_double_vector(family$linkfun(frame$mustart), "mustart", n)
  model
}

# ---- Derivatives ----

# f and its first `order` derivatives, up to three, by five-point differences. The step is a small
# part of the distance over which f changes. mgcv's exact ones go by a link's name, and a user's own
# link has none.
with_derivatives <- function(f, x, order) {
  value <- f(x) + 0 * x
  nudge <- 1e-7 * abs(x) + 1e-100
  reach <- abs(value / (f(x + nudge) - value)) * nudge
  step <- 2e-3 * pmin(reach, pmax(abs(x), 1), na.rm = TRUE)
  step[step == 0] <- 2e-3
  at <- lapply(c(1, -1, 2, -2), function(k) f(x + k * step) - value)
  odd <- list(at[[1]] - at[[2]], at[[3]] - at[[4]])
  list(
    value, (8 * odd[[1]] - odd[[2]]) / (12 * step),
    if (order > 1) (16 * (at[[1]] + at[[2]]) - at[[3]] - at[[4]]) / (12 * step^2),
    if (order > 2) (odd[[2]] - 2 * odd[[1]]) / (2 * step^3)
  )
}

# The deviance's derivatives in mu from a variance function, under the names of an extended family's
# Dd(). With u = 1 / V, the first is -2 w (y - mu) u.
quasi_derivatives <- function(family, y, mu, weights, level) {
  v <- with_derivatives(family$variance, mu, level + 1)
  residual <- y - mu
  size <- 2 * weights / v[[1]]
  ratio <- function(k) v[[k + 1]] / v[[1]]
  # Each derivative of u, over u.
  u1 <- -ratio(1)
  result <- list(
    Dmu = -size * residual, Dmu2 = size * (1 - residual * u1), EDmu2 = size, EDmu3 = size * u1,
    skew = -residual * u1
  )
  if (level > 0) {
    u2 <- 2 * u1^2 - ratio(2)
    result$Dmu3 <- size * (2 * u1 - residual * u2)
  }
  if (level > 1) {
    u3 <- 6 * u1^3 - 6 * u1 * ratio(2) - ratio(3)
    result$Dmu4 <- size * (3 * u2 - residual * u3)
  }
  result
}

# The chain rule from the deviance's derivatives `d` in mu to the arrays of gamnum_family_rows. `m`
# has the derivatives of mu in eta.
rows_in_eta <- function(d, m, level, has_thetas) {
  half <- function(name) d[[name]] / 2
  second <- function(by_mu, by_mu2) half(by_mu2) * m[[1]]^2 + half(by_mu) * m[[2]]
  third <- function(by_mu, by_mu2, by_mu3) {
    (half(by_mu3) * m[[1]]^2 + 3 * half(by_mu2) * m[[2]]) * m[[1]] + half(by_mu) * m[[3]]
  }
  rows <- list(
    score = -half("Dmu") * m[[1]], newton = second("Dmu", "Dmu2"),
    fisher = half("EDmu2") * m[[1]]^2, skew = d[["skew"]]
  )
  if (level > 0) {
    rows$newton_eta <- third("Dmu", "Dmu2", "Dmu3")
    if (!is.null(d[["skew"]])) {
      rows$fisher_eta <- (half("EDmu3") * m[[1]]^2 + d[["EDmu2"]] * m[[2]]) * m[[1]]
    }
  }
  if (level > 1) {
    rows$newton_eta_eta <- (half("Dmu4") * m[[1]]^2 + 6 * half("Dmu3") * m[[2]]) * m[[1]]^2 +
      half("Dmu2") * (3 * m[[2]]^2 + 4 * m[[1]] * m[[3]]) + half("Dmu") * m[[4]]
  }
  if (has_thetas) {
    rows$deviance_theta <- d[["Dth"]]
    rows$score_theta <- -half("Dmuth") * m[[1]]
    rows$newton_theta <- second("Dmuth", "Dmu2th")
    rows$deviance_theta_theta <- d[["Dth2"]]
    rows$newton_eta_theta <- third("Dmuth", "Dmu2th", "Dmu3th")
    rows$score_theta_theta <- -half("Dmuth2") * m[[1]]
    rows$newton_theta_theta <- second("Dmuth2", "Dmu2th2")
  }
  rows
}

# ---- The callbacks ----

response_rows <- function(model, rows) {
  if (length(rows) == NROW(model$y)) {
    model$y
  } else if (is.function(model$object$subsety)) {
    model$object$subsety(model$y, rows)
  } else if (is.matrix(model$y)) {
    model$y[rows, , drop = FALSE]
  } else {
    model$y[rows]
  }
}

custom_deviances <- function(model, y, mu, weights) {
  if (model$is_extended) {
    model$object$dev.resids(y, mu, weights, searched_thetas(model))
  } else {
    model$object$dev.resids(y, mu, weights)
  }
}

is_valid <- function(check, values) !is.function(check) || isTRUE(check(values))

# The values for these rows, whose weights are positive. `level` counts the further derivatives in
# eta that are wanted.
family_rows <- function(model, rows, eta, level, has_thetas = FALSE) {
  family <- model$object
  y <- response_rows(model, rows)
  weights <- model$weights[rows]
  mu <- family$linkinv(eta)
  if (has_thetas) level <- 2L
  d <- if (model$is_extended) {
    family$Dd(y, mu, searched_thetas(model), weights, level = level)
  } else {
    quasi_derivatives(family, y, mu, weights, level)
  }
  values <- rows_in_eta(d, with_derivatives(family$mu.eta, eta, level + 1), level, has_thetas)
  values$deviance <- custom_deviances(model, y, mu, weights)
  # An extended family's scale is the criterion's, so it needs no variance function.
  values$pearson <- if (model$is_extended) {
    values$deviance
  } else {
    weights * (y - mu)^2 / family$variance(mu)
  }
  values
}

# The arrays named in `wanted`, for the rows from `first`, which counts from 0. One that is left out
# stays zero. Trial steps go out of range, where a family's warnings say nothing about the fit.
custom_rows <- function(model, first, eta, thetas, wanted) {
  model <- with_thetas(model, thetas)
  count <- length(eta)
  used <- which(model$weights[first + seq_len(count)] > 0)
  if (length(used) < count) eta <- eta[used]
  has <- function(pattern) any(grepl(pattern, wanted))
  level <- if (has("_eta_eta")) 2L else as.integer(has("_eta"))
  family <- model$object
  values <- suppressWarnings(if (length(used) == 0) {
    list()
  } else if (!is_valid(family$valideta, eta) || !is_valid(family$validmu, family$linkinv(eta))) {
    list(deviance = rep(NaN, length(used)))
  } else {
    family_rows(model, first + used, eta, level, length(thetas) > 0 && has("theta"))
  })
  lapply(values[lengths(values) > 0 & names(values) %in% wanted], function(value) {
    value <- as.double(value)
    if (length(used) == count) value else in_rows(matrix(value, length(used)), used, count)
  })
}

# The saturated log likelihood, and its gradient and Hessian in the thetas and then the log scale.
custom_saturated <- function(model, thetas, scale) {
  model <- with_thetas(model, thetas)
  used <- which(model$weights > 0)
  y <- response_rows(model, used)
  weights <- model$weights[used]
  order <- length(thetas) + 1
  result <- list(gradient = numeric(order), hessian = matrix(0, order, order))
  if (!model$is_extended) {
    found <- saturated_function(model$object)(y, weights, model$trials[used], scale)
    slope <- scale * found[2]
    return(list(value = found[1], gradient = slope, hessian = slope + scale^2 * found[3]))
  }
  found <- model$object$ls(y, weights, searched_thetas(model), scale)
  from <- c(seq_along(thetas), if (model$has_scale) length(searched_thetas(model)) + 1)
  to <- seq_along(from)
  result$gradient[to] <- found$lsth1[from]
  result$hessian[to, to] <- as.matrix(found$lsth2)[from, from]
  c(result, value = as.double(found$ls))
}

# For a family that mgcv does not know, that of extended quasi-likelihood (McCullagh and Nelder
# 1989, section 9.6).
saturated_function <- function(family) {
  known <- tryCatch(mgcv::fix.family.ls(family), error = function(e) NULL)
  if (is.null(known)) known <- mgcv::fix.family.ls(stats::quasi())
  function(...) as.double(known[["ls"]](...))
}

# ---- After the fit ----

custom_row_values <- function(model, eta, which) {
  if (which == "mean") {
    return(as.double(model$object$linkinv(eta)))
  }
  if (which == "working_residual") model$weights[] <- 1
  rows <- suppressWarnings(family_rows(model, seq_along(eta), eta, level = 0L))
  as.double(switch(which,
    weight = ifelse(model$weights > 0, rows$fisher, 0),
    deviance_residual = sign(rows$score) * sqrt(pmax(rows$deviance, 0)),
    working_residual = rows$score / ifelse(rows$newton > 0, rows$newton, rows$fisher)
  ))
}

# -2 times the log likelihood, and 2 for a scale. Families take the scale as a deviance.
custom_aic <- function(model, mu, scale) {
  aic <- model$object[["aic"]]
  total <- scale * if (model$object$family[1L] == "gaussian") length(mu) else sum(model$weights)
  if (!is.function(aic)) {
    NA_real_
  } else if (model$is_extended) {
    aic(model$y, mu, searched_thetas(model), model$weights, total)
  } else {
    aic(model$y, model$trials, mu, model$weights, total)
  }
}

# The name, deviance and null deviance that an extended family gives its fit, or some of them.
family_report <- function(family, model, setup, eta) {
  if (!is_custom(model) || !model$is_extended || !is.function(family$postproc)) {
    return(list())
  }
  family$postproc(
    family = family, y = model$y, prior.weights = model$weights, fitted = family$linkinv(eta),
    linear.predictors = eta, offset = setup$offset, intercept = setup$intercept
  )
}

# The family's own predict() wants a model matrix and a covariance, and these give it each row's
# eta and standard error.
family_predictions <- function(family, link) {
  eta <- if (is.list(link)) link$fit else link
  known <- which(!is.na(eta))
  errors <- if (is.list(link)) link$se.fit[known] else numeric(length(known))
  found <- family$predict(
    family,
    se = is.list(link), eta = NULL, y = NULL, X = cbind(as.vector(eta[known]), as.vector(errors)),
    beta = c(1, 0), off = numeric(length(known)), Vb = diag(c(0, 1))
  )
  laid_out <- lapply(found[seq_len(1 + is.list(link))], function(values) {
    if (NCOL(values) == 1) return(replace(eta, known, values))
    result <- matrix(NA_real_, length(eta), ncol(values), dimnames = list(names(eta), NULL))
    result[known, ] <- values
    result
  })
  if (is.list(link)) stats::setNames(laid_out, c("fit", "se.fit")) else laid_out[[1]]
}
