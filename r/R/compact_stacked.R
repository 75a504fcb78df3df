# Smooths whose basis is built on several columns of data, one above another: those that share an
# `id`, and those of matrix covariates.

with_frame <- function(source, columns) {
  smooth_source(names(columns), list2DF(columns), source$knots, source$select)
}

# mgcv builds and centres the basis on the distinct rows alone if they are under 90% of all. These
# are those rows, with any `index`. FALSE if all the rows serve, and NULL if that is not known.
stacked_points <- function(spec, covariates) {
  most <- 0.9 * length(covariates[[1]]$x)
  is_varied <- lengths(lapply(covariates, `[[`, "values")) >= most
  # A centred margin is held to the same rule by itself.
  if (if (isTRUE(spec$inter)) all(is_varied) else any(is_varied)) {
    return(FALSE)
  }
  found <- distinct_rows(covariates)
  if (is.null(found)) {
    if (length(covariates) == 1) list(values = list2DF(lapply(covariates, `[[`, "values")))
  } else if (nrow(found$values) < most) {
    found
  } else if (!isTRUE(spec$inter)) {
    FALSE
  }
}

# As compact_basis(), for each entry of some matrices.
stacked_basis <- function(spec, matrices, source) {
  if (!all(vapply(matrices, is.numeric, NA))) return(NULL)
  entries <- with_frame(source, lapply(matrices, as.double))
  found <- stacked_points(spec, entries$covariates)
  if (!is.list(found)) {
    return(if (!is.null(found)) compact_basis(spec, entries))
  }
  basis <- compact_basis(spec, `[[<-`(with_frame(source, found$values), "looks_up_all", TRUE))
  if (!is.null(basis) && !is.null(found$index)) {
    `[[<-`(basis, "margins", lapply(basis$margins, margin_rows, found$index + 1L))
  } else if (!is.null(basis$margins[[1]]$knots)) {
    basis$margins[[1]]$x <- entries$covariates[[1]]$x
    basis
  }
}

# ---- Terms that share an `id` ----

# The specification `first` with the variables of `own`.
cloned_spec <- function(first, own) {
  if (length(first$term) != length(own$term) || length(first$margin) != length(own$margin)) {
    stay_dense(own$label, " has not the shape of the first smooth with its `id`")
  }
  fields <- intersect(c("term", "label", "by", "xt"), names(own))
  first[fields] <- own[fields]
  if (!is.null(first$margin)) first$margin <- Map(cloned_spec, first$margin, own$margin)
  first
}

# Each specification takes the basis of the first with its `id`. If several share it, each has the
# terms of them all as `pooled`.
with_shared_bases <- function(specs) {
  holders <- parameter_holders(specs)
  lapply(seq_along(specs), function(k) {
    spec <- if (holders[k] < k) cloned_spec(specs[[holders[k]]], specs[[k]]) else specs[[k]]
    terms <- lapply(specs[holders == holders[k]], `[[`, "term")
    if (length(terms) > 1) attr(spec, "pooled") <- terms
    spec
  })
}

# For each covariate, a matrix with a column for each smooth that shares the `id`.
pooled_matrices <- function(spec, frame) {
  terms <- do.call(rbind, attr(spec, "pooled"))
  if (!all(vapply(frame[c(terms)], is_plain_number, NA))) {
    stay_dense(spec$label, " shares an `id`, and has a factor or a matrix")
  }
  columns <- function(names) do.call(cbind, unname(as.list(frame)[names]))
  named_as_terms(lapply(split(terms, col(terms)), columns), spec)
}

# The basis, its scaling and its constraint come from the pooled covariates.
pooled_basis <- function(spec, source) {
  matrices <- pooled_matrices(spec, source$frame)
  basis <- if (!is_t2(spec)) stacked_basis(`attr<-`(spec, "pooled", NULL), matrices, source)
  if (is.null(basis)) {
    return(NULL)
  }
  rows <- nrow(source$frame)
  before <- rows * (match(list(spec$term), attr(spec, "pooled")) - 1)
  basis$margins <- lapply(basis$margins, margin_rows, before + seq_len(rows))
  c(basis, is_pooled = TRUE)
}

# ---- Matrix covariates, over whose columns a smooth is summed ----

# The row sums of `by`, as their two ends. A smooth is centred if they are constant, so this
# is NULL if that is in doubt.
summed_by <- function(by, shape) {
  ends <- if (is.null(by)) rep(shape[2], 2) else range(rowSums(by))
  if (diff(ends) < 1e-14 * ends[1]) {
    rep(mean(ends), 2)
  } else if (diff(ends) > 1e-6 * max(abs(ends))) {
    ends
  }
}

# As compact_smooth(). The sums are held densely, which takes less room and time than their parts.
summed_smooth <- function(spec, source) {
  matrices <- as.list(source$frame)[setdiff(c(spec$term, spec$by), "NA")]
  shape <- dim(matrices[[1]])
  fits <- vapply(matrices, function(x) is.numeric(x) && identical(dim(x), shape), NA)
  by <- matrices[[spec$by]]
  sums <- if (all(fits, !is_random(spec), !is_t2(spec))) summed_by(by, shape)
  basis <- if (!is.null(sums)) stacked_basis(spec, matrices[spec$term], source)
  if (is.null(basis)) {
    return(NULL)
  }
  term <- c(new_term(basis$margins, if (!is.null(by)) as.double(by)), summands = shape[2])
  x <- term_matrix(term, shape[1])
  basis$margins <- dense_term(list(x))$margins
  data <- list2DF(lapply(matrices, range))
  if (!is.null(by)) data[[spec$by]] <- sums
  made <- finished_basis(basis, data, source)
  if (sums[1] == sums[2]) made$smooth$meanL1 <- sums[1]
  made$core <- new_term(basis$margins, NULL, made$constraint)
  made <- c(made[c("smooth", "core")], is_dense = TRUE)
  if (agrees_with_mgcv(made$smooth, made$core, source)) made
}
