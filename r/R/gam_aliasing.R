# Of columns that determine each other, the library drops whichever its pivoting leaves last. A
# formula's terms have an order, and lm() drops the last in it. Every choice gives the same fit.
#
# With N a basis of the null space of X and S, and D the columns to drop, the coefficients that are
# zero on D are beta - N N[D, ]^-1 beta[D].

unpenalized_columns <- function(setup) {
  fixed <- setup[["H"]]
  penalized <- c(
    unlist(Map(penalty_columns, setup$S, setup$off)),
    if (!is.null(fixed)) penalty_columns(fixed$matrix, fixed$first)[diag(fixed$matrix) != 0]
  )
  which(tabulate(c(0L, penalized), ncol(setup$X)) == 0)
}

# For coefficients, or each column of a matrix of them.
with_aliases_dropped <- function(coefficients, aliases) {
  if (is.null(aliases)) {
    return(coefficients)
  }
  result <- as.matrix(coefficients)
  result <- result - aliases$basis %*% result[aliases$dropped, , drop = FALSE]
  result[aliases$dropped, ] <- 0
  if (is.matrix(coefficients)) result else drop(result)
}

# N, from the dropped columns of the whole penalized Hessian.
null_vectors <- function(fit, dropped, hessian) {
  null <- -fit$covariance_root %*% crossprod(fit$covariance_root, hessian)
  replace(null, cbind(dropped, seq_along(dropped)), 1)
}

new_aliases <- function(null, wanted, dropped) {
  basis <- null %*% solve(null[wanted, , drop = FALSE], tol = 0)
  list(dropped = wanted, replaced = dropped, null = null, basis = basis)
}

# D and N N[D, ]^-1, or NULL if the library's choice stands.
find_aliases <- function(setup, model, fit) {
  unpenalized <- if (length(fit$dropped) > 0) unpenalized_columns(setup)
  dropped <- intersect(fit$dropped + 1L, unpenalized)
  if (length(dropped) == 0 || !fit$converged || is.null(fit[["covariance_root"]])) {
    return(NULL)
  }
  weights <- row_values(model, fit$eta, "weight")
  columns <- design_columns(setup$X, dropped)
  null <- null_vectors(fit, dropped, design_crossprod(setup$X, weights * columns))
  size <- sqrt(colSums(fit$information_root^2))
  size[dropped] <- sqrt(colSums(weights * columns^2))
  scaled <- t(null * replace(size, size == 0, 1))
  scaled[abs(scaled) < 1e-6 * apply(abs(scaled), 1, max)] <- 0
  candidates <- rev(unpenalized)
  wanted <- candidates[qr(scaled[, candidates, drop = FALSE], tol = 1e-6)$pivot[seq_along(dropped)]]
  if (setequal(wanted, dropped)) {
    return(NULL)
  }
  new_aliases(null, wanted, dropped)
}

# The same to drop the columns `wanted`, penalized or not, as another fit of this model did.
aliases_like <- function(setup, model, fit, wanted) {
  dropped <- setdiff(fit$dropped + 1L, wanted)
  wanted <- setdiff(wanted, fit$dropped + 1L)
  if (length(dropped) == 0 || length(dropped) != length(wanted)) {
    return(NULL)
  }
  weighted <- row_values(model, fit$eta, "weight") * design_columns(setup$X, dropped)
  units <- outer(seq_along(fit$beta), dropped, "==") + 0
  hessian <- design_crossprod(setup$X, weighted) +
    penalty_times(total_penalty(model$penalties, model$first, fit$sp), units)
  new_aliases(null_vectors(fit, dropped, hessian), wanted, dropped)
}

drop_last_aliases <- function(setup, model, fit, aliases = find_aliases(setup, model, fit)) {
  if (is.null(aliases)) {
    return(fit)
  }
  beta <- with_aliases_dropped(fit$beta, aliases)
  # Columns may also be dropped for being nearly aliased, or for weights that have vanished.
  change <- as.vector(design_times(setup$X, beta - fit$beta))
  used <- model$weights > 0
  if (max(abs(change[used])) > 1e-9 * max(abs(fit$eta[used]))) {
    return(fit)
  }
  fit$eta[!used] <- fit$eta[!used] + change[!used]
  fit$beta <- beta
  fit$covariance_root <- with_aliases_dropped(fit$covariance_root, aliases)
  fit$covariance <- tcrossprod(fit$covariance_root)
  fit$information_root[, aliases$replaced] <- -fit$information_root %*% aliases$null
  fit$information_root[, aliases$dropped] <- 0
  fit$coefficient_edf <- edf_of_root(fit$covariance_root, fit$information_root)
  fit$dropped <- sort(c(setdiff(fit$dropped + 1L, aliases$replaced), aliases$dropped)) - 1L
  c(fit, list(aliases = aliases))
}
