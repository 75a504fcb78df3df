# The margins of smooths. mgcv's constructors see a few stand-in rows, chosen so that they make the
# basis and penalty that all the rows would have given. Whatever else depends on all the rows is
# computed from the margin that holds the basis.

# What a basis takes from its covariates, or NA if that is not known.
basis_kind <- function(spec) {
  switch(sub("[.]smooth[.]spec$", "", class(spec)[1]),
    cr = , cs = , cc = "quantiles",
    ps = , cp = , bs = "range",
    ad = if (spec$dim == 1 && is.null(spec$xt)) "range" else NA,
    tp = , ts = if (length(spec$p.order) == 1) "points" else NA,
    gp = , ds = "points",
    mrf = , re = if (spec$dim == 1) "levels" else NA,
    NA
  )
}

named_as_terms <- function(columns, spec) stats::setNames(columns, spec$term)

# Those of quantile(), to the last bit, for distinct values that are in order.
ordered_quantiles <- function(values, count) {
  place <- 1 + (length(values) - 1) * seq(0, 1, length.out = count)
  fraction <- place - floor(place)
  (1 - fraction) * values[floor(place)] + fraction * values[ceiling(place)]
}

# The default knots are quantiles of the distinct values. Two knots are a cyclic basis's ends.
construct_on_quantiles <- function(spec, values, knots) {
  data <- named_as_terms(list(values[spread_over(length(values), max(200, spec$bs.dim))]), spec)
  smooth <- mgcv::smooth.construct(spec, data, knots)
  given <- knots[[spec$term]]
  if (length(given) == length(smooth$xp)) {
    return(smooth)
  }
  if (length(given) > 0) values <- sort(unique(c(given, values)))
  knots <- named_as_terms(list(ordered_quantiles(values, length(smooth$xp))), spec)
  mgcv::smooth.construct(spec, data, knots)
}

construct_on_range <- function(spec, values, knots) {
  grid <- seq(values[1], values[length(values)], length.out = max(200, 4 * spec$bs.dim))
  mgcv::smooth.construct(spec, named_as_terms(list(grid), spec), knots)
}

# As mgcv draws them: with R's default generators, leaving the user's stream alone.
seeded_sample <- function(n, size, seed) {
  saved <- get0(".Random.seed", globalenv(), inherits = FALSE)
  kinds <- RNGkind()
  on.exit({
    suppressWarnings(RNGkind(kinds[1], kinds[2], kinds[3]))
    rm(".Random.seed", envir = globalenv())
    if (!is.null(saved)) assign(".Random.seed", saved, globalenv())
  })
  set.seed(seed, kind = "default", normal.kind = "default")
  sample.int(n, size)
}

# Whether distinct values may become equal once `centre` is taken from them.
may_merge <- function(covariate, centre) {
  covariate$least_gap <= .Machine$double.eps * max(abs(range_of(covariate) - centre))
}

# All the distinct points, or mgcv's subsample of them, which it draws once they are centred.
knot_points <- function(spec, points, covariates, centres) {
  options <- utils::modifyList(list(max.knots = 2000, seed = 1), as.list(spec$xt))
  if (nrow(points) <= options$max.knots) {
    return(points)
  }
  if (length(points) > 1) {
    centred <- do.call(cbind, unname(Map(`-`, points, centres)))
    places <- attr(mgcv::uniquecombs(centred, TRUE), "index")
    points <- points[match(seq_len(max(places)), places), ]
  } else if (may_merge(covariates[[1]], centres[[1]])) {
    centred <- points[[1]] - centres[[1]]
    merged <- if (is.unsorted(centred, strictly = TRUE)) which(diff(centred) == 0)
    if (length(merged) > 0) points <- list2DF(lapply(points, `[`, -merged - 1))
  }
  size <- min(nrow(points), options$max.knots)
  list2DF(lapply(points, `[`, seeded_sample(nrow(points), size, options$seed)))
}

# `values` after two more, which make their mean `centre` to the last bit. The signs of a thin plate
# basis can depend on that.
with_mean <- function(values, centre) {
  values <- c(centre, centre, values)
  for (k in c(2, 1, 1, 1, 1)) values[k] <- values[k] + (centre - mean(values)) * length(values)
  values
}

# mgcv evaluates the basis at no fewer rows than knots. So it can give the `table` at the points
# for little more, beside the `smooth`.
construct_on_points <- function(spec, points, covariates, knots, wants_table) {
  centres <- lapply(covariates, function(each) mean(each$x))
  if (!all(spec$term %in% names(knots))) knots <- knot_points(spec, points, covariates, centres)
  knots <- as.list(knots[spec$term])
  gives_table <- wants_table && nrow(points) >= length(knots[[1]])
  data <- Map(with_mean, if (gives_table) points else knots, centres)
  smooth <- mgcv::smooth.construct(spec, data, knots)
  list(smooth = smooth, table = if (gives_table) smooth$X[-(1:2), , drop = FALSE])
}

