skip_if_not_installed("MASS")

test_that("smooths of one variable agree with gam()", {
  mcycle <- MASS::mcycle
  expect_same_gam(fit_both(fit_gam(accel ~ s(times, k = 20), data = mcycle)))
  expect_same_gam(fit_both(fit_gam(accel ~ s(times, bs = "ad", k = 25, m = 3), data = mcycle)))
  nottingham <- data.frame(temp = c(nottem), month = c(cycle(nottem)), year = c(time(nottem)))
  expect_same_gam(fit_both(fit_gam(
    temp ~ s(month, bs = "cc") + s(year, bs = "cr"),
    data = nottingham, knots = list(month = c(0.5, 12.5))
  )))
})

test_that("tensor products agree with gam()", {
  expect_same_gam(fit_both(fit_gam(depth ~ te(long, lat), data = quakes[1:300, ])))
  expect_same_gam(fit_both(fit_gam(
    log(Ozone) ~ s(Temp) + s(Wind) + ti(Temp, Wind, k = 4),
    data = ozone
  )))
})

test_that("t2() terms are predicted in their own basis", {
  fits <- fit_both(fit_gam(log(Ozone) ~ t2(Temp, Wind, k = 4), data = ozone))
  expect_same_gam(fits, except = "unconditional")
  expect_close(predict(fits$ours, ozone), fitted(fits$ours), 1e-8)

  # gam() leaves Vc in the basis of the fit.
  map <- mgcv::gam(log(Ozone) ~ t2(Temp, Wind, k = 4), data = ozone, fit = FALSE)$P
  expect_close(fits$ours$Vc, map %*% fits$mgcv$Vc %*% t(map), 1e-3)
})

test_that("by variables and linked parameters agree with gam()", {
  expect_same_gam(fit_both(fit_gam(Gas ~ Insul + s(Temp, by = Insul), data = MASS::whiteside)))
  expect_same_gam(fit_both(fit_gam(Ozone ~ s(Temp, by = Wind), data = ozone)))
  fits <- fit_both(fit_gam(
    log(Ozone) ~ s(Temp, id = 1) + s(Solar.R) + s(Wind, id = 1),
    data = ozone
  ))
  expect_same_gam(fits)
  expect_equal(fits$ours$full.sp, fits$mgcv$full.sp, tolerance = 1e-3)
})

test_that("random effects agree with gam()", {
  expect_same_gam(fit_both(fit_gam(
    log(weight) ~ Diet + s(Time, k = 6) + s(Chick, bs = "re"),
    data = chicks
  )))
  expect_same_gam(fit_both(fit_gam(
    weight ~ s(Time, Chick, bs = "fs", k = 4),
    data = chicks, subset = Diet == 2
  )))
  expect_same_gam(fit_both(fit_gam(
    log(Ozone) ~ month + s(Wind),
    data = ozone, paraPen = list(month = list(diag(4)))
  )))
})

test_that("matrix covariates and select agree with gam()", {
  lagged <- list(y = ozone$Ozone[-(1:2)], wind = embed(ozone$Wind, 3))
  expect_same_gam(fit_both(fit_gam(y ~ s(wind), data = lagged)))
  expect_same_gam(fit_both(fit_gam(Ozone ~ s(Temp) + s(Wind), data = ozone, select = TRUE)))
})

test_that("every family agrees with gam()", {
  formula <- Ozone ~ s(Temp, k = 6) + s(Wind, k = 6)
  for (family in list(Gamma(), Gamma("log"), poisson(), poisson("sqrt"), mgcv::negbin(5))) {
    expect_same_gam(fit_both(fit_gam(formula, family, ozone)))
  }
  # Here s(Wind)'s parameter runs off, and Vc depends a little on where each search leaves it.
  fits <- fit_both(fit_gam(formula, gaussian("log"), ozone))
  expect_same_gam(fits, except = "unconditional")
  expect_close(fits$ours$Vc / max(fits$mgcv$Vp), fits$mgcv$Vc / max(fits$mgcv$Vp), 5e-3)
  for (link in c("logit", "probit", "cloglog")) {
    expect_same_gam(fit_both(fit_gam(type ~ s(age, k = 5) + glu, binomial(link), MASS::Pima.tr)))
  }
})

