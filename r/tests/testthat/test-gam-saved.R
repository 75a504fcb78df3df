test_that("a saved fit holds neither X nor its caller's variables", {
  fit_inside <- function() {
    frame <- data.frame(x = seq(0, 1, length.out = 5000), group = gl(5, 1, 5000))
    frame$y <- rep_len(c(0, 1, 1), 5000)
    setup <- mgcv::gam(y ~ s(x, bs = "cr", k = 60) + s(group, bs = "re"), binomial, frame,
      fit = FALSE
    )
    list(fit = fit_gam(G = setup, sp = c(1, 1)), x = setup$X)
  }
  bytes <- lengths(lapply(fit_inside(), serialize, NULL))
  expect_lt(bytes[["fit"]], bytes[["x"]] / 2)
})

test_that("a saved fit works in a new process", {
  fit <- fit_large()
  paths <- tempfile(c("fit", "script", "result"))
  on.exit(unlink(paths))
  saveRDS(fit, paths[1])
  use <- quote(list(
    unclass(fit)$hat + 0, summary(fit)$s.table, AIC(fit), plot(fit),
    predict(fit, cbind(quakes[61:70, ], text = "b"), se.fit = TRUE)
  ))
  writeLines(deparse(bquote({
    .libPaths(.(.libPaths()))
    grDevices::pdf(NULL)
    fit <- readRDS(.(paths[1]))
    saveRDS(.(use), .(paths[3]))
  })), paths[2])
  rscript <- file.path(R.home("bin"), "Rscript")
  withr::local_envvar(R_TESTS = NA)
  expect_identical(system2(rscript, shQuote(paths[2])), 0L)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off(), add = TRUE)
  expect_equal(readRDS(paths[3]), eval(use))
})

costly <- c("F", "R", "Vc", "Ve", "db.drho", "edf1", "edf2", "hat", "hess", "rV")

# Never save a fixture again: add one for each new format.
test_that("a fit in format 1 still opens", {
  saved <- readRDS(test_path("fixtures", "gam-format-1.rds"))
  fresh <- fit_for_fixture()
  expect_identical(saved$gamnum$format, 1L)
  # Its Hessian is approximate, so the figures made from it are those that its release gave.
  expect_same_gam(list(ours = saved, mgcv = fresh), except = c("likelihood_df", "unconditional"))
  expect_equal(c(sum(saved$edf2), sum(saved$Vc)), c(5.823487253, 0.4173916209), tolerance = 1e-7)
  new <- quakes[61:70, ]
  expect_equal(
    predict(saved, new, se.fit = TRUE), predict(fresh, new, se.fit = TRUE),
    tolerance = 1e-3
  )
})

test_that("a fit in format 1 is migrated, with the fields that were read before it was saved", {
  saved <- readRDS(test_path("fixtures", "gam-format-1.rds"))
  fresh <- fit_for_fixture()
  expect_equal(saved[c("aic", "hat")], fresh[c("aic", "hat")], tolerance = 1e-4)
  changed <- saved
  changed$Vp <- 4 * saved$Vp
  expect_identical(changed$gamnum$format, gam_format)
  expect_setequal(names(changed), names(fresh))
  expect_identical(unserialize(serialize(changed, NULL))$Vc, saved$Vc)

  stripped <- unclass(readRDS(test_path("fixtures", "gam-format-1.rds")))
  stripped$model <- NULL
  stripped$gamnum$hat <- fresh$hat
  class(stripped) <- class(saved)
  expect_identical(stripped$hat, fresh$hat)
  expect_error(stripped$Vc, "model matrix", class = "gamnum_unsupported")
})

format_2 <- readRDS(test_path("fixtures", "gam-format-2.rds"))

test_that("a fit in format 2 still opens, with its deferred fields", {
  expect_identical(pending_fields(format_2$deferred), costly)
  expect_same_gam(list(ours = format_2$deferred, mgcv = fit_for_fixture()))
})

test_that("a factored fit in format 2 still opens", {
  saved <- format_2$factored
  expect_true(is_factored(saved$gamnum))
  fresh <- mgcv::gam(formula(saved), data = chicks, method = "REML")
  except <- c("likelihood_df", "unconditional")
  suppressMessages(expect_same_gam(list(ours = saved, mgcv = fresh), except = except))
  predicted <- function(fit) predict(fit, chicks[1:20, ], se.fit = TRUE)
  expect_equal(predicted(saved), predicted(fresh), tolerance = 1e-4)
})

