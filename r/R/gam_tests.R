# The tests of smooths, from the roots and blocks of the covariance. Each gives its `statistic`, its
# reference `df`, its `p_value`, and a `method` where that is not the one of mgcv's summary.
#
# H = X'WX + S is the penalized Hessian. `reference` has the `scale`, and the `residual_df` of its
# estimate, which is Inf for a known one.

# The chance that sum(weights * chi-squared on one df) passes the statistic.
mixture_tail <- function(statistic, weights, residual_df) {
  if (!is.finite(statistic)) {
    return(NaN)
  }
  ones <- rep(1, length(weights))
  if (is.infinite(residual_df)) {
    return(mgcv::psum.chisq(statistic, weights, ones))
  }
  count <- max(1, round(residual_df))
  mgcv::psum.chisq(0, c(weights, -statistic / count), c(ones, count))
}

chi_squared_tail <- function(statistic, df, residual_df) {
  stats::pf(statistic / df, df, residual_df, lower.tail = FALSE)
}

# b' V^-1 b, for the block V of H^-1 in these columns, by conjugate gradients that are scaled by its
# diagonal. Each step adds to the form, and V is a diagonal plus a low rank, so few are needed.
wald_by_products <- function(state, columns, b) {
  size <- sqrt(state$variances[columns] / state$scale)
  residual <- direction <- b / size
  form <- 0
  for (step in seq_len(1000)) {
    squares <- sum(residual^2)
    if (!isTRUE(squares > 1e-14 * form)) {
      return(form)
    }
    product <- inverse_times(state, in_rows(cbind(direction / size), columns, length(state$beta)))
    product <- product[columns] / size
    distance <- squares / sum(direction * product)
    form <- form + distance * squares
    residual <- residual - distance * product
    direction <- residual + sum(residual^2) / squares * direction
  }
  NaN
}

# ---- A smooth with a null space: Wood (2013), Biometrika 100, 221-228 ----

# The weighted values of a smooth along their principal axes, over their unscaled standard errors.
# `information` is a root of the smooth's block of X'WX, and `root` one of its block of H^-1.
standardized_axes <- function(beta, information, root, is_careful) {
  spread <- information %*% root
  axes <- if (is_careful) {
    parts <- svd(spread, nv = 0)
    list(values = parts$d^2, vectors = parts$u)
  } else {
    eigen_factor(tcrossprod(spread), check_symmetry = FALSE)
  }
  kept <- axes$values > axes$values[1] * .Machine$double.eps^0.9
  projected <- crossprod(axes$vectors[, kept, drop = FALSE], information %*% beta)[, 1]
  # At a fractional rank, the statistic depends on the axes' signs. These agree with gam().
  lean <- drop(crossprod(axes$vectors[, kept, drop = FALSE], information[, 1]))
  ifelse(lean < 0, -1, 1) * projected / sqrt(axes$values[kept])
}

# At rank k + f, axes k and k + 1 enter through the matrix with rows (1, c) and (c, f), where
# c^2 = f (1 - f) / 2. The p-value is the mean of those for both signs of c.
rank_test <- function(z, rank, residual_df) {
  rank <- min(rank, length(z))
  whole <- min(max(1, floor(rank)), length(z))
  fraction <- rank - whole
  statistic <- sum(z[seq_len(whole)]^2)
  p_value <- Inf
  if (fraction > 0) {
    coupling <- sqrt(fraction * (1 - fraction) / 2)
    both <- statistic + fraction * z[whole + 1]^2 + c(2, -2) * coupling * z[whole] * z[whole + 1]
    weights <- c(rep(1, whole - 1), (1 + fraction + c(1, -1) * sqrt(1 - fraction^2)) / 2)
    p_value <- mean(vapply(both, mixture_tail, 0, weights, residual_df))
    statistic <- both[1]
  }
  if (!isTRUE(p_value <= 1)) p_value <- chi_squared_tail(statistic, max(1, rank), residual_df)
  list(statistic = statistic, df = rank, p_value = p_value)
}

# A function of a smooth's columns that gives the two roots for standardized_axes().
smooth_roots <- function(state, penalty) {
  p <- length(state$beta)
  places <- match(seq_len(p), shared_columns(state))
  root <- in_prediction_basis(shared_root(state), state$prediction_map)
  delayedAssign("of_level", level_roots(state, penalty))
  function(columns) {
    if (anyNA(places[columns])) {
      return(of_level(columns))
    }
    list(
      information = qr_r(state$information_root[, places[columns], drop = FALSE]),
      covariance = root[places[columns], , drop = FALSE]
    )
  }
}

