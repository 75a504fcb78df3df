# What mgcv::gam(fit = FALSE) gives, but with the terms of compact_terms.R in place of X.

compact_limits <- list2env(list(
  # With fewer rows, and fewer columns for the levels of any factor, a dense X is about as fast.
  rows = 20000, level_columns = 200,
  # The largest penalty or constraint of a repeated smooth that is held whole.
  penalty_order = 1000,
  # The most levels of a term, and of a parametric factor whose contrasts are looked up.
  levels = 1e8, looked_up_levels = 50,
  # The most rows on which mgcv is left to make a smooth, so that it rounds just as gam() does.
  cheap_rows = 1e5,
  # The most columns of nested smooths among which pure interactions are tested too.
  nested_columns = 400,
  # The most coefficients between penalties that share a parameter, whose sum is held whole.
  linked_gap = 20000,
  # The most entries of an X that is worth trying when the compact set-up has failed.
  dense_entries = 1e10
))

# The set-up for the arguments `given`, which `caller` evaluates. It is compact if the rows or
# levels are many, and everything in the model is covered. An error is left for mgcv to find again
# and report, unless mgcv would run out of memory first.
gam_setup <- function(given, caller, discrete) {
  started <- proc.time()[["elapsed"]]
  known <- list2env(list(entries = 0))
  setup <- tryCatch(compact_setup(given, caller, discrete, known), error = function(error) {
    if (known$entries > compact_limits$dense_entries || is_time_limit(error)) stop(error)
    conditionMessage(error)
  })
  if (is.list(setup)) setup <- dense_if_mostly_so(setup)
  reason <- if (is.list(setup)) setup$reason else setup
  if (!is.list(setup)) setup <- eval(as.call(c(quote(mgcv::gam), given, fit = FALSE)), caller)
  if (!is.null(reason)) {
    kernel <- if (is_compact(setup$X)) "compact" else "dense"
    .Call(C_log_design, kernel, reason, dim(setup$X), proc.time()[["elapsed"]] - started)
  }
  setup
}

# Then terms would save little time, and the fit would keep most of X.
dense_if_mostly_so <- function(setup) {
  terms <- setup$X$terms
  is_dense <- vapply(terms, is_dense_term, NA)
  dense_cols <- sum(vapply(terms[is_dense], term_width, 0))
  if (dense_cols <= ncol(setup$X) / 2 || length(setup$rounded) > 0) {
    return(setup)
  }
  setup$X <- do.call(cbind, lapply(terms, term_matrix, setup$n))
  setup$reason <- "most columns have no compact form"
  setup
}

# The variables of a formula, before any row is left out.
formula_variables <- function(names, given, caller) {
  data <- eval(given$data, caller)
  if (!is.environment(data)) data <- as.list(data)
  sapply(names, simplify = FALSE, function(name) {
    tryCatch(eval(as.name(name), data, environment(given$formula)), error = function(e) NULL)
  })
}

is_plain_number <- function(x) is.numeric(x) && is.null(dim(x)) && all(oldClass(x) == "AsIs")

# gam() fits t2() under one constraint and predicts it under another. They give the same model if it
# has the constant, and `select` does not penalize that.
check_covered <- function(specs, setup, source) {
  for (spec in Filter(is_t2, specs)) {
    is_free <- spec$by %in% names(source$covariates) && is_plain_by(spec$by, source)
    if (!is_free && (source$select || !has_constant(setup, spec$by))) {
      stay_dense(spec$label, " has a second constraint")
    }
  }
}

# Leaves out constants such as pi.
row_variables <- function(variables, rows) {
  variables <- variables[vapply(variables, NROW, 0) == rows]
  for (name in names(Filter(Negate(is.atomic), variables))) {
    stay_dense(backquoted(name), " is not a vector or a matrix")
  }
  variables
}

# Looking for rows and levels to drop takes most of model.frame()'s time, and most data have none.
model_frame <- function(formula, given, caller) {
  frame_with <- function(...) {
    used <- setdiff(c("data", "weights", "offset", "subset", "na.action"), names(list(...)))
    arguments <- c(given[intersect(used, names(given))], list(...))
    eval(as.call(c(quote(stats::model.frame), formula = formula, arguments)), caller)
  }
  drops_levels <- is.null(given$drop.unused.levels) || eval(given$drop.unused.levels, caller)
  action <- if (is.null(given$na.action)) getOption("na.action") else eval(given$na.action, caller)
  usual <- c("na.omit", "na.exclude", "na.fail")
  is_usual <- any(vapply(c(usual, mget(usual, asNamespace("stats"))), identical, NA, action))
  if (is_usual && is.null(given$subset)) {
    frame <- frame_with(na.action = stats::na.pass)
    if (!any(vapply(frame, has_gaps, NA))) return(unshared(frame, eval(given$data, caller)))
  }
  frame <- frame_with(drop.unused.levels = drops_levels)
  if (!is_usual && anyNA(frame, recursive = TRUE)) stay_dense("the frame has missing values")
  frame
}

