test_that("forced fits really run on the GPU, and agree with the CPU", {
  skip_without_gpu()
  if (!gpu_is_required()) {
    skip_if(any(grepl("kernels: not built", capture.output(doctor()))), "built without nvcc")
  }
  set.seed(1)
  problem <- smooth_problem(2000)
  y <- matrix(rpois(2000 * 3, exp(problem$f)), 2000)
  fit_on <- function(device) {
    withr::local_options(gamnum.device = device)
    list(
      pirls(problem$x, y[, 1], poisson, problem$penalty, first = 2)[c("reml", "deviance")],
      pirls_many(problem$x, y, poisson, problem$penalty, 1, 2)$coefficients
    )
  }
  log <- routes_of(found <- fit_on("gpu"))
  expect_true(all(c("pirls_pass", "pirls_many") %in% log$op))
  expect_identical(unique(log$backend), "gpu")
  expect_equal(found, fit_on("cpu"), tolerance = 1e-5)
})
