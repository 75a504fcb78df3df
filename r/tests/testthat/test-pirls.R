test_that("without a penalty, every family and link agrees with glm.fit", {
  skip_if_not_installed("MASS")
  set.seed(1)
  n <- 300
  x <- cbind(one = 1, u = runif(n), v = runif(n))
  weights <- sample(3, n, replace = TRUE)
  offset <- runif(n) / 50
  mu <- 3 + x[, 2]
  cases <- list(
    list(gaussian, rnorm(n, mu, 0.3), c("identity", "log", "inverse")),
    list(binomial, rbinom(n, 1, mu / 9), c("logit", "probit", "cloglog", "cauchit", "log")),
    list(poisson, rpois(n, mu), c("log", "identity", "sqrt")),
    list(Gamma, rgamma(n, 5, 5 / mu), c("inverse", "identity", "log")),
    list(
      function(link) do.call(MASS::negative.binomial, list(pi, link)), rnbinom(n, pi, mu = mu),
      c("log", "identity", "sqrt")
    )
  )
  for (case in cases) {
    for (link in case[[3]]) {
      family <- do.call(case[[1]], list(link))
      y <- case[[2]]
      ours <- pirls(x, y, family, weights = weights, offset = offset, tolerance = 1e-14)
      start <- c(family$linkfun(mean(y)), 0, 0)
      theirs <- glm.fit(x, y, weights, start, NULL, NULL, offset, family, list(epsilon = 1e-14))
      for (part in c("coefficients", "fitted.values", "linear.predictors", "deviance", "rank")) {
        expect_equal(ours[[part]], theirs[[part]], tolerance = 1e-6, label = paste(link, part))
      }
      expect_equal(ours$covariance, solve(crossprod(x * sqrt(theirs$weights))), tolerance = 1e-6)
    }
  }
})

test_that("penalties lie where `first` puts them, and may overlap", {
  set.seed(2)
  x <- random_matrix(50, 6)
  y <- rnorm(50)
  penalties <- list(a = random_definite(3), b = matrix(1L, 2, 2))
  total <- matrix(0, 6, 6)
  total[2:4, 2:4] <- 2 * penalties$a
  total[4:5, 4:5] <- total[4:5, 4:5] + 7
  fit <- pirls(x, y, penalties = penalties, first = c(2, 4), sp = c(2, 7))
  hessian <- crossprod(x) + total
  expect_equal(fit$coefficients, drop(solve(hessian, crossprod(x, y))))
  expect_equal(fit$coefficient_edf, diag(solve(hessian, crossprod(x))))
  expect_equal(fit$logdet, log(det(hessian)))
  expect_equal(fit$scale, fit$deviance / (50 - fit$edf))
  expect_equal(fit$se, sqrt(fit$scale * diag(solve(hessian))))
  expect_identical(fit[c("sp", "reml")], list(sp = c(a = 2, b = 7), reml = NA_real_))
  expect_equal(pirls(x, y, penalties = total, sp = 1)$coefficients, fit$coefficients)
})

test_that("REML chooses the parameters that are not given, as mgcv does", {
  skip_if_not_installed("mgcv")
  set.seed(3)
  data <- data.frame(u = runif(300), v = runif(300))
  data$y <- rpois(300, exp(1 + sin(5 * data$u) + cos(4 * data$v)))
  setup <- mgcv::gam(y ~ s(u) + s(v), poisson, data, fit = FALSE)
  for (sp in list(NULL, c(NA, 3), c(3, -1))) {
    ours <- pirls(setup$X, data$y, poisson, setup$S, sp, setup$off)
    their_sp <- if (!is.null(sp)) replace(sp, is.na(sp), -1)
    theirs <- mgcv::gam(y ~ s(u) + s(v), poisson, data, sp = their_sp, method = "REML")
    expect_equal(ours$reml, theirs$gcv.ubre[[1]], tolerance = 1e-7)
    expect_equal(ours$edf, sum(theirs$edf), tolerance = 1e-3)
    expect_identical(sum(ours$sp == 3), length(sp) %/% 2L)
    expect_identical(diag(ours$reml_hessian) != 0, c(ours$sp != 3, FALSE))
  }
})

test_that("binomial responses and families come in glm's forms", {
  x <- cbind(1, mtcars$wt)
  expected <- pirls(x, mtcars$am, binomial())$coefficients
  logistic <- function() binomial()
  expect_equal(pirls(x, mtcars$am == 1, "binomial")$coefficients, expected)
  expect_equal(pirls(x, factor(mtcars$am), "logistic")$coefficients, expected)
  counts <- cbind(mtcars$carb, mtcars$gear) * (1:32 != 5)
  parts <- c("coefficients", "deviance", "y", "prior.weights")
  expect_equal(
    pirls(x, counts, binomial, weights = 1:32)[parts],
    glm.fit(x, counts, 1:32, family = binomial())[parts],
    tolerance = 1e-6
  )
  expect_error(pirls(x, -counts, binomial), "negative count", class = "gamnum_invalid_argument")
})

