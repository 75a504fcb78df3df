# Side constraints between smooths of the same variables, found from X'X.

# Which terms take part in side constraints: those that share a variable and a `by`. Pure
# interactions, whose margins are all centred, can be left out.
nested_terms <- function(made, with_interactions = TRUE) {
  variables <- lapply(made, function(each) {
    smooth <- each$smooths[[1]]
    is_left_out <- !with_interactions && length(smooth[["mc"]]) > 1 && all(smooth$mc)
    if (!isFALSE(smooth$side.constrain) && !is_left_out) paste(smooth$term, smooth$by)
  })
  shared <- unlist(variables)[duplicated(unlist(variables))]
  which(vapply(variables, function(each) any(each %in% shared), NA))
}

# The upper triangle of X'X / n.
mean_products <- function(design) t(lower_gram(design)) / nrow(design)

pivoted_root <- function(gram, tolerance = 1e-12) {
  suppressWarnings(chol(gram, pivot = TRUE, tol = tolerance * max(diag(gram))))
}

has_full_rank <- function(gram, ...) attr(pivoted_root(gram, ...), "rank") == ncol(gram)

# Columns that are independent on some of the rows are so on all.
has_full_rank_sample <- function(design) {
  rows <- spread_over(nrow(design), 8 * ncol(design))
  sample <- new_design(lapply(design$terms, term_rows, rows), length(rows))
  has_full_rank(mean_products(sample))
}

# Whether the dependences in a pivoted root hold in X itself. X'X cannot tell them from near ones,
# which gam() leaves alone.
is_exact <- function(design, root) {
  kept <- seq_len(attr(root, "rank"))
  rest <- cos(seq_len(ncol(root) - length(kept)))
  mixed <- c(-backsolve(root[kept, kept], root[kept, -kept, drop = FALSE] %*% rest), rest)
  residuals <- design_times(design, cbind(mixed[order(attr(root, "pivot"))]))
  sqrt(mean(residuals^2) / sum(mixed^2)) < 1e-11 * root[1, 1]
}

# A few rows with the same mean products as a design whose first column is 1, and with that column
# too. NULL if the design has full rank. `owners` has each column's term, or 0 for the first.
# Where the data leave a term short of rank by itself, rounding decides which columns gam() deletes.
dependent_rows <- function(design, owners) {
  gram <- mean_products(design)
  root <- pivoted_root(gram)
  rank <- attr(root, "rank")
  if (rank == ncol(root)) {
    return(NULL)
  }
  is_sound <- vapply(seq_len(max(owners)), function(k) {
    has_full_rank(gram[owners %in% c(0, k), owners %in% c(0, k)], 1e-9)
  }, NA)
  if (!all(is_sound) || root[rank, rank]^2 < 1e-9 * root[1, 1]^2 || !is_exact(design, root)) {
    stay_dense("nested smooths are too nearly dependent to tell their side constraints")
  }
  count <- 2 * ncol(root)
  rows <- matrix(0, count, ncol(root))
  rows[seq_len(rank), ] <- sqrt(count) * root[seq_len(rank), order(attr(root, "pivot"))]
  # A reflection takes the first column to ones.
  normal <- rows[, 1] - 1
  rows - normal %*% (2 * crossprod(normal, rows) / sum(normal^2))
}

without_columns <- function(made, smooth) {
  kept <- diag(term_width(made$term))[, -attr(smooth, "del.index"), drop = FALSE]
  then_kept <- function(constraint) if (is.null(constraint)) kept else constraint %*% kept
  made$term <- new_term(made$term$margins, made$term$by, then_kept(made$term$constraint))
  if (inherits(smooth, "tensor.smooth")) made$constraint <- then_kept(made$constraint)
  made$means <- made$means[-attr(smooth, "del.index")]
  made$smooths <- list(smooth)
  made
}

# Then X'X does not settle which columns are deleted, as in mgcv 1.9-4.
side_uses_penalties <- function() !isFALSE(formals(mgcv::gam.side)$with.pen)

# gam() deletes the columns of a smooth that depend on other smooths of the same variables.
with_side_constraints <- function(made, rows, has_intercept) {
  nested <- nested_terms(made)
  design <- new_design(c(list(new_term()), lapply(made[nested], `[[`, "term")), rows)
  owners <- rep(0:length(nested), vapply(design$terms, term_width, 0))
  x <- if (length(nested) > 0 && !has_full_rank_sample(design)) dependent_rows(design, owners)
  if (is.null(x)) {
    return(made)
  }
  smooths <- do.call(c, lapply(made[nested], `[[`, "smooths"))
  if (!has_intercept || length(smooths) > length(nested)) {
    stay_dense("there are side constraints with a factor `by` or no intercept")
  }
  if (side_uses_penalties()) stay_dense("this mgcv finds side constraints from all of X")
  constrained <- function(nudge) {
    nudged <- sweep(x, 2, 1 + nudge * sin(seq_len(ncol(x))), "*")
    for (k in seq_along(smooths)) smooths[[k]]$X <- nudged[, owners == k, drop = FALSE]
    mgcv::gam.side(smooths, matrix(1, nrow(x)))
  }
  deleted <- function(nudge) lapply(lapply(constrained(nudge), attr, "del.index"), sort)
  if (!identical(deleted(1e-4), deleted(-1e-4))) {
    stay_dense("rounding would decide which columns the side constraints delete")
  }
  smooths <- constrained(0)
  for (k in which(lengths(lapply(smooths, attr, "del.index")) > 0)) {
    made[[nested[k]]] <- without_columns(made[[nested[k]]], smooths[[k]])
  }
  made
}
