# Fits whose covariance is factored, made small enough for mgcv and lme4 to check them.
withr::local_pdf(NULL)

people <- withr::with_seed(2, local({
  person <- c(1:48, sample(48, 552, TRUE, rlnorm(48)))
  rows <- data.frame(
    person = factor(person), school = factor((person - 1) %/% 6), site = gl(5, 1, 600),
    class = factor(sample(12, 600, TRUE)), x = runif(600), z = rnorm(600),
    text = sample(c("b", "a"), 600, TRUE), exposure = runif(600, 1, 2)
  )
  eta <- with(rows, sin(5 * x) + rnorm(48, 0, 0.5)[person] + rnorm(48, 0, 0.3)[person] * z +
    rnorm(8, 0, 0.7)[school] + (as.integer(site) - 3) / 6 +
    rnorm(12, 0, 0.5)[class] * sin(3 * x))
  cbind(rows, y = eta + rnorm(600, 0, 0.7), count = rpois(600, rows$exposure * exp(eta)))
}))

fit_factored <- function(formula, family = gaussian(), data = people, ...) {
  withr::local_options(gamnum.solver = "arrow")
  local_compact_rows(100)
  local_report_limits(whole = 0)
  fit <- eval(as.call(c(fit_gam, formula, list(family, data), list(...))))
  stopifnot(is_factored(fit$gamnum))
  fit
}

# With the dense solver, and the same first-order correction. mgcv predicts from it.
fit_plain <- function(formula, family = gaussian(), data = people, ...) {
  withr::local_options(gamnum.solver = "dense")
  local_compact_rows(100)
  fit <- eval(as.call(c(fit_gam, formula, list(family, data), list(...))))
  local_report_limits(whole = 0)
  suppressMessages(list(fit$Vc, fit$edf2))
  fit
}

models <- list(
  crossed = list(
    count ~ text + s(x, k = 6) + s(z, bs = "cs", k = 4) + s(site, bs = "re") +
      s(person, bs = "re") + offset(log(exposure)), poisson(),
    na.action = na.exclude, data = within(people, x[3] <- NA)
  ),
  slopes = list(y ~ z + s(site, bs = "re") + s(person, bs = "re") + s(person, z, bs = "re")),
  nested = list(y ~ s(x, k = 6) + s(school, bs = "re") + s(person, bs = "re")),
  curves = list(
    y ~ s(z, bs = "cc", k = 5) + s(x, class, bs = "fs", k = 4, m = 1) + s(site, bs = "re")
  ),
  by = list(y ~ s(x, by = class, id = 1, k = 4, bs = "cr") + s(class, bs = "re"))
)
pairs <- lapply(models, function(model) {
  list(factored = do.call(fit_factored, model), plain = do.call(fit_plain, model))
})

expect_same_result <- function(pair, method, ...) {
  found <- method(pair$factored, ...)
  testthat::expect_equal(found, method(pair$plain, ...), tolerance = 1e-4)
}

test_that("the arrow solver fits gam()'s model, and the log names it", {
  formula <- y ~ s(x, k = 6) + s(site, bs = "re") + s(person, bs = "re")
  withr::local_options(gamnum.solver = "arrow")
  local_compact_rows(100)
  log <- routes_of(fits <- fit_both(fit_gam(formula, data = people)))
  expect_true(any(startsWith(log$note, "arrow solver")))
  expect_same_gam(fits)
})

test_that("a factored fit's fields and blocks are a plain one's", {
  for (pair in pairs) {
    fields <- c("coefficients", "edf", "edf1", "edf2", "hat", "Vp", "Ve", "Vc", "F", "aic")
    for (name in fields) suppressMessages(expect_same_result(pair, `[[`, name))
    expect_same_result(pair, function(fit) crossprod(fit$R))
    expect_same_result(pair, vcov, columns = c(40, 1, 9), unconditional = TRUE, dispersion = 2)
    expect_same_result(pair, ranef)
    expect_same_result(pair, residuals)
    expect_same_result(pair, function(fit) {
      utils::capture.output(print(fit), components <- mgcv::gam.vcomp(fit))
      (if (is.list(components)) components$vc else components)[, "std.dev"]
    })
  }
})