test_that("MASS's negative binomial family is mgcv's", {
  ours <- fit_gam(Ozone ~ s(Temp), MASS::negative.binomial(5), ozone)
  theirs <- mgcv::gam(Ozone ~ s(Temp), mgcv::negbin(5), ozone, method = "REML")
  expect_same_gam(list(ours = ours, mgcv = theirs))
})

test_that("binomial trials agree with gam()", {
  menarche <- MASS::menarche
  formula <- cbind(Menarche, Total - Menarche) ~ s(Age)
  expect_same_gam(fit_both(fit_gam(formula, binomial, menarche)))
  expect_same_gam(fit_both(fit_gam(formula, "binomial", menarche, weights = rep_len(1:2, 25))))
  expect_same_gam(fit_both(fit_gam(Menarche / Total ~ s(Age), binomial, menarche, Total)))
})

test_that("fixed parameters agree closely with gam()", {
  formula <- Ozone ~ s(Temp) + te(Wind, Solar.R, k = 4)
  for (family in list(gaussian(), Gamma("log"), poisson())) {
    expect_same_gam(fit_both(fit_gam(formula, family, ozone, sp = c(0.1, 2, 30))), 1e-6)
  }
  expect_same_gam(fit_both(fit_gam(Ozone ~ s(Temp, fx = TRUE, k = 5), data = ozone)), 1e-6)
  expect_same_gam(fit_both(fit_gam(Ozone ~ s(Temp), data = ozone, sp = 0)), 1e-6)
})

test_that("partly fixed parameters agree with gam()", {
  formula <- Ozone ~ s(Temp) + s(Solar.R, sp = 3) + s(Wind)
  fits <- fit_both(fit_gam(formula, data = ozone, sp = c(0.5, 7, -1)))
  expect_same_gam(fits)
  expect_equal(unname(fits$ours$full.sp[1:2]), c(0.5, 3))
  expect_equal(coef(fit_gam(formula, data = ozone, sp = c(0.5, NA, NA))), coef(fits$ours))
  capture.output(components <- lapply(fits, mgcv::gam.vcomp))
  expect_equal(components$ours, components$mgcv, tolerance = 1e-3)
})

test_that("a huge parameter leaves a straight line, with its tests", {
  fit <- fit_gam(Ozone ~ s(Temp) + s(Wind), data = ozone, sp = c(1e18, NA))
  line <- fit_gam(Ozone ~ Temp + s(Wind), data = ozone)
  expect_close(fitted(fit), fitted(line), 1e-5)
  expect_close(sum(fit$edf1), sum(line$edf1), 1e-5)
  expect_close(AIC(fit), AIC(line), 1e-5)
  expect_close(summary(fit)$chi.sq[[1]], summary(line)$p.t[["Temp"]]^2, 1e-5)
})

test_that("a model with no smooths is a GLM", {
  fits <- fit_both(fit_gam(Days ~ Sex + Age, poisson, MASS::quine))
  expect_same_gam(fits, 1e-6)
  expect_close(AIC(fits$ours), AIC(glm(Days ~ Sex + Age, poisson, MASS::quine)), 1e-8)
  expect_same_gam(fit_both(fit_gam(Ozone ~ 1, data = ozone)), 1e-6)
})

test_that("offsets and a missing intercept agree with gam(), null deviance included", {
  expect_same_gam(fit_both(fit_gam(Ozone ~ s(Wind) + offset(log(Temp)), poisson, ozone)))
  expect_same_gam(fit_both(fit_gam(Ozone ~ s(Wind), Gamma("log"), ozone, offset = log(Temp))))
  expect_same_gam(fit_both(fit_gam(Ozone ~ s(Wind) + month - 1, data = ozone)))
  expect_same_gam(fit_both(fit_gam(Ozone ~ s(Wind) + month, data = ozone, drop.intercept = TRUE)))
})

