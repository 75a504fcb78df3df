ozone_model <- Ozone ~ factor(Month) + Temp + s(Wind) + s(Solar.R)
fits <- fit_both(fit_gam(ozone_model, Gamma("log"), airquality))

expect_same_result <- function(method, ...) {
  results <- lapply(fits, method, ...)
  testthat::expect_equal(results$ours, results$mgcv, tolerance = 1e-3)
}

test_that("predictions agree with gam()", {
  new <- data.frame(Month = 5:8, Temp = c(60, 70, NA, 100), Wind = c(3, 8, 12, 25), Solar.R = 99)
  for (type in c("link", "response", "terms", "iterms")) {
    expect_same_result(predict, new, type = type, se.fit = TRUE)
  }
  expect_same_result(predict, new, se.fit = TRUE, unconditional = TRUE)
  expect_same_result(predict, new, exclude = "s(Wind)")
  expect_same_result(predict)
})

test_that("fitted values and residuals agree with gam()", {
  expect_same_result(fitted)
  for (type in c("deviance", "pearson", "scaled.pearson", "working", "response")) {
    expect_same_result(residuals, type = type)
  }
})

test_that("mgcv's functions agree on the two fits", {
  expect_same_result(AIC)
  expect_same_result(BIC)
  expect_same_result(cooks.distance)
  expect_same_result(vcov, sandwich = TRUE)
  expect_same_result(mgcv::concurvity)
  expect_same_result(mgcv::pen.edf)
  expect_same_result(vcov, unconditional = TRUE)
  expect_same_result(function(fit) anova(fit)$pTerms.table)
  expect_same_result(function(fit) mgcv::k.check(fit, n.rep = 1)[, 1:3])
  smaller <- fit_both(fit_gam(Ozone ~ s(Temp), Gamma("log"), ozone))$mgcv
  expect_same_result(function(fit) anova(smaller, fit, test = "F"))
})

test_that("variance components and their intervals agree with gam()", {
  mixed <- fit_both(fit_gam(weight ~ s(Time, k = 6) + s(Chick, bs = "re"), data = chicks))
  tables <- lapply(mixed, variance_components)
  expect_close(log(tables$ours), log(tables$mgcv), 1e-3)
})

test_that("a fit prints and plots", {
  expect_output(print(fits$ours), "Estimated degrees of freedom.*REML score: [0-9]")
  expect_output(print(summary(fits$ours)), "Approximate significance of smooth terms")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_same_result(function(fit) lapply(plot(fit, residuals = TRUE), `[`, c("x", "fit", "se")))
  expect_output(mgcv::gam.check(fits$ours, k.rep = 1), "full convergence")
})

test_that("na.exclude pads the values of rows, and changes nothing else", {
  padded <- fit_gam(ozone_model, Gamma("log"), airquality, na.action = na.exclude)
  complete <- complete.cases(airquality)
  for (method in c(fitted, residuals, predict, hatvalues, cooks.distance)) {
    expect_identical(as.vector(!is.na(method(padded))), complete)
    expect_close(method(padded)[complete], method(fits$ours), 1e-8)
  }
  expect_equal(vcov(padded, sandwich = TRUE), vcov(fits$ours, sandwich = TRUE))
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_equal(plot(padded, residuals = TRUE), plot(fits$ours, residuals = TRUE))
})

test_that("methods that would ignore the penalties are refused", {
  for (name in c("add1", "drop1", "confint", "dummy.coef", "effects", "kappa", "rstandard")) {
    expect_error(match.fun(name)(fits$ours), name, class = "gamnum_unsupported")
  }
  fit <- fit_gam(dist ~ s(speed), data = cars)
  expect_equal(sigma(fit)^2, fit$sig2)
})
