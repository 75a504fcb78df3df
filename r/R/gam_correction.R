# The correction for having estimated rho, the logs of the smoothing parameters: equation (7) of
# Wood, Pya and Saefken (2016), JASA 111, 1548-1563. With Vp = U U' and J = d beta / d rho,
#   Vc = Vp + J Vrho J' + sum over j and k of Vrho[j, k] (dU / d rho_j) (dU / d rho_k)'.
make_correction <- function(object, state) {
  hessian <- object$outer.info$hess
  if (is.null(hessian) || anyNA(hessian)) {
    return(list(Vc = object$Vp, edf2 = object$edf))
  }
  roots <- Map(function(matrix, first, sp) {
    root <- semidefinite_root(matrix)
    list(
      root = sqrt(sp) * root[rowSums(root != 0) > 0, , drop = FALSE],
      columns = penalty_columns(matrix, first)
    )
  }, state$free_penalties, state$free_first, object$sp)

  # The score is flat in a parameter that has run off. As gam() does, the first term leaves out
  # directions with no curvature, and the second gives rho a prior variance of 10. A direction's
  # share of the first vanishes with its curvature, so those lost in rounding are left out too.
  spectrum <- eigen(hessian, symmetric = TRUE)
  curvature <- pmax(spectrum$values, 0)
  directions <- spectrum$vectors[seq_along(roots), , drop = FALSE]
  spread <- function(variances) directions %*% diag(sqrt(variances), length(variances))
  shifts <- coefficient_slopes(object, state, roots) %*%
    spread(ifelse(curvature > 1e-7, 1 / curvature, 0))
  correction <- tcrossprod(shifts) +
    object$scale * root_variation(state, roots, spread(1 / (curvature + 0.1)))

  edf2 <- object$edf + rowSums(correction * crossprod(object$R)) / object$scale
  list(
    Vc = object$Vp + in_prediction_basis(correction, state$prediction_map),
    edf2 = if (isTRUE(sum(edf2) <= sum(object$edf1))) edf2 else object$edf1
  )
}

# J, whose column k is -H^-1 sp_k S_k beta with H the observed Hessian.
coefficient_slopes <- function(object, state, roots) {
  slopes <- do.call(cbind, lapply(roots, function(penalty) {
    reach <- tcrossprod(state$inverse[, penalty$columns, drop = FALSE], penalty$root)
    -reach %*% (penalty$root %*% state$beta[penalty$columns])
  }))
  ratio <- observed_ratio(object$family, object$y, object$linear.predictors, object$fitted.values)
  if (identical(ratio, 1)) {
    return(slopes)
  }
  excess <- ifelse(object$weights > 0, object$weights * (ratio - 1), 0)
  observed_less_fisher <- fold_rows(object, state, 0, function(total, x, rows) {
    total + crossprod(x, x * excess[rows])
  })
  solve(diag(nrow(slopes)) + state$inverse %*% observed_less_fisher, slopes, tol = 0)
}

# The last term of Vc, over the scale, where Vrho = spread spread'. U is the inverse of the
# Hessian's Cholesky factor, so a change dH moves it by -U T, where T is the upper triangle of
# U' dH U with half its diagonal. As in gam(), the weights are held still.
root_variation <- function(state, roots, spread) {
  kept <- which(diag(state$inverse) > 0)
  back <- rev(seq_along(kept))
  reversed <- gram_root(state$inverse[kept, kept, drop = FALSE])[, back, drop = FALSE]
  u <- matrix(0, nrow(state$inverse), length(kept))
  u[kept, ] <- t(qr.R(qr(reversed, tol = 0)))[back, back]

  blocks <- lapply(roots, function(penalty) penalty$root %*% u[penalty$columns, , drop = FALSE])
  stacked <- do.call(rbind, blocks)
  owner <- rep(seq_along(blocks), vapply(blocks, nrow, 0L))
  triangle <- upper.tri(reversed) + diag(0.5, length(kept))
  total <- 0
  for (direction in seq_len(ncol(spread))) {
    total <- total + tcrossprod(triangle * crossprod(stacked, stacked * spread[owner, direction]))
  }
  u %*% tcrossprod(total, u)
}
