# The smooths of a compact set-up. mgcv::smoothCon() scales a smooth's penalties by the infinity
# norm of its matrix, and constrains it by the column means. It is given two rows that have both.
#
# `source` has the model `frame`, its numeric `covariates` from distinct_values(), the user's
# `knots` and `select`, and an environment of the bases `held` so far.

# A specification whose smooth is already made, with these rows as its matrix.
ready_spec <- function(smooth, rows) {
  smooth$X <- rows
  spec <- smooth[intersect(c("term", "dim", "by", "label", "fixed"), names(smooth))]
  structure(c(spec, list(smooth = smooth)), class = "gamnum_ready")
}

# nolint start: object_name_linter. The generic is mgcv's.
smooth.construct.gamnum_ready <- function(object, data, knots) object$smooth
# nolint end

twice <- function(row) matrix(row, 2, length(row), byrow = TRUE)

# Two rows of data, with the ends of each numeric covariate and the levels of each factor.
extreme_data <- function(names, source) {
  list2DF(sapply(setdiff(names, "NA"), simplify = FALSE, function(name) {
    covariate <- source$covariates[[name]]
    if (is.null(covariate)) source$frame[[name]][1:2] else range_of(covariate)
  }))
}

# The matrix that absorbs the constraint of a smooth whose columns have these means.
centring <- function(smooth, means, source) {
  k <- length(means)
  smooth$by <- "NA"
  data <- extreme_data(smooth$term, source)[rep_len(1:2, 2 * k + 1), , drop = FALSE]
  spec <- ready_spec(smooth, rbind(diag(k), -diag(k), means, deparse.level = 0))
  mgcv::smoothCon(spec, data, absorb.cons = TRUE)[[1]]$X[seq_len(k), , drop = FALSE]
}

# As hold_basis(), but a basis that several terms use is made once.
held_basis <- function(spec, source) {
  covariates <- source$covariates[intersect(spec$term, names(source$covariates))]
  if (is.na(basis_kind(spec)) || length(covariates) < spec$dim) {
    return(NULL)
  }
  own <- intersect(c("by", "label", "sp"), names(spec))
  key <- paste(deparse(spec[setdiff(names(spec), own)]), class(spec)[1], collapse = "")
  if (is.null(source$held[[key]])) source$held[[key]] <- hold_basis(spec, covariates, source$knots)
  held <- source$held[[key]]
  if (is.null(held)) return(NULL)
  held$smooth[own] <- spec[own]
  held
}

# A tensor product's coefficients are its margins' values at even points, if it has matrices XP.
reparameterized <- function(margins, smooth) {
  for (i in which(lengths(smooth[["XP"]]) > 0)) {
    margins[[i]]$table <- margins[[i]]$table %*% smooth$XP[[i]]
  }
  margins
}

indicator_margin <- function(f) list(levels = nlevels(f), index = as.integer(f) - 1L)

# The `margins` and `by` of a random effect. In an interaction, the first level changes fastest.
random_margins <- function(spec, source) {
  factors <- Filter(is.factor, source$frame[spec$term])
  slopes <- source$covariates[intersect(spec$term, names(source$covariates))]
  if (length(factors) + length(slopes) == spec$dim) {
    by <- Reduce(`*`, lapply(slopes, `[[`, "x"))
    list(margins = lapply(rev(factors), indicator_margin), by = by)
  }
}

# Each of the next three gives a `smooth` with no constraint, the `margins` and `by` of its matrix,
# and that matrix's infinity `norm` and, if it may be centred, its column `means`. Or else NULL.
single_basis <- function(spec, source) {
  held <- held_basis(spec, source)
  if (!is.null(held)) {
    margins <- list(held$margin)
    norm <- infinity_norm(margins, source$covariates[[spec$term[1]]]$values)
    list(smooth = held$smooth, margins = margins, norm = norm, means = held$means)
  }
}

tensor_basis <- function(spec, source) {
  held <- lapply(spec$margin, held_basis, source)
  if (any(vapply(held, is.null, NA))) {
    return(NULL)
  }
  spec$margin <- lapply(held, function(each) ready_spec(each$smooth, twice(each$means)))
  smooth <- mgcv::smooth.construct(spec, extreme_data(spec$term, source), source$knots)
  margins <- lapply(seq_along(held), function(i) {
    margin <- held[[i]]$margin
    if (isTRUE(smooth$mc[i])) {
      margin$table <- margin$table %*% centring(held[[i]]$smooth, held[[i]]$means, source)
    }
    margin
  })
  margins <- reparameterized(margins, smooth)
  smooth$margin <- lapply(smooth$margin, `[[<-`, "X", NULL)
  design <- new_design(list(new_term(margins)), nrow(source$frame))
  list(
    smooth = smooth, margins = margins, means = if (is.null(smooth[["C"]])) column_means(design),
    norm = infinity_norm(margins, source$covariates[[spec$term[1]]]$values)
  )
}

