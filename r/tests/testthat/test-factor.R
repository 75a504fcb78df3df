test_that("the Cholesky functions agree with base R", {
  set.seed(1)
  for (n in c(1, 2, 17, 70, 600)) {
    a <- random_definite(n)
    b <- random_matrix(n, 3)
    expect_equal(chol_factor(a), chol(a))
    expect_equal(chol_solve(a, b), solve(a, b))
    expect_equal(chol_solve(a, b[, 1]), solve(a, b[, 1]))
    expect_equal(chol_backsolve(chol(a), b), solve(a, b))
    expect_equal(chol_inverse(a), solve(a))
    expect_equal(chol_logdet(a), c(determinant(a)$modulus))
  }
})

test_that("eigenvalues descend, with their vectors", {
  set.seed(2)
  for (n in c(1, 2, 7, 40)) {
    a <- random_definite(n) - 10
    found <- eigen_factor(a)
    expect_equal(found$values, eigen(a)$values)
    expect_equal(eigen_values(a), found$values)
    expect_equal(found$vectors %*% (found$values * t(found$vectors)), a)
  }
})

test_that("QR is thin, for tall and wide matrices", {
  set.seed(3)
  for (shape in list(c(9, 4), c(4, 9), c(1, 1), c(9000, 20))) {
    a <- random_matrix(shape[1], shape[2])
    found <- qr_factor(a)
    expect_equal(found$q %*% found$r, a)
    expect_equal(crossprod(found$q), diag(min(shape)))
    expect_true(all(found$r[lower.tri(found$r)] == 0))
    expect_equal(abs(qr_r(a)), abs(found$r))
  }
  b <- random_matrix(9000, 2)
  expect_equal(qr_solve(a, b), qr.solve(a, b))
})

# cuSOLVER has no ragged batch, so a build without kernels must be free to use the CPU.
local_route_for_lists <- function(envir = parent.frame()) {
  if (any(grepl("kernels: not built", utils::capture.output(doctor())))) {
    withr::local_options(gamnum.device = "auto", .local_envir = envir)
  }
}

test_that("each item of a list is what it would be alone", {
  local_route_for_lists()
  set.seed(8)
  a <- lapply(c(u = 3, v = 1, w = 70, x = 3, y = 20), random_definite)
  dimnames(a$u) <- list(row = c("a", "b", "c"), column = c("d", "e", "f"))
  a <- c(a, list(4L, matrix(0, 0, 0), as.data.frame(diag(2))))
  vectors <- lapply(a, function(item) seq_len(NROW(item)))
  matrices <- lapply(vectors, function(b) cbind(one = b, two = b^2))
  expect_equal(chol_factor(a), lapply(a, chol_factor))
  expect_equal(chol_solve(a, vectors), Map(chol_solve, a, vectors))
  expect_equal(chol_solve(a, matrices), Map(chol_solve, a, matrices))
  upper <- lapply(a[1:5], function(item) replace(item, lower.tri(item), NA))
  expect_equal(chol_factor(upper, check_symmetry = FALSE), lapply(a[1:5], chol))
  expect_identical(chol_factor(list()), list())
  expect_identical(chol_solve(list(), list()), list())
})

test_that("a list's failures and bad shapes name the item", {
  local_route_for_lists()
  a <- list(good = diag(3), ones = matrix(1, 2, 2), matrix(1:4, 2), NA_real_)
  expect_error(
    chol_factor(a), "item 2 (ones) of `A` is not positive definite at pivot 2 (3 of 4 failed",
    fixed = TRUE, class = "gamnum_not_positive_definite"
  )
  found <- chol_solve(a, list(1:3, 1:2, 1:2, 1), on_failure = "na")
  expect_equal(unname(found[1:4]), list(1:3, rep(NA_real_, 2), rep(NA_real_, 2), NA_real_))
  expect_identical(
    attr(found, "failures")$status, c("not_positive_definite", "not_symmetric", "not_finite")
  )
  refuses <- function(call, message) expect_error(call, message, fixed = TRUE)
  refuses(chol_factor(list(1, diag(3)[, 1:2])), "`A[[2]]` must be square, not 3 x 2")
  refuses(chol_factor(list(1, NULL)), "`A[[2]]` must be numeric")
  refuses(chol_factor(list(array(1, c(1, 1, 1)))), "`A[[1]]` must be a matrix")
  refuses(chol_solve(a, 1:3), "`b` must be a list of length 4")
  refuses(chol_solve(a[1:2], list(1:3, 1:3)), "`b[[2]]` must be 2 x 1")
  refuses(chol_solve(a[1:2], list(1:3, diag(2))), "`b[[2]]` must be 2 x 1")
})

