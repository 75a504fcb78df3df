# The smooths of a compact set-up. mgcv::smoothCon() scales a smooth's penalties by the infinity
# norm of its matrix, and constrains it by the column means. It is given two rows that have both.
#
# `source` has the model `frame`, its numeric `covariates` from distinct_values(), the user's
# `knots` and `select`, an environment of the bases `held` so far, and perhaps `looks_up_all`.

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

# NULL unless each is a number or a factor with no NA.
covariates_of <- function(names, source) {
  factors <- Filter(Negate(anyNA), source$frame[factors_among(names, source$frame)])
  covariates <- c(source$covariates, lapply(factors, as_covariate))
  if (all(names %in% names(covariates))) covariates[names]
}

# As hold_basis(), but a basis that several terms use is made once.
held_basis <- function(spec, source) {
  covariates <- if (!is.na(basis_kind(spec))) covariates_of(spec$term, source)
  if (is.null(covariates)) {
    return(NULL)
  }
  own <- intersect(c("by", "label", "sp", "id"), names(spec))
  shared <- spec[setdiff(names(spec), c(own, "p.order"))]
  shared <- c(shared, list(as.double(spec$p.order), class(spec)))
  entry <- Find(function(each) identical(each$spec, shared), source$held$bases)
  if (is.null(entry)) {
    held <- hold_basis(spec, covariates, source$knots, isTRUE(source$looks_up_all))
    entry <- list(spec = shared, held = held)
    source$held$bases <- c(source$held$bases, list(entry))
  }
  held <- entry$held
  if (is.null(held)) return(NULL)
  held$smooth[own] <- spec[own]
  held
}

