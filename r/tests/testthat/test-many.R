expect_like_single_fits <- function(many, fit_one, responses = seq_along(many$edf)) {
  for (k in responses) {
    one <- fit_one(k)
    expect_equal(many$coefficients[, k], one$coefficients, tolerance = 1e-5)
    expect_equal(many$se[, k], one$se, tolerance = 1e-5)
    for (part in c("edf", "deviance", "penalized_deviance", "logdet", "scale", "rank")) {
      expect_equal(many[[part]][[k]], one[[part]], tolerance = 1e-5, label = part)
    }
  }
}

test_that("each response is fitted as pirls fits it", {
  skip_if_not_installed("MASS")
  set.seed(1)
  problem <- smooth_problem()
  x <- problem$x
  y <- matrix(rnbinom(200 * 4, 3, mu = exp(1 + problem$f)), 200)
  colnames(y) <- letters[1:4]
  weights <- matrix(sample(3, 800, replace = TRUE), 200)
  offset <- rnorm(200) / 10

  many <- pirls_many(x, y, poisson, problem$penalty, 2, 2, offset = offset)
  expect_identical(many$converged, c(a = TRUE, b = TRUE, c = TRUE, d = TRUE))
  expect_identical(colnames(many$se), letters[1:4])
  expect_like_single_fits(many, function(k) {
    pirls(x, y[, k], poisson, problem$penalty, 2, 2, offset = offset)
  })

  negbin <- MASS::negative.binomial
  many <- pirls_many(x, y, negbin(1), problem$penalty, t(1:4), 2, weights, theta = 2:5)
  expect_like_single_fits(many, function(k) {
    pirls(x, y[, k], negbin(k + 1), problem$penalty, k, 2, weights[, k])
  })
})

test_that("a response that fails disturbs no other", {
  x <- cbind(1, 1:6)
  y <- cbind(c(1, 0, 2, 3, 2, 5), c(1:5, NA), -1, 6:1)
  warning <- expect_warning(
    many <- pirls_many(x, y, poisson), "2 of 4 responses failed",
    class = "gamnum_failed_responses"
  )
  expect_identical(warning$items, 2:3)
  expect_identical(conditionCall(warning), quote(pirls_many(x, y, poisson)))
  expect_identical(many$status, c("ok", "not_finite", "invalid_argument", "ok"))
  expect_identical(many$coefficients[, 2], c(NA_real_, NA_real_))
  expect_like_single_fits(many, function(k) pirls(x, y[, k], poisson), c(1, 4))
})

test_that("no responses give no fits, and bad arguments are refused", {
  x <- cbind(1, 1:6)
  y <- cbind(sin(1:6), cos(1:6))
  expect_identical(pirls_many(x, y[, 0])$coefficients, matrix(0, 2, 0))
  expect_error(pirls_many(x, y, penalties = diag(2)), "REML", class = "gamnum_unsupported")
  refused <- function(code, words) expect_error(code, words, class = "gamnum_invalid_argument")
  refused(pirls_many(x, y[-1, ]), "5 rows")
  refused(pirls_many(x, y, theta = 1:2), "`theta`")
  refused(pirls_many(x, y, weights = matrix(1, 6, 3)), "`weights`")
  refused(pirls_many(x, y, penalties = diag(2), sp = diag(2)), "1 x 2")
})
