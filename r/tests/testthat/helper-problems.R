random_matrix <- function(rows, cols) matrix(rnorm(rows * cols), rows, cols)

random_definite <- function(n) crossprod(random_matrix(n + 3, n)) + diag(n)

definite_batch <- function(n, count) {
  array(replicate(count, random_definite(n)), c(n, n, count))
}

gpu_is_required <- function() {
  Sys.getenv("GAMNUM_DEVICE") == "gpu" || Sys.getenv("GAMNUM_TEST_REQUIRE_GPU") == "1"
}

skip_without_gpu <- function() {
  withr::local_options(gamnum.device = "auto")
  tryCatch(warm_up(), gamnum_no_gpu = function(e) {
    if (gpu_is_required()) stop(e) else skip("no GPU")
  })
}

# The log of one expression.
routes_of <- function(code) {
  route_log(clear = TRUE)
  force(code)
  route_log(clear = TRUE)
}

# A smooth of one covariate on a basis of bumps, with a penalty on differences.
smooth_problem <- function(n = 200, k = 12) {
  t <- seq(0, 1, length.out = n)
  bumps <- exp(-(outer(t, seq(0, 1, length.out = k), "-") * k)^2 / 2)
  list(x = cbind(1, bumps), penalty = crossprod(diff(diag(k))) + diag(k) / 10, f = sin(6 * t))
}
