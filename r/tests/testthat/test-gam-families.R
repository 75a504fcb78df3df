library_row <- function(fits) fitted_model(fits$ours$family)$family

test_that("the quasi, inverse gaussian and Tweedie families fit as in gam", {
  cases <- list(
    quasipoisson = fit_both_on("count", quasipoisson(), weights = w, offset = o),
    quasipoisson = fit_both_on("amount", quasi("sqrt", "mu")),
    quasibinomial = fit_both_on("share", quasibinomial("probit"), weights = w),
    quasibinomial = fit_both_on("share", quasi("logit", "mu(1-mu)")),
    quasi = fit_both_on("size", quasi(power(1 / 3), "mu^2"), weights = w),
    quasi = fit_both_on("size", quasi("log", "mu^3")),
    quasi = fit_both_on("heavy", quasi("log", "constant")),
    inverse_gaussian = fit_both_on("heavy", inverse.gaussian()),
    tweedie = fit_both_on("amount", mgcv::Tweedie(1.3, power(0.1)), weights = w),
    poisson = fit_both_on("count", poisson(power(0.25)))
  )
  expect_identical(unname(vapply(cases, library_row, "")), names(cases))
  for (fits in cases) expect_same_family(fits)
})

test_that("nb, tw, betar and scat estimate their thetas as in gam", {
  cases <- list(
    negbin = fit_both_on("count", mgcv::nb(), weights = w, offset = o),
    negbin = fit_both_on("count", mgcv::nb(-20, "sqrt"), method = "ML"),
    negbin = fit_both_on("count", mgcv::nb(), sp = c(1, 10)),
    tweedie = fit_both_on("amount", mgcv::tw(), weights = w, offset = o),
    tweedie = fit_both_on("amount", mgcv::tw(-1.3, a = 1.1, b = 1.6), scale = 0.8),
    scaled_t = fit_both_on("heavy", mgcv::scat(min.df = 2.2), offset = o),
    scaled_t = fit_both_on("heavy", mgcv::scat(c(-8, 1), "log"), gamma = 1.3)
  )
  expect_identical(unname(vapply(cases, library_row, "")), names(cases))
  for (fits in cases) expect_same_family(fits)

  # gam() gives some of these deviance residuals the wrong sign.
  beta <- fit_both_on("share", mgcv::betar(link = "probit"), offset = o)
  expect_identical(library_row(beta), "beta")
  expect_same_family(beta, except = "deviance_residuals")
  expect_close(abs(residuals(beta$ours)), abs(residuals(beta$mgcv)), 2e-3)
})

test_that("a given theta stays, and names the family", {
  cases <- list(
    "Negative Binomial(2.5)" = fit_both_on("count", mgcv::nb(2.5), method = "GCV.Cp"),
    "Tweedie(p=1.3)" = fit_both_on("amount", mgcv::tw(1.3)),
    "Beta regression(4)" = fit_both_on("share", mgcv::betar(4)),
    "Scaled t(5,0.25)" = fit_both_on("heavy", mgcv::scat(c(5, 0.25)))
  )
  for (name in names(cases)) {
    expect_identical(cases[[name]]$ours$family$family, name)
    expect_same_family(cases[[name]], except = "deviance_residuals")
  }
})

test_that("a theta with no smooth beside it is estimated, and counts in AIC", {
  skip_if_not_installed("MASS")
  fit <- fit_gam(Days ~ Eth + Age, mgcv::nb(), MASS::quine, method = "ML")
  peer <- MASS::glm.nb(Days ~ Eth + Age, MASS::quine)
  expect_close(c(fit$family$getTheta(TRUE), AIC(fit)), c(peer$theta, AIC(peer)), 1e-5)
})

test_that("the caller's family is left alone, and a fit's can be used again", {
  family <- mgcv::nb()
  first <- fit_gam(count ~ s(x, k = 5), family, responses)
  theta <- first$family$getTheta()
  expect_identical(family$getTheta(), 0)
  again <- fit_gam(count ~ s(z, k = 5), first$family, responses)
  expect_identical(first$family$getTheta(), theta)
  expect_equal(coef(again), coef(fit_gam(count ~ s(z, k = 5), "nb", responses)))
})

test_that("a theta that runs to infinity ends as the Poisson fit", {
  rows <- transform(responses, count = round(exp(1 + sin(5 * x))))
  fit <- expect_silent(fit_gam(count ~ s(x, k = 7), mgcv::nb(), rows))
  expect_close(predict(fit), predict(fit_gam(count ~ s(x, k = 7), poisson, rows)), 1e-3)
  expect_true(is.finite(AIC(fit)))
})

test_that("betar truncates its response as in gam, and warns of what is no proportion", {
  rows <- transform(responses, share = replace(share, 1:2, 0:1))
  fits <- suppressWarnings(fit_both_on("share", mgcv::betar(eps = 1e-4), data = rows))
  expect_identical(fits$ours$y[1:2], c(1e-4, 1 - 1e-4))
  expect_close(coef(fits$ours), coef(fits$mgcv), 1e-3)
  expect_warning(fit_gam(amount ~ x, mgcv::betar(eps = 0.01), rows), class = "gamnum_truncated")
})

test_that("weights in scat count as copies of a row", {
  weighted <- fit_gam(heavy ~ x + z, mgcv::scat(), responses, weights = w)
  copied <- fit_gam(heavy ~ x + z, mgcv::scat(), responses[rep(1:150, responses$w), ])
  expect_equal(vcov(weighted), vcov(copied), tolerance = 1e-4)
})

test_that("compact and factored fits carry the thetas too", {
  rows <- transform(responses[rep(1:150, 4), ], g = gl(200, 3))
  rows$count <- rows$count + as.integer(rows$g) %% 4 * (seq_len(600) %% 5)
  local_report_limits(whole = 100)
  formula <- count ~ s(x, bs = "cr", k = 7) + s(g, bs = "re")
  fit <- fit_gam(formula, mgcv::nb(), rows)
  expect_true(is_factored(fit$gamnum))
  local_report_limits(whole = 2000)
  dense <- fit_gam(G = fit_gam(formula, mgcv::nb(), rows, fit = FALSE))
  expect_false(is_compact(dense$gamnum$design))
  fits <- list(ours = fit, mgcv = dense)
  suppressMessages(expect_same_family(fits, except = c("likelihood_df", "unconditional")))
})

test_that("pirls() estimates thetas, and pirls_many() takes given ones", {
  x <- cbind(1, responses$x, responses$z)
  fit <- pirls(x, responses$amount, mgcv::tw())
  peer <- with_tweedie_density(mgcv::gam(amount ~ x + z, mgcv::tw(), responses))
  expect_close(c(fit$theta, fit$coefficients), c(peer$family$getTheta(TRUE), coef(peer)), 1e-3)
  expect_equal(fit$family$getTheta(TRUE), fit$theta)

  y <- cbind(responses$amount, responses$size)
  many <- pirls_many(x, y, mgcv::tw(), theta = c(1.2, 1.7))
  expect_close(many$coefficients[, 2], pirls(x, y[, 2], mgcv::tw(1.7))$coefficients, 1e-5)
  expect_error(pirls_many(x, y, mgcv::tw()), "theta", class = "gamnum_unsupported")
  expect_error(pirls_many(x, y, mgcv::ziP()), "pirls[(]", class = "gamnum_unsupported")
})
