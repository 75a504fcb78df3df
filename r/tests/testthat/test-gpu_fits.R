skip_without_kernels <- function() {
  skip_without_gpu()
  if (!gpu_is_required()) {
    skip_if(any(grepl("kernels: not built", capture.output(doctor()))), "built without nvcc")
  }
}

test_that("forced fits really run on the GPU, and agree with the CPU", {
  skip_without_kernels()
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

test_that("families with thetas, and custom ones, fit on the GPU as on the CPU", {
  skip_without_kernels()
  families <- list(
    count = mgcv::nb(), amount = mgcv::tw(), share = mgcv::betar(), heavy = mgcv::scat(),
    size = quasi(power(0.2), "mu^2"), grade = mgcv::ocat(R = 4)
  )
  for (response in names(families)) {
    fit_on <- function(device) {
      withr::local_options(gamnum.device = device)
      formula <- reformulate("s(x, bs = 'cr', k = 7)", response)
      fit_gam(formula, families[[response]], responses)[c("gcv.ubre", "coefficients")]
    }
    log <- routes_of(found <- fit_on("gpu"))
    expect_identical(unique(log$backend[log$op %in% c("pirls_pass", "design_crossprod")]), "gpu")
    expect_equal(found, fit_on("cpu"), tolerance = 1e-4)
  }
})
