# The correction for having estimated rho, the logs of the smoothing parameters: equation (7) of
# Wood, Pya and Saefken (2016), JASA 111, 1548-1563. With Vp = U U' and J = d beta / d rho,
#   Vc = Vp + J Vrho J' + sum over j and k of Vrho[j, k] (dU / d rho_j) (dU / d rho_k)'.
# J and Vrho cover a family's thetas too, but the last term does not.
# The last term is cubic in p for each parameter, so a large fit stops at the first order.
first_order_name <- "first-order correction for the smoothing parameters (Kass and Steffey 1989)"

searched_count <- function(state) length(state$sp) + state$theta_count

# GCV gives no distribution for its parameters.
needs_correction <- function(state) searched_count(state) > 0 && !state$by_gcv

is_first_order <- function(state) {
  needs_correction(state) && (is_factored(state) || length(state$beta) > report_limits$whole)
}

# The score's Hessian in the estimated parameters, and J, in gam()'s order: thetas, sp and the
# scale. In the library's, the free penalties come first.
smoothing_of <- function(fit, state) {
  free <- c(length(fit$sp) + free_thetas(state$model), seq_along(state$sp))
  estimated <- c(free, if (estimates_scale(state$model)) nrow(fit$reml_hessian))
  hessian <- fit$reml_hessian[estimated, estimated, drop = FALSE]
  if (is.na(fit$reml)) {
    return(list(hessian = hessian * NA))
  }
  slopes <- fit$beta_derivatives[, free, drop = FALSE]
  list(hessian = hessian, slopes = with_aliases_dropped(slopes, state$aliases))
}

# Where the search left only an approximate Hessian, this takes one more fit.
exact_smoothing <- function(state) {
  if (is.null(state$smoothing) && !is.null(state$format_1_hessian)) {
    state$smoothing <- format_1_smoothing(state)
  } else if (is.null(state$smoothing)) {
    x <- if (is.null(state$design)) remembered_matrix(state) else state$design
    if (is.null(x)) {
      x <- matrix(0, length(state$rows$weights), length(state$beta))
      for (rows in row_blocks(state)) x[rows, ] <- rebuild_rows(state, rows)
    }
    model <- c(state$model, list(start = state$beta, chosen_sp = state$sp, wants_factored = TRUE))
    state$smoothing <- smoothing_of(.Call(C_fit, "reml_at", x, model), state)
  }
  state$smoothing
}

# J, in the basis of the fit as gam() has it. A fit with no finite score has none.
coefficient_slopes <- function(state) {
  slopes <- exact_smoothing(state)$slopes
  if (is.null(slopes)) matrix(NA_real_, length(state$beta), searched_count(state)) else slopes
}

# A square B with B'B = a, whose rows past the rank are zero.
semidefinite_root <- function(a) {
  root <- suppressWarnings(chol(a, pivot = TRUE))
  root[seq_len(nrow(a)) > attr(root, "rank"), ] <- 0
  root[, order(attr(root, "pivot")), drop = FALSE]
}

# For each free penalty, a root of sp S and the coefficients that it covers.
penalty_roots <- function(state) {
  lapply(seq_along(state$sp), function(k) {
    penalty <- as.matrix(state$model$penalties[[k]])
    root <- semidefinite_root(penalty)
    list(
      root = sqrt(state$sp[[k]]) * root[rowSums(root != 0) > 0, , drop = FALSE],
      columns = penalty_columns(penalty, state$model$first[k])
    )
  })
}

# A C with C C' = Vc - Vp, in the basis of the fit.
correction_root <- function(state) {
  if (is.null(state$correction)) {
    state$correction <- make_correction_root(state)
  }
  state$correction
}

