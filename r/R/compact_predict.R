# Predictions for many rows from a fit with a compact design, again without forming X.

# The diagonal of X V X', where V = root root'. Sums of squares cost more, so they are kept for
# when V would lose digits.
compact_variances <- function(design, root, state) {
  if (state$inflation > 1e6 || !all(is.finite(root))) {
    return(root_variances(design, root))
  }
  pmax(.Call(C_variances, design, tcrossprod(root)), 0)
}

# The margins of a fitted smooth at other data, or NULL.
fitted_margins <- function(smooth, source) {
  is_tensor <- inherits(smooth, "tensor.smooth")
  margins <- lapply(if (is_tensor) smooth$margin else list(smooth), function(each) {
    basis_margin(each, source$covariates[each$term])
  })
  if (any(vapply(margins, is.null, NA))) NULL else reparameterized(margins, smooth)
}

# `recipe` is from compact_setup(), and says which of the smooths make one term.
fitted_term <- function(recipe, object, source) {
  smooths <- object$smooth[recipe$smooths]
  smooth <- smooths[[1]]
  if (recipe$is_dense) {
    return(dense_term(lapply(smooths, mgcv::PredictMat, source$frame)))
  }
  basis <- if (inherits(smooth, "random.effect")) {
    random_margins(smooth, source)
  } else {
    list(margins = fitted_margins(smooth, source))
  }
  stopifnot(!is.null(basis$margins))
  term <- term_with_by(basis, recipe$constraint, smooth$by, source)
  check_smooth(list(smooths = smooths, term = term), source)
  term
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
  source <- smooth_source(object$smooth, frame)
  parametric <- parametric_part(stats::delete.response(object$pterms), frame, object$contrasts)
  terms <- c(parametric$X, lapply(recipes, fitted_term, object, source))
  design <- new_design(with_shared_indexes(terms), nrow(frame))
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