test_that("rows of zero weight count for nothing", {
  ozone$w <- rep_len(0:3, nrow(ozone))
  formula <- Ozone ~ Temp + month
  for (family in list(Gamma("log"), gaussian(), poisson())) {
    zeroed <- gam_figures(fit_gam(formula, family, ozone, w))
    left_out <- gam_figures(fit_gam(formula, family, ozone, w, subset = w > 0))
    for (name in c("eta", "hat")) zeroed[[name]] <- zeroed[[name]][ozone$w > 0]
    expect_equal(zeroed, left_out, tolerance = 1e-6)
  }
  expect_close(
    logLik(fit_gam(Ozone ~ Wind, data = ozone, weights = w)),
    logLik(lm(Ozone ~ Wind, ozone, weights = w)), 1e-8
  )
})

test_that("an aliased column is dropped by name and changes nothing", {
  ozone$twice <- 2 * ozone$Temp
  expect_warning(
    aliased <- fit_gam(Ozone ~ Temp + twice + s(Wind), poisson, ozone), "twice",
    class = "gamnum_warning"
  )
  plain <- fit_gam(Ozone ~ Temp + s(Wind), poisson, ozone)
  expect_equal(aliased$rank, length(coef(plain)))
  expect_close(coef(aliased), append(coef(plain), 0, 2), 1e-5)
  expect_close(summary(aliased)$s.table, summary(plain)$s.table, 1e-5)
  expect_close(aliased$Vc[-3, -3] / max(plain$Vc), plain$Vc / max(plain$Vc), 1e-5)
})

test_that("of aliased columns, the last is dropped as lm() drops it", {
  ozone <- transform(ozone, summer = Month > 6, three = 3, total = Temp + 1e3 * Wind)
  formulas <- c(
    Ozone ~ summer + month + three, Ozone ~ month + summer, Ozone ~ total + Temp + Wind,
    Ozone ~ month * summer + Temp
  )
  for (formula in formulas) {
    peer <- lm(formula, ozone)
    aliased <- is.na(coef(peer))
    warning <- expect_warning(
      fit <- fit_gam(formula, data = ozone), class = "gamnum_rank_deficient"
    )
    expect_identical(warning$dropped, unname(which(aliased)))
    expect_equal(coef(fit), replace(coef(peer), aliased, 0))
    expect_equal(vcov(fit), replace(vcov(peer), is.na(vcov(peer)), 0))
    expect_equal(fit$edf1, 1 - aliased)
    expect_equal(summary(fit)$p.table[!aliased, ], coef(summary(peer)))
    expect_equal(hatvalues(fit), unname(hatvalues(peer)))
  }
  fit <- suppressWarnings(fit_gam(Ozone ~ summer + month + s(Wind), poisson, ozone))
  ozone$rest <- model.matrix(~month, ozone)[, 2:4]
  plain <- fit_gam(Ozone ~ summer + rest + s(Wind), poisson, ozone)
  expect_equal(unname(anova(fit)$pTerms.table), unname(anova(plain)$pTerms.table), tolerance = 1e-4)
  expect_close(fit$Vc[-6, -6] / max(plain$Vc), plain$Vc / max(plain$Vc), 1e-4)
})

test_that("separation and a perfect fit leave the degrees of freedom in range", {
  expect_warning(
    separated <- quietly(fit_gam(Wind > 10 ~ s(Wind), binomial, ozone), "ill_conditioned"),
    class = "gamnum_separation"
  )
  perfect <- fit_gam(I(0 * Wind + 1) ~ s(Wind), data = ozone)
  for (fit in list(separated, perfect)) {
    df <- c(sum(fit$edf1), sum(fit$edf2))
    expect_true(all(df > sum(fit$edf) - 1e-6 & df <= length(coef(fit))))
  }
})

test_that("there may be more coefficients than rows", {
  fit <- fit_gam(Volume ~ s(Girth, k = 20) + s(Height, k = 15), data = trees)
  small <- fit_gam(Volume ~ s(Girth, k = 20) + Height, data = trees)
  expect_gt(length(coef(fit)), nrow(trees))
  expect_lte(fit$gcv.ubre, update(fit, sp = c(small$sp, 1e8))$gcv.ubre + 1e-3)
  expect_close(sum(fit$hat), sum(fit$edf), 1e-6)
})
