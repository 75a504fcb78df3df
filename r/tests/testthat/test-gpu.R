test_that("a forced factorization really runs on the GPU", {
  skip_without_gpu()
  withr::local_options(gamnum.device = "gpu")
  set.seed(1)
  a <- random_definite(700)
  log <- routes_of(expect_equal(chol_solve(a, 1:700), solve(a, 1:700)))
  expect_identical(log[c("backend", "fell_back")], data.frame(backend = "gpu", fell_back = FALSE))
  expect_gte(log$bytes_to_device, 8 * 700^2 / 2)
})

test_that("mclapply works in auto after the parent has used the GPU", {
  skip_on_os("windows")
  skip_without_gpu()
  withr::local_options(gamnum.device = "auto", gamnum.chol_min_p = 0, gamnum.batched_min_flops = 0)
  set.seed(2)
  a <- random_definite(1100)
  b <- rnorm(1100)
  expect_identical(routes_of(expected <- chol_solve(a, b))$backend, "gpu")
  children <- parallel::mclapply(1:2, mc.cores = 2, function(k) {
    log <- routes_of(found <- list(chol_solve(a, k * b), pirls(a[, 1:20], b)$coefficients))
    c(found, list(log))
  })
  for (k in 1:2) {
    expect_equal(children[[k]][[1]], k * expected)
    expect_equal(children[[k]][[2]], qr.solve(a[, 1:20], b))
    expect_identical(unique(children[[k]][[3]]$backend), "cpu")
    expect_match(children[[k]][[3]]$reason[1], "fork")
  }
  expect_identical(routes_of(expect_equal(chol_solve(a, b), expected))$backend, "gpu")
})

test_that("the transfer threads survive the unloading of the package", {
  skip_without_gpu()
  script <- withr::local_tempfile(lines = c(
    "options(gamnum.device = 'gpu', gamnum.threads = 2)",
    "for (round in 1:2) {",
    "  cat(gamnum::chol_solve(diag(2, 1500), rep(8, 1500))[1])",
    "  unloadNamespace('gamnum')",
    "  library.dynam.unload('gamnum', system.file(package = 'gamnum'))",
    "  Sys.sleep(0.1)",
    "}"
  ))
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = NA)
  printed <- system2(file.path(R.home("bin"), "R"), c("-s", "-f", script), stdout = TRUE)
  expect_identical(printed, "44")
})
