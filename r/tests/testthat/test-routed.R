rows <- withr::with_seed(1, data.frame(x = runif(120), z = runif(120), w = runif(120) + 0.5))
rows$y <- withr::with_seed(2, sin(4 * rows$x) + rows$z + rnorm(120, sd = 0.3))
rows$count <- withr::with_seed(3, rpois(120, exp(1 + sin(4 * rows$x))))
rows$amount <- exp(rows$y)

last_model <- function() utils::tail(route_log(models = TRUE), 1)

# What `code` gives and signals with gam and bam bound to `fitters`, and the next random number.
outcome_with <- function(code, fitters, env) {
  withr::local_seed(7)
  warnings <- character()
  note <- function(warning) {
    warnings <<- c(warnings, conditionMessage(warning))
    invokeRestart("muffleWarning")
  }
  value <- tryCatch(
    withCallingHandlers(eval(code, list2env(fitters, parent = env)), warning = note),
    error = conditionMessage
  )
  list(value = value, warnings = unique(warnings), draw = runif(1))
}

# `code` must do what it does with mgcv's own functions, and its last model be fitted `by` that.
expect_as_mgcv <- function(code, by, tolerance = 2e-3, env = parent.frame()) {
  code <- substitute(code)
  ours <- outcome_with(code, list(gam = gamnum::routed_gam, bam = gamnum::routed_bam), env)
  theirs <- outcome_with(code, list(gam = mgcv::gam, bam = mgcv::bam), env)
  label <- deparse1(code)
  is_error <- is.character(theirs$value)
  testthat::expect_identical(if (is_error) "error" else last_model()$kernel, by, label = label)
  testthat::expect_identical(ours[-1], theirs[-1], label = label)
  if (is_error || is.character(ours$value)) {
    return(testthat::expect_identical(ours$value, theirs$value, label = label))
  }
  testthat::expect_identical(inherits(ours$value, "gamnum_gam"), by == "gamnum", label = label)
  testthat::expect_identical(ours$value$method, theirs$value$method, label = label)
  testthat::expect_identical(deparse(ours$value$call[-1]), deparse(theirs$value$call[-1]))
  for (figure in list(fitted, AIC, function(fit) fit$sig2, function(fit) fit$null.deviance)) {
    expect_close(figure(ours$value), figure(theirs$value), tolerance, label)
  }
}

test_that("the arguments and defaults are the installed mgcv's", {
  expect_identical(formals(routed_gam), formals(mgcv::gam))
  expect_identical(formals(routed_bam), formals(mgcv::bam))
  expect_as_mgcv(gam(y ~ s(x), data = rows), "gamnum")
  expect_as_mgcv(bam(y ~ s(x), data = rows), "gamnum")
  expect_as_mgcv(gam(count ~ s(x), poisson, rows, NULL, z > 0.2, meth = "ML", gam = 1.2), "gamnum")
})

test_that("a call may be made in any way that gam() allows", {
  expect_as_mgcv(do.call(gam, list(y ~ s(x), data = rows, weights = rows$w)), "gamnum")
  expect_as_mgcv(lapply(list(y ~ s(x), y ~ s(z)), gam, data = rows)[[2]], "gamnum")
  expect_as_mgcv((function(...) gam(y ~ s(x), ...))(data = rows[-1, ], select = TRUE), "gamnum")
  expect_as_mgcv((function(...) gam(y ~ s(x), ...))(data = rows[-1, ], method = "P-ML"), "mgcv")
  expect_as_mgcv(gam(count ~ s(x), "poisson", rows), "gamnum")
  expect_as_mgcv(gam(count ~ s(x), "poisson(link = 'sqrt')", rows), "gamnum")
  expect_as_mgcv(with(rows, gam(y ~ s(x), weights = w)), "gamnum")
  expect_as_mgcv(gam(y ~ s(x), data = rows, G = NULL, fit = TRUE, knots = NULL), "gamnum")
  expect_as_mgcv(bam(y ~ s(x), data = rows, rho = 0, nthreads = 2, use.chol = TRUE), "gamnum")
})

