# The tests of terms. mgcv lays them out, and those that it would take from an ill-conditioned
# covariance come from its root instead.

summary.gamnum_gam <- function(object, dispersion = NULL, freq = FALSE, ...) {
  term_tests(object, dispersion, freq, function(fit) {
    mgcv::summary.gam(fit, dispersion = dispersion, freq = freq, ...)
  })
}

anova.gamnum_gam <- function(object, ..., dispersion = NULL, test = NULL, freq = FALSE) {
  compare <- function(fit) {
    mgcv::anova.gam(fit, ..., dispersion = dispersion, test = test, freq = freq)
  }
  has_others <- any(vapply(list(...), inherits, NA, "glm"))
  if (has_others) compare(object) else term_tests(object, dispersion, freq, compare)
}

term_tests <- function(object, dispersion, freq, report_on) {
  object <- rows_in_use(in_current_format(object))
  state <- ill_conditioned_state(object)
  if (is.null(state)) {
    return(report_on(object))
  }
  report <- suppressWarnings(report_on(object))
  rescale <- if (is.null(dispersion)) 1 else sqrt(dispersion / object$sig2)
  root <- if (freq) frequentist_root(state) else posterior_root(state)
  residual_df <- if (is.null(dispersion) && object$scale.estimated) report$residual.df
  report <- with_wald_tests(report, object, rescale * root, residual_df)
  with_smooth_tests(report, object, report_on(in_principal_axes(object, posterior_root(state))))
}

# mgcv would count the rows of zero weight in the residual degrees of freedom.
rows_in_use <- function(object) {
  used <- object$prior.weights > 0
  if (!all(used)) {
    for (name in c("y", "fitted.values", "prior.weights")) object[[name]] <- object[[name]][used]
    object$model <- object$model[used, , drop = FALSE]
  }
  object
}

# For each parametric term, b' (B B')^-1 b = |T^-T b|^2, where B' = Q T. A term that is wholly
# aliased keeps mgcv's NaN.
with_wald_tests <- function(report, object, root, residual_df) {
  for (term in seq_len(NROW(report$pTerms.table))) {
    columns <- which(object$assign == term)
    columns <- columns[rowSums(root[columns, , drop = FALSE]^2) > 0]
    df <- length(columns)
    if (df == 0) next
    triangle <- qr.R(qr(t(root[columns, , drop = FALSE]), tol = 0))
    wald <- sum(backsolve(triangle, object$coefficients[columns], transpose = TRUE)^2)
    p_value <- stats::pf(wald / df, df, c(residual_df, Inf)[1], lower.tail = FALSE)
    report$pTerms.df[term] <- df
    report$pTerms.chi.sq[term] <- wald
    report$pTerms.pv[term] <- p_value
    report$pTerms.table[term, ] <- c(df, if (is.null(residual_df)) wald else wald / df, p_value)
  }
  report
}

# The test of a smooth (Wood 2013, Biometrika 100, 221-228) depends on its weighted values and their
# covariance alone. This is the fit in a basis for each smooth that is orthonormal under the weights
# and has uncorrelated coefficients, so nothing is left to cancel.
in_principal_axes <- function(object, root) {
  p <- nrow(root)
  variances <- rowSums(root^2)
  for (i in seq_along(object$smooth)) {
    columns <- smooth_columns(object$smooth[[i]])
    triangle <- qr.R(qr(object$R[, columns, drop = FALSE], tol = 0))
    parts <- svd(triangle %*% root[columns, , drop = FALSE], nv = 0)
    # At a fractional rank, the statistic depends on the axes' signs. These agree with gam().
    axes <- t(parts$u) * ifelse(parts$u[1, ] < 0, -1, 1)
    object$coefficients[columns] <- axes %*% (triangle %*% object$coefficients[columns])
    variances[columns] <- parts$d^2
    object$smooth[[i]]$null.space.dim <- 1
  }
  object[c("Vp", "Ve", "R")] <- list(diag(variances, p), diag(variances, p), diag(p))
  object
}

# A random effect has another test, which is made from R and the penalties.
with_smooth_tests <- function(report, object, careful) {
  has_null_space <- vapply(object$smooth, function(smooth) {
    isTRUE(smooth[["fixed"]]) || !isTRUE(smooth$null.space.dim == 0)
  }, NA)
  from <- which(has_null_space)
  to <- if (NROW(report$s.table) == length(has_null_space)) from else seq_along(from)
  if (length(from) > 0) {
    report$s.table[to, ] <- careful$s.table[from, ]
    report$chi.sq[to] <- careful$chi.sq[from]
    report$s.pv[to] <- careful$s.pv[from]
  }
  report
}
