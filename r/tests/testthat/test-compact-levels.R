test_that("random effects are gam()'s", {
  expect_same_setup(
    y ~ s(place, bs = "re") + s(place, u, bs = "re") + s(f, normal, grade, bs = "re") +
      s(place, bs = "re", by = grade) + s(f, bs = "re", sp = 2),
    select = TRUE
  )
  own <- list(S = list(diag(3) + 1), rank = 3)
  expect_same_setup(y ~ s(f, bs = "re", xt = own) + s(f, u, bs = "re", xt = own, by = grade))
})

test_that("random curves on few rows are gam()'s", {
  expect_same_setup(
    y ~ s(u, place, bs = "fs", k = 4, xt = "cr") + s(f, age, bs = "fs", k = 5, by = grade),
    select = TRUE, dense = c("s(u,place)", "s(f,age)")
  )
})

test_that("random curves on many rows have gam()'s prior, whatever their signs and axes", {
  local_compact_limits(rows = 100, cheap_rows = 0)
  # The covariance of the curves at some rows, where the null space has one variance.
  prior <- function(x, setup) {
    smooth <- setup$smooth[[1]]
    sp <- replace(3 + 0 * smooth$S.scale, 1, 1) * smooth$S.scale
    x[1:50, -1] %*% solve(Reduce(`+`, Map(`*`, smooth$S, sp)), t(x[1:50, -1]))
  }
  for (formula in c(
    y ~ s(age, f, bs = "fs", k = 5), y ~ s(place, east, bs = "fs", m = 1, k = 4),
    y ~ s(skewed, f, bs = "fs", xt = list(bs = "ps"), m = c(2, 1), k = 6, by = normal)
  )) {
    ours <- compact_setup(list(formula = formula, data = mixed_rows), environment())
    theirs <- mgcv::gam(formula, data = mixed_rows, fit = FALSE)
    expect_false(ours$recipes[[1]]$is_dense)
    expect_identical(ours$term.names, theirs$term.names)
    expect_close(prior(expand_design(ours$X), ours), prior(theirs$X, theirs), 1e-8)
    if (length(ours$S) == 2) expect_close(sapply(ours$S, as.matrix), sapply(theirs$S, c), 1e-8)
  }
})

test_that("a smooth `by` a factor is one term, whose penalties repeat if it has an `id`", {
  formula <- y ~ s(u, by = f, id = 1, k = 4, bs = "cr") + te(age, normal, by = f, id = 2, k = 3)
  local_compact_limits(rows = 100, penalty_order = 20)
  expect_same_setup(formula, select = TRUE)
  setup <- compact_setup(list(formula = formula, data = mixed_rows), environment())
  for (term in setup$X$terms[-1]) {
    expect_identical(term$margins[[1]]$levels, 3L)
    expect_null(term$constraint)
  }
  penalties <- gam_penalties(fix_parameters(setup, c(NA, 3, NA), TRUE))
  expect_identical(vapply(penalties$matrices, penalty_repeats, 0L), rep(3L, 3))
  expect_equal(penalties[c("first", "sp")], list(first = c(2, 11, 11), sp = c(NA, NA, 3)))
  expect_same_setup(
    y ~ s(u, normal, by = grade, k = 6, xt = list(max.knots = 50)),
    dense = "s(u,normal)"
  )
})

test_that("a parametric factor of many levels is an indicator", {
  local_compact_rows(100)
  for (formula in c(y ~ f + place * u, y ~ 0 + place + f, y ~ normal:place:u + s(age))) {
    expect_same_setup(formula)
    terms <- compact_setup(list(formula = formula, data = mixed_rows), environment())$X$terms
    margins <- do.call(c, lapply(terms, `[[`, "margins"))
    expect_gte(max(0, unlist(lapply(margins, `[[`, "levels"))), 59)
  }
  expect_same_setup(y ~ place * f + C(place, sum):u)
})

test_that("the set-up is linear in the levels, even with few rows", {
  levels <- 1e5
  rows <- transform(mixed_rows, g = factor(seq_along(y), seq_len(levels)))
  setup <- compact_setup(environment(), given = list(
    formula = y ~ g + s(g, u, bs = "re", sp = 0) + s(age, g, bs = "fs", k = 3, m = 1),
    data = rows, drop.unused.levels = FALSE
  ))
  expect_match(setup$reason, "the model has many levels")
  expect_identical(
    setup$term.names[levels * c(1, 2, 5)], c("g100000", "s(g,u).100000", "s(age,g).300000")
  )
  expect_identical(vapply(gam_penalties(setup)$matrices, ncol, 0L), c(3L, 3L, 1L) * 100000L)
  expect_lt(object.size(setup$smooth[[1]]), 1e4)
  expect_equal(sum_of_squares(setup$X, levels + 1:700), sum(rows$u[1:700]^2))
  expect_error(
    fit_gam(y ~ s(age, g, bs = "fs", k = 90), data = rows, drop.unused.levels = FALSE),
    "fewer unique"
  )
  expect_error(
    fit_gam(
      y ~ s(age, id = 1) + s(g, bs = "re") + s(east, id = 1),
      data = rows, drop.unused.levels = FALSE
    ),
    "next to each other"
  )
  rows$h <- rows$g
  expect_error(
    fit_gam(y ~ s(g, h, bs = "re"), data = rows, drop.unused.levels = FALSE),
    class = "gamnum_too_large"
  )
})

test_that("new data get the fit's terms, and a new level gets zeros", {
  formula <- y ~ place + s(place, u, bs = "re") + s(age, f, bs = "fs", k = 4, m = 1) +
    s(east, f, bs = "fs", k = 4) + s(skewed, by = grade, bs = "cr", k = 4)
  local_compact_rows(100)
  fit <- fit_gam(formula, data = mixed_rows, sp = rep(1, 8))
  frame <- transform(fit$model[300:1, ], age = age + u, skewed = 1.2 * skewed)
  frame <- `attr<-`(frame, "terms", fit$terms)
  x <- unname(mgcv::predict.gam(fit, frame, "lpmatrix"))
  frame$f[2] <- NA
  x[2, grep(",f)", names(coef(fit)), fixed = TRUE)] <- 0
  expect_close(expand_design(fitted_design(fit, frame, fit$gamnum$recipes)), x, 1e-5)
})
