# Calls every export as the release documented it, and reads every documented result field.
library(testthat)
library(gamnum)

test_that("arguments keep their names and places", {
  strict <- c("check_symmetry", "on_failure")
  model <- c("x", "y", "family", "penalties", "sp", "first", "weights", "offset")
  released <- list(
    chol_solve = c("A", "b", strict), chol_factor = c("A", strict),
    chol_inverse = c("A", strict), chol_logdet = c("A", strict),
    chol_backsolve = c("R", "b", "on_failure"),
    eigen_factor = c("A", strict), eigen_values = c("A", strict),
    qr_solve = c("A", "b", "on_failure"), qr_factor = c("A", "on_failure"),
    qr_r = c("A", "on_failure"),
    pirls = c(model, "start", "tolerance", "max_iterations"),
    pirls_many = c(model, "theta", "tolerance", "max_iterations"),
    fit_gam = c("formula", "family", "data", "weights", "offset", "sp", "..."),
    route_log = "clear", explain_route = c("op", "rows", "cols", "count", "nrhs")
  )
  for (name in names(released)) {
    expected <- released[[name]]
    expect_identical(names(formals(name))[seq_along(expected)], expected, label = name)
  }
})

test_that("factorizations agree with base R", {
  a <- rbind(c(4, 2), c(2, 10))
  b <- c(8, 22)
  expect_equal(chol_solve(a, b), solve(a, b))
  expect_equal(chol_factor(a), chol(a))
  expect_equal(chol_backsolve(chol(a), b), solve(a, b))
  expect_equal(chol_inverse(a), solve(a))
  expect_equal(chol_logdet(a), log(36))
  expect_equal(eigen_values(a), eigen(a)$values)
  expect_equal(eigen_factor(a)$values, eigen(a)$values)
  expect_equal(abs(eigen_factor(a)$vectors), abs(eigen(a)$vectors))
  tall <- rbind(a, 1)
  expect_equal(qr_solve(tall, 1:3), qr.solve(tall, 1:3))
  expect_equal(qr_factor(tall)$q %*% qr_factor(tall)$r, tall)
  expect_equal(abs(qr_r(tall)), abs(qr.R(qr(tall))))

  batch <- array(c(a, 1, 1, 1, 1), c(2, 2, 2))
  expect_error(chol_logdet(batch), class = "gamnum_not_positive_definite")
  expect_equal(c(chol_logdet(batch, check_symmetry = FALSE, on_failure = "na")), c(log(36), NA))
})

# The problem of fits.c, which derives these answers.
x <- cbind(1, c(1, -1, 1, -1), c(1, 1, -1, -1))
y <- c(7.5, 2.5, 4.5, 1.5)
ridge <- list(
  x = x, family = gaussian(), penalties = list(matrix(1), matrix(2)), first = 2:3,
  weights = rep(2, 4), offset = rep(1, 4), tolerance = 1e-10, max_iterations = 50
)
scale <- 14.5 / 2.25
shared_fields <- list(
  coefficients = c(3, 1, 0.25), se = sqrt(scale / c(8, 16, 32)), edf = 1.75, deviance = 14.5,
  penalized_deviance = 24, logdet = log(4096), scale = scale, rank = 3, saturated = 0,
  converged = TRUE
)

expect_fields <- function(fit, expected, ...) {
  for (name in names(expected)) {
    expect_equal(as.vector(fit[[name]]), as.vector(expected[[name]]), label = name, ...)
  }
}

test_that("pirls gives the released fields", {
  fit <- do.call(pirls, c(ridge, list(y = y, sp = c(8, 12), start = c(0, 0, 0))))
  eta <- c(5.25, 3.25, 4.75, 2.75)
  expect_fields(fit, c(shared_fields, list(
    linear.predictors = eta, fitted.values = eta, covariance = diag(1 / c(8, 16, 32)),
    coefficient_edf = c(1, 0.5, 0.25), dropped = integer(), sp = c(8, 12), reml = NA_real_,
    reml_scale = NA_real_, reml_iterations = 0, reml_hessian = NULL, y = y,
    prior.weights = rep(2, 4)
  )))
  expect_true(fit$iterations %in% 1:3)
  expect_identical(fit$family$family, "gaussian")

  expect_fields(do.call(pirls, c(ridge, list(y = y, sp = c(NA, 12)))), tolerance = 1e-3, list(
    sp = c(8 / 7, 12), reml = 7.1732, reml_scale = 4,
    reml_hessian = c(49 / 128, 0, -7 / 16, 0, 0, 0, -7 / 16, 0, 1.5)
  ))
})