test_that("its tests are mgcv's, but for those that the summary names", {
  named <- list(slopes = 2:3, nested = 2:3)
  for (name in names(pairs)) {
    ours <- summary(pairs[[name]]$factored)
    theirs <- mgcv::summary.gam(pairs[[name]]$plain)
    same <- setdiff(seq_len(ours$m), named[[name]])
    expect_lt(max(abs(ours$s.table[same, 1:3] / theirs$s.table[same, 1:3] - 1)), 1e-3, name)
    expect_close(ours$s.pv[same], theirs$s.pv[same], 1e-4, name)
    fields <- c("p.table", "pTerms.table", "se", "r.sq", "residual.df", "cov.scaled", "np")
    expect_equal(ours[fields], theirs[fields], tolerance = 1e-4)
    expect_length(ours$methods, 1 + name %in% names(named))
  }
  expect_output(print(anova(pairs$nested$factored)), "s(school), s(person): Wald", fixed = TRUE)
})

# mgcv's test of a random effect is not this Wald statistic once there is a paraPen.
test_that("the test of a random effect allows for a parametric penalty", {
  model <- list(y ~ z + s(person, bs = "re"), paraPen = list(z = list(matrix(1), sp = 500)))
  pair <- list(factored = do.call(fit_factored, model), plain = do.call(fit_plain, model))
  local_report_limits(mgcv = 0)
  expect_same_result(pair, function(fit) summary(fit)$s.table)
  effects <- ranef(pair$plain)$effect
  wald <- sum(effects * solve(vcov(pair$plain, columns = "s(person)"), effects))
  expect_close(summary(pair$factored)$chi.sq, wald, 1e-4)
})

test_that("the test of a huge term is named, and close to the exact one", {
  noise <- withr::with_seed(1, replicate(2, rnorm(600) + rnorm(48, 0, 0.15)[people$person]))
  for (k in 1:2) {
    data <- transform(people, y = noise[, k])
    fit <- fit_factored(y ~ s(x, k = 5) + s(person, bs = "re"), data = data)
    local({
      exact <- summary(fit)
      local_report_limits(term = 0)
      by_moments <- summary(fit)
      expect_close(qnorm(by_moments$s.pv[2]), qnorm(exact$s.pv[2]), 0.15)
      expect_match(by_moments$methods[1], "s(person): sum of squared z-scores", fixed = TRUE)
    })
  }
})

test_that("a factor of many fixed levels is tested without its whole block", {
  formula <- count ~ text + pair + z + s(x, k = 5)
  data <- transform(people, count = count + 1, pair = gl(60, 10))
  fit <- fit_factored(formula, poisson(), data)
  expected <- mgcv::summary.gam(fit_plain(formula, poisson(), data))
  local_report_limits(term = 10, matrix = 10)
  fields <- c("se", grep("^p[.T]", names(expected), value = TRUE))
  expect_equal(summary(fit)[fields], expected[fields], tolerance = 1e-5)
})

test_that("its predictions are mgcv's", {
  new <- people[c(1:9, 9), ]
  new$z[2] <- NA
  levels(new$person)[3] <- levels(new$class)[new$class[4]] <- "unseen"
  for (pair in pairs[c("crossed", "curves", "by")]) {
    labels <- smooth_labels(pair$plain)
    same <- function(...) suppressWarnings(expect_same_result(pair, predict, ...))
    for (type in c("response", "iterms")) {
      same(new, type, se.fit = TRUE, unconditional = TRUE)
      same(new, type, se.fit = TRUE, exclude = labels[2], na.action = na.omit)
    }
    same(se.fit = TRUE)
    same(type = "terms", terms = labels[2:1])
    same(as.list(new[1, ]), terms = labels[1], se.fit = TRUE)
    same(pair$plain$model[1:5, ])
    same(new[5:7, ], "lpmatrix")
  }
  fit <- pairs$crossed$factored
  expect_warning(predict(fit, new), "unseen not in original fit", class = "gamnum_new_levels")
  expect_error(predict(fit, transform(people, text = "c")), "`text` has new levels: c")
  expect_error(predict(fit, transform(people, z = "1")), "`z` was fitted as numeric")
  expect_error(predict(fit, people[-1]), "lacks `person`", class = "gamnum_invalid_argument")
  expect_identical(
    predict(fit, people[-1], exclude = "s(person)", newdata.guaranteed = TRUE),
    predict(fit, people, exclude = "s(person)")
  )
  expect_identical(as.vector(predict(fit, new[2, ], se.fit = TRUE)$se.fit), NA_real_)
  expect_length(predict(fit, new[0, ]), 0)
})

