# Predictions and plots. mgcv lays them out and takes standard errors from Vp. Where x' Vp x would
# lose digits, they are |x' B| for a root B of Vp instead.

# The fit's state if its Vp needs that care, and is not one that the user put there.
ill_conditioned_state <- function(object) {
  state <- .subset2(object, "gamnum")
  check_format(state)
  if (isTRUE(state$inflation > 1e6) && identical(diag(object$Vp), state$variances)) state
}

band_root <- function(state, unconditional) {
  if (unconditional) unconditional_root(state) else posterior_root(state)
}

smooth_columns <- function(smooth) smooth$first.para:smooth$last.para

# The standard errors of a smooth with basis x. With `mean_kind` 1, those of a centred smooth
# include the mean of all other terms, and with 2 that of the parametric ones (Marra and Wood
# 2012).
smooth_errors <- function(x, smooth, object, root, mean_kind) {
  columns <- smooth_columns(smooth)
  own <- root[columns, , drop = FALSE]
  if (mean_kind == 0 || !isTRUE(attr(smooth, "nCons") > 0)) {
    return(sqrt(root_variances(x, own)))
  }
  others <- if (mean_kind == 2) seq_len(object$nsdf) else setdiff(seq_len(nrow(root)), columns)
  means <- object$cmX[others] / c(smooth[["meanL1"]], 1)[1]
  sqrt(root_variances(cbind(x, 1), rbind(own, means %*% root[others, , drop = FALSE])))
}

term_errors <- function(x, labels, object, root, mean_kind) {
  smooths <- vapply(object$smooth, `[[`, "", "label")
  vapply(labels, FUN.VALUE = numeric(nrow(x)), function(label) {
    if (label %in% smooths) {
      smooth <- object$smooth[[match(label, smooths)]]
      smooth_errors(x[, smooth_columns(smooth), drop = FALSE], smooth, object, root, mean_kind)
    } else {
      columns <- which(object$assign == match(label, attr(object$pterms, "term.labels")))
      sqrt(root_variances(x[, columns, drop = FALSE], root[columns, , drop = FALSE]))
    }
  })
}

take_rows <- function(data, rows) {
  if (is.data.frame(data)) {
    return(data[rows, , drop = FALSE])
  }
  count <- max(vapply(data, NROW, 0))
  lapply(data, function(x) {
    if (NROW(x) < count) x else if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows]
  })
}

has_prediction <- function(fit) !is.na(as.matrix(fit)[, 1])

# The data in blocks. A block of nothing but missing values would be an error, so those go first.
prediction_blocks <- function(object, newdata, predict_rows, size) {
  if (is.null(newdata)) {
    blocks <- in_blocks(seq_len(nrow(object$model)), size)
    return(lapply(blocks, function(rows) frame_rows(object, rows)))
  }
  if (!is.list(newdata) || max(0, vapply(newdata, NROW, 0)) <= size) {
    return(list(newdata))
  }
  lapply(in_blocks(which(has_prediction(predict_rows(newdata, "link"))), size), function(rows) {
    take_rows(newdata, rows)
  })
}

