# Other packages must give for a fit what they give for gam()'s.
# They look a model's data up by the name in its call, from the global environment.
fits <- fit_both(fit_gam(
  stations ~ long + lat + s(mag, k = 5) + s(depth, k = 5), poisson, datasets::quakes
))

expect_same_use <- function(use) {
  results <- lapply(fits, function(fit) suppressMessages(use(fit)))
  testthat::expect_equal(results$ours, results$mgcv, tolerance = 1e-3)
}

test_that("broom agrees on the two fits", {
  skip_if_not_installed("broom")
  expect_same_use(function(fit) suppressWarnings(broom::tidy(fit)))
  expect_same_use(function(fit) broom::tidy(fit, parametric = TRUE, conf.int = TRUE))
  expect_same_use(broom::glance)
  expect_same_use(function(fit) lapply(broom::augment(fit), as.vector))
})

test_that("emmeans agrees on the two fits", {
  skip_if_not_installed("emmeans")
  means <- function(...) {
    function(fit) as.data.frame(emmeans::emmeans(fit, ~mag, at = list(mag = 4:6), ...))
  }
  expect_same_use(means(type = "response"))
  expect_same_use(means(unconditional = TRUE))
  expect_same_use(means(freq = TRUE))
})

test_that("insight agrees on the two fits", {
  skip_if_not_installed("insight")
  names <- c(
    "find_formula", "find_parameters", "find_smooth", "get_data", "get_df", "get_loglikelihood",
    "get_parameters", "get_statistic", "get_varcov", "is_model_supported", "model_info", "n_obs"
  )
  for (name in names) {
    expect_same_use(function(fit) {
      found <- getExportedValue("insight", name)(fit)
      lapply(found, function(x) if (is.language(x)) format(x) else x)
    })
  }
})

test_that("sandwich agrees on the two fits", {
  skip_if_not_installed("sandwich")
  expect_same_use(sandwich::estfun)
  expect_same_use(sandwich::bread)
  expect_same_use(sandwich::sandwich)
  expect_same_use(function(fit) sandwich::vcovCL(fit, cluster = rep(1:50, 20)))
})

test_that("confint() reaches a method for gam, as gratia registers one", {
  table <- asNamespace("stats")$.__S3MethodsTable__.
  skip_if(exists("confint.gam", table))
  registerS3method("confint", "gam", function(object, parm, level = 0.8, ...) list(parm, level))
  on.exit(rm("confint.gam", envir = table))
  expect_identical(confint(fits$ours, "s(mag)"), list("s(mag)", 0.8))
})

test_that("insight knows a fit's test statistic, where it lets a package tell it", {
  skip_if_not_installed("insight")
  expect_identical(find_statistic.gamnum_gam(fits$ours), insight::find_statistic(fits$mgcv))
})
