# The covariance of a fit's coefficients. With H the penalized Hessian, a state holds H^-1 either
# through a p x p root, or `factored` in memory that is linear in a random effect's levels: the
# arrays of gamnum_factored_covariance, beside an `information_root` of the shared columns alone.

# In coefficients: the most for which mgcv lays out and computes a whole summary; the most for which
# a fit is never factored and corrects AIC to second order; the most in an eliminated term, and in
# any term, for an exact test; and the order of the largest matrix that a factored fit forms.
report_limits <- list2env(list(mgcv = 200, whole = 2000, term = 1000, block = 2000, matrix = 20000))

is_factored <- function(state) !is.null(state[["factored"]])

# The columns that `information_root` and shared_root() cover, in their order.
shared_columns <- function(state) {
  if (!is_factored(state)) {
    return(seq_along(state$beta))
  }
  utils::tail(state$factored$columns, nrow(state$factored$shared_root)) + 1L
}

shared_root <- function(state) {
  if (is_factored(state)) state$factored$shared_root else state$covariance_root
}

# H^-1 b.
inverse_times <- function(state, b) {
  if (is_factored(state)) {
    return(.Call(C_factored_multiply, state$factored, b))
  }
  state$covariance_root %*% crossprod(state$covariance_root, b)
}

# Vp b or Vc b, for a vector b in the basis of the fit.
covariance_times <- function(state, b, unconditional) {
  product <- state$scale * inverse_times(state, cbind(b))
  if (!unconditional) {
    return(product)
  }
  product + correction_root(state) %*% crossprod(correction_root(state), b)
}

check_matrix_size <- function(rows, cols, instead) {
  if (as.double(rows) * cols > report_limits$matrix^2) {
    abort("too_large", sprintf(
      "a matrix of %d x %d would take %.3g GB: %s", rows, cols, 8e-9 * rows * cols, instead
    ))
  }
}

check_block_size <- function(order) {
  check_matrix_size(order, order, paste(
    "vcov(fit, columns = ) gives the covariance of some coefficients or terms, and ranef(fit) each",
    "level's standard error"
  ))
}

# These rows and columns of H^-1.
inverse_block <- function(state, columns = seq_along(state$beta)) {
  if (is_factored(state)) {
    check_block_size(length(columns))
    .Call(C_factored_block, state$factored, as.integer(columns) - 1L)
  } else if (is.null(state[["inverse"]])) {
    tcrossprod(state$covariance_root[columns, , drop = FALSE])
  } else if (missing(columns)) {
    state$inverse
  } else {
    state$inverse[columns, columns, drop = FALSE]
  }
}

# A matrix of p rows, which has `values` in these and zeros in the others.
in_rows <- function(values, rows, p) {
  result <- matrix(0, p, ncol(values))
  result[rows, ] <- values
  result
}

# B' H^-1 S H^-1 B, where B is `b` in these rows and zero in the others.
penalty_sandwich <- function(state, penalty, b, rows) {
  p <- length(state$beta)
  chunks <- in_blocks(seq_len(ncol(b)), max(1, 4e6 %/% p))
  do.call(cbind, lapply(chunks, function(chunk) {
    spread <- inverse_times(state, in_rows(b[, chunk, drop = FALSE], rows, p))
    crossprod(b, inverse_times(state, penalty_times(penalty, spread))[rows, , drop = FALSE])
  }))
}

# These rows and columns of Vp, Ve or Vc, for a factored fit.
factored_block <- function(state, columns, name) {
  block <- state$scale * inverse_block(state, columns)
  if (length(columns) == 0) {
    return(block)
  }
  block[cbind(seq_along(columns), seq_along(columns))] <- state$variances[columns]
  if (name == "Vc") {
    block <- block + tcrossprod(correction_root(state)[columns, , drop = FALSE])
  } else if (name == "Ve") {
    lost <- penalty_sandwich(state, fitted_penalty(state), diag(length(columns)), columns)
    block <- block - state$scale * (lost + t(lost)) / 2
  }
  block
}

# The diagonal of X H^-1 X' for a compact design. Sums of squares cost more than products with H^-1
# itself, so they are kept for when it would lose digits.
inverse_variances <- function(design, state) {
  if (is_factored(state)) {
    .Call(C_factored_variances, design, state$factored)
  } else if (is_ill_conditioned(state) || !all(is.finite(state$variances))) {
    root_variances(design, state$covariance_root)
  } else {
    pmax(.Call(C_variances, design, inverse_block(state)), 0)
  }
}

is_ill_conditioned <- function(state) isTRUE(state$inflation > 1e6)

# The user may have put another Vp in the fit.
has_own_covariance <- function(object, state) {
  covariance <- .subset2(object, "Vp")
  .Call(C_is_pending, covariance) || identical(diag(covariance), state$variances)
}

