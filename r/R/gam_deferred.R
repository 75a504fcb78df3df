# The fields of a gam object that are dear, most of them O(p^3), are worked out when first read.
# That happens in `$`, so mgcv's functions, and other packages', find them as they do in any gam.

# What those fields are made from, in the basis of the fit, and then the fields themselves. It
# refers to both namespaces, so that readRDS() loads them and with them a fit's methods.
deferred_state <- function(setup, penalties, fit) {
  free <- penalties$free
  list2env(parent = topenv(), list(
    format = gam_format,
    mgcv = asNamespace("mgcv"),
    beta = as.vector(fit$coefficients),
    inverse = unname(fit$covariance),
    lower_information = fit$information,
    prediction_map = setup[["P"]],
    trials = if (NCOL(setup$y) == 2) binomial_trials(setup$y),
    unpenalized = setdiff(
      seq_len(ncol(setup$X)), c(fit$dropped, unlist(Map(penalty_columns, setup$S, setup$off)))
    ),
    free_penalties = penalties$matrices[free],
    free_first = penalties$first[free]
  ))
}

deferred_field <- function(object, name) {
  state <- .subset2(object, "gamnum")
  if (state$format > gam_format) {
    abort("unsupported", "this fit was saved by a later release of gamnum")
  }
  if (is.null(state[[name]])) {
    list2env(deferred_makers[[name]](object, state), state)
  }
  state[[name]]
}

is_deferred <- function(object, name) {
  is.character(name) && length(name) == 1 && name %in% names(deferred_makers) &&
    is.null(.subset2(object, name))
}

`$.gamnum_gam` <- function(x, name) {
  if (is_deferred(x, name)) return(deferred_field(x, name))
  # Code that also takes gamm() fits tells them by `$gam`, which must not find `gamnum`.
  .subset2(x, name, exact = name == "gam")
}

`[[.gamnum_gam` <- function(x, i, ...) {
  if (is_deferred(x, i)) deferred_field(x, i) else NextMethod()
}

# What is worked out from a changed copy of a fit must not reach the original.
with_own_state <- function(object) {
  fields <- unclass(object)
  state <- fields[["gamnum"]]
  if (is.environment(state)) {
    fields[["gamnum"]] <- list2env(as.list(state), parent = parent.env(state))
  }
  `oldClass<-`(fields, oldClass(object))
}

`$<-.gamnum_gam` <- function(x, name, value) with_own_state(NextMethod()) # nolint: object_name.

`[[<-.gamnum_gam` <- function(x, i, ..., value) with_own_state(NextMethod())

`[<-.gamnum_gam` <- `[[<-.gamnum_gam`

# A square B with B'B = a, whose rows past the rank are zero.
semidefinite_root <- function(a) {
  root <- suppressWarnings(chol(a, pivot = TRUE))
  root[seq_len(nrow(a)) > attr(root, "rank"), ] <- 0
  root[, order(attr(root, "pivot")), drop = FALSE]
}

# The same for a matrix of inner products, whose columns may be of any scale.
gram_root <- function(a) {
  size <- sqrt(pmax(diag(a), 0))
  size[size == 0] <- 1
  semidefinite_root(a / tcrossprod(size)) * rep(size, each = nrow(a))
}

refuse_rebuilding <- function() {
  abort("unsupported", paste(
    "`hat`, `Vc` and `edf2` need the model matrix, which the fit's `model` no longer gives:",
    "it was changed or removed, or so was `G$X`"
  ))
}

# Folds `step(total, x, rows)` over the model matrix, rebuilt from the frame a block at a time.
fold_rows <- function(object, state, total, step) {
  index <- seq_along(object$y)
  frame <- object$model
  if (NROW(frame) != length(index)) refuse_rebuilding()
  # Text would get the levels of its own block alone.
  for (name in intersect(names(Filter(is.character, frame)), names(object$xlevels))) {
    frame[[name]] <- factor(frame[[name]], object$xlevels[[name]])
  }
  for (rows in split(index, (index - 1) %/% 5000)) {
    x <- mgcv::predict.gam(object, frame[rows, , drop = FALSE], type = "lpmatrix")
    if (!is.null(state$prediction_map)) {
      x <- x %*% state$prediction_map
    }
    gap <- x %*% state$beta + object$offset[rows] - object$linear.predictors[rows]
    size <- abs(x) %*% abs(state$beta) + abs(object$offset[rows])
    if (max(abs(gap)) > 1e-4 * max(size)) refuse_rebuilding()
    total <- step(total, unname(x), rows)
  }
  total
}

make_edf_fields <- function(object, state) {
  information <- state$lower_information + t(state$lower_information)
  diag(information) <- diag(information) / 2
  shrinkage <- state$inverse %*% information
  # These columns are known exactly, and are where collinear covariates would cost digits.
  shrinkage[, state$unpenalized] <- diag(nrow(shrinkage))[, state$unpenalized]
  list(
    R = gram_root(information),
    F = shrinkage,
    edf1 = 2 * object$edf - rowSums(shrinkage * t(shrinkage)),
    Ve = in_prediction_basis(shrinkage %*% state$inverse * object$scale, state$prediction_map)
  )
}

make_hat <- function(object, state) {
  variances <- fold_rows(object, state, NULL, function(total, x, rows) {
    c(total, rowSums((x %*% state$inverse) * x))
  })
  list(hat = object$weights * variances)
}

make_aic <- function(object, state) {
  used <- object$prior.weights > 0
  weights <- object$prior.weights[used]
  trials <- if (is.null(state[["trials"]])) rep(1, sum(used)) else state[["trials"]][used]
  # aic() takes a scale from the deviance that it is given.
  is_gaussian <- object$family$family == "gaussian"
  deviance <- if (is_gaussian) object$deviance else object$reml.scale * sum(weights)
  misfit <- object$family$aic(object$y[used], trials, object$fitted.values[used], weights, deviance)
  list(aic = misfit + 2 * sum(object$edf))
}

deferred_makers <- list(
  R = make_edf_fields, F = make_edf_fields, edf1 = make_edf_fields, Ve = make_edf_fields,
  hat = make_hat, aic = make_aic, Vc = make_correction, edf2 = make_correction
)