test_that("each item of a batch is what it would be alone", {
  set.seed(4)
  for (n in c(1, 5)) {
    a <- definite_batch(n, 21)
    b <- array(rnorm(n * 2 * 21), c(n, 2, 21))
    each <- function(f, dim) {
      array(sapply(1:21, function(k) f(matrix(a[, , k], n), matrix(b[, , k], n))), c(dim, 21))
    }
    expect_equal(chol_factor(a), each(function(a, b) chol(a), c(n, n)))
    expect_equal(chol_inverse(a), each(function(a, b) solve(a), c(n, n)))
    expect_equal(chol_logdet(a), c(each(function(a, b) log(det(a)), NULL)))
    expect_equal(chol_solve(a, b), each(solve, c(n, 2)))
    expect_equal(qr_solve(a, b), each(solve, c(n, 2)))
    expect_equal(chol_backsolve(chol_factor(a), b), each(solve, c(n, 2)))
    expect_equal(chol_solve(a, matrix(b[, 1, ], n)), each(function(a, b) solve(a, b[, 1]), n))
    expect_equal(chol_solve(a, 1:n), each(function(a, b) solve(a, 1:n), n))
    expect_equal(eigen_values(a), each(function(a, b) eigen(a)$values, n))
    expect_equal(abs(eigen_factor(a)$vectors), each(function(a, b) abs(eigen(a)$vectors), c(n, n)))
    expect_equal(abs(qr_factor(a)$r), each(function(a, b) abs(qr.R(qr(a))), c(n, n)))
  }
})

test_that("integers, logicals, scalars and data frames are taken as base R takes them", {
  a <- matrix(c(4L, 1L, 1L, 3L), 2)
  expect_equal(chol_solve(a, 1:2), solve(a, 1:2))
  expect_equal(chol_factor(diag(2) == 1), diag(2))
  expect_equal(chol_factor(4L), chol(4L))
  expect_equal(chol_inverse(as.data.frame(a)), solve(as.data.frame(a)))
  expect_equal(qr_solve(1:3, c(2, 4, 6)), 2)
  expect_error(chol_factor(replace(a, 1, NA)), class = "gamnum_not_finite")
})

test_that("dimnames are those of base R", {
  a <- matrix(c(4, 1, 1, 3), 2, dimnames = list(row = c("a", "b"), column = c("c", "d")))
  b <- matrix(1:4, 2, dimnames = list(c("e", "f"), c("g", "h")))
  expect_equal(chol_factor(a), chol(a))
  expect_equal(chol_inverse(a), solve(a))
  expect_equal(chol_solve(a, b), solve(a, b))
  expect_equal(chol_solve(a, b[, 1]), solve(a, b[, 1]))
  expect_equal(chol_solve(a, unname(b)), solve(a, unname(b)))
  expect_equal(chol_solve(unname(a), b), solve(unname(a), b))
  expect_equal(qr_solve(a, b), qr.solve(a, b))
  expect_null(dimnames(eigen_factor(a)$vectors))
  expect_identical(colnames(qr_r(a)), c("c", "d"))

  batch <- array(a, c(2, 2, 2), list(NULL, c("c", "d"), c("one", "two")))
  expect_identical(dimnames(chol_factor(batch)), dimnames(batch))
  expect_identical(dimnames(chol_solve(batch, 1:2)), dimnames(batch)[2:3])
  expect_named(chol_logdet(batch), c("one", "two"))
  expect_identical(colnames(eigen_values(batch)), c("one", "two"))
})

test_that("empty input gives empty output", {
  none <- matrix(0, 0, 0)
  expect_identical(chol_factor(none), none)
  expect_identical(chol_inverse(none), none)
  expect_identical(chol_logdet(none), 0)
  expect_identical(chol_solve(none, numeric()), numeric())
  expect_identical(chol_solve(diag(2), matrix(0, 2, 0)), matrix(0, 2, 0))
  expect_error(chol_solve(-diag(2), matrix(0, 2, 0)), class = "gamnum_not_positive_definite")
  expect_identical(eigen_factor(none), list(values = numeric(), vectors = none))
  expect_identical(qr_factor(matrix(0, 3, 0)), list(q = matrix(0, 3, 0), r = none))
  expect_identical(qr_factor(matrix(0, 0, 3)), list(q = none, r = matrix(0, 0, 3)))
  expect_identical(qr_solve(matrix(0, 3, 0), 1:3), numeric())
  expect_identical(chol_factor(array(0, c(2, 2, 0))), array(0, c(2, 2, 0)))
  expect_identical(chol_solve(array(0, c(2, 2, 0)), 1:2), matrix(0, 2, 0))
  expect_identical(chol_logdet(array(0, c(0, 0, 2))), c(0, 0))
})

symmetric_functions <- list(
  chol_factor, chol_inverse, chol_logdet, eigen_factor, eigen_values,
  function(a, ...) chol_solve(a, rep(1, nrow(a)), ...)
)