test_that("what is no family with one linear predictor is refused by name", {
  skip_if_not_installed("mgcv")
  refused <- function(family, words) {
    expect_error(pirls(1:3, 1:3, family), words, fixed = TRUE, class = "gamnum_unsupported")
  }
  refused("possion", "possion")
  refused(mgcv::gaulss(), "gaulss")
  refused(mgcv::negbin(c(1, 2)), "one positive")
  expect_error(pirls(1:3, 1:3, 1), "`family`", class = "gamnum_invalid_argument")
  expect_equal(pirls(1:3, 1:3, mgcv::negbin(2.5))$family$getTheta(), 2.5)
})

test_that("trouble in a fit is a classed warning", {
  x <- cbind(a = 1, b = 1:10, c = 2)
  warning <- expect_warning(pirls(x, sin(1:10)), "rank 2 of 3", class = "gamnum_rank_deficient")
  expect_length(warning$dropped, 1)
  expect_match(conditionMessage(warning), paste0("[(]", colnames(x)[warning$dropped], "[)]"))
  expect_warning(pirls(x[, 1:2], 1:10 > 5, binomial), "separation", class = "gamnum_separation")
  expect_warning(
    fit <- pirls(x[, 1:2], (1:10)^3, poisson, max_iterations = 1),
    class = "gamnum_not_converged"
  )
  expect_false(fit$converged)
})

test_that("bad input to a fit is refused by name", {
  x <- cbind(1, 1:4)
  refused <- function(code, words, class = "invalid_argument") {
    expect_error(code, words, fixed = TRUE, class = paste0("gamnum_", class))
  }
  refused(pirls(x, 1:3), "`y` must have length 4")
  refused(pirls(x, factor(1:4)), "`y` must be numeric")
  refused(pirls(x, c(1, NA, 3, 4)), "row 2", "not_finite")
  refused(pirls(replace(x, 7, NA), 1:4), "row 3", "not_finite")
  refused(pirls(x, -(1:4), poisson), "negative")
  refused(pirls(x, 1:4, weights = -(1:4)), "negative")
  refused(pirls(x, 1:4, offset = diag(2)), "`offset`")
  refused(pirls(x, 1:4, start = 1), "`start`")
  refused(pirls(x[, 0], 1:4), "no columns")
  refused(pirls(x[0, ], numeric()), "no rows")
  refused(pirls(x, 1:4, penalties = 1, sp = 1), "give `first`")
  refused(pirls(x, 1:4, penalties = diag(2), first = 2), "reaches coefficient 3")
  refused(pirls(x, 1:4, penalties = diag(2), first = 0.5), "`first`")
  refused(pirls(x, 1:4, penalties = diag(2), sp = 1:2), "`sp`")
  refused(pirls(x, 1:4, sp = 1), "0 penalties")
  refused(pirls(x, 1:4, penalties = diag(2), sp = NaN), "`sp`", "not_finite")
  refused(pirls(x, 1:4, penalties = matrix(1:4, 2)), "penalties[[1]]", "not_symmetric")
  refused(pirls(x, 1:4, tolerance = 0), "`tolerance`")
  refused(pirls(x, 1:4, max_iterations = NA), "`max_iterations`")
})

test_that("an error has its operand and row as fields", {
  place <- function(code) tryCatch(code, gamnum_error = function(e) c(e$operand, e$row))
  x <- cbind(1, 1:4)
  expect_identical(place(pirls(replace(x, 7, NA), 1:4)), c("X", "3"))
  expect_identical(place(pirls(x, 1:4, weights = c(1, -1, 1, 1))), c("weights", "2"))
  expect_identical(place(pirls(x, cbind(1:4, 2:-1), binomial)), c("y", "4"))
  expect_null(place(pirls(x, 1:4, "possion")))
})

test_that("named parameters in another order than their penalties are refused", {
  penalties <- list(a = diag(1:0), b = diag(0:1))
  fit_with <- function(fitter, sp) fitter(cbind(1, cars$speed), cars$dist, poisson, penalties, sp)
  expect_identical(fit_with(pirls, c(a = 1, b = 2))$sp, c(a = 1, b = 2))
  expect_error(fit_with(pirls, c(b = 2, a = 1)), "order", class = "gamnum_invalid_argument")
  expect_error(fit_with(pirls_many, rbind(b = 2, a = 1)), "order")
})

test_that("a fit counts its saturated rows", {
  expect_warning(fit <- pirls(cbind(1, 1:6), 1:6 > 3, binomial), class = "gamnum_separation")
  expect_gt(fit$saturated, 0)
  expect_identical(pirls(cbind(1, 1:6), c(0, 1, 0, 1, 0, 1), binomial)$saturated, 0L)
})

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