random_basis <- function(spec, source) {
  basis <- random_margins(spec, source)
  if (!is.null(basis) && is.null(spec$xt)) {
    c(basis, list(
      smooth = mgcv::smooth.construct(spec, extreme_data(spec$term, source), source$knots),
      norm = if (is.null(basis$by)) 1 else max(abs(range(basis$by)))
    ))
  }
}

# mgcv centres a smooth whose `by` is constant to within rounding, so leave the doubtful to it.
is_plain_by <- function(name, source) {
  ends <- range_of(source$covariates[[name]])
  name == "NA" || is.factor(source$frame[[name]]) ||
    !is.null(ends) && diff(ends) > 1e-6 * max(abs(ends))
}

finish_smooths <- function(spec, data, source) {
  mgcv::smoothCon(spec, data, source$knots, absorb.cons = TRUE, null.space.penalty = source$select)
}

# A factor `by` makes a smooth for each level, but for an ordered factor's first.
term_with_by <- function(basis, constraint, name, source) {
  by <- if (name != "NA") source$frame[[name]]
  if (!is.factor(by)) {
    by <- Reduce(`*`, Filter(Negate(is.null), list(basis$by, source$covariates[[name]]$x)))
    return(new_term(basis$margins, by, constraint))
  }
  term <- new_term(basis$margins, basis$by, constraint)
  levels <- indicator_margin(by)
  if (is.ordered(by)) {
    levels <- list(table = diag(nlevels(by))[, -1, drop = FALSE], index = levels$index)
  }
  if (!is.null(term$constraint)) term$constraint <- diag(margin_width(levels)) %x% term$constraint
  new_term(c(list(levels), term$margins), term$by, term$constraint)
}

# The `smooths` of a specification, the one `term` that holds them all, and its columns' `means` if
# they are known. Or else NULL.
compact_smooth <- function(spec, source) {
  make <- switch(class(spec)[1],
    tensor.smooth.spec = tensor_basis, re.smooth.spec = random_basis, single_basis
  )
  basis <- if (is_plain_by(spec$by, source)) make(spec, source)
  if (is.null(basis)) {
    return(NULL)
  }
  row <- if (is.null(basis$means)) rep(1, ncol(basis$smooth$X)) else basis$means
  ready <- ready_spec(basis$smooth, twice(row * basis$norm / sum(abs(row))))
  smooths <- finish_smooths(ready, extreme_data(c(spec$term, spec$by), source), source)
  constraint <- if (ncol(smooths[[1]]$X) < length(row)) centring(basis$smooth, row, source)
  list(
    smooths = smooths, term = term_with_by(basis, constraint, spec$by, source), is_dense = FALSE,
    means = if (spec$by == "NA" && !is.null(constraint)) drop(basis$means %*% constraint),
    constraint = if (inherits(basis$smooth, "tensor.smooth")) constraint
  )
}

# The same for a smooth that no compact margin holds: mgcv makes its matrix from all the rows.
dense_smooth <- function(spec, source) {
  smooths <- finish_smooths(spec, source$frame, source)
  for (smooth in smooths) {
    if (!is.null(c(smooth[["Xp"]], smooth[["L"]], attr(smooth$X, "offset")))) {
      stay_dense(smooth$label, " has linked penalties, an offset or a second constraint")
    }
  }
  term <- dense_term(lapply(smooths, `[[`, "X"))
  list(smooths = smooths, term = term, is_dense = TRUE, constraint = NULL)
}

# Compares a term with mgcv's own predictions, on rows that include each covariate's extremes.
check_smooth <- function(made, source) {
  names <- setdiff(c(made$smooths[[1]]$term, made$smooths[[1]]$by), "NA")
  numbers <- source$covariates[intersect(names, names(source$covariates))]
  extremes <- lapply(numbers, function(each) c(which.min(each$x), which.max(each$x)))
  rows <- unique(c(spread_over(nrow(source$frame), 211), unlist(extremes)))
  data <- list2DF(lapply(source$frame[names], `[`, rows))
  x <- do.call(cbind, lapply(made$smooths, mgcv::PredictMat, data))
  b <- sin(outer(seq_len(ncol(x))^2, 1:3))
  design <- new_design(list(term_rows(made$term, rows)), length(rows))
  error <- if (ncol(design) == ncol(x)) max(abs(design_times(design, b) - x %*% b))
  if (!isTRUE(error <= 1e-5 * norm(x, "I"))) {
    stay_dense("the compact form of ", made$smooths[[1]]$label, " differs from mgcv's")
  }
}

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
