# The fields of a fit that take O(p^3) or a pass over the model matrix. Those that are not cheap
# are the deferred vectors of src/deferred.c, which compute from the fit's state.
#
# With H the penalized Hessian, the state holds K and R, where H^-1 = K K' and X'WX = R'R. Products
# of these factors keep the digits that products of H^-1 lose. A large fit also holds H^-1, as
# `inverse`. gam_covariance.R describes the state of a factored fit.

# The layout of the state. A release that changes it must still read the earlier ones.
gam_format <- 2L

# In the basis of the fit, and apart from the object, so that changing a field changes no other. It
# refers to both namespaces, so that readRDS() loads them and with them a fit's methods.
new_state <- function(object, ..., variances = diag(object$Vp)) {
  state <- list2env(parent = topenv(), list(
    format = gam_format, mgcv = asNamespace("mgcv"), ...,
    scale = object$sig2, edf = object$edf, sp = object$sp, variances = variances,
    rows = object[c("linear.predictors", "offset", "weights")],
    basis = structure(object[intersect(names(object), basis_fields)], class = "gam")
  ))
  state$inflation <- variance_inflation(state)
  state
}

# What mgcv builds the model matrix from.
basis_fields <- c(
  "coefficients", "family", "nsdf", "assign", "contrasts", "xlevels", "formula", "terms", "pterms",
  "smooth", "model", "pred.formula", "var.summary"
)

# The largest (H^-1)_jj (X'WX)_jj. For a row x of X, x' Vp x has a relative error of about this
# times the machine's epsilon.
variance_inflation <- function(state) {
  inverse <- state[["inverse"]]
  variances <- if (is.null(inverse)) rowSums(shared_root(state)^2) else diag(inverse)
  max(0, variances * .Call(C_column_squares, state$information_root), na.rm = TRUE)
}

# The costly fields, deferred unless `ready` has them.
costly_fields <- function(state, ready = list()) {
  p <- length(state$edf)
  field <- function(name, dim, names = NULL) {
    if (is.null(ready[[name]])) .Call(C_defer, state, name, dim, names) else ready[[name]]
  }
  fields <- c(sapply(c("Vp", "rV", "R", "F", "Ve", "Vc"), field, c(p, p), simplify = FALSE), list(
    edf1 = field("edf1", p, names(state$edf)), edf2 = field("edf2", p, names(state$edf)),
    hat = field("hat", length(state$rows$weights))
  ))
  if (searched_count(state) > 0) fields$db.drho <- field("db.drho", c(p, searched_count(state)))
  if (state$by_gcv) fields[c("Vc", "edf2")] <- NULL
  fields
}

# Those that take a small part of the time of the fit itself.
cheap_fields <- function(state, x) {
  if (is_factored(state)) {
    return(list(edf1 = stats::setNames(state$edf1, names(state$edf))))
  }
  names <- c(
    if (is.null(state[["inverse"]])) "Vp",
    if (ncol(x) <= 64) c("F", "Ve", "edf1", if (!needs_correction(state)) c("Vc", "edf2"))
  )
  fields <- sapply(names, deferred_value, state = state, simplify = FALSE)
  if (nrow(x) * ncol(x)^2 <= 1e7) {
    fields$hat <- state$rows$weights * root_variances(x, state$covariance_root)
  }
  fields
}

check_format <- function(state) {
  if (isTRUE(state$format > gam_format)) {
    abort("unsupported", "this fit was saved by a later release of gamnum")
  }
  state
}

checked_state <- function(object) check_format(.subset2(object, "gamnum"))

deferred_value <- function(state, name) {
  check_format(state)
  if (is_factored(state) && name %in% c("Vp", "Ve", "Vc")) {
    return(factored_block(state, seq_along(state$beta), name))
  }
  switch(name,
    Vp = posterior_covariance(state),
    rV = whole_covariance_root(state),
    R = whole_information_root(state),
    F = shrinkage(state),
    edf1 = alternative_edf(state),
    Ve = tcrossprod(frequentist_root(state)),
    Vc = posterior_covariance(state) + tcrossprod(correction_in_prediction_basis(state)),
    edf2 = corrected_edf(state),
    hess = exact_smoothing(state)$hessian,
    db.drho = coefficient_slopes(state),
    hat = state$rows$weights * fitted_variances(state),
    multiple = state$by * deferred_value(state$of, state$name)
  )
}