# te() may multiply its margins by matrices XP, and t2() and `fs` do theirs by P.
reparameterized <- function(margins, smooth) {
  maps <- switch(class(smooth)[1],
    tensor.smooth = smooth[["XP"]], t2.smooth = smooth$P, fs.interaction = list(smooth$P)
  )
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

# `count` rows with the mean products of a design whose first column is 1, and with that column too.
# `root` is a root of those products. A reflection takes its first column to ones.
rows_with_ones <- function(root, count) {
  rows <- rbind(sqrt(count) * root, matrix(0, count - nrow(root), ncol(root)))
  normal <- rows[, 1] - 1
  rows - normal %*% (2 * crossprod(normal, rows) / sum(normal^2))
}

# Rows with the means and mean products of a margin's columns.
rows_like <- function(margin, count = 2 * margin_width(margin) + 2) {
  design <- margin_design(margin)
  design <- new_design(c(list(new_term()), design$terms), nrow(design))
  rows_with_ones(semidefinite_root(mean_products(design)), count)[, -1, drop = FALSE]
}

is_t2 <- function(spec) inherits(spec, c("t2.smooth.spec", "t2.smooth"))

# t2() reparameterizes its margins by their products, and puts its columns in another order, which
# is the basis's `map`. It is centred as gam() predicts it, not as gam() fits it.
t2_basis <- function(spec, source) {
  held <- lapply(spec$margin, held_basis, source)
  if (any(vapply(held, is.null, NA)) || !is.null(spec$ord)) {
    return(NULL)
  }
  margins <- lapply(held, `[[`, "margin")
  count <- 2 * sum(vapply(margins, margin_width, 0)) + 2
  rows <- lapply(seq_along(margins), function(k) {
    rows_like(margins[[k]], count)[order(sin(k * seq_len(count))), , drop = FALSE]
  })
  spec$margin <- Map(ready_spec, lapply(held, `[[`, "smooth"), rows)
  data <- extreme_data(spec$term, source)[rep_len(1:2, count), , drop = FALSE]
  smooth <- mgcv::smooth.construct(spec, data, source$knots)
  margins <- reparameterized(margins, smooth)
  marks <- function(x) drop(cos(seq_len(count)) %*% x)
  product <- mgcv::tensor.prod.model.matrix(Map(`%*%`, rows, smooth$P))
  places <- max.col(-abs(outer(marks(smooth$X), marks(product), "-")), "first")
  means <- column_means(new_design(list(new_term(margins)), nrow(source$frame)))[places]
  if (!is.null(smooth[["Cp"]])) smooth[c("C", "Cp")] <- NULL
  list(
    smooth = smooth, margins = margins, means = means, norm = infinity_norm(margins),
    map = diag(length(places))[, places, drop = FALSE]
  )
}

# mgcv centres a smooth whose `by` is constant to within rounding, so leave the doubtful to it.
is_plain_by <- function(name, source) {
  ends <- range_of(source$covariates[[name]])
  name == "NA" || is.factor(source$frame[[name]]) ||
    !is.null(ends) && diff(ends) > 1e-6 * max(abs(ends))
}

# A plain random effect has no null space, and smoothCon() fails to see that in one column. Where a
# smooth has one constraint for fitting and another for prediction, the second serves both.
finished_smooth <- function(spec, data, source) {
  is_ridge <- is_random(spec[["smooth"]]) && is.null(spec[["smooth"]]$xt)
  pooled <- if (!is.null(attr(spec, "pooled"))) pooled_matrices(spec, source$frame)
  mgcv::smoothCon(
    spec, if (is.null(pooled)) data else pooled, source$knots,
    n = nrow(data), dataX = if (!is.null(pooled)) data,
    absorb.cons = TRUE, null.space.penalty = source$select && !is_ridge,
    modCon = if (is_t2(spec)) 2 else 0
  )[[1]]
}

term_with_by <- function(basis, constraint, name, source) {
  by <- Reduce(`*`, Filter(Negate(is.null), list(basis$by, source$covariates[[name]]$x)))
  new_term(basis$margins, by, constraint)
}

compact_basis <- function(spec, source) {
  if (!is.null(attr(spec, "pooled"))) {
    return(pooled_basis(spec, source))
  }
  make <- switch(class(spec)[1],
    tensor.smooth.spec = tensor_basis, t2.smooth.spec = t2_basis, re.smooth.spec = random_basis,
    fs.smooth.spec = random_curve_basis, sz.smooth.spec = contrast_curve_basis, single_basis
  )
  make(spec, source)
}

# A basis's finished `smooth`, the `constraint` that takes its margins' product to the smooth's
# columns, and those columns' `means` if they are known. `data` has two rows.
finished_basis <- function(basis, data, source) {
  row <- if (is.null(basis$means)) rep(1, ncol(basis$smooth$X)) else basis$means
  ready <- ready_spec(basis$smooth, twice(row * basis$norm / sum(abs(row))))
  smooth <- finished_smooth(ready, data, source)
  is_centred <- ncol(smooth$X) < length(row) && !isTRUE(basis$has_contrasts)
  centre <- if (is_centred) centring(basis$smooth, row, source)
  has_means <- is_centred && smooth$by == "NA" && is.null(basis$is_pooled)
  list(
    smooth = smooth, constraint = Reduce(`%*%`, Filter(Negate(is.null), list(basis$map, centre))),
    means = if (has_means) drop(basis$means %*% centre)
  )
}

# For one level of any factor that it repeats over: a specification's `smooth`, the term that holds
# it as `core`, and its columns' `means` if they are known. Or else NULL.
compact_smooth <- function(spec, source) {
  if (is.matrix(source$frame[[spec$term[1]]]) && is.null(attr(spec, "pooled"))) {
    return(summed_smooth(spec, source))
  }
  basis <- if (is_plain_by(spec$by, source)) compact_basis(spec, source)
  if (is.null(basis)) {
    return(NULL)
  }
  data <- at_one_level(extreme_data(c(spec$term, spec$by), source), spec)
  made <- finished_basis(basis, data, source)
  made$core <- term_with_by(basis, made$constraint, spec$by, source)
  # Other smooths are evaluated at new data with their constraints.
  if (is.null(made$smooth[["margin"]])) made$constraint <- NULL
  if (agrees_with_mgcv(made$smooth, made$core, source)) c(made, is_dense = FALSE)
}

# If a smooth's variables have few distinct rows: each row's `index`, and `rows` with one of each.
example_rows <- function(smooth, source) {
  by <- setdiff(smooth$by, c("NA", factors_among(smooth$by, source$frame)))
  names <- setdiff(c(smooth$term, by), grouping_factors(smooth, source$frame))
  found <- distinct_rows(covariates_of(unique(names), source))
  if (has_few_points(found)) {
    rows <- rep(1L, nrow(found$values))
    rows[found$index + 1L] <- seq_along(found$index)
    list(index = found$index, rows = rows)
  }
}

# The term for a matrix that `rows_of` gives, from the numbers of some rows or from TRUE.
tabled_term <- function(rows_of, smooth, source) {
  examples <- example_rows(smooth, source)
  if (is.null(examples)) {
    return(dense_term(list(rows_of(TRUE))))
  }
  table <- as_double_matrix(rows_of(examples$rows), "X")
  new_term(list(list(table = table, index = examples$index)))
}

# As compact_smooth(), for any smooth: mgcv makes its matrix from all the rows.
dense_smooth <- function(spec, source) {
  smooth <- finished_smooth(spec, at_one_level(source$frame, spec), source)
  has_second <- !is.null(smooth[["Xp"]]) && !is_t2(spec)
  if (has_second || !is.null(c(smooth[["L"]], attr(smooth$X, "offset")))) {
    stay_dense(smooth$label, " has linked penalties, an offset or a second constraint")
  }
  core <- tabled_term(function(rows) smooth$X[rows, , drop = FALSE], spec, source)
  smooth[c("Xp", "Sp", "Xb")] <- NULL
  list(smooth = smooth, core = core, is_dense = TRUE)
}

any_smooth <- function(spec, source) {
  made <- compact_smooth(spec, source)
  if (is.null(made)) dense_smooth(spec, source) else made
}

# What `make` gives, with the `spec`, its `smooths` for all levels, and one `term` for them all.
made_smooth <- function(spec, source, make = any_smooth) {
  check_levels(spec, source$frame)
  made <- make(spec, source)
  made$spec <- spec
  made$smooth$X <- matrix(0, 0, ncol(made$smooth$X))
  with_smooths_of(made, widened_smooths(made$smooth, spec, source$frame), source$frame)
}

with_smooths_of <- function(made, smooths, frame) {
  made$smooths <- smooths
  made$term <- whole_term(made$core, smooths, frame)
  made
}

# Compares the term of one level with mgcv's own predictions, on rows that include each covariate's
# extremes.
agrees_with_mgcv <- function(smooth, term, source) {
  names <- setdiff(c(smooth$term, smooth$by), "NA")
  numbers <- source$covariates[intersect(names, names(source$covariates))]
  extremes <- unlist(lapply(numbers, `[[`, "extreme_rows"))
  rows <- unique(c(spread_over(nrow(source$frame), 61), extremes))
  data <- source$frame[rows, names, drop = FALSE]
  x <- mgcv::PredictMat(smooth, at_one_level(data, smooth))
  b <- sin(outer(seq_len(ncol(x))^2, 1:3))
  design <- new_design(list(term_rows(term, rows)), length(rows))
  error <- if (ncol(design) == ncol(x)) max(abs(design_times(design, b) - x %*% b))
  isTRUE(error <= 1e-5 * norm(x, "I"))
}
