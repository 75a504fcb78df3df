# Factorizations of a matrix, or of each matrix a[, , k] of an array, or of each in a list.

# nolint start: object_name_linter. A matrix is A, as in the formulas.

chol_factor <- function(A, check_symmetry = TRUE, on_failure = c("error", "na")) {
  if (is_ragged(A)) return(factorize_ragged(A, NULL, on_failure, check_symmetry))
  A <- as_items(A, "A", square = TRUE)
  factorize("chol_factor", A, list(shaped(A, 1:2)), on_failure, check_symmetry)
}

chol_solve <- function(A, b, check_symmetry = TRUE, on_failure = c("error", "na")) {
  if (is_ragged(A)) {
    if (!is_ragged(b) || length(b) != length(A)) {
      refuse("`b` must be a list of length ", length(A), ", like `A`")
    }
    return(factorize_ragged(A, b, on_failure, check_symmetry))
  }
  solve_items("chol_solve", as_items(A, "A", square = TRUE), b, on_failure, check_symmetry)
}

chol_backsolve <- function(R, b, on_failure = c("error", "na")) {
  if (is.unsorted(attr(R, "pivot"))) refuse("`R` is pivoted: use chol() without `pivot = TRUE`")
  R <- as_items(R, "R", square = TRUE)
  solve_items("chol_backsolve", R, b, on_failure, name = "R")
}

chol_inverse <- function(A, check_symmetry = TRUE, on_failure = c("error", "na")) {
  A <- as_items(A, "A", square = TRUE)
  inverse <- shaped(A, 2:1)
  names(inverse$dimnames) <- NULL
  factorize("chol_inverse", A, list(inverse), on_failure, check_symmetry)
}

chol_logdet <- function(A, check_symmetry = TRUE, on_failure = c("error", "na")) {
  A <- as_items(A, "A", square = TRUE)
  factorize("chol_logdet", A, list(shaped(A, integer())), on_failure, check_symmetry)
}

eigen_factor <- function(A, check_symmetry = TRUE, on_failure = c("error", "na")) {
  A <- as_items(A, "A", square = TRUE)
  shapes <- list(values = shaped(A, NA, nrow(A)), vectors = shaped(A, c(NA, NA), dim(A)[1:2]))
  factorize("eigen_factor", A, shapes, on_failure, check_symmetry)
}

eigen_values <- function(A, check_symmetry = TRUE, on_failure = c("error", "na")) {
  A <- as_items(A, "A", square = TRUE)
  factorize("eigen_values", A, list(shaped(A, NA, nrow(A))), on_failure, check_symmetry)
}

qr_factor <- function(A, on_failure = c("error", "na")) {
  A <- as_items(A, "A")
  q <- shaped(A, c(1L, NA), c(nrow(A), min(dim(A)[1:2])))
  factorize("qr_factor", A, list(q = q, r = r_shape(A)), on_failure)
}

qr_r <- function(A, on_failure = c("error", "na")) {
  A <- as_items(A, "A")
  factorize("qr_r", A, list(r_shape(A)), on_failure)
}

qr_solve <- function(A, b, on_failure = c("error", "na")) {
  A <- as_items(A, "A")
  if (nrow(A) < ncol(A)) refuse("`A` is ", shape_of(A), ", with fewer rows than columns")
  solve_items("qr_solve", A, b, on_failure)
}

# nolint end

as_items <- function(a, name, square = FALSE) {
  a <- as_doubles(a, name)
  if (length(dim(a)) < 2L) a <- as.matrix(a)
  if (length(dim(a)) > 3L) refuse("`", name, "` must be a matrix or a 3-d array, not ", shape_of(a))
  if (square && nrow(a) != ncol(a)) refuse("`", name, "` must be square, not ", shape_of(a))
  a
}

is_batch <- function(a) length(dim(a)) == 3L
is_ragged <- function(a) is.list(a) && !is.data.frame(a)

# A result's dimensions for one item, each named like one of a's `axes` or NA, and then the batch's.
shaped <- function(a, axes, sizes = dim(a)[axes]) {
  list(
    dim = c(sizes, if (is_batch(a)) dim(a)[3L]),
    dimnames = dimnames(a)[as.integer(c(axes, if (is_batch(a)) 3L))]
  )
}

r_shape <- function(a) shaped(a, c(NA, 2L), c(min(dim(a)[1:2]), ncol(a)))

# An item has a vector or a matrix of sides. A batch takes one more dimension, or a vector for all.
solve_items <- function(op, a, b, on_failure, check_symmetry = FALSE, name = "A") {
  b <- as_doubles(b, "b")
  rank <- max(length(dim(b)), 1L)
  fits <- NROW(b) == nrow(a) && rank <= length(dim(a)) &&
    (!is_batch(a) || rank == 1L || dim(b)[rank] == dim(a)[3L])
  if (!fits) {
    n <- nrow(a)
    k <- dim(a)[3L]
    wanted <- if (is_batch(a)) paste0(", ", n, " x ", k, " or ", n, " x r x ", k) else
      paste0(" or ", n, " x r")
    refuse("`b` must be length ", n, wanted, " to match `", name, "`, not ", shape_of(b))
  }
  has_sides <- rank == length(dim(a))
  shape <- if (has_sides) shaped(a, c(2L, NA), c(ncol(a), ncol(b))) else shaped(a, 2L)
  if (has_sides && !is.null(colnames(b))) {
    if (is.null(shape$dimnames)) shape$dimnames <- vector("list", rank)
    shape$dimnames[[2L]] <- colnames(b)
  }
  names(shape$dimnames) <- NULL
  factorize(op, a, list(shape), on_failure, check_symmetry, b, if (has_sides) ncol(b) else 1, name)
}