# The same for the smooth of one level, which lies within one block b. The block of X'WX is that of
# H less the penalty's, and H_bb^-1 = root(b) root(b)'.
level_roots <- function(state, penalty) {
  factored <- state$factored
  places <- order(factored$columns)
  orders <- diff(factored$block_starts)
  link_counts <- diff(factored$link_starts)
  root_starts <- cumsum(c(0, as.double(orders)^2))
  loading_starts <- cumsum(c(0, as.double(orders) * (factored$dense_count + link_counts)))
  blocks <- rep(seq_along(orders), orders)
  firsts <- vapply(penalty, `[[`, 0, "first")
  parts <- integer(length(places))
  parts[firsts] <- seq_along(firsts)
  function(columns) {
    b <- unique(blocks[places[columns]])
    if (length(b) > 1 || is.na(b)) {
      return(NULL)
    }
    k <- orders[b]
    own <- places[columns] - factored$block_starts[b]
    links <- factored$links[factored$link_starts[b] + seq_len(link_counts[b])]
    met <- c(seq_len(factored$dense_count), links + 1L)
    root <- matrix(factored$roots[root_starts[b] + seq_len(k^2)], k)
    loadings <- matrix(factored$loadings[loading_starts[b] + seq_len(k * length(met))], ncol = k)
    hessian <- crossprod(inverse_root(tcrossprod(root))[, own, drop = FALSE])
    if (parts[columns[1]] > 0) hessian <- hessian - penalty[[parts[columns[1]]]]$block
    shared <- crossprod(loadings[, own, drop = FALSE], factored$shared_root[met, , drop = FALSE])
    list(information = gram_root(hessian), covariance = cbind(root[own, , drop = FALSE], shared))
  }
}

# ---- A wholly penalized term m: Wood (2013), Biometrika 100, 1005-1010 ----

# The other random effects r stay random, with covariance S_r^-1, and the rest f is fixed. If the
# term is zero, its estimate has the unscaled covariance N, the block m of H^-1 - H^-1 S_f H^-1.
# So b' M b is a sum of chi-squared variables, weighted by the eigenvalues of M N.
#
# M^-1 is the block m of H^-1 if there is no r. Otherwise mgcv's figures are those with M^-1 the
# block m of (H_ff + H_fr S_r^-1 H_rf)^-1.

# B with B'B a generalized inverse of a covariance, and as many rows as that has rank.
inverse_root <- function(a) {
  size <- sqrt(pmax(diag(a), 0))
  size[size == 0] <- 1
  root <- suppressWarnings(chol(a / tcrossprod(size), pivot = TRUE))
  rank <- attr(root, "rank")
  result <- matrix(0, rank, ncol(a))
  if (rank > 0) {
    kept <- attr(root, "pivot")[seq_len(rank)]
    result[, kept] <- backsolve(root, diag(rank), rank, transpose = TRUE)
  }
  result / rep(size, each = rank)
}

# The parts of a penalty that lie in these columns, placed as they are among them.
penalty_within <- function(penalty, columns) {
  places <- match(vapply(penalty, `[[`, 0, "first"), columns)
  Map(`[[<-`, penalty[!is.na(places)], "first", places[!is.na(places)])
}

# Rows E with E'E the penalty, or the inverse of the penalty, on these columns.
penalty_rows <- function(penalty, columns, root_of) {
  do.call(rbind, lapply(penalty_within(penalty, columns), function(part) {
    root <- root_of(part$block)
    root <- root[rowSums(root != 0) > 0, , drop = FALSE]
    if (part$repeats > 1) root <- diag(part$repeats) %x% root
    rows <- matrix(0, nrow(root), length(columns))
    rows[, part_columns(part)] <- root
    rows
  }))
}

# The triangular root of H_ff + H_fr S_r^-1 H_rf, on those of the columns `fixed` that are in use.
widened_triangle <- function(state, penalty, fixed, random) {
  shared <- shared_columns(state)
  places <- match(fixed, shared)
  information <- state$information_root[, places, drop = FALSE]
  rows <- rbind(information, penalty_rows(penalty, fixed, gram_root))
  near <- random[random %in% shared]
  if (length(near) > 0) {
    cross <- crossprod(state$information_root[, match(near, shared), drop = FALSE], information)
    rows <- rbind(rows, penalty_rows(penalty, near, inverse_root) %*% cross)
  }
  if (is_factored(state)) {
    variances <- 1 / penalty_diagonal(penalty, length(state$beta))
    spread <- .Call(C_level_spread, state$factored, variances)
    rows <- rbind(rows, gram_root(spread[places, places, drop = FALSE]))
  }
  qr_r(rows[, state$variances[fixed] > 0, drop = FALSE])
}