test_that("an asymmetric matrix is refused, wherever the difference is", {
  set.seed(5)
  a <- random_definite(37)
  for (f in symmetric_functions) {
    for (place in c(2, 37, 38, 37 * 36, 37 * 36 + 1, 37 * 37 - 1)) {
      expect_error(f(replace(a, place, a[place] + 1e-5)), class = "gamnum_not_symmetric")
      expect_error(f(replace(a, place, NA)), class = "gamnum_not_finite")
      expect_error(f(replace(a, place, Inf)), class = "gamnum_not_finite")
    }
    expect_error(f(replace(a, 1:2, c(Inf, 0))), class = "gamnum_not_finite")
    expect_error(f(a * (1 + 1e-14 * rnorm(37^2))), NA)
    upper <- replace(a, lower.tri(a), NA)
    expect_equal(abs(unlist(f(upper, check_symmetry = FALSE))), abs(unlist(f(a))))
  }
  badly_scaled <- rbind(c(1e20, 0, 0), c(0, 1, 0.5), c(0, 0.1, 1))
  expect_error(chol_solve(badly_scaled, 1:3), class = "gamnum_not_symmetric")
  expect_equal(eigen_values(rbind(c(1, 0, 0), c(0, 0, 1e-17), c(0, -1e-17, 0))), c(1, 0, 0))
})

test_that("a failure names its item and pivot, and the other items can be had", {
  a <- array(diag(2), c(2, 2, 5), list(NULL, NULL, letters[1:5]))
  a[, , 2] <- 1
  a[2, 2, 3] <- NA
  a[1, 2, 5] <- 0.5
  failure <- expect_error(
    chol_solve(a, 1:2), "item 2 (b) of `A` is not positive definite at pivot 2",
    fixed = TRUE, class = "gamnum_not_positive_definite"
  )
  expect_s3_class(failure, "gamnum_error")
  expect_identical(failure[c("item", "pivot")], list(item = 2L, pivot = 2L))
  expect_identical(conditionCall(failure), quote(chol_solve(a, 1:2)))
  expect_identical(failure$failures, data.frame(
    item = c(2L, 3L, 5L), status = c("not_positive_definite", "not_finite", "not_symmetric"),
    pivot = c(2L, NA, NA)
  ))

  x <- chol_solve(a, 1:2, on_failure = "na")
  expect_identical(c(x), c(1, 2, NA, NA, NA, NA, 1, 2, NA, NA))
  expect_identical(attr(x, "failures"), failure$failures)
  expect_identical(attr(eigen_factor(a, on_failure = "na"), "failures")$item, c(3L, 5L))
  found <- qr_factor(a, on_failure = "na")
  expect_identical(which(is.na(found$q)), 9:12)
  expect_identical(which(is.na(found$r)), 9:12)

  expect_error(chol_solve(diag(2), c(1, NA)), class = "gamnum_not_finite")
  expect_error(qr_factor(matrix(c(1, 2, NA), 1)), class = "gamnum_not_finite")
  expect_error(qr_solve(cbind(1:3, 0), 1:3), "column 2", class = "gamnum_rank_deficient")
  expect_error(qr_solve(cbind(1, 2001:2020, 1:20), Nile[1:20]), "rank deficient at column 3")
})

test_that("bad arguments are refused by name", {
  refused <- function(code, words) expect_error(code, words, class = "gamnum_invalid_argument")
  refused(chol_factor(matrix("1")), "`A` must be numeric, not character")
  refused(chol_factor(matrix(1i)), "complex")
  refused(chol_factor(factor(1)), "factor")
  refused(chol_factor(NULL), "NULL")
  refused(chol_factor(matrix(1, 2, 3)), "square, not 2 x 3")
  refused(chol_factor(array(1, rep(1, 4))), "3-d array")
  refused(chol_solve(diag(2), 1:3), "`b` must be length 2")
  refused(chol_solve(array(1, c(2, 2, 3)), diag(2)), "2 x 3")
  refused(qr_solve(matrix(1, 2, 3), 1:2), "fewer rows")
  refused(chol_factor(1, on_failure = "skip"), "on_failure")
  refused(chol_factor(1, check_symmetry = NA), "check_symmetry")
})

test_that("inputs are not changed, and neither they nor results are copied", {
  set.seed(6)
  a <- random_definite(300)
  dimnames(a) <- list(1:300, 1:300)
  before <- a + 0
  for (f in c(symmetric_functions, qr_factor, qr_r)) f(a)
  expect_identical(a, before)

  skip_if_not(capabilities("profmem"))
  large_allocations <- function(f) {
    file <- withr::local_tempfile()
    utils::Rprofmem(file, threshold = 8 * 300^2)
    sum(f(a)[[1]])
    utils::Rprofmem(NULL)
    sum(grepl("^[0-9]", readLines(file)))
  }
  expect_identical(vapply(symmetric_functions, large_allocations, 0L), c(1L, 1L, 0L, 1L, 0L, 0L))
})

test_that("no export masks anything in R's own packages", {
  standard <- c("base", "stats", "utils", "methods", "graphics", "grDevices")
  taken <- unlist(lapply(standard, getNamespaceExports))
  expect_identical(intersect(getNamespaceExports("gamnum"), taken), character())
})

test_that("a pivoted factor is refused, since it solves another system", {
  pivoted <- chol(diag(1:3), pivot = TRUE)
  expect_error(chol_backsolve(pivoted, 1:3), "pivoted", class = "gamnum_invalid_argument")
  expect_equal(chol_backsolve(chol(diag(3:1), pivot = TRUE), 3:1), c(1, 1, 1))
})
