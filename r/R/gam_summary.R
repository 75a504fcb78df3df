# The tests of terms. mgcv makes those of a small and well-conditioned fit. For any other it lays
# out the parametric part, and the smooths' tests are those of gam_tests.R.

# nolint start: object_name_linter. The names are mgcv's.
summary.gamnum_gam <- function(object, dispersion = NULL, freq = FALSE, re.test = TRUE, ...) {
  object <- rows_in_use(in_current_format(object))
  state <- checked_state(object)
  if (suits_mgcv(object, state, dispersion)) {
    return(mgcv::summary.gam(object, dispersion = dispersion, freq = freq, re.test = re.test, ...))
  }
  reference <- list(
    scale = c(dispersion, object$sig2)[1],
    residual_df = if (is.null(dispersion) && object$scale.estimated) object$df.residual else Inf
  )
  report <- parametric_report(object, state, dispersion, freq, reference)
  report <- with_covariances(report, object, state, freq, reference$scale)
  wanted <- which(re.test | !vapply(object$smooth, is_wholly_penalized, NA))
  # nolint end
  report$m <- length(object$smooth)
  if (length(wanted) > 0) report <- with_smooth_tests(report, object, state, wanted, reference)
  if (is_first_order(state)) {
    report$methods <- c(report[["methods"]], paste0("AIC and Vc: ", first_order_name))
  }
  `oldClass<-`(report, c(if (length(report[["methods"]]) > 0) "gamnum_report", "summary.gam"))
}

anova.gamnum_gam <- function(object, ..., dispersion = NULL, test = NULL, freq = FALSE) {
  if (any(vapply(list(...), inherits, NA, "glm"))) {
    return(mgcv::anova.gam(object, ..., dispersion = dispersion, test = test, freq = freq))
  }
  if (!is.null(test)) warn("ignored_argument", "`test` is ignored for a single fit")
  report <- summary.gamnum_gam(object, dispersion, freq)
  `oldClass<-`(report, sub("summary.gam", "anova.gam", oldClass(report), fixed = TRUE))
}

print.gamnum_report <- function(x, ...) {
  NextMethod()
  cat("\nMethods for large models, as in ?gamnum_gam:\n")
  writeLines(strwrap(x$methods, indent = 2, exdent = 4))
  invisible(x)
}

# Only mgcv has its figures for t2(), whose coefficients it takes in another basis than X'WX, and
# for a random effect at another dispersion.
suits_mgcv <- function(object, state, dispersion) {
  is_small <- length(state$beta) <= min(report_limits$mgcv, report_limits$whole)
  prefers_mgcv <- is_small || !is.null(state$prediction_map) || !is.null(dispersion)
  !has_own_covariance(object, state) ||
    !is_factored(state) && (prefers_mgcv && !is_ill_conditioned(state) || !has_finite_tests(state))
}

has_finite_tests <- function(state) isTRUE(state$scale > 0) && all(is.finite(state$variances))

# mgcv's summary of a fit in which one more coefficient holds all the other degrees of freedom. Of a
# long term of a factored fit, it sees only the first column.
parametric_report <- function(object, state, dispersion, freq, reference) {
  counts <- tabulate(object$assign)
  long <- which(counts > report_limits$term & is_factored(state) & !freq)
  columns <- which(!(object$assign %in% long & duplicated(object$assign)))
  if (is_factored(state)) {
    block <- factored_block(state, columns, if (freq) "Ve" else "Vp")
    places <- match(columns, shared_columns(state))
    has_root <- !freq && !anyNA(places)
    root <- if (has_root) sqrt(state$scale) * shared_root(state)[places, , drop = FALSE]
  } else {
    root <- if (freq) frequentist_root(state, columns) else posterior_root(state, columns)
    block <- tcrossprod(root)
  }
  covariance <- diag(length(columns) + 1)
  covariance[seq_along(columns), seq_along(columns)] <- block
  edf <- object$edf[columns]
  short <- structure(unclass(object), class = "gam")
  short[c("Vp", "Ve", "coefficients", "edf", "smooth", "nsdf", "assign")] <- list(
    covariance, covariance, c(object$coefficients[columns], others = 0),
    c(edf, others = sum(object$edf) - sum(edf)), list(), length(columns), object$assign[columns]
  )
  report <- if (is_ill_conditioned(state) && !is.null(root)) {
    report <- suppressWarnings(mgcv::summary.gam(short, dispersion, freq))
    with_wald_tests(report, short, sqrt(reference$scale / object$sig2) * root, reference)
  } else {
    mgcv::summary.gam(short, dispersion, freq)
  }
  if (length(long) > 0) with_long_terms(report, object, state, long, reference) else report
}

