# In mgcv's set-up, the logs of the penalties' multipliers are L %*% log(sp) + lsp0, where sp holds
# the parameters still to be chosen. L is left out when it is the identity.
linkage <- function(setup) {
  if (is.null(setup[["L"]])) diag(length(setup$S)) else setup[["L"]]
}

penalty_columns <- function(matrix, first) first - 1 + seq_len(ncol(matrix))

# For each smooth, the first smooth with its id, which holds the parameters of them all.
parameter_holders <- function(smooths) {
  ids <- vapply(smooths, function(smooth) as.character(c(smooth[["id"]], NA))[1], "")
  ifelse(is.na(ids), seq_along(ids), match(ids, ids))
}

# The parameters that each term holds, negative where free: those of paraPen, then each smooth's.
term_parameters <- function(setup) {
  held <- lapply(setup$smooth, `[[`, "sp")
  held[parameter_holders(setup$smooth) != seq_along(held)] <- list(NULL)
  c(list(setup$pP$sp), held)
}

# Fixes the parameters for which `sp` has a value. As in gam(), sp has an entry for each parameter
# of a formula, where one within s() wins, but only for each free one of a ready set-up.
fix_parameters <- function(setup, sp, count_fixed) {
  if (is.null(sp)) {
    return(setup)
  }
  held <- term_parameters(setup)
  values <- as.numeric(unlist(held))
  free <- values < 0
  wanted <- if (count_fixed) length(free) else sum(free)
  if (length(sp) != wanted) {
    refuse("`sp` has length ", length(sp), ", but the number of smoothing parameters is ", wanted)
  }
  sp <- as.numeric(if (count_fixed) sp[free] else sp)
  sp[is.na(sp)] <- -1
  fixed <- sp >= 0
  if (!any(fixed)) {
    return(setup)
  }
  values[free] <- sp
  setup <- record_parameters(setup, split(values, factor(
    rep(seq_along(held), lengths(held)), seq_along(held)
  )))
  links <- linkage(setup)
  for (k in which(sp == 0)) {
    sp[k] <- negligible_sp(setup, which(links[, k] != 0)[1])
  }
  setup$lsp0 <- setup$lsp0 + drop(links[, fixed, drop = FALSE] %*% log(sp[fixed]))
  setup$L <- links[, !fixed, drop = FALSE]
  setup$sp <- setup$sp[!fixed]
  setup
}

# gam.vcomp() tells free parameters from fixed ones by these copies.
record_parameters <- function(setup, held) {
  if (!is.null(setup$pP)) {
    setup$pP$sp[] <- held[[1]]
  }
  holders <- parameter_holders(setup$smooth)
  for (i in seq_along(holders)) {
    if (!is.null(setup$smooth[[i]][["sp"]])) {
      setup$smooth[[i]]$sp[] <- held[[1 + holders[i]]]
    }
  }
  setup
}

# mgcv reads sp = 0 as a penalty that rounding hides, so that its rank still counts in the score.
negligible_sp <- function(setup, penalty) {
  matrix <- setup$S[[penalty]]
  squares <- column_squares(setup$X, penalty_columns(matrix, setup$off[penalty]))
  .Machine$double.eps / 10 * sum(squares) / norm(matrix, "F")
}

# The weighted sum of penalties, over the span of their coefficients.
sum_penalties <- function(matrices, first, multipliers) {
  size <- max(first + vapply(matrices, ncol, 0L)) - min(first)
  total <- matrix(0, size, size)
  for (j in seq_along(matrices)) {
    at <- penalty_columns(matrices[[j]], first[j] - min(first) + 1)
    total[at, at] <- total[at, at] + multipliers[j] * matrices[[j]]
  }
  total
}

# The library finds a penalty's rank itself, and could take the rounding that a tensor product's
# reparameterization leaves for more rank. This cuts the pivoted Cholesky factor at mgcv's `rank`.
at_stated_rank <- function(penalty, rank) {
  size <- ncol(penalty)
  scales <- sqrt(pmax(diag(penalty), 0))
  if (!isTRUE(all(rank > 0, rank < size, size <= 500, scales > 0))) {
    return(penalty)
  }
  root <- suppressWarnings(chol(penalty / outer(scales, scales), pivot = TRUE, tol = 2e-15))
  if (attr(root, "rank") <= rank || root[rank + 1, rank + 1]^2 > 1e-11) {
    return(penalty)
  }
  crossprod(root[seq_len(rank), order(attr(root, "pivot")), drop = FALSE]) * outer(scales, scales)
}

# The penalties for pirls(): one for each free parameter, in order, and then the fixed ones.
gam_penalties <- function(setup) {
  links <- linkage(setup)
  if (!all(links %in% 0:1) || any(rowSums(links) > 1) || any(colSums(links) == 0)) {
    abort("unsupported", paste(
      "fit_gam() does not support a matrix `L` that makes a penalty's multiplier",
      "anything but one smoothing parameter"
    ))
  }
  # mgcv's set-up then has the rows of L in another order than the penalties.
  is_mixed <- setup$n.paraPen > 0 && length(setup$S) > setup$n.paraPen
  if (is_mixed && length(unlist(term_parameters(setup))) < length(setup$S)) {
    abort("unsupported", "fit_gam() does not support `paraPen` with smooths and linked parameters")
  }
  setup$S <- Map(at_stated_rank, setup$S, as.numeric(setup[["rank"]])[seq_along(setup$S)])
  multipliers <- exp(unname(setup$lsp0))
  groups <- lapply(seq_len(ncol(links)), function(k) which(links[, k] == 1))
  fixed <- which(rowSums(links) == 0)
  sums <- lapply(groups, function(j) sum_penalties(setup$S[j], setup$off[j], multipliers[j]))
  list(
    matrices = c(sums, setup$S[fixed]),
    first = c(vapply(groups, function(j) min(setup$off[j]), 0), setup$off[fixed]),
    sp = c(rep(NA_real_, length(groups)), multipliers[fixed])
  )
}
