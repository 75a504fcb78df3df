# usage: Rscript check.R [no-float]    with gamnum and this package installed
library(testthat)
library(gamnumclient)

a <- rbind(c(4, 1), c(2, 3))
b <- c(1, 2)

test_that("ordinary calls reach the library, from any file and thread", {
  expect_equal(client_solve(a, b), solve(a, b))
  expect_equal(client_solve(a, b, on_thread = TRUE), solve(a, b))
  expect_error(client_solve(0 * a, b), "rank_deficient")
})

test_that("floats work if R's LAPACK has them, and are otherwise refused", {
  if (identical(commandArgs(trailingOnly = TRUE), "no-float")) {
    expect_error(client_solve(a, b, in_float = TRUE), "unsupported")
  } else {
    expect_equal(client_solve(a, b, in_float = TRUE), solve(a, b), tolerance = 1e-6)
  }
})

test_that("a client's context has at most two threads unless asked", {
  withr::local_envvar(GAMNUM_THREADS = NA)
  expect_true(client_threads() %in% 1:2)
  withr::with_envvar(c(GAMNUM_THREADS = 3), expect_identical(client_threads(), 3L))
  withr::with_options(list(gamnum.threads = 4), expect_identical(client_threads(), 4L))
  withr::with_options(list(gamnum.threads = "many"), expect_identical(client_threads(), -1L))
})

test_that("a client's log reaches R's console from R's thread alone", {
  withr::local_envvar(GAMNUM_LOG = "text")
  printed <- function(...) capture.output(invisible(client_solve(a, b, ...)), type = "message")
  expect_match(printed(), "^gamnum: least_squares")
  expect_length(printed(on_thread = TRUE), 0)
})
