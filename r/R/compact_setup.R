# What mgcv::gam(fit = FALSE) gives, but with the terms of compact_terms.R in place of X.

# With fewer rows, a dense X is about as fast.
compact_limits <- list2env(list(rows = 20000))

# The set-up for the arguments `given`, which `caller` evaluates. It is compact if the rows are many
# and everything in the model is covered. Any error is left for mgcv to find again and report.
gam_setup <- function(given, caller, discrete) {
  started <- proc.time()[["elapsed"]]
  setup <- tryCatch(compact_setup(given, caller, discrete), error = conditionMessage)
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

check_covered <- function(given, specs) {
  asked <- intersect(c("paraPen", "drop.intercept"), names(given))
  if (length(asked) > 0) stay_dense("the model has ", backquoted(asked))
  ids <- unlist(lapply(specs, function(spec) as.character(spec[["id"]])))
  if (anyDuplicated(ids)) stay_dense("several terms have the same `id`")
  for (spec in specs) {
    if (inherits(spec, "t2.smooth.spec")) stay_dense(spec$label, " has a second constraint")
  }
}

# Leaves out constants such as pi.
row_variables <- function(variables, rows) {
  for (name in names(variables)) {
    x <- variables[[name]]
    is_level <- is.factor(x) || is.character(x) || is.logical(x)
    is_number <- is_plain_number(x) || inherits(x, c("Date", "POSIXct", "difftime"))
    if (!is.null(dim(x)) || !is_number && !is_level) {
      stay_dense(backquoted(name), " is not one number or level for each row")
    }
  }
  variables[lengths(variables) == rows]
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
  frame_with(drop.unused.levels = drops_levels)
}

# A data.table changes its columns in place, which would change those that a fit keeps.
unshared <- function(frame, data) {
  if (inherits(data, "data.table")) frame[] <- lapply(frame, function(x) replace(x, 1, x[1]))
  frame
}

has_gaps <- function(x) {
  if (!is.factor(x)) {
    return(anyNA(unclass(x)))
  }
  counts <- tabulate(x, nlevels(x))
  any(counts == 0) || sum(counts) < length(x)
}

frame_offset <- function(frame) {
  offset <- stats::model.offset(frame)
  if (is.null(offset)) rep(0, nrow(frame)) else as.double(offset)
}

# A factor's commonest level, or a number's least, median and greatest values.
variable_summaries <- function(variables, covariates) {
  is_level <- vapply(variables, function(x) is.factor(x) || is.character(x), NA)
  is_known <- vapply(names(variables), function(name) {
    identical(as.double(if (!is_level[[name]]) variables[[name]]), covariates[[name]]$x)
  }, NA)
  others <- lapply(variables[!is_level & !is_known], function(x) if (anyNA(x)) x[!is.na(x)] else x)
  numbers <- c(covariates[names(which(is_known))], distinct_values(others))
  variables[names(numbers)] <- lapply(numbers, function(found) {
    median <- found$middle[1 + (length(found$x) %% 4 == 3)]
    append(range_of(found), median, 1)
  })
  variables[is_level] <- lapply(variables[is_level], function(x) {
    x <- as.factor(x)
    factor(levels(x)[which.max(tabulate(x, nlevels(x)))], levels(x))
  })
  variables
}

# The terms of the parametric formula, with what the frame learned of their variables.
parametric_terms <- function(formula, frame) {
  terms <- stats::terms(formula)
  whole <- attr(frame, "terms")
  listed <- function(terms) vapply(as.list(attr(terms, "variables"))[-1], deparse1, "")
  places <- match(listed(terms), listed(whole))
  structure(
    terms,
    predvars = attr(whole, "predvars")[c(1, 1 + places)],
    dataClasses = attr(whole, "dataClasses")[places]
  )
}

# One parametric term: a row of model.matrix() for each combination of its factors, times its
# numbers. `columns_of` gives its columns for a frame.
parametric_term <- function(variables, frame, columns_of) {
  is_number <- vapply(variables, is_plain_number, NA)
  groups <- variables[!is_number]
  is_grouped <- all(vapply(groups, function(x) is.factor(x) || is.logical(x) && !is.matrix(x), NA))
  found <- if (is_grouped) distinct_rows(distinct_values(lapply(groups, unclass)))
  if (length(groups) > 0 && is.null(found)) {
    blocks <- lapply(in_blocks(seq_len(nrow(frame)), 20000), function(rows) {
      columns_of(frame[rows, , drop = FALSE])
    })
    return(dense_term(list(do.call(rbind, blocks))))
  }
  by <- Reduce(`*`, lapply(variables[is_number], as.double))
  if (length(groups) == 0) {
    return(new_term(by = by))
  }
  examples <- integer(nrow(found$values))
  examples[found$index + 1L] <- seq_len(nrow(frame))
  examples <- frame[examples, , drop = FALSE]
  examples[names(which(is_number))] <- 1
  new_term(list(list(table = columns_of(examples), index = found$index)), by)
}

# The set-up's fields for the parametric part, and its terms as `X`.
parametric_part <- function(formula, frame, contrasts = NULL) {
  terms <- parametric_terms(formula, frame)
  names <- names(attr(terms, "dataClasses"))
  frame <- `attr<-`(frame[names], "terms", terms)
  is_text <- vapply(frame, is.character, NA)
  frame[is_text] <- lapply(frame[is_text], factor)
  layout <- stats::model.matrix(terms, frame[1:2, , drop = FALSE], contrasts)
  assign <- attr(layout, "assign")
  parts <- lapply(unique(assign), function(k) {
    variables <- if (k > 0) as.list(frame)[attr(terms, "factors")[, k] > 0] else list()
    parametric_term(variables, frame, function(rows) {
      unname(stats::model.matrix(terms, rows, contrasts)[, assign == k, drop = FALSE])
    })
  })
  list(
    X = parts, pterms = terms, nsdf = ncol(layout), assign = assign, term.names = colnames(layout),
    contrasts = attr(layout, "contrasts"), xlevels = stats::.getXlevels(terms, frame),
    intercept = attr(terms, "intercept") > 0
  )
}

# Adds a smooth's coefficients and penalties to a set-up.
add_smooth <- function(setup, smooth) {
  width <- ncol(smooth$X)
  smooth$X <- NULL
  smooth$first.para <- length(setup$term.names) + 1
  smooth$last.para <- length(setup$term.names) + width
  setup$term.names <- c(setup$term.names, paste0(smooth$label, ".", seq_len(width)))
  setup$smooth <- c(setup$smooth, list(smooth))
  setup$min.edf <- setup$min.edf + smooth$null.space.dim
  if (length(smooth[["S"]]) > 0) add_penalties(setup, length(setup$smooth)) else setup
}

# With every parameter free, and those that the term asks for in `asked_sp`. `links` has each
# penalty's parameter, which the smooths of a factor `by` share if it has an `id`.
add_penalties <- function(setup, i) {
  smooth <- setup$smooth[[i]]
  count <- length(smooth$S)
  asked <- if (is.null(smooth[["sp"]])) rep(-1, count) else smooth[["sp"]]
  if (length(asked) != count) stay_dense(smooth$label, " has the wrong number of parameters")
  suffixes <- if (is.null(names(smooth$S))) seq_len(count) else names(smooth$S)
  smooth$sp <- stats::setNames(rep(-1, count), paste0(smooth$label, if (count > 1) suffixes))
  setup$lsp0 <- c(setup$lsp0, 0 * smooth$sp)
  holder <- parameter_holders(setup$smooth)[i]
  if (holder < i) {
    smooth$sp <- setup$smooth[[holder]]$sp
  } else {
    setup$sp <- c(setup$sp, smooth$sp)
    setup$asked_sp <- c(setup$asked_sp, asked)
  }
  smooth$first.sp <- length(setup$S) + 1
  smooth$last.sp <- length(setup$S) + count
  setup$S <- c(setup$S, unname(smooth$S))
  setup$rank <- c(setup[["rank"]], smooth$rank[seq_len(count)])
  setup$off <- c(setup$off, rep(smooth$first.para, count))
  setup$links <- c(setup$links, length(setup$sp) - count + seq_len(count))
  setup$smooth[[i]] <- smooth
  setup
}

smooth_source <- function(specs, frame, knots = NULL, select = NULL) {
  names <- setdiff(unlist(lapply(specs, `[`, c("term", "by"))), "NA")
  numbers <- Filter(is_plain_number, as.list(frame[names]))
  if (anyNA(frame, recursive = TRUE)) stay_dense("the frame has missing values")
  covariates <- distinct_values(numbers)
  if (!all(is.finite(unlist(lapply(covariates, range_of))))) stay_dense("a covariate is infinite")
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
  for (spec in Filter(function(spec) spec$dim > 1 && !is.na(basis_kind(spec)), bases)) {
    covariates <- source$covariates[intersect(spec$term, names(source$covariates))]
    if (length(covariates) < spec$dim || has_few_points(distinct_rows(covariates))) next
    bins <- if (isTRUE(discrete)) max(4, round(10000^(1 / spec$dim))) else discrete
    source$frame[spec$term] <- lapply(covariates, rounded, bins)
    source$covariates[spec$term] <- distinct_values(source$frame[spec$term])
    source$rounded <- union(source$rounded, spec$term)
  }
  source
}

# The smooths and the term of each specification.
smooth_terms <- function(specs, source, has_intercept) {
  made <- lapply(specs, compact_smooth, source)
  is_dense <- vapply(made, is.null, NA)
  if (length(specs) > 0 && all(is_dense)) stay_dense("no smooth has a compact form")
  made[is_dense] <- lapply(specs[is_dense], dense_smooth, source)
  made <- with_side_constraints(made, nrow(source$frame), has_intercept)
  for (each in made[!is_dense]) check_smooth(each, source)
  made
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

# NULL if the rows are few.
compact_setup <- function(given, caller, discrete = FALSE) {
  variables <- formula_variables(all.vars(given$formula), given, caller)
  rows <- max(0, vapply(variables, NROW, 0))
  if (rows < compact_limits$rows) return(NULL)
  parts <- mgcv::interpret.gam(given$formula)
  specs <- parts$smooth.spec
  check_covered(given, specs)
  variables <- row_variables(variables[all.vars(parts$pred.formula)], rows)
  frame <- model_frame(parts$fake.formula, given, caller)
  if (nrow(frame) < compact_limits$rows) return(NULL)
  source <- smooth_source(specs, frame, eval(given$knots, caller), eval(given$select, caller))
  if (!isFALSE(discrete)) source <- with_rounding(source, specs, discrete)
  setup <- c(parametric_part(parts$pf, frame), frame_fields(frame))
  made <- smooth_terms(specs, source, setup$intercept)
  setup <- c(setup, list(
    S = list(), off = numeric(), sp = numeric(), lsp0 = numeric(), smooth = list(),
    min.edf = setup$nsdf
  ))
  setup <- Reduce(add_smooth, do.call(c, lapply(made, `[[`, "smooths")), setup)
  means <- c(vector("list", length(setup$X)), lapply(made, `[[`, "means"))
  setup$X <- new_design(with_shared_indexes(c(setup$X, lapply(made, `[[`, "term"))), setup$n)
  if (ncol(setup$X) >= setup$n) stay_dense("the columns outnumber the rows")
  setup <- c(setup, list(
    family = given$family, formula = given$formula, pred.formula = parts$pred.formula,
    rounded = source$rounded, n.paraPen = 0, cmX = completed_means(setup$X, means),
    var.summary = variable_summaries(variables, source$covariates), recipes = term_recipes(made),
    reason = compact_reason(specs[vapply(made, `[[`, NA, "is_dense")], source$rounded)
  ))
  if (anyDuplicated(setup$links)) setup$L <- diag(length(setup$sp))[setup$links, , drop = FALSE]
  fix_parameters(setup, setup$asked_sp, count_fixed = FALSE)
}

# What fitted_term() needs, beside the smooths themselves, to make each term at other data.
term_recipes <- function(made) {
  owners <- rep(seq_along(made), lengths(lapply(made, `[[`, "smooths")))
  lapply(seq_along(made), function(k) {
    c(list(smooths = which(owners == k)), made[[k]][c("constraint", "is_dense")])
  })
}

compact_reason <- function(dense_specs, rounded) {
  labels <- vapply(dense_specs, `[[`, "", "label")
  paste0(
    "the model has at least ", format(compact_limits$rows, scientific = FALSE), " rows",
    if (length(rounded) > 0) paste0("; rounded: ", toString(rounded, width = 200)),
    if (length(labels) > 0) paste0("; held densely: ", toString(labels, width = 200))
  )
}