# A data.table changes its columns in place, which would change those that a fit keeps.
unshared <- function(frame, data) {
  if (inherits(data, "data.table")) frame[] <- lapply(frame, function(x) replace(x, 1, x[1]))
  frame
}

has_gaps <- function(x) {
  if (!is.factor(x)) {
    return(anyNA(x))
  }
  counts <- tabulate(x, nlevels(x))
  any(counts == 0) || sum(counts) < length(x)
}

frame_offset <- function(frame) {
  offset <- stats::model.offset(frame)
  if (is.null(offset)) rep(0, nrow(frame)) else as.double(offset)
}

# A factor's commonest level, or a number's least, median and greatest values. A matrix among the
# `parametric` variables has the median of each column.
variable_summaries <- function(variables, source, parametric) {
  wide <- intersect(parametric, names(Filter(is.matrix, variables)))
  medians <- lapply(variables[wide], function(x) {
    t(unname(apply(x, 2, stats::quantile, 0.5, na.rm = TRUE, type = 3)))
  })
  variables[wide] <- list(0)
  is_level <- vapply(variables, function(x) is.factor(x) || is.character(x), NA)
  known <- Filter(x = intersect(names(variables), names(source$covariates)), function(name) {
    identical(variables[[name]], source$frame[[name]])
  })
  others <- !is_level & !names(variables) %in% known
  variables[others] <- .Call(C_summaries, lapply(variables[others], function(x) {
    as.double(if (!anyNA(x)) x else if (all(is.na(x))) NA else x[!is.na(x)])
  }))
  variables[known] <- lapply(source$covariates[known], function(found) {
    append(range_of(found), found$median, 1)
  })
  variables[is_level] <- lapply(variables[is_level], function(x) {
    x <- as.factor(x)
    structure(which.max(tabulate(x, nlevels(x))), levels = levels(x), class = "factor")
  })
  replace(variables, wide, medians)
}

smooth_variables <- function(specs) setdiff(unlist(lapply(specs, `[`, c("term", "by"))), "NA")

smooth_source <- function(names, frame, knots = NULL, select = NULL) {
  numbers <- Filter(is_plain_number, as.list(frame[names]))
  covariates <- distinct_values(numbers)
  ends <- unlist(lapply(covariates, range_of))
  if (!all(is.finite(ends))) stay_dense("a covariate is missing or infinite")
  select <- !is.null(select) && select
  list(frame = frame, covariates = covariates, knots = knots, select = select, held = new.env())
}

# The nearest of `bins` values. Half are evenly spaced and half are quantiles, which suits both the
# tail and the bulk of a skewed covariate.
rounded <- function(covariate, bins) {
  if (length(covariate$values) <= bins) {
    return(covariate$x)
  }
  ends <- range_of(covariate)
  even <- seq(ends[1], ends[2], length.out = bins %/% 2 + 2)
  grid <- sort(c(even[-c(1, length(even))], ordered_quantiles(covariate$values, bins - bins %/% 2)))
  grid[findInterval(covariate$x, (grid[-1] + grid[-bins]) / 2) + 1]
}

# Rounds the covariates of each basis that has several, at too many points to look up. They are
# rounded for every smooth, so that nested smooths stay nested.
with_rounding <- function(source, specs, discrete) {
  bases <- do.call(c, lapply(specs, function(spec) c(spec[["margin"]], list(spec))))
  is_surface <- function(spec) is.null(spec[["margin"]]) && !is_random(spec)
  for (spec in Filter(is_surface, bases)) {
    covariates <- source$covariates[intersect(spec$term, names(source$covariates))]
    names <- names(covariates)
    if (length(names) < 2 || has_few_points(distinct_rows(covariates))) next
    bins <- if (isTRUE(discrete)) max(4, round(10000^(1 / length(names)))) else discrete
    source$frame[names] <- lapply(covariates, rounded, bins)
    source$covariates[names] <- distinct_values(source$frame[names])
    source$rounded <- union(source$rounded, names)
  }
  source
}

# The set-up's fields that come from the frame alone.
frame_fields <- function(frame) {
  weights <- stats::model.weights(frame)
  list(
    mf = frame, terms = attr(frame, "terms"), n = nrow(frame), y = drop(frame[[1]]),
    w = if (is.null(weights)) rep(1, nrow(frame)) else weights, offset = frame_offset(frame)
  )
}

