# fit_gams() against fit_gam() and mgcv's summary, response by response.

many_data <- function(n = 200) {
  set.seed(3)
  data.frame(
    x = runif(n), z = runif(n), size = rnorm(n, 0, 0.3), f = gl(3, 1, n), g = gl(8, n / 8),
    h = factor(sample(5, n, TRUE))
  )
}

many_means <- function(data, count = 3) {
  means <- vapply(seq_len(count), FUN.VALUE = data$x, function(j) {
    exp(j / 2 + sin(2 * j * data$x) + (j - 1) * data$z^2 / 2 + as.integer(data$g) %% 3 / 4)
  })
  `colnames<-`(means, letters[seq_len(count)])
}

many_counts <- function(data, count = 3) {
  means <- many_means(data, count)
  array(rnbinom(length(means), 3, mu = means), dim(means), dimnames(means))
}

expect_as_single <- function(fits, j, single, tolerance = 2e-3) {
  expect_identical(fits$status[[j]], "ok")
  expect_lt(abs(fits$score[[j]] - single$gcv.ubre), tolerance)
  expect_nearly(fits$coefficients[, j], coef(single), tolerance = tolerance)
  expect_nearly(unname(fits$se[, j]^2), diag(single$Vp), tolerance = 5 * tolerance)
  expect_nearly(fits$edf[, j], single$edf, tolerance = tolerance)
  expect_nearly(fits$scale[[j]], single$sig2, tolerance = tolerance)
  expect_nearly(fits$deviance[[j]], single$deviance, tolerance = tolerance)
  if (nrow(fits$theta) > 0) {
    expect_nearly(unname(fits$theta[, j]), single$family$getTheta(TRUE), tolerance = 5 * tolerance)
  }
}

# mgcv's own p-values are good to about 2e-5.
expect_mgcv_tests <- function(fits) {
  table <- summary(fits)
  for (j in seq_along(fits)) {
    report <- mgcv::summary.gam(fits[[j]])
    ours <- table[table$response == names(fits)[j], ]
    theirs <- rbind(report$pTerms.table, report$s.table[, -1, drop = FALSE])
    expect_identical(ours$term, rownames(theirs))
    expect_nearly(ours$df, unname(theirs[, 1]), tolerance = 1e-4)
    expect_nearly(ours$statistic, unname(theirs[, 2]), tolerance = 1e-3)
    expect_lt(max(abs(ours$p_value - theirs[, 3])), 2e-4)
    expect_nearly(utils::tail(ours$edf, report$m), c(report$edf), tolerance = 1e-4)
  }
}

test_that("each response has the fit that fit_gam() gives it", {
  data <- many_data()
  means <- many_means(data)
  counts <- many_counts(data)
  noise <- array(rnorm(length(means)), dim(means))
  formula <- y ~ f + s(x, k = 7) + s(z, bs = "cr", k = 5) + offset(size)
  cases <- list(
    list(Y = counts, family = mgcv::nb()),
    list(Y = counts, family = poisson(), method = "GCV.Cp", gamma = 1.4),
    list(Y = counts, family = quasipoisson(), sp = c(NA, 2)),
    list(Y = counts > means, family = binomial(), method = "ML"),
    list(Y = log(means) + noise, family = gaussian(), select = TRUE),
    list(Y = means * exp(noise / 3), family = Gamma("log"), min.sp = c(1, 0)),
    list(Y = counts * exp(noise / 3), family = mgcv::tw()),
    list(Y = round(plogis(log(means) + noise), 2), family = mgcv::betar(eps = 1e-3))
  )
  for (case in cases) {
    fits <- do.call(fit_gams, c(list(formula, data = data), case))
    for (j in c(1, 3)) {
      data$y <- as.double(case$Y[, j])
      expect_as_single(fits, j, do.call(fit_gam, c(list(formula, data = data), case[-1])))
      expect_as_single(fits, j, fits[[j]], 1e-4)
    }
    expect_mgcv_tests(fits[3])
  }
})

