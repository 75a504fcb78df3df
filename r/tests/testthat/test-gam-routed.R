# A script must get from a routed fit what it would from mgcv's.
routed_and_own <- function(call, env = parent.frame()) {
  routed <- `[[<-`(call, 1, as.name(paste0("routed_", call[[1]])))
  own <- `[[<-`(call, 1, call("::", quote(mgcv), call[[1]]))
  fits <- list(ours = eval(routed, env), mgcv = eval(own, env))
  testthat::expect_s3_class(fits$ours, "gamnum_gam")
  fits
}

# Each of `uses` is code on `fit`. Where mgcv's fit gives an error, ours may do anything.
expect_same_uses <- function(fits, uses) {
  withr::local_pdf(NULL)
  for (use in uses) {
    result_of <- function(fit) withr::with_seed(1, suppressMessages(suppressWarnings(eval(use))))
    expected <- tryCatch(result_of(fits$mgcv), error = identity)
    if (inherits(expected, "error")) next
    found <- result_of(fits$ours)
    testthat::expect_equal(found, expected, tolerance = 2e-3, label = deparse1(use))
  }
}

rows <- transform(responses, g = gl(3, 50))
terms <- ~ g + s(x, bs = "cr", k = 6) + s(z, bs = "cr", k = 4)
model_of <- function(response) update(terms, call("~", as.name(response), quote(.)))

test_that("every method for glm and lm, and mgcv's fields, are as for gam()", {
  generics <- lapply(c("glm", "lm"), function(class) attr(methods(class = class), "info")$generic)
  generics <- intersect(unlist(generics), getNamespaceExports("stats"))
  # These hold the fit's functions or call, and have tests of their own.
  generics <- setdiff(generics, c("anova", "family", "formula", "model.frame"))
  uses <- c(lapply(generics, function(name) call(name, quote(fit))), alist(
    sigma(fit), mgcv::qq.gam(fit, rep = 2), mgcv::sp.vcov(fit), tcrossprod(fit$rV),
    crossprod(fit$R), fit$control, fit$mgcv.conv[c("full.rank", "rank", "fully.converged")],
    fit$full.sp
  ))
  slopes <- quote(fit$db.drho)
  expect_same_uses(routed_and_own(quote(gam(model_of("heavy"), data = rows))), uses)
  counts <- quote(gam(model_of("count"), poisson, rows))
  expect_same_uses(routed_and_own(counts), c(uses, slopes))
  counts[[3]] <- quote(mgcv::nb())
  expect_same_uses(routed_and_own(counts), c(uses, slopes))
})

test_that("the root and the slopes of a large or factored fit are a small one's", {
  formula <- y ~ s(u, k = 5, bs = "cr") + s(place, bs = "re")
  for (method in c("REML", "GCV.Cp")) {
    small <- fit_gam(formula, data = mixed_rows[1:400, ], method = method)
    local({
      withr::local_options(gamnum.solver = "arrow")
      local_report_limits(mgcv = 0, whole = 0)
      local_compact_rows(100)
      large <- fit_gam(formula, data = mixed_rows[1:400, ], method = method)
      expect_true(is_factored(large$gamnum))
      expect_close(large$sig2 * tcrossprod(large$rV), small$Vp, 1e-5)
      expect_close(large$db.drho, small$db.drho, 1e-4)
    })
  }
})

test_that("a routed bam fit has bam()'s class and fields, and predict() takes its arguments", {
  fits <- routed_and_own(quote(bam(model_of("heavy"), data = rows, gamma = 1.2)))
  expect_same_uses(fits, alist(
    inherits(fit, "bam"), fit[c("AR1.rho", "gamma", "df.null", "method")], mgcv::sp.vcov(fit),
    predict(fit, rows[1:5, ], "terms", TRUE, block.size = 2, discrete = FALSE, n.threads = 2),
    predict(fit, rows[1:5, ], cluster = NULL, gc.level = 1), mgcv::predict.bam(fit, rows[1:5, ])
  ))
  expect_null(fits$ours$qrx)
})

test_that("bam.update() goes on from the model and data of the first call", {
  fit_inside <- function(call) {
    chunk <- transform(rows[1:100, ], weights = w, z = replace(z, 3, NA))
    outside <- chunk$heavy
    routed_and_own(call)
  }
  later <- transform(rows[101:150, ], weights = w, outside = heavy)
  calls <- alist(
    bam(heavy ~ s(x, k = 5), data = chunk, gamma = 1.4, method = "GCV.Cp"),
    bam(log(heavy) ~ s(sqrt(x), k = 5) + z + offset(o), data = chunk, weights = weights),
    bam(outside ~ s(x, bs = "cr", k = 4), data = chunk, subset = w > 1, knots = list(x = 0:3 / 3)),
    bam(heavy ~ s(x, k = 5), data = chunk, weights = w, sp = 0.1)
  )
  for (call in calls) {
    fits <- fit_inside(call)
    fits$ours <- unserialize(serialize(fits$ours, NULL))
    updated <- lapply(fits, mgcv::bam.update, later)
    fields <- c("coefficients", "Vp", "sp", "y", "fitted.values")
    expect_equal(updated$ours[fields], updated$mgcv[fields])
    expect_identical(class(updated$ours), class(updated$mgcv))
    expect_s3_class(fits$ours, "gamnum_gam")
  }
})

test_that("bam.update() refuses what it would of bam()'s fits, and a changed frame", {
  fit <- routed_bam(count ~ s(x, k = 5), poisson, rows)
  expect_error(mgcv::bam.update(fit, rows), "can not be updated")
  fit <- routed_bam(log(heavy) ~ s(x, k = 5), data = rows)
  fit$model[1, 1] <- 0
  expect_error(mgcv::bam.update(fit, rows), "has been changed", class = "gamnum_unsupported")
})
