# Predictions from a fit with a compact design, again without forming X. They serve for many rows,
# and for any rows of a factored fit. `asked` has the arguments of predict().

# What predict.gam() gives on the scale of the link, or NULL to leave the work to it. `newdata` is
# NULL for the rows of the fit.
compact_prediction <- function(object, newdata, asked = list(type = "link", se.fit = FALSE)) {
  state <- checked_state(object)
  if (!has_own_terms(object, state) || asked$se.fit && !has_own_covariance(object, state)) {
    return(NULL)
  }
  kept <- kept_terms(object, asked)
  at <- if (is_factored(state)) {
    prediction_rows(object, newdata, state, asked, kept)
  } else if (pays_to_use_terms(object, newdata, state, asked)) {
    tryCatch(prediction_rows(object, newdata, state, asked, kept), error = function(e) NULL)
  }
  if (is.null(at)) {
    return(NULL)
  }
  for (levels in at$new_levels) {
    warn("new_levels", paste("factor levels", toString(levels, width = 200), "not in original fit"))
  }
  predict_as <- switch(asked$type,
    link = , response = link_predictions, terms = , iterms = term_predictions,
    lpmatrix = model_matrix_rows
  )
  predict_as(object, state, at, asked, kept)
}

# The user may have put another frame or smooth in the fit. A factored fit has no other way.
has_own_terms <- function(object, state) {
  fields <- c("model", "smooth")
  is_factored(state) || is_compact(state$design) && all(is.finite(object$coefficients)) &&
    identical(unclass(object)[fields], unclass(state$basis)[fields])
}

pays_to_use_terms <- function(object, newdata, state, asked) {
  frame <- if (is.null(newdata)) object[["model"]] else newdata
  is.data.frame(frame) && nrow(frame) >= compact_limits$rows &&
    asked$type %in% c("link", "response", "terms", if (!is_ill_conditioned(state)) "iterms")
}

# For each of term_labels(), whether `terms` and `exclude` leave it in.
kept_terms <- function(object, asked) {
  labels <- term_labels(object)
  (is.null(asked[["terms"]]) | labels %in% asked[["terms"]]) & !labels %in% asked[["exclude"]]
}

# ---- The rows ----

# Their `design`, `offset` and `frame`, which cover the `complete` ones; all their `names`; the
# `na_action` that left out others; and each factor's `new_levels`, which are NA in the frame.
prediction_rows <- function(object, newdata, state, asked, kept) {
  if (is.null(newdata)) {
    frame <- state$basis$model
    return(list(
      design = state$design, offset = state$rows$offset, frame = frame, complete = TRUE,
      names = rownames(frame), na_action = object$na.action
    ))
  }
  frame <- prediction_frame(object, newdata, asked, kept)
  at <- list(complete = TRUE, names = rownames(frame), na_action = attr(frame, "na.action"))
  if (anyNA(frame, recursive = TRUE) || nrow(frame) == 0) {
    at$complete <- stats::complete.cases(frame)
    frame <- frame[at$complete, , drop = FALSE]
  }
  for (name in names(frame)) {
    given <- frame[[name]]
    frame[[name]] <- like_fitted(given, state$basis$model[[name]], object$xlevels[[name]], name)
    if (anyNA(frame[[name]])) {
      at$new_levels[[name]] <- unique(as.character(given[is.na(frame[[name]])]))
      if (name %in% names(object$xlevels)) {
        refuse("`", name, "` has new levels: ", toString(at$new_levels[[name]], width = 200))
      }
    }
  }
  design <- if (nrow(frame) > 0) fitted_design(object, frame, state$recipes)
  c(at, list(design = design, offset = frame_offset(frame), frame = frame))
}

prediction_frame <- function(object, newdata, asked, kept) {
  terms <- stats::delete.response(object$terms)
  variables <- vapply(as.list(attr(terms, "variables"))[-1], deparse1, "")
  action <- if (is.null(asked[["na.action"]])) stats::na.pass else match.fun(asked$na.action)
  if (!is.null(attr(newdata, "terms")) && all(variables %in% names(newdata))) {
    terms <- structure(terms, dataClasses = attr(terms, "dataClasses")[variables])
    return(action(structure(newdata[variables], terms = terms)))
  }
  absent <- setdiff(intersect(all.vars(terms), names(object$var.summary)), names(newdata))
  smooths <- object$smooth[utils::tail(kept, length(object$smooth))]
  texts <- unique(unlist(lapply(smooths, `[`, c("term", "by"))))
  needed <- c(all.vars(object$pterms), all.vars(parse(text = c(texts, "NA"))))
  lacking <- if (isTRUE(asked$newdata.guaranteed)) intersect(absent, needed) else absent
  if (length(lacking) > 0) refuse("`newdata` lacks ", backquoted(lacking))
  rows <- max(0, vapply(newdata, NROW, 0))
  newdata[absent] <- lapply(object$var.summary[absent], function(values) values[rep(1, rows)])
  stats::model.frame(terms, newdata, na.action = action)
}

# A variable of new data as the fit had it. `text_levels` are those that the fit gave to text.
like_fitted <- function(given, fitted, text_levels, name) {
  levels <- if (is.character(fitted)) text_levels else levels(fitted)
  if (is.null(levels)) {
    kinds <- c(stats::.MFclass(fitted), stats::.MFclass(given))
    if (length(given) > 0 && kinds[1] != kinds[2]) {
      refuse("`", name, "` was fitted as ", kinds[1], ", but `newdata` has it as ", kinds[2])
    }
    return(given)
  }
  codes <- if (!is.factor(given)) {
    match(as.character(given), levels)
  } else if (identical(levels(given), levels)) {
    as.integer(given)
  } else {
    match(levels(given), levels)[given]
  }
  structure(codes, levels = levels, class = c(if (is.ordered(fitted)) "ordered", "factor"))
}

