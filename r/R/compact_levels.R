# Smooths that repeat for each level of a factor: random effects, `fs`, and a factor `by`. mgcv
# makes them for one level, and they are widened here, so nothing is quadratic in the levels.

# ---- A penalty that repeats down the diagonal ----

repeated_penalty <- function(block, repeats) {
  structure(list(block = block, repeats = as.integer(repeats)), class = "gamnum_repeated")
}

is_repeated <- function(penalty) inherits(penalty, "gamnum_repeated")

penalty_block <- function(penalty) if (is_repeated(penalty)) penalty$block else penalty

penalty_repeats <- function(penalty) if (is_repeated(penalty)) penalty$repeats else 1L

dim.gamnum_repeated <- function(x) dim(x$block) * x$repeats

as.matrix.gamnum_repeated <- function(x, ...) {
  result <- matrix(0, nrow(x), ncol(x))
  shifts <- rep(nrow(x$block) * (seq_len(x$repeats) - 1), each = length(x$block))
  result[cbind(c(row(x$block)) + shifts, c(col(x$block)) + shifts)] <- x$block
  result
}

# A smooth holds gam()'s own matrix unless that is large.
as_in_smooth <- function(penalty) {
  if (ncol(penalty) <= compact_limits$penalty_order) as.matrix(penalty) else penalty
}

# ---- One level ----

# These take a specification or a smooth.
is_random <- function(spec) inherits(spec, c("re.smooth.spec", "random.effect"))

is_random_curve <- function(spec) inherits(spec, c("fs.smooth.spec", "fs.interaction"))

factors_among <- function(names, frame) {
  names(Filter(is.factor, as.list(frame)[intersect(names, names(frame))]))
}

# The factors within a smooth over whose levels both its basis and its penalties repeat.
grouping_factors <- function(spec, frame) {
  factors <- factors_among(spec$term, frame)
  others <- as.list(frame)[setdiff(spec$term, factors)]
  repeats <- is_random(spec) && is.null(spec[["xt"]]) && all(vapply(others, is_plain_number, NA)) ||
    is_random_curve(spec) && length(factors) == 1
  if (repeats && !any(vapply(frame[factors], is.matrix, NA))) factors
}

# model.matrix() refuses a factor of one level, and the number 1 gives the same column.
at_one_level <- function(data, spec) {
  rows <- NROW(data[[1]])
  level <- structure(rep(1L, rows), levels = "", class = "factor")
  for (name in grouping_factors(spec, data)) {
    data[[name]] <- if (is_random(spec)) rep(1, rows) else level
  }
  for (name in factors_among(spec$by, data)) data[[name]] <- level
  data
}

# The fitted smooth that takes data from at_one_level(), with no side constraints.
one_level_smooth <- function(smooth) {
  if (!is.null(smooth[["by.level"]])) smooth$by.level <- ""
  if (is_random_curve(smooth)) smooth$flev <- ""
  `attr<-`(smooth, "del.index", NULL)
}

# ---- All the levels ----

# Each row's level, from 0, among those from `first` on. Other rows get an NA or a negative number.
level_indicator <- function(f, first = 1L) {
  list(levels = nlevels(f) - first + 1L, index = as.integer(f) - first)
}

# In an interaction, the first factor's level changes fastest.
crossed_indicator <- function(fast, slow) {
  list(levels = fast$levels * slow$levels, index = fast$index + fast$levels * slow$index)
}

check_levels <- function(spec, frame) {
  factors <- frame[factors_among(c(spec$term, spec$by), frame)]
  if (prod(vapply(factors, nlevels, 0L)) > compact_limits$levels) {
    abort("too_large", paste(
      spec$label, "has more than", compact_limits$levels, "combinations of levels: for nested",
      "factors, use one factor of the combinations that occur"
    ))
  }
}

# A term's columns once for each level. A row with no level is zero.
repeated_term <- function(term, indicator) {
  if (!is.null(term$constraint)) {
    if (indicator$levels * nrow(term$constraint) > compact_limits$penalty_order) {
      term <- dense_term(list(term_matrix(term, length(indicator$index))))
    } else {
      term$constraint <- diag(indicator$levels) %x% term$constraint
    }
  }
  if (!isTRUE(min(indicator$index) >= 0L)) {
    has_level <- !is.na(indicator$index) & indicator$index >= 0L
    indicator$index[!has_level] <- 0L
    term$by <- has_level * if (is.null(term$by)) 1 else term$by
  }
  new_term(c(list(indicator), term$margins), term$by, term$constraint)
}

# A factor `by` makes a smooth for each level, but for an ordered factor's first.
first_by_level <- function(by) 1L + is.ordered(by)

# The term for all levels, from that for one.
widened_term <- function(term, spec, frame) {
  by <- frame[factors_among(spec$by, frame)]
  indicators <- c(
    lapply(frame[grouping_factors(spec, frame)], level_indicator),
    Map(level_indicator, by, lapply(by, first_by_level))
  )
  if (length(indicators) == 0) term else repeated_term(term, Reduce(crossed_indicator, indicators))
}

widened_smooth <- function(smooth, factors) {
  repeats <- as.integer(prod(vapply(factors, nlevels, 0L)))
  width <- ncol(smooth$X) * repeats
  smooth$X <- smooth$C <- matrix(0, 0, width)
  smooth$bs.dim <- width
  smooth$rank <- smooth$rank * repeats
  if (length(smooth[["S"]]) > 0) smooth$S <- lapply(smooth$S, repeated_penalty, repeats)
  if (is_random(smooth)) {
    smooth$df <- width
  } else {
    smooth[c("flev", "fac", "Xb")] <- list(levels(factors[[1]]), factors[[1]], NULL)
  }
  smooth
}

