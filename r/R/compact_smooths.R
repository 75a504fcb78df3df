# The smooths of a compact set-up. mgcv::smoothCon() scales a smooth's penalties by the infinity
# norm of its matrix, and constrains it by the column means. It is given two rows that have both.
#
# `source` has the model `frame`, its numeric `covariates` from distinct_values(), the user's
# `knots` and `select`, and an environment of the bases `held` so far.

# A specification whose smooth is already made, with these rows as its matrix.
ready_spec <- function(smooth, rows) {
  smooth$X <- rows
  spec <- smooth[intersect(c("term", "dim", "by", "label", "fixed"), names(smooth))]
  structure(c(spec, list(smooth = smooth)), class = "gamnum_ready.smooth.spec")
}

# nolint start: object_name_linter, object_length_linter. The generic is mgcv's.
smooth.construct.gamnum_ready.smooth.spec <- function(object, data, knots) object$smooth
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
  own <- intersect(c("by", "label", "sp", "id"), names(spec))
  shared <- spec[setdiff(names(spec), c(own, "p.order"))]
  key <- deparse1(list(shared, as.double(spec$p.order), class(spec)[1]))
  if (is.null(source$held[[key]])) source$held[[key]] <- hold_basis(spec, covariates, source$knots)
  held <- source$held[[key]]
  if (is.null(held)) return(NULL)
  held$smooth[own] <- spec[own]
  held
}

# A tensor product may multiply its margins by matrices XP, and `fs` does its base by P.
reparameterized <- function(margins, smooth) {
  maps <- if (is_random_curve(smooth)) list(smooth$P) else smooth[["XP"]]
  for (i in which(lengths(maps) > 0)) margins[[i]]$table <- margins[[i]]$table %*% maps[[i]]
  margins
}

# Each `_basis` function gives a `smooth` with no constraint, the `margins` and `by` of its matrix,
# and that matrix's infinity `norm` and, if it may be centred, its column `means`. Or else NULL.
single_basis <- function(spec, source) {
  held <- held_basis(spec, source)
  if (!is.null(held)) {
    margins <- list(held$margin)
    list(smooth = held$smooth, margins = margins, norm = infinity_norm(margins), means = held$means)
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
    norm = infinity_norm(margins)
  )
}

# mgcv centres a smooth whose `by` is constant to within rounding, so leave the doubtful to it.
is_plain_by <- function(name, source) {
  ends <- range_of(source$covariates[[name]])
  name == "NA" || is.factor(source$frame[[name]]) ||
    !is.null(ends) && diff(ends) > 1e-6 * max(abs(ends))
}

# A plain random effect has no null space, and smoothCon() fails to see that in one column.
finished_smooth <- function(spec, data, source) {
  is_ridge <- is_random(spec[["smooth"]]) && is.null(spec[["smooth"]]$xt)
  select <- source$select && !is_ridge
  mgcv::smoothCon(spec, data, source$knots, absorb.cons = TRUE, null.space.penalty = select)[[1]]
}

term_with_by <- function(basis, constraint, name, source) {
  by <- Reduce(`*`, Filter(Negate(is.null), list(basis$by, source$covariates[[name]]$x)))
  new_term(basis$margins, by, constraint)
}

# For one level of any factor that it repeats over: a specification's `smooth`, the `term` that
# holds it, and its columns' `means` if they are known. Or else NULL.
compact_smooth <- function(spec, source) {
  make <- switch(class(spec)[1],
    tensor.smooth.spec = tensor_basis, re.smooth.spec = random_basis,
    fs.smooth.spec = random_curve_basis, single_basis
  )
  basis <- if (is_plain_by(spec$by, source)) make(spec, source)
  if (is.null(basis)) {
    return(NULL)
  }
  row <- if (is.null(basis$means)) rep(1, ncol(basis$smooth$X)) else basis$means
  ready <- ready_spec(basis$smooth, twice(row * basis$norm / sum(abs(row))))
  data <- at_one_level(extreme_data(c(spec$term, spec$by), source), spec)
  smooth <- finished_smooth(ready, data, source)
  constraint <- if (ncol(smooth$X) < length(row)) centring(basis$smooth, row, source)
  term <- term_with_by(basis, constraint, spec$by, source)
  if (!agrees_with_mgcv(smooth, term, source)) {
    return(NULL)
  }
  list(
    smooth = smooth, term = term, is_dense = FALSE,
    means = if (spec$by == "NA" && !is.null(constraint)) drop(basis$means %*% constraint),
    constraint = if (inherits(basis$smooth, "tensor.smooth")) constraint
  )
}

# The same for a smooth that no compact margin holds: mgcv makes its matrix from all the rows.
dense_smooth <- function(spec, source) {
  smooth <- finished_smooth(spec, at_one_level(source$frame, spec), source)
  if (!is.null(c(smooth[["Xp"]], smooth[["L"]], attr(smooth$X, "offset")))) {
    stay_dense(smooth$label, " has linked penalties, an offset or a second constraint")
  }
  list(smooth = smooth, term = dense_term(list(smooth$X)), is_dense = TRUE, constraint = NULL)
}

# A specification's `smooths` for all levels, and the one `term` that holds them all.
made_smooth <- function(spec, source) {
  made <- compact_smooth(spec, source)
  if (is.null(made)) made <- dense_smooth(spec, source)
  made$term <- widened_term(made$term, spec, source$frame)
  made$smooths <- widened_smooths(made$smooth, spec, source$frame)
  made[names(made) != "smooth"]
}

# Compares the term of one level with mgcv's own predictions, on rows that include each covariate's
# extremes.
agrees_with_mgcv <- function(smooth, term, source) {
  names <- setdiff(c(smooth$term, smooth$by), "NA")
  numbers <- source$covariates[intersect(names, names(source$covariates))]
  extremes <- unlist(lapply(numbers, `[[`, "extreme_rows"))
  rows <- unique(c(spread_over(nrow(source$frame), 61), extremes))
  data <- list2DF(lapply(source$frame[names], `[`, rows))
  x <- mgcv::PredictMat(smooth, at_one_level(data, smooth))
  b <- sin(outer(seq_len(ncol(x))^2, 1:3))
  design <- new_design(list(term_rows(term, rows)), length(rows))
  error <- if (ncol(design) == ncol(x)) max(abs(design_times(design, b) - x %*% b))
  isTRUE(error <= 1e-5 * norm(x, "I"))
}
