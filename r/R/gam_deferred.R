# The fields of a fit that take O(p^3) or a pass over the model matrix. Those that are not cheap
# are the deferred vectors of src/deferred.c, which compute from the fit's state.
#
# With H the penalized Hessian, the state holds K and R, where H^-1 = K K' and X'WX = R'R. Products
# of these factors keep the digits that products of H^-1 lose.

# The layout of the state. A release that changes it must still read the earlier ones.
gam_format <- 2L

# In the basis of the fit, and apart from the object, so that changing a field changes no other. It
# refers to both namespaces, so that readRDS() loads them and with them a fit's methods.
new_state <- function(object, ...) {
  state <- list2env(parent = topenv(), list(
    format = gam_format, mgcv = asNamespace("mgcv"), ...,
    scale = object$sig2, edf = object$edf, sp = object$sp, variances = diag(object$Vp),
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
  max(0, rowSums(state$covariance_root^2) * colSums(state$information_root^2), na.rm = TRUE)
}

# The costly fields, deferred unless `ready` has them.
costly_fields <- function(state, ready = list()) {
  p <- length(state$edf)
  field <- function(name, dim, names = NULL) {
    if (is.null(ready[[name]])) .Call(C_defer, state, name, dim, names) else ready[[name]]
  }
  list(
    F = field("F", c(p, p)), Ve = field("Ve", c(p, p)), Vc = field("Vc", c(p, p)),
    edf1 = field("edf1", p, names(state$edf)), edf2 = field("edf2", p, names(state$edf)),
    hat = field("hat", length(state$rows$weights))
  )
}

# Those that take a small part of the time of the fit itself.
cheap_fields <- function(state, x) {
  names <- if (ncol(x) <= 64) c("F", "Ve", "edf1", if (length(state$sp) == 0) c("Vc", "edf2"))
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
}

deferred_value <- function(state, name) {
  check_format(state)
  switch(name,
    F = shrinkage(state),
    edf1 = alternative_edf(state),
    Ve = tcrossprod(frequentist_root(state)),
    Vc = tcrossprod(unconditional_root(state)),
    edf2 = corrected_edf(state),
    hess = exact_smoothing(state)$hessian,
    hat = state$rows$weights * fitted_variances(state, state$covariance_root)
  )
}

# The squared row norms of X root, for the X of the fit.
fitted_variances <- function(state, root) {
  if (!is.null(state$design)) {
    return(compact_variances(state$design, root, state))
  }
  of_block <- function(rows) root_variances(rebuild_rows(state, rows), root)
  unlist(lapply(row_blocks(state), of_block), use.names = FALSE)
}

# R computes a deferred vector with its garbage collector off, so these two compute it beforehand.
`$.gamnum_gam` <- function(x, name) {
  if (name %in% format_1_deferred) {
    check_format(.subset2(x, "gamnum"))
    x <- in_current_format(x)
  }
  # Code that also takes gamm() fits tells them by `$gam`, which must not find `gamnum`.
  .Call(C_force, .subset2(x, name, exact = name == "gam"))
}

`[[.gamnum_gam` <- function(x, i, ...) {
  if (is_string(i) && i %in% format_1_deferred) `$.gamnum_gam`(x, i) else NextMethod()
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

# Each of these three is a B with B B' = Vp, Ve or Vc.
posterior_root <- function(state) {
  sqrt(state$scale) * in_prediction_basis(state$covariance_root, state$prediction_map)
}

frequentist_root <- function(state) {
  tcrossprod(posterior_root(state), state$information_root %*% state$covariance_root)
}

unconditional_root <- function(state) {
  cbind(posterior_root(state), in_prediction_basis(correction_root(state), state$prediction_map))
}

# F = H^-1 X'WX.
shrinkage <- function(state) {
  root <- state$covariance_root
  result <- root %*% crossprod(state$information_root %*% root, state$information_root)
  # These columns are known exactly, and are where collinear covariates would cost digits.
  result[, state$unpenalized] <- diag(nrow(result))[, state$unpenalized]
  result
}

# The diagonal of 2 F - F F.
alternative_edf <- function(state) {
  f <- shrinkage(state)
  2 * state$edf - rowSums(f * t(f))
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
    "`hat`, `Vc`, `edf2` and `outer.info$hess` need the model matrix, which the fit's frame does",
    "not give: the frame was removed, or `G$X` or a function of the formula was changed"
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
