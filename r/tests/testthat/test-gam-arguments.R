test_that("weights, offset and subset are found as gam() finds them", {
  fit_inside <- function(frame, least) {
    local_weights <- rep_len(1:3, nrow(frame))
    size <- 6
    fit_gam(Ozone ~ s(Wind, k = size), poisson, frame,
      weights = local_weights, offset = log(Temp), subset = Day > least
    )
  }
  fit <- fit_inside(ozone, 5)
  kept <- ozone$Day > 5
  expect_equal(fit$prior.weights, rep_len(1:3, nrow(ozone))[kept])
  expect_equal(fit$offset, log(ozone$Temp[kept]))
  expect_length(coef(fit), 6)
})

test_that("a fit can be made through dots, do.call() and update()", {
  expected <- coef(fit_gam(Ozone ~ s(Wind), poisson, ozone))
  forward <- function(...) fit_gam(...)
  expect_equal(coef(forward(Ozone ~ s(Wind), poisson(), ozone)), expected)
  expect_equal(coef(do.call(fit_gam, list("Ozone ~ s(Wind)", "poisson", ozone))), expected)
  smaller <- fit_gam(Ozone ~ 1, poisson, ozone)
  expect_equal(coef(update(smaller, . ~ . + s(Wind))), expected)
})

test_that("a ready set-up gives the same fit, and takes sp for its free parameters", {
  formula <- Ozone ~ s(Temp, sp = 2) + s(Wind)
  setup <- mgcv::gam(formula, poisson, ozone, fit = FALSE)
  expect_equal(coef(fit_gam(G = setup)), coef(fit_gam(formula, poisson, ozone)))
  expect_equal(fit_gam(G = setup, sp = 5)$full.sp, c("s(Temp)" = 2, "s(Wind)" = 5))
  expect_error(fit_gam(G = setup, data = ozone), "`data`", class = "gamnum_invalid_argument")
  expect_error(fit_gam(G = ozone), "`G`", class = "gamnum_invalid_argument")
})

test_that("what is not supported is refused by name, before the data are read", {
  refuses <- function(name, ..., formula = y ~ s(x)) {
    expect_error(fit_gam(formula, data = stop("read"), ...), name, class = "gamnum_unsupported")
  }
  refuses("GACV.Cp", method = "GACV.Cp")
  refuses("`rho`", rho = 0.5)
  refuses("irls.reg", control = list(irls.reg = 1))
  refuses("`wieghts`", wieghts = not_evaluated)
  refuses("list of formulas", formula = list(y ~ s(x), ~ s(x)))
  refuses("gaulss", family = mgcv::gaulss())
  refuses("Cox", family = mgcv::cox.ph())
})

test_that("a set-up with what is not supported is refused", {
  refuses <- function(name, ...) {
    setup <- mgcv::gam(Ozone ~ month + s(Wind), data = ozone, fit = FALSE, ...)
    expect_error(fit_gam(G = setup), name, class = "gamnum_unsupported")
  }
  refuses("`gamma`", gamma = 2)
  refuses("GCV.Cp", method = "GCV.Cp")
  refuses("`L`", paraPen = list(month = list(diag(4), L = matrix(2))))
  expect_error(
    fit_gam(Ozone ~ month + s(Wind, id = 1) + s(Temp, id = 1),
      data = ozone, paraPen = list(month = list(diag(4)))
    ),
    "`paraPen`", class = "gamnum_unsupported"
  )
})

test_that("a bad sp or formula is an error", {
  formula <- Ozone ~ s(Temp) + s(Wind)
  for (sp in list(1, c(1, 2, 3), c("1", "2"))) {
    expect_error(fit_gam(formula, data = ozone, sp = sp), "`sp`", class = "gamnum_invalid_argument")
  }
  expect_error(fit_gam(formula, data = ozone, sp = c(1, Inf)), "`sp`", class = "gamnum_not_finite")
  expect_error(fit_gam(~ s(Wind), data = ozone), "response", class = "gamnum_invalid_argument")
  expect_error(fit_gam(), "`formula`", class = "gamnum_invalid_argument")
})