# The `means` of a margin's columns and of their `squares`. In each interval of a cubic these have
# degree six at most, so seven points whose weights match the data's power sums give them exactly.
margin_moments <- function(margin, covariate, counts) {
  if (is.null(margin$knots)) {
    rows <- margin$table
    weights <- counts
  } else {
    breaks <- unique(margin$knots)
    nodes <- cos(pi * (1:7 - 0.5) / 7)
    sums <- .Call(C_power_sums, covariate$values, covariate$counts, breaks)
    weights <- as.vector(solve(t(outer(nodes, 0:6, "^")), sums))
    points <- outer((nodes + 1) / 2, diff(breaks)) + rep(breaks[-length(breaks)], each = 7)
    rows <- splines::splineDesign(margin$knots, points) %*% margin$table
  }
  weights <- weights / length(covariate$x)
  list(means = drop(weights %*% rows), squares = drop(weights %*% rows^2))
}

# A thin plate basis has columns whose mean square over all the rows is 1.
with_unit_columns <- function(held) {
  scales <- 1 / sqrt(held$squares)
  held$means <- held$means * scales
  scaled <- function(x) x * rep(scales, each = nrow(x))
  held$margin$table <- scaled(held$margin$table)
  held$smooth$UZ <- scaled(held$smooth$UZ)
  held$smooth$S <- lapply(held$smooth$S, rescaled_penalty, scales, held$smooth)
  held
}

# In a shrinkage basis, the polynomials come last, and their penalty is in proportion to the least
# eigenvalue of the rest.
rescaled_penalty <- function(penalty, scales, smooth) {
  result <- penalty * outer(scales, scales)
  if (inherits(smooth, "ts.smooth")) {
    rough <- seq_len(length(scales) - (nrow(smooth$UZ) - nrow(smooth$Xu)))
    least <- function(a) min(eigen(a[rough, rough], symmetric = TRUE, only.values = TRUE)$values)
    result[-rough, -rough] <- penalty[-rough, -rough] * least(result) / least(penalty)
  }
  result
}

# A smooth's basis at the points in a list, with any constraint but no `by`.
basis_at <- function(smooth, points) {
  smooth$by <- "NA"
  unname(mgcv::PredictMat(smooth, list2DF(named_as_terms(points, smooth))))
}

# Remembers the rows that it has evaluated, since a thin plate basis is costly.
basis_function <- function(smooth) {
  points <- numeric()
  basis <- NULL
  function(x) {
    new <- setdiff(x, points)
    if (length(new) > 0) {
      points <<- c(points, new)
      basis <<- rbind(basis, basis_at(smooth, list(new)))
    }
    basis[match(x, points), , drop = FALSE]
  }
}

# The cubic splines that agree with a basis at `breaks` and in the middle of the outer intervals.
interpolating_cubic <- function(basis, breaks) {
  m <- length(breaks)
  knots <- breaks[c(1, 1, 1, seq_len(m), m, m, m)]
  sites <- sort(c(breaks, (breaks[c(1, m - 1)] + breaks[c(2, m)]) / 2))
  list(knots = knots, table = solve(splines::splineDesign(knots, sites), basis(sites), tol = 0))
}

# A cubic spline's own knots, and otherwise some quantiles.
first_breaks <- function(smooth, values) {
  ends <- values[c(1, length(values))]
  inner <- c(smooth[["xp"]], smooth[["knots"]])
  if (is.null(inner)) inner <- ordered_quantiles(values, 17)
  slack <- 1e-10 * diff(ends)
  inner <- inner[inner > ends[1] + slack & inner < ends[2] - slack]
  unname(sort(unique(c(ends, if (length(inner) > 0) inner else mean(ends)))))
}

# A cubic margin for a smooth of one covariate, or NULL if that needs too many intervals. Those that
# hold data are halved until no function in the basis whose root mean square is 1 is out by more
# than `tolerance`.
cubic_margin <- function(smooth, covariate, tolerance = 4e-6, most_breaks = 1000) {
  values <- covariate$values
  basis <- basis_function(smooth)
  breaks <- first_breaks(smooth, values)
  typical <- basis(c(breaks, covariate$x[spread_over(length(covariate$x), 300)]))
  ridge <- diag(1e-6 * pmax(apply(abs(typical), 2, max), 1e-100), ncol(typical))
  triangle <- qr.R(qr(rbind(typical / sqrt(nrow(typical)), ridge), tol = 0))
  repeat {
    cubic <- interpolating_cubic(basis, breaks)
    occupied <- which(diff(.Call(C_counts_up_to, breaks, values)) > 0)
    probes <- outer(diff(breaks)[occupied], 1:3 / 4) + breaks[occupied]
    errors <- splines::splineDesign(cubic$knots, probes) %*% cubic$table - basis(as.vector(probes))
    sizes <- sqrt(colSums(backsolve(triangle, t(errors), transpose = TRUE)^2))
    is_rough <- rowSums(matrix(sizes > tolerance, ncol = 3)) > 0
    if (!any(is_rough)) {
      return(c(cubic, list(x = covariate$x)))
    }
    breaks <- sort(c(breaks, probes[is_rough, 2]))
    if (length(breaks) > max(most_breaks, 2 * ncol(typical)) || anyDuplicated(breaks)) {
      return(NULL)
    }
  }
}

