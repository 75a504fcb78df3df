test_that("ML, GCV and UBRE choose what they do in gam", {
  for (method in c("ML", "GCV.Cp")) {
    expect_same_family(fit_both_on("heavy", method = method, weights = w))
    expect_same_family(fit_both_on("count", poisson(), method = method, offset = o))
    expect_same_family(fit_both_on("size", Gamma("log"), method = method, gamma = 1.4))
    expect_same_family(fit_both_on("count", mgcv::negbin(3), method = method, select = TRUE))
  }
  fit <- fit_gam(heavy ~ s(x), data = responses, method = "GCV.Cp")
  expect_identical(intersect(names(fit), c("Vc", "edf2")), character())
  expect_identical(names(fit$gcv.ubre), "GCV.Cp")
  by_name <- function(method) fit_gam(heavy ~ s(x), data = responses, method = method)$sp
  expect_identical(by_name("fREML"), by_name("REML"))
})

test_that("gamma and scale mean what they do in gam", {
  expect_same_family(fit_both_on("count", poisson(), gamma = 2))
  expect_same_family(fit_both_on("size", Gamma("log"), scale = 0.5))
  expect_same_family(fit_both_on("count", mgcv::nb(), scale = 1.5))
  for (scale in c(-1, 2)) {
    expect_same_family(fit_both_on("count", poisson(), method = "GCV.Cp", scale = scale))
  }
  expect_warning(
    ignored <- fit_gam(count ~ s(x), poisson, responses, scale = -1), "quasipoisson",
    class = "gamnum_ignored_argument"
  )
  expect_identical(ignored$sig2, 1)
})

test_that("a gaussian fit's likelihood is at its known scale", {
  fits <- fit_both_on("heavy", method = "GCV.Cp", scale = 0.2)
  expect_same_gam(fits, except = "log_likelihood")
  densities <- dnorm(responses$heavy, fitted(fits$ours), sqrt(0.2), log = TRUE)
  expect_equal(c(logLik(fits$ours)), sum(densities))
})

test_that("min.sp and H add fixed penalties", {
  corrected <- c("likelihood_df", "unconditional")
  for (method in c("REML", "ML", "GCV.Cp")) {
    bounded <- fit_both_on("count", poisson(), method = method, min.sp = c(5, 0))
    expect_same_gam(bounded, except = corrected)
    expect_close(log(bounded$ours$sp), log(bounded$mgcv$sp), 2e-3)
    ridge <- diag(rep(0:1, c(1, 10)))
    expect_same_gam(fit_both_on("heavy", method = method, H = ridge), except = corrected)
  }
  formula <- heavy ~ s(x, k = 5, id = 1) + s(z, k = 5, id = 1)
  linked <- fit_both(fit_gam(formula, data = responses, min.sp = c(0.01, 1)))
  expect_same_gam(linked, except = corrected)
  setup <- mgcv::gam(formula, data = responses, min.sp = c(0.01, 1), fit = FALSE)
  expect_equal(coef(fit_gam(G = setup)), coef(linked$ours), tolerance = 1e-4)
})

test_that("control sets the scale's estimator, the set-up and the limits", {
  for (estimator in c("pearson", "deviance")) {
    expect_same_gam(fit_both_on("size", Gamma("log"), control = list(scale.est = estimator)))
  }
  unscaled <- fit_both_on("heavy", sp = c(0.1, 0.1), control = list(scalePenalty = FALSE))
  expect_same_gam(unscaled)
  fit_with <- function(...) fit_gam(count ~ s(x), poisson, responses, control = list(...))
  expect_warning(fit_with(maxit = 1), class = "gamnum_not_converged")
  expect_identical(fit_with(keepData = TRUE)$data, responses)
  expect_match(capture.output(invisible(fit_with(trace = TRUE)), type = "message"), "iteration")
  before <- options()
  fit_with(nthreads = 2)
  expect_identical(options(), before)
})

test_that("in.out starts the search, and fit = FALSE gives a set-up", {
  setup <- fit_gam(count ~ s(x) + s(z), poisson, responses, sp = c(NA, 1), fit = FALSE)
  cold <- fit_gam(G = setup)
  warm <- fit_gam(G = setup, in.out = list(sp = cold$full.sp, scale = 1))
  expect_equal(warm$sp, cold$sp, tolerance = 1e-3)
  expect_lt(warm$iter, cold$iter)
})

test_that("bad values of these arguments are refused by name", {
  refused <- function(name, ..., class = "gamnum_invalid_argument") {
    expect_error(fit_gam(heavy ~ s(x, k = 4), data = responses, ...), name, class = class)
  }
  refused("`gamma`", gamma = 0)
  refused("`scale`", scale = NA)
  refused("`min.sp`", min.sp = c(1, 1))
  refused("`min.sp`", min.sp = -1)
  refused("`H` must be 4 x 4", H = diag(3))
  refused("`H`", H = matrix(1:16, 4), class = "gamnum_not_symmetric")
  refused("`control`", control = list(maxiter = 3))
  refused("`in.out", in.out = list(sp = 1:2))
  refused("`optimizer", optimizer = "efs", class = "gamnum_unsupported")
})

test_that("each family fits real data as gam does, by each criterion in turn", {
  skip_if_not_installed("MASS")
  methods <- c("GCV.Cp", "ML", "REML")
  models <- real_models()
  for (k in seq_along(models)) {
    setup <- do.call(mgcv::gam, c(models[[k]], fit = FALSE))
    criterion <- list(method = methods[k %% 3 + 1])
    ours <- fit_gam(G = setup, method = criterion$method)
    theirs <- mgcv_fit(setup, criterion)
    is_right <- fit_gap(ours, theirs, setup) < 1e-3 ||
      compare_with_gam(ours, theirs, setup, criterion)$excess < 0
    expect_true(is_right, label = setup$family$family)
  }
})
