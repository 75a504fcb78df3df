test_that("the log is a data frame of the latest thousand calls", {
  withr::local_options(gamnum.device = "cpu")
  log <- routes_of(chol_solve(array(diag(3), c(3, 3, 5)), 1:3))
  expect_identical(
    log[c("op", "rows", "count", "nrhs", "backend", "rule", "fell_back", "status")],
    data.frame(
      op = "chol_solve", rows = 3, count = 5, nrhs = 1, backend = "cpu", rule = "forced",
      fell_back = FALSE, status = "ok"
    )
  )
  expect_identical(route_log(), log[0, ])
  for (count in 1:1005) chol_logdet(array(1, c(1, 1, count)))
  expect_identical(route_log()$count, 6:1005 + 0)
  expect_identical(route_log()$id, log$id + 6:1005)
})

test_that("explain_route gives the route that a call then takes", {
  withr::local_options(gamnum.device = "auto", gamnum.chol_min_p = 100)
  explained <- explain_route("chol_factor", 99)
  expect_match(explained$reason, "below chol_min_p=100")
  same <- c("op", "rows", "backend", "rule", "reason", "flops")
  expect_identical(routes_of(chol_factor(diag(99)))[same], explained[same])
  routed <- grep("^(chol|eigen|qr|pirls)", getNamespaceExports("gamnum"), value = TRUE)
  for (name in routed) expect_identical(explain_route(name, 4)$backend, "cpu")
  expect_error(explain_route("lu", 4), "no op \"lu\"", class = "gamnum_invalid_argument")
  expect_error(explain_route("qr_r", -1), "`rows`", class = "gamnum_invalid_argument")
})

test_that("an R option comes before its variable, and that before the default", {
  value <- function(name) gamnum_options()[name, "value"]
  withr::local_envvar(GAMNUM_THREADS = NA)
  expect_lte(as.numeric(value("threads")), 2)
  withr::local_envvar(GAMNUM_THREADS = "3")
  expect_identical(value("threads"), "3")
  withr::with_options(list(gamnum.threads = 5L), expect_identical(value("threads"), "5"))
  expect_identical(value("threads"), "3")
  withr::with_options(list(gamnum.gpus = c(0, 2)), expect_identical(value("gpus"), "0,2"))
  for (bad in list(0, NA, NA_integer_, "%s", list(1), c(1, 2), numeric(), TRUE, factor(5))) {
    withr::with_options(list(gamnum.threads = bad), {
      expect_error(chol_factor(1), "gamnum.threads", class = "gamnum_invalid_argument")
    })
  }
})

test_that("the log option prints through R's console", {
  withr::local_options(gamnum.log = "json")
  printed <- capture.output(invisible(chol_logdet(diag(2))), type = "message")
  expect_match(printed, "^\\{\"op\":\"chol_logdet\".*\"status\":\"ok\"\\}$")
})

test_that("the doctor reports the BLAS and the options", {
  withr::local_options(gamnum.device = "cpu")
  expect_output(report <- doctor(), "BLAS: .*device +cpu +set by you")
  expect_identical(report[1], paste("gamnum", packageVersion("gamnum")))
})

test_that("reduced precision still gives a double answer, with or without float LAPACK", {
  withr::local_options(gamnum.device = "cpu", gamnum.precision = "tf32")
  set.seed(1)
  a <- random_definite(60)
  expect_equal(chol_solve(a, 1:60), solve(a, 1:60), tolerance = 1e-11)
})

test_that("asking for a GPU that is not there is a classed error", {
  withr::local_options(gamnum.device = "gpu", gamnum.gpus = 15)
  expect_error(chol_factor(diag(2)), class = "gamnum_no_gpu")
  expect_error(warm_up(), class = "gamnum_no_gpu")
  expect_error(calibrate_routes(), class = "gamnum_no_gpu")
})

test_that("fit_gam's iterations are routed as pirls's are", {
  expect_identical(explain_route("fit_gam", 1000, 50), explain_route("pirls", 1000, 50))
})