test_that("the tests of terms are those of mgcv's summary", {
  data <- many_data()
  counts <- many_counts(data)
  formulas <- c(
    y ~ s(x, bs = "cs", k = 6) + s(g, bs = "re") + s(h, bs = "re") + z,
    y ~ f + s(x, by = f, k = 5) + s(z, k = 4, fx = TRUE),
    y ~ te(x, z, k = 4) + s(h, bs = "re")
  )
  for (formula in formulas) {
    expect_mgcv_tests(fit_gams(formula, counts, mgcv::nb(), data))
    expect_mgcv_tests(fit_gams(formula, log1p(counts[, 1:2]), data = data))
  }
  table <- summary(fit_gams(y ~ f + s(x), counts, poisson, data), adjust = "holm")
  expect_identical(table$p_adjusted, ave(table$p_value, table$term, FUN = p.adjust))
})

test_that("every form of Y gives the same fits, on the fast path", {
  skip_if_not_installed("Matrix")
  data <- many_data()
  counts <- many_counts(data)
  counts[c(2, 50), 2] <- NA
  fit <- function(y, ...) fit_gams(~ s(x, k = 6), y, mgcv::nb(), data, ...)
  expected <- fit(counts)
  expect_false(any(expected$careful))
  expect_identical(expected$n, c(a = 200L, b = 198L, c = 200L))
  sparse <- Matrix::Matrix(counts, sparse = TRUE)
  forms <- list(
    `storage.mode<-`(counts, "integer"), sparse, methods::as(sparse, "RsparseMatrix"),
    methods::as(sparse, "TsparseMatrix"), Matrix::Matrix(counts, sparse = FALSE)
  )
  for (y in forms) {
    expect_identical(coef(fit(y)), coef(expected))
    turned <- fit(Matrix::t(y), transposed = TRUE)
    expect_identical(coef(turned), coef(expected))
    expect_identical(coef(turned[2:3][["b"]]), coef(expected[[2]]))
  }
  expect_identical(coef(fit(as.data.frame(counts))), coef(expected))
})

test_that("rows are left out of Y as they are of the data, and a missing value has no weight", {
  data <- many_data()
  counts <- many_counts(data)
  data$x[7] <- counts[9, 2] <- NA
  weights <- array(rpois(length(counts), 2), dim(counts))
  offsets <- array(rnorm(length(counts), 0, 0.1), dim(counts))
  formula <- y ~ s(x, k = 6) + offset(size)
  fits <- fit_gams(formula, counts, poisson, data, weights, offsets, subset = z > 0.1)
  turned <- fit_gams(
    formula, t(counts), poisson, data, t(weights), t(offsets),
    subset = z > 0.1, transposed = TRUE
  )
  expect_identical(coef(turned), coef(fits))
  data$y <- replace(counts[, 2], 9, 0)
  data$w <- replace(weights[, 2], 9, 0)
  single <- fit_gam(formula, poisson, data, w, offsets[, 2], subset = z > 0.1)
  expect_as_single(fits, 2, single)
  expect_equal(fitted(turned[[2]]), fitted(single), tolerance = 1e-3)
  expect_equal(unname(fitted(turned)[, 2]), fitted(single), tolerance = 1e-3)

  data$y <- data$z
  expect_equal(
    unname(coef(fit_gams(y ~ s(y), counts, poisson, data, weights = w))),
    unname(coef(fit_gams(y ~ s(z), counts, poisson, as.list(data), weights = data$w)))
  )
})

test_that("empty genes stay on the fast path, and a bad one disturbs no other", {
  data <- many_data()
  counts <- cbind(many_counts(data, 2), zero = 0, one = 0, bad = -1, missing = NA)
  counts[100, "one"] <- 1
  route_log(clear = TRUE)
  expect_warning(
    expect_warning(
      fits <- fit_gams(y ~ f + s(x, k = 6), counts, mgcv::nb(), data),
      "2 of 6 responses failed, first response 5", class = "gamnum_failed_responses"
    ),
    class = "gamnum_separation"
  )
  expect_identical(unname(fits$careful), rep(c(FALSE, TRUE), c(4, 2)))
  expect_identical(unname(fits$status), rep(c("ok", "invalid_argument"), c(4, 2)))
  expect_equal(with(route_log(), count[op == "careful_fits"]), 2)
  table <- summary(fits)
  expect_identical(table$p_value[table$response == "zero"], c(1, 1))
  expect_true(all(table$p_value[table$response == "one"] > 0.1))
  expect_identical(table$p_value[table$response == "bad"], c(NA_real_, NA_real_))
  alone <- fit_gams(y ~ f + s(x, k = 6), counts[, 1:2], "nb", data)
  expect_identical(coef(fits)[, 1:2], coef(alone))
  expect_error(fits[["bad"]], "y is -1 at row 1", class = "gamnum_invalid_argument")
  expect_lt(max(fitted(suppressWarnings(fits[["zero"]]))), 1e-6)
  for (j in 3:4) expect_as_single(fits, j, suppressWarnings(fits[[j]]), 1e-4)
  errors <- predict(fits, se.fit = TRUE)$se.fit
  expect_identical(unname(colSums(is.na(errors))), rep(c(0, 200), c(4, 2)))
  expect_output(print(fits), "6 GAMs on 200 rows, by REML.*2 invalid_argument, 4 ok")
})

