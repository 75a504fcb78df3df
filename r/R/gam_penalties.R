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
  squares <- sum_of_squares(setup$X, penalty_columns(matrix, setup$off[penalty]))
  size <- sqrt(penalty_repeats(matrix)) * norm(penalty_block(matrix), "F")
  .Machine$double.eps / 10 * squares / size
}

# Whether penalties are equal and follow each other, as do those for the levels of a factor `by`.
are_copies <- function(matrices, first, multipliers) {
  blocks <- lapply(matrices, penalty_block)
  all(multipliers == multipliers[1], diff(first) == vapply(matrices, ncol, 0L)[-length(first)]) &&
    all(vapply(blocks, identical, NA, blocks[[1]]))
}

# The weighted sum of penalties, over the span of their coefficients, and the `rank` of its block,
# or 0 if that is not known. The library could take the rounding that a tensor product's
# reparameterization leaves for more rank.
sum_penalties <- function(matrices, first, multipliers, ranks) {
  if (are_copies(matrices, first, multipliers)) {
    repeats <- vapply(matrices, penalty_repeats, 0L)
    block <- penalty_block(matrices[[1]])
    if (multipliers[1] != 1) block <- multipliers[1] * block
    rank <- ranks[1] / repeats[1]
    return(list(
      matrix = if (sum(repeats) > 1) repeated_penalty(block, sum(repeats)) else block,
      rank = if (rank %in% seq_len(ncol(block))) rank else 0
    ))
  }
  widths <- vapply(matrices, ncol, 0L)
  size <- max(first + widths) - min(first)
  if (size - sum(widths) > compact_limits$linked_gap) {
    abort("too_large", paste(
      "smooths that share an `id` have", size - sum(widths), "other coefficients between them:",
      "put them next to each other in the formula"
    ))
  }
  total <- matrix(0, size, size)
  for (j in seq_along(matrices)) {
    at <- penalty_columns(matrices[[j]], first[j] - min(first) + 1)
    total[at, at] <- total[at, at] + multipliers[j] * as.matrix(matrices[[j]])
  }
  list(matrix = total, rank = 0)
}

# The set-up with gam()'s `min.sp` and `H`, which both add fixed penalties. Of H it keeps the span
# that is not zero.
with_fixed_penalties <- function(setup, bounds, penalty) {
  if (!is.null(bounds)) {
    bounds <- as_double_vector(bounds, "min.sp", length(setup$S))
    if (!all(is.finite(bounds) & bounds >= 0)) refuse("`min.sp` must be finite and not negative")
  }
  setup$min.sp <- bounds
  setup$H <- NULL
  if (!is.null(penalty)) {
    penalty <- as_double_matrix(penalty, "H")
    p <- ncol(setup$X)
    if (any(dim(penalty) != p)) refuse("`H` must be ", p, " x ", p, ", not ", shape_of(penalty))
    check_symmetric(penalty, "H")
    used <- which(rowSums(penalty != 0) > 0)
    if (length(used) > 0) {
      span <- min(used):max(used)
      setup$H <- list(matrix = unname(penalty[span, span, drop = FALSE]), first = span[1])
    }
  }
  setup
}

# Penalties `j` of a set-up as one, with its `first` coefficient and its `sp`.
joined_penalty <- function(setup, j, multipliers, sp) {
  ranks <- as.numeric(setup[["rank"]])[j]
  c(sum_penalties(setup$S[j], setup$off[j], multipliers, ranks), first = min(setup$off[j]), sp = sp)
}

# Those for H and min.sp. The members of one of `groups` share a penalty where they share a bound.
added_penalties <- function(setup, groups) {
  bounds <- setup[["min.sp"]]
  parts <- if (!is.null(bounds)) {
    do.call(c, lapply(groups, function(j) unname(split(j, match(bounds[j], bounds[j])))))
  }
  bounded <- lapply(Filter(function(j) bounds[j[1]] > 0, parts), function(j) {
    joined_penalty(setup, j, rep(1, length(j)), bounds[j[1]])
  })
  c(bounded, if (!is.null(setup[["H"]])) list(c(setup$H, rank = 0, sp = 1)))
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
  is_mixed <- is.null(setup$links) && setup$n.paraPen > 0 && length(setup$S) > setup$n.paraPen
  if (is_mixed && length(unlist(term_parameters(setup))) < length(setup$S)) {
    abort("unsupported", "fit_gam() does not support `paraPen` with smooths and linked parameters")
  }
  multipliers <- exp(unname(setup$lsp0))
  free <- lapply(seq_len(ncol(links)), function(k) which(links[, k] == 1))
  fixed <- which(rowSums(links) == 0)
  fixed <- unname(split(fixed, if (is.null(setup$links)) fixed else setup$links[fixed]))
  sp <- c(rep(NA_real_, length(free)), vapply(fixed, function(j) multipliers[j[1]], 0))
  multipliers[unlist(fixed)] <- 1
  groups <- c(free, fixed)
  sums <- Map(function(j, sp) joined_penalty(setup, j, multipliers[j], sp), groups, sp)
  sums <- c(sums, added_penalties(setup, groups))
  of_each <- function(name) vapply(sums, `[[`, 0, name)
  list(
    matrices = lapply(sums, `[[`, "matrix"), ranks = of_each("rank"), first = of_each("first"),
    sp = of_each("sp")
  )
}