# ---- The total penalty, as a list of `block`s that lie `repeats` times from column `first` ----

total_penalty <- function(matrices, first, multipliers) {
  parts <- .mapply(function(matrix, first, multiplier) {
    block <- multiplier * penalty_block(matrix)
    list(block = block, repeats = penalty_repeats(matrix), first = first)
  }, list(matrices, first, multipliers), NULL)
  places <- vapply(parts, function(part) paste(part$first, ncol(part$block), part$repeats), "")
  unname(lapply(split(parts, places), function(same) {
    `[[<-`(same[[1]], "block", Reduce(`+`, lapply(same, `[[`, "block")))
  }))
}

fitted_penalty <- function(state) {
  total_penalty(state$model$penalties, state$model$first, state$penalty_sp)
}

part_columns <- function(part) part$first - 1 + seq_len(ncol(part$block) * part$repeats)

penalty_times <- function(penalty, b) {
  result <- array(0, dim(b))
  for (part in penalty) {
    rows <- part_columns(part)
    k <- ncol(part$block)
    product <- part$block %*% `dim<-`(b[rows, , drop = FALSE], c(k, part$repeats * ncol(b)))
    result[rows, ] <- result[rows, ] + `dim<-`(product, c(length(rows), ncol(b)))
  }
  result
}

penalty_diagonal <- function(penalty, p) {
  result <- numeric(p)
  for (part in penalty) {
    columns <- part_columns(part)
    result[columns] <- result[columns] + diag(part$block)
  }
  result
}

# ---- What users call ----

vcov.gamnum_gam <- function(object, sandwich = FALSE, freq = FALSE, dispersion = NULL,
                            unconditional = FALSE, ..., columns = NULL) {
  state <- checked_state(object)
  labels <- names(object$coefficients)
  places <- if (is.null(columns)) seq_along(labels) else find_columns(object, columns)
  if (is_factored(state) && !sandwich && has_own_covariance(object, state)) {
    block <- factored_block(state, places, if (freq) "Ve" else if (unconditional) "Vc" else "Vp")
    dimnames(block) <- list(labels[places], labels[places])
    return(if (is.null(dispersion)) block else block * dispersion / object$sig2)
  }
  whole <- mgcv::vcov.gam(
    unpadded(object),
    sandwich = sandwich, freq = freq, dispersion = dispersion, unconditional = unconditional, ...
  )
  if (is.null(columns)) whole else whole[places, places, drop = FALSE]
}

smooth_labels <- function(object) vapply(object$smooth, `[[`, "", "label")

# For each coefficient, the place of its term in term_labels().
column_terms <- function(object) {
  widths <- vapply(object$smooth, function(smooth) smooth$last.para - smooth$first.para + 1, 0)
  parametric <- length(attr(object$pterms, "term.labels")) + 1L
  c(object$assign + 1L, rep(parametric + seq_along(widths), widths))
}

term_labels <- function(object) {
  c("(Intercept)", attr(object$pterms, "term.labels"), smooth_labels(object))
}

# `wanted` has the numbers of coefficients, or the names of coefficients and terms.
find_columns <- function(object, wanted) {
  p <- length(object$coefficients)
  if (!is.character(wanted)) {
    if (!are_whole(wanted, 1) || any(wanted > p)) {
      refuse("`columns` must be names of coefficients or terms, or numbers from 1 to ", p)
    }
    return(as.integer(wanted))
  }
  found <- as.list(match(wanted, names(object$coefficients)))
  for (i in which(is.na(found))) {
    found[[i]] <- which(column_terms(object) == match(wanted[i], term_labels(object)))
    if (length(found[[i]]) == 0) refuse("the fit has no coefficient or term \"", wanted[i], "\"")
  }
  as.integer(unlist(found))
}

# In an interaction of factors, the first one's level changes fastest.
effect_levels <- function(smooth, frame) {
  levels <- lapply(Filter(is.factor, as.list(frame)[smooth$term]), levels)
  if (length(levels) == 0) {
    return(NA_character_)
  }
  Reduce(function(fast, slow) paste(fast, rep(slow, each = length(fast)), sep = ":"), levels)
}

ranef.gamnum_gam <- function(object, ...) {
  object <- in_current_format(object)
  state <- checked_state(object)
  variances <- if (has_own_covariance(object, state)) state$variances else diag(object$Vp)
  frame <- c(as.list(object[["model"]]), object$var.summary)
  smooths <- Filter(is_random, object$smooth)
  columns <- lapply(smooths, smooth_columns)
  levels <- Map(rep_len, lapply(smooths, effect_levels, frame), lengths(columns))
  data.frame(
    term = rep(vapply(smooths, `[[`, "", "label"), lengths(columns)),
    level = as.character(unlist(levels)),
    effect = unname(object$coefficients)[unlist(columns)], se = sqrt(variances[unlist(columns)])
  )
}