# The smooths for all levels, from that for one.
widened_smooths <- function(smooth, spec, frame) {
  factors <- frame[grouping_factors(spec, frame)]
  if (length(factors) > 0) smooth <- widened_smooth(smooth, factors)
  if (length(factors_among(spec$by, frame)) == 0) {
    return(list(smooth))
  }
  levels <- levels(frame[[spec$by]])
  levels <- levels[seq_along(levels) >= first_by_level(frame[[spec$by]])]
  .mapply(function(label, level) {
    smooth$label <- label
    smooth$by.level <- level
    smooth
  }, list(paste0(smooth$label, levels), levels), NULL)
}

# About the most columns that one term of a model has for the levels of its factors.
most_level_columns <- function(specs, parametric, frame) {
  of_spec <- function(spec) {
    by <- if (!is.null(spec[["id"]])) factors_among(spec$by, frame)
    factors <- c(grouping_factors(spec, frame), by)
    each <- if (is_random(spec)) 1 else if (isTRUE(spec$bs.dim > 0)) spec$bs.dim else 10
    if (length(factors) == 0) 0 else each * prod(vapply(frame[factors], nlevels, 0L))
  }
  max(0, vapply(specs, of_spec, 0), vapply(frame[parametric], nlevels, 0L))
}

# ---- Their bases, as in compact_smooths.R ----

# The `margins` and `by` for one level. With penalties of the user's, a random effect does not
# repeat, and holds all its levels itself.
random_margins <- function(spec, source) {
  frame <- source$frame
  factors <- factors_among(spec$term, frame)
  slopes <- source$covariates[intersect(spec$term, names(source$covariates))]
  if (length(factors) + length(slopes) < spec$dim) {
    return(NULL)
  }
  term <- new_term(by = Reduce(`*`, lapply(slopes, `[[`, "x")))
  for (name in setdiff(factors, grouping_factors(spec, frame))) {
    term <- repeated_term(term, level_indicator(frame[[name]]))
  }
  term
}

random_basis <- function(spec, source) {
  basis <- random_margins(spec, source)
  if (!is.null(basis)) {
    data <- at_one_level(extreme_data(spec$term, source), spec)
    c(basis, list(
      smooth = mgcv::smooth.construct(spec, data, source$knots),
      norm = if (is.null(basis$by)) 1 else max(-min(basis$by), max(basis$by))
    ))
  }
}

# The specification of the basis that `fs` or `sz` gives each level.
base_spec <- function(spec, frame) {
  basis <- c(if (is.list(spec$xt)) spec$xt[["bs"]] else spec$xt, "tp")[1]
  if (!is.list(spec$xt)) spec["xt"] <- list(NULL)
  spec$term <- setdiff(spec$term, factors_among(spec$term, frame))
  spec$dim <- length(spec$term)
  spec$base.bs <- paste0(basis, ".smooth.spec")
  `class<-`(spec, spec$base.bs)
}

# That basis again, from a fitted smooth.
base_smooth <- function(smooth) {
  base <- smooth$base
  smooth[names(base)] <- base
  structure(smooth, class = c(base$bs, "mgcv.smooth"), qrc = NULL, nCons = NULL)
}

# Lets mgcv's constructor for `fs` or `sz` work on a base that is already made, with these rows.
constructed_on_base <- function(spec, base, rows, source) {
  data <- at_one_level(extreme_data(spec$term, source), spec)
  spec$smooth <- `[[<-`(base, "X", rows)
  spec$xt <- list(bs = "gamnum_ready")
  data <- data[rep_len(1:2, nrow(rows)), , drop = FALSE]
  # Some versions of mgcv find their method for `sz` only from within.
  smooth <- mgcv::smooth.construct2(spec, data, source$knots)
  `class<-`(smooth, setdiff(class(smooth), "mgcv.smooth"))
}

# Rounding decides the signs of the columns of `fs`. If the base's null space has several axes, it
# decides those too, and each has its own penalty. Only mgcv's arithmetic on all the rows repeats
# gam()'s choice, so that is used while it is cheap.
random_curve_basis <- function(spec, source) {
  rows <- nrow(source$frame)
  if (is.null(grouping_factors(spec, source$frame)) || rows < compact_limits$rows) {
    return(NULL)
  }
  base <- base_spec(spec, source$frame)
  held <- if (base$dim > 0) held_basis(base, source)
  if (is.null(held) || held$smooth$null.space.dim > 1 && rows <= compact_limits$cheap_rows) {
    return(NULL)
  }
  smooth <- constructed_on_base(spec, held$smooth, rows_like(held$margin), source)
  margins <- reparameterized(list(held$margin), smooth)
  list(smooth = smooth, margins = margins, norm = infinity_norm(margins))
}

# `sz` multiplies its base by sum-to-zero contrasts of each factor. The last changes fastest.
contrast_margins <- function(spec, frame) {
  lapply(frame[factors_among(spec$term, frame)], function(f) {
    list(table = unname(stats::contr.sum(nlevels(f))), index = level_indicator(f)$index)
  })
}

contrast_curve_basis <- function(spec, source) {
  base <- base_spec(spec, source$frame)
  held <- if (base$dim > 0 && base$dim < spec$dim) held_basis(base, source)
  if (!is.null(held)) {
    list(
      smooth = constructed_on_base(spec, held$smooth, twice(held$means), source),
      margins = c(contrast_margins(spec, source$frame), list(held$margin)),
      norm = infinity_norm(list(held$margin)), has_contrasts = TRUE
    )
  }
}