# The diagonal of X H^-1 X', for the X of the fit.
fitted_variances <- function(state) {
  if (!is.null(state$design)) {
    return(inverse_variances(state$design, state))
  }
  of_rows <- function(x) root_variances(x, state$covariance_root)
  x <- remembered_matrix(state)
  if (!is.null(x)) {
    return(of_rows(x))
  }
  unlist(lapply(row_blocks(state), function(rows) of_rows(rebuild_rows(state, rows))))
}

# R computes a deferred vector with its garbage collector off, so these two compute it beforehand.
`$.gamnum_gam` <- function(x, name) {
  if (name %in% format_1_deferred) {
    check_format(.subset2(x, "gamnum"))
    x <- in_current_format(x)
  } else if (name == "qrx") {
    x <- fit_for_update(x, sys.function(sys.parent()), parent.frame())
  }
  # Code that also takes gamm() fits tells them by `$gam`, which must not find `gamnum`.
  .Call(C_force, .subset2(x, name, exact = name == "gam"))
}

`[[.gamnum_gam` <- function(x, i, ...) {
  if (is_string(i) && i %in% c("Vp", format_1_deferred)) `$.gamnum_gam`(x, i) else NextMethod()
}

str.gamnum_gam <- function(object, ...) {
  describe <- function(field) {
    if (.Call(C_is_pending, field)) paste0("<deferred, ", shape_of(field), ">") else field
  }
  fields <- lapply(unclass(object), describe)
  if (is.list(fields[["outer.info"]])) fields$outer.info <- lapply(fields$outer.info, describe)
  utils::str(fields, ...)
}

# t2() terms are fitted under one constraint and predicted under another. mgcv's P maps the
# coefficients from the first to the second, and is NULL for other models.
in_prediction_basis <- function(coefficients, map) {
  if (is.null(map)) coefficients else map %*% coefficients
}

posterior_covariance <- function(state) {
  if (!is.null(state$prediction_map)) {
    return(state$scale * tcrossprod(state$prediction_map %*% state$covariance_root))
  }
  state$scale * inverse_block(state)
}

# Each of these three is a B with B B' = Vp, Ve or Vc, or some of its rows.
posterior_root <- function(state, rows = TRUE) {
  root <- in_prediction_basis(state$covariance_root, state$prediction_map)
  sqrt(state$scale) * root[rows, , drop = FALSE]
}

frequentist_root <- function(state, rows = TRUE) {
  tcrossprod(tcrossprod(posterior_root(state, rows), state$covariance_root), state$information_root)
}

unconditional_root <- function(state) {
  cbind(posterior_root(state), correction_in_prediction_basis(state))
}

correction_in_prediction_basis <- function(state) {
  in_prediction_basis(correction_root(state), state$prediction_map)
}

whole_covariance_root <- function(state) {
  if (is_factored(state)) {
    return(t(gram_root(inverse_block(state))))
  }
  in_prediction_basis(state$covariance_root, state$prediction_map)
}

whole_information_root <- function(state) {
  if (!is_factored(state)) {
    return(state$information_root)
  }
  check_block_size(length(state$beta))
  lower <- lower_gram(state$design, state$rows$weights)
  lower[state$dropped, ] <- 0
  lower[, state$dropped] <- 0
  gram_root(t(lower))
}

has_sound_inverse <- function(state) {
  is_factored(state) || !is.null(state[["inverse"]]) && !is_ill_conditioned(state)
}

# F = H^-1 X'WX.
shrinkage <- function(state) {
  if (has_sound_inverse(state)) {
    return(t(transposed_shrinkage(state)))
  }
  root <- state$covariance_root
  result <- root %*% crossprod(state$information_root %*% root, state$information_root)
  # These columns are known exactly, and are where collinear covariates would cost digits.
  result[, state$unpenalized] <- diag(nrow(result))[, state$unpenalized]
  result
}