# Whether a basis is to be tried as a cubic. A few rows are all looked up, which is exact.
wants_cubic <- function(covariates) {
  rows <- length(covariates[[1]]$x)
  length(covariates) == 1 && rows >= compact_limits$rows && !is.factor(covariates[[1]]$x) &&
    length(covariates[[1]]$values) > min(1000, rows / 10)
}

# The margin that holds a smooth's basis at `covariates`, or NULL if no compact one can. `table` may
# have the basis at their distinct rows.
basis_margin <- function(smooth, covariates, found = distinct_rows(covariates), table = NULL) {
  # With no penalty, a B-spline that few rows reach can have a huge coefficient.
  magnifies_errors <- isTRUE(smooth[["fixed"]]) && !is.null(smooth[["knots"]])
  margin <- if (wants_cubic(covariates) && !magnifies_errors) cubic_margin(smooth, covariates[[1]])
  if (is.null(margin) && !is.null(found)) {
    if (is.null(table)) table <- basis_at(smooth, found$values)
    margin <- list(table = table, index = found$index)
  }
  margin
}

has_few_points <- function(found) !is.null(found) && nrow(found$values) <= length(found$index) / 2

# A field of lower rank than its regions takes its basis from their counts too.
construct_on_levels <- function(spec, points, knots) {
  if (inherits(spec, "mrf.smooth.spec") && spec$bs.dim %in% seq_len(nrow(points) - 1)) return(NULL)
  mgcv::smooth.construct(spec, points, knots)
}

# The gp and ds bases are eigenvectors too, but unscaled. Rounding decides those whose eigenvalues
# are tiny, as for a skewed covariate, and the centring of columns that differ hugely in size. Only
# gam()'s own arithmetic repeats that.
is_beyond_rounding <- function(smooth) {
  if (!inherits(smooth, c("gp.smooth", "duchon.spline"))) return(TRUE)
  if (length(smooth[["S"]]) == 0) return(FALSE)
  values <- eigen(smooth$S[[1]], symmetric = TRUE, only.values = TRUE)$values
  sizes <- apply(abs(smooth$X), 2, stats::median)
  values[smooth$rank] > 1e-7 * values[1] && min(sizes) > 1e-8 * max(sizes)
}

# The `smooth`, or NULL if it cannot be made from a few rows, and perhaps its `table` at `found`.
constructed_basis <- function(spec, covariates, found, knots) {
  points <- if (is.null(found)) list2DF(lapply(covariates, `[[`, "values")) else found$values
  if (any(vapply(points, is.factor, NA)) != (basis_kind(spec) == "levels")) return(NULL)
  is_looked_up <- !is.null(found) && !wants_cubic(covariates)
  switch(basis_kind(spec),
    quantiles = list(smooth = construct_on_quantiles(spec, points[[1]], knots)),
    range = list(smooth = construct_on_range(spec, points[[1]], knots)),
    levels = list(smooth = construct_on_levels(spec, points, knots)),
    construct_on_points(spec, points, covariates, knots, is_looked_up)
  )
}

# A specification's `smooth`, with no constraint, the `margin` that holds its basis, and its
# columns' `means`. Or else NULL. Several covariates must have few distinct rows, unless
# `looks_up_all`.
hold_basis <- function(spec, covariates, knots, looks_up_all = FALSE) {
  found <- distinct_rows(covariates)
  if (length(covariates) > 1 && !has_few_points(found) && !looks_up_all) return(NULL)
  held <- constructed_basis(spec, covariates, found, knots)
  if (is.null(held$smooth) || !is_beyond_rounding(held$smooth)) return(NULL)
  margin <- basis_margin(held$smooth, covariates, found, held$table)
  if (is.null(margin)) return(NULL)
  moments <- margin_moments(margin, covariates[[1]], found$counts)
  held <- c(list(smooth = held$smooth, margin = margin), moments)
  if (inherits(held$smooth, c("tprs.smooth", "ts.smooth"))) with_unit_columns(held) else held
}

# That of the row-wise Kronecker product of margins that have tables.
infinity_norm <- function(margins) {
  .Call(C_infinity_norm, margins, nrow(margin_design(margins[[1]])))
}
