# The parametric terms of a compact set-up.

# The places in the frame of the variables of the parametric formula.
parametric_variables <- function(formula, frame) {
  listed <- function(terms) vapply(as.list(attr(terms, "variables"))[-1], deparse1, "")
  match(listed(stats::terms(formula)), listed(attr(frame, "terms")))
}

# The terms of the parametric formula, with what the frame learned of their variables.
parametric_terms <- function(formula, frame) {
  whole <- attr(frame, "terms")
  places <- parametric_variables(formula, frame)
  structure(
    stats::terms(formula),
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
  found <- if (is_grouped) distinct_rows(lapply(groups, as_covariate))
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
  examples <- frame[rep(1, nrow(found$values)), , drop = FALSE]
  examples[names(groups)] <- found$values
  examples[names(which(is_number))] <- 1
  new_term(list(list(table = columns_of(examples), index = found$index)), by)
}

# Factors of many levels under treatment contrasts, which meet only numbers in the terms.
# model.matrix() would make their contrasts as a square matrix.
indicated_factors <- function(terms, frame, contrasts) {
  is_number <- vapply(frame, is_plain_number, NA)
  has <- attr(terms, "factors") > 0
  Filter(x = which(vapply(frame, nlevels, 0L) > compact_limits$looked_up_levels), function(k) {
    default <- getOption("contrasts")[[1 + is.ordered(frame[[k]])]]
    asked <- list(contrasts[[names(frame)[k]]], attr(frame[[k]], "contrasts"), default)
    is_alone <- length(has) > 0 && all(colSums(has[!is_number, has[k, ], drop = FALSE]) == 1)
    is_alone && identical(Find(Negate(is.null), asked), "contr.treatment")
  })
}

# These stand for the levels of such a factor, and no name has them.
stand_in_levels <- c("\001", "\002", "\003")

with_stand_in_levels <- function(f) {
  kept <- attributes(f)[intersect(names(attributes(f)), c("class", "contrasts"))]
  `attributes<-`(rep(1L, length(f)), c(list(levels = stand_in_levels), kept))
}

# The `term` and column `names` for such a factor times numbers, from the stand-in's names.
indicated_term <- function(f, numbers, stand_in_names) {
  first <- length(stand_in_levels) - length(stand_in_names) + 1L
  last <- stand_in_names[length(stand_in_names)]
  around <- c(strsplit(last, stand_in_levels[3], fixed = TRUE)[[1]], "")
  by <- Reduce(`*`, lapply(numbers, as.double))
  list(
    term = repeated_term(new_term(by = by), level_indicator(f, first)),
    names = paste0(around[1], levels(f)[first:nlevels(f)], around[2])
  )
}

# The set-up's fields for the parametric part, and its terms as `X`.
parametric_part <- function(formula, frame, contrasts = NULL, drops_intercept = FALSE) {
  terms <- parametric_terms(formula, frame)
  if (drops_intercept) attr(terms, "intercept") <- 1L
  frame <- `attr<-`(frame[names(attr(terms, "dataClasses"))], "terms", terms)
  is_text <- vapply(frame, is.character, NA)
  frame[is_text] <- lapply(frame[is_text], factor)
  indicated <- indicated_factors(terms, frame, contrasts)
  small <- frame
  small[indicated] <- lapply(frame[indicated], with_stand_in_levels)
  layout <- stats::model.matrix(terms, small[1:2, , drop = FALSE], contrasts)
  assign <- attr(layout, "assign")
  kept <- setdiff(assign, if (drops_intercept) 0L)
  parts <- lapply(kept, function(k) {
    used <- if (k > 0) which(attr(terms, "factors")[, k] > 0)
    names <- colnames(layout)[assign == k]
    if (any(used %in% indicated)) {
      f <- frame[[intersect(used, indicated)]]
      return(indicated_term(f, as.list(frame)[setdiff(used, indicated)], names))
    }
    list(names = names, term = parametric_term(as.list(frame)[used], small, function(rows) {
      unname(stats::model.matrix(terms, rows, contrasts)[, assign == k, drop = FALSE])
    }))
  })
  names <- lapply(parts, `[[`, "names")
  list(
    X = lapply(parts, `[[`, "term"), pterms = terms, nsdf = sum(lengths(names)),
    assign = rep(kept, lengths(names)), term.names = unlist(names),
    contrasts = attr(layout, "contrasts"), xlevels = stats::.getXlevels(terms, frame),
    intercept = 0L %in% kept
  )
}

# Whether the parametric terms span the constant, or with a factor `by` that of each level.
has_constant <- function(setup, by = "NA") {
  classes <- attr(setup$pterms, "dataClasses")
  groups <- names(classes)[classes %in% c("factor", "ordered", "character", "logical")]
  main_effects <- intersect(groups, attr(setup$pterms, "term.labels"))
  is_whole <- setup$intercept || attr(setup$pterms, "intercept") == 0 && length(main_effects) > 0
  is_whole && by %in% c("NA", main_effects)
}
