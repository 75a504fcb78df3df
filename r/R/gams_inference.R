# Tests, covariances and predictions for all the responses of fit_gams() at once. The state's
# `arrays` are in the basis of the fit, and its covariances are not scaled.

covariance_arrays <- function(object) {
  if (!inherits(object, "gamnum_gams")) refuse("`object` must come from fit_gams()")
  arrays <- checked_state(object)$arrays
  if (is.null(arrays$covariance)) {
    refuse("this needs the covariances, which fit_gams() was told to leave out")
  }
  arrays
}

# Rows that apply to the reported coefficients, made to apply to those of the fit.
in_fit_basis <- function(rows, object) {
  map <- object$gamnum$setup[["P"]]
  if (is.null(map)) rows else rows %*% map
}

vcov.gamnum_gams <- function(object, ...) {
  arrays <- covariance_arrays(object)
  squares <- arrays$covariance * rep(arrays$scale, each = nrow(arrays$beta)^2)
  map <- object$gamnum$setup[["P"]]
  if (!is.null(map)) squares[] <- apply(squares, 3, function(v) map %*% tcrossprod(v, map))
  `dimnames<-`(squares, dimnames(object$coefficients)[c(1, 1, 2)])
}

# ---- Tests ----

# In the order of the library's gamnum_test_kind.
test_kinds <- c(wald = 0, smooth = 1, penalized = 2, random = 3)

new_test <- function(kind, columns, contrast = NULL) {
  list(kind = test_kinds[[kind]], first = columns[1], cols = length(columns), contrast = contrast)
}

# As in mgcv's summary, the intercept has none.
term_tests <- function(setup) {
  labels <- attr(setup$pterms, "term.labels")
  parametric <- lapply(seq_along(labels), function(term) {
    new_test("wald", which(setup$assign == term))
  })
  smooth <- lapply(setup$smooth, function(smooth) {
    kind <- if (isTRUE(smooth[["random"]])) "random" else "penalized"
    new_test(if (is_wholly_penalized(smooth)) kind else "smooth", smooth_columns(smooth))
  })
  stats::setNames(c(parametric, smooth), c(labels, smooth_labels(setup)))
}

check_adjustment <- function(adjust) {
  if (!is_string(adjust) || !adjust %in% stats::p.adjust.methods) {
    refuse("`adjust` must be one of ", toString(dQuote(stats::p.adjust.methods, FALSE)))
  }
}

# The columns of a table with a row for each response within each test.
test_columns <- function(object, tests, adjust) {
  check_adjustment(adjust)
  model <- checked_state(object)$model
  arrays <- c(covariance_arrays(object), has_scale = estimates_scale(model))
  found <- .Call(C_test_many, model, arrays, unname(tests))
  found[is.na(found)] <- NA
  by_test <- function(row) t(matrix(found[row, , ], length(tests)))
  df <- by_test(2)
  list(
    df = c(df), statistic = c(by_test(1) / if (arrays$has_scale) ifelse(df > 0, df, 1) else 1),
    p_value = c(by_test(3)), p_adjusted = as.double(apply(by_test(3), 2, stats::p.adjust, adjust))
  )
}

summary.gamnum_gams <- function(object, adjust = "BH", ...) {
  tests <- term_tests(checked_state(object)$setup)
  edf <- lapply(tests, function(test) {
    colSums(object$edf[test$first - 1 + seq_len(test$cols), , drop = FALSE])
  })
  as_table(c(
    list(
      response = rep(response_labels(object), length(tests)),
      term = rep(as.character(names(tests)), each = length(object)), edf = as.double(unlist(edf))
    ),
    test_columns(object, tests, adjust)
  ))
}

# A matrix with a column for each coefficient.
read_contrast <- function(contrast, object) {
  labels <- rownames(object$coefficients)
  if (is.character(contrast)) {
    model <- c(object$gamnum$setup, list(coefficients = stats::setNames(nm = labels)))
    return(diag(length(labels))[find_columns(model, contrast), , drop = FALSE])
  }
  contrast <- as_doubles(contrast, "contrast")
  contrast <- if (is.null(dim(contrast))) t(contrast) else as_double_matrix(contrast, "contrast")
  if (!all(is.finite(contrast))) abort("not_finite", "`contrast` holds NA, NaN or infinity")
  given <- colnames(contrast)
  if (is.null(given) || identical(given, labels)) {
    if (ncol(contrast) != length(labels)) {
      refuse("`contrast` is ", shape_of(contrast), ", but needs ", length(labels), " columns")
    }
    return(contrast)
  }
  unknown <- setdiff(given, labels)
  if (length(unknown) > 0) refuse("the fits have no coefficient \"", unknown[1], "\"")
  contrast %*% outer(given, labels, "==")
}

wald_test <- function(object, contrast, adjust = "BH") {
  arrays <- covariance_arrays(object)
  contrast <- unname(read_contrast(contrast, object))
  if (!any(contrast != 0)) refuse("`contrast` has nothing but zeros")
  contrast <- in_fit_basis(contrast, object)
  contrast[, dropped_by_all(arrays)] <- 0
  single <- if (nrow(contrast) == 1) {
    list(estimate = c(contrast %*% arrays$beta), se = c(standard_errors(contrast, object)))
  }
  test <- new_test("wald", seq_len(ncol(contrast)), contrast)
  as_table(c(
    list(response = response_labels(object)), single, test_columns(object, list(test), adjust)
  ))
}