test_that("its plots are mgcv's", {
  drawn <- function(...) lapply(plot(...), `[`, c("x", "fit", "se", "p.resid", "main", "ylab"))
  for (pair in pairs[c("crossed", "curves", "by")]) {
    expect_same_result(pair, drawn, residuals = TRUE)
    expect_same_result(pair, drawn, seWithMean = TRUE, unconditional = TRUE)
  }
  expect_same_result(pairs$slopes, drawn, all.terms = TRUE)
})

test_that("a covariance that is too large is refused, and nothing else needs it", {
  local_report_limits(matrix = 20, term = 10)
  fit <- unserialize(serialize(do.call(fit_factored, models$crossed), NULL))
  expect_error(vcov(fit), "vcov(fit, columns = )", fixed = TRUE, class = "gamnum_too_large")
  for (name in c("Vp", "Ve", "Vc", "F", "R")) expect_error(fit[[name]], class = "gamnum_too_large")
  expect_error(predict(fit, type = "lpmatrix"), "fewer rows", class = "gamnum_too_large")
  expect_same_result(list(factored = fit, plain = pairs$crossed$plain), vcov, columns = "s(x)")
  expect_output(str(fit), "Vp.*<deferred")
  expect_output(print(summary(fit)), "Satterthwaite")
  expect_message(criterion <- AIC(fit), "first-order")
  expect_equal(criterion, AIC(pairs$crossed$plain), tolerance = 1e-6)
  expect_length(plot(fit), 4)
})

test_that("a covariate's origin changes no standard error or test", {
  figures <- function(origin) {
    data <- transform(people, z = z + origin)
    fit <- quietly(fit_factored(count ~ z + s(x, k = 5) + s(site, bs = "re") + s(person, bs = "re"),
      family = poisson(), data = data
    ), "ill_conditioned")
    report <- summary(fit)
    list(report$pTerms.table, report$s.table, predict(fit, data[1:9, ], se.fit = TRUE), ranef(fit))
  }
  expect_equal(figures(1e4), figures(0), tolerance = 1e-4)
})

test_that("a balanced design of many levels has the figures of its analysis of variance", {
  levels <- 25000
  data <- data.frame(group = gl(levels, 2))
  data$y <- withr::with_seed(1, rnorm(levels)[data$group] + rnorm(2 * levels))
  fit <- fit_gam(y ~ s(group, bs = "re"), data = data)
  means <- colMeans(matrix(data$y, 2))
  within <- sum((data$y - means[data$group])^2) / levels
  shrinkage <- 1 - within / (2 * var(means))
  expect_close(ranef(fit)$effect, shrinkage * (means - mean(means)), 1e-5)
  expect_close(summary(fit)$p.table[2], sd(means) / sqrt(levels), 1e-7)
  expect_error(vcov(fit), "25001 x 25001 would take 5 GB", class = "gamnum_too_large")
  # The fit that finds an exact Hessian must be factored too.
  state <- fit$gamnum
  state$smoothing <- NULL
  expect_close(exact_smoothing(state)$hessian, fit$outer.info$hess, 1e-6)
  expect_lt(as.numeric(object.size(mget(ls(state), state))), 3e7)
})

test_that("variance components and fitted values are lmer()'s", {
  skip_if_not_installed("lme4")
  both <- list(
    c(y ~ x + s(person, bs = "re") + s(school, bs = "re"), y ~ x + (1 | person) + (1 | school)),
    c(y ~ x + s(person, bs = "re") + s(class, bs = "re"), y ~ x + (1 | person) + (1 | class)),
    c(y ~ z + s(person, bs = "re") + s(person, z, bs = "re"), y ~ z + (1 + z || person))
  )
  control <- lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10))
  for (formulas in both) {
    fit <- fit_factored(formulas[[1]])
    peer <- lme4::lmer(formulas[[2]], people, control = control)
    deviations <- variance_components(fit)[, "std.dev"]
    expect_close(deviations, as.data.frame(lme4::VarCorr(peer))$sdcor, 1e-4)
    expect_close(fitted(fit), fitted(peer), 1e-4)
    expect_close(ranef(fit)$effect[1:48], lme4::ranef(peer)$person[, 1], 1e-4)
    expect_close(summary(fit)$p.table[, 1:2], coef(summary(peer))[, 1:2], 1e-4)
  }
})
