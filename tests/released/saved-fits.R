# Fits that the release saved must give what it got from them.
# usage: Rscript saved-fits.R FILE [write]    "write" is for the release alone
library(testthat)
arguments <- commandArgs(trailingOnly = TRUE)
quakes$zone <- gl(3, 1, nrow(quakes))
old <- quakes[1:60, ]
new <- quakes[61:70, ]

answers <- function(fit) {
  deferred <- c("F", "Ve", "Vc", "edf1", "edf2", "hat", "aic")
  c(sapply(deferred, function(name) fit[[name]], simplify = FALSE), list(
    information = crossprod(fit$R),
    link = predict(fit, new, se.fit = TRUE, unconditional = TRUE),
    response = predict(fit, new, type = "response", se.fit = TRUE),
    summary = unclass(summary(fit))[c("p.table", "s.table", "r.sq", "dev.expl")],
    AIC = AIC(fit), vcov = vcov(fit), sigma = sigma(fit), residuals = residuals(fit)
  ))
}

# Between them, the fits use every part of the saved state. Each is saved before its deferred fields
# are read, and again after.
if (identical(arguments[2], "write")) {
  library(gamnum)
  fits <- list(
    scale = fit_gam(mag ~ s(stations, k = 5, bs = "cr") + s(zone, bs = "re"), data = old),
    trials = fit_gam(
      cbind(stations, 140 - stations) ~ s(mag, k = 5, bs = "cr") + zone + offset(depth / 1e3),
      binomial("probit"), old
    ),
    prediction_basis = fit_gam(stations ~ t2(mag, depth, k = 3), Gamma("log"), old)
  )
  unread <- unserialize(serialize(fits, NULL))
  expected <- lapply(fits, answers)
  saveRDS(list(unread = unread, read = fits, expected = expected), arguments[1], compress = "xz")
}

saved <- readRDS(arguments[1])
test_that("saved fits give the released answers", {
  expect_length(saved$expected, 3)
  expect_equal(lapply(saved$unread, answers), saved$expected, tolerance = 1e-7)
  expect_equal(lapply(saved$read, answers), saved$expected, tolerance = 1e-7)
})