# p x count.
diagonals <- function(squares) {
  p <- nrow(squares)
  starts <- p^2 * (seq_len(dim(squares)[3]) - 1)
  matrix(squares[rep(starts, each = p) + seq(1, p^2, by = p + 1)], p)
}

dropped_by_all <- function(arrays) rowSums(diagonals(arrays$covariance) > 0, na.rm = TRUE) == 0

# ---- Predictions ----

# diag(x V x') for each square V, as the product of the rows' pairs with the squares' triangles.
each_variance <- function(x, squares) {
  p <- ncol(x)
  pairs <- which(lower.tri(diag(p), diag = TRUE), arr.ind = TRUE)
  triangles <- matrix(squares, p^2)[pairs[, 1] + p * (pairs[, 2] - 1), , drop = FALSE]
  triangles <- triangles * ifelse(pairs[, 1] == pairs[, 2], 1, 2)
  variances <- matrix(NA_real_, nrow(x), ncol(triangles))
  known <- !is.na(triangles[1, ])
  triangles <- triangles[, known, drop = FALSE]
  for (rows in in_blocks(which(!is.na(rowSums(x))), max(1, 4e6 %/% nrow(pairs)))) {
    products <- x[rows, pairs[, 1], drop = FALSE] * x[rows, pairs[, 2], drop = FALSE]
    variances[rows, known] <- pmax(products %*% triangles, 0)
  }
  variances
}

# For rows x in the basis of the fit. Where x' V x would keep under four digits, the response's own
# fit has a root of V that keeps them.
standard_errors <- function(x, object) {
  arrays <- covariance_arrays(object)
  variances <- each_variance(x, arrays$covariance)
  inflations <- diagonals(arrays$covariance) * diagonals(arrays$information)
  for (j in which(colSums(inflations > 1e12) > 0 & object$status == "ok")) {
    fit <- suppressWarnings(object[[j]])
    variances[, j] <- root_variances(x, checked_state(fit)$covariance_root)
  }
  sqrt(variances * rep(arrays$scale, each = nrow(x)))
}

# The model matrix of new data as any one of the fits makes it, and the offset, which mgcv's
# matrix loses where a row has a missing value.
prediction_matrix <- function(object, ...) {
  fitted <- which(object$status == "ok")
  if (length(fitted) == 0) refuse("no response has a fit to predict from")
  fit <- suppressWarnings(object[[fitted[1]]])
  x <- predict(fit, ..., type = "lpmatrix")
  fit$coefficients[] <- 0
  has_offset <- !is.null(attr(fit$terms, "offset"))
  `attr<-`(x, "model.offset", if (has_offset) as.vector(suppressWarnings(predict(fit, ...))) else 0)
}

on_response_scale <- function(result, object) {
  model <- checked_state(object)$model
  if (is_custom(model) && is.function(object$family$predict)) {
    abort("unsupported", paste(
      "the response of the", object$family$family[1], "family depends on each fit's parameters:",
      "use predict(fits[[j]], type = \"response\")"
    ))
  }
  model <- with_thetas(model, object$gamnum$arrays$thetas[, which(has_fit(object))[1]])
  if (!is.null(result$se.fit)) result$se.fit <- result$se.fit * abs(mean_slopes(model, result$fit))
  result$fit[] <- means_at(model, result$fit)
  result
}

# Unlike predictions, these have the argument `offset` in them.
fitted.gamnum_gams <- function(object, ...) {
  state <- checked_state(object)
  offset <- weights_and_offset(state$setup, state$responses)$offset
  eta <- matrix(NA_real_, state$setup$n, length(object))
  known <- has_fit(object)
  eta[, known] <- design_times(state$setup$X, state$arrays$beta[, known, drop = FALSE])
  means <- on_response_scale(list(fit = eta + offset), object)$fit
  dimnames(means) <- list(rownames(state$setup$mf), names(object))
  stats::napredict(attr(state$setup$mf, "na.action"), means)
}

# nolint start: object_name_linter. The names are mgcv's.
predict.gamnum_gams <- function(object, newdata, type = "link", se.fit = FALSE, terms = NULL,
                                exclude = NULL, ...) {
  # nolint end
  if (!is_string(type) || !type %in% c("link", "response", "lpmatrix")) {
    refuse("`type` must be \"link\", \"response\" or \"lpmatrix\": `terms` picks some terms")
  }
  check_flag(se.fit, "se.fit")
  if (...length() > 0) refuse_arguments(list(...), "predict() on many fits")
  x <- if (missing(newdata)) {
    prediction_matrix(object, terms = terms, exclude = exclude)
  } else {
    prediction_matrix(object, newdata, terms = terms, exclude = exclude)
  }
  if (type == "lpmatrix") {
    return(x)
  }
  result <- list(fit = x %*% object$coefficients + attr(x, "model.offset"))
  if (se.fit) result$se.fit <- standard_errors(in_fit_basis(x, object), object)
  result <- lapply(result, `dimnames<-`, list(rownames(x), names(object)))
  if (type == "response") result <- on_response_scale(result, object)
  if (se.fit) result else result$fit
}