stops_on_failure <- function(on_failure) {
  if (identical(on_failure, c("error", "na")) || identical(on_failure, "error")) return(TRUE)
  if (!identical(on_failure, "na")) refuse("`on_failure` must be \"error\" or \"na\"")
  FALSE
}

# The results get their attributes in this frame, since passing them on would copy them.
factorize <- function(op, a, shapes, on_failure, check_symmetry = FALSE, b = NULL, sides = 0,
                      name = "A") {
  check_flag(check_symmetry, "check_symmetry")
  stops <- stops_on_failure(on_failure)
  results <- .Call(C_factorize, op, a, b, sides, check_symmetry)
  failures <- results[[3L]]
  if (stops && !is.null(failures)) abort_failed(as_table(failures), a, name, !is.null(b))
  for (k in seq_along(shapes)) {
    labels <- shapes[[k]]$dimnames
    if (length(shapes[[k]]$dim) > 1L) {
      dim(results[[k]]) <- shapes[[k]]$dim
      if (any(lengths(labels) > 0L)) dimnames(results[[k]]) <- labels
    } else if (length(labels)) {
      names(results[[k]]) <- labels[[1L]]
    }
  }
  if (length(shapes) > 1L) results <- list(`names<-`(results[1:2], names(shapes)))
  if (!is.null(failures)) attr(results[[1L]], "failures") <- as_table(failures)
  results[[1L]]
}

# Only the items that are not yet matrices of doubles are visited, since a list may be long.
as_matrices <- function(items, name) {
  items <- as.list(items)
  plain <- vapply(items, function(x) is.double(x) && is.matrix(x) && !is.object(x), NA)
  for (k in which(!plain)) items[[k]] <- as_double_matrix(items[[k]], sprintf("%s[[%d]]", name, k))
  items
}

# Item k of `items` must be rows[k] x cols[k].
check_shapes <- function(items, name, rows, cols, reason) {
  shapes <- vapply(items, dim, integer(2L))
  k <- match(TRUE, shapes[1L, ] != rows | shapes[2L, ] != cols)
  if (!is.na(k)) {
    refuse("`", name, "[[", k, "]]` must ", reason(k), ", not ", shape_of(items[[k]]))
  }
}

# Each result is shaped and named as if its item had come alone.
factorize_ragged <- function(a, b, on_failure, check_symmetry) {
  check_flag(check_symmetry, "check_symmetry")
  stops <- stops_on_failure(on_failure)
  a <- as_matrices(a, "A")
  orders <- vapply(a, nrow, 1L)
  check_shapes(a, "A", orders, orders, function(k) "be square")
  sides <- if (!is.null(b)) as_matrices(b, "b")
  count <- if (length(sides)) ncol(sides[[1L]]) else 0L
  if (!is.null(b)) {
    check_shapes(sides, "b", orders, count, function(k) {
      sprintf("be %d x %d, to match `A[[%d]]` and the other items of `b`", orders[k], count, k)
    })
  }
  results <- .Call(C_factorize_ragged, a, sides, count, check_symmetry)
  failures <- if (!is.null(results[[2L]])) as_table(results[[2L]])
  if (stops && !is.null(failures)) abort_failed(failures, a, "A", !is.null(b))
  results <- Map(named_like, results[[1L]], a, if (is.null(b)) a else b, !is.null(b))
  structure(results, names = names(a), failures = failures)
}

named_like <- function(result, a, b, solves) {
  if (solves && length(dim(b)) < 2L) return(`names<-`(c(result), dimnames(a)[[2L]]))
  labels <- if (solves) list(dimnames(a)[[2L]], dimnames(b)[[2L]]) else dimnames(a)
  if (any(lengths(labels) > 0L)) dimnames(result) <- labels
  result
}

abort_failed <- function(failures, a, name, has_b) {
  item <- failures$item[1L]
  pivot <- failures$pivot[1L]
  subject <- paste0("`", name, "`")
  count <- if (is.list(a)) length(a) else dim(a)[3L]
  if (!is.na(count)) {
    label <- (if (is.list(a)) names(a) else dimnames(a)[[3L]])[item]
    label <- if (isTRUE(nzchar(label))) paste0(" (", label, ")")
    subject <- paste0("item ", item, label, " of ", subject)
  }
  defect <- switch(failures$status[1L],
    not_positive_definite = paste(" is not positive definite at pivot", pivot),
    rank_deficient = paste(" is rank deficient at column", pivot),
    not_symmetric = " is not symmetric",
    not_finite = paste0(
      if (has_b) " or `b`", " holds NA, NaN or infinity, or the result is not finite"
    ),
    " has eigenvalues that did not converge"
  )
  rest <- if (!is.na(count)) {
    sprintf(" (%d of %d failed; on_failure = \"na\" gives the rest)", nrow(failures), count)
  }
  abort(
    failures$status[1L], paste0(subject, defect, rest),
    item = item, pivot = pivot, failures = failures
  )
}