test_that("rows and variables are found as gam() finds them", {
  gaps <- replace(rows, "x", list(replace(rows$x, 3:5, NA)))
  for (method in c("REML", "P-REML")) {
    by <- if (method == "REML") "gamnum" else "mgcv"
    least <- 0.1
    k <- 6
    expect_as_mgcv(by = by, gam(
      y ~ s(x, k = k), data = gaps[-1, ], weights = w^2, subset = z > least, offset = z / 2,
      na.action = na.exclude, method = method
    ))
  }
})

test_that("AIC is gam()'s where fit_gam() has another", {
  expect_as_mgcv(gam(amount ~ s(x), Gamma("log"), rows, w), "gamnum")
  expect_as_mgcv(gam(amount ~ s(x), Gamma("log"), rows, w, method = "REML"), "gamnum")
  expect_as_mgcv(gam(amount ~ s(x), inverse.gaussian("log"), rows, w, method = "ML"), "gamnum")
  expect_as_mgcv(gam(y ~ s(x), data = rows, scale = 0.2, method = "REML"), "gamnum")
  expect_as_mgcv(gam(y ~ s(x), data = rows, scale = 0.2), "gamnum")
  expect_as_mgcv(bam(y ~ s(x), data = rows, scale = 0.2), "gamnum")
})

test_that("bam()'s approximate fits are near", {
  expect_as_mgcv(bam(count ~ s(x), poisson, rows), "gamnum", 0.02)
  expect_as_mgcv(bam(amount ~ s(x), Gamma("log"), rows, w), "gamnum", 0.02)
  expect_as_mgcv(bam(count ~ s(x), poisson, rows, method = "GCV.Cp"), "gamnum", 0.02)
  expect_as_mgcv(bam(count ~ te(x, z), poisson, rows, discrete = TRUE), "gamnum", 0.02)
  expect_as_mgcv(bam(count ~ s(x) + offset(z), poisson, rows), "gamnum", 0.02)
  expect_s3_class(routed_bam(y ~ s(x), data = rows), "bam")
})

test_that("what gamnum would not fit with mgcv's meaning goes to mgcv", {
  expect_as_mgcv(bam(y ~ s(x), data = rows, rho = 0.4, AR.start = z > 0.9), "mgcv")
  expect_as_mgcv(bam(count ~ s(x), poisson, rows, scale = -1), "mgcv")
  expect_as_mgcv(bam(count ~ s(x), mgcv::negbin(3), rows), "mgcv")
  expect_as_mgcv(bam(count ~ s(x), mgcv::nb(3), rows, method = "GCV.Cp"), "mgcv")
  expect_as_mgcv(bam(y ~ s(x), data = rows, min.sp = 1), "mgcv")
  expect_as_mgcv(bam(y ~ te(x, z), data = rows, sp = 1:2, discrete = TRUE), "mgcv")
  expect_as_mgcv(bam(y ~ s(x), data = rows, discrete = TRUE, method = "ML"), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, in.out = list(sp = 1, scale = 1)), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, optimizer = "efs"), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, misspelt = 1), "mgcv")
  expect_as_mgcv(gam(list(y ~ s(x), ~1), mgcv::gaulss(), rows), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, weights = as.numeric(z > 0.2)), "mgcv")
  expect_as_mgcv(gam(y ~ s(x) + z + I(2 * z), data = rows), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, sp = NA), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, sp = 1:2), "mgcv")
  expect_as_mgcv(gam(count ~ s(x), poisson, rows, control = list(maxit = 1)), "mgcv")
  expect_identical(last_model()$rule, "not_converged")
})

test_that("a mistake gives mgcv's error", {
  expect_as_mgcv(gam(y ~ s(absent), data = rows), "error")
  expect_as_mgcv(gam(y ~ s(x), data = absent), "error")
  expect_as_mgcv(gam(y ~ s(x), poisson, rows), "error")
  expect_as_mgcv(gam(y ~ s(x), "absent", rows), "error")
  expect_as_mgcv(gam(y ~ s(x), data = rows, method = "fREML"), "error")
  expect_as_mgcv(gam(y ~ s(x), data = rows, weights = 1:3), "error")
  expect_as_mgcv(gam(y ~ s(x, k = 200), data = rows), "error")
  expect_as_mgcv(gam(data = rows), "error")
  expect_as_mgcv(bam(y ~ s(x), data = rows, chunk.size = absent), "error")
  expect_identical(last_model()[c("kernel", "status")], list("mgcv", "stopped"), ignore_attr = TRUE)
})