# As in mgcv, a new level has no random effect, and leaves any other smooth of its factor unknown.
unknown_rows <- function(object, at, kept) {
  if (length(at$new_levels) == 0) {
    return(NULL)
  }
  names <- lapply(object$smooth[utils::tail(kept, length(object$smooth))], function(smooth) {
    c(if (!is_random(smooth)) smooth$term, smooth$by)
  })
  factors <- at$frame[intersect(unlist(names), names(at$new_levels))]
  unlist(lapply(factors, function(f) which(is.na(f))), use.names = FALSE)
}

# A matrix of values for the complete rows, among all the rows.
for_all_rows <- function(values, at, labels = NULL) {
  if (!isTRUE(at$complete)) {
    values <- values[replace(cumsum(at$complete), !at$complete, NA), , drop = FALSE]
  }
  if (is.null(labels)) dim(values) <- length(at$names)
  dimnames(values) <- c(list(at$names), if (!is.null(labels)) list(labels))
  stats::napredict(at$na_action, values)
}

# ---- Their values ----

# The design with zeros in the columns that are not kept: whole terms, or some levels of a `by`.
with_columns_only <- function(design, kept) {
  if (all(kept)) {
    return(design)
  }
  widths <- vapply(design$terms, term_width, 0)
  no_index <- integer(nrow(design))
  zeros <- numeric(nrow(design))
  design$terms <- Map(design$terms, cumsum(widths), widths, f = function(term, last, width) {
    own <- kept[last - width + seq_len(width)]
    if (!any(own)) {
      term <- new_term(list(list(levels = width, index = no_index)), zeros)
    } else if (!all(own)) {
      by <- term$margins[[1]]
      is_kept <- own[width / by$levels * (by$index + 1)]
      term$by <- is_kept * if (is.null(term$by)) 1 else term$by
    }
    term
  })
  design
}

# A column for the sum of the kept terms, and one for its standard error if that is asked for.
# `means` are those of other columns, whose uncertainty the error includes.
term_sum <- function(object, state, at, asked, kept, means = NULL) {
  if (is.null(at$design)) {
    return(matrix(0, 0, 2))
  }
  design <- with_columns_only(at$design, kept[column_terms(object)])
  values <- design_times(design, object$coefficients)
  if (asked$se.fit) {
    variances <- state$scale * inverse_variances(design, state)
    if (isTRUE(asked$unconditional)) variances <- variances + correction_variances(design, state)
    if (!is.null(means)) {
      spread <- covariance_times(state, means, isTRUE(asked$unconditional))
      variances <- pmax(variances + 2 * design_times(design, spread) + sum(means * spread), 0)
    }
    values <- cbind(values, sqrt(variances))
  }
  values[unknown_rows(object, at, kept), ] <- NA
  values
}

correction_variances <- function(design, state) {
  root <- correction_root(state)
  if (ncol(root) == 0) {
    return(0)
  }
  if (is_first_order(state) || is_ill_conditioned(state)) {
    return(root_variances(design, root))
  }
  pmax(.Call(C_variances, design, tcrossprod(root)), 0)
}

link_predictions <- function(object, state, at, asked, kept) {
  values <- term_sum(object, state, at, asked, kept)
  fit <- for_all_rows(values[, 1, drop = FALSE] + at$offset, at)
  if (asked$se.fit) list(fit = fit, se.fit = for_all_rows(values[, 2, drop = FALSE], at)) else fit
}

term_predictions <- function(object, state, at, asked, kept) {
  labels <- term_labels(object)
  if (!all(c(asked[["terms"]], asked[["exclude"]]) %in% labels)) {
    warn("unknown_terms", "`terms` or `exclude` names a term that the fit does not have")
  }
  shown <- setdiff(which(kept), 1)
  if (!is.null(asked[["terms"]])) shown <- shown[order(match(labels[shown], asked$terms))]
  mean_kind <- (asked$type == "iterms") * max(1, asked$iterms.type)
  parts <- lapply(shown, function(term) {
    place <- term - length(labels) + length(object$smooth)
    means <- if (place > 0) other_means(object$smooth[[place]], object, mean_kind)
    term_sum(object, state, at, asked, seq_along(labels) == term, means)
  })
  table_of <- function(column) {
    rows <- nrow(at$frame)
    values <- vapply(parts, function(part) part[, column], numeric(rows))
    for_all_rows(matrix(values, rows, length(shown)), at, labels[shown])
  }
  result <- if (asked$se.fit) list(fit = table_of(1), se.fit = table_of(2)) else table_of(1)
  `attr<-`(result, "constant", object$coefficients[which(object$assign == 0)])
}

# Row i of X is X' times the i-th unit vector.
model_matrix_rows <- function(object, state, at, asked, kept) {
  rows <- nrow(at$frame)
  p <- length(object$coefficients)
  check_matrix_size(rows, p, "ask for the matrix of fewer rows at a time")
  x <- matrix(0, rows, p)
  design <- if (rows > 0) with_columns_only(at$design, kept[column_terms(object)])
  for (block in in_blocks(seq_len(rows), 64)) {
    part <- new_design(lapply(design$terms, term_rows, block), length(block))
    x[block, ] <- t(design_crossprod(part, diag(length(block))))
  }
  x[unknown_rows(object, at, kept), ] <- NA
  offset <- if (is.null(attr(object$terms, "offset"))) 0 else at$offset
  structure(for_all_rows(x, at, names(object$coefficients)), model.offset = offset)
}
