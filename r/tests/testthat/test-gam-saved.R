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
  fit <- fit_for_fixture()
  paths <- tempfile(c("fit", "script", "result"))
  on.exit(unlink(paths))
  saveRDS(fit, paths[1])
  use <- quote(list(
    summary(fit)$s.table, AIC(fit), predict(fit, quakes[61:70, ], se.fit = TRUE), plot(fit)
  ))
  writeLines(deparse(bquote({
    .libPaths(.(.libPaths()))
    grDevices::pdf(NULL)
    fit <- readRDS(.(paths[1]))
    saveRDS(.(use), .(paths[3]))
  })), paths[2])
  rscript <- file.path(R.home("bin"), "Rscript")
  expect_identical(system2(rscript, shQuote(paths[2]), env = "R_TESTS="), 0L)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off(), add = TRUE)
  expect_equal(readRDS(paths[3]), eval(use))
})

# The file was saved by the first release. Never save it again: add one for each new format.
test_that("a fit in format 1 still opens", {
  saved <- readRDS(test_path("fixtures", "gam-format-1.rds"))
  fresh <- fit_for_fixture()
  expect_identical(saved$gamnum$format, 1L)
  expect_same_gam(list(ours = saved, mgcv = fresh))
  new <- quakes[61:70, ]
  expect_equal(
    predict(saved, new, se.fit = TRUE), predict(fresh, new, se.fit = TRUE),
    tolerance = 1e-3
  )
})

test_that("a fit from a later release is refused", {
  fit <- fit_for_fixture()
  fit$gamnum$format <- 1000L
  expect_error(summary(fit), "later release", class = "gamnum_unsupported")
})