# nolint start: object_name_linter. The names are mgcv's.
predict.gamnum_gam <- function(object, newdata, type = "link", se.fit = FALSE, terms = NULL,
                               exclude = NULL, block.size = NULL, newdata.guaranteed = FALSE,
                               na.action = stats::na.pass, unconditional = FALSE,
                               iterms.type = NULL, ...) {
  # nolint end
  has_newdata <- !missing(newdata)
  if (has_newdata) {
    newdata <- without_integer64(newdata, all.vars(object$pred.formula))
    for (name in local_covariates(object, newdata)) {
      newdata[[name]] <- eval(str2lang(name), newdata, environment(object$terms))
      object$pred.formula[[2]] <- call("+", object$pred.formula[[2]], as.name(name))
    }
  }
  data <- if (has_newdata) newdata
  result <- compact_prediction(object, data, type, c(terms, exclude), se.fit, unconditional)
  if (!is.null(result)) return(on_scale(result, type, object))
  state <- if (se.fit && type != "lpmatrix") ill_conditioned_state(in_current_format(object))
  if (!is.null(state)) {
    root <- band_root(state, unconditional)
    object$Vp <- object$Vc <- 0 * object$Vp
  }
  predict_rows <- function(data, type, ...) {
    mgcv::predict.gam(
      object, data, type,
      terms = terms, exclude = exclude, newdata.guaranteed = newdata.guaranteed, ...
    )
  }
  result <- predict_rows(
    newdata, sub("^response$", "link", type),
    se.fit = se.fit, block.size = block.size, na.action = na.action,
    unconditional = unconditional, iterms.type = iterms.type, ...
  )
  if (!is.null(state)) {
    mean_kind <- (type == "iterms") * max(1, iterms.type)
    result$se.fit <- prediction_errors(result$fit, object, root, mean_kind, data, predict_rows)
  }
  on_scale(result, type, object)
}

# Standard errors in the layout of `fit`, from one block of the model matrix at a time.
prediction_errors <- function(fit, object, root, mean_kind, newdata, predict_rows) {
  if (length(fit) == 0) {
    return(fit)
  }
  blocks <- prediction_blocks(object, newdata, predict_rows, 5000)
  errors <- do.call(rbind, lapply(blocks, function(block) {
    x <- predict_rows(block, "lpmatrix")
    x <- x[has_prediction(x %*% object$coefficients), , drop = FALSE]
    matrix(nrow = nrow(x), ncol = NCOL(fit), if (is.matrix(fit)) {
      term_errors(x, colnames(fit), object, root, mean_kind)
    } else {
      sqrt(root_variances(x, root))
    })
  }))
  fit[rep(has_prediction(fit), NCOL(fit))] <- errors
  `attr<-`(fit, "constant", NULL)
}

on_scale <- function(result, type, object) {
  if (type != "response") {
    return(result)
  }
  model <- library_family(object$family)
  if (!is.list(result)) {
    result[] <- means_at(model, result)
    return(result)
  }
  result$se.fit[] <- result$se.fit * abs(.Call(C_mean_slopes, model, as.double(result$fit)))
  result$fit[] <- means_at(model, result$fit)
  result
}

plot.gamnum_gam <- function(x, ...) {
  x <- unpadded(in_current_format(x))
  state <- ill_conditioned_state(x)
  if (!is.null(state)) {
    asked <- as.list(match.call(mgcv::plot.gam, as.call(list(quote(plot), NULL, ...))))
    mean_kind <- c(asked[["seWithMean"]], 0)[1]
    x <- with_bands_from(x, band_root(state, isTRUE(asked[["unconditional"]])), mean_kind)
  }
  mgcv::plot.gam(x, ...)
}

# plot.gam() asks each smooth's plot method for a basis X on a grid, and draws X beta + offset with
# the variances diag(X Vp X'). In this copy of a fit, the method gives the curve as the offset, and
# its standard errors as the one column of X that Vp weighs. That column is scaled far down, so that
# it adds nothing to the curve.
with_bands_from <- function(object, root, mean_kind) {
  shrink <- 2^-200
  copy <- object
  parametric <- seq_len(object$nsdf)
  covariance <- 0 * object$Vp
  covariance[parametric, parametric] <- tcrossprod(root[parametric, , drop = FALSE])
  diag(covariance)[vapply(object$smooth, `[[`, 0, "first.para")] <- shrink^-2
  copy[c("Vp", "Vc", "cmX")] <- list(covariance, covariance, 0 * object$cmX)
  copy$smooth <- lapply(object$smooth, function(smooth) {
    smooth$replace_basis <- function(basis) {
      x <- as.matrix(basis)
      curve <- drop(x %*% object$coefficients[smooth_columns(smooth)])
      if (!is.null(attr(basis, "offset"))) curve <- curve + attr(basis, "offset")
      errors <- smooth_errors(x, smooth, object, root, mean_kind)
      structure(cbind(shrink * errors, matrix(0, nrow(x), ncol(x) - 1)), offset = curve)
    }
    `oldClass<-`(smooth, c("gamnum_smooth", oldClass(smooth)))
  })
  copy
}

