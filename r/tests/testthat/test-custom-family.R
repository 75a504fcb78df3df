# A family that only its name keeps from the library's table.
renamed <- function(family, link = family$link) replace(family, "link", paste0(link, "."))

test_that("mgcv's other extended families fit as in gam", {
  cases <- list(
    fit_both_on("grade", mgcv::ocat(R = 4), weights = w),
    fit_both_on("grade", mgcv::ocat(c(1, 1.2))),
    fit_both_on("inflated", mgcv::ziP(), offset = o),
    fit_both_on("censored", mgcv::cnorm(), method = "ML"),
    fit_both_on("censored", mgcv::cnorm(link = "log"), weights = w)
  )
  for (fits in cases) {
    expect_true(is_custom(fitted_model(fits$ours$family)))
    expect_same_family(fits)
    expect_identical(substr(fits$ours$family$family, 1, 8), substr(fits$mgcv$family$family, 1, 8))
  }
})

test_that("callbacks give what the table's rows do, under every criterion", {
  rows <- transform(responses, w = replace(w, 1:5, 0), events = pmin(count, 8))
  cases <- list(
    list(size ~ ., Gamma("log"), "REML"), list(size ~ ., Gamma("identity"), "GCV.Cp"),
    list(cbind(events, 8 - events) ~ ., binomial("cloglog"), "ML"),
    list(count ~ ., poisson("sqrt"), "GCV.Cp"), list(heavy ~ ., gaussian("inverse"), "REML"),
    list(count ~ ., mgcv::nb(), "REML"), list(amount ~ ., mgcv::tw(), "ML"),
    list(share ~ ., mgcv::betar(), "REML") # Its dev.resids() are negative.
  )
  for (case in cases) {
    formula <- update(~ s(x, bs = "cr", k = 7) + s(z, bs = "cr", k = 5), case[[1]])
    data <- if (is_extended(case[[2]])) responses else rows
    # Its own residuals() mishandle weights.
    if (case[[2]]$family == "Beta regression") data$w <- 1
    fits <- lapply(list(ours = renamed(case[[2]]), mgcv = case[[2]]), function(family) {
      fit_gam(formula, family, data, weights = w, offset = o, method = case[[3]])
    })
    expect_identical(unname(vapply(fits, function(fit) is_custom(row_model(fit)), NA)), !0:1)
    expect_same_family(fits, except = if (data$w[1] == 0) c("log_likelihood", "aic"))
  }
})

test_that("a user's own link or variance is used, whatever it is called", {
  guessing <- make.link("logit")
  guessing[c("linkfun", "linkinv", "mu.eta")] <- list(
    function(mu) qlogis(pmax(1.25 * mu - 0.25, 0.01)), function(eta) 0.2 + 0.8 * plogis(eta),
    function(eta) 0.8 * dlogis(eta)
  )
  doubled <- modifyList(quasipoisson(), list(
    variance = function(mu) 2 * mu,
    dev.resids = function(y, mu, wt) poisson()$dev.resids(y, mu, wt / 2)
  ))
  for (family in list(binomial(guessing), doubled)) {
    formula <- as.numeric(count > 3) ~ x + z
    fit <- fit_gam(formula, family, responses, control = list(scale.est = "pearson"))
    peer <- glm(formula, family, responses, control = list(epsilon = 1e-14, maxit = 200))
    expect_equal(summary(fit)$p.table, coef(summary(peer)), tolerance = 1e-4)
    expect_close(predict(fit, type = "response"), fitted(peer), 1e-5)
  }
})

test_that("blocks of rows keep their censoring", {
  rows <- responses[rep(1:150, 500), ]
  many <- fit_gam(censored ~ x, mgcv::cnorm(0.5), rows)
  expect_close(coef(many), coef(fit_gam(censored ~ x, mgcv::cnorm(0.5), responses)), 1e-5)
})

# A Poisson family that does `act` on that call of one of its functions.
acting_family <- function(name, act, when) {
  family <- mgcv::fix.family.ls(renamed(poisson()))
  original <- family[[name]]
  calls <- 0
  family[[name]] <- function(...) {
    calls <<- calls + 1
    if (calls == when) act()
    original(...)
  }
  family
}

test_that("an error or an interrupt in a callback reaches the user as itself", {
  fit_with <- function(...) fit_gam(count ~ s(x, k = 5), acting_family(...), responses)
  failure <- errorCondition("the user's own", class = "users_error")
  expect_error(fit_with("ls", function() stop(failure), 1), class = "users_error")
  for (when in c(1, 2, 5)) {
    expect_error(fit_with("dev.resids", function() stop(failure), when), class = "users_error")
  }
  skip_on_os("windows") # where pskill() ends the process
  signal <- function() tools::pskill(Sys.getpid(), tools::SIGINT) + Sys.sleep(10)
  expect_s3_class(tryCatch(fit_with("dev.resids", signal, 3), interrupt = identity), "interrupt")
  expected <- coef(fit_gam(count ~ s(x, k = 5), poisson, responses))
  nested <- function() fit_gam(size ~ s(z, k = 20), Gamma, responses)
  expect_equal(coef(fit_with("dev.resids", nested, 3)), expected, tolerance = 1e-4)
})

test_that("a family that lacks a part, or gives too few values, is refused", {
  refused <- function(changes, words) {
    family <- modifyList(renamed(poisson()), changes)
    expect_error(pirls(1:4, 1:4, family), words, class = "gamnum_invalid_argument")
  }
  refused(list(variance = NULL), "`variance`")
  refused(list(dev.resids = function(y, mu, wt) 1), "1 values for `deviance`")
})