test_that("pirls_many gives the released fields", {
  fits <- do.call(pirls_many, c(ridge, list(y = matrix(y, 4, 2), sp = c(8, 12))))
  expect_fields(fits, lapply(c(shared_fields, status = "ok"), rep, 2))
  expect_identical(dim(fits$coefficients), 3:2)
  expect_true(fits$iterations[2] %in% 1:3)
  expect_identical(fits$family$family, "gaussian")

  counts <- pirls_many(matrix(1, 4), matrix(c(2, 4), 4, 2), mgcv::negbin(1), theta = c(1, 3))
  expect_fields(counts, list(se = sqrt((1 + 3 / c(1, 3)) / 12)), tolerance = 1e-5)
})

test_that("fit_gam takes the released arguments, and agrees with mgcv", {
  arguments <- list(
    stations ~ s(mag, k = 5, bs = "cr") + s(depth, k = 4, bs = "cr") + long,
    family = poisson(), data = quakes[1:200, ], weights = rep(1:2, 100),
    offset = rep(c(0, 0.1), 100), sp = c(5, -1, 3, 2, 1), subset = 1:200 > 10, na.action = na.omit,
    knots = list(mag = seq(4, 6.4, length.out = 5)), select = TRUE,
    paraPen = list(long = list(matrix(1))), drop.unused.levels = TRUE, drop.intercept = FALSE,
    method = "REML"
  )
  fit <- do.call(fit_gam, arguments)
  expect_s3_class(fit, c("gamnum_gam", "gam"))
  fields <- c(
    "coefficients", "fitted.values", "linear.predictors", "residuals", "weights", "prior.weights",
    "y", "offset", "deviance", "null.deviance", "df.residual", "df.null", "sp", "full.sp", "sig2",
    "gcv.ubre", "rank", "nsdf", "converged", "edf", "edf1", "edf2", "hat", "aic", "Vp", "Ve", "Vc"
  )
  expect_fields(fit, do.call(mgcv::gam, arguments)[fields], tolerance = 1e-3)
  setup <- do.call(mgcv::gam, c(arguments, fit = FALSE))
  expect_equal(coef(fit_gam(G = setup)), coef(fit))
})

test_that("routes and options have the released columns", {
  route <- list(
    op = "chol_solve", rows = 2, cols = 2, count = 1, nrhs = 3, backend = "cpu", devices = "",
    rule = "gate", gate = "chol_min_p", gate_value = 77, bytes_to_device = 0, bytes_from_device = 0
  )
  withr::local_options(gamnum.chol_min_p = 77)
  expect_fields(explain_route("chol_solve", rows = 2, cols = 2, count = 1, nrhs = 3), route)
  route_log(clear = TRUE)
  chol_solve(diag(2), matrix(1, 2, 3))
  logged <- route_log()
  expect_fields(logged, c(route, precision = "full", note = "", fell_back = FALSE, status = "ok"))
  expect_true(with(logged, id > 0 && flops > 0 && seconds > 0 && nzchar(kernel) && nzchar(reason)))

  option <- gamnum_options()[gamnum_options()$option == "gamnum.chol_min_p", ]
  expect_fields(option, list(value = "77", default = "512", variable = "GAMNUM_CHOL_MIN_P"))
  expect_true(nzchar(option$help))
})

test_that("the device functions run on the stand-in driver", {
  expect_null(warm_up())
  expect_output(expect_match(doctor(), "Stand-in", all = FALSE))
  withr::local_options(gamnum.gpus = "7")
  expect_error(calibrate_routes(), class = "gamnum_no_gpu")
})
