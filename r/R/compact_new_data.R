# The terms of a fit at other data.

# The margins of a fitted smooth for one level, or NULL if one of them has no compact form.
fitted_margins <- function(smooth, source) {
  bases <- if (inherits(smooth, "tensor.smooth")) {
    smooth$margin
  } else {
    list(if (is_random_curve(smooth)) base_smooth(smooth) else smooth)
  }
  margins <- lapply(bases, function(each) basis_margin(each, source$covariates[each$term]))
  if (any(vapply(margins, is.null, NA))) NULL else reparameterized(margins, smooth)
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
  smooth <- one_level_smooth(object$smooth[[recipe$smooths[1]]])
  term <- if (!recipe$is_dense) fitted_level_term(smooth, recipe, source)
  if (is.null(term)) {
    term <- dense_term(list(mgcv::PredictMat(smooth, at_one_level(source$frame, smooth))))
  }
  widened_term(term, smooth, source$frame)
}

# The design for a model frame whose factors have the fit's levels. Where a smooth's factor is NA,
# as for a new level, its columns are zero.
fitted_design <- function(object, frame, recipes) {
  firsts <- vapply(recipes, function(recipe) recipe$smooths[1], 0L)
  source <- smooth_source(object$smooth[firsts], frame)
  parametric <- parametric_part(stats::delete.response(object$pterms), frame, object$contrasts)
  terms <- c(parametric$X, lapply(recipes, fitted_term, object, source))
  new_design(with_shared_indexes(terms), nrow(frame))
}
