# A call's fit and the log's line on its design.
fit_from <- function(rows, call) {
  local_compact_rows(rows)
  route_log(clear = TRUE)
  fit <- eval(call, parent.frame())
  log <- route_log()
  list(fit = fit, log = log[log$op == "design", ])
}

# Returns the compact fit.
expect_same_fit <- function(call) {
  compact <- fit_from(100, call)
  dense <- fit_from(Inf, call)
  testthat::expect_identical(c(compact$log$kernel, dense$log$kernel), "compact")
  testthat::expect_lt(max(abs(compact$fit$linear.predictors - dense$fit$linear.predictors)), 1e-5)
  testthat::expect_setequal(names(compact$fit), names(dense$fit))
  testthat::expect_equal(coef(compact$fit), coef(dense$fit), tolerance = 1e-4)
  expect_same_gam(list(ours = compact$fit, mgcv = dense$fit), 1e-4)
  compact$fit
}

claims_call <- quote(fit_gam(
  count ~ f + text + normal + s(age) + s(skewed, by = f, k = 6, xt = list(max.knots = 100)) +
    te(u, east, k = 4) + s(place, bs = "re") + s(north, m = c(2, 0), k = 4) +
    offset(log(exposure)),
  poisson(), mixed_rows
))

test_that("a compact fit is the dense fit", {
  fit <- expect_same_fit(claims_call)
  withr::local_pdf(NULL)
  expect_length(plot(fit), length(fit$smooth))
  expect_same_fit(quote(fit_gam(
    cbind(count, 3) ~ s(u, bs = "cr") + s(age, bs = "cr") + ti(u, age, k = 4), binomial(),
    mixed_rows,
    sp = c(10, 0, 1, 2)
  )))
})

test_that("the last of aliased columns is dropped from a compact design", {
  fit <- quietly(expect_same_fit(quote(
    fit_gam(y ~ normal + I(2 * normal) + s(u, bs = "cr"), data = mixed_rows)
  )))
  expect_identical(coef(fit)[[3]], 0)
})

test_that("leverages and the exact Hessian come from the terms, in a saved fit too", {
  call <- quote(
    fit_gam(y ~ s(u, bs = "cr", k = 50) + s(normal, bs = "cr", k = 40), data = mixed_rows)
  )
  file <- withr::local_tempfile()
  saveRDS(fit_from(100, call)$fit, file)
  fit <- readRDS(file)
  expect_true("hat" %in% pending_fields(fit))
  fit$gamnum$basis <- fit$gamnum$smoothing <- NULL
  dense <- fit_from(Inf, call)$fit
  expect_close(fit$hat, dense$hat, 1e-6)
  expect_close(fit$edf2, dense$edf2, 1e-4)
})

test_that("predictions for many rows go through terms", {
  gappy <- mixed_rows
  gappy$count[5] <- NA
  call <- claims_call
  call[c(4, 5, 6)] <- list(gappy, quote(na.exclude), quote(u))
  names(call)[5:6] <- c("na.action", "offset")
  fit <- fit_from(100, call)$fit
  other <- transform(mixed_rows[1500:1001, ], skewed = 1.5 * skewed, age = age + u, u = u - 0.1)
  other$f <- as.character(other$f)
  both <- function(...) {
    local_compact_rows(100)
    ours <- predict(fit, ...)
    local_compact_rows(Inf)
    expect_equal(ours, predict(fit, ...), tolerance = 1e-6)
  }
  both()
  both(se.fit = TRUE, unconditional = TRUE)
  both(other, se.fit = TRUE, type = "response")
  other$age[2] <- NA
  both(other, se.fit = TRUE)
  both(other, "iterms", se.fit = TRUE, unconditional = TRUE, na.action = na.omit)
  both(type = "terms", exclude = fit$smooth[[1]]$label)
  local_compact_rows(100)
  expect_length(compact_prediction(fit, NULL), 1500)
  expect_length(compact_prediction(fit, other), 500)

  fit$Vp <- 4 * fit$Vp
  expect_null(compact_prediction(fit, other, list(type = "link", se.fit = TRUE)))
})

