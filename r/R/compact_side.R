# Side constraints: gam() deletes the columns of a smooth that depend on other smooths of the same
# variables. X'X tells whether there are any, and mgcv::gam.side() which they are.

without_columns <- function(term, columns) {
  if (length(columns) == 0) {
    return(term)
  }
  kept <- diag(term_width(term))[, -columns, drop = FALSE]
  new_term(term$margins, term$by, if (is.null(term$constraint)) kept else term$constraint %*% kept)
}

# The term of a specification's smooths, from the `core` that holds one level with all its columns.
whole_term <- function(core, smooths, frame) {
  deleted <- lapply(smooths, attr, "del.index")
  if (length(unique(deleted)) == 1) {
    return(widened_term(without_columns(core, deleted[[1]]), smooths[[1]], frame))
  }
  before <- term_width(core) * (seq_along(smooths) - 1)
  without_columns(widened_term(core, smooths[[1]], frame), unlist(Map(`+`, deleted, before)))
}

# The `smooths` and `term` to test. Many levels of a factor `by` are tested as one.
tested_form <- function(made) {
  is_wide <- term_width(made$term) > compact_limits$penalty_order && length(made$smooths) > 1
  if (is_wide) list(smooths = list(made$smooth), term = made$core) else made[c("smooths", "term")]
}

sharing_variables <- function(variables) {
  shared <- unlist(variables)[duplicated(unlist(variables))]
  which(vapply(variables, function(each) any(each %in% shared), NA))
}

# Which terms take part: those that share a variable and a `by`. A pure interaction, whose margins
# are all centred, depends on terms of other variables only if the data are degenerate. The test for
# that is left out where it would take longer than the fit.
nested_terms <- function(made) {
  smooths <- lapply(made, `[[`, "smooth")
  variables <- lapply(smooths, function(smooth) {
    if (!isFALSE(smooth$side.constrain)) sort(paste(smooth$term, smooth$by))
  })
  nested <- sharing_variables(variables)
  widths <- vapply(made[nested], function(each) term_width(tested_form(each)$term), 0)
  if (sum(widths) <= compact_limits$nested_columns) {
    return(nested)
  }
  is_left_out <- vapply(seq_along(made), FUN.VALUE = NA, function(k) {
    covers <- vapply(variables[-k], function(each) all(variables[[k]] %in% each), NA)
    is_pure <- vapply(smooths, function(each) length(each[["mc"]]) > 1 && all(each$mc), NA)
    is_same <- lengths(variables[-k]) == length(variables[[k]])
    is_pure[k] && !any(covers & (is_same | !is_pure[-k]))
  })
  sharing_variables(replace(variables, is_left_out, list(NULL)))
}

# The upper triangle of X'X / n.
mean_products <- function(design) t(lower_gram(design)) / nrow(design)

pivoted_root <- function(gram, tolerance = 1e-10) {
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

# The `kind` of dependence in a design whose first column is 1: "none", "exact", or "near", where
# rounding decides which columns gam() deletes. So it does if the data leave a term short of rank by
# itself. `owners` has each column's term, or 0 for the first. Also the mean products' `root`.
dependence <- function(design, owners) {
  if (has_full_rank_sample(design)) return(list(kind = "none"))
  gram <- mean_products(design)
  root <- pivoted_root(gram)
  rank <- attr(root, "rank")
  if (rank == ncol(root)) return(list(kind = "none"))
  is_sound <- vapply(seq_len(max(owners)), function(k) {
    has_full_rank(gram[owners %in% c(0, k), owners %in% c(0, k)], 1e-9)
  }, NA)
  is_clear <- all(is_sound) && root[rank, rank]^2 > 1e-9 * root[1, 1]^2 && is_exact(design, root)
  list(
    kind = if (is_clear) "exact" else "near",
    root = root[seq_len(rank), order(attr(root, "pivot")), drop = FALSE]
  )
}

# Then X'X does not settle which columns are deleted, as in mgcv 1.9-4.
side_uses_penalties <- function() !isFALSE(formals(mgcv::gam.side)$with.pen)

# For each tested form, its smooths after gam.side(), given a matrix for each.
side_constrained <- function(tested, matrices, has_constant) {
  smooths <- do.call(c, Map(tested, matrices, f = function(each, x) {
    width <- ncol(x) / length(each$smooths)
    Map(each$smooths, seq_along(each$smooths), f = function(smooth, k) {
      `[[<-`(smooth, "X", x[, (k - 1) * width + seq_len(width), drop = FALSE])
    })
  }))
  constant <- matrix(1, nrow(matrices[[1]]), has_constant)
  smooths <- lapply(mgcv::gam.side(smooths, constant), function(smooth) {
    `[[<-`(smooth, "X", matrix(0, 0, ncol(smooth$X)))
  })
  unname(split(smooths, rep(seq_along(tested), lengths(lapply(tested, `[[`, "smooths")))))
}

# The same from a few rows with the design's mean products, or NULL if they do not settle it.
constrained_by_products <- function(tested, root, owners) {
  if (side_uses_penalties() || any(lengths(lapply(tested, `[[`, "smooths")) > 1)) {
    return(NULL)
  }
  x <- rows_with_ones(root, 2 * ncol(root))
  results <- lapply(c(0, 1e-4, -1e-4), function(nudge) {
    nudged <- x * rep(1 + nudge * sin(seq_len(ncol(x))), each = nrow(x))
    matrices <- lapply(seq_along(tested), function(k) nudged[, owners == k, drop = FALSE])
    suppressWarnings(side_constrained(tested, matrices, TRUE))
  })
  deleted <- lapply(results, lapply, function(each) sort(attr(each[[1]], "del.index")))
  if (length(unique(deleted)) == 1) results[[1]]
}

with_deletions <- function(made, smooths, frame) {
  if (all(lengths(lapply(smooths, attr, "del.index")) == 0)) {
    return(made)
  }
  if (is_t2(made$smooth)) stay_dense(made$smooth$label, " needs side constraints")
  if (length(smooths) < length(made$smooths)) {
    smooths <- widened_smooths(smooths[[1]], made$spec, frame)
  }
  with_smooths_of(made[names(made) != "means"], smooths, frame)
}

# Failing a few rows, the nested terms are expanded for a moment. mgcv makes them anew wherever
# rounding may decide, or while that is cheap.
with_side_constraints <- function(made, source, has_constant) {
  nested <- nested_terms(made)
  if (length(nested) == 0) return(made)
  rows <- nrow(source$frame)
  tested <- lapply(made[nested], tested_form)
  design <- new_design(c(list(new_term()), lapply(tested, `[[`, "term")), rows)
  owners <- rep(0:length(nested), vapply(design$terms, term_width, 0))
  found <- dependence(design, owners)
  if (found$kind == "none") return(made)
  is_clear <- found$kind == "exact"
  smooths <- if (is_clear && has_constant) constrained_by_products(tested, found$root, owners)
  if (is.null(smooths)) {
    if (!is_clear || rows <= compact_limits$cheap_rows) {
      made[nested] <- lapply(lapply(made[nested], `[[`, "spec"), made_smooth, source, dense_smooth)
      tested <- lapply(made[nested], tested_form)
    }
    matrices <- lapply(tested, function(each) term_matrix(each$term, rows))
    smooths <- side_constrained(tested, matrices, has_constant)
  }
  replace(made, nested, Map(with_deletions, made[nested], smooths, list(source$frame)))
}