test_that("rounding in a perfect fit is no evidence of a term", {
  data <- many_data()
  flat <- cbind(zero = 0, five = 5, huge = 1e9 + 0.1, line = 3 + data$x)
  table <- summary(fit_gams(y ~ f + s(x, k = 6) + s(g, bs = "re"), flat, data = data))
  expect_equal(table$p_value, replace(rep(1, 12), 8, 0))
})

test_that("predictions, covariances and Wald tests are each fit's own", {
  data <- many_data()
  counts <- many_counts(data)
  new <- data.frame(x = c(0.1, NA, 0.9), z = 0.4, f = c("1", "2", "3"), size = 1:3)
  for (formula in c(y ~ f + s(x, k = 6) + offset(size), y ~ f + t2(x, z, k = 3))) {
    fits <- fit_gams(formula, counts, quasipoisson, data)
    single <- fits[["b"]]
    for (type in c("link", "response")) {
      found <- predict(fits, new, type, se.fit = TRUE, exclude = "f")
      expected <- predict(single, new, type, se.fit = TRUE, exclude = "f")
      expect_equal(found$fit[, "b"], c(expected$fit), tolerance = 1e-5)
      expect_equal(found$se.fit[, "b"], c(expected$se.fit), tolerance = 1e-5)
    }
    expect_equal(predict(fits)[, 2], c(predict(single)), tolerance = 1e-5)
    expect_equal(vcov(fits)[, , 2], vcov(single), tolerance = 1e-5)
    expect_equal(fits$se[, 2], sqrt(diag(vcov(single))), tolerance = 1e-5)

    rows <- predict(fits, new[-2, ], type = "lpmatrix")
    contrast <- rows[1, ] - rows[2, ]
    found <- wald_test(fits, contrast)[2, ]
    expect_equal(found$estimate, sum(contrast * coef(single)), tolerance = 1e-5)
    expect_equal(found$se^2, c(contrast %*% vcov(single) %*% contrast), tolerance = 1e-5)
    ratio <- abs(found$estimate / found$se)
    expect_equal(found$p_value, 2 * pt(-ratio, single$df.residual), tolerance = 1e-4)
    expect_equal(wald_test(fits, rbind(contrast, -2 * contrast))$p_value[2], found$p_value)
    expect_equal(wald_test(fits, "f")$p_value, summary(fits)$p_value[1:3])
    expect_equal(wald_test(fits, c(f3 = 1, f2 = -1))$estimate, c(diff(coef(fits)[2:3, ])))
  }
})

test_that("aliased columns are dropped alike in the table and in each fit", {
  data <- transform(many_data(), first = as.integer(f == 1), twice = 2 * z, x2 = x)
  data$second <- 1 - data$first
  counts <- many_counts(data)
  formulas <- c(
    y ~ z + twice + s(x, k = 5),
    y ~ s(x, by = first, bs = "cr", id = 1, k = 5) + s(x2, by = second, bs = "cr", id = 1, k = 5)
  )
  for (formula in formulas) {
    expect_warning(
      fits <- fit_gams(formula, counts, mgcv::nb(), data),
      class = "gamnum_rank_deficient"
    )
    expect_false(any(fits$careful))
    for (j in 1:3) expect_as_single(fits, j, fits[[j]], 1e-4)
    data$y <- counts[, 3]
    single <- suppressWarnings(fit_gam(formula, mgcv::nb(), data))
    expect_equal(unname(predict(fits)[, 3]), single$linear.predictors, tolerance = 2e-3)
    expect_identical(coef(fits)[2:3, 3] == 0, coef(single)[2:3] == 0)
  }
  expect_mgcv_tests(fits)
})