with_long_terms <- function(report, object, state, long, reference) {
  columns <- seq_len(object$nsdf)
  estimates <- object$coefficients[columns]
  report$se <- sqrt(state$variances[columns] * reference$scale / object$sig2)
  ratios <- estimates / report$se
  p_values <- chi_squared_tail(ratios^2, 1, reference$residual_df)
  report[c("p.coeff", "p.t", "p.pv")] <- list(estimates, ratios, p_values)
  table <- cbind(estimates, report$se, ratios, p_values)
  report$p.table <- `colnames<-`(table, colnames(report$p.table))
  for (term in long) {
    own <- which(object$assign == term & report$se > 0)
    wald <- wald_by_products(state, own, unname(estimates[own])) / reference$scale
    report <- with_term_test(report, term, wald, length(own), reference)
  }
  report
}

# The fields that cover all coefficients. A factored fit lacks the diagonal of Ve.
with_covariances <- function(report, object, state, freq, scale) {
  labels <- names(object$coefficients)
  p <- length(labels)
  variances <- if (!freq) state$variances else if (is_factored(state)) NA else diag(object$Ve)
  se <- stats::setNames(rep_len(sqrt(variances * scale / object$sig2), p), labels)
  se[seq_len(object$nsdf)] <- report$se[seq_len(object$nsdf)]
  scaled_by <- function(factor) {
    recipe <- list(format = gam_format, of = state, name = if (freq) "Ve" else "Vp", by = factor)
    matrix <- .Call(C_defer, recipe, "multiple", c(p, p), list(labels, labels))
    # Until it is computed, it holds the fit's whole state.
    if (p <= report_limits$whole && !is_factored(state)) .Call(C_force, matrix) else matrix
  }
  report[c("se", "cov.unscaled", "cov.scaled", "np")] <- list(
    se, scaled_by(1 / object$sig2), scaled_by(scale / object$sig2), p
  )
  report
}

with_smooth_tests <- function(report, object, state, wanted, reference) {
  tests <- if (has_finite_tests(state)) {
    smooth_tests(object, state, wanted, reference)
  } else {
    rep(list(no_test), length(wanted))
  }
  of_tests <- function(name) vapply(tests, function(test) as.double(test[[name]]), 0)
  labels <- smooth_labels(object)[wanted]
  edf <- unname(object$edf)
  edf <- vapply(object$smooth[wanted], function(smooth) sum(edf[smooth_columns(smooth)]), 0)
  statistics <- of_tests("statistic")
  p_values <- pmin(of_tests("p_value"), 1)
  has_ratio <- is.finite(reference$residual_df)
  shown <- if (has_ratio) statistics / of_tests("df") else statistics
  report$s.table <- matrix(c(edf, of_tests("df"), shown, p_values), ncol = 4, dimnames = list(
    labels, c("edf", "Ref.df", if (has_ratio) "F" else "Chi.sq", "p-value")
  ))
  report[c("chi.sq", "s.pv", "edf")] <- lapply(
    list(stats::setNames(statistics, labels), p_values, edf), as.array
  )
  methods <- lapply(tests, `[[`, "method")
  users <- split(labels[lengths(methods) > 0], as.character(unlist(methods)))
  if (length(users) > 0) {
    report$methods <- paste0(vapply(users, toString, "", width = 60), ": ", names(users))
  }
  report
}

# mgcv would count the rows of zero weight in the residual degrees of freedom.
rows_in_use <- function(object) {
  used <- object$prior.weights > 0
  if (!all(used)) {
    for (name in c("y", "fitted.values", "prior.weights")) object[[name]] <- object[[name]][used]
    object$model <- object$model[used, , drop = FALSE]
  }
  object
}

# For each parametric term, b' (B B')^-1 b = |T^-T b|^2, where B' = Q T. A term that is wholly
# aliased keeps mgcv's NaN.
with_wald_tests <- function(report, object, root, reference) {
  for (term in seq_len(NROW(report$pTerms.table))) {
    columns <- which(object$assign == term)
    columns <- columns[rowSums(root[columns, , drop = FALSE]^2) > 0]
    if (length(columns) == 0) next
    triangle <- qr.R(qr(t(root[columns, , drop = FALSE]), tol = 0))
    wald <- sum(backsolve(triangle, object$coefficients[columns], transpose = TRUE)^2)
    report <- with_term_test(report, term, wald, length(columns), reference)
  }
  report
}

with_term_test <- function(report, term, wald, df, reference) {
  p_value <- chi_squared_tail(wald, df, reference$residual_df)
  shown <- if (is.finite(reference$residual_df)) wald / df else wald
  report$pTerms.df[term] <- df
  report$pTerms.chi.sq[term] <- wald
  report$pTerms.pv[term] <- p_value
  report$pTerms.table[term, ] <- c(df, shown, p_value)
  report
}
