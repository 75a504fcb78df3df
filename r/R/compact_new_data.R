# The terms of a fit at other data.

# The margins of a fitted smooth for one level, or NULL if one of them has no compact form.
fitted_margins <- function(smooth, source) {
  has_base <- inherits(smooth, c("fs.interaction", "sz.interaction"))
  bases <- smooth[["margin"]]
  if (is.null(bases)) bases <- list(if (has_base) base_smooth(smooth) else smooth)
  margins <- lapply(bases, function(each) {
    covariates <- covariates_of(each$term, source)
    if (!is.null(covariates)) basis_margin(each, covariates)
  })
  contrasts <- if (inherits(smooth, "sz.interaction")) contrast_margins(smooth, source$frame)
  is_whole <- !any(vapply(margins, is.null, NA)) && !anyNA(lapply(contrasts, `[[`, "index"), TRUE)
  if (is_whole) c(contrasts, reparameterized(margins, smooth))
}

fitted_level_term <- function(smooth, recipe, source) {
  if (is_random(smooth)) {
    basis <- random_margins(smooth, source)
    return(term_with_by(basis, NULL, smooth$by, source))
  }
  margins <- fitted_margins(smooth, source)
  term <- if (!is.null(margins)) {
    term_with_by(list(margins = margins), recipe$constraint, smooth$by, source)
  }
  if (!is.null(term) && agrees_with_mgcv(smooth, term, source)) term
}

# `recipe` is from compact_setup(), and says which of the smooths make one term.
fitted_term <- function(recipe, object, source) {
  smooths <- object$smooth[recipe$smooths]
  smooth <- one_level_smooth(smooths[[1]])
  core <- if (!recipe$is_dense) fitted_level_term(smooth, recipe, source)
  if (is.null(core)) {
    data <- source$frame[setdiff(c(smooth$term, smooth$by), "NA")]
    rows_of <- function(rows) {
      x <- mgcv::PredictMat(smooth, at_one_level(data[rows, , drop = FALSE], smooth))
      if (anyNA(data, recursive = TRUE)) replace(x, is.na(x), 0) else x
    }
    core <- tabled_term(rows_of, smooth, source)
  }
  whole_term(core, smooths, source$frame)
}

# The design for a model frame whose factors have the fit's levels. Where a smooth's factor is NA,
# as for a new level, its columns are zero.
fitted_design <- function(object, frame, recipes) {
  firsts <- vapply(recipes, function(recipe) recipe$smooths[1], 0L)
  source <- smooth_source(smooth_variables(object$smooth[firsts]), frame)
  terms <- stats::delete.response(object$pterms)
  drops_intercept <- attr(terms, "intercept") > 0 && !0 %in% object$assign
  parametric <- parametric_part(terms, frame, object$contrasts, drops_intercept)
  terms <- c(parametric$X, lapply(recipes, fitted_term, object, source))
  new_design(with_shared_indexes(terms), nrow(frame))
}
