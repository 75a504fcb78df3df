# A design that is held as the terms of gamnum_design_create_from_terms(), and never as a matrix.
#
# A term's row is `by` times the Kronecker product of its margins' rows, times its `constraint`.
# With `summands`, it has that many blocks of rows, which are added up.
# A margin is one of these lists, where an index counts from 0:
#   dense      table                 row i of the table
#   lookup     table, index          row index[i] of the table
#   indicator  levels, index         1 in column index[i]
#   cubic      table, x, knots       at x[i], the splines with the table's B-spline coefficients

new_term <- function(margins = list(), by = NULL, constraint = NULL) {
  if (length(margins) == 1 && !is.null(margins[[1]][["table"]]) && !is.null(constraint)) {
    margins[[1]]$table <- margins[[1]]$table %*% constraint
    constraint <- NULL
  }
  list(margins = unname(margins), by = by, constraint = constraint)
}

dense_term <- function(blocks) {
  new_term(list(list(table = as_double_matrix(do.call(cbind, blocks), "X"))))
}

is_dense_term <- function(term) identical(lapply(term$margins, names), list("table"))

term_matrix <- function(term, rows) {
  if (is_dense_term(term) && is.null(term$by) && is.null(term$summands)) {
    return(term$margins[[1]]$table)
  }
  design_columns(new_design(list(term), rows), seq_len(term_width(term)))
}

margin_width <- function(margin) c(ncol(margin[["table"]]), margin[["levels"]])

term_width <- function(term) {
  c(ncol(term$constraint), prod(vapply(term$margins, margin_width, 0)))[1]
}

new_design <- function(terms, rows) {
  cols <- as.integer(sum(vapply(terms, term_width, 0)))
  structure(list(terms = terms, rows = as.integer(rows), cols = cols), class = "gamnum_terms")
}

dim.gamnum_terms <- function(x) c(x$rows, x$cols)

is_compact <- function(x) inherits(x, "gamnum_terms")

margin_design <- function(margin) {
  rows <- margin[[intersect(c("index", "x", "table"), names(margin))[1]]]
  new_design(list(new_term(list(margin))), NROW(rows))
}

margin_rows <- function(margin, rows) {
  name <- intersect(c("index", "x"), names(margin))
  if (length(name) == 0) {
    margin$table <- margin$table[rows, , drop = FALSE]
  } else {
    margin[[name]] <- margin[[name]][rows]
  }
  margin
}

term_rows <- function(term, rows) {
  new_term(lapply(term$margins, margin_rows, rows), term$by[rows], term$constraint)
}

# X b, X'v, some columns of X, and the sums of their squares, for a matrix or terms.
design_times <- function(x, b) if (is_compact(x)) .Call(C_multiply, x, b) else x %*% b

design_crossprod <- function(x, v) {
  if (is_compact(x)) .Call(C_crossprod, x, ncol(x), v) else crossprod(x, v)
}

design_columns <- function(x, columns) {
  if (!is_compact(x)) {
    return(x[, columns, drop = FALSE])
  }
  design_times(x, outer(seq_len(ncol(x)), columns, "==") + 0)
}

# The sum of the squares in some columns. In a term that repeats for each level, they must be all
# those of some levels.
sum_of_squares <- function(x, columns) {
  if (!is_compact(x)) {
    return(sum(x[, columns]^2))
  }
  widths <- vapply(x$terms, term_width, 0)
  sum(unlist(Map(x$terms, cumsum(widths) - widths, widths, f = function(term, before, width) {
    own <- columns[columns > before & columns <= before + width] - before
    if (length(own) == 0) return(0)
    indicator <- if (length(term$margins) > 0 && is.null(term$constraint)) term$margins[[1]]
    if (!is.null(indicator$levels) && length(own) %% (width / indicator$levels) == 0) {
      is_in <- indicator$index %in% ((own - 1) %/% (width / indicator$levels))
      term <- new_term(term$margins[-1], is_in * if (is.null(term$by)) 1 else term$by)
      own <- TRUE
    }
    diag(lower_gram(new_design(list(term), nrow(x))))[own]
  })))
}

lower_gram <- function(x, weights = NULL) .Call(C_lower_gram, x, ncol(x), weights)

column_means <- function(x) drop(design_crossprod(x, rep(1, nrow(x)))) / nrow(x)