test_that("warnings are those of mgcv and of the user's own arguments", {
  expect_as_mgcv(gam(y ~ s(x, k = 2), data = rows), "gamnum")
  expect_as_mgcv(gam(I(count / 20) ~ s(x), binomial, rows), "mgcv")
  noisy <- function(value) {
    warning("mine")
    value
  }
  expect_as_mgcv(gam(y ~ s(x), data = noisy(rows), weights = 0 + (z > 0.2)), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, weights = noisy(0 + (z > 0.2))), "mgcv")
})

test_that("each argument is evaluated once", {
  count <- 0
  counted <- function(value) {
    count <<- count + 1
    value
  }
  for (least in c(0, 0.5)) {
    count <- 0
    routed_gam(
      counted(y ~ s(x)), counted(gaussian()), counted(rows), counted(0 + (z > least)),
      counted(x > 0.1), offset = counted(z), gamma = counted(1)
    )
    expect_identical(last_model()$kernel, if (least == 0) "gamnum" else "mgcv")
    expect_identical(count, 7)
  }
})

test_that("random arguments give mgcv's fit, and leave the generator as it does", {
  expect_as_mgcv(gam(y ~ s(x), data = rows[sample(120, replace = TRUE), ]), "mgcv")
  expect_as_mgcv(bam(y ~ s(x), data = rows[sample(120, 90), ], weights = rexp(90)), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, subset = sample(120, 90)), "mgcv")
  expect_as_mgcv(gam(y ~ s(jitter(x)), data = rows), "mgcv")
  expect_as_mgcv(gam(y ~ s(x), data = rows, sp = runif(1)), "mgcv")
})

test_that("an interrupt or a time limit does not go to mgcv", {
  count <- 0
  stopped_by <- function(condition) {
    count <<- count + 1
    stop(condition)
  }
  interrupt <- structure(list(), class = c("interrupt", "condition"))
  expect_true(tryCatch(routed_gam(y ~ x, data = stopped_by(interrupt)), interrupt = is.list))
  endless <- function() {
    count <<- count + 1
    setTimeLimit(elapsed = 0.05)
    Sys.sleep(0.1)
    for (i in 1:1e8) sqrt(i)
  }
  expect_error(routed_gam(y ~ x, data = endless()))
  expect_identical(count, 2)
})

test_that("update() routes again, whoever fitted the model", {
  fit <- lapply(list(y ~ s(x)), function(formula) do.call(routed_gam, list(formula, data = rows)))
  by_mgcv <- update(fit[[1]], method = "P-REML")
  expect_false(inherits(by_mgcv, "gamnum_gam"))
  again <- update(by_mgcv, . ~ . + z, method = "REML")
  expect_s3_class(again, "gamnum_gam")
  expect_true("z" %in% names(coef(again)))
  setup <- routed_gam(y ~ s(x), data = rows[-1, ], fit = FALSE)
  expect_identical(setup$cl$data, quote(rows[-1, ]))
  expect_as_mgcv(gam(G = gam(y ~ s(x), data = rows[-1, ], fit = FALSE), method = "ML"), "mgcv")
})

test_that("the log keeps a row for each model, however many steps follow", {
  route_log(clear = TRUE)
  routed_gam(y ~ s(x), data = rows)
  routed_bam(y ~ s(z), data = rows, rho = 0.1)
  log <- route_log()
  expect_identical(diff(log$id), rep(1, nrow(log) - 1))
  expect_identical(utils::tail(log$op, 2), c("gam", "bam"))
  for (i in 1:1001) chol_factor(diag(2))
  models <- route_log(models = TRUE)
  expect_identical(models$id, utils::tail(log$id, 2))
  expect_identical(models$kernel, c("gamnum", "mgcv"))
  expect_identical(models$note, c("y ~ s(x)", "y ~ s(z)"))
  expect_identical(models$rows, c(120, 120))
  expect_match(models$reason[2], "`rho`")
  expect_identical(nrow(route_log(clear = TRUE)), 1002L)
  expect_identical(nrow(route_log()), 0L)
})
