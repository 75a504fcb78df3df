# The formulas for fits of many coefficients, on small fits where mgcv can check them.
rows <- mixed_rows[1:500, ]
formulas <- c(
  count ~ text + s(u, k = 6) + s(normal, bs = "cc", k = 5) + s(place, bs = "re") + s(f, bs = "re"),
  y ~ s(u, grade, bs = "fs", k = 4) + te(east, north, k = 3) + s(age, fx = TRUE, k = 4) - 1,
  y ~ s(normal, by = f, id = 1, k = 4) + s(skewed, sp = 1e4) + s(place, bs = "re"),
  y ~ u + I(2 * u) + s(skewed, bs = "cr", sp = 1e13) + s(normal)
)
fit_each <- function() {
  lapply(formulas, function(formula) {
    quietly(fit_gam(formula, if (formula[[2]] == "count") poisson else gaussian, rows))
  })
}
small <- fit_each()

test_that("a large fit's tests and degrees of freedom are a small one's", {
  local_report_limits(mgcv = 0)
  for (pair in Map(list, fit_each(), small)) {
    fit <- pair[[1]]
    expect_true(all(c("R", "Vp") %in% pending_fields(fit)))
    expect_false(suits_mgcv(fit, fit$gamnum, NULL))
    expected <- mgcv::summary.gam(pair[[2]], freq = TRUE)
    expect_equal(summary(fit, freq = TRUE), expected, tolerance = 1e-6)
    expect_equal(anova(fit), mgcv::anova.gam(pair[[2]]), tolerance = 1e-6)
    fields <- c("Vp", "R", "F", "Vc", "edf1", "edf2")
    expect_equal(fit[fields], pair[[2]][fields], tolerance = 1e-7)
  }
})

test_that("a large random effect gets the moment test even where nothing is eliminated", {
  exact <- summary(small[[3]])$s.table["s(place)", ]
  local_report_limits(mgcv = 0, block = 5)
  result <- summary(quietly(fit_gam(formulas[[3]], gaussian, rows)))
  expect_output(print(result), "Satterthwaite")
  expect_lt(abs(result$s.table["s(place)", "p-value"] - exact[["p-value"]]), 0.05)
})

test_that("past the limit, the correction for choosing sp is of the first order, and is named", {
  local_report_limits(whole = 0)
  fit <- fit_gam(y ~ s(u) + s(skewed), data = rows)
  peer <- mgcv::gam(y ~ s(u) + s(skewed), data = rows, method = "REML")
  first_order <- peer$db.drho %*% solve(peer$outer.info$hess)[1:2, 1:2] %*% t(peer$db.drho)
  expect_equal(fit$Vc - fit$Vp, first_order, tolerance = 1e-3)
  expect_message(AIC(fit), "Kass and Steffey")
  expect_output(print(summary(fit)), "Kass")
})

test_that("vcov() gives the block of some coefficients or terms", {
  fit <- small[[1]]
  wanted <- c(2:3, grep("s(f)", names(coef(fit)), fixed = TRUE), 1)
  expect_identical(vcov(fit, columns = c("text", "s(f)", "(Intercept)")), vcov(fit)[wanted, wanted])
  expect_identical(vcov(fit, columns = 2, freq = TRUE), vcov(fit, freq = TRUE)[2, 2, drop = FALSE])
  expect_error(vcov(fit, columns = "s(g)"), "s(g)", fixed = TRUE, class = "gamnum_invalid_argument")
  expect_error(vcov(fit, columns = 1000), "from 1 to", class = "gamnum_invalid_argument")
})

test_that("ranef() gives each level's effect and standard error", {
  fit <- fit_gam(y ~ s(u) + s(f, grade, bs = "re") + s(place, normal, bs = "re"), data = rows)
  effects <- ranef(fit)
  expect_named(effects, c("term", "level", "effect", "se"))
  new <- data.frame(u = 0.5, f = "3", grade = "2", place = "17", normal = 1)
  expected <- predict(fit, new, "terms", se.fit = TRUE)
  found <- effects[effects$level %in% c("3:2", "17"), ]
  expect_identical(found$term, colnames(expected$fit)[2:3])
  expect_equal(c(found$effect, found$se), c(expected$fit[2:3], expected$se.fit[2:3]))
  expect_identical(dim(ranef(small[[2]])), c(0L, 4L))
})