# tabulate() skips zeros, and adding 1 would copy the index.
index_counts <- function(margin) {
  counts <- tabulate(margin$index, index_range(margin) - 1L)
  c(length(margin$index) - sum(counts), counts)
}

index_range <- function(margin) c(nrow(margin[["table"]]), margin[["levels"]])

# A term's column means if they need no pass by the library.
simple_means <- function(term) {
  if (length(term$margins) == 0) {
    return(if (is.null(term$by)) 1 else mean(term$by))
  }
  margin <- term$margins[[1]]
  is_alone <- length(term$margins) == 1 && is.null(term$by) && is.null(term$constraint)
  if (is_alone && !is.null(margin$index)) {
    shares <- index_counts(margin) / length(margin$index)
    if (is.null(margin$table)) shares else drop(shares %*% margin$table)
  }
}

# The same margin with the index of `other`, or NULL if that groups the rows differently.
with_index_of <- function(margin, other) {
  if (index_range(margin) != index_range(other)) return(NULL)
  if (!identical(margin$index, other$index)) {
    places <- if (!is.null(margin$table)) {
      .Call(C_regrouping, margin$index, other$index, index_range(other))
    }
    if (is.null(places)) return(NULL)
    margin$table <- margin$table[pmax(places, 1L), , drop = FALSE]
  }
  `[[<-`(margin, "index", other$index)
}

# X'WX is cheaper where margins have the very same index, as a place and its random effect can.
with_shared_indexes <- function(terms) {
  margins <- do.call(c, lapply(terms, `[[`, "margins"))
  owners <- Filter(function(margin) is.null(margin$table), margins)
  shared <- function(margin) {
    if (is.null(margin$index)) return(margin)
    for (owner in owners) {
      result <- with_index_of(margin, owner)
      if (!is.null(result)) return(result)
    }
    owners <<- c(owners, list(margin))
    margin
  }
  lapply(terms, function(term) `[[<-`(term, "margins", lapply(term$margins, shared)))
}

# Ends the compact set-up, so that the model is fitted with a dense X. The log gives the reason.
# If X would be too large, the user gets the error.
stay_dense <- function(...) {
  abort("unsupported", paste0(...))
}

# For each vector: itself as `x`, its distinct `values` in order, their `counts` and `least_gap`,
# its `median`, the `extreme_rows` of its least and greatest, and, if there are no more than 65536
# values, each row's `index` in them.
distinct_values <- function(vectors) {
  vectors <- lapply(vectors, as.double)
  Map(function(x, found) c(list(x = x), found), vectors, .Call(C_distinct, vectors))
}

# The same for a factor or a logical, with every level among its `values`.
as_covariate <- function(x) {
  if (is.logical(x)) {
    return(list(x = x, values = c(FALSE, TRUE), index = as.integer(x)))
  }
  kept <- attributes(x)[intersect(names(attributes(x)), c("levels", "class", "contrasts"))]
  list(
    x = x, values = `attributes<-`(seq_len(nlevels(x)), kept), index = level_indicator(x)$index,
    counts = tabulate(x, nlevels(x))
  )
}

range_of <- function(covariate) covariate$values[c(1, length(covariate$values))]

# The distinct rows of several covariates from distinct_values(): each row's `index` among them, a
# data frame of their `values`, and their `counts`. NULL if they are too many to have an index.
distinct_rows <- function(covariates) {
  if (length(covariates) == 0 || any(lengths(lapply(covariates, `[[`, "index")) == 0)) {
    return(NULL)
  }
  found <- covariates[[1]][c("index", "counts")]
  found$values <- lapply(covariates[1], `[[`, "values")
  for (name in names(covariates)[-1]) {
    covariate <- covariates[[name]]
    count <- as.double(length(covariate$values))
    pairs <- distinct_values(list(found$index * count + covariate$index))[[1]]
    if (is.null(pairs$index)) return(NULL)
    found$values <- lapply(found$values, `[`, pairs$values %/% count + 1)
    found$values[[name]] <- covariate$values[pairs$values %% count + 1]
    found[c("index", "counts")] <- pairs[c("index", "counts")]
  }
  `[[<-`(found, "values", list2DF(found$values))
}

# Up to `count` whole numbers from 1 to n, evenly spread, with both ends.
spread_over <- function(n, count) unique(round(seq(1, n, length.out = min(n, count))))