# What the tests of all terms with the same other `random` columns share, computed when first read.
null_model <- function(state, penalty, random) {
  delayedAssign("fixed", which(!replace(logical(length(state$beta)), random, TRUE)))
  delayedAssign("is_fixed_shared", all(fixed %in% shared_columns(state)))
  delayedAssign("splits_blocks", !is_fixed_shared && !all(random %in% shared_columns(state)))
  delayedAssign("triangle", widened_triangle(state, penalty, fixed, random))
  delayedAssign("fixed_inverse", inverse_block(state, fixed))
  is_random <- vapply(penalty, `[[`, 0, "first") %in% random
  fixed_penalty <- penalty[!is_random] # nolint: object_usage_linter. Read from the environment.
  environment()
}

# Without the triangle, M^-1 needs only blocks of V = H^-1. With B = V_mr V_rr^-1, it is
#   V_mm - B V_rm - B (S_r + H_rr - V_rr^-1)^-1 B'
# by Woodbury's identity.
widened_block <- function(state, null, columns) {
  own <- seq_along(columns)
  joint <- inverse_block(state, c(columns, null$random))
  precision <- crossprod(inverse_root(joint[-own, -own, drop = FALSE]))
  slopes <- precision %*% joint[-own, own, drop = FALSE]
  information <- state$information_root[, match(null$random, shared_columns(state)), drop = FALSE]
  penalty <- penalty_times(penalty_within(null$penalty, null$random), diag(length(null$random)))
  middle <- inverse_root(2 * penalty + crossprod(information) - precision)
  joint[own, own] - joint[own, -own, drop = FALSE] %*% slopes - crossprod(middle %*% slopes)
}

# T with T'T = M. Where the levels' blocks hold columns of both f and r, M is as if there were no r.
statistic_root <- function(state, null, columns) {
  inverse_root(if (length(null$random) == 0 || null$splits_blocks) {
    inverse_block(state, columns)
  } else if (null$is_fixed_shared) {
    units <- outer(null$fixed[state$variances[null$fixed] > 0], columns, "==") + 0
    crossprod(backsolve(null$triangle, units, transpose = TRUE))
  } else {
    widened_block(state, null, columns)
  })
}

# The eigenvalues of T N T', less those that are rounding.
null_weights <- function(state, null, columns, root) {
  if (!is_factored(state)) {
    # As a sum of squares, N is the block m of H^-1 (X'WX + S_r) H^-1.
    covariance <- state$covariance_root
    spread <- if (has_sound_inverse(state)) {
      tcrossprod(state$inverse[, columns, drop = FALSE], root)
    } else {
      tcrossprod(covariance, root %*% covariance[columns, , drop = FALSE])
    }
    random <- spread[null$random, , drop = FALSE]
    product <- crossprod(state$information_root %*% spread) +
      crossprod(random, penalty_times(penalty_within(null$penalty, null$random), random))
    noise <- 0
  } else {
    whole <- root %*% tcrossprod(inverse_block(state, columns), root)
    product <- whole - if (length(null$fixed) > nrow(shared_root(state)) + report_limits$term) {
      penalty_sandwich(state, null$fixed_penalty, t(root), columns)
    } else {
      spread <- tcrossprod(null$fixed_inverse[, match(columns, null$fixed), drop = FALSE], root)
      crossprod(spread, penalty_times(penalty_within(null$penalty, null$fixed), spread))
    }
    noise <- 1e-11 * max(diag(whole))
  }
  values <- eigen_values(product, check_symmetry = FALSE)
  values[values > max(noise, values[1] * .Machine$double.eps^0.8)]
}

exact_random_test <- function(state, null, columns, reference) {
  root <- statistic_root(state, null, columns)
  statistic <- sum((root %*% state$beta[columns])^2) / reference$scale
  weights <- if (nrow(root) > 0) null_weights(state, null, columns, root)
  df <- length(weights)
  list(
    statistic = statistic, df = df,
    p_value = if (df > 0) mixture_tail(statistic, weights, reference$residual_df) else 1,
    method = if (null$splits_blocks) "Wald statistic, with its exact null distribution"
  )
}

# Signs that serve as random ones, and leave R's generator alone.
probe_signs <- function(rows, count) {
  phases <- outer(seq_len(rows)^2, (1000 * sin(seq_len(count))) %% 1)
  2 * (phases - floor(phases) < 0.5) - 1
}