# A design's column means, given those of some terms.
completed_means <- function(design, means) {
  means[lengths(means) == 0] <- lapply(design$terms[lengths(means) == 0], simple_means)
  unknown <- which(lengths(means) == 0)
  if (length(unknown) > 0) {
    terms <- design$terms[unknown]
    owners <- rep(unknown, vapply(terms, term_width, 0))
    means[unknown] <- split(column_means(new_design(terms, nrow(design))), owners)
  }
  unlist(means, use.names = FALSE)
}

# Whether a formula's factors could give it many columns, as far as can be told without its frame.
may_have_many_levels <- function(formula, variables) {
  count <- function(x) if (is.character(x)) length(unique(x)) else max(1, nlevels(x))
  any(c("factor", "as.factor", "interaction") %in% all.names(formula)) ||
    prod(vapply(variables, count, 0)) >= compact_limits$level_columns / 20
}

# R grows its heap a fifth at a time, each after a full collection, which takes 0.1 s once mgcv is
# loaded. This grows it once for the vectors of a set-up and a fit, up to 4 GB.
grow_heap <- function(rows, variables) {
  bytes <- min(8 * rows * (4 * variables + 20), 4e9)
  if (bytes < mem.maxVSize() * 2^20 / 4) try(.Call(C_grow_heap, bytes), silent = TRUE)
}

# NULL if the rows and levels are few. `known$entries` is told a least size for X.
compact_setup <- function(given, caller, discrete = FALSE, known = new.env()) {
  variables <- formula_variables(all.vars(given$formula), given, caller)
  rows <- max(0, vapply(variables, NROW, 0))
  if (rows < compact_limits$rows && !may_have_many_levels(given$formula, variables)) return(NULL)
  grow_heap(rows, length(variables))
  parts <- mgcv::interpret.gam(given$formula)
  specs <- with_shared_bases(parts$smooth.spec)
  frame <- model_frame(parts$fake.formula, given, caller)
  level_columns <- most_level_columns(specs, parametric_variables(parts$pf, frame), frame)
  has_many_rows <- nrow(frame) >= compact_limits$rows
  if (!has_many_rows && level_columns < compact_limits$level_columns) return(NULL)
  if (!is.null(given[["control"]])) stay_dense("`control` changes the bases or penalties")
  known$entries <- level_columns * max(level_columns, nrow(frame))
  argument <- function(name) eval(given[[name]], caller)
  variables <- row_variables(variables[all.vars(parts$pred.formula)], rows)
  source <- smooth_source(smooth_variables(specs), frame, argument("knots"), argument("select"))
  if (!isFALSE(discrete)) source <- with_rounding(source, specs, discrete)
  if (isTRUE(as.logical(argument("drop.intercept"))[1])) given$family$drop.intercept <- TRUE
  setup <- parametric_part(parts$pf, frame, drops_intercept = isTRUE(given$family$drop.intercept))
  setup <- c(setup, frame_fields(frame))
  setup$pP <- parametric_penalties(argument("paraPen"), setup)
  check_covered(specs, setup, source)
  made <- with_side_constraints(lapply(specs, made_smooth, source), source, has_constant(setup))
  setup <- with_smooths(setup, do.call(c, lapply(made, `[[`, "smooths")))
  means <- c(vector("list", length(setup$X)), lapply(made, `[[`, "means"))
  setup$X <- new_design(with_shared_indexes(c(setup$X, lapply(made, `[[`, "term"))), setup$n)
  dense_specs <- specs[vapply(made, `[[`, NA, "is_dense")]
  with_penalties(c(setup, list(
    family = given$family, formula = given$formula, pred.formula = parts$pred.formula,
    rounded = source$rounded, cmX = completed_means(setup$X, means),
    var.summary = variable_summaries(variables, source, all.vars(parts$pf)),
    recipes = term_recipes(made),
    reason = compact_reason(has_many_rows, dense_specs, source$rounded)
  )))
}

# What fitted_term() needs, beside the smooths themselves, to make each term at other data.
term_recipes <- function(made) {
  owners <- rep(seq_along(made), lengths(lapply(made, `[[`, "smooths")))
  lapply(seq_along(made), function(k) {
    each <- made[[k]]
    list(smooths = which(owners == k), constraint = each$constraint, is_dense = each$is_dense)
  })
}

compact_reason <- function(has_many_rows, dense_specs, rounded) {
  labels <- vapply(dense_specs, `[[`, "", "label")
  paste0(
    "the model has ",
    if (has_many_rows) sprintf("at least %.0f rows", compact_limits$rows) else "many levels",
    if (length(rounded) > 0) paste0("; rounded: ", toString(rounded, width = 200)),
    if (length(labels) > 0) paste0("; made from all the rows: ", toString(labels, width = 200))
  )
}
