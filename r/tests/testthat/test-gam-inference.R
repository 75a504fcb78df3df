# Figures that cancellation or a clipped mean would spoil. mgcv is no oracle for most of them.
withr::local_pdf(NULL)
withr::local_seed(1)
se_of <- function(...) unname(as.matrix(predict(..., se.fit = TRUE)$se.fit))

test_that("an empty reference level leaves the other levels' figures right", {
  data <- data.frame(level = gl(3, 20), x = runif(60), group = gl(5, 1, 60))
  data$y <- rpois(60, 4 * c(1, 2, 1, 3, 2)) * (data$level != 1)
  expect_warning(
    fit <- quietly(fit_gam(y ~ level, poisson, data), "separation"),
    class = "gamnum_ill_conditioned"
  )
  totals <- as.vector(tapply(data$y, data$level, sum))[2:3]
  expect_close(se_of(fit, list(level = c("2", "3"))), 1 / sqrt(totals), 1e-6)
  expect_close(se_of(fit, list(level = c("2", "3")), "response"), sqrt(totals) / 20, 1e-6)
  expect_close(fit$hat[21:60], rep(1 / 20, 40), 1e-6)
  wald <- log(totals[1] / totals[2])^2 / sum(1 / totals)
  expect_close(anova(fit)$pTerms.table[1, 1:2], c(2, wald), 1e-3)

  formula <- y ~ level + x + s(group, bs = "re")
  whole <- quietly(fit_gam(formula, poisson, data, sp = 2))
  rest <- fit_gam(formula, poisson, data[21:60, ], sp = 2)
  expect_close(se_of(whole, data[21:60, ]), se_of(rest), 1e-6)
  expect_close(summary(whole)$s.table, summary(rest)$s.table, 1e-4)
})

test_that("a covariate's origin changes no standard error or test", {
  data <- transform(ozone, far = Temp + 2e7)
  near <- fit_gam(Ozone ~ Temp + s(Wind) + s(month, bs = "re"), poisson, data)
  far <- quietly(update(near, . ~ far + s(Wind) + s(month, bs = "re")), "ill_conditioned")
  expect_gt(far$gamnum$inflation, 1e11)
  for (unconditional in c(FALSE, TRUE)) {
    ratio <- se_of(far, unconditional = unconditional) / se_of(near, unconditional = unconditional)
    expect_close(ratio, rep(1, nrow(data)), 1e-4)
  }
  expect_close(se_of(far, type = "iterms")[, 2], se_of(near, type = "iterms")[, 2], 1e-6)
  expect_close(plot(far, seWithMean = TRUE)[[1]]$se, plot(near, seWithMean = TRUE)[[1]]$se, 1e-6)
  expect_close(far$hat, near$hat, 1e-6)
  expect_close(far$edf1, near$edf1, 1e-5)
  expect_close(sum(far$edf2), sum(near$edf2), 1e-5)
  expect_close(summary(far)$s.table, summary(near)$s.table, 1e-5)
})

test_that("a smooth of an all-zero response is not significant", {
  data <- data.frame(time = seq(0, 1, length.out = 300), y = 0)
  fit <- quietly(fit_gam(y ~ s(time, bs = "cr", k = 6), poisson, data))
  expect_close(summary(fit)$s.table[c(2, 4)], c(1, 1), 1e-2)
})

test_that("figures from the roots are mgcv's wherever Vp is well conditioned", {
  data <- transform(airquality, month = factor(Month), half = ifelse(Day > 15, "late", "early"))
  data$lags <- cbind(data$Wind, rev(data$Wind))
  data$shares <- matrix(c(1, 2), nrow(data), 2, byrow = TRUE)
  formulas <- c(
    Ozone ~ half + poly(Day, 2) + s(Temp, k = 5) + s(Wind, by = Solar.R, k = 4) +
      s(month, bs = "re"),
    Ozone ~ month + t2(Temp, Solar.R, k = 3) + s(lags, by = shares, k = 5) + offset(Day / 99)
  )
  for (formula in formulas) {
    fit <- fit_gam(formula, Gamma("log"), data, na.action = na.exclude)
    careful <- fit
    careful$gamnum <- list2env(modifyList(as.list(fit$gamnum), list(inflation = Inf)))
    expect_null(ill_conditioned_state(fit))
    expect_false(is.null(ill_conditioned_state(careful)))
    same <- function(method, ...) expect_nearly(method(careful, ...), method(fit, ...))
    new <- data[1:12, ]
    new$Temp[2] <- NA
    left_out <- c(labels(fit$pterms)[1], fit$smooth[[1]]$label)
    for (type in c("link", "response", "terms", "iterms")) {
      same(predict, new, type, se.fit = TRUE)
      same(predict, type = type, se.fit = TRUE, unconditional = TRUE)
      same(predict, new, type, se.fit = TRUE, exclude = left_out)
    }
    same(predict, new[1, ], "iterms", se.fit = TRUE, iterms.type = 2)
    same(predict, new, se.fit = TRUE, na.action = na.omit)
    same(predict, as.list(data[rep_len(1:9, 7000), ]), se.fit = TRUE)
    same(summary)
    same(summary, dispersion = 2, freq = TRUE, re.test = FALSE)
    same(anova)
    bands <- function(...) lapply(plot(..., n2 = 10), function(term) c(term$fit, term$se))
    same(bands, residuals = TRUE)
    same(bands, se = FALSE)
    same(bands, seWithMean = TRUE, unconditional = TRUE)
    same(bands, seWithMean = 2, se = 1)
  }
  careful$Vp <- 4 * careful$Vp
  expect_equal(se_of(careful, new), 2 * se_of(fit, new))
})