make_correction_root <- function(state) {
  smoothing <- if (needs_correction(state)) exact_smoothing(state)
  if (is.null(smoothing$slopes) || !all(is.finite(unlist(smoothing)), is.finite(state$variances))) {
    return(matrix(0, length(state$beta), 0))
  }
  # The score is flat in a parameter that has run off. As gam() does, the first term leaves out
  # directions with no curvature, and the second gives rho a prior variance of 10. A direction's
  # part of the first vanishes with its curvature, so those lost in rounding are left out too.
  spectrum <- eigen(smoothing$hessian, symmetric = TRUE)
  curvature <- pmax(spectrum$values, 0)
  spread <- function(rows, variances) {
    spectrum$vectors[rows, , drop = FALSE] %*% diag(sqrt(variances), length(variances))
  }
  slopes <- smoothing$slopes
  first <- slopes %*% spread(seq_len(ncol(slopes)), ifelse(curvature > 1e-7, 1 / curvature, 0))
  if (is_first_order(state) || length(state$sp) == 0) {
    return(first)
  }
  of_sp <- spread(state$theta_count + seq_along(state$sp), 1 / (curvature + 0.1))
  cbind(first, sqrt(state$scale) * root_variation(state, of_sp))
}

# A root of the last term of Vc, over the scale, where Vrho = spread spread'. U is the inverse of
# the Hessian's Cholesky factor, so a change dH moves it by -U T, where T is the upper triangle of
# U' dH U with half its diagonal. As in gam(), the weights are held still.
root_variation <- function(state, spread) {
  kept <- which(rowSums(state$covariance_root^2) > 0)
  u <- matrix(0, length(state$beta), length(kept))
  if (length(kept) == 0) {
    return(u)
  }
  back <- rev(seq_along(kept))
  reversed <- t(state$covariance_root[rev(kept), , drop = FALSE])
  u[kept, ] <- t(qr_r(reversed))[back, back]

  penalties <- penalty_roots(state)
  blocks <- lapply(penalties, function(penalty) penalty$root %*% u[penalty$columns, , drop = FALSE])
  firsts <- vapply(penalties, function(penalty) penalty$columns[1], 0)
  total <- matrix(0, length(kept), length(kept))
  for (panel in in_blocks(seq_along(kept), 192)) {
    # These columns of T are zero below the last of them, and wholly so for a later penalty.
    top <- seq_len(max(panel))
    active <- which(firsts <= kept[max(panel)])
    if (length(active) == 0) next
    size <- length(top) * length(panel)
    changes <- vapply(blocks[active], FUN.VALUE = numeric(size), function(block) {
      crossprod(block[, top, drop = FALSE], block[, panel, drop = FALSE])
    })
    dim(changes) <- c(size, length(active))
    changes <- changes %*% t(semidefinite_root(tcrossprod(spread[active, , drop = FALSE])))
    dim(changes) <- c(length(top), length(panel) * length(active))
    triangle <- outer(panel, panel, "<") + diag(0.5, length(panel))
    changes[panel, ] <- changes[panel, ] * c(triangle)
    total[top, top] <- total[top, top] + tcrossprod(changes)
  }
  tcrossprod(u, semidefinite_root(total))
}

# The diagonal of B B' X'WX.
edf_of_root <- function(root, information_root) {
  rowSums(root * crossprod(information_root, information_root %*% root))
}

# X'WX b from the terms, a few columns at a time since the rows may be many.
information_times <- function(state, b) {
  do.call(cbind, lapply(in_blocks(seq_len(ncol(b)), 4), function(chunk) {
    values <- design_times(state$design, b[, chunk, drop = FALSE])
    design_crossprod(state$design, state$rows$weights * values)
  }))
}

# The diagonal of Vc X'WX over the scale, unless its sum passes that of edf1.
corrected_edf <- function(state) {
  root <- correction_root(state)
  if (ncol(root) == 0) {
    return(state$edf)
  }
  if (is_first_order(state)) {
    message("gamnum: the degrees of freedom of this large fit have the ", first_order_name)
  }
  added <- if (is_factored(state)) {
    rowSums(root * information_times(state, root))
  } else {
    edf_of_root(root, state$information_root)
  }
  edf2 <- state$edf + added / state$scale
  edf1 <- alternative_edf(state)
  if (isTRUE(sum(edf2) <= sum(edf1))) edf2 else edf1
}
