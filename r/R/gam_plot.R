# Plots. mgcv draws them, and takes their bands from Vp unless that is factored or ill-conditioned.

plot.gamnum_gam <- function(x, ...) {
  x <- unpadded(in_current_format(x))
  state <- checked_state(x)
  if ((is_factored(state) || is_ill_conditioned(state)) && has_own_covariance(x, state)) {
    asked <- as.list(match.call(mgcv::plot.gam, as.call(list(quote(plot), NULL, ...))))
    mean_kind <- c(asked[["seWithMean"]], 0)[1]
    x <- stand_in(x, band_roots(state, isTRUE(asked[["unconditional"]])), mean_kind)
  }
  mgcv::plot.gam(x, ...)
}

# plot.gam() asks each smooth's plot method for a basis X on a grid, and draws X beta + offset with
# the variances diag(X Vp X'). In this stand-in for a fit, a smooth has one coefficient, which is
# zero and has variance 1. Its method gives the curve as the offset and the standard errors as X.
stand_in <- function(object, root_of, mean_kind) {
  parametric <- seq_len(object$nsdf)
  places <- object$nsdf + seq_along(object$smooth)
  coefficients <- unname(object$coefficients)
  edf <- unname(object$edf)
  covariance <- diag(object$nsdf + length(places))
  covariance[parametric, parametric] <- tcrossprod(root_of(parametric))
  smooths <- Map(object$smooth, places, f = function(smooth, place) {
    described <- smooth[c("term", "dim", "label", "plot.me")]
    structure(class = "gamnum_smooth", nCons = 0, c(described, list(
      by = "NA", first.para = place, last.para = place, original = smooth,
      beta = coefficients[smooth_columns(smooth)],
      errors = function(x) smooth_errors(x, smooth, object, root_of, mean_kind)
    )))
  })
  smooth_edf <- vapply(object$smooth, function(smooth) sum(edf[smooth_columns(smooth)]), 0)
  fields <- unclass(object)
  fields[c("coefficients", "edf", "Vp", "Vc", "cmX", "smooth", "original")] <- list(
    c(object$coefficients[parametric], 0 * places), c(edf[parametric], smooth_edf), covariance,
    covariance, numeric(nrow(covariance)), smooths, object
  )
  structure(fields, class = c("gamnum_stand_in", "gam", "glm", "lm"))
}

# plot.gam() calls this for partial residuals.
predict.gamnum_stand_in <- function(object, ...) stats::predict(object$original, ...)

# It reaches this only while it draws parametric terms.
Predict.matrix.gamnum_smooth <- function(object, data) { # nolint: object_name_linter. A method.
  matrix(0, NROW(data[[1]]))
}

# nolint start: object_name_linter. The name is mgcv's.
plot.gamnum_smooth <- function(x, P = NULL, ...) {
  # nolint end
  # mgcv does not register these methods, so only plot.gam()'s frame finds them.
  caller <- parent.frame()
  plot_as <- function(smooth) do.call(plot, list(smooth, P = P, ...), quote = TRUE, envir = caller)
  if (!is.null(P)) {
    return(plot_as(x$original))
  }
  grid <- plot_as(with_one_level(x$original))
  if (!is.list(grid) || is.null(grid[["X"]])) {
    return(invisible(grid))
  }
  basis <- as.matrix(grid$X)
  curve <- c(basis %*% matrix(x$beta, ncol(basis)))
  if (!is.null(attr(grid$X, "offset"))) curve <- curve + attr(grid$X, "offset")
  if (!is.null(grid[["nf"]])) grid$nf <- length(x$original$flev)
  errors <- if (length(x$beta) == ncol(basis)) x$errors(basis) else numeric(length(curve))
  grid$X <- structure(matrix(errors), offset = curve)
  invisible(grid)
}

# The plots of these have no bands, and the same basis for every level.
with_one_level <- function(smooth) {
  if (is_random(smooth)) smooth$last.para <- smooth$first.para
  if (is_random_curve(smooth)) smooth$flev <- smooth$flev[1]
  smooth
}