plot.gamnum_smooth <- function(x, ...) {
  grid <- NextMethod()
  if (is.list(grid) && !is.null(grid[["X"]])) grid$X <- x$replace_basis(grid$X)
  invisible(grid)
}

# ---- For many rows from a fit with a compact design, again without forming X ----

# The diagonal of X V X', where V = root root'. Sums of squares cost more, so they are kept for
# when V would lose digits.
compact_variances <- function(design, root, state) {
  if (state$inflation > 1e6 || !all(is.finite(root))) {
    return(root_variances(design, root))
  }
  pmax(.Call(C_variances, design, tcrossprod(root)), 0)
}

# The `design`, `frame` and `offset` of new data. Anything unusual in them is an error.
new_data_design <- function(object, newdata, recipes) {
  terms <- stats::delete.response(object$terms)
  stopifnot(all.vars(terms) %in% names(newdata))
  frame <- stats::model.frame(terms, newdata, na.action = stats::na.pass)
  for (name in names(frame)) {
    fitted <- object$model[[name]]
    levels <- if (is.character(fitted)) object$xlevels[[name]] else levels(fitted)
    if (is.null(levels)) {
      stopifnot(stats::.MFclass(frame[[name]]) == stats::.MFclass(fitted))
    } else if (!identical(levels(frame[[name]]), levels) || is.ordered(fitted)) {
      frame[[name]] <- factor(frame[[name]], levels, ordered = is.ordered(fitted))
    }
  }
  stopifnot(!anyNA(frame, recursive = TRUE))
  design <- fitted_design(object, frame, recipes)
  list(design = design, frame = frame, offset = frame_offset(frame))
}

# As new_data_design(), also for the rows of the fit, or NULL if terms are not to be used.
prediction_design <- function(object, newdata, state) {
  rows <- NROW(if (is.null(newdata)) object[["model"]] else newdata)
  if (rows < compact_limits$rows || !has_own_terms(object, state)) {
    NULL
  } else if (is.null(newdata)) {
    list(design = state$design, frame = object$model, offset = state$rows$offset)
  } else if (is.data.frame(newdata)) {
    tryCatch(new_data_design(object, newdata, state$recipes), error = function(e) NULL)
  }
}

# What predict.gam() gives on the scale of the link, or NULL to leave the work to it. `newdata` is
# NULL for the rows of the fit, and `labels` are of terms to keep or leave out.
compact_prediction <- function(object, newdata, type = "link", labels = NULL, wants_errors = FALSE,
                               unconditional = FALSE) {
  state <- .subset2(object, "gamnum")
  is_whole <- type %in% c("link", "response") && is.null(labels)
  at <- if (is_whole) prediction_design(object, newdata, state)
  if (is.null(at)) {
    return(NULL)
  }
  laid_out <- function(values) {
    values <- array(values, nrow(at$frame), list(rownames(at$frame)))
    if (is.null(newdata)) stats::napredict(object$na.action, values) else values
  }
  fit <- laid_out(design_times(at$design, object$coefficients) + at$offset)
  if (!wants_errors) {
    return(fit)
  }
  variances <- compact_variances(at$design, band_root(state, unconditional), state)
  list(fit = fit, se.fit = laid_out(sqrt(variances)))
}

# The user may have put another frame, covariance or smooth in the fit.
has_own_terms <- function(object, state) {
  fields <- c("model", "smooth")
  is_compact(state$design) && state$format == gam_format &&
    identical(unclass(object)[fields], unclass(state$basis)[fields]) &&
    identical(diag(object$Vp), state$variances) && all(is.finite(object$coefficients))
}