# Here M = D^2, the inverse of the estimates' own variances, and with A = D N D the statistic has
# mean tr(A) and variance 2 tr(A A). Both come from products with signs z (Hutchinson 1989): the
# means of z'Az and |Az|^2. The error of the first adds to the variance. A scaled chi-squared
# variable then takes those two moments (Satterthwaite 1946).
moment_random_test <- function(state, null, columns, reference) {
  p <- length(state$beta)
  precision <- sqrt(state$scale / state$variances[columns])
  signs <- probe_signs(length(columns), min(64, max(8, 1e6 %/% p)))
  spread <- inverse_times(state, in_rows(precision * signs, columns, p))
  spread <- spread - inverse_times(state, penalty_times(null$fixed_penalty, spread))
  products <- precision * spread[columns, , drop = FALSE]
  traces <- colSums(signs * products)
  variance <- 2 * sum(products^2) / ncol(signs) + stats::var(traces) / ncol(signs)
  statistic <- sum((precision * state$beta[columns])^2) / reference$scale
  df <- 2 * mean(traces)^2 / variance
  scaled <- df * statistic / mean(traces)
  is_informed <- mean(traces) > 1e-13 * length(columns)
  list(
    statistic = statistic, df = length(columns),
    p_value = if (is_informed) chi_squared_tail(scaled, df, reference$residual_df) else 1,
    method = "sum of squared z-scores, with Satterthwaite's approximation"
  )
}

# ---- All the smooths of a fit ----

no_test <- list(statistic = NaN, df = NaN, p_value = NaN)

is_wholly_penalized <- function(smooth) {
  !isTRUE(smooth[["fixed"]]) && isTRUE(smooth$null.space.dim == 0)
}

# For each of a `by` factor's many levels, the other test would take time that is linear in them.
takes_rank_test <- function(smooth, is_eliminated) {
  is_of_level <- !is.null(smooth[["by.level"]]) && !is_random(smooth) && !is_random_curve(smooth)
  !is_wholly_penalized(smooth) || is_eliminated && is_of_level
}

# The smooths' penalties come after those of paraPen.
smooth_penalty <- function(object, state) {
  matrices <- lapply(object$smooth, `[[`, "S")
  first <- rep(vapply(object$smooth, `[[`, 0, "first.para"), lengths(matrices))
  multipliers <- if (is.null(object[["full.sp"]])) object$sp else object$full.sp
  if (!is.null(state[["min_sp"]])) multipliers <- multipliers + state$min_sp
  total_penalty(do.call(c, matrices), first, utils::tail(unname(multipliers), length(first)))
}

smooth_tests <- function(object, state, wanted, reference) {
  parametric <- if (is_factored(state) || length(state$beta) > report_limits$block) {
    Filter(function(part) max(part_columns(part)) <= object$nsdf, fitted_penalty(state))
  }
  penalty <- c(parametric, smooth_penalty(object, state))
  roots_of <- smooth_roots(state, penalty)
  is_eliminated <- replace(!logical(length(state$beta)), shared_columns(state), FALSE)
  random <- which(vapply(object$smooth, function(smooth) isTRUE(smooth[["random"]]), NA))
  null_without <- function(i) {
    null_model(state, penalty, unlist(lapply(object$smooth[setdiff(random, i)], smooth_columns)))
  }
  delayedAssign("common_null", null_without(0))
  delayedAssign("edf1", unname(object$edf1))
  coefficients <- unname(object$coefficients)
  lapply(wanted, function(i) {
    smooth <- object$smooth[[i]]
    columns <- smooth_columns(smooth)
    if (takes_rank_test(smooth, is_eliminated[columns[1]])) {
      roots <- roots_of(columns)
      if (is.null(roots)) return(c(no_test, method = "no test, since its levels are unpenalized"))
      beta <- coefficients[columns] / sqrt(reference$scale)
      z <- standardized_axes(beta, roots$information, roots$covariance, is_ill_conditioned(state))
      test <- rank_test(z, sum(edf1[columns]), reference$residual_df)
      return(c(test, method = if (is_wholly_penalized(smooth)) "the test of an ordinary smooth"))
    }
    is_large <- sum(is_eliminated[columns]) > report_limits$term ||
      length(columns) > report_limits$block
    test <- if (is_large) moment_random_test else exact_random_test
    test(state, if (i %in% random) null_without(i) else common_null, columns, reference)
  })
}