test_that("the score's Hessian and AIC are exact where the weights move", {
  skip_if_not_installed("MASS")
  fits <- fit_both(fit_gam(y ~ trt + s(week, k = 4) + s(ID, bs = "re"), binomial, MASS::bacteria))
  expect_close(fits$ours$outer.info$hess, fits$mgcv$outer.info$hess, 1e-3)
  expect_close(AIC(fits$ours), AIC(fits$mgcv), 1e-4)
})

test_that("an outlier's likelihood and residuals are not clipped", {
  x <- c(rnorm(4000), 12)
  y <- c(rbinom(4000, 1, pnorm(1.5 * x[1:4000])), 0)
  fit <- quietly(fit_gam(y ~ x, binomial("probit")))
  eta <- fit$linear.predictors
  right <- sum(pnorm((2 * y - 1) * eta, log.p = TRUE))
  expect_equal(c(logLik(fit), -sum(residuals(fit)^2) / 2), rep(right, 2))
  expect_equal(residuals(fit, "pearson")[4001], -sqrt(pnorm(eta[4001]) / pnorm(-eta[4001])))
  low <- lapply(c("link", "response"), function(type) predict(fit, list(x = -12), type, TRUE))
  expect_equal(as.vector(low[[2]]$fit / pnorm(low[[1]]$fit)), 1)
  expect_equal(as.vector(low[[2]]$se.fit / dnorm(low[[1]]$fit) / low[[1]]$se.fit), 1)
})

test_that("the units of a response change nothing else", {
  figures <- function(unit) {
    fit <- fit_gam(Ozone * unit ~ s(Temp), Gamma("log"), ozone)
    response <- predict(fit, list(Temp = 70), "response", se.fit = TRUE)
    plain <- pirls(cbind(1, ozone$Temp), ozone$Ozone * unit, Gamma("log"))
    list(
      fit$sig2, fit$null.deviance, fit$weights, fitted(fit) / unit, unlist(response) / unit,
      logLik(fit) + nrow(ozone) * log(unit), plain$fitted.values / unit,
      lapply(c("deviance", "pearson", "working"), residuals, object = fit)
    )
  }
  expect_equal(figures(1e-20), figures(1), tolerance = 1e-4)
})

test_that("the log likelihood is the fitted distribution's", {
  fit <- fit_gam(Ozone ~ Temp, mgcv::negbin(1e15), ozone)
  expect_equal(c(logLik(fit)), sum(dpois(ozone$Ozone, fitted(fit), log = TRUE)))
  fit <- fit_gam(Ozone ~ s(Temp), Gamma("log"), ozone, weights = Day)
  shape <- ozone$Day / fit$reml.scale
  expect_equal(c(logLik(fit)), sum(dgamma(ozone$Ozone, shape, shape / fitted(fit), log = TRUE)))
})

test_that("a response's standard error is right where the linear predictor is zero", {
  for (family in list(gaussian(), poisson("sqrt"), binomial("cauchit"))) {
    fit <- quietly(fit_gam(am ~ wt - 1 + offset(hp / 100), family, mtcars))
    new <- list(wt = 1, hp = -100 * coef(fit))
    expect_equal(se_of(fit, new, "response"), se_of(fit, new) * family$mu.eta(0))
  }
})

test_that("rounding in a penalty's null space adds nothing to its rank", {
  set.seed(1)
  rows <- data.frame(x = runif(200), y = rnorm(200))
  clean <- mgcv::gam(y ~ s(x, bs = "cr", k = 5), data = rows, fit = FALSE)
  rounded <- clean
  rounded$S[[1]] <- clean$S[[1]] + diag(1e-12 * diag(clean$S[[1]]))
  score <- function(setup) fit_gam(G = setup, sp = 3)$gcv.ubre
  expect_equal(score(rounded), score(clean), tolerance = 1e-8)
})
