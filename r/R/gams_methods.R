# The result of fit_gams() as a list of fits, and as a table.

# The fields with an entry, a column or a square for each response.
response_fields <- c(
  "coefficients", "se", "edf", "sp", "theta", "score", "scale", "deviance", "n", "rank",
  "saturated", "status", "careful"
)

length.gamnum_gams <- function(x) length(x$status)

names.gamnum_gams <- function(x) names(x$status)

response_labels <- function(object) if (is.null(names(object))) seq_along(object) else names(object)

has_fit <- function(object) !is.na(object$gamnum$arrays$edf)

# The places of the responses that a subscript picks.
find_responses <- function(object, index) {
  if (is.factor(index)) index <- as.character(index)
  places <- stats::setNames(seq_along(object), names(object))[index]
  if (anyNA(places)) {
    lacking <- if (is.character(index)) dQuote(index[is.na(places)][1], FALSE) else "of that index"
    refuse("there is no response ", lacking, " among the ", length(object))
  }
  unname(places)
}

take_responses <- function(values, places) {
  switch(max(1, length(dim(values))),
    values[places], values[, places, drop = FALSE], values[, , places, drop = FALSE]
  )
}

`[.gamnum_gams` <- function(x, i) {
  places <- if (missing(i)) seq_along(x) else find_responses(x, i)
  state <- checked_state(x)
  state$arrays <- lapply(state$arrays, take_responses, places)
  of_places <- function(y) response_block(y, state$responses$transposed, NULL, places)
  state$responses$y <- of_places(state$responses$y)
  state$responses$own <- lapply(state$responses$own, of_places)
  fields <- unclass(x)
  fields[response_fields] <- lapply(fields[response_fields], take_responses, places)
  fields$gamnum <- state
  structure(fields, class = class(x))
}

# Means that run off to the edge of their range have no optimum. The batch holds them by a tiny
# ridge, and a single fit follows them further, so this puts it back where the batch `one` stopped.
as_in_batch <- function(fit, one, setup, dropped) {
  arrays <- one$gamnum$arrays
  covariance <- matrix(arrays$covariance, length(arrays$beta))
  own <- list(
    beta = c(arrays$beta), eta = c(design_times(setup$X, arrays$beta)) + setup$offset,
    covariance = covariance, covariance_root = t(gram_root(covariance)),
    information_root = gram_root(matrix(arrays$information, nrow(covariance))),
    coefficient_edf = c(one$edf), edf = arrays$edf, reml = one$score[[1]],
    deviance = one$deviance[[1]], rank = one$rank[[1]], dropped = dropped - 1L, converged = TRUE
  )
  own[c("scale", "fletcher_scale", "reml_scale")] <- arrays$scale
  replace(fit, names(own), own)
}

# The fit at the parameters that the batch chose. One that failed is made afresh, for its error.
`[[.gamnum_gams` <- function(x, i, ...) {
  j <- find_responses(x, i)
  if (length(j) != 1) refuse("`[[` takes one response, by its number or name")
  state <- checked_state(x)
  setup <- response_setup(state$setup, state$responses, j)
  if (x$status[[j]] != "ok") {
    return(fit_setup(setup, state$criterion, NULL, x$call))
  }
  chosen <- lapply(state$arrays[c("beta", "sp", "thetas")], function(values) values[, j])
  model <- with_thetas(setup_model(setup, state$criterion), chosen$thetas)
  fit <- .Call(C_fit, "reml_at", setup$X, c(model, list(
    start = chosen$beta, chosen_sp = chosen$sp, wants_roots = TRUE
  )))
  dropped <- unname(which(chosen$beta == 0 & x$edf[, j] == 0))
  aliases <- aliases_like(setup, model, fit, dropped)
  if (!is.null(aliases)) fit$reml <- x$score[[j]] # whose constant depends on what is dropped
  fit <- drop_last_aliases(setup, model, fit, aliases)
  has_run_on <- fit$saturated > 0 && !x$careful[[j]] && !is.null(state$arrays$covariance)
  new_gam(setup, model, if (has_run_on) as_in_batch(fit, x[j], setup, dropped) else fit, x$call)
}

as.list.gamnum_gams <- function(x, ...) {
  stats::setNames(lapply(seq_along(x), function(j) x[[j]]), names(x))
}

getCall.gamnum_gams <- function(x, ...) x$call

refuse_for_many <- function(generic) {
  abort("unsupported", sprintf("%s() takes one response's fit: %s(fits[[j]])", generic, generic))
}

plot.gamnum_gams <- function(x, ...) refuse_for_many("plot")

residuals.gamnum_gams <- function(object, ...) refuse_for_many("residuals")

str.gamnum_gams <- function(object, ...) {
  fields <- unclass(object)
  utils::str(fields[names(fields) != "gamnum"], ...)
}

# nolint start: object_name_linter. The name is the generic's.
as.data.frame.gamnum_gams <- function(x, row.names = NULL, optional = FALSE, ...) {
  # nolint end
  rows_of <- function(values, labels) {
    stats::setNames(lapply(seq_len(nrow(values)), function(row) values[row, ]), labels)
  }
  columns <- c(
    list(response = response_labels(x), status = x$status, n = x$n, edf = colSums(x$edf)),
    rows_of(x$sp, sprintf("sp.%s", rownames(x$sp))), rows_of(x$theta, rownames(x$theta)),
    unclass(x)[c("scale", "score", "deviance", "saturated")]
  )
  table <- as_table(lapply(columns, unname))
  if (!is.null(row.names)) rownames(table) <- row.names
  table
}

print.gamnum_gams <- function(x, ...) {
  cat(length(x), ngettext(length(x), "GAM", "GAMs"), "on", x$gamnum$setup$n, "rows, by", x$method)
  cat("\nFamily: ", x$family$family[1], ", with the ", x$family$link, " link\nFormula: ", sep = "")
  print(x$formula, showEnv = FALSE)
  counts <- table(x$status)
  cat("Status: ", toString(paste(counts, names(counts))), "\n\n", sep = "")
  print(utils::head(as.data.frame(x)), digits = 4, row.names = FALSE)
  if (length(x) > 6) cat("and", length(x) - 6, "more, which as.data.frame() gives\n")
  invisible(x)
}