test_that("every kind of term gives the dense fit, and its predictions", {
  rows <- mixed_rows
  rows$wide <- cbind(rows$u, rows$east)
  calls <- alist(
    fit_gam(y ~ s(age, by = f, k = 4) + te(u, age, by = f, k = 3) + s(f, bs = "re"), data = rows),
    fit_gam(y ~ t2(u, age, k = c(5, 4)) + t2(east, skewed, by = normal, k = 3), data = rows),
    fit_gam(y ~ f + t2(u, age, by = f, k = 3) + t2(east, north, ord = 1:2, k = 3), data = rows),
    fit_gam(y ~ s(wide, k = 5, bs = "cr") + s(age, f, bs = "sz", k = 4, id = 1), data = rows),
    fit_gam(
      y ~ f + s(u, id = 1, bs = "cr") + s(age) + s(east, id = 1),
      data = rows, drop.intercept = TRUE
    )
  )
  for (call in calls) {
    dense <- fit_from(Inf, call)$fit
    fit <- fit_from(100, `[[<-`(call, "sp", dense$sp))
    expect_match(fit$log$reason, "at least 100 rows")
    expect_close(fitted(fit$fit), fitted(dense), 1e-5)
    expect_close(fit$fit$gcv.ubre, dense$gcv.ubre, 1e-7)
    local_compact_rows(100)
    design <- fitted_design(fit$fit, fit$fit$model, fit$fit$gamnum$recipes)
    expect_close(expand_design(design), expand_design(fit$fit$gamnum$design), 1e-8)
  }
})

test_that("a model that is not covered takes the dense route, and the log says why", {
  rows <- mixed_rows[1:300, ]
  reasons <- list(
    "second constraint" = y ~ t2(u, age, by = f, k = 3),
    "most columns have no compact form" = y ~ s(u, normal, k = 8)
  )
  for (reason in names(reasons)) {
    result <- fit_from(100, call("fit_gam", reasons[[reason]], data = rows))
    expect_identical(result$log$kernel, "dense")
    expect_match(result$log$reason, reason, fixed = TRUE)
  }
})

test_that("`discrete` rounds only what cannot be held exactly", {
  formula <- y ~ s(u, normal, k = 15, xt = list(max.knots = 300)) + s(skewed, bs = "cr", k = 20)
  exact <- fit_from(100, quote(fit_gam(formula, data = mixed_rows)))
  rough <- fit_from(100, quote(fit_gam(formula, data = mixed_rows, discrete = 26)))
  expect_match(exact$log$reason, "rows; made from all the rows: s(u,normal)", fixed = TRUE)
  expect_match(rough$log$reason, "rows; rounded: u, normal$")
  expect_identical(rough$fit$model, exact$fit$model)
  expect_lt(sd(fitted(rough$fit) - fitted(exact$fit)), 0.15 * sd(fitted(exact$fit)))
  curves <- quote(fit_gam(y ~ s(u, normal, f, bs = "fs", k = 5), data = mixed_rows, discrete = 9))
  expect_match(fit_from(100, curves)$log$reason, "rounded: u, normal")
  expect_length(unique(rounded(distinct_values(mixed_rows["skewed"])[[1]], 9)), 9)
  expect_error(fit_gam(formula, data = mixed_rows, discrete = 2.5), "`discrete` must be")
})

test_that("a design whose columns are mostly dense is one matrix", {
  call <- quote(fit_gam(y ~ s(age, bs = "cr", k = 5) + s(u, east, k = 12), data = mixed_rows))
  result <- fit_from(100, call)
  expect_identical(result$log$reason, "most columns have no compact form")
  expect_null(result$fit$gamnum$design)
  expect_close(fitted(result$fit), fitted(fit_from(Inf, call)$fit), 1e-6)
})

test_that("bad input gets the dense route's errors", {
  local_compact_rows(100)
  expect_error(fit_gam(y ~ s(age, k = 80), data = mixed_rows), "fewer unique")
  expect_error(fit_gam(y ~ s(absent), data = mixed_rows), "absent")
  expect_error(fit_gam(y ~ s(age), poisson(), mixed_rows), class = "gamnum_error")
})