# F' = I - S H^-1, which costs only what the penalty's blocks do. Row j then has an error of about
# S_jj (H^-1)_jj times the machine's epsilon, so the rows of a huge penalty come from X'WX.
transposed_shrinkage <- function(state) {
  inverse <- inverse_block(state)
  penalty <- fitted_penalty(state)
  p <- nrow(inverse)
  result <- -penalty_times(penalty, inverse)
  diagonal <- cbind(seq_len(p), seq_len(p))
  result[diagonal] <- result[diagonal] + 1
  result[state$dropped, ] <- 0
  stiff <- which(penalty_diagonal(penalty, p) * inverse[diagonal] > 1e8)
  if (length(stiff) > 0 && !is_factored(state)) {
    root <- state$information_root
    result[stiff, ] <- crossprod(root[, stiff, drop = FALSE], root) %*% inverse
  }
  result
}

# The diagonal of 2 F - F F.
alternative_edf <- function(state) {
  if (is.null(state[["edf1"]])) {
    f <- if (has_sound_inverse(state)) transposed_shrinkage(state) else shrinkage(state)
    state$edf1 <- 2 * state$edf - rowSums(f * t(f))
  }
  state$edf1
}

# The squared row norms of x root, or NA for a row that is not finite.
root_variances <- function(x, root) {
  finite <- if (is_compact(x)) TRUE else is.finite(rowSums(x))
  variances <- rep(NA_real_, nrow(x))
  if (any(finite) && all(is.finite(root))) {
    if (!all(finite)) x <- x[finite, , drop = FALSE]
    variances[finite] <- .Call(C_root_variances, x, root)
  }
  variances
}

in_blocks <- function(rows, size) unname(split(rows, (seq_along(rows) - 1) %/% size))

row_blocks <- function(state) in_blocks(seq_along(state$rows$weights), 5000)

# Text would get the levels of its own block alone.
frame_rows <- function(object, rows) {
  frame <- object$model[rows, , drop = FALSE]
  for (name in intersect(names(Filter(is.character, frame)), names(object$xlevels))) {
    frame[[name]] <- factor(frame[[name]], object$xlevels[[name]])
  }
  frame
}

refuse_rebuilding <- function() {
  abort("unsupported", paste(
    "`hat`, `Vc`, `edf2`, `db.drho` and `outer.info$hess` need the model matrix, which the fit's",
    "frame does not give: the frame was removed, or `G$X` or a function of the formula was changed"
  ))
}

# These rows of the model matrix, in the basis of the fit.
rebuild_rows <- function(state, rows) {
  if (NROW(state$basis$model) != length(state$rows$weights)) refuse_rebuilding()
  x <- mgcv::predict.gam(state$basis, frame_rows(state$basis, rows), type = "lpmatrix")
  if (!is.null(state$prediction_map)) {
    x <- x %*% state$prediction_map
  }
  offset <- state$rows$offset[rows]
  gap <- x %*% state$beta + offset - state$rows$linear.predictors[rows]
  size <- abs(x) %*% abs(state$beta) + abs(offset)
  if (max(abs(gap)) > 1e-4 * max(size)) refuse_rebuilding()
  unname(x)
}

# ---- The model matrix of the latest set-up that a caller made ----

# The caller holds it anyway, and rebuilding it takes longer than a fit. A weak reference is not
# saved with a fit, and lets the matrix go with the last of its fits.
latest_setup <- new.env()

remember_matrix <- function(state, x) {
  latest <- .Call(C_weak_parts, latest_setup$reference)
  if (!identical(latest$value$x, x)) {
    if (!is.null(latest$value)) latest$value$x <- NULL
    latest <- list(key = new.env(parent = emptyenv()), value = new.env(parent = emptyenv()))
    latest$value$x <- x
    latest_setup$reference <- .Call(C_weak_reference, latest$key, latest$value)
  }
  state$matrix_key <- latest$key
}

remembered_matrix <- function(state) {
  latest <- .Call(C_weak_parts, latest_setup$reference)
  if (identical(latest$key, state$matrix_key)) latest$value$x
}