test_that("an error names the row of the data, whatever rows were left out before it", {
  bad <- airquality
  bad$Ozone[40] <- -1
  error <- expect_error(
    fit_gam(Ozone ~ Wind, poisson, bad, subset = Day > 2), "row \"40\" of the data",
    class = "gamnum_invalid_argument"
  )
  row <- sum(!is.na(bad$Ozone[1:40]) & bad$Day[1:40] > 2)
  expect_identical(error[c("operand", "row")], list(operand = "y", row = row))
  expect_identical(error$row_name, "40")
  error <- expect_error(
    fit_gam(mpg ~ wt, data = mtcars, offset = log(am)), "Hornet 4 Drive",
    class = "gamnum_not_finite"
  )
  expect_identical(conditionCall(error)[[1]], quote(fit_gam))
})

test_that("counts that are not whole get a warning", {
  warns <- function(fit) expect_warning(fit, class = "gamnum_not_integer")
  warns(fit_gam(Menarche / Total ~ Age, binomial, MASS::menarche))
  warns(fit_gam(cbind(Menarche, Total / 2) ~ Age, binomial, MASS::menarche))
  warns(fit_gam(mpg ~ wt, poisson, mtcars))
  warns(fit_gam(mpg ~ wt, mgcv::negbin(2), mtcars))
  expect_silent(fit_gam(Menarche / Total ~ Age, binomial, MASS::menarche, Total))
})

test_that("a changed set-up gives the right figures or none", {
  setup <- mgcv::gam(cbind(ncases, ncontrols) ~ agegp, binomial, esoph, fit = FALSE)
  setup$y[, 2] <- setup$y[, 2] + 3
  expect_equal(fit_gam(G = setup)$aic, AIC(glm(setup$y ~ agegp, binomial, esoph)))
  setup$X[, 2] <- 2 * setup$X[, 2]
  expect_equal(fit_gam(G = setup)$hat, unname(hatvalues(glm(setup$y ~ agegp, binomial, esoph))),
    tolerance = 1e-6
  )
  large <- fit_large(mgcv::gam, fit = FALSE)
  large$X[, 2] <- 2 * large$X[, 2]
  fit <- fit_gam(G = large, sp = 1:3)
  saved <- unserialize(serialize(fit, NULL))
  expect_close(sum(fit$hat), sum(fit$edf), 1e-8)
  expect_error(saved$hat, "model matrix", class = "gamnum_unsupported")
})

test_that("predict() uses the functions that the formula saw", {
  fit_inside <- function(fitter, unused) {
    power <- 0.5
    nested <- function(v, depth = 2) if (depth == 0) v else nested(v^power, depth - 1)
    log <- function(v) {
      power <- power + 1
      large <- power * nested(v)
      list(large = large)$large
    }
    bend <- splinefun(c(0, 10, 30), c(0, 5, 6))
    v <- large <- numeric(1e5)
    fitter(Ozone ~ log(Temp) + s(bend(Wind)) + offset(nested(Day)), data = ozone, method = "REML")
  }
  fit <- fit_inside(fit_gam)
  saved <- serialize(fit, NULL)
  expect_lt(length(saved), 4e5)
  expect_equal(as.vector(predict(unserialize(saved), ozone)), fit$linear.predictors)
})

test_that("integer64 values are converted, or named in the error", {
  skip_if_not_installed("bit64")
  plain <- data.frame(y = ozone$Ozone, x = (ozone$Temp - 80) * 2^33 + ozone$Day, w = ozone$Month)
  plain$x[3] <- NA
  wide <- as.data.frame(lapply(plain, bit64::as.integer64))
  expected <- fit_gam(y ~ s(x), data = plain, weights = w, offset = w / 2)
  fit <- fit_gam(y ~ s(x), data = wide, weights = w, offset = w / 2)
  expect_equal(coef(fit), coef(expected))
  expect_equal(predict(fit, wide), predict(expected, plain))
  expect_equal(coef(with(wide, fit_gam(y ~ s(x), weights = w, offset = w / 2))), coef(expected))
  refused <- function(code, name) expect_error(code, name, class = "gamnum_invalid_argument")
  refused(fit_gam(y ~ x, data = plain, weights = wide$w), "`weights`")
  refused(fit_gam(G = mgcv::gam(y ~ w, data = wide, fit = FALSE)), "`w`")
  wide$x <- bit64::as.integer64(2)^60 + wide$w
  refused(fit_gam(y ~ x, data = wide), "`x`")
})