test_that("a family that is not the library's is fitted one response at a time", {
  data <- many_data(96)
  counts <- cbind(many_counts(data, 2), bad = -1)
  expect_warning(
    fits <- fit_gams(y ~ s(x, k = 5), counts, mgcv::ziP(), data),
    class = "gamnum_failed_responses"
  )
  data$y <- counts[, 2]
  expect_as_single(fits, 2, fit_gam(y ~ s(x, k = 5), mgcv::ziP(), data))
  expect_mgcv_tests(fits[1:2])
  expect_error(predict(fits, type = "response"), class = "gamnum_unsupported")
})

test_that("a compact set-up gives the same fits", {
  data <- many_data()
  counts <- many_counts(data)
  dense <- fit_gams(y ~ f + s(x, bs = "cr"), counts, poisson, data)
  withr::defer(compact_limits$rows <- rows)
  rows <- compact_limits$rows
  compact_limits$rows <- 100
  compact <- fit_gams(y ~ f + s(x, bs = "cr"), counts, poisson, data)
  expect_true(is_compact(compact$gamnum$setup$X))
  expect_equal(summary(compact), summary(dense), tolerance = 1e-5)
  expect_equal(predict(compact, se.fit = TRUE), predict(dense, se.fit = TRUE), tolerance = 1e-5)
  expect_as_single(compact, 2, compact[[2]], 1e-4)
})

test_that("the result is a list of fits and a table, and is saved without its caller", {
  data <- many_data()
  counts <- many_counts(data)
  ballast <- runif(1e6)
  fits <- unserialize(serialize(fit_gams(y ~ s(x, k = 5), counts, "nb", data), NULL))
  expect_lt(length(serialize(fits, NULL)), 8 * length(ballast))
  expect_identical(vapply(fits[-1], function(fit) fit$rank, 0), c(b = 5, c = 5))
  table <- as.data.frame(fits)
  expect_identical(table$response, colnames(counts))
  expect_identical(table[["sp.s(x)"]], c(fits$sp))
  expect_identical(table$theta, c(fits$theta))
  expect_output(str(fits), "coefficients")
  withr::local_pdf(NULL)
  expect_identical(plot(fits[["c"]])[[1]]$xlab, "x")
  expect_error(fits[["d"]], "no response \"d\" among the 3")
  expect_error(fits[[4]], "no response")
  expect_error(plot(fits), "plot(fits[[j]])", fixed = TRUE)
  expect_identical(update(fits, . ~ x)$rank, c(a = 2L, b = 2L, c = 2L))
  expect_identical(nrow(as.data.frame(fits[0])), 0L)
  lean <- fit_gams(y ~ s(x, k = 5), unname(counts), "nb", data, covariances = FALSE)
  expect_identical(c(lean$se), c(fits$se))
  expect_error(summary(lean), "needs the covariances")
  expect_identical(as.data.frame(lean[2:3])$response, 1:2)
})

test_that("a Y that does not go with the data is refused by its cause", {
  data <- many_data()
  counts <- many_counts(data)
  refused <- function(words, y, ..., formula = y ~ s(x)) {
    expect_error(fit_gams(formula, y, poisson, data, ...), words, class = "gamnum_error")
  }
  refused("3 x 200, but the data have 200 rows: .* give `transposed = TRUE`", t(counts))
  refused("leave out `transposed = TRUE`", counts, transposed = TRUE)
  refused("its rows must be those of the data", counts[-1, ])
  refused("`subset` and missing covariates leave 100", counts[1:100, ], subset = 1:100)
  refused("numeric matrix, .* not character matrix", data)
  refused("no responses", counts[, 0])
  refused("must be 200 x 3 like `Y`", counts, weights = t(counts))
  refused("goes in the argument `offset`", counts, formula = y ~ s(x) + offset(log1p(counts)))
  refused("transform `Y` itself", counts, formula = log(y) ~ s(x))
  refused("fit_gams\\(\\) does not support `G`", counts, G = 1)
  rownames(data) <- rownames(counts) <- paste0("cell", 1:200)
  refused("in another order", counts[200:1, ])
  expect_warning(fit_gams(y ~ s(x), counts / 3, poisson, data), class = "gamnum_not_integer")
  fits <- fit_gams(y ~ x, counts, poisson, data)
  expect_error(wald_test(fits, 1:3), "needs 2 columns")
  expect_error(wald_test(fits, c(w = 1)), "no coefficient \"w\"")
  expect_error(predict(fits, type = "terms"), "`terms` picks")
})