test_that("fits in format 2 keep their thetas and deferred Hessians", {
  for (saved in format_2[c("nb", "ocat")]) {
    expect_true("hess" %in% pending_fields(saved))
    family <- if (is_custom(row_model(saved))) mgcv::ocat(R = 4) else mgcv::nb()
    fresh <- mgcv::gam(formula(saved), family, responses, method = "REML")
    expect_same_family(list(ours = saved, mgcv = fresh))
  }
})

test_that("a routed bam fit in format 2 can still be updated", {
  fresh <- mgcv::bam(log(dist) ~ s(speed, k = 4), data = cars[1:30, ])
  updated <- lapply(list(format_2$bam, fresh), mgcv::bam.update, cars[31:50, ])
  expect_equal(fitted(updated[[1]]), fitted(updated[[2]]))
})

test_that("many fits in format 2 still open", {
  fresh <- fit_gam(mpg ~ s(wt, k = 4), data = mtcars)
  expect_same_gam(list(ours = format_2$many[["mpg"]], mgcv = fresh))
  expect_close(summary(format_2$many)$edf[1], sum(fresh$edf[-1]), 1e-3)
})

test_that("a fit from a later release is refused", {
  fit <- fit_for_fixture()
  fit$gamnum$format <- 1000L
  expect_error(summary(fit), "later release", class = "gamnum_unsupported")
})

large <- fit_large()

test_that("a small fit defers only the correction for choosing sp, and copies of its state", {
  expect_identical(pending_fields(fit_for_fixture()), c("R", "Vc", "db.drho", "edf2", "rV"))
  expect_identical(pending_fields(fit_gam(dist ~ s(speed), data = cars, sp = 1)), c("R", "rV"))
})

test_that("printing, saving, copying and predicting compute no costly field", {
  capture.output(print(large), str(large), str(list(large)), object.size(large))
  expect_output(str(large), "hat.*<deferred, length 5001>")
  lapply(large, dim)
  predict(large, cbind(quakes[1:3, ], text = "b"), se.fit = TRUE)
  copy <- unserialize(serialize(large, NULL))
  copy$note <- "changed"
  expect_identical(pending_fields(large), costly)
  expect_identical(pending_fields(copy), costly)
  expect_null(large$gamnum$smoothing)
})

test_that("a deferred field is there however it is read", {
  fresh <- function() unserialize(serialize(large, NULL))
  expected <- fresh()$Ve
  expect_identical(dim(expected), dim(large$Vp))
  expect_identical(fresh()["Ve"][[1]], expected)
  expect_identical(fresh()[["Ve"]], expected)
  expect_identical(unclass(fresh())$Ve[2, 3], expected[2, 3])
  expect_identical(with(fresh(), sum(Ve)), sum(expected))
  expect_identical(do.call(function(...) list(...)$Ve, fresh(), quote = TRUE), expected)
  expect_identical(vcov(structure(fresh(), class = "gam"), freq = TRUE), vcov(fresh(), freq = TRUE))
  expect_identical(large$coef, large[["coefficients"]])
  expect_null(large[["coef"]])
  expect_null(unclass(large)$gam)
})

test_that("changing a copy of a fit changes nothing else", {
  fit <- unserialize(serialize(large, NULL))
  copy <- unclass(fit)
  copy$Ve[1] <- -1
  copy$Vp <- copy$model <- NULL
  expect_gt(fit$Ve[1], 0)
  expect_identical(unserialize(serialize(copy, NULL))$Ve, replace(fit$Ve, 1, -1))
  expect_close(sum(copy$hat), sum(fit$edf), 1e-8)
})

test_that("deferred fields are gam()'s, over every block of rows", {
  peer <- fit_large(mgcv::gam, method = "REML", in.out = list(sp = large$sp, scale = 1))
  expect_close(large$outer.info$hess, peer$outer.info$hess, 1e-3)
  expect_same_gam(list(ours = large, mgcv = peer))
  expect_close(diag(large$F), large$edf, 1e-8)
})
